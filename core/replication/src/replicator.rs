//! The handle through which the rest of the node reaches the driver.

use std::sync::Arc;
use std::time::Duration;

use basaltdb_model::Address;
use basaltdb_runtime::net::Stream;
use basaltdb_store::{Engine, Image};
use bytes::Bytes;
use parking_lot::RwLock;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot};

use crate::driver::Event;
use crate::group::{Proposal, Read};
use crate::peer::Peers;
use crate::{
    GroupId, Leadership, LocalNode, MemberChange, Members, NodeId, ReplicaId, ReplicationOptions,
    Room,
};

/// The replica does not lead in the term named, or cannot reach whoever does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NotLeader;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ProposalError {
    /// The command never entered the log, and neither will any later one for that term.
    NotLeader,
    /// It entered the log, and the term ended. The next leader may or may not commit it.
    Unknown,
}

/// Room for a write in the node's memory, held until the write is applied or given up.
#[derive(Clone)]
pub struct Admission {
    _permit: Arc<OwnedSemaphorePermit>,
}

#[derive(Debug, Clone)]
pub struct GroupStatus {
    pub leadership: Leadership,
    pub members: Members,
    /// On the leader, the members that are sound and keep up with it.
    pub following: Vec<ReplicaId>,
    /// A file of the local replica has failed a checksum.
    pub is_damaged: bool,
    /// The node's log has been waiting for its disk for an election timeout.
    pub is_stalled: bool,
}

/// The driver's end of a [`Replicator`].
pub struct Inbox {
    pub(crate) replicator: Replicator,
    pub(crate) events: mpsc::UnboundedReceiver<Event>,
}

/// Cheap to clone. Its channel has no bound of its own: each kind of event is bounded where it
/// arises, writes by [`Admission`], peers' messages by a budget, reads by the callers that wait.
#[derive(Clone)]
pub struct Replicator(Arc<Shared>);

struct Shared {
    events: mpsc::UnboundedSender<Event>,
    options: ReplicationOptions,
    peers: Arc<Peers>,
    write_budget: Arc<Semaphore>,
    room: RwLock<Room>,
}

impl Replicator {
    pub fn new(local: LocalNode, engine: Engine, options: ReplicationOptions) -> (Self, Inbox) {
        let (sender, events) = mpsc::unbounded_channel();
        let replicator = Self(Arc::new(Shared {
            peers: Arc::new(Peers::new(local, engine, sender.clone())),
            events: sender,
            write_budget: Arc::new(Semaphore::new(options.pending_write_bytes_max)),
            room: RwLock::default(),
            options,
        }));
        (replicator.clone(), Inbox { replicator, events })
    }

    pub fn local(&self) -> &LocalNode {
        &self.0.peers.local
    }

    pub fn options(&self) -> &ReplicationOptions {
        &self.0.options
    }

    pub(crate) fn peers(&self) -> &Arc<Peers> {
        &self.0.peers
    }

    /// An event for a stopped driver is dropped, and with it the channel that its sender awaits.
    pub(crate) fn send(&self, event: Event) {
        drop(self.0.events.send(event));
    }

    pub fn room(&self) -> Room {
        *self.0.room.read()
    }

    /// Returns what it was.
    pub(crate) fn set_room(&self, room: Room) -> Room {
        std::mem::replace(&mut self.0.room.write(), room)
    }

    /// Waits for room to write `bytes`. A write larger than the whole budget goes alone.
    pub async fn admit(&self, bytes: usize) -> Admission {
        let bytes = bytes.min(self.0.options.pending_write_bytes_max) as u32;
        let permit = self.0.write_budget.clone().acquire_many_owned(bytes).await;
        Admission { _permit: Arc::new(permit.expect("the semaphore is never closed")) }
    }

