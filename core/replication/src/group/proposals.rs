//! Commands on their way into the log, and those who wait for them.

use std::collections::VecDeque;

use bytes::Bytes;
use tokio::sync::oneshot;

use crate::{Admission, ProposalError};

type Outcome = Result<(), ProposalError>;

pub struct Proposal {
    term: u64,
    command: Bytes,
    waiter: Waiter,
}

/// Dropping it unanswered means "unknown".
struct Waiter {
    reply: oneshot::Sender<Outcome>,
    _admission: Option<Admission>,
}

impl Waiter {
    fn answer(self, outcome: Outcome) {
        // The caller may have stopped waiting.
        let _ = self.reply.send(outcome);
    }
}

impl Proposal {
    pub fn new(
        term: u64,
        command: Bytes,
        admission: Option<Admission>,
    ) -> (Self, oneshot::Receiver<Outcome>) {
        let (reply, outcome) = oneshot::channel();
        (Self { term, command, waiter: Waiter { reply, _admission: admission } }, outcome)
    }

    pub fn refuse(self) {
        self.waiter.answer(Err(ProposalError::NotLeader));
    }
}

#[derive(Default)]
pub struct Proposals {
    queued: VecDeque<Proposal>,
    /// By entry: its index and term, and the waiters of its commands.
    in_log: VecDeque<(u64, u64, Vec<Waiter>)>,
}

impl Proposals {
    pub fn push(&mut self, proposal: Proposal) {
        self.queued.push_back(proposal);
    }

    pub fn has_queued(&self) -> bool {
        !self.queued.is_empty()
    }

    /// Refuses the queued commands that are not for `leading_term`.
    pub fn refuse_stale(&mut self, leading_term: Option<u64>) {
        if self.queued.iter().any(|proposal| Some(proposal.term) != leading_term) {
            let (current, stale): (VecDeque<_>, _) =
                self.queued.drain(..).partition(|proposal| Some(proposal.term) == leading_term);
            self.queued = current;
            stale.into_iter().for_each(Proposal::refuse);
        }
    }

    /// Packs queued commands into the data of one entry, which the caller must append at `index`.
    pub fn next_entry(&mut self, index: u64, bytes_max: usize) -> Option<Vec<u8>> {
        let term = self.queued.front()?.term;
        let (mut count, mut bytes) = (0, 0);
        while count < self.queued.len() && bytes < bytes_max {
            bytes += 4 + self.queued[count].command.len();
            count += 1;
        }
        let mut data = Vec::with_capacity(bytes);
        let pack = |Proposal { command, waiter, .. }| {
            data.extend((command.len() as u32).to_le_bytes());
            data.extend_from_slice(&command);
            waiter
        };
        let waiters = self.queued.drain(..count).map(pack).collect();
        self.in_log.push_back((index, term, waiters));
        Some(data)
    }

    pub fn on_applied(&mut self, index: u64, term: u64) {
        if let Some((_, proposed_term, waiters)) = self.in_log.pop_front_if(|(at, ..)| *at == index)
        {
            // Another leader's entry here means that ours can never commit.
            let outcome =
                if proposed_term == term { Ok(()) } else { Err(ProposalError::NotLeader) };
            waiters.into_iter().for_each(|waiter| waiter.answer(outcome));
        }
    }

    /// The term has ended, and only the next leader can settle what is in the log.
    pub fn abandon(&mut self) {
        self.in_log.clear();
    }
}

/// Takes the first command off an entry's data. Gives `None` if the data is malformed.
pub fn unpack<'a>(data: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(data.split_off(..4)?.try_into().ok()?);
    data.split_off(..length as usize)
}
