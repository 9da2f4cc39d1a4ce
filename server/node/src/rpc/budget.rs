//! The memory that all of a node's connections share: one pool for requests and one for replies, so
//! that writes which wait for the disk never keep a read from being answered.
//!
//! Whatever is too large for a pool goes by its *lane*, one at a time, and takes nothing from the
//! pool. So any call within the limits can be served, and no single one keeps out the others.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;

use basaltdb_model::limits::ROW_BYTES_MAX;
use basaltdb_model::{Error, Result};
use basaltdb_runtime::probe;
use basaltdb_runtime::time::{self, Duration, Instant};
use parking_lot::Mutex;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};

/// How long a call waits for memory before it is refused.
pub const WAIT_MAX: Duration = Duration::from_secs(1);
/// How long a pool counts as contended after it has turned something away.
const CONTENTION_MEMORY: Duration = Duration::from_secs(2);

/// How many eighths of a pool may be in use when a call is let in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Rank {
    Bulk = 6,
    Read = 7,
    /// Calls to `hbase:meta` and to the master, and those of operators.
    Urgent = 8,
}

pub struct Pool {
    capacity: usize,
    used: AtomicUsize,
    lane: Arc<Semaphore>,
    /// Waiters line up for this, and the first of them listens for `freed`.
    line: tokio::sync::Mutex<()>,
    freed: Notify,
    refused_at: Mutex<Option<Instant>>,
}

pub fn busy() -> Error {
    Error::Busy("the server has no memory free for this call; try again".into())
}

impl Pool {
    pub fn new(capacity: usize) -> Arc<Self> {
        let (used, line, freed, refused_at) = Default::default();
        Arc::new(Self { capacity, used, lane: Semaphore::new(1).into(), line, freed, refused_at })
    }

    /// The most that one holder takes without the lane.
    pub fn share_max(&self) -> usize {
        self.capacity / 4
    }

    /// Whether something has lately had to wait, or go without.
    pub fn is_contended(&self) -> bool {
        self.line.try_lock().is_err()
            || self.refused_at.lock().is_some_and(|at| time::now() < at + CONTENTION_MEMORY)
    }

    fn note_refusal(&self) {
        *self.refused_at.lock() = Some(time::now());
    }

    fn try_take(&self, bytes: usize, rank: Rank) -> bool {
        let limit = self.capacity / 8 * rank as usize;
        let add = |used| Some(used + bytes).filter(|sum| *sum <= limit);
        self.used.fetch_update(SeqCst, SeqCst, add).is_ok()
    }

    /// Waits in line for `bytes`, for no longer than `patience`.
    pub async fn reserve(
        self: &Arc<Self>,
        bytes: usize,
        rank: Rank,
        patience: Duration,
    ) -> Option<Charge> {
        let mut charge = Charge::new(self, 0);
        let granted = async {
            if bytes > self.share_max() {
                probe::reached!("large request went alone");
                if self.lane.available_permits() == 0 {
                    self.note_refusal();
                }
                charge.lane = self.lane.clone().acquire_owned().await.ok();
                return;
            }
            let _first = self.line.lock().await;
            while !self.try_take(bytes, rank) {
                probe::reached!("call waited for memory");
                self.freed.notified().await;
            }
            charge.taken = bytes;
        };
        let outcome = time::timeout(patience, granted).await;
        outcome.inspect_err(|_| self.note_refusal()).ok().map(|()| charge)
    }
}

/// Covers an amount of memory until it is dropped.
pub struct Charge {
    pool: Arc<Pool>,
    /// This much is covered without touching the pool.
    own: usize,
    taken: usize,
    lane: Option<OwnedSemaphorePermit>,
}

impl Charge {
    pub fn new(pool: &Arc<Pool>, own: usize) -> Self {
        Self { pool: pool.clone(), own, taken: 0, lane: None }
    }

    pub fn has_lane(&self) -> bool {
        self.lane.is_some()
    }

    /// Whether it holds anything that others could use.
    pub fn is_shared(&self) -> bool {
        self.taken > 0 || self.has_lane()
    }

    /// Comes to cover at least `bytes`, if the pool has room.
    pub fn try_cover(&mut self, bytes: usize, rank: Rank) -> bool {
        let missing = bytes.saturating_sub(self.own + self.taken);
        if missing == 0 || self.has_lane() {
            return true;
        }
        let has_room = self.pool.try_take(missing, rank);
        if has_room {
            self.taken += missing;
        } else {
            self.pool.note_refusal();
        }
        has_room
    }

    /// Covers exactly `bytes`, which are in memory already.
    pub fn cover(&mut self, bytes: usize) {
        if bytes <= self.own {
            self.lane = None;
        }
        self.set_taken(if self.has_lane() { 0 } else { bytes.saturating_sub(self.own) });
    }

