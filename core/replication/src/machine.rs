//! What a group replicates.

use basaltdb_store::Image;
use futures::future::BoxFuture;

use crate::{Fault, GroupId, NodeId, ReplicaId};

/// One replica's state. The driver calls it, so no method may wait or compute for long.
/// It is dropped when its replica is destroyed, or replaced by a snapshot.
pub trait Machine: Send {
    /// Called once, when this becomes the node's replica of its group.
    fn activate(&mut self);

    /// Applies a committed command. Every replica must reach the same state.
    fn apply(&mut self, command: &[u8]) -> Result<Effect, Fault>;

    fn set_leadership(&mut self, leadership: Leadership);

    /// Captures the state as of this call. The future makes its files durable.
    fn flush(&mut self) -> BoxFuture<'static, Result<Image, Fault>>;

    /// The state of the last flush, in the files that now hold it. It is never called during a
    /// flush, nor between an [`Effect`] and the next flush.
    fn image(&self) -> Image;

    /// The memory that a flush would free.
    fn unflushed_bytes(&self) -> usize;

    /// Whether housekeeping is so far behind that a follower should take no more entries for now.
    fn is_backlogged(&self) -> bool;
}

/// What a command asks of the driver.
pub enum Effect {
    None,
    /// Flush the machine soon. It has no image to give until then.
    Flush,
    /// Start this group, and flush both machines.
    Fork(Fork),
}

/// A new group, born of a command in another's log, with the same members.
pub struct Fork {
    pub group: GroupId,
    pub machine: Box<dyn Machine>,
}

/// Makes machines from their images, and says when one may go.
///
/// A replica that has yet to apply a fork holds the fork's data too. If this node is counted on for
/// that data, the replica must stay as it is until the fork is here.
pub trait Host: Send {
    fn open(&self, group: GroupId, image: Image) -> Result<Box<dyn Machine>, Fault>;

    /// Whether a snapshot with this manifest may replace the replica's machine.
    fn can_replace(&self, group: GroupId, replica: ReplicaId, manifest: &[u8]) -> bool;

    /// Whether the replica has been removed from its group, and may be destroyed.
    fn can_discard(&self, group: GroupId, replica: ReplicaId) -> bool;
}

/// What a replica knows of who leads it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Leadership {
    pub term: u64,
    pub leader: Option<NodeId>,
    /// It leads, and has applied an entry of its term, and so every entry ever committed before.
    pub is_serving: bool,
    /// No other replica can be elected, so a read needs no confirmation.
    pub is_sole_voter: bool,
    pub members_version: u32,
}
