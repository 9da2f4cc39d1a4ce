//! Tables and column families.
//!
//! As in HBase, settings are bags of text. Unknown keys are kept and echoed, because clients read,
//! edit and write back whole descriptors.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::limits::{FAMILY_NAME_BYTES_MAX, SCHEMA_BYTES_MAX, TABLE_NAME_BYTES_MAX};
use crate::mutation::invalid;
use crate::{Error, Printable, Result};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TableName {
    namespace: String,
    qualifier: String,
}

impl TableName {
    pub const DEFAULT_NAMESPACE: &str = "default";

    pub fn new(namespace: &str, qualifier: &str) -> Result<Self> {
        for (part, text, extra) in [("namespace", namespace, "_"), ("table", qualifier, "_-.")] {
            if text.is_empty() || text.len() > TABLE_NAME_BYTES_MAX {
                return invalid(format!(
                    "a {part} name must have 1 to {TABLE_NAME_BYTES_MAX} bytes"
                ));
            }
            if let Some(illegal) =
                text.chars().find(|c| !c.is_alphanumeric() && !extra.contains(*c))
            {
                return invalid(format!(
                    "illegal character {illegal:?} in {part} name {text:?}: use letters, digits and {extra}"
                ));
            }
            if text.starts_with(['.', '-']) || text == "zookeeper" {
                return invalid(format!("a {part} name cannot start with . or -, or be zookeeper"));
            }
        }
        Ok(Self { namespace: namespace.into(), qualifier: qualifier.into() })
    }

    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    pub fn qualifier(&self) -> &str {
        &self.qualifier
    }
}

impl FromStr for TableName {
    type Err = Error;

