//! The figures that a replica reports of itself.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use basaltdb_model::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Region, Target};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum CompactionKind {
    /// Merges files, and changes no answer.
    Minor,
    /// Also ends the reach of the delete markers written so far.
    Major,
}

/// One replica's figures. Other replicas flush and compact at other times, so theirs differ.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegionLoad {
    pub family_count: usize,
    pub file_count: usize,
    pub file_bytes: u64,
    pub memstore_bytes: u64,
    /// Rows read and written through this replica since it was opened.
    pub read_count: u64,
    pub write_count: u64,
    /// Of the last write applied, and of the last in a file.
    pub sequence: u64,
    pub flushed_sequence: u64,
    /// When the last major compaction began, once it has ended.
    pub major_compaction_time: Option<Timestamp>,
    /// The compaction that is under way or due.
    pub compaction: Option<CompactionKind>,
}

#[derive(Default)]
pub(crate) struct RequestCounts {
    reads: AtomicU64,
    writes: AtomicU64,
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
    pub fn load(&self) -> RegionLoad {
        let store = self.store();
        let status = store.status();
        RegionLoad {
            family_count: self.schema().families.len(),
            file_count: status.file_count,
            file_bytes: status.file_bytes,
            memstore_bytes: status.memstore_bytes as u64,
            read_count: self.counts.reads.load(Relaxed),
            write_count: self.counts.writes.load(Relaxed),
            sequence: store.sequence(),
            flushed_sequence: status.flushed_sequence,
            major_compaction_time: status.purge_time.filter(|_| !status.is_purging),
            compaction: match status.is_purging {
                true => Some(CompactionKind::Major),
                false => (store.compaction_urgency() > 0).then_some(CompactionKind::Minor),
            },
        }
    }
}

impl Target {
    pub fn load(&self) -> RegionLoad {
        self.region.load()
    }
}
