//! Writing many rows without waiting for each.
//!
//! One batch is in flight while the next fills, so memory is bounded by two buffers and the writes
//! to a row keep their order. The writer holds each write until it knows that write's fate.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::{fmt, mem};

use basaltdb_runtime::task::{self, Task};
use futures::FutureExt;

use crate::table::measure;
use crate::{Error, Operation, Printable, RowWrite, Table, TableName};

const CAPACITY_BYTES_DEFAULT: usize = 2 << 20;

/// Gathers writes and sends them in batches. Make one with [`Table::buffered_writer`].
///
/// Every write that it takes is either applied or handed back in a [`WriteFailures`]: by
/// [`write`](Self::write), by [`flush`](Self::flush) or, if the writer is dropped first, to
/// [`on_drop`](Self::on_drop). It has no timer, so a write waits until the buffer is full or flushed.
///
/// ```no_run
/// use basaltdb_client::{Put, Table, WriteFailures};
///
/// async fn load(readings: &Table) -> Result<(), WriteFailures> {
///     let mut writer = readings.buffered_writer();
///     for sensor in 0..1_000_000 {
///         writer.write(Put::new(format!("{sensor:07}")).column("f", "state", "idle")).await?;
///     }
///     writer.flush().await
/// }
/// ```
///
/// Cancelling a call loses nothing: the writer keeps what it holds, for the next call.
#[must_use = "writes are sent only when the buffer is full or flushed"]
pub struct BufferedWriter {
    table: Table,
    capacity_bytes: usize,
    buffer: Vec<RowWrite>,
    buffer_bytes: usize,
    in_flight: Option<InFlight>,
    /// Empty whenever a call has returned.
    failed: Vec<FailedWrite>,
    on_drop: Option<Box<dyn FnOnce(WriteFailures) + Send + Sync>>,
}

struct InFlight {
    writes: Arc<Vec<RowWrite>>,
    failed: Task<Vec<FailedWrite>>,
}

/// A write that was not applied, or whose outcome is unknown.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FailedWrite {
    /// The write, as it was given.
    pub write: RowWrite,
    /// Why it failed, and whether it may still take effect.
    pub error: Error,
}

/// The writes that a [`BufferedWriter`] hands back. All its other writes so far have been applied.
#[derive(Clone, PartialEq, Eq)]
pub struct WriteFailures {
    /// The table that they were for.
    pub table: TableName,
    /// At least one.
    pub writes: Vec<FailedWrite>,
}

impl Table {
    /// A writer that sends batches of about 2 MiB.
    pub fn buffered_writer(&self) -> BufferedWriter {
        BufferedWriter {
            table: self.clone(),
            capacity_bytes: CAPACITY_BYTES_DEFAULT,
            buffer: Vec::new(),
            buffer_bytes: 0,
            in_flight: None,
            failed: Vec::new(),
            on_drop: None,
        }
    }
}

impl BufferedWriter {
    /// Sends a batch once it has about this many bytes. The writer holds two batches at most.
    pub fn capacity_bytes(mut self, bytes: usize) -> Self {
        self.capacity_bytes = bytes;
        self
    }

    /// Takes the writes that are left if the writer is dropped without a last flush. Without a
    /// handler their loss is logged as an error and printed to standard error.
    pub fn on_drop(mut self, handler: impl FnOnce(WriteFailures) + Send + Sync + 'static) -> Self {
        self.on_drop = Some(Box::new(handler));
        self
    }

    /// Takes a write, and waits only if both buffers are full. Results, such as an increment's
    /// cells or whether a condition held, are not kept.
    ///
    /// An error may be about any write since the last flush. After one the writer is empty, as
    /// after a flush, and can be used on.
    pub async fn write(&mut self, write: impl Into<RowWrite>) -> Result<(), WriteFailures> {
        let operation = Operation::Write(write.into());
        let size = measure(&operation);
        let Operation::Write(write) = operation else { unreachable!("it was just made") };
        match size {
            Ok(bytes) => {
                self.buffer.push(write);
                self.buffer_bytes += bytes;
            }
            Err(error) => self.failed.push(FailedWrite { write, error }),
        }
        if self.buffer_bytes >= self.capacity_bytes {
            self.send().await;
        }
        if self.failed.is_empty() { Ok(()) } else { self.flush().await }
    }

