//! Basalt's command-line tools. The shell and the benchmark also work against HBase.

// The tools never run in the simulator.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

pub mod bench;
pub mod check;
mod cluster;
pub mod decommission;
mod pipe;
pub mod shell;
pub mod status;
