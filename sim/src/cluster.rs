//! The simulated machines, and the faults that befall them.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use basaltdb_checks::{Crash, Damage, Fault};
use basaltdb_node::Inspector;
use basaltdb_runtime::{probe, time};
use madsim::net::NetSim;
use madsim::runtime::{Handle, NodeHandle};
use madsim::task::NodeId;

use crate::hardware::Hardware;
use crate::replicas::{Auditor, require_full_strength};
use crate::shape::{Shape, node_ip};

const POWER_CUT: Crash = Crash { power_loss: true, silent: false };

#[derive(Clone, Copy, PartialEq, Eq)]
enum Condition {
    Up,
    Paused,
    /// A killed process closes its connections even through a cut link. So one that dies silently
    /// is frozen and cut off, and killed only when it restarts.
    Down(Crash),
}

struct Machine {
    id: NodeId,
    hardware: Arc<Hardware>,
    condition: Condition,
}

pub struct Cluster {
    machines: Vec<Machine>,
    client_machines: Vec<NodeId>,
    cut_links: BTreeSet<(NodeId, NodeId)>,
    network_latency_max: Duration,
    /// Every group has had three voters, so it can spare the one node that a plan damages.
    has_been_whole: bool,
}

impl Cluster {
    pub fn start(shape: &Shape, auditor: &Auditor) -> Self {
        let machine = |index| {
            let hardware =
                Arc::new(Hardware::new(shape.node_options(index), shape.disk_latency_max[index]));
            let (booted, auditor) = (hardware.clone(), auditor.clone());
            let handle = Handle::current();
            let builder = handle.create_node().name(format!("node{index}")).ip(node_ip(index));
            let id = builder.init(move || booted.clone().run_node(auditor.clone())).build().id();
            Machine { id, hardware, condition: Condition::Up }
        };
        let cluster = Self {
            machines: (0..shape.node_count).map(machine).collect(),
            client_machines: Vec::new(),
            cut_links: BTreeSet::new(),
            network_latency_max: shape.network_latency_max,
            has_been_whole: false,
        };
        cluster.set_delay(Duration::ZERO);
        cluster
    }

    pub fn add_client_machine(&mut self) -> NodeHandle {
        let number = self.client_machines.len() as u8 + 1;
        let (handle, ip) = (Handle::current(), Ipv4Addr::new(10, 0, 1, number));
        let machine = handle.create_node().name(format!("client{number}")).ip(ip.into()).build();
        self.client_machines.push(machine.id());
        machine
    }

    /// By node. A node that is down or starting has none.
    pub fn inspectors(&self) -> Vec<Option<Inspector>> {
        self.machines.iter().map(|machine| machine.hardware.inspector.lock().clone()).collect()
    }

    /// Allows damage from now on, if the cluster can bear it.
    pub async fn survey_strength(&mut self) {
        if !self.has_been_whole && self.machines.len() >= 3 {
            let survey = time::timeout(Duration::from_millis(5), require_full_strength(self));
            self.has_been_whole = matches!(survey.await, Ok(Ok(())));
        }
    }

    pub fn rotten_files(&self) -> impl Iterator<Item = String> {
        self.machines.iter().flat_map(|machine| machine.hardware.disk().rotten_files())
    }

