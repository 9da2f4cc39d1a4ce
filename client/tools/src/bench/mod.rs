//! `basalt bench`: loads a table, times YCSB-style jobs on it, and checks every answer.
//!
//! The generator shares the machine with the server, so all its clients run on one thread.

mod dataset;
mod flood;
mod jobs;
mod keys;
mod report;
mod table;

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use basaltdb_client::{ClientOptions, TableName};
use basaltdb_model::limits::{CELL_BYTES_MAX, INITIAL_REGIONS_MAX};
use clap::value_parser;

use self::dataset::Shape;
use self::jobs::{Clients, Mix};
use self::keys::Distribution;
use self::report::Report;
use crate::cluster::Cluster;
use crate::pipe;

const BATCH_BYTES_MAX: u64 = 1 << 20;

/// Load a table and time reads and writes, checking every answer
#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    cluster: Cluster,
    /// The jobs to run, in order
    #[arg(long, value_delimiter = ',', default_value = "load,a,c", ignore_case = true)]
    jobs: Vec<Job>,
    /// The table. One that the benchmark did not create is never touched
    #[arg(long, default_value = "bench")]
    table: TableName,
    /// Rows to load [default: 300000]
    #[arg(long, value_parser = value_parser!(u64).range(1..=1 << 48))]
    rows: Option<u64>,
    /// Fields in each row loaded [default: 10]
    #[arg(long, value_parser = value_parser!(u32).range(1..=1_000_000))]
    fields: Option<u32>,
    /// Bytes in each field loaded [default: 100]
    #[arg(long, value_parser = value_parser!(u32).range(1..CELL_BYTES_MAX as i64 - 64))]
    field_bytes: Option<u32>,
    /// Regions that the table begins with
    #[arg(long, default_value_t = 8, value_parser = value_parser!(u32).range(1..=INITIAL_REGIONS_MAX as i64))]
    regions: u32,
    /// Rows in each batch of a load or a flood, or fewer if they pass 1 MiB
    #[arg(long, default_value_t = 100, value_parser = value_parser!(u64).range(1..=1000))]
    batch: u64,
    /// Clients, each with its own connections and one request in flight
    #[arg(long, default_value_t = 64, value_parser = value_parser!(u32).range(1..=10_000))]
    clients: u32,
    /// How long each of get, put, a, c and flood runs
    #[arg(long, value_name = "SECONDS", default_value = "10", value_parser = parse_seconds)]
    duration: Duration,
    /// Rows that a flood offers each second
    #[arg(long, default_value_t = 100_000, value_parser = value_parser!(u64).range(1..))]
    rate: u64,
    /// How rows are chosen [default: uniform for get and put, zipfian for a and c]
    #[arg(long)]
    distribution: Option<Distribution>,
    /// Print one line of JSON for each job
    #[arg(long)]
    json: bool,
}

impl Options {
    fn batch_rows(&self, shape: Shape) -> u64 {
        self.batch.min(BATCH_BYTES_MAX / shape.row_bytes()).max(1)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
enum Job {
    /// Create the table afresh and write every row, in batches and in random key order
    Load,
    /// Read whole rows
    Get,
    /// Write single fields
    Put,
    /// YCSB's workload A: half gets, half puts
    A,
    /// YCSB's workload C: gets
    C,
    /// Write batches of whole rows at --rate, whether or not the server keeps up
    Flood,
    /// Scan the table, and check that it holds every row and no other
    Verify,
}

fn parse_seconds(text: &str) -> Result<Duration> {
    let seconds = text.parse().ok().filter(|seconds| (0.001..=1e7).contains(seconds));
    seconds.map(Duration::from_secs_f64).context("expected a number of seconds, such as 10 or 0.5")
}

pub fn run(options: Options) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    pipe::forgive_closed(runtime.block_on(run_jobs(&options)).map(|()| ExitCode::SUCCESS))
}

async fn run_jobs(options: &Options) -> Result<()> {
    let admin = options.cluster.connect().await?.admin();
    for &job in &options.jobs {
        let shape = match job {
            Job::Load => table::create(&admin, options).await?,
            _ => table::open(&admin, options).await?,
        };
        let count = if job == Job::Verify {
            options.clients.min(jobs::SCANNERS_MAX)
        } else {
            options.clients
        };
        let settings =
            if job == Job::Flood { flood::without_retries() } else { ClientOptions::default() };
        let clients = Clients::connect(options, count, shape, &settings).await?;
        let mix = |put_share, usual| {
            let distribution = options.distribution.unwrap_or(usual);
            Some(Mix { put_share, distribution, duration: options.duration })
        };
        let mix = match job {
            Job::Load | Job::Flood | Job::Verify => None,
            Job::Get => mix(0.0, Distribution::Uniform),
            Job::Put => mix(1.0, Distribution::Uniform),
            Job::A => mix(0.5, Distribution::Zipfian),
            Job::C => mix(0.0, Distribution::Zipfian),
        };
        let tally = match mix {
            Some(mix) => clients.run_mix(mix).await?,
            None if job == Job::Load => clients.load(options.batch_rows(shape)).await?,
            None if job == Job::Flood => clients.flood(options).await?,
            None => clients.verify().await?,
        };
        let report = Report::new(job, count, mix.map(|mix| mix.distribution), tally);
        let text = if options.json { serde_json::to_string(&report)? } else { report.to_string() };
        writeln!(io::stdout(), "{text}")?;
    }
    Ok(())
}
