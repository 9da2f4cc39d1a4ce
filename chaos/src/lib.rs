//! Clusters of real Basalt processes, and their faults.

// This crate never runs in the simulator.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod cluster;
mod faults;
mod growth;
mod janitor;
mod kills;
mod network;
mod node;
mod storm;
mod timings;

pub use cluster::Cluster;
pub use faults::Tally;
pub use growth::grow_and_shrink;
pub use kills::survive_kills;
pub use storm::Storm;
pub use timings::print_timings;
