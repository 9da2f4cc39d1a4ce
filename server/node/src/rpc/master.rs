//! The master's calls. Any node answers them, from a catalog that it has confirmed to be current.

use std::sync::Arc;

use basaltdb_filter::NamePattern;
use basaltdb_master::{Catalog, ProcedureId, ProcedureState};
use basaltdb_model::{Error, Nonce, Procedure, Result, TableName, TableSchema, TableState};
use basaltdb_runtime::task;
use basaltdb_runtime::time::Duration;
use basaltdb_wire::{self as wire, MasterCall, Reply, TableQuery, meta};

use super::Service;
use super::placement::is_on;

/// Most procedures end within this, which saves their clients from polling.
const PROCEDURE_WAIT: Duration = Duration::from_secs(1);
/// How long older clients wait for a procedure whose id they do not use.
const LEGACY_WAIT: Duration = Duration::from_secs(600);

impl Service {
    pub(super) async fn master(&self, call: MasterCall) -> Result<Reply> {
        let catalog = || self.coordinator.current_catalog();
        Ok(match call {
            MasterCall::IsRunning => Reply::Flag(catalog().await.is_ok()),
            MasterCall::Start { procedure, nonce } => {
                Reply::ProcedureStarted(self.start(procedure, nonce).await?)
            }
            MasterCall::Run { procedure, nonce } => {
                Reply::ProcedureStarted(self.run(procedure, nonce).await?)
            }
            MasterCall::ProcedureResult(id) => {
                Reply::Procedure(procedure_state(&*catalog().await?, id))
            }
            MasterCall::StartFlush { table, families } => {
                self.start(Procedure::FlushTable { table, families }, None).await?;
                Reply::Milliseconds(LEGACY_WAIT.as_millis() as u64)
            }
            MasterCall::IsFlushDone(name) => Reply::Flag(is_flush_done(&*catalog().await?, &name)?),
            MasterCall::AlterStatus(name) => {
                let catalog = catalog().await?;
                let table = catalog.require_table(&name)?;
                let (waiting, total) = (catalog.regions_to_alter(table), table.regions.len());
                Reply::AlterStatus { waiting: waiting as u32, total: total as u32 }
            }
            MasterCall::TableNames(query) => Reply::TableNames(
                self.tables(query).await?.iter().map(|it| it.name.clone()).collect(),
            ),
            MasterCall::TableSchemas(query) => Reply::TableSchemas(
                self.tables(query).await?.into_iter().map(Arc::unwrap_or_clone).collect(),
            ),
            MasterCall::TableState(name) => {
                Reply::TableState(table_state(&*catalog().await?, &name)?)
            }
            MasterCall::Namespace(name) => {
                Reply::Namespace(catalog().await?.namespace(&name)?.clone())
            }
            MasterCall::Namespaces => {
                Reply::Namespaces(catalog().await?.namespaces().cloned().collect())
            }
            MasterCall::NamespaceNames => Reply::NamespaceNames(
                catalog().await?.namespaces().map(|it| it.name.clone()).collect(),
            ),
            MasterCall::ClusterStatus { wants_loads } => Reply::ClusterStatus(match wants_loads {
                true => self.status_with_loads(None).await?,
                false => self.coordinator.cluster_status().await?,
            }),
            MasterCall::TableCompactionTime(name) => self.compaction_time(Some(name), None).await?,
            MasterCall::RegionCompactionTime(name) => {
                self.compaction_time(name.table(), Some(name)).await?
            }
            MasterCall::IsOn(switch) => Reply::Flag(is_on(&*catalog().await?, switch)),
            MasterCall::SetSwitches { switches, is_on } => {
                self.set_switches(&switches, is_on).await?
            }
            MasterCall::Placement(call) => self.place(call).await?,
            MasterCall::SecurityCapabilities => Reply::SimpleAuthenticationOnly,
        })
    }

    async fn tables(&self, query: TableQuery) -> Result<Vec<Arc<TableSchema>>> {
        let catalog = self.coordinator.current_catalog().await?;
        // A pattern may take a few tenths of a second.
        match query.pattern {
            Some(_) => task::offload(async move { list(&catalog, query) }).await,
            None => list(&catalog, query),
        }
    }

