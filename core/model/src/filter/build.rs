//! Short ways to write the common filters.

use std::ops::{Bound, RangeBounds};

use super::{ColumnTest, Filter, Predicate, Span};
use crate::{IntoBytes, Timestamp};

fn span<K: AsRef<[u8]>>(range: impl RangeBounds<K>) -> Span {
    let own = |bound: Bound<&K>| bound.map(IntoBytes::into_bytes);
    (own(range.start_bound()), own(range.end_bound()))
}

impl Filter {
    /// The cells that pass this filter and then `next`.
    #[must_use]
    pub fn and(self, next: impl Into<Self>) -> Self {
        let mut members = if let Self::All(members) = self { members } else { vec![self] };
        members.push(next.into());
        Self::All(members)
    }

    /// The cells that pass this filter or `other`.
    #[must_use]
    pub fn or(self, other: impl Into<Self>) -> Self {
        let mut members = match self {
            Self::Any(members) if !members.is_empty() => members,
            first => vec![first],
        };
        members.push(other.into());
        Self::Any(members)
    }

    /// [`Filter::Prefix`].
    pub fn prefix(prefix: impl IntoBytes) -> Self {
        Self::Prefix(prefix.into_bytes())
    }

    /// [`Filter::MultiRowRange`].
    pub fn row_ranges<K: AsRef<[u8]>>(
        ranges: impl IntoIterator<Item = impl RangeBounds<K>>,
    ) -> Self {
        Self::MultiRowRange(ranges.into_iter().map(span).collect())
    }

    /// [`Filter::FuzzyRow`] with one pattern, in which the byte `wildcard` stands for any byte.
    pub fn fuzzy_row(pattern: impl AsRef<[u8]>, wildcard: u8) -> Self {
        let fixed = |&byte| (byte != wildcard).then_some(byte);
        Self::FuzzyRow(vec![pattern.as_ref().iter().map(fixed).collect()])
    }

    /// [`Filter::ColumnPrefix`].
    pub fn column_prefix(prefix: impl IntoBytes) -> Self {
        Self::ColumnPrefix(prefix.into_bytes())
    }

    /// [`Filter::ColumnRange`].
    pub fn column_range<K: AsRef<[u8]>>(range: impl RangeBounds<K>) -> Self {
        Self::ColumnRange(span(range))
    }

    /// [`Filter::KeyOnly`], with empty values.
    pub fn key_only() -> Self {
        Self::KeyOnly { length_as_value: false }
    }

    /// [`Filter::Timestamps`], seeking from one to the next.
    pub fn timestamps(timestamps: impl IntoIterator<Item = Timestamp>) -> Self {
        Self::Timestamps { timestamps: timestamps.into_iter().collect(), can_hint: true }
    }

    /// The rows that have this column, with a newest version that passes.
    pub fn rows_where(
        family: impl IntoBytes,
        qualifier: impl IntoBytes,
        predicate: Predicate,
    ) -> Self {
        ColumnTest { filter_if_missing: true, ..ColumnTest::new(family, qualifier, predicate) }
            .into()
    }
}

impl ColumnTest {
    /// With HBase's defaults: the newest version is tested, and a row without the column passes.
    pub fn new(family: impl IntoBytes, qualifier: impl IntoBytes, predicate: Predicate) -> Self {
        Self {
            family: family.into_bytes(),
            qualifier: qualifier.into_bytes(),
            predicate,
            filter_if_missing: false,
            latest_version_only: true,
            exclude: false,
        }
    }
}

impl From<ColumnTest> for Filter {
    fn from(test: ColumnTest) -> Self {
        Self::SingleColumnValue(test)
    }
}
