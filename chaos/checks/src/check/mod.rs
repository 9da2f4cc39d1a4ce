//! The checkers. They are plain functions of what was recorded.

pub(crate) mod chain;
mod linearizability;
mod scans;
#[cfg(test)]
mod tests;
mod tiling;

use std::collections::BTreeMap;
use std::fmt;

use crate::history::row::{ColumnSet, RowValue};
use crate::history::{Call, Caller, Operation, Outcome, RowKey, Write};
use crate::{Exhibit, Property, Violation};

pub(crate) use tiling::check_tiling;

/// What a call did to one row.
#[derive(Clone, Copy)]
pub(crate) enum Access<'a> {
    Read { columns: ColumnSet, seen: &'a RowValue },
    Write(&'a Write),
}

#[derive(Clone, Copy)]
pub(crate) struct RowCall<'a> {
    pub call: &'a Call,
    pub access: Access<'a>,
}

type Rows<'a> = BTreeMap<RowKey, Vec<RowCall<'a>>>;

/// The gets and writes of each row, in order of invocation.
fn by_row(calls: &[Call]) -> Rows<'_> {
    let mut rows = Rows::new();
    for call in calls {
        let (row, access) = match &call.operation {
            Operation::Get { row, columns, seen: Some(seen) } => {
                (row, Access::Read { columns: *columns, seen })
            }
            Operation::Write { row, write } => (row, Access::Write(write)),
            _ => continue,
        };
        rows.entry(row.clone()).or_default().push(RowCall { call, access });
    }
    rows
}

/// The calls of each row in order of invocation, with each scan as a read of every row it covered.
pub(crate) fn row_histories(calls: &[Call]) -> Result<Rows<'_>, Violation> {
    let mut rows = by_row(calls);
    for call in calls {
        scans::check_and_add_reads(call, &mut rows)?;
    }
    rows.values_mut().for_each(|calls| calls.sort_by_key(|row_call| row_call.call.invoked.order));
    Ok(rows)
}

/// Checks every scan and every row. Returns the number of search steps that the hardest row took.
pub(crate) fn check_calls(calls: &[Call]) -> Result<u64, Violation> {
    row_histories(calls)?.iter().try_fold(0, |steps_max, (row, calls)| {
        Ok(linearizability::check_row(row, calls, linearizability::STEP_BUDGET)?.max(steps_max))
    })
}

/// Calls by outcome.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub gets: usize,
    pub scans: usize,
    pub scanned_rows: usize,
    /// Gets that failed, and scans that broke off.
    pub reads_failed: usize,
    pub writes_applied: usize,
    pub conditions_failed: usize,
    pub writes_not_applied: usize,
    pub writes_unknown: usize,
}

impl Counts {
    pub(crate) fn of<'a>(calls: impl IntoIterator<Item = &'a Call>) -> Self {
        let mut counts = Self::default();
        for call in calls {
            if let Operation::Scan { rows, .. } = &call.operation {
                counts.scanned_rows += rows.len();
            }
            *match &call.operation {
                Operation::Get { seen: Some(_), .. } => &mut counts.gets,
                Operation::Scan { complete: true, .. } => &mut counts.scans,
                Operation::Get { .. } | Operation::Scan { .. } => &mut counts.reads_failed,
                Operation::Write { write, .. } => match write.outcome {
                    Outcome::Applied(_) => &mut counts.writes_applied,
                    Outcome::GuardFailed => &mut counts.conditions_failed,
                    Outcome::NotApplied => &mut counts.writes_not_applied,
                    Outcome::Unknown => &mut counts.writes_unknown,
                },
            } += 1;
        }
        counts
    }

    pub fn total(&self) -> usize {
        self.answered() + self.reads_failed + self.writes_not_applied + self.writes_unknown
    }

    /// The calls that got an answer.
    pub fn answered(&self) -> usize {
        self.gets + self.scans + self.writes_applied + self.conditions_failed
    }

    /// Requires `answered_min` answers, of which reads and applied writes each make a tenth.
    pub(crate) fn check_enough(&self, answered_min: usize) -> Result<(), Violation> {
        let scarcer = self.writes_applied.min(self.gets + self.scans);
        if self.answered() < answered_min || scarcer < answered_min / 10 {
            let summary = format!("too few calls succeeded to trust the run: {self}");
            return Err(Violation::new(Property::EnoughWork, summary));
        }
        Ok(())
    }
}

impl fmt::Display for Counts {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { gets, scans, scanned_rows, reads_failed, .. } = self;
        let Self { writes_applied, conditions_failed, writes_not_applied, writes_unknown, .. } =
            self;
        write!(
            formatter,
            "{gets} gets, {scans} scans ({scanned_rows} rows), {reads_failed} failed reads; \
             {writes_applied} writes applied, {conditions_failed} refused by their condition, \
             {writes_not_applied} not applied, {writes_unknown} of unknown outcome"
        )
    }
}

impl RowCall<'_> {
    fn text(&self) -> String {
        match (self.access, &self.call.operation) {
            (Access::Write(write), _) => write.to_string(),
            (Access::Read { seen, .. }, Operation::Scan { request, .. }) => {
                format!("{request} -> {seen}")
            }
            (Access::Read { columns, seen }, _) => format!("get {columns} -> {seen}"),
        }
    }

    fn exhibit(&self, is_culprit: bool) -> Exhibit {
        self.call.exhibit(self.text(), is_culprit)
    }
}

impl fmt::Display for RowCall<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} {}", Caller(self.call), self.text())
    }
}

impl Violation {
    /// Shows the calls in `context`, and then the one whose answer contradicts them.
    fn blaming(self, culprit: &RowCall, context: &[&RowCall]) -> Self {
        let exhibits = context.iter().map(|call| call.exhibit(false));
        let violation = self.showing(context).showing([culprit]);
        violation.exhibiting(exhibits.chain([culprit.exhibit(true)]))
    }
}
