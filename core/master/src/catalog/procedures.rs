//! Procedures, the order in which they run, and their results, which outlive any master.
//!
//! A table undergoes one change at a time and the others wait, so no region misses a version.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use basaltdb_model::{Error, Procedure, Result, TableName};
use basaltdb_runtime::probe;
use serde::{Deserialize, Serialize};

use super::Catalog;

/// Results that are kept, at least, for clients to ask about and retries to find.
const RESULTS_KEPT: usize = 10_000;
/// For each table.
const WAITING_MAX: usize = 100;

pub type ProcedureId = u64;

/// How far a procedure got when its turn came.
pub(super) enum Begun {
    Finished,
    /// Reports from regions will end it.
    Running,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Waiting {
    id: ProcedureId,
    procedure: Arc<Procedure>,
    now_ms: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProcedureState {
    Running,
    Finished(Result<()>),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Procedures {
    last_id: ProcedureId,
    by_id: BTreeMap<ProcedureId, (u128, ProcedureState)>,
    by_nonce: BTreeMap<u128, ProcedureId>,
    /// Only a table that is changing has an entry.
    waiting: BTreeMap<TableName, VecDeque<Waiting>>,
}

impl Procedures {
    pub(super) fn start(&mut self, nonce: u128) -> ProcedureId {
        let oldest = self.by_id.iter().find(|(_, (_, state))| *state != ProcedureState::Running);
        if let Some((&id, &(nonce, _))) = oldest.filter(|_| self.by_id.len() >= RESULTS_KEPT) {
            self.by_id.remove(&id);
            self.by_nonce.remove(&nonce);
        }
        self.last_id += 1;
        self.by_id.insert(self.last_id, (nonce, ProcedureState::Running));
        self.by_nonce.insert(nonce, self.last_id);
        self.last_id
    }

    pub(super) fn finish(&mut self, id: ProcedureId, result: Result<()>) {
        let (_, state) = self.by_id.get_mut(&id).expect("a running procedure is never forgotten");
        assert_eq!(
            std::mem::replace(state, ProcedureState::Finished(result)),
            ProcedureState::Running
        );
    }
}

impl Catalog {
    pub fn procedure(&self, id: ProcedureId) -> Option<&ProcedureState> {
        self.procedures.by_id.get(&id).map(|(_, state)| state)
    }

    pub fn procedure_with_nonce(&self, nonce: u128) -> Option<ProcedureId> {
        self.procedures.by_nonce.get(&nonce).copied()
    }

    /// The procedures that wait for a table's current change to end.
    pub(super) fn waiting_for(&self, name: &TableName) -> impl Iterator<Item = &Procedure> {
        self.procedures.waiting.get(name).into_iter().flatten().map(|it| &*it.procedure)
    }

    fn is_changing(&self, name: &TableName) -> bool {
        self.table(name).is_some_and(|table| table.phase.procedure().is_some())
    }

    pub(super) fn begin(&mut self, nonce: u128, procedure: Procedure, now_ms: u64) {
        if self.procedure_with_nonce(nonce).is_some() {
            return;
        }
        let id = self.procedures.start(nonce);
        // A split is only a wish, which regions take up between changes.
        let can_wait =
            !matches!(procedure, Procedure::SplitRegion { .. } | Procedure::CreateTable { .. });
        let Some(name) =
            procedure.table().filter(|name| can_wait && self.is_changing(name)).cloned()
        else {
            return self.run(id, procedure, now_ms);
        };
        let queue = self.procedures.waiting.entry(name.clone()).or_default();
        if queue.len() >= WAITING_MAX {
            let reason = format!("table {name} already has {WAITING_MAX} changes waiting");
            return self.procedures.finish(id, Err(Error::InvalidArgument(reason)));
        }
        probe::reached!("procedure waited for another");
        queue.push_back(Waiting { id, procedure: procedure.into(), now_ms });
    }

    /// Runs the procedures that wait for a table, until one of them keeps it busy.
    pub(super) fn resume_waiting(&mut self, name: &TableName) {
        let Some(mut queue) = self.procedures.waiting.remove(name) else { return };
        while let Some(next) = queue.pop_front_if(|_| !self.is_changing(name)) {
            self.run(next.id, Arc::unwrap_or_clone(next.procedure), next.now_ms);
        }
        if !queue.is_empty() {
            self.procedures.waiting.insert(name.clone(), queue);
        }
    }

    fn run(&mut self, id: ProcedureId, procedure: Procedure, now_ms: u64) {
        let begun = match procedure {
            Procedure::CreateTable { schema, split_keys } => {
                self.create_table(id, schema.into(), split_keys, now_ms)
            }
            Procedure::DisableTable(name) => self.switch_table(id, &name, false),
            Procedure::EnableTable(name) => self.switch_table(id, &name, true),
            Procedure::DeleteTable(name) => self.remove_table(&name).map(|_| Begun::Finished),
            Procedure::TruncateTable { table, keeps_splits } => {
                self.truncate_table(id, &table, keeps_splits, now_ms)
            }
            Procedure::AlterTable { table, change } => self.alter_table(id, &table, change),
            Procedure::FlushTable { table, families } => self.flush_table(id, &table, &families),
            Procedure::SplitRegion { region, key } => self.request_split(id, &region, key),
            Procedure::CreateNamespace(namespace) => self.create_namespace(namespace),
            Procedure::ModifyNamespace(namespace) => self.modify_namespace(namespace),
            Procedure::DeleteNamespace(name) => self.delete_namespace(&name),
        };
        if !matches!(begun, Ok(Begun::Running)) {
            self.procedures.finish(id, begun.map(drop));
        }
    }
}
