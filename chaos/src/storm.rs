//! The simulator's workloads, fault plans and checkers, on real processes.
//!
//! A storm is a series of rounds on one cluster. Each has a workload of its own, which is checked as
//! soon as it ends, so a run of hours needs the memory of one round and fails early.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use basaltdb_checks::{Fault, FaultPlan, Outcast, Report, Scale, Workload, write_samples};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout};

use crate::Cluster;
use crate::cluster::Setup;
use crate::faults::Tally;

const ROUND_DURATION_MAX: Duration = Duration::from_secs(180);
/// Each plan draws its own kinds of fault, so a round meets many mixes.
const PLAN_DURATION_MAX: Duration = Duration::from_secs(20);
/// Short plans may leave a majority up for only moments. More then follow, to get enough work done.
const EXTRA_PLANS_MAX: u32 = 2;
const ACKNOWLEDGEMENT_WAIT: Duration = Duration::from_millis(300);
/// A round then ends with some dozens of regions.
const NODE_ARGUMENTS: [&str; 4] = ["--region-size", "512KiB", "--memory", "64MiB"];

pub struct Storm {
    pub binary: PathBuf,
    pub seed: u64,
    pub node_count: usize,
    /// Of the faults. Checking takes a little more.
    pub duration: Duration,
    /// The folder for the nodes' output and the list of faults.
    pub logs: PathBuf,
    /// A file for the histories of busy rows, for another checker to judge.
    pub histories: Option<PathBuf>,
}

/// A storm under way.
struct Progress<'a> {
    storm: &'a Storm,
    cluster: Cluster,
    tally: &'a mut Tally,
    journal: File,
    plan_count: u64,
}

impl Storm {
    /// Prints a line for each round. Returns how many operations were checked.
    pub async fn run(&self, tally: &mut Tally) -> Result<usize> {
        let create = |path: &PathBuf| {
            File::create(path).with_context(|| format!("cannot create {}", path.display()))
        };
        let journal = create(&self.logs.join("faults.log"))?;
        let mut histories = self.histories.as_ref().map(create).transpose()?.map(BufWriter::new);
        let setup = Setup { has_proxies: true, logs: Some(&self.logs), ..Setup::default() };
        let cluster = Cluster::form(&self.binary, self.node_count, &NODE_ARGUMENTS, setup).await?;
        let mut progress = Progress { storm: self, cluster, tally, journal, plan_count: 0 };

        let (mut workload, mut checked) = (Workload::new(self.seed, Scale::steady()), 0);
        let (round_count, round_duration) = divide(self.duration, ROUND_DURATION_MAX);
        for round in 1..=round_count {
            let report = progress.run_round(&workload, round_duration).await?;
            checked += report.checked_operations();
            println!("round {round} of {round_count}: {report}");
            if let Some(file) = &mut histories {
                write_samples(workload.samples(), file)?;
            }
            if round < round_count {
                let next = workload.next_round(progress.cluster.addresses()).await;
                workload = next.map_err(|violation| progress.cluster.with_logs(violation))?;
            }
        }
        Ok(checked)
    }

    /// Nothing outside a cluster shows when it has rebuilt what one node lost, so all the damage
    /// of a storm is aimed at the same node. The cluster can spare that from the start: the masters
    /// found it together, and all nodes have joined before the first table is made.
    fn plan(&self, number: u64, duration: Duration) -> FaultPlan {
        let draw = |attempt: u64| {
            let seed = self.seed.rotate_left(32) ^ number << 12 ^ attempt;
            FaultPlan::new(seed, self.node_count, duration)
        };
        let (first, victim) = (draw(0), (self.seed % self.node_count as u64) as usize);
        if victim_of(&first).is_none() {
            return first;
        }
        (0..).map(draw).find(|plan| victim_of(plan) == Some(victim)).expect("the draws never end")
    }
}

/// The node that a plan damages, or requires the others to do without.
fn victim_of(plan: &FaultPlan) -> Option<usize> {
    let damaged = plan.steps.iter().find_map(|step| match step.fault {
        Fault::Damage { node, .. } => Some(node),
        _ => None,
    });
    damaged.or(plan.outcast.as_ref().map(|outcast| outcast.node))
}

/// Into the fewest equal parts: how many, and how long each is.
fn divide(whole: Duration, part_max: Duration) -> (u32, Duration) {
    let count = (whole.div_duration_f64(part_max).ceil() as u32).max(1);
    (count, whole / count)
}

