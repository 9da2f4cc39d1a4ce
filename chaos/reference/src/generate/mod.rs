//! Schemas and operations drawn from a seed.
//!
//! Each seed has its own few keys, columns, timestamps and values, so that they collide often, and
//! its own mix of operations. Work gathers on a few neighbouring rows, which drift through the
//! table. What is drawn never depends on an answer, so any step can be left out of a case.

mod filters;
mod reads;
mod schema;
mod words;
mod writes;

use std::ops::Range;

use basaltdb_model::{TableName, TableSchema, Timestamp};
use bytes::Bytes;
use words::Words;

use crate::Operation;
use crate::dice::{Dice, Mix};

/// September 2020. Timestamps that clients choose lie just after 1970, this or [`FUTURE`].
pub(crate) const PAST: Timestamp = 1_600_000_000_000;
/// From 2021 to 2068. Generated cases give the same answers wherever in here the clock stands.
pub const CLOCK: Range<Timestamp> = 1_610_000_000_000..3_100_000_000_000;
pub(crate) const FUTURE: Timestamp = 7_000_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Freedom {
    /// The caller must know the stamp of every write, and let a cell with a TTL of zero expire
    /// before the next operation. No scanner may be reopened, and no region split by itself.
    Full,
    /// For a cluster with faults and skewed clocks. A write's answer shows any stamp it used, no
    /// cell expires as time passes, and no filter carries anything from one row to the next.
    Simulated,
}

#[derive(Debug, Clone, Copy)]
enum Kind {
    Get,
    Scan,
    Put,
    Delete,
    Increment,
    Append,
    RowMutations,
    Conditional,
    Batch,
}

pub struct Generator {
    dice: Dice,
    freedom: Freedom,
    words: Words,
    schema: TableSchema,
    split_keys: Vec<Bytes>,
    kinds: Mix<Kind>,
    /// How often a client chooses a timestamp.
    explicit_share: f64,
    /// The mean number of operations between administrative ones.
    admin_interval: usize,
    step: usize,
}

impl Generator {
    pub fn new(seed: u64, name: TableName, freedom: Freedom) -> Self {
        let mut dice = Dice::new(seed, "reference");
        let words = Words::new(&mut dice);
        let schema = schema::table(&mut dice, name);
        let mut split_keys: Vec<_> = (0..dice.below(3)).map(|_| words.any_key(&mut dice)).collect();
        split_keys.sort();
        split_keys.dedup();
        let kinds = dice.swarm(&[
            (Kind::Get, 5),
            (Kind::Scan, 5),
            (Kind::Put, 3),
            (Kind::Delete, 2),
            (Kind::Increment, 1),
            (Kind::Append, 1),
            (Kind::RowMutations, 1),
            (Kind::Conditional, 2),
            (Kind::Batch, 1),
        ]);
        let explicit_share = match freedom {
            Freedom::Full => *dice.pick(&[0.0, 0.1, 0.5, 0.9]),
            Freedom::Simulated => *dice.pick(&[0.5, 0.9, 1.0]),
        };
        let admin_interval =
            dice.magnitude(if freedom == Freedom::Full { 128..=1023 } else { 8..=63 });
        Self {
            dice,
            freedom,
            words,
            schema,
            split_keys,
            kinds,
            explicit_share,
            admin_interval,
            step: 0,
        }
    }

    /// The schema that the operations so far have left: at first, the one to create.
    pub fn schema(&self) -> &TableSchema {
        &self.schema
    }

    /// Where to split the table when it is created.
    pub fn split_keys(&self) -> &[Bytes] {
        &self.split_keys
    }

    fn row(&mut self) -> Bytes {
        self.words.row(&mut self.dice, self.step)
    }

    /// Now and then, one that the table lacks.
    fn family(&mut self) -> Bytes {
        if self.dice.chance(0.002) {
            return Bytes::from_static(b"absent");
        }
        self.dice.pick(&self.schema.families).name.clone()
    }

    fn row_operation(&mut self, kind: Kind, row: Bytes) -> Operation {
        match kind {
            Kind::Get | Kind::Scan | Kind::Batch => self.get(row),
            _ => Operation::Write(self.write(kind, &row)),
        }
    }

    fn batch(&mut self) -> Operation {
        let mut rows: Vec<_> = (0..self.dice.within(2..=4)).map(|_| self.row()).collect();
        rows.sort();
        rows.dedup();
        self.dice.shuffle(&mut rows);
        let part = |row| {
            let kind = self.kinds.draw(&mut self.dice);
            self.row_operation(kind, row)
        };
        Operation::Batch(rows.into_iter().map(part).collect())
    }

    fn administer(&mut self) -> Operation {
        let favours_alter = self.freedom == Freedom::Simulated && self.dice.chance(0.3);
        match if favours_alter { 16 } else { self.dice.below(20) } {
            0..9 => Operation::Flush,
            9..13 => Operation::MajorCompact,
            13..16 => Operation::Split(self.words.near_key(&mut self.dice, self.step)),
            16..19 => {
                schema::alter(&mut self.dice, &mut self.schema);
                Operation::Alter(self.schema.clone())
            }
            _ => Operation::Truncate { keeps_splits: self.dice.chance(0.5) },
        }
    }
}

impl Iterator for Generator {
    type Item = Operation;

    /// There is always another.
    fn next(&mut self) -> Option<Operation> {
        self.step += 1;
        if self.dice.below(self.admin_interval) == 0 {
            return Some(self.administer());
        }
        // Whatever the mix, there is something to read and something reads it.
        let kind = match self.dice.below(10) {
            0..3 => Kind::Put,
            3 => Kind::Get,
            _ => self.kinds.draw(&mut self.dice),
        };
        Some(match kind {
            Kind::Scan => self.scan(),
            Kind::Batch if self.freedom == Freedom::Full => self.batch(),
            _ => {
                let row = self.row();
                self.row_operation(kind, row)
            }
        })
    }
}
