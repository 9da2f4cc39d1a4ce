//! The states of filters and comparators. Classes with the same layout share a message.

use bytes::Bytes;
use prost::Message;

use super::Plugin;

/// One nested message or string of bytes.
#[derive(Clone, PartialEq, Message)]
pub struct Wrapped {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub inner: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct Keys {
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub keys: Vec<Bytes>,
}

/// One number or flag.
#[derive(Clone, PartialEq, Message)]
pub struct Number {
    #[prost(uint64, required, tag = "1")]
    pub number: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct Chance {
    #[prost(float, required, tag = "1")]
    pub chance: f32,
}

/// A bit comparator's mask and operator, or a component comparator's value and offset.
#[derive(Clone, PartialEq, Message)]
pub struct BytesAndNumber {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub bytes: Bytes,
    #[prost(uint32, required, tag = "2")]
    pub number: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Regex {
    #[prost(string, required, tag = "1")]
    pub pattern: String,
    #[prost(uint32, required, tag = "2")]
    pub flags: u32,
    #[prost(string, required, tag = "3")]
    pub charset: String,
    #[prost(string, optional, tag = "4")]
    pub engine: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct FilterList {
    /// 1 for all, 2 for any.
    #[prost(int32, required, tag = "1")]
    pub operator: i32,
    #[prost(message, repeated, tag = "2")]
    pub members: Vec<Plugin>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Predicate {
    #[prost(int32, required, tag = "1")]
    pub comparison: i32,
    #[prost(message, optional, tag = "2")]
    pub comparator: Option<Plugin>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Span {
    #[prost(bytes = "bytes", optional, tag = "1")]
    pub start: Option<Bytes>,
    #[prost(bool, required, tag = "2")]
    pub includes_start: bool,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub end: Option<Bytes>,
    #[prost(bool, required, tag = "4")]
    pub includes_end: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Spans {
    #[prost(message, repeated, tag = "1")]
    pub spans: Vec<Span>,
}

#[derive(Clone, PartialEq, Message)]
pub struct FuzzyPattern {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub mask: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct FuzzyRow {
    #[prost(message, repeated, tag = "1")]
    pub patterns: Vec<FuzzyPattern>,
    #[prost(bool, required, tag = "2")]
    pub is_second_version: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct ColumnPagination {
    #[prost(uint32, required, tag = "1")]
    pub limit: u32,
    #[prost(uint32, optional, tag = "2")]
    pub offset: Option<u32>,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub first_qualifier: Option<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Timestamps {
    #[prost(int64, repeated, tag = "1")]
    pub timestamps: Vec<i64>,
    #[prost(bool, required, tag = "2")]
    pub can_hint: bool,
}

/// The flags are those of a single-column filter alone.
#[derive(Clone, PartialEq, Message)]
pub struct ColumnTest {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub family: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub qualifier: Bytes,
    #[prost(int32, required, tag = "3")]
    pub comparison: i32,
    #[prost(message, optional, tag = "4")]
    pub comparator: Option<Plugin>,
    #[prost(bool, optional, tag = "5")]
    pub filter_if_missing: Option<bool>,
    #[prost(bool, optional, tag = "6")]
    pub latest_version_only: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub struct DependentColumn {
    #[prost(message, required, tag = "1")]
    pub predicate: Predicate,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub family: Bytes,
    #[prost(bytes = "bytes", required, tag = "3")]
    pub qualifier: Bytes,
    #[prost(bool, required, tag = "4")]
    pub drop: bool,
}
