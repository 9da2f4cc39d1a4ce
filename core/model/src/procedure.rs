//! Administrative changes, which the master carries out one at a time for each table.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::limits::{
    FAMILY_NAME_BYTES_MAX, INITIAL_REGIONS_MAX, NAMESPACE_BYTES_MAX, ROW_KEY_BYTES_MAX,
    SCHEMA_BYTES_MAX,
};
use crate::mutation::invalid;
use crate::{Error, FamilySchema, Printable, RegionInfo, Result, TableName, TableSchema};

const SPLIT_KEYS_BYTES_MAX: usize = 16 << 20;

/// A group of tables. Its settings are kept and echoed, and have no effect.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Namespace {
    pub name: String,
    pub configuration: BTreeMap<String, String>,
}

impl Namespace {
    /// The namespace of `hbase:meta` and `hbase:namespace`.
    pub const SYSTEM: &str = "hbase";
    /// These always exist.
    pub const RESERVED: [&str; 2] = [TableName::DEFAULT_NAMESPACE, Self::SYSTEM];

    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), configuration: BTreeMap::new() }
    }

    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.configuration.insert(key.into(), value.to_string());
        self
    }

    pub fn validate_name(name: &str) -> Result<()> {
        TableName::new(name, "table").map(drop)
    }

    fn validate(&self) -> Result<()> {
        Self::validate_name(&self.name)?;
        let sizes = self.configuration.iter().map(|(key, value)| key.len() + value.len());
        if sizes.sum::<usize>() > NAMESPACE_BYTES_MAX {
            return invalid(format!(
                "a namespace's settings exceed the limit of {NAMESPACE_BYTES_MAX} bytes"
            ));
        }
        Ok(())
    }
}

/// An alteration of a table. It is applied to the schema that the table has when its turn comes.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum SchemaChange {
    /// Families that the new schema lacks are deleted, with their data.
    Replace(TableSchema),
    AddFamily(FamilySchema),
    /// Replaces all the settings of the family with this name.
    ModifyFamily(FamilySchema),
    DeleteFamily(Bytes),
}

impl SchemaChange {
    /// The schema that results, which is valid.
    pub fn apply_to(self, schema: &TableSchema) -> Result<TableSchema> {
        let mut next = schema.clone();
        let find = |name: &Bytes| schema.families.binary_search_by(|family| family.name.cmp(name));
        let refusal = |name: &Bytes, reason: &str| {
            let (family, table) = (Printable(name), &schema.name);
            Error::InvalidFamilyOperation(format!("family {family:?} of table {table} {reason}"))
        };
        match self {
            Self::Replace(whole) => next = whole,
            Self::AddFamily(family) => match find(&family.name) {
                Ok(_) => return Err(refusal(&family.name, "exists already")),
                Err(index) => next.families.insert(index, family),
            },
            Self::ModifyFamily(family) => match find(&family.name) {
                Ok(index) => next.families[index] = family,
                Err(_) => return Err(refusal(&family.name, "does not exist")),
            },
            Self::DeleteFamily(name) => match find(&name) {
                Ok(_) if next.families.len() == 1 => {
                    return Err(refusal(&name, "is the only one, so it cannot be deleted"));
                }
                Ok(index) => drop(next.families.remove(index)),
                Err(_) => return Err(refusal(&name, "does not exist")),
            },
        }
        next.validate().map(|()| next)
    }

