//! The changes to a region that the master asks for: splits, and its table's state.
//!
//! Each is a barrier, proposed and applied while the reign is held. The caller must not cancel
//! these futures but by stopping the node: that would lift the barrier early.

use basaltdb_model::Result;
use basaltdb_replication::GroupId;
use basaltdb_runtime::random;
use bytes::Bytes;

use crate::Region;
use crate::command::Command;
use crate::region::storage_error;

impl Region {
    /// Whether the region has outgrown its limit.
    pub fn is_too_large(&self) -> bool {
        let table_limit = self.schema.region_bytes_max().ok().flatten();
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
        self.pass_barrier(Command::Split { epoch, key, right, region_id }).await
    }

    pub async fn set_table_state(&self, version: u64, is_enabled: bool) -> Result<()> {
        self.pass_barrier(Command::SetTableState { version, is_enabled }).await
    }

    async fn pass_barrier(&self, command: Command) -> Result<()> {
        let reign = self.lock_reign().await?;
        let applied = self.context.replicator.propose(
            self.group,
            reign.term,
            command.encode_after(Vec::new()),
            None,
        );
        applied.await.map_err(|error| self.proposal_error(error))
    }
}
