//! The main job on real processes: keep every acknowledged write through splits and `kill -9`.

use std::path::Path;

use anyhow::{Result, anyhow};
use basaltdb_checks::{Report, Scale, Workload};

use crate::Cluster;

const NODE_COUNT: usize = 3;
const SMALL_NODES: [&str; 4] = ["--region-size", "256KiB", "--memory", "64MiB"];
/// More than the clients can have in flight, so a phase cannot end on answers from the one before.
const WRITES_PER_PHASE: usize = 400;

/// Runs the seed's workload on three nodes while regions split and each node in turn is killed with
/// SIGKILL and restarted, then all at once. A phase ends only once writes have succeeded in it.
/// Then checks the history.
pub async fn survive_kills(binary: impl AsRef<Path>, seed: u64) -> Result<Report> {
    let mut cluster = Cluster::start(binary, NODE_COUNT, &SMALL_NODES).await?;
    let workload = Workload::new(seed, Scale::real());
    let clients = cluster.start_workload(&workload).await?;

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

    let report = cluster.finish_workload(&workload, clients).await?;
    if report.regions_at_end <= report.regions_at_start {
        return Err(cluster.with_logs(anyhow!("no region split: {report}")));
    }
    Ok(report)
}

pub(crate) async fn phase(cluster: &mut Cluster, workload: &Workload, when: &str) -> Result<()> {
    let goal = workload.acknowledged_writes() + WRITES_PER_PHASE;
    let is_done = |_: &[_]| match workload.violation() {
        Some(violation) => Err(violation.into()),
        None => Ok(workload.acknowledged_writes() >= goal),
    };
    cluster.wait_until(&format!("{WRITES_PER_PHASE} writes to succeed {when}"), is_done).await
}
