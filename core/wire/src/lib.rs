//! HBase's RPC protocol, in both directions. It opens no sockets.
//!
//! The protobuf messages are private. Both sides deal in a [`Call`] and a [`Reply`], which are made
//! of model types, and this crate applies the rules that HBase's clients depend on.
//!
//! | Step | Client | Server |
//! |---|---|---|
//! | Open | [`Session::encode_opening`] | [`Preamble::parse`], [`Session::read`] |
//! | Call | [`Call::encode`] | [`FrameReader`], [`Session::decode_call`] |
//! | Reply | [`FrameReader`], [`Response::decode`], [`Payload`] | [`Responder::encode`] |
//! | Give up | | [`ConnectionError::encode`] |
//!
//! No input can cause a panic. A call that needs a feature which the model lacks becomes
//! [`Error::Unsupported`](basaltdb_model::Error::Unsupported), never a call without that feature.
//! Decoded calls are already validated, and share the memory of their frame: copy what you keep.

mod admin;
mod call;
mod catalog;
mod cell_codec;
mod error;
mod exception;
mod filter;
mod frame;
mod master;
mod message;
pub mod meta;
mod multi;
mod operator;
mod placement;
mod procedure;
mod read;
mod refusal;
mod registry;
mod reply;
mod response;
mod rows;
mod scan;
mod session;
#[cfg(test)]
mod tests;
mod write;
pub mod znode;

pub use admin::AdminCall;
pub use call::{Call, Operation, Outcome};
pub use catalog::RegionName;
pub use error::{ConnectionError, Malformed};
pub use frame::FrameReader;
pub use master::{MasterCall, Switch, TableQuery};
pub use multi::{BatchResult, RegionBatch};
pub use placement::PlacementCall;
pub use procedure::ProcedureState;
pub use registry::{ClusterIdentity, RegistryCall, encode_registry_greeting};
pub use reply::{Reply, Responder};
pub use response::{Payload, Response};
pub use scan::{ScanCall, ScanProgress, ScanReply};
pub use session::{Codec, Preamble, Service, Session};

/// The release of HBase whose protocol this is.
const HBASE_VERSION: &str = "2.6.0";
