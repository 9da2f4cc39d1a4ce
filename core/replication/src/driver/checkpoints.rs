//! Decides which replica to flush and when, and records the results in the log.
//!
//! Two rules keep a crash harmless:
//! - The files of a checkpoint are held until the record that replaces it is durable.
//! - A fork exists only in memory, and in its parent's log, until it has flushed. So the parent
//!   records no checkpoint past the fork, and takes no snapshot, until the fork has recorded one.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use basaltdb_runtime::task::{self, Task};
use basaltdb_runtime::{buggify, probe};

use super::{Driver, Event};
use crate::group::{Checkpoint, Group, Slot};
use crate::wal::{FrameNumber, Wal};
use crate::{GroupId, room};

const FLUSHES_MAX: usize = 2;
/// Entries that a replica remembers behind its checkpoint, in case it comes to lead a laggard.
const SPARE_ENTRIES: u64 = 1024;

#[derive(Default)]
pub struct Checkpoints {
    /// Groups that wait for a flush, in the order they asked, and the same as a set.
    flush_queue: VecDeque<GroupId>,
    queued: BTreeSet<GroupId>,
    /// Groups whose files have changed under their checkpoint.
    stale_images: BTreeSet<GroupId>,
    /// Groups whose machine has no image to give until its next flush.
    imageless: BTreeSet<GroupId>,
    flushes: BTreeMap<GroupId, (u64, Task)>,
    job_count: u64,
    /// Parents, each with a fork that has not flushed.
    unflushed_children: BTreeSet<(GroupId, GroupId)>,
    replaced: VecDeque<(FrameNumber, Checkpoint)>,
}

/// The memory that flushing `group` would free.
pub fn unflushed_bytes(group: &Group) -> usize {
    let entry_count = (group.applied().index - group.log().checkpoint_index()) as usize;
    group.machine().map_or(0, |machine| machine.unflushed_bytes()) + entry_count * size_of::<Slot>()
}

impl Checkpoints {
    pub fn request_flush(&mut self, id: GroupId) {
        // Whoever asks asks again if the flush under way was not enough.
        if !self.flushes.contains_key(&id) {
            self.enqueue(id);
        }
    }

    fn enqueue(&mut self, id: GroupId) {
        if self.queued.insert(id) {
            self.flush_queue.push_back(id);
        }
    }

    pub fn request_image(&mut self, id: GroupId) {
        self.stale_images.insert(id);
    }

    pub fn require_flush(&mut self, id: GroupId) {
        self.imageless.insert(id);
        self.enqueue(id);
    }

    pub fn await_child(&mut self, parent: GroupId, child: GroupId) {
        self.unflushed_children.insert((parent, child));
        self.require_flush(child);
    }

    /// The group's machine is gone, by a record just appended: cancels whatever was for it.
    pub fn forget(&mut self, id: GroupId, replaced: Option<Checkpoint>, wal: &mut Wal) {
        self.flushes.remove(&id);
        self.imageless.remove(&id);
        self.on_recorded(id, replaced, wal);
    }

    fn on_recorded(&mut self, id: GroupId, replaced: Option<Checkpoint>, wal: &mut Wal) {
        self.unflushed_children.retain(|(_, child)| *child != id);
        let frame = wal.request_sync();
        self.replaced.extend(replaced.map(|checkpoint| (frame, checkpoint)));
    }

    /// Gives the group of a flush that has ended, unless it was cancelled.
    fn end_job(&mut self, job: u64) -> Option<GroupId> {
        self.flushes.extract_if(.., |_, (running, _)| *running == job).next().map(|(id, _)| id)
    }

    pub fn put_off(&mut self, job: u64) {
        if let Some(id) = self.end_job(job) {
            self.require_flush(id);
        }
    }

    pub fn release_files(&mut self, wal: &Wal) {
        while self.replaced.pop_front_if(|(frame, _)| wal.is_durable(*frame)).is_some() {}
    }
}

