//! Changing a group's members, and handing over its leadership.

use basaltdb_runtime::probe;
use raft::ProgressState;

use super::{Group, convert};
use crate::{GroupStatus, MemberChange, NodeId, ReplicaId};

/// A member that is further behind than this would hold up commits if it were counted on.
const LAG_ENTRIES_MAX: u64 = 256;

impl Group {
    pub fn status(&self) -> GroupStatus {
        let members = self.applied.members.clone();
        let following = members.all().filter(|member| self.is_following(*member)).collect();
        GroupStatus {
            leadership: self.leadership,
            members,
            following,
            is_damaged: self.is_damaged(),
            is_stalled: self.damage.is_stalled,
        }
    }

    fn is_following(&self, member: ReplicaId) -> bool {
        let raft = &self.raft.raft;
        let keeps_up = raft.prs().get(member.0).is_some_and(|progress| {
            // A snapshot that holds the whole log leaves its member "probed" until the next entry.
            progress.matched == raft.raft_log.last_index()
                || (progress.state == ProgressState::Replicate
                    && !progress.is_paused()
                    && progress.matched + LAG_ENTRIES_MAX >= raft.raft_log.committed)
        });
        keeps_up && !self.damage.afflicts(member)
    }

    pub fn change_members(&mut self, change: MemberChange) {
        self.wake();
        // Until a leader has applied an entry of its term, an earlier change may be unapplied.
        let is_settled = self.leading_term() == Some(self.applied.term)
            && !self.raft.raft.has_pending_conf()
            && !self.is_handing_over();
        if is_settled && change.fits(&self.applied.members, self.replica()) {
            tracing::info!(group = %self.id, ?change, "changing members");
            let (context, change) = convert::conf_change(change);
            self.raft.propose_conf_change(context, change).expect("a leader takes any proposal");
        }
    }

    /// The voter that is being swapped out may have been elected, and cannot end its own term so.
    pub(super) fn end_swap(&mut self) {
        if !self.applied.members.voters.contains(&self.replica()) {
            self.hand_over();
        } else if !self.applied.members.former_voters.is_empty() {
            self.change_members(MemberChange::EndSwap);
        }
    }

    /// If it leads, passes that on to the voter that is furthest along, if one is fit to lead.
    /// Raft gives the attempt up after an election timeout.
    pub fn hand_over(&mut self) {
        self.hand_over_to(|_| true);
    }

    pub fn hand_over_to(&mut self, is_wanted: impl Fn(NodeId) -> bool) {
        if self.leading_term().is_none()
            || self.is_handing_over()
            || self.raft.raft.has_pending_conf()
        {
            return;
        }
        self.wake();
        let Self { raft, applied, .. } = &*self;
        let wanted = applied.members.voters.iter().filter(|voter| is_wanted(voter.node()));
        let fit = wanted.filter_map(|&voter| {
            let progress = raft.raft.prs().get(voter.0)?;
            (voter != self.replica() && progress.recent_active && self.is_following(voter))
                .then_some((progress.matched, voter))
        });
        if let Some((_, successor)) = fit.max() {
            probe::reached!("leader handed over");
            self.raft.transfer_leader(successor.0);
        }
    }

    /// Raft takes no proposals meanwhile, so they wait.
    pub(super) fn is_handing_over(&self) -> bool {
        self.raft.raft.lead_transferee.is_some()
    }
}
