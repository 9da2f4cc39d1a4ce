//! What can be asked of a table, and what it may answer.

use basaltdb_model::{Cell, Get, Row, RowWrite, Scan, TableSchema, Timestamp, WriteOutcome};
use bytes::Bytes;

use crate::CLOCK;

#[derive(Debug, Clone, PartialEq)]
pub enum Operation {
    Get(Get),
    Exists(Get),
    Write(RowWrite),
    /// Gets, tests for existence and writes, sent together. Each is for another row.
    Batch(Vec<Operation>),
    Scan {
        scan: Scan,
        /// How many rows the client fetches at a time, if it sets a limit.
        rows_per_call: Option<u32>,
    },
    Flush,
    /// A flush, and then a major compaction of every region.
    MajorCompact,
    /// Starts a region at this key, unless one does start there.
    Split(Bytes),
    Alter(TableSchema),
    /// Empties the table, and leaves it with one region unless its splits are kept.
    Truncate {
        keeps_splits: bool,
    },
}

impl Operation {
    /// The members of a batch, or else the operation itself.
    pub fn parts(&self) -> &[Self] {
        if let Self::Batch(parts) = self { parts } else { std::slice::from_ref(self) }
    }

    pub fn writes(&self) -> impl Iterator<Item = &RowWrite> {
        self.parts()
            .iter()
            .filter_map(|part| if let Self::Write(write) = part { Some(write) } else { None })
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Answer {
    Row(Row),
    Exists(bool),
    Written(WriteOutcome),
    Batch(Vec<Answer>),
    Rows(Vec<Row>),
    /// An administrative operation succeeded.
    Done,
    /// The operation was turned down for good, and changed nothing.
    Refused,
}

impl Answer {
    /// The region's time at a write, if a cell that the write returned shows it.
    pub fn stamp(&self) -> Option<Timestamp> {
        let Self::Written(outcome) = self else { return None };
        outcome.cells.cells().map(|cell| cell.timestamp).find(|stamp| CLOCK.contains(stamp))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Expected {
    Exactly(Answer),
    Batch(Vec<Expected>),
    /// A read with a value that its comparator cannot read. That fails it, unless the server has
    /// seen that the value cannot matter and skipped it.
    RefusedOr(Box<Expected>),
    /// A raw scan of rows that a flush or compaction may have thinned out. It returns all the
    /// cells of `least`, and only keys of `most`, in their order.
    Between {
        least: Vec<Row>,
        most: Vec<Row>,
    },
}

impl Expected {
    pub fn admits(&self, answer: &Answer) -> bool {
        match (self, answer) {
            (Self::Exactly(expected), _) => expected == answer,
            (Self::Between { least, most }, Answer::Rows(rows)) => {
                // A filter may blank the values.
                let keys = |rows| cells(rows).map(|cell| Cell { value: &[], ..cell });
                is_subsequence(cells(least), cells(rows)) && is_subsequence(keys(rows), keys(most))
            }
            (Self::Batch(expected), Answer::Batch(answers)) => {
                expected.len() == answers.len()
                    && expected
                        .iter()
                        .zip(answers)
                        .all(|(expected, answer)| expected.admits(answer))
            }
            (Self::RefusedOr(expected), _) => *answer == Answer::Refused || expected.admits(answer),
            (Self::Between { .. } | Self::Batch(_), _) => false,
        }
    }
}

fn cells(rows: &[Row]) -> impl Iterator<Item = Cell<'_>> {
    rows.iter().flat_map(Row::cells)
}

fn is_subsequence<T: PartialEq>(
    mut part: impl Iterator<Item = T>,
    mut whole: impl Iterator<Item = T>,
) -> bool {
    part.all(|wanted| whole.any(|item| item == wanted))
}
