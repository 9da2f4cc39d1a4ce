//! HBase's calls that move regions, drain servers and set switches. Servers are known by address.

use std::collections::{BTreeMap, BTreeSet};

use basaltdb_master::{Catalog, Duty, NodeState, Order, RegionRecord};
use basaltdb_model::{Address, Error, RegionInfo, Result};
use basaltdb_runtime::time::{self, Duration};
use basaltdb_wire::{PlacementCall, RegionName, Reply, Switch};

use super::Service;

/// Less than clients wait for one reply. They then ask again, which changes nothing.
const MOVE_WAIT: Duration = Duration::from_secs(8);

pub fn is_on(catalog: &Catalog, switch: Switch) -> bool {
    match switch {
        Switch::Splits => catalog.switches().splits,
        Switch::Balancer => catalog.switches().balancer,
        Switch::Merges | Switch::Normalizer | Switch::Maintenance => false,
    }
}

fn order_for(switch: Switch, is_on: bool) -> Result<Order> {
    let name = match switch {
        Switch::Splits => return Ok(Order::SwitchSplits(is_on)),
        Switch::Balancer => return Ok(Order::SwitchBalancer(is_on)),
        Switch::Merges => "merges",
        Switch::Normalizer => "the normalizer",
        Switch::Maintenance => "maintenance mode",
    };
    Err(Error::Unsupported(format!("switching {name} on")))
}

/// The regions that exist, of those named.
fn find_regions<'a>(catalog: &'a Catalog, names: &[RegionName]) -> Vec<&'a RegionRecord> {
    let names: BTreeSet<_> = names.iter().map(RegionName::encoded).collect();
    let is_named = |record: &&RegionRecord| names.contains(record.info.encoded_name().as_bytes());
    catalog.regions().filter(is_named).take(names.len()).collect()
}

/// What has become of a region: after a split, its left daughter.
fn successor<'a>(catalog: &'a Catalog, region: &RegionInfo) -> Option<&'a RegionRecord> {
    catalog.table(&region.table)?.regions.get(&region.range.start)
}

impl Service {
    pub(super) async fn place(&self, call: PlacementCall) -> Result<Reply> {
        let catalog = self.coordinator.current_catalog().await?;
        match call {
            PlacementCall::Move { region, to } => {
                self.move_region(&catalog, region, to.map(|server| server.address)).await?
            }
            // The balancer is always running, unless it is off.
            PlacementCall::Balance => {
                let count = catalog.regions().filter(|region| !region.is_at_rest()).count();
                return Ok(Reply::Balanced(catalog.switches().balancer.then_some(count as u32)));
            }
            PlacementCall::Drain(servers) => {
                let member = |address| Ok((catalog.member_at(&address)?, address));
                let members = servers.into_iter().map(|server| member(server.address));
                for (id, node) in members.collect::<Result<BTreeMap<_, _>>>()? {
                    // One that is leaving goes on with that.
                    if catalog.nodes()[&id].duty == Duty::Serving {
                        self.set_duty(node, Duty::Draining).await?;
                    }
                }
            }
            PlacementCall::Drained => {
                let members = catalog.nodes().values().filter(|node| node.state.is_member());
                let drained = members.filter(|node| node.duty != Duty::Serving);
                return Ok(Reply::Servers(drained.map(|node| node.name.clone()).collect()));
            }
            PlacementCall::Restore { server, regions } => {
                self.set_duty(server.address.clone(), Duty::Serving).await?;
                for record in find_regions(&catalog, &regions) {
                    let (region, to) = (record.info.clone(), Some(server.address.clone()));
                    self.coordinator.order(Order::Move { region, to }).await?;
                }
            }
        }
        Ok(Reply::Done)
    }

    pub(super) async fn set_duty(&self, node: Address, duty: Duty) -> Result<()> {
        self.coordinator.order(Order::SetDuty { node, duty }).await
    }

    async fn move_region(
        &self,
        catalog: &Catalog,
        name: RegionName,
        to: Option<Address>,
    ) -> Result<()> {
        let target = to.as_ref().map(|address| catalog.member_at(address)).transpose()?;
        // Every node serves these already.
        if name.is_system() {
            return Ok(());
        }
        let unknown = || Error::UnknownRegion(name.to_string());
        let record =
            find_regions(catalog, std::slice::from_ref(&name)).pop().ok_or_else(unknown)?;
        let (region, from) = (&record.info, record.leader);
        let mut others = catalog.nodes().iter().filter(|(id, _)| **id != from);
        // As in HBase, it stays if there is nowhere to go.
        if to.is_none()
            && !others.any(|(_, it)| it.state == NodeState::Live && it.duty == Duty::Serving)
        {
            return Ok(());
        }
        self.coordinator.order(Order::Move { region: region.clone(), to }).await?;
        let is_there = |it: &RegionRecord| target.map_or(it.leader != from, |to| it.leader == to);
        let ended = self.coordinator.wait_for(|catalog| {
            successor(catalog, region).is_none_or(|it| is_there(it) || it.goal.is_none())
        });
        let unfinished = |why: &str| Error::OutcomeUnknown(format!("region {name} {why}"));
        let catalog =
            time::timeout(MOVE_WAIT, ended).await.map_err(|_| unfinished("is still moving"))?;
        match is_there(successor(&catalog, region).ok_or_else(unknown)?) {
            true => Ok(()),
            false => Err(unfinished("did not move, since its destination is not fit to take it")),
        }
    }

    /// A switch that cannot change may still be set to the value that it has, as scripts do.
    pub(super) async fn set_switches(&self, switches: &[Switch], value: bool) -> Result<Reply> {
        let catalog = self.coordinator.current_catalog().await?;
        let changing = switches.iter().filter(|switch| is_on(&catalog, **switch) != value);
        let mut orders = changing.map(|it| order_for(*it, value)).collect::<Result<Vec<_>>>()?;
        orders.dedup();
        for order in orders {
            self.coordinator.order(order).await?;
        }
        Ok(Reply::Flags(switches.iter().map(|switch| is_on(&catalog, *switch)).collect()))
    }
}
