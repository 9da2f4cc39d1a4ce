//! The table `hbase:meta`, in which clients look up regions and the states of tables.
//!
//! It has one region, with a fixed name. A region's row has the region's full name for its key, and
//! a table's row has the table's name. Rows are not in byte order: see [`sort_key`].

use std::ops::{Bound, RangeBounds};

use basaltdb_model::{
    Cell, CellKind, FamilySchema, Get, KeyRange, Namespace, RegionInfo, RegionLocation, Row, Scan,
    Selection, ServerName, TableName, TableSchema, TableState, Timestamp,
};
use bytes::Bytes;
use prost::Message;

use crate::error::malformed;
use crate::write::{from_code, to_code};
use crate::{Malformed, message};

pub const REGION_NAME: &str = "hbase:meta,,1";
pub const ENCODED_REGION_NAME: &str = "1588230740";
pub(crate) const ENCODED_NAMESPACE_REGION_NAME: &str = "9775a09eb0d68f02f5c27657285bdd03";
/// The family of regions' rows.
pub const INFO_FAMILY: &str = "info";
/// The family of tables' rows.
pub const TABLE_FAMILY: &str = "table";

/// Precedes a protobuf message that is stored as a value.
pub(crate) const MAGIC: &[u8] = b"PBUF";
const REGION: &str = "regioninfo";
const TERM: &str = "seqnumDuringOpen";
const ADDRESS: &str = "server";
const START_CODE: &str = "serverstartcode";
const STATE: &str = "state";
/// In the order of their codes.
const STATES: [TableState; 4] =
    [TableState::Enabled, TableState::Disabled, TableState::Disabling, TableState::Enabling];

pub fn table() -> TableName {
    TableName::new("hbase", "meta").expect("the name is legal")
}

pub fn is_table(name: &TableName) -> bool {
    name.namespace() == "hbase" && name.qualifier() == "meta"
}

/// The schemas of the tables that are views of the catalog.
pub fn system_schemas() -> [TableSchema; 2] {
    [
        TableSchema::new(table(), [INFO_FAMILY, TABLE_FAMILY].map(FamilySchema::new)),
        TableSchema::new(namespace_region().table, [FamilySchema::new(INFO_FAMILY)]),
    ]
}

pub fn is_system_table(name: &TableName) -> bool {
    is_table(name) || *name == namespace_region().table
}

/// The one region of `hbase:namespace`. Unlike that of `hbase:meta`, it is listed in `hbase:meta`.
pub fn namespace_region() -> RegionInfo {
    let table = TableName::new(Namespace::SYSTEM, "namespace").expect("the name is legal");
    RegionInfo { table, ..region() }
}

/// A row of `hbase:namespace`, with its cell dated `timestamp`.
pub fn namespace_row(namespace: &Namespace, timestamp: Timestamp) -> Row {
    let value = message::Namespace::from(namespace).encode_to_vec();
    Row::from_iter([Cell { timestamp, ..put(namespace.name.as_bytes(), INFO_FAMILY, "d", &value) }])
}

pub fn region() -> RegionInfo {
    RegionInfo { table: table(), range: KeyRange::ALL, id: 1 }
}

/// A row key's table; then its start key, if it has a comma; then its id, if it has another.
pub type SortKey<'a> = (&'a [u8], Option<(&'a [u8], Option<&'a [u8]>)>);

/// Cuts a row key at its first and last commas. Rows and scan bounds are ordered by the result.
pub fn sort_key(key: &[u8]) -> SortKey<'_> {
    let is_comma = |byte: &u8| *byte == b',';
    let Some(first) = key.iter().position(is_comma) else { return (key, None) };
    let (table, rest) = (&key[..first], &key[first + 1..]);
    match rest.iter().rposition(is_comma) {
        Some(last) => (table, Some((&rest[..last], Some(&rest[last + 1..])))),
        None => (table, Some((rest, None))),
    }
}

/// Whether a row is within the bounds of a scan of this table.
pub fn scan_covers(scan: &Scan, key: &[u8]) -> bool {
    let [start, stop] = [&scan.start, &scan.stop].map(|end| end.as_ref().map(|key| sort_key(key)));
    if scan.reversed { (stop, start) } else { (start, stop) }.contains(&sort_key(key))
}

fn put<'a>(row: &'a [u8], family: &'a str, column: &'a str, value: &'a [u8]) -> Cell<'a> {
    let (family, qualifier) = (family.as_bytes(), column.as_bytes());
    Cell { row, family, qualifier, timestamp: 0, kind: CellKind::Put, value }
}

