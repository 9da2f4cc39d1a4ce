//! Remembers the outcomes of writes, so that a retry gets its first attempt's.
//!
//! Basalt's client numbers its writes and says which it has finished with, so a region keeps a
//! small *session* per client, in memory and in every checkpoint. Other clients' nonces are random
//! and must all be kept for half an hour. Those are stored as cells of their row, in an internal
//! family, and so are flushed, split and expired like any other data.

use std::collections::BTreeMap;

use basaltdb_model::{FamilySchema, Row, Timestamp, WriteOutcome};
use basaltdb_runtime::{buggify, probe};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// No user's family can start with a zero byte.
pub const NONCE_FAMILY: &[u8] = b"\0nonces";

const RETENTION_MS: i64 = 30 * 60 * 1000;
/// What one session, and all of a region's together, may hold before the oldest is forgotten.
const SESSION_BYTES_MAX: usize = 32 << 20;
const SESSIONS_BYTES_MAX: usize = 64 << 20;
/// The memory that an empty session, and an outcome without cells, are taken to cost.
const SESSION_BYTES: usize = 1024;
const OUTCOME_BYTES: usize = 64;

fn sessions_bytes_max() -> usize {
    buggify::limit!("room for few sessions", SESSIONS_BYTES_MAX, 16 * SESSION_BYTES)
}

pub fn nonce_family() -> FamilySchema {
    FamilySchema::new(NONCE_FAMILY).with("TTL", RETENTION_MS / 1000).with("BLOOMFILTER", "ROWCOL")
}

