//! Per-row linearizability: is there an order of a row's calls, each between its invocation and
//! its return, in which every answer is right?
//!
//! [`problem`] uses the unique values to settle what it can, and [`search`] looks for the order.
//! Both are exact: they accept the same histories as trying every order would.

mod problem;
mod search;
#[cfg(test)]
mod tests;

use super::{Access, RowCall};
use crate::history::row::ColumnSet;
use crate::history::{Outcome, RowKey};
use crate::{Property, Violation};
use problem::Problem;
use search::{Verdict, search};

/// For one row. It also bounds the search's memory.
pub(super) const STEP_BUDGET: u64 = 2_000_000;

/// How many earlier reads, and how many earlier writes, a violation shows.
const READS_SHOWN: usize = 5;
const WRITES_SHOWN: usize = 12;

/// `calls` are in order of invocation. Returns the number of steps taken.
pub(super) fn check_row(row: &RowKey, calls: &[RowCall], budget: u64) -> Result<u64, Violation> {
    let problem = Problem::new(calls, u64::MAX).map_err(|mut violation| {
        violation.summary = format!("{row}: {}", violation.summary);
        violation
    })?;
    match search(&problem, budget) {
        Verdict::Legal { steps } => Ok(steps),
        Verdict::Illegal => Err(explain(row, calls, budget)),
        Verdict::Unknown => Err(Violation::new(
            Property::SearchBudget,
            format!("{row}: no verdict on its {} calls after {budget} steps", calls.len()),
        )
        .showing(calls)
        .exhibiting(calls.iter().map(|call| call.exhibit(false)))),
    }
}

/// Finds the first answer that makes the history illegal, and shows the calls that led up to it.
fn explain(row: &RowKey, calls: &[RowCall], budget: u64) -> Violation {
    let mut by_return: Vec<&RowCall> = calls.iter().collect();
    by_return.sort_by_key(|row_call| row_call.call.return_order());
    let legal_count = by_return.partition_point(|row_call| {
        Problem::new(calls, row_call.call.return_order())
            .is_ok_and(|problem| search(&problem, budget) != Verdict::Illegal)
    });
    let culprit = by_return[legal_count.min(calls.len() - 1)];
    let end = culprit.call.return_order();
    let saw = |id| match culprit.access {
        Access::Read { seen, .. } => ColumnSet::ALL.iter().any(|column| seen.column(column) == id),
        Access::Write(_) => false,
    };

    let (mut reads, mut writes) = (0..READS_SHOWN, 0..WRITES_SHOWN);
    let mut shown = Vec::new();
    for row_call in calls.iter().rev().filter(|row_call| row_call.call.invoked.order < end) {
        let is_shown = match row_call.access {
            Access::Read { .. } => row_call.call.return_order() < end && reads.next().is_some(),
            Access::Write(write) if write.outcome == Outcome::NotApplied => false,
            Access::Write(write) => writes.next().is_some() || saw(write.id),
        };
        let is_culprit = std::ptr::eq(row_call, culprit);
        if is_shown || is_culprit {
            shown.push((row_call, is_culprit));
        }
    }
    shown.reverse();
    let line = |&(call, is_culprit)| format!("{} {call}", if is_culprit { '>' } else { ' ' });
    let summary = format!("{row}: no order of its calls explains the answer to {culprit}");
    Violation::new(Property::Linearizability, summary)
        .showing(shown.iter().map(line))
        .exhibiting(shown.iter().map(|&(call, is_culprit)| call.exhibit(is_culprit)))
}
