//! Finds the clients that hold what others need: memory that they are slow to fill or to empty, or
//! a connection that they do not use. While nobody else is short of it, any pace will do.

use basaltdb_runtime::time::{self, Duration};
use basaltdb_runtime::{buggify, probe};
use basaltdb_wire::Service;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::door::Door;

/// In each period a client must move a quarter of what waited for it, or this much.
const PERIOD: Duration = Duration::from_millis(500);
const ENOUGH_BYTES: usize = 1 << 20;
const IDLE_PERIOD: Duration = Duration::from_secs(60);

/// For requests and for replies, while shared memory waits for the client: the bytes that it has
/// ever moved, and those that wait.
type Progress = [Option<(u64, usize)>; 2];

pub struct Pace<'a> {
    door: &'a Door,
    service: Service,
    timer: BoxFuture<'static, ()>,
    /// Whether the timer is for a `PERIOD`.
    is_watching: bool,
    /// As of the period's start, for what has waited ever since.
    before: Progress,
    now: Progress,
    has_called: bool,
    /// Always false in production.
    is_hasty: bool,
}

impl<'a> Pace<'a> {
    pub fn new(door: &'a Door, service: Service) -> Self {
        let (timer, [before, now]) = (time::sleep(IDLE_PERIOD).boxed(), [[None; 2]; 2]);
        Self {
            door,
            service,
            timer,
            is_watching: false,
            before,
            now,
            has_called: false,
            is_hasty: false,
        }
    }

    pub fn note_call(&mut self) {
        self.has_called = true;
    }

    pub fn watch(&mut self, progress: Progress) {
        self.now = progress;
        self.before = [0, 1].map(|side| progress[side].and(self.before[side]));
        if !self.is_watching && progress != [None; 2] {
            self.begin_period();
        }
    }

    fn begin_period(&mut self) {
        (self.before, self.is_watching) = (self.now, self.now != [None; 2]);
        self.is_hasty = self.is_watching && buggify::sometimes!("no patience with a slow client");
        let period = if self.is_hasty { Duration::ZERO } else { PERIOD };
        self.timer = time::sleep(if self.is_watching { period } else { IDLE_PERIOD }).boxed();
    }

    /// Ends when it is time to [`Self::judge`]. Cancel-safe.
    pub async fn due(&mut self) {
        self.timer.as_mut().await;
    }

    /// An error is the reason to close the connection.
    pub fn judge(&mut self, has_no_calls: bool) -> Result<(), &'static str> {
        for (side, pool) in [&self.door.requests, &self.door.replies].into_iter().enumerate() {
            if let (Some((before, waiting)), Some((now, _))) = (self.before[side], self.now[side])
                && now - before < waiting.div_ceil(4).min(ENOUGH_BYTES) as u64
                && (self.is_hasty || pool.is_contended())
            {
                probe::reached!("slow client dropped");
                return Err("its client is slow, and others need the memory that it holds");
            }
        }
        let is_idle = !self.is_watching && !std::mem::take(&mut self.has_called) && has_no_calls;
        if is_idle && self.door.is_crowded(self.service) {
            return Err("it is idle, and others need its place");
        }
        self.begin_period();
        Ok(())
    }
}
