//! One Basalt node, put together from the core crates, with its RPC and ZooKeeper doors.
//!
//! The binary runs a [`Node`] on a real disk and clock, and the simulator runs the same one on
//! simulated ones.

mod error;
mod health;
mod identity;
mod inspector;
mod join;
mod leave;
mod listen;
mod lives;
mod node;
mod options;
mod rpc;
mod znodes;
mod zookeeper;

pub use basaltdb_master::{Catalog, Duty, MasterOptions, Order};
pub use basaltdb_model::Address;
pub use basaltdb_model::health::ReplicaDigest;
pub use error::StartError;
pub use inspector::Inspector;
pub use node::Node;
pub use options::{CallOptions, NodeOptions};
