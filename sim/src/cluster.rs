//! The simulated machines, and the faults that befall them.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use basaltdb_checks::{Crash, Damage, Fault};
use basaltdb_node::{Catalog, Duty, Inspector, Order};
use basaltdb_runtime::disk::MemoryDisk;
use basaltdb_runtime::simulated::network;
use basaltdb_runtime::task::Tasks;
use basaltdb_runtime::{probe, random, time};
use madsim::runtime::{Handle, NodeHandle};
use madsim::task::NodeId;

use crate::hardware::Hardware;
use crate::replicas::{Auditor, require_full_strength};
use crate::shape::{Shape, node_ip};
use crate::timeline;
use crate::wires::{CLIENTS, Wires};

pub const POWER_CUT: Crash = Crash { power_loss: true, silent: false };
/// A node that has not made its calls by then is waiting for something other than its disk.
const RECOVERY_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Condition {
    Up,
    Paused,
    Down,
}

impl Condition {
    /// The timeline draws a node's row from what this logs.
    fn set(&mut self, node: usize, condition: Self) {
        tracing::info!(node, ?condition, "a machine's condition changed");
        *self = condition;
    }
}

struct Machine {
    id: NodeId,
    hardware: Arc<Hardware>,
    condition: Condition,
}

pub struct Cluster {
    machines: Vec<Machine>,
    /// All the clients run here.
    pub clients: NodeHandle,
    wires: Wires,
    orders: Tasks,
    /// Every group has had three voters, so it can spare the one node that a plan damages.
    has_been_whole: bool,
}

impl Cluster {
    pub fn start(shape: &Shape, auditor: &Auditor) -> Self {
        let handle = Handle::current();
        let machine = |index| {
            let hardware =
                Arc::new(Hardware::new(shape.node_options(index), shape.disk_latency_max[index]));
            let (booted, auditor) = (hardware.clone(), auditor.clone());
            let builder = handle.create_node().name(format!("node{index}"));
            let id = builder.init(move || booted.clone().run_node(auditor.clone())).build().id();
            network::attach(id, node_ip(index));
            Machine { id, hardware, condition: Condition::Up }
        };
        let machines = (0..shape.node_count).map(machine).collect();
        let clients = handle.create_node().name("clients").build();
        network::attach(clients.id(), CLIENTS);
        Self {
            machines,
            clients,
            wires: Wires::new(shape),
            orders: Tasks::default(),
            has_been_whole: false,
        }
    }

    /// Ends every process, which frees its memory.
    pub async fn stop(self) {
        (0..self.machines.len()).for_each(|node| self.kill(node));
        Handle::current().kill(self.clients.id());
        time::sleep(Duration::ZERO).await;
    }

    pub fn machine(&self, node: usize) -> NodeId {
        self.machines[node].id
    }

    fn disk(&self, node: usize) -> MemoryDisk {
        self.machines[node].hardware.disk()
    }

    /// By node. A node that is down or starting has none.
    pub fn inspectors(&self) -> Vec<Option<Inspector>> {
        self.machines.iter().map(|machine| machine.hardware.inspector.lock().clone()).collect()
    }

    /// Whether every group can do without the node that the plan damages. Damage waits for that.
    pub async fn can_spare_a_node(&mut self) -> bool {
        if !self.has_been_whole && self.machines.len() >= 3 {
            let survey = time::timeout(Duration::from_millis(5), require_full_strength(self));
            self.has_been_whole = matches!(survey.await, Ok(Ok(())));
        }
        self.has_been_whole
    }

    pub fn rotten_files(&self) -> impl Iterator<Item = String> {
        self.machines.iter().flat_map(|machine| machine.hardware.disk().rotten_files())
    }

    pub async fn inject(&mut self, fault: &Fault) {
        tracing::info!(?fault, "injecting");
        timeline::note_fault(fault);
        let all = 0..self.machines.len();
        match *fault {
            Fault::Crash { node, crash } => self.crash(node, crash),
            Fault::CrashInRecovery { node, crash, after_disk_calls } => {
                self.crash_in_recovery(node, crash, after_disk_calls).await
            }
            Fault::Terminate { node } => self.terminate(node).await,
            Fault::CrashMaster { crash } => self.crash_master(crash),
            Fault::Blackout => {
                probe::reached!("fault: power loss of all nodes");
                for node in all {
                    self.crash(node, POWER_CUT);
                    // One that was already down loses its page cache all the same.
                    self.disk(node).power_loss();
                }
            }
            Fault::Restart { node } => self.restart(node),
            Fault::RestartAll => all.for_each(|node| self.restart(node)),
            Fault::Pause { node } => self.pause(node),
            Fault::Resume { node } => self.resume(node),
            Fault::HandOver { node } => {
                self.inspectors()[node].iter().for_each(Inspector::hand_over)
            }
            Fault::MoveRegions { node } => self.move_regions(node),
            Fault::Decommission { node } => self.decommission(node),
            Fault::Isolate { ref nodes, from_clients } => self.wires.isolate(nodes, from_clients),
            Fault::Cut { from, to } => self.wires.cut(from, to),
            Fault::Mend { from, to } => self.wires.mend(from, to),
            Fault::Heal => self.wires.heal(),
            Fault::Reset { node, peer } => self.wires.reset(node, peer),
            Fault::LoseReplies { node, per_thousand } => {
                self.wires.lose_replies(node, per_thousand)
            }
            Fault::Throttle { node, bytes_per_second } => {
                self.wires.throttle(node, bytes_per_second)
            }
            Fault::Delay { up_to } => self.wires.set_delay(up_to),
            Fault::DiskStall { node, duration } => self.disk(node).stall(duration),
            Fault::SlowSyncs { node, up_to } => self.disk(node).set_slow_syncs(up_to),
            Fault::DiskErrors { node, per_thousand } => {
                self.disk(node).set_error_chance(f64::from(per_thousand) / 1e3)
            }
            Fault::DiskFull { node, free_bytes } => self.disk(node).set_free_bytes(free_bytes),
            Fault::Damage { node, damage } => self.damage(node, damage),
            Fault::ClockOffset { node, offset_ms } => {
                self.machines[node].hardware.clock.step_to(offset_ms)
            }
            Fault::ClockDrift { node, per_thousand } => {
                self.machines[node].hardware.clock.set_drift(per_thousand)
            }
        }
    }

