//! Filters, as a server receives them.

use std::ops::Bound;
use std::sync::Arc;

use basaltdb_model::{
    Chance, ColumnOffset, ColumnTest, Comparator, Comparison, Filter, Predicate, Result, Span,
};
use bytes::Bytes;

use super::{built_in_name, decode_comparator, decode_comparison, unnest, unwrap};
use crate::error::{excerpt, invalid, unsupported};
use crate::message::{self, decode};

/// The filter is a copy, since a scanner keeps it long after its request. It is yet to be validated.
pub(crate) fn decode_filter(mut plugin: message::Plugin) -> Result<Arc<Filter>> {
    Filter::validate_size(plugin.state.len())?;
    plugin.state = Bytes::copy_from_slice(&plugin.state);
    tree(plugin, 1).map(Arc::new)
}

fn tree(plugin: message::Plugin, depth: usize) -> Result<Filter> {
    Filter::validate_depth(depth)?;
    let state = plugin.state.clone();
    let member = |plugin| tree(plugin, depth + 1);
    Ok(match built_in_name(&plugin) {
        "FilterList" => {
            let message::FilterList { operator, members } = decode(state)?;
            let members = members.into_iter().map(member).collect::<Result<_>>()?;
            match operator {
                1 => Filter::All(members),
                2 => Filter::Any(members),
                _ => return unsupported(format!("filter list operator number {operator}")),
            }
        }
        "SkipFilter" => Filter::Skip(Box::new(member(unnest(state)?)?)),
        "WhileMatchFilter" => Filter::WhileMatch(Box::new(member(unnest(state)?)?)),
        _ => leaf(&plugin)?,
    })
}

fn leaf(plugin: &message::Plugin) -> Result<Filter> {
    let state = plugin.state.clone();
    let number = |state| decode(state).map(|message::Number { number }| number);
    let keys = |state| decode(state).map(|message::Keys { keys }| keys.into_iter().collect());
    Ok(match built_in_name(plugin) {
        "RowFilter" => Filter::Row(predicate(unnest(state)?)?),
        "FamilyFilter" => Filter::Family(predicate(unnest(state)?)?),
        "QualifierFilter" => Filter::Qualifier(predicate(unnest(state)?)?),
        "ValueFilter" => Filter::Value(predicate(unnest(state)?)?),
        "PrefixFilter" => Filter::Prefix(unwrap(state)?),
        "InclusiveStopFilter" => Filter::InclusiveStop(unwrap(state)?),
        "MultiRowRangeFilter" => {
            let message::Spans { spans } = decode(state)?;
            Filter::MultiRowRange(spans.into_iter().map(span).collect())
        }
        "FuzzyRowFilter" => {
            let message::FuzzyRow { patterns, .. } = decode(state)?;
            Filter::FuzzyRow(patterns.into_iter().map(fuzzy_pattern).collect::<Result<_>>()?)
        }
        "PageFilter" => Filter::Page(number(state)?),
        "RandomRowFilter" => Filter::RandomRow(Chance(decode::<message::Chance>(state)?.chance)),
        "ColumnPrefixFilter" => Filter::ColumnPrefix(unwrap(state)?),
        "MultipleColumnPrefixFilter" => Filter::MultipleColumnPrefix(keys(state)?),
        "ColumnRangeFilter" => Filter::ColumnRange(span(decode(state)?)),
        "ColumnPaginationFilter" => {
            let message::ColumnPagination { limit, offset, first_qualifier } = decode(state)?;
            let count = ColumnOffset::Count(offset.unwrap_or(0));
            let offset = first_qualifier.map_or(count, ColumnOffset::Qualifier);
            Filter::ColumnPagination { limit, offset }
        }
        "ColumnCountGetFilter" => Filter::ColumnCountGet(number(state)? as u32),
        "FirstKeyOnlyFilter" => Filter::FirstKeyOnly,
        "FirstKeyValueMatchingQualifiersFilter" => {
            Filter::FirstKeyValueMatchingQualifiers(keys(state)?)
        }
        "KeyOnlyFilter" => Filter::KeyOnly { length_as_value: number(state)? != 0 },
        "TimestampsFilter" => {
            let message::Timestamps { timestamps, can_hint } = decode(state)?;
            Filter::Timestamps { timestamps: timestamps.into_iter().collect(), can_hint }
        }
        "ColumnValueFilter" => {
            let ColumnTest { family, qualifier, predicate, .. } = column_test(decode(state)?)?;
            Filter::ColumnValue { family, qualifier, predicate }
        }
        "SingleColumnValueFilter" => column_test(decode(state)?)?.into(),
        "SingleColumnValueExcludeFilter" => {
            ColumnTest { exclude: true, ..column_test(unnest(state)?)? }.into()
        }
        "DependentColumnFilter" => {
            let message::DependentColumn { predicate: test, family, qualifier, drop } =
                decode(state)?;
            let predicate = test.comparator.is_some().then(|| predicate(test)).transpose()?;
            Filter::DependentColumn { family, qualifier, drop, predicate }
        }
        _ => return unsupported(format!("the filter {}", excerpt(&plugin.class))),
    })
}

fn predicate(test: message::Predicate) -> Result<Predicate> {
    let comparison = decode_comparison(test.comparison)?;
    let comparator = match test.comparator {
        Some(comparator) => decode_comparator(comparator)?,
        None if comparison == Comparison::Never => Comparator::Null,
        None => return invalid("a filter lacks its comparator"),
    };
    Ok(Predicate { comparison, comparator })
}

fn span(span: message::Span) -> Span {
    let bound = |key: Option<Bytes>, is_included| match key {
        Some(key) if is_included => Bound::Included(key),
        Some(key) => Bound::Excluded(key),
        None => Bound::Unbounded,
    };
    (bound(span.start, span.includes_start), bound(span.end, span.includes_end))
}

/// One release of Java's client marks a fixed byte by 0 or by 0xFF, depending on the flags of its
/// JVM. Only the mask itself tells which.
fn fuzzy_pattern(pattern: message::FuzzyPattern) -> Result<Vec<Option<u8>>> {
    let message::FuzzyPattern { key, mask } = pattern;
    if key.len() != mask.len() {
        return invalid("a fuzzy key and its mask must have the same length");
    }
    let fixed = if mask.iter().all(|&mark| mark <= 1) { 0 } else { 0xFF };
    Ok(key.iter().zip(&mask).map(|(&byte, &mark)| (mark == fixed).then_some(byte)).collect())
}

fn column_test(test: message::ColumnTest) -> Result<ColumnTest> {
    let message::ColumnTest { comparison, comparator, .. } = test;
    Ok(ColumnTest {
        family: test.family,
        qualifier: test.qualifier,
        predicate: predicate(message::Predicate { comparison, comparator })?,
        filter_if_missing: test.filter_if_missing.unwrap_or(false),
        latest_version_only: test.latest_version_only.unwrap_or(false),
        exclude: false,
    })
}
