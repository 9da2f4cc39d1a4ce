//! The memstores and files that make up a store at one moment.

use std::sync::Arc;

use basaltdb_model::{KeyRange, TimeRange, Timestamp};
use serde::{Deserialize, Serialize};

use crate::families::{Families, is_internal};
use crate::memstore::Memstore;
use crate::rules::{Moment, epoch};
use crate::write::Write;
use crate::{Result, SortedFile};

/// Never changed once shared. For any row, a family's files and then the memstores hold successive
/// stretches of the log.
#[derive(Clone)]
pub(crate) struct Layers {
    pub families: Arc<Families>,
    pub range: KeyRange,
    /// By the family's index, oldest first.
    pub files: Vec<Vec<Reference>>,
    /// Oldest first. In a store, the last takes the writes and the others are frozen.
    pub memstores: Vec<Arc<Memstore>>,
}

/// A store's use of a file, which others may share. `F` names the file.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Reference<F = Arc<SortedFile>> {
    pub file: F,
    /// Rows outside these are not the store's. They never widen.
    pub bounds: KeyRange,
    /// An estimate of the file's bytes within the bounds.
    pub bytes: u64,
    /// No cell in the file arrived after this, and none in a newer layer before it.
    pub end: Moment,
    /// The file holds no cell that was gone by this moment.
    pub cleaned: Moment,
    /// The region's time when the bounds first left some of the file out.
    pub narrowed: Option<Timestamp>,
}

impl<F> Reference<F> {
    pub fn with_file<G>(&self, file: G) -> Reference<G> {
        let Self { bytes, end, cleaned, narrowed, .. } = *self;
        Reference { file, bounds: self.bounds.clone(), bytes, end, cleaned, narrowed }
    }
}

impl Reference {
    #[inline]
    pub fn bears_on(&self, time_range: TimeRange) -> bool {
        self.file.summary.timestamp_max >= time_range.start
    }

    /// An estimate of how much of `count`, which is for the whole file, lies within the bounds.
    pub fn part_of(&self, count: u64) -> u64 {
        (count as f64 * self.bytes as f64 / self.file.length() as f64) as u64
    }

    /// An estimate. What had expired when the file was cleaned and is still in it is there to stay.
    pub fn expired_bytes(&self, now: Moment) -> f64 {
        let share = |moment: Moment| self.file.summary.expired_share(moment.time);
        self.bytes as f64 * (share(now) - share(self.cleaned))
    }

    /// The part within `range`, unless it plainly has no rows.
    pub fn narrow(&self, range: &KeyRange, time: Timestamp) -> Option<Self> {
        let summary = &self.file.summary;
        let bounds = self.bounds.intersection(range).filter(|bounds| summary.overlaps(bounds))?;
        if summary.lies_within(&bounds) {
            return Some(Self { bounds, ..self.clone() });
        }
        let bytes = (self.bytes as f64 * summary.share(&bounds, &self.bounds)).ceil() as u64;
        Some(Self { bounds, bytes, narrowed: self.narrowed.or(Some(time)), ..self.clone() })
    }
}

/// What a store knows of the writes up to some point, apart from their cells.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub moment: Moment,
    /// Whether a cell outside the internal families ever had a TTL.
    pub has_cell_ttl: bool,
    /// The time of the last purge point.
    pub purge_time: Option<Timestamp>,
}

impl Progress {
    /// Moves past `write`, and checks that a memstore will take it. Returns whether it has cells.
    pub fn pass(&mut self, families: &Families, mut write: Write<'_>) -> Result<bool> {
        if epoch(write.arrival.sequence) > epoch(self.moment.sequence) {
            self.purge_time = Some(write.arrival.time);
        }
        self.moment = write.arrival;
        let mut family = None;
        while let Some(cell) = write.next_cell()? {
            if family.replace(cell.family) != Some(cell.family) {
                families.index_of(cell.family)?;
            }
            self.has_cell_ttl |= cell.header.ttl_ms.is_some() && !is_internal(cell.family);
        }
        Ok(family.is_some())
    }
}
