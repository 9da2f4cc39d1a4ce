//! Frees the log's oldest segment, which all groups share and any one of them can pin.

use std::time::Duration;

use basaltdb_runtime::{buggify, probe};

use super::Driver;
use crate::group::Group;
use crate::wal::Record;

/// The log is kept for a follower whose node was heard from this recently.
const FOLLOWER_SILENCE_MAX: Duration = Duration::from_secs(60);

impl Driver {
    pub(super) fn replicated_index(&self, group: &Group) -> u64 {
        let patience =
            buggify::limit!("no log kept for laggards", FOLLOWER_SILENCE_MAX, Duration::ZERO);
        let is_live =
            |node| self.replicator.silence_of(node).is_some_and(|silence| silence < patience);
        group.replicated_index(is_live)
    }

    pub(super) fn truncate_log(&mut self) {
        while self.wal.segment_count() > self.replicator.options().segments_min
            && self.prepare_oldest_segment()
        {
            let segment = self.wal.oldest_segment();
            let logs = self.groups.values_mut().map(Group::log_mut).chain(self.unborn.values_mut());
            logs.for_each(|log| log.vacate(segment, &mut self.wal));
            for (&group, tombstone) in
                self.destroyed.iter_mut().filter(|(_, it)| it.segment <= segment)
            {
                let generation = tombstone.generation;
                tombstone.segment = self.wal.append(&Record::Destroyed { group, generation });
            }
            self.wal.release_oldest_segment();
        }
    }

    /// Whether the oldest segment can go. If it must and cannot, asks for the flushes that it takes.
    fn prepare_oldest_segment(&mut self) -> bool {
        let must_go = self.wal.segment_count() > self.replicator.options().segments_max;
        let mut can_go = true;
        for (&id, group) in &self.groups {
            let Some(last) = group.log().last_index_in(self.wal.oldest_segment()) else { continue };
            let checkpoint_index = group.log().checkpoint_index();
            if !must_go && last > checkpoint_index.min(self.replicated_index(group)) {
                return false;
            }
            // Entries that cannot be applied yet are copied forward; the others are flushed.
            if last > checkpoint_index && group.applied().index > checkpoint_index {
                probe::reached!("flush forced by the log");
                self.checkpoints.request_flush(id);
                can_go = false;
            }
        }
        can_go
    }
}
