//! Holds the search against trying every order, on random histories from a plain model of a row.

use std::time::Duration;

use super::super::check_calls;
use crate::Property;
use crate::dice::Dice;
use crate::history::row::{
    ABSENT, COUNTER, Change, ColumnSet, Guard, LOG, REGISTER_COUNT, RowValue, lane_amount,
};
use crate::history::{Call, History, Operation, Outcome, RowKey, Write};

fn select(row: &RowValue, columns: ColumnSet) -> RowValue {
    let mut selected = row.clone();
    ColumnSet::ALL.iter().filter(|&c| !columns.contains(c)).for_each(|c| clear(&mut selected, c));
    selected
}

fn clear(row: &mut RowValue, column: usize) {
    match column {
        COUNTER => row.counter = 0,
        LOG => row.log.clear(),
        register => row.registers[register] = ABSENT,
    }
}

/// Applies the operation to the row, and returns it with its right answer.
fn execute(row: &mut RowValue, operation: &Operation) -> Operation {
    let mut operation = operation.clone();
    match &mut operation {
        Operation::Get { columns, seen, .. } => *seen = Some(select(row, *columns)),
        Operation::Write { write, .. } => write.outcome = apply(row, write),
        Operation::Scan { .. } => unreachable!("these histories have no scans"),
    }
    operation
}

fn apply(row: &mut RowValue, write: &Write) -> Outcome {
    let returned = match write.change {
        Change::Mutate { guard, set, delete } => {
            if guard.is_some_and(|g| (row.registers[g.register] == g.value) != g.equal) {
                return Outcome::GuardFailed;
            }
            delete.iter().for_each(|column| clear(row, column));
            set.iter().for_each(|register| row.registers[register] = write.id);
            ColumnSet::NONE
        }
        Change::Increment { lane } => {
            row.counter = row.counter.wrapping_add(lane_amount(lane));
            ColumnSet::of(COUNTER)
        }
        Change::Append => {
            row.log.push(write.id);
            ColumnSet::of(LOG)
        }
    };
    Outcome::Applied(select(row, returned))
}

fn outcome(call: &Call) -> Option<&Outcome> {
    match &call.operation {
        Operation::Write { write, .. } => Some(&write.outcome),
        _ => None,
    }
}

fn some_order_is_legal(row: &RowValue, left: &[&Call]) -> bool {
    let is_optional = |call: &Call| outcome(call) == Some(&Outcome::Unknown);
    let required = left.iter().filter(|call| !is_optional(call));
    let Some(horizon) = required.map(|call| call.return_order()).min() else { return true };
    left.iter().enumerate().filter(|(_, call)| call.invoked.order < horizon).any(|(index, call)| {
        let (mut row, mut rest) = (row.clone(), left.to_vec());
        rest.remove(index);
        (execute(&mut row, &call.operation) == call.operation || is_optional(call))
            && some_order_is_legal(&row, &rest)
    })
}

struct Simulation {
    call_count: usize,
    client_count: usize,
    register_count: usize,
    unknown_chance: f64,
    /// Of a call's running on an old state of the row, or twice, or being forgotten.
    bug_chance: f64,
}

impl Simulation {
    fn operation(&self, id: u64, row: &RowValue, dice: &mut Dice) -> Operation {
        let key = RowKey { table: 0, key: "row".into() };
        let register = dice.below(self.register_count);
        let others = (0..self.register_count).filter(|_| dice.chance(0.4));
        let set: ColumnSet = others.chain([register]).collect();
        let some = *dice.pick(&[ColumnSet::ALL, ColumnSet::family(0), ColumnSet::family(1)]);
        let value = *dice.pick(&[ABSENT, row.registers[register], id - 1]);
        let guard = dice.chance(0.3).then(|| Guard { register, equal: dice.chance(0.7), value });
        let change = match dice.below(10) {
            0..=1 => return Operation::Get { row: key, columns: ColumnSet::ALL, seen: None },
            2 => return Operation::Get { row: key, columns: some, seen: None },
            3..=5 => Change::Mutate { guard, set, delete: ColumnSet::NONE },
            6 => {
                let set = set.iter().filter(|&c| !some.contains(c) && dice.chance(0.5)).collect();
                Change::Mutate { guard, set, delete: some }
            }
            7..=8 => Change::Increment { lane: dice.below(2 * self.register_count) },
            _ => Change::Append,
        };
        Operation::Write { row: key, write: Write { id, change, outcome: Outcome::Unknown } }
    }

