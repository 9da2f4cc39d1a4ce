//! Watches the node's disk for damage and for lack of room, and tells the replicas.

use basaltdb_runtime::{probe, task};

use super::Driver;
use crate::Room;
use crate::room::report_free_bytes_for_ever;
use crate::scrub::scrub_for_ever;

impl Driver {
    pub(super) fn start_surveys(&mut self) {
        let (engine, options) = (self.replicator.peers().engine.clone(), self.replicator.options());
        self.tasks.adopt(task::spawn_dedicated(scrub_for_ever(engine, options.scrub_interval)));
        self.tasks.spawn(report_free_bytes_for_ever(self.replicator.clone()));
    }

    pub(super) fn survey_health(&mut self, free_bytes: u64) {
        let checkpoints = self.groups.values().filter_map(|group| group.log().checkpoint());
        let sizes = checkpoints.map(|it| it.image.files.iter().map(|file| file.length()).sum());
        let flush_bytes = self.replicator.peers().engine.memstore_bytes() as u64;
        let segment_bytes = self.replicator.options().segment_bytes;
        let room = Room::judge(free_bytes, flush_bytes, sizes.max().unwrap_or(0), segment_bytes);
        match (self.replicator.set_room(room), room) {
            (Room::Ample, Room::Low | Room::Exhausted) => {
                probe::reached!("disk nearly full");
                tracing::warn!(free_bytes, "the disk is nearly full, so writes are refused");
            }
            (Room::Low | Room::Exhausted, Room::Ample) => tracing::info!("the disk has room again"),
            _ => {}
        }
        self.with_every_group(|group| group.survey_health(room));
    }
}