    /// What `other` covered is about to be counted here.
    pub fn succeed(&mut self, mut other: Self) {
        self.taken += std::mem::take(&mut other.taken);
        self.lane = self.lane.take().or(other.lane.take());
    }

    pub fn try_lane(&mut self) -> bool {
        if !self.has_lane() {
            self.lane = self.pool.lane.clone().try_acquire_owned().ok();
        }
        if self.has_lane() {
            self.set_taken(0);
        } else {
            self.pool.note_refusal();
        }
        self.has_lane()
    }

    fn set_taken(&mut self, taken: usize) {
        let before = std::mem::replace(&mut self.taken, taken);
        if taken > before {
            self.pool.used.fetch_add(taken - before, SeqCst);
        } else if taken < before {
            self.pool.used.fetch_sub(before - taken, SeqCst);
            self.pool.freed.notify_one();
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.set_taken(0);
    }
}

/// Charges for one call's reply as it is read. It never waits while it holds memory, and the lane
/// lets one reply finish when several have filled the pool between them.
pub struct Meter<'a> {
    pool: &'a Arc<Pool>,
    own: usize,
    row_bytes_max: usize,
    /// The reply's size so far.
    state: Mutex<(usize, Option<Charge>)>,
}

impl<'a> Meter<'a> {
    pub fn new(pool: &'a Arc<Pool>, own: usize, row_bytes_max: usize) -> Self {
        Self { pool, own, row_bytes_max, state: Mutex::default() }
    }

    /// Before anything is read, waits for room for the first `bytes`.
    pub async fn begin(&self, bytes: usize) -> Result<()> {
        let charge =
            self.pool.reserve(bytes.min(self.pool.share_max()), Rank::Read, WAIT_MAX).await;
        self.state.lock().1 = Some(charge.ok_or_else(busy)?);
        Ok(())
    }

    /// For one part of the reply. It is told that part's size, each time that it has grown.
    pub fn part(&self) -> impl FnMut(usize) -> Result<()> + Send {
        let mut counted = 0;
        move |bytes| {
            if bytes > self.row_bytes_max && self.row_bytes_max < ROW_BYTES_MAX {
                return Err(Error::InvalidArgument(format!(
                    "the row exceeds the limit of {} bytes that the server's --memory sets; read \
                     fewer columns, or scan it in pieces",
                    self.row_bytes_max
                )));
            }
            self.grow(bytes.saturating_sub(counted))?;
            counted = counted.max(bytes);
            Ok(())
        }
    }

    fn grow(&self, bytes: usize) -> Result<()> {
        let (total, charge) = &mut *self.state.lock();
        let grown = *total + bytes;
        if grown > self.own {
            let charge = charge.get_or_insert_with(|| Charge::new(self.pool, self.own));
            let is_covered = grown <= self.pool.share_max() && charge.try_cover(grown, Rank::Read)
                || grown <= self.row_bytes_max && charge.try_lane();
            if !is_covered {
                probe::reached!("reply outgrew the free memory");
                return Err(busy());
            }
        }
        *total = grown;
        Ok(())
    }

    pub fn into_charge(self) -> Option<Charge> {
        self.state.into_inner().1
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn bulk_leaves_room_for_reads_and_reads_for_urgent_calls() {
        let pool = Pool::new(8000);
        let reserve = |bytes| pool.reserve(bytes, Rank::Bulk, WAIT_MAX);
        let mut bulk: Vec<_> = (0..3).map(|_| reserve(2000).now_or_never().unwrap()).collect();
        let mut waiting = Box::pin(reserve(1));
        assert!(waiting.as_mut().now_or_never().is_none() && pool.is_contended());

        let mut small = Charge::new(&pool, 100);
        assert!(small.try_cover(100, Rank::Bulk) && !small.try_cover(101, Rank::Bulk));
        assert!(small.try_cover(1100, Rank::Read) && !small.try_cover(1101, Rank::Read));
        assert!(small.try_cover(2100, Rank::Urgent) && !small.try_cover(2101, Rank::Urgent));
        let large = reserve(1 << 20).now_or_never().unwrap();
        assert!(reserve(1 << 20).now_or_never().is_none());

        small.cover(0);
        bulk.pop();
        assert!(waiting.await.is_some());
        drop((bulk, large));
        assert_eq!((pool.used.load(SeqCst), pool.lane.available_permits()), (0, 1));
    }

    #[test]
    fn one_of_the_replies_that_outgrow_the_pool_can_finish() {
        let pool = Pool::new(8000);
        let meters = [(); 2].map(|()| Meter::new(&pool, 0, 50_000));
        let [mut first, mut second] = meters.each_ref().map(Meter::part);
        assert_eq!([first(2000), second(2000), first(50_000)], [Ok(()), Ok(()), Ok(())]);
        assert_eq!(second(2001), Err(busy()));
        assert!(matches!(first(50_001), Err(Error::InvalidArgument(_))));
        assert_eq!(pool.used.load(SeqCst), 2000);
    }
}
