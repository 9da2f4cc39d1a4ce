//! Namespaces. No region knows of them, so each change is one step.

use basaltdb_model::{Error, Namespace, Result};

use super::Catalog;
use super::procedures::Begun;

const NAMESPACES_MAX: usize = 10_000;

impl Catalog {
    pub fn namespaces(&self) -> impl Iterator<Item = &Namespace> {
        self.namespaces.values().map(|namespace| &**namespace)
    }

    pub fn namespace(&self, name: &str) -> Result<&Namespace> {
        Namespace::validate_name(name)?;
        self.namespaces
            .get(name)
            .map(|it| &**it)
            .ok_or_else(|| Error::NamespaceNotFound(name.into()))
    }

    pub(super) fn create_namespace(&mut self, namespace: Namespace) -> Result<Begun> {
        if self.namespaces.contains_key(&namespace.name) {
            return Err(Error::NamespaceExists(namespace.name));
        }
        if self.namespaces.len() >= NAMESPACES_MAX {
            let reason = format!("a cluster can have {NAMESPACES_MAX} namespaces at most");
            return Err(Error::InvalidArgument(reason));
        }
        self.namespaces.insert(namespace.name.clone(), namespace.into());
        Ok(Begun::Finished)
    }

    pub(super) fn modify_namespace(&mut self, namespace: Namespace) -> Result<Begun> {
        self.namespace(&namespace.name)?;
        self.namespaces.insert(namespace.name.clone(), namespace.into());
        Ok(Begun::Finished)
    }

    pub(super) fn delete_namespace(&mut self, name: &str) -> Result<Begun> {
        self.namespace(name)?;
        if Namespace::RESERVED.contains(&name) {
            return Err(Error::InvalidArgument(format!(
                "namespace {name} is reserved, and cannot be deleted"
            )));
        }
        if let Some(table) = self.tables.keys().find(|table| table.namespace() == name) {
            return Err(Error::InvalidArgument(format!(
                "only an empty namespace can be deleted, and {name} has the table {table}"
            )));
        }
        self.namespaces.remove(name);
        Ok(Begun::Finished)
    }
}
