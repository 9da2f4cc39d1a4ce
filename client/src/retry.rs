//! When to try again, and what to say on giving up.

use basaltdb_runtime::random;
use basaltdb_runtime::time::{self, Duration, Instant};

use crate::error::Failure;
use crate::{ClientOptions, Error, Refusal, Result};

/// What sending a request can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    /// It only reads.
    None,
    /// It writes, and sending it twice is as good as once.
    Repeatable,
    /// It writes, and a second copy could undo the first or hide its result.
    Unrepeatable,
}

/// What is known about the effect of one operation. Doubt, once raised, stays until a success.
pub struct Fate {
    effect: Effect,
    doubt: Option<String>,
}

impl Fate {
    pub fn new(effect: Effect) -> Self {
        Self { effect, doubt: None }
    }

    /// Takes note of a failed attempt. An error means that there must be no other.
    pub fn record(&mut self, failure: &Failure) -> Result<()> {
        if self.effect != Effect::None && failure.leaves_doubt() && self.doubt.is_none() {
            let cause = failure.to_string();
            if self.effect == Effect::Unrepeatable || failure.final_refusal().is_some() {
                return Err(Error::OutcomeUnknown { cause });
            }
            self.doubt = Some(cause);
        }
        failure.final_refusal().map_or(Ok(()), |refusal| Err(self.conclude(refusal.clone().into())))
    }

    /// The error to report, given the one that ended the attempts.
    pub fn conclude(&self, last: Error) -> Error {
        match &self.doubt {
            Some(doubt) => Error::OutcomeUnknown { cause: format!("{doubt}; then: {last}") },
            None => last,
        }
    }
}

/// The pauses between attempts, up to a deadline.
pub struct Backoff<'a> {
    options: &'a ClientOptions,
    pub deadline: Instant,
    pub failure_count: u32,
}

impl<'a> Backoff<'a> {
    pub fn new(options: &'a ClientOptions) -> Self {
        Self { options, deadline: time::now() + options.operation_timeout, failure_count: 0 }
    }

    /// Waits until the next attempt is due, or fails if there is no time for one.
    pub async fn pause(&mut self, failure: &Failure) -> Result<()> {
        let is_redirect = matches!(failure, Failure::Server(Refusal::Moved { .. }));
        let doubled = self.options.backoff_min.saturating_mul(1 << self.failure_count.min(30));
        let longest = doubled.min(self.options.backoff_max);
        self.failure_count = self.failure_count.saturating_add(1);
        tracing::debug!(attempt = self.failure_count, %failure, "an attempt failed");
        // An attempt made at the last moment would only turn a clean failure into a doubt.
        if time::now() + 2 * longest >= self.deadline {
            let (attempts, cause) = (self.failure_count, failure.to_string());
            return Err(Error::Unavailable { attempts, cause });
        }
        if !(is_redirect && self.failure_count == 1) {
            let jitter = Duration::from_micros(random::below(longest.as_micros() as u64 / 2));
            time::sleep(longest - jitter).await;
        }
        Ok(())
    }
}

/// The attempts at one operation.
pub struct Retry<'a> {
    pub backoff: Backoff<'a>,
    fate: Fate,
}

impl<'a> Retry<'a> {
    pub fn new(options: &'a ClientOptions, effect: Effect) -> Self {
        Self { backoff: Backoff::new(options), fate: Fate::new(effect) }
    }

    /// Returns when the next attempt is due, or with the operation's error.
    pub async fn after(&mut self, failure: Failure) -> Result<()> {
        self.fate.record(&failure)?;
        self.backoff.pause(&failure).await.map_err(|last| self.fate.conclude(last))
    }
}
