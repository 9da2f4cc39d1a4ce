//! Judges a cluster from its catalog and from what its nodes say of themselves. It does no I/O.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use basaltdb_master::{Catalog, Duty, NodeRecord, NodeState, RegionRecord, Table};
use basaltdb_model::Address;
use basaltdb_model::health::{Finding, FindingKind, Health, MasterRole, NodeCondition, NodeHealth};
use basaltdb_replication::{GroupId, Members, NodeId, ReplicaId};
use serde::{Deserialize, Serialize};

const REPLICAS: usize = 3;
/// In one finding.
const NAMED_REGIONS_MAX: usize = 100;

#[derive(Serialize, Deserialize)]
pub struct NodeReport {
    pub node: NodeId,
    pub release: String,
    pub rebuild_after: Duration,
    pub lacks_room: bool,
    pub is_stalled: bool,
    pub is_stopping: bool,
    pub is_overloaded: bool,
    pub replicas: BTreeMap<GroupId, ReplicaReport>,
}

#[derive(Serialize, Deserialize)]
pub struct ReplicaReport {
    /// If it leads.
    pub led_term: Option<u64>,
    pub members: Members,
    pub following: Vec<ReplicaId>,
    pub is_damaged: bool,
}

pub struct Survey {
    pub catalog: Arc<Catalog>,
    /// Whether a master has confirmed the catalog.
    pub is_current: bool,
    /// For each node that is not gone, its report or why there is none.
    pub reports: BTreeMap<NodeId, Result<NodeReport, String>>,
    /// The regions that had a leader a moment ago.
    pub lately_led: BTreeSet<GroupId>,
}

/// What is the matter with a region, and what is being done about it.
type Trouble = (FindingKind, String, String);

fn nodes_of(replicas: &[ReplicaId]) -> Vec<NodeId> {
    replicas.iter().map(|replica| replica.node()).collect()
}

fn finding(kind: FindingKind, summary: String, action: impl Into<String>) -> Finding {
    Finding { kind, summary, action: action.into(), regions: Vec::new() }
}

impl Survey {
    pub fn conclude(&self, cluster_id: String, seen_from: Address) -> Health {
        let (catalog, mut findings) = (&self.catalog, Vec::from_iter(self.judge_master()));
        for (&node, answer) in &self.reports {
            findings.extend(self.judge_node(node, answer));
            findings.extend(self.judge_duty(node));
        }
        for table in catalog.tables() {
            findings.extend(self.judge_table(table));
        }
        findings.sort_by_key(|finding| finding.kind);
        let voters = self.master_voters();
        Health {
            cluster_id,
            seen_from,
            nodes: catalog.nodes().iter().map(|(id, it)| self.describe(*id, it, &voters)).collect(),
            table_count: catalog.tables().count(),
            region_count: catalog.tables().map(|table| table.regions.len()).sum(),
            moving_count: catalog.regions().filter(|region| !region.is_at_rest()).count(),
            is_balancer_on: catalog.switches().balancer,
            findings,
        }
    }

    /// Whether a region lacks a leader though a majority of its replicas is up.
    pub fn finds_elections(&self) -> bool {
        let mut regions = self.catalog.regions();
        regions.any(|it| self.leader(it.group).is_none() && self.has_majority(&it.replicas()))
    }

    pub fn led_groups(&self) -> BTreeSet<GroupId> {
        let groups = self.catalog.regions().map(|region| region.group);
        groups.filter(|group| self.leader(*group).is_some()).collect()
    }

    fn regions_on(&self, node: NodeId) -> impl Iterator<Item = &RegionRecord> {
        self.catalog.regions().filter(move |region| region.involves(node))
    }

    /// Whether some node that is up could take another replica of the region.
    fn has_spare_node(&self, region: &RegionRecord) -> bool {
        self.catalog.nodes().iter().any(|(&id, node)| {
            let can_serve = node.state.is_member() && node.duty == Duty::Serving;
            can_serve && self.report(id).is_some() && !region.members.has_voter_on(id)
        })
    }

