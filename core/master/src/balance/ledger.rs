//! How much of each kind every node has, or will have once the goals are met.

use std::collections::BTreeMap;

use basaltdb_replication::NodeId;

/// Regions that the balancer takes for equals: those of one table and one step of weight.
pub type Kind = (u64, u8);

#[derive(Default)]
pub struct Ledger {
    totals: BTreeMap<NodeId, usize>,
    by_kind: BTreeMap<Kind, BTreeMap<NodeId, usize>>,
}

impl Ledger {
    pub fn add(&mut self, kind: Kind, node: NodeId) {
        *self.totals.entry(node).or_default() += 1;
        *self.by_kind.entry(kind).or_default().entry(node).or_default() += 1;
    }

    pub fn remove(&mut self, kind: Kind, node: NodeId) {
        let of_kind = self.by_kind.get_mut(&kind).and_then(|counts| counts.get_mut(&node));
        *of_kind.expect("it was added") -= 1;
        *self.totals.get_mut(&node).expect("it was added") -= 1;
    }

    /// Of the kind, and in all.
    pub fn counts(&self, kind: Kind, node: NodeId) -> (usize, usize) {
        let of_kind = self.by_kind.get(&kind).and_then(|counts| counts.get(&node));
        (of_kind.copied().unwrap_or(0), self.totals.get(&node).copied().unwrap_or(0))
    }

    /// Whether moving one of `kind` makes the nodes more even.
    ///
    /// Every such move lowers the sum of the squares of the counts by kind, or keeps it and lowers
    /// that of the totals. So the balancer comes to rest.
    pub fn is_evened_by(&self, kind: Kind, from: NodeId, to: NodeId) -> bool {
        evens(self.counts(kind, from), self.counts(kind, to))
    }

    /// The least that any of `nodes` has, of each kind and in all.
    pub fn floor(&self, nodes: &[NodeId]) -> Floor {
        let least = |counts: &BTreeMap<NodeId, usize>| match counts.len() < nodes.len() {
            true => 0,
            false => nodes.iter().map(|it| counts.get(it).copied().unwrap_or(0)).min().unwrap_or(0),
        };
        let by_kind = self.by_kind.iter().map(|(kind, counts)| (*kind, least(counts))).collect();
        Floor { total: least(&self.totals), by_kind }
    }
}

fn evens(from: (usize, usize), to: (usize, usize)) -> bool {
    from.0 >= to.0 + 2 || (from.0 > to.0 && from.1 >= to.1 + 2)
}

/// Rules out most moves without looking at every node.
pub struct Floor {
    total: usize,
    by_kind: BTreeMap<Kind, usize>,
}

impl Floor {
    pub fn is_exceeded_by(&self, ledger: &Ledger, kind: Kind, node: NodeId) -> bool {
        evens(ledger.counts(kind, node), (self.by_kind[&kind], self.total))
    }
}
