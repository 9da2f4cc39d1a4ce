//! Basalt's shell and benchmark. They speak HBase RPC, so they also work against HBase.

// The tools never run in the simulator.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

pub mod bench;
mod cluster;
mod pipe;
pub mod shell;
