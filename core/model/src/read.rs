//! What to read.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use bytes::Bytes;

use crate::mutation::{invalid, validate_row_key, validate_time_range};
use crate::{Filter, KeyRange, Result, TimeRange};

/// The cells wanted from each row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    /// Qualifiers by family. No families means all; no qualifiers means the whole family.
    pub columns: BTreeMap<Bytes, BTreeSet<Bytes>>,
    pub time_range: TimeRange,
    /// These take the place of `time_range` in their families.
    pub family_time_ranges: BTreeMap<Bytes, TimeRange>,
    /// Versions of each column, at most, among those that pass the filter.
    pub versions: u32,
    pub filter: Option<Arc<Filter>>,
    /// Cells to leave out at the start of each family of each row, after filtering.
    pub family_offset: u32,
    /// Cells of each family of each row, at most, after the offset.
    pub family_limit: Option<u32>,
    /// Reads the families that the filter does not test last, and only for rows that passed.
    pub families_on_demand: bool,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            columns: BTreeMap::new(),
            time_range: TimeRange::ALL,
            family_time_ranges: BTreeMap::new(),
            versions: 1,
            filter: None,
            family_offset: 0,
            family_limit: None,
            families_on_demand: true,
        }
    }
}

impl Selection {
    pub fn time_range_of(&self, family: &[u8]) -> TimeRange {
        self.family_time_ranges.get(family).copied().unwrap_or(self.time_range)
    }

    /// Whether the filter must see the whole of a row before any of the row can be returned.
    pub fn needs_whole_rows(&self) -> bool {
        self.filter.as_deref().is_some_and(Filter::needs_whole_rows)
    }

    pub fn validate(&self) -> Result<()> {
        validate_time_range(&self.time_range)?;
        self.family_time_ranges.values().try_for_each(validate_time_range)?;
        self.filter.as_deref().map(Filter::validate).transpose()?;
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
    /// Returns each row in pieces of at most this many cells.
    pub batch: Option<u32>,
    /// Returns a large row in pieces as they arrive, so that it need not fit in memory.
    pub partial_rows: bool,
}

impl Default for Scan {
    fn default() -> Self {
        let (start, stop, selection) = (Bound::Unbounded, Bound::Unbounded, Selection::default());
        Self {
            start,
            stop,
            reversed: false,
            raw: false,
            selection,
            limit: None,
            batch: None,
            partial_rows: false,
        }
    }
}

impl Scan {
    pub fn validate(&self) -> Result<()> {
        if self.raw && self.selection.columns.values().any(|qualifiers| !qualifiers.is_empty()) {
            return invalid("Cannot specify any column for a raw scan");
        }
        self.selection.validate()?;
        match self.batch {
            Some(0) => invalid("the size of a batch must be positive"),
            Some(_) if self.selection.needs_whole_rows() => invalid(
                "Cannot set batch on a scan using a filter that returns true for filter.hasFilterRow",
            ),
            _ => Ok(()),
        }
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
