//! Random histories, in which two replicas must give the model's answers, and so each other's,
//! though they flush, compact, fail and restart at different times.
//!
//! Keys, timestamps and TTLs come from small sets, so that they collide all the time.

use std::ops::Bound;

use basaltdb_model::{CellKind, FamilySchema, Scan, Selection, TableSchema, TimeRange};
use basaltdb_store::{NewCell, ScanLimits, StoreOptions};
use bytes::Bytes;
use proptest::collection::{btree_map, btree_set, vec};
use proptest::prelude::*;
use proptest::sample::{select, subsequence};

use crate::harness::{Alter, Node};
use crate::support::{NO_LIMITS, incompressible, schema};

const ROWS: [&[u8]; 7] =
    [b"a", b"a\0", b"\0", b"sixteen bytes to\xFF", b"sixteen bytes to", b"\xFF", b"\xFF\xFF"];
const FAMILIES: [&[u8]; 3] = [b"f", b"g", b"\0internal"];
const QUALIFIERS: [&[u8]; 6] =
    [b"q", b"", b"q\0", b"\xFFseven!", b"\xFFseven!\0", b"\xFFseven!\0\0"];
/// Timestamps and cell TTLs are multiples of this, and so are the families' TTLs.
const TICK_MS: i64 = 250;
const START_MS: i64 = 20 * TICK_MS;

#[derive(Debug, Clone)]
struct Edit {
    family: &'static [u8],
    qualifier: &'static [u8],
    kind: CellKind,
    /// From the present tick. `None` is the present time.
    ticks: Option<i64>,
    server_stamped: bool,
    ttl_ms: Option<i64>,
    padding: usize,
}

