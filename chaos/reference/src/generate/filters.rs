//! Filters and comparators.

use std::collections::BTreeSet;
use std::ops::Bound;

use basaltdb_model::{
    BitOperator, Chance, Charset, ColumnOffset, ColumnTest, Comparator, Comparison, Filter,
    Predicate, Regex, Span,
};
use bytes::Bytes;

use super::words::{self, COUNTER};
use super::{Freedom, Generator};

pub const COMPARISONS: &[Comparison] = {
    use Comparison::*;
    &[Less, LessOrEqual, Equal, Equal, NotEqual, NotEqual, GreaterOrEqual, Greater]
};
const REGEX_ATOMS: &[&str] = &[
    "a",
    "b",
    "A",
    ",",
    ".",
    ".",
    r"\d",
    r"\w",
    r"\s",
    "[ab]",
    "[^a]",
    "[a-f]",
    r"\x00",
    r"\xFF",
    r"[\x80-\xFF]",
    "é",
    "\u{FFFD}",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Get,
    Scan,
}

impl Generator {
    pub(super) fn filter(&mut self, purpose: Purpose) -> Filter {
        self.nested_filter(purpose, 0)
    }

    fn nested_filter(&mut self, purpose: Purpose, depth: usize) -> Filter {
        let may_span_rows = purpose == Purpose::Get || self.freedom == Freedom::Full;
        if !self.dice.chance([0.5, 0.2, 0.15, 0.0][depth]) {
            return match self.dice.below(10) {
                0..3 => self.row_filter(may_span_rows),
                3..7 => self.column_filter(may_span_rows),
                _ => self.value_filter(),
            };
        }
        let (kind, count) = (self.dice.below(10), *self.dice.pick(&[0, 1, 2, 2, 2, 2, 2, 3, 3, 4]));
        let mut member = || self.nested_filter(purpose, depth + 1);
        match kind {
            0 => Filter::Skip(member().into()),
            1 if may_span_rows => Filter::WhileMatch(member().into()),
            1..6 => Filter::All((0..count).map(|_| member()).collect()),
            _ => Filter::Any((0..count).map(|_| member()).collect()),
        }
    }

    fn key(&mut self) -> Bytes {
        self.words.near_key(&mut self.dice, self.step)
    }

    fn row_filter(&mut self, may_span_rows: bool) -> Filter {
        let key = self.key();
        match self.dice.below(13) {
            0..3 => Filter::Prefix(key.slice(..self.dice.within(0..=key.len()))),
            3 => Filter::InclusiveStop(key),
            4 | 5 => Filter::MultiRowRange(self.several(Self::row_span)),
            6 | 7 => Filter::FuzzyRow(self.several(Self::fuzzy_pattern)),
            8 | 9 if may_span_rows => Filter::Page(self.dice.below(4) as u64),
            10 => Filter::RandomRow(Chance(*self.dice.pick(&[-1.0, 0.0, 1.0, 1.0, 2.0]))),
            _ => Filter::Row(self.predicate(key)),
        }
    }

    fn several<T, C: FromIterator<T>>(&mut self, one: impl Fn(&mut Self) -> T) -> C {
        (0..self.dice.within(1..=3)).map(|_| one(self)).collect()
    }

    fn row_span(&mut self) -> Span {
        let mut keys = [self.key(), self.key()];
        keys.sort();
        let [low, high] = keys;
        if low == high {
            return (Bound::Included(low), Bound::Included(high));
        }
        (self.bound(low, 0.1), self.bound(high, 0.1))
    }

    fn fuzzy_pattern(&mut self) -> Vec<Option<u8>> {
        let key = self.key();
        let length = self.dice.within(1..=key.len());
        key[..length].iter().map(|&byte| self.dice.chance(0.6).then_some(byte)).collect()
    }

    fn any_qualifier(&mut self) -> Bytes {
        self.words.any_qualifier(&mut self.dice)
    }

