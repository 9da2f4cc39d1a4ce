//! The `basalt` binary.

// Start-up is outside the simulator: it is what hands a node its real disk and clock.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod local_cluster;
mod options;
mod start;

use std::io::IsTerminal;
use std::process::ExitCode;

use anyhow::Result;
use basaltdb_tools::{bench, check, decommission, shell, status};
use clap::{CommandFactory, FromArgMatches, Parser};
use options::StartOptions;
use tracing_subscriber::EnvFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A wide-column store that replaces Apache HBase.
#[derive(Parser)]
#[command(name = "basalt", version)]
enum Command {
    /// Run a node, or a cluster on this machine
    Start(StartOptions),
    /// Run HBase shell commands
    Shell(shell::Options),
    /// Say what is unhealthy, and what is being done about it
    Status(status::Options),
    /// Compare the replicas of each region, while they serve
    Check(check::Options),
    /// Move everything off a node, and take it out of the cluster
    Decommission(decommission::Options),
    /// Measure throughput and latency
    Bench(bench::Options),
}

fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        ExitCode::FAILURE
    })
}

fn run() -> Result<ExitCode> {
    match parse()? {
        Command::Start(options) => {
            start_logging("info");
            start::run(options).map(|()| ExitCode::SUCCESS)
        }
        Command::Shell(options) => {
            start_logging("error");
            shell::run(options)
        }
        Command::Status(options) => {
            start_logging("error");
            status::run(options)
        }
        Command::Check(options) => {
            start_logging("error");
            check::run(options)
        }
        Command::Decommission(options) => {
            start_logging("error");
            decommission::run(options)
        }
        Command::Bench(options) => {
            start_logging("warn");
            bench::run(options)
        }
    }
}

/// A configuration file supplies defaults, so flags and variables both outrank it.
fn parse() -> Result<Command> {
    let command = Command::parse();
    let Command::Start(StartOptions { config: Some(path), .. }) = &command else {
        return Ok(command);
    };
    let parser = Command::command();
    let start = parser.find_subcommand("start").expect("it was just parsed").clone();
    let start = options::with_defaults_from(path, start)?;
    Ok(Command::from_arg_matches(&parser.mut_subcommand("start", |_| start).get_matches())?)
}

fn start_logging(default_filter: &str) {
    let filter =
        EnvFilter::try_from_env("BASALT_LOG").unwrap_or_else(|_| EnvFilter::new(default_filter));
    let logger = tracing_subscriber::fmt().with_env_filter(filter).with_target(false);
    logger.with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal()).init();
}
