//! Decides which cells a flush or compaction writes out.
//!
//! Its input is one unbroken stretch of the log. Dropping a cell must change no answer, whatever
//! lies in the files before that stretch and whatever is written after it.

use basaltdb_model::{KeepDeletedCells, Timestamp};

use super::{Era, Fate, History, Moment, Rules};
use crate::cell::Header;

/// What is known of the cells outside the input.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Surroundings {
    /// Nothing in the input arrived after this, and nothing newer than the input before it.
    pub horizon: Moment,
    /// No reader of the output has an earlier time.
    pub time: Timestamp,
    pub has_older_files: bool,
    /// The highest timestamp of any marker in those files.
    pub older_marker_timestamp: Option<Timestamp>,
}

/// Takes every cell of the input, in stored order.
pub(crate) struct Retention {
    rules: Rules,
    surroundings: Surroundings,
    history: History,
    /// An era can be settled only for all of its cells at once, and the input lacks some.
    keeps_all: bool,
    /// The column's puts so far that surely took a place among its versions, whatever older files
    /// hold, and that nothing in the input took away; and the earliest of their sequences.
    witness_count: u32,
    witness_sequence: u64,
}

impl Retention {
    pub fn new(rules: Rules, eras: &[Era], surroundings: Surroundings) -> Self {
        let Surroundings { horizon, has_older_files, .. } = surroundings;
        Self {
            rules,
            surroundings,
            history: History::new(rules, eras, horizon, None),
            keeps_all: eras.last().is_some_and(|era| has_older_files || era.end > horizon),
            witness_count: 0,
            witness_sequence: u64::MAX,
        }
    }

    /// The output holds no cell that was gone by this moment.
    pub fn cleaned(&self) -> Moment {
        let Surroundings { horizon, has_older_files, .. } = self.surroundings;
        if has_older_files || self.keeps_all { Moment::default() } else { horizon }
    }

    pub fn start_row(&mut self) {
        self.history.start_row();
    }

    pub fn start_column(&mut self) {
        self.history.start_column();
        (self.witness_count, self.witness_sequence) = (0, u64::MAX);
    }

    pub fn keeps(&mut self, cell: &Header) -> bool {
        if self.keeps_all {
            return true;
        }
        // It bears only on cells that have expired too, under any rules.
        if self.rules.has_outlived(cell.timestamp, self.surroundings.time) {
            return false;
        }
        if cell.kind.covers_family() {
            self.history.add_family_marker(cell);
            return self.keeps_marker(cell, true);
        }
        let may_be_alive = self.history.descend_to(cell.timestamp);
        if cell.is_marker() {
            self.history.add_marker(cell);
            return self.keeps_marker(cell, may_be_alive);
        }
        let fate = if may_be_alive { self.history.judge(cell) } else { Fate::Gone };
        if self.surroundings.has_older_files {
            self.keeps_above_older_files(cell, fate)
        } else {
            fate != Fate::Gone
        }
    }

    fn keeps_marker(&self, marker: &Header, may_cover_kept_puts: bool) -> bool {
        let Surroundings { horizon, has_older_files, .. } = self.surroundings;
        if self.history.is_void(marker) {
            return false;
        }
        let hides_kept_puts = match self.rules.keep_deleted_cells {
            KeepDeletedCells::False => false,
            KeepDeletedCells::True => true,
            KeepDeletedCells::Ttl => self.rules.expiry(marker.timestamp) > horizon,
        };
        has_older_files
            || self.rules.lasts_until(marker.arrival.sequence, horizon.sequence)
            || (hides_kept_puts && may_cover_kept_puts)
    }

    /// A put that is gone may be the only record that a version in an older file was pushed out.
    /// It can go only if cells that stay would do away with that version as well.
    fn keeps_above_older_files(&mut self, put: &Header, fate: Fate) -> bool {
        let sequence = put.arrival.sequence;
        let is_outdone =
            self.witness_count >= self.rules.versions && sequence <= self.witness_sequence;
        let escapes_older_markers = self.rules.new_version_behavior
            || Some(put.timestamp) > self.surroundings.older_marker_timestamp;
        if fate == Fate::Visible && escapes_older_markers {
            self.witness_count += 1;
            self.witness_sequence = self.witness_sequence.min(sequence);
        }
        !is_outdone && !self.history.is_erased(put)
    }
}
