//! Keeps every group at full strength: replaces the replicas of retired nodes, and adds replicas
//! as the cluster grows to three. Each step is a function of the catalog and the group's members,
//! so any leader carries on where the last one stopped.

use std::sync::Arc;

use basaltdb_region::Region;
use basaltdb_replication::{GroupId, GroupStatus, MemberChange, NodeId, ReplicaId};
use basaltdb_runtime::time::{self, Duration};
use basaltdb_runtime::{probe, random};

use crate::catalog::{Command, REPLICAS};
use crate::{Catalog, Coordinator, NodeState, RegionRecord};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What the leader of a group should do next.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Change(MemberChange),
    /// It is on a retired node, and cannot remove itself.
    HandOver,
    Wait,
}

/// The coordination group has a replica on every node, and at least three voters.
pub fn next_for_coordination(catalog: &Catalog, status: &GroupStatus) -> Step {
    let members = &status.members;
    let mut nodes = catalog.nodes().iter().filter(|(_, node)| node.state.is_member());
    if let Some((&node, _)) = nodes.find(|(node, _)| members.on(**node).is_none()) {
        return Step::Change(MemberChange::AddLearner(ReplicaId::first_on(node)));
    }
    // A retired node that still holds regions needs the catalog, should it come back.
    let is_leaving = |node| catalog.is_gone(node);
    // Two voters survive no more than one does, so promote only when three are in sight.
    let can_grow = members.voters.len() + ready_learners(catalog, status).count() >= REPLICAS;
    next_step(catalog, status, is_leaving, can_grow).unwrap_or(Step::Wait)
}

/// `None` means that the region's members are as they should be.
fn next_for_region(catalog: &Catalog, status: &GroupStatus) -> Option<Step> {
    let members = &status.members;
    if let Some(step) = next_step(catalog, status, |node| catalog.is_retired(node), true) {
        return Some(step);
    }
    if !members.learners.is_empty() {
        return Some(Step::Wait);
    }
    let voters: Vec<NodeId> = members.voters.iter().map(|voter| voter.node()).collect();
    if is_whole(catalog, &voters) {
        return None;
    }
    // Chosen at random, since all the regions of a lost node choose at once.
    let candidates: Vec<_> = catalog.live_nodes().filter(|node| !voters.contains(node)).collect();
    let chosen = candidates.get(random::below(candidates.len().max(1) as u64) as usize);
    Some(chosen.map_or(Step::Wait, |&node| {
        Step::Change(MemberChange::AddLearner(ReplicaId::first_on(node)))
    }))
}

/// Turns a ready learner into a voter if there is a place for it, and drops learners that leave.
fn next_step(
    catalog: &Catalog,
    status: &GroupStatus,
    is_leaving: impl Fn(NodeId) -> bool,
    can_grow: bool,
) -> Option<Step> {
    let GroupStatus { leadership, members, .. } = status;
    if !members.former_voters.is_empty() {
        return Some(Step::Wait);
    }
    if let Some(&learner) = members.learners.iter().find(|it| is_leaving(it.node())) {
        return Some(Step::Change(MemberChange::Remove(learner)));
    }
    let retired = members.voters.iter().copied().find(|voter| catalog.is_retired(voter.node()));
    Some(match (retired, ready_learners(catalog, status).next()) {
        (Some(voter), _) if leadership.leader == Some(voter.node()) && members.voters.len() > 1 => {
            Step::HandOver
        }
        (_, Some(learner)) if members.voters.len() < REPLICAS && can_grow => {
            Step::Change(MemberChange::Promote(learner))
        }
        (Some(voter), Some(learner)) if is_leaving(voter.node()) => {
            Step::Change(MemberChange::Swap { voter, learner })
        }
        _ => return None,
    })
}

fn ready_learners(catalog: &Catalog, status: &GroupStatus) -> impl Iterator<Item = ReplicaId> {
    let is_live = |node| catalog.nodes().get(&node).is_some_and(|it| it.state == NodeState::Live);
    let learners = status.members.learners.iter().copied();
    learners.filter(move |learner| status.following.contains(learner) && is_live(learner.node()))
}

/// Whether replicas on these nodes are all that a region should have.
fn is_whole(catalog: &Catalog, replicas: &[NodeId]) -> bool {
    replicas.iter().all(|node| !catalog.is_retired(*node))
        && (replicas.len() >= REPLICAS || catalog.live_nodes().all(|it| replicas.contains(&it)))
}

pub fn needs_work(catalog: &Catalog, record: &RegionRecord) -> bool {
    !is_whole(catalog, &record.replicas)
}

impl Step {
    pub fn take(self, coordinator: &Coordinator, group: GroupId) {
        match self {
            Self::Change(change) => coordinator.replicator.change_members(group, change),
            Self::HandOver => coordinator.replicator.hand_over(group),
            Self::Wait => {}
        }
    }
}

/// Works on a region while it is led here, and tells the catalog its replicas once they are whole.
pub async fn make_whole(coordinator: Coordinator, region: Arc<Region>) {
    while let Some(status) = coordinator.replicator.status(region.group()).await
        // Made after the members were read, so that they are not from beyond its epoch.
        && let Some(report) = region.report()
    {
        let step = next_for_region(&coordinator.catalog(), &status);
        let is_done = step.is_none();
        match step {
            Some(step) => step.take(&coordinator, region.group()),
            None => {
                probe::reached!("region made whole");
                let replicas = status.members.voters.iter().map(|voter| voter.node()).collect();
                coordinator.send(&Command::SetReplicas { report, replicas });
            }
        }
        time::sleep(POLL_INTERVAL).await;
        if is_done {
            return;
        }
    }
}
