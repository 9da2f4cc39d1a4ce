//! Rules that choose columns by their qualifiers or their place in the row.

use std::collections::BTreeSet;
use std::ops::{Bound, RangeBounds};

use basaltdb_model::{Cell, ColumnOffset, Result, Span};
use bytes::Bytes;

use super::{Hint, Rule, Step, Verdict};
use crate::work::Work;

/// In order, and none begins with another. So only the last one not above a qualifier can fit it.
pub(super) struct Prefixes(Vec<Bytes>);

impl Prefixes {
    pub fn new<'a>(sorted: impl IntoIterator<Item = &'a Bytes>) -> Self {
        let mut prefixes: Vec<_> = sorted.into_iter().cloned().collect();
        prefixes.dedup_by(|next, kept| next.starts_with(kept));
        Self(prefixes)
    }
}

impl Rule for Prefixes {
    fn judge(&mut self, cell: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        let (below, above) = self.0.split_at(self.0.partition_point(|it| it <= cell.qualifier));
        Ok(match (below.last(), above.first()) {
            (None, None) => Verdict::INCLUDE,
            (Some(prefix), _) if cell.qualifier.starts_with(prefix) => Verdict::INCLUDE,
            (_, Some(next)) => Verdict::seek(Hint::Column(next.clone())),
            (_, None) => Verdict::refuse(Step::Family),
        })
    }
}

pub(super) struct InRange(pub Span);

impl Rule for InRange {
    fn judge(&mut self, &Cell { qualifier, .. }: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        let (start, end) = &self.0;
        Ok(match start {
            Bound::Included(start) | Bound::Excluded(start) if qualifier < &start[..] => {
                Verdict::seek(Hint::Column(start.clone()))
            }
            Bound::Excluded(start) if start == qualifier => Verdict::refuse(Step::Column),
            _ => {
                let up_to_end = (Bound::Unbounded, end.as_ref().map(|end| &end[..]));
                let is_within = RangeBounds::<[u8]>::contains(&up_to_end, qualifier);
                Verdict::include_if(is_within, Step::Family)
            }
        })
    }
}

pub(super) struct Pagination {
    limit: u64,
    offset: ColumnOffset,
    count: u64,
}

impl Pagination {
    pub fn new(limit: u32, offset: ColumnOffset) -> Self {
        Self { limit: limit.into(), offset, count: 0 }
    }
}

impl Rule for Pagination {
    fn reset(&mut self) {
        self.count = 0;
    }

    fn judge(&mut self, cell: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        let skipped = if let ColumnOffset::Count(count) = self.offset { count.into() } else { 0 };
        Ok(match &self.offset {
            _ if self.count >= skipped + self.limit => Verdict::refuse(Step::Family),
            ColumnOffset::Qualifier(first) if self.count == 0 && cell.qualifier < &first[..] => {
                Verdict::seek(Hint::Column(first.clone()))
            }
            _ => {
                self.count += 1;
                Verdict { includes: self.count > skipped, step: Step::Column }
            }
        })
    }
}

pub(super) struct Count {
    limit: u64,
    count: u64,
}

impl Count {
    pub fn new(limit: u32) -> Self {
        Self { limit: limit.into(), count: 0 }
    }
}

impl Rule for Count {
    fn reset(&mut self) {
        self.count = 0;
    }

    fn judge(&mut self, _: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        self.count += 1;
        Ok(if self.is_done() {
            Verdict::refuse(Step::Column)
        } else {
            Verdict::INCLUDE_ONE_VERSION
        })
    }

    fn is_done(&self) -> bool {
        self.count > self.limit
    }
}

/// The cells of a row up to the first that has one of the qualifiers, or any if none are given.
pub(super) struct UpToFirst {
    qualifiers: Option<BTreeSet<Bytes>>,
    is_found: bool,
}

impl UpToFirst {
    pub fn new(qualifiers: Option<BTreeSet<Bytes>>) -> Self {
        Self { qualifiers, is_found: false }
    }
}

impl Rule for UpToFirst {
    fn reset(&mut self) {
        self.is_found = false;
    }

    fn judge(&mut self, cell: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        let verdict = Verdict::include_if(!self.is_found, Step::Family);
        self.is_found |= self.qualifiers.as_ref().is_none_or(|it| it.contains(cell.qualifier));
        Ok(verdict)
    }
}
