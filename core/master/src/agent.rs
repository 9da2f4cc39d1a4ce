//! Makes this node's replicas match the catalog, and tells the catalog what they have become.
//!
//! Each pass starts from the two states alone. What the agent remembers only spares repeats.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use basaltdb_model::{Result, ServerName};
use basaltdb_region::{Region, RegionReport};
use basaltdb_replication::GroupId;
use basaltdb_runtime::task::{self, Task};
use basaltdb_runtime::time::{self, Duration, Instant};
use basaltdb_runtime::{buggify, probe};
use bytes::Bytes;

use crate::catalog::{Command, Phase, SplitRequest};
use crate::coordinator::RESEND_INTERVAL;
use crate::scales::Scales;
use crate::{Catalog, Coordinator, Duty, NodeState, Table, members};

/// A pass takes time in proportion to the regions here, so passes never follow each other closely.
const PASS_PAUSE: Duration = Duration::from_millis(1);
const PASS_PAUSE_PER_REGION: Duration = Duration::from_micros(20);

pub struct Agent {
    coordinator: Coordinator,
    token: u128,
    name: ServerName,
    /// The regions of new tables that the driver has been asked to create.
    created: BTreeSet<GroupId>,
    reported: BTreeMap<GroupId, (RegionReport, Instant)>,
    /// At most one change to a region is under way.
    changes: BTreeMap<GroupId, Task>,
    /// The regions whose members or leader are being changed.
    moves: BTreeMap<GroupId, Task>,
    /// The table ids as of the last sweep, and when that was.
    swept: Option<(BTreeSet<u64>, Instant)>,
    registered_at: Option<Instant>,
    scales: Scales,
    leaving: Option<Task>,
}

impl Agent {
    pub fn new(coordinator: Coordinator, token: u128, name: ServerName) -> Self {
        let (created, reported, changes, moves) = Default::default();
        Self {
            coordinator,
            token,
            name,
            created,
            reported,
            changes,
            moves,
            swept: None,
            registered_at: None,
            scales: Scales::default(),
            leaving: None,
        }
    }

    pub async fn run(mut self) {
        let mut catalogs = self.coordinator.catalog.subscribe();
        let mut leaderships = self.coordinator.leadership.subscribe();
        loop {
            let catalog = catalogs.borrow_and_update().clone();
            let regions = self.coordinator.regions.regions();
            self.follow_nodes(&catalog);
            self.create_replicas(&catalog);
            self.destroy_replicas(&catalog);
            self.tend_leaders(&catalog, &regions);
            let pause = PASS_PAUSE + PASS_PAUSE_PER_REGION * regions.len() as u32;
            drop((catalog, regions));
            time::sleep(pause).await;
            buggify::dawdle!("agent lags");
            tokio::select! {
                biased;
                _ = leaderships.changed() => {
                    // What was sent to the last master may have gone with it.
                    self.reported.clear();
                    self.registered_at = None;
                }
                _ = catalogs.changed() => {}
                () = self.coordinator.regions.changed() => {}
                () = time::sleep(RESEND_INTERVAL) => {}
            }
        }
    }

    fn follow_nodes(&mut self, catalog: &Catalog) {
        for (&id, node) in catalog.nodes() {
            self.coordinator.replicator.set_address(id, node.name.address.clone());
        }
        self.coordinator.regions.set_servers(
            catalog.nodes().iter().map(|(id, node)| (*id, node.name.clone())).collect(),
        );
        let own = catalog.node_with_token(self.token);
        let rack = &self.coordinator.options.rack;
        let is_outdated = own.is_some_and(|(_, own)| {
            own.name != self.name || own.rack != *rack || own.state == NodeState::Replaced
        });
        let is_leaving = own.is_some_and(|(_, own)| own.duty == Duty::Leaving);
        let leaving = self.leaving.take().filter(|_| is_leaving);
        self.leaving =
            leaving.or_else(|| is_leaving.then(|| task::spawn(leave(self.coordinator.clone()))));
        if is_outdated && self.registered_at.is_none_or(is_overdue) {
            self.registered_at = Some(time::now());
            let (token, name, rack) = (self.token, self.name.clone(), rack.clone());
            self.coordinator.send(&Command::Register { token, name, rack });
        }
    }

    /// While a table is being created none of its regions can have changed, so every node makes the
    /// same first state from the catalog. A node that misses that time gets snapshots instead.
    fn create_replicas(&mut self, catalog: &Catalog) {
        let (local, mut created) = (self.coordinator.replicator.local().id, BTreeSet::new());
        for table in catalog.tables().filter(|table| matches!(table.phase, Phase::Creating(_))) {
            for record in table.regions.values().filter(|record| record.members.has_voter_on(local))
            {
                if !self.created.contains(&record.group) {
                    self.coordinator.regions.create(
                        record.group,
                        record.members.clone(),
                        record.info.clone(),
                        table.schema.clone(),
                    );
                }
                created.insert(record.group);
            }
        }
        self.created = created;
    }

    /// Repeated now and then, since a late message can start a blank replica of a dropped table.
    fn destroy_replicas(&mut self, catalog: &Catalog) {
        let (ids, last_id): (BTreeSet<u64>, _) =
            (catalog.tables().map(|table| table.id).collect(), catalog.last_table_id());
        if self.swept.as_ref().is_none_or(|(swept_ids, at)| *swept_ids != ids || is_overdue(*at)) {
            self.swept = Some((ids.clone(), time::now()));
            self.coordinator
                .replicator
                .destroy_tables(move |table| table <= last_id && !ids.contains(&table));
        }
    }

