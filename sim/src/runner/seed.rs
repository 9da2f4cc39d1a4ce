//! Runs one seed in this process, and turns a panic or an endless run into a failure.

use std::collections::BTreeMap;
use std::sync::mpsc;
use std::time::Duration;
use std::{panic, thread};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::failure::Failure;
use crate::run::{self, Summary};
use crate::scenario::Scenario;

/// A seed takes about a second. One that takes this long is spinning.
const WALL_TIME_MAX: Duration = Duration::from_secs(300);
const STACK_BYTES: usize = 16 << 20;

/// Later panics are mostly the first one's consequences.
static FIRST_PANIC: Mutex<Option<Failure>> = Mutex::new(None);

/// All that decides a run, besides the code.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub seed: u64,
    pub scenario: Scenario,
}

/// What a seed that passed has done.
#[derive(Serialize, Deserialize)]
pub struct Pass {
    pub digest: u64,
    pub description: String,
    pub operation_count: u64,
    pub simulated_time: Duration,
    pub probes: BTreeMap<String, u64>,
}

pub type Outcome = Result<Pass, Failure>;

impl From<Summary> for Pass {
    fn from(summary: Summary) -> Self {
        Self {
            digest: summary.digest,
            description: summary.description,
            operation_count: summary.operation_count as u64,
            simulated_time: summary.simulated_time,
            probes: summary.probes.into_iter().map(|(name, count)| (name.into(), count)).collect(),
        }
    }
}

impl Job {
    /// At most once in a process: a run that spins cannot be stopped, except by exiting.
    pub fn run(self) -> Outcome {
        note_panics();
        let (sender, outcome) = mpsc::channel();
        let simulate = move || drop(sender.send(run::simulate(self.seed, self.scenario)));
        // A used thread would carry its hash maps' keys and other state into the run.
        let thread = thread::Builder::new().name("simulation".into()).stack_size(STACK_BYTES);
        thread.spawn(simulate).expect("a thread can be started");
        let outcome = outcome.recv_timeout(WALL_TIME_MAX);
        match (FIRST_PANIC.lock().take(), outcome) {
            (Some(panic), _) => Err(panic),
            (None, Ok(outcome)) => outcome.map(Pass::from),
            (None, Err(_)) => Err(format!("it did not end within {WALL_TIME_MAX:?}").into()),
        }
    }
}

fn note_panics() {
    let default_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        let place = info.location().map(ToString::to_string).unwrap_or_default();
        let message = info.payload_as_str().unwrap_or("panicked");
        let (headline, rest) = message.split_at(message.find('\n').unwrap_or(message.len()));
        let text = format!("{headline} ({place}){rest}");
        FIRST_PANIC.lock().get_or_insert(Failure { kind: place, text, calls: Vec::new() });
        default_hook(info);
        // Tells the log and the timeline when it was, and on which node.
        tracing::error!(reason = headline, "panicked");
    }));
}

pub fn verdict(seed: u64, outcome: &Outcome) -> String {
    match outcome {
        Ok(pass) => format!("seed {seed} ok digest {:016x}", pass.digest),
        Err(failure) => format!("seed {seed} FAILED {}", failure.headline()),
    }
}
