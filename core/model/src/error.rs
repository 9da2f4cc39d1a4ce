//! Why a server did not do what it was asked.

use serde::{Deserialize, Serialize};

use crate::ServerName;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Every variant but [`Error::OutcomeUnknown`] and [`Error::NonceForgotten`] means that this
/// attempt changed nothing. Each has an HBase exception class, which steers clients' retries.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
pub enum Error {
    #[error("{0}")]
    InvalidArgument(String),
    /// Names the feature.
    #[error("Basalt does not support {0}")]
    Unsupported(String),
    #[error("column family {family} does not exist in table {table}")]
    NoSuchFamily { family: String, table: String },
    #[error("table {0} does not exist")]
    TableNotFound(String),
    #[error("table {0} already exists")]
    TableExists(String),
    #[error("table {0} is not enabled")]
    TableNotEnabled(String),
    #[error("table {0} is not disabled")]
    TableNotDisabled(String),
    #[error("namespace {0} does not exist")]
    NamespaceNotFound(String),
    #[error("namespace {0} already exists")]
    NamespaceExists(String),
    /// A family cannot be added, modified or deleted.
    #[error("{0}")]
    InvalidFamilyOperation(String),
    /// An administrative call named a region that the catalog lacks.
    #[error("region {0} does not exist")]
    UnknownRegion(String),

    /// The region is not led here, and no leader is known. Look it up again.
    #[error("{0}")]
    NotServing(String),
    /// Another server leads the region. A hint with a higher `term` is newer.
    #[error("the region is served by {server}")]
    Moved { server: ServerName, term: u64 },
    /// Back off, then try the same server again.
    #[error("{0}")]
    Busy(String),
    /// This node cannot reach an active master. Try again, on any node.
    #[error("{0}")]
    MasterUnavailable(String),
    /// Open a new scanner after the last row received.
    #[error("scanner {0} is unknown or its lease has expired")]
    UnknownScanner(u64),
    #[error("the scanner expected call {expected} and got call {received}")]
    ScannerOutOfOrder { expected: u64, received: u64 },
    /// A file could not be read, or failed its checksum.
    #[error("storage failed: {0}")]
    Storage(String),

    /// The write may or may not take effect. Sending it again with its nonce is safe.
    #[error("the write may or may not have been applied: {0}")]
    OutcomeUnknown(String),
    /// The region no longer knows whether an earlier attempt took effect, and never will.
    #[error("the write is too old for the server to tell whether it was applied")]
    NonceForgotten,

    /// Earlier operations of the batch filled its reply. Send this one to the same server again.
    #[error("the batch's results are too large for one reply")]
    ReplyFull,
}
