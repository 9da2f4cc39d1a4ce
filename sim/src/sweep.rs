//! The command line: runs seeds side by side, each on a thread of its own, and reports them.

// The runner is outside the simulation. It is what starts one.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{fs, panic, thread};

use clap::Parser;
use parking_lot::Mutex;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;

use crate::run::{self, Summary};
use crate::scenario::Scenario;

/// A seed takes well under a second. One that takes this long is spinning.
const WALL_TIME_MAX: Duration = Duration::from_secs(300);
const STACK_BYTES: usize = 16 << 20;

/// Runs Basalt clusters under seeded faults, and checks what their clients saw.
#[derive(Parser)]
#[command(name = "cargo sim")]
struct Options {
    /// Run one seed
    #[arg(long, value_name = "N", required_unless_present = "seeds", conflicts_with = "seeds")]
    seed: Option<u64>,
    /// Run the seeds from A up to but not including B
    #[arg(long, value_name = "A..B", value_parser = parse_range)]
    seeds: Option<Range<u64>>,
    /// Seeds to run at once [default: one for each core]
    #[arg(long, value_name = "COUNT")]
    jobs: Option<std::num::NonZeroUsize>,
    /// Start no more seeds after one has failed
    #[arg(long)]
    stop_at_failure: bool,
    /// Print the nodes' logs, such as `info` or `basaltdb_replication=debug`; it changes no run
    #[arg(long, value_name = "FILTER", requires = "seed")]
    log: Option<String>,
    /// Take the cluster's size and its faults from this file instead of the seed
    #[arg(long, value_name = "FILE", value_parser = read_scenario)]
    scenario: Option<Scenario>,
    /// If the seed fails, find the few faults that it takes, and write them to this file
    #[arg(long, value_name = "FILE", requires = "seed", conflicts_with = "log")]
    shrink: Option<PathBuf>,
    /// Append each seed's verdict to this file, and skip the seeds that have passed in it
    #[arg(long, value_name = "FILE", requires = "seeds")]
    progress: Option<PathBuf>,
}

impl Options {
    fn scenario(&self, seed: u64) -> Scenario {
        self.scenario.clone().unwrap_or_else(|| Scenario::of(seed))
    }
}

fn read_scenario(path: &str) -> Result<Scenario, String> {
    let text = fs::read_to_string(path).map_err(|error| error.to_string())?;
    serde_json::from_str(&text).map_err(|error| error.to_string())
}

fn parse_range(text: &str) -> Result<Range<u64>, &'static str> {
    let range =
        text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range
        .filter(|range| !range.is_empty())
        .ok_or("give two numbers, the second above the first, such as 0..100")
}

thread_local! {
    static FIRST_PANIC: RefCell<Option<String>> = const { RefCell::new(None) };
}

struct SimulatedTime;

impl FormatTime for SimulatedTime {
    fn format_time(&self, writer: &mut Writer<'_>) -> std::fmt::Result {
        let elapsed = madsim::time::TimeHandle::try_current().map(|time| time.elapsed());
        write!(writer, "{:9.4}", elapsed.unwrap_or_default().as_secs_f64())
    }
}

