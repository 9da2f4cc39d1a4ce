//! The jobs. Each client is a task that sends one request and waits for its answer.

use std::io::{self, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use basaltdb_client::{ClientOptions, Get, KeyRange, Operation, Printable, Scan, Table};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use rand::RngExt;
use rand::rngs::SmallRng;
use tokio::task::JoinSet;

use super::Options;
use super::dataset::{Dataset, Shape, key, split_keys};
use super::keys::{Distribution, RowChooser};
use super::report::{Latencies, Tally};

/// More scanners would add to the server's memory, and not to the speed.
pub const SCANNERS_MAX: u32 = 4;
const CONNECTING_MAX: usize = 16;
const PROGRESS_INTERVAL: Duration = Duration::from_secs(15);

/// Gets and puts of random rows.
#[derive(Clone, Copy)]
pub struct Mix {
    pub put_share: f64,
    pub distribution: Distribution,
    pub duration: Duration,
}

pub struct Clients {
    tables: Vec<Table>,
    shared: Arc<Shared>,
}

/// One thread runs all clients, so nothing here is contended.
struct Shared {
    dataset: Dataset,
    next_row: AtomicU64,
    operations: AtomicU64,
    gets: Mutex<Latencies>,
    puts: Mutex<Latencies>,
    batches: Mutex<Latencies>,
}

impl Clients {
    /// Each client finds and calls every region, so that none of this is timed.
    pub async fn connect(
        options: &Options,
        count: u32,
        shape: Shape,
        settings: &ClientOptions,
    ) -> Result<Self> {
        let regions = options.cluster.connect().await?.admin().regions(&options.table).await?;
        let connect = |_| async {
            let table =
                options.cluster.connect_with(settings.clone()).await?.table(options.table.clone());
            let first_key =
                |start: &Bytes| if start.is_empty() { vec![0].into() } else { start.clone() };
            let gets = regions.iter().rev().map(|it| Get::new(first_key(&it.region.range.start)));
            table.batch(gets).await.into_iter().try_for_each(|outcome| outcome.map(drop))?;
            anyhow::Ok(table)
        };
        let tables =
            stream::iter(0..count).map(connect).buffered(CONNECTING_MAX).try_collect().await?;
        let [gets, puts, batches] = ["get", "put", "batch"].map(|name| Latencies::new(name).into());
        let (dataset, next_row, operations) = (Dataset::new(shape), 0.into(), 0.into());
        Ok(Self {
            tables,
            shared: Shared { dataset, next_row, operations, gets, puts, batches }.into(),
        })
    }

    pub async fn load(self, rows: u64) -> Result<Tally> {
        self.run(|_, table, shared| load(table, shared, rows)).await
    }

    pub async fn flood(self, options: &Options) -> Result<Tally> {
        super::flood::run(options, self.tables, self.shared.dataset.shape).await
    }

    pub async fn run_mix(self, mix: Mix) -> Result<Tally> {
        let deadline = Instant::now() + mix.duration;
        self.run(|_, table, shared| run_mix(table, shared, mix, deadline)).await
    }

    /// The parts are disjoint and each rises strictly, so the right count means every row once.
    pub async fn verify(self) -> Result<Tally> {
        let open = [Bytes::new()];
        let edges = [&open[..], &split_keys(self.tables.len() as u32), &open].concat();
        let part =
            |index: usize| KeyRange { start: edges[index].clone(), end: edges[index + 1].clone() };
        let rows = self.shared.dataset.shape.rows;
        let tally = self.run(|index, table, shared| verify(table, shared, part(index))).await?;
        let found = tally.operations;
        ensure!(found == rows, "wrong answer: the table has {found} of its {rows} rows");
        Ok(tally)
    }

    /// Runs `client` for each client, until all have finished or one has failed.
    async fn run<F>(self, client: impl Fn(usize, Table, Arc<Shared>) -> F) -> Result<Tally>
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let (Self { tables, shared }, started) = (self, Instant::now());
        let start = |(index, table): (_, &Table)| client(index, table.clone(), shared.clone());
        let mut tasks: JoinSet<_> = tables.iter().enumerate().map(start).collect();
        while !tasks.is_empty() {
            match tokio::time::timeout(PROGRESS_INTERVAL, tasks.join_next()).await {
                Ok(finished) => finished.transpose()?.unwrap_or(Ok(()))?,
                Err(_) => {
                    let (done, elapsed) = (shared.operations.load(Relaxed), started.elapsed());
                    writeln!(io::stderr(), "{done} done after {elapsed:.0?}")?;
                }
            }
        }
        let (seconds, operations) =
            (started.elapsed().as_secs_f64(), shared.operations.load(Relaxed));
        let kinds = [&*shared.gets.lock(), &*shared.puts.lock(), &*shared.batches.lock()];
        Ok(Tally { operations, seconds, latencies: Latencies::summarize(&kinds), demand: None })
    }
}

async fn load(table: Table, shared: Arc<Shared>, batch_rows: u64) -> Result<()> {
    let Shape { rows, fields, .. } = shared.dataset.shape;
    loop {
        let first = shared.next_row.fetch_add(batch_rows, Relaxed);
        if first >= rows {
            return Ok(());
        }
        let batch = first..rows.min(first + batch_rows);
        let put = |row| Operation::Write(shared.dataset.put(row, 0..fields).into());
        let (puts, sent): (Vec<_>, _) = (batch.clone().map(put).collect(), Instant::now());
        let outcomes = table.batch(puts).await;
        shared.batches.lock().record(sent.elapsed());
        shared.operations.fetch_add(outcomes.len() as u64, Relaxed);
        for (row, outcome) in batch.zip(outcomes) {
            outcome.with_context(|| failed("put", row))?;
        }
    }
}

async fn run_mix(table: Table, shared: Arc<Shared>, mix: Mix, deadline: Instant) -> Result<()> {
    let dataset = &shared.dataset;
    let chooser = RowChooser::new(mix.distribution, dataset.shape.rows);
    let mut random: SmallRng = rand::make_rng();
    loop {
        let (row, is_put) = (chooser.choose(&mut random), random.random_bool(mix.put_share));
        let (name, latencies, operation) = if is_put {
            let field = random.random_range(0..dataset.shape.fields);
            ("put", &shared.puts, Operation::Write(dataset.put(row, field..field + 1).into()))
        } else {
            ("get", &shared.gets, Get::new(key(row)).into())
        };
        let sent = Instant::now();
        let outcome = table.execute(operation).await.with_context(|| failed(name, row))?;
        let answered = Instant::now();
        latencies.lock().record(answered - sent);
        shared.operations.fetch_add(1, Relaxed);
        if !is_put {
            dataset.check(row, &outcome.into_row())?;
        }
        if answered >= deadline {
            return Ok(());
        }
    }
}

async fn verify(table: Table, shared: Arc<Shared>, part: KeyRange) -> Result<()> {
    let mut scanner = table.scan(Scan::new().start_at(&part.start).stop_before(&part.end));
    let mut previous = None;
    while let Some(answer) = scanner.next().await.context("a scan failed")? {
        let row = shared.dataset.row_of(answer.key())?;
        shared.dataset.check(row, &answer)?;
        ensure!(
            part.contains(answer.key()) && previous.replace(key(row)) < Some(key(row)),
            "wrong answer: a scan gave row {} twice, out of order or out of range",
            Printable(answer.key())
        );
        shared.operations.fetch_add(1, Relaxed);
    }
    Ok(())
}

fn failed(request: &str, row: u64) -> String {
    format!("a {request} of row {} failed", Printable(&key(row)))
}
