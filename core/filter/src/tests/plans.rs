//! Leaps among rows, tried from every short key.

use std::ops::Bound::{Excluded, Included, Unbounded};

use basaltdb_model::{Cell, CellKind, Comparator, Filter, Predicate, Row, Selection};
use bytes::Bytes;

use crate::{Leap, RowOrder, Sieve};

/// All keys of up to `length` bytes from a small alphabet, in order, without the empty one.
fn keys(length: usize) -> Vec<Bytes> {
    let mut keys = Vec::new();
    for first in [0, 1, 0xFE, 0xFF].into_iter().filter(|_| length > 0) {
        keys.push(vec![first].into());
        keys.extend(
            self::keys(length - 1).iter().map(|rest| [&[first], &rest[..]].concat().into()),
        );
    }
    keys
}

fn filters() -> Vec<Filter> {
    let mut filters = Vec::new();
    for key in keys(2) {
        let spans = [
            (Unbounded, Excluded(Bytes::from_static(&[0, 1]))),
            (Excluded(key.clone()), Included([&key[..], &[1]].concat().into())),
            (Included(Bytes::from_static(&[1, 0])), Excluded(Bytes::from_static(&[1, 0xFF]))),
        ];
        filters.extend([
            Filter::prefix(&key),
            Filter::InclusiveStop(key.clone()),
            Filter::MultiRowRange(spans.into()),
            Filter::fuzzy_row([&key[..], &[1, 0xFF]].concat(), 1),
            Filter::fuzzy_row([&[1], &key[..]].concat(), 1),
            Filter::Row(Predicate::equal(Comparator::prefix(&key))),
            Filter::Row(Predicate::less(&key)),
            Filter::Row(Predicate::greater(key)),
        ]);
    }
    let pairs = filters.iter().zip(filters.iter().rev().cycle().step_by(7));
    let lists = pairs.flat_map(|(a, b)| [a.clone().and(b.clone()), a.clone().or(b.clone())]);
    lists.collect::<Vec<_>>().into_iter().chain(filters).collect()
}

#[test]
fn a_leap_moves_onward_and_passes_over_no_row_that_would_be_returned() {
    let mut keys = keys(3);
    for is_reversed in [false, true] {
        for filter in filters() {
            let selection = Selection { filter: Some(filter.into()), ..Selection::default() };
            let order = RowOrder { is_reversed, is_bytewise: true };
            let mut sieve = Sieve::new(&selection, order).unwrap().unwrap();
            let mut is_returned = |row: &&Bytes| {
                let kind = CellKind::Put;
                let cell =
                    Cell { row, family: b"f", qualifier: b"", timestamp: 1, kind, value: b"" };
                !sieve.sift(&Row::from_iter([cell])).unwrap().is_empty()
            };
            let returned: Vec<_> = keys.iter().filter(&mut is_returned).collect();
            for row in &keys {
                let is_before = |a: &Bytes, key: &Bytes| (a < key) != is_reversed;
                let next = returned.iter().find(|it| **it == row || is_before(row, it));
                let is_right = match sieve.leap(row) {
                    Leap::Stay => true,
                    Leap::To(key) => {
                        is_before(row, &key) && next.is_none_or(|it| !is_before(it, &key))
                    }
                    Leap::End => next.is_none(),
                };
                assert!(is_right, "{:?} from {row:?}, reversed: {is_reversed}", selection.filter);
            }
        }
        keys.reverse();
    }
}
