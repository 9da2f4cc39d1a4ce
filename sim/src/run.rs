//! One seed, from boot to verdict.

use std::collections::BTreeMap;
use std::time::Duration;

use basaltdb_checks::{Fault, FaultPlan, Scale, Workload};
use basaltdb_runtime::{probe, random, time};
use futures::future::try_join_all;
use tokio::runtime::{Builder, RngSeed};
use xxhash_rust::xxh3::xxh3_64;

use crate::cluster::Cluster;
use crate::replicas::Auditor;
use crate::scenario::Scenario;
use crate::shape::Shape;

/// Far beyond the sum of every deadline in a run.
const SIMULATED_TIME_MAX: Duration = Duration::from_secs(1800);
/// A plan may leave a majority up for only moments. It is then repeated, to get enough work done.
const PLAN_ROUNDS_MAX: usize = 3;
const ACKNOWLEDGEMENT_WAIT: Duration = Duration::from_millis(300);

#[derive(Default)]
pub struct Summary {
    /// Covers the history, the replicas' contents, the probes and the time, so that two runs that
    /// differ in any way are all but sure to differ in this.
    pub digest: u64,
    pub description: String,
    pub call_count: usize,
    pub simulated_time: Duration,
    pub probes: BTreeMap<&'static str, u64>,
}

impl Summary {
    pub fn add(&mut self, other: Self) {
        self.call_count += other.call_count;
        self.simulated_time += other.simulated_time;
        for (name, count) in other.probes {
            *self.probes.entry(name).or_default() += count;
        }
    }
}

/// Must be called on a fresh thread. A broken invariant inside the cluster is a panic.
pub fn simulate(seed: u64, scenario: Scenario) -> Result<Summary, String> {
    let mut simulator =
        madsim::runtime::Runtime::with_seed_and_config(seed, madsim::Config::default());
    simulator.set_time_limit(SIMULATED_TIME_MAX);
    // `select!` and `watch` draw from tokio's own generator, which only a tokio runtime can seed.
    // This one runs no task, and has neither timers nor sockets.
    let mut seeder = Builder::new_multi_thread();
    seeder.worker_threads(1).rng_seed(RngSeed::from_bytes(&seed.to_le_bytes()));
    let seeder = seeder.build().map_err(|error| error.to_string())?;
    #[allow(clippy::disallowed_methods)]
    seeder
        .block_on(async { tokio::task::block_in_place(|| simulator.block_on(run(seed, scenario))) })
}

async fn run(seed: u64, Scenario { node_count, plan, .. }: Scenario) -> Result<Summary, String> {
    let (shape, auditor, started) =
        (Shape::new(seed, Some(node_count)), Auditor::default(), time::now());
    tracing::info!("{shape:#?}\n{plan}");
    let (workload, addresses) =
        (Workload::new(seed, Scale::simulated(plan.duration)), shape.addresses());
    let mut cluster = Cluster::start(&shape, &auditor);
    let operator = cluster.add_client_machine();
    let clients: Vec<_> =
        (0..workload.client_count()).map(|_| cluster.add_client_machine()).collect();

    let (preparing, at) = (workload.clone(), addresses.clone());
    let prepared = operator.spawn(async move { preparing.prepare(&at).await });
    if shape.has_rough_start {
        crash_at_random(&mut cluster, shape.node_count).await;
    }
    prepared.await.expect("clients do not crash").map_err(|violation| violation.to_string())?;

    let clients = clients
        .iter()
        .enumerate()
        .map(|(index, machine)| machine.spawn(workload.run_client(index, &addresses)));
    let clients: Vec<_> = clients.collect();
    for _ in 0..PLAN_ROUNDS_MAX {
        act_out(&plan, &mut cluster, &workload).await;
        Fault::remedies(node_count).for_each(|remedy| cluster.inject(&remedy));
        if workload.enough_work().is_ok() {
            break;
        }
    }
    workload.stop();
    try_join_all(clients).await.expect("clients do not crash");
    if shape.ends_in_blackout {
        cluster.inject(&Fault::Blackout);
        cluster.inject(&Fault::RestartAll);
    }

    let finishing = workload.clone();
    let finished = operator
        .spawn(async move { finishing.finish(&addresses).await })
        .await
        .expect("clients do not crash");
    let report =
        finished.and_then(|()| workload.check()).map_err(|violation| violation.to_string())?;
    let replicas = auditor.await_convergence(&cluster).await?;

    let (probes, simulated_time) = (probe::take_counts(), time::now() - started);
    let digest =
        xxh3_64(format!("{} {replicas:?} {probes:?} {simulated_time:?}", report.digest).as_bytes());
    let description = format!(
        "{} nodes, {} fault steps, {simulated_time:.1?} simulated: {report}",
        shape.node_count,
        plan.steps.len()
    );
    Ok(Summary { digest, description, call_count: report.counts.total(), simulated_time, probes })
}

/// Cuts the power to nodes while they found the cluster, join it and create its first tables.
async fn crash_at_random(cluster: &mut Cluster, node_count: usize) {
    for _ in 0..6 {
        time::sleep(Duration::from_millis(random::below(16 << random::below(7)))).await;
        let (node, crash) = (
            random::below(node_count as u64) as usize,
            basaltdb_checks::Crash { power_loss: true, silent: false },
        );
        cluster.inject(&Fault::Crash { node, crash });
        cluster.inject(&Fault::Restart { node });
    }
}

async fn act_out(plan: &FaultPlan, cluster: &mut Cluster, workload: &Workload) {
    let start = time::now();
    for step in &plan.steps {
        if time::now() < start + step.at {
            time::sleep_until(start + step.at).await;
        }
        cluster.survey_strength().await;
        if step.after_acknowledgement {
            // With no majority up there may be none to wait for.
            let _ = time::timeout(ACKNOWLEDGEMENT_WAIT, workload.next_acknowledgement()).await;
        }
        cluster.inject(&step.fault);
    }
    time::sleep_until(start + plan.duration).await;
}
