//! Managing namespaces.

use basaltdb_model::Procedure;
use basaltdb_wire::{MasterCall, Payload, TableQuery};

use crate::{Admin, Namespace, Refusal, Result, TableName};

impl Admin {
    /// Creates a namespace, in which tables are named `namespace:table`.
    pub async fn create_namespace(&self, namespace: Namespace) -> Result<()> {
        self.run(Procedure::CreateNamespace(namespace)).await
    }

    /// Replaces all of a namespace's settings.
    pub async fn modify_namespace(&self, namespace: Namespace) -> Result<()> {
        self.run(Procedure::ModifyNamespace(namespace)).await
    }

    /// Deletes a namespace that has no tables.
    pub async fn drop_namespace(&self, name: &str) -> Result<()> {
        self.run(Procedure::DeleteNamespace(name.into())).await
    }

    /// All namespaces, with `default` and `hbase`.
    pub async fn list_namespaces(&self) -> Result<Vec<Namespace>> {
        self.look_up(MasterCall::Namespaces, Payload::into_namespaces).await
    }

    /// A namespace's settings.
    pub async fn describe_namespace(&self, name: &str) -> Result<Namespace> {
        let found = self.look_up(MasterCall::Namespace(name.into()), Payload::into_namespaces);
        found.await?.pop().ok_or_else(|| Refusal::NamespaceNotFound(name.into()).into())
    }

    /// The names of a namespace's tables.
    pub async fn list_namespace_tables(&self, name: &str) -> Result<Vec<TableName>> {
        let query = TableQuery {
            namespace: Some(name.into()),
            includes_system: true,
            ..Default::default()
        };
        self.look_up(MasterCall::TableNames(query), Payload::into_table_names).await
    }
}
