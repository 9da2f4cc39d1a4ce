//! A table's families as the store uses them: parsed once, sorted by name and known by index.

use std::sync::Arc;

use basaltdb_model::{Printable, TableSchema};
use bytes::Bytes;

use crate::file::Layout;
use crate::rules::{Era, Rules};
use crate::{Result, StoreError};

#[derive(Clone)]
pub(crate) struct Family {
    pub name: Bytes,
    pub rules: Rules,
    pub layout: Layout,
    /// Its earlier rules, oldest first.
    pub eras: Vec<Era>,
}

/// An internal family holds the region's own records. It is read only when asked for by name.
pub(crate) fn is_internal(family: &[u8]) -> bool {
    family.first() == Some(&0)
}

#[derive(Clone)]
pub(crate) struct Families {
    pub schema: Arc<TableSchema>,
    pub list: Vec<Family>,
    /// Whether a family that is not internal has a TTL.
    pub has_ttl: bool,
}

impl Families {
    pub fn parse(schema: Arc<TableSchema>) -> basaltdb_model::Result<Self> {
        let mut list = Vec::with_capacity(schema.families.len());
        for family in &schema.families {
            let (name, rules) = (family.name.clone(), Rules::parse(family)?);
            list.push(Family { name, rules, layout: Layout::parse(family)?, eras: Vec::new() });
        }
        list.sort_by(|a, b| a.name.cmp(&b.name));
        let has_ttl =
            list.iter().any(|family| family.rules.ttl_ms.is_some() && !is_internal(&family.name));
        Ok(Self { schema, list, has_ttl })
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.list.binary_search_by(|family| family.name[..].cmp(name)).ok()
    }

    #[inline]
    pub fn index_of(&self, name: &[u8]) -> Result<usize> {
        self.find(name).ok_or_else(|| {
            let (table, name) = (&self.schema.name, Printable(name));
            StoreError::Refused(format!("table {table} has no family {name:?}"))
        })
    }
}