pub fn nonce_qualifier(group: u64, nonce: u64) -> [u8; 16] {
    (u128::from(group) << 64 | u128::from(nonce)).to_be_bytes()
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct StoredOutcome {
    applied: bool,
    cell_count: usize,
    cells: Bytes,
}

impl From<&WriteOutcome> for StoredOutcome {
    fn from(outcome: &WriteOutcome) -> Self {
        let (cell_count, cells) = (outcome.cells.len(), outcome.cells.encoded().clone());
        Self { applied: outcome.applied, cell_count, cells }
    }
}

impl StoredOutcome {
    pub fn restore(&self) -> basaltdb_model::Result<WriteOutcome> {
        Ok(WriteOutcome {
            applied: self.applied,
            cells: Row::take(&mut self.cells.clone(), self.cell_count)?,
        })
    }

    fn byte_count(&self) -> usize {
        OUTCOME_BYTES + self.cells.len()
    }
}

/// The fields of [`basaltdb_model::Nonce::Sequenced`].
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Ticket {
    pub client: u64,
    pub number: u64,
    pub lowest_unanswered: u64,
    pub issued_ms: i64,
}

/// A sequenced write has been evaluated.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Receipt {
    pub ticket: Ticket,
    pub outcome: StoredOutcome,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Verdict<'a> {
    Fresh,
    Repeat(&'a StoredOutcome),
    /// An earlier attempt may have been applied and forgotten.
    Forgotten,
}

/// Safety needs no clock to be right, only that all attempts at a write carry one `issued_ms`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sessions {
    by_client: BTreeMap<u64, Session>,
    /// The latest `issued_ms` in any session that has been dropped.
    forgotten_through_ms: i64,
    swept_at: Timestamp,
    byte_count: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
struct Session {
    /// Writes numbered below this are forgotten.
    floor: u64,
    /// So are writes issued up to this time, which a dropped session of this client may have held.
    forgotten_through_ms: i64,
    latest_issued_ms: i64,
    active_at: Timestamp,
    outcomes: BTreeMap<u64, StoredOutcome>,
    byte_count: usize,
}

impl Sessions {
    pub fn judge(&self, ticket: Ticket) -> Verdict<'_> {
        let session = self.by_client.get(&ticket.client);
        if let Some(outcome) = session.and_then(|session| session.outcomes.get(&ticket.number)) {
            return Verdict::Repeat(outcome);
        }
        let (floor, forgotten_through_ms) = session
            .map_or((0, self.forgotten_through_ms), |it| (it.floor, it.forgotten_through_ms));
        if ticket.number < floor || ticket.issued_ms <= forgotten_through_ms {
            return Verdict::Forgotten;
        }
        Verdict::Fresh
    }

    /// `time` is the region's.
    pub fn record(&mut self, Receipt { ticket, outcome }: Receipt, time: Timestamp) {
        let session = self.by_client.entry(ticket.client).or_insert_with(|| {
            self.byte_count += SESSION_BYTES;
            Session { forgotten_through_ms: self.forgotten_through_ms, ..Session::default() }
        });
        self.byte_count -= session.byte_count;
        session.byte_count += outcome.byte_count();
        session.outcomes.insert(ticket.number, outcome);
        session.floor = session.floor.max(ticket.lowest_unanswered);
        session.latest_issued_ms = session.latest_issued_ms.max(ticket.issued_ms);
        session.active_at = time;
        while let Some(first) = session.outcomes.first_entry()
            && (*first.key() < session.floor || session.byte_count > SESSION_BYTES_MAX)
        {
            session.floor = session.floor.max(first.key().saturating_add(1));
            session.byte_count -= first.remove().byte_count();
        }
        self.byte_count += session.byte_count;
        if self.byte_count > sessions_bytes_max() || time - self.swept_at > RETENTION_MS / 8 {
            self.sweep(time);
        }
    }

    /// Drops idle sessions, then the oldest until there is room to spare.
    fn sweep(&mut self, time: Timestamp) {
        self.swept_at = time;
        let mut by_age: Vec<_> =
            self.by_client.iter().map(|(client, it)| (it.latest_issued_ms, *client)).collect();
        by_age.sort_unstable();
        for (latest_issued_ms, client) in by_age {
            let Session { active_at, byte_count, .. } = self.by_client[&client];
            let is_idle = active_at.max(latest_issued_ms) < time - RETENTION_MS;
            if is_idle || self.byte_count > sessions_bytes_max() / 4 * 3 {
                probe::reached!("session forgotten");
                self.by_client.remove(&client);
                self.byte_count -= SESSION_BYTES + byte_count;
                self.forgotten_through_ms = self.forgotten_through_ms.max(latest_issued_ms);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticket(client: u64, number: u64, lowest_unanswered: u64, issued_ms: i64) -> Ticket {
        Ticket { client, number, lowest_unanswered, issued_ms }
    }

    fn record(sessions: &mut Sessions, ticket: Ticket) {
        let outcome = (&WriteOutcome::default()).into();
        sessions.record(Receipt { ticket, outcome }, ticket.issued_ms);
    }

    #[test]
    fn answered_writes_are_forgotten_and_refused() {
        let mut sessions = Sessions::default();
        record(&mut sessions, ticket(1, 2, 1, 10));
        assert_eq!(sessions.judge(ticket(1, 1, 1, 10)), Verdict::Fresh);
        assert!(matches!(sessions.judge(ticket(1, 2, 1, 10)), Verdict::Repeat(_)));
        record(&mut sessions, ticket(1, 3, 3, 11));
        assert_eq!(sessions.judge(ticket(1, 1, 1, 10)), Verdict::Forgotten);
        assert_eq!(sessions.judge(ticket(1, 2, 1, 10)), Verdict::Forgotten);
        assert_eq!(sessions.byte_count, SESSION_BYTES + OUTCOME_BYTES);
    }

    #[test]
    fn a_retry_from_a_dropped_session_is_never_fresh() {
        let mut sessions = Sessions::default();
        let (old, later) = (ticket(1, 1, 1, 10), 2 * RETENTION_MS);
        record(&mut sessions, old);
        record(&mut sessions, ticket(2, 1, 1, later));
        assert_eq!(sessions.judge(old), Verdict::Forgotten);
        assert_eq!(sessions.judge(ticket(1, 2, 1, later)), Verdict::Fresh);
        record(&mut sessions, ticket(1, 2, 1, later));
        assert_eq!(sessions.judge(old), Verdict::Forgotten);
    }

    #[test]
    fn memory_is_bounded_for_any_number_of_clients() {
        let mut sessions = Sessions::default();
        for client in 1..200_000 {
            record(&mut sessions, ticket(client, 1, 1, client as i64));
            assert!(sessions.byte_count <= SESSIONS_BYTES_MAX);
        }
        assert_eq!(sessions.judge(ticket(1, 1, 1, 1)), Verdict::Forgotten);
        assert!(matches!(sessions.judge(ticket(199_000, 1, 1, 199_000)), Verdict::Repeat(_)));
    }
}
