//! Managing tables and regions.

use std::collections::BTreeMap;

use basaltdb_wire::{
    Call, Malformed, MasterCall, Payload, Procedure, ProcedureState, RegionName, TableQuery, meta,
};
use bytes::Bytes;

use crate::directory::Role;
use crate::error::{Failure, invalid};
use crate::retry::{Effect, Retry};
use crate::{
    Client, ClusterStatus, Error, IntoBytes, Printable, Refusal, RegionInfo, RegionLocation,
    Result, TableName, TableSchema, TableState,
};

/// A handle for managing a cluster. A change has taken full effect when its call returns.
#[derive(Debug, Clone)]
pub struct Admin {
    pub(crate) client: Client,
}

impl Admin {
    /// Creates a table with one region.
    pub async fn create_table(&self, schema: TableSchema) -> Result<()> {
        self.create_split_table(schema, Vec::<Bytes>::new()).await
    }

    /// Creates a table whose regions begin at `split_keys`, and one more before them.
    pub async fn create_split_table(
        &self,
        schema: TableSchema,
        split_keys: impl IntoIterator<Item = impl IntoBytes>,
    ) -> Result<()> {
        let mut split_keys: Vec<_> = split_keys.into_iter().map(IntoBytes::into_bytes).collect();
        split_keys.sort();
        if split_keys.first().is_some_and(Bytes::is_empty) || !split_keys.is_sorted_by(|a, b| a < b)
        {
            return invalid("split keys must be distinct and not empty");
        }
        let name = schema.name.clone();
        self.change_table(&name, Procedure::CreateTable { schema, split_keys }).await
    }

    /// Stops serving a table.
    pub async fn disable_table(&self, name: &TableName) -> Result<()> {
        self.change_table(name, Procedure::DisableTable(name.clone())).await
    }

    /// Serves a disabled table again.
    pub async fn enable_table(&self, name: &TableName) -> Result<()> {
        self.change_table(name, Procedure::EnableTable(name.clone())).await
    }

    /// Deletes a disabled table and its data.
    pub async fn drop_table(&self, name: &TableName) -> Result<()> {
        self.change_table(name, Procedure::DeleteTable(name.clone())).await
    }

    /// The names of all tables but the system's.
    pub async fn list_tables(&self) -> Result<Vec<TableName>> {
        let call = MasterCall::TableNames(TableQuery::default());
        self.ask(call, &mut self.retry(Effect::None), Payload::into_table_names).await
    }

    /// A table's families and settings.
    pub async fn describe_table(&self, name: &TableName) -> Result<TableSchema> {
        let query =
            TableQuery { names: vec![name.clone()], includes_system: true, ..Default::default() };
        let (call, mut retry) = (MasterCall::TableSchemas(query), self.retry(Effect::None));
        let mut schemas = self.ask(call, &mut retry, Payload::into_table_schemas).await?;
        schemas.pop().ok_or_else(|| not_found(name))
    }

    /// Whether a table exists, enabled or not.
    pub async fn table_exists(&self, name: &TableName) -> Result<bool> {
        match self.table_state(name).await {
            Err(Error::Refused(Refusal::TableNotFound(_))) => Ok(false),
            state => state.map(|_| true),
        }
    }

    /// Whether a table is enabled, disabled or in between.
    pub async fn table_state(&self, name: &TableName) -> Result<TableState> {
        if meta::is_table(name) {
            return Ok(TableState::Enabled);
        }
        let row = self.client.table(meta::table()).get(meta::table_get(name)).await?;
        meta::parse_table_row(&row).map_err(unreadable)?.ok_or_else(|| not_found(name))
    }

    /// A table's regions in key order, without gaps or overlaps, and their servers.
    pub async fn regions(&self, name: &TableName) -> Result<Vec<RegionLocation>> {
        if meta::is_table(name) {
            return invalid("hbase:meta does not list its own region");
        }
        let mut retry = self.retry(Effect::None);
        loop {
            let entries = self.read_meta(Some(name)).await?;
            if entries.is_empty() {
                return Err(not_found(name));
            }
            let located: Vec<_> = entries.into_iter().filter_map(|it| it.into_location()).collect();
            let ranges = || located.iter().map(|location| &location.region.range);
            let open = &Bytes::new();
            let starts = ranges().map(|range| &range.start).chain([open]);
            if !located.is_empty()
                && starts.eq([open].into_iter().chain(ranges().map(|it| &it.end)))
            {
                return Ok(located);
            }
            let reason = format!("the regions of table {name} are changing");
            self.client.cluster.directory.distrust(Role::Meta, None);
            retry.after(Failure::Unsent(reason)).await?;
        }
    }

    /// The region with this full or encoded name.
    pub async fn find_region(&self, name: impl IntoBytes) -> Result<RegionInfo> {
        let name = RegionName(name.into_bytes());
        let mut regions =
            self.read_meta(name.table().as_ref()).await?.into_iter().map(|it| it.region);
        let found = regions.find(|region| region.encoded_name().as_bytes() == name.encoded());
        found.ok_or_else(|| Refusal::UnknownRegion(name.to_string()).into())
    }

