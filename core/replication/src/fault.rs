//! Failures that stop the node.

use std::io;

use basaltdb_store::StoreError;

use crate::GroupId;

/// The node can no longer keep its promises. Nothing is retried: after a failed fsync the kernel
/// may have dropped the very pages that a second one would report as written.
#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the write-ahead log failed: {0}")]
    LogIo(#[from] io::Error),
    /// Votes and acknowledged entries may be gone, so the node must never act on this log again.
    #[error("the write-ahead log cannot be used: {0}")]
    LogDamaged(String),
    /// Its bytes are as they were written, perhaps by a newer Basalt.
    #[error("the write-ahead log cannot be used: {0}")]
    LogUnreadable(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("the state of replica {group} cannot be used: {reason}")]
    StateUnreadable { group: GroupId, reason: String },
}

impl Fault {
    pub fn unreadable(group: GroupId, reason: impl ToString) -> Self {
        Self::StateUnreadable { group, reason: reason.to_string() }
    }
}
