//! The rows that a run uses.

use std::collections::BTreeSet;

use bytes::Bytes;

use crate::dice::Dice;
use crate::history::row::REGISTER_COUNT;
use crate::history::{Outcome, RowKey, Write};

/// Bytes that trip up region names, successor keys and signed comparisons.
const AWKWARD_BYTES: [u8; 8] = [0x00, 0x01, b',', b'.', b'a', 0x7F, 0x80, 0xFF];

/// A hot row gives way to a new one after this many writes, or writes of unknown outcome. That
/// bounds its log and the cost of checking it, however long or stormy the run is.
const WRITES_MAX: usize = 400;
const UNKNOWN_WRITES_MAX: usize = 12;

fn random_byte(dice: &mut Dice) -> u8 {
    if dice.chance(0.6) { *dice.pick(&AWKWARD_BYTES) } else { dice.below(256) as u8 }
}

pub(super) fn random_key(dice: &mut Dice) -> Bytes {
    let length_max = if dice.chance(0.02) { 300 } else { 7 };
    (0..dice.magnitude(1..=length_max)).map(|_| random_byte(dice)).collect()
}

/// The key itself, its successor, an extension or a prefix.
pub(super) fn key_near(key: &Bytes, dice: &mut Dice) -> Bytes {
    match dice.below(5) {
        0 => [key, &[0][..]].concat().into(),
        1 => [key, &[random_byte(dice)][..]].concat().into(),
        2 => key.slice(..dice.within(1..=key.len())),
        _ => key.clone(),
    }
}

pub(super) struct HotRow {
    pub row: RowKey,
    /// A recent value of each register, so that conditions often hold.
    pub recent: [u64; REGISTER_COUNT],
    write_count: usize,
    unknown_count: usize,
}

pub(super) struct Keys {
    table_count: usize,
    /// Every row handed out so far, in a form to pick from and a form to search.
    rows: Vec<RowKey>,
    taken: BTreeSet<RowKey>,
    hot: Vec<HotRow>,
}

impl Keys {
    pub fn new(table_count: usize, hot_row_count: usize, dice: &mut Dice) -> Self {
        let (rows, taken, hot) = Default::default();
        let mut keys = Self { table_count, rows, taken, hot };
        keys.hot = (0..hot_row_count).map(|_| keys.new_hot_row(dice)).collect();
        keys
    }

    pub fn all(&self) -> &[RowKey] {
        &self.rows
    }

    /// A row that nobody has used.
    pub fn fresh(&mut self, dice: &mut Dice) -> RowKey {
        let mut row = RowKey { table: dice.below(self.table_count), key: random_key(dice) };
        if !self.rows.is_empty() && dice.chance(0.3) {
            row.key = key_near(&dice.pick(&self.rows).key, dice);
        }
        while !self.taken.insert(row.clone()) {
            row.key = [&row.key, &[random_byte(dice)][..]].concat().into();
        }
        self.rows.push(row.clone());
        row
    }

    /// The first few are much hotter than the rest.
    pub fn hot(&mut self, dice: &mut Dice) -> &HotRow {
        let index = dice.magnitude(1..=self.hot.len()) - 1;
        let HotRow { write_count, unknown_count, .. } = self.hot[index];
        if write_count >= WRITES_MAX || unknown_count >= UNKNOWN_WRITES_MAX {
            self.hot[index] = self.new_hot_row(dice);
        }
        &self.hot[index]
    }

    /// Usually a hot row.
    pub fn any(&mut self, dice: &mut Dice) -> RowKey {
        if dice.chance(0.8) { &self.hot(dice).row } else { dice.pick(&self.rows) }.clone()
    }

    pub fn note_write(&mut self, row: &RowKey, write: &Write) {
        let Some(hot) = self.hot.iter_mut().find(|hot| hot.row == *row) else { return };
        hot.write_count += 1;
        hot.unknown_count += usize::from(write.outcome == Outcome::Unknown);
        if let Outcome::Applied(_) = write.outcome {
            for register in (0..REGISTER_COUNT).filter(|&r| write.change.marks().contains(r)) {
                hot.recent[register] = write.id;
            }
        }
    }

    fn new_hot_row(&mut self, dice: &mut Dice) -> HotRow {
        HotRow {
            row: self.fresh(dice),
            recent: Default::default(),
            write_count: 0,
            unknown_count: 0,
        }
    }
}
