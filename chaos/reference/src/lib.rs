//! What a table's answers mean, and random questions to put to one.
//!
//! [`Table`] carries out operations one by one on plain collections, by the cell rules of
//! `docs/storage.md`. It takes data types from `basaltdb-model` and no logic from anywhere, so a
//! mistake in the server is not repeated here. [`Generator`] draws a schema and operations from a
//! seed. Both are deterministic and do no I/O.

pub mod dice;
mod family;
mod filter;
mod generate;
mod operation;
mod read;
mod show;
mod table;
mod write;

pub use family::{Rules, Version, Written};
pub use filter::{compare, is_essential};
pub use generate::{CLOCK, Freedom, Generator};
pub use operation::{Answer, Expected, Operation};
pub use read::{covers, sift};
pub use show::{Settings, Shown};
pub use table::Table;
