//! Reduces a row's calls to steps of one form: if the row holds this, then set that.
//!
//! Unique values do most of the work:
//! - A write that was seen happened, whatever its client was told, and before it was first seen.
//! - Values that nobody saw or asked about are all alike, so they become [`UNSEEN`].
//! - All sightings of an append must agree on the entry before it. The log is then a register
//!   that holds its last entry, and an append requires its predecessor there.

use std::collections::HashMap;

use super::super::{Access, RowCall};
use crate::history::row::{
    ABSENT, COLUMNS, COUNTER, Change, ColumnSet, LANE_COUNT, LOG, REGISTER_COUNT, RowValue,
    lane_amount,
};
use crate::history::{Outcome, Write};
use crate::{Property, Violation};

pub(super) const UNSEEN: u64 = u64::MAX;

/// A value for some of the columns.
pub(super) type Cells = [Option<u64>; COLUMNS.len()];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Effect {
    pub expects: Cells,
    /// A column, and a value that it must not hold.
    pub rejects: Option<(usize, u64)>,
    pub sets: Cells,
}

/// Something that certainly happened, between two moments.
pub(super) struct Step {
    pub invoked: u64,
    pub deadline: u64,
    pub effect: Effect,
}

/// Writes of unknown outcome that nobody saw and that have one effect. Each may happen once, at
/// any time after its invocation, so the search only counts how many it has used.
pub(super) struct Spares {
    pub effect: Effect,
    pub invoked: Vec<u64>,
}

#[derive(Default)]
pub(super) struct Problem {
    /// In order of invocation.
    pub steps: Vec<Step>,
    pub spares: Vec<Spares>,
    /// The invocations of the increments of unknown outcome, by lane. Fewer than 256 in each.
    pub spare_increments: [Vec<u64>; LANE_COUNT],
}

/// What the history says about one write's id.
struct Trace<'a> {
    writer: &'a RowCall<'a>,
    write: &'a Write,
    first_seen: Option<u64>,
    /// The columns in which it was seen, or a guard asked for it.
    matters_in: [bool; COLUMNS.len()],
    /// For an append: the entry before it, and who said so.
    follows: Option<(u64, &'a RowCall<'a>)>,
}

struct Traces<'a>(HashMap<u64, Trace<'a>>);

impl Problem {
    /// The history as it stood at the moment `end`: later answers are still unknown.
    pub fn new(calls: &[RowCall], end: u64) -> Result<Self, Violation> {
        let traces = Traces::new(calls, end)?;
        let mut problem = Self::default();
        for row_call in calls {
            let (invoked, deadline) = (row_call.call.invoked.order, row_call.call.return_order());
            match row_call.access {
                Access::Read { columns, seen } if deadline <= end => {
                    let mut effect = Effect::default();
                    for column in columns.iter() {
                        effect.expects[column] = Some(seen.column(column));
                    }
                    problem.steps.push(Step { invoked, deadline, effect });
                }
                Access::Read { .. } => {}
                Access::Write(write) => {
                    problem.add_write(&traces.0[&write.id], outcome_at(row_call, write, end));
                }
            }
        }
        Ok(problem)
    }

    fn add_write(&mut self, trace: &Trace, outcome: &Outcome) {
        let (invoked, returned) =
            (trace.writer.call.invoked.order, trace.writer.call.return_order());
        let effect = trace.effect(outcome);
        let deadline = match (outcome, trace.first_seen, trace.write.change) {
            (Outcome::NotApplied, ..) => return,
            (Outcome::Unknown, Some(seen), _) => seen,
            // Had it happened, it was deleted before anyone looked.
            (Outcome::Unknown, None, Change::Append) => return,
            (Outcome::Unknown, None, Change::Increment { lane }) => {
                return self.spare_increments[lane].push(invoked);
            }
            (Outcome::Unknown, None, Change::Mutate { .. }) => {
                return match self.spares.iter_mut().find(|spares| spares.effect == effect) {
                    Some(spares) => spares.invoked.push(invoked),
                    None => self.spares.push(Spares { effect, invoked: vec![invoked] }),
                };
            }
            (_, seen, _) => seen.map_or(returned, |seen| seen.min(returned)),
        };
        self.steps.push(Step { invoked, deadline: deadline.max(invoked), effect });
    }
}

fn outcome_at<'a>(writer: &RowCall, write: &'a Write, end: u64) -> &'a Outcome {
    if writer.call.return_order() <= end { &write.outcome } else { &Outcome::Unknown }
}

