//! Gets and scans: which cells are on offer, and what is made of those that pass.

use std::cmp::Reverse;
use std::ops::Bound;

use basaltdb_model::{Cell, Get, Row, Scan, Selection, TimeRange, Timestamp};
use bytes::Bytes;

use crate::filter::{self, Sieve};
use crate::table::Refused;
use crate::{Expected, Table, Written};

/// Whether a row lies between a scan's bounds. An empty key is an open bound.
pub fn covers(scan: &Scan, row: &[u8]) -> bool {
    let (low, high) =
        if scan.reversed { (&scan.stop, &scan.start) } else { (&scan.start, &scan.stop) };
    is_within(row, low, high)
}

pub(crate) fn is_within(row: &[u8], low: &Bound<Bytes>, high: &Bound<Bytes>) -> bool {
    let is_above = match low {
        Bound::Included(key) => row >= &key[..],
        Bound::Excluded(key) => row > &key[..],
        Bound::Unbounded => true,
    };
    is_above
        && match high {
            Bound::Included(key) => key.is_empty() || row <= &key[..],
            Bound::Excluded(key) => key.is_empty() || row < &key[..],
            Bound::Unbounded => true,
        }
}

pub(crate) fn to_row<'a>(row: &[u8], cells: impl IntoIterator<Item = &'a Written>) -> Row {
    let cells = cells.into_iter().map(|cell| {
        let Written { family, qualifier, value, .. } = cell;
        Cell { row, family, qualifier, timestamp: cell.timestamp, kind: cell.kind, value }
    });
    cells.collect()
}

/// What a get makes of these cells of a row, which are selected and in order.
pub fn sift(selection: &Selection, row: &[u8], offered: &[Written]) -> Row {
    to_row(row, &Sieve::new(selection, false).sift(row, offered))
}

impl Table {
    pub(crate) fn get(&mut self, Get { row, selection }: &Get) -> Result<Row, Refused> {
        self.validate(selection)?;
        if row.is_empty() {
            return Err(Refused);
        }
        let mut sieve = Sieve::new(selection, false);
        let cells = sieve.sift(row, &self.offer(row, selection, false));
        self.met_unreadable |= sieve.has_failed();
        Ok(to_row(row, &cells))
    }

    /// The timestamp of the first cell that a get returns. The filter goes no further than it must.
    pub(crate) fn find_first(
        &mut self,
        row: &[u8],
        selection: &Selection,
    ) -> Result<Option<Timestamp>, Refused> {
        self.validate(selection)?;
        let offered = self.offer(row, selection, false);
        let needs_all = selection.filter.as_deref().is_some_and(filter::judges_whole_rows);
        for end in if needs_all { offered.len() } else { 0 }..=offered.len() {
            let mut sieve = Sieve::new(selection, false);
            let cells = sieve.sift(row, &offered[..end]);
            if sieve.has_failed() {
                return Err(Refused);
            }
            if let Some(first) = cells.first() {
                return Ok(Some(first.timestamp));
            }
        }
        Ok(None)
    }

    pub(crate) fn scan(&mut self, scan: &Scan) -> Result<Vec<Row>, Refused> {
        self.validate_scan(scan)?;
        let (mut pieces, mut row_count) = (Vec::new(), 0);
        let piece_cells = scan.batch.map_or(usize::MAX, |batch| batch as usize);
        for region in self.regions(scan) {
            let mut sieve = Sieve::new(&scan.selection, scan.reversed);
            let row_count_before = row_count;
            for row in region {
                if scan.limit == Some(row_count) || sieve.ends_region() {
                    break;
                }
                let cells = sieve.sift(&row, &self.offer(&row, &scan.selection, scan.raw));
                self.met_unreadable |= sieve.has_failed();
                row_count += u32::from(!cells.is_empty());
                pieces.extend(cells.chunks(piece_cells).map(|piece| to_row(&row, piece)));
            }
            // As in HBase, the filter starts afresh in the next region unless this gave no row.
            if sieve.is_done() && row_count == row_count_before {
                break;
            }
        }
        Ok(pieces)
    }

