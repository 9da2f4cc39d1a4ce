//! Managing tables, and running the master's procedures.

mod health;
mod namespaces;
mod placement;
mod regions;

use basaltdb_model::{Procedure, SchemaChange};
use basaltdb_wire::{Call, Malformed, MasterCall, Payload, ProcedureState, TableQuery, meta};
use bytes::Bytes;
pub use health::RegionCheck;

use crate::connection::Request;
use crate::directory::Role;
use crate::error::{Failure, invalid};
use crate::retry::{Effect, Retry};
use crate::{
    Client, Error, FamilySchema, IntoBytes, Refusal, Result, TableName, TableSchema, TableState,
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

    /// Deletes all the data of a disabled table, and enables it with one region.
    pub async fn truncate_table(&self, name: &TableName) -> Result<()> {
        self.change_table(
            name,
            Procedure::TruncateTable { table: name.clone(), keeps_splits: false },
        )
        .await
    }

    /// Deletes all the data of a disabled table, and enables it with the same region bounds.
    pub async fn truncate_table_keeping_splits(&self, name: &TableName) -> Result<()> {
        self.change_table(
            name,
            Procedure::TruncateTable { table: name.clone(), keeps_splits: true },
        )
        .await
    }

    /// Replaces a table's schema while it serves. Families that `schema` lacks lose their data.
    pub async fn modify_table(&self, schema: TableSchema) -> Result<()> {
        self.alter(&schema.name.clone(), SchemaChange::Replace(schema)).await
    }

    /// Adds an empty family to a table.
    pub async fn add_family(&self, table: &TableName, family: FamilySchema) -> Result<()> {
        self.alter(table, SchemaChange::AddFamily(family)).await
    }

    /// Replaces all of a family's settings. Those that `family` lacks go back to their defaults.
    pub async fn modify_family(&self, table: &TableName, family: FamilySchema) -> Result<()> {
        self.alter(table, SchemaChange::ModifyFamily(family)).await
    }

    /// Deletes a family and its data. A table keeps at least one.
    pub async fn delete_family(&self, table: &TableName, family: impl IntoBytes) -> Result<()> {
        self.alter(table, SchemaChange::DeleteFamily(family.into_bytes())).await
    }

    async fn alter(&self, table: &TableName, change: SchemaChange) -> Result<()> {
        self.run(Procedure::AlterTable { table: table.clone(), change }).await
    }

    /// The names of all tables but the system's.
    pub async fn list_tables(&self) -> Result<Vec<TableName>> {
        self.look_up(MasterCall::TableNames(TableQuery::default()), Payload::into_table_names).await
    }

    /// A table's families and settings.
    pub async fn describe_table(&self, name: &TableName) -> Result<TableSchema> {
        let query =
            TableQuery { names: vec![name.clone()], includes_system: true, ..Default::default() };
        let schemas = self.look_up(MasterCall::TableSchemas(query), Payload::into_table_schemas);
        schemas.await?.pop().ok_or_else(|| not_found(name))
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

    async fn look_up<T>(
        &self,
        call: MasterCall,
        decode: fn(Payload) -> Result<T, Malformed>,
    ) -> Result<T> {
        self.ask(call, &mut self.retry(Effect::None), decode).await
    }

    async fn ask<T>(
        &self,
        call: MasterCall,
        retry: &mut Retry<'_>,
        decode: fn(Payload) -> Result<T, Malformed>,
    ) -> Result<T> {
        self.call(Call::Master(call), retry, decode).await
    }

    async fn call<T>(
        &self,
        call: Request<'_>,
        retry: &mut Retry<'_>,
        decode: fn(Payload) -> Result<T, Malformed>,
    ) -> Result<T> {
        let directory = &self.client.cluster.directory;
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
