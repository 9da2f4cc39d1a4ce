//! A table of our own on a real server, which takes the model's operations.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use basaltdb_client::{Admin, Client, CompactionState, Error, Outcome, Refusal, Scan, Table};
use basaltdb_model::{CellKind, Row, TableName, TableSchema, WriteOutcome};
use basaltdb_reference::{Answer, Operation, Written};
use bytes::Bytes;

use crate::case::Case;
use crate::hbase::stand_in;
use crate::stamps::{Stamps, clock, time_of_step};

/// Longer than the logged time of a Basalt region may lag behind its clock.
const EXPIRY_WAIT: Duration = Duration::from_millis(120);
const POLL_INTERVAL: Duration = Duration::from_millis(50);
const POLLS_MAX: usize = 6000;

pub struct Server {
    client: Client,
    table_prefix: String,
    table_count: AtomicU64,
}

impl Server {
    pub fn new(client: Client) -> Self {
        let table_prefix = format!("differential_{}_{}", clock(), std::process::id());
        Self { client, table_prefix, table_count: AtomicU64::new(0) }
    }

    pub fn is_hbase(&self) -> bool {
        !self.client.is_basalt()
    }

    pub fn name(&self) -> &'static str {
        if self.is_hbase() { "HBase" } else { "Basalt" }
    }

    pub async fn create(&self, case: &Case) -> Result<Subject> {
        let number = self.table_count.fetch_add(1, Ordering::Relaxed);
        let name: TableName = format!("{}_{number}", self.table_prefix).parse()?;
        let (admin, table) = (self.client.admin(), self.client.table(name));
        let subject =
            Subject { admin, table, is_hbase: self.is_hbase(), stamps: Stamps::default() };
        let created = subject.admin.create_split_table(subject.own(&case.schema), &case.splits);
        created.await.with_context(|| format!("cannot create a table on {}", self.name()))?;
        Ok(subject)
    }
}

pub struct Subject {
    admin: Admin,
    table: Table,
    is_hbase: bool,
    stamps: Stamps,
}

impl Subject {
    /// HBase is kept from compacting unasked, because some of its answers would change.
    fn own(&self, schema: &TableSchema) -> TableSchema {
        let mut schema = TableSchema { name: self.table.name().clone(), ..schema.clone() };
        for key in ["hbase.hstore.compaction.min", "hbase.hstore.blockingStoreFiles"] {
            schema.attributes.configuration.insert(key.into(), "1000".into());
        }
        schema
    }

    pub async fn remove(self) -> Result<()> {
        self.admin.disable_table(self.table.name()).await?;
        Ok(self.admin.drop_table(self.table.name()).await?)
    }

    /// The answer, with the model's timestamps. An error is neither an answer nor a refusal.
    pub async fn ask(&mut self, step: usize, operation: &Operation) -> Result<Answer> {
        let mutations = operation.writes().flat_map(|write| &write.mutations);
        let lifetimes: Vec<_> = mutations.map(|mutation| mutation.ttl_ms).collect();
        let sent = if lifetimes.is_empty() { None } else { Some(self.stamps.begin().await) };
        let answer = self.send(operation).await?;
        if let Some(sent) = sent {
            self.stamps.end(step, sent);
        }
        if lifetimes.contains(&Some(0)) {
            tokio::time::sleep(EXPIRY_WAIT).await;
        }
        Ok(self.stamps.translate(answer))
    }

    /// Stores what the model wrote to a row in a step. See [`stand_in`].
    pub async fn stand_in(&mut self, step: usize, row: &Bytes, cells: &[Written]) -> Result<()> {
        let scan = Scan::new().start_at(row).stop_at(row).raw().versions(i32::MAX as u32);
        let stored = self.table.scan(scan).collect().await?;
        let stamps = stored
            .iter()
            .flat_map(Row::cells)
            .filter(|cell| cell.kind == CellKind::Put)
            .map(|cell| cell.timestamp);
        let mut stamps: BTreeMap<_, _> =
            stamps.map(|it| (self.stamps.model_time(it), it)).collect();
        let sent = self.stamps.begin().await;
        stamps.insert(time_of_step(step), sent + 1);
        tokio::time::sleep(Duration::from_millis(2)).await;
        for mutation in stand_in::mutations(row, cells, &stamps) {
            self.table.mutate_row(mutation).await?;
        }
        self.stamps.end(step, sent);
        tokio::time::sleep(Duration::from_millis(2)).await;
        Ok(())
    }

