//! The balancer, on catalogs whose regions meet every goal at once.

use basaltdb_model::{Address, FamilySchema, Procedure, ServerName, TableSchema};
use basaltdb_region::{Descriptor, RegionReport};
use basaltdb_replication::Members;

use super::*;
use crate::catalog::Command;
use crate::{NodeState, Order, Weight};

#[derive(Default)]
struct Model {
    catalog: Catalog,
    standings: BTreeMap<NodeId, Standing>,
}

impl Model {
    fn new(node_count: u32, rack_count: u32) -> Self {
        let mut model = Self { catalog: Catalog::founded_by(&[]), ..Self::default() };
        model.add_nodes(node_count, rack_count);
        model
    }

    fn add_nodes(&mut self, count: u32, rack_count: u32) {
        for _ in 0..count {
            let id = self.standings.len() as u32 + 1;
            let address = Address { host: "host".into(), port: id as u16 };
            let (name, rack) = (ServerName { address, start_code: 1 }, id.checked_rem(rack_count));
            let rack = rack.map(|rack| rack.to_string());
            self.catalog.apply(Command::Register { token: id.into(), name, rack });
            self.standings.insert(NodeId(id), Standing::Settled);
        }
    }

    fn create(&mut self, region_count: u16) {
        let number = self.catalog.tables().count();
        let schema =
            TableSchema::new(format!("t{number}").parse().unwrap(), [FamilySchema::new("f")]);
        let split_keys = (1..region_count).map(|key| key.to_be_bytes().to_vec().into()).collect();
        let procedure = Procedure::CreateTable { schema, split_keys };
        self.catalog.apply(Command::Begin { nonce: number as u128, procedure, now_ms: 1 });
        let reports = self.catalog.regions().map(|region| report(region, region.leader)).collect();
        self.catalog.apply(Command::Reports(reports));
    }

    /// Runs the balancer until it is still. Returns how many replicas it made.
    fn settle(&mut self) -> usize {
        let mut made = 0;
        for _ in 0..1000 {
            let (version, goals) =
                (self.catalog.goals_version(), plan(&self.catalog, &self.standings));
            if goals.is_empty() {
                return made;
            }
            self.catalog.apply(Command::SetGoals { version, goals });
            let (mut commands, mut reports) = (Vec::new(), Vec::new());
            for region in self.catalog.regions() {
                let Some(Goal { replicas, leader }) = region.goal.clone() else { continue };
                made += replicas.iter().filter(|node| region.members.on(**node).is_none()).count();
                let staying = Some(region.leader).filter(|leader| replicas.contains(leader));
                let report = report(region, leader.or(staying).unwrap_or(replicas[0]));
                let members =
                    Members { version: region.members.version + 1, ..Members::voters_on(replicas) };
                commands.push(Command::SetMembers { report: report.clone(), members });
                reports.push(report);
            }
            commands
                .into_iter()
                .chain([Command::Reports(reports)])
                .for_each(|it| self.catalog.apply(it));
        }
        panic!("the balancer does not come to rest");
    }

    /// The least and the most that a settled node has.
    fn spread(&self, amount: impl Fn(&RegionRecord, NodeId) -> usize) -> (usize, usize) {
        let nodes = self.standings.iter().filter(|it| *it.1 == Standing::Settled);
        let amounts: Vec<usize> = nodes
            .map(|(node, _)| self.catalog.regions().map(|it| amount(it, *node)).sum())
            .collect();
        (*amounts.iter().min().unwrap(), *amounts.iter().max().unwrap())
    }

    fn replicas(&self) -> (usize, usize) {
        self.spread(|region, node| region.members.has_voter_on(node).into())
    }

    fn leaders(&self) -> (usize, usize) {
        self.spread(|region, node| (region.leader == node).into())
    }

    fn most_in_a_rack(&self) -> usize {
        let layout = Layout::of(&self.catalog);
        let most =
            |nodes: Vec<NodeId>| nodes.iter().map(|node| layout.rack_mates(*node, &nodes)).max();
        1 + self.catalog.regions().filter_map(|region| most(region.replicas())).max().unwrap()
    }
}

fn report(region: &RegionRecord, leader: NodeId) -> RegionReport {
    let info = region.info.clone();
    let descriptor =
        Descriptor { info, epoch: 0, last_daughter: None, table_version: 0, is_enabled: true };
    RegionReport { group: region.group, descriptor, leader, term: region.term + 1 }
}

