//! Workloads, fault plans and checkers. They use only the client and the runtime, so the same code
//! drives a simulated cluster and a real one.

mod check;
mod history;
mod plan;
mod samples;
mod violation;
mod workload;

pub use basaltdb_model::Address;
use basaltdb_reference::dice;
pub use check::Counts;
pub use plan::{Crash, Cue, Damage, Fault, FaultPlan, FaultStep, Outcast};
pub use samples::{Sample, generated_samples, write_samples};
pub use violation::{Exhibit, Property, Violation};
pub use workload::{Report, Scale, Workload};
