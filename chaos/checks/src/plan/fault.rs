//! The things that can go wrong, and the steps that undo them.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// How a node dies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crash {
    /// Writes that were not synced may be lost or torn. Otherwise only the process dies.
    pub power_loss: bool,
    /// Its connections hang instead of being reset.
    pub silent: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Damage {
    /// The node crashes, and will return with an empty disk.
    Wipe,
    /// A few bits, or a few dozen, flip in sorted files.
    RotSortedFiles,
    /// A bit flips in the log and in the identity file, and the node crashes.
    RotLog,
}

/// Nodes are numbered from zero.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    Crash {
        node: usize,
        crash: Crash,
    },
    /// Crashes whichever node is the active master.
    CrashMaster {
        crash: Crash,
    },
    /// Starts the node if it is down, and crashes it again in the middle of a call to its disk.
    CrashInRecovery {
        node: usize,
        crash: Crash,
        after_disk_calls: u32,
    },
    /// The node is told to stop, and hands over first.
    Terminate {
        node: usize,
    },
    /// Every node loses power at the same instant.
    Blackout,
    /// Starts the node if it is down.
    Restart {
        node: usize,
    },
    /// Starts every node that is down.
    RestartAll,
    Pause {
        node: usize,
    },
    Resume {
        node: usize,
    },
    /// Cuts the group off from the other nodes both ways, and perhaps from the clients too.
    Isolate {
        nodes: Vec<usize>,
        from_clients: bool,
    },
    /// Stops what `from` sends to `to`.
    Cut {
        from: usize,
        to: usize,
    },
    /// Ends one cut.
    Mend {
        from: usize,
        to: usize,
    },
    /// Ends every isolation and cut.
    Heal,
    /// Resets the node's connections with a peer, or with the clients.
    Reset {
        node: usize,
        peer: Option<usize>,
    },
    /// This many in a thousand of the node's writes to a client reset the connection instead, so
    /// the reply to a call that took effect is lost. Zero ends the spell.
    LoseReplies {
        node: usize,
        per_thousand: u32,
    },
    /// Makes a slow reader of the node, or of the clients. `None` ends the spell.
    Throttle {
        node: Option<usize>,
        bytes_per_second: Option<u32>,
    },
    /// The node passes on the leadership of every group that it leads.
    HandOver {
        node: usize,
    },
    /// The operator moves a few regions to the node.
    MoveRegions {
        node: usize,
    },
    /// The operator decommissions the node. Once it has gone, it joins again with an empty disk.
    /// A plan aims all of these at one node.
    Decommission {
        node: usize,
    },
    /// No call to the node's disk ends for this long.
    DiskStall {
        node: usize,
        duration: Duration,
    },
    /// Some syncs take up to this much longer, while other calls go on. Zero ends the spell.
    SlowSyncs {
        node: usize,
        up_to: Duration,
    },
    /// This many in a thousand of the disk's reads, writes and syncs fail. Zero ends the spell.
    DiskErrors {
        node: usize,
        per_thousand: u32,
    },
    /// Another program takes all of the disk but this much. `None` gives it back.
    DiskFull {
        node: usize,
        free_bytes: Option<u64>,
    },
    /// Destroys stored data, unless some group could not do without it. A plan aims all of these at
    /// one node.
    Damage {
        node: usize,
        damage: Damage,
    },
    /// Every message takes up to this much longer. Zero ends the spell.
    Delay {
        up_to: Duration,
    },
    /// Sets how far the node's wall clock is ahead of the true time.
    ClockOffset {
        node: usize,
        offset_ms: i64,
    },
    /// From now on the node's wall clock gains this many milliseconds a second.
    ClockDrift {
        node: usize,
        per_thousand: i64,
    },
}

impl Fault {
    /// The steps that undo every fault, for after a plan that is not whole.
    pub fn remedies(node_count: usize) -> impl Iterator<Item = Self> {
        let of_node = |node| {
            [
                Self::Resume { node },
                Self::ClockDrift { node, per_thousand: 0 },
                Self::ClockOffset { node, offset_ms: 0 },
                Self::DiskStall { node, duration: Duration::ZERO },
                Self::SlowSyncs { node, up_to: Duration::ZERO },
                Self::DiskErrors { node, per_thousand: 0 },
                Self::DiskFull { node, free_bytes: None },
                Self::LoseReplies { node, per_thousand: 0 },
                Self::Throttle { node: Some(node), bytes_per_second: None },
            ]
        };
        let of_all = [
            Self::Heal,
            Self::Delay { up_to: Duration::ZERO },
            Self::Throttle { node: None, bytes_per_second: None },
            Self::RestartAll,
        ];
        (0..node_count).flat_map(of_node).chain(of_all)
    }

    /// The node that it strikes, or the first of them.
    pub fn node(&self) -> Option<usize> {
        match *self {
            Self::Crash { node, .. }
            | Self::CrashInRecovery { node, .. }
            | Self::Terminate { node }
            | Self::Restart { node }
            | Self::Pause { node }
            | Self::Resume { node }
            | Self::Cut { from: node, .. }
            | Self::Mend { from: node, .. }
            | Self::Reset { node, .. }
            | Self::LoseReplies { node, .. }
            | Self::HandOver { node }
            | Self::MoveRegions { node }
            | Self::Decommission { node }
            | Self::DiskStall { node, .. }
            | Self::SlowSyncs { node, .. }
            | Self::DiskErrors { node, .. }
            | Self::DiskFull { node, .. }
            | Self::Damage { node, .. }
            | Self::ClockOffset { node, .. }
            | Self::ClockDrift { node, .. } => Some(node),
            Self::Isolate { ref nodes, .. } => nodes.first().copied(),
            Self::Throttle { node, .. } => node,
            Self::CrashMaster { .. }
            | Self::Blackout
            | Self::RestartAll
            | Self::Heal
            | Self::Delay { .. } => None,
        }
    }
}
