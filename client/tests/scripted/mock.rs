//! A cluster of mock nodes with one table, `t`. They answer the registry and `hbase:meta` as Basalt
//! does. Other calls are logged and follow a script; once that runs out, they succeed.

use std::collections::VecDeque;
use std::ops::RangeBounds;
use std::sync::Arc;
use std::time::Duration;

use basaltdb_client::model::{self, Nonce};
use basaltdb_client::{
    Cell, CellKind, Client, ClientOptions, KeyRange, Operation, Outcome, Refusal, RegionInfo,
    RegionLocation, Row, ServerName, Table, TableName, TableState, WriteOutcome,
};
use basaltdb_runtime::net::{self, Listener, Stream};
use basaltdb_runtime::task::{self, Task, Tasks};
use basaltdb_runtime::time;
use basaltdb_wire::{
    Call, ClusterIdentity, ConnectionError, FrameReader, MasterCall, Preamble, ProcedureState,
    RegionName, RegistryCall, Reply, ScanCall, ScanProgress, ScanReply, Session, meta,
};
use parking_lot::{Mutex, MutexGuard};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

pub const CLUSTER_TIME_MS: i64 = 5_000_000;
/// The table's rows, for scans.
pub const KEYS: [&str; 6] = ["a", "c", "e", "m", "p", "x"];

/// What a node does with a call.
#[derive(Clone)]
pub enum Step {
    Succeed,
    Answer(Reply),
    Refuse(Refusal),
    HangUp,
    StaySilent,
}

#[derive(Default)]
pub struct World {
    pub nodes: Vec<ServerName>,
    pub regions: Vec<RegionLocation>,
    /// Nodes whose `hbase:meta` is frozen, with what it shows.
    pub stale_views: Vec<(usize, Vec<RegionLocation>)>,
    pub is_hbase: bool,
    pub is_disabled: bool,
    pub script: VecDeque<Step>,
    /// Calls, each with the index of the node that got it.
    pub log: Vec<(usize, Call)>,
    pub lookup_count: usize,
    pub data_connection_count: usize,
    /// The rows that each scanner has left, by its id.
    scanners: Vec<VecDeque<Row>>,
}

pub struct Mock {
    world: Arc<Mutex<World>>,
    nodes: Vec<Option<Task>>,
}

pub fn table_name() -> TableName {
    "t".parse().unwrap()
}

pub fn row(key: &str, qualifiers: &[&str]) -> Row {
    let (row, kind) = (key.as_bytes(), CellKind::Put);
    let cell = Cell { row, family: b"f", qualifier: b"", timestamp: 1, kind, value: b"v" };
    qualifiers.iter().map(|qualifier| Cell { qualifier: qualifier.as_bytes(), ..cell }).collect()
}

pub fn busy() -> Refusal {
    Refusal::Busy("busy".into())
}

pub fn not_serving() -> Step {
    Step::Refuse(Refusal::NotServing("not here".into()))
}

/// Long enough never to run out in a test that does not wait for it.
pub fn patient() -> ClientOptions {
    ClientOptions { backoff_max: Duration::from_millis(10), ..ClientOptions::default() }
}

/// For tests in which the deadline passes.
pub fn hasty() -> ClientOptions {
    ClientOptions { operation_timeout: Duration::from_secs(1), ..patient() }
}

impl Mock {
    /// The table starts as one region, on node 0.
    pub async fn start(node_count: usize) -> Self {
        let mut mock = Self { world: Arc::default(), nodes: Vec::new() };
        for node in 0..node_count {
            let listener = Listener::bind(([127, 0, 0, 1], 0).into()).await.unwrap();
            let address = listener.local_address().unwrap().to_string().parse().unwrap();
            mock.world().nodes.push(ServerName { address, start_code: 1 });
            mock.nodes.push(Some(task::spawn(accept(listener, node, mock.world.clone()))));
        }
        mock.place(&[("", 0)]);
        mock
    }

