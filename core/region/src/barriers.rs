//! The changes to a region that the master asks for: splits, and its table's state and schema.
//!
//! Each is a barrier, proposed and applied while the reign is held. The caller must not cancel
//! these futures but by stopping the node: that would lift the barrier early.

use std::sync::Arc;

use basaltdb_model::{Error, FamilyBirths, Result, TableSchema};
use basaltdb_replication::GroupId;
use basaltdb_runtime::random;
use bytes::Bytes;

use crate::Region;
use crate::command::Command;
use crate::region::storage_error;
use crate::write::Reign;

/// Reads judge a cell once for each change of rules that compaction has yet to settle.
pub(crate) const ERAS_MAX: usize = 8;

impl Region {
    /// Whether the region has outgrown its limit.
    pub fn is_too_large(&self) -> bool {
        let table_limit = self.schema().region_bytes_max().ok().flatten();
        self.byte_count() > table_limit.unwrap_or(self.context.options.region_bytes_max)
    }

    /// A row near the middle of the region's data, unless it has too few rows.
    pub async fn middle_key(&self) -> Result<Option<Bytes>> {
        self.store().split_key().await.map_err(storage_error)
    }

    /// Splits at `key`, unless the region has split since `epoch` or its table is disabled.
    pub async fn split(&self, epoch: u64, key: Bytes) -> Result<()> {
        let right = GroupId { table: self.group.table, serial: random::u64() };
        // The left daughter shares its parent's start key, and must sort after it in `hbase:meta`.
        let region_id = (self.context.clock.now_ms() as u64).max(self.descriptor().info.id + 1);
        let command = Command::Split { epoch, key, right, region_id }.encode_after(Vec::new());
        let reign = self.lock_reign().await?;
        self.propose(&reign, command).await
    }

    /// Brings the region to its table's `version`, unless it is there already.
    pub async fn set_table(
        &self,
        version: u64,
        is_enabled: bool,
        schema: Arc<TableSchema>,
        births: FamilyBirths,
    ) -> Result<()> {
        schema.validate()?;
        let mut reign = self.lock_reign().await?;
        if schema != self.schema() && self.store().era_count() >= ERAS_MAX {
            return Err(Error::Busy("the region is still compacting after earlier alters".into()));
        }
        let command = Command::SetTable { version, is_enabled, schema, births };
        let command = command.encode_after(reign.empty_write(self.context.clock.now_ms()));
        self.propose(&reign, command).await
    }

    /// Queues `command` in this call. The future ends once it is applied here.
    pub(crate) fn propose<'a>(
        &'a self,
        reign: &Reign,
        command: Bytes,
    ) -> impl Future<Output = Result<()>> + use<'a> {
        let applied = self.context.replicator.propose(self.group, reign.term, command, None);
        async move { applied.await.map_err(|error| self.proposal_error(error)) }
    }
}
