//! The file that lets a sweep resume. It is text, and only ever appended to:
//!
//! ```text
//! build HASH ["a probe","another","a third"]
//! SEED WALL_MS ok DIGEST OPERATIONS SIMULATED_MS 12,,3
//! SEED WALL_MS FAILED REASON
//! ```
//!
//! Each part of a sweep opens with a `build` line. It gives the hash of the program, and names the
//! probes that the part's seeds count, in order and with zeros left empty. A line counts only once
//! its newline is written, so a sweep may be killed at any instant.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;
use std::time::Duration;

use xxhash_rust::xxh3::xxh3_64;

use super::children;
use super::seed::{Outcome, Pass};

const BUILD: &str = "build ";

/// One verdict of a sweep.
pub struct Entry {
    pub seed: u64,
    /// Since the verdict before it, so that these add up to the time that the sweep has run.
    pub wall_time: Duration,
    pub outcome: Outcome,
}

#[derive(Default)]
struct Build {
    hash: String,
    probes: Vec<String>,
}

pub struct ProgressFile {
    file: File,
    build: Build,
}

impl ProgressFile {
    /// Gives `recall` each saved verdict with the hash of its build, then starts a new part.
    pub fn resume(
        path: &Path,
        probes: Vec<String>,
        recall: impl FnMut(&str, Entry),
    ) -> io::Result<Self> {
        let mut file = File::options().create(true).read(true).append(true).open(path)?;
        file.try_lock().map_err(|error| match error {
            fs::TryLockError::WouldBlock => io::Error::other("another sweep is using it"),
            fs::TryLockError::Error(error) => error,
        })?;
        file.set_len(read(&file, recall)?)?;
        let hash = format!("{:016x}", xxh3_64(&fs::read(children::own_program()?)?));
        file.write_all(format!("{BUILD}{hash} {}\n", serde_json::to_string(&probes)?).as_bytes())?;
        Ok(Self { file, build: Build { hash, probes } })
    }

    pub fn present_build(&self) -> &str {
        &self.build.hash
    }

    pub fn append(&mut self, entry: &Entry) -> io::Result<()> {
        let verdict = match &entry.outcome {
            Ok(Pass { digest, operation_count, simulated_time, probes, .. }) => {
                let count = |name| probes.get(name).map(u64::to_string).unwrap_or_default();
                let counts = self.build.probes.iter().map(count).collect::<Vec<_>>().join(",");
                let simulated_ms = simulated_time.as_millis();
                format!("ok {digest:016x} {operation_count} {simulated_ms} {counts}")
            }
            Err(failure) => format!("FAILED {}", failure.headline()),
        };
        let line = format!("{} {} {verdict}\n", entry.seed, entry.wall_time.as_millis());
        self.file.write_all(line.as_bytes())
    }
}

/// Returns the length of the whole lines.
fn read(file: &File, mut recall: impl FnMut(&str, Entry)) -> io::Result<u64> {
    let (mut reader, mut bytes, mut length) = (BufReader::new(file), Vec::new(), 0);
    let mut build = Build::default();
    for number in 1.. {
        bytes.clear();
        reader.read_until(b'\n', &mut bytes)?;
        let text = String::from_utf8_lossy(&bytes);
        let invalid = || io::Error::other(format!("line {number} is not that of a progress file"));
        // Some other file, given by mistake, must not be cut or added to.
        if number == 1 && !text.starts_with(BUILD) && !BUILD.starts_with(&*text) {
            return Err(invalid());
        }
        let Some(line) = text.strip_suffix('\n') else { break };
        match line.strip_prefix(BUILD) {
            Some(rest) => build = parse_build(rest).ok_or_else(invalid)?,
            None => recall(&build.hash, parse_entry(line, &build.probes).ok_or_else(invalid)?),
        }
        length += bytes.len() as u64;
    }
    Ok(length)
}

fn parse_build(text: &str) -> Option<Build> {
    let (hash, probes) = text.split_once(' ')?;
    Some(Build { hash: hash.into(), probes: serde_json::from_str(probes).ok()? })
}

fn parse_entry(line: &str, names: &[String]) -> Option<Entry> {
    let [seed, wall_ms, verdict, rest] = split(line)?;
    let outcome = match verdict {
        "ok" => Ok(parse_pass(rest, names)?),
        "FAILED" => Err(rest.to_owned().into()),
        _ => return None,
    };
    let wall_time = Duration::from_millis(wall_ms.parse().ok()?);
    Some(Entry { seed: seed.parse().ok()?, wall_time, outcome })
}

fn parse_pass(text: &str, names: &[String]) -> Option<Pass> {
    let [digest, operation_count, simulated_ms, counts] = split(text)?;
    if counts.split(',').count() != names.len() {
        return None;
    }
    let reached = names.iter().zip(counts.split(',')).filter(|(_, count)| !count.is_empty());
    let probes = reached.map(|(name, count)| Some((name.clone(), count.parse().ok()?)));
    Some(Pass {
        digest: u64::from_str_radix(digest, 16).ok()?,
        description: String::new(),
        operation_count: operation_count.parse().ok()?,
        simulated_time: Duration::from_millis(simulated_ms.parse().ok()?),
        probes: probes.collect::<Option<_>>()?,
    })
}

fn split<const COUNT: usize>(text: &str) -> Option<[&str; COUNT]> {
    text.splitn(COUNT, ' ').collect::<Vec<_>>().try_into().ok()
}
