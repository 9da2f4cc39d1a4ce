//! Runs a range of seeds, and judges the range as a whole.

use std::io;
use std::ops::{ControlFlow, Range};
use std::time::{Duration, Instant};

use basaltdb_runtime::probe;

use super::meter::{Meter, roughly};
use super::options::{Options, next_steps};
use super::progress::{Entry, ProgressFile};
use super::seed::{Outcome, verdict};
use super::tally::Tally;
use super::{about, children};

/// A sweep of this many seeds must reach every probe. A shorter one may miss a rare state by chance.
const SEEDS_TO_REACH_EVERY_PROBE: u64 = 2000;
const RUNS_DIFFER: &str = "Determinism";

/// Returns whether the sweep passed.
pub fn run(seeds: Range<u64>, options: &Options) -> io::Result<bool> {
    let probes: Vec<String> = probe::names().into_iter().map(String::from).collect();
    let mut tally = Tally::new(&probes);
    let recall = |build: &str, entry: Entry| {
        if seeds.contains(&entry.seed) {
            tally.add(build, entry);
        }
    };
    let resume = |path| ProgressFile::resume(path, probes, recall).map_err(about(path));
    let mut progress = options.progress.as_deref().map(resume).transpose()?;
    let build = progress.as_ref().map(|file| file.present_build().to_owned());

    let (passed_before, seed_count) = (tally.passed().clone(), seeds.end - seeds.start);
    let mut pace = Pace::new(seed_count, passed_before.len() as u64);
    let (mut meter, mut recheck_count) = (Meter::new(), 0);
    let to_run = seeds.filter(|seed| !passed_before.contains(seed));
    let work = |&seed: &u64| run_seed(seed, options);
    children::side_by_side(options.jobs(), to_run, work, |seed, outcome| {
        let entry = Entry { seed, wall_time: pace.count(&outcome), outcome };
        progress.iter_mut().try_for_each(|file| file.append(&entry))?;
        meter.hide();
        println!("{}", verdict(seed, &entry.outcome));
        meter.show(&pace.describe());
        recheck_count += u64::from(entry.outcome.is_ok() && is_rechecked(seed, options.recheck));
        tally.add(build.as_deref().unwrap_or_default(), entry);
        let stops = options.stop_at_failure && pace.failed_count > 0;
        Ok(if stops { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
    })?;
    drop(meter);

    if options.scenario.is_none() {
        tally.print_probes();
    }
    tally.print_figures();
    build.inspect(|build| tally.print_builds(build));
    if options.recheck > 0 {
        println!("{recheck_count} seeds gave the same digest twice");
    }
    Ok(conclude(&tally, seed_count, options))
}

/// Prints the sweep's own verdict, and returns whether it passed.
fn conclude(tally: &Tally, seed_count: u64, options: &Options) -> bool {
    tally.print_failures();
    if let Some((&seed, reason)) = tally.failed().next() {
        let replay = options.replay_command(seed);
        match reason.starts_with(RUNS_DIFFER) {
            true => {
                println!("to see where two runs part, compare the logs of:\n  {replay} --log debug")
            }
            false => print!("{}", next_steps(&replay)),
        }
    }
    let (passed, failed) = (tally.passed().len() as u64, tally.failed().count());
    let must_reach_all = passed >= SEEDS_TO_REACH_EVERY_PROBE && options.scenario.is_none();
    let unreached = if must_reach_all { tally.unreached_probes().count() } else { 0 };
    let has_passed = passed == seed_count && unreached == 0;
    let word = if has_passed { "ok" } else { "FAILED" };
    print!("sweep {word}: {passed} of {seed_count} seeds passed, {failed} failed");
    match unreached {
        0 => println!(),
        _ => println!(", {unreached} probes never reached"),
    }
    has_passed
}

/// Picks `percent` of any hundred consecutive seeds, evenly spread.
fn is_rechecked(seed: u64, percent: u64) -> bool {
    seed % 100 * percent % 100 < percent
}

fn run_seed(seed: u64, options: &Options) -> io::Result<Outcome> {
    let job = options.job(seed);
    let first = children::run(&job)?;
    if first.is_err() || !is_rechecked(seed, options.recheck) {
        return Ok(first);
    }
    let [once, again] = [&first, &children::run(&job)?].map(|outcome| verdict(seed, outcome));
    Ok(match once == again {
        true => first,
        false => Err(format!("{RUNS_DIFFER}: one run gave `{once}` and the next `{again}`").into()),
    })
}

/// How this part of the sweep is going.
struct Pace {
    started: Instant,
    /// Whole milliseconds, as the progress file has them, so that no rounding adds up.
    counted_time: Duration,
    seed_count: u64,
    skipped_count: u64,
    run_count: u64,
    failed_count: u64,
}

impl Pace {
    fn new(seed_count: u64, skipped_count: u64) -> Self {
        let (started, counted_time) = (Instant::now(), Duration::ZERO);
        Self { started, counted_time, seed_count, skipped_count, run_count: 0, failed_count: 0 }
    }

    /// Returns the time since the last verdict.
    fn count(&mut self, outcome: &Outcome) -> Duration {
        self.run_count += 1;
        self.failed_count += u64::from(outcome.is_err());
        let elapsed = Duration::from_millis(self.started.elapsed().as_millis() as u64);
        elapsed - std::mem::replace(&mut self.counted_time, elapsed)
    }

    fn describe(&self) -> String {
        let Self { seed_count, failed_count, .. } = self;
        let done = self.skipped_count + self.run_count;
        let seconds_each = self.counted_time.as_secs_f64() / self.run_count as f64;
        let (rate, left) = (3600.0 / seconds_each, (seed_count - done) as f64 * seconds_each);
        let left = roughly(left);
        format!(
            "{done} of {seed_count} seeds, {failed_count} failed, {rate:.0} an hour, {left} left"
        )
    }
}
