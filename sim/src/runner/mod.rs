//! The command line, and all that stands outside a simulation and starts one.

#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod children;
mod meter;
mod options;
mod progress;
mod seed;
mod shrink;
mod sweep;
mod tally;

use std::path::Path;
use std::process::ExitCode;
use std::{fs, io};

use clap::Parser;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;
use tracing_subscriber::prelude::*;

use self::options::Options;
use crate::timeline::{self, Heading, Recorder};

pub fn main() -> ExitCode {
    let options = Options::parse();
    let has_passed = match (options.seed, options.seeds.clone()) {
        (Some(seed), _) => run_one(seed, &options),
        (None, Some(seeds)) => sweep::run(seeds, &options),
        (None, None) => children::serve().map(|()| true),
    };
    let has_passed = has_passed.inspect_err(|error| eprintln!("error: {error}"));
    if matches!(has_passed, Ok(true)) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

struct SimulatedTime;

impl FormatTime for SimulatedTime {
    fn format_time(&self, writer: &mut Writer<'_>) -> std::fmt::Result {
        let elapsed = madsim::time::TimeHandle::try_current().map(|time| time.elapsed());
        write!(writer, "{:9.4}", elapsed.unwrap_or_default().as_secs_f64())
    }
}

/// Runs in this process, where a debugger or a profiler can follow it. The verdict comes last.
fn run_one(seed: u64, options: &Options) -> io::Result<bool> {
    let job = options.job(seed);
    if let Some(path) = &options.shrink {
        return shrink::run(job, path, options);
    }
    let recorder = Recorder::default();
    let logger = options.log.as_ref().map(|filter| {
        let logger = tracing_subscriber::fmt::layer().with_timer(SimulatedTime).with_ansi(false);
        logger.with_target(false).with_writer(io::stderr).with_filter(EnvFilter::new(filter))
    });
    if logger.is_some() || options.timeline.is_some() {
        let recording = options.timeline.as_ref().map(|_| recorder.layer());
        tracing_subscriber::registry().with(logger).with(recording).init();
    }
    let (node_count, outcome) = (job.scenario.node_count, job.run());
    let (verdict, replay_command) = (&seed::verdict(seed, &outcome), &options.replay_command(seed));
    match &outcome {
        Ok(pass) => {
            println!("{}", pass.description);
            pass.probes.iter().for_each(|(name, count)| println!("{count:>10}  {name}"));
        }
        Err(failure) => {
            failure.evidence().inspect(|evidence| println!("{evidence}"));
            print!("{}", options::next_steps(replay_command));
        }
    }
    println!("{verdict}");
    if let Some(path) = &options.timeline {
        let outcome = outcome.as_ref().map(|pass| pass.description.as_str());
        let page =
            timeline::draw(&recorder, node_count, &Heading { verdict, replay_command, outcome });
        fs::write(path, page).map_err(about(path))?;
    }
    Ok(outcome.is_ok())
}

/// Names the file in an error about it.
fn about(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.display()))
}
