//! The names of clusters, nodes, groups and replicas.

use std::fmt;
use std::net::IpAddr;

use basaltdb_model::Address;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterId(pub u128);

impl fmt::Display for ClusterId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hex = format!("{:032x}", self.0);
        formatter
            .write_str(&[&hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..]].join("-"))
    }
}

/// A member of the cluster. It is tied to one data folder and never reused. The first is 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct NodeId(pub u32);

impl fmt::Display for NodeId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "n{}", self.0)
    }
}

/// A Raft group. It is never reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct GroupId {
    /// The table that the group is a region of, or 0 for the coordination group.
    pub table: u64,
    pub serial: u64,
}

impl GroupId {
    pub const COORDINATION: Self = Self { table: 0, serial: 0 };
}

impl fmt::Display for GroupId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "g{}.{:x}", self.table, self.serial)
    }
}

/// A member of a group. The low half names its node, so routing needs no look-up. The high half is
/// its generation: the [`Members::version`] that added it. So no id is ever used twice in a group.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ReplicaId(pub(crate) u64);

impl ReplicaId {
    /// The first replica of a group to live on `node`.
    pub fn first_on(node: NodeId) -> Self {
        Self(node.0.into())
    }

    pub fn node(self) -> NodeId {
        NodeId(self.0 as u32)
    }

    pub fn generation(self) -> u32 {
        (self.0 >> 32) as u32
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Members {
    pub voters: Vec<ReplicaId>,
    pub learners: Vec<ReplicaId>,
    /// During a swap, the voters from before it. Every decision then takes a majority of them too.
    pub former_voters: Vec<ReplicaId>,
    /// Counts the changes. A fork goes on from its parent's.
    pub version: u32,
}

impl Members {
    /// A new group with one voter on each of `nodes`.
    pub fn voters_on(nodes: impl IntoIterator<Item = NodeId>) -> Self {
        Self { voters: nodes.into_iter().map(ReplicaId::first_on).collect(), ..Self::default() }
    }

    pub fn all(&self) -> impl Iterator<Item = ReplicaId> {
        let leaving = self.former_voters.iter().filter(|voter| !self.voters.contains(voter));
        self.voters.iter().chain(&self.learners).chain(leaving).copied()
    }

    pub fn on(&self, node: NodeId) -> Option<ReplicaId> {
        self.all().find(|replica| replica.node() == node)
    }

    pub fn voter_nodes(&self) -> impl Iterator<Item = NodeId> + Clone {
        self.voters.iter().map(|voter| voter.node())
    }

    /// Whether `node` has a say, now or until a swap ends.
    pub fn has_voter_on(&self, node: NodeId) -> bool {
        self.voters.iter().chain(&self.former_voters).any(|voter| voter.node() == node)
    }

    /// No member is on its way in or out.
    pub fn are_settled(&self) -> bool {
        self.learners.is_empty() && self.former_voters.is_empty()
    }

    /// The id for a replica on `node`, if the very next change adds it.
    pub fn next_on(&self, node: NodeId) -> ReplicaId {
        ReplicaId(u64::from(self.version + 1) << 32 | u64::from(node.0))
    }

    /// Whether `replica` has come and gone. That is for good, however old these members are.
    pub fn have_lost(&self, replica: ReplicaId) -> bool {
        replica.generation() <= self.version && self.all().all(|member| member != replica)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemberChange {
    AddLearner(ReplicaId),
    Promote(ReplicaId),
    /// For a voter that needs no successor.
    Demote(ReplicaId),
    /// Only a learner is removed. By the time that commits, a majority knows that it has no vote,
    /// so no election can need it once it is destroyed.
    Remove(ReplicaId),
    /// Begins a joint consensus in which `learner` and `voter` change places.
    Swap {
        voter: ReplicaId,
        learner: ReplicaId,
    },
    /// The leader proposes this by itself.
    EndSwap,
}

impl MemberChange {
    /// Whether it makes sense for these members, and leaves `leader` among them.
    pub(crate) fn fits(self, members: &Members, leader: ReplicaId) -> bool {
        match self {
            _ if !members.former_voters.is_empty() => {
                self == Self::EndSwap && members.voters.contains(&leader)
            }
            Self::AddLearner(replica) => {
                members.on(replica.node()).is_none() && replica == members.next_on(replica.node())
            }
            Self::Promote(learner) => members.learners.contains(&learner),
            Self::Demote(voter) => voter != leader && members.voters.contains(&voter),
            Self::Remove(learner) => learner != leader && members.learners.contains(&learner),
            Self::Swap { voter, learner } => {
                voter != leader
                    && members.voters.contains(&voter)
                    && members.learners.contains(&learner)
            }
            Self::EndSwap => false,
        }
    }
}

/// Who this node is.
#[derive(Debug, Clone)]
pub struct LocalNode {
    pub cluster: ClusterId,
    pub id: NodeId,
    /// Where others reach it.
    pub address: Address,
    /// Where its connections leave from.
    pub source: IpAddr,
}
