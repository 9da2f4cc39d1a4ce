//! The first step of each procedure on a table. No other change to that table is under way.

use std::sync::Arc;

use basaltdb_model::{
    Error, KeyRange, Printable, RegionInfo, Result, SchemaChange, TableName, TableSchema,
    TableState,
};
use basaltdb_replication::{GroupId, Members, NodeId};
use basaltdb_runtime::probe;
use bytes::Bytes;

use super::procedures::Begun;
use super::{Catalog, Phase, ProcedureId, RegionRecord, SplitRequest, Table};

const SPLIT_REQUESTS_MAX: usize = 10_000;

impl Catalog {
    pub(super) fn create_table(
        &mut self,
        procedure: ProcedureId,
        schema: Arc<TableSchema>,
        mut split_keys: Vec<Bytes>,
        now_ms: u64,
    ) -> Result<Begun> {
        let name = schema.name.clone();
        self.namespace(name.namespace())?;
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
            let (members, (goal, weight, term, epoch, table_version)) =
                (Members::voters_on(replicas), Default::default());
            let record = RegionRecord {
                group,
                info,
                members,
                goal,
                weight,
                leader,
                term,
                epoch,
                table_version,
            };
            (bounds[0].clone(), record)
        };
        let regions = (0..)
            .zip(bounds.windows(2).zip(crate::balance::place(self, bounds.len() - 1)))
            .map(region)
            .collect();
        let table = Table {
            id: self.last_table_id,
            schema,
            births: Default::default(),
            phase: Phase::Creating(procedure),
            version: 0,
            regions,
            split_requests: Vec::new(),
        };
        self.tables.insert(name, table.into());
        Ok(Begun::Running)
    }

    pub(super) fn switch_table(
        &mut self,
        procedure: ProcedureId,
        name: &TableName,
        enables: bool,
    ) -> Result<Begun> {
        let table = self.table_mut(name)?;
        table.phase = match (table.phase, enables) {
            (Phase::Enabled, false) => Phase::Disabling(procedure),
            (Phase::Disabled, true) => Phase::Enabling(procedure),
            (_, false) => return Err(Error::TableNotEnabled(name.to_string())),
            (_, true) => return Err(Error::TableNotDisabled(name.to_string())),
        };
        table.version += 1;
        Ok(Begun::Running)
    }

    /// Each region's log already says "disabled", and nothing can follow that now. So a replica
    /// that is slow to hear of the drop serves nothing meanwhile.
    pub(super) fn remove_table(&mut self, name: &TableName) -> Result<Arc<Table>> {
        if self.require_table(name)?.phase != Phase::Disabled {
            return Err(Error::TableNotDisabled(name.to_string()));
        }
        Ok(self.tables.remove(name).expect("it was just found"))
    }

    /// Drops and creates in one step, so the table is never missing or without regions.
    pub(super) fn truncate_table(
        &mut self,
        procedure: ProcedureId,
        name: &TableName,
        keeps_splits: bool,
        now_ms: u64,
    ) -> Result<Begun> {
        let old = self.remove_table(name)?;
        probe::reached!("table truncated");
        let split_keys = old.regions.keys().skip(1).filter(|_| keeps_splits).cloned().collect();
        let begun = self.create_table(procedure, old.schema.clone(), split_keys, now_ms);
        Ok(begun.expect("its name is free, and its namespace exists"))
    }

    pub(super) fn alter_table(
        &mut self,
        procedure: ProcedureId,
        name: &TableName,
        change: SchemaChange,
    ) -> Result<Begun> {
        let table = self.table_mut(name)?;
        let schema = change.apply_to(&table.schema)?;
        probe::reached!("table altered");
        table.version += 1;
        table.births.note_alter(&table.schema, &schema, table.version);
        table.schema = schema.into();
        table.phase = Phase::Altering { procedure, is_enabled: table.should_serve() };
        Ok(Begun::Running)
    }

    /// A region's leader flushes before it takes the new version.
    pub(super) fn flush_table(
        &mut self,
        procedure: ProcedureId,
        name: &TableName,
        families: &[Bytes],
    ) -> Result<Begun> {
        let table = self.enabled_table_mut(name)?;
        families.iter().try_for_each(|family| table.schema.family(family).map(drop))?;
        (table.phase, table.version) = (Phase::Flushing(procedure), table.version + 1);
        Ok(Begun::Running)
    }

    fn enabled_table_mut(&mut self, name: &TableName) -> Result<&mut Table> {
        let table =
            Some(self.table_mut(name)?).filter(|table| table.state() == TableState::Enabled);
        table.ok_or_else(|| Error::TableNotEnabled(name.to_string()))
    }

    pub(super) fn request_split(
        &mut self,
        procedure: ProcedureId,
        RegionInfo { table: name, range: KeyRange { start, .. }, id }: &RegionInfo,
        key: Option<Bytes>,
    ) -> Result<Begun> {
        if !self.switches.splits {
            return Err(Error::InvalidArgument("splits are switched off".into()));
        }
        let table = self.enabled_table_mut(name)?;
        let Some(region) = table.regions.get(start).filter(|region| region.info.id == *id) else {
            return Err(Error::UnknownRegion(format!("{name},{},{id}", Printable(start))));
        };
        if !table.schema.allows_splits()? {
            return Err(Error::InvalidArgument(format!(
                "table {name} has SPLIT_ENABLED set to false"
            )));
        }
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
        Ok(Begun::Running)
    }

    pub(super) fn refuse_split(&mut self, name: &TableName, procedure: ProcedureId) {
        let Ok(table) = self.table_mut(name) else { return };
        if table.split_requests.extract_if(.., |request| request.procedure == procedure).count() > 0
        {
            let reason = "the region has too few rows to choose a split key; give one";
            self.procedures.finish(procedure, Err(Error::InvalidArgument(reason.into())));
        }
    }
}
