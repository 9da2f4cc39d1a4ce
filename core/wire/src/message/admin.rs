//! Calls about one server's regions, and the metrics of regions and clusters.

use bytes::Bytes;
use prost::Message;

use super::{ClusterId, Region, RegionInfo, ServerName, TableName};

#[derive(Clone, PartialEq, Message)]
pub struct FlushRegion {
    #[prost(message, required, tag = "1")]
    pub region: Region,
    #[prost(bytes = "bytes", optional, tag = "4")]
    pub family: Option<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionFlushed {
    #[prost(uint64, required, tag = "1")]
    pub time_ms: u64,
    #[prost(bool, required, tag = "2")]
    pub had_data: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct CompactRegion {
    #[prost(message, required, tag = "1")]
    pub region: Region,
    #[prost(bool, required, tag = "2")]
    pub is_major: bool,
    #[prost(bytes = "bytes", optional, tag = "3")]
    pub family: Option<Bytes>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionInfoRequest {
    #[prost(message, required, tag = "1")]
    pub region: Region,
    #[prost(bool, required, tag = "2")]
    pub wants_compaction: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionInfoResponse {
    #[prost(message, required, tag = "1")]
    pub region: RegionInfo,
    #[prost(int32, required, tag = "2")]
    pub compaction: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct Regions {
    #[prost(message, repeated, tag = "1")]
    pub regions: Vec<RegionInfo>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionLoadsRequest {
    #[prost(message, optional, tag = "1")]
    pub table: Option<TableName>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionLoads {
    #[prost(message, repeated, tag = "1")]
    pub regions: Vec<RegionLoad>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionLoad {
    #[prost(message, required, tag = "1")]
    pub region: Region,
    #[prost(uint32, required, tag = "2")]
    pub family_count: u32,
    #[prost(uint32, required, tag = "3")]
    pub file_count: u32,
    #[prost(uint32, required, tag = "5")]
    pub file_megabytes: u32,
    #[prost(uint32, required, tag = "6")]
    pub memstore_megabytes: u32,
    #[prost(uint64, required, tag = "8")]
    pub read_count: u64,
    #[prost(uint64, required, tag = "9")]
    pub write_count: u64,
    #[prost(float, required, tag = "16")]
    pub locality: f32,
    /// Zero means never.
    #[prost(int64, required, tag = "17")]
    pub major_compaction_ms: i64,
    #[prost(int32, required, tag = "27")]
    pub compaction: i32,
    /// Extension: the region's end key, which its name lacks.
    #[prost(bytes = "bytes", optional, tag = "1000")]
    pub end: Option<Bytes>,
    /// Extensions: the exact sizes.
    #[prost(uint64, optional, tag = "1001")]
    pub file_bytes: Option<u64>,
    #[prost(uint64, optional, tag = "1002")]
    pub memstore_bytes: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ServerInfoResponse {
    #[prost(message, required, tag = "1")]
    pub server: ServerInfo,
}

#[derive(Clone, PartialEq, Message)]
pub struct ServerInfo {
    #[prost(message, required, tag = "1")]
    pub name: ServerName,
}

#[derive(Clone, PartialEq, Message)]
pub struct ClusterStatusRequest {
    /// The parts that are wanted. None means all.
    #[prost(int32, repeated, packed = "false", tag = "1")]
    pub parts: Vec<i32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ClusterStatusResponse {
    #[prost(message, required, tag = "1")]
    pub status: ClusterStatus,
}

#[derive(Clone, PartialEq, Message)]
pub struct ClusterStatus {
    #[prost(message, optional, tag = "1")]
    pub version: Option<Release>,
    #[prost(message, repeated, tag = "2")]
    pub live_servers: Vec<LiveServer>,
    #[prost(message, repeated, tag = "3")]
    pub dead_servers: Vec<ServerName>,
    #[prost(message, optional, tag = "5")]
    pub cluster_id: Option<ClusterId>,
    #[prost(message, optional, tag = "7")]
    pub master: Option<ServerName>,
    #[prost(message, repeated, tag = "8")]
    pub backup_masters: Vec<ServerName>,
    #[prost(bool, required, tag = "9")]
    pub is_balancer_on: bool,
    #[prost(int32, required, tag = "10")]
    pub web_port: i32,
    #[prost(message, repeated, tag = "11")]
    pub live_server_names: Vec<ServerName>,
    #[prost(message, repeated, tag = "12")]
    pub tables: Vec<TableRegionCounts>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Release {
    #[prost(string, required, tag = "1")]
    pub version: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct LiveServer {
    #[prost(message, required, tag = "1")]
    pub name: ServerName,
    #[prost(message, required, tag = "2")]
    pub load: ServerLoad,
}

#[derive(Clone, PartialEq, Message)]
pub struct ServerLoad {
    #[prost(uint64, required, tag = "2")]
    pub request_count: u64,
    #[prost(message, repeated, tag = "5")]
    pub regions: Vec<RegionLoad>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableRegionCounts {
    #[prost(message, required, tag = "1")]
    pub table: TableName,
    #[prost(message, required, tag = "2")]
    pub counts: RegionCounts,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionCounts {
    #[prost(uint32, required, tag = "1")]
    pub open: u32,
    #[prost(uint32, required, tag = "2")]
    pub split: u32,
    #[prost(uint32, required, tag = "3")]
    pub closed: u32,
    #[prost(uint32, required, tag = "4")]
    pub in_transition: u32,
    #[prost(uint32, required, tag = "5")]
    pub total: u32,
}

/// A request or reply of Basalt's own service.
#[derive(Clone, PartialEq, Message)]
pub struct Encoded {
    #[prost(bytes = "bytes", required, tag = "1000")]
    pub value: Bytes,
}
