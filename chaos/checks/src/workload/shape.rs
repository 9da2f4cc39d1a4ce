//! What a seed decides before a run begins: tables, clients, mixes and pace.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use basaltdb_model::{FamilySchema, TableName, TableSchema};
use bytes::Bytes;

use super::chain;
use super::keys::random_key;
use crate::dice::{Dice, Mix};
use crate::history::row::FAMILIES;
use crate::history::table_name;

/// How hard a workload drives the cluster. The seed picks from each range.
#[derive(Debug, Clone)]
pub struct Scale {
    /// Of all clients together, if the cluster keeps up.
    pub calls_per_second: f64,
    /// A run with fewer answers fails.
    pub answered_min: usize,
    /// The longest padding of a value. A write-once row holds four values.
    pub padding_bytes_max: RangeInclusive<usize>,
    /// The mean time between splits on command.
    pub split_interval_ms: RangeInclusive<usize>,
    /// How fast the linked lists grow.
    pub chain_rows_per_second: f64,
    /// The mean time between the calls that are put to the reference model.
    pub modelled_interval_ms: RangeInclusive<usize>,
    /// No client gives up on a call sooner than this.
    pub patience_min: Duration,
}

impl Scale {
    /// Over 2,000 checked operations in `duration`, and some 50 to 700 KiB of data.
    pub fn simulated(duration: Duration) -> Self {
        Self {
            calls_per_second: 1150.0 / duration.as_secs_f64(),
            answered_min: 100,
            padding_bytes_max: 16..=1024,
            split_interval_ms: 1000..=16_000,
            chain_rows_per_second: 200.0 / duration.as_secs_f64(),
            modelled_interval_ms: 8..=63,
            patience_min: Duration::ZERO,
        }
    }

    /// For some seconds of hard work on real processes.
    pub fn real() -> Self {
        Self {
            calls_per_second: 2000.0,
            answered_min: 2000,
            padding_bytes_max: 512..=2047,
            split_interval_ms: 250..=1000,
            chain_rows_per_second: 100.0,
            modelled_interval_ms: 4..=40,
            patience_min: Duration::ZERO,
        }
    }

