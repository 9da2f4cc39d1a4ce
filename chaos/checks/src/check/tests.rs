//! Each checker on small legal and illegal histories.

use std::ops::Bound::{Excluded, Included};
use std::time::Duration;

use basaltdb_model::KeyRange;

use super::*;
use crate::history::row::{Change, Guard};
use crate::history::{History, ScanRequest};

/// Writes down a history in which each call returns before the next, unless its outcome is unknown.
#[derive(Default)]
struct Script(History);

const OK: Outcome = Outcome::Applied(RowValue { registers: [0; 4], counter: 0, log: Vec::new() });

fn all(id: u64) -> RowValue {
    RowValue { registers: [id; 4], ..RowValue::default() }
}

fn counter(counter: u64) -> RowValue {
    RowValue { counter, ..RowValue::default() }
}

fn log(ids: &[u64]) -> RowValue {
    RowValue { log: ids.to_vec(), ..RowValue::default() }
}

impl Script {
    fn call(mut self, operation: Operation) -> Self {
        let index = self.0.invoke(0, Duration::ZERO, operation);
        self.0.complete(index, Duration::ZERO);
        self
    }

    /// A write's id is its place in the script, from 1.
    fn write(self, key: &'static str, change: Change, outcome: Outcome) -> Self {
        let write = Write { id: self.0.calls().len() as u64 + 1, change, outcome };
        self.call(Operation::Write { row: RowKey { table: 0, key: key.into() }, write })
    }

    fn put(self, key: &'static str, outcome: Outcome) -> Self {
        self.write(key, Change::put((0..4).collect()), outcome)
    }

    fn delete(self, key: &'static str, outcome: Outcome) -> Self {
        let change = Change::Mutate { guard: None, set: ColumnSet::NONE, delete: ColumnSet::ALL };
        self.write(key, change, outcome)
    }

    fn get(self, key: &'static str, seen: RowValue) -> Self {
        let row = RowKey { table: 0, key: key.into() };
        self.call(Operation::Get { row, columns: ColumnSet::ALL, seen: Some(seen) })
    }

    fn broken(&self) -> Option<Property> {
        check_calls(self.0.calls()).err().map(|violation| violation.property)
    }
}

fn script() -> Script {
    Script::default()
}

const ILLEGAL: Option<Property> = Some(Property::Linearizability);

#[test]
fn lost_stale_and_torn_rows_are_caught() {
    let two_puts = || script().put("r", OK).put("r", OK);
    assert_eq!(two_puts().get("r", all(2)).broken(), None);
    assert_eq!(two_puts().get("r", all(0)).broken(), ILLEGAL);
    assert_eq!(two_puts().get("r", all(1)).broken(), ILLEGAL);
    let torn = RowValue { registers: [2, 2, 1, 1], ..RowValue::default() };
    assert_eq!(script().put("r", OK).put("r", Outcome::Unknown).get("r", torn).broken(), ILLEGAL);
    assert_eq!(script().get("r", all(2)).put("r", OK).broken(), ILLEGAL);
}

#[test]
fn a_write_of_unknown_outcome_happens_once_or_never() {
    let start = || script().put("r", Outcome::Unknown).put("r", OK);
    assert_eq!(start().get("r", all(2)).broken(), None);
    assert_eq!(start().get("r", all(2)).get("r", all(1)).broken(), None);
    assert_eq!(start().get("r", all(1)).get("r", all(2)).broken(), ILLEGAL);
    let deleted = || script().delete("r", Outcome::Unknown).put("r", OK).get("r", all(0));
    assert_eq!(deleted().broken(), None);
    assert_eq!(deleted().put("r", OK).get("r", all(0)).broken(), ILLEGAL);
}

#[test]
fn a_write_that_was_not_applied_is_never_seen() {
    let refused = || script().put("r", Outcome::NotApplied);
    assert_eq!(refused().get("r", all(0)).broken(), None);
    assert_eq!(refused().get("r", all(1)).broken(), Some(Property::NotApplied));
    assert_eq!(
        script().put("r", OK).delete("r", Outcome::NotApplied).get("r", all(0)).broken(),
        ILLEGAL
    );
    assert_eq!(script().put("r", OK).get("other", all(1)).broken(), Some(Property::Integrity));
}

#[test]
fn increments_and_appends_apply_once() {
    let add = |lane, outcome| script().write("r", Change::Increment { lane }, outcome);
    assert_eq!(add(0, Outcome::Applied(counter(1))).broken(), None);
    assert_eq!(add(0, Outcome::Applied(counter(2))).broken(), ILLEGAL);
    assert_eq!(add(1, Outcome::Unknown).get("r", counter(0x100)).broken(), None);
    assert_eq!(add(1, Outcome::Unknown).get("r", counter(0x200)).broken(), ILLEGAL);
    let append = |outcome| script().write("r", Change::Append, outcome);
    assert_eq!(append(Outcome::Unknown).get("r", log(&[1])).broken(), None);
    assert_eq!(append(Outcome::Unknown).get("r", log(&[1, 1])).broken(), ILLEGAL);
    assert_eq!(append(Outcome::Applied(log(&[]))).broken(), ILLEGAL);
}

