//! The command line: runs seeds side by side, each on a thread of its own, and reports them.

// The runner is outside the simulation. It is what starts one.
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::process::ExitCode;
use std::sync::mpsc;
use std::time::{Duration, Instant};
use std::{panic, thread};

use clap::Parser;
use parking_lot::Mutex;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::format::Writer;
use tracing_subscriber::fmt::time::FormatTime;

use crate::run::{self, Summary};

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
    let (default_hook, is_alone) = (panic::take_hook(), options.seed.is_some());
    panic::set_hook(Box::new(move |info| {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        let reason = format!("{} ({place})", info.payload_as_str().unwrap_or("panicked"));
        FIRST_PANIC.set(FIRST_PANIC.take().or(Some(reason)));
        if is_alone {
            default_hook(info);
        }
    }));
    let has_passed = match (options.seed, options.seeds.clone()) {
        (Some(seed), _) => report(seed, &run_isolated(seed), true),
        (None, seeds) => sweep(seeds.expect("one of the two is required"), &options),
    };
    if has_passed { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// A fresh thread, because a used one would carry its hash maps' keys and other state into the run.
fn run_isolated(seed: u64) -> Result<Summary, String> {
    let (sender, result) = mpsc::channel();
    let simulate = move || {
        let result = panic::catch_unwind(|| run::simulate(seed));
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
            println!("seed {seed} ok digest {:016x}", summary.digest);
        }
        Err(reason) => {
            let (headline, evidence) = reason.split_once('\n').unwrap_or((reason, ""));
            if in_full && !evidence.is_empty() {
                println!("{evidence}");
            }
            println!("replay with: cargo sim --seed {seed}");
            println!("seed {seed} FAILED {headline}");
        }
    }
    result.is_ok()
}

fn print_probes(probes: &BTreeMap<&'static str, u64>) {
    probes.iter().for_each(|(name, count)| println!("{count:>10}  {name}"));
}

fn sweep(seeds: Range<u64>, options: &Options) -> bool {
    let jobs = options.jobs.or(thread::available_parallelism().ok()).map_or(1, usize::from);
    let (started, remaining, (sender, results)) =
        (Instant::now(), Mutex::new(seeds), mpsc::channel());
    let (mut run_count, mut failed, mut total) = (0, Vec::new(), Summary::default());
    thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, jobs) {
            let take_seed = || remaining.lock().next();
            scope.spawn(move || {
                std::iter::from_fn(take_seed)
                    .for_each(|seed| drop(sender.send((seed, run_isolated(seed)))))
            });
        }
        for (seed, result) in results {
            run_count += 1;
            report(seed, &result, false);
            let Ok(summary) = result else {
                failed.push(seed);
                if options.stop_at_failure {
                    *remaining.lock() = 0..0;
                }
                continue;
            };
            total.call_count += summary.call_count;
            total.simulated_time += summary.simulated_time;
            summary
                .probes
                .into_iter()
                .for_each(|(name, count)| *total.probes.entry(name).or_default() += count);
        }
    });
    print_probes(&total.probes);
    failed.sort_unstable();
    let (seconds, simulated) =
        (started.elapsed().as_secs_f64(), total.simulated_time.as_secs_f64());
    println!(
        "{} calls checked and {simulated:.0} s simulated, in {seconds:.0} s",
        total.call_count
    );
    println!("{run_count} seeds, {} failed {failed:?}", failed.len());
    failed.is_empty()
}
