//! Gets and scans.

use std::ops::Bound;

use basaltdb_model::{Get, Scan, Selection};
use bytes::Bytes;

use super::Generator;
use super::filters::Purpose;
use crate::Operation;

const ALL_VERSIONS: u32 = i32::MAX as u32;

impl Generator {
    pub(super) fn get(&mut self, row: Bytes) -> Operation {
        let get = Get { row, selection: self.selection(Purpose::Get) };
        if self.dice.chance(0.1) { Operation::Exists(get) } else { Operation::Get(get) }
    }

    pub(super) fn scan(&mut self) -> Operation {
        let mut keys = [(); 2].map(|()| self.words.near_key(&mut self.dice, self.step));
        let (reversed, raw) = (self.dice.chance(0.3), self.dice.chance(0.08));
        // Now and then the bounds are the wrong way round.
        keys.sort();
        if reversed != self.dice.chance(0.01) {
            keys.reverse();
        }
        let [start, stop] = keys.map(|key| self.bound(key, 0.04));
        let mut selection = self.selection(Purpose::Scan);
        if raw && self.dice.chance(0.95) {
            selection.columns.values_mut().for_each(|qualifiers| qualifiers.clear());
            if self.dice.chance(0.6) {
                selection = Selection { versions: ALL_VERSIONS, filter: None, ..selection };
            }
        }
        let [limit, batch, rows_per_call] = [0.25, 0.1, 0.2].map(|chance| self.count(chance));
        let partial_rows = self.dice.chance(0.05);
        let scan = Scan { start, stop, reversed, raw, selection, limit, batch, partial_rows };
        Operation::Scan { scan, rows_per_call }
    }

    /// With the given chance an open bound, in one of its spellings.
    pub(super) fn bound(&mut self, key: Bytes, open_chance: f64) -> Bound<Bytes> {
        let is_open = self.dice.chance(open_chance);
        let key = if is_open { Bytes::new() } else { key };
        match self.dice.below(5) {
            0 | 1 if is_open => Bound::Unbounded,
            0..3 => Bound::Included(key),
            _ => Bound::Excluded(key),
        }
    }

    /// With the given chance, a small positive number.
    fn count(&mut self, chance: f64) -> Option<u32> {
        self.dice.chance(chance).then(|| self.dice.magnitude(1..=5) as u32)
    }

    fn selection(&mut self, purpose: Purpose) -> Selection {
        let mut selection = Selection {
            time_range: self.time_range(0.15),
            versions: *self.dice.pick(&[1, 1, 1, 2, 3, ALL_VERSIONS]),
            filter: self.dice.chance(0.5).then(|| self.filter(purpose).into()),
            family_offset: self.count(0.05).unwrap_or(0),
            family_limit: self.count(0.07),
            families_on_demand: self.dice.chance(0.8),
            ..Selection::default()
        };
        for _ in 0..*self.dice.pick(&[0, 0, 0, 0, 0, 1, 1, 2, 4]) {
            let qualifiers = selection.columns.entry(self.family()).or_default();
            if self.dice.chance(0.7) {
                qualifiers.insert(self.words.qualifier(&mut self.dice));
            }
        }
        if self.dice.chance(0.05) {
            selection.family_time_ranges.insert(self.family(), self.time_range(0.9));
        }
        selection
    }
}
