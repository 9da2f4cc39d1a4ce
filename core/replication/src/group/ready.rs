//! Carries out the work that Raft hands back: log records, messages and committed entries.
//!
//! The log is written asynchronously. A message that promises something about it waits for the
//! frame that makes the promise true; the others leave at once, so a leader's fsync and its
//! followers' run side by side. Raft hands out an entry to apply only once it is durable here too.

use basaltdb_model::codec;
use basaltdb_runtime::probe;
use raft::Ready;

use super::{Checkpoint, Group, convert, proposals};
use crate::peer::{MessageKind, RaftMessage};
use crate::wal::{Ballot, EntryKind, LogEntry, Wal};
use crate::{Effect, Fault, Fork, Leadership, MemberChange, Members};

/// What the driver must do for a group.
#[derive(Default)]
pub struct Output {
    pub messages: Vec<RaftMessage>,
    /// Each with the members that it is born with.
    pub forks: Vec<(Fork, Members)>,
    pub must_flush: bool,
    /// A snapshot replaced the machine. Holds the checkpoint that it replaced, if there was one.
    pub restored: Option<Option<Checkpoint>>,
}

impl Group {
    /// Does all that can be done without waiting.
    pub fn advance(
        &mut self,
        wal: &mut Wal,
        entry_bytes_max: usize,
        output: &mut Output,
    ) -> Result<(), Fault> {
        while let Some((_, number, messages)) =
            self.unsynced.pop_front_if(|(frame, ..)| wal.is_durable(*frame))
        {
            self.raft.on_persist_ready(number);
            output.messages.extend(messages);
        }
        self.proposals.refuse_stale(self.leading_term());
        while !self.is_handing_over()
            && let Some(data) = self.proposals.next_entry(self.last_index() + 1, entry_bytes_max)
        {
            self.raft.propose(Vec::new(), data).expect("a leader takes any proposal");
        }
        loop {
            self.begin_reads();
            if !self.raft.has_ready() {
                break;
            }
            let mut ready = self.raft.ready();
            self.persist(&mut ready, wal, output);
            self.route_messages(&mut ready, wal, output);
            for state in ready.take_read_states() {
                self.reads.end_round(&state.request_ctx, state.index);
            }
            let committed = ready.take_committed_entries();
            let number = ready.number();
            self.raft.advance_append_async(ready);
            if self.unsynced.is_empty() {
                self.raft.on_persist_ready(number);
            }
            for entry in committed {
                self.apply(convert::our_entry(entry), output)?;
            }
            self.publish_leadership();
            self.reads.on_applied(self.applied.index);
        }
        self.offered = None;
        Ok(())
    }

    /// Whether a tick has left anything for [`Self::advance`] or the driver to do.
    pub fn has_work(&self) -> bool {
        self.raft.has_ready()
            || self.proposals.has_queued()
            || self.reads.has_waiting()
            || self.log().has_requests()
    }

    pub fn awaits_sync(&self) -> bool {
        !self.unsynced.is_empty()
    }

    pub(super) fn last_index(&self) -> u64 {
        self.raft.raft.raft_log.last_index()
    }

    fn begin_reads(&mut self) {
        let leading_term = self.leading_term();
        // Raft drops a request that has no leader to go to, or whose leader is too new to answer.
        if self.leader().is_none() || !self.raft.raft.commit_to_current_term() {
            self.reads.fail_all();
        } else if self.proposals.has_queued() {
            // A barrier may be for one of them, and they have no place in the log yet.
        } else if let Some(context) = self.reads.begin_round(leading_term, self.last_index()) {
            self.raft.read_index(context);
        }
    }

    fn persist(&mut self, ready: &mut Ready, wal: &mut Wal, output: &mut Output) {
        if !ready.snapshot().is_empty() {
            let (checkpoint, mut machine) =
                self.offered.take().expect("Raft saw the snapshot through us");
            assert_eq!(checkpoint.position.index, ready.snapshot().get_metadata().index);
            match self.machine {
                Some(_) => probe::reached!("snapshot replaced a replica"),
                None => probe::reached!("snapshot filled a blank replica"),
            }
            self.applied = checkpoint.position.clone();
            // Raft would otherwise look for unapplied entries that the snapshot has replaced.
            self.raft.raft.raft_log.applied = self.applied.index;
            output.restored = Some(self.log_mut().save_checkpoint(checkpoint, true, wal));
            if std::mem::take(&mut self.damage.is_local) {
                probe::reached!("damaged replica mended");
                tracing::info!(group = %self.id, "a snapshot has mended a damaged replica");
            }
            self.machine = None;
            machine.activate();
            machine.set_leadership(self.leadership);
            self.machine = Some(machine);
        }
        for entry in ready.take_entries() {
            self.log_mut().append(convert::our_entry(entry), wal);
        }
        // The commit index is logged before its entries are applied, though not synced for its own
        // sake. So whatever applying them goes on to log, recovery applies them again first.
        if let Some(state) = ready.hs() {
            let before = self.log().ballot();
            let ballot =
                Ballot { term: state.term, vote: state.vote, commit: state.commit, ..before };
            self.log_mut().save_ballot(ballot, wal);
            if (ballot.term, ballot.vote) != (before.term, before.vote) {
                self.vote_frame = wal.request_sync();
            }
            if ballot.vote != before.vote
                && ![raft::INVALID_ID, ballot.replica.0].contains(&ballot.vote)
            {
                probe::reached!("vote cast");
            }
        }
    }

