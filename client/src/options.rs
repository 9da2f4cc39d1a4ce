//! A client's settings.

use std::time::Duration;

/// Keeps `Duration::MAX`, for "no limit", from overflowing a deadline.
const DURATION_MAX: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// How long a [`Client`](crate::Client) waits, and how often it retries.
#[derive(Debug, Clone)]
pub struct ClientOptions {
    /// For one call with all its retries, for a whole batch, and for each step of a scan.
    pub operation_timeout: Duration,
    /// For one reply. A connection that stays silent for this long is dropped.
    pub attempt_timeout: Duration,
    /// For opening one connection.
    pub connect_timeout: Duration,
    /// The pause before the first retry. It doubles each time, less up to half at random.
    pub backoff_min: Duration,
    /// The longest pause between retries.
    pub backoff_max: Duration,
    /// The name under which the client introduces itself.
    pub user: String,
}

impl Default for ClientOptions {
    fn default() -> Self {
        Self {
            operation_timeout: Duration::from_secs(60),
            attempt_timeout: Duration::from_secs(10),
            connect_timeout: Duration::from_secs(3),
            backoff_min: Duration::from_millis(4),
            backoff_max: Duration::from_millis(400),
            user: "basalt".into(),
        }
    }
}

impl ClientOptions {
    pub(crate) fn clamped(mut self) -> Self {
        let Self {
            operation_timeout,
            attempt_timeout,
            connect_timeout,
            backoff_min,
            backoff_max,
            ..
        } = &mut self;
        for duration in
            [operation_timeout, attempt_timeout, connect_timeout, backoff_min, backoff_max]
        {
            *duration = (*duration).clamp(Duration::from_millis(1), DURATION_MAX);
        }
        self
    }
}
