//! The master's calls and the registry's. A node names itself as the master and as the server of
//! `hbase:meta`, since it can answer for both; a client then needs no node but the one it reached.

use std::sync::Arc;

use basaltdb_master::{NodeState, Operation, ProcedureState};
use basaltdb_model::{Error, Nonce, Result, TableName, TableSchema};
use basaltdb_wire::{
    self as wire, ClusterIdentity, MasterCall, Procedure, RegistryCall, Reply, TableQuery,
};

use super::Service;

impl Service {
    pub(super) async fn master(&self, call: MasterCall) -> Result<Reply> {
        Ok(match call {
            MasterCall::IsRunning => {
                Reply::MasterRunning(self.coordinator.current_catalog().await.is_ok())
            }
            MasterCall::Start { procedure, nonce } => {
                let nonce = nonce.map(
                    |(Nonce::Random { group, nonce }
                     | Nonce::Sequenced { client: group, number: nonce, .. })| {
                        u128::from(group) << 64 | u128::from(nonce)
                    },
                );
                Reply::ProcedureStarted(self.coordinator.submit(operation(procedure), nonce).await?)
            }
            MasterCall::ProcedureResult(id) => {
                Reply::Procedure(match self.coordinator.current_catalog().await?.procedure(id) {
                    None => wire::ProcedureState::NotFound,
                    Some(ProcedureState::Running) => wire::ProcedureState::Running,
                    Some(ProcedureState::Finished(result)) => {
                        wire::ProcedureState::Finished(result.clone())
                    }
                })
            }
            MasterCall::TableNames(query) => Reply::TableNames(
                self.schemas(query).await?.iter().map(|schema| schema.name.clone()).collect(),
            ),
            MasterCall::TableSchemas(query) => Reply::TableSchemas(
                self.schemas(query).await?.into_iter().map(Arc::unwrap_or_clone).collect(),
            ),
            MasterCall::ClusterStatus => {
                Reply::ClusterStatus(self.coordinator.cluster_status().await?)
            }
        })
    }

    async fn schemas(
        &self,
        TableQuery { names, pattern, namespace, .. }: TableQuery,
    ) -> Result<Vec<Arc<TableSchema>>> {
        let pattern = pattern.map(|pattern| {
            // Compiled alone first, so that a stray bracket cannot pair up with the ones added here.
            let whole = regex_lite::Regex::new(&pattern)
                .and_then(|_| regex_lite::Regex::new(&format!("^(?:{pattern})$")));
            whole.map_err(|error| {
                Error::InvalidArgument(format!("the table pattern cannot be used: {error}"))
            })
        });
        let pattern = pattern.transpose()?;
        let namespace = namespace.filter(|namespace| !namespace.is_empty());
        if let Some(unknown) =
            namespace.clone().filter(|it| it != TableName::DEFAULT_NAMESPACE && it != "hbase")
        {
            return Err(Error::NamespaceNotFound(unknown));
        }
        let is_wanted = |name: &TableName| {
            let spellings =
                [name.to_string(), format!("{}:{}", name.namespace(), name.qualifier())];
            (names.is_empty() || names.contains(name))
                && namespace.as_ref().is_none_or(|namespace| namespace == name.namespace())
                && pattern
                    .as_ref()
                    .is_none_or(|pattern| spellings.iter().any(|it| pattern.is_match(it)))
        };
        let catalog = self.coordinator.current_catalog().await?;
        Ok(catalog
            .tables()
            .map(|table| table.schema.clone())
            .filter(|schema| is_wanted(&schema.name))
            .collect())
    }

    pub(super) fn registry(&self, call: RegistryCall) -> Reply {
        let own = self.name.clone();
        let others = || {
            let catalog = self.coordinator.catalog();
            let members = catalog.nodes().values().filter(|node| node.state != NodeState::Replaced);
            members
                .map(|node| node.name.clone())
                .filter(|name| *name != self.name)
                .collect::<Vec<_>>()
        };
        match call {
            RegistryCall::ClusterId => Reply::ClusterId(ClusterIdentity {
                id: self.cluster_id(),
                now_ms: Some(self.clock.now_ms()),
            }),
            RegistryCall::MetaServer => Reply::MetaServer(own),
            RegistryCall::ActiveMaster => Reply::ActiveMaster(own),
            RegistryCall::BootstrapNodes => Reply::BootstrapNodes([vec![own], others()].concat()),
            RegistryCall::Masters => Reply::Masters { active: own, backups: others() },
        }
    }
}

fn operation(procedure: Procedure) -> Operation {
    match procedure {
        Procedure::CreateTable { schema, split_keys } => Operation::Create { schema, split_keys },
        Procedure::DeleteTable(table) => Operation::Drop(table),
        Procedure::DisableTable(table) => Operation::Disable(table),
        Procedure::EnableTable(table) => Operation::Enable(table),
        Procedure::SplitRegion { region, key } => Operation::Split {
            table: region.table,
            start: region.range.start,
            region_id: region.id,
            key,
        },
    }
}