impl Progress<'_> {
    async fn run_round(&mut self, workload: &Workload, duration: Duration) -> Result<Report> {
        let clients = self.cluster.start_workload(workload).await?;
        let (plan_count, plan_duration) = divide(duration, PLAN_DURATION_MAX);
        let mut outcast = None;
        for number in 0..plan_count + EXTRA_PLANS_MAX {
            let is_done = number >= plan_count && workload.enough_work().is_ok();
            if is_done || workload.violation().is_some() {
                break;
            }
            self.plan_count += 1;
            let plan = self.storm.plan(self.plan_count, plan_duration);
            self.act_out(&plan, workload).await?;
            outcast = plan.outcast.or(outcast);
            let (faults, writes) = (self.tally.total(), workload.acknowledged_writes());
            let elapsed = workload.elapsed();
            eprintln!("{elapsed:.0?}: {faults} faults so far, {writes} writes in this round");
        }
        if let Some(outcast) = outcast.filter(|_| workload.violation().is_none()) {
            self.serve_without(&outcast, workload).await?;
        }
        self.cluster.wait_until_ready().await?;
        self.cluster.finish_workload(workload, clients).await
    }

    async fn act_out(&mut self, plan: &FaultPlan, workload: &Workload) -> Result<()> {
        let start = Instant::now();
        for step in &plan.steps {
            sleep_until(start + step.at).await;
            // The probes of real processes are out of sight, so every cue is an acknowledgement.
            if step.cue.is_some() {
                // With no majority up there may be none to wait for.
                let _ = timeout(ACKNOWLEDGEMENT_WAIT, workload.next_acknowledgement()).await;
            }
            self.inject(&step.fault, workload).await?;
        }
        sleep_until(start + plan.duration).await;
        self.heal().await
    }

    /// Requires service from the other nodes while one is broken.
    async fn serve_without(&mut self, outcast: &Outcast, workload: &Workload) -> Result<()> {
        for fault in &outcast.faults {
            self.inject(fault, workload).await?;
        }
        let mut others = self.cluster.addresses().to_vec();
        others.remove(outcast.node);
        let served = workload.require_service(&others).await;
        self.cluster.check_running()?;
        served.map_err(|violation| self.cluster.with_logs(violation))?;
        self.heal().await
    }

    async fn inject(&mut self, fault: &Fault, workload: &Workload) -> Result<()> {
        self.cluster.check_running()?;
        let was_acted_out = self.cluster.inject(fault).await?;
        let (now, elapsed) = (time_of_day(), workload.elapsed().as_secs_f64());
        let remark = if was_acted_out { "" } else { " (skipped)" };
        writeln!(self.journal, "{now} {elapsed:.3}s {fault:?}{remark}")?;
        if !is_remedy(fault, self.storm.node_count) {
            self.tally.count(fault, was_acted_out);
        }
        Ok(())
    }

    async fn heal(&mut self) -> Result<()> {
        for remedy in Fault::remedies(self.storm.node_count) {
            self.cluster.inject(&remedy).await?;
        }
        self.cluster.check_running()
    }
}

fn is_remedy(fault: &Fault, node_count: usize) -> bool {
    matches!(fault, Fault::Restart { .. } | Fault::Mend { .. })
        || Fault::remedies(node_count).any(|remedy| remedy == *fault)
}

/// In UTC, as in the nodes' logs.
fn time_of_day() -> String {
    let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
    let (seconds, millis) = (now.as_secs(), now.subsec_millis());
    format!("{:02}:{:02}:{:02}.{millis:03}Z", seconds / 3600 % 24, seconds / 60 % 60, seconds % 60)
}

impl Cluster {
    /// Creates the workload's tables, and gives its running clients.
    pub(crate) async fn start_workload(&self, workload: &Workload) -> Result<JoinSet<()>> {
        workload.prepare(self.addresses()).await.map_err(|violation| self.with_logs(violation))?;
        let client = |index| workload.run_client(index, self.addresses());
        Ok((0..workload.client_count()).map(client).collect())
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
        finished.map_err(|violation| self.with_logs(violation))?;
        // The proxies share this thread.
        let workload = workload.clone();
        let checked = tokio::task::spawn_blocking(move || workload.check()).await?;
        checked.map_err(|violation| self.with_logs(violation))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn all_the_damage_of_a_storm_befalls_one_node() {
        let (binary, logs, duration, histories) = Default::default();
        let storm = Storm { binary, seed: 8, node_count: 5, duration, logs, histories };
        let steps = (0..200).flat_map(|number| storm.plan(number, PLAN_DURATION_MAX).steps);
        let victims = steps.filter_map(|step| match step.fault {
            Fault::Damage { node, .. } => Some(node),
            _ => None,
        });
        assert_eq!(victims.collect::<BTreeSet<_>>(), [3].into());
    }
}
