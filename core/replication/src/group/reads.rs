//! ReadIndex, batched: one round trip confirms every read that was waiting when it began.
//!
//! A read that arrives during a round waits for the next one. The round under way proves only that
//! the leader led at some moment after that round began, which may be before the read did.

use basaltdb_runtime::random;
use tokio::sync::oneshot;

/// Dropping it unconfirmed fails it.
pub struct Read {
    /// The term in which this replica must lead, if it must.
    pub term: Option<u64>,
    pub awaits_proposals: bool,
    pub confirm: oneshot::Sender<()>,
}

struct Round {
    context: u128,
    /// The last index in the log when the round began.
    last_index: u64,
    age_ticks: usize,
    reads: Vec<Read>,
}

#[derive(Default)]
pub struct Reads {
    waiting: Vec<Read>,
    round: Option<Round>,
    /// Reads whose round has ended, each with the index that must be applied.
    confirmed: Vec<(u64, Read)>,
}

impl Reads {
    pub fn push(&mut self, read: Read) {
        self.waiting.push(read);
    }

    pub fn are_under_way(&self) -> bool {
        self.round.is_some() || !self.confirmed.is_empty()
    }

    pub fn has_waiting(&self) -> bool {
        !self.waiting.is_empty()
    }

    /// Begins a round if one is due, and returns its context. Raft matches replies by context, so
    /// none is ever used twice, by any replica in any of its lives.
    pub fn begin_round(&mut self, leading_term: Option<u64>, last_index: u64) -> Option<Vec<u8>> {
        if self.round.is_some() {
            return None;
        }
        self.waiting.retain(|read| read.term.is_none() || read.term == leading_term);
        if self.waiting.is_empty() {
            return None;
        }
        let (context, reads) = (random::u128(), std::mem::take(&mut self.waiting));
        self.round = Some(Round { context, last_index, age_ticks: 0, reads });
        Some(context.to_le_bytes().to_vec())
    }

    pub fn end_round(&mut self, context: &[u8], commit_index: u64) {
        if let Some(round) = self.round.take_if(|round| round.context.to_le_bytes() == context) {
            self.confirmed.extend(round.reads.into_iter().map(|read| {
                (
                    if read.awaits_proposals {
                        commit_index.max(round.last_index)
                    } else {
                        commit_index
                    },
                    read,
                )
            }));
        }
    }

    pub fn on_applied(&mut self, applied_index: u64) {
        for (_, read) in self.confirmed.extract_if(.., |(index, _)| *index <= applied_index) {
            // The caller may have stopped waiting.
            let _ = read.confirm.send(());
        }
    }

    /// Fails a round whose messages must have been lost, and forgets reads that were given up.
    pub fn tick(&mut self, round_ticks_max: usize) {
        self.round.take_if(|round| {
            round.age_ticks += 1;
            round.age_ticks > round_ticks_max
        });
        self.confirmed.retain(|(_, read)| !read.confirm.is_closed());
    }

    pub fn fail_all(&mut self) {
        *self = Self::default();
    }
}
