//! Timers that can be cancelled.
//!
//! madsim sets a new timer at every poll and cancels none, so each timeout that is not needed wakes
//! its task again and again. Here it only holds an alarm for the earliest of ours.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use madsim::time::TimeHandle;

/// Nanoseconds since the simulation began.
pub type Nanos = u64;

/// As in tokio, whose timers count whole milliseconds.
const SLEEP_MIN: Duration = Duration::from_millis(1);

#[derive(Default)]
struct Timers {
    /// By deadline, then by age.
    waiting: BTreeMap<(Nanos, u64), Waker>,
    set_count: u64,
    /// The alarms that madsim holds, latest first, and the task that they wake.
    alarms: Vec<Nanos>,
    runner: Option<Waker>,
}

thread_local! {
    static TIMERS: RefCell<Timers> = RefCell::default();
    static CLOCK: TimeHandle = TimeHandle::current();
}

pub fn nanos(duration: Duration) -> Nanos {
    duration.as_nanos().try_into().unwrap_or(Nanos::MAX)
}

pub fn elapsed() -> Nanos {
    nanos(CLOCK.with(TimeHandle::elapsed))
}

pub fn now() -> Instant {
    CLOCK.with(TimeHandle::now_instant)
}

impl Timers {
    fn set(&mut self, deadline: Nanos, waker: Waker) -> (Nanos, u64) {
        self.set_count += 1;
        self.waiting.insert((deadline, self.set_count), waker);
        self.require_alarm_by(deadline);
        (deadline, self.set_count)
    }

    fn require_alarm_by(&mut self, deadline: Nanos) {
        let Some(runner) = &self.runner else { return };
        if self.alarms.last().is_none_or(|earliest| deadline < *earliest) {
            self.alarms.push(deadline);
            let mut alarm = pin!(CLOCK.with(|clock| clock.sleep(Duration::ZERO)));
            // Only this way does madsim take a deadline less than a millisecond away.
            alarm.as_mut().reset(now() + Duration::from_nanos(deadline.saturating_sub(elapsed())));
            if alarm.poll(&mut Context::from_waker(runner)).is_ready() {
                runner.wake_by_ref();
            }
        }
    }
}

/// No timer fires unless a task runs this, on a machine that is never paused.
pub async fn run_timers() -> Infallible {
    std::future::poll_fn(|context| {
        TIMERS.with_borrow_mut(|timers| {
            timers.runner.get_or_insert_with(|| context.waker().clone());
            let now = elapsed();
            while timers.alarms.pop_if(|alarm| *alarm <= now).is_some() {}
            while let Some(first) = timers.waiting.first_entry() {
                match *first.key() {
                    (deadline, _) if deadline <= now => first.remove().wake(),
                    (deadline, _) => return timers.require_alarm_by(deadline),
                }
            }
        });
        Poll::Pending
    })
    .await
}

pub fn wake_at(deadline: Nanos, waker: Waker) {
    TIMERS.with_borrow_mut(|timers| timers.set(deadline, waker));
}

pub struct Sleep {
    deadline: Nanos,
    timer: Option<((Nanos, u64), Waker)>,
}

pub fn sleep(duration: Duration) -> Sleep {
    sleep_until(elapsed().saturating_add(nanos(duration.max(SLEEP_MIN))))
}

pub fn sleep_until(deadline: Nanos) -> Sleep {
    Sleep { deadline, timer: None }
}

impl Sleep {
    fn cancel(&mut self) {
        if let Some((key, _)) = self.timer.take() {
            drop(TIMERS.try_with(|timers| timers.borrow_mut().waiting.remove(&key)));
        }
    }
}

impl Future for Sleep {
    type Output = ();

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        if elapsed() >= self.deadline {
            return Poll::Ready(());
        }
        let waker = context.waker();
        if self.timer.as_ref().is_none_or(|(_, set)| !set.will_wake(waker)) {
            self.cancel();
            let key = TIMERS.with_borrow_mut(|timers| timers.set(self.deadline, waker.clone()));
            self.timer = Some((key, waker.clone()));
        }
        Poll::Pending
    }
}

impl Drop for Sleep {
    fn drop(&mut self) {
        self.cancel();
    }
}
