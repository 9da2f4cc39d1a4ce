//! One replica of a region, as request handlers and the machine share it.

use std::sync::Arc;

use basaltdb_model::{Error, RegionInfo, Result, TableSchema};
use basaltdb_replication::{GroupId, Leadership, NodeId};
use basaltdb_runtime::probe;
use basaltdb_runtime::time::{self, Instant};
use basaltdb_store::{Store, StoreError};
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};
use tokio::sync::Notify;

use crate::load::RequestCounts;
use crate::nonces::Sessions;
use crate::server::Context;
use crate::write::Reign;

/// The replicated facts about a region that the catalog follows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Descriptor {
    pub info: RegionInfo,
    /// How many times this group has split.
    pub epoch: u64,
    /// The group born of its last split, as it was born.
    pub last_daughter: Option<(GroupId, RegionInfo)>,
    /// The last of its table's changes of state or schema to have reached it.
    pub table_version: u64,
    pub is_enabled: bool,
}

/// What a leader tells the master.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegionReport {
    pub group: GroupId,
    pub descriptor: Descriptor,
    pub leader: NodeId,
    pub term: u64,
}

pub struct Region {
    pub(crate) group: GroupId,
    pub(crate) context: Arc<Context>,
    /// Only the machine changes these two.
    pub(crate) current: RwLock<Current>,
    pub(crate) sessions: Mutex<Sessions>,
    pub(crate) leadership_changed: Notify,
    pub(crate) counts: RequestCounts,
    /// Writes line up here while the region is backlogged, so that only the first keeps looking.
    pub(crate) backlog_line: tokio::sync::Mutex<()>,
    /// Held while evaluating, so the order of evaluation is the order of the log.
    pub(crate) reign: tokio::sync::Mutex<Option<Reign>>,
}

/// Read together, so that a store is never paired with another's bounds or schema.
pub(crate) struct Current {
    pub descriptor: Arc<Descriptor>,
    pub schema: Arc<TableSchema>,
    pub is_read_only: bool,
    pub store: Arc<Store>,
    pub leadership: Leadership,
    pub leaderless_since: Instant,
}

impl Current {
    /// Whether a request that named the region as of `epoch` may be served.
    pub fn admit(&self, epoch: u64) -> Result<()> {
        let Descriptor { info, is_enabled, .. } = &*self.descriptor;
        if epoch != self.descriptor.epoch {
            probe::reached!("request overtaken by a split");
            return Err(Error::NotServing(format!("the region of table {} has split", info.table)));
        }
        if *is_enabled { Ok(()) } else { Err(Error::TableNotEnabled(info.table.to_string())) }
    }
}

impl Descriptor {
    pub(crate) fn require_row(&self, row: &[u8]) -> Result<()> {
        if self.info.range.contains(row) {
            return Ok(());
        }
        Err(Error::NotServing(format!("the row is outside region {}", self.info.encoded_name())))
    }
}

pub(crate) fn storage_error(error: StoreError) -> Error {
    match error {
        StoreError::Filter(error) | StoreError::Stopped(error) => error,
        StoreError::RowTooLarge { .. } => Error::InvalidArgument(error.to_string()),
        _ => {
            tracing::error!(%error, "a read failed");
            Error::Storage(error.to_string())
        }
    }
}

impl Region {
    pub fn group(&self) -> GroupId {
        self.group
    }

    pub fn descriptor(&self) -> Arc<Descriptor> {
        self.current.read().descriptor.clone()
    }

    pub fn leadership(&self) -> Leadership {
        self.current.read().leadership
    }

    pub fn schema(&self) -> Arc<TableSchema> {
        self.current.read().schema.clone()
    }

    pub(crate) fn store(&self) -> Arc<Store> {
        self.current.read().store.clone()
    }

    /// An estimate of the region's size, in files and in memory.
    pub fn byte_count(&self) -> u64 {
        self.store().stored_bytes()
    }

    /// The report to make, if this replica leads.
    pub fn report(&self) -> Option<RegionReport> {
        let current = self.current.read();
        current.leadership.is_serving.then(|| RegionReport {
            group: self.group,
            descriptor: (*current.descriptor).clone(),
            leader: self.context.replicator.local().id,
            term: current.leadership.term,
        })
    }

    /// Ends once this replica serves, or says who does. A request is held through a short election,
    /// since a client that is turned away sleeps for longer than most elections take.
    pub(crate) async fn serving(&self) -> Result<Leadership> {
        let leadership = self.leadership();
        if leadership.is_serving {
            return Ok(leadership);
        }
        loop {
            let changed = self.leadership_changed.notified();
            let (leadership, since) = {
                let current = self.current.read();
                (current.leadership, current.leaderless_since)
            };
            if leadership.is_serving {
                return Ok(leadership);
            }
            let is_led_elsewhere =
                leadership.leader.is_some_and(|it| it != self.context.replicator.local().id);
            let deadline = since + self.context.options.election_wait;
            if is_led_elsewhere || time::timeout_at(deadline, changed).await.is_err() {
                return Err(self.redirect());
            }
        }
    }

    /// The error for a request that this replica turned out not to lead.
    pub(crate) fn redirect(&self) -> Error {
        let Leadership { leader, term, .. } = self.leadership();
        let other = leader.filter(|leader| *leader != self.context.replicator.local().id);
        match other.and_then(|leader| self.context.servers.read().get(&leader).cloned()) {
            Some(server) => Error::Moved { server, term },
            None => Error::NotServing(format!(
                "region {} is electing a leader",
                self.descriptor().info.encoded_name()
            )),
        }
    }
}
