//! Makes a server's timestamps comparable with the model's.
//!
//! The model stamps step n with `CLOCK.start + n`. On a server, each write gets milliseconds that
//! no other write to its table shares, so a timestamp tells which step made it. One that no step
//! can have made stays as it is, and fails the comparison. The server must share our clock.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use basaltdb_model::{Cell, Row, Timestamp, WriteOutcome};
use basaltdb_reference::{Answer, CLOCK};

pub fn time_of_step(step: usize) -> Timestamp {
    CLOCK.start + step as i64
}

#[derive(Default)]
pub struct Stamps {
    /// By the millisecond in which a write was answered: when it was sent, and the model's time.
    writes: BTreeMap<Timestamp, (Timestamp, Timestamp)>,
}

impl Stamps {
    /// Waits for a millisecond that no write has had, and returns it.
    pub async fn begin(&self) -> Timestamp {
        while self.writes.last_key_value().is_some_and(|(&answered, _)| answered >= clock()) {
            tokio::time::sleep(Duration::from_micros(100)).await;
        }
        clock()
    }

    pub fn end(&mut self, step: usize, sent: Timestamp) {
        self.writes.insert(clock(), (sent, time_of_step(step)));
    }

    pub fn translate(&self, answer: Answer) -> Answer {
        match answer {
            Answer::Row(row) => Answer::Row(self.translate_row(&row)),
            Answer::Rows(rows) => {
                Answer::Rows(rows.iter().map(|row| self.translate_row(row)).collect())
            }
            Answer::Written(outcome) => Answer::Written(WriteOutcome {
                cells: self.translate_row(&outcome.cells),
                ..outcome
            }),
            Answer::Batch(parts) => {
                Answer::Batch(parts.into_iter().map(|part| self.translate(part)).collect())
            }
            Answer::Exists(_) | Answer::Done | Answer::Refused => answer,
        }
    }

    fn translate_row(&self, row: &Row) -> Row {
        row.cells()
            .map(|cell| Cell { timestamp: self.model_time(cell.timestamp), ..cell })
            .collect()
    }

    pub fn model_time(&self, stamp: Timestamp) -> Timestamp {
        match self.writes.range(stamp..).next() {
            Some((_, &(sent, model_time))) if sent <= stamp => model_time,
            _ => stamp,
        }
    }
}

pub fn clock() -> Timestamp {
    let since_epoch = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH);
    since_epoch.expect("the clock is past 1970").as_millis() as i64
}
