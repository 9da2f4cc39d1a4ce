//! What can go wrong in the store.

use std::io;
use std::sync::Arc;

use basaltdb_model::Printable;
use basaltdb_model::codec::DecodeError;
use basaltdb_model::limits::ROW_BYTES_MAX;
use bytes::Bytes;

pub type Result<T, E = StoreError> = std::result::Result<T, E>;

/// `file` is a path within the data folder, or says what else was being read.
#[derive(Debug, Clone, thiserror::Error)]
pub enum StoreError {
    #[error("cannot read or write {file}: {cause}")]
    Io { file: String, cause: Arc<io::Error> },
    #[error("{file} is damaged: {reason}")]
    Corrupt { file: String, reason: String },
    #[error(
        "{file} has format version {version}, which this Basalt cannot read; run a newer Basalt"
    )]
    NewerFormat { file: String, version: u8 },
    #[error("row {:?} exceeds the limit of {ROW_BYTES_MAX} bytes; read fewer columns", Printable(.row))]
    RowTooLarge { row: Bytes },
    /// A filter is malformed, or cannot judge a cell.
    #[error(transparent)]
    Filter(basaltdb_model::Error),
    /// The reader would not [allow](crate::Allow) the result to grow.
    #[error(transparent)]
    Stopped(basaltdb_model::Error),
    /// The call broke the store's contract, and changed nothing.
    #[error("the store refused a call: {0}")]
    Refused(String),
}

impl StoreError {
    pub(crate) fn io(file: impl ToString, source: io::Error) -> Self {
        match source.kind() {
            io::ErrorKind::UnexpectedEof => Self::corrupt(file, "it is cut short"),
            _ => Self::Io { file: file.to_string(), cause: Arc::new(source) },
        }
    }

    pub(crate) fn corrupt(file: impl ToString, reason: impl ToString) -> Self {
        Self::Corrupt { file: file.to_string(), reason: reason.to_string() }
    }

    pub(crate) fn undecodable(file: impl ToString, error: DecodeError) -> Self {
        match error {
            DecodeError::NewerVersion(version) => {
                Self::NewerFormat { file: file.to_string(), version }
            }
            error => Self::corrupt(file, error),
        }
    }
}
