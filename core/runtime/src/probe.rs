//! Named rare states. A simulation counts how often it reached each; production pays nothing.

use std::cell::RefCell;
use std::collections::BTreeMap;

thread_local! {
    // A simulation owns its thread, so these are the counts of one seed.
    static COUNTS: RefCell<BTreeMap<&'static str, u64>> = const { RefCell::new(BTreeMap::new()) };
}

/// Notes that the state `name` was reached.
#[inline]
pub fn reached(name: &'static str) {
    if cfg!(madsim) {
        COUNTS.with_borrow_mut(|counts| *counts.entry(name).or_default() += 1);
    }
}

/// Returns and clears this thread's counts.
pub fn take_counts() -> BTreeMap<&'static str, u64> {
    COUNTS.take()
}
