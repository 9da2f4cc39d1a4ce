//! Named rare states. A simulation counts how often it reached each; production pays nothing.

#[cfg(madsim)]
pub use crate::simulated::probes::{names, next, take_counts};

/// Notes that the state with this name was reached.
#[cfg(madsim)]
#[doc(hidden)]
#[macro_export]
macro_rules! probe_reached {
    ($name:expr) => {{
        $crate::simulated::probes::submit!($crate::simulated::probes::Name($name));
        $crate::simulated::probes::count($name)
    }};
}

/// Notes that the state with this name was reached.
#[cfg(not(madsim))]
#[doc(hidden)]
#[macro_export]
macro_rules! probe_reached {
    ($name:expr) => {
        $crate::probe::ignore($name)
    };
}

#[doc(inline)]
pub use probe_reached as reached;

#[doc(hidden)]
#[inline(always)]
pub fn ignore(_name: &'static str) {}
