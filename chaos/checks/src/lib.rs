mod check;
mod dice;
mod history;
mod plan;
mod violation;
pub use check::Counts;
pub use plan::{Crash, Fault, FaultPlan, FaultStep};
pub use violation::{Property, Violation};
