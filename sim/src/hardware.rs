//! One simulated machine's disk and clock, and the process that runs on them.

use std::io::ErrorKind;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use basaltdb_checks::Damage;
use basaltdb_node::{Inspector, Node, NodeOptions, StartError};
use basaltdb_runtime::disk::MemoryDisk;
use basaltdb_runtime::time::{self, Clock, SystemClock};
use basaltdb_runtime::{probe, random};
use parking_lot::Mutex;

use crate::replicas::Auditor;

/// The words of the simulated disk's errors.
const DISK_ERROR: &str = "input/output error";
const RESTART_PAUSE: Duration = Duration::from_millis(200);

/// The simulator's one clock, as a node misreads it.
#[derive(Default)]
pub struct SkewedClock(Mutex<Skew>);

#[derive(Default)]
struct Skew {
    /// As of the true time `set_at_ms`.
    offset_ms: i64,
    set_at_ms: i64,
    drift_per_thousand: i64,
}

impl Skew {
    fn offset_at(&self, now_ms: i64) -> i64 {
        self.offset_ms + (now_ms - self.set_at_ms) * self.drift_per_thousand / 1000
    }
}

impl SkewedClock {
    pub fn step_to(&self, offset_ms: i64) {
        let (skew, now_ms) = (&mut *self.0.lock(), SystemClock.now_ms());
        match offset_ms - skew.offset_at(now_ms) {
            ..0 => probe::reached!("fault: clock step back"),
            0 => {}
            1.. => probe::reached!("fault: clock step forward"),
        }
        (skew.offset_ms, skew.set_at_ms) = (offset_ms, now_ms);
    }

    pub fn set_drift(&self, per_thousand: i64) {
        let (skew, now_ms) = (&mut *self.0.lock(), SystemClock.now_ms());
        if skew.drift_per_thousand != 0 {
            probe::reached!("fault: clock drift");
        }
        let offset_ms = skew.offset_at(now_ms);
        *skew = Skew { offset_ms, set_at_ms: now_ms, drift_per_thousand: per_thousand };
    }
}

impl Clock for SkewedClock {
    fn now_ms(&self) -> i64 {
        let now_ms = SystemClock.now_ms();
        now_ms + self.0.lock().offset_at(now_ms)
    }
}

/// What outlives a node's process.
pub struct Hardware {
    options: NodeOptions,
    disk_latency_max: Duration,
    disk: Mutex<MemoryDisk>,
    pub clock: Arc<SkewedClock>,
    has_rotted: AtomicBool,
    /// It was decommissioned, or it was wiped and a late claim to its address can be taken for true.
    pub may_be_gone: AtomicBool,
    /// Set while a process that has finished starting runs here.
    pub inspector: Mutex<Option<Inspector>>,
}

fn new_disk(latency_max: Duration) -> MemoryDisk {
    let disk = MemoryDisk::new(random::u64());
    disk.set_latency(latency_max);
    disk
}

impl Hardware {
    pub fn new(options: NodeOptions, disk_latency_max: Duration) -> Self {
        let (disk, (clock, has_rotted, may_be_gone, inspector)) =
            (Mutex::new(new_disk(disk_latency_max)), Default::default());
        Self { options, disk_latency_max, disk, clock, has_rotted, may_be_gone, inspector }
    }

    pub fn disk(&self) -> MemoryDisk {
        self.disk.lock().clone()
    }

    /// Whether it is the only way for a new node to find the cluster.
    pub fn is_only_master(&self) -> bool {
        self.options.masters.iter().all(|master| master.host == self.options.listen.to_string())
    }

    pub fn damage(&self, damage: Damage) {
        let rot = |suffix: &str| {
            // Damage to the very last frame of a log cannot be told from a torn write.
            let path =
                self.disk().rot(|path| path.ends_with(suffix), |path| path.ends_with(".log"));
            tracing::info!(?path, "flipped a bit");
            self.has_rotted.store(true, Relaxed);
        };
        match damage {
            Damage::Wipe => {
                probe::reached!("fault: empty disk");
                self.may_be_gone.store(true, Relaxed);
                *self.disk.lock() = new_disk(self.disk_latency_max);
            }
            Damage::RotSortedFiles => {
                (0..=random::below(1 << random::below(7))).for_each(|_| rot(".sorted"))
            }
            Damage::RotLog => [".log", "IDENTITY"].into_iter().for_each(rot),
        }
    }

    /// Whether an injected fault explains the error. Nothing else may stop a node or fail a read.
    pub fn excuses(&self, error: &str) -> bool {
        error.contains(DISK_ERROR) || self.has_rotted.load(Relaxed) && error.contains("is damaged")
    }

    /// Runs the node, and starts it again when it stops, as a service manager would.
    pub async fn run_node(self: Arc<Self>, auditor: Auditor) {
        loop {
            let ended = self.serve(&auditor).await;
            self.inspector.lock().take();
            let Err(error) = ended else {
                assert!(self.may_be_gone.load(Relaxed), "the cluster did away with a sound node");
                probe::reached!("node decommissioned");
                *self.disk.lock() = new_disk(self.disk_latency_max);
                time::sleep(RESTART_PAUSE).await;
                continue;
            };
            assert!(self.excuses(&error), "a node stopped: {error}");
            probe::reached!("node stopped by its disk");
            tracing::info!(%error, "the node has stopped");
            time::sleep(RESTART_PAUSE).await;
        }
    }

    /// Ends well only if the cluster has no more use for the node.
    async fn serve(&self, auditor: &Auditor) -> Result<(), String> {
        let started = Node::start(self.options.clone(), Arc::new(self.disk()), self.clock.clone());
        let mut node = match started.await {
            Ok(node) => node,
            // Only a node that is new, or mends its identity file, needs room to start.
            Err(StartError::Disk(error)) if error.kind() == ErrorKind::StorageFull => {
                return Err(DISK_ERROR.into());
            }
            Err(StartError::Gone(_)) => return Ok(()),
            Err(error) => return Err(error.to_string()),
        };
        let (inspector, gone) = (node.inspector(), node.gone());
        *self.inspector.lock() = Some(inspector.clone());
        tokio::select! {
            biased;
            fault = node.fault() => Err(fault.to_string()),
            () = gone => Ok(()),
            never = auditor.watch(inspector, self) => match never {},
        }
    }
}
