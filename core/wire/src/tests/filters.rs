//! Filters on the wire. The round trips of gets, scans and conditions use the strategies here.

use std::ops::Bound;

use basaltdb_model::limits::FILTER_DEPTH_MAX;
use basaltdb_model::{
    BitOperator, Chance, Charset, ColumnOffset, ColumnTest, Comparator, Filter, Predicate, Regex,
};
use bytes::Bytes;
use proptest::prelude::*;
use proptest::sample::select;
use prost::Message;

use crate::filter::{decode_filter, encode_filter};
use crate::message as m;

pub fn comparator() -> impl Strategy<Value = Comparator> {
    select(vec![
        Comparator::from(""),
        Comparator::prefix("p"),
        Comparator::BinaryComponent { value: "c".into(), offset: 2 },
        Comparator::Long(-5),
        Comparator::decimal(-314, 2),
        Comparator::Bit { mask: "m".into(), operator: BitOperator::Xor },
        Comparator::Null,
        Regex { charset: Charset::Latin1, ..Regex::new("a+") }.into(),
        Comparator::substring("s"),
    ])
}

fn leaves(test: Predicate) -> Vec<Filter> {
    let (family, qualifier) = (Bytes::from("f"), Bytes::from("q"));
    let dependent = |predicate| {
        let (family, qualifier) = (family.clone(), qualifier.clone());
        Filter::DependentColumn { family, qualifier, drop: true, predicate }
    };
    vec![
        Filter::Row(test.clone()),
        Filter::Family(test.clone()),
        Filter::Qualifier(test.clone()),
        Filter::Value(test.clone()),
        Filter::prefix(""),
        Filter::InclusiveStop("s".into()),
        Filter::row_ranges(["a".."b", "c".."d"]),
        Filter::fuzzy_row("a?\0", b'?'),
        Filter::Page(0),
        Filter::RandomRow(Chance(0.5)),
        Filter::column_prefix("p"),
        Filter::MultipleColumnPrefix(["a".into(), "b".into()].into()),
        Filter::ColumnRange((Bound::Unbounded, Bound::Included("".into()))),
        Filter::ColumnPagination { limit: 1, offset: ColumnOffset::Count(2) },
        Filter::ColumnPagination { limit: 1, offset: ColumnOffset::Qualifier("".into()) },
        Filter::ColumnCountGet(3),
        Filter::FirstKeyOnly,
        Filter::FirstKeyValueMatchingQualifiers(["a".into()].into()),
        Filter::KeyOnly { length_as_value: true },
        Filter::timestamps([0, 7]),
        Filter::rows_where("f", "q", test.clone()),
        ColumnTest { exclude: true, ..ColumnTest::new("f", "q", test.clone()) }.into(),
        dependent(None),
        dependent(Some(test.clone())),
        Filter::ColumnValue { family, qualifier, predicate: test },
    ]
}

pub fn filter() -> impl Strategy<Value = Filter> {
    let leaf = comparator().prop_flat_map(|operand| select(leaves(Predicate::less(operand))));
    leaf.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            proptest::collection::vec(inner.clone(), 0..3).prop_map(Filter::All),
            proptest::collection::vec(inner.clone(), 0..3).prop_map(Filter::Any),
            inner.clone().prop_map(|inner| Filter::Skip(inner.into())),
            inner.prop_map(|inner| Filter::WhileMatch(inner.into())),
        ]
    })
}

#[test]
fn each_form_of_a_fuzzy_mask_means_the_same() {
    let expected = Filter::fuzzy_row("a?c", b'?');
    for mask in [&[0, 1, 0], &[0xFF, 2, 0xFF], &[0xFF, 0, 0xFF]] {
        let patterns = vec![m::FuzzyPattern { key: "abc".into(), mask: Bytes::from_static(mask) }];
        let state = m::FuzzyRow { patterns, is_second_version: true }.encode_to_vec().into();
        let plugin = m::Plugin { state, ..encode_filter(&expected) };
        assert_eq!(*decode_filter(plugin).unwrap(), expected);
    }
}

#[test]
fn nesting_is_refused_just_past_the_limit() {
    let nested = |depth| (1..depth).fold(Filter::FirstKeyOnly, |it, _| Filter::Skip(it.into()));
    assert!(decode_filter(encode_filter(&nested(FILTER_DEPTH_MAX))).unwrap().validate().is_ok());
    let too_deep = nested(FILTER_DEPTH_MAX + 1);
    assert!(too_deep.validate().is_err());
    assert!(decode_filter(encode_filter(&too_deep)).unwrap_err().to_string().contains("nested"));
}
