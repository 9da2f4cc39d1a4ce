//! Calls to the master.

use bytes::Bytes;
use prost::Message;

use super::{Namespace, Region, RegionInfo, TableName, TableSchema, TableState, TextPair};

/// Any message that is one truth value.
#[derive(Clone, PartialEq, Message)]
pub struct Flag {
    #[prost(bool, required, tag = "1")]
    pub value: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct Flags {
    #[prost(bool, repeated, packed = "false", tag = "1")]
    pub values: Vec<bool>,
}

#[derive(Clone, PartialEq, Message)]
pub struct SplitOrMergeRequest {
    #[prost(bool, required, tag = "1")]
    pub is_on: bool,
    #[prost(uint64, repeated, packed = "false", tag = "3")]
    pub switches: Vec<u64>,
}

/// Any message that is one number: a procedure's id, a time or a code.
#[derive(Clone, PartialEq, Message)]
pub struct Figure {
    #[prost(uint64, optional, tag = "1")]
    pub value: Option<u64>,
}

#[derive(Clone, PartialEq, Message)]
pub struct AboutTable {
    #[prost(message, required, tag = "1")]
    pub table: TableName,
}

#[derive(Clone, PartialEq, Message)]
pub struct AboutRegion {
    #[prost(message, required, tag = "1")]
    pub region: Region,
}

#[derive(Clone, PartialEq, Message)]
pub struct AboutNamespace {
    #[prost(string, required, tag = "1")]
    pub name: String,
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

#[derive(Clone, PartialEq, Message)]
pub struct TruncateTable {
    #[prost(message, required, tag = "1")]
    pub table: TableName,
    #[prost(bool, required, tag = "2")]
    pub keeps_splits: bool,
    #[prost(uint64, required, tag = "3")]
    pub nonce_group: u64,
    #[prost(uint64, required, tag = "4")]
    pub nonce: u64,
}

/// The subject is an encoded table or family, or a family's name, as the method has it.
#[derive(Clone, PartialEq, Message)]
pub struct AlterTable {
    #[prost(message, required, tag = "1")]
    pub table: TableName,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub subject: Bytes,
    #[prost(uint64, required, tag = "3")]
    pub nonce_group: u64,
    #[prost(uint64, required, tag = "4")]
    pub nonce: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct FlushTable {
    #[prost(message, required, tag = "1")]
    pub table: TableName,
    #[prost(bytes = "bytes", repeated, tag = "2")]
    pub families: Vec<Bytes>,
    #[prost(uint64, required, tag = "3")]
    pub nonce_group: u64,
    #[prost(uint64, required, tag = "4")]
    pub nonce: u64,
}

/// The request to create or modify a namespace.
#[derive(Clone, PartialEq, Message)]
pub struct DefineNamespace {
    #[prost(message, required, tag = "1")]
    pub namespace: Namespace,
    #[prost(uint64, required, tag = "2")]
    pub nonce_group: u64,
    #[prost(uint64, required, tag = "3")]
    pub nonce: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct DeleteNamespace {
    #[prost(string, required, tag = "1")]
    pub name: String,
    #[prost(uint64, required, tag = "2")]
    pub nonce_group: u64,
    #[prost(uint64, required, tag = "3")]
    pub nonce: u64,
}

#[derive(Clone, PartialEq, Message)]
pub struct NamedProcedureRequest {
    #[prost(message, required, tag = "1")]
    pub procedure: NamedProcedure,
}

#[derive(Clone, PartialEq, Message)]
pub struct NamedProcedure {
    #[prost(string, required, tag = "1")]
    pub signature: String,
    #[prost(string, required, tag = "2")]
    pub instance: String,
    #[prost(message, repeated, tag = "4")]
    pub configuration: Vec<TextPair>,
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
pub struct TableStateResponse {
    #[prost(message, required, tag = "1")]
    pub state: TableState,
}

#[derive(Clone, PartialEq, Message)]
pub struct AlterStatus {
    #[prost(uint32, required, tag = "1")]
    pub waiting: u32,
    #[prost(uint32, required, tag = "2")]
    pub total: u32,
}

/// With one namespace, it is also the reply to GetNamespaceDescriptor.
#[derive(Clone, PartialEq, Message)]
pub struct Namespaces {
    #[prost(message, repeated, tag = "1")]
    pub namespaces: Vec<Namespace>,
}

#[derive(Clone, PartialEq, Message)]
pub struct NamespaceNames {
    #[prost(string, repeated, tag = "1")]
    pub names: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct CoprocessorRequest {
    #[prost(message, required, tag = "2")]
    pub call: CoprocessorCall,
}

#[derive(Clone, PartialEq, Message)]
pub struct CoprocessorCall {
    #[prost(bytes = "bytes", required, tag = "2")]
    pub service: Bytes,
    #[prost(bytes = "bytes", required, tag = "3")]
    pub method: Bytes,
}
