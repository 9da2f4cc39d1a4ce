//! Judges a column's cells across changes of its family's rules.
//!
//! A change of rules closes an *era*. It acts as a merge of all files under the old rules would:
//! only what outlives the era is shown to the next rules. So raising `VERSIONS` or `TTL` brings
//! nothing back, whether or not this replica has done that merge yet.

use basaltdb_model::{KeepDeletedCells, Timestamp};
use serde::{Deserialize, Serialize};

use super::replay::{Fate, Replay};
use super::{Moment, Rules};
use crate::cell::Header;

/// Rules that a family had until `end`. It is kept while a layer may hold a cell that it ended.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Era {
    pub end: Moment,
    rules: Rules,
    /// A deleted version outlives the era only if no marker below this timestamp hides it.
    kept_markers_start: Timestamp,
}

impl Era {
    /// The era that ends when `rules` give way to `next`, unless they judge cells alike.
    pub fn closed_by(rules: Rules, next: Rules, end: Moment) -> Option<Self> {
        let kept_markers_start = match (next.keep_deleted_cells, next.ttl_ms) {
            // The next rules would not agree on which markers hide which puts.
            _ if rules.new_version_behavior != next.new_version_behavior => Timestamp::MAX,
            (KeepDeletedCells::False, _) => Timestamp::MAX,
            (KeepDeletedCells::Ttl, Some(ttl_ms)) => end.time - ttl_ms,
            (KeepDeletedCells::Ttl | KeepDeletedCells::True, _) => Timestamp::MIN,
        };
        (!rules.judges_like(&next)).then_some(Self { end, rules, kept_markers_start })
    }

    fn includes(&self, cell: &Header) -> bool {
        cell.arrival <= self.end
    }

    fn passes_marker(&self, marker: &Header) -> bool {
        let has_no_use =
            self.rules.new_version_behavior && self.kept_markers_start == Timestamp::MAX;
        !has_no_use && !self.rules.has_outlived(marker.timestamp, self.end.time)
    }
}

/// Takes a row's family markers, then each column's cells, all in stored order.
pub(crate) struct History {
    /// Oldest first. Nearly always there are none.
    eras: Vec<(Era, Replay)>,
    present: Replay,
}

impl History {
    /// No cell may have arrived, and no era have ended, after `now`. `read_end` is the end of the
    /// read's time range.
    #[inline]
    pub fn new(rules: Rules, eras: &[Era], now: Moment, read_end: Option<Timestamp>) -> Self {
        let replay = |era: &Era| Replay::new(era.rules, era.end, Some(era.kept_markers_start));
        let eras = eras.iter().map(|era| (*era, replay(era))).collect();
        Self { eras, present: Replay::new(rules, now, read_end) }
    }

    #[inline]
    pub fn start_row(&mut self) {
        self.eras.iter_mut().for_each(|(_, replay)| replay.start_row());
        self.present.start_row();
    }

    /// Returns whether the family markers with lower timestamps can still matter.
    pub fn add_family_marker(&mut self, marker: &Header) -> bool {
        for (era, replay) in self.eras.iter_mut().filter(|(era, _)| era.includes(marker)) {
            replay.add_family_marker(marker);
            if !era.passes_marker(marker) {
                return true;
            }
        }
        self.present.add_family_marker(marker)
    }

    #[inline]
    pub fn start_column(&mut self) {
        self.eras.iter_mut().for_each(|(_, replay)| replay.start_column());
        self.present.start_column();
    }

    /// Moves to the timestamp of the column's next cell. Returns false if all puts from there on
    /// are gone; they then need not be judged.
    #[inline]
    pub fn descend_to(&mut self, timestamp: Timestamp) -> bool {
        self.present.descend_to(timestamp)
    }

    pub fn add_marker(&mut self, marker: &Header) {
        for (era, replay) in self.eras.iter_mut().filter(|(era, _)| era.includes(marker)) {
            replay.descend_to(marker.timestamp);
            replay.add_marker(marker);
            if !era.passes_marker(marker) {
                return;
            }
        }
        self.present.add_marker(marker);
    }

    /// Whether `marker` ended with an era, and so has no effect on any cell that is left.
    pub fn is_void(&self, marker: &Header) -> bool {
        self.eras.iter().any(|(era, _)| era.includes(marker) && !era.passes_marker(marker))
    }

    /// Whether a later marker did away with `put` and with all that `put` could have displaced.
    pub fn is_erased(&self, put: &Header) -> bool {
        self.present.is_erased(put)
    }

    #[inline]
    pub fn judge(&mut self, put: &Header) -> Fate {
        if self.eras.is_empty() || self.outlives_eras(put) {
            self.present.judge(put)
        } else {
            Fate::Gone
        }
    }

    #[cold]
    fn outlives_eras(&mut self, put: &Header) -> bool {
        self.eras.iter_mut().filter(|(era, _)| era.includes(put)).all(|(era, replay)| {
            replay.descend_to(put.timestamp)
                && match replay.judge(put) {
                    Fate::Visible => true,
                    Fate::Hidden => put.timestamp >= era.kept_markers_start,
                    Fate::Gone => false,
                }
        })
    }
}
