//! Reads and writes of rows.

use bytes::Bytes;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct Region {
    /// 1 for a full name, 2 for an encoded name.
    #[prost(int32, required, tag = "1")]
    pub form: i32,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub name: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct Columns {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub family: Bytes,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub qualifiers: Vec<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Attribute {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub name: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub value: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct TimeRange {
    #[prost(uint64, optional, tag = "1")]
    pub start: Option<u64>,
    #[prost(uint64, optional, tag = "2")]
    pub end: Option<u64>,
}

/// A filter or a comparator: a Java class, and that class's own message.
#[derive(Clone, PartialEq, Message)]
pub struct Plugin {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub class: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub state: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct FamilyTimeRange {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub family: Bytes,
    #[prost(message, required, tag = "2")]
    pub time_range: TimeRange,
}

/// Stands for a message of which only the presence matters.
#[derive(Clone, PartialEq, Message)]
pub struct Present {}

#[derive(Clone, PartialEq, Message)]
pub struct Get {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub row: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub columns: Vec<Columns>,
    #[prost(message, repeated, tag = "3")]
    pub attributes: Vec<Attribute>,
    #[prost(message, optional, tag = "4")]
    pub filter: Option<Plugin>,
    #[prost(message, optional, tag = "5")]
    pub time_range: Option<TimeRange>,
    #[prost(uint32, optional, tag = "6")]
    pub versions: Option<u32>,
    #[prost(uint32, optional, tag = "8")]
    pub family_limit: Option<u32>,
    #[prost(uint32, optional, tag = "9")]
    pub family_offset: Option<u32>,
    #[prost(bool, optional, tag = "10")]
    pub existence_only: Option<bool>,
    #[prost(bool, optional, tag = "11")]
    pub closest_row_before: Option<bool>,
    #[prost(int32, optional, tag = "12")]
    pub consistency: Option<i32>,
    #[prost(message, repeated, tag = "13")]
    pub family_time_ranges: Vec<FamilyTimeRange>,
    #[prost(bool, optional, tag = "14")]
    pub families_on_demand: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub struct GetRequest {
    #[prost(message, required, tag = "1")]
    pub region: Region,
    #[prost(message, required, tag = "2")]
    pub get: Get,
}

#[derive(Clone, PartialEq, Message)]
pub struct Cell {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub row: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub family: Bytes,
    #[prost(bytes = "bytes", required, tag = "3")]
    pub qualifier: Bytes,
    #[prost(uint64, required, tag = "4")]
    pub timestamp: u64,
    #[prost(int32, required, tag = "5")]
    pub kind: i32,
    #[prost(bytes = "bytes", required, tag = "6")]
    pub value: Bytes,
}

/// A row's cells are either inline, or the next `block_cell_count` of the cell block.
#[derive(Clone, PartialEq, Message)]
pub struct Row {
    #[prost(message, repeated, tag = "1")]
    pub cells: Vec<Cell>,
    #[prost(int32, optional, tag = "2")]
    pub block_cell_count: Option<i32>,
    #[prost(bool, optional, tag = "3")]
    pub exists: Option<bool>,
    #[prost(bool, optional, tag = "5")]
    pub is_partial: Option<bool>,
}

/// The reply to both Get and Mutate.
#[derive(Clone, PartialEq, Message)]
pub struct RowResponse {
    #[prost(message, optional, tag = "1")]
    pub row: Option<Row>,
    #[prost(bool, optional, tag = "2")]
    pub applied: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Condition {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub row: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub family: Bytes,
    #[prost(bytes = "bytes", required, tag = "3")]
    pub qualifier: Bytes,
    #[prost(int32, optional, tag = "4")]
    pub comparison: Option<i32>,
    #[prost(message, optional, tag = "5")]
    pub comparator: Option<Plugin>,
    #[prost(message, optional, tag = "6")]
    pub time_range: Option<TimeRange>,
    #[prost(message, optional, tag = "7")]
    pub filter: Option<Plugin>,
}

/// Its edits are either inline, or the next `block_cell_count` of the cell block.
#[derive(Clone, PartialEq, Message)]
pub struct Mutation {
    #[prost(bytes = "bytes", optional, tag = "1")]
    pub row: Option<Bytes>,
    #[prost(int32, optional, tag = "2")]
    pub kind: Option<i32>,
    #[prost(message, repeated, tag = "3")]
    pub families: Vec<FamilyEdits>,
    #[prost(uint64, optional, tag = "4")]
    pub timestamp: Option<u64>,
    #[prost(message, repeated, tag = "5")]
    pub attributes: Vec<Attribute>,
    #[prost(message, optional, tag = "7")]
    pub time_range: Option<TimeRange>,
    #[prost(int32, optional, tag = "8")]
    pub block_cell_count: Option<i32>,
    #[prost(uint64, optional, tag = "9")]
    pub nonce: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct FamilyEdits {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub family: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub edits: Vec<Edit>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Edit {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub qualifier: Bytes,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub value: Option<Bytes>,
    #[prost(uint64, optional, tag = "3")]
    pub timestamp: Option<u64>,
    #[prost(int32, optional, tag = "4")]
    pub marker: Option<i32>,
    #[prost(bytes = "bytes", optional, tag = "5")]
    pub tags: Option<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MutateRequest {
    #[prost(message, required, tag = "1")]
    pub region: Region,
    #[prost(message, required, tag = "2")]
    pub mutation: Mutation,
    #[prost(message, optional, tag = "3")]
    pub condition: Option<Condition>,
    #[prost(uint64, optional, tag = "4")]
    pub nonce_group: Option<u64>,
    /// Extension, as is `issued_ms`: together they make the nonce a sequenced one.
    #[prost(uint64, optional, tag = "1000")]
    pub lowest_unanswered: Option<u64>,
    #[prost(int64, optional, tag = "1001")]
    pub issued_ms: Option<i64>,
}

/// Boxed, so that a run of empty actions cannot claim much memory.
#[derive(Clone, PartialEq, Message)]
pub struct Action {
    #[prost(uint32, optional, tag = "1")]
    pub index: Option<u32>,
    #[prost(message, optional, boxed, tag = "2")]
    pub mutation: Option<Box<Mutation>>,
    #[prost(message, optional, boxed, tag = "3")]
    pub get: Option<Box<Get>>,
    #[prost(message, optional, tag = "4")]
    pub coprocessor_call: Option<Present>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionActions {
    #[prost(message, required, tag = "1")]
    pub region: Region,
    #[prost(bool, optional, tag = "2")]
    pub is_atomic: Option<bool>,
    #[prost(message, repeated, tag = "3")]
    pub actions: Vec<Action>,
    #[prost(message, optional, boxed, tag = "4")]
    pub condition: Option<Box<Condition>>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MultiRequest {
    #[prost(message, repeated, tag = "1")]
    pub regions: Vec<RegionActions>,
    #[prost(uint64, optional, tag = "2")]
    pub nonce_group: Option<u64>,
    /// Where older clients put the condition of their one atomic write.
    #[prost(message, optional, boxed, tag = "3")]
    pub condition: Option<Box<Condition>>,
    /// Extension, as is `issued_ms`: together they make the nonces sequenced ones.
    #[prost(uint64, optional, tag = "1000")]
    pub lowest_unanswered: Option<u64>,
    #[prost(int64, optional, tag = "1001")]
    pub issued_ms: Option<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ActionResult {
    #[prost(uint32, required, tag = "1")]
    pub index: u32,
    #[prost(message, optional, tag = "2")]
    pub row: Option<Row>,
    #[prost(message, optional, tag = "3")]
    pub exception: Option<super::ActionException>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionResults {
    #[prost(message, repeated, tag = "1")]
    pub results: Vec<ActionResult>,
    #[prost(message, optional, tag = "2")]
    pub exception: Option<super::ActionException>,
    #[prost(bool, optional, tag = "3")]
    pub applied: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub struct MultiResponse {
    #[prost(message, repeated, tag = "1")]
    pub regions: Vec<RegionResults>,
    /// The only place where older clients look for the verdict on an atomic write.
    #[prost(bool, optional, tag = "2")]
    pub applied: Option<bool>,
}
