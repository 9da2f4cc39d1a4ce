//! `cargo chaos`.

// This crate never runs in the simulator.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use basaltdb_chaos::weather_storm;
use clap::{Parser, value_parser};
use tokio::signal::unix::{SignalKind, signal};

/// Runs real Basalt processes under kills, pauses and partitions, and checks what their clients saw.
#[derive(Parser)]
#[command(name = "cargo chaos")]
struct Options {
    /// Picks the workload and the faults. Real processes do not replay exactly
    #[arg(long, value_name = "N")]
    seed: u64,
    #[arg(long, value_name = "SECONDS", value_parser = value_parser!(u64).range(1..=86_400))]
    duration: u64,
    #[arg(long, value_name = "COUNT", default_value_t = 5, value_parser = value_parser!(u8).range(1..=50))]
    nodes: u8,
    /// The basalt binary [default: a release build of this source]
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

#[tokio::main]
async fn main() -> ExitCode {
    let options = Options::parse();
    let result = run(&options).await;
    match &result {
        Ok(()) => println!("seed {} ok", options.seed),
        Err(error) => println!("{error:#}\nseed {} FAILED", options.seed),
    }
    if result.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

async fn run(options: &Options) -> Result<()> {
    let binary = options.binary.clone().map_or_else(build, Ok)?;
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let duration = Duration::from_secs(options.duration);
    // Dropping the run kills its nodes and removes their folders.
    let (report, step_count) = tokio::select! {
        biased;
        _ = interrupt.recv() => bail!("interrupted"),
        _ = terminate.recv() => bail!("terminated"),
        ended = weather_storm(&binary, options.seed, options.nodes.into(), duration) => ended?,
    };
    println!("{} nodes, {step_count} fault steps: {report}", options.nodes);
    Ok(())
}

/// Builds into the target folder that holds this program.
fn build() -> Result<PathBuf> {
    let arguments = ["build", "--release", "--package", "basaltdb"];
    ensure!(Command::new(env!("CARGO")).args(arguments).status()?.success(), "the build failed");
    Ok(std::env::current_exe()?.with_file_name("../release/basalt"))
}
