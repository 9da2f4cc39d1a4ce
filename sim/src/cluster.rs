//! The simulated machines, and the faults that befall them.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use basaltdb_checks::{Crash, Fault};
use basaltdb_node::{Inspector, Node, NodeOptions};
use basaltdb_runtime::disk::MemoryDisk;
use basaltdb_runtime::time::{Clock, SystemClock};
use basaltdb_runtime::{probe, random};
use madsim::net::NetSim;
use madsim::runtime::{Handle, NodeHandle};
use madsim::task::NodeId;
use parking_lot::Mutex;

use crate::replicas::Auditor;
use crate::shape::{Shape, node_ip};

/// The simulator's one clock, as a node misreads it.
#[derive(Default)]
struct SkewedClock {
    offset_ms: AtomicI64,
}

impl Clock for SkewedClock {
    fn now_ms(&self) -> i64 {
        SystemClock.now_ms() + self.offset_ms.load(Ordering::Relaxed)
    }
}

/// What outlives a node's process.
struct Hardware {
    options: NodeOptions,
    disk: MemoryDisk,
    clock: Arc<SkewedClock>,
    /// Set while a process that has finished starting runs here.
    inspector: Mutex<Option<Inspector>>,
}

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
}

/// No fault that we inject excuses a node from starting, or lets it stop.
async fn run_node(hardware: Arc<Hardware>, auditor: Auditor) {
    let (disk, clock) = (Arc::new(hardware.disk.clone()), hardware.clock.clone());
    let started = Node::start(hardware.options.clone(), disk, clock).await;
    let mut node = started.unwrap_or_else(|error| panic!("a node did not start: {error}"));
    let inspector = node.inspector();
    *hardware.inspector.lock() = Some(inspector.clone());
    tokio::select! {
        biased;
        fault = node.fault() => panic!("a node stopped: {fault}"),
        () = auditor.watch(inspector) => {}
    }
}

impl Cluster {
    pub fn start(shape: &Shape, auditor: &Auditor) -> Self {
        let machine = |index| {
            let disk = MemoryDisk::new(random::u64());
            disk.set_latency(shape.disk_latency_max[index]);
            let (options, clock, inspector) =
                (shape.node_options(index), Arc::default(), Mutex::default());
            let hardware = Arc::new(Hardware { options, disk, clock, inspector });
            let (booted, auditor) = (hardware.clone(), auditor.clone());
            let handle = Handle::current();
            let builder = handle.create_node().name(format!("node{index}")).ip(node_ip(index));
            let id = builder.init(move || run_node(booted.clone(), auditor.clone())).build().id();
            Machine { id, hardware, condition: Condition::Up }
        };
        let cluster = Self {
            machines: (0..shape.node_count).map(machine).collect(),
            client_machines: Vec::new(),
            cut_links: BTreeSet::new(),
            network_latency_max: shape.network_latency_max,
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
                self.crash(node, Crash { power_loss: true, silent: false });
                // One that was already down loses its page cache all the same.
                self.machines[node].hardware.disk.power_loss();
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
            Fault::Delay { up_to } => self.set_delay(up_to),
            Fault::ClockOffset { node, offset_ms } => {
                self.machines[node].hardware.clock.offset_ms.store(offset_ms, Ordering::Relaxed)
            }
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
            hardware.disk.power_loss();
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
