//! Mends a replica whose files are damaged, with a snapshot from a sound leader.
//!
//! Its log is whole, so its votes and acknowledgements stand and it keeps its identity. Nothing is
//! given up before the snapshot has arrived and been verified. A replica that has asked for one
//! takes no entries, so it asks only a leader that can answer: if every replica is damaged, the
//! group goes on with what it can read.

use std::collections::BTreeSet;

use basaltdb_runtime::probe;

use super::Group;
use crate::peer::{MessageKind, RaftMessage};
use crate::{ReplicaId, Room};

const ASKING_TICKS: u64 = 10;
/// In election timeouts.
const STALLED_TIMEOUTS_MAX: usize = 3;

#[derive(Default)]
pub struct Damage {
    pub is_local: bool,
    lacks_room: bool,
    pub is_stalled: bool,
    is_leaving: bool,
    /// The peers whose last message said that they are unfit.
    peers: BTreeSet<ReplicaId>,
    /// The term in which a snapshot was last asked for.
    asked_in_term: u64,
    ticks_since_asking: u64,
}

impl Damage {
    pub fn afflicts(&self, peer: ReplicaId) -> bool {
        self.peers.contains(&peer)
    }

    pub fn note(&mut self, message: &mut RaftMessage) {
        if message.kind == MessageKind::ReadIndex {
            // A former leader passes these on in the name of the asker, which may even be us.
        } else if message.is_sender_unfit {
            self.peers.insert(message.from);
        } else {
            self.peers.remove(&message.from);
        }
        if self.is_local {
            message.request_snapshot = 0;
        }
    }
}

impl Group {
    pub fn is_damaged(&self) -> bool {
        self.damage.is_local
    }

    /// Whether another replica would lead better.
    pub(super) fn is_unfit(&self) -> bool {
        let Damage { is_local, lacks_room, is_stalled, is_leaving, .. } = self.damage;
        is_local || lacks_room || is_stalled || is_leaving
    }

    /// Its node is about to stop.
    pub fn leave(&mut self) {
        self.damage.is_leaving = true;
        self.hand_over();
    }

    /// Looks at the checkpoint's files, which is too slow to do at every message.
    pub fn survey_health(&mut self, room: Room) {
        self.damage.lacks_room = room != Room::Ample;
        let files = self.log().checkpoint().map_or(&[][..], |checkpoint| &checkpoint.image.files);
        let damaged = files.iter().find(|file| file.is_damaged()).map(|file| file.id());
        if let Some(file) = damaged.filter(|_| !self.damage.is_local) {
            probe::reached!("replica found damaged");
            tracing::warn!(group = %self.id, %file, "a replica is damaged, and awaits a snapshot");
        }
        self.damage.is_local = damaged.is_some();
        if self.is_unfit() {
            self.wake();
        }
    }

    pub(super) fn mend(&mut self, stalled_ticks: usize) {
        let timeouts = stalled_ticks / self.raft.raft.election_timeout();
        self.damage.is_stalled = timeouts >= 1;
        if self.leading_term().is_some() {
            self.drop_unanswerable_requests();
            if timeouts >= STALLED_TIMEOUTS_MAX {
                self.abdicate();
            }
        }
        self.ask_for_snapshot();
        if self.is_unfit() {
            self.hand_over();
        }
    }

    /// A leader whose disk hangs applies nothing, yet its heartbeats keep the others from electing
    /// another. So if no hand-over has worked and they are a sound majority, it falls silent.
    fn abdicate(&mut self) {
        let (raft, voters) = (&mut self.raft.raft, &self.applied.members.voters);
        let is_fit = |voter: &&ReplicaId| {
            let is_active = raft.prs().get(voter.0).is_some_and(|it| it.recent_active);
            voter.0 != raft.id && is_active && !self.damage.afflicts(**voter)
        };
        if 2 * voters.iter().filter(is_fit).count() > voters.len() {
            probe::reached!("stalled leader stepped down");
            raft.become_follower(raft.term, raft::INVALID_ID);
        }
    }

    /// Raft sends no entries to a member whose request stands, and committing may need that member.
    fn drop_unanswerable_requests(&mut self) {
        let answerable = if self.damage.is_local { 0 } else { self.raft.raft.raft_log.committed };
        for (_, progress) in self.raft.raft.mut_prs().iter_mut() {
            if progress.pending_request_snapshot > answerable {
                progress.pending_request_snapshot = raft::INVALID_INDEX;
            }
        }
    }

    /// A request names this replica's last index. If that is not soon committed, the leader may be
    /// waiting for this very replica, so it withdraws the request and takes entries for a while.
    fn ask_for_snapshot(&mut self) {
        let (raft, damage) = (&mut self.raft.raft, &mut self.damage);
        let can_be_helped =
            damage.is_local && !damage.lacks_room && !damage.afflicts(ReplicaId(raft.leader_id));
        damage.ticks_since_asking += 1;
        let is_stuck = raft.pending_request_snapshot > raft.raft_log.committed
            && damage.ticks_since_asking > ASKING_TICKS;
        if !can_be_helped || is_stuck || damage.asked_in_term != raft.term {
            raft.pending_request_snapshot = raft::INVALID_INDEX;
        }
        let has_rested = damage.asked_in_term == 0 || damage.ticks_since_asking > 2 * ASKING_TICKS;
        if can_be_helped && has_rested && raft.request_snapshot().is_ok() {
            (damage.asked_in_term, damage.ticks_since_asking) = (raft.term, 0);
        }
    }
}