impl Driver {
    pub(super) fn has_unflushed_child(&self, id: GroupId) -> bool {
        self.checkpoints.unflushed_children.iter().any(|(parent, _)| *parent == id)
    }

    pub(super) fn start_checkpoints(&mut self) {
        self.record_stale_images();
        self.relieve_memory();
        let mut waiting = self.checkpoints.flush_queue.len();
        while waiting > 0 && self.checkpoints.flushes.len() < FLUSHES_MAX {
            waiting -= 1;
            let id = self.checkpoints.flush_queue.pop_front().expect("it was counted");
            if self.checkpoints.flushes.contains_key(&id) || self.has_unflushed_child(id) {
                self.checkpoints.flush_queue.push_back(id);
            } else {
                self.checkpoints.queued.remove(&id);
                self.start_flush(id);
            }
        }
    }

    /// Flushes the largest replica when all together near their limit, one at a time: memory that
    /// is being flushed still counts, and flushing more because of it would only make small files.
    fn relieve_memory(&mut self) {
        let threshold = self.replicator.options().memstore_bytes_max / 3 * 2;
        if self.checkpoints.flushes.is_empty()
            && self.replicator.peers().engine.memstore_bytes() > threshold
        {
            let sizes = self.groups.iter().map(|(id, group)| (unflushed_bytes(group), *id));
            if let Some((_, largest)) = sizes.max().filter(|(bytes, _)| *bytes > 0) {
                self.checkpoints.request_flush(largest);
            }
        }
    }

    fn start_flush(&mut self, id: GroupId) {
        let Some(group) = self.groups.get_mut(&id) else { return };
        let position = group.applied().clone();
        let Some(flush) = group.machine_mut().map(|machine| machine.flush()) else { return };
        probe::reached!("flush begun");
        self.checkpoints.imageless.remove(&id);
        self.checkpoints.job_count += 1;
        let (job, replicator) = (self.checkpoints.job_count, self.replicator.clone());
        let task = task::spawn_dedicated(async move {
            buggify::dawdle!("flush starts late");
            let flushed = flush.await;
            buggify::dawdle!("flush is recorded late");
            replicator.send(match flushed {
                Ok(image) => Event::Flushed { job, checkpoint: Checkpoint { position, image } },
                Err(fault) if fault.is_for_want_of_room() => {
                    room::pause().await;
                    Event::FlushPutOff { job }
                }
                Err(fault) => Event::Failed(fault),
            });
        });
        self.checkpoints.flushes.insert(id, (job, task));
    }

    pub(super) fn finish_flush(&mut self, job: u64, checkpoint: Checkpoint) {
        if let Some(id) = self.checkpoints.end_job(job) {
            probe::reached!("replica flushed");
            self.record(id, checkpoint);
        }
    }

    fn record_stale_images(&mut self) {
        let Checkpoints { stale_images, flushes, imageless, .. } = &mut self.checkpoints;
        let due: Vec<_> = stale_images
            .extract_if(.., |id| !flushes.contains_key(id) && !imageless.contains(id))
            .collect();
        for id in due {
            let checkpoint = self.groups.get(&id).and_then(|group| {
                let position = group.log().checkpoint()?.position.clone();
                Some(Checkpoint { position, image: group.machine()?.image() })
            });
            if let Some(checkpoint) = checkpoint {
                self.record(id, checkpoint);
            }
        }
    }

    fn record(&mut self, id: GroupId, checkpoint: Checkpoint) {
        let needed_after = self.replicated_index(&self.groups[&id]).min(checkpoint.position.index);
        let log = self.groups.get_mut(&id).expect("it was just read").log_mut();
        let replaced = log.save_checkpoint(checkpoint, false, &mut self.wal);
        let spare_entries = buggify::limit!("no spare entries", SPARE_ENTRIES, 0);
        log.forget_through(needed_after.saturating_sub(spare_entries));
        self.checkpoints.on_recorded(id, replaced, &mut self.wal);
        if buggify::limit!("eager sweep", false, self.tick_count > 0) {
            self.start_sweep();
        }
    }
}
