//! Holds the search against trying every order, on random histories from a plain model of a row.

use super::super::check_calls;
use crate::Property;
use crate::dice::Dice;
use crate::history::row::{REGISTER_COUNT, RowValue};
use crate::history::{Call, Outcome};
use crate::samples::generate::{Simulation, execute, outcome};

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
