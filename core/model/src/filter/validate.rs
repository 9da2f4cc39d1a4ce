//! What a filter must keep to, so that the work and memory it takes are bounded.

use std::ops::Bound;

use super::{ColumnOffset, ColumnTest, Comparator, Comparison, Filter, Predicate, Span};
use crate::Result;
use crate::limits::{FILTER_BYTES_MAX, FILTER_DEPTH_MAX, FILTER_REGEXES_MAX};
use crate::mutation::invalid;

/// No less than what each takes on the wire besides its keys and values.
const FILTER_OVERHEAD_BYTES: usize = 192;
const ITEM_OVERHEAD_BYTES: usize = 16;

#[derive(Default)]
struct Tally {
    bytes: usize,
    regex_count: usize,
}

impl Filter {
    /// Checks the filter, and returns an upper bound of the bytes that it takes in a request.
    pub fn validate(&self) -> Result<usize> {
        let mut tally = Tally::default();
        tally.add_tree(self, 1)?;
        Ok(tally.bytes)
    }

    /// Refuses a filter that lies inside too many others. The outermost has depth 1.
    pub fn validate_depth(depth: usize) -> Result<()> {
        if depth > FILTER_DEPTH_MAX {
            return invalid(format!("filters cannot be nested over {FILTER_DEPTH_MAX} deep"));
        }
        Ok(())
    }

    pub fn validate_size(bytes: usize) -> Result<()> {
        if bytes > FILTER_BYTES_MAX {
            return invalid(format!("a filter exceeds the limit of {FILTER_BYTES_MAX} bytes"));
        }
        Ok(())
    }
}

impl Tally {
    fn add_tree(&mut self, filter: &Filter, depth: usize) -> Result<()> {
        Filter::validate_depth(depth)?;
        self.bytes += FILTER_OVERHEAD_BYTES;
        self.add_own(filter)?;
        Filter::validate_size(self.bytes)?;
        filter.members().iter().try_for_each(|member| self.add_tree(member, depth + 1))
    }

    fn add_items(&mut self, lengths: impl IntoIterator<Item = usize>) {
        self.bytes += lengths.into_iter().map(|length| length + ITEM_OVERHEAD_BYTES).sum::<usize>();
    }

    fn add_predicate(&mut self, Predicate { comparator, .. }: &Predicate) -> Result<()> {
        self.add_items([comparator.byte_count()]);
        self.regex_count += usize::from(matches!(comparator, Comparator::Regex(_)));
        if self.regex_count > FILTER_REGEXES_MAX {
            return invalid(format!(
                "a filter cannot hold over {FILTER_REGEXES_MAX} regular expressions"
            ));
        }
        comparator.validate()
    }

    fn add_own(&mut self, filter: &Filter) -> Result<()> {
        match filter {
            Filter::Row(predicate)
            | Filter::Family(predicate)
            | Filter::Qualifier(predicate)
            | Filter::Value(predicate) => self.add_predicate(predicate)?,
            Filter::SingleColumnValue(test) if test.predicate.comparison == Comparison::Never => {
                return invalid("a SingleColumnValueFilter cannot compare with NO_OP");
            }
            Filter::ColumnValue { family, qualifier, predicate }
            | Filter::SingleColumnValue(ColumnTest { family, qualifier, predicate, .. }) => {
                self.add_items([family.len(), qualifier.len()]);
                self.add_predicate(predicate)?;
            }
            Filter::DependentColumn { family, qualifier, predicate, .. } => {
                self.add_items([family.len(), qualifier.len()]);
                predicate.iter().try_for_each(|predicate| self.add_predicate(predicate))?;
            }
            Filter::ColumnPagination { limit: count, .. } | Filter::ColumnCountGet(count)
                if i32::try_from(*count).is_err() =>
            {
                return invalid("a filter's count of columns must be 0 to 2^31 - 1");
            }
            Filter::ColumnPagination { offset: ColumnOffset::Count(count), .. }
                if i32::try_from(*count).is_err() =>
            {
                return invalid("a filter's offset must be 0 to 2^31 - 1");
            }
            Filter::Page(rows) if i64::try_from(*rows).is_err() => {
                return invalid("the size of a page must be 0 to 2^63 - 1");
            }
            Filter::Prefix(key)
            | Filter::InclusiveStop(key)
            | Filter::ColumnPrefix(key)
            | Filter::ColumnPagination { offset: ColumnOffset::Qualifier(key), .. } => {
                self.add_items([key.len()])
            }
            Filter::MultipleColumnPrefix(keys) | Filter::FirstKeyValueMatchingQualifiers(keys) => {
                self.add_items(keys.iter().map(|key| key.len()))
            }
            Filter::ColumnRange(span) => self.add_items([span_bytes(span)]),
            Filter::MultiRowRange(spans) if spans.is_empty() || spans.iter().any(is_backwards) => {
                return invalid("a MultiRowRangeFilter needs ranges that end after they start");
            }
            Filter::MultiRowRange(spans) => self.add_items(spans.iter().map(span_bytes)),
            Filter::FuzzyRow(patterns) if patterns.is_empty() => {
                return invalid("a FuzzyRowFilter needs a pattern");
            }
            Filter::FuzzyRow(patterns) => self.add_items(patterns.iter().map(|it| 2 * it.len())),
            Filter::Timestamps { timestamps, .. } if timestamps.first().is_some_and(|&t| t < 0) => {
                return invalid("a timestamp cannot be negative");
            }
            Filter::Timestamps { timestamps, .. } => self.add_items(timestamps.iter().map(|_| 0)),
            _ => {}
        }
        Ok(())
    }
}

fn key(bound: &Bound<bytes::Bytes>) -> &[u8] {
    match bound {
        Bound::Included(key) | Bound::Excluded(key) => key,
        Bound::Unbounded => &[],
    }
}

fn span_bytes((start, end): &Span) -> usize {
    key(start).len() + key(end).len()
}

fn is_backwards((start, end): &Span) -> bool {
    let is_shut = key(start) == key(end) && matches!(end, Bound::Excluded(_));
    !key(end).is_empty() && (key(start) > key(end) || is_shut)
}
