//! Tables, regions and servers, and the registry calls and znodes that publish them.

use bytes::Bytes;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct TableName {
    #[prost(string, required, tag = "1")]
    pub namespace: String,
    #[prost(string, required, tag = "2")]
    pub qualifier: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct BytesPair {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub key: Bytes,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub value: Bytes,
}

#[derive(Clone, PartialEq, Message)]
pub struct TextPair {
    #[prost(string, required, tag = "1")]
    pub key: String,
    #[prost(string, required, tag = "2")]
    pub value: String,
}

#[derive(Clone, PartialEq, Message)]
pub struct FamilySchema {
    #[prost(bytes = "bytes", required, tag = "1")]
    pub name: Bytes,
    #[prost(message, repeated, tag = "2")]
    pub values: Vec<BytesPair>,
    #[prost(message, repeated, tag = "3")]
    pub configuration: Vec<TextPair>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableSchema {
    #[prost(message, required, tag = "1")]
    pub name: TableName,
    #[prost(message, repeated, tag = "2")]
    pub values: Vec<BytesPair>,
    #[prost(message, repeated, tag = "3")]
    pub families: Vec<FamilySchema>,
    #[prost(message, repeated, tag = "4")]
    pub configuration: Vec<TextPair>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Namespace {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub configuration: Vec<TextPair>,
}

#[derive(Clone, PartialEq, Message)]
pub struct TableState {
    #[prost(int32, required, tag = "1")]
    pub code: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionInfo {
    #[prost(uint64, required, tag = "1")]
    pub id: u64,
    #[prost(message, required, tag = "2")]
    pub table: TableName,
    #[prost(bytes = "bytes", required, tag = "3")]
    pub start: Bytes,
    #[prost(bytes = "bytes", required, tag = "4")]
    pub end: Bytes,
    #[prost(bool, required, tag = "5")]
    pub is_offline: bool,
    #[prost(bool, required, tag = "6")]
    pub is_split: bool,
    #[prost(int32, required, tag = "7")]
    pub replica: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct ServerName {
    #[prost(string, required, tag = "1")]
    pub host: String,
    #[prost(uint32, required, tag = "2")]
    pub port: u32,
    #[prost(uint64, required, tag = "3")]
    pub start_code: u64,
}

/// Also the reply to GetClusterId and to the registry preamble.
#[derive(Clone, PartialEq, Message)]
pub struct ClusterId {
    #[prost(string, required, tag = "1")]
    pub id: String,
    /// Extension: the server's wall clock.
    #[prost(int64, optional, tag = "1000")]
    pub now_ms: Option<i64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RegionLocation {
    #[prost(message, required, tag = "1")]
    pub region: RegionInfo,
    #[prost(message, optional, tag = "2")]
    pub server: Option<ServerName>,
    #[prost(int64, required, tag = "3")]
    pub term: i64,
}

#[derive(Clone, PartialEq, Message)]
pub struct MetaLocations {
    #[prost(message, repeated, tag = "1")]
    pub locations: Vec<RegionLocation>,
}

/// The reply to GetBootstrapNodes and, with at most one server, to GetActiveMaster.
#[derive(Clone, PartialEq, Message)]
pub struct Servers {
    #[prost(message, repeated, tag = "1")]
    pub servers: Vec<ServerName>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Masters {
    #[prost(message, repeated, tag = "1")]
    pub masters: Vec<Master>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Master {
    #[prost(message, required, tag = "1")]
    pub server: ServerName,
    #[prost(bool, required, tag = "2")]
    pub is_active: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct MetaZnode {
    #[prost(message, required, tag = "1")]
    pub server: ServerName,
    #[prost(uint32, required, tag = "2")]
    pub rpc_version: u32,
    #[prost(int32, required, tag = "3")]
    pub state: i32,
}

#[derive(Clone, PartialEq, Message)]
pub struct MasterZnode {
    #[prost(message, required, tag = "1")]
    pub server: ServerName,
    #[prost(uint32, required, tag = "2")]
    pub rpc_version: u32,
}
