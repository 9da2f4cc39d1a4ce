//! The main job on real processes: keep every acknowledged write through splits and `kill -9`.

use std::path::Path;

use anyhow::{Result, anyhow};
use basaltdb_checks::{Report, Scale, Workload};
use tokio::task::JoinSet;

use crate::Cluster;

const NODE_COUNT: usize = 3;
const ARGUMENTS: [&str; 4] = ["--region-size", "256KiB", "--memory", "64MiB"];
/// More than the clients can have in flight, so a phase cannot end on answers from the one before.
const WRITES_PER_PHASE: usize = 400;

/// Runs the seed's workload on three nodes while regions split and each node in turn is killed with
/// SIGKILL and restarted, then all at once. A phase ends only once writes have succeeded in it.
/// Then checks the history.
pub async fn survive_kills(binary: impl AsRef<Path>, seed: u64) -> Result<Report> {
    let mut cluster = Cluster::start(binary, NODE_COUNT, &ARGUMENTS).await?;
    let addresses = cluster.addresses().to_vec();
    let workload = Workload::new(seed, Scale::real());
    workload.prepare(&addresses).await.map_err(|violation| cluster.with_logs(violation))?;
    let clients: JoinSet<()> =
        (0..workload.client_count()).map(|index| workload.run_client(index, &addresses)).collect();

    phase(&mut cluster, &workload, "before any kill").await?;
    for node in 0..NODE_COUNT {
        cluster.kill(node).await?;
        phase(&mut cluster, &workload, &format!("with node {node} down")).await?;
        cluster.restart(node).await?;
        phase(&mut cluster, &workload, &format!("with node {node} back")).await?;
    }
    cluster.kill_all().await?;
    cluster.restart_all().await?;
    phase(&mut cluster, &workload, "after all nodes were killed").await?;

    workload.stop();
    clients.join_all().await;
    let finished = workload.finish(&addresses).await;
    cluster.check_running()?;
    let report = finished.and_then(|()| workload.check());
    let report = report.map_err(|violation| cluster.with_logs(violation))?;
    if report.regions_at_end <= report.regions_at_start {
        return Err(cluster.with_logs(anyhow!("no region split: {report}")));
    }
    Ok(report)
}

async fn phase(cluster: &mut Cluster, workload: &Workload, when: &str) -> Result<()> {
    let goal = workload.acknowledged_writes() + WRITES_PER_PHASE;
    let is_done = |_: &[_]| match workload.violation() {
        Some(violation) => Err(violation.into()),
        None => Ok(workload.acknowledged_writes() >= goal),
    };
    cluster.wait_until(&format!("{WRITES_PER_PHASE} writes to succeed {when}"), is_done).await
}
