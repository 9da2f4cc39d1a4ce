//! Requests about namespaces.

use basaltdb_client::Admin;

use super::schemas::NO_QUOTAS;
use crate::shell::console::Console;
use crate::shell::failure::Result;
use crate::shell::request::NamespaceRequest;
use crate::shell::value::Value;

pub async fn serve(
    admin: &Admin,
    request: NamespaceRequest,
    console: &mut Console<'_>,
) -> Result<Value> {
    match request {
        NamespaceRequest::Create(namespace) => admin.create_namespace(namespace).await?,
        NamespaceRequest::Drop(name) => admin.drop_namespace(&name).await?,
        NamespaceRequest::Alter(name, changes) => {
            let mut namespace = admin.describe_namespace(&name).await?;
            for (key, value) in changes {
                namespace.configuration.remove(&key);
                namespace.configuration.extend(value.map(|value| (key, value)));
            }
            admin.modify_namespace(namespace).await?;
        }
        NamespaceRequest::Describe(name) => {
            let settings = admin.describe_namespace(&name).await?.configuration;
            let settings: String =
                settings.iter().map(|(key, value)| format!(", {key} => '{value}'")).collect();
            console
                .line(format_args!("DESCRIPTION\n{{NAME => '{name}'{settings}}}\n{NO_QUOTAS}"))?;
        }
        NamespaceRequest::List(pattern) => {
            let names = admin.list_namespaces().await?.into_iter().map(|namespace| namespace.name);
            console.list(
                "NAMESPACE",
                &names.filter(|name| pattern.is_match(name)).collect::<Vec<_>>(),
            )?;
        }
        NamespaceRequest::ListTables(name) => {
            let tables = admin.list_namespace_tables(&name).await?;
            let names: Vec<_> = tables.iter().map(|table| table.qualifier().to_owned()).collect();
            console.list("TABLE", &names)?;
            return Ok(Value::Array(names.into_iter().map(Value::text).collect()));
        }
    }
    Ok(Value::Nil)
}