pub fn main() -> ExitCode {
    let options = Options::parse();
    if let Some(filter) = &options.log {
        let logger = tracing_subscriber::fmt()
            .with_env_filter(EnvFilter::new(filter))
            .with_timer(SimulatedTime);
        logger.with_ansi(false).with_target(false).with_writer(std::io::stderr).init();
    }
    let (default_hook, is_alone) =
        (panic::take_hook(), options.seed.is_some() && options.shrink.is_none());
    panic::set_hook(Box::new(move |info| {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        let reason = format!("{} ({place})", info.payload_as_str().unwrap_or("panicked"));
        FIRST_PANIC.set(FIRST_PANIC.take().or(Some(reason)));
        if is_alone {
            default_hook(info);
        }
    }));
    let has_passed = match (options.seed, options.seeds.clone()) {
        (Some(seed), _) => run_alone(seed, &options),
        (None, seeds) => sweep(seeds.expect("one of the two is required"), &options),
    };
    let has_passed = has_passed.inspect_err(|error| eprintln!("error: {error}"));
    if matches!(has_passed, Ok(true)) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn run_alone(seed: u64, options: &Options) -> io::Result<bool> {
    let scenario = options.scenario(seed);
    let result = run_isolated(seed, scenario.clone());
    if let (Some(path), Err(reason)) = (&options.shrink, &result) {
        // A shorter plan makes another run, so only the kind of failure can be asked to stay.
        let kind = |reason: &str| reason.split(':').next().map(str::to_owned);
        let still_fails = |shorter: &Scenario| {
            run_isolated(seed, shorter.clone()).is_err_and(|other| kind(&other) == kind(reason))
        };
        let bug = reason.lines().next().unwrap_or_default().to_owned();
        let shrunk = Scenario { bug, ..scenario.shrink(still_fails) };
        fs::write(path, shrunk.to_text())?;
        print!("{} has the faults that it takes:\n{}", path.display(), shrunk.plan);
    }
    Ok(report(seed, &result, true))
}

/// A fresh thread, because a used one would carry its hash maps' keys and other state into the run.
fn run_isolated(seed: u64, scenario: Scenario) -> Result<Summary, String> {
    let (sender, result) = mpsc::channel();
    let simulate = move || {
        let result = panic::catch_unwind(|| run::simulate(seed, scenario));
        drop(sender.send(result.unwrap_or_else(|_| Err(FIRST_PANIC.take().unwrap_or_default()))));
    };
    thread::Builder::new()
        .stack_size(STACK_BYTES)
        .spawn(simulate)
        .expect("a thread can be started");
    result
        .recv_timeout(WALL_TIME_MAX)
        .unwrap_or_else(|_| Err(format!("it did not end within {WALL_TIME_MAX:?}")))
}

/// Returns whether the seed passed. The seed's own line comes last.
fn report(seed: u64, result: &Result<Summary, String>, in_full: bool) -> bool {
    match result {
        Ok(summary) => {
            if in_full {
                println!("{}", summary.description);
                print_probes(&summary.probes);
            }
        }
        Err(reason) => {
            if let Some((_, evidence)) = reason.split_once('\n').filter(|_| in_full) {
                println!("{evidence}");
            }
            let scenario = std::env::args().skip_while(|it| it != "--scenario").take(2);
            let scenario: String = scenario.map(|word| format!(" {word}")).collect();
            println!("replay with: cargo sim --seed {seed}{scenario}");
        }
    }
    println!("{}", verdict(seed, result));
    result.is_ok()
}

fn verdict(seed: u64, result: &Result<Summary, String>) -> String {
    match result {
        Ok(summary) => format!("seed {seed} ok digest {:016x}", summary.digest),
        Err(reason) => format!("seed {seed} FAILED {}", reason.lines().next().unwrap_or_default()),
    }
}

/// Opens a progress file for appending, and gives the seeds that have passed in it.
fn resume(path: &Path) -> io::Result<(fs::File, BTreeSet<u64>)> {
    let file = fs::File::options().create(true).append(true).open(path)?;
    let passed = |line: &str| line.strip_prefix("seed ")?.split_once(" ok digest ")?.0.parse().ok();
    Ok((file, fs::read_to_string(path)?.lines().filter_map(passed).collect()))
}

fn print_probes(probes: &BTreeMap<&'static str, u64>) {
    probes.iter().for_each(|(name, count)| println!("{count:>10}  {name}"));
}

fn sweep(seeds: Range<u64>, options: &Options) -> io::Result<bool> {
    let jobs = options.jobs.or(thread::available_parallelism().ok()).map_or(1, usize::from);
    let (mut progress, passed) = options.progress.as_deref().map(resume).transpose()?.unzip();
    let passed: BTreeSet<u64> = passed.unwrap_or_default();
    let skipped_count = passed.range(seeds.clone()).count();
    let (started, remaining, (sender, results)) =
        (Instant::now(), Mutex::new(seeds), mpsc::channel());
    let (mut run_count, mut failed, mut total) = (0, Vec::new(), Summary::default());
    thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, jobs) {
            let take_seed = || remaining.lock().find(|seed| !passed.contains(seed));
            let run = move |seed| sender.send((seed, run_isolated(seed, options.scenario(seed))));
            scope.spawn(move || std::iter::from_fn(take_seed).try_for_each(run).is_ok());
        }
        for (seed, result) in results {
            run_count += 1;
            report(seed, &result, false);
            if let Some(file) = &mut progress {
                writeln!(file, "{}", verdict(seed, &result))?;
            }
            match result {
                Ok(summary) => total.add(summary),
                Err(_) => failed.push(seed),
            }
            if options.stop_at_failure && !failed.is_empty() {
                *remaining.lock() = 0..0;
            }
        }
        io::Result::Ok(())
    })?;
    print_probes(&total.probes);
    failed.sort_unstable();
    let (seconds, calls) = (started.elapsed().as_secs_f64(), total.operation_count);
    let speed = total.simulated_time.as_secs_f64() / seconds;
    println!("{calls} calls checked in {seconds:.0} s, at {speed:.0} simulated seconds a second");
    if skipped_count > 0 {
        println!("{skipped_count} seeds had passed before");
    }
    println!("{run_count} seeds, {} failed {failed:?}", failed.len());
    Ok(failed.is_empty())
}
