//! Between raft-rs's types and ours. Protobuf never parses a byte from a peer or from disk.

use basaltdb_model::codec;
use raft::eraftpb::ConfChangeTransition::{Auto, Explicit};
use raft::eraftpb::{
    ConfChangeSingle, ConfChangeType, ConfChangeV2, ConfState, Entry, EntryType, Message,
    MessageType, Snapshot,
};

use crate::peer::{MessageKind, RaftMessage};
use crate::wal::{EntryKind, LogEntry, Position};
use crate::{GroupId, MemberChange, Members, ReplicaId};

const MESSAGE_KINDS: [(MessageKind, MessageType); 12] = [
    (MessageKind::Append, MessageType::MsgAppend),
    (MessageKind::AppendReply, MessageType::MsgAppendResponse),
    (MessageKind::Heartbeat, MessageType::MsgHeartbeat),
    (MessageKind::HeartbeatReply, MessageType::MsgHeartbeatResponse),
    (MessageKind::PreVote, MessageType::MsgRequestPreVote),
    (MessageKind::PreVoteReply, MessageType::MsgRequestPreVoteResponse),
    (MessageKind::Vote, MessageType::MsgRequestVote),
    (MessageKind::VoteReply, MessageType::MsgRequestVoteResponse),
    (MessageKind::ReadIndex, MessageType::MsgReadIndex),
    (MessageKind::ReadIndexReply, MessageType::MsgReadIndexResp),
    (MessageKind::Snapshot, MessageType::MsgSnapshot),
    (MessageKind::StandNow, MessageType::MsgTimeoutNow),
];

pub fn our_message(group: GroupId, is_sender_unfit: bool, mut message: Message) -> RaftMessage {
    let kind = MESSAGE_KINDS.iter().find(|(_, theirs)| *theirs == message.msg_type);
    RaftMessage {
        group,
        kind: kind.expect("we use no feature that sends another kind").0,
        from: ReplicaId(message.from),
        to: ReplicaId(message.to),
        term: message.term,
        log_term: message.log_term,
        index: message.index,
        commit: message.commit,
        commit_term: message.commit_term,
        reject: message.reject,
        reject_hint: message.reject_hint,
        request_snapshot: message.request_snapshot,
        is_sender_unfit,
        context: message.take_context(),
        entries: message.entries.into_iter().map(our_entry).collect(),
    }
}

pub fn raft_message(message: RaftMessage) -> Message {
    let kind = MESSAGE_KINDS.iter().find(|(ours, _)| *ours == message.kind);
    Message {
        msg_type: kind.expect("every kind is listed").1,
        from: message.from.0,
        to: message.to.0,
        term: message.term,
        log_term: message.log_term,
        index: message.index,
        commit: message.commit,
        commit_term: message.commit_term,
        reject: message.reject,
        reject_hint: message.reject_hint,
        request_snapshot: message.request_snapshot,
        context: message.context,
        entries: message.entries.into_iter().map(raft_entry).collect(),
        ..Message::default()
    }
}

/// A change of members travels in its entry's context, in our encoding.
pub fn our_entry(entry: Entry) -> LogEntry {
    let (kind, data) = match entry.entry_type {
        EntryType::EntryNormal => (EntryKind::Commands, entry.data),
        EntryType::EntryConfChange | EntryType::EntryConfChangeV2 => {
            (EntryKind::Members, entry.context)
        }
    };
    LogEntry { index: entry.index, term: entry.term, kind, data }
}

pub fn raft_entry(LogEntry { index, term, kind, data }: LogEntry) -> Entry {
    let entry = Entry { index, term, ..Entry::default() };
    match kind {
        EntryKind::Commands => Entry { data, ..entry },
        EntryKind::Members => {
            Entry { entry_type: EntryType::EntryConfChange, context: data, ..entry }
        }
    }
}

/// Returns the entry's context too.
pub fn conf_change(change: MemberChange) -> (Vec<u8>, ConfChangeV2) {
    use ConfChangeType::{AddLearnerNode, AddNode, RemoveNode};
    let (steps, transition) = match change {
        MemberChange::AddLearner(replica) | MemberChange::Demote(replica) => {
            (vec![(AddLearnerNode, replica)], Auto)
        }
        MemberChange::Promote(replica) => (vec![(AddNode, replica)], Auto),
        MemberChange::Remove(replica) => (vec![(RemoveNode, replica)], Auto),
        MemberChange::Swap { voter, learner } => {
            (vec![(AddNode, learner), (AddLearnerNode, voter)], Explicit)
        }
        MemberChange::EndSwap => (Vec::new(), Auto),
    };
    let step = |(change_type, ReplicaId(node_id))| ConfChangeSingle {
        change_type,
        node_id,
        ..ConfChangeSingle::default()
    };
    let changes = steps.into_iter().map(step).collect();
    (codec::encode(&change), ConfChangeV2 { transition, changes, ..ConfChangeV2::default() })
}

pub fn conf_state(members: &Members) -> ConfState {
    let ids = |replicas: &[ReplicaId]| replicas.iter().map(|replica| replica.0).collect();
    let leaving = members.former_voters.iter().filter(|voter| !members.voters.contains(voter));
    ConfState {
        learners_next: leaving.map(|voter| voter.0).collect(),
        voters: ids(&members.voters),
        learners: ids(&members.learners),
        voters_outgoing: ids(&members.former_voters),
        ..ConfState::default()
    }
}

pub fn members(state: &ConfState, version: u32) -> Members {
    let sorted = |ids: &[u64]| {
        let mut replicas: Vec<_> = ids.iter().copied().map(ReplicaId).collect();
        replicas.sort();
        replicas
    };
    Members {
        voters: sorted(&state.voters),
        learners: sorted(&state.learners),
        former_voters: sorted(&state.voters_outgoing),
        version,
    }
}

pub fn snapshot(position: &Position) -> Snapshot {
    let mut snapshot = Snapshot::default();
    let metadata = snapshot.mut_metadata();
    (metadata.index, metadata.term) = (position.index, position.term);
    metadata.set_conf_state(conf_state(&position.members));
    snapshot
}
