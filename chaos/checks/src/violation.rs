//! Why a run failed.

use std::fmt;
use std::time::Duration;

/// Something that a correct cluster, in a useful run, always gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Property {
    /// Each row's calls take effect one at a time, each between its invocation and its return.
    /// With the final reads, this also means that no acknowledged write is lost.
    Linearizability,
    /// The search for such an order ends within its budget. Without a verdict there is no pass.
    SearchBudget,
    /// A write that was reported as not applied is never seen.
    NotApplied,
    /// Every value that is read was written, intact, to that row and column.
    Integrity,
    /// A row of the linked lists that was acknowledged, or seen, is there for good.
    LostRow,
    /// A scan returns rows once, in order, and within its bounds and limit.
    ScanOrder,
    /// A table's regions cover every key exactly once.
    Tiling,
    /// Creating, disabling, enabling and dropping a table do what they say.
    TableLifecycle,
    /// A table's one client gets the reference model's answers, whatever was compacted where.
    CellRules,
    /// A cell expires by its region's time, and then stays gone.
    Expiry,
    /// The replicas of a region hold the same cells at the same point of its log.
    EqualReplicas,
    /// Faults cause only errors that a retry can cure.
    ExpectedErrors,
    /// Service returns once the faults stop.
    Liveness,
    /// Enough calls succeeded for a pass to mean something.
    EnoughWork,
}

/// A call that bears on a violation, for a timeline. Times count from [`crate::Workload::new`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exhibit {
    pub client: usize,
    pub invoked: Duration,
    pub returned: Option<Duration>,
    /// What was asked and answered.
    pub text: String,
    /// Whether this is the answer that cannot be right.
    pub is_culprit: bool,
}

/// Displays as one line of summary, followed by a line for each piece of evidence.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Violation {
    pub property: Property,
    pub summary: String,
    pub evidence: Vec<String>,
    /// The calls among the evidence, as data.
    pub calls: Vec<Exhibit>,
}

impl Violation {
    pub(crate) fn new(property: Property, summary: impl Into<String>) -> Self {
        Self { property, summary: summary.into(), evidence: Vec::new(), calls: Vec::new() }
    }

    pub(crate) fn showing(mut self, evidence: impl IntoIterator<Item = impl ToString>) -> Self {
        self.evidence.extend(evidence.into_iter().map(|line| line.to_string()));
        self
    }

    pub(crate) fn exhibiting(mut self, calls: impl IntoIterator<Item = Exhibit>) -> Self {
        self.calls.extend(calls);
        self
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.property, self.summary)?;
        self.evidence.iter().try_for_each(|line| write!(formatter, "\n  {line}"))
    }
}
