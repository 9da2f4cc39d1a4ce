//! Where regions' replicas are, and where they should go.
//!
//! The master sets a region a goal. Its leader works towards that one safe step at a time and reports
//! its members, and the report that meets the goal ends it.

use basaltdb_model::TableName;
use basaltdb_region::RegionReport;
use basaltdb_replication::{GroupId, Members, NodeId};
use basaltdb_runtime::probe;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Catalog, RegionRecord};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Goal {
    pub replicas: Vec<NodeId>,
    /// One of them, if it matters which.
    pub leader: Option<NodeId>,
}

/// A region's size and load, each as a step on a scale that goes up by factors of four.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Weight {
    pub size: u8,
    pub load: u8,
}

/// Finds a region's record, for as long as its group lives.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegionKey {
    table: TableName,
    start: Bytes,
    group: GroupId,
}

impl RegionKey {
    fn of(report: &RegionReport) -> Self {
        let info = &report.descriptor.info;
        Self { table: info.table.clone(), start: info.range.start.clone(), group: report.group }
    }
}

impl RegionRecord {
    pub(crate) fn key(&self) -> RegionKey {
        let (table, start) = (self.info.table.clone(), self.info.range.start.clone());
        RegionKey { table, start, group: self.group }
    }

    /// The nodes of its voters.
    pub fn replicas(&self) -> Vec<NodeId> {
        self.members.voter_nodes().collect()
    }

    /// Whether `node` has a replica of any kind, or is about to.
    pub fn involves(&self, node: NodeId) -> bool {
        self.members.on(node).is_some() || self.goal.iter().any(|it| it.replicas.contains(&node))
    }

    /// Whether it is where it should be.
    pub fn is_at_rest(&self) -> bool {
        self.goal.is_none() && self.members.are_settled()
    }

    pub(super) fn end_goal_if_met(&mut self) {
        let is_met = |goal: &mut Goal| {
            self.members.are_settled()
                && goal.replicas.iter().all(|node| self.members.has_voter_on(*node))
                && goal.leader.is_none_or(|leader| leader == self.leader)
        };
        if self.goal.take_if(is_met).is_some() {
            probe::reached!("goal met");
        }
    }
}

impl Catalog {
    pub(crate) fn goals_version(&self) -> u64 {
        self.goals_version
    }

    fn record(&self, key: &RegionKey) -> Option<&RegionRecord> {
        self.table(&key.table)?.record(key.group, &key.start)
    }

    fn change_record(&mut self, key: &RegionKey, change: impl FnOnce(&mut RegionRecord)) {
        if self.record(key).is_some() {
            let regions = &mut self.table_mut(&key.table).expect("it was just found").regions;
            let record = regions.get_mut(&key.start).expect("it was just found");
            change(record);
            record.end_goal_if_met();
        }
    }

    /// A daughter's record starts with its parent's members, which must be from before the split.
    pub(super) fn set_members(&mut self, report: &RegionReport, members: Members) {
        let key = RegionKey::of(report);
        let is_newer = |record: &RegionRecord| {
            record.epoch == report.descriptor.epoch && record.members.version < members.version
        };
        if self.record(&key).is_some_and(is_newer) {
            self.change_record(&key, |record| record.members = members);
        }
    }

    pub(super) fn set_weights(&mut self, weights: Vec<(RegionKey, Weight)>) {
        for (key, weight) in weights {
            self.change_record(&key, |record| record.weight = weight);
        }
    }

    pub(super) fn set_goals(&mut self, version: u64, goals: Vec<(RegionKey, Option<Goal>)>) {
        if version == self.goals_version {
            self.goals_version += 1;
            for (key, goal) in goals {
                self.change_record(&key, |record| record.goal = goal);
            }
        }
    }
}
