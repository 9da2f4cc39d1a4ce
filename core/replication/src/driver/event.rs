//! Everything that can happen to the driver.

use basaltdb_store::Image;
use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use crate::group::{Checkpoint, Proposal, Read};
use crate::peer::{PeerMessage, RaftMessage};
use crate::wal::{LogEntry, Synced};
use crate::{Fault, GroupId, GroupStatus, MemberChange, Members, NodeId, ReplicaId};

pub enum Event {
    // From the rest of the node; see the methods of `Replicator`.
    Propose(GroupId, Proposal),
    Forward(GroupId, Bytes),
    Read(GroupId, Read),
    Create {
        group: GroupId,
        members: Members,
        image: Image,
    },
    DestroyTables(Box<dyn Fn(u64) -> bool + Send>),
    ChangeMembers(GroupId, MemberChange),
    HandOver(GroupId),
    Leave,
    HandOverTo(GroupId, NodeId),
    FilesChanged(GroupId),
    Status(GroupId, oneshot::Sender<GroupStatus>),

    // From peers.
    Messages(Vec<PeerMessage>, OwnedSemaphorePermit),
    SnapshotProposed {
        group: GroupId,
        manifest: Bytes,
        accepted: oneshot::Sender<()>,
    },
    Snapshot {
        message: Box<RaftMessage>,
        checkpoint: Checkpoint,
        taken: oneshot::Sender<()>,
    },
    /// Messages to the node were lost.
    Unreachable(NodeId),
    /// The node closed its connection to us.
    Disconnected(NodeId),

    // From work that the driver started.
    Synced(Synced),
    Fetched {
        group: GroupId,
        first: u64,
        entries: Vec<LogEntry>,
    },
    Flushed {
        job: u64,
        checkpoint: Checkpoint,
    },
    /// The disk had no room for it.
    FlushPutOff {
        job: u64,
    },
    FreeBytes(u64),
    SnapshotSent {
        group: GroupId,
        to: ReplicaId,
        was_delivered: bool,
    },
    Failed(Fault),
}