    /// The master's setting is the one that counts.
    fn when_rebuilt(&self) -> String {
        match self.leader(GroupId::COORDINATION).and_then(|(master, _)| self.report(master)) {
            Some(master) => format!("once it has been dead for {:?}", master.rebuild_after),
            None => "later, once there is a master".into(),
        }
    }

    fn report(&self, node: NodeId) -> Option<&NodeReport> {
        self.reports.get(&node)?.as_ref().ok()
    }

    fn replicas(&self, group: GroupId) -> impl Iterator<Item = (NodeId, &ReplicaReport)> {
        let reports = self.reports.values().flatten();
        reports.filter_map(move |report| Some((report.node, report.replicas.get(&group)?)))
    }

    /// A leader that has lost its majority takes a moment to notice, and is none meanwhile.
    fn leader(&self, group: GroupId) -> Option<(NodeId, &ReplicaReport)> {
        let leaders = self.replicas(group).filter(|(_, it)| it.led_term.is_some());
        let leader = leaders.max_by_key(|(_, it)| it.led_term)?;
        self.has_majority(&nodes_of(&leader.1.members.voters)).then_some(leader)
    }

    fn silent(&self, nodes: &[NodeId]) -> Vec<NodeId> {
        nodes.iter().copied().filter(|node| self.report(*node).is_none()).collect()
    }

    fn has_majority(&self, voters: &[NodeId]) -> bool {
        2 * self.silent(voters).len() < voters.len()
    }

    fn name(&self, nodes: &[NodeId]) -> String {
        let name = |node| match self.catalog.nodes().get(node) {
            Some(record) => format!("{node} ({})", record.name.address),
            None => node.to_string(),
        };
        let mut nodes = nodes.to_vec();
        nodes.sort();
        nodes.iter().map(name).collect::<Vec<_>>().join(", ")
    }

    fn master_voters(&self) -> Vec<NodeId> {
        let group = GroupId::COORDINATION;
        let replica = self.leader(group).or_else(|| self.replicas(group).next());
        replica.map(|(_, it)| nodes_of(&it.members.voters)).unwrap_or_default()
    }

    fn describe(&self, node: NodeId, record: &NodeRecord, voters: &[NodeId]) -> NodeHealth {
        let report = self.report(node);
        let condition = match (record.state, report) {
            _ if self.catalog.is_gone(node) => NodeCondition::Gone,
            (NodeState::Retired, _) => NodeCondition::Retired,
            (NodeState::Replaced, _) => NodeCondition::Replaced,
            (_, Some(report)) if report.is_stopping => NodeCondition::Stopping,
            (_, Some(_)) => NodeCondition::Live,
            (NodeState::Dead, None) => NodeCondition::Dead,
            (NodeState::Live, None) => NodeCondition::Silent,
        };
        let role = match self.leader(GroupId::COORDINATION) {
            Some((master, _)) if master == node => Some(MasterRole::Master),
            _ => voters.contains(&node).then_some(MasterRole::Backup),
        };
        let count = |is_counted: fn(&ReplicaReport) -> bool| {
            let regions = report?.replicas.iter().filter(|(id, _)| **id != GroupId::COORDINATION);
            Some(regions.filter(|(_, replica)| is_counted(replica)).count())
        };
        NodeHealth {
            id: node.to_string(),
            address: record.name.address.clone(),
            condition,
            role,
            duty: record.duty,
            rack: record.rack.clone(),
            assigned_count: self.regions_on(node).count(),
            release: report.map(|report| report.release.clone()),
            replica_count: count(|_| true),
            leader_count: count(|replica| replica.led_term.is_some()),
        }
    }

    /// What it takes for a group without a leader to have one.
    fn way_to_a_leader(&self, voters: &[NodeId]) -> String {
        if self.has_majority(voters) {
            return "a majority is up, and is electing one".into();
        }
        format!("it needs a majority; bring back {}", self.name(&self.silent(voters)))
    }

