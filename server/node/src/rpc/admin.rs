//! Calls about this node's regions, and the gathering of all nodes' figures.

use std::collections::HashMap;

use basaltdb_master::{CatalogView, RegionRecord};
use basaltdb_model::{ClusterStatus, RegionLoad, RegionStatus, Result, TableName};
use basaltdb_region::CompactionKind;
use basaltdb_runtime::time::Duration;
use basaltdb_wire::{AdminCall, Call, RegionName, Reply, meta};
use bytes::Bytes;
use futures::future::join_all;

use super::Service;

/// How long another node gets to give its figures.
const LOADS_TIMEOUT: Duration = Duration::from_secs(1);

impl Service {
    pub(super) async fn admin(&self, call: AdminCall) -> Result<Reply> {
        Ok(match call {
            AdminCall::Flush { region, family } => {
                let had_data = !region.is_system() && self.flush(&region, family).await?;
                Reply::Flushed { time: self.clock.now_ms(), had_data }
            }
            // A view of the catalog has no files.
            AdminCall::Compact { region, .. } if region.is_system() => Reply::Done,
            AdminCall::Compact { region, is_major, family } => {
                let kind = if is_major { CompactionKind::Major } else { CompactionKind::Minor };
                let target = self.regions.target(region.encoded())?;
                self.confirm_refusal(target.compact(kind, family.as_deref()).await).await?;
                Reply::Done
            }
            AdminCall::Region(region) if region.is_system() => {
                let region =
                    if region.is_meta() { meta::region() } else { meta::namespace_region() };
                Reply::Region(RegionStatus { region, load: RegionLoad::default() })
            }
            AdminCall::Region(region) => {
                let status = self.regions.target(region.encoded())?.status().await;
                Reply::Region(self.confirm_refusal(status).await?)
            }
            AdminCall::Regions => {
                Reply::Regions(self.loads(None).await.into_iter().map(|it| it.region).collect())
            }
            AdminCall::RegionLoads(table) => Reply::RegionLoads(self.loads(table.as_ref()).await),
            AdminCall::Server => Reply::Server(self.name.clone()),
        })
    }

    /// A region's families are flushed together.
    async fn flush(&self, region: &RegionName, family: Option<Bytes>) -> Result<bool> {
        let target = self.regions.target(region.encoded())?;
        family.iter().try_for_each(|family| target.schema().family(family).map(drop))?;
        self.confirm_refusal(target.flush().await).await
    }

    /// The figures of the regions for which `hbase:meta` may have named this node. A job that
    /// finds none for a region takes it to be empty, so in doubt a region is included.
    async fn loads(&self, table: Option<&TableName>) -> Vec<RegionStatus> {
        let CatalogView { catalog, is_current } = self.coordinator.view().await;
        let local = self.replicator.local().id;
        let tables = catalog
            .tables()
            .filter(|it| it.should_serve() && table.is_none_or(|name| *name == it.schema.name));
        let is_named = |record: &&RegionRecord| {
            let leader = self.regions.region(record.group).map(|region| region.leadership().leader);
            record.leader == local
                || leader.is_some_and(|leader| !is_current || leader.is_none_or(|it| it == local))
        };
        let status = |record: &RegionRecord| {
            let load = self.regions.region(record.group).map(|region| region.load());
            RegionStatus { region: record.info.clone(), load: load.unwrap_or_default() }
        };
        tables.flat_map(|table| table.regions.values()).filter(is_named).map(status).collect()
    }

    /// The cluster's status, with the figures of one table's regions or of all. Those of a node
    /// that does not answer stay empty.
    pub(super) async fn status_with_loads(
        &self,
        table: Option<&TableName>,
    ) -> Result<ClusterStatus> {
        let mut status = self.coordinator.cluster_status().await?;
        let servers = status.live_servers.iter_mut().filter(|server| !server.regions.is_empty());
        join_all(servers.map(|server| async move {
            let loads = if server.name == self.name {
                self.loads(table).await
            } else {
                let call = Call::Admin(AdminCall::RegionLoads(table.cloned()));
                let reply = self.ask_peer(&server.name.address, call, LOADS_TIMEOUT).await;
                reply.ok().and_then(|reply| reply.into_region_loads().ok()).unwrap_or_default()
            };
            let loads: HashMap<_, _> = loads.into_iter().map(|it| (it.region, it.load)).collect();
            for RegionStatus { region, load } in &mut server.regions {
                *load = loads.get(region).copied().unwrap_or_default();
            }
        }))
        .await;
        Ok(status)
    }

    /// The oldest of the last major compactions in a table or region, or zero if any has had none.
    pub(super) async fn compaction_time(
        &self,
        table: Option<TableName>,
        region: Option<RegionName>,
    ) -> Result<Reply> {
        let status = self.status_with_loads(table.as_ref()).await?;
        let is_wanted = |RegionStatus { region: it, .. }: &&RegionStatus| {
            table.as_ref().is_none_or(|table| *table == it.table)
                && region.as_ref().is_none_or(|name| name.encoded() == it.encoded_name().as_bytes())
        };
        let regions = status.live_servers.iter().flat_map(|server| &server.regions);
        let oldest = regions.filter(is_wanted).map(|it| it.load.major_compaction_time).min();
        Ok(Reply::Milliseconds(oldest.flatten().unwrap_or(0) as u64))
    }
}
