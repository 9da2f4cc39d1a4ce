//! Decides where replicas and leaders go. All of it is a pure function of the catalog.
//!
//! Nodes are evened out in their count of each *kind* of region, and then in their totals. A kind is
//! a table and a step of size, for replicas, or of load, for leaders. So even counts mean about even
//! bytes and load, and figures that merely wander move nothing.

mod ledger;
#[cfg(test)]
mod tests;

use std::cmp::{Ordering, Reverse};
use std::collections::BTreeMap;

use basaltdb_replication::NodeId;
use basaltdb_runtime::probe;
use ledger::{Floor, Kind, Ledger};

use crate::catalog::{Phase, REPLICAS, RegionKey};
use crate::standings::{Standing, first_to_go};
use crate::{Catalog, Goal, RegionRecord};

/// What a node may be receiving at once. A light replica counts 1, and each step of size 4 times more.
const INBOUND_MAX: usize = 32;
/// Each interrupts a region for an election.
const HAND_OVERS_MAX: usize = 256;

fn by_size(region: &RegionRecord) -> Kind {
    (region.group.table, region.weight.size)
}

fn by_load(region: &RegionRecord) -> Kind {
    (region.group.table, region.weight.load)
}

struct Layout<'a> {
    catalog: &'a Catalog,
    replicas: Ledger,
    leaders: Ledger,
}

impl<'a> Layout<'a> {
    fn of(catalog: &'a Catalog) -> Self {
        let (mut replicas, mut leaders) = (Ledger::default(), Ledger::default());
        for region in catalog.regions() {
            let goal = region.goal.as_ref();
            let nodes = goal.map_or_else(|| region.replicas(), |goal| goal.replicas.clone());
            nodes.into_iter().for_each(|node| replicas.add(by_size(region), node));
            leaders.add(by_load(region), goal.and_then(|it| it.leader).unwrap_or(region.leader));
        }
        Self { catalog, replicas, leaders }
    }

    /// How many of `others` are in the rack of `node`.
    fn rack_mates(&self, node: NodeId, others: &[NodeId]) -> usize {
        let rack_of = |node: &NodeId| self.catalog.nodes()[node].rack.as_ref();
        let is_mate = |other: &&NodeId| **other != node && rack_of(other) == rack_of(&node);
        rack_of(&node).map_or(0, |_| others.iter().filter(is_mate).count())
    }
}

/// The nodes for each of `count` regions of a new table; the first of each is to lead it.
///
/// A region has fewer than three replicas only if the cluster has fewer members, alive or not.
pub fn place(catalog: &Catalog, count: usize) -> Vec<Vec<NodeId>> {
    const NEW: Kind = (0, 0);
    let mut layout = Layout::of(catalog);
    let mut members: Vec<_> = catalog.serving_members().collect();
    if members.len() < REPLICAS {
        // A node that is being drained is better than none.
        let all = catalog.nodes().iter().filter(|(_, node)| node.state.is_member());
        members = all.map(|(id, _)| *id).collect();
    }
    let state = |node: &NodeId| catalog.nodes()[node].state;
    let choose = |_| {
        let mut chosen = Vec::new();
        while chosen.len() < REPLICAS.min(members.len()) {
            let cost = |node: &NodeId| {
                (state(node), layout.rack_mates(*node, &chosen), layout.replicas.counts(NEW, *node))
            };
            let others = members.iter().copied().filter(|node| !chosen.contains(node));
            let best = others.min_by_key(cost).expect("there are more members");
            layout.replicas.add(NEW, best);
            chosen.push(best);
        }
        chosen.sort_by_key(|node| (state(node), layout.leaders.counts(NEW, *node)));
        layout.leaders.add(NEW, chosen[0]);
        chosen
    };
    (0..count).map(choose).collect()
}

