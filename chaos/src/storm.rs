//! The simulator's workloads, fault plans and checkers, on real processes.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use basaltdb_checks::{Fault, FaultPlan, Report, Scale, Workload};
use rustix::process::Signal;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use crate::Cluster;
use crate::kills::SMALL_NODES;

/// Each plan draws its own kinds of fault, so a long run is many short ones.
const PLAN_DURATION: Duration = Duration::from_secs(20);

/// Returns the report, and how many faults and remedies were acted out.
pub async fn weather_storm(
    binary: &Path,
    seed: u64,
    node_count: usize,
    duration: Duration,
) -> Result<(Report, usize)> {
    let mut cluster = Cluster::start_behind_proxies(binary, node_count, &SMALL_NODES).await?;
    let (workload, clients) = cluster.start_workload(seed, Scale::real()).await?;
    let (end, mut step_count) = (Instant::now() + duration, 0);
    for round in 0.. {
        let start = Instant::now();
        if start >= end || workload.violation().is_some() {
            break;
        }
        let plan = FaultPlan::new(seed << 20 | round, node_count, PLAN_DURATION.min(end - start));
        for step in &plan.steps {
            sleep_until(start + step.at).await;
            cluster.check_running()?;
            step_count += usize::from(inject(&mut cluster, &step.fault).await?);
        }
        sleep_until(start + plan.duration).await;
        let (left, writes) =
            (end.saturating_duration_since(Instant::now()), workload.acknowledged_writes());
        eprintln!("{left:.0?} left: {step_count} fault steps, {writes} writes acknowledged");
    }
    Ok((cluster.finish_workload(&workload, clients).await?, step_count))
}

/// Returns false for a fault that real processes cannot be given, or that does not apply.
async fn inject(cluster: &mut Cluster, fault: &Fault) -> Result<bool> {
    let (network, node_count) = (cluster.network(), cluster.addresses().len());
    match *fault {
        Fault::Crash { node, .. } if cluster.is_up(node) => cluster.kill(node).await?,
        Fault::Blackout => cluster.kill_all().await?,
        Fault::Restart { node } if !cluster.is_up(node) => cluster.restart(node).await?,
        Fault::RestartAll => cluster.restart_all().await?,
        Fault::Pause { node } if cluster.is_up(node) => cluster.signal(node, Signal::STOP)?,
        Fault::Resume { node } if cluster.is_up(node) => cluster.signal(node, Signal::CONT)?,
        Fault::Isolate { ref nodes, from_clients } => {
            let others = (0..node_count).filter(|node| !nodes.contains(node)).map(Some);
            for other in others.chain(from_clients.then_some(None)) {
                for &node in nodes {
                    network.cut(Some(node), other);
                    network.cut(other, Some(node));
                }
            }
        }
        Fault::Cut { from, to } => network.cut(Some(from), Some(to)),
        Fault::Heal => network.heal(),
        Fault::Delay { up_to } => network.set_delay(up_to),
        _ => return Ok(false),
    }
    Ok(true)
}

impl Cluster {
    pub(crate) async fn start_workload(
        &self,
        seed: u64,
        scale: Scale,
    ) -> Result<(Workload, JoinSet<()>)> {
        let workload = Workload::new(seed, scale);
        workload.prepare(self.addresses()).await.map_err(|violation| self.with_logs(violation))?;
        let client = |index| workload.run_client(index, self.addresses());
        let clients = (0..workload.client_count()).map(client).collect();
        Ok((workload, clients))
    }

    /// Stops the clients, reads everything back and checks the history.
    pub(crate) async fn finish_workload(
        &mut self,
        workload: &Workload,
        clients: JoinSet<()>,
    ) -> Result<Report> {
        workload.stop();
        clients.join_all().await;
        let finished = workload.finish(self.addresses()).await;
        self.check_running()?;
        finished.and_then(|()| workload.check()).map_err(|violation| self.with_logs(violation))
    }
}
