//! The cluster's members, namespaces, tables and procedures, as a deterministic state machine.
//!
//! Commands are sent without acknowledgement and repeated until their effect shows, so each is
//! harmless when it comes late or twice.

mod activity;
mod changes;
mod goals;
mod namespaces;
mod nodes;
mod orders;
mod procedures;
mod tables;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use basaltdb_model::{Namespace, Procedure, ServerName, TableName};
use basaltdb_region::RegionReport;
use basaltdb_replication::{Members, NodeId};
pub use goals::{Goal, RegionKey, Weight};
pub(crate) use nodes::REPLICAS;
pub use nodes::{Duty, Founder, NodeRecord, NodeState};
pub use orders::{Order, Switches};
use procedures::Procedures;
pub use procedures::{ProcedureId, ProcedureState};
use serde::{Deserialize, Serialize};
pub use tables::{Phase, RegionRecord, SplitRequest, Table};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Catalog {
    nodes: BTreeMap<NodeId, NodeRecord>,
    namespaces: BTreeMap<String, Arc<Namespace>>,
    tables: BTreeMap<TableName, Arc<Table>>,
    /// Tables are numbered from 1, and a number is never reused.
    last_table_id: u64,
    /// The highest region id so far. A recreated table's regions must have new names.
    last_region_id: u64,
    procedures: Procedures,
    switches: Switches,
    /// Counts the changes of goals, so that a late one is void.
    goals_version: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Command {
    /// A data folder, known by its token, is served under this name.
    Register {
        token: u128,
        name: ServerName,
        rack: Option<String>,
    },
    SetLive {
        node: NodeId,
        is_live: bool,
    },
    /// Gives up on a node that is still replaced.
    Retire(NodeId),
    /// Gives up on a node whose own folder says that it is no more.
    Disown(NodeId),
    /// Starts a procedure, unless one with this nonce has been started.
    Begin {
        nonce: u128,
        procedure: Procedure,
        now_ms: u64,
    },
    Reports(Vec<RegionReport>),
    /// A region's members, as of the report's epoch or before.
    SetMembers {
        report: RegionReport,
        members: Members,
    },
    SetWeights(Vec<(RegionKey, Weight)>),
    /// The balancer's decisions. They are void unless the goals are still at `version`.
    SetGoals {
        version: u64,
        goals: Vec<(RegionKey, Option<Goal>)>,
    },
    /// Retires a node if it is still leaving, and nothing counts on it.
    Release(NodeId),
    /// Carries out an order, unless one with this nonce has been.
    Order {
        nonce: u128,
        order: Order,
    },
    /// The region has too few rows to be split without a key.
    CannotSplit {
        table: TableName,
        procedure: ProcedureId,
    },
}

impl Catalog {
    pub(crate) fn apply(&mut self, command: Command) {
        match command {
            Command::Register { token, name, rack } => self.register(token, name, rack),
            Command::SetLive { node, is_live } => self.set_live(node, is_live),
            Command::Begin { nonce, procedure, now_ms } => self.begin(nonce, procedure, now_ms),
            Command::Retire(node) => self.retire(node, NodeState::Replaced),
            Command::Disown(node) => self.retire(node, NodeState::Live),
            Command::SetMembers { report, members } => self.set_members(&report, members),
            Command::SetWeights(weights) => self.set_weights(weights),
            Command::SetGoals { version, goals } => self.set_goals(version, goals),
            Command::Release(node) => self.release(node),
            Command::Order { nonce, order } => self.obey(nonce, order),
            Command::Reports(reports) => self.take_reports(reports),
            Command::CannotSplit { table, procedure } => self.refuse_split(&table, procedure),
        }
    }

    pub fn nodes(&self) -> &BTreeMap<NodeId, NodeRecord> {
        &self.nodes
    }

    pub fn tables(&self) -> impl Iterator<Item = &Arc<Table>> {
        self.tables.values()
    }

    pub fn table(&self, name: &TableName) -> Option<&Arc<Table>> {
        self.tables.get(name)
    }

    pub(crate) fn last_table_id(&self) -> u64 {
        self.last_table_id
    }
}
