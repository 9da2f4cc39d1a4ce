//! Ticks the groups that are awake, and watches the other nodes on behalf of those that sleep.

use basaltdb_runtime::probe;

use super::Driver;
use crate::NodeId;
use crate::group::Group;

/// A link sends a keep-alive every five ticks or so.
const SILENT_TICKS: usize = 13;

impl Driver {
    pub(super) fn tick_groups(&mut self) {
        self.stalled_ticks = if self.wal.is_syncing() { self.stalled_ticks + 1 } else { 0 };
        if self.stalled_ticks == self.replicator.options().election_ticks {
            self.with_every_group(Group::wake);
        }
        self.watch_nodes();
        let is_silent = |node| self.silences.get(&node).is_some_and(|ticks| *ticks >= SILENT_TICKS);
        let mut messages = Vec::new();
        self.awake.retain(|id| {
            let Some(group) = self.groups.get_mut(id) else { return false };
            if !group.rests(is_silent, &mut messages) {
                group.tick(self.stalled_ticks);
                if group.has_work() {
                    self.touched.insert(*id);
                }
            }
            !group.is_asleep()
        });
        messages.into_iter().for_each(|message| self.send_raft(message));
    }

    /// For an action that may wake groups, and leaves them nothing to do before their next tick.
    pub(super) fn with_every_group(&mut self, mut action: impl FnMut(&mut Group)) {
        for (id, group) in &mut self.groups {
            let was_asleep = group.is_asleep();
            action(group);
            if was_asleep && !group.is_asleep() {
                self.awake.insert(*id);
            }
        }
    }

    /// Silence is counted in our own ticks, so that a pause of this node is not blamed on the others.
    fn watch_nodes(&mut self) {
        let (tick, mut fallen_silent) = (self.replicator.options().tick, Vec::<NodeId>::new());
        for &node in self.links.keys() {
            let silence = self.replicator.silence_of(node);
            let heard = silence.map_or(usize::MAX, |it| it.div_duration_f64(tick) as usize);
            let ticks = self.silences.entry(node).or_default();
            *ticks = heard.min(*ticks + 1);
            // Again and again, since a late message can put a follower of it back to sleep.
            if *ticks > 0 && ticks.is_multiple_of(SILENT_TICKS) {
                fallen_silent.push(node);
            }
        }
        for node in fallen_silent {
            self.with_every_group(|group| {
                if group.is_asleep() && group.leader() == Some(node) {
                    probe::reached!("sleeper woken by its leader's silence");
                    group.suspect(node);
                }
            });
        }
    }
}