    fn validate(&self, table: &TableName) -> Result<()> {
        match self {
            Self::Replace(schema) if schema.name != *table => {
                invalid(format!("the new schema of table {table} is for table {}", schema.name))
            }
            Self::Replace(schema) => schema.validate(),
            Self::AddFamily(family) | Self::ModifyFamily(family) => {
                TableSchema::new(table.clone(), [family.clone()]).validate()
            }
            Self::DeleteFamily(name) => validate_family_names(std::slice::from_ref(name)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Procedure {
    /// The split keys may be in any order.
    CreateTable {
        schema: TableSchema,
        split_keys: Vec<Bytes>,
    },
    DeleteTable(TableName),
    DisableTable(TableName),
    EnableTable(TableName),
    /// Replaces a disabled table by an empty and enabled one.
    TruncateTable {
        table: TableName,
        keeps_splits: bool,
    },
    AlterTable {
        table: TableName,
        change: SchemaChange,
    },
    /// The families named must exist. Basalt flushes the others too.
    FlushTable {
        table: TableName,
        families: Vec<Bytes>,
    },
    /// Without a key, the server chooses one.
    SplitRegion {
        region: RegionInfo,
        key: Option<Bytes>,
    },
    CreateNamespace(Namespace),
    ModifyNamespace(Namespace),
    DeleteNamespace(String),
}

impl Procedure {
    /// The table that it is about, if any.
    pub fn table(&self) -> Option<&TableName> {
        match self {
            Self::CreateTable { schema, .. } => Some(&schema.name),
            Self::DeleteTable(table)
            | Self::DisableTable(table)
            | Self::EnableTable(table)
            | Self::TruncateTable { table, .. }
            | Self::AlterTable { table, .. }
            | Self::FlushTable { table, .. } => Some(table),
            Self::SplitRegion { region, .. } => Some(&region.table),
            Self::CreateNamespace(_) | Self::ModifyNamespace(_) | Self::DeleteNamespace(_) => None,
        }
    }

    /// Checks all that needs no catalog, before the procedure takes up room in the log.
    pub fn validate(&self) -> Result<()> {
        if self.table().is_some_and(|table| table.namespace() == Namespace::SYSTEM) {
            return invalid("the namespace hbase is reserved, and its tables cannot be changed");
        }
        match self {
            Self::CreateTable { schema, split_keys } => {
                schema.validate()?;
                validate_split_keys(split_keys)
            }
            Self::AlterTable { table, change } => change.validate(table),
            Self::FlushTable { families, .. } => validate_family_names(families),
            Self::SplitRegion { region, key } => {
                if region.range.start.len().max(region.range.end.len()) > ROW_KEY_BYTES_MAX {
                    return invalid("the region's bounds are too long to be row keys");
                }
                validate_split_keys(key.as_slice())
            }
            Self::CreateNamespace(namespace) | Self::ModifyNamespace(namespace) => {
                namespace.validate()
            }
            Self::DeleteNamespace(name) => Namespace::validate_name(name),
            Self::DeleteTable(_)
            | Self::DisableTable(_)
            | Self::EnableTable(_)
            | Self::TruncateTable { .. } => Ok(()),
        }
    }
}

fn validate_family_names(names: &[Bytes]) -> Result<()> {
    if names.iter().any(|name| name.is_empty() || name.len() > FAMILY_NAME_BYTES_MAX) {
        return invalid(format!("a family name must have 1 to {FAMILY_NAME_BYTES_MAX} bytes"));
    }
    if names.iter().map(Bytes::len).sum::<usize>() > SCHEMA_BYTES_MAX {
        return invalid("more families are named than a table can have");
    }
    Ok(())
}

fn validate_split_keys(keys: &[Bytes]) -> Result<()> {
    if keys.len() >= INITIAL_REGIONS_MAX
        || keys.iter().map(Bytes::len).sum::<usize>() > SPLIT_KEYS_BYTES_MAX
    {
        return invalid(format!(
            "a table can start with {INITIAL_REGIONS_MAX} regions and {SPLIT_KEYS_BYTES_MAX} bytes of split keys at most"
        ));
    }
    if keys.iter().any(|key| key.is_empty() || key.len() > ROW_KEY_BYTES_MAX) {
        return invalid(format!("a split key must have 1 to {ROW_KEY_BYTES_MAX} bytes"));
    }
    if keys.iter().collect::<BTreeSet<_>>().len() < keys.len() {
        return invalid("all split keys must differ");
    }
    Ok(())
}
