//! The client against scripted servers on loopback.

mod admin;
mod batches;
mod mock;
mod routing;
mod scans;
mod writes;
