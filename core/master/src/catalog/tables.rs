//! Tables and their regions.
//!
//! A table's regions always tile the key space: a split swaps the parent for both daughters in one
//! step. A change of state ends only once every region has reported it from its own log.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

use basaltdb_model::{
    Error, FamilyBirths, Procedure, RegionCounts, RegionInfo, Result, TableName, TableSchema,
    TableState,
};
use basaltdb_region::RegionReport;
use basaltdb_replication::{GroupId, Members, NodeId};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::{Catalog, Goal, ProcedureId, Weight};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Table {
    pub id: u64,
    pub schema: Arc<TableSchema>,
    pub(crate) births: FamilyBirths,
    pub(crate) phase: Phase,
    /// Counts the changes that its regions must take: of state, of schema, and flushes.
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
    Altering { procedure: ProcedureId, is_enabled: bool },
    Flushing(ProcedureId),
}

impl Phase {
    /// The procedure that ends once every region has the table's version.
    pub(super) fn procedure(self) -> Option<ProcedureId> {
        match self {
            Self::Enabled | Self::Disabled => None,
            Self::Creating(procedure)
            | Self::Disabling(procedure)
            | Self::Enabling(procedure)
            | Self::Altering { procedure, .. }
            | Self::Flushing(procedure) => Some(procedure),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegionRecord {
    pub group: GroupId,
    pub info: RegionInfo,
    /// As last reported.
    pub members: Members,
    pub goal: Option<Goal>,
    pub weight: Weight,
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
            Phase::Enabled | Phase::Flushing(_) | Phase::Altering { is_enabled: true, .. } => {
                TableState::Enabled
            }
            Phase::Disabled | Phase::Altering { is_enabled: false, .. } => TableState::Disabled,
            Phase::Disabling(_) => TableState::Disabling,
            Phase::Creating(_) | Phase::Enabling(_) => TableState::Enabling,
        }
    }

    /// Whether its regions should serve, as of its current version.
    pub fn should_serve(&self) -> bool {
        matches!(self.state(), TableState::Enabled | TableState::Enabling)
    }

    pub(crate) fn region_counts(&self) -> RegionCounts {
        let changing = self.regions.values().filter(|it| !self.has_reached(it)).count() as u32;
        let settled = self.regions.len() as u32 - changing;
        let (open, closed) = if self.should_serve() { (settled, 0) } else { (0, settled) };
        RegionCounts { open, closed, changing }
    }

    /// Whether a region's leader has reported the table's version.
    fn has_reached(&self, region: &RegionRecord) -> bool {
        region.term > 0 && region.table_version == self.version
    }

    pub fn region_holding(&self, key: &[u8]) -> &RegionRecord {
        let mut at_or_before =
            self.regions.range::<[u8], _>((Bound::Unbounded, Bound::Included(key)));
        at_or_before.next_back().expect("the first region starts at the empty key").1
    }

    /// The record of `report`'s region. A daughter has none until its parent has reported it.
    pub(crate) fn region_of(&self, report: &RegionReport) -> Option<&RegionRecord> {
        self.record(report.group, &report.descriptor.info.range.start)
    }

    pub(crate) fn record(&self, group: GroupId, start: &Bytes) -> Option<&RegionRecord> {
        self.regions.get(start).filter(|record| record.group == group)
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
            record.end_goal_if_met();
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
        let has_version = |region| self.has_reached(region);
        if let Some(id) = self.phase.procedure().filter(|_| self.regions.values().all(has_version))
        {
            self.phase = if self.should_serve() { Phase::Enabled } else { Phase::Disabled };
            ended.push((id, Ok(())));
        }
        if self.phase == Phase::Disabled {
            // Every region has reported from behind its last split, so these can no longer happen.
            let refusal = Error::TableNotEnabled(self.schema.name.to_string());
            ended.extend(
                self.split_requests.drain(..).map(|it| (it.procedure, Err(refusal.clone()))),
            );
        }
        ended
    }
}

impl Catalog {
    pub fn require_table(&self, name: &TableName) -> Result<&Arc<Table>> {
        self.table(name).ok_or_else(|| Error::TableNotFound(name.to_string()))
    }

    /// How many of a table's regions have yet to take the last schema that was asked for.
    pub fn regions_to_alter(&self, table: &Table) -> usize {
        let mut waiting = self.waiting_for(&table.schema.name);
        match table.phase {
            _ if waiting.any(|it| matches!(it, Procedure::AlterTable { .. })) => {
                table.regions.len()
            }
            Phase::Altering { .. } => table.region_counts().changing as usize,
            _ => 0,
        }
    }

    /// Whether a flush of the table is under way or waiting.
    pub fn is_flushing(&self, table: &Table) -> bool {
        matches!(table.phase, Phase::Flushing(_))
            || self
                .waiting_for(&table.schema.name)
                .any(|it| matches!(it, Procedure::FlushTable { .. }))
    }

    pub(super) fn table_mut(&mut self, name: &TableName) -> Result<&mut Table> {
        self.tables
            .get_mut(name)
            .map(Arc::make_mut)
            .ok_or_else(|| Error::TableNotFound(name.to_string()))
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
            self.resume_waiting(&name);
        }
    }
}
