//! What an operator asks of the cluster. Each order only changes what the master aims for.

use basaltdb_model::{Address, Error, Printable, RegionInfo, Result};
use basaltdb_replication::NodeId;
use serde::{Deserialize, Serialize};

use super::{Catalog, Duty, Goal, NodeState, Phase, REPLICAS};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Order {
    /// Has the node at this address lead the region, or without one any other node.
    Move {
        region: RegionInfo,
        to: Option<Address>,
    },
    SetDuty {
        node: Address,
        duty: Duty,
    },
    SwitchBalancer(bool),
    SwitchSplits(bool),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Switches {
    /// Rebuilding and draining go on even while it is off.
    pub balancer: bool,
    pub splits: bool,
}

impl Default for Switches {
    fn default() -> Self {
        Self { balancer: true, splits: true }
    }
}

fn refuse<T>(reason: String) -> Result<T> {
    Err(Error::InvalidArgument(reason))
}

impl Catalog {
    pub fn switches(&self) -> Switches {
        self.switches
    }

    pub(super) fn obey(&mut self, nonce: u128, order: Order) {
        if self.procedure_with_nonce(nonce).is_some() {
            return;
        }
        let (id, mut result) = (self.procedures.start(nonce), Ok(()));
        match order {
            Order::Move { region, to } => result = self.move_region(&region, to.as_ref()),
            Order::SetDuty { node, duty } => result = self.set_duty(&node, duty),
            Order::SwitchBalancer(is_on) => self.switches.balancer = is_on,
            Order::SwitchSplits(is_on) => self.switches.splits = is_on,
        }
        self.procedures.finish(id, result);
        // What the balancer decided before this order may go against it.
        self.goals_version += 1;
    }

    /// The member at this address.
    pub fn member_at(&self, address: &Address) -> Result<NodeId> {
        let mut members = self.nodes.iter().filter(|(_, node)| node.state.is_member());
        match members.find(|(_, node)| node.name.address == *address) {
            Some((id, _)) => Ok(*id),
            None => refuse(format!("no member of the cluster is at {address}")),
        }
    }

    fn set_duty(&mut self, address: &Address, duty: Duty) -> Result<()> {
        let id = self.member_at(address)?;
        let staying = self.serving_members().filter(|other| *other != id).count();
        if duty != Duty::Serving && staying < REPLICAS {
            return refuse(format!(
                "without {address} there would be {staying} nodes for {REPLICAS} replicas; add a node first"
            ));
        }
        self.nodes.get_mut(&id).expect("it was just found").duty = duty;
        Ok(())
    }

    fn move_region(&mut self, region: &RegionInfo, to: Option<&Address>) -> Result<()> {
        let RegionInfo { table: name, range, id } = region;
        let table = self.require_table(name)?;
        let Some(record) = table.regions.get(&range.start).filter(|it| it.info.id == *id) else {
            return Err(Error::UnknownRegion(format!("{name},{},{id}", Printable(&range.start))));
        };
        if matches!(table.phase, Phase::Creating(_)) {
            return refuse(format!("table {name} is still being created"));
        }
        let can_take = |id: &NodeId| {
            self.nodes[id].state == NodeState::Live && self.nodes[id].duty == Duty::Serving
        };
        let mut replicas = record.replicas();
        let leader = match to {
            Some(address) => Some(self.member_at(address)?).filter(can_take),
            None => {
                let others = replicas.iter().copied().chain(self.serving_members());
                others.filter(|it| *it != record.leader).find(can_take)
            }
        };
        let Some(leader) = leader else {
            return refuse(
                "a region can move only to a live node that is not being drained".into(),
            );
        };
        if !replicas.contains(&leader) {
            if replicas.len() >= REPLICAS {
                let worst =
                    |id: &NodeId| (self.nodes[id].state, !can_take(id), *id == record.leader);
                let leaving = replicas.iter().copied().max_by_key(worst);
                replicas.retain(|it| Some(*it) != leaving);
            }
            replicas.push(leader);
        }
        let goals = vec![(record.key(), Some(Goal { replicas, leader: Some(leader) }))];
        self.set_goals(self.goals_version, goals);
        Ok(())
    }
}
