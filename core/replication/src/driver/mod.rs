//! The one task that owns a node's replicas.
//!
//! This file is the loop. [`lifecycle`] starts and ends replicas, [`checkpoints`] flushes them,
//! [`snapshots`] sends them to laggards, [`health`] watches their disk, and [`truncation`] frees the log.

mod checkpoints;
mod event;
mod health;
mod lifecycle;
mod mischief;
mod snapshots;
mod ticks;
mod truncation;

use std::collections::{BTreeMap, BTreeSet};

use basaltdb_runtime::task::{self, Task, Tasks};
use basaltdb_runtime::time;
use basaltdb_runtime::{buggify, probe};
use bytes::Bytes;
use checkpoints::Checkpoints;
pub(crate) use event::Event;
use lifecycle::Strays;
use snapshots::OutboundSnapshots;
use tokio::sync::mpsc;

use crate::group::{Group, GroupLog, Output, Slot};
use crate::peer::{Link, MessageKind, PeerMessage, RaftMessage};
use crate::wal::{LogEntry, Tombstone, Wal};
use crate::{Fault, GroupId, Host, NodeId, Replicator, Room};

/// Events taken in one pass, at most.
const PASS_EVENTS_MAX: usize = 4096;
/// A follower whose disk is this far behind takes no more entries until it catches up.
const UNSUBMITTED_BYTES_MAX: usize = 16 << 20;
const SWEEP_TICKS: u64 = 10;

pub struct Driver {
    replicator: Replicator,
    events: mpsc::UnboundedReceiver<Event>,
    host: Box<dyn Host>,
    wal: Wal,
    groups: BTreeMap<GroupId, Group>,
    /// Recovered logs of forks that were never flushed, until replaying their parents revives them.
    unborn: BTreeMap<GroupId, GroupLog>,
    /// A replica that started again would have forgotten its votes.
    destroyed: BTreeMap<GroupId, Tombstone>,
    /// Where the search for removed replicas goes on.
    next_to_examine: GroupId,
    strays: Strays,
    /// Groups that may have work to do in this pass.
    touched: BTreeSet<GroupId>,
    awaiting_sync: BTreeSet<GroupId>,
    /// Groups that may need ticks.
    awake: BTreeSet<GroupId>,
    /// For how many ticks each peer has sent nothing.
    silences: BTreeMap<NodeId, usize>,
    checkpoints: Checkpoints,
    links: BTreeMap<NodeId, Link>,
    unflushed_links: BTreeSet<NodeId>,
    snapshots: OutboundSnapshots,
    tick_count: u64,
    /// For how long the log's frame has been syncing.
    stalled_ticks: usize,
    is_leaving: bool,
    /// Always empty in production.
    late_messages: Vec<PeerMessage>,
    sweep: Option<Task>,
    tasks: Tasks,
}

impl Driver {
    /// Serves until the node must stop.
    pub async fn run(mut self) -> Fault {
        let tick = self.replicator.options().tick;
        let mut events = Vec::new();
        self.start_surveys();
        loop {
            // Ticks are not made up after a stall: heartbeats that are waiting get their turn first.
            let mut next_tick = std::pin::pin!(time::sleep(tick));
            let mut has_ticked = false;
            let events_max = buggify::limit!("one event a pass", PASS_EVENTS_MAX, 1);
            while !has_ticked {
                tokio::select! {
                    biased;
                    () = &mut next_tick => has_ticked = true,
                    _ = self.events.recv_many(&mut events, events_max) => {}
                }
                if let Err(fault) = self.pass(&mut events, has_ticked) {
                    return fault;
                }
            }
        }
    }

    fn pass(&mut self, events: &mut Vec<Event>, has_ticked: bool) -> Result<(), Fault> {
        for event in events.drain(..) {
            self.handle(event)?;
        }
        if has_ticked {
            self.tick()?;
        }
        self.advance_touched()?;
        self.start_checkpoints();
        self.start_snapshots();
        self.wal.submit();
        while let Some(node) = self.unflushed_links.pop_first() {
            self.links[&node].flush();
        }
        Ok(())
    }

    /// The group, if it is here, marked as having work to do.
    fn touch(&mut self, id: GroupId) -> Option<&mut Group> {
        let group = self.groups.get_mut(&id)?;
        self.touched.insert(id);
        Some(group)
    }

