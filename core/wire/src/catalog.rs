//! Names and descriptions of tables, regions and servers.

use std::fmt;

use basaltdb_model::{
    Address, Attributes, Error, FamilySchema, KeyRange, Namespace, RegionInfo, Result, ServerName,
    TableName, TableSchema,
};
use bytes::Bytes;

use crate::error::{excerpt, invalid, unsupported};
use crate::{message, meta};

const FULL_NAME: i32 = 1;
const ENCODED_NAME: i32 = 2;
const ENCODED_NAME_BYTES: usize = 32;

/// How a call names a region: by its full name, or by its encoded name alone.
#[derive(Clone, PartialEq, Eq)]
pub struct RegionName(pub Bytes);

impl RegionName {
    /// The full name. Computing it takes a hash, so keep it.
    pub fn of(region: &RegionInfo) -> Self {
        Self(if meta::is_table(&region.table) { meta::REGION_NAME.into() } else { region.name() })
    }

    /// What [`RegionInfo::encoded_name`] gives for the region, whichever way it was named.
    pub fn encoded(&self) -> &[u8] {
        if self.0 == meta::REGION_NAME {
            return meta::ENCODED_REGION_NAME.as_bytes();
        }
        let hash = self.0.strip_suffix(b".").and_then(<[u8]>::last_chunk::<ENCODED_NAME_BYTES>);
        hash.map_or(&self.0, |hash| hash)
    }

    pub fn is_meta(&self) -> bool {
        self.encoded() == meta::ENCODED_REGION_NAME.as_bytes()
    }

    /// Whether it is the region of `hbase:meta` or of `hbase:namespace`, which any node serves.
    pub fn is_system(&self) -> bool {
        self.is_meta() || self.encoded() == meta::ENCODED_NAMESPACE_REGION_NAME.as_bytes()
    }

    /// The table, if this is a full name.
    pub fn table(&self) -> Option<TableName> {
        let (table, Some(_)) = meta::sort_key(&self.0) else { return None };
        str::from_utf8(table).ok()?.parse().ok()
    }

    /// The region that a full name stands for, given the one thing that the name lacks.
    pub(crate) fn to_region(&self, end: Bytes) -> Option<RegionInfo> {
        let (_, Some((start, Some(suffix)))) = meta::sort_key(&self.0) else { return None };
        let id = str::from_utf8(suffix).ok()?.split(['.', '_']).next()?.parse().ok()?;
        let range = KeyRange { start: self.0.slice_ref(start), end };
        Some(RegionInfo { table: self.table()?, range, id })
    }
}

impl fmt::Display for RegionName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        excerpt(&self.0).fmt(formatter)
    }
}

impl fmt::Debug for RegionName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "\"{self}\"")
    }
}

impl From<&RegionName> for message::Region {
    fn from(RegionName(name): &RegionName) -> Self {
        let form = if name.contains(&b',') { FULL_NAME } else { ENCODED_NAME };
        Self { form, name: name.clone() }
    }
}

impl From<message::Region> for RegionName {
    fn from(region: message::Region) -> Self {
        Self(region.name)
    }
}

impl From<&TableName> for message::TableName {
    fn from(name: &TableName) -> Self {
        Self { namespace: name.namespace().into(), qualifier: name.qualifier().into() }
    }
}

impl TryFrom<message::TableName> for TableName {
    type Error = Error;

    fn try_from(name: message::TableName) -> Result<Self> {
        match &name.namespace[..] {
            "" => Self::new(Self::DEFAULT_NAMESPACE, &name.qualifier),
            namespace => Self::new(namespace, &name.qualifier),
        }
    }
}

impl From<&ServerName> for message::ServerName {
    fn from(ServerName { address, start_code }: &ServerName) -> Self {
        Self { host: address.host.clone(), port: address.port.into(), start_code: *start_code }
    }
}

impl TryFrom<message::ServerName> for ServerName {
    type Error = Error;