    /// Queues a command, in this call, and gives a future that ends once it is applied here.
    /// Commands enter the log in the order of these calls, and only while leading in `term`.
    pub fn propose(
        &self,
        group: GroupId,
        term: u64,
        command: Bytes,
        admission: Option<Admission>,
    ) -> impl Future<Output = Result<(), ProposalError>> + use<> {
        let (proposal, outcome) = Proposal::new(term, command, admission);
        self.send(Event::Propose(group, proposal));
        async move { outcome.await.unwrap_or(Err(ProposalError::Unknown)) }
    }

    /// Sends a command to whichever node leads. It may be lost, late or repeated by the caller, so
    /// it must be one that is harmless to apply at any time, any number of times.
    pub fn forward(&self, group: GroupId, command: Bytes) {
        self.send(Event::Forward(group, command));
    }

    /// Ends once the local replica has applied all that was committed before this call. With a
    /// `term`, it must lead in that term throughout; without, it may be any member.
    pub async fn read_barrier(&self, group: GroupId, term: Option<u64>) -> Result<(), NotLeader> {
        self.barrier(group, term, false).await
    }

    /// As [`Self::read_barrier`], and also waits for every command proposed before this call.
    pub async fn write_barrier(&self, group: GroupId, term: u64) -> Result<(), NotLeader> {
        self.barrier(group, Some(term), true).await
    }

    async fn barrier(
        &self,
        group: GroupId,
        term: Option<u64>,
        awaits_proposals: bool,
    ) -> Result<(), NotLeader> {
        let (confirm, confirmed) = oneshot::channel();
        self.send(Event::Read(group, Read { term, awaits_proposals, confirm }));
        confirmed.await.map_err(|_| NotLeader)
    }

    /// Starts this node's replica of a new group, unless it has one or had one. Every member must
    /// be given the same `members` and `image`. The first voter stands for election at once.
    pub fn create(&self, group: GroupId, members: Members, image: Image) {
        self.send(Event::Create { group, members, image });
    }

    /// Destroys, for good, the local replicas of the tables that `is_dropped` picks.
    pub fn destroy_tables(&self, is_dropped: impl Fn(u64) -> bool + Send + 'static) {
        self.send(Event::DestroyTables(Box::new(is_dropped)));
    }

    /// Proposes a change of members, if this node leads and no other change is under way.
    pub fn change_members(&self, group: GroupId, change: MemberChange) {
        self.send(Event::ChangeMembers(group, change));
    }

    /// Asks the local replica, if it leads, to pass that on to another voter.
    pub fn hand_over(&self, group: GroupId) {
        self.send(Event::HandOver(group));
    }

    /// The node is about to stop. Its leaders keep trying to hand over, its peers hand nothing to
    /// it, and it stands for no election. It goes on voting and taking entries.
    pub fn leave(&self) {
        self.send(Event::Leave);
    }

    /// As [`Self::hand_over`], but only to the voter on `node`.
    pub fn hand_over_to(&self, group: GroupId, node: NodeId) {
        self.send(Event::HandOverTo(group, node));
    }

    /// Asks for a new checkpoint, because a compaction has replaced files of the last one.
    pub fn files_changed(&self, group: GroupId) {
        self.send(Event::FilesChanged(group));
    }

    pub async fn status(&self, group: GroupId) -> Option<GroupStatus> {
        let (reply, status) = oneshot::channel();
        self.send(Event::Status(group, reply));
        status.await.ok()
    }

    pub fn set_address(&self, node: NodeId, address: Address) {
        self.0.peers.set_address(node, address);
    }

    /// A node has itself just said where it is.
    pub fn hear_from(&self, node: NodeId, address: Address) {
        self.0.peers.hear_from(node, address);
    }

    /// How long ago `node` last sent anything, if it has since this node started.
    pub fn silence_of(&self, node: NodeId) -> Option<Duration> {
        self.0.peers.silence_of(node)
    }

    /// Serves a connection that opened with [`crate::PEER_PREAMBLE`], until it ends.
    pub async fn serve_peer(&self, stream: Stream) -> std::io::Result<()> {
        self.0.peers.serve(stream).await
    }
}