    fn judge_master(&self) -> Option<Finding> {
        let (summary, action) = match self.leader(GroupId::COORDINATION) {
            Some(_) if self.is_current => return None,
            Some((master, _)) => (
                format!(
                    "the master, {}, did not confirm this node's catalog",
                    self.name(&[master])
                ),
                "this report may be out of date; if that lasts, check the network between them"
                    .into(),
            ),
            None => (
                "no master is active, so tables cannot change; regions with a leader serve on"
                    .into(),
                self.way_to_a_leader(&self.master_voters()),
            ),
        };
        Some(finding(FindingKind::NoMaster, summary, action))
    }

    fn way_without(&self, node: NodeId) -> String {
        let record = &self.catalog.nodes()[&node];
        let is_dropped = |region: &RegionRecord| {
            region.goal.as_ref().is_some_and(|goal| !goal.replicas.contains(&node))
        };
        let removal = format!("or remove it with `basalt decommission {}`", record.name.address);
        if self.catalog.is_unused(node) {
            format!("no region counts on it; start it again, {removal}")
        } else if !self.regions_on(node).any(|region| self.has_spare_node(region)) {
            "no other node can take its replicas; start it again, or add a node".into()
        } else if record.duty != Duty::Serving || self.regions_on(node).any(is_dropped) {
            "its replicas are being rebuilt on other nodes".into()
        } else {
            let when = self.when_rebuilt();
            format!("its replicas are rebuilt elsewhere {when}; start it again, {removal}")
        }
    }

    fn judge_duty(&self, node: NodeId) -> Option<Finding> {
        let record = self.catalog.nodes().get(&node).filter(|it| it.state.is_member())?;
        let count = || self.regions_on(node).count();
        let verb = match record.duty {
            Duty::Leaving => "decommissioned",
            Duty::Draining if count() > 0 => "drained",
            Duty::Draining | Duty::Serving => return None,
        };
        let action = match self.regions_on(node).all(|region| self.has_spare_node(region)) {
            true => format!("its replicas move to other nodes; {} are left", count()),
            false => format!("{} replicas are left, and some have no node to go to", count()),
        };
        let summary = format!("node {} is being {verb}", self.name(&[node]));
        Some(finding(FindingKind::Draining, summary, action))
    }

    fn judge_node(&self, node: NodeId, answer: &Result<NodeReport, String>) -> Vec<Finding> {
        let name = self.name(&[node]);
        let one = |kind, what: &str, action| finding(kind, format!("node {name} {what}"), action);
        let report = match (self.catalog.nodes()[&node].state, answer) {
            (NodeState::Replaced, _) => {
                let action = "it retires in a few seconds, unless its folder comes back";
                return vec![one(
                    FindingKind::NodeReplaced,
                    "has lost its address to a new node",
                    action,
                )];
            }
            (NodeState::Retired, _) => {
                let action = "its replicas are being rebuilt on other nodes";
                return vec![one(FindingKind::NodeReplaced, "has retired", action)];
            }
            (_, Err(reason)) => {
                let summary = format!("node {name} does not answer: {reason}");
                return vec![finding(FindingKind::NodeDown, summary, self.way_without(node))];
            }
            (_, Ok(report)) => report,
        };
        let troubles = [
            (
                report.is_stalled,
                FindingKind::DiskStalled,
                "is waiting for its disk",
                "its leaders hand over; check the disk",
            ),
            (
                report.lacks_room,
                FindingKind::DiskFull,
                "has a nearly full disk",
                "its leaders hand over, or refuse writes; free some room",
            ),
            (
                report.is_overloaded,
                FindingKind::Overloaded,
                "has more calls than memory for them",
                "calls wait or are told to retry; add nodes or --memory if it lasts",
            ),
        ];
        troubles
            .into_iter()
            .filter(|it| it.0)
            .map(|(_, kind, what, action)| one(kind, what, action))
            .collect()
    }

