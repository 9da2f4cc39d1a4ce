//! Why a node did not start. Each message names the cause and the remedy.

use std::io;
use std::net::SocketAddr;

use basaltdb_model::Address;
use basaltdb_model::codec::DecodeError;
use basaltdb_replication::{ClusterId, Fault, NodeId};

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "cannot listen on {address}: {cause}; stop what is using it, or change --listen or {option}"
    )]
    Listen { address: SocketAddr, option: &'static str, cause: io::Error },
    #[error("the data folder is not Basalt's: {0}; give --data an empty or new folder")]
    ForeignFolder(String),
    #[error("the data folder's IDENTITY file cannot be used: {0}")]
    IdentityUnreadable(DecodeError),
    #[error(
        "the data folder's write-ahead log (wal/) is missing; restore it, or start from an empty folder"
    )]
    LogMissing,
    #[error(
        "the data folder belongs to cluster {ours}, but master {master} belongs to cluster {theirs}; \
         correct --masters or --data (nothing was deleted)"
    )]
    ForeignCluster { ours: ClusterId, theirs: ClusterId, master: Address },
    #[error(
        "the data folder is that of node {0}, which was decommissioned or replaced, and whose \
         replicas are on other nodes; give --data an empty folder (nothing was deleted)"
    )]
    Gone(NodeId),
    #[error("master {0} was started with other --masters; give every node the same list")]
    MastersDiffer(Address),
    #[error("cannot join through master {master}: {reason}")]
    Incompatible { master: Address, reason: String },
    #[error("cannot use the data folder: {0}")]
    Disk(#[from] io::Error),
    #[error(transparent)]
    Fault(#[from] Fault),
}
