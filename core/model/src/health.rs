//! What operators ask of a cluster, beyond HBase's calls, and what they are told.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{Address, RegionInfo, TableName};

/// Each variant names what answers it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum OperatorCall {
    /// [`Health`], from any node.
    Health,
    /// One node's part of that, which only other nodes read.
    Report,
    /// [`RegionReplicas`] of the region that holds `key`, from any node.
    Replicas { table: TableName, key: Bytes },
    /// From the leader of the region with this encoded name: the number of a new mark in its log.
    /// Every replica keeps a view of its state at the mark, while that is being read.
    Mark { region: String },
    /// [`DigestProgress`], once about `bytes` more of a replica's view have been read.
    Digest { mark: u64, bytes: u64 },
    /// Nothing, from any node, once the catalog has the new duty.
    SetDuty { node: Address, duty: Duty },
}

/// What the operator wants of a node.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Duty {
    #[default]
    Serving,
    /// It gives up its replicas and its vote, and stays a member.
    Draining,
    /// It is drained, and then retires.
    Leaving,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegionReplicas {
    pub region: RegionInfo,
    /// The likely leader is first.
    pub nodes: Vec<Address>,
}

/// Replicas of one region that have the same `sequence` must have the same `hash`, however each
/// has flushed and compacted.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ReplicaDigest {
    /// Its encoded name.
    pub region: String,
    pub sequence: u64,
    /// Of every visible version.
    pub hash: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct DigestProgress {
    /// Of the cells read so far.
    pub bytes: u64,
    /// Once there are no more.
    pub digest: Option<ReplicaDigest>,
}

/// A cluster as one of its nodes found it, by asking all the others.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Health {
    pub cluster_id: String,
    pub seen_from: Address,
    pub nodes: Vec<NodeHealth>,
    pub table_count: usize,
    pub region_count: usize,
    /// The regions whose replicas or leader are on their way elsewhere.
    pub moving_count: usize,
    pub is_balancer_on: bool,
    /// Problems first.
    pub findings: Vec<Finding>,
}

impl Health {
    /// Whether a master confirmed the catalog that this is drawn from.
    pub fn has_master(&self) -> bool {
        !self.findings.iter().any(|finding| finding.kind == FindingKind::NoMaster)
    }

    pub fn is_healthy(&self) -> bool {
        !self.findings.iter().any(|finding| finding.kind.is_problem())
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeHealth {
    pub id: String,
    pub address: Address,
    pub condition: NodeCondition,
    pub role: Option<MasterRole>,
    pub duty: Duty,
    pub rack: Option<String>,
    /// The regions that count on it, by the catalog.
    pub assigned_count: usize,
    /// These are unknown if it did not answer.
    pub release: Option<String>,
    pub replica_count: Option<usize>,
    pub leader_count: Option<usize>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeCondition {
    Live,
    Stopping,
    /// It did not answer, and no master has declared it dead.
    Silent,
    Dead,
    Replaced,
    Retired,
    /// It has retired, and nothing counts on it.
    Gone,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MasterRole {
    Master,
    /// It votes for the master.
    Backup,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub kind: FindingKind,
    pub summary: String,
    /// What the cluster is doing about it, or what it needs its operator to do.
    pub action: String,
    /// The encoded names of the first of the regions that it is about.
    pub regions: Vec<String>,
}

/// The gravest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    NoMaster,
    NoLeader,
    NodeDown,
    DiskStalled,
    DiskFull,
    Damaged,
    UnderReplicated,
    // The rest pass by themselves, and put nothing at risk.
    Overloaded,
    Lagging,
    Moving,
    Draining,
    NodeReplaced,
    Procedure,
}

impl FindingKind {
    pub fn is_problem(self) -> bool {
        self <= Self::UnderReplicated
    }
}