    fn try_from(name: message::ServerName) -> Result<Self> {
        let Ok(port) = name.port.try_into() else {
            return invalid(format!("{} is not a port", name.port));
        };
        let address = Address { host: name.host.to_ascii_lowercase(), port };
        Ok(Self { address, start_code: name.start_code })
    }
}

impl From<&RegionInfo> for message::RegionInfo {
    fn from(RegionInfo { table, range, id }: &RegionInfo) -> Self {
        let KeyRange { start, end } = range.clone();
        Self { id: *id, table: table.into(), start, end, ..Self::default() }
    }
}

impl TryFrom<message::RegionInfo> for RegionInfo {
    type Error = Error;

    fn try_from(region: message::RegionInfo) -> Result<Self> {
        if region.replica != 0 {
            return unsupported("region replicas that clients can name");
        }
        let range = KeyRange { start: detach(&region.start), end: detach(&region.end) };
        Ok(Self { table: region.table.try_into()?, range, id: region.id })
    }
}

/// Descriptions live long, and must not keep the buffer of their frame alive.
pub(crate) fn detach(bytes: &Bytes) -> Bytes {
    Bytes::copy_from_slice(bytes)
}

/// Converts each of a list of messages.
pub(crate) fn decode_all<M, T: TryFrom<M, Error = Error>>(messages: Vec<M>) -> Result<Vec<T>> {
    messages.into_iter().map(T::try_from).collect()
}

fn encode_attributes(attributes: &Attributes) -> (Vec<message::BytesPair>, Vec<message::TextPair>) {
    let Attributes { values, configuration } = attributes.clone();
    (
        values.into_iter().map(|(key, value)| message::BytesPair { key, value }).collect(),
        configuration.into_iter().map(|(key, value)| message::TextPair { key, value }).collect(),
    )
}

fn decode_attributes(
    values: &[message::BytesPair],
    configuration: Vec<message::TextPair>,
) -> Attributes {
    Attributes {
        values: values.iter().map(|pair| (detach(&pair.key), detach(&pair.value))).collect(),
        configuration: configuration.into_iter().map(|pair| (pair.key, pair.value)).collect(),
    }
}

impl From<&FamilySchema> for message::FamilySchema {
    fn from(family: &FamilySchema) -> Self {
        let (values, configuration) = encode_attributes(&family.attributes);
        Self { name: family.name.clone(), values, configuration }
    }
}

impl From<message::FamilySchema> for FamilySchema {
    fn from(family: message::FamilySchema) -> Self {
        let attributes = decode_attributes(&family.values, family.configuration);
        Self { name: detach(&family.name), attributes }
    }
}

impl From<&TableSchema> for message::TableSchema {
    fn from(schema: &TableSchema) -> Self {
        let families = schema.families.iter().map(Into::into).collect();
        let (values, configuration) = encode_attributes(&schema.attributes);
        Self { name: (&schema.name).into(), values, families, configuration }
    }
}

impl TryFrom<message::TableSchema> for TableSchema {
    type Error = Error;

    fn try_from(schema: message::TableSchema) -> Result<Self> {
        let families = schema.families.into_iter().map(Into::into);
        let attributes = decode_attributes(&schema.values, schema.configuration);
        Ok(Self { attributes, ..Self::new(schema.name.try_into()?, families) })
    }
}

impl From<&Namespace> for message::Namespace {
    fn from(namespace: &Namespace) -> Self {
        let Namespace { name, configuration } = namespace.clone();
        let pairs = configuration.into_iter().map(|(key, value)| message::TextPair { key, value });
        Self { name, configuration: pairs.collect() }
    }
}

impl From<message::Namespace> for Namespace {
    fn from(message::Namespace { name, configuration }: message::Namespace) -> Self {
        Self {
            name,
            configuration: configuration.into_iter().map(|it| (it.key, it.value)).collect(),
        }
    }
}
