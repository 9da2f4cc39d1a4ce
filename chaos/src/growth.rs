//! A cluster's life on real processes: it grows, loses a node, shrinks and restarts, under load.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use basaltdb_checks::{Counts, Report, Scale, Workload};
use basaltdb_client::model::health::{Duty, Health, NodeCondition};
use basaltdb_client::{Admin, Client, ClientOptions, FamilySchema, TableSchema};

use crate::Cluster;
use crate::cluster::Setup;
use crate::kills::phase;
use crate::node::PATIENCE;

const ARGUMENTS: [&str; 4] = ["--memory", "64MiB", "--rebuild-after", "1s"];
/// With few regions, one more or less on a node is over the tolerance.
const IDLE_REGIONS: u8 = 80;
const TOLERANCE: f64 = 0.1;
const POLL_INTERVAL: Duration = Duration::from_millis(300);

/// Runs the seed's workload while one node grows to three and to five, a master is lost for good,
/// the founder is decommissioned, and the rest restart in turn. After each step replicas and leaders
/// must come within a tenth of even. No read or write may fail, and the history must pass its checks.
pub async fn grow_and_shrink(binary: impl AsRef<Path>, seed: u64) -> Result<Report> {
    let setup = Setup { begins_alone: true, ..Setup::default() };
    let mut cluster = Cluster::form(binary.as_ref(), 5, &ARGUMENTS, setup).await?;
    let addresses = cluster.addresses().to_vec();
    let admin = Client::connect(addresses.clone(), ClientOptions::default()).await?.admin();
    let idle = TableSchema::new("idle".parse()?, [FamilySchema::new("f")]);
    admin.create_split_table(idle, (1..IDLE_REGIONS).map(|key| vec![key])).await?;
    let scale = Scale { calls_per_second: 400.0, patience_min: PATIENCE, ..Scale::steady() };
    let workload = Workload::new(seed, scale);
    let clients = cluster.start_workload(&workload).await?;
    phase(&mut cluster, &workload, "on one node").await?;

    cluster.launch(&[1, 2]).await?;
    await_evenness(&mut cluster, &admin, &workload, 3).await?;
    cluster.launch(&[3, 4]).await?;
    await_evenness(&mut cluster, &admin, &workload, 5).await?;
    cluster.kill(1).await?;
    await_evenness(&mut cluster, &admin, &workload, 4).await?;
    for node in [1, 0] {
        admin.set_duty(&addresses[node], Duty::Leaving).await?;
    }
    let status = cluster.wait_for_exit(0).await?;
    ensure!(status.success(), "the decommissioned node ended with {status}");
    for node in 2..5 {
        await_health(&mut cluster, &admin, &workload, "all replicas", Health::is_healthy).await?;
        let status = cluster.terminate(node).await?;
        ensure!(status.success(), "node {node} answered SIGTERM with {status}");
        cluster.restart(node).await?;
    }
    await_evenness(&mut cluster, &admin, &workload, 3).await?;
    phase(&mut cluster, &workload, "at the end").await?;

    let report = cluster.finish_workload(&workload, clients).await?;
    let Counts { reads_failed, writes_not_applied, writes_unknown, .. } = report.counts;
    if reads_failed + writes_not_applied + writes_unknown > 0 {
        return Err(cluster.with_logs(anyhow!("clients met errors: {report}")));
    }
    Ok(report)
}

async fn await_evenness(
    cluster: &mut Cluster,
    admin: &Admin,
    workload: &Workload,
    node_count: usize,
) -> Result<()> {
    let is_even = |health: &Health| {
        let live = || health.nodes.iter().filter(|node| node.condition == NodeCondition::Live);
        let is_share = |count: Option<usize>, total: usize| {
            let share = total as f64 / node_count as f64;
            count.is_some_and(|count| (count as f64 - share).abs() <= TOLERANCE * share)
        };
        let regions = health.region_count;
        health.moving_count == 0
            && live().count() == node_count
            && live().map(|node| node.assigned_count).sum::<usize>() == 3 * regions
            && live().all(|node| is_share(node.replica_count, 3 * regions))
            && live().all(|node| is_share(node.leader_count, regions))
    };
    await_health(cluster, admin, workload, &format!("{node_count} even nodes"), is_even).await
}

async fn await_health(
    cluster: &mut Cluster,
    admin: &Admin,
    workload: &Workload,
    awaited: &str,
    is_reached: impl Fn(&Health) -> bool,
) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    loop {
        cluster.check_running()?;
        workload.violation().map_or(Ok(()), |violation| Err(cluster.with_logs(violation)))?;
        let health = admin.health().await?;
        if is_reached(&health) {
            let counts = health.nodes.iter().filter_map(|it| it.replica_count.zip(it.leader_count));
            let (elapsed, counts) = (workload.elapsed(), Vec::from_iter(counts));
            println!("{elapsed:.1?}: {awaited}; replicas and leaders: {counts:?}");
            return Ok(());
        }
        if Instant::now() > deadline {
            return Err(cluster.with_logs(anyhow!("waited in vain for {awaited}: {health:#?}")));
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}
