//! Times failover, a rolling restart and a node with many idle regions, on real processes.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use basaltdb_client::{Client, ClientOptions, FamilySchema, Put, Table, TableSchema};
use rustix::process::Signal;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::Cluster;
use crate::node::PATIENCE;

const NODE_COUNT: usize = 3;
const WRITER_COUNT: u16 = 8;
const IDLE_REGIONS: u16 = 10_000;
const IDLE_TIME: Duration = Duration::from_secs(20);
/// Long enough for the balancer to trust a node again, and for idle groups to fall asleep.
const REST: Duration = Duration::from_secs(8);

/// Prints each figure as it is measured.
pub async fn print_timings(binary: &Path) -> Result<()> {
    for region_count in [10, 1000] {
        let mut bench = Bench::start(binary, region_count).await?;
        for (signal, name) in [(Signal::KILL, "SIGKILL"), (Signal::STOP, "SIGSTOP")] {
            let times = bench.fail_each_node(signal).await?;
            println!("{region_count} regions: all took a write {times:.2?} after {name}");
        }
        let (longest, count) = bench.restart_in_turn().await?;
        println!("{region_count} regions, rolling restart: slowest of {count} puts {longest:.0?}");
    }
    let mut bench = Bench::start(binary, IDLE_REGIONS).await?;
    let (core_share, mebibytes) = bench.idle().await?;
    let percent = 100.0 * core_share;
    println!("{IDLE_REGIONS} idle regions: {percent:.1}% of a core and {mebibytes} MiB, at most");
    bench.cluster.kill(0).await?;
    let started = Instant::now();
    bench.cluster.restart(0).await?;
    println!("{IDLE_REGIONS} regions: a killed node was ready after {:.2?}", started.elapsed());
    Ok(())
}

struct Bench {
    cluster: Cluster,
    client: Client,
    table: Table,
    region_count: u16,
}

fn put_into(region: u16) -> Put {
    Put::new(region.to_be_bytes().to_vec()).column("f", "q", "value")
}

impl Bench {
    async fn start(binary: &Path, region_count: u16) -> Result<Self> {
        let cluster = Cluster::start(binary, NODE_COUNT, &[]).await?;
        // A stopped node resets no connection, so only a timeout sends the client elsewhere.
        let patience = Duration::from_millis(500);
        let options = ClientOptions {
            attempt_timeout: patience,
            connect_timeout: patience,
            backoff_max: Duration::from_millis(100),
            ..ClientOptions::default()
        };
        let name = "timed".parse()?;
        let table = Client::connect(cluster.addresses().to_vec(), options).await?.table(name);
        let client = Client::connect(cluster.addresses().to_vec(), Default::default()).await?;
        let schema = TableSchema::new(table.name().clone(), [FamilySchema::new("f")]);
        let keys = (1..region_count).map(|key| key.to_be_bytes().to_vec());
        client.admin().create_split_table(schema, keys).await?;
        Ok(Self { cluster, client, table, region_count })
    }

    async fn write_everywhere(&self) -> Result<()> {
        let puts = (0..self.region_count).map(put_into);
        self.table.batch(puts).await.into_iter().try_for_each(|outcome| outcome.map(drop))?;
        Ok(())
    }

    /// Ends when all is healthy and at rest, and the client knows every region's leader.
    async fn settle(&self) -> Result<()> {
        let deadline = Instant::now() + PATIENCE;
        sleep(REST).await;
        while let health = self.client.admin().health().await?
            && !(health.is_healthy() && health.moving_count == 0)
        {
            ensure!(Instant::now() < deadline, "the cluster did not settle: {health:#?}");
            sleep(Duration::from_millis(300)).await;
        }
        self.write_everywhere().await
    }

    /// One of the nodes is the master.
    async fn fail_each_node(&mut self, signal: Signal) -> Result<Vec<Duration>> {
        let mut times = Vec::new();
        for node in 0..NODE_COUNT {
            self.settle().await?;
            let started = Instant::now();
            match signal {
                Signal::KILL => self.cluster.kill(node).await?,
                _ => self.cluster.signal(node, signal)?,
            }
            self.write_everywhere().await?;
            times.push(started.elapsed());
            self.cluster.kill_if_up(node).await?;
            self.cluster.restart(node).await?;
        }
        Ok(times)
    }

    /// The slowest put of those made meanwhile by clients with default options, and their number.
    async fn restart_in_turn(&mut self) -> Result<(Duration, usize)> {
        self.settle().await?;
        let (done, mut writers) = (tokio::sync::watch::Sender::new(()), JoinSet::new());
        for first in 0..WRITER_COUNT {
            let (table, done) = (self.client.table(self.table.name().clone()), done.subscribe());
            let regions = (0..self.region_count).cycle().skip(first.into()).step_by(7);
            writers.spawn(async move {
                let mut times = Vec::new();
                for region in regions.take_while(|_| done.has_changed().is_ok()) {
                    let started = Instant::now();
                    table.put(put_into(region)).await?;
                    times.push(started.elapsed());
                    sleep(Duration::from_millis(2)).await;
                }
                anyhow::Ok(times)
            });
        }
        for node in 0..NODE_COUNT {
            self.cluster.terminate(node).await?;
            self.cluster.restart(node).await?;
            self.settle().await?;
        }
        drop(done);
        let times = writers.join_all().await.into_iter().collect::<Result<Vec<_>>>()?.concat();
        Ok((times.iter().max().copied().context("no put was made")?, times.len()))
    }

    /// The share of a core and the resident mebibytes, each of the node that takes the most.
    async fn idle(&self) -> Result<(f64, u64)> {
        self.settle().await?;
        sleep(REST).await;
        let usages = || (0..NODE_COUNT).map(|node| self.usage(node)).collect::<Result<Vec<_>>>();
        let before = usages()?;
        sleep(IDLE_TIME).await;
        let (mut core_share, mut mebibytes) = (0.0_f64, 0);
        for ((time_before, _), (time, bytes)) in before.into_iter().zip(usages()?) {
            core_share = core_share.max((time - time_before).div_duration_f64(IDLE_TIME));
            mebibytes = mebibytes.max(bytes >> 20);
        }
        Ok((core_share, mebibytes))
    }

    /// A node's time on the processor so far, and its resident bytes.
    fn usage(&self, node: usize) -> Result<(Duration, u64)> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.cluster.process_id(node)?))?;
        // Numbered as in proc_pid_stat(5). The second is a name, which may hold blanks.
        let fields: Vec<_> = stat.rsplit(") ").next().unwrap_or_default().split(' ').collect();
        let field = |number: usize| fields[number - 3].parse::<u64>();
        let ticks = (field(14)? + field(15)?) as f64;
        let seconds = ticks / rustix::param::clock_ticks_per_second() as f64;
        Ok((Duration::from_secs_f64(seconds), field(24)? * rustix::param::page_size() as u64))
    }
}
