//! The figures that a replica reports of itself.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use basaltdb_model::{CompactionState, RegionLoad, RegionStatus, Result, TableSchema};
use serde::{Deserialize, Serialize};

use crate::sample::Sampler;
use crate::{Region, Target};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CompactionKind {
    /// Merges files, and changes no answer.
    Minor,
    /// Also ends the reach of the delete markers written so far.
    Major,
}

#[derive(Default)]
pub(crate) struct RequestCounts {
    reads: AtomicU64,
    writes: AtomicU64,
    pub sampler: Sampler,
}

impl RequestCounts {
    pub fn add_reads(&self, row_count: usize) {
        self.reads.fetch_add(row_count as u64, Relaxed);
    }

    pub fn add_writes(&self, row_count: usize) {
        self.writes.fetch_add(row_count as u64, Relaxed);
    }
}

impl Region {
    /// Rows read and written through this replica since it was opened.
    pub fn request_count(&self) -> u64 {
        self.counts.reads.load(Relaxed) + self.counts.writes.load(Relaxed)
    }

    pub fn load(&self) -> RegionLoad {
        let store = self.store();
        let status = store.status();
        RegionLoad {
            family_count: self.schema().families.len() as u32,
            file_count: status.file_count as u32,
            file_bytes: status.file_bytes,
            memstore_bytes: status.memstore_bytes as u64,
            read_count: self.counts.reads.load(Relaxed),
            write_count: self.counts.writes.load(Relaxed),
            major_compaction_time: status.purge_time.filter(|_| !status.is_purging),
            compaction: match status.is_purging {
                true => CompactionState::Major,
                false if store.compaction_urgency() > 0 => CompactionState::Minor,
                false => CompactionState::None,
            },
        }
    }
}

impl Target {
    /// The leader's figures. Any other replica refuses, as it would a read.
    pub async fn status(&self) -> Result<RegionStatus> {
        self.region.serving().await?;
        self.region.current.read().admit(self.epoch)?;
        Ok(RegionStatus { region: self.region.descriptor().info.clone(), load: self.region.load() })
    }

    pub fn schema(&self) -> Arc<TableSchema> {
        self.region.schema()
    }
}
