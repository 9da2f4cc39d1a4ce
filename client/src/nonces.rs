//! The numbers that let a server recognise a write that it has seen before.

use std::collections::BTreeSet;

use basaltdb_model::{CellKind, Mutation, MutationKind, Nonce, RowWrite, SERVER_TIME};
use basaltdb_runtime::time::{self, Instant};
use basaltdb_runtime::{buggify, random};
use basaltdb_wire::Operation;
use parking_lot::Mutex;

use crate::retry::Effect;

pub struct Nonces {
    client: u64,
    /// The cluster's time in milliseconds at an instant of ours. HBase does not tell it.
    cluster_time: Option<(i64, Instant)>,
    numbers: Mutex<Numbers>,
}

struct Numbers {
    next: u64,
    /// The first number of each live [`Ticket`].
    unanswered: BTreeSet<u64>,
}

impl Nonces {
    pub fn new(cluster_now_ms: Option<i64>) -> Self {
        Self {
            client: random::u64().max(1),
            cluster_time: cluster_now_ms.map(|now_ms| (now_ms, time::now())),
            numbers: Mutex::new(Numbers { next: 1, unanswered: BTreeSet::new() }),
        }
    }

    /// Reserves `count` numbers, which must be at least one.
    pub fn issue(&self, count: u64) -> Ticket<'_> {
        assert!(count > 0);
        let mut numbers = self.numbers.lock();
        let first = numbers.next;
        numbers.next += count;
        numbers.unanswered.insert(first);
        let issued_ms = self.cluster_time.map(|(then_ms, then)| {
            then_ms.saturating_add(time::now().duration_since(then).as_millis() as i64)
        });
        Ticket { nonces: self, first, count, issued_ms }
    }

    pub fn for_procedure(&self) -> Nonce {
        Nonce::Random { group: self.client, nonce: random::u64().max(1) }
    }

    /// HBase honours nonces on increments and appends alone. Its other writes are resent as its
    /// own client does, except where a second copy would do something else than the first.
    pub fn effect_of(&self, operation: &Operation) -> Effect {
        match operation.as_write() {
            None => Effect::None,
            Some(write) if self.cluster_time.is_none() && depends_on_row(write) => {
                Effect::Unrepeatable
            }
            Some(_) => Effect::Repeatable,
        }
    }
}

fn depends_on_row(write: &RowWrite) -> bool {
    let mut edits = write.mutations.iter().flat_map(|mutation| &mutation.edits);
    write.condition.is_some()
        || edits.any(|edit| edit.kind == CellKind::DeleteVersion && edit.timestamp == SERVER_TIME)
}

/// A run of numbers. They count as answered once it is dropped, whatever became of their writes.
pub struct Ticket<'a> {
    nonces: &'a Nonces,
    first: u64,
    count: u64,
    issued_ms: Option<i64>,
}

impl Ticket<'_> {
    /// Readies a write for an attempt, under the number at `offset` in the run.
    pub fn stamp(&self, operation: &mut Operation, offset: u64) {
        let Operation::Write(write) = operation else { return };
        let (client, number) = (self.nonces.client, self.first + offset);
        // Only these carry one, and a request has nonces of only one kind.
        let is_delta =
            |it: &Mutation| matches!(it.kind, MutationKind::Increment | MutationKind::Append);
        let mimics_hbase = buggify::limit!(
            "nonces of HBase's kind",
            false,
            self.count == 1 && write.mutations.iter().all(is_delta)
        );
        write.nonce = Some(match self.issued_ms.filter(|_| !mimics_hbase) {
            Some(issued_ms) => {
                let lowest = self.nonces.numbers.lock().unanswered.first().copied();
                let lowest_unanswered = lowest.expect("this ticket is unanswered");
                Nonce::Sequenced { client, number, lowest_unanswered, issued_ms }
            }
            None => Nonce::Random { group: client, nonce: number },
        });
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.nonces.numbers.lock().unanswered.remove(&self.first);
    }
}
