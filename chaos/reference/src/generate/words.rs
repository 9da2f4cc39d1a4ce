//! The keys, qualifiers, values and timestamps of one seed.

use std::collections::BTreeSet;

use basaltdb_model::{TimeRange, Timestamp};
use bytes::Bytes;

use super::{CLOCK, FUTURE, PAST};
use crate::dice::Dice;

/// The lowest and highest bytes, the two sides of the sign bit, and what separates a region's name.
const KEY_BYTES: &[u8] = b"\x00\x01,.abA\x7F\x80\xFE\xFF";
const QUALIFIERS: &[&[u8]] =
    &[b"", b"\x00", b"a", b"a\x00", b"ab", b"ac", b"a\xFF", b"b", b"B", b",:", b"\xFF"];
const TEXTS: &[&[u8]] = &[
    b"",
    b"a",
    b"ab",
    b"Ab",
    b"b",
    b"9",
    b"10",
    b"a b\n",
    b"\x00",
    b"\xFF",
    b"\xC3\x89a",
    b"\xC3\xA9",
    b"\x00\x00\x00\x01\x0A",
    b"\x00\x00\x00\x02\xFF\x38",
];
const NUMBERS: &[i64] = &[0, 1, 1, 2, 3, -1, -2, 256, i64::MAX, i64::MIN];
/// The column that mostly holds numbers.
pub const COUNTER: Bytes = Bytes::from_static(b"n");
/// How many neighbouring rows are worked on at a time.
const WINDOW_ROWS: usize = 4;

pub struct Words {
    alphabet: Vec<u8>,
    /// The shortest and longest row keys.
    key_lengths: (usize, usize),
    /// In the order in which the work drifts over them, which is ascending or descending.
    rows: Vec<Bytes>,
    steps_per_row: usize,
    qualifiers: Vec<Bytes>,
    /// The starts of the runs of timestamps that clients use, the likelier ones repeated.
    bands: Vec<Timestamp>,
    band_width: usize,
}

impl Words {
    pub fn new(dice: &mut Dice) -> Self {
        let mut alphabet = KEY_BYTES.to_vec();
        dice.shuffle(&mut alphabet);
        alphabet.truncate(dice.within(4..=7));
        let mut qualifiers: Vec<_> = QUALIFIERS.iter().copied().map(Bytes::from_static).collect();
        dice.shuffle(&mut qualifiers);
        qualifiers.truncate(dice.within(1..=5));
        let mut bands = vec![*dice.pick(&[0, PAST, PAST]); 12];
        bands.extend([0, PAST, FUTURE].into_iter().filter(|_| dice.chance(0.4)));
        let mut words = Self {
            alphabet,
            key_lengths: *dice.pick(&[(1, 4), (2, 5), (4, 4)]),
            rows: Vec::new(),
            steps_per_row: dice.magnitude(8..=63),
            qualifiers,
            bands,
            band_width: dice.within(2..=8),
        };
        let rows: BTreeSet<_> = (0..400).map(|_| words.any_key(dice)).collect();
        words.rows = rows.into_iter().collect();
        let start = dice.below(words.rows.len());
        words.rows.rotate_left(start);
        if dice.chance(0.5) {
            words.rows.reverse();
        }
        words
    }

    pub fn any_key(&self, dice: &mut Dice) -> Bytes {
        let length = dice.within(self.key_lengths.0..=self.key_lengths.1);
        (0..length).map(|_| self.key_byte(dice)).collect()
    }

    pub fn key_byte(&self, dice: &mut Dice) -> u8 {
        *dice.pick(&self.alphabet)
    }

    /// Mostly a row that is being worked on, but now and then one from any time before.
    pub fn row(&self, dice: &mut Dice, step: usize) -> Bytes {
        let first = step / self.steps_per_row;
        let index = match dice.chance(0.03) {
            true => dice.below(first + 1),
            false => first + dice.below(WINDOW_ROWS),
        };
        self.rows[index % self.rows.len()].clone()
    }

    /// A row, or a key just beside one.
    pub fn near_key(&self, dice: &mut Dice, step: usize) -> Bytes {
        let mut key = self.row(dice, step).to_vec();
        match dice.below(8) {
            0 if key.len() > 1 => drop(key.pop()),
            1 => key.push(self.key_byte(dice)),
            2 => key.push(0),
            _ => {}
        }
        key.into()
    }

    pub fn qualifier(&self, dice: &mut Dice) -> Bytes {
        if dice.chance(0.15) { COUNTER } else { dice.pick(&self.qualifiers).clone() }
    }

    /// Perhaps one that no cell has.
    pub fn any_qualifier(&self, dice: &mut Dice) -> Bytes {
        if dice.chance(0.3) {
            Bytes::from_static(dice.pick::<&[u8]>(QUALIFIERS))
        } else {
            self.qualifier(dice)
        }
    }

    pub fn timestamp(&self, dice: &mut Dice) -> Timestamp {
        dice.pick(&self.bands) + dice.below(self.band_width) as i64
    }

    pub fn time_range(&self, dice: &mut Dice) -> TimeRange {
        let [a, b] = [(); 2].map(|()| match dice.below(8) {
            0 => 0,
            1 => CLOCK.start,
            2 | 3 => i64::MAX,
            _ => self.timestamp(dice) + dice.below(2) as i64,
        });
        TimeRange { start: a.min(b), end: a.max(b) }
    }
}

pub fn number(dice: &mut Dice) -> i64 {
    *dice.pick(NUMBERS)
}

pub fn number_bytes(dice: &mut Dice) -> Bytes {
    number(dice).to_be_bytes().to_vec().into()
}

/// What the column with this qualifier might hold.
pub fn value(dice: &mut Dice, qualifier: &[u8]) -> Bytes {
    match dice.chance(if qualifier == COUNTER { 0.97 } else { 0.1 }) {
        true => number_bytes(dice),
        false => Bytes::from_static(dice.pick::<&[u8]>(TEXTS)),
    }
}