    /// Regions in the same trouble share a finding.
    fn judge_table(&self, table: &Table) -> Vec<Finding> {
        let mut troubles = BTreeMap::<Trouble, Vec<&RegionRecord>>::new();
        for record in table.regions.values() {
            for trouble in self.judge_members(record).into_iter().chain(self.judge_files(record)) {
                troubles.entry(trouble).or_default().push(record);
            }
        }
        let (name, total) = (&table.schema.name, table.regions.len());
        let gather = |((kind, what, action), records): (Trouble, Vec<&RegionRecord>)| {
            let summary = format!("table {name}, {} of {total} regions: {what}", records.len());
            let regions = records.iter().take(NAMED_REGIONS_MAX).map(|it| it.info.encoded_name());
            Finding { kind, summary, action, regions: regions.collect() }
        };
        let action = "it ends by itself, once each region has a leader";
        let procedure =
            self.catalog.activity_of(table).map(|it| finding(FindingKind::Procedure, it, action));
        troubles.into_iter().map(gather).chain(procedure).collect()
    }

    fn judge_members(&self, record: &RegionRecord) -> Option<Trouble> {
        let Some((_, ReplicaReport { members, following, .. })) = self.leader(record.group) else {
            let action = self.way_to_a_leader(&record.replicas());
            if self.lately_led.contains(&record.group) && self.has_majority(&record.replicas()) {
                return Some((FindingKind::Moving, "the leader is changing".into(), action));
            }
            return Some((
                FindingKind::NoLeader,
                "no leader, so no reads or writes".into(),
                action,
            ));
        };
        let (voters, learners) = (nodes_of(&members.voters), nodes_of(&members.learners));
        let is_lost =
            |node: &NodeId| self.report(*node).is_none() || self.catalog.is_retired(*node);
        let (lost, up): (Vec<_>, Vec<_>) = voters.iter().copied().partition(is_lost);
        let member_count = self.catalog.nodes().values().filter(|it| it.state.is_member()).count();
        let wanted = REPLICAS.min(member_count).max(voters.len().min(REPLICAS));
        let copying = format!("a new replica is being built on {}", self.name(&learners));
        if up.len() < wanted {
            let action = match (learners.is_empty(), lost.is_empty()) {
                (false, _) => copying,
                (true, false) if self.has_spare_node(record) => {
                    let lost = self.name(&lost);
                    format!("waiting for {lost} to return, or for a rebuild on another node")
                }
                (true, false) => {
                    format!("waiting for {} to return or be replaced", self.name(&lost))
                }
                (true, true) => "a new replica will be built on a node that lacks one".into(),
            };
            let what = format!("only {} of {wanted} replicas are up", up.len());
            return Some((FindingKind::UnderReplicated, what, action));
        }
        if !learners.is_empty() {
            return Some((FindingKind::Moving, "a replica is moving".into(), copying));
        }
        if let Some(goal) = &record.goal {
            let arriving = goal.replicas.iter().copied().filter(|node| !voters.contains(node));
            let to = self.name(&arriving.chain(goal.leader).take(1).collect::<Vec<_>>());
            if !to.is_empty() {
                let what = "a replica or the leader is about to move".into();
                return Some((FindingKind::Moving, what, format!("it goes to {to}")));
            }
        }
        let is_behind = |voter: &&ReplicaId| {
            let replica = self.report(voter.node()).and_then(|it| it.replicas.get(&record.group));
            !following.contains(voter)
                && !replica.is_some_and(|it| it.is_damaged || it.led_term.is_some())
        };
        let behind: Vec<_> = members.voters.iter().filter(is_behind).map(|it| it.node()).collect();
        (!behind.is_empty()).then(|| {
            let what = format!("the replica on {} is not keeping up", self.name(&behind));
            (FindingKind::Lagging, what, "its leader sends it the log, or a snapshot".into())
        })
    }

    fn judge_files(&self, record: &RegionRecord) -> Option<Trouble> {
        let (damaged, sound): (Vec<_>, Vec<_>) =
            self.replicas(record.group).partition(|(_, it)| it.is_damaged);
        let damaged: Vec<_> = damaged.into_iter().map(|(node, _)| node).collect();
        let action = match sound.is_empty() {
            true => {
                "no sound replica is up; bring one back, or copy what can be read to a new table"
            }
            false => "it is being rebuilt from a sound one",
        };
        let what = || format!("the replica on {} is damaged", self.name(&damaged));
        (!damaged.is_empty()).then(|| (FindingKind::Damaged, what(), action.into()))
    }
}
