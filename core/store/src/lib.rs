//! Basalt's storage engine: memstores, sorted files, compaction and the read path.
//!
//! An [`Engine`] is a node's folder of sorted files and its block cache. A [`Store`] is one replica
//! of one region. It has no log and no manifest of its own: the caller applies the writes that
//! its log has committed, and records the [`Image`] that a flush returns. Reads go through a
//! [`View`]. Every answer but a raw scan's follows from the applied writes alone, whenever flushes
//! and compactions ran. `docs/storage.md` gives the cell rules, the formats and the policy.

mod cell;
mod encoding;
mod engine;
mod error;
mod families;
mod file;
mod layers;
mod memstore;
mod merge;
mod read;
mod rewrite;
mod rules;
mod store;
mod write;

pub use engine::{Engine, StoreOptions};
pub use error::{Result, StoreError};
pub use file::{FileId, IncomingFile, SortedFile};
pub use read::{Allow, Latest, Progress, ScanLimits, Scanner, View};
pub use rules::sequence_after_purge;
pub use store::{Image, Store, StoreStatus};
pub use write::{NewCell, WriteEncoder};