    fn tend_leaders(&mut self, catalog: &Catalog, regions: &[Arc<Region>]) {
        self.changes.retain(|_, change| !change.is_finished());
        self.moves.retain(|_, task| !task.is_finished());
        self.reported.retain(|_, (_, at)| !is_overdue(*at));
        self.scales.forget_old_windows(&self.coordinator.options);
        let (mut reports, mut weights) = (Vec::new(), Vec::new());
        for region in regions {
            let Some(report) = region.report() else { continue };
            let table = catalog.table(&report.descriptor.info.table);
            let Some((table, record)) =
                table.and_then(|table| Some((table, table.region_of(&report)?)))
            else {
                continue;
            };
            if !self.changes.contains_key(&report.group)
                && let Some(change) = self.start_change(catalog, table, region, &report)
            {
                self.changes.insert(report.group, change);
            }
            if members::needs_work(record, region.leadership()) {
                let pursuit = || members::pursue_goal(self.coordinator.clone(), region.clone());
                self.moves.entry(report.group).or_insert_with(|| task::spawn(pursuit()));
            }
            let weight = self.scales.weigh(region, record.weight, &self.coordinator.options);
            weights.extend(weight.map(|weight| (record.key(), weight)));
            if record.is_behind(&report)
                && self.reported.get(&report.group).is_none_or(|(sent, _)| *sent != report)
            {
                self.reported.insert(report.group, (report.clone(), time::now()));
                reports.push(report);
            }
        }
        if !reports.is_empty() {
            self.coordinator.send(&Command::Reports(reports));
        }
        if !weights.is_empty() {
            self.coordinator.send(&Command::SetWeights(weights));
        }
    }

    fn start_change(
        &self,
        catalog: &Catalog,
        table: &Table,
        region: &Arc<Region>,
        report: &RegionReport,
    ) -> Option<Task> {
        let (region, descriptor) = (region.clone(), &report.descriptor);
        if descriptor.table_version < table.version {
            let (version, is_enabled) = (table.version, table.should_serve());
            let (schema, births) = (table.schema.clone(), table.births.clone());
            let to_flush = matches!(table.phase, Phase::Flushing(_)).then(|| {
                self.coordinator.regions.target(descriptor.info.encoded_name().as_bytes())
            });
            return Some(start(async move {
                if let Some(target) = to_flush {
                    target?.flush().await?;
                }
                region.set_table(version, is_enabled, schema, births).await
            }));
        }
        // The catalog must have the last split, because a report carries only the last.
        if table.phase != Phase::Enabled || table.region_of(report)?.epoch != descriptor.epoch {
            return None;
        }
        let is_for_region = |request: &&SplitRequest| match &request.key {
            Some(key) => descriptor.info.range.split_at(key).is_some(),
            None => request.start == descriptor.info.range.start,
        };
        let may_choose = catalog.switches().splits && table.schema.splits_by_itself();
        let hot_key = || {
            let key = self.scales.hot_key(report.group, table, catalog, &self.coordinator.options);
            key.filter(|key| descriptor.info.range.split_at(key).is_some())
        };
        let cause = match table.split_requests.iter().find(is_for_region) {
            Some(request) => SplitCause::Request(request.clone()),
            None if !may_choose => return None,
            None if region.is_too_large() => SplitCause::Size,
            None => SplitCause::Load(hot_key()?.clone()),
        };
        Some(start(split(self.coordinator.clone(), region, descriptor.epoch, cause)))
    }
}

enum SplitCause {
    Request(SplitRequest),
    Size,
    Load(Bytes),
}

/// Asks for this node's release, once it has neither a replica of a region nor a vote.
async fn leave(coordinator: Coordinator) {
    let id = coordinator.replicator.local().id;
    while !coordinator.catalog().is_retired(id) {
        let status = coordinator.replicator.status(GroupId::COORDINATION).await;
        if status.is_some_and(|it| !it.members.has_voter_on(id))
            && coordinator.regions.regions().is_empty()
        {
            coordinator.send(&Command::Release(id));
        }
        time::sleep(RESEND_INTERVAL).await;
    }
}

fn is_overdue(sent_at: Instant) -> bool {
    time::now() - sent_at >= RESEND_INTERVAL
}

/// A change that fails is tried again by a later pass, on whichever node then leads.
fn start(change: impl Future<Output = Result<()>> + Send + 'static) -> Task {
    task::spawn(async move {
        if let Err(error) = change.await {
            tracing::debug!(%error, "a change to a region was put off");
            time::sleep(RESEND_INTERVAL).await;
        }
    })
}

async fn split(
    coordinator: Coordinator,
    region: Arc<Region>,
    epoch: u64,
    cause: SplitCause,
) -> Result<()> {
    let key = match &cause {
        SplitCause::Request(SplitRequest { key: Some(key), .. }) => Some(key.clone()),
        SplitCause::Request(_) | SplitCause::Size => region.middle_key().await?,
        SplitCause::Load(key) => {
            probe::reached!("hot region chose to split");
            Some(key.clone())
        }
    };
    // Clients find a daughter only through the catalog, so none is made while the master is away.
    coordinator.current_catalog().await?;
    buggify::dawdle!("split is proposed late");
    if let Some(key) = key {
        return region.split(epoch, key).await;
    }
    if let SplitCause::Request(SplitRequest { procedure, .. }) = cause {
        coordinator.send(&Command::CannotSplit {
            table: region.descriptor().info.table.clone(),
            procedure,
        });
    }
    time::sleep(RESEND_INTERVAL).await;
    Ok(())
}