    /// For minutes on real processes, in which the data grows by some megabytes.
    pub fn steady() -> Self {
        Self {
            calls_per_second: 700.0,
            answered_min: 500,
            padding_bytes_max: 64..=511,
            split_interval_ms: 2000..=8000,
            chain_rows_per_second: 10.0,
            modelled_interval_ms: 16..=63,
            patience_min: Duration::ZERO,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// Reads and writes the hot rows.
    Worker,
    /// Only reads, and patiently. It stays with a deposed leader or a split parent for as long as
    /// that answers, while the workers write elsewhere.
    Watcher,
    /// Writes each of ever more rows once, so that regions grow and a single lost row shows.
    Filler,
    /// Writes a row wherever it is taken soonest, and reads it at once through another connection,
    /// which may still lead to a deposed leader.
    Hunter,
    /// Splits, alters, flushes and compacts the main tables, and checks that their regions tile.
    Splitter,
    /// Takes side tables through their life cycle.
    TableKeeper,
    /// Uses the whole data model on a table of its own, alters it, and knows every answer.
    CellChecker,
    /// Writes short-lived cells to a table of its own, and sees that they go and stay gone.
    ExpiryWatcher,
    /// Grows linked lists in a table of its own, and walks them.
    ChainGrower,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Patience {
    /// For one attempt, after which the client looks for the leader and tries again.
    pub attempt: Duration,
    pub call: Duration,
}

impl Patience {
    /// Outlasts an election or two.
    pub const STEADY: Self =
        Self { attempt: Duration::from_secs(3), call: Duration::from_secs(15) };
    /// Outlasts any fault, so that the outcome of a call is all but always known.
    const UNTIRING: Self = Self { attempt: Duration::from_secs(1), call: Duration::from_secs(60) };
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Profile {
    pub role: Role,
    pub patience: Patience,
    /// The mean time between its calls.
    pub think_time: Duration,
    /// The chance, before a call, of starting over as a new client that has cached nothing.
    pub amnesia: f64,
}

impl Profile {
    /// Works before and after the faults, so a call that it gives up on breaks liveness.
    pub const OPERATOR: Self = Self {
        role: Role::Worker,
        patience: Patience { attempt: Duration::from_secs(3), call: Duration::from_secs(60) },
        think_time: Duration::from_millis(200),
        amnesia: 0.0,
    };
}

#[derive(Debug, Clone, Copy)]
pub(super) enum ReadKind {
    Get,
    PartialGet,
    Scan,
    ReversedScan,
}

#[derive(Debug, Clone, Copy)]
pub(super) enum WriteKind {
    Put,
    DeleteRow,
    DeleteFamily,
    DeleteColumn,
    Increment,
    Append,
    CheckAndMutate,
    /// A put and a delete in one atomic step.
    MutateRow,
}

const READS: [(ReadKind, usize); 4] = [
    (ReadKind::Get, 12),
    (ReadKind::PartialGet, 2),
    (ReadKind::Scan, 2),
    (ReadKind::ReversedScan, 1),
];
const WRITES: [(WriteKind, usize); 8] = [
    (WriteKind::Put, 8),
    (WriteKind::DeleteRow, 1),
    (WriteKind::DeleteFamily, 1),
    (WriteKind::DeleteColumn, 1),
    (WriteKind::Increment, 6),
    (WriteKind::Append, 3),
    (WriteKind::CheckAndMutate, 4),
    (WriteKind::MutateRow, 2),
];

#[derive(Debug)]
pub(super) struct TableShape {
    pub schema: TableSchema,
    pub split_keys: Vec<Bytes>,
}

impl TableShape {
    pub fn new(name: TableName, dice: &mut Dice) -> Self {
        let versions = |name| FamilySchema::new(name).with("VERSIONS", dice.pick(&[1, 1, 3]));
        let schema = TableSchema::new(name, FAMILIES.map(versions));
        let split_count = *dice.pick(&[0, 0, 1, 2, 5]);
        let split_keys: BTreeSet<_> = (0..split_count).map(|_| random_key(dice)).collect();
        Self { schema, split_keys: Vec::from_iter(split_keys) }
    }
}

/// No two rounds share a name, so a call that arrives a round late finds no table.
pub(super) fn name_in_round(name: impl Display, round: usize) -> TableName {
    let name = if round == 0 { name.to_string() } else { format!("{name}.{round}") };
    name.parse().expect("the workload's table names are legal")
}

#[derive(Debug)]
pub(super) struct Shape {
    pub tables: Vec<TableShape>,
    pub clients: Vec<Profile>,
    pub hot_row_count: usize,
    pub reads: Mix<ReadKind>,
    pub writes: Mix<WriteKind>,
    /// Of a worker's calls.
    pub write_share: f64,
    pub batch_share: f64,
    pub padding_bytes_max: usize,
    /// If set, clients wake only at multiples of it, so that their calls collide.
    pub beat: Option<Duration>,
}

impl Shape {
    pub fn new(seed: u64, round: usize, scale: &Scale) -> Self {
        let dice = &mut Dice::new(seed, "shape");
        let table_count = *dice.pick(&[1, 1, 2]);
        Self {
            tables: (0..table_count)
                .map(|table| TableShape::new(name_in_round(table_name(table), round), dice))
                .collect(),
            clients: profiles(scale, dice),
            hot_row_count: dice.magnitude(1..=31),
            reads: dice.swarm(&READS),
            writes: dice.swarm(&WRITES),
            write_share: *dice.pick(&[0.4, 0.7, 0.9]),
            batch_share: *dice.pick(&[0.0, 0.03, 0.2]),
            padding_bytes_max: dice.magnitude(scale.padding_bytes_max.clone()),
            beat: dice.chance(0.7).then(|| {
                Duration::from_secs_f64(dice.magnitude(2..=31) as f64 / scale.calls_per_second)
            }),
        }
    }
}

fn profiles(scale: &Scale, dice: &mut Dice) -> Vec<Profile> {
    let (worker_count, watcher_count) = (dice.within(3..=8), dice.within(1..=3));
    let think_time = |client_count: usize, share: f64| {
        Duration::from_secs_f64(client_count as f64 / (share * scale.calls_per_second))
    };
    let steady =
        |role, think_time| Profile { role, patience: Patience::STEADY, think_time, amnesia: 0.0 };
    let mut clients = Vec::new();
    for worker in 0..worker_count {
        // The first two always retry early and often: they reach a new leader while the old one
        // still lives, and send again what the cluster has already applied.
        let attempt = dice.millis(if worker < 2 { 64..=400 } else { 64..=4000 });
        let call = match worker < 2 || dice.chance(0.5) {
            true => Patience::STEADY.call,
            false => attempt * dice.within(1..=4) as u32,
        };
        clients.push(Profile {
            patience: Patience { attempt, call },
            amnesia: *dice.pick(&[0.0, 0.0, 0.01]),
            ..steady(Role::Worker, think_time(worker_count, 0.6))
        });
    }
    for _ in 0..watcher_count {
        let patience = Patience { attempt: dice.millis(2000..=15_000), ..Patience::STEADY };
        clients.push(Profile { patience, ..steady(Role::Watcher, think_time(watcher_count, 0.2)) });
    }
    clients.push(steady(Role::Filler, think_time(1, 0.06)));
    let attempt = dice.millis(100..=250);
    let patience = Patience { attempt, call: 4 * attempt };
    clients.push(Profile { patience, amnesia: 0.1, ..steady(Role::Hunter, think_time(1, 0.1)) });
    clients.push(steady(Role::Splitter, dice.millis(scale.split_interval_ms.clone())));
    if dice.chance(0.7) {
        clients.push(steady(Role::TableKeeper, dice.millis(100..=1000)));
    }
    let modelled_ms = scale.modelled_interval_ms.clone();
    for (role, think_ms) in [(Role::CellChecker, modelled_ms), (Role::ExpiryWatcher, 30..=250)] {
        clients
            .push(Profile { patience: Patience::UNTIRING, ..steady(role, dice.millis(think_ms)) });
    }
    // An impatient one leaves rows in doubt.
    let hasty = Patience { attempt: dice.millis(128..=1000), call: Duration::from_secs(2) };
    let patience = *dice.pick(&[hasty, Patience::STEADY]);
    let think_time = Duration::from_secs_f64(chain::ROWS_PER_TURN / scale.chain_rows_per_second);
    clients.push(Profile { patience, ..steady(Role::ChainGrower, think_time) });
    for Profile { patience, .. } in &mut clients {
        patience.call = patience.call.max(scale.patience_min);
    }
    clients
}
