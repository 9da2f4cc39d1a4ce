//! What the clients asked and were told, in the order in which it happened.

pub(crate) mod row;

use std::fmt;
use std::ops::Bound;
use std::time::Duration;

use basaltdb_model::{Printable, Scan, codec};
use bytes::Bytes;
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::Exhibit;
use row::{Change, ColumnSet, RowValue};

/// When a call was invoked or returned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub(crate) struct Moment {
    /// From one counter that all clients share. Checkers use only this.
    pub order: u64,
    /// Since the run began, for finding the place in the logs.
    pub elapsed: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub(crate) struct RowKey {
    pub table: usize,
    pub key: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) enum Outcome {
    /// With the cell that an increment or append returned.
    Applied(RowValue),
    GuardFailed,
    NotApplied,
    /// It may take effect at any time after its invocation, or never.
    Unknown,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Write {
    pub id: u64,
    pub change: Change,
    pub outcome: Outcome,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct ScanRequest {
    pub table: usize,
    pub start: Bound<Bytes>,
    pub stop: Bound<Bytes>,
    pub reversed: bool,
    pub limit: Option<u32>,
}

impl ScanRequest {
    pub fn whole(table: usize) -> Self {
        let (start, stop) = (Bound::Unbounded, Bound::Unbounded);
        Self { table, start, stop, reversed: false, limit: None }
    }

    pub fn to_scan(&self) -> Scan {
        let Self { start, stop, reversed, limit, .. } = self.clone();
        Scan { start, stop, reversed, limit, ..Scan::default() }
    }
}

/// Each is recorded at its invocation as having failed, and amended when it returns. So the history
/// stays true if a client dies in the middle of a call.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) enum Operation {
    Get {
        row: RowKey,
        columns: ColumnSet,
        seen: Option<RowValue>,
    },
    Write {
        row: RowKey,
        write: Write,
    },
    /// A scan that broke off is not `complete`, but the rows that it gave still count.
    Scan {
        request: ScanRequest,
        rows: Vec<(Bytes, RowValue)>,
        complete: bool,
    },
}

/// The members of a batch are separate, concurrent calls.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Call {
    pub client: usize,
    pub invoked: Moment,
    pub returned: Option<Moment>,
    pub operation: Operation,
}

impl Call {
    pub fn return_order(&self) -> u64 {
        self.returned.map_or(u64::MAX, |moment| moment.order)
    }

    pub fn exhibit(&self, text: String, is_culprit: bool) -> Exhibit {
        let (invoked, returned) = (self.invoked.elapsed, self.returned.map(|it| it.elapsed));
        Exhibit { client: self.client, invoked, returned, text, is_culprit }
    }
}

#[derive(Default)]
pub(crate) struct History {
    calls: Vec<Call>,
    event_count: u64,
}

impl History {
    /// In order of invocation.
    pub fn calls(&self) -> &[Call] {
        &self.calls
    }

    /// Returns the call's index, for [`Self::complete`].
    pub fn invoke(&mut self, client: usize, elapsed: Duration, operation: Operation) -> usize {
        let invoked = self.next_moment(elapsed);
        self.calls.push(Call { client, invoked, returned: None, operation });
        self.calls.len() - 1
    }

    /// Records the return, and gives the operation for its result to be filled in.
    pub fn complete(&mut self, index: usize, elapsed: Duration) -> &mut Operation {
        self.calls[index].returned = Some(self.next_moment(elapsed));
        &mut self.calls[index].operation
    }

    fn next_moment(&mut self, elapsed: Duration) -> Moment {
        self.event_count += 1;
        Moment { order: self.event_count, elapsed }
    }

    /// The same on every platform. It covers the times too, so two runs that drift apart differ.
    pub fn digest(&self) -> u64 {
        xxh3_64(&codec::encode(&self.calls))
    }
}

pub(crate) fn table_name(table: usize) -> String {
    format!("rows{table}")
}

impl fmt::Display for RowKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "row {:?} of {}", Printable(&self.key), table_name(self.table))
    }
}

impl fmt::Display for ScanRequest {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [start, stop] =
            [&self.start, &self.stop].map(|bound| bound.as_ref().map(|key| Printable(key)));
        let verb = if self.reversed { "reversed scan" } else { "scan" };
        write!(formatter, "{verb} of {} from {start:?} to {stop:?}", table_name(self.table))?;
        self.limit.map_or(Ok(()), |limit| write!(formatter, " limit {limit}"))
    }
}

impl fmt::Display for Write {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "#{} {} -> ", self.id, self.change)?;
        match &self.outcome {
            Outcome::Applied(cells) if *cells == RowValue::default() => formatter.write_str("ok"),
            Outcome::Applied(cells) => write!(formatter, "{cells}"),
            Outcome::GuardFailed => formatter.write_str("condition failed"),
            Outcome::NotApplied => formatter.write_str("not applied"),
            Outcome::Unknown => formatter.write_str("outcome unknown"),
        }
    }
}

/// Shows who made the call and when: `client 3 [17..20] 1.250s..1.254s`.
pub(crate) struct Caller<'a>(pub &'a Call);

impl fmt::Display for Caller<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Call { client, invoked, returned, .. } = self.0;
        let seconds = |moment: &Moment| format!("{:.3}s", moment.elapsed.as_secs_f64());
        let (end, end_time) =
            returned.map(|moment| (moment.order.to_string(), seconds(&moment))).unwrap_or_default();
        let (start, start_time) = (invoked.order, seconds(invoked));
        write!(formatter, "client {client:2} [{start}..{end}] {start_time}..{end_time}")
    }
}
