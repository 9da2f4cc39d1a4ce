//! Filters, as a client sends them.

use std::collections::BTreeSet;
use std::ops::Bound;

use basaltdb_model::{ColumnOffset, ColumnTest, Comparison, Filter, Predicate, Span};
use bytes::Bytes;

use super::{encode_comparator, encode_comparison, nest, plugin, wrap};
use crate::message;

pub(crate) fn encode_filter(filter: &Filter) -> message::Plugin {
    let number = |number| message::Number { number };
    let keys = |keys: &BTreeSet<Bytes>| message::Keys { keys: keys.iter().cloned().collect() };
    match filter {
        Filter::All(members) => list(1, members),
        Filter::Any(members) => list(2, members),
        Filter::Skip(inner) => plugin("SkipFilter", nest(encode_filter(inner))),
        Filter::WhileMatch(inner) => plugin("WhileMatchFilter", nest(encode_filter(inner))),
        Filter::Row(test) => plugin("RowFilter", nest(predicate(Some(test)))),
        Filter::Family(test) => plugin("FamilyFilter", nest(predicate(Some(test)))),
        Filter::Qualifier(test) => plugin("QualifierFilter", nest(predicate(Some(test)))),
        Filter::Value(test) => plugin("ValueFilter", nest(predicate(Some(test)))),
        Filter::Prefix(prefix) => plugin("PrefixFilter", wrap(prefix)),
        Filter::InclusiveStop(row) => plugin("InclusiveStopFilter", wrap(row)),
        Filter::MultiRowRange(spans) => plugin(
            "MultiRowRangeFilter",
            message::Spans { spans: spans.iter().map(span).collect() },
        ),
        Filter::FuzzyRow(patterns) => {
            let patterns = patterns.iter().map(|pattern| fuzzy_pattern(pattern)).collect();
            plugin("FuzzyRowFilter", message::FuzzyRow { patterns, is_second_version: true })
        }
        Filter::Page(rows) => plugin("PageFilter", number(*rows)),
        Filter::RandomRow(chance) => {
            plugin("RandomRowFilter", message::Chance { chance: chance.0 })
        }
        Filter::ColumnPrefix(prefix) => plugin("ColumnPrefixFilter", wrap(prefix)),
        Filter::MultipleColumnPrefix(all) => plugin("MultipleColumnPrefixFilter", keys(all)),
        Filter::ColumnRange(range) => plugin("ColumnRangeFilter", span(range)),
        Filter::ColumnPagination { limit, offset } => {
            plugin("ColumnPaginationFilter", pagination(*limit, offset))
        }
        Filter::ColumnCountGet(limit) => plugin("ColumnCountGetFilter", number((*limit).into())),
        Filter::FirstKeyOnly => plugin("FirstKeyOnlyFilter", ()),
        Filter::FirstKeyValueMatchingQualifiers(qualifiers) => {
            plugin("FirstKeyValueMatchingQualifiersFilter", keys(qualifiers))
        }
        Filter::KeyOnly { length_as_value } => {
            plugin("KeyOnlyFilter", number((*length_as_value).into()))
        }
        Filter::Timestamps { timestamps, can_hint } => {
            let timestamps = timestamps.iter().copied().collect();
            plugin("TimestampsFilter", message::Timestamps { timestamps, can_hint: *can_hint })
        }
        Filter::ColumnValue { family, qualifier, predicate } => {
            plugin("ColumnValueFilter", column_test(family, qualifier, predicate))
        }
        Filter::SingleColumnValue(test) => single_column(test),
        Filter::DependentColumn { family, qualifier, drop, predicate: test } => {
            let (family, qualifier) = (family.clone(), qualifier.clone());
            let predicate = predicate(test.as_ref());
            let state = message::DependentColumn { predicate, family, qualifier, drop: *drop };
            plugin("DependentColumnFilter", state)
        }
    }
}

fn list(operator: i32, members: &[Filter]) -> message::Plugin {
    let members = members.iter().map(encode_filter).collect();
    plugin("FilterList", message::FilterList { operator, members })
}

fn predicate(test: Option<&Predicate>) -> message::Predicate {
    message::Predicate {
        comparison: encode_comparison(test.map_or(Comparison::Never, |test| test.comparison)),
        comparator: test.map(|test| encode_comparator(&test.comparator)),
    }
}

fn span((start, end): &Span) -> message::Span {
    let split = |bound: &Bound<Bytes>| match bound {
        Bound::Included(key) => (Some(key.clone()), true),
        Bound::Excluded(key) => (Some(key.clone()), false),
        Bound::Unbounded => (None, true),
    };
    let ((start, includes_start), (end, includes_end)) = (split(start), split(end));
    message::Span { start, includes_start, end, includes_end }
}

fn fuzzy_pattern(pattern: &[Option<u8>]) -> message::FuzzyPattern {
    message::FuzzyPattern {
        key: pattern.iter().map(|byte| byte.unwrap_or(0)).collect(),
        mask: pattern.iter().map(|byte| u8::from(byte.is_none())).collect(),
    }
}

fn pagination(limit: u32, offset: &ColumnOffset) -> message::ColumnPagination {
    let (offset, first_qualifier) = match offset {
        ColumnOffset::Count(count) => (Some(*count), None),
        ColumnOffset::Qualifier(qualifier) => (None, Some(qualifier.clone())),
    };
    message::ColumnPagination { limit, offset, first_qualifier }
}

fn column_test(family: &Bytes, qualifier: &Bytes, test: &Predicate) -> message::ColumnTest {
    let (family, qualifier) = (family.clone(), qualifier.clone());
    let message::Predicate { comparison, comparator } = predicate(Some(test));
    message::ColumnTest { family, qualifier, comparison, comparator, ..Default::default() }
}

fn single_column(test: &ColumnTest) -> message::Plugin {
    let state = message::ColumnTest {
        filter_if_missing: Some(test.filter_if_missing),
        latest_version_only: Some(test.latest_version_only),
        ..column_test(&test.family, &test.qualifier, &test.predicate)
    };
    if test.exclude {
        plugin("SingleColumnValueExcludeFilter", nest(state))
    } else {
        plugin("SingleColumnValueFilter", state)
    }
}
