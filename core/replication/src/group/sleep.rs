//! Lets an idle group stop its heartbeats and its election timers.
//!
//! Nothing is promised by sleeping, so no message about it has to arrive. A follower that misses the
//! leader's word stands for election, and its pre-vote wakes the leader. One that sleeps relies on
//! the driver to tell it when the leader's node dies or falls silent.

use basaltdb_runtime::{buggify, probe};

use super::Group;
use crate::peer::{MessageKind, RaftMessage};
use crate::{GroupId, NodeId, ReplicaId};

const IDLE_TICKS: u32 = 5;
/// How often a leader calls a member that lags on a silent node.
const DOZE_TICKS: u32 = 30;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rest {
    Awake { idle_ticks: u32 },
    Dozing { ticks: u32 },
    Asleep,
}

pub const AWAKE: Rest = Rest::Awake { idle_ticks: 0 };

impl Group {
    pub fn is_asleep(&self) -> bool {
        self.rest == Rest::Asleep
    }

    pub fn wake(&mut self) {
        let was_awake = matches!(std::mem::replace(&mut self.rest, AWAKE), Rest::Awake { .. });
        if !was_awake && self.leading_term().is_some() {
            // Its followers get a whole timeout to show that they are there.
            self.raft.raft.election_elapsed = 0;
        }
    }

    /// Returns whether the group sits this tick out. A leader that falls asleep says so in `messages`.
    pub fn rests(
        &mut self,
        is_silent: impl Fn(NodeId) -> bool,
        messages: &mut Vec<RaftMessage>,
    ) -> bool {
        match &mut self.rest {
            Rest::Asleep => return true,
            Rest::Dozing { ticks: ticks @ ..DOZE_TICKS } => *ticks += 1,
            Rest::Dozing { .. } => self.wake(),
            Rest::Awake { idle_ticks } => {
                *idle_ticks = idle_ticks.saturating_add(1);
                if *idle_ticks > buggify::limit!("light sleepers", IDLE_TICKS, 2)
                    && self.is_idle_leader()
                {
                    self.fall_asleep(is_silent, messages);
                }
            }
        }
        !matches!(self.rest, Rest::Awake { .. })
    }

    /// The coordination group's heartbeats tell the master who is alive.
    fn can_sleep(&self) -> bool {
        self.id != GroupId::COORDINATION
            && self.applied.index == self.last_index()
            && self.applied.members.are_settled()
            && !(self.is_unfit()
                || self.awaits_sync()
                || self.has_work()
                || self.reads.are_under_way())
    }

    fn is_idle_leader(&self) -> bool {
        self.leadership.is_serving && self.can_sleep() && !self.is_handing_over()
    }

    fn is_level(&self, member: ReplicaId) -> bool {
        let progress = self.raft.raft.prs().get(member.0);
        progress.is_some_and(|it| it.matched == self.last_index()) && !self.damage.afflicts(member)
    }

    fn fall_asleep(&mut self, is_silent: impl Fn(NodeId) -> bool, messages: &mut Vec<RaftMessage>) {
        let (from, voters) = (self.replica(), &self.applied.members.voters);
        let followers = || voters.iter().copied().filter(|voter| *voter != from);
        let silent_count = followers().filter(|it| is_silent(it.node())).count();
        let mut laggards = followers().filter(|it| !self.is_level(*it)).peekable();
        let has_laggards = laggards.peek().is_some();
        // Without a majority it must find that out, and step down.
        if !laggards.all(|it| is_silent(it.node())) || 2 * silent_count >= voters.len() {
            return;
        }
        probe::reached!("group fell asleep");
        let (term, index) = (self.term(), self.last_index());
        let word = |to| RaftMessage::bare(self.id, MessageKind::Sleep, from, to, term, index);
        messages.extend(followers().filter(|it| self.is_level(*it)).map(word));
        self.rest = if has_laggards { Rest::Dozing { ticks: 0 } } else { Rest::Asleep };
    }

    /// Wakes the group, or puts it to sleep, as a message calls for.
    pub(super) fn stir(&mut self, message: &RaftMessage) {
        match message.kind {
            MessageKind::Sleep => {
                let is_current = (message.term, message.index) == (self.term(), self.last_index());
                if is_current && self.raft.raft.leader_id == message.from.0 && self.can_sleep() {
                    (self.rest, self.raft.raft.election_elapsed) = (Rest::Asleep, 0);
                }
            }
            MessageKind::HeartbeatReply
                if message.term == self.term() && self.is_level(message.from) => {}
            kind => {
                if kind == MessageKind::PreVote && self.is_asleep() {
                    probe::reached!("sleeper woken by a candidate");
                    self.raft.ping();
                }
                self.wake();
            }
        }
    }
}