    pub fn inject(&mut self, fault: &Fault) {
        tracing::info!(?fault, "injecting");
        let all = 0..self.machines.len();
        match *fault {
            Fault::Crash { node, crash } => self.crash(node, crash),
            Fault::CrashMaster { crash } => {
                for (node, _) in self
                    .inspectors()
                    .iter()
                    .enumerate()
                    .filter(|(_, it)| it.as_ref().is_some_and(Inspector::is_master))
                {
                    probe::reached("master crashed");
                    self.crash(node, crash);
                }
            }
            Fault::Blackout => all.for_each(|node| {
                self.crash(node, POWER_CUT);
                // One that was already down loses its page cache all the same.
                self.machines[node].hardware.disk().power_loss();
            }),
            Fault::Restart { node } => self.restart(node),
            Fault::RestartAll => all.for_each(|node| self.restart(node)),
            Fault::Pause { node } => {
                self.switch(node, Condition::Up, Condition::Paused, |it, id| it.pause(id))
            }
            Fault::Resume { node } => {
                self.switch(node, Condition::Paused, Condition::Up, |it, id| it.resume(id))
            }
            Fault::Isolate { ref nodes, from_clients } => {
                let mut outside: Vec<_> = all
                    .filter(|node| !nodes.contains(node))
                    .map(|node| self.machines[node].id)
                    .collect();
                outside.extend(self.client_machines.iter().filter(|_| from_clients));
                for (&node, &other) in
                    nodes.iter().flat_map(|node| outside.iter().map(move |other| (node, other)))
                {
                    self.cut(self.machines[node].id, other);
                    self.cut(other, self.machines[node].id);
                }
            }
            Fault::Cut { from, to } => self.cut(self.machines[from].id, self.machines[to].id),
            Fault::Heal => std::mem::take(&mut self.cut_links)
                .into_iter()
                .for_each(|(from, to)| NetSim::current().unclog_link(from, to)),
            Fault::HandOver { node } => {
                self.inspectors()[node].iter().for_each(Inspector::hand_over)
            }
            Fault::DiskStall { node, duration } => {
                self.machines[node].hardware.disk().stall(duration)
            }
            Fault::DiskErrors { node, per_thousand } => {
                self.machines[node].hardware.disk().set_error_chance(f64::from(per_thousand) / 1e3)
            }
            Fault::DiskFull { node, free_bytes } => {
                self.machines[node].hardware.disk().set_free_bytes(free_bytes)
            }
            Fault::Damage { node, damage } => self.damage(node, damage),
            Fault::Delay { up_to } => self.set_delay(up_to),
            Fault::ClockOffset { node, offset_ms } => {
                self.machines[node].hardware.clock.offset_ms.store(offset_ms, Ordering::Relaxed)
            }
        }
    }

    fn damage(&mut self, node: usize, damage: Damage) {
        let hardware = self.machines[node].hardware.clone();
        let needs_a_master = damage != Damage::RotSortedFiles;
        if self.has_been_whole && !(needs_a_master && hardware.is_only_master()) {
            if needs_a_master {
                self.crash(node, POWER_CUT);
            }
            hardware.damage(damage);
        }
    }

    fn switch(
        &mut self,
        node: usize,
        from: Condition,
        to: Condition,
        action: impl FnOnce(Handle, NodeId),
    ) {
        let machine = &mut self.machines[node];
        if machine.condition == from {
            machine.condition = to;
            action(Handle::current(), machine.id);
        }
    }

    fn cut(&mut self, from: NodeId, to: NodeId) {
        self.cut_links.insert((from, to));
        NetSim::current().clog_link(from, to);
    }

    fn set_delay(&self, extra: Duration) {
        let latency = self.network_latency_max / 8..self.network_latency_max + extra;
        NetSim::current().update_config(|config| config.send_latency = latency);
    }

    fn crash(&mut self, node: usize, crash: Crash) {
        let Machine { id, hardware, condition } = &mut self.machines[node];
        if matches!(condition, Condition::Down(_)) {
            return;
        }
        *condition = Condition::Down(crash);
        hardware.inspector.lock().take();
        if crash.silent {
            Handle::current().pause(*id);
            NetSim::current().clog_node(*id);
        } else {
            Handle::current().kill(*id);
        }
        if crash.power_loss {
            hardware.disk().power_loss();
        }
    }

    fn restart(&mut self, node: usize) {
        let Machine { id, condition, .. } = &mut self.machines[node];
        let Condition::Down(crash) = *condition else { return };
        *condition = Condition::Up;
        if crash.silent {
            Handle::current().kill(*id);
            NetSim::current().unclog_node(*id);
        }
        Handle::current().restart(*id);
    }
}
