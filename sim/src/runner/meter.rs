//! Shows on standard error how far a long job has come.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

const PLAIN_LINE_INTERVAL: Duration = Duration::from_secs(30);
const ERASE_LINE: &str = "\r\x1b[K";

/// A line that rewrites itself on a terminal, and an occasional plain line elsewhere.
pub struct Meter {
    is_terminal: bool,
    last_plain_line: Instant,
}

impl Meter {
    pub fn new() -> Self {
        Self { is_terminal: io::stderr().is_terminal(), last_plain_line: Instant::now() }
    }

    /// The line must fit in 80 columns: one that wraps cannot be rewritten.
    pub fn show(&mut self, line: &str) {
        if self.is_terminal {
            eprint!("{ERASE_LINE}{line}");
        } else if self.last_plain_line.elapsed() >= PLAIN_LINE_INTERVAL {
            self.last_plain_line = Instant::now();
            eprintln!("{line}");
        }
    }

    /// Makes way for other output.
    pub fn hide(&self) {
        if self.is_terminal {
            eprint!("{ERASE_LINE}");
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.hide();
    }
}

pub fn roughly(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ ..120 => format!("{seconds} s"),
        seconds @ ..3600 => format!("{} min", seconds / 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds % 3600 / 60),
    }
}
