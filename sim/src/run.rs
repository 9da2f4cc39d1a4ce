//! One seed, from boot to verdict.

use std::collections::BTreeMap;
use std::sync::{Arc, Barrier};
use std::time::Duration;

use basaltdb_checks::{Scale, Workload};
use basaltdb_runtime::{buggify, probe, simulated, task, time};
use tokio::runtime::{Builder, RngSeed};
use xxhash_rust::xxh3::xxh3_64;

use crate::cluster::Cluster;
use crate::failure::Failure;
use crate::replicas::Auditor;
use crate::scenario::Scenario;
use crate::shape::{CALM_LENGTHS, Shape};
use crate::trial::Trial;

/// Far beyond the sum of every deadline in a run.
const SIMULATED_TIME_MAX: Duration = Duration::from_secs(1800);

pub struct Summary {
    /// Covers the history, the replicas' contents, the probes and the time, so that two runs that
    /// differ in any way are all but sure to differ in this.
    pub digest: u64,
    pub description: String,
    pub operation_count: usize,
    pub simulated_time: Duration,
    pub probes: BTreeMap<&'static str, u64>,
}

/// Must be called on a fresh thread. A broken invariant inside the cluster is a panic.
pub fn simulate(seed: u64, scenario: Scenario) -> Result<Summary, Failure> {
    let mut simulator =
        madsim::runtime::Runtime::with_seed_and_config(seed, madsim::Config::default());
    simulator.set_time_limit(SIMULATED_TIME_MAX);
    // `select!` and `watch` draw from tokio's own generator, which only a tokio runtime can seed.
    // This one runs no task, and has neither timers nor sockets.
    let mut seeder = Builder::new_multi_thread();
    seeder.worker_threads(1).rng_seed(RngSeed::from_bytes(&seed.to_le_bytes()));
    // Its worker and this thread each take a seed as they enter it, so the worker must not race us.
    let entered = Arc::new(Barrier::new(2));
    let worker_waits = entered.clone();
    seeder.on_thread_start(move || _ = worker_waits.wait());
    let seeder = seeder.build().map_err(|error| error.to_string())?;
    let run = async {
        let outcome = run(seed, scenario).await;
        tracing::info!("the run has ended");
        outcome
    };
    #[allow(clippy::disallowed_methods)]
    seeder.block_on(async {
        entered.wait();
        tokio::task::block_in_place(|| simulator.block_on(run))
    })
}

async fn run(seed: u64, scenario: Scenario) -> Result<Summary, Failure> {
    let Scenario { node_count, call_memory, plan, .. } = scenario;
    let _timers = task::spawn(simulated::run_timers());
    let (mut shape, auditor) = (Shape::new(seed, Some(node_count)), Auditor::default());
    shape.call_memory = call_memory.unwrap_or(shape.call_memory);
    tracing::info!("{shape:#?}\n{plan}");
    let is_calm = shape.is_calm && plan.steps.is_empty();
    buggify::start(&plan.buggify, seed);
    let pace = if is_calm { plan.duration / CALM_LENGTHS } else { plan.duration };
    let (started, workload) = (time::now(), Workload::new(seed, Scale::simulated(pace)));
    let mut trial = Trial { cluster: Cluster::start(&shape, &auditor), shape, plan, workload };
    let report = trial.work_under_faults().await?;
    buggify::stop();
    let replicas = auditor.await_convergence(&trial.cluster).await?;

    let (probes, simulated_time) = (probe::take_counts(), time::now() - started);
    trial.cluster.stop().await;
    let digest =
        xxh3_64(format!("{} {replicas:?} {probes:?} {simulated_time:?}", report.digest).as_bytes());
    let step_count = trial.plan.steps.len();
    let description = format!(
        "{node_count} nodes, {step_count} fault steps, {simulated_time:.1?} simulated: {report}"
    );
    let operation_count = report.checked_operations();
    Ok(Summary { digest, description, operation_count, simulated_time, probes })
}
