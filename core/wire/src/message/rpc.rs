//! What surrounds every call: headers and exceptions.

use bytes::Bytes;
use prost::Message;

#[derive(Clone, PartialEq, Message)]
pub struct ConnectionHeader {
    #[prost(message, optional, tag = "1")]
    pub user: Option<User>,
    #[prost(string, optional, tag = "2")]
    pub service: Option<String>,
    #[prost(string, optional, tag = "3")]
    pub codec_class: Option<String>,
    #[prost(string, optional, tag = "4")]
    pub compressor_class: Option<String>,
    #[prost(message, optional, tag = "5")]
    pub version: Option<Version>,
    #[prost(string, optional, tag = "6")]
    pub cipher: Option<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct User {
    #[prost(string, required, tag = "1")]
    pub name: String,
}

/// HBase withholds some features from clients that do not state a version.
#[derive(Clone, PartialEq, Message)]
pub struct Version {
    #[prost(string, required, tag = "1")]
    pub text: String,
    #[prost(string, required, tag = "2")]
    pub url: String,
    #[prost(string, required, tag = "3")]
    pub revision: String,
    #[prost(string, required, tag = "4")]
    pub builder: String,
    #[prost(string, required, tag = "5")]
    pub date: String,
    #[prost(string, required, tag = "6")]
    pub checksum: String,
    #[prost(uint32, optional, tag = "7")]
    pub major: Option<u32>,
    #[prost(uint32, optional, tag = "8")]
    pub minor: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct RequestHeader {
    #[prost(uint32, required, tag = "1")]
    pub call_id: u32,
    #[prost(bytes = "bytes", required, tag = "3")]
    pub method: Bytes,
    #[prost(bool, required, tag = "4")]
    pub has_body: bool,
    #[prost(message, optional, tag = "5")]
    pub block: Option<BlockLength>,
    #[prost(uint32, optional, tag = "7")]
    pub timeout_ms: Option<u32>,
}

#[derive(Clone, PartialEq, Message)]
pub struct ResponseHeader {
    #[prost(uint32, required, tag = "1")]
    pub call_id: u32,
    #[prost(message, optional, tag = "2")]
    pub exception: Option<CallException>,
    #[prost(message, optional, tag = "3")]
    pub block: Option<BlockLength>,
}

#[derive(Clone, PartialEq, Message)]
pub struct BlockLength {
    #[prost(uint32, required, tag = "1")]
    pub bytes: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct CallException {
    #[prost(string, required, tag = "1")]
    pub class: String,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub text: Bytes,
    #[prost(bool, optional, tag = "5")]
    pub is_final: Option<bool>,
    /// Extension: the error in Basalt's own encoding.
    #[prost(bytes = "bytes", optional, tag = "1000")]
    pub exact: Option<Bytes>,
}

/// The failure of one action, or of all the actions for one region.
#[derive(Clone, PartialEq, Message)]
pub struct ActionException {
    #[prost(string, required, tag = "1")]
    pub class: String,
    #[prost(bytes = "bytes", required, tag = "2")]
    pub text: Bytes,
    /// Extension: the error in Basalt's own encoding.
    #[prost(bytes = "bytes", optional, tag = "1000")]
    pub exact: Option<Bytes>,
}
