//! The `basalt` binary, used as a user would use it.

#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod bad_requests;
mod clusters;
mod health;
mod moves;
mod overload;
mod shell;
mod start_up;
mod stopping;
mod support;
mod upgrades;
