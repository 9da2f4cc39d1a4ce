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
mod catalog;
mod coordinator;
mod machine;
mod master;
mod members;

pub use catalog::{
    Catalog, Founder, NodeRecord, NodeState, ProcedureId, ProcedureState, RegionRecord, Table,
};
pub use coordinator::{CatalogView, Coordinator};
