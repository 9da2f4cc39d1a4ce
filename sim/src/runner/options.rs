//! What `cargo sim` can be asked to do.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, thread};

use clap::{ArgGroup, Parser, value_parser};

use super::seed::Job;
use crate::scenario::Scenario;

/// Runs Basalt clusters under seeded faults, and checks what their clients saw.
#[derive(Parser)]
#[command(name = "cargo sim", bin_name = "cargo sim", group(ArgGroup::new("what").required(true)))]
pub struct Options {
    /// Run one seed
    #[arg(long, value_name = "N", group = "what")]
    pub seed: Option<u64>,
    /// Run the seeds from A up to but not including B
    #[arg(long, value_name = "A..B", value_parser = parse_range, group = "what")]
    pub seeds: Option<Range<u64>>,
    /// Run the job on standard input, for a parent process
    #[arg(long, hide = true, group = "what")]
    child: bool,
    /// Take the cluster's size and its faults from this file instead of the seed
    #[arg(long, value_name = "FILE", value_parser = read_scenario)]
    pub scenario: Option<(PathBuf, Scenario)>,
    /// Seeds to run at once [default: one for each core]
    #[arg(long, value_name = "COUNT")]
    jobs: Option<NonZeroUsize>,

    /// Print the nodes' logs, such as `info` or `basaltdb_replication=debug`; it changes no run
    #[arg(long, value_name = "FILTER", conflicts_with = "seeds", help_heading = "One seed")]
    pub log: Option<String>,
    /// Draw the nodes, faults, leaders, splits and offending calls as a web page; it changes no run
    #[arg(long, value_name = "FILE", conflicts_with = "seeds", help_heading = "One seed")]
    pub timeline: Option<PathBuf>,
    /// If the seed fails, find the few faults that it takes, and write them to this file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["seeds", "log", "timeline"], help_heading = "One seed")]
    pub shrink: Option<PathBuf>,
    /// Start no more runs for `--shrink` after this long
    #[arg(long, value_name = "SECONDS", default_value_t = 300, requires = "shrink")]
    #[arg(help_heading = "One seed")]
    pub shrink_seconds: u32,

    /// Start no more seeds after one has failed
    #[arg(long, conflicts_with = "seed", help_heading = "Sweeps")]
    pub stop_at_failure: bool,
    /// Save each verdict in this file, and skip the seeds that have passed in it
    #[arg(long, value_name = "FILE", conflicts_with_all = ["seed", "scenario"], help_heading = "Sweeps")]
    pub progress: Option<PathBuf>,
    /// Run this share of the seeds twice, and fail those whose two runs differ
    #[arg(long, value_name = "PERCENT", default_value_t = 0, value_parser = value_parser!(u64).range(..=100))]
    #[arg(conflicts_with = "seed", help_heading = "Sweeps")]
    pub recheck: u64,
}

impl Options {
    pub fn job(&self, seed: u64) -> Job {
        let given = self.scenario.as_ref().map(|(_, scenario)| scenario.clone());
        Job { seed, scenario: given.unwrap_or_else(|| Scenario::of(seed)) }
    }

    pub fn jobs(&self) -> usize {
        self.jobs.or(thread::available_parallelism().ok()).map_or(1, usize::from)
    }

    pub fn replay_command(&self, seed: u64) -> String {
        replay_command(seed, self.scenario.as_ref().map(|(path, _)| path.as_path()))
    }
}

pub fn replay_command(seed: u64, scenario: Option<&Path>) -> String {
    let scenario = scenario.map(|path| format!(" --scenario {}", path.display()));
    format!("cargo sim --seed {seed}{}", scenario.unwrap_or_default())
}

/// The commands that lead from a failure to its cause.
pub fn next_steps(replay: &str) -> String {
    format!(
        "to find the cause:\n  \
         {replay} --timeline bug.html  # what happened, as a web page\n  \
         {replay} --shrink bug.json    # the few faults that it takes\n  \
         {replay} --log info           # the nodes' logs\n"
    )
}

fn read_scenario(path: &str) -> Result<(PathBuf, Scenario), String> {
    let text = fs::read_to_string(path).map_err(|error| error.to_string())?;
    Ok((path.into(), Scenario::from_text(&text)?))
}

fn parse_range(text: &str) -> Result<Range<u64>, &'static str> {
    let range =
        text.split_once("..").and_then(|(start, end)| Some(start.parse().ok()?..end.parse().ok()?));
    range
        .filter(|range| !range.is_empty())
        .ok_or("give two numbers, the second above the first, such as 0..100")
}
