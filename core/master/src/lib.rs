//! Coordination and the master: membership, the catalog and its procedures.
//!
//! The catalog is the machine of one Raft group. Up to a few nodes vote in it, and its leader is
//! the active master; every other node follows as a learner. So each node holds the whole catalog,
//! and can confirm that its copy is current with one ReadIndex.
//!
//! Nobody sends orders. The catalog says what should be, each node's *agent* makes its own replicas
//! match and reports what is, and applying a report moves a procedure on. All that the master knows
//! is in the log, so a new one has nothing to recover, and no step can be left half done.

mod agent;
mod balance;
mod catalog;
mod coordinator;
mod custody;
mod machine;
mod master;
mod members;
mod options;
mod scales;
mod standings;

pub use catalog::{
    Catalog, Duty, Founder, Goal, NodeRecord, NodeState, Order, ProcedureId, ProcedureState,
    RegionRecord, Switches, Table, Weight,
};
pub use coordinator::{CatalogView, Coordinator};
pub use options::MasterOptions;
