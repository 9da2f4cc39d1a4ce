//! Random concurrent histories from a plain model of a row, which may be told to misbehave.

use std::time::Duration;

use crate::dice::Dice;
use crate::history::row::{ABSENT, COUNTER, Change, ColumnSet, Guard, LOG, RowValue, lane_amount};
use crate::history::{Call, History, Operation, Outcome, RowKey, Write};

pub(crate) fn select(row: &RowValue, columns: ColumnSet) -> RowValue {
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
pub(crate) fn execute(row: &mut RowValue, operation: &Operation) -> Operation {
    let mut operation = operation.clone();
    match &mut operation {
        Operation::Get { columns, seen, .. } => *seen = Some(select(row, *columns)),
        Operation::Write { write, .. } => write.outcome = apply(row, write),
        Operation::Scan { .. } => unreachable!("these histories have no scans"),
    }
    operation
}

fn apply(row: &mut RowValue, write: &Write) -> Outcome {
    match write.change {
        Change::Mutate { guard, set, delete } => {
            if guard.is_some_and(|g| (row.registers[g.register] == g.value) != g.equal) {
                return Outcome::GuardFailed;
            }
            delete.iter().for_each(|column| clear(row, column));
            set.iter().for_each(|register| row.registers[register] = write.id);
        }
        Change::Increment { lane } => {
            row.counter = row.counter.wrapping_add(lane_amount(lane));
        }
        Change::Append => row.log.push(write.id),
    }
    Outcome::Applied(select(row, write.change.returns()))
}

pub(crate) fn outcome(call: &Call) -> Option<&Outcome> {
    match &call.operation {
        Operation::Write { write, .. } => Some(&write.outcome),
        _ => None,
    }
}

pub(crate) struct Simulation {
    pub call_count: usize,
    pub client_count: usize,
    pub register_count: usize,
    pub unknown_chance: f64,
    /// Of a call's running on an old state of the row, or twice, or being forgotten.
    pub bug_chance: f64,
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

    pub fn run(&self, dice: &mut Dice) -> History {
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
