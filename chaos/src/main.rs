//! `cargo chaos`.

// This crate never runs in the simulator.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use basaltdb_chaos::{Storm, Tally, print_timings};
use clap::{Parser, value_parser};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tempfile::TempDir;
use tokio::signal::unix::{SignalKind, signal};

/// Runs real Basalt processes under faults, and checks what their clients saw.
#[derive(Parser)]
#[command(name = "cargo chaos")]
struct Options {
    /// Picks the workload and the faults. Real processes do not replay exactly
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u64).range(1..=86_400))]
    duration: u64,
    #[arg(long, value_name = "COUNT", default_value_t = 5, value_parser = value_parser!(u8).range(1..=50))]
    nodes: u8,
    /// The basalt binary [default: a release build of this source]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Where to make the folder of logs that a failed run leaves [default: the temporary folder]
    #[arg(long, value_name = "DIR")]
    logs: Option<PathBuf>,
    /// Write the histories of busy rows to this file, for tests/porcupine
    #[arg(long, value_name = "FILE")]
    histories: Option<PathBuf>,
    /// Instead, time failover, a rolling restart, and nodes with 10,000 idle regions
    #[arg(long, conflicts_with_all = ["seed", "duration", "nodes", "logs", "histories"])]
    timings: bool,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let options = Options::parse();
    let result = run(&options).await;
    match &result {
        Ok(()) if options.timings => {}
        Err(error) if options.timings => eprintln!("{error:#}"),
        Ok(()) => println!("seed {} ok", options.seed),
        Err(error) => println!("{error:#}\nseed {} FAILED", options.seed),
    }
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn run(options: &Options) -> Result<()> {
    let &Options { seed, duration, nodes, .. } = options;
    let binary = options.binary.clone().map_or_else(build, Ok)?;
    if options.timings {
        return print_timings(&binary).await;
    }
    // Each connection takes three descriptors, and they pile up behind a cut.
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let parent = options.logs.clone().unwrap_or_else(std::env::temp_dir);
    std::fs::create_dir_all(&parent)
        .with_context(|| format!("cannot make {}", parent.display()))?;
    let logs = TempDir::with_prefix_in(format!("basalt-chaos-{seed}-"), parent)?;
    eprintln!("the logs are in {}, and stay there if the run fails", logs.path().display());
    let storm = Storm {
        binary,
        seed,
        node_count: nodes.into(),
        duration: Duration::from_secs(duration),
        logs: logs.path().to_owned(),
        histories: options.histories.clone(),
    };
    let mut tally = Tally::default();
    // Dropping the run kills its nodes and removes their data.
    let result = tokio::select! {
        biased;
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
        result = storm.run(&mut tally) => result,
    };
    println!("{tally}");
    let checked =
        result.map_err(|error| anyhow!("{error:#}\nthe logs are in {}", logs.keep().display()))?;
    println!("{nodes} nodes, {duration} s of faults, {checked} operations checked");
    Ok(())
}

/// Builds into the target folder that holds this program.
fn build() -> Result<PathBuf> {
    let arguments = ["build", "--release", "--package", "basaltdb"];
    ensure!(Command::new(env!("CARGO")).args(arguments).status()?.success(), "the build failed");
    Ok(std::env::current_exe()?.with_file_name("../release/basalt"))
}
