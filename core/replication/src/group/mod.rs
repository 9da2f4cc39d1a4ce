//! One replica: a Raft instance, its log and its machine. It does no I/O.

mod convert;
mod log;
mod members;
mod proposals;
mod reads;
mod ready;
mod repair;
mod sleep;

use std::collections::VecDeque;

use basaltdb_runtime::{buggify, probe, random};
use bytes::Bytes;
pub use log::{Checkpoint, GENESIS, GroupLog, Slot};
pub use proposals::Proposal;
use proposals::Proposals;
use raft::{RawNode, SnapshotStatus, StateRole};
pub use reads::Read;
use reads::Reads;
pub use ready::Output;
use repair::Damage;
use sleep::{AWAKE, Rest};

use crate::peer::{MessageKind, RaftMessage};
use crate::wal::{FrameNumber, LogEntry, Position};
use crate::{Fault, GroupId, Leadership, Machine, NodeId, ReplicaId, ReplicationOptions};

/// Appends in flight to one follower.
const WINDOW_MESSAGES: usize = 64;

pub struct Group {
    id: GroupId,
    raft: RawNode<GroupLog>,
    /// A blank replica has none. It votes, and waits for a snapshot or for its parent's split.
    machine: Option<Box<dyn Machine>>,
    applied: Position,
    leadership: Leadership,
    proposals: Proposals,
    reads: Reads,
    /// Raft's batches of work that wait for a frame, with the messages that may go out after it.
    unsynced: VecDeque<(FrameNumber, u64, Vec<RaftMessage>)>,
    /// The frame that holds the latest change of term or vote.
    vote_frame: FrameNumber,
    /// A snapshot that Raft has been shown and may accept.
    offered: Option<(Checkpoint, Box<dyn Machine>)>,
    /// Drawn by us: raft-rs would draw it from a source that no seed controls.
    election_timeout: usize,
    damage: Damage,
    rest: Rest,
}

impl Group {
    pub fn start(
        id: GroupId,
        log: GroupLog,
        mut machine: Option<Box<dyn Machine>>,
        options: &ReplicationOptions,
    ) -> Result<Self, Fault> {
        let applied = log.base().clone();
        let config = raft::Config {
            id: log.ballot().replica.0,
            applied: applied.index,
            election_tick: options.election_ticks,
            heartbeat_tick: options.heartbeat_ticks,
            max_size_per_msg: options.message_bytes as u64,
            max_committed_size_per_ready: buggify::limit!(
                "one entry applied at a time",
                16 * options.message_bytes as u64,
                1
            ),
            max_inflight_msgs: buggify::limit!("narrow append window", WINDOW_MESSAGES, 2),
            check_quorum: true,
            pre_vote: true,
            // `max_uncommitted_size` stays unlimited, as admission bounds it: a dropped proposal
            // would leave a hole before commands that were evaluated on top of it.
            ..raft::Config::default()
        };
        let logger = slog::Logger::root(slog::Discard, slog::o!());
        let raft =
            RawNode::new(&config, log, &logger).map_err(|error| Fault::unreadable(id, error))?;
        if let Some(machine) = &mut machine {
            machine.activate();
        }
        let mut group = Self {
            id,
            raft,
            machine,
            applied,
            leadership: Leadership::default(),
            proposals: Proposals::default(),
            reads: Reads::default(),
            unsynced: VecDeque::new(),
            vote_frame: 0,
            offered: None,
            election_timeout: 0,
            damage: Damage::default(),
            rest: AWAKE,
        };
        group.draw_election_timeout();
        Ok(group)
    }

    pub fn replica(&self) -> ReplicaId {
        ReplicaId(self.raft.raft.id)
    }

    pub fn log(&self) -> &GroupLog {
        self.raft.store()
    }

    pub fn log_mut(&mut self) -> &mut GroupLog {
        self.raft.mut_store()
    }

    pub fn machine(&self) -> Option<&dyn Machine> {
        self.machine.as_deref()
    }

    pub fn machine_mut(&mut self) -> Option<&mut Box<dyn Machine>> {
        self.machine.as_mut()
    }

    pub fn applied(&self) -> &Position {
        &self.applied
    }

    pub fn term(&self) -> u64 {
        self.raft.raft.term
    }

    pub fn leader(&self) -> Option<NodeId> {
        let leader = self.raft.raft.leader_id;
        (leader != raft::INVALID_ID).then(|| ReplicaId(leader).node())
    }

    pub fn leading_term(&self) -> Option<u64> {
        (self.raft.raft.state == StateRole::Leader).then(|| self.term())
    }

    pub fn is_sole_voter(&self) -> bool {
        self.applied.members.voters == [self.replica()]
            && self.applied.members.former_voters.is_empty()
    }

