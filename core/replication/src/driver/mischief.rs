//! The driver's buggify points: whatever may happen at any time is made to, at the worst of times.

use basaltdb_runtime::{buggify, random};
use bytes::Bytes;

use super::Driver;
use crate::GroupId;
use crate::group::Group;
use crate::peer::{PeerMessage, RaftMessage};

impl Driver {
    fn any_group(&self) -> Option<GroupId> {
        self.groups.keys().nth(random::below(self.groups.len().max(1) as u64) as usize).copied()
    }

    /// Called at each tick.
    pub(super) fn meddle(&mut self) {
        if buggify::sometimes!("early flush")
            && let Some(id) = self.any_group()
        {
            self.checkpoints.request_flush(id);
        }
        if buggify::sometimes!("needless hand-over")
            && let Some(id) = self.any_group()
        {
            self.with_group(id, Group::hand_over);
        }
        if buggify::sometimes!("false suspicion")
            && let Some(id) = self.any_group()
        {
            self.with_group(id, |group| {
                group.leader().into_iter().for_each(|it| group.suspect(it))
            });
        }
        let is_due = |_: &mut PeerMessage| random::below(12) == 0;
        for message in self.late_messages.extract_if(.., is_due).collect::<Vec<_>>() {
            match message {
                PeerMessage::Raft(message) => self.step(message),
                PeerMessage::Forward { group, command } => self.forward(group, command),
            }
        }
    }

    /// Called for each command that is forwarded, which must be harmless if it comes again later.
    pub(super) fn echo(&mut self, group: GroupId, command: &Bytes) {
        if buggify::limit!("commands to the master echo", false, true) {
            self.late_messages.push(PeerMessage::Forward { group, command: command.clone() });
        }
    }

    /// Called for each message from a peer. Returns whether it is not to be taken now.
    /// One connection keeps its order, but a message on an old one can arrive after a new one's.
    #[inline]
    pub(super) fn mishandle(&mut self, message: &RaftMessage) -> bool {
        let is_rare = || random::below(4) == 0;
        let is_late = buggify::sometimes!("late message") && is_rare();
        if is_late || (message.entries.is_empty() && buggify::sometimes!("repeated message")) {
            self.late_messages.push(PeerMessage::Raft(message.clone()));
        }
        is_late || (buggify::sometimes!("lost message") && is_rare())
    }
}