    /// The keys that a scan covers, region by region, in the order of the scan.
    fn regions(&self, scan: &Scan) -> Vec<Vec<Bytes>> {
        let mut regions = vec![Vec::new(); self.splits.len() + 1];
        for row in self.rows.keys().filter(|row| covers(scan, row)) {
            regions[self.splits.iter().filter(|&start| start <= row).count()].push(row.clone());
        }
        if scan.reversed {
            regions.reverse();
            regions.iter_mut().for_each(|rows| rows.reverse());
        }
        regions
    }

    fn validate(&self, selection: &Selection) -> Result<(), Refused> {
        selection.columns.keys().try_for_each(|family| self.require_family(family))?;
        let mut ranges = selection.family_time_ranges.values().chain([&selection.time_range]);
        let is_backwards = ranges.any(|range| range.start < 0 || range.end < range.start);
        if is_backwards || selection.versions == 0 { Err(Refused) } else { Ok(()) }
    }

    fn validate_scan(&self, scan: &Scan) -> Result<(), Refused> {
        let Selection { columns, filter, .. } = &scan.selection;
        let names_columns = columns.values().any(|qualifiers| !qualifiers.is_empty());
        let needs_whole_rows = filter.as_deref().is_some_and(filter::judges_whole_rows);
        if (scan.raw && names_columns) || scan.batch.is_some_and(|n| n == 0 || needs_whole_rows) {
            return Err(Refused);
        }
        self.validate(&scan.selection)
    }

    /// The versions of a column that a read of these timestamps sees, newest first.
    pub(crate) fn visible(
        &self,
        row: &[u8],
        family: &[u8],
        qualifier: &[u8],
        range: TimeRange,
    ) -> impl Iterator<Item = &Written> {
        let versions = self.versions(row, family, qualifier).iter();
        versions.filter(move |version| version.is_visible(range)).map(|version| &version.put)
    }

    /// The cells of a row that a read selects, in order, before its filter and its counts.
    fn offer(&mut self, row: &[u8], selection: &Selection, is_raw: bool) -> Vec<Written> {
        self.advance(row);
        let range = |cell: &Written| {
            *selection.family_time_ranges.get(&cell.family).unwrap_or(&selection.time_range)
        };
        let is_selected = |cell: &&Written| match selection.columns.get(&cell.family) {
            Some(qualifiers) => qualifiers.is_empty() || qualifiers.contains(&cell.qualifier),
            None => selection.columns.is_empty(),
        };
        let is_stored = |cell: &&Written| {
            if is_raw {
                return (range(cell).start..range(cell).end).contains(&cell.timestamp);
            }
            let mut visible = self.visible(row, &cell.family, &cell.qualifier, range(cell));
            visible.any(|version| version.arrival == cell.arrival)
        };
        let key = |cell: &Written| {
            (cell.family.clone(), cell.qualifier.clone(), Reverse((cell.timestamp, cell.kind)))
        };
        let mut cells: Vec<_> =
            self.journal(row).iter().filter(is_selected).filter(is_stored).cloned().collect();
        cells.sort_by_key(|cell| (key(cell), Reverse(cell.arrival)));
        cells.dedup_by_key(|cell| key(cell));
        cells
    }

    pub(crate) fn is_any_flushed(&self, scan: &Scan) -> bool {
        self.rows.iter().any(|(key, row)| row.was_flushed && covers(scan, key))
    }

    /// A raw scan returns nothing that was not written. If nothing cuts it short, it returns all
    /// that a plain scan would.
    pub(crate) fn bound_raw_scan(&mut self, scan: &Scan) -> Result<Expected, Refused> {
        self.validate_scan(scan)?;
        let Selection { columns, time_range, family_time_ranges, .. } = scan.selection.clone();
        let versions = i32::MAX as u32;
        let selection =
            Selection { columns, time_range, family_time_ranges, versions, ..Selection::default() };
        let whole = Scan { selection, limit: None, batch: None, ..scan.clone() };
        let most = self.scan(&whole)?;
        let is_whole = whole.selection == scan.selection && scan.limit.is_none();
        let least = if is_whole { self.scan(&Scan { raw: false, ..whole })? } else { vec![] };
        let may_fail = scan.selection.filter.as_deref().is_some_and(filter::may_fail);
        let between = Expected::Between { least, most };
        Ok(if may_fail { Expected::RefusedOr(between.into()) } else { between })
    }
}
