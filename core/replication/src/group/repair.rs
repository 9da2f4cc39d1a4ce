//! Mends a replica whose files are damaged, with a snapshot from a sound leader.
//!
//! Its log is whole, so its votes and acknowledgements stand and it keeps its identity. Nothing is
//! given up before the snapshot has arrived and been verified. A replica that has asked for one
//! takes no entries, so it asks only a leader that can answer: if every replica is damaged, the
//! group goes on with what it can read.

use std::collections::BTreeSet;

use basaltdb_runtime::probe;

use super::Group;
use crate::peer::RaftMessage;
use crate::{ReplicaId, Room};

#[derive(Default)]
pub struct Damage {
    pub is_local: bool,
    lacks_room: bool,
    /// The peers whose last message said that they are unfit.
    peers: BTreeSet<ReplicaId>,
    /// The term in which a snapshot was last asked for.
    asked_in_term: u64,
}

impl Damage {
    pub fn afflicts(&self, peer: ReplicaId) -> bool {
        self.peers.contains(&peer)
    }

    pub fn note(&mut self, message: &mut RaftMessage) {
        if message.is_sender_unfit {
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
        self.damage.is_local || self.damage.lacks_room
    }

    /// Looks at the checkpoint's files, which is too slow to do at every message.
    pub fn survey_health(&mut self, room: Room) {
        self.damage.lacks_room = room != Room::Ample;
        let files = self.log().checkpoint().map_or(&[][..], |checkpoint| &checkpoint.image.files);
        let damaged = files.iter().find(|file| file.is_damaged()).map(|file| file.id());
        if let Some(file) = damaged.filter(|_| !self.damage.is_local) {
            probe::reached("replica found damaged");
            tracing::warn!(group = %self.id, %file, "a replica is damaged, and awaits a snapshot");
        }
        self.damage.is_local = damaged.is_some();
    }

    pub(super) fn mend(&mut self) {
        let (term, leader) = (self.term(), ReplicaId(self.raft.raft.leader_id));
        let can_be_helped =
            self.damage.is_local && !self.damage.lacks_room && !self.damage.afflicts(leader);
        // The index that it asked for may be one that a later leader never reaches.
        if !can_be_helped || self.damage.asked_in_term != term {
            self.raft.raft.pending_request_snapshot = raft::INVALID_INDEX;
        }
        if self.damage.is_local && self.leading_term().is_some() {
            for (_, progress) in self.raft.raft.mut_prs().iter_mut() {
                progress.pending_request_snapshot = raft::INVALID_INDEX;
            }
        } else if can_be_helped && self.raft.request_snapshot().is_ok() {
            self.damage.asked_in_term = term;
        }
        if self.is_unfit() {
            self.hand_over();
        }
    }
}