    fn with_group(&mut self, id: GroupId, action: impl FnOnce(&mut Group)) {
        if let Some(group) = self.touch(id) {
            action(group);
        }
    }

    fn handle(&mut self, event: Event) -> Result<(), Fault> {
        match event {
            Event::Propose(id, proposal) => match self.touch(id) {
                Some(group) => group.propose(proposal),
                None => proposal.refuse(),
            },
            Event::Forward(id, command) => {
                self.echo(id, &command);
                self.forward(id, command)
            }
            Event::Read(id, read) => self.with_group(id, |group| group.read(read)),
            Event::Create { group, members, image } => self.create(group, members, image)?,
            Event::DestroyTables(is_dropped) => self.destroy_tables(&is_dropped),
            Event::ChangeMembers(id, change) => {
                self.with_group(id, |group| group.change_members(change))
            }
            Event::HandOver(id) => self.with_group(id, Group::hand_over),
            Event::Leave => self.leave(),
            Event::HandOverTo(id, node) => {
                self.with_group(id, |group| group.hand_over_to(|it| it == node))
            }
            Event::FilesChanged(id) => self.checkpoints.request_image(id),
            Event::Status(id, reply) => {
                self.with_group(id, |group| drop(reply.send(group.status())))
            }
            Event::Messages(messages, _budget) => {
                messages.into_iter().for_each(|message| self.receive(message))
            }
            Event::SnapshotProposed { group, manifest, accepted } => {
                if self.can_take_snapshot(group, &manifest)? {
                    let _ = accepted.send(());
                }
            }
            Event::Snapshot { message, checkpoint, taken } => {
                if self.offer_snapshot(*message, checkpoint)? {
                    let _ = taken.send(());
                }
            }
            Event::Unreachable(node) => {
                self.groups.values_mut().for_each(|group| group.report_unreachable(node))
            }
            Event::Disconnected(node) => self.with_every_group(|group| group.suspect(node)),
            Event::Synced(synced) => {
                self.wal.on_synced(synced);
                self.stalled_ticks = 0;
                self.touched.append(&mut self.awaiting_sync);
                self.checkpoints.release_files(&self.wal);
            }
            Event::Fetched { group, first, entries } => {
                self.with_group(group, |group| group.on_fetched(first, entries))
            }
            Event::Flushed { job, checkpoint } => self.finish_flush(job, checkpoint),
            Event::FlushPutOff { job } => self.checkpoints.put_off(job),
            Event::FreeBytes(free_bytes) => self.survey_health(free_bytes),
            Event::SnapshotSent { group, to, was_delivered } => {
                self.on_snapshot_sent(group, to, was_delivered)
            }
            Event::Failed(fault) => return Err(fault),
        }
        Ok(())
    }

    fn forward(&mut self, id: GroupId, command: Bytes) {
        match self.groups.get(&id).and_then(Group::leader) {
            Some(leader) if leader != self.replicator.local().id => {
                self.send(leader, PeerMessage::Forward { group: id, command });
            }
            _ => self.with_group(id, |group| group.propose_forwarded(command)),
        }
    }

    fn receive(&mut self, message: PeerMessage) {
        match message {
            PeerMessage::Raft(message) if self.mishandle(&message) => {}
            PeerMessage::Raft(message) => self.step(message),
            PeerMessage::Forward { group, command } => {
                self.with_group(group, |group| group.propose_forwarded(command))
            }
        }
    }

    fn step(&mut self, message: RaftMessage) {
        // A new leader's empty entry always has room, since no read is served before it commits. So
        // has all from a leader that is short of room too: it is what lets a table be dropped.
        let lacks_room = || {
            message.group != GroupId::COORDINATION
                && !message.is_sender_unfit
                && message.entries.iter().any(|entry| !entry.data.is_empty())
                && self.replicator.room() == Room::Exhausted
        };
        let is_disk_behind = self.wal.unsubmitted_bytes() > UNSUBMITTED_BYTES_MAX || lacks_room();
        let Some(group) = self.touch(message.group) else { return self.hold_stray(message) };
        // Dropping an append is the back-pressure: the leader's window fills, and it probes again.
        let has_entries = message.kind == MessageKind::Append && !message.entries.is_empty();
        // A damaged replica cannot compact, and needs an entry of this term to ask for a snapshot.
        let is_backlogged =
            || !group.is_damaged() && group.machine().is_some_and(|it| it.is_backlogged());
        if has_entries && (is_disk_behind || is_backlogged()) {
            return probe::reached!("follower pushed back");
        }
        group.step(message);
    }

