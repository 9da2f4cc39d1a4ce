//! Room on the disk. Writes are refused well before it runs out, so that flushes and compactions can
//! go on. If another program takes even that, the log and flushes wait for it instead of failing.

use std::io;

use basaltdb_runtime::probe;
use basaltdb_runtime::time::{self, Duration};
use basaltdb_store::StoreError;

use crate::driver::Event;
use crate::{Fault, Replicator};

const POLL_INTERVAL: Duration = Duration::from_millis(400);
/// For what is written between two polls, and for elections and deletes after that.
const SLACK_SEGMENTS: u64 = 8;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    #[default]
    Ample,
    /// Only the reserve is left. Leaders hand over, or else take no writes but deletes.
    Low,
    /// Half of the slack is gone too. Leaders take no writes, and followers only what they must.
    Exhausted,
}

impl Room {
    /// The reserve is what it takes to flush every memstore and to rewrite the largest replica.
    pub(crate) fn judge(
        free_bytes: u64,
        flush_bytes: u64,
        rewrite_bytes: u64,
        segment_bytes: u64,
    ) -> Self {
        let slack = SLACK_SEGMENTS * segment_bytes;
        if free_bytes < flush_bytes + slack / 2 {
            Self::Exhausted
        } else if free_bytes < flush_bytes + rewrite_bytes + slack {
            Self::Low
        } else {
            Self::Ample
        }
    }
}

pub async fn report_free_bytes_for_ever(replicator: Replicator) {
    loop {
        // A disk that cannot say is written to until it refuses.
        let free_bytes = replicator.peers().engine.free_disk_bytes().await.unwrap_or(u64::MAX);
        replicator.send(Event::FreeBytes(free_bytes));
        time::sleep(POLL_INTERVAL).await;
    }
}

fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

impl Fault {
    pub(crate) fn is_for_want_of_room(&self) -> bool {
        matches!(self, Self::Store(StoreError::Io { cause, .. }) if is_full(cause))
    }
}

pub async fn pause() {
    probe::reached!("waited for room on the disk");
    time::sleep(POLL_INTERVAL).await;
}

/// Repeats a call until the disk has room for it. It must not be a sync, which cannot be repeated.
pub async fn patiently<T, F: Future<Output = io::Result<T>>>(
    call: impl Fn() -> F,
) -> io::Result<T> {
    loop {
        match call().await {
            Err(error) if is_full(&error) => pause().await,
            result => return result,
        }
    }
}
