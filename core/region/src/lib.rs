//! The region server: row operations, scanners, splits, alters and upkeep.
//!
//! A region is a Raft group whose machine is a store. Its leader *evaluates* each write (stamps it,
//! tests its condition, computes its increments) and replicates the resulting cells, so applying an
//! entry never reads a file. Evaluation sees the writes that are still in flight, which lets writes
//! to one row pipeline. Reads are confirmed by ReadIndex, and depend on no clock.

mod barriers;
mod command;
mod compactor;
mod digest;
mod evaluate;
mod load;
mod machine;
mod nonces;
mod pages;
mod pending;
mod read;
mod region;
mod sample;
mod scanners;
mod server;
mod upkeep;
mod write;

pub use load::CompactionKind;
pub use machine::range_in_manifest;
pub use pages::{Page, PageLimits, Paging, SLICE_BYTES, Sequel};
pub use read::Snapshot;
pub use region::{Descriptor, Region, RegionReport};
pub use sample::RowSample;
pub use scanners::Scanners;
pub use server::{RegionOptions, RegionServer, Target};
