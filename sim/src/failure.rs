//! Why a seed failed.

use basaltdb_checks::{Exhibit, Violation};
use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Failure {
    /// What two runs that meet one bug are likely to share: the broken property, or the place of
    /// the panic.
    pub kind: String,
    /// A line that says what went wrong, then any evidence.
    pub text: String,
    /// The calls that bear on it. Only the process that ran the seed has them.
    #[serde(skip)]
    pub calls: Vec<Exhibit>,
}

impl Failure {
    pub fn headline(&self) -> &str {
        self.text.lines().next().unwrap_or_default()
    }

    pub fn evidence(&self) -> Option<&str> {
        self.text.split_once('\n').map(|(_, evidence)| evidence)
    }
}

impl From<String> for Failure {
    fn from(text: String) -> Self {
        let opening = text.split([':', '\n']).next().unwrap_or_default();
        let words = opening.split(' ').filter(|word| !word.contains(char::is_numeric));
        Self { kind: words.collect::<Vec<_>>().join(" "), text, calls: Vec::new() }
    }
}

impl From<Violation> for Failure {
    fn from(violation: Violation) -> Self {
        let described = violation.to_string().into();
        Self { calls: violation.calls, ..described }
    }
}