    /// Splits the region that holds `key` there. Without a key it splits every region that can be
    /// split, each where its server sees fit, and is refused only if none can.
    pub async fn split_table(&self, name: &TableName, key: Option<Bytes>) -> Result<()> {
        let regions = self.regions(name).await?.into_iter().map(|location| location.region);
        let mut verdict = None;
        for region in regions.filter(|it| key.as_ref().is_none_or(|key| it.range.contains(key))) {
            match self.split_region(&region, key.clone()).await {
                Ok(()) => verdict = Some(Ok(())),
                Err(refusal @ Error::Refused(_)) => verdict = verdict.or(Some(Err(refusal))),
                Err(error) if verdict == Some(Ok(())) && !error.is_outcome_unknown() => {
                    let cause = format!("only some regions were split: {error}");
                    return Err(Error::OutcomeUnknown { cause });
                }
                Err(error) => return Err(error),
            }
        }
        verdict.expect("the regions cover every key")
    }

    /// Splits a region at `key`, or where its server sees fit.
    pub async fn split_region(&self, region: &RegionInfo, key: Option<Bytes>) -> Result<()> {
        if let Some(key) = key.as_ref().filter(|key| region.range.split_at(key).is_none()) {
            let (range, key) = (&region.range, Printable(key));
            return invalid(format!("the region {range:?} cannot be split at {key:?}"));
        }
        self.run(Procedure::SplitRegion { region: region.clone(), key }).await
    }

    /// The cluster's servers, and the regions that each leads.
    pub async fn cluster_status(&self) -> Result<ClusterStatus> {
        let (call, mut retry) = (MasterCall::ClusterStatus, self.retry(Effect::None));
        let mut status = self.ask(call, &mut retry, Payload::into_cluster_status).await?;
        if !self.client.is_basalt() {
            // HBase reports regions by name, which lacks the end key.
            let known = self.read_meta(None).await?.into_iter().map(|entry| entry.region);
            let known: BTreeMap<_, _> = known.map(|region| (region.name(), region)).collect();
            for region in status.live_servers.iter_mut().flat_map(|server| &mut server.regions) {
                if let Some(known) = known.get(&region.name()) {
                    region.clone_from(known);
                }
            }
        }
        Ok(status)
    }

    async fn read_meta(&self, table: Option<&TableName>) -> Result<Vec<meta::RegionEntry>> {
        let rows =
            self.client.table(meta::table()).scan(meta::regions_scan(table)).collect().await?;
        let entries = rows.iter().filter_map(|row| meta::parse_region_row(row).transpose());
        entries.collect::<Result<_, _>>().map_err(unreadable)
    }

    async fn change_table(&self, name: &TableName, procedure: Procedure) -> Result<()> {
        let result = self.run(procedure).await;
        self.client.cluster.forget_table(name);
        result
    }

    /// Starts a procedure and waits for its end.
    async fn run(&self, procedure: Procedure) -> Result<()> {
        let nonce = Some(self.client.cluster.nonces.for_procedure());
        let (call, mut retry) =
            (MasterCall::Start { procedure, nonce }, self.retry(Effect::Repeatable));
        let id = self.ask(call, &mut retry, Payload::into_procedure_id).await?;
        let mut polling = self.retry(Effect::None);
        polling.backoff.deadline = retry.backoff.deadline;
        let cause = match self.wait_for(id, &mut polling).await {
            Ok(Ok(())) => return Ok(()),
            Ok(Err(Refusal::OutcomeUnknown(cause))) => cause,
            // The nonce made all attempts one procedure, so its verdict holds for all.
            Ok(Err(refusal)) => return Err(refusal.into()),
            Err(error) => error.to_string(),
        };
        Err(Error::OutcomeUnknown { cause })
    }

    async fn wait_for(&self, id: u64, retry: &mut Retry<'_>) -> Result<Result<(), Refusal>> {
        loop {
            let call = MasterCall::ProcedureResult(id);
            match self.ask(call, retry, Payload::into_procedure_state).await? {
                ProcedureState::Finished(result) => return Ok(result),
                ProcedureState::NotFound => {
                    return invalid(format!("the master does not know procedure {id}"));
                }
                ProcedureState::Running => {
                    retry
                        .after(Failure::Unsent(format!("procedure {id} is still running")))
                        .await?;
                }
            }
        }
    }

    fn retry(&self, effect: Effect) -> Retry<'_> {
        Retry::new(&self.client.cluster.options, effect)
    }

    async fn ask<T>(
        &self,
        call: MasterCall,
        retry: &mut Retry<'_>,
        decode: fn(Payload) -> Result<T, Malformed>,
    ) -> Result<T> {
        let (directory, call) = (&self.client.cluster.directory, Call::Master(call));
        loop {
            let reply = directory.call(Role::Master, &call, retry.backoff.deadline).await;
            let failure = match reply.and_then(|reply| Ok(decode(reply)?)) {
                Ok(answer) => return Ok(answer),
                Err(failure) => failure,
            };
            retry.after(failure).await?;
        }
    }
}

fn not_found(name: &TableName) -> Error {
    Refusal::TableNotFound(name.to_string()).into()
}

fn unreadable(malformed: Malformed) -> Error {
    Error::Unavailable { attempts: 1, cause: format!("hbase:meta cannot be read: {malformed}") }
}
