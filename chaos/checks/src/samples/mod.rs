//! Histories of single rows with our verdicts, so that another checker can give its own.
//!
//! The format speaks of named columns that hold lists of numbers, and so shares nothing with the
//! search: a register is `[id]`, the counter is `[sum]`, and the log is its ids.

pub(crate) mod generate;
mod mutate;

use std::collections::BTreeMap;
use std::io;

use serde::Serialize;

use crate::Property;
use crate::check::{Access, RowCall, check_calls, row_histories};
use crate::dice::Dice;
use crate::history::row::{
    ABSENT, COUNTER, Change, ColumnSet, Guard, LOG, REGISTER_COUNT, RowValue, lane_amount,
};
use crate::history::{Call, Operation, Outcome, RowKey};
use generate::Simulation;

const MUTANTS_PER_HISTORY: usize = 4;
/// Porcupine's time doubles with each write of unknown outcome that it has yet to place.
const UNKNOWN_WRITES_MEAN_MAX: f64 = 8.0;
/// A recorded row with fewer writes is not worth a second opinion.
const RECORDED_WRITES_MIN: usize = 3;

#[derive(Serialize)]
pub struct Sample {
    name: String,
    /// `generated`, `faulty` or `recorded`, or the kind of mutation.
    kind: String,
    verdict: Verdict,
    calls: Vec<Record>,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Legal,
    Illegal,
    Unknown,
}

#[derive(Serialize)]
struct Record {
    invoked: u64,
    returned: Option<u64>,
    request: Request,
    outcome: &'static str,
    cells: BTreeMap<String, Vec<u64>>,
}

#[derive(Serialize)]
#[serde(tag = "verb", rename_all = "lowercase")]
enum Request {
    Get { columns: Vec<String> },
    Mutate { condition: Option<Condition>, delete: Vec<String>, put: Vec<String>, value: u64 },
    Increment { column: String, value: u64 },
    Append { column: String, value: u64 },
}

#[derive(Serialize)]
struct Condition {
    column: String,
    equal: bool,
    /// Empty for an absent cell.
    value: Vec<u64>,
}

/// One line of JSON for each.
pub fn write_samples(
    samples: impl IntoIterator<Item = Sample>,
    output: &mut impl io::Write,
) -> io::Result<()> {
    for sample in samples {
        serde_json::to_writer(&mut *output, &sample)?;
        writeln!(output)?;
    }
    output.flush()
}

/// A history from a model of a row, which now and then is faulty, and small changes to it.
pub fn generated_samples(seed: u64) -> Vec<Sample> {
    let dice = &mut Dice::new(seed, "sample");
    let call_count = dice.magnitude(4..=127);
    let unknown_chance_max = UNKNOWN_WRITES_MEAN_MAX / call_count as f64;
    let simulation = Simulation {
        call_count,
        client_count: dice.within(1..=6),
        register_count: dice.within(1..=REGISTER_COUNT),
        unknown_chance: unknown_chance_max.min(*dice.pick(&[0.0, 0.1, 0.4])),
        bug_chance: if dice.chance(0.2) { 2.0 / call_count as f64 } else { 0.0 },
    };
    let kind = if simulation.bug_chance > 0.0 { "faulty" } else { "generated" };
    with_mutants(&format!("seed {seed}"), kind, simulation.run(dice).calls(), dice)
}

/// The busy rows of a workload's history, and small changes to them.
pub(crate) fn recorded_samples(seed: u64, calls: &[Call]) -> Vec<Sample> {
    let (dice, mut samples) = (&mut Dice::new(seed, "sample"), Vec::new());
    for (row, calls) in row_histories(calls).unwrap_or_default() {
        let writes = calls.iter().filter(|call| matches!(call.access, Access::Write(_)));
        if writes.count() >= RECORDED_WRITES_MIN {
            let calls: Vec<_> = calls.iter().map(|call| as_call_on(&row, call)).collect();
            samples.extend(with_mutants(&row.to_string(), "recorded", &calls, dice));
        }
    }
    samples
}

/// A scan becomes a get.
fn as_call_on(row: &RowKey, &RowCall { call, access }: &RowCall) -> Call {
    let row = row.clone();
    let operation = match access {
        Access::Read { columns, seen } => Operation::Get { row, columns, seen: Some(seen.clone()) },
        Access::Write(write) => Operation::Write { row, write: write.clone() },
    };
    Call { operation, ..*call }
}

fn with_mutants(name: &str, kind: &str, calls: &[Call], dice: &mut Dice) -> Vec<Sample> {
    let mut samples = vec![Sample::new(name.into(), kind.into(), calls)];
    for number in 1..=MUTANTS_PER_HISTORY {
        let (mutation, calls) = mutate::mutant(calls, dice);
        let name = format!("{name}, mutant {number}");
        samples.push(Sample::new(name, format!("{mutation:?}"), &calls));
    }
    samples
}

impl Sample {
    fn new(name: String, kind: String, calls: &[Call]) -> Self {
        let verdict = match check_calls(calls).map_err(|violation| violation.property) {
            Ok(_) => Verdict::Legal,
            Err(Property::SearchBudget) => Verdict::Unknown,
            Err(_) => Verdict::Illegal,
        };
        Self { name, kind, verdict, calls: calls.iter().map(Record::new).collect() }
    }
}

impl Record {
    fn new(call: &Call) -> Self {
        let (request, outcome, cells) = match &call.operation {
            Operation::Get { columns, seen, .. } => {
                let seen = seen.as_ref().expect("a sample has no failed reads");
                (Request::Get { columns: names(*columns) }, "ok", Some(seen))
            }
            Operation::Write { write, .. } => {
                let request = Request::write(write.id, write.change);
                match &write.outcome {
                    Outcome::Applied(cells) => (request, "ok", Some(cells)),
                    Outcome::GuardFailed => (request, "condition failed", None),
                    Outcome::NotApplied => (request, "not applied", None),
                    Outcome::Unknown => (request, "unknown", None),
                }
            }
            Operation::Scan { .. } => unreachable!("a sample has no scans"),
        };
        let (invoked, returned) = (call.invoked.order, call.returned.map(|moment| moment.order));
        Self { invoked, returned, request, outcome, cells: cells.map(lists).unwrap_or_default() }
    }
}

impl Request {
    fn write(id: u64, change: Change) -> Self {
        match change {
            Change::Increment { lane } => {
                Self::Increment { column: name(COUNTER), value: lane_amount(lane) }
            }
            Change::Append => Self::Append { column: name(LOG), value: id },
            Change::Mutate { guard, set, delete } => {
                let condition = guard.map(|Guard { register, equal, value }| {
                    let value = Vec::from_iter((value != ABSENT).then_some(value));
                    Condition { column: name(register), equal, value }
                });
                Self::Mutate { condition, delete: names(delete), put: names(set), value: id }
            }
        }
    }
}

fn name(column: usize) -> String {
    ColumnSet::of(column).to_string()
}

fn names(columns: ColumnSet) -> Vec<String> {
    columns.iter().map(name).collect()
}

fn lists(row: &RowValue) -> BTreeMap<String, Vec<u64>> {
    let list = |column| if column == LOG { row.log.clone() } else { vec![row.column(column)] };
    let present = ColumnSet::ALL.iter().filter(|&column| row.column(column) != ABSENT);
    present.map(|column| (name(column), list(column))).collect()
}
