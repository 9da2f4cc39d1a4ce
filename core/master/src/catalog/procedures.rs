//! Administrative operations, and their results, which outlive any master.

use std::collections::BTreeMap;

use basaltdb_model::limits::{INITIAL_REGIONS_MAX, ROW_KEY_BYTES_MAX};
use basaltdb_model::{Error, Result, TableName, TableSchema};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Catalog;

/// Results that are kept, at least, for clients to ask about and retries to find.
const RESULTS_KEPT: usize = 10_000;
const SPLIT_KEYS_BYTES_MAX: usize = 16 << 20;

pub type ProcedureId = u64;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum Operation {
    Create {
        schema: TableSchema,
        split_keys: Vec<Bytes>,
    },
    Disable(TableName),
    Enable(TableName),
    Drop(TableName),
    /// Splits the region with this start key and id: at `key`, or else near its middle.
    Split {
        table: TableName,
        start: Bytes,
        region_id: u64,
        key: Option<Bytes>,
    },
}

impl Operation {
    /// Checks all that needs no catalog, before the operation takes up room in the log.
    pub(crate) fn validate(&self) -> Result<()> {
        let invalid = |message: String| Err(Error::InvalidArgument(message));
        let keys = match self {
            Self::Create { schema, split_keys } => {
                schema.validate()?;
                split_keys
            }
            Self::Split { key, .. } => key.as_slice(),
            Self::Disable(_) | Self::Enable(_) | Self::Drop(_) => &[],
        };
        if keys.len() >= INITIAL_REGIONS_MAX
            || keys.iter().map(Bytes::len).sum::<usize>() > SPLIT_KEYS_BYTES_MAX
        {
            return invalid(format!(
                "a table can start with {INITIAL_REGIONS_MAX} regions and {SPLIT_KEYS_BYTES_MAX} bytes of split keys at most"
            ));
        }
        if keys.iter().any(|key| key.is_empty() || key.len() > ROW_KEY_BYTES_MAX) {
            return invalid(format!("a split key must have 1 to {ROW_KEY_BYTES_MAX} bytes"));
        }
        if keys.iter().collect::<std::collections::BTreeSet<_>>().len() < keys.len() {
            return invalid("all split keys must differ".into());
        }
        Ok(())
    }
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
}

impl Procedures {
    fn start(&mut self, nonce: u128) -> ProcedureId {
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

    pub(crate) fn procedure_with_nonce(&self, nonce: u128) -> Option<ProcedureId> {
        self.procedures.by_nonce.get(&nonce).copied()
    }

    pub(super) fn begin(&mut self, nonce: u128, operation: Operation, now_ms: u64) {
        if self.procedure_with_nonce(nonce).is_some() {
            return;
        }
        let id = self.procedures.start(nonce);
        let begun = match operation {
            Operation::Create { schema, split_keys } => {
                self.create_table(id, schema, split_keys, now_ms)
            }
            Operation::Disable(name) => self.switch_table(id, &name, false),
            Operation::Enable(name) => self.switch_table(id, &name, true),
            Operation::Drop(name) => self.drop_table(id, &name),
            Operation::Split { table, start, region_id, key } => {
                self.request_split(id, &table, &start, region_id, key)
            }
        };
        if let Err(error) = begun {
            self.procedures.finish(id, Err(error));
        }
    }
}
