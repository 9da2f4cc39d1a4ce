//! Ending quietly when the reader of standard output has gone, as in `basalt shell | head`.

use std::io;
use std::process::ExitCode;

/// What a Unix shell reports for a process that SIGPIPE ended.
const CLOSED_PIPE_STATUS: u8 = 141;

/// Turns a failed write to a closed pipe into a status, without a message.
pub fn forgive_closed(outcome: anyhow::Result<ExitCode>) -> anyhow::Result<ExitCode> {
    outcome.or_else(|error| match error.downcast_ref().map(io::Error::kind) {
        Some(io::ErrorKind::BrokenPipe) => Ok(CLOSED_PIPE_STATUS.into()),
        _ => Err(error),
    })
}
