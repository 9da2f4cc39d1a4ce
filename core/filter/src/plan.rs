//! Which rows a filter could pass, judged by their keys alone, so that a scan seeks past the rest.

use std::ops::Bound;

use basaltdb_model::{Comparator, Comparison, Filter, KeyRange, Predicate, Span};
use bytes::Bytes;

/// Where a scan should go from a row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Leap {
    /// The row may pass.
    Stay,
    /// Onward to the first row at or above this key or, in reverse, to the first row below it.
    To(Bytes),
    /// No row from here on can pass, in any region.
    End,
}

impl Leap {
    fn is_further(&self, other: &Self, is_reversed: bool) -> bool {
        match (self, other) {
            (Self::To(own), Self::To(other)) => own != other && (own < other) == is_reversed,
            (Self::Stay, _) | (_, Self::End) => false,
            _ => true,
        }
    }
}

pub(crate) enum Plan {
    Ranges(Ranges),
    Fuzzy(Vec<Option<u8>>),
    All(Vec<Plan>),
    Any(Vec<Plan>),
}

impl Plan {
    /// `None` if any row may pass.
    pub fn new(filter: &Filter, is_reversed: bool) -> Option<Self> {
        let member = |member| Self::new(member, is_reversed);
        let span = |start, end| Some(Self::Ranges(Ranges::new(&[(start, end)])));
        match filter {
            Filter::All(members) => {
                let plans: Vec<_> = members.iter().filter_map(member).collect();
                (!plans.is_empty()).then_some(Self::All(plans))
            }
            Filter::Any(members) if !members.is_empty() => {
                members.iter().map(member).collect::<Option<_>>().map(Self::Any)
            }
            Filter::MultiRowRange(spans) => Some(Self::Ranges(Ranges::new(spans))),
            Filter::FuzzyRow(patterns) => {
                Some(Self::Any(patterns.iter().cloned().map(Self::Fuzzy).collect()))
            }
            Filter::Prefix(prefix)
            | Filter::Row(Predicate {
                comparison: Comparison::Equal,
                comparator: Comparator::BinaryPrefix(prefix),
            }) => span(Bound::Included(prefix.clone()), Bound::Excluded(prefix_end(prefix))),
            Filter::Row(Predicate { comparison, comparator: Comparator::Binary(key) }) => {
                let key = Bound::Included(key.clone());
                match comparison {
                    Comparison::Less | Comparison::LessOrEqual => span(Bound::Unbounded, key),
                    Comparison::Equal => span(key.clone(), key),
                    Comparison::GreaterOrEqual | Comparison::Greater => span(key, Bound::Unbounded),
                    Comparison::NotEqual | Comparison::Never => None,
                }
            }
            Filter::InclusiveStop(key) if is_reversed => {
                span(Bound::Included(key.clone()), Bound::Unbounded)
            }
            Filter::InclusiveStop(key) => span(Bound::Unbounded, Bound::Included(key.clone())),
            _ => None,
        }
    }

    pub fn leap(&self, row: &[u8], is_reversed: bool) -> Leap {
        let pick = |plans: &[Self], takes_furthest: bool| {
            let better = |best: Leap, next: Leap| {
                if next.is_further(&best, is_reversed) == takes_furthest { next } else { best }
            };
            let leaps = plans.iter().map(|plan| plan.leap(row, is_reversed));
            leaps.reduce(better).unwrap_or(Leap::Stay)
        };
        match self {
            Self::Ranges(ranges) => ranges.leap(row, is_reversed),
            Self::Fuzzy(pattern) => fuzzy_leap(pattern, row, is_reversed),
            Self::All(plans) => pick(plans, true),
            Self::Any(plans) => pick(plans, false),
        }
    }
}

fn extended(prefix: &[u8], last: u8) -> Bytes {
    [prefix, &[last]].concat().into()
}

/// The first key past all that begin with `prefix`, or nothing if there is none.
fn prefix_end(prefix: &[u8]) -> Bytes {
    let last = prefix.iter().rposition(|&byte| byte != 0xFF);
    last.map_or_else(Bytes::new, |last| extended(&prefix[..last], prefix[last] + 1))
}

/// In order, and apart from one another.
pub(crate) struct Ranges(Vec<KeyRange>);

impl Ranges {
    pub fn new(spans: &[Span]) -> Self {
        let range = |(start, end): &Span| KeyRange {
            start: match start {
                Bound::Included(key) => key.clone(),
                Bound::Excluded(key) => extended(key, 0),
                Bound::Unbounded => Bytes::new(),
            },
            end: match end {
                Bound::Included(key) if !key.is_empty() => extended(key, 0),
                Bound::Excluded(key) => key.clone(),
                _ => Bytes::new(),
            },
        };
        let mut ranges: Vec<_> = spans.iter().map(range).collect();
        ranges.retain(|range| range.ends_after(&range.start));
        ranges.sort_by(|a, b| a.start.cmp(&b.start));
        ranges.dedup_by(|next, kept| {
            let overlaps = kept.ends_after(&next.start);
            if overlaps && !kept.end.is_empty() && next.ends_after(&kept.end) {
                kept.end = next.end.clone();
            }
            overlaps
        });
        Self(ranges)
    }

    pub fn leap(&self, row: &[u8], is_reversed: bool) -> Leap {
        let (below, above) = self.0.split_at(self.0.partition_point(|range| range.start <= row));
        match below.last() {
            Some(range) if range.ends_after(row) => Leap::Stay,
            last if is_reversed => last.map_or(Leap::End, |range| Leap::To(range.end.clone())),
            _ => above.first().map_or(Leap::End, |range| Leap::To(range.start.clone())),
        }
    }
}

/// The first place at which `row` lacks a byte that `pattern` fixes, and that byte.
pub(crate) fn fuzzy_mismatch(pattern: &[Option<u8>], row: &[u8]) -> Option<(usize, u8)> {
    let mut pairs = pattern.iter().zip(row).enumerate();
    pairs.find_map(|(at, (fixed, byte))| Some((at, fixed.filter(|fixed| fixed != byte)?)))
}

/// A key that is shorter than the pattern can fit it, so no leap looks beyond the mismatch.
fn fuzzy_leap(pattern: &[Option<u8>], row: &[u8], is_reversed: bool) -> Leap {
    let Some((at, fixed)) = fuzzy_mismatch(pattern, row) else { return Leap::Stay };
    match (is_reversed, row[at] < fixed) {
        (false, true) => Leap::To(extended(&row[..at], fixed)),
        (false, false) => {
            let free = (0..at).rfind(|&at| pattern[at].is_none() && row[at] < 0xFF);
            free.map_or(Leap::End, |at| Leap::To(extended(&row[..at], row[at] + 1)))
        }
        (true, false) => Leap::To(extended(&row[..at], fixed + 1)),
        (true, true) if at == 0 => Leap::End,
        (true, true) => Leap::To(extended(&row[..at], 0)),
    }
}
