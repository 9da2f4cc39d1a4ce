//! An async client for Basalt and Apache HBase 2.6.
//!
//! ```no_run
//! use basaltdb_client::{Client, ClientOptions, FamilySchema, Get, Put, Scan, TableSchema};
//!
//! # async fn example() -> basaltdb_client::Result<()> {
//! let client = Client::connect(["127.0.0.1:16000".parse()?], ClientOptions::default()).await?;
//! let schema = TableSchema::new("users".parse()?, [FamilySchema::new("info")]);
//! client.admin().create_table(schema).await?;
//!
//! let users = client.table("users".parse()?);
//! users.put(Put::new("u1").column("info", "city", "Oslo")).await?;
//! let row = users.get(Get::new("u1")).await?;
//! assert_eq!(row.value("info", "city"), Some(&b"Oslo"[..]));
//!
//! let mut scanner = users.scan(Scan::new().prefix("u"));
//! while let Some(row) = scanner.next().await? {
//!     println!("{row:?}");
//! }
//! # Ok(())
//! # }
//! ```
//!
//! Calls find their region, follow it through moves and splits, and retry until their deadline. On
//! Basalt a write takes effect at most once, however often it is sent. A write that fails was not
//! applied and never will be, unless [`Error::is_outcome_unknown`].
//!
//! Any call may be cancelled by dropping its future. The outcome of a cancelled write is unknown.

#![warn(missing_docs)]

mod admin;
mod batch;
mod buffered;
mod client;
mod connection;
mod directory;
mod error;
mod locations;
mod nonces;
mod options;
mod read;
mod retry;
mod routing;
mod scanner;
mod servers;
mod table;
mod write;

pub use admin::{Admin, RegionCheck};
pub use basaltdb_model::{
    self as model, Address, Attributes, BitOperator, Cell, CellKind, Chance, Charset,
    ClusterStatus, ColumnOffset, ColumnTest, CompactionState, Comparator, Comparison, Condition,
    Error as Refusal, FamilySchema, Filter, IntoBytes, KeyRange, Mutation, Namespace, Predicate,
    Printable, Regex, RegionCounts, RegionInfo, RegionLoad, RegionLocation, RegionStatus, Row,
    RowWrite, ServerName, ServerStatus, TableName, TableSchema, TableState, TimeRange, Timestamp,
    WriteOutcome,
};
pub use basaltdb_wire::{Operation, Outcome, Switch};
pub use buffered::{BufferedWriter, FailedWrite, WriteFailures};
pub use bytes::Bytes;
pub use client::Client;
pub use error::{Error, Result};
pub use options::ClientOptions;
pub use read::{Get, Scan};
pub use scanner::Scanner;
pub use table::Table;
pub use write::{Append, Check, Delete, Increment, Put, RowMutations};
