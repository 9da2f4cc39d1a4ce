//! The store through its public interface, on a disk in memory.

mod alters;
mod files;
mod filters;
mod harness;
mod model;
mod properties;
mod scenarios;
mod support;