#[test]
fn a_new_table_is_even_and_avoids_dead_nodes_unless_it_needs_them() {
    let mut model = Model::new(6, 0);
    model.catalog.apply(Command::SetLive { node: NodeId(6), is_live: false });
    model.standings.insert(NodeId(6), Standing::Ailing);
    model.create(20);
    assert_eq!((model.replicas(), model.leaders(), model.settle()), ((12, 12), (4, 4), 0));

    let mut catalog = Model::new(3, 0).catalog;
    catalog.apply(Command::SetLive { node: NodeId(1), is_live: false });
    assert_eq!(place(&catalog, 1), [[2, 3, 1].map(NodeId)]);
    let name = catalog.nodes()[&NodeId(1)].name.clone();
    catalog.apply(Command::Register { token: 77, name, rack: None });
    assert_eq!(place(&catalog, 1), [[2, 3, 4].map(NodeId)]);
}

#[test]
fn a_growing_cluster_ends_even_and_copies_little_more_than_it_must() {
    let mut model = Model::new(1, 0);
    [100, 7, 1, 12].into_iter().for_each(|region_count| model.create(region_count));
    model.add_nodes(2, 0);
    assert_eq!((model.settle(), model.replicas(), model.leaders()), (240, (120, 120), (40, 40)));
    model.add_nodes(2, 0);
    let made = model.settle();
    assert!((144..160).contains(&made), "{made}");
    assert_eq!((model.replicas(), model.leaders()), ((72, 72), (24, 24)));
    assert!(model.catalog.is_balanced());
}

#[test]
fn large_regions_and_hot_leaders_spread_out() {
    let mut model = Model::new(6, 0);
    model.create(60);
    let of_one = model.catalog.regions().filter(|region| region.leader == NodeId(1));
    let weights = of_one.take(6).map(|it| (it.key(), Weight { size: 3, load: 2 })).collect();
    model.catalog.apply(Command::SetWeights(weights));
    model.settle();
    let large = model.spread(|it, node| (it.weight.size > 0 && it.involves(node)).into());
    let hot = model.spread(|it, node| (it.weight.load > 0 && it.leader == node).into());
    assert_eq!((large, model.replicas()), ((3, 3), (30, 30)));
    assert!(hot.1 <= 2, "{hot:?}");
}

#[test]
fn a_lost_rack_is_rebuilt_in_the_others_even_with_the_balancer_off() {
    let mut model = Model::new(100, 5);
    model.create(10_000);
    assert_eq!((model.most_in_a_rack(), model.replicas()), (1, (300, 300)));
    model.catalog.apply(Command::Order { nonce: 9, order: Order::SwitchBalancer(false) });
    model.standings.extend((5..=100).step_by(5).map(|id| (NodeId(id), Standing::Vacating)));
    assert_eq!((model.settle(), model.most_in_a_rack()), (6000, 1));
    assert!(model.catalog.is_unused(NodeId(5)));

    model.catalog.apply(Command::Order { nonce: 10, order: Order::SwitchBalancer(true) });
    model.settle();
    let (replicas, leaders) = (model.replicas(), model.leaders());
    assert!(replicas.1 - replicas.0 <= 2 && leaders.1 - leaders.0 <= 4, "{replicas:?} {leaders:?}");
    assert_eq!(model.most_in_a_rack(), 1);
}

#[test]
fn replicas_leave_a_shared_rack_once_there_is_another() {
    let mut model = Model::new(4, 2);
    model.create(12);
    assert_eq!((model.settle(), model.most_in_a_rack()), (0, 2));
    model.add_nodes(1, 3);
    assert_eq!((model.settle() >= 12, model.most_in_a_rack()), (true, 1));
}

#[test]
fn a_goal_on_a_node_in_trouble_gives_way_to_another() {
    let mut model = Model::new(3, 0);
    model.create(1);
    model.add_nodes(2, 0);
    model.standings.insert(NodeId(1), Standing::Vacating);
    let goals = plan(&model.catalog, &model.standings);
    let stale = Command::SetGoals { version: 0, goals };
    model.catalog.apply(stale.clone());
    assert!(!model.catalog.is_unused(NodeId(4)));
    model.standings.insert(NodeId(4), Standing::Ailing);
    model.settle();
    model.catalog.apply(stale);
    let region = model.catalog.regions().next().unwrap();
    assert!(region.is_at_rest() && region.replicas() == [2, 3, 5].map(NodeId), "{region:?}");
}

#[test]
fn a_wiped_node_is_replaced_before_a_drained_one() {
    let mut model = Model::new(3, 0);
    model.create(1);
    let name = model.catalog.nodes()[&NodeId(2)].name.clone();
    model.catalog.apply(Command::Register { token: 4, name, rack: None });
    let standings = [Standing::Vacating, Standing::Ailing, Standing::Settled, Standing::Fresh];
    model.standings = (1..).map(NodeId).zip(standings).collect();
    assert_eq!(model.catalog.nodes()[&NodeId(2)].state, NodeState::Replaced);
    assert_eq!(model.settle(), 0);

    model.standings.insert(NodeId(2), Standing::Vacating);
    assert_eq!(model.settle(), 1);
    assert_eq!(model.catalog.regions().next().unwrap().replicas(), [1, 3, 4].map(NodeId));
}
