//! A table: its rows, its regions, and what administration does to them.

use std::collections::{BTreeMap, BTreeSet};

use basaltdb_model::{TableSchema, Timestamp};
use bytes::Bytes;

use crate::family::Family;
use crate::{Answer, Expected, Operation, Rules, Version, Written};

/// The operation is turned down. The model gives no reason, as the servers' reasons differ.
#[derive(Debug)]
pub struct Refused;

#[derive(Debug, Clone)]
pub struct Table {
    pub(crate) families: BTreeMap<Bytes, Rules>,
    pub(crate) rows: BTreeMap<Bytes, StoredRow>,
    /// The keys at which regions start, but for the first.
    pub(crate) splits: BTreeSet<Bytes>,
    pub(crate) now: Timestamp,
    pub(crate) arrival_count: u64,
    /// In the current read, a comparator has met bytes that it cannot read.
    pub(crate) met_unreadable: bool,
}

#[derive(Debug, Clone, Default)]
pub struct StoredRow {
    pub families: BTreeMap<Bytes, Family>,
    /// Every cell ever written, oldest first. Only raw scans look at it.
    pub journal: Vec<Written>,
    /// Whether a server may have dropped some of the journal.
    pub was_flushed: bool,
}

impl Table {
    /// Panics unless the schema is valid.
    pub fn new(schema: &TableSchema, splits: &[Bytes]) -> Self {
        Self {
            families: parse(schema).expect("the schema is valid"),
            rows: BTreeMap::new(),
            splits: splits.iter().cloned().collect(),
            now: 0,
            arrival_count: 0,
            met_unreadable: false,
        }
    }

    /// Carries out an operation. `now` stamps and expires cells. Each region has a time of its
    /// own, so it may be lower than the last, but what has expired stays gone.
    ///
    /// Raw scans take it that the server flushes only when told to. For one that flushes by
    /// itself, apply a [`Operation::Flush`] before each.
    pub fn apply(&mut self, operation: &Operation, now: Timestamp) -> Expected {
        self.now = now;
        match operation {
            Operation::Scan { scan, .. } if scan.raw && self.is_any_flushed(scan) => {
                self.bound_raw_scan(scan).unwrap_or(Expected::Exactly(Answer::Refused))
            }
            Operation::Batch(parts) => {
                Expected::Batch(parts.iter().map(|part| self.apply(part, now)).collect())
            }
            _ => {
                self.met_unreadable = false;
                let expected = Expected::Exactly(self.answer(operation));
                if self.met_unreadable { Expected::RefusedOr(expected.into()) } else { expected }
            }
        }
    }

    fn answer(&mut self, operation: &Operation) -> Answer {
        let answer = match operation {
            Operation::Get(get) => self.get(get).map(Answer::Row),
            Operation::Exists(get) => self.get(get).map(|row| Answer::Exists(!row.is_empty())),
            Operation::Write(write) => self.write(write).map(Answer::Written),
            Operation::Batch(_) => unreachable!("a batch is taken apart"),
            Operation::Scan { scan, .. } => self.scan(scan).map(Answer::Rows),
            Operation::Flush => Ok(self.flush()),
            Operation::MajorCompact => {
                let rows = self.rows.values_mut();
                rows.flat_map(|row| row.families.values_mut()).for_each(Family::purge);
                Ok(self.flush())
            }
            Operation::Split(key) if key.is_empty() || self.splits.contains(key) => Err(Refused),
            Operation::Split(key) => {
                self.splits.insert(key.clone());
                Ok(self.flush())
            }
            Operation::Alter(schema) => self.alter(schema),
            Operation::Truncate { keeps_splits } => {
                self.rows.clear();
                self.splits.retain(|_| *keeps_splits);
                Ok(Answer::Done)
            }
        };
        answer.unwrap_or(Answer::Refused)
    }

    fn flush(&mut self) -> Answer {
        self.rows.values_mut().for_each(|row| row.was_flushed = true);
        Answer::Done
    }

    fn alter(&mut self, schema: &TableSchema) -> Result<Answer, Refused> {
        let altered = parse(schema)?;
        for row in self.rows.values_mut() {
            row.families.retain(|name, _| altered.contains_key(name));
            row.journal.retain(|cell| altered.contains_key(&cell.family));
            for (name, family) in &mut row.families {
                family.advance(self.now, &self.families[name]);
                family.alter(&self.families[name], &altered[name]);
            }
        }
        self.families = altered;
        Ok(self.flush())
    }

    /// Brings a row up to the table's time. Rows that nobody looks at can wait.
    pub(crate) fn advance(&mut self, row: &[u8]) {
        for (name, family) in self.rows.get_mut(row).into_iter().flat_map(|row| &mut row.families) {
            family.advance(self.now, &self.families[name]);
        }
    }

    pub(crate) fn require_family(&self, name: &[u8]) -> Result<(), Refused> {
        self.families.get(name).map(drop).ok_or(Refused)
    }

    pub fn families(&self) -> &BTreeMap<Bytes, Rules> {
        &self.families
    }

    pub fn splits(&self) -> &BTreeSet<Bytes> {
        &self.splits
    }

    /// Every cell written to a row, oldest first.
    pub fn journal(&self, row: &[u8]) -> &[Written] {
        self.rows.get(row).map_or(&[], |row| &row.journal)
    }

    /// What was left of a column, newest first, when its row was last read or written.
    pub fn versions(&self, row: &[u8], family: &[u8], qualifier: &[u8]) -> &[Version] {
        let family = self.rows.get(row).and_then(|row| row.families.get(family));
        family.and_then(|family| family.columns.get(qualifier)).map_or(&[], Vec::as_slice)
    }
}

fn parse(schema: &TableSchema) -> Result<BTreeMap<Bytes, Rules>, Refused> {
    let mut families = BTreeMap::new();
    for family in &schema.families {
        let rules = Rules::of(family).map_err(|_| Refused)?;
        if rules.versions == 0 || rules.min_versions > rules.versions {
            return Err(Refused);
        }
        families.insert(family.name.clone(), rules);
    }
    if families.is_empty() { Err(Refused) } else { Ok(families) }
}