    fn run(&self, dice: &mut Dice) -> History {
        let (mut history, mut states) = (History::default(), vec![RowValue::default()]);
        // Calls under way: their index, and their answer once they have taken effect.
        let mut running: Vec<(usize, Option<Operation>)> = Vec::new();
        let mut abandoned = Vec::new();
        while history.calls().len() < self.call_count || !running.is_empty() {
            let (client, mut row) =
                (dice.below(self.client_count), states[states.len() - 1].clone());
            if !abandoned.is_empty() && dice.chance(0.1) {
                let index: usize = abandoned.swap_remove(dice.below(abandoned.len()));
                if dice.chance(0.5) {
                    execute(&mut row, &history.calls()[index].operation);
                    states.push(row);
                }
            } else if client >= running.len() {
                let id = history.calls().len() + 1;
                if id <= self.call_count {
                    let operation = self.operation(id as u64, &row, dice);
                    running.push((history.invoke(client, Duration::ZERO, operation), None));
                }
            } else if let (index, Some(answered)) = running[client].clone() {
                *history.complete(index, Duration::ZERO) = answered;
                running.swap_remove(client);
            } else if outcome(&history.calls()[running[client].0]).is_some()
                && dice.chance(self.unknown_chance)
            {
                abandoned.push(running.swap_remove(client).0);
            } else {
                let operation = &history.calls()[running[client].0].operation;
                match dice.chance(self.bug_chance).then(|| dice.below(2)) {
                    Some(0) => row = dice.pick(&states).clone(),
                    Some(_) => drop(execute(&mut row, operation)),
                    None => {}
                }
                running[client].1 = Some(execute(&mut row, operation));
                states.push(row);
            }
        }
        history
    }
}

#[test]
fn the_search_agrees_with_trying_every_order() {
    let mut verdicts = [0; 2];
    for seed in 0..20_000 {
        let mut dice = Dice::new(seed, "small history");
        let simulation = Simulation {
            call_count: dice.within(3..=9),
            client_count: dice.within(1..=4),
            register_count: dice.within(1..=3),
            unknown_chance: *dice.pick(&[0.0, 0.2, 0.5]),
            bug_chance: *dice.pick(&[0.0, 0.3, 0.6]),
        };
        let history = simulation.run(&mut dice);
        let calls = history.calls();
        let is_legal = some_order_is_legal(&RowValue::default(), &Vec::from_iter(calls));
        let verdict = check_calls(calls);
        assert_eq!(verdict.is_ok(), is_legal, "seed {seed}: {verdict:?}\n{calls:#?}");
        verdicts[usize::from(is_legal)] += 1;
    }
    assert!(verdicts.iter().all(|&count| count > 2000), "{verdicts:?}");
}

fn hot_row(unknown_chance: f64, bug_chance: f64) -> Simulation {
    let register_count = REGISTER_COUNT;
    Simulation { call_count: 600, client_count: 12, register_count, unknown_chance, bug_chance }
}

#[test]
fn hot_rows_with_many_unknown_outcomes_stay_far_within_the_budget() {
    for seed in 0..40 {
        let history = hot_row(0.05, 0.0).run(&mut Dice::new(seed, "hot row"));
        let steps = check_calls(history.calls()).unwrap();
        assert!(steps < super::STEP_BUDGET / 100, "seed {seed} took {steps} steps");
    }
}

#[test]
fn bugs_on_hot_rows_get_a_verdict_and_a_short_explanation() {
    for seed in 0..20 {
        let history = hot_row(0.05, 0.02).run(&mut Dice::new(seed, "hot row"));
        let violation = check_calls(history.calls()).unwrap_err();
        assert_eq!(violation.property, Property::Linearizability, "{violation}");
        assert!(violation.evidence.len() < 25, "{violation}");
    }
}

#[test]
fn a_search_that_runs_out_of_budget_is_no_pass() {
    let history = hot_row(0.0, 0.0).run(&mut Dice::new(0, "hot row"));
    let (row, calls) = super::super::by_row(history.calls()).pop_first().unwrap();
    assert!(super::check_row(&row, &calls, super::STEP_BUDGET).is_ok());
    assert_eq!(super::check_row(&row, &calls, 100).unwrap_err().property, Property::SearchBudget);
}
