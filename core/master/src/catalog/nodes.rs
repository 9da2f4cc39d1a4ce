//! The cluster's members.

pub use basaltdb_model::health::Duty;
use basaltdb_model::{Namespace, ServerName};
use basaltdb_replication::{NodeId, ReplicaId};
use serde::{Deserialize, Serialize};

use super::{Catalog, RegionRecord};

pub(crate) const REPLICAS: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeRecord {
    /// Drawn when its data folder was made. An emptied folder is a new node.
    pub token: u128,
    pub name: ServerName,
    pub state: NodeState,
    pub duty: Duty,
    pub rack: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum NodeState {
    Live,
    Dead,
    /// A new node has taken its address. It is a member again if its folder comes back soon.
    Replaced,
    /// Its replicas are being rebuilt elsewhere, or have been. There is no way back.
    Retired,
}

impl NodeState {
    /// Whether it may be given replicas.
    pub fn is_member(self) -> bool {
        matches!(self, Self::Live | Self::Dead)
    }
}

/// One of the nodes that a cluster begins with.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Founder {
    pub token: u128,
    pub name: ServerName,
}

impl Catalog {
    /// The founders become nodes 1, 2, ... in the order given.
    pub(crate) fn founded_by(founders: &[Founder]) -> Self {
        let reserved = Namespace::RESERVED.map(|name| (name.into(), Namespace::new(name).into()));
        let mut catalog = Self { namespaces: reserved.into(), ..Self::default() };
        founders
            .iter()
            .for_each(|founder| catalog.register(founder.token, founder.name.clone(), None));
        catalog
    }

    pub fn node_with_token(&self, token: u128) -> Option<(NodeId, &NodeRecord)> {
        self.nodes.iter().find(|(_, node)| node.token == token).map(|(id, node)| (*id, node))
    }

    /// The last to claim an address replaces whoever held it. The claim may be a late one, from a
    /// folder that is no more; the node that is really there then claims its address back.
    pub(super) fn register(&mut self, token: u128, name: ServerName, rack: Option<String>) {
        let known = self.node_with_token(token);
        // Members that swap addresses will each say where they have gone.
        let has_moved = known.is_some_and(|(_, node)| node.name.address != name.address);
        let id = known.map_or(NodeId(self.nodes.len() as u32 + 1), |(id, _)| id);
        let duty = known.map(|(_, node)| node.duty).unwrap_or_default();
        let state = if self.is_retired(id) { NodeState::Retired } else { NodeState::Live };
        if state == NodeState::Live && !has_moved {
            let others = self.nodes.values_mut().filter(|node| node.name.address == name.address);
            others.for_each(|node| node.state = node.state.max(NodeState::Replaced));
        }
        self.nodes.insert(id, NodeRecord { token, name, state, duty, rack });
    }

    /// It is void if the node is in a better state than `best`.
    pub(super) fn retire(&mut self, id: NodeId, best: NodeState) {
        if let Some(node) = self.nodes.get_mut(&id).filter(|it| it.state >= best) {
            node.state = NodeState::Retired;
        }
    }

    pub fn is_retired(&self, id: NodeId) -> bool {
        self.nodes.get(&id).is_some_and(|node| node.state == NodeState::Retired)
    }

    /// Whether a node has retired and no region counts on it any more.
    pub fn is_gone(&self, id: NodeId) -> bool {
        self.is_retired(id) && self.is_unused(id)
    }

    pub fn is_unused(&self, id: NodeId) -> bool {
        self.regions().all(|region| !region.involves(id))
    }

    pub(super) fn release(&mut self, id: NodeId) {
        if self.nodes.get(&id).is_some_and(|node| node.duty == Duty::Leaving) && self.is_unused(id)
        {
            self.retire(id, NodeState::Live);
        }
    }

    /// Whether every region on a node has a majority without it, in no worse a state than `worst`.
    pub fn can_spare(&self, id: NodeId, worst: NodeState) -> bool {
        let stays = |it: &&ReplicaId| it.node() != id && self.nodes[&it.node()].state <= worst;
        let members = self.regions().map(|region| &region.members);
        let mut quorums = members.flat_map(|it| [&it.voters, &it.former_voters]);
        quorums.all(|voters| {
            voters.iter().all(|voter| voter.node() != id)
                || 2 * voters.iter().filter(stays).count() > voters.len()
        })
    }

    /// The nodes that may be given replicas, alive or not.
    pub(crate) fn serving_members(&self) -> impl Iterator<Item = NodeId> {
        let serves = |node: &NodeRecord| node.state.is_member() && node.duty == Duty::Serving;
        self.nodes.iter().filter(move |(_, node)| serves(node)).map(|(id, _)| *id)
    }

    pub fn regions(&self) -> impl Iterator<Item = &RegionRecord> {
        self.tables.values().flat_map(|table| table.regions.values())
    }

    pub(super) fn set_live(&mut self, id: NodeId, is_live: bool) {
        if let Some(node) = self.nodes.get_mut(&id).filter(|node| node.state.is_member()) {
            node.state = if is_live { NodeState::Live } else { NodeState::Dead };
        }
    }
}
