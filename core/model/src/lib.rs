//! Basalt's data model: cells, schemas, mutations, reads and errors. It does no I/O.

mod cell;
mod cluster;
pub mod codec;
mod error;
mod filter;
pub mod health;
mod into_bytes;
pub mod limits;
mod mutation;
mod printable;
mod procedure;
mod read;
mod region;
mod row;
mod schema;

pub use cell::{Cell, CellKind, SERVER_TIME, TimeRange, Timestamp};
pub use cluster::{
    Address, ClusterStatus, CompactionState, RegionCounts, RegionLoad, RegionStatus, ServerName,
    ServerStatus,
};
pub use error::{Error, Result};
pub use filter::{
    BitOperator, Chance, Charset, ColumnOffset, ColumnTest, Comparator, Comparison, Filter,
    Predicate, Regex, Span,
};
pub use into_bytes::IntoBytes;
pub use mutation::{Condition, Edit, Mutation, MutationKind, Nonce, RowWrite, WriteOutcome};
pub use printable::Printable;
pub use procedure::{Namespace, Procedure, SchemaChange};
pub use read::{Get, Scan, Selection};
pub use region::{KeyRange, RegionInfo, RegionLocation};
pub use row::{Cells, Row, RowBatch};
pub use schema::{
    Attributes, FamilyBirths, FamilySchema, KeepDeletedCells, TableName, TableSchema, TableState,
};