    /// Parses `table` or `namespace:table`.
    fn from_str(text: &str) -> Result<Self> {
        let (namespace, qualifier) =
            text.split_once(':').unwrap_or((Self::DEFAULT_NAMESPACE, text));
        Self::new(namespace, qualifier)
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace != Self::DEFAULT_NAMESPACE {
            write!(formatter, "{}:", self.namespace)?;
        }
        formatter.write_str(&self.qualifier)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TableState {
    Enabled,
    Disabled,
    Disabling,
    Enabling,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attributes {
    pub values: BTreeMap<Bytes, Bytes>,
    pub configuration: BTreeMap<String, String>,
}

impl Attributes {
    pub fn set(&mut self, key: &str, value: impl ToString) {
        self.values.insert(key.to_owned().into(), value.to_string().into());
    }

    /// The value of `key`, in any letter case, or `default` if it is not set.
    pub fn get<T: FromStr>(&self, key: &str, default: T) -> Result<T> {
        let value = self.values.get(key.as_bytes()).map(|value| &value[..]);
        let Some(value) = value.or_else(|| self.configuration.get(key).map(String::as_bytes))
        else {
            return Ok(default);
        };
        let parsed = String::from_utf8_lossy(value).trim().to_ascii_lowercase().parse();
        parsed
            .or_else(|_| invalid(format!("{:?} is not a valid value for {key}", Printable(value))))
    }

    /// Which of `names` the value of `key` is, if it is set.
    fn choice(&self, key: &str, names: &[&'static str]) -> Result<Option<&'static str>> {
        let value = self.get(key, String::new())?;
        match names.iter().find(|name| name.eq_ignore_ascii_case(&value)) {
            None if !value.is_empty() => {
                invalid(format!("{key} must be one of {}", names.join(", ")))
            }
            name => Ok(name.copied()),
        }
    }

    fn byte_count(&self) -> usize {
        let values = self.values.iter().map(|(key, value)| key.len() + value.len());
        values.chain(self.configuration.iter().map(|(key, value)| key.len() + value.len())).sum()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum KeepDeletedCells {
    False,
    True,
    Ttl,
}

impl FromStr for KeepDeletedCells {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text {
            "false" => Ok(Self::False),
            "true" => Ok(Self::True),
            "ttl" => Ok(Self::Ttl),
            _ => Err(()),
        }
    }
}

/// A column family. The accessors parse text, so hot paths keep their results. They fail only for
/// a schema that [`TableSchema::validate`] refuses.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FamilySchema {
    pub name: Bytes,
    pub attributes: Attributes,
}

impl FamilySchema {
    pub fn new(name: impl AsRef<[u8]>) -> Self {
        Self { name: Bytes::copy_from_slice(name.as_ref()), attributes: Attributes::default() }
    }

    /// Sets an attribute by its HBase name, such as `VERSIONS`.
    pub fn with(mut self, key: &str, value: impl ToString) -> Self {
        self.attributes.set(key, value);
        self
    }

    pub fn versions(&self) -> Result<u32> {
        self.attributes.get("VERSIONS", 1)
    }

    pub fn min_versions(&self) -> Result<u32> {
        self.attributes.get("MIN_VERSIONS", 0)
    }

    /// `None` keeps cells for ever.
    pub fn ttl_ms(&self) -> Result<Option<i64>> {
        let seconds = self.attributes.get("TTL", i32::MAX)?;
        Ok((seconds != i32::MAX && seconds != -1).then_some(i64::from(seconds) * 1000))
    }

    pub fn keep_deleted_cells(&self) -> Result<KeepDeletedCells> {
        self.attributes.get("KEEP_DELETED_CELLS", KeepDeletedCells::False)
    }

    pub fn block_bytes(&self) -> Result<Option<usize>> {
        Ok(Some(self.attributes.get("BLOCKSIZE", 0)?).filter(|&bytes| bytes > 0))
    }

    pub fn compression(&self) -> Result<Option<&'static str>> {
        let names = ["NONE", "BROTLI", "BZIP2", "GZ", "LZ4", "LZMA", "LZO", "SNAPPY", "ZSTD"];
        self.attributes.choice("COMPRESSION", &names)
    }

    pub fn bloom_filter(&self) -> Result<Option<&'static str>> {
        self.attributes.choice("BLOOMFILTER", &["NONE", "ROW", "ROWCOL", "ROWPREFIX_FIXED_LENGTH"])
    }

    pub fn new_version_behavior(&self) -> Result<bool> {
        self.attributes.get("NEW_VERSION_BEHAVIOR", false)
    }

    fn validate(&self) -> Result<()> {
        let name = Printable(&self.name);
        if self.name.is_empty() || self.name.len() > FAMILY_NAME_BYTES_MAX {
            return invalid(format!("a family name must have 1 to {FAMILY_NAME_BYTES_MAX} bytes"));
        }
        let is_illegal = |byte: &u8| byte.is_ascii_control() || b":/\\".contains(byte);
        if self.name[0] == b'.' || self.name.iter().any(is_illegal) {
            return invalid(format!(
                "family name {name:?} cannot start with a period or hold a colon, slash or control character"
            ));
        }
        if self.versions()? == 0 || self.min_versions()? > self.versions()? {
            return invalid(format!(
                "VERSIONS of family {name} must be positive and at least MIN_VERSIONS"
            ));
        }
        if self.ttl_ms()?.is_some_and(|ttl_ms| ttl_ms <= 0) {
            return invalid(format!("TTL of family {name} must be positive"));
        }
        self.block_bytes()?;
        self.compression()?;
        self.bloom_filter()?;
        self.keep_deleted_cells()?;
        self.new_version_behavior().map(drop)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableSchema {
    pub name: TableName,
    /// Sorted by name.
    pub families: Vec<FamilySchema>,
    pub attributes: Attributes,
}

impl TableSchema {
    pub fn new(name: TableName, families: impl IntoIterator<Item = FamilySchema>) -> Self {
        let mut families: Vec<_> = families.into_iter().collect();
        families.sort_by(|a, b| a.name.cmp(&b.name));
        Self { name, families, attributes: Attributes::default() }
    }

    pub fn family(&self, name: &[u8]) -> Result<&FamilySchema> {
        match self.families.binary_search_by(|family| family.name[..].cmp(name)) {
            Ok(index) => Ok(&self.families[index]),
            Err(_) => Err(Error::NoSuchFamily {
                family: Printable(&name[..name.len().min(FAMILY_NAME_BYTES_MAX)]).to_string(),
                table: self.name.to_string(),
            }),
        }
    }

    pub fn is_read_only(&self) -> Result<bool> {
        self.attributes.get("READONLY", false)
    }

    /// The size at which this table's regions split, if it overrides the node's.
    pub fn region_bytes_max(&self) -> Result<Option<u64>> {
        let bytes: i64 = self.attributes.get("MAX_FILESIZE", -1)?;
        Ok(u64::try_from(bytes).ok().filter(|&bytes| bytes > 0))
    }

    /// The time between major compactions, if it overrides the node's. Zero means never.
    pub fn major_compaction_period(&self) -> Result<Option<Duration>> {
        let ms: i64 = self.attributes.get("hbase.hregion.majorcompaction", -1)?;
        Ok(u64::try_from(ms).ok().map(Duration::from_millis))
    }

    /// Whether regions may start a major compaction that nobody asked for.
    pub fn is_compaction_enabled(&self) -> Result<bool> {
        self.attributes.get("COMPACTION_ENABLED", true)
    }

    /// Whether regions may split at all, even on command.
    pub fn allows_splits(&self) -> Result<bool> {
        self.attributes.get("SPLIT_ENABLED", true)
    }

    /// Of HBase's split policies only the one that never splits is told from the default.
    pub fn splits_by_itself(&self) -> bool {
        let policy = self.attributes.values.get(&b"SPLIT_POLICY"[..]);
        self.allows_splits() == Ok(true)
            && !policy.is_some_and(|class| class.ends_with(b".DisabledRegionSplitPolicy"))
    }

    pub fn validate(&self) -> Result<()> {
        if self.families.is_empty() {
            return invalid(format!("table {} must have at least one column family", self.name));
        }
        if !self.families.is_sorted_by(|a, b| a.name < b.name) {
            return invalid(format!("table {} names a column family twice", self.name));
        }
        let families =
            self.families.iter().map(|family| family.name.len() + family.attributes.byte_count());
        if families.sum::<usize>() + self.attributes.byte_count() > SCHEMA_BYTES_MAX {
            return invalid(format!("the schema exceeds the limit of {SCHEMA_BYTES_MAX} bytes"));
        }
        if self
            .attributes
            .values
            .keys()
            .any(|key| key.to_ascii_lowercase().starts_with(b"coprocessor$"))
        {
            return Err(Error::Unsupported("coprocessors".into()));
        }
        if self.attributes.get("REGION_REPLICATION", 1)? != 1 {
            return Err(Error::Unsupported("region replicas (REGION_REPLICATION)".into()));
        }
        if self.families.iter().any(|it| it.attributes.values.contains_key(&b"ENCRYPTION"[..])) {
            return Err(Error::Unsupported("encrypted families (ENCRYPTION)".into()));
        }
        self.allows_splits()?;
        self.is_read_only()?;
        self.region_bytes_max()?;
        self.major_compaction_period()?;
        self.is_compaction_enabled()?;
        self.families.iter().try_for_each(FamilySchema::validate)
    }
}

/// For each family that an alter added, the version of its table that added it. A region may skip
/// versions, so only this tells a family that was deleted and added again from one that stayed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FamilyBirths(BTreeMap<Bytes, u64>);

impl FamilyBirths {
    /// The table went from `old` to `new` at `version`.
    pub fn note_alter(&mut self, old: &TableSchema, new: &TableSchema, version: u64) {
        self.0.retain(|name, _| new.family(name).is_ok());
        let added = new.families.iter().filter(|family| old.family(&family.name).is_err());
        self.0.extend(added.map(|family| (family.name.clone(), version)));
    }

    pub fn is_added_after(&self, family: &[u8], version: u64) -> bool {
        self.0.get(family).is_some_and(|birth| *birth > version)
    }

    pub fn has_any_after(&self, version: u64) -> bool {
        self.0.values().any(|birth| *birth > version)
    }
}