/// The goals to set, and with `None` those to give up.
pub fn plan(
    catalog: &Catalog,
    standings: &BTreeMap<NodeId, Standing>,
) -> Vec<(RegionKey, Option<Goal>)> {
    let mut planner = Planner::new(catalog, standings);
    // While a table is being created, nodes make their replicas from the catalog's list.
    let tables = catalog.tables().filter(|table| !matches!(table.phase, Phase::Creating(_)));
    let mut regions: Vec<_> = tables.flat_map(|table| table.regions.values()).collect();
    regions.retain(|region| !planner.review_goal(region));
    regions.retain(|region| !planner.repair(region));
    if catalog.switches().balancer {
        let floor = planner.layout.replicas.floor(&planner.settled);
        regions.retain(|region| !planner.spread_replicas(region, &floor));
        regions.retain(|region| !planner.spread_leaders(region));
    }
    planner.goals
}

/// Each step returns whether the region is now taken care of.
struct Planner<'a> {
    layout: Layout<'a>,
    standings: &'a BTreeMap<NodeId, Standing>,
    /// Each lists only nodes that can receive more, or could when the plan began.
    sound: Vec<NodeId>,
    settled: Vec<NodeId>,
    inbound: BTreeMap<NodeId, usize>,
    hand_over_count: usize,
    goals: Vec<(RegionKey, Option<Goal>)>,
}

impl<'a> Planner<'a> {
    fn new(catalog: &'a Catalog, standings: &'a BTreeMap<NodeId, Standing>) -> Self {
        let at_best = |worst| standings.iter().filter(move |it| *it.1 <= worst).map(|it| *it.0);
        let mut planner = Self {
            layout: Layout::of(catalog),
            standings,
            sound: at_best(Standing::Fresh).collect(),
            settled: at_best(Standing::Settled).collect(),
            inbound: BTreeMap::new(),
            hand_over_count: 0,
            goals: Vec::new(),
        };
        for region in catalog.regions() {
            region.goal.iter().for_each(|goal| planner.charge(region, goal));
        }
        planner
    }

    fn charge(&mut self, region: &RegionRecord, goal: &Goal) {
        self.hand_over_count += usize::from(goal.leader.is_some());
        for node in goal.replicas.iter().filter(|node| !region.members.has_voter_on(**node)) {
            let inbound = self.inbound.entry(*node).or_default();
            *inbound += 4_usize.pow(region.weight.size.min(3).into());
            if *inbound >= INBOUND_MAX {
                self.sound.retain(|it| it != node);
                self.settled.retain(|it| it != node);
            }
        }
    }

    fn set(&mut self, region: &RegionRecord, goal: Goal) {
        self.charge(region, &goal);
        self.goals.push((region.key(), Some(goal)));
    }

    /// Gives `to` a replica, in place of the one on `from`.
    fn transfer(&mut self, region: &RegionRecord, from: Option<NodeId>, to: NodeId) {
        from.inspect(|from| self.layout.replicas.remove(by_size(region), *from));
        self.layout.replicas.add(by_size(region), to);
        let staying = region.members.voter_nodes().filter(|node| Some(*node) != from);
        self.set(region, Goal { replicas: staying.chain([to]).collect(), leader: None });
    }

    /// Gives up a goal that waits for a node which is in trouble.
    fn review_goal(&mut self, region: &RegionRecord) -> bool {
        let Some(Goal { replicas, leader }) = &region.goal else {
            return !region.members.are_settled();
        };
        let arriving = replicas.iter().filter(|node| !region.members.has_voter_on(**node));
        if arriving.chain(leader).any(|node| !self.standings[node].is_sound()) {
            probe::reached!("goal given up");
            self.goals.push((region.key(), None));
        }
        true
    }

