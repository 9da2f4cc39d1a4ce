//! The filters that have no members.

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeSet;
use std::ops::Bound;

use basaltdb_model::{ColumnOffset, ColumnTest, Comparison, Filter, Predicate, Span, Timestamp};
use bytes::Bytes;

use super::{Next, Place, Verdict, compare, satisfies};
use crate::Written;
use crate::read::is_within;

pub struct Leaf<'a> {
    filter: &'a Filter,
    is_reversed: bool,
    /// The scan has gone beyond the last key that can pass.
    is_past_end: bool,
    row_count: u64,
    row: RowState,
    pub has_failed: bool,
}

#[derive(Default)]
struct RowState {
    /// Unknown unless the filter has been shown the key.
    key_passes: Option<bool>,
    cell_count: u32,
    found_column: bool,
    found_match: bool,
    timestamps: BTreeSet<Timestamp>,
}

impl<'a> Leaf<'a> {
    pub fn new(filter: &'a Filter, is_reversed: bool) -> Self {
        Self {
            filter,
            is_reversed,
            is_past_end: false,
            row_count: 0,
            row: RowState::default(),
            has_failed: false,
        }
    }

    fn passes(&mut self, stored: &[u8], predicate: &Predicate) -> bool {
        if predicate.comparison == Comparison::Never {
            return false;
        }
        let ordering = compare(stored, &predicate.comparator);
        self.has_failed |= ordering.is_none();
        ordering.is_some_and(|ordering| satisfies(ordering, predicate.comparison))
    }

    pub fn is_done(&self) -> bool {
        match *self.filter {
            Filter::Page(rows) => self.row_count >= rows,
            Filter::ColumnCountGet(columns) => self.row.cell_count > columns,
            _ => self.is_past_end,
        }
    }

    pub fn rejects_key(&mut self, row: &[u8]) -> bool {
        let beyond = if self.is_reversed { Ordering::Less } else { Ordering::Greater };
        match self.filter {
            Filter::Row(predicate) => self.row.key_passes = Some(self.passes(row, predicate)),
            Filter::RandomRow(chance) => {
                assert!(chance.0 <= 0.0 || chance.0 >= 1.0, "the model throws no dice");
                self.row.key_passes = Some(chance.0 >= 1.0);
            }
            Filter::Prefix(prefix) => {
                self.row.key_passes = Some(row.starts_with(prefix));
                self.is_past_end = !row.starts_with(prefix) && row.cmp(prefix) == beyond;
                return self.is_past_end;
            }
            Filter::InclusiveStop(last) => {
                self.is_past_end = row.cmp(last) == beyond;
                return self.is_past_end;
            }
            Filter::MultiRowRange(spans) => {
                self.is_past_end = spans.iter().all(|(low, high)| match self.is_reversed {
                    true => !is_within(row, low, &Bound::Unbounded),
                    false => !is_within(row, &Bound::Unbounded, high),
                });
            }
            _ => {}
        }
        self.row.key_passes == Some(false)
    }

    pub(super) fn judge(&mut self, row: &[u8], cell: &Written) -> Verdict {
        let seek_row = Next::Seek(Place::End);
        match self.filter {
            Filter::Row(_) | Filter::RandomRow(_) => {
                Verdict::keep_if(self.row.key_passes != Some(false), Next::Family)
            }
            Filter::InclusiveStop(_) => Verdict::keep_if(!self.is_past_end, Next::Family),
            Filter::Prefix(_) if self.row.key_passes.is_none() || self.is_past_end => {
                Verdict::drop(Next::Family)
            }
            Filter::Prefix(prefix) => Verdict::keep_if(row.starts_with(prefix), seek_row),
            Filter::MultiRowRange(_) if self.is_past_end => Verdict::drop(Next::Family),
            Filter::MultiRowRange(spans) => {
                Verdict::keep_if(spans.iter().any(|it| is_within(row, &it.0, &it.1)), seek_row)
            }
            Filter::FuzzyRow(patterns) => {
                let fits = |(wanted, byte): (&Option<u8>, &u8)| wanted.is_none_or(|it| it == *byte);
                let fits = patterns.iter().any(|pattern| pattern.iter().zip(row).all(fits));
                self.row.key_passes = Some(fits);
                Verdict::keep_if(fits, seek_row)
            }
            Filter::Page(_) | Filter::KeyOnly { .. } => Verdict::KEEP,
            Filter::Value(_)
            | Filter::ColumnValue { .. }
            | Filter::SingleColumnValue(_)
            | Filter::DependentColumn { .. } => self.judge_value(cell),
            _ => self.judge_column(cell),
        }
    }