#[derive(Debug, Clone)]
enum Step {
    Write {
        row: &'static [u8],
        edits: Vec<Edit>,
        stays_pending: bool,
    },
    Wait(i64),
    Purge,
    Alter(&'static [u8], Change),
    Split(&'static [u8]),
    /// On the replica with this index.
    Chore(usize, Chore),
    Get(&'static [u8], Selection),
    OpenScan(Scan),
    ReadScans {
        limits: ScanLimits,
        unpins: bool,
    },
}

#[derive(Debug, Clone)]
enum Change {
    /// Takes so many of its settings from this family. An absent family is added.
    Set(FamilySchema, Vec<&'static str>),
    Delete,
    DeleteAndAdd(FamilySchema),
}

#[derive(Debug, Clone, Copy)]
enum Chore {
    Flush { polls: usize },
    Compact { polls: usize },
    RequestMerge,
    BreakJobs { polls: usize },
    LosePower,
}

/// Mostly the first choice, so that one column gets a long history.
fn skewed(choices: &'static [&'static [u8]], focus: u32) -> impl Strategy<Value = &'static [u8]> {
    prop_oneof![focus => Just(choices[0]), 1 => select(choices)]
}

fn family(name: &'static [u8]) -> impl Strategy<Value = FamilySchema> {
    let keep_deleted = select(&["FALSE", "FALSE", "FALSE", "TRUE", "TTL"][..]);
    let flags = (
        select(&[1, 1, 2, i32::MAX, i32::MAX][..]),
        prop::bool::weighted(0.25),
        select(&["ROW", "ROWCOL"][..]),
    );
    (select(&[1, 1, 2, 2, 3, 100, i32::MAX as u32][..]), 0..3_u32, keep_deleted, flags).prop_map(
        move |(versions, min_versions, keep_deleted, (ttl, new_behavior, bloom))| {
            FamilySchema::new(name)
                .with("VERSIONS", versions)
                .with("MIN_VERSIONS", min_versions.min(versions))
                .with("TTL", ttl)
                .with("KEEP_DELETED_CELLS", keep_deleted)
                .with("NEW_VERSION_BEHAVIOR", new_behavior)
                .with("BLOOMFILTER", bloom)
        },
    )
}

fn edit(focus: u32) -> impl Strategy<Value = Edit> {
    let kind = prop_oneof![
        24 => Just(CellKind::Put),
        5 => Just(CellKind::DeleteVersion),
        1 => Just(CellKind::DeleteFamilyVersion),
        1 => Just(CellKind::DeleteColumn),
        1 => Just(CellKind::DeleteFamily),
    ];
    let stamp = prop_oneof![
        2 => Just((None, true)),
        5 => (-5..4_i64, prop::bool::weighted(0.3)).prop_map(|(ticks, stamped)| (Some(ticks), stamped)),
    ];
    let ttl_ms = prop::option::weighted(0.15, (0..6_i64).prop_map(|ticks| ticks * TICK_MS));
    let padding = prop_oneof![40 => Just(0), 1 => 0..6000_usize];
    (skewed(&FAMILIES, focus), skewed(&QUALIFIERS, focus), kind, stamp, ttl_ms, padding).prop_map(
        |(family, qualifier, kind, (ticks, server_stamped), ttl_ms, padding)| {
            let qualifier = if kind.covers_family() { b"" } else { qualifier };
            Edit { family, qualifier, kind, ticks, server_stamped, ttl_ms, padding }
        },
    )
}

fn selection() -> impl Strategy<Value = Selection> {
    let qualifiers = btree_set(select(&QUALIFIERS[..]).prop_map(Bytes::from_static), 0..3);
    let columns = btree_map(skewed(&FAMILIES, 1).prop_map(Bytes::from_static), qualifiers, 0..3);
    let time_range = prop::option::of((12..30_i64, 0..12_i64)).prop_map(|ticks| {
        ticks.map_or(TimeRange::ALL, |(start, length)| TimeRange {
            start: start * TICK_MS,
            end: (start + length) * TICK_MS,
        })
    });
    (columns, time_range, select(&[1, 2, u32::MAX][..])).prop_map(
        |(columns, time_range, versions)| Selection {
            columns,
            time_range,
            versions,
            ..Selection::default()
        },
    )
}

fn scan() -> impl Strategy<Value = Scan> {
    let key = || select(&ROWS[..]).prop_map(Bytes::from_static);
    let bound = || prop_oneof![3 => Just(Bound::Unbounded), 1 => key().prop_map(Bound::Included), 1 => key().prop_map(Bound::Excluded)];
    (bound(), bound(), any::<bool>(), selection()).prop_map(|(start, stop, reversed, selection)| {
        Scan { start, stop, reversed, selection, ..Scan::default() }
    })
}

fn alter(focus: u32) -> impl Strategy<Value = Step> {
    const SETTINGS: [&str; 5] =
        ["VERSIONS", "MIN_VERSIONS", "TTL", "KEEP_DELETED_CELLS", "NEW_VERSION_BEHAVIOR"];
    let change = prop_oneof![
        12 => (family(b""), subsequence(&SETTINGS[..], 1..4))
            .prop_map(|(family, settings)| Change::Set(family, settings)),
        1 => Just(Change::Delete),
        1 => family(b"").prop_map(Change::DeleteAndAdd),
    ];
    (skewed(&FAMILIES, focus), change).prop_map(|(name, change)| Step::Alter(name, change))
}

fn chore() -> impl Strategy<Value = Chore> {
    let polls = || prop_oneof![2 => Just(usize::MAX), 1 => 0..5_usize];
    prop_oneof![
        10 => polls().prop_map(|polls| Chore::Flush { polls }),
        6 => polls().prop_map(|polls| Chore::Compact { polls }),
        1 => Just(Chore::RequestMerge),
        1 => polls().prop_map(|polls| Chore::BreakJobs { polls }),
        1 => Just(Chore::LosePower),
    ]
}

fn step(focus: u32) -> impl Strategy<Value = Step> {
    // The second replica lags, so that it meets alters and purges with much left to compact.
    let replica = prop_oneof![3 => Just(0), 1 => Just(1)];
    let limits = (1..4_usize, 1..400_usize, 1..20_usize)
        .prop_map(|(rows, bytes, cells_examined)| ScanLimits { rows, bytes, cells_examined });
    prop_oneof![
        50 => (skewed(&ROWS, focus), vec(edit(focus), 1..4), prop::bool::weighted(0.2))
            .prop_map(|(row, edits, stays_pending)| Step::Write { row, edits, stays_pending }),
        8 => select(&[1, TICK_MS - 1, TICK_MS, 3 * TICK_MS][..]).prop_map(Step::Wait),
        3 => Just(Step::Purge),
        4 => alter(focus),
        1 => select(&ROWS[..]).prop_map(Step::Split),
        25 => (replica, chore()).prop_map(|(replica, chore)| Step::Chore(replica, chore)),
        8 => (skewed(&ROWS, focus), selection()).prop_map(|(row, selection)| Step::Get(row, selection)),
        4 => scan().prop_map(Step::OpenScan),
        4 => (limits, prop::bool::weighted(0.3)).prop_map(|(limits, unpins)| Step::ReadScans { limits, unpins }),
    ]
}

fn options() -> impl Strategy<Value = StoreOptions> {
    (select(&[1, 1, 64, 200, 8192][..]), select(&[0, 4096, 1 << 20][..]), 2..5_usize).prop_map(
        |(block_bytes, block_cache_bytes, compaction_files_min)| StoreOptions {
            block_cache_bytes,
            block_bytes,
            compaction_files_min,
            trim_delay_ms: TICK_MS,
        },
    )
}

fn write(node: &mut Node, number: usize, row: &[u8], edits: &[Edit]) {
    let time = node.model.time;
    let value = |(index, edit): (usize, &Edit)| match edit.kind {
        CellKind::Put => {
            [format!("{number}.{index}").into(), incompressible(0, edit.padding)].concat()
        }
        _ => Vec::new(),
    };
    let values: Vec<Vec<u8>> = edits.iter().enumerate().map(value).collect();
    let cells = edits.iter().zip(&values);
    let cells = cells.filter(|(edit, _)| node.model.schema.family(edit.family).is_ok());
    let cells = cells.map(|(edit, value)| {
        let Edit { family, qualifier, kind, ticks, server_stamped, ttl_ms, .. } = *edit;
        let timestamp = ticks.map_or(time, |ticks| (time / TICK_MS + ticks) * TICK_MS);
        NewCell { family, qualifier, timestamp, kind, server_stamped, ttl_ms, value }
    });
    node.write(row, &cells.collect::<Vec<_>>());
}

fn altered(before: &TableSchema, name: &'static [u8], change: &Change) -> Alter {
    let named = |family: &FamilySchema| FamilySchema { name: name.into(), ..family.clone() };
    let family = match (change, before.family(name)) {
        (Change::Set(source, settings), Ok(family)) => {
            let mut family = family.clone();
            for key in settings {
                family.attributes.set(key, source.attributes.get(key, String::new()).unwrap());
            }
            let min_versions = family.min_versions().unwrap().min(family.versions().unwrap());
            Some(family.with("MIN_VERSIONS", min_versions))
        }
        (Change::Set(family, _) | Change::DeleteAndAdd(family), _) => Some(named(family)),
        (Change::Delete, _) => None,
    };
    let others = before.families.iter().filter(|family| family.name != name).cloned();
    let new_family = matches!(change, Change::DeleteAndAdd(_)).then_some(name);
    Alter { schema: schema(others.chain(family)), new_family }
}

async fn take_step(node: &mut Node, index: usize, number: usize, step: &Step) {
    match step {
        Step::Write { row, edits, stays_pending } => {
            write(node, number, row, edits);
            if !stays_pending {
                node.apply();
            }
        }
        Step::Wait(ms) => node.model.advance(node.model.time + ms),
        Step::Purge => node.purge(),
        Step::Alter(name, change) => node.alter(&altered(&node.model.schema, name, change)).await,
        Step::Split(key) => node.split(&Bytes::from_static(key)).await,
        Step::Chore(replica, _) if *replica != index => {}
        Step::Chore(_, chore) => match *chore {
            Chore::Flush { polls } => node.flush(polls).await,
            Chore::Compact { polls } => node.compact(polls).await,
            Chore::RequestMerge => node.request_merge(),
            Chore::BreakJobs { polls } => node.break_jobs(polls).await,
            Chore::LosePower => node.lose_power().await,
        },
        Step::Get(row, selection) => drop(node.check_row(row, selection).await),
        Step::OpenScan(scan) => node.open_scan(scan),
        Step::ReadScans { limits, unpins } => node.read_scans(*limits, *unpins).await,
    }
}

async fn run(mut nodes: [Node; 2], steps: Vec<Step>) {
    let columns = FAMILIES.map(|family| (Bytes::from_static(family), [].into())).into();
    let everything = Selection { columns, versions: u32::MAX, ..Selection::default() };
    nodes.iter_mut().for_each(|node| node.model.advance(START_MS));
    for (number, step) in steps.iter().enumerate() {
        let mut answers = Vec::new();
        for (index, node) in nodes.iter_mut().enumerate() {
            take_step(node, index, number, step).await;
            answers.push(node.check_row(ROWS[0], &everything).await);
        }
        assert_eq!(answers[0], answers[1]);
    }
    for node in &mut nodes {
        node.open_scan(&Scan { selection: everything.clone(), ..Scan::default() });
        node.read_scans(NO_LIMITS, false).await;
        node.settle().await;
        node.open_scan(&Scan { selection: everything.clone(), ..Scan::default() });
        node.read_scans(NO_LIMITS, false).await;
    }
}

fn check(seed: u64, options: [StoreOptions; 2], families: [FamilySchema; 3], steps: Vec<Step>) {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    let [first, second] =
        options.map(|options| Node::start(seed, options, schema(families.clone())));
    runtime.block_on(async { run([first.await, second.await], steps).await });
}

proptest! {
    // A failure prints its shrunk history, which belongs in `scenarios`.
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn one_busy_column_follows_the_model(
        seed: u64, options in [options(), options()], families in FAMILIES.map(family), steps in vec(step(12), 0..200),
    ) {
        check(seed, options, families, steps);
    }

    #[test]
    fn a_whole_table_follows_the_model(
        seed: u64, options in [options(), options()], families in FAMILIES.map(family), steps in vec(step(0), 0..200),
    ) {
        check(seed, options, families, steps);
    }
}