    /// On the leader, the last index that no member on a live node still needs from the log.
    pub fn replicated_index(&self, is_live: impl Fn(NodeId) -> bool) -> u64 {
        let others = self.raft.raft.prs().iter().filter(|(id, _)| **id != self.replica().0);
        let needing = others
            .filter(|(id, _)| self.leading_term().is_some() && is_live(ReplicaId(**id).node()));
        needing
            .map(|(_, progress)| progress.matched.max(progress.pending_snapshot))
            .min()
            .unwrap_or(u64::MAX)
    }

    fn draw_election_timeout(&mut self) {
        let ticks = self.raft.raft.election_timeout();
        self.election_timeout = ticks + random::below(ticks as u64) as usize;
    }

    /// `stalled_ticks` is for how long the log has been waiting for the disk.
    pub fn tick(&mut self, stalled_ticks: usize) {
        if self.raft.raft.election_elapsed == 0 {
            self.draw_election_timeout();
        }
        self.raft.raft.set_randomized_election_timeout(self.election_timeout);
        self.raft.tick();
        // A leader repeats a round's heartbeats until it is deposed. Nobody repeats a follower's.
        let round_ticks_max = match self.leading_term() {
            Some(_) => usize::MAX,
            None => 2 * self.raft.raft.heartbeat_timeout(),
        };
        self.reads.tick(round_ticks_max);
        self.end_swap();
        self.mend(stalled_ticks);
    }

    pub fn campaign(&mut self) {
        self.raft.campaign().expect("a campaign is a local message, which is never refused");
    }

    /// `node` has hung up or fallen silent, so it has probably died. If it led, stand within a
    /// few ticks instead of waiting out the timeout. Pre-vote makes a wrong guess harmless.
    pub fn suspect(&mut self, node: NodeId) {
        if self.leader() == Some(node) {
            self.wake();
            let voters = self.applied.members.voters.iter().filter(|voter| voter.node() != node);
            let rank = voters.take_while(|voter| **voter != self.replica()).count();
            let ticks = self.raft.raft.election_timeout();
            self.raft.raft.election_elapsed = ticks;
            self.election_timeout = (ticks + 1 + 2 * rank).min(2 * ticks - 1);
        }
    }

    pub fn step(&mut self, mut message: RaftMessage) {
        let is_sound = match message.kind {
            MessageKind::ReadIndex => true,
            _ if message.from == message.to => false,
            // Snapshots come on their own connections, with their files.
            MessageKind::Snapshot => false,
            // Raft would panic: the leader thinks that we hold entries that we never had.
            MessageKind::Heartbeat => message.commit <= self.raft.raft.raft_log.last_index(),
            _ => true,
        };
        if is_sound && message.to == self.replica() {
            self.damage.note(&mut message);
            assert!(!self.damage.afflicts(message.to), "a replica is not its own peer");
            self.stir(&message);
            if message.kind != MessageKind::Sleep {
                // An error means a reply from a replica that is not a member.
                drop(self.raft.step(convert::raft_message(message)));
            }
        }
    }

    /// Shows Raft a snapshot whose files have arrived. [`Self::advance`] must come next.
    pub fn offer_snapshot(
        &mut self,
        message: RaftMessage,
        checkpoint: Checkpoint,
        machine: Box<dyn Machine>,
    ) {
        // While it has asked for one, Raft would let an older snapshot replace acknowledged entries.
        let is_too_old = checkpoint.position.index < self.raft.raft.pending_request_snapshot;
        if message.to == self.replica() && !is_too_old {
            let mut message = convert::raft_message(message);
            message.set_snapshot(convert::snapshot(&checkpoint.position));
            self.wake();
            self.offered = Some((checkpoint, machine));
            drop(self.raft.step(message));
        }
    }

    pub fn report_snapshot(&mut self, to: ReplicaId, was_delivered: bool) {
        let status = if was_delivered { SnapshotStatus::Finish } else { SnapshotStatus::Failure };
        self.raft.report_snapshot(to.0, status);
    }

    /// Messages to `node` were lost, so stop streaming appends to it and probe instead.
    pub fn report_unreachable(&mut self, node: NodeId) {
        if let Some(replica) = self.applied.members.on(node) {
            self.raft.report_unreachable(replica.0);
        }
    }

    pub fn propose(&mut self, proposal: Proposal) {
        self.wake();
        self.proposals.push(proposal);
    }

    /// Proposes a command that nobody waits for, if this replica leads.
    pub fn propose_forwarded(&mut self, command: Bytes) {
        self.propose(Proposal::new(self.term(), command, None).0);
    }

    pub fn read(&mut self, read: Read) {
        self.wake();
        self.reads.push(read);
    }

    pub fn on_fetched(&mut self, first: u64, entries: Vec<LogEntry>) {
        for waiting in self.log_mut().finish_fetch(first, entries) {
            probe::reached!("follower caught up from the log on disk");
            self.raft.on_entries_fetched(waiting);
        }
        self.log_mut().drop_fetched();
    }
}
