//! Builders for reads.

use std::ops::{Bound, Range};
use std::sync::Arc;

use basaltdb_model::Selection;

use crate::{Filter, IntoBytes, Operation, TimeRange, Timestamp, model};

/// A read of one row. By default it returns the newest version of every column.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Get(model::Get);

impl Get {
    /// Reads the row with this key.
    pub fn new(row: impl IntoBytes) -> Self {
        Self(model::Get { row: row.into_bytes(), selection: Selection::default() })
    }
}

impl From<Get> for model::Get {
    fn from(get: Get) -> Self {
        get.0
    }
}

impl From<Get> for Operation {
    fn from(get: Get) -> Self {
        Self::Get(get.0)
    }
}

/// A read of a range of rows. By default it covers the table. An empty key is an open bound.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Scan {
    pub(crate) scan: model::Scan,
    pub(crate) rows_per_call: u32,
}

impl Scan {
    /// Reads all rows, in ascending order.
    pub fn new() -> Self {
        model::Scan::default().into()
    }

    /// Begins with this row. In a reversed scan it is the highest.
    pub fn start_at(mut self, row: impl IntoBytes) -> Self {
        self.scan.start = Bound::Included(row.into_bytes());
        self
    }

    /// Begins just past this row.
    pub fn start_after(mut self, row: impl IntoBytes) -> Self {
        self.scan.start = Bound::Excluded(row.into_bytes());
        self
    }

    /// Ends with this row. In a reversed scan it is the lowest.
    pub fn stop_at(mut self, row: impl IntoBytes) -> Self {
        self.scan.stop = Bound::Included(row.into_bytes());
        self
    }

    /// Ends just short of this row.
    pub fn stop_before(mut self, row: impl IntoBytes) -> Self {
        self.scan.stop = Bound::Excluded(row.into_bytes());
        self
    }

    /// Sets both bounds to cover the rows that begin with `prefix`. Call [`Self::reversed`] first.
    pub fn prefix(self, prefix: impl IntoBytes) -> Self {
        let prefix = prefix.into_bytes();
        let kept = prefix.iter().rposition(|&byte| byte != 0xFF).map_or(0, |last| last + 1);
        let mut end = prefix[..kept].to_vec();
        if let Some(last) = end.last_mut() {
            *last += 1;
        }
        if self.scan.reversed {
            self.start_after(end).stop_at(prefix)
        } else {
            self.start_at(prefix).stop_before(end)
        }
    }

    /// Returns the rows in descending order. The cells within a row keep theirs.
    pub fn reversed(mut self) -> Self {
        self.scan.reversed = true;
        self
    }

    /// Returns at most this many rows.
    pub fn limit(mut self, rows: u32) -> Self {
        self.scan.limit = Some(rows);
        self
    }

    /// Also returns delete markers, and whatever hidden cells are still stored.
    pub fn raw(mut self) -> Self {
        self.scan.raw = true;
        self
    }

    /// Returns each row in pieces of at most this many cells. A limit still counts whole rows.
    pub fn batch(mut self, cells: u32) -> Self {
        self.scan.batch = Some(cells);
        self
    }

    /// Returns a large row in pieces as they arrive, so that it need not fit in memory. After a
    /// failover, the later pieces may be from a later state of the row.
    pub fn partial_rows(mut self) -> Self {
        self.scan.partial_rows = true;
        self
    }

    /// Fetches at most this many rows at a time. By default only size bounds a reply, to 2 MiB.
    pub fn rows_per_call(mut self, rows: u32) -> Self {
        self.rows_per_call = rows.max(1);
        self
    }
}

impl Default for Scan {
    fn default() -> Self {
        Self::new()
    }
}

impl From<Scan> for model::Scan {
    fn from(scan: Scan) -> Self {
        scan.scan
    }
}

impl From<model::Scan> for Scan {
    fn from(scan: model::Scan) -> Self {
        Self { scan, rows_per_call: u32::MAX }
    }
}

macro_rules! selects_cells {
    ($builder:ty, $read:tt) => {
        impl $builder {
            /// Selects a whole family, besides what else is selected.
            pub fn family(mut self, family: impl IntoBytes) -> Self {
                self.$read.selection.columns.insert(family.into_bytes(), Default::default());
                self
            }

            /// Selects a column, besides what else is selected.
            pub fn column(mut self, family: impl IntoBytes, qualifier: impl IntoBytes) -> Self {
                select_column(&mut self.$read.selection, family, qualifier);
                self
            }

            /// Returns up to this many versions of each column.
            pub fn versions(mut self, versions: u32) -> Self {
                self.$read.selection.versions = versions;
                self
            }

            /// Returns only the versions with these timestamps.
            pub fn time_range(mut self, Range { start, end }: Range<Timestamp>) -> Self {
                self.$read.selection.time_range = TimeRange { start, end };
                self
            }

            /// Gives one family a time range of its own.
            pub fn family_time_range(
                mut self,
                family: impl IntoBytes,
                range: Range<Timestamp>,
            ) -> Self {
                let range = TimeRange { start: range.start, end: range.end };
                self.$read.selection.family_time_ranges.insert(family.into_bytes(), range);
                self
            }

            /// Returns only the cells that pass this filter, after any that was given before.
            pub fn filter(mut self, filter: impl Into<Filter>) -> Self {
                let filter = match self.$read.selection.filter.take() {
                    Some(earlier) => Arc::unwrap_or_clone(earlier).and(filter),
                    None => filter.into(),
                };
                self.$read.selection.filter = Some(filter.into());
                self
            }

            /// Leaves out this many cells at the start of each family of each row.
            pub fn family_offset(mut self, cells: u32) -> Self {
                self.$read.selection.family_offset = cells;
                self
            }

            /// Returns at most this many cells of each family of each row.
            pub fn family_limit(mut self, cells: u32) -> Self {
                self.$read.selection.family_limit = Some(cells);
                self
            }

            /// Returns only the versions with this timestamp.
            pub fn at(mut self, timestamp: Timestamp) -> Self {
                self.$read.selection.time_range = TimeRange::at(timestamp);
                self
            }
        }
    };
}

selects_cells!(Get, 0);
selects_cells!(Scan, scan);

fn select_column(selection: &mut Selection, family: impl IntoBytes, qualifier: impl IntoBytes) {
    let family = family.into_bytes();
    let has_whole_family = selection.columns.get(&family).is_some_and(|named| named.is_empty());
    if !has_whole_family {
        selection.columns.entry(family).or_default().insert(qualifier.into_bytes());
    }
}
