//! What a store tells its region: its size, and the upkeep that only an entry in the log can start.

use basaltdb_model::Timestamp;

use super::{State, Store, policy};
use crate::layers::Reference;
use crate::rules::{Moment, epoch};

#[derive(Debug, Clone, Copy)]
pub struct StoreStatus {
    /// Over all families.
    pub file_count: usize,
    /// An estimate of the files' bytes within the store's range.
    pub file_bytes: u64,
    pub memstore_bytes: usize,
    /// Of the last write that the files hold.
    pub flushed_sequence: u64,
    pub flushed_time: Timestamp,
    /// The time of the last purge point.
    pub purge_time: Option<Timestamp>,
    /// Whether the flush and the merges that follow that point are still to come.
    pub is_purging: bool,
}

impl State {
    /// The markers in one family's files that a purge point would let compaction drop.
    fn purgeable_marker_count(&self, family: usize) -> u64 {
        if self.layers.families.list[family].rules.keeps_deleted() {
            return 0;
        }
        let markers = |file: &Reference| file.part_of(file.file.summary.marker_count);
        self.layers.files[family].iter().map(markers).sum()
    }

    fn is_purging(&self) -> bool {
        let flushed = self.flushed.moment;
        epoch(flushed.sequence) < epoch(self.applied.moment.sequence)
            || self.layers.files.iter().any(|files| policy::awaits_purge(files, flushed))
    }
}

impl Store {
    pub fn status(&self) -> StoreStatus {
        let state = self.0.state.lock();
        let files = || state.layers.files.iter().flatten();
        StoreStatus {
            file_count: files().count(),
            file_bytes: files().map(|file| file.bytes).sum(),
            memstore_bytes: state.memstore_bytes(),
            flushed_sequence: state.flushed.moment.sequence,
            flushed_time: state.flushed.moment.time,
            purge_time: state.applied.purge_time,
            is_purging: state.is_purging(),
        }
    }

    /// Whether a flush at `time` would let compaction free space that it cannot free now.
    pub fn awaits_time(&self, time: Timestamp) -> bool {
        let (state, options) = (self.0.state.lock(), self.0.engine.options());
        let (flushed, later) = (state.flushed.moment, Moment { time, ..state.flushed.moment });
        state.layers.files.iter().any(|files| {
            policy::outdated(files, later, options).is_some()
                && policy::outdated(files, flushed, options).is_none()
        })
    }

    /// Whether some family's files hold `count_min` markers or more, which make up a quarter of
    /// their cells, and which wait for a purge point.
    pub fn is_dominated_by_markers(&self, count_min: u64) -> bool {
        let state = self.0.state.lock();
        state.layers.files.iter().enumerate().any(|(family, files)| {
            let cells = files.iter().map(|file| file.part_of(file.file.summary.cell_count));
            state.purgeable_marker_count(family) >= count_min.max(cells.sum::<u64>() / 4).max(1)
        })
    }

    /// Whether a purge point would only have each family's one file written again as it is.
    pub fn is_fully_compacted(&self) -> bool {
        let state = self.0.state.lock();
        let mut families = state.layers.files.iter().enumerate();
        state.memstore_bytes() == 0
            && families.all(|(family, files)| {
                let has_expired = |file: &Reference| file.expired_bytes(state.applied.moment) > 0.0;
                files.len() <= 1
                    && state.purgeable_marker_count(family) == 0
                    && !files.iter().any(has_expired)
            })
    }
}
