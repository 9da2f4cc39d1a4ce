//! Whole nodes, used through the Rust client.

#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod admin;
mod batches;
mod bootstrap;
mod buffered;
mod disks;
mod reads;
mod testkit;
mod upkeep;
