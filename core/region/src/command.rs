//! The commands in a region's log.
//!
//! ```text
//! the store's encoded writes, if any | Command | u32 length of the Command, little-endian
//! ```
//!
//! The `Command` comes last because it is known last, when all the writes have been evaluated.

use std::sync::Arc;

use basaltdb_model::codec::{self, DecodeError};
use basaltdb_model::{FamilyBirths, TableSchema};
use basaltdb_replication::GroupId;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::nonces::Receipt;

#[derive(Debug, Serialize, Deserialize)]
pub enum Command {
    Write {
        receipts: Vec<Receipt>,
    },
    /// The group goes on with the keys below `key`, and `right` is born with the rest. Both take
    /// `region_id`. It is void if the epoch has moved on or the table is disabled.
    Split {
        epoch: u64,
        key: Bytes,
        right: GroupId,
        region_id: u64,
    },
    /// It is void unless `version` is newer than the region's. An empty write gives it its moment.
    SetTable {
        version: u64,
        is_enabled: bool,
        schema: Arc<TableSchema>,
        births: FamilyBirths,
    },
    /// Every replica flushes. The empty write before it logs the time, and may be a purge point.
    Flush,
    /// Every replica merges the files of this family, or of each, into one.
    MergeFiles {
        family: Option<Bytes>,
    },
    /// Every replica keeps a view under this number for a while, to be compared with the others'.
    Mark(u64),
}

impl Command {
    pub fn encode_after(&self, mut writes: Vec<u8>) -> Bytes {
        let start = writes.len();
        codec::encode_into(self, &mut writes);
        writes.extend(((writes.len() - start) as u32).to_le_bytes());
        writes.into()
    }

    /// Returns the writes too.
    pub fn decode(input: &[u8]) -> Result<(Self, &[u8]), DecodeError> {
        let parts = input.split_last_chunk().and_then(|(rest, length)| {
            rest.split_at_checked(rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?)
        });
        let (writes, command) =
            parts.ok_or_else(|| DecodeError::Malformed("it is cut short".into()))?;
        Ok((codec::decode(command)?, writes))
    }
}
