//! `basalt check`: compares the replicas of each region, one region at a time, while they serve.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use basaltdb_client::{Admin, Bytes, Printable, RegionCheck, TableName};
use bytesize::ByteSize;

use crate::cluster::Cluster;
use crate::pipe;
use crate::status::UNHEALTHY_STATUS;

/// A replica reads at least 256 KiB at a step, and must be asked again within seconds.
const RATE_MIN: ByteSize = ByteSize::kib(64);

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    cluster: Cluster,
    /// The tables to check [default: all]
    #[arg(value_name = "TABLE")]
    tables: Vec<TableName>,
    /// How much each replica may read in a second
    #[arg(long, value_name = "SIZE", default_value = "64MiB")]
    rate: ByteSize,
}

#[derive(Default)]
struct Tally {
    equal: u64,
    /// Those of the equal ones that have one replica, and so nothing to be compared with.
    single: u64,
    different: u64,
    unchecked: u64,
    bytes: u64,
}

pub fn run(options: Options) -> Result<ExitCode> {
    ensure!(options.rate >= RATE_MIN, "--rate is {}; give at least {RATE_MIN}", options.rate);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    pipe::forgive_closed(runtime.block_on(check_tables(options)))
}

async fn check_tables(Options { cluster, mut tables, rate }: Options) -> Result<ExitCode> {
    let (admin, mut is_sound) = (cluster.connect().await?.admin(), true);
    if tables.is_empty() {
        tables = admin.list_tables().await.context("cannot list the tables")?;
    }
    for table in &tables {
        let checked = check_table(&admin, table, rate.as_u64()).await;
        let Tally { equal, single, different, unchecked, bytes } =
            checked.with_context(|| format!("cannot check table {table}"))?;
        let single = match single {
            0 => String::new(),
            count => format!(" ({count} with a single replica, which was only read)"),
        };
        let size = ByteSize::b(bytes);
        writeln!(
            io::stdout(),
            "{table}: {size}; regions: {equal} equal{single}, {different} different, {unchecked} not checked"
        )?;
        is_sound &= different + unchecked == 0;
    }
    writeln!(io::stdout(), "{}", if is_sound { "ok" } else { "FAILED" })?;
    Ok(if is_sound { ExitCode::SUCCESS } else { UNHEALTHY_STATUS.into() })
}

/// Walks the key space, so no part of it is missed when regions split meanwhile.
async fn check_table(admin: &Admin, table: &TableName, rate: u64) -> Result<Tally> {
    let (mut tally, mut key) = (Tally::default(), Bytes::new());
    loop {
        let check = admin.check_region(table, key, rate).await?;
        tally.bytes += check.bytes;
        if check.has_difference() {
            tally.different += 1;
            report("DIFFERENT", &check)?;
        } else if !check.is_complete() {
            tally.unchecked += 1;
            report("NOT CHECKED", &check)?;
        } else {
            tally.equal += 1;
            tally.single += u64::from(check.replicas.len() == 1);
        }
        key = check.region.range.end;
        if key.is_empty() {
            return Ok(tally);
        }
    }
}

fn report(verdict: &str, RegionCheck { region, replicas, .. }: &RegionCheck) -> io::Result<()> {
    let (output, name) = (&mut io::stdout(), region.encoded_name());
    let (start, end) = (Printable(&region.range.start), Printable(&region.range.end));
    writeln!(output, "{verdict}: region {name} of {}, from '{start}' to '{end}'", region.table)?;
    replicas.iter().try_for_each(|(node, digest)| match digest {
        Ok(it) => writeln!(output, "  {node}: hash {:016x} at write {}", it.hash, it.sequence),
        Err(reason) => writeln!(output, "  {node}: {reason}"),
    })
}
