//! The course of a run: the tables are made, the clients work while the plan is acted out, and what
//! they saw is checked.

use std::time::Duration;

use basaltdb_checks::{
    Cue, Damage, Fault, FaultPlan, FaultStep, Outcast, Report, Violation, Workload,
};
use basaltdb_runtime::{probe, random, time};
use futures::future::try_join_all;

use crate::cluster::{Cluster, POWER_CUT};
use crate::shape::Shape;

/// A plan may leave a majority up for only moments. It is then repeated, to get enough work done.
const PLAN_ROUNDS_MAX: usize = 5;
/// A cue may never come: with no majority up, nothing is acknowledged.
const ACKNOWLEDGEMENT_WAIT: Duration = Duration::from_millis(300);
const PROBE_WAIT: Duration = Duration::from_millis(1500);
const CLIENTS_LIVE: &str = "clients do not crash";

pub struct Trial {
    pub shape: Shape,
    pub plan: FaultPlan,
    pub cluster: Cluster,
    pub workload: Workload,
}

impl Trial {
    pub async fn work_under_faults(&mut self) -> Result<Report, Violation> {
        let (workload, addresses) = (self.workload.clone(), self.shape.addresses());
        let prepared =
            self.cluster.clients.spawn(async move { workload.prepare(&addresses).await });
        if self.shape.has_rough_start {
            self.crash_at_random().await;
        }
        prepared.await.expect(CLIENTS_LIVE)?;

        let (workload, addresses) = (self.workload.clone(), self.shape.addresses());
        let start = |index| self.cluster.clients.spawn(workload.run_client(index, &addresses));
        let clients: Vec<_> = (0..workload.client_count()).map(start).collect();
        for _ in 0..PLAN_ROUNDS_MAX {
            self.act_out_plan().await;
            self.heal().await;
            if workload.enough_work().is_ok() {
                break;
            }
        }
        self.serve_without_outcast().await?;
        workload.stop();
        try_join_all(clients).await.expect(CLIENTS_LIVE);
        if self.shape.ends_in_blackout {
            self.cluster.inject(&Fault::Blackout).await;
            self.cluster.inject(&Fault::RestartAll).await;
        }
        let finished = self.cluster.clients.spawn(async move { workload.finish(&addresses).await });
        finished.await.expect(CLIENTS_LIVE)?;
        self.rot_at_rest().await;
        self.workload.check()
    }

    /// Repeats the plan's rot once nothing reads or compacts any more, so only a scrub can find it.
    async fn rot_at_rest(&mut self) {
        let mut faults = self.plan.steps.iter().map(|step| &step.fault);
        let is_rot =
            |it: &&Fault| matches!(it, Fault::Damage { damage: Damage::RotSortedFiles, .. });
        if let Some(rot) = faults.find(is_rot) {
            self.cluster.inject(rot).await;
        }
    }

    /// Cuts the power to nodes while they found the cluster, join it and create its first tables.
    async fn crash_at_random(&mut self) {
        for _ in 0..6 {
            time::sleep(Duration::from_millis(random::below(16 << random::below(7)))).await;
            let node = random::below(self.shape.node_count as u64) as usize;
            self.cluster.inject(&Fault::Crash { node, crash: POWER_CUT }).await;
            self.cluster.inject(&Fault::Restart { node }).await;
        }
    }

    async fn act_out_plan(&mut self) {
        let mut last_at = Duration::ZERO;
        for step in &self.plan.steps {
            if step.at > last_at {
                time::sleep(step.at - std::mem::replace(&mut last_at, step.at)).await;
                self.cluster.can_spare_a_node().await;
            }
            self.await_cue(step).await;
            self.cluster.inject(&step.fault).await;
        }
        time::sleep(self.plan.duration.saturating_sub(last_at)).await;
    }

    async fn await_cue(&self, FaultStep { cue, fault, .. }: &FaultStep) {
        match cue {
            None => {}
            Some(Cue::Acknowledgement) => {
                let _ =
                    time::timeout(ACKNOWLEDGEMENT_WAIT, self.workload.next_acknowledgement()).await;
            }
            Some(Cue::Probe(name)) => {
                let machine = fault.node().map(|node| self.cluster.machine(node));
                if time::timeout(PROBE_WAIT, probe::next(name, machine)).await.is_ok() {
                    probe::reached!("fault: at an awkward moment");
                    // At once, or within the next few calls to the disk.
                    if random::below(2) == 0 {
                        time::sleep(Duration::from_millis(random::below(1 << random::below(7))))
                            .await;
                    }
                }
            }
        }
    }

    async fn heal(&mut self) {
        for remedy in Fault::remedies(self.shape.node_count) {
            self.cluster.inject(&remedy).await;
        }
    }

    /// Healing everything could hide a state that only the return of the last node gets out of.
    async fn serve_without_outcast(&mut self) -> Result<(), Violation> {
        let Some(Outcast { node, faults }) = &self.plan.outcast else { return Ok(()) };
        if !self.cluster.can_spare_a_node().await {
            return Ok(());
        }
        for fault in faults {
            self.cluster.inject(fault).await;
        }
        let (workload, mut addresses) = (self.workload.clone(), self.shape.addresses());
        addresses.remove(*node);
        let served = async move { workload.require_service(&addresses).await };
        self.cluster.clients.spawn(served).await.expect(CLIENTS_LIVE)?;
        probe::reached!("a majority served while one node stayed broken");
        self.heal().await;
        Ok(())
    }
}
