//! What stands in for the outside under `--cfg madsim`, which itself only schedules tasks and keeps
//! the time. A simulation owns its thread, so all that is here is local to that thread.

pub(crate) mod buggify;
pub mod network;
#[doc(hidden)]
pub mod probes;
pub(crate) mod socket;
pub(crate) mod timers;

pub use timers::run_timers;
