//! Adds up the verdicts of a sweep, and says what they come to.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::meter::roughly;
use super::progress::Entry;

const LISTED_FAILURES_MAX: usize = 20;

#[derive(Default)]
struct Reach {
    times: u64,
    seeds: u64,
}

#[derive(Default)]
pub struct Tally {
    passed: BTreeSet<u64>,
    /// The seeds that passed, by the hash of the build that ran them, oldest build first.
    builds: Vec<(String, BTreeSet<u64>)>,
    /// The latest reason of every seed that has failed, even if it has passed since.
    failures: BTreeMap<u64, String>,
    /// The probes of the present build. An older one's count only under the same name.
    probes: BTreeMap<String, Reach>,
    run_count: u64,
    operation_count: u64,
    simulated_time: Duration,
    wall_time: Duration,
}

impl Tally {
    pub fn new(probes: &[String]) -> Self {
        let probes = probes.iter().map(|name| (name.clone(), Reach::default())).collect();
        Self { probes, ..Self::default() }
    }

    pub fn add(&mut self, build: &str, Entry { seed, wall_time, outcome }: Entry) {
        // Files that were joined may hold a seed twice.
        if outcome.is_ok() && !self.passed.insert(seed) {
            return;
        }
        self.run_count += 1;
        self.wall_time += wall_time;
        let pass = match outcome {
            Ok(pass) => pass,
            Err(failure) => return drop(self.failures.insert(seed, failure.headline().into())),
        };
        match self.builds.iter_mut().find(|(hash, _)| hash == build) {
            Some((_, seeds)) => drop(seeds.insert(seed)),
            None => self.builds.push((build.into(), [seed].into())),
        }
        self.operation_count += pass.operation_count;
        self.simulated_time += pass.simulated_time;
        for (name, count) in pass.probes {
            if let Some(reach) = self.probes.get_mut(&name) {
                reach.times += count;
                reach.seeds += 1;
            }
        }
    }

    pub fn passed(&self) -> &BTreeSet<u64> {
        &self.passed
    }

    /// The seeds that have failed and not passed since, with their reasons.
    pub fn failed(&self) -> impl Iterator<Item = (&u64, &String)> {
        self.failures.iter().filter(|(seed, _)| !self.passed.contains(seed))
    }

    pub fn unreached_probes(&self) -> impl Iterator<Item = &String> {
        self.probes.iter().filter(|(_, reach)| reach.seeds == 0).map(|(name, _)| name)
    }

    pub fn print_probes(&self) {
        println!("{:>12} {:>8}  probe", "times", "seeds");
        for (name, Reach { times, seeds }) in self.probes.iter().filter(|(_, it)| it.seeds > 0) {
            println!("{times:>12} {seeds:>8}  {name}");
        }
        self.unreached_probes().for_each(|name| println!("never reached: {name}"));
    }

    pub fn print_figures(&self) {
        let (reached, all) =
            (self.probes.len() - self.unreached_probes().count(), self.probes.len());
        println!("{reached} of {all} probes reached");
        let mean = self.operation_count / self.passed.len().max(1) as u64;
        println!("{} operations checked, {mean} a seed", self.operation_count);
        let seconds = self.wall_time.as_secs_f64().max(1e-3);
        println!(
            "{:.0} seeds an hour and {:.1} simulated seconds a wall second, over {}",
            self.run_count as f64 * 3600.0 / seconds,
            self.simulated_time.as_secs_f64() / seconds,
            roughly(seconds),
        );
    }

    pub fn print_builds(&self, present: &str) {
        for (hash, seeds) in &self.builds {
            let which = if hash == present { "the present build" } else { "the earlier build" };
            if let (Some(first), Some(last)) = (seeds.first(), seeds.last()) {
                println!("{} passed on {which} {hash}, from seed {first} to {last}", seeds.len());
            }
        }
        if self.builds.iter().all(|(hash, _)| hash != present) {
            println!("0 passed on the present build {present}");
        }
        // Other code gives a seed another run, so its passing does not show that the bug is gone.
        for (seed, reason) in self.failures.iter().filter(|(seed, _)| self.passed.contains(seed)) {
            println!("passed only when run again: seed {seed}, after {reason}");
        }
    }

    pub fn print_failures(&self) {
        for (seed, reason) in self.failed().take(LISTED_FAILURES_MAX) {
            println!("failed: seed {seed}, {reason}");
        }
        if let unlisted @ 1.. = self.failed().count().saturating_sub(LISTED_FAILURES_MAX) {
            println!("failed: {unlisted} more");
        }
    }
}