    /// A procedure that fails soon gives its error here, where old clients look for it.
    async fn start(&self, procedure: Procedure, nonce: Option<Nonce>) -> Result<ProcedureId> {
        let nonce = nonce.map(whole_number);
        if matches!(procedure, Procedure::SplitRegion { .. }) {
            let catalog = self.coordinator.current_catalog().await?;
            let has_begun = nonce.is_some_and(|it| catalog.procedure_with_nonce(it).is_some());
            if !catalog.switches().splits && !has_begun {
                return Err(Error::InvalidArgument("the split switch is off".into()));
            }
        }
        let id = self.coordinator.submit(procedure, nonce).await?;
        self.coordinator.result_within(id, PROCEDURE_WAIT).await.transpose().map(|_| id)
    }

    async fn run(&self, procedure: Procedure, nonce: Option<Nonce>) -> Result<ProcedureId> {
        let id = self.coordinator.submit(procedure, nonce.map(whole_number)).await?;
        let unfinished = || Error::OutcomeUnknown(format!("procedure {id} is still running"));
        self.coordinator.result_within(id, LEGACY_WAIT).await.ok_or_else(unfinished)?.map(|()| id)
    }
}

fn whole_number(nonce: Nonce) -> u128 {
    let (Nonce::Random { group, nonce } | Nonce::Sequenced { client: group, number: nonce, .. }) =
        nonce;
    u128::from(group) << 64 | u128::from(nonce)
}

fn procedure_state(catalog: &Catalog, id: ProcedureId) -> wire::ProcedureState {
    match catalog.procedure(id) {
        None => wire::ProcedureState::NotFound,
        Some(ProcedureState::Running) => wire::ProcedureState::Running,
        Some(ProcedureState::Finished(result)) => wire::ProcedureState::Finished(result.clone()),
    }
}

/// The call names no procedure. A flush that waited behind a disabling has failed, though.
fn is_flush_done(catalog: &Catalog, name: &TableName) -> Result<bool> {
    let table = catalog.require_table(name)?;
    match catalog.is_flushing(table) {
        false if !table.should_serve() => Err(Error::TableNotEnabled(name.to_string())),
        is_flushing => Ok(!is_flushing),
    }
}

fn table_state(catalog: &Catalog, name: &TableName) -> Result<TableState> {
    if meta::is_system_table(name) {
        return Ok(TableState::Enabled);
    }
    Ok(catalog.require_table(name)?.state())
}

/// The schemas of the tables that a query picks, in the order of their names.
fn list(catalog: &Catalog, query: TableQuery) -> Result<Vec<Arc<TableSchema>>> {
    let TableQuery { mut names, pattern, namespace, includes_system, is_enabled } = query;
    let mut pattern = pattern.map(NamePattern::new).transpose()?;
    let namespace = namespace.filter(|namespace| !namespace.is_empty());
    namespace.iter().try_for_each(|name| catalog.namespace(name).map(drop))?;
    let state = is_enabled.map(|it| if it { TableState::Enabled } else { TableState::Disabled });
    names.sort();
    let system = meta::system_schemas().map(Arc::new).into_iter();
    let system = system.filter(|_| includes_system || !names.is_empty());
    let mut wanted = Vec::new();
    for schema in catalog.tables().map(|table| table.schema.clone()).chain(system) {
        let name = &schema.name;
        let mut matches = |text: String| pattern.as_mut().map_or(Ok(true), |it| it.matches(&text));
        if (names.is_empty() || names.binary_search(name).is_ok())
            && namespace.as_ref().is_none_or(|namespace| namespace == name.namespace())
            && state.is_none_or(|state| table_state(catalog, name) == Ok(state))
            && (matches(name.to_string())?
                || matches(format!("{}:{}", name.namespace(), name.qualifier()))?)
        {
            wanted.push(schema);
        }
    }
    wanted.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(wanted)
}
