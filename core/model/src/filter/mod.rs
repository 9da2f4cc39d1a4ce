//! HBase's built-in filters, as plain data.

mod build;
mod comparator;
mod parse;
mod validate;

use std::collections::BTreeSet;
use std::ops::Bound;

use bytes::Bytes;
pub use comparator::{BitOperator, Charset, Comparator, Comparison, Predicate, Regex};

use crate::Timestamp;

/// Chooses among the selected cells, on the server. Each variant is the HBase filter of the same
/// name, and gives its answers. What a filter counts, it counts afresh in each region.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Filter {
    /// `FilterList` with `MUST_PASS_ALL`. A member sees only the cells that those before it passed.
    All(Vec<Filter>),
    /// `FilterList` with `MUST_PASS_ONE`. An empty list passes everything.
    Any(Vec<Filter>),
    /// Drops each row of which the inner filter refuses any cell.
    Skip(Box<Filter>),
    /// Ends the scan at the first thing that the inner filter refuses.
    WhileMatch(Box<Filter>),

    /// The rows whose key passes.
    Row(Predicate),
    /// The rows whose key begins with this.
    Prefix(Bytes),
    /// Ends the scan after this row.
    InclusiveStop(Bytes),
    /// The rows in any of these ranges. An empty key is an open bound.
    MultiRowRange(Vec<Span>),
    /// The rows that fit any of these patterns, in which `None` stands for any byte. Only as many
    /// bytes are compared as both the key and the pattern have.
    FuzzyRow(Vec<Vec<Option<u8>>>),
    /// Ends the scan of a region after this many rows.
    Page(u64),
    /// Each row, with this chance.
    RandomRow(Chance),

    /// The cells whose family passes.
    Family(Predicate),
    /// The cells whose qualifier passes.
    Qualifier(Predicate),
    /// The cells whose qualifier begins with this.
    ColumnPrefix(Bytes),
    /// The cells whose qualifier begins with any of these, or all if there are none.
    MultipleColumnPrefix(BTreeSet<Bytes>),
    /// The cells whose qualifier is in this range.
    ColumnRange(Span),
    /// One version each of `limit` columns of each row.
    ColumnPagination { limit: u32, offset: ColumnOffset },
    /// One version each of this many columns. A row with more ends the scan, so it is for gets.
    ColumnCountGet(u32),
    /// The first cell of each row.
    FirstKeyOnly,
    /// The cells of each row up to the first with one of these qualifiers.
    FirstKeyValueMatchingQualifiers(BTreeSet<Bytes>),
    /// Empties each value, or replaces it by its length as a big-endian `i32`.
    KeyOnly { length_as_value: bool },
    /// The versions with these timestamps. With `can_hint` it seeks from one to the next.
    Timestamps { timestamps: BTreeSet<Timestamp>, can_hint: bool },

    /// The cells whose value passes.
    Value(Predicate),
    /// The versions of one column whose value passes, and no other cells.
    ColumnValue { family: Bytes, qualifier: Bytes, predicate: Predicate },
    /// The rows in which one column passes.
    SingleColumnValue(ColumnTest),
    /// The cells that share a timestamp with a version of one column that passes.
    DependentColumn { family: Bytes, qualifier: Bytes, drop: bool, predicate: Option<Predicate> },
}

/// A range of row keys or qualifiers.
pub type Span = (Bound<Bytes>, Bound<Bytes>);

/// Where a page of columns begins.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnOffset {
    /// After this many columns of the row.
    Count(u32),
    /// At the first qualifier that is not below this.
    Qualifier(Bytes),
}

/// A test of whole rows by one column. A column that the read does not select counts as missing.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ColumnTest {
    pub family: Bytes,
    pub qualifier: Bytes,
    pub predicate: Predicate,
    /// Drops the rows that lack the column. Otherwise they pass.
    pub filter_if_missing: bool,
    /// Tests the newest version alone. Otherwise any version may pass.
    pub latest_version_only: bool,
    /// Leaves the column out of the answer, as `SingleColumnValueExcludeFilter` does.
    pub exclude: bool,
}

/// A probability: 0 or less is never, and 1 or more is always.
#[derive(Debug, Clone, Copy)]
pub struct Chance(pub f32);

impl PartialEq for Chance {
    fn eq(&self, other: &Self) -> bool {
        self.0.to_bits() == other.0.to_bits()
    }
}

impl Eq for Chance {}

impl Filter {
    /// The filters directly inside this one.
    pub fn members(&self) -> &[Filter] {
        match self {
            Self::All(members) | Self::Any(members) => members,
            Self::Skip(inner) | Self::WhileMatch(inner) => std::slice::from_ref(inner),
            _ => &[],
        }
    }

    /// Whether it must see the whole of a row before any of the row can be returned.
    pub fn needs_whole_rows(&self) -> bool {
        match self {
            Self::All(members) | Self::Any(members) => members.iter().any(Self::needs_whole_rows),
            Self::Skip(_)
            | Self::WhileMatch(_)
            | Self::Page(_)
            | Self::RandomRow(_)
            | Self::SingleColumnValue(_)
            | Self::DependentColumn { .. } => true,
            _ => false,
        }
    }
}
