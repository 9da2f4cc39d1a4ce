//! Scans.

use bytes::Bytes;
use prost::Message;

use super::{Attribute, Columns, FamilyTimeRange, Plugin, Region, Row, TimeRange, Wrapped};

#[derive(Clone, PartialEq, Message)]
pub struct Scan {
    #[prost(message, repeated, tag = "1")]
    pub columns: Vec<Columns>,
    #[prost(message, repeated, tag = "2")]
    pub attributes: Vec<Attribute>,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub start: Option<Bytes>,
    #[prost(bytes = "bytes", optional, tag = "4")]
    pub stop: Option<Bytes>,
    #[prost(message, optional, tag = "5")]
    pub filter: Option<Plugin>,
    #[prost(message, optional, tag = "6")]
    pub time_range: Option<TimeRange>,
    #[prost(uint32, optional, tag = "7")]
    pub versions: Option<u32>,
    #[prost(uint32, optional, tag = "9")]
    pub cells_per_piece: Option<u32>,
    #[prost(uint64, optional, tag = "10")]
    pub reply_bytes_max: Option<u64>,
    #[prost(uint32, optional, tag = "11")]
    pub family_limit: Option<u32>,
    #[prost(uint32, optional, tag = "12")]
    pub family_offset: Option<u32>,
    #[prost(bool, optional, tag = "13")]
    pub families_on_demand: Option<bool>,
    #[prost(bool, optional, tag = "15")]
    pub is_reversed: Option<bool>,
    #[prost(int32, optional, tag = "16")]
    pub consistency: Option<i32>,
    #[prost(bool, optional, tag = "18")]
    pub partial_rows: Option<bool>,
    #[prost(message, repeated, tag = "19")]
    pub family_time_ranges: Vec<FamilyTimeRange>,
    #[prost(bool, optional, tag = "21")]
    pub includes_start: Option<bool>,
    #[prost(bool, optional, tag = "22")]
    pub includes_stop: Option<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ScanRequest {
    #[prost(message, optional, tag = "1")]
    pub region: Option<Region>,
    #[prost(message, optional, tag = "2")]
    pub scan: Option<Scan>,
    #[prost(uint64, optional, tag = "3")]
    pub scanner: Option<u64>,
    #[prost(uint32, optional, tag = "4")]
    pub rows_max: Option<u32>,
    #[prost(bool, optional, tag = "5")]
    pub close: Option<bool>,
    #[prost(uint64, optional, tag = "6")]
    pub sequence: Option<u64>,
    #[prost(bool, optional, tag = "7")]
    pub accepts_partial_rows: Option<bool>,
    #[prost(bool, optional, tag = "8")]
    pub accepts_heartbeats: Option<bool>,
    #[prost(bool, optional, tag = "9")]
    pub wants_metrics: Option<bool>,
    #[prost(bool, optional, tag = "10")]
    pub renew: Option<bool>,
    #[prost(uint32, optional, tag = "11")]
    pub limit: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ScanResponse {
    #[prost(uint32, repeated, packed = "false", tag = "1")]
    pub block_cell_counts: Vec<u32>,
    #[prost(uint64, optional, tag = "2")]
    pub scanner: Option<u64>,
    #[prost(bool, optional, tag = "3")]
    pub scan_continues: Option<bool>,
    #[prost(uint32, optional, tag = "4")]
    pub lease_ms: Option<u32>,
    #[prost(message, repeated, tag = "5")]
    pub rows: Vec<Row>,
    #[prost(bool, repeated, packed = "false", tag = "7")]
    pub block_partial_flags: Vec<bool>,
    #[prost(bool, optional, tag = "8")]
    pub region_continues: Option<bool>,
    #[prost(bool, optional, tag = "9")]
    pub is_heartbeat: Option<bool>,
    #[prost(message, optional, tag = "10")]
    pub metrics: Option<ScanMetrics>,
    /// Holds a row key.
    #[prost(message, optional, tag = "12")]
    pub cursor: Option<Wrapped>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ScanMetrics {
    #[prost(message, repeated, tag = "1")]
    pub counters: Vec<ScanCounter>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ScanCounter {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(uint64, required, tag = "2")]
    pub count: u64,
}