#[test]
fn conditions_answer_by_the_row() {
    let guarded = |value, outcome| {
        let guard = Some(Guard { register: 0, equal: true, value });
        let change = Change::Mutate { guard, set: ColumnSet::of(1), delete: ColumnSet::NONE };
        script().put("r", OK).write("r", change, outcome).broken()
    };
    assert_eq!([guarded(1, OK), guarded(0, Outcome::GuardFailed)], [None; 2]);
    assert_eq!([guarded(0, OK), guarded(1, Outcome::GuardFailed)], [ILLEGAL; 2]);
}

#[test]
fn a_violation_points_at_the_first_wrong_answer() {
    let history = script().put("r", OK).put("r", OK).get("r", all(1)).get("r", all(2));
    let violation = check_calls(history.0.calls()).unwrap_err();
    let expected = [
        "  client  0 [1..2] 0.000s..0.000s #1 put a:,a:x,b:x,c:x -> ok",
        "  client  0 [3..4] 0.000s..0.000s #2 put a:,a:x,b:x,c:x -> ok",
        "> client  0 [5..6] 0.000s..0.000s get row -> {a:=#1 a:x=#1 b:x=#1 c:x=#1}",
    ];
    assert_eq!(violation.evidence, expected);
    let culprits: Vec<_> = violation.calls.iter().map(|call| call.is_culprit).collect();
    assert_eq!(culprits, [false, false, true]);
    assert_eq!(violation.calls[1].text, "#2 put a:,a:x,b:x,c:x -> ok");
}

/// Scans a table that holds the rows a, b and c.
fn scan(request: &ScanRequest, keys: &'static str, complete: bool) -> Option<Property> {
    let rows = keys.bytes().map(|key| (vec![key].into(), all(u64::from(key - b'a') + 1))).collect();
    let table = script().put("a", OK).put("b", OK).put("c", OK);
    table.call(Operation::Scan { request: request.clone(), rows, complete }).broken()
}

#[test]
fn a_scan_gives_each_row_once_in_order_within_its_bounds() {
    const MISSHAPEN: Option<Property> = Some(Property::ScanOrder);
    let whole = ScanRequest::whole(0);
    let reversed = ScanRequest { reversed: true, ..whole.clone() };
    let limited = ScanRequest { limit: Some(2), ..whole.clone() };
    let bounded =
        ScanRequest { start: Excluded("a".into()), stop: Included("b".into()), ..whole.clone() };
    let down =
        ScanRequest { start: Included("c".into()), stop: Excluded("a".into()), ..reversed.clone() };
    let cases = [
        (&whole, "abc", None),
        (&whole, "abbc", MISSHAPEN),
        (&whole, "acb", MISSHAPEN),
        (&whole, "ac", ILLEGAL),
        (&whole, "ab", ILLEGAL),
        (&whole, "", ILLEGAL),
        (&whole, "abcd", Some(Property::Integrity)),
        (&reversed, "cba", None),
        (&reversed, "abc", MISSHAPEN),
        (&reversed, "ba", ILLEGAL),
        (&limited, "ab", None),
        (&limited, "abc", MISSHAPEN),
        (&limited, "a", ILLEGAL),
        (&limited, "bc", ILLEGAL),
        (&bounded, "b", None),
        (&bounded, "ab", MISSHAPEN),
        (&bounded, "", ILLEGAL),
        (&down, "cb", None),
        (&down, "cba", MISSHAPEN),
        (&down, "c", ILLEGAL),
    ];
    for (request, keys, expected) in cases {
        assert_eq!(scan(request, keys, true), expected, "{request} gave {keys:?}");
    }
}

#[test]
fn a_scan_that_broke_off_answers_for_what_it_passed() {
    let whole = ScanRequest::whole(0);
    assert_eq!(["", "ab", "b"].map(|keys| scan(&whole, keys, false)), [None, None, ILLEGAL]);
}

#[test]
fn regions_must_tile() {
    let tiles = |bounds: &[(&'static str, &'static str)]| {
        let range = |&(start, end): &(&'static str, &'static str)| KeyRange {
            start: start.into(),
            end: end.into(),
        };
        check_tiling("t", &bounds.iter().map(range).collect::<Vec<_>>()).is_ok()
    };
    assert!(tiles(&[("", "")]));
    assert!(tiles(&[("", "b"), ("b", "c"), ("c", "")]));
    assert!(!tiles(&[]));
    assert!(!tiles(&[("a", "")]));
    assert!(!tiles(&[("", "b")]));
    assert!(!tiles(&[("", "b"), ("c", "")]));
    assert!(!tiles(&[("", "c"), ("b", "")]));
    assert!(!tiles(&[("", ""), ("", "b"), ("b", "")]));
    assert!(!tiles(&[("", "b"), ("b", "b"), ("b", "")]));
}

#[test]
fn too_little_work_fails() {
    let counts = |gets, writes_applied| Counts { gets, writes_applied, ..Counts::default() };
    assert!(counts(90, 10).check_enough(100).is_ok());
    for thin in [counts(40, 40), counts(500, 9), counts(9, 500)] {
        assert_eq!(thin.check_enough(100).unwrap_err().property, Property::EnoughWork);
    }
}

#[test]
fn the_digest_is_stable_and_covers_results() {
    let digest = |id| script().put("r", OK).get("r", all(id)).0.digest();
    assert_eq!(digest(1), 847_068_217_341_944_209);
    assert_ne!(digest(1), digest(0));
}