    fn judge_column(&mut self, cell: &Written) -> Verdict {
        let seen_count = self.row.cell_count;
        self.row.cell_count += 1;
        let keep_one = |keeps| Verdict { keeps, next: Next::Column };
        match self.filter {
            Filter::Family(predicate) => {
                Verdict::keep_if(self.passes(&cell.family, predicate), Next::Family)
            }
            Filter::Qualifier(predicate) => {
                Verdict::keep_if(self.passes(&cell.qualifier, predicate), Next::Cell)
            }
            Filter::ColumnPrefix(prefix) => self.judge_prefixes(cell, &[prefix.clone()].into()),
            Filter::MultipleColumnPrefix(prefixes) => self.judge_prefixes(cell, prefixes),
            Filter::ColumnRange(span) => self.judge_span(cell, span),
            Filter::ColumnPagination { limit, offset: ColumnOffset::Count(offset) } => {
                match seen_count < offset + limit {
                    true => keep_one(seen_count >= *offset),
                    false => Verdict::drop(Next::Family),
                }
            }
            Filter::ColumnPagination { limit, offset: ColumnOffset::Qualifier(first) } => {
                if seen_count >= *limit {
                    Verdict::drop(Next::Family)
                } else if seen_count == 0 && cell.qualifier < first {
                    self.row.cell_count = 0;
                    self.seek(cell, first, i64::MAX)
                } else {
                    keep_one(true)
                }
            }
            Filter::ColumnCountGet(columns) => keep_one(seen_count < *columns),
            Filter::FirstKeyOnly => Verdict::keep_if(seen_count == 0, Next::Family),
            Filter::FirstKeyValueMatchingQualifiers(qualifiers) => {
                let keeps = !self.row.found_column;
                self.row.found_column |= qualifiers.contains(&cell.qualifier);
                Verdict::keep_if(keeps, Next::Family)
            }
            Filter::Timestamps { timestamps, can_hint } => {
                match timestamps.range(..=cell.timestamp).next_back() {
                    Some(&wanted) if wanted == cell.timestamp => Verdict::KEEP,
                    Some(&wanted) if *can_hint => self.seek(cell, &cell.qualifier, wanted),
                    Some(_) => Verdict::drop(Next::Cell),
                    None => Verdict::drop(Next::Column),
                }
            }
            other => unreachable!("{other:?} does not look at columns"),
        }
    }

    fn judge_prefixes(&self, cell: &Written, prefixes: &BTreeSet<Bytes>) -> Verdict {
        if prefixes.is_empty() || prefixes.iter().any(|it| cell.qualifier.starts_with(it)) {
            return Verdict::KEEP;
        }
        match prefixes.iter().find(|&prefix| *prefix > cell.qualifier) {
            Some(prefix) => self.seek(cell, prefix, i64::MAX),
            None => Verdict::drop(Next::Family),
        }
    }

    fn judge_span(&self, cell: &Written, (low, high): &Span) -> Verdict {
        match (low, high) {
            (Bound::Included(low) | Bound::Excluded(low), _) if cell.qualifier < low => {
                self.seek(cell, low, i64::MAX)
            }
            (Bound::Excluded(low), _) if cell.qualifier == low => Verdict::drop(Next::Column),
            (_, Bound::Included(high)) => Verdict::keep_if(cell.qualifier <= high, Next::Family),
            (_, Bound::Excluded(high)) => Verdict::keep_if(cell.qualifier < high, Next::Family),
            (_, Bound::Unbounded) => Verdict::KEEP,
        }
    }

    /// A reversed scan does not seek within a row.
    fn seek(&self, cell: &Written, qualifier: &Bytes, timestamp: Timestamp) -> Verdict {
        let key = Place::Key(cell.family.clone(), qualifier.clone(), Reverse(timestamp));
        Verdict::drop(Next::Seek(if self.is_reversed { Place::Here } else { key }))
    }

    fn judge_value(&mut self, cell: &Written) -> Verdict {
        match self.filter {
            Filter::Value(predicate) => {
                Verdict::keep_if(self.passes(&cell.value, predicate), Next::Cell)
            }
            Filter::ColumnValue { family, qualifier, predicate } => {
                if !is_in(cell, family, qualifier) {
                    let next = if self.row.found_column { Next::Family } else { Next::Column };
                    return Verdict::drop(next);
                }
                self.row.found_column = true;
                Verdict::keep_if(self.passes(&cell.value, predicate), Next::Cell)
            }
            Filter::SingleColumnValue(test) => {
                let ColumnTest { family, qualifier, predicate, latest_version_only, .. } = test;
                if is_in(cell, family, qualifier)
                    && !(self.row.found_column && *latest_version_only)
                {
                    self.row.found_column = true;
                    self.row.found_match =
                        self.row.found_match || self.passes(&cell.value, predicate);
                }
                let has_failed =
                    *latest_version_only && self.row.found_column && !self.row.found_match;
                Verdict::keep_if(!has_failed, Next::Family)
            }
            Filter::DependentColumn { family, qualifier, .. }
                if !is_in(cell, family, qualifier) =>
            {
                Verdict::KEEP
            }
            Filter::DependentColumn { drop, predicate, .. } => {
                let counts = predicate.as_ref().is_none_or(|it| self.passes(&cell.value, it));
                self.row.timestamps.extend(counts.then_some(cell.timestamp));
                Verdict::keep_if(counts && !drop, Next::Cell)
            }
            other => unreachable!("{other:?} does not look at values"),
        }
    }

    pub fn leaves_in_row(&self, cell: &Written) -> bool {
        match self.filter {
            Filter::SingleColumnValue(test) => {
                !(test.exclude && is_in(cell, &test.family, &test.qualifier))
            }
            Filter::DependentColumn { .. } => self.row.timestamps.contains(&cell.timestamp),
            _ => true,
        }
    }

    pub fn rejects_row(&mut self) -> bool {
        match self.filter {
            Filter::Page(rows) => {
                self.row_count += 1;
                self.row_count > *rows
            }
            Filter::SingleColumnValue(_) if self.row.found_column => !self.row.found_match,
            Filter::SingleColumnValue(test) => test.filter_if_missing,
            Filter::Prefix(_) => self.row.key_passes != Some(true),
            _ => self.row.key_passes == Some(false),
        }
    }

    pub fn end_row(&mut self) {
        self.row = RowState::default();
    }
}

fn is_in(cell: &Written, family: &Bytes, qualifier: &Bytes) -> bool {
    cell.family == family && cell.qualifier == qualifier
}
