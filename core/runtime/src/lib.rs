//! Basalt's one boundary to the outside: clock, disk, network, randomness and tasks.
//!
//! Production runs on tokio. Built with `--cfg madsim`, the same calls run on a seeded,
//! single-threaded simulator. `clippy.toml` keeps every other simulated crate from going around
//! this one. `tokio::sync`, `tokio::io` and `select!` touch nothing outside and are used directly.

#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

pub mod buggify;
pub mod disk;
pub mod net;
pub mod probe;
pub mod random;
#[cfg(madsim)]
pub mod simulated;
pub mod task;
pub mod time;
