//! The regions that a node hosts.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use basaltdb_model::{Error, Printable, RegionInfo, Result, ServerName, TableSchema};
use basaltdb_replication::{Fault, GroupId, Machine, Members, NodeId, Replicator};
use basaltdb_runtime::time::Clock;
use basaltdb_store::{Engine, Image};
use parking_lot::RwLock;
use tokio::sync::Notify;

use crate::Region;
use crate::digest::Marks;
use crate::machine::{self, RegionMachine};

#[derive(Debug, Clone)]
pub struct RegionOptions {
    /// A region splits once it is larger, unless its table sets `MAX_FILESIZE`.
    pub region_bytes_max: u64,
    /// How long after a region loses its leader requests are held instead of turned away.
    pub election_wait: Duration,
    /// How long a write waits for flushes and compactions before it is refused as busy.
    pub backlog_wait: Duration,
    pub scanner_lease: Duration,
    /// The mean time between a region's major compactions, unless its table sets another.
    pub major_compaction_period: Duration,
    /// Fewer delete markers than this never start a major compaction.
    pub purge_markers_min: u64,
    /// The least time from a region's last flush, or major compaction, to one that it starts itself.
    pub upkeep_pause: Duration,
    /// The least time from starting one compaction to starting another that nothing waits for.
    pub compaction_pause: Duration,
}

impl Default for RegionOptions {
    fn default() -> Self {
        Self {
            region_bytes_max: 2 << 30,
            election_wait: Duration::from_secs(1),
            backlog_wait: Duration::from_secs(5),
            scanner_lease: Duration::from_secs(60),
            major_compaction_period: Duration::from_hours(7 * 24),
            purge_markers_min: 10_000,
            upkeep_pause: Duration::from_secs(60),
            compaction_pause: Duration::ZERO,
        }
    }
}

/// What every region needs of its node.
pub(crate) struct Context {
    pub options: RegionOptions,
    pub engine: Engine,
    pub replicator: Replicator,
    pub clock: Arc<dyn Clock>,
    /// For telling clients where a region's leader is.
    pub servers: RwLock<BTreeMap<NodeId, ServerName>>,
    /// A region has come, gone, split, or changed leader or state.
    pub changed: Notify,
    /// A region has flushed, or been asked to merge its files.
    pub may_compact: Notify,
    pub marks: Marks,
}

impl Context {
    /// For the flushed memstores that slow readers keep in memory.
    pub fn pinned_bytes_max(&self) -> usize {
        self.replicator.options().memstore_bytes_max / 4
    }
}

/// Cheap to clone.
#[derive(Clone)]
pub struct RegionServer {
    context: Arc<Context>,
    directory: Arc<RwLock<Directory>>,
}

#[derive(Default)]
struct Directory {
    by_group: BTreeMap<GroupId, Arc<Region>>,
    /// By encoded name.
    by_name: HashMap<Vec<u8>, Target>,
}

/// A region as a request named it. It refuses everything once the region has split.
#[derive(Clone)]
pub struct Target {
    pub(crate) region: Arc<Region>,
    pub(crate) epoch: u64,
}

impl RegionServer {
    pub fn new(
        engine: Engine,
        replicator: Replicator,
        clock: Arc<dyn Clock>,
        options: RegionOptions,
    ) -> Self {
        let (servers, changed, may_compact, marks) = Default::default();
        let context =
            Context { options, engine, replicator, clock, servers, changed, may_compact, marks };
        Self { context: Arc::new(context), directory: Arc::default() }
    }

    pub(crate) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub fn open_machine(&self, group: GroupId, image: Image) -> Result<Box<dyn Machine>, Fault> {
        Ok(Box::new(RegionMachine::open(self.clone(), group, image)?))
    }

    /// Starts this node's replica of a region of a new table, unless it has one or had one.
    pub fn create(
        &self,
        group: GroupId,
        members: Members,
        info: RegionInfo,
        schema: Arc<TableSchema>,
    ) {
        self.context.replicator.create(group, members, machine::first_image(info, schema));
    }

    /// Finds a region by its encoded name.
    pub fn target(&self, name: &[u8]) -> Result<Target> {
        let unknown = || {
            Error::NotServing(format!(
                "region {} is not on this server",
                Printable(&name[..name.len().min(1024)])
            ))
        };
        self.directory.read().by_name.get(name).cloned().ok_or_else(unknown)
    }

    pub fn region(&self, group: GroupId) -> Option<Arc<Region>> {
        self.directory.read().by_group.get(&group).cloned()
    }

    pub fn regions(&self) -> Vec<Arc<Region>> {
        self.directory.read().by_group.values().cloned().collect()
    }

    pub fn set_servers(&self, servers: BTreeMap<NodeId, ServerName>) {
        *self.context.servers.write() = servers;
    }

    /// Ends when a region has changed since the last call. There must be only one caller.
    pub async fn changed(&self) {
        self.context.changed.notified().await;
    }

    pub(crate) fn register(&self, region: &Arc<Region>) {
        let descriptor = region.descriptor();
        let target = Target { region: region.clone(), epoch: descriptor.epoch };
        let mut directory = self.directory.write();
        directory.by_group.insert(region.group, region.clone());
        directory.by_name.insert(descriptor.info.encoded_name().into(), target);
        self.context.changed.notify_one();
    }

    pub(crate) fn unregister(&self, region: &Arc<Region>) {
        let name = region.descriptor().info.encoded_name().into_bytes();
        let mut directory = self.directory.write();
        // A machine that was opened and never activated shares its group with the one that was.
        if directory.by_group.get(&region.group).is_some_and(|held| Arc::ptr_eq(held, region)) {
            directory.by_group.remove(&region.group);
        }
        if directory.by_name.get(&name).is_some_and(|held| Arc::ptr_eq(&held.region, region)) {
            directory.by_name.remove(&name);
        }
    }
}
