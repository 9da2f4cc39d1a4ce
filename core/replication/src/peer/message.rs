//! What nodes say to each other.

use basaltdb_model::Address;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::wal::{LogEntry, Position};
use crate::{ClusterId, GroupId, NodeId, ReplicaId};

/// Opens a connection. It is answered with a [`Verdict`].
#[derive(Debug, Serialize, Deserialize)]
pub struct Greeting {
    pub cluster: ClusterId,
    pub from: NodeId,
    pub from_address: Address,
    pub to: NodeId,
    pub purpose: Purpose,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub enum Purpose {
    /// A stream of [`PeerMessage`]s, one way. Only keep-alives come back.
    Messages,
    /// A [`SnapshotHeader`], then each file's bytes in chunks. Both parts get a [`Verdict`].
    Snapshot,
}

pub type Verdict = Result<(), String>;

#[derive(Debug, Serialize, Deserialize)]
pub enum PeerMessage {
    Raft(RaftMessage),
    /// A command for the receiver to propose, if it leads.
    Forward {
        group: GroupId,
        command: Bytes,
    },
}

impl PeerMessage {
    /// About how much memory it takes.
    pub fn byte_count(&self) -> usize {
        size_of::<Self>()
            + match self {
                Self::Raft(message) => message
                    .entries
                    .iter()
                    .map(|entry| size_of::<LogEntry>() + entry.data.len())
                    .sum(),
                Self::Forward { command, .. } => command.len(),
            }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum MessageKind {
    Append,
    AppendReply,
    Heartbeat,
    HeartbeatReply,
    PreVote,
    PreVoteReply,
    Vote,
    VoteReply,
    ReadIndex,
    ReadIndexReply,
    Snapshot,
    /// From a leader that hands over.
    StandNow,
    /// From a leader that stops its heartbeats, with its last index. Raft never sees it.
    Sleep,
}

/// The fields after `kind` mean what they mean to raft-rs.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RaftMessage {
    pub group: GroupId,
    /// Its disk is damaged, full or stalled, or it is stopping. So it should neither lead nor be
    /// asked for a snapshot.
    pub is_sender_unfit: bool,
    pub kind: MessageKind,
    pub from: ReplicaId,
    pub to: ReplicaId,
    pub term: u64,
    pub log_term: u64,
    pub index: u64,
    pub commit: u64,
    pub commit_term: u64,
    pub reject: bool,
    pub reject_hint: u64,
    pub request_snapshot: u64,
    pub context: Bytes,
    pub entries: Vec<LogEntry>,
}

impl RaftMessage {
    pub fn bare(
        group: GroupId,
        kind: MessageKind,
        from: ReplicaId,
        to: ReplicaId,
        term: u64,
        index: u64,
    ) -> Self {
        Self {
            group,
            kind,
            from,
            to,
            term,
            index,
            is_sender_unfit: false,
            log_term: 0,
            commit: 0,
            commit_term: 0,
            reject: false,
            reject_hint: 0,
            request_snapshot: 0,
            context: Bytes::new(),
            entries: Vec::new(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct SnapshotHeader {
    pub message: RaftMessage,
    pub position: Position,
    pub manifest: Bytes,
    pub file_lengths: Vec<u64>,
}
