//! What to read.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use bytes::Bytes;

use crate::mutation::{invalid, validate_row_key};
use crate::{KeyRange, Result, TimeRange};

/// The cells wanted from each row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    /// Qualifiers by family. No families means all; no qualifiers means the whole family.
    pub columns: BTreeMap<Bytes, BTreeSet<Bytes>>,
    pub time_range: TimeRange,
    /// Versions of each column, at most.
    pub versions: u32,
}

impl Default for Selection {
    fn default() -> Self {
        Self { columns: BTreeMap::new(), time_range: TimeRange::ALL, versions: 1 }
    }
}

impl Selection {
    pub fn validate(&self) -> Result<()> {
        if self.time_range.start < 0 || self.time_range.end < self.time_range.start {
            return invalid("a time range cannot be negative or end before it starts");
        }
        if self.versions == 0 {
            return invalid("the number of versions must be positive");
        }
        Ok(())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Get {
    pub row: Bytes,
    pub selection: Selection,
}

impl Get {
    pub fn validate(&self) -> Result<()> {
        validate_row_key(&self.row)?;
        self.selection.validate()
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Scan {
    /// Where the scan begins: its highest key if it is reversed.
    pub start: Bound<Bytes>,
    pub stop: Bound<Bytes>,
    /// Reverses the rows, not the cells within a row.
    pub reversed: bool,
    /// Also returns delete markers, and whatever hidden cells are still stored.
    pub raw: bool,
    pub selection: Selection,
    /// Rows to return, at most.
    pub limit: Option<u32>,
}

impl Default for Scan {
    fn default() -> Self {
        let (start, stop, selection) = (Bound::Unbounded, Bound::Unbounded, Selection::default());
        Self { start, stop, reversed: false, raw: false, selection, limit: None }
    }
}

impl Scan {
    pub fn validate(&self) -> Result<()> {
        if self.raw && self.selection.columns.values().any(|qualifiers| !qualifiers.is_empty()) {
            return invalid("Cannot specify any column for a raw scan");
        }
        self.selection.validate()
    }

    /// The rows that the scan covers, whichever way it runs, or `None` if there can be none.
    pub fn range(&self) -> Option<KeyRange> {
        let successor = |key: &Bytes| Bytes::from([key, &[0][..]].concat());
        let (low, high) =
            if self.reversed { (&self.stop, &self.start) } else { (&self.start, &self.stop) };
        let start = match low {
            Bound::Included(key) => key.clone(),
            Bound::Excluded(key) => successor(key),
            Bound::Unbounded => Bytes::new(),
        };
        let end = match high {
            Bound::Included(key) => successor(key),
            Bound::Excluded(key) if key.is_empty() => return None,
            Bound::Excluded(key) => key.clone(),
            Bound::Unbounded => Bytes::new(),
        };
        KeyRange { start, end }.intersection(&KeyRange::ALL)
    }
}
