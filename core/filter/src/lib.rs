//! Evaluates filters and comparators. It does no I/O; `docs/filters.md` gives their meaning.
//!
//! A reader shows a [`Sieve`] the visible, selected cells of each row. The sieve gives back those
//! that pass, and says which cells and rows the reader may jump over.

mod compare;
mod plan;
mod regex;
mod rule;
mod sieve;
#[cfg(test)]
mod tests;
mod work;

pub use compare::value_condition_holds;
pub use plan::Leap;
pub use regex::NamePattern;
pub use sieve::{Next, RowOrder, Sieve};
