//! The node's write-ahead log, and the Raft groups that share it.
//!
//! One [`Driver`] task per node owns every replica. Each pass it takes all waiting events, steps
//! the groups that they touch, appends their records to one log frame and hands that frame to the
//! log's writer: one fsync serves every group. It never waits for a disk or a socket itself.
//! Everyone else reaches it through a [`Replicator`].
//!
//! What a group replicates is a [`Machine`]. A machine's durable form is a *checkpoint*: a
//! manifest and a list of sorted files, recorded in the log with the Raft position that they
//! hold. A replica is its last checkpoint plus the entries after it, and a replica snapshot is a
//! checkpoint sent over the network. The log is the only record of which files are live.
//!
//! raft-rs's types stay inside this crate, and peers exchange only our own messages.

mod driver;
mod fault;
mod group;
mod identity;
mod machine;
mod options;
mod peer;
mod replicator;
mod room;
mod scrub;
mod wal;

pub use driver::Driver;
pub use fault::Fault;
pub use identity::{ClusterId, GroupId, LocalNode, MemberChange, Members, NodeId, ReplicaId};
pub use machine::{Effect, Fork, Host, Leadership, Machine};
pub use options::ReplicationOptions;
pub use peer::{PEER_PREAMBLE, Versions, framing};
pub use replicator::{Admission, GroupStatus, Inbox, NotLeader, ProposalError, Replicator};
pub use room::Room;
pub use wal::log_exists;