    fn column_filter(&mut self, may_span_rows: bool) -> Filter {
        let (qualifier, count) = (self.any_qualifier(), self.dice.below(4) as u32);
        match self.dice.below(12) {
            0 => {
                let family = self.family();
                Filter::Family(self.predicate(family))
            }
            1 => Filter::ColumnPrefix(qualifier),
            2 if self.dice.chance(0.05) => Filter::MultipleColumnPrefix(BTreeSet::new()),
            2 => Filter::MultipleColumnPrefix(self.several(Self::any_qualifier)),
            3 => {
                let mut ends = [qualifier, self.any_qualifier()];
                ends.sort();
                Filter::ColumnRange(ends.map(|end| self.bound(end, 0.2)).into())
            }
            4 => {
                let by_count = ColumnOffset::Count(self.dice.below(3) as u32);
                let offset =
                    self.dice.pick(&[by_count, ColumnOffset::Qualifier(qualifier)]).clone();
                Filter::ColumnPagination { limit: count, offset }
            }
            5 if may_span_rows => Filter::ColumnCountGet(count),
            6 => Filter::FirstKeyOnly,
            7 => Filter::FirstKeyValueMatchingQualifiers(self.several(Self::any_qualifier)),
            8 => Filter::KeyOnly { length_as_value: self.dice.chance(0.5) },
            9 => {
                let timestamps = (0..count).map(|_| self.words.timestamp(&mut self.dice)).collect();
                Filter::Timestamps { timestamps, can_hint: self.dice.chance(0.5) }
            }
            _ => Filter::Qualifier(self.predicate(qualifier)),
        }
    }

    fn value_filter(&mut self) -> Filter {
        let (family, qualifier) = (self.family(), self.words.qualifier(&mut self.dice));
        let sample = words::value(&mut self.dice, &qualifier);
        let mut predicate = self.predicate(sample);
        if self.dice.chance(if qualifier == COUNTER { 0.6 } else { 0.01 }) {
            predicate.comparator = self.numeric_comparator();
        }
        match self.dice.below(8) {
            0 => Filter::ColumnValue { family, qualifier, predicate },
            1 => {
                let (drop, predicate) = (self.dice.chance(0.4), Some(predicate));
                let predicate = predicate.filter(|_| self.dice.chance(0.5));
                Filter::DependentColumn { family, qualifier, drop, predicate }
            }
            2..6 if predicate.comparison != Comparison::Never => {
                Filter::SingleColumnValue(ColumnTest {
                    family,
                    qualifier,
                    predicate,
                    filter_if_missing: self.dice.chance(0.5),
                    latest_version_only: self.dice.chance(0.7),
                    exclude: self.dice.chance(0.25),
                })
            }
            _ => Filter::Value(predicate),
        }
    }

    fn numeric_comparator(&mut self) -> Comparator {
        let number = words::number(&mut self.dice);
        match self.dice.below(3) {
            0 => Comparator::decimal(number.into(), self.dice.below(3) as i32 - 1),
            _ => Comparator::Long(number),
        }
    }

    /// A test whose operand is like `sample`.
    fn predicate(&mut self, sample: Bytes) -> Predicate {
        let dice = &mut self.dice;
        let start = dice.below(sample.len().max(1));
        let end = dice.within(start..=sample.len());
        let comparator = match dice.below(16) {
            0 | 1 => Comparator::BinaryPrefix(sample.slice(..end)),
            2 if dice.chance(0.5) => Comparator::BinaryComponent {
                value: sample.slice(start..end),
                offset: start as u32,
            },
            3 => {
                let operator = *dice.pick(&[BitOperator::And, BitOperator::Or, BitOperator::Xor]);
                Comparator::Bit { mask: sample, operator }
            }
            4 => Comparator::Null,
            5 | 6 => Comparator::Substring(String::from_utf8_lossy(&sample[start..end]).into()),
            7..10 => {
                let flags = *dice.pick(&[Regex::DOTALL, Regex::DOTALL, Regex::CASE_INSENSITIVE, 0]);
                let charset = *dice.pick(&[Charset::Utf8, Charset::Latin1, Charset::Ascii]);
                Comparator::Regex(Regex { pattern: self.pattern(0), flags, charset })
            }
            _ => Comparator::Binary(sample),
        };
        let is_never = self.dice.chance(0.01);
        let comparison = if is_never { Comparison::Never } else { *self.dice.pick(COMPARISONS) };
        Predicate { comparison, comparator }
    }

    fn pattern(&mut self, depth: usize) -> String {
        let mut pattern = String::from(*self.dice.pick(&["", "", "", "^"]));
        for _ in 0..self.dice.within(1..=2) {
            let opening = *self.dice.pick(&["(", "(", "(?=", "(?!"]);
            match depth < 2 && self.dice.chance(0.15) {
                true => pattern += &format!("{opening}{})", self.pattern(depth + 1)),
                false => pattern += *self.dice.pick(REGEX_ATOMS),
            }
            if opening == "(" {
                pattern += *self.dice.pick(&["", "", "?", "*", "+"]);
            }
        }
        pattern += *self.dice.pick(&["", "", "", "$"]);
        if depth < 2 && self.dice.chance(0.2) {
            pattern += &format!("|{}", self.pattern(depth + 1));
        }
        pattern
    }
}
