//! Points at which the simulator makes the real code do something legal but unusual.
//!
//! Each point is on in a quarter of the runs, and counts as a probe. In production each is a
//! constant, and compiles to nothing.

#[cfg(madsim)]
pub use crate::simulated::buggify::{draw, is_on, names, roll, start, stop};

#[cfg(not(madsim))]
#[doc(hidden)]
#[inline(always)]
pub fn is_on(_name: &'static str) -> bool {
    false
}

#[cfg(not(madsim))]
#[doc(hidden)]
pub use is_on as roll;

#[doc(hidden)]
#[macro_export]
macro_rules! buggify_point {
    ($test:ident, $name:literal) => {
        $crate::buggify::$test($name) && {
            $crate::probe::reached!(concat!("buggify: ", $name));
            true
        }
    };
}

/// True now and then.
#[doc(hidden)]
#[macro_export]
macro_rules! buggify_sometimes {
    ($name:literal) => {
        $crate::buggify_point!(roll, $name)
    };
}

/// The `usual` limit, or the `tight` one for as long as the point is on.
#[doc(hidden)]
#[macro_export]
macro_rules! buggify_limit {
    ($name:literal, $usual:expr, $tight:expr) => {
        if $crate::buggify_point!(is_on, $name) { $tight } else { $usual }
    };
}

/// Now and then holds up the calling task, as a busy machine may at any `await`.
#[doc(hidden)]
#[macro_export]
macro_rules! buggify_dawdle {
    ($name:literal) => {
        if $crate::buggify_point!(roll, $name) {
            Box::pin($crate::buggify::rest()).await;
        }
    };
}

#[doc(inline)]
pub use {buggify_dawdle as dawdle, buggify_limit as limit, buggify_sometimes as sometimes};

/// Mostly a few milliseconds, and up to half a second.
#[doc(hidden)]
pub async fn rest() {
    let bound = 2 << crate::random::below(9);
    crate::time::sleep(crate::time::Duration::from_millis(crate::random::below(bound))).await;
}
