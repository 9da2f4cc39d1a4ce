//! The cluster's members, and where new regions go.

use std::collections::BTreeMap;

use basaltdb_model::{Namespace, ServerName};
use basaltdb_replication::NodeId;
use serde::{Deserialize, Serialize};

use super::{Catalog, RegionRecord};

pub(crate) const REPLICAS: usize = 3;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NodeRecord {
    /// Drawn when its data folder was made. An emptied folder is a new node.
    pub token: u128,
    pub name: ServerName,
    pub state: NodeState,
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
        founders.iter().for_each(|founder| catalog.register(founder.token, founder.name.clone()));
        catalog
    }

    pub fn node_with_token(&self, token: u128) -> Option<(NodeId, &NodeRecord)> {
        self.nodes.iter().find(|(_, node)| node.token == token).map(|(id, node)| (*id, node))
    }

    /// The last to claim an address replaces whoever held it. The claim may be a late one, from a
    /// folder that is no more; the node that is really there then claims its address back.
    pub(super) fn register(&mut self, token: u128, name: ServerName) {
        let known = self.node_with_token(token);
        // Members that swap addresses will each say where they have gone.
        let has_moved = known.is_some_and(|(_, node)| node.name.address != name.address);
        let id = known.map_or(NodeId(self.nodes.len() as u32 + 1), |(id, _)| id);
        let state = if self.is_retired(id) { NodeState::Retired } else { NodeState::Live };
        if state == NodeState::Live && !has_moved {
            let others = self.nodes.values_mut().filter(|node| node.name.address == name.address);
            others.for_each(|node| node.state = node.state.max(NodeState::Replaced));
        }
        self.nodes.insert(id, NodeRecord { token, name, state });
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
        self.is_retired(id) && self.regions().all(|region| !region.replicas.contains(&id))
    }

    /// Whether every region on a node has a majority without it, in no worse a state than `worst`.
    pub fn can_spare(&self, id: NodeId, worst: NodeState) -> bool {
        let stays = |node: &&NodeId| **node != id && self.nodes[*node].state <= worst;
        let mut regions = self.regions().filter(|region| region.replicas.contains(&id));
        regions.all(|it| 2 * it.replicas.iter().filter(stays).count() > it.replicas.len())
    }

    pub(crate) fn live_nodes(&self) -> impl Iterator<Item = NodeId> {
        self.nodes.iter().filter(|(_, node)| node.state == NodeState::Live).map(|(id, _)| *id)
    }

    pub(crate) fn regions(&self) -> impl Iterator<Item = &RegionRecord> {
        self.tables.values().flat_map(|table| table.regions.values())
    }

    pub(super) fn set_live(&mut self, id: NodeId, is_live: bool) {
        if let Some(node) = self.nodes.get_mut(&id).filter(|node| node.state.is_member()) {
            node.state = if is_live { NodeState::Live } else { NodeState::Dead };
        }
    }

    /// The nodes for each of `count` new regions; the first of each is to lead it.
    ///
    /// A region has fewer than three replicas only if the cluster has fewer members, alive or not.
    /// Live nodes come first, then those with the least of this table, then with the least of all.
    pub(super) fn place(&self, count: usize) -> Vec<Vec<NodeId>> {
        #[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        struct Load {
            of_table: usize,
            of_others: usize,
        }
        let (mut replicas, mut leaders) =
            (BTreeMap::<NodeId, Load>::new(), BTreeMap::<NodeId, Load>::new());
        for region in self.regions() {
            region
                .replicas
                .iter()
                .for_each(|node| replicas.entry(*node).or_default().of_others += 1);
            leaders.entry(region.leader).or_default().of_others += 1;
        }
        let members = self.nodes.iter().filter(|(_, node)| node.state.is_member());
        let members: Vec<NodeId> = members.map(|(id, _)| *id).collect();
        let least = |mut nodes: Vec<NodeId>, loads: &mut BTreeMap<NodeId, Load>, taken: usize| {
            nodes.sort_by_key(|id| {
                (self.nodes[id].state, loads.get(id).copied().unwrap_or_default())
            });
            nodes.iter().take(taken).for_each(|id| loads.entry(*id).or_default().of_table += 1);
            nodes
        };
        let choose = |_| {
            let mut chosen = least(members.clone(), &mut replicas, REPLICAS);
            chosen.truncate(REPLICAS);
            least(chosen, &mut leaders, 1)
        };
        (0..count).map(choose).collect()
    }
}