    /// Sends all that it holds and waits for the answers.
    pub async fn flush(&mut self) -> Result<(), WriteFailures> {
        self.send().await;
        self.settle().await;
        self.take_failures()
    }

    async fn settle(&mut self) {
        if let Some(in_flight) = &mut self.in_flight {
            self.failed.extend((&mut in_flight.failed).await);
            self.in_flight = None;
        }
    }

    /// Puts the buffer in flight, once the batch before it has been answered.
    async fn send(&mut self) {
        self.settle().await;
        let doubts = self.failed.iter().filter(|failed| failed.error.is_outcome_unknown());
        let rows_in_doubt: BTreeSet<_> = doubts.map(|failed| failed.write.row().to_vec()).collect();
        let overtaking = self.buffer.extract_if(.., |write| rows_in_doubt.contains(write.row()));
        self.failed.extend(overtaking.map(|write| FailedWrite { write, error: Error::Skipped }));
        self.buffer_bytes = 0;
        if self.buffer.is_empty() {
            return;
        }
        let writes = Arc::new(mem::take(&mut self.buffer));
        let (table, sent) = (self.table.clone(), writes.clone());
        let failed = task::spawn(async move {
            let results = table.batch(sent.iter().cloned().map(Operation::Write)).await;
            let errors =
                sent.iter().zip(results).filter_map(|(write, it)| Some((write, it.err()?)));
            errors.map(|(write, error)| FailedWrite { write: write.clone(), error }).collect()
        });
        self.in_flight = Some(InFlight { writes, failed });
    }

    fn take_failures(&mut self) -> Result<(), WriteFailures> {
        if self.failed.is_empty() {
            return Ok(());
        }
        Err(WriteFailures { table: self.table.name().clone(), writes: mem::take(&mut self.failed) })
    }
}

impl Drop for BufferedWriter {
    fn drop(&mut self) {
        let cause = || "the buffered writer was dropped without a flush".to_owned();
        if let Some(InFlight { writes, failed }) = self.in_flight.take() {
            self.failed.extend(failed.now_or_never().unwrap_or_else(|| {
                let error = || Error::OutcomeUnknown { cause: cause() };
                writes.iter().map(|it| FailedWrite { write: it.clone(), error: error() }).collect()
            }));
        }
        let error = || Error::Unavailable { attempts: 0, cause: cause() };
        self.failed
            .extend(self.buffer.drain(..).map(|write| FailedWrite { write, error: error() }));
        match (self.take_failures(), self.on_drop.take()) {
            (Ok(()), _) => {}
            (Err(failures), Some(handler)) => handler(failures),
            (Err(failures), None) => {
                // A program need not have a subscriber, and this must not pass unseen.
                tracing::error!(%failures, "a buffered writer was dropped");
                eprintln!("basaltdb-client: {failures}");
            }
        }
    }
}

impl fmt::Debug for BufferedWriter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "BufferedWriter({})", self.table.name())
    }
}

impl fmt::Display for WriteFailures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} of the writes to table {} failed", self.writes.len(), self.table)?;
        let Some(FailedWrite { write, error }) = self.writes.first() else { return Ok(()) };
        let row = write.mutations.first().map_or(&[][..], |mutation| &mutation.row);
        write!(formatter, "; the first, to row {:?}: {error}", Printable(row))
    }
}

/// As brief as the message, since `unwrap` prints this and the writes may be megabytes.
impl fmt::Debug for WriteFailures {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "WriteFailures({self})")
    }
}

impl std::error::Error for WriteFailures {}