impl Trace<'_> {
    fn effect(&self, outcome: &Outcome) -> Effect {
        let mut effect = Effect::default();
        let happens = *outcome != Outcome::GuardFailed;
        match (self.write.change, outcome) {
            (Change::Mutate { guard, delete, .. }, _) => {
                match guard {
                    Some(guard) if guard.equal == happens => {
                        effect.expects[guard.register] = Some(guard.value);
                    }
                    _ => effect.rejects = guard.map(|guard| (guard.register, guard.value)),
                }
                delete.iter().for_each(|column| effect.sets[column] = Some(ABSENT));
            }
            (Change::Increment { lane }, Outcome::Applied(cells)) => {
                effect.expects[COUNTER] = Some(cells.counter.wrapping_sub(lane_amount(lane)));
                effect.sets[COUNTER] = Some(cells.counter);
            }
            (Change::Increment { .. }, _) => {}
            (Change::Append, _) => effect.expects[LOG] = self.follows.map(|follows| follows.0),
        }
        for column in self.write.change.marks().iter() {
            effect.sets[column] =
                Some(if self.matters_in[column] { self.write.id } else { UNSEEN });
        }
        if happens { effect } else { Effect { sets: Cells::default(), ..effect } }
    }
}

impl<'a> Traces<'a> {
    fn new(calls: &'a [RowCall<'a>], end: u64) -> Result<Self, Violation> {
        let mut traces = Self(HashMap::new());
        for writer in calls {
            if let Access::Write(write) = writer.access {
                let matters_in = Default::default();
                let trace = Trace { writer, write, first_seen: None, matters_in, follows: None };
                traces.0.insert(write.id, trace);
            }
        }
        for witness in calls {
            match witness.access {
                Access::Read { seen, .. } if witness.call.return_order() <= end => {
                    traces.note_cells(witness, seen)?;
                }
                Access::Read { .. } => {}
                Access::Write(write) => {
                    traces.note_write(witness, write, outcome_at(witness, write, end))?;
                }
            }
        }
        Ok(traces)
    }

    fn note_write(
        &mut self,
        witness: &'a RowCall<'a>,
        write: &Write,
        outcome: &Outcome,
    ) -> Result<(), Violation> {
        match (write.change, outcome) {
            (Change::Mutate { guard: Some(guard), .. }, _) => {
                if let Some(trace) = self.0.get_mut(&guard.value) {
                    trace.matters_in[guard.register] = true;
                }
                Ok(())
            }
            (Change::Append, Outcome::Applied(cells)) if cells.column(LOG) != write.id => {
                let summary = "the result of an append does not end with what it appended";
                Err(Violation::new(Property::Linearizability, summary).blaming(witness, &[]))
            }
            (Change::Append, Outcome::Applied(cells)) => self.note_cells(witness, cells),
            _ => Ok(()),
        }
    }

    fn note_cells(&mut self, witness: &'a RowCall<'a>, cells: &RowValue) -> Result<(), Violation> {
        for register in (0..REGISTER_COUNT).filter(|&column| cells.column(column) != ABSENT) {
            self.note_sighting(witness, register, cells.column(register))?;
        }
        let mut previous = ABSENT;
        for &id in &cells.log {
            let trace = self.note_sighting(witness, LOG, id)?;
            let (before, first_witness) = *trace.follows.get_or_insert((previous, witness));
            if before != previous {
                let summary = format!(
                    "append #{id} was applied twice, or the log changed under it: \
                     it follows both #{before} and #{previous}"
                );
                let violation = Violation::new(Property::Linearizability, summary);
                return Err(violation.blaming(witness, &[trace.writer, first_witness]));
            }
            previous = id;
        }
        Ok(())
    }

    fn note_sighting(
        &mut self,
        witness: &RowCall,
        column: usize,
        id: u64,
    ) -> Result<&mut Trace<'a>, Violation> {
        let trace = self.0.get_mut(&id).filter(|trace| trace.write.change.marks().contains(column));
        let Some(trace) = trace else {
            let summary = format!("#{id} was never written to {}", ColumnSet::of(column));
            return Err(Violation::new(Property::Integrity, summary).blaming(witness, &[]));
        };
        if matches!(trace.write.outcome, Outcome::NotApplied | Outcome::GuardFailed) {
            let summary = format!("write #{id} was reported as not applied, and was seen");
            let violation = Violation::new(Property::NotApplied, summary);
            return Err(violation.blaming(witness, &[trace.writer]));
        }
        let seen = witness.call.return_order();
        trace.first_seen = Some(trace.first_seen.map_or(seen, |first| first.min(seen)));
        trace.matters_in[column] = true;
        Ok(trace)
    }
}
