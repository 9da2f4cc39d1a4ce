//! Which snapshots are sent, and which are taken.

use std::collections::VecDeque;

use basaltdb_runtime::{buggify, probe, task};

use super::{Driver, Event};
use crate::group::Checkpoint;
use crate::peer::RaftMessage;
use crate::{Fault, GroupId, ReplicaId, Room};

const SENDING_MAX: usize = 4;

/// First come, first served: one snapshot may be refused until another has arrived.
#[derive(Default)]
pub struct OutboundSnapshots {
    /// At most one for each replica.
    queue: VecDeque<RaftMessage>,
    sending_count: usize,
}

impl OutboundSnapshots {
    pub fn push(&mut self, message: RaftMessage) {
        self.queue.retain(|queued| (queued.group, queued.to) != (message.group, message.to));
        self.queue.push_back(message);
    }
}

impl Driver {
    pub(super) fn start_snapshots(&mut self) {
        while self.snapshots.sending_count < SENDING_MAX
            && let Some(message) = self.snapshots.queue.pop_front()
        {
            let (group, to) = (message.group, message.to);
            let leader =
                self.groups.get(&group).filter(|it| it.leading_term() == Some(message.term));
            // The newest checkpoint serves as well as the one that Raft was shown.
            let Some(checkpoint) = leader.and_then(|leader| leader.log().checkpoint()).cloned()
            else {
                continue;
            };
            self.snapshots.sending_count += 1;
            let replicator = self.replicator.clone();
            self.tasks.adopt(task::spawn_dedicated(async move {
                let rate = replicator.options().transfer_bytes_per_second;
                let sent = replicator.peers().send_snapshot(message, checkpoint, rate).await;
                match &sent {
                    Ok(()) => tracing::info!(%group, peer = %to.node(), "sent a snapshot"),
                    Err(error) => {
                        tracing::debug!(%group, peer = %to.node(), %error, "cannot send a snapshot")
                    }
                }
                buggify::dawdle!("snapshot is reported late");
                replicator.send(Event::SnapshotSent { group, to, was_delivered: sent.is_ok() });
            }));
        }
    }

    pub(super) fn on_snapshot_sent(&mut self, id: GroupId, to: ReplicaId, was_delivered: bool) {
        self.snapshots.sending_count -= 1;
        self.with_group(id, |group| group.report_snapshot(to, was_delivered));
    }

    /// Asked before a snapshot's files are sent, and again when they have arrived.
    pub(super) fn can_take_snapshot(
        &mut self,
        id: GroupId,
        manifest: &[u8],
    ) -> Result<bool, Fault> {
        // What is already committed goes first: it may hold a fork.
        self.advance(id)?;
        let Some(group) = self.groups.get(&id) else { return Ok(false) };
        if self.replicator.room() != Room::Ample && id != GroupId::COORDINATION {
            return Ok(false);
        }
        let can_take =
            !self.has_unflushed_child(id) && self.host.can_replace(id, group.replica(), manifest);
        if !can_take {
            probe::reached!("snapshot waited for a daughter");
        }
        Ok(can_take)
    }

    /// Returns whether Raft was shown the snapshot.
    pub(super) fn offer_snapshot(
        &mut self,
        message: RaftMessage,
        checkpoint: Checkpoint,
    ) -> Result<bool, Fault> {
        let id = message.group;
        if !self.can_take_snapshot(id, &checkpoint.image.manifest)? {
            return Ok(false);
        }
        let machine = self.host.open(id, checkpoint.image.clone())?;
        self.with_group(id, |group| group.offer_snapshot(message, checkpoint, machine));
        self.advance(id)?;
        Ok(true)
    }
}
