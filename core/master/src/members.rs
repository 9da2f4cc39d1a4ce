//! Takes a group's members towards what they should be, one safe change at a time.
//!
//! Each step is a function of the catalog and the group's members, so any leader carries on where
//! the last one stopped. A leader whose catalog is behind can only waste some work.

use std::collections::BTreeMap;
use std::sync::Arc;

use basaltdb_region::Region;
use basaltdb_replication::{GroupId, GroupStatus, Leadership, MemberChange, NodeId, ReplicaId};
use basaltdb_runtime::probe;
use basaltdb_runtime::time::{self, Duration, Instant};

use crate::catalog::{Command, REPLICAS};
use crate::coordinator::RESEND_INTERVAL;
use crate::standings::{Standing, first_to_go};
use crate::{Catalog, Coordinator, Duty, Goal, RegionRecord};

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// What the leader of a group should do next.
#[derive(Debug, PartialEq, Eq)]
pub enum Step {
    Change(MemberChange),
    /// To this node, or to any.
    HandOver(Option<NodeId>),
    Wait,
}

/// Gives the place of `voter` to `learner`, or to nobody. A leader cannot give up its own.
fn unseat(status: &GroupStatus, voter: ReplicaId, learner: Option<ReplicaId>) -> Step {
    match learner {
        _ if status.leadership.leader == Some(voter.node()) => Step::HandOver(None),
        Some(learner) => Step::Change(MemberChange::Swap { voter, learner }),
        None => Step::Change(MemberChange::Demote(voter)),
    }
}

/// The coordination group has a replica on every node, and at least three voters.
pub fn next_for_coordination(
    catalog: &Catalog,
    status: &GroupStatus,
    standings: &BTreeMap<NodeId, Standing>,
) -> Step {
    let members = &status.members;
    let mut nodes = catalog.nodes().iter().filter(|(_, node)| node.state.is_member());
    if let Some((&node, _)) = nodes.find(|(node, _)| members.on(**node).is_none()) {
        return Step::Change(MemberChange::AddLearner(members.next_on(node)));
    }
    // A retired node that still holds regions needs the catalog, should it come back.
    if let Some(&learner) = members.learners.iter().find(|it| catalog.is_gone(it.node())) {
        return Step::Change(MemberChange::Remove(learner));
    }
    let standing = |replica: &ReplicaId| standings.get(&replica.node()).copied();
    let rack = |replica: &ReplicaId| catalog.nodes()[&replica.node()].rack.as_ref();
    let leaving = first_to_go(catalog, standings, members.voter_nodes());
    let leaving = members.voters.iter().find(|voter| Some(voter.node()) == leaving);
    let is_ready = |it: &&ReplicaId| {
        status.following.contains(it) && standing(it).is_some_and(Standing::is_sound)
    };
    let mut ready: Vec<_> = members.learners.iter().filter(is_ready).copied().collect();
    let staying = || members.voters.iter().filter(|voter| Some(*voter) != leaving);
    ready.sort_by_key(|learner| staying().filter(|voter| rack(voter) == rack(learner)).count());
    let is_drained = |voter: ReplicaId| catalog.nodes()[&voter.node()].duty != Duty::Serving;
    let voter_count = members.voters.len();
    match (leaving.copied(), ready.first().copied()) {
        // Two voters survive no more than one does, so promote only when three are in sight.
        (_, Some(learner)) if voter_count < REPLICAS && voter_count + ready.len() >= REPLICAS => {
            Step::Change(MemberChange::Promote(learner))
        }
        (Some(voter), learner @ Some(_)) => unseat(status, voter, learner),
        (Some(voter), None) if voter_count > REPLICAS && is_drained(voter) => {
            unseat(status, voter, None)
        }
        _ => Step::Wait,
    }
}

/// Without a goal, it only clears away what an earlier one has left.
fn next_for_region(goal: Option<&Goal>, status: &GroupStatus) -> Step {
    let GroupStatus { leadership, members, following, .. } = status;
    let wanted = goal.map_or(&[][..], |goal| &goal.replicas);
    let is_wanted = |replica: &ReplicaId| wanted.contains(&replica.node());
    if !members.former_voters.is_empty() {
        return Step::Wait;
    }
    if let Some(&learner) = members.learners.iter().find(|learner| !is_wanted(learner)) {
        return Step::Change(MemberChange::Remove(learner));
    }
    if let Some(&learner) = members.learners.first() {
        let unwanted = members.voters.iter().filter(|voter| !is_wanted(voter));
        return match unwanted.min_by_key(|voter| following.contains(voter)) {
            _ if !following.contains(&learner) => Step::Wait,
            Some(&voter) if members.voters.len() >= wanted.len() => {
                unseat(status, voter, Some(learner))
            }
            _ => Step::Change(MemberChange::Promote(learner)),
        };
    }
    if let Some(&node) = wanted.iter().find(|node| members.on(**node).is_none()) {
        return Step::Change(MemberChange::AddLearner(members.next_on(node)));
    }
    match goal.and_then(|goal| goal.leader) {
        leader @ Some(_) if leader != leadership.leader => Step::HandOver(leader),
        _ => Step::Wait,
    }
}

pub fn needs_work(record: &RegionRecord, leadership: Leadership) -> bool {
    !record.is_at_rest() || record.members.version < leadership.members_version
}

impl Step {
    pub fn take(self, coordinator: &Coordinator, group: GroupId) {
        let replicator = &coordinator.replicator;
        match self {
            Self::Change(change) => replicator.change_members(group, change),
            Self::HandOver(None) => replicator.hand_over(group),
            Self::HandOver(Some(node)) => replicator.hand_over_to(group, node),
            Self::Wait => {}
        }
    }
}

/// Works on a region while it is led here, until it is at rest and the catalog knows.
pub async fn pursue_goal(coordinator: Coordinator, region: Arc<Region>) {
    let mut last_report: Option<(u32, Instant)> = None;
    while let Some(status) = coordinator.replicator.status(region.group()).await
        // Made after the members were read, so that they are not from beyond its epoch.
        && let Some(report) = region.report()
    {
        let catalog = coordinator.catalog();
        let table = catalog.table(&report.descriptor.info.table);
        let record = table.and_then(|table| table.region_of(&report));
        let Some(record) = record.filter(|it| needs_work(it, status.leadership)) else { return };
        let (step, version) =
            (next_for_region(record.goal.as_ref(), &status), status.members.version);
        let is_due =
            |(sent, at): (u32, Instant)| sent != version || at + RESEND_INTERVAL <= time::now();
        // A wait may be for a node to destroy an earlier replica, which the catalog must tell it to.
        if !matches!(step, Step::Change(_))
            && record.members.version < version
            && last_report.is_none_or(is_due)
        {
            probe::reached!("members reported");
            last_report = Some((version, time::now()));
            coordinator.send(&Command::SetMembers { report, members: status.members });
        }
        step.take(&coordinator, region.group());
        drop(catalog);
        time::sleep(POLL_INTERVAL).await;
    }
}
