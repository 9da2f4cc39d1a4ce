//! Why a statement did not run to its end.

use std::io;

use basaltdb_client::{Error, Refusal};

use super::syntax::Span;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub enum Failure {
    /// The statement failed. Later ones may still run.
    Error(Report),
    /// `exit` was called with this status.
    Exit(u8),
    /// No server answers, so the rest of a script cannot run either.
    Unreachable(anyhow::Error),
    /// The output cannot be written.
    Output(io::Error),
}

#[derive(Debug, Clone, PartialEq)]
pub struct Report {
    pub message: String,
    /// Where the mistake is, unless it was the server that refused.
    pub place: Option<Span>,
    /// The command that failed, if it came as far as one.
    pub command: Option<&'static str>,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Self {
        Self::Error(Report { message: message.into(), place: None, command: None })
    }

    pub fn at(place: Span, message: impl Into<String>) -> Self {
        Self::Error(Report { message: message.into(), place: Some(place), command: None })
    }

    pub fn in_command(self, name: &'static str) -> Self {
        match self {
            Self::Error(report) => Self::Error(Report { command: Some(name), ..report }),
            other => other,
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

/// In the words of HBase's shell, where it has its own: scripts look for them.
impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::new(match refusal {
            Refusal::TableNotFound(table) => format!("Unknown table {table}!"),
            Refusal::TableExists(table) => format!("Table already exists: {table}!"),
            Refusal::TableNotEnabled(table) => format!("Table {table} is disabled!"),
            Refusal::TableNotDisabled(table) => {
                format!("Table {table} is enabled. Disable it first.")
            }
            Refusal::NamespaceNotFound(name) => format!("Unknown namespace {name}!"),
            other => other.to_string(),
        })
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Refused(refusal) => refusal.into(),
            other => Self::new(other.to_string()),
        }
    }
}

/// A sentence to append that names the candidate closest to `typed`, if any is close.
pub fn suggestion<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let typed = typed.to_lowercase();
    let tolerance = (typed.len() / 3).min(3);
    let closest = candidates
        .into_iter()
        .filter(|name| name.len().abs_diff(typed.len()) <= tolerance)
        .map(|name| (strsim::osa_distance(&typed, &name.to_lowercase()), name))
        .filter(|&(distance, _)| distance <= tolerance)
        .min();
    closest.map_or_else(String::new, |(_, name)| format!(" Did you mean {name}?"))
}