    /// Through any running node. An order may be refused, or lost with the master.
    fn give_order(&mut self, order: impl FnOnce(&Catalog) -> Option<Order>) {
        let mut running: Vec<_> = self.inspectors().into_iter().flatten().collect();
        if !running.is_empty() {
            let inspector = running.swap_remove(random::below(running.len() as u64) as usize);
            let Some(order) = order(&inspector.catalog()) else { return };
            self.orders.spawn(async move { drop(inspector.order(order).await) });
        }
    }

    fn move_regions(&mut self, node: usize) {
        for _ in 0..3 {
            self.give_order(|catalog| {
                let index = random::below(catalog.regions().count().max(1) as u64) as usize;
                let region = catalog.regions().nth(index)?.info.clone();
                probe::reached!("fault: region moved on command");
                Some(Order::Move { region, to: Some(Shape::address(node)) })
            });
        }
    }

    fn decommission(&mut self, node: usize) {
        let hardware = &self.machines[node].hardware;
        if self.has_been_whole && !hardware.is_only_master() {
            hardware.may_be_gone.store(true, Relaxed);
            let (node, duty) = (Shape::address(node), Duty::Leaving);
            self.give_order(|_| Some(Order::SetDuty { node, duty }));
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

    fn pause(&mut self, node: usize) {
        let Machine { id, condition, .. } = &mut self.machines[node];
        if *condition == Condition::Up {
            probe::reached!("fault: pause");
            condition.set(node, Condition::Paused);
            Handle::current().pause(*id);
        }
    }

    fn resume(&mut self, node: usize) {
        let Machine { id, condition, .. } = &mut self.machines[node];
        if *condition == Condition::Paused {
            condition.set(node, Condition::Up);
            Handle::current().resume(*id);
        }
    }

    fn kill(&self, node: usize) {
        let Machine { id, hardware, .. } = &self.machines[node];
        hardware.inspector.lock().take();
        Handle::current().kill(*id);
    }

    fn crash(&mut self, node: usize, crash: Crash) {
        if self.machines[node].condition == Condition::Down {
            return;
        }
        if crash.silent {
            probe::reached!("fault: silent death");
            network::unplug(node_ip(node));
        } else {
            probe::reached!("fault: crash");
        }
        self.machines[node].condition.set(node, Condition::Down);
        self.kill(node);
        if crash.power_loss {
            self.disk(node).power_loss();
        }
    }

    async fn terminate(&mut self, node: usize) {
        let Machine { hardware, condition, .. } = &self.machines[node];
        let inspector = hardware.inspector.lock().clone().filter(|_| *condition == Condition::Up);
        if let Some(inspector) = inspector {
            probe::reached!("fault: orderly stop");
            inspector.leave().await;
            self.machines[node].condition.set(node, Condition::Down);
            self.kill(node);
        }
    }

    fn crash_master(&mut self, crash: Crash) {
        for (node, inspector) in self.inspectors().into_iter().enumerate() {
            if inspector.is_some_and(|inspector| inspector.is_master()) {
                probe::reached!("fault: crash of the master");
                self.crash(node, crash);
            }
        }
    }

    async fn crash_in_recovery(&mut self, node: usize, crash: Crash, after_disk_calls: u32) {
        if self.machines[node].condition == Condition::Down {
            let calls_made = self.disk(node).after_calls(after_disk_calls);
            self.restart(node);
            let _ = time::timeout(RECOVERY_WAIT, calls_made).await;
            if self.inspectors()[node].is_none() {
                probe::reached!("fault: crash during recovery");
            }
            self.crash(node, crash);
        }
    }

    fn restart(&mut self, node: usize) {
        let Machine { id, condition, .. } = &mut self.machines[node];
        if *condition == Condition::Down {
            condition.set(node, Condition::Up);
            network::plug(node_ip(node));
            Handle::current().restart(*id);
        }
    }
}