    /// Holds every message until the frame that the log is now filling is durable.
    pub fn hold_messages(&mut self, wal: &mut Wal) {
        self.vote_frame = wal.request_sync();
    }

    fn route_messages(&mut self, ready: &mut Ready, wal: &mut Wal, output: &mut Output) {
        // Raft lets a sole voter lead before its term is durable. Were it to send entries to a
        // learner and then crash, it would lead that term again, with different entries.
        let is_vote_durable = wal.is_durable(self.vote_frame);
        let mut held = Vec::new();
        for message in ready.take_messages() {
            let message = convert::our_message(self.id, self.is_unfit(), message);
            if is_vote_durable { &mut output.messages } else { &mut held }.push(message);
        }
        for message in ready.take_persisted_messages() {
            let message = convert::our_message(self.id, self.is_unfit(), message);
            // These speak of the term alone, so reads need not wait for a follower's disk.
            let promises_nothing =
                matches!(message.kind, MessageKind::HeartbeatReply | MessageKind::ReadIndex);
            if is_vote_durable && promises_nothing { &mut output.messages } else { &mut held }
                .push(message);
        }
        let last_awaited = self.unsynced.back().map_or(0, |(frame, ..)| *frame);
        let frame =
            if ready.must_sync() { wal.request_sync() } else { last_awaited.max(self.vote_frame) };
        match self.unsynced.back_mut() {
            _ if wal.is_durable(frame) => output.messages.extend(held),
            Some((awaited, number, messages)) if *awaited == frame => {
                *number = ready.number();
                messages.extend(held);
            }
            _ => self.unsynced.push_back((frame, ready.number(), held)),
        }
    }

    fn apply(&mut self, entry: LogEntry, output: &mut Output) -> Result<(), Fault> {
        assert_eq!(entry.index, self.applied.index + 1);
        let unreadable = |reason: &dyn ToString| {
            Fault::unreadable(
                self.id,
                format_args!("entry {}: {}", entry.index, reason.to_string()),
            )
        };
        match entry.kind {
            EntryKind::Commands => {
                let machine = self.machine.as_mut().expect("a blank replica has no entries");
                let mut data = &entry.data[..];
                while !data.is_empty() {
                    let command = proposals::unpack(&mut data)
                        .ok_or_else(|| unreadable(&"it is cut short"))?;
                    match machine.apply(command)? {
                        Effect::None => {}
                        Effect::Flush => output.must_flush = true,
                        Effect::Fork(fork) => {
                            output.forks.push((fork, self.applied.members.clone()))
                        }
                    }
                }
            }
            EntryKind::Members => {
                let change = codec::decode(&entry.data).map_err(|error| unreadable(&error))?;
                let state = self.raft.apply_conf_change(&convert::conf_change(change).1);
                probe::reached!("members changed");
                if matches!(change, MemberChange::Swap { .. }) {
                    probe::reached!("voter swapped");
                }
                self.applied.members = convert::members(
                    &state.map_err(|error| unreadable(&error))?,
                    self.applied.members.version + 1,
                );
            }
        }
        (self.applied.index, self.applied.term) = (entry.index, entry.term);
        self.raft.advance_apply_to(entry.index);
        self.log_mut().on_applied(entry.index);
        self.proposals.on_applied(entry.index, entry.term);
        Ok(())
    }

    fn publish_leadership(&mut self) {
        let leadership = Leadership {
            term: self.term(),
            leader: self.leader(),
            is_serving: self.leading_term() == Some(self.applied.term),
            is_sole_voter: self.is_sole_voter(),
            members_version: self.applied.members.version,
        };
        let before = std::mem::replace(&mut self.leadership, leadership);
        if before == leadership {
            return;
        }
        let local = Some(self.replica().node());
        if (before.term, before.leader) != (leadership.term, leadership.leader) {
            if before.leader == local {
                probe::reached!("leader deposed");
                self.proposals.abandon();
            }
            if leadership.leader == local {
                probe::reached!("leader elected");
            }
            self.reads.fail_all();
            let Leadership { term, leader, .. } = leadership;
            tracing::debug!(group = %self.id, term, ?leader, is_leader = leader == local, "leadership changed");
        }
        if let Some(machine) = &mut self.machine {
            machine.set_leadership(leadership);
        }
    }
}
