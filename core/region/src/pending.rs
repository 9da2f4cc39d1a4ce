//! Writes that have been evaluated and perhaps not yet applied, and views that include them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use basaltdb_store::View;

/// A view that took fewer pending bytes than this to build is built again rather than kept.
const KEPT_VIEW_BYTES_MIN: usize = 1024;

/// The store's writes in order of sequence. `T` is a write, or says where to find it.
#[derive(Default)]
pub struct Pending<T> {
    /// Each with its row's hash and its sequence number.
    writes: VecDeque<(u64, u64, T)>,
    /// Covers a prefix of `writes`. Only lookups extend it, so blind writes do not pay for it.
    by_row: BTreeSet<(u64, u64)>,
}

impl<T> Pending<T> {
    pub fn push(&mut self, row_hash: u64, sequence: u64, write: T) {
        self.writes.push_back((row_hash, sequence, write));
    }

    pub fn append<U>(&mut self, later: Pending<U>, convert: impl Fn(U) -> T) {
        let later = later.writes.into_iter();
        self.writes.extend(later.map(|(hash, sequence, write)| (hash, sequence, convert(write))));
    }

    pub fn forget_through(&mut self, sequence: u64) {
        while let Some((hash, sequence, _)) = self.writes.pop_front_if(|it| it.1 <= sequence) {
            self.by_row.remove(&(hash, sequence));
        }
    }

    /// The writes after the sequence number `after` to rows with this hash, in order.
    pub fn of_row(&mut self, row_hash: u64, after: u64) -> impl Iterator<Item = &T> {
        let Self { writes, by_row } = self;
        by_row.extend(writes.range(by_row.len()..).map(|&(hash, sequence, _)| (hash, sequence)));
        let writes = &*writes;
        by_row
            .range((row_hash, after + 1)..=(row_hash, u64::MAX))
            .map(move |&(_, sequence)| &writes[writes.partition_point(|it| it.1 < sequence)].2)
    }
}

/// The views that a batch has built of its busy rows, so that each takes a pending write once.
#[derive(Default)]
pub struct RowViews {
    /// The last applied write that the views see.
    applied: u64,
    by_row: BTreeMap<u64, View>,
}

impl RowViews {
    /// Drops the views if the store has moved on, since they would step over all that it applied.
    pub fn take(&mut self, row_hash: u64, applied: u64) -> Option<View> {
        if std::mem::replace(&mut self.applied, applied) != applied {
            self.by_row.clear();
        }
        self.by_row.remove(&row_hash)
    }

    pub fn offer(&mut self, row_hash: u64, view: View) {
        if view.pending_bytes() >= KEPT_VIEW_BYTES_MIN {
            self.by_row.insert(row_hash, view);
        }
    }
}