    /// Adds a replica that is lacking, or replaces one whose node is being vacated.
    fn repair(&mut self, region: &RegionRecord) -> bool {
        let mut staying = region.replicas();
        let voters = region.members.voter_nodes();
        let leaving = match first_to_go(self.layout.catalog, self.standings, voters) {
            _ if staying.len() < REPLICAS => None,
            None => return false,
            leaving => leaving,
        };
        staying.retain(|node| Some(*node) != leaving);
        let Layout { replicas, .. } = &self.layout;
        let cost = |it: &NodeId| {
            (self.layout.rack_mates(*it, &staying), replicas.counts(by_size(region), *it))
        };
        let others = self.sound.iter().copied().filter(|node| !staying.contains(node));
        let Some(to) = others.min_by_key(cost) else { return false };
        // A node in a better rack may only be busy, and is worth waiting for.
        let mates = self.layout.rack_mates(to, &staying);
        let is_better = |(node, standing): (&NodeId, &Standing)| {
            standing.is_sound()
                && !staying.contains(node)
                && self.layout.rack_mates(*node, &staying) < mates
        };
        if mates == 0 || !self.standings.iter().any(is_better) {
            self.transfer(region, leaving, to);
        }
        true
    }

    /// Moves a replica to a rack that has fewer of them, or else to a node with less to hold.
    fn spread_replicas(&mut self, region: &RegionRecord, floor: &Floor) -> bool {
        let (mut nodes, kind, layout) = (region.replicas(), by_size(region), &self.layout);
        // A move would put more work on the replicas that are left.
        if nodes.iter().any(|node| !self.standings[node].is_sound()) {
            return false;
        }
        nodes.sort_by_key(|node| Reverse(layout.replicas.counts(kind, *node)));
        let best_move = nodes.iter().find_map(|&from| {
            let mates = layout.rack_mates(from, &nodes);
            if mates == 0 && !floor.is_exceeded_by(&layout.replicas, kind, from) {
                return None;
            }
            let staying: Vec<_> = nodes.iter().copied().filter(|node| *node != from).collect();
            let is_better = |to: &NodeId| match layout.rack_mates(*to, &staying).cmp(&mates) {
                Ordering::Less => true,
                Ordering::Equal => layout.replicas.is_evened_by(kind, from, *to),
                Ordering::Greater => false,
            };
            let others = self.settled.iter().copied().filter(|node| !nodes.contains(node));
            let cost =
                |to: &NodeId| (layout.rack_mates(*to, &staying), layout.replicas.counts(kind, *to));
            Some((from, others.filter(is_better).min_by_key(cost)?))
        });
        let Some((from, to)) = best_move else { return false };
        probe::reached!("balancer moved a replica");
        self.transfer(region, Some(from), to);
        true
    }

    fn spread_leaders(&mut self, region: &RegionRecord) -> bool {
        let (kind, from, leaders) = (by_load(region), region.leader, &mut self.layout.leaders);
        // Otherwise the catalog does not know who leads.
        let is_known = region.term > 0 && self.standings[&from] != Standing::Ailing;
        let is_better = |to: &NodeId| {
            self.standings[to] == Standing::Settled && leaders.is_evened_by(kind, from, *to)
        };
        let better = region.members.voter_nodes().filter(is_better);
        let best = better.min_by_key(|to| leaders.counts(kind, *to));
        let Some(to) = best.filter(|_| is_known && self.hand_over_count < HAND_OVERS_MAX) else {
            return false;
        };
        probe::reached!("balancer moved a leader");
        leaders.remove(kind, from);
        leaders.add(kind, to);
        self.set(region, Goal { replicas: region.replicas(), leader: Some(to) });
        true
    }
}

impl Catalog {
    /// Whether the balancer would leave everything as it is, if every member were sound.
    pub fn is_balanced(&self) -> bool {
        let mut standings: BTreeMap<_, _> =
            self.nodes().keys().map(|id| (*id, Standing::Vacating)).collect();
        standings.extend(self.serving_members().map(|id| (id, Standing::Settled)));
        self.regions().all(RegionRecord::is_at_rest) && plan(self, &standings).is_empty()
    }
}