    fn tick(&mut self) -> Result<(), Fault> {
        self.tick_count += 1;
        self.meddle();
        if self.is_leaving {
            self.leave();
        }
        self.tick_groups();
        self.adopt_strays()?;
        self.truncate_log();
        // Commit indexes ride with the next sync. When there is none, they get one of their own,
        // which also proves to recovery that the frame before was not torn.
        if self.wal.unsubmitted_bytes() > 0 {
            self.wal.request_sync();
        }
        // Only a running driver sweeps, since only then are the files of all checkpoints held.
        if self.tick_count.is_multiple_of(SWEEP_TICKS) {
            self.discard_removed();
            self.start_sweep();
        }
        Ok(())
    }

    /// Repeated at each tick, for the replicas that have come since.
    fn leave(&mut self) {
        self.is_leaving = true;
        self.groups.values_mut().for_each(Group::leave);
        self.touched.extend(self.groups.keys());
    }

    fn start_sweep(&mut self) {
        if self.sweep.as_ref().is_none_or(Task::is_finished) {
            let (sweep, replicator) =
                (self.replicator.peers().engine.sweep(), self.replicator.clone());
            self.sweep = Some(task::spawn(async move {
                if let Err(error) = sweep.await {
                    replicator.send(Event::Failed(error.into()));
                }
            }));
        }
    }

    fn advance_touched(&mut self) -> Result<(), Fault> {
        while let Some(id) = self.touched.pop_first() {
            self.advance(id)?;
        }
        Ok(())
    }

    fn advance(&mut self, id: GroupId) -> Result<(), Fault> {
        let Some(group) = self.groups.get_mut(&id) else { return Ok(()) };
        let options = self.replicator.options();
        let mut output = Output::default();
        group.advance(&mut self.wal, options.message_bytes, &mut output)?;
        if !group.is_asleep() {
            self.awake.insert(id);
        }
        if group.awaits_sync() {
            self.awaiting_sync.insert(id);
        }
        if group.log().take_needs_checkpoint()
            || checkpoints::unflushed_bytes(group) >= options.flush_bytes
        {
            self.checkpoints.request_flush(id);
        }
        let leads = group.leading_term().is_some();
        for (first, slots) in group.log_mut().start_fetches(options.message_bytes) {
            self.fetch(id, first, slots);
        }
        if let Some(replaced) = output.restored {
            self.checkpoints.forget(id, replaced, &mut self.wal);
        }
        if output.must_flush {
            self.checkpoints.require_flush(id);
        }
        for (fork, members) in output.forks {
            self.fork(id, fork, members, leads)?;
        }
        output.messages.into_iter().for_each(|message| self.send_raft(message));
        Ok(())
    }

    fn fetch(&mut self, group: GroupId, first: u64, slots: Vec<Slot>) {
        let data = self.wal.read(slots.iter().map(|slot| slot.location).collect());
        let replicator = self.replicator.clone();
        self.tasks.adopt(task::spawn_dedicated(async move {
            buggify::dawdle!("late read of the log");
            let entry =
                |((index, Slot { term, kind, .. }), data)| LogEntry { index, term, kind, data };
            replicator.send(match data.await {
                Ok(data) => {
                    let entries =
                        (first..).zip(slots).zip(data.unwrap_or_default()).map(entry).collect();
                    Event::Fetched { group, first, entries }
                }
                Err(fault) => Event::Failed(fault),
            });
        }));
    }

    fn send_raft(&mut self, message: RaftMessage) {
        let (group, node) = (message.group, message.to.node());
        if message.kind == MessageKind::PreVote && self.is_leaving {
            // Without it there is no election.
        } else if message.kind == MessageKind::Snapshot {
            self.snapshots.push(message);
        } else if !self.send(node, PeerMessage::Raft(message)) {
            self.with_group(group, |group| group.report_unreachable(node));
        }
    }

    fn send(&mut self, node: NodeId, message: PeerMessage) -> bool {
        self.unflushed_links.insert(node);
        let link = self
            .links
            .entry(node)
            .or_insert_with(|| Link::start(self.replicator.peers().clone(), node));
        link.push(message)
    }
}