    pub fn world(&self) -> MutexGuard<'_, World> {
        self.world.lock()
    }

    /// Replaces the regions by new ones with these start keys, on these nodes.
    pub fn place(&self, regions: &[(&'static str, usize)]) {
        let mut world = self.world();
        let id = world.regions.first().map_or(1, |old| old.region.id + 1);
        let ends = regions.iter().skip(1).map(|(start, _)| *start).chain([""]);
        let placed = regions.iter().zip(ends).map(|(&(start, node), end)| {
            let range = KeyRange { start: start.into(), end: end.into() };
            let region = RegionInfo { table: table_name(), range, id };
            RegionLocation { region, server: world.nodes[node].clone(), term: 5 }
        });
        world.regions = placed.collect();
    }

    pub fn kill(&mut self, node: usize) {
        self.nodes[node] = None;
    }

    pub fn script(&self, steps: impl IntoIterator<Item = Step>) {
        self.world().script.extend(steps);
    }

    /// A client that is told of node 0 alone.
    pub async fn client(&self, options: ClientOptions) -> Client {
        let seed = self.world().nodes[0].address.clone();
        Client::connect([seed], options).await.unwrap()
    }

    pub async fn table(&self, options: ClientOptions) -> Table {
        self.client(options).await.table(table_name())
    }

    pub fn nodes_called(&self) -> Vec<usize> {
        self.world().log.iter().map(|(node, _)| *node).collect()
    }

    /// The operations of each call.
    pub fn operations(&self) -> Vec<Vec<Operation>> {
        let operations = |call: Call| match call {
            Call::Single { operation, .. } => vec![operation],
            Call::Multi(batches) => batches.into_iter().flat_map(|it| it.operations).collect(),
            _ => Vec::new(),
        };
        self.world().log.iter().map(|(_, call)| operations(call.clone())).collect()
    }

    pub fn nonces(&self) -> Vec<Nonce> {
        self.operations().iter().flatten().filter_map(|it| it.as_write()?.nonce).collect()
    }

    pub async fn wait_for_calls(&self, count: usize) {
        let arrival = async {
            while self.world().log.len() < count {
                time::sleep(Duration::from_millis(1)).await;
            }
        };
        time::timeout(Duration::from_secs(30), arrival).await.expect("the calls never came");
    }
}

async fn accept(listener: Listener, node: usize, world: Arc<Mutex<World>>) {
    let mut connections = Tasks::default();
    loop {
        let (stream, world) = (listener.accept().await.unwrap().0, world.clone());
        connections.spawn(async move { _ = serve(stream, node, &world).await });
    }
}

async fn serve(stream: Stream, node: usize, world: &Mutex<World>) -> Result<(), ConnectionError> {
    let (mut reader, mut writer) = net::split(stream);
    let mut preamble = [0; Preamble::BYTES];
    reader.read_exact(&mut preamble).await?;
    Preamble::parse(&preamble)?;
    let mut frames = FrameReader::for_requests(reader);
    let session = Session::read(&mut frames).await?;
    world.lock().data_connection_count += usize::from(session.service.name() == "ClientService");
    while let Some(frame) = frames.next().await? {
        let (responder, call) = session.decode_call(frame)?;
        let step = call.map_or_else(Step::Refuse, |call| world.lock().handle(node, call));
        let mut output = Vec::new();
        match step {
            Step::Answer(reply) => responder.encode(Ok(reply), &mut output),
            Step::Refuse(refusal) => responder.encode(Err(refusal), &mut output),
            Step::HangUp => break,
            Step::StaySilent | Step::Succeed => {}
        }
        writer.write_all(&output).await?;
        writer.flush().await?;
    }
    Ok(())
}

pub fn success(operation: &Operation) -> Outcome {
    match operation {
        Operation::Get(get) => Outcome::Row(row(str::from_utf8(&get.row).unwrap(), &["q"])),
        Operation::Exists(_) => Outcome::Exists(true),
        Operation::Write(_) => written(),
    }
}

pub fn written() -> Outcome {
    Outcome::Written(WriteOutcome { applied: true, cells: Row::default() })
}

pub fn scan_reply(scanner: u64, rows: Vec<Row>, progress: ScanProgress) -> ScanReply {
    ScanReply::new(scanner, rows, progress)
}

impl World {
    fn handle(&mut self, node: usize, call: Call) -> Step {
        Step::Answer(match call {
            Call::Registry(call) => self.registry(node, call),
            Call::Scan(ScanCall::Open { region, scan, .. }) if region.is_meta() => {
                self.scan_meta(node, &scan)
            }
            Call::Single { region, operation } if region.is_meta() => {
                let state =
                    if self.is_disabled { TableState::Disabled } else { TableState::Enabled };
                let row =
                    (operation.row() == b"t").then(|| meta::table_row(&table_name(), state, 1));
                Reply::Single(Outcome::Row(row.unwrap_or_default()))
            }
            call => {
                self.log.push((node, call.clone()));
                let is_close = matches!(call, Call::Scan(ScanCall::Close { .. }));
                return match self.script.pop_front_if(|_| !is_close) {
                    None | Some(Step::Succeed) => {
                        self.succeed(node, call).map_or_else(not_serving, Step::Answer)
                    }
                    Some(step) => step,
                };
            }
        })
    }

    fn registry(&self, node: usize, call: RegistryCall) -> Reply {
        let own = self.nodes[node].clone();
        match call {
            RegistryCall::ClusterId => {
                let now_ms = (!self.is_hbase).then_some(CLUSTER_TIME_MS);
                Reply::ClusterId(ClusterIdentity { id: "mock".into(), now_ms })
            }
            RegistryCall::MetaServer => Reply::MetaServer(own),
            RegistryCall::ActiveMaster => Reply::ActiveMaster(own),
            RegistryCall::BootstrapNodes => Reply::BootstrapNodes(self.nodes.clone()),
            RegistryCall::Masters => Reply::Masters { active: own, backups: Vec::new() },
        }
    }

    fn scan_meta(&mut self, node: usize, scan: &model::Scan) -> Reply {
        self.lookup_count += 1;
        let stale = self.stale_views.iter().find(|(stale, _)| *stale == node);
        let view = stale.map_or(&self.regions, |(_, view)| view);
        let rows = view.iter().map(|location| meta::region_row(location, 1));
        let mut rows: Vec<_> = rows.filter(|row| meta::scan_covers(scan, row.key())).collect();
        if scan.reversed {
            rows.reverse();
        }
        Reply::Scan(scan_reply(0, rows, ScanProgress::RegionDone))
    }

    fn served(&self, node: usize, name: &RegionName) -> Option<KeyRange> {
        let location = self.regions.iter().find(|it| RegionName::of(&it.region) == *name)?;
        (location.server == self.nodes[node]).then(|| location.region.range.clone())
    }

    /// `None` if the call's region is not on this node.
    fn succeed(&mut self, node: usize, call: Call) -> Option<Reply> {
        Some(match call {
            Call::Single { region, operation } => {
                assert!(self.served(node, &region)?.contains(operation.row()));
                Reply::Single(success(&operation))
            }
            Call::Multi(batches) => {
                let results = batches.iter().map(|batch| {
                    let range = self.served(node, &batch.region);
                    let range = range.ok_or(Refusal::NotServing("not here".into()))?;
                    assert!(batch.operations.iter().all(|it| range.contains(it.row())));
                    Ok(batch.operations.iter().map(success).map(Ok).collect())
                });
                Reply::Multi(results.collect())
            }
            Call::Scan(ScanCall::Open { region, scan, rows_max, .. }) => {
                let range = self.served(node, &region)?;
                self.scanners.push(rows_of(&scan, &range));
                self.advance(self.scanners.len() as u64 - 1, rows_max)
            }
            Call::Scan(ScanCall::Next { scanner, rows_max, .. }) => self.advance(scanner, rows_max),
            Call::Scan(ScanCall::Close { scanner }) => Reply::Scan(ScanReply::closed(scanner)),
            Call::Master(MasterCall::Start { .. }) => Reply::ProcedureStarted(7),
            Call::Master(MasterCall::ProcedureResult(7)) => {
                Reply::Procedure(ProcedureState::Finished(Ok(())))
            }
            other => panic!("the script must answer {other:?}"),
        })
    }

    fn advance(&mut self, scanner: u64, rows_max: u32) -> Reply {
        let left = &mut self.scanners[scanner as usize];
        let rows = left.drain(..left.len().min(rows_max as usize)).collect();
        let progress = if left.is_empty() { ScanProgress::RegionDone } else { ScanProgress::More };
        Reply::Scan(scan_reply(scanner, rows, progress))
    }
}

fn rows_of(scan: &model::Scan, region: &KeyRange) -> VecDeque<Row> {
    let [start, stop] = [&scan.start, &scan.stop].map(|end| end.as_ref().map(|key| &key[..]));
    let (mut keys, mut bounds) = (KEYS, (start, stop));
    if scan.reversed {
        keys.reverse();
        bounds = (stop, start);
    }
    let is_wanted = |key: &&str| {
        RangeBounds::<[u8]>::contains(&bounds, key.as_bytes()) && region.contains(key.as_bytes())
    };
    keys.into_iter().filter(is_wanted).map(|key| row(key, &["q"])).collect()
}
