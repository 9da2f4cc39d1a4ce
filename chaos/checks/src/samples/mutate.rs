//! Small changes to a row's history. Each leaves one that a client could have recorded, and that
//! may or may not be legal: the checkers decide.

use std::time::Duration;

use super::generate::select;
use crate::dice::Dice;
use crate::history::row::{
    ABSENT, COLUMNS, COUNTER, Change, ColumnSet, LANE_COUNT, LOG, REGISTER_COUNT, RowValue,
    lane_amount,
};
use crate::history::{Call, Moment, Operation, Outcome, Write};

/// How many calls away a borrowed answer or moment may come from. A near miss is the hard case.
const REACH: usize = 6;

#[derive(Debug, Clone, Copy)]
pub(super) enum Mutation {
    /// A read gives another read's answer.
    OtherAnswer,
    /// A register is read as absent, or as another write's.
    OtherValue,
    /// The counter is read as one increment more or less.
    Miscount,
    /// The log is read with an entry dropped, repeated or moved.
    OtherLog,
    /// A write is reported to have ended otherwise.
    OtherOutcome,
    /// A write asks for something else.
    OtherChange,
    /// A call is missing.
    Omission,
    EarlierReturn,
    LaterInvocation,
    /// A call takes place at the time of another.
    OtherTime,
}

const MUTATIONS: [Mutation; 10] = {
    use Mutation::*;
    [
        OtherAnswer,
        OtherValue,
        Miscount,
        OtherLog,
        OtherOutcome,
        OtherChange,
        Omission,
        EarlierReturn,
        LaterInvocation,
        OtherTime,
    ]
};

/// `calls` are in order of invocation, and so is the result, which differs from them.
pub(super) fn mutant(calls: &[Call], dice: &mut Dice) -> (Mutation, Vec<Call>) {
    let mut original = calls.to_vec();
    renumber(&mut original);
    loop {
        let mutation = *dice.pick(&MUTATIONS);
        // Most calls do not lend themselves to a given kind of change.
        for _ in 0..20 {
            let index = dice.below(calls.len());
            let near =
                dice.within(index.saturating_sub(REACH)..=(index + REACH).min(calls.len() - 1));
            let mut call = original[index].clone();
            mutation.apply(&mut call, &original[near], dice);
            let is_omitted = matches!(mutation, Mutation::Omission);
            if is_omitted || call != original[index] {
                let mut calls = original.clone();
                calls.splice(index..=index, (!is_omitted).then_some(call));
                renumber(&mut calls);
                if calls != original {
                    return (mutation, calls);
                }
            }
        }
    }
}

/// Sorts the calls, and numbers their moments 4, 8, 12 and so on, which leaves room between them.
fn renumber(calls: &mut [Call]) {
    calls.sort_by_key(|call| call.invoked.order);
    let moments = calls.iter_mut().flat_map(|it| [Some(&mut it.invoked), it.returned.as_mut()]);
    let mut moments: Vec<_> = moments.flatten().collect();
    moments.sort_by_key(|moment| moment.order);
    (1..).zip(moments).for_each(|(number, moment)| *moment = at(4 * number));
}

fn at(order: u64) -> Moment {
    Moment { order, elapsed: Duration::ZERO }
}

impl Mutation {
    fn apply(self, call: &mut Call, near: &Call, dice: &mut Dice) {
        let (invoked, returned) = (call.invoked.order, call.return_order());
        let near_moment = if dice.chance(0.5) { near.returned } else { None };
        let near_moment = near_moment.unwrap_or(near.invoked).order;
        let is_during = invoked < near_moment && near_moment < returned;
        match (self, &mut call.operation) {
            (Self::EarlierReturn, _) if is_during => call.returned = Some(at(near_moment - 1)),
            (Self::LaterInvocation, _) if is_during => call.invoked = at(near_moment + 1),
            (Self::OtherTime, _) => {
                call.invoked = at(near.invoked.order + 1);
                call.returned = Some(at(near_moment + 2));
            }
            (Self::OtherOutcome, Operation::Write { write, .. }) => {
                write.outcome = other_outcome(write, dice);
                call.returned.get_or_insert(at(near_moment.max(invoked) + 1));
            }
            (Self::OtherChange, Operation::Write { write, .. }) => {
                alter_change(&mut write.change, near, dice);
            }
            (_, Operation::Get { columns, seen: Some(seen), .. }) => {
                self.alter_cells(seen, near, dice);
                *seen = select(seen, *columns);
            }
            (
                _,
                Operation::Write {
                    write: Write { change, outcome: Outcome::Applied(cells), .. },
                    ..
                },
            ) => {
                self.alter_cells(cells, near, dice);
                *cells = select(cells, change.returns());
            }
            _ => {}
        }
    }

    fn alter_cells(self, cells: &mut RowValue, near: &Call, dice: &mut Dice) {
        match (self, &near.operation) {
            (Self::OtherAnswer, Operation::Get { seen: Some(seen), .. }) => cells.clone_from(seen),
            (Self::OtherValue, _) => cells.registers[dice.below(REGISTER_COUNT)] = id_of(near),
            (Self::Miscount, Operation::Write { write, .. }) => {
                let Change::Increment { lane } = write.change else { return };
                let amount = lane_amount(lane);
                let amount = if dice.chance(0.5) { amount } else { amount.wrapping_neg() };
                cells.counter = cells.counter.wrapping_add(amount);
            }
            (Self::OtherLog, _) if !cells.log.is_empty() => {
                let place = cells.log.len() - dice.magnitude(1..=cells.log.len());
                match dice.below(3) {
                    0 => cells.log.push(cells.log[place]),
                    1 => cells.log[place..].rotate_left(1),
                    _ => drop(cells.log.remove(place)),
                }
            }
            _ => {}
        }
    }
}

fn id_of(call: &Call) -> u64 {
    match &call.operation {
        Operation::Write { write, .. } => write.id,
        _ => ABSENT,
    }
}

fn other_outcome(write: &Write, dice: &mut Dice) -> Outcome {
    let applied = Outcome::Applied(match write.change {
        Change::Mutate { .. } => RowValue::default(),
        Change::Increment { lane } => RowValue { counter: lane_amount(lane), ..Default::default() },
        Change::Append => RowValue { log: vec![write.id], ..Default::default() },
    });
    let mut outcomes = vec![applied, Outcome::NotApplied, Outcome::Unknown];
    if matches!(write.change, Change::Mutate { guard: Some(_), .. }) {
        outcomes.push(Outcome::GuardFailed);
    }
    outcomes.retain(|outcome| *outcome != write.outcome);
    dice.pick(&outcomes).clone()
}

fn alter_change(change: &mut Change, near: &Call, dice: &mut Dice) {
    match change {
        Change::Increment { lane } => *lane = dice.below(LANE_COUNT),
        Change::Append => {}
        Change::Mutate { guard: Some(guard), .. } if dice.chance(0.7) => match dice.chance(0.5) {
            true => guard.equal ^= true,
            false => guard.value = id_of(near),
        },
        Change::Mutate { set, delete, .. } => {
            // One column is put, deleted or left alone.
            let column = dice.below(COLUMNS.len());
            let fate = dice.below(if matches!(column, COUNTER | LOG) { 2 } else { 3 });
            let with = |columns: ColumnSet, has_it: bool| {
                columns.iter().filter(|&it| it != column).chain(has_it.then_some(column)).collect()
            };
            (*delete, *set) = (with(*delete, fate == 1), with(*set, fate == 2));
        }
    }
}
