//! Tables and their regions.
//!
//! A table's regions always tile the key space: a split swaps the parent for both daughters in one
//! step. A change of state ends only once every region has reported it from its own log.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use basaltdb_model::{
    Error, KeyRange, Printable, RegionInfo, Result, TableName, TableSchema, TableState,
};
use basaltdb_region::RegionReport;
use basaltdb_replication::{GroupId, NodeId};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Catalog, ProcedureId};

const SPLIT_REQUESTS_MAX: usize = 10_000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Table {
    pub id: u64,
    pub schema: Arc<TableSchema>,
    pub(crate) phase: Phase,
    /// Counts its changes of state.
    pub(crate) version: u64,
    /// By start key.
    pub regions: BTreeMap<Bytes, RegionRecord>,
    pub(crate) split_requests: Vec<SplitRequest>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    Creating(ProcedureId),
    Enabled,
    Disabling(ProcedureId),
    Disabled,
    Enabling(ProcedureId),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegionRecord {
    pub group: GroupId,
    pub info: RegionInfo,
    pub replicas: Vec<NodeId>,
    /// The last leader to report, and its term. Until one has, the term is 0 and this is a guess.
    pub leader: NodeId,
    pub term: u64,
    pub(crate) epoch: u64,
    pub(crate) table_version: u64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SplitRequest {
    pub procedure: ProcedureId,
    /// With a key, it follows the key into whichever region holds it, until one starts there.
    pub key: Option<Bytes>,
    /// Without, it stands until the region with this start key has moved on from this epoch.
    pub start: Bytes,
    pub epoch: u64,
}

impl RegionRecord {
    /// Whether `report` says anything new.
    pub(crate) fn is_behind(&self, report: &RegionReport) -> bool {
        let descriptor = &report.descriptor;
        self.term < report.term
            || self.epoch < descriptor.epoch
            || self.table_version < descriptor.table_version
    }
}

impl Table {
    pub fn state(&self) -> TableState {
        match self.phase {
            Phase::Enabled => TableState::Enabled,
            Phase::Disabled => TableState::Disabled,
            Phase::Disabling(_) => TableState::Disabling,
            Phase::Creating(_) | Phase::Enabling(_) => TableState::Enabling,
        }
    }

    /// Whether its regions should serve, as of its current version.
    pub(crate) fn should_serve(&self) -> bool {
        !matches!(self.phase, Phase::Disabled | Phase::Disabling(_))
    }

    pub fn region_holding(&self, key: &[u8]) -> &RegionRecord {
        let mut at_or_before =
            self.regions.range::<[u8], _>((Bound::Unbounded, Bound::Included(key)));
        at_or_before.next_back().expect("the first region starts at the empty key").1
    }

    /// The record of `report`'s region. A daughter has none until its parent has reported it.
    pub(crate) fn region_of(&self, report: &RegionReport) -> Option<&RegionRecord> {
        self.regions
            .get(&report.descriptor.info.range.start)
            .filter(|record| record.group == report.group)
    }

    fn take_report(&mut self, report: RegionReport) {
        let Some(mut record) = self.region_of(&report).cloned() else { return };
        let RegionReport { descriptor, leader, term, .. } = report;
        if let Some((group, info)) =
            descriptor.last_daughter.filter(|_| descriptor.epoch > record.epoch)
        {
            // A region splits again only when the catalog has its last split, so none is skipped.
            assert_eq!(
                (descriptor.epoch, &info.range.end),
                (record.epoch + 1, &record.info.range.end)
            );
            let daughter =
                RegionRecord { group, info, leader, term: 0, epoch: 0, ..record.clone() };
            self.regions.insert(daughter.info.range.start.clone(), daughter);
            (record.info, record.epoch) = (descriptor.info, descriptor.epoch);
        }
        if term > record.term {
            (record.leader, record.term) = (leader, term);
        }
        record.table_version = record.table_version.max(descriptor.table_version);
        self.regions.insert(record.info.range.start.clone(), record);
    }

    /// Ends the procedures whose work the regions have done, and returns their results.
    fn settle(&mut self) -> Vec<(ProcedureId, Result<()>)> {
        let is_done = |request: &mut SplitRequest| match &request.key {
            Some(key) => self.regions.contains_key(key),
            None => self.regions[&request.start].epoch > request.epoch,
        };
        let mut ended: Vec<_> =
            self.split_requests.extract_if(.., is_done).map(|it| (it.procedure, Ok(()))).collect();
        let (Phase::Creating(id) | Phase::Disabling(id) | Phase::Enabling(id)) = self.phase else {
            return ended;
        };
        if self
            .regions
            .values()
            .all(|region| region.term > 0 && region.table_version == self.version)
        {
            self.phase = if self.should_serve() { Phase::Enabled } else { Phase::Disabled };
            ended.push((id, Ok(())));
            // Every region has reported from behind its last split, so these can no longer happen.
            let refusal = Error::TableNotEnabled(self.schema.name.to_string());
            ended.extend(
                self.split_requests
                    .drain(..)
                    .map(|request| (request.procedure, Err(refusal.clone()))),
            );
        }
        ended
    }
}

impl Catalog {
    fn table_mut(&mut self, name: &TableName) -> Result<&mut Table> {
        self.tables
            .get_mut(name)
            .map(Arc::make_mut)
            .ok_or_else(|| Error::TableNotFound(name.to_string()))
    }

    pub(super) fn create_table(
        &mut self,
        procedure: ProcedureId,
        schema: TableSchema,
        mut split_keys: Vec<Bytes>,
        now_ms: u64,
    ) -> Result<()> {
        let name = schema.name.clone();
        match name.namespace() {
            TableName::DEFAULT_NAMESPACE => {}
            "hbase" => {
                return Err(Error::InvalidArgument("the namespace hbase is reserved".into()));
            }
            other => return Err(Error::NamespaceNotFound(other.into())),
        }
        if self.tables.contains_key(&name) {
            return Err(Error::TableExists(name.to_string()));
        }
        self.last_table_id += 1;
        self.last_region_id = now_ms.max(self.last_region_id + 1);
        split_keys.sort();
        let bounds = [&[Bytes::new()], &split_keys[..], &[Bytes::new()]].concat();
        let region = |(serial, (bounds, replicas)): (u64, (&[Bytes], Vec<NodeId>))| {
            let range = KeyRange { start: bounds[0].clone(), end: bounds[1].clone() };
            let info = RegionInfo { table: name.clone(), range, id: self.last_region_id };
            let (group, leader) = (GroupId { table: self.last_table_id, serial }, replicas[0]);
            (
                bounds[0].clone(),
                RegionRecord { group, info, replicas, leader, term: 0, epoch: 0, table_version: 0 },
            )
        };
        let regions =
            (0..).zip(bounds.windows(2).zip(self.place(bounds.len() - 1))).map(region).collect();
        let (id, schema, phase) =
            (self.last_table_id, Arc::new(schema), Phase::Creating(procedure));
        self.tables.insert(
            name,
            Arc::new(Table { id, schema, phase, version: 0, regions, split_requests: Vec::new() }),
        );
        Ok(())
    }

    pub(super) fn switch_table(
        &mut self,
        procedure: ProcedureId,
        name: &TableName,
        enables: bool,
    ) -> Result<()> {
        let table = self.table_mut(name)?;
        table.phase = match (table.phase, enables) {
            (Phase::Enabled, false) => Phase::Disabling(procedure),
            (Phase::Disabled, true) => Phase::Enabling(procedure),
            (_, false) => return Err(Error::TableNotEnabled(name.to_string())),
            (_, true) => return Err(Error::TableNotDisabled(name.to_string())),
        };
        table.version += 1;
        Ok(())
    }

    /// Each region's log already says "disabled", and nothing can follow that now. So a replica
    /// that is slow to hear of the drop serves nothing meanwhile.
    pub(super) fn drop_table(&mut self, procedure: ProcedureId, name: &TableName) -> Result<()> {
        if self.table_mut(name)?.phase != Phase::Disabled {
            return Err(Error::TableNotDisabled(name.to_string()));
        }
        self.tables.remove(name);
        self.procedures.finish(procedure, Ok(()));
        Ok(())
    }

    pub(super) fn request_split(
        &mut self,
        procedure: ProcedureId,
        name: &TableName,
        start: &Bytes,
        region_id: u64,
        key: Option<Bytes>,
    ) -> Result<()> {
        let table = self.table_mut(name)?;
        if table.phase != Phase::Enabled {
            return Err(Error::TableNotEnabled(name.to_string()));
        }
        let Some(region) = table.regions.get(start).filter(|region| region.info.id == region_id)
        else {
            return Err(Error::UnknownRegion(format!("{name},{},{region_id}", Printable(start))));
        };
        if let Some(key) = key.as_ref().filter(|key| region.info.range.split_at(key).is_none()) {
            let (key, range) = (Printable(key), &region.info.range);
            return Err(Error::InvalidArgument(format!(
                "split key {key:?} is not strictly inside the region {range:?}"
            )));
        }
        if table.split_requests.len() >= SPLIT_REQUESTS_MAX {
            return Err(Error::InvalidArgument(format!(
                "table {name} already has {SPLIT_REQUESTS_MAX} splits waiting"
            )));
        }
        table.split_requests.push(SplitRequest {
            procedure,
            key,
            start: start.clone(),
            epoch: region.epoch,
        });
        Ok(())
    }

    pub(super) fn refuse_split(&mut self, name: &TableName, procedure: ProcedureId) {
        let Ok(table) = self.table_mut(name) else { return };
        if table.split_requests.extract_if(.., |request| request.procedure == procedure).count() > 0
        {
            let reason = "the region has too few rows to choose a split key; give one";
            self.procedures.finish(procedure, Err(Error::InvalidArgument(reason.into())));
        }
    }

    pub(super) fn take_reports(&mut self, reports: Vec<RegionReport>) {
        let mut changed = BTreeSet::new();
        for report in reports {
            let RegionInfo { table: name, id, .. } = report.descriptor.info.clone();
            if let Some(table) =
                self.tables.get_mut(&name).filter(|table| table.id == report.group.table)
            {
                Arc::make_mut(table).take_report(report);
                self.last_region_id = self.last_region_id.max(id);
                changed.insert(name);
            }
        }
        for name in changed {
            let ended = self.table_mut(&name).expect("it was just changed").settle();
            ended.into_iter().for_each(|(id, result)| self.procedures.finish(id, result));
        }
    }
}
