//! The counts behind [`crate::probe`].

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

pub use inventory::submit;
use madsim::task::NodeId;
use tokio::sync::oneshot;

pub struct Name(pub &'static str);

inventory::collect!(Name);

struct Watch {
    name: String,
    machine: Option<NodeId>,
    reached: oneshot::Sender<()>,
}

thread_local! {
    static COUNTS: RefCell<BTreeMap<&'static str, u64>> = const { RefCell::new(BTreeMap::new()) };
    static WATCH: RefCell<Option<Watch>> = const { RefCell::new(None) };
}

pub fn count(name: &'static str) {
    COUNTS.with_borrow_mut(|counts| *counts.entry(name).or_default() += 1);
    let is_met = |watch: &mut Watch| {
        watch.name == name && watch.machine.is_none_or(|it| it == madsim::plugin::node())
    };
    if let Some(watch) = WATCH.with_borrow_mut(|watch| watch.take_if(is_met)) {
        // The watcher may have given up.
        let _ = watch.reached.send(());
    }
}

/// Every probe in this program, reached or not.
pub fn names() -> BTreeSet<&'static str> {
    inventory::iter::<Name>().map(|name| name.0).collect()
}

/// Returns and clears this simulation's counts.
pub fn take_counts() -> BTreeMap<&'static str, u64> {
    COUNTS.take()
}

/// Ends when the probe is next reached, on `machine` or on any. It displaces any earlier call.
pub async fn next(name: &str, machine: Option<NodeId>) {
    assert!(inventory::iter::<Name>().any(|it| it.0 == name), "no probe is named {name:?}");
    let (reached, was_reached) = oneshot::channel();
    WATCH.set(Some(Watch { name: name.into(), machine, reached }));
    let _ = was_reached.await;
}
