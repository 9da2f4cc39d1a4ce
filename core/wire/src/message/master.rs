//! Calls to the master.

use bytes::Bytes;
use prost::Message;

use super::{ClusterId, Region, RegionInfo, ServerName, TableName, TableSchema};

#[derive(Clone, PartialEq, Message)]
pub struct MasterRunning {
    #[prost(bool, required, tag = "1")]
    pub is_running: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct CreateTable {
    #[prost(message, required, tag = "1")]
    pub schema: TableSchema,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub split_keys: Vec<Bytes>,
    #[prost(uint64, required, tag = "3")]
    pub nonce_group: u64,
    #[prost(uint64, required, tag = "4")]
    pub nonce: u64,
}

/// The request to delete, disable or enable a table.
#[derive(Clone, PartialEq, Message)]
pub struct ChangeTable {
    #[prost(message, required, tag = "1")]
    pub table: TableName,
    #[prost(uint64, required, tag = "2")]
    pub nonce_group: u64,
    #[prost(uint64, required, tag = "3")]
    pub nonce: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct SplitRegion {
    #[prost(message, required, tag = "1")]
    pub region: RegionInfo,
    #[prost(bytes = "bytes", optional, tag = "2")]
    pub key: Option<Bytes>,
    #[prost(uint64, required, tag = "3")]
    pub nonce_group: u64,
    #[prost(uint64, required, tag = "4")]
    pub nonce: u64,
}

/// The reply to each call that starts a procedure, and the request for its result.
#[derive(Clone, PartialEq, Message)]
pub struct ProcedureId {
    #[prost(uint64, optional, tag = "1")]
    pub id: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ProcedureResult {
    #[prost(int32, required, tag = "1")]
    pub state: i32,
    #[prost(message, optional, tag = "5")]
    pub failure: Option<ProcedureFailure>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ProcedureFailure {
    #[prost(string, required, tag = "1")]
    pub source: String,
    /// HBase's message here is another one, but the fields that we use coincide.
    #[prost(message, required, tag = "2")]
    pub exception: super::ActionException,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableNamesRequest {
    #[prost(string, optional, tag = "1")]
    pub pattern: Option<String>,
    #[prost(bool, required, tag = "2")]
    pub includes_system: bool,
    #[prost(string, optional, tag = "3")]
    pub namespace: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableNames {
    #[prost(message, repeated, tag = "1")]
    pub tables: Vec<TableName>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableSchemasRequest {
    #[prost(message, repeated, tag = "1")]
    pub tables: Vec<TableName>,
    #[prost(string, optional, tag = "2")]
    pub pattern: Option<String>,
    #[prost(bool, required, tag = "3")]
    pub includes_system: bool,
    #[prost(string, optional, tag = "4")]
    pub namespace: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableSchemas {
    #[prost(message, repeated, tag = "1")]
    pub schemas: Vec<TableSchema>,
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
    #[prost(message, repeated, tag = "11")]
    pub live_server_names: Vec<ServerName>,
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
    #[prost(message, repeated, tag = "5")]
    pub regions: Vec<RegionLoad>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionLoad {
    #[prost(message, required, tag = "1")]
    pub region: Region,
    /// Extension: the region's end key, which its name lacks.
    #[prost(bytes = "bytes", optional, tag = "1000")]
    pub end: Option<Bytes>,
}