    async fn send(&self, operation: &Operation) -> Result<Answer> {
        let outcome = match operation {
            Operation::Get(_) | Operation::Exists(_) | Operation::Write(_) => {
                self.table.execute(request(operation)).await.map(|it| answer(operation, it))
            }
            Operation::Batch(parts) => {
                let outcomes = self.table.batch(parts.iter().map(request)).await.into_iter();
                let answers = outcomes.zip(parts).map(|(outcome, part)| {
                    refusal_as_answer(outcome.map(|outcome| answer(part, outcome)))
                });
                Ok(Answer::Batch(answers.collect::<Result<_>>()?))
            }
            Operation::Scan { scan, rows_per_call } => {
                let paged =
                    Scan::from(scan.clone()).rows_per_call(rows_per_call.unwrap_or(u32::MAX));
                let rows = self.table.scan(paged).collect().await;
                rows.map(|rows| {
                    Answer::Rows(if scan.partial_rows || self.is_hbase {
                        recut(&rows, scan.batch)
                    } else {
                        rows
                    })
                })
            }
            _ => self.administer(operation).await.map(|()| Answer::Done),
        };
        refusal_as_answer(outcome)
    }

    async fn administer(&self, operation: &Operation) -> basaltdb_client::Result<()> {
        let (admin, name) = (&self.admin, self.table.name());
        match operation {
            Operation::Flush => admin.flush_table(name).await,
            Operation::MajorCompact => {
                admin.flush_table(name).await?;
                self.compact().await
            }
            Operation::Split(key) => {
                // A split flushes only its own region. The model has one time for all.
                admin.flush_table(name).await?;
                admin.split_table(name, Some(key.clone())).await?;
                // HBase compacts the daughters at once. This fixes when that is over.
                if self.is_hbase { self.compact().await } else { Ok(()) }
            }
            Operation::Alter(schema) => admin.modify_table(self.own(schema)).await,
            Operation::Truncate { keeps_splits } => {
                admin.disable_table(name).await?;
                match keeps_splits {
                    true => admin.truncate_table_keeping_splits(name).await,
                    false => admin.truncate_table(name).await,
                }
            }
            _ => unreachable!("{operation} is not administrative"),
        }
    }

    /// On Basalt the purge point is in force at once, and the merge may race with what follows.
    async fn compact(&self) -> basaltdb_client::Result<()> {
        self.admin.major_compact_table(self.table.name()).await?;
        for _ in 0..POLLS_MAX {
            if !self.is_hbase
                || self.admin.compaction_state(self.table.name()).await? == CompactionState::None
            {
                return Ok(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        let cause = "the compaction does not end".into();
        Err(Error::Unavailable { attempts: POLLS_MAX as u32, cause })
    }
}

fn request(operation: &Operation) -> basaltdb_client::Operation {
    match operation.clone() {
        Operation::Get(get) => basaltdb_client::Operation::Get(get),
        Operation::Exists(get) => basaltdb_client::Operation::Exists(get),
        Operation::Write(write) => basaltdb_client::Operation::Write(write),
        other => unreachable!("{other} is not for one row"),
    }
}

fn answer(operation: &Operation, outcome: Outcome) -> Answer {
    match operation {
        Operation::Get(_) => Answer::Row(outcome.into_row()),
        Operation::Exists(_) => Answer::Exists(outcome.is_positive()),
        _ => {
            let applied = outcome.is_positive();
            // HBase strings together the cells of several mutations without sorting them.
            let row = outcome.into_row();
            let mut cells: Vec<_> = row.cells().collect();
            cells.sort_by_key(|cell| (cell.family, cell.qualifier));
            Answer::Written(WriteOutcome { applied, cells: cells.into_iter().collect() })
        }
    }
}

/// With partial rows a server may cut anywhere, and HBase also cuts a batch where a reply ends.
/// This puts the cuts where the model has them.
fn recut(pieces: &[Row], batch: Option<u32>) -> Vec<Row> {
    let cells: Vec<_> = pieces.iter().flat_map(Row::cells).collect();
    let rows = cells.chunk_by(|a, b| a.row == b.row);
    let pieces = rows.flat_map(|row| row.chunks(batch.map_or(usize::MAX, |it| it as usize)));
    pieces.map(|piece| piece.iter().copied().collect()).collect()
}

/// Only the refusals of bad input count: the model knows no others.
fn refusal_as_answer(outcome: basaltdb_client::Result<Answer>) -> Result<Answer> {
    match outcome {
        Ok(answer) => Ok(answer),
        Err(Error::Refused(Refusal::InvalidArgument(_) | Refusal::NoSuchFamily { .. })) => {
            Ok(Answer::Refused)
        }
        Err(error) => bail!(error),
    }
}