/// A region's row, with cells dated `timestamp`.
pub fn region_row(location: &RegionLocation, timestamp: Timestamp) -> Row {
    let RegionLocation { region, server, term } = location;
    let key = region.name();
    let description = [MAGIC, &message::RegionInfo::from(region).encode_to_vec()].concat();
    // Java cuts at the last colon and expects no brackets.
    let address = format!("{}:{}", server.address.host, server.address.port);
    let columns = [
        (REGION, &description[..]),
        (TERM, &term.to_be_bytes()),
        (ADDRESS, address.as_bytes()),
        (START_CODE, &server.start_code.to_be_bytes()),
    ];
    let cell = |(column, value)| Cell { timestamp, ..put(&key, INFO_FAMILY, column, value) };
    columns.into_iter().map(cell).collect()
}

pub(crate) fn encode_state(state: TableState) -> message::TableState {
    message::TableState { code: to_code(&STATES, state) }
}

/// A table's row, with its cell dated `timestamp`.
pub fn table_row(table: &TableName, state: TableState, timestamp: Timestamp) -> Row {
    let key = table.to_string();
    let value = encode_state(state).encode_to_vec();
    Row::from_iter([Cell { timestamp, ..put(key.as_bytes(), TABLE_FAMILY, STATE, &value) }])
}

/// What a region's row says.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RegionEntry {
    pub region: RegionInfo,
    /// HBase names none for a region that has never been open.
    pub server: Option<ServerName>,
    pub term: u64,
}

impl RegionEntry {
    pub fn into_location(self) -> Option<RegionLocation> {
        Some(RegionLocation { region: self.region, server: self.server?, term: self.term })
    }
}

/// `None` if the row is not for a region, or is for one that a split has retired.
pub fn parse_region_row(row: &Row) -> Result<Option<RegionEntry>, Malformed> {
    let value = |column| row.value(INFO_FAMILY, column).filter(|value| !value.is_empty());
    let number = |column| value(column).and_then(|v| v.try_into().ok()).map(u64::from_be_bytes);
    let Some(description) = value(REGION) else { return Ok(None) };
    let Some(description) = description.strip_prefix(MAGIC) else {
        return malformed("a region's description in hbase:meta lacks its magic");
    };
    let region: message::RegionInfo = message::decode(row.encoded().slice_ref(description))?;
    if region.is_split || region.is_offline {
        return Ok(None);
    }
    let server = match value(ADDRESS).zip(number(START_CODE)) {
        Some((address, start_code)) => {
            Some(ServerName { address: String::from_utf8_lossy(address).parse()?, start_code })
        }
        None => None,
    };
    Ok(Some(RegionEntry { region: region.try_into()?, server, term: number(TERM).unwrap_or(0) }))
}

/// `None` if the row is empty, as that of an unknown table is.
pub fn parse_table_row(row: &Row) -> Result<Option<TableState>, Malformed> {
    let Some(value) = row.value(TABLE_FAMILY, STATE) else { return Ok(None) };
    let message::TableState { code } = message::decode(row.encoded().slice_ref(value))?;
    Ok(Some(from_code(&STATES, code, "table state")?))
}

fn family(name: &'static str) -> Selection {
    Selection { columns: [(name.into(), Default::default())].into(), ..Selection::default() }
}

fn key(table: &TableName, rest: &[&[u8]]) -> Bytes {
    [table.to_string().as_bytes(), &rest.concat()].concat().into()
}

/// Reads a table's row.
pub fn table_get(table: &TableName) -> Get {
    Get { row: key(table, &[]), selection: family(TABLE_FAMILY) }
}

/// Reads the rows of all regions, or of those of one table.
pub fn regions_scan(table: Option<&TableName>) -> Scan {
    let bound = |rest| table.map_or(Bound::Unbounded, |table| Bound::Included(key(table, &[rest])));
    Scan {
        start: bound(b",,"),
        stop: bound(b" ,,"),
        selection: family(INFO_FAMILY),
        ..Scan::default()
    }
}

/// Reads the rows of a table's regions backwards, from the one that holds the last key up to `end`.
pub fn lookup_scan(table: &TableName, end: Bound<&[u8]>) -> Scan {
    let start = match end {
        // Ids compare as text. These sort after and before every real one.
        Bound::Included(row) => key(table, &[b",", row, b",99999999999999"]),
        Bound::Excluded(row) => key(table, &[b",", row, b",00000000000000"]),
        Bound::Unbounded => key(table, &[b" ,,"]),
    };
    Scan {
        start: Bound::Included(start),
        stop: Bound::Included(key(table, &[b",,"])),
        reversed: true,
        selection: family(INFO_FAMILY),
        ..Scan::default()
    }
}
