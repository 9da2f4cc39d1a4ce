//! What the master makes of each node, from how it has lately kept up with the catalog.
//!
//! It is not logged. A new master starts with no opinion, and so moves nothing for a moment.

use std::collections::{BTreeMap, BTreeSet};

use basaltdb_replication::{GroupStatus, NodeId};
use basaltdb_runtime::time::{Duration, Instant};

use crate::{Catalog, Duty, MasterOptions, NodeRecord, NodeState};

/// A node that falls behind for less than this has only been busy.
const LAPSE_MAX: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It has been sound for a while.
    Settled,
    /// It is sound, so it takes replicas that must go somewhere.
    Fresh,
    /// It keeps what it has, and gets no more.
    Ailing,
    /// Its replicas must go elsewhere.
    Vacating,
}

impl Standing {
    pub fn is_sound(self) -> bool {
        self <= Self::Fresh
    }
}

/// The voter to replace next. One that is lost goes before one that is only drained, and holds that
/// up until it has retired. Otherwise its successor could join it, and a machine would count twice.
pub fn first_to_go(
    catalog: &Catalog,
    standings: &BTreeMap<NodeId, Standing>,
    voters: impl Iterator<Item = NodeId>,
) -> Option<NodeId> {
    let is_vacating = |node: &NodeId| standings.get(node) == Some(&Standing::Vacating);
    let state = |node: &NodeId| catalog.nodes().get(node).map(|it| it.state);
    let going = voters.filter(|it| is_vacating(it) || state(it) == Some(NodeState::Replaced));
    going.max_by_key(state).filter(is_vacating)
}

struct Observations {
    sound_since: Instant,
    last_sound: Instant,
    last_alive: Instant,
}

#[derive(Default)]
pub struct Standings(BTreeMap<NodeId, Observations>);

impl Standings {
    /// `status` is the coordination group's, in which a node that lags or whose disk is full or
    /// stalled does not follow.
    pub fn judge(
        &mut self,
        catalog: &Catalog,
        status: &GroupStatus,
        options: &MasterOptions,
        now: Instant,
    ) -> BTreeMap<NodeId, Standing> {
        let following = BTreeSet::from_iter(status.following.iter().map(|it| it.node()));
        let judge = |(&id, node): (&NodeId, &NodeRecord)| {
            let first = Observations { sound_since: now, last_sound: now, last_alive: now };
            let (seen, is_live) =
                (self.0.entry(id).or_insert(first), node.state == NodeState::Live);
            if is_live {
                seen.last_alive = now;
            }
            if is_live && following.contains(&id) {
                seen.last_sound = now;
            }
            let standing = match node.state {
                NodeState::Retired => Standing::Vacating,
                _ if node.duty != Duty::Serving => Standing::Vacating,
                _ if now - seen.last_alive > options.rebuild_after => Standing::Vacating,
                _ if !is_live || now - seen.last_sound > LAPSE_MAX => Standing::Ailing,
                _ if now - seen.sound_since < options.settling_time => Standing::Fresh,
                _ => Standing::Settled,
            };
            if !standing.is_sound() {
                seen.sound_since = now;
            }
            (id, standing)
        };
        catalog.nodes().iter().map(judge).collect()
    }
}
