//! Fault plans: what goes wrong and when, as plain data for a simulated or real cluster to act out.
//!
//! A step that does not apply, such as a crash of a node that is down, does nothing. So any subset
//! of a plan is a plan, and a failing one can be shrunk. A whole plan undoes all its faults.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::dice::Dice;

/// How a node dies.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Crash {
    /// Writes that were not synced may be lost or torn. Otherwise only the process dies.
    pub power_loss: bool,
    /// Its connections hang instead of being reset.
    pub silent: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Damage {
    /// The node crashes, and will return with an empty disk.
    Wipe,
    /// A bit flips in each of a few sorted files.
    RotSortedFiles,
    /// A bit flips in the log or the identity file, and the node crashes.
    RotLog,
}

/// Nodes are numbered from zero.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    Crash {
        node: usize,
        crash: Crash,
    },
    /// Crashes whichever node is the active master.
    CrashMaster {
        crash: Crash,
    },
    /// Every node loses power at the same instant.
    Blackout,
    /// Starts the node if it is down.
    Restart {
        node: usize,
    },
    /// Starts every node that is down.
    RestartAll,
    Pause {
        node: usize,
    },
    Resume {
        node: usize,
    },
    /// Cuts the group off from the other nodes both ways, and perhaps from the clients too.
    Isolate {
        nodes: Vec<usize>,
        from_clients: bool,
    },
    /// Stops what `from` sends to `to`.
    Cut {
        from: usize,
        to: usize,
    },
    /// Ends every isolation and cut.
    Heal,
    /// The node passes on the leadership of every group that it leads.
    HandOver {
        node: usize,
    },
    /// No call to the node's disk ends for this long.
    DiskStall {
        node: usize,
        duration: Duration,
    },
    /// This many in a thousand of the disk's reads, writes and syncs fail. Zero ends the spell.
    DiskErrors {
        node: usize,
        per_thousand: u32,
    },
    /// Another program takes all of the disk but this much. `None` gives it back.
    DiskFull {
        node: usize,
        free_bytes: Option<u64>,
    },
    /// Destroys stored data, unless some group could not do without it. A plan aims all of these at
    /// one node.
    Damage {
        node: usize,
        damage: Damage,
    },
    /// Every message takes up to this much longer. Zero ends the spell.
    Delay {
        up_to: Duration,
    },
    /// Sets how far the node's wall clock is ahead of the true time.
    ClockOffset {
        node: usize,
        offset_ms: i64,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FaultStep {
    /// Counted from the start of the clients.
    pub at: Duration,
    /// Wait briefly for [`crate::Workload::next_acknowledgement`] first. A write that was
    /// acknowledged too early is at risk only for an instant, which a blind fault would miss.
    pub after_acknowledgement: bool,
    pub fault: Fault,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct FaultPlan {
    /// In order of time, and none after `duration`.
    pub steps: Vec<FaultStep>,
    pub duration: Duration,
}

#[derive(Clone, Copy)]
enum Kind {
    Crash,
    CrashMaster,
    Blackout,
    Pause,
    Delay,
    Clock,
    DiskStall,
    DiskErrors,
    DiskFull,
    Isolate,
    Cut,
    Bridge,
    HandOver,
    Damage(Damage),
}

const NODE_KINDS: [(Kind, usize); 9] = [
    (Kind::Crash, 4),
    (Kind::CrashMaster, 2),
    (Kind::Blackout, 2),
    (Kind::Pause, 3),
    (Kind::Delay, 2),
    (Kind::Clock, 1),
    (Kind::DiskStall, 1),
    (Kind::DiskErrors, 2),
    (Kind::DiskFull, 2),
];
const PEER_KINDS: [(Kind, usize); 4] =
    [(Kind::Isolate, 7), (Kind::Cut, 2), (Kind::Bridge, 1), (Kind::HandOver, 2)];
const DAMAGE_KINDS: [(Kind, usize); 3] = [
    (Kind::Damage(Damage::Wipe), 2),
    (Kind::Damage(Damage::RotSortedFiles), 2),
    (Kind::Damage(Damage::RotLog), 2),
];

/// Lets the clients find their regions, so that faults meet warm location caches.
const CALM_START: Duration = Duration::from_secs(1);

impl Fault {
    /// The steps that undo every fault, for after a plan that is not whole.
    pub fn remedies(node_count: usize) -> impl Iterator<Item = Self> {
        let of_node = |node| {
            [
                Self::Resume { node },
                Self::ClockOffset { node, offset_ms: 0 },
                Self::DiskErrors { node, per_thousand: 0 },
                Self::DiskFull { node, free_bytes: None },
            ]
        };
        let of_all = [Self::Heal, Self::Delay { up_to: Duration::ZERO }, Self::RestartAll];
        (0..node_count).flat_map(of_node).chain(of_all)
    }
}

impl FaultPlan {
    pub fn new(seed: u64, node_count: usize, duration: Duration) -> Self {
        assert!(node_count > 0);
        let mut dice = Dice::new(seed, "faults");
        let mut plan = Self { steps: Vec::new(), duration };
        if dice.chance(0.05) {
            return plan;
        }
        let peer_kinds = if node_count > 1 { &PEER_KINDS[..] } else { &[] };
        let damage_kinds = if node_count > 2 { &DAMAGE_KINDS[..] } else { &[] };
        let mix = dice.swarm(&[&NODE_KINDS, peer_kinds, damage_kinds].concat());
        let victim = dice.below(node_count);
        let mean_rest = dice.millis(1000..=4000);
        let overlap = *dice.pick(&[0.0, 0.2, 0.5]);
        let mut start = CALM_START + dice.around(mean_rest / 2);
        while start < duration {
            let (faults, remedy) = episode(mix.draw(&mut dice), node_count, victim, &mut dice);
            // Most outlast an election; the rest end while one is brewing or under way.
            let length = if dice.chance(0.7) { 2048..=6000 } else { 32..=2047 };
            let length = dice.millis(length);
            let mut after_acknowledgement = dice.chance(0.6);
            for fault in faults {
                plan.steps.push(FaultStep { at: start, after_acknowledgement, fault });
                after_acknowledgement = false;
            }
            let at = duration.min(start + length);
            plan.steps.extend(remedy.map(|fault| FaultStep {
                at,
                after_acknowledgement: false,
                fault,
            }));
            start += match dice.chance(overlap) {
                true => dice.around(length / 2),
                false => length + dice.around(mean_rest),
            };
        }
        plan.steps.sort_by_key(|step| step.at);
        plan
    }
}

/// Faults that strike together, and the step that undoes them if they need one.
fn episode(
    kind: Kind,
    node_count: usize,
    victim: usize,
    dice: &mut Dice,
) -> (Vec<Fault>, Option<Fault>) {
    let mut nodes: Vec<usize> = (0..node_count).collect();
    dice.shuffle(&mut nodes);
    let node = nodes[0];
    let crash = Crash { power_loss: dice.chance(0.6), silent: dice.chance(0.4) };
    let (faults, remedy) = match kind {
        Kind::HandOver => return (vec![Fault::HandOver { node }], None),
        Kind::DiskStall => {
            return (vec![Fault::DiskStall { node, duration: dice.millis(100..=5000) }], None);
        }
        Kind::DiskErrors => {
            let errors = |per_thousand| Fault::DiskErrors { node, per_thousand };
            (vec![errors(dice.magnitude(2..=100) as u32)], errors(0))
        }
        Kind::DiskFull => {
            let full = |free_bytes| Fault::DiskFull { node, free_bytes };
            (vec![full(Some(dice.magnitude(1..=1 << 18) as u64))], full(None))
        }
        Kind::Damage(damage) => {
            (vec![Fault::Damage { node: victim, damage }], Fault::Restart { node: victim })
        }
        Kind::Bridge => {
            let cuts = [(node, nodes[1]), (nodes[1], node)];
            (cuts.map(|(from, to)| Fault::Cut { from, to }).into(), Fault::Heal)
        }
        Kind::Crash => (vec![Fault::Crash { node, crash }], Fault::Restart { node }),
        Kind::CrashMaster => (vec![Fault::CrashMaster { crash }], Fault::RestartAll),
        Kind::Blackout => (vec![Fault::Blackout], Fault::RestartAll),
        Kind::Pause => (vec![Fault::Pause { node }], Fault::Resume { node }),
        Kind::Delay => (
            vec![Fault::Delay { up_to: dice.millis(10..=500) }],
            Fault::Delay { up_to: Duration::ZERO },
        ),
        Kind::Clock => {
            let offset_ms = dice.magnitude(8..=60_000) as i64 * dice.pick(&[-1, 1]);
            let offset = |offset_ms| Fault::ClockOffset { node, offset_ms };
            (vec![offset(offset_ms)], offset(0))
        }
        Kind::Isolate => {
            nodes.truncate(dice.within(1..=node_count / 2));
            nodes.sort_unstable();
            // A deposed leader can give a stale answer only to clients that still reach it.
            (vec![Fault::Isolate { nodes, from_clients: dice.chance(0.3) }], Fault::Heal)
        }
        Kind::Cut => {
            let (peers, outward) = (&nodes[1..=dice.within(1..=node_count - 1)], dice.chance(0.5));
            let cut = |&peer| match outward {
                true => Fault::Cut { from: node, to: peer },
                false => Fault::Cut { from: peer, to: node },
            };
            (peers.iter().map(cut).collect(), Fault::Heal)
        }
    };
    (faults, Some(remedy))
}

impl fmt::Display for FaultPlan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.steps.iter().try_for_each(|step| {
            let cue = if step.after_acknowledgement { ", after an acknowledgement" } else { "" };
            writeln!(formatter, "{:7.3}s {:?}{cue}", step.at.as_secs_f64(), step.fault)
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::{BTreeSet, HashSet};
    use std::mem::discriminant;

    use super::*;

    const DURATION: Duration = Duration::from_secs(25);

    #[test]
    fn every_plan_names_real_nodes_and_undoes_its_faults() {
        for seed in 0..1000 {
            let node_count = 1 + seed as usize % 5;
            let plan = FaultPlan::new(seed, node_count, DURATION);
            assert_eq!(plan, FaultPlan::new(seed, node_count, DURATION));
            assert!(plan.steps.is_sorted_by_key(|step| step.at));
            let mut open = BTreeSet::new();
            for step in &plan.steps {
                assert!(step.at <= DURATION);
                match step.fault.clone() {
                    Fault::Crash { node, .. } => open.extend([("down", node)]),
                    Fault::CrashMaster { .. } | Fault::Blackout => {
                        open.extend((0..node_count).map(|node| ("down", node)));
                    }
                    Fault::Restart { node } => open.retain(|&fault| fault != ("down", node)),
                    Fault::RestartAll => open.retain(|fault| fault.0 != "down"),
                    Fault::Pause { node } => open.extend([("paused", node)]),
                    Fault::Resume { node } => open.retain(|&fault| fault != ("paused", node)),
                    Fault::Isolate { nodes, .. } => open.extend(nodes.iter().map(|&n| ("cut", n))),
                    Fault::Cut { from, to } => open.extend([("cut", from), ("cut", to)]),
                    Fault::HandOver { .. } | Fault::DiskStall { .. } => {}
                    Fault::Damage { node, .. } => open.extend([("down", node)]),
                    Fault::DiskErrors { node, per_thousand: 0 } => {
                        open.retain(|&fault| fault != ("failing", node));
                    }
                    Fault::DiskErrors { node, .. } => open.extend([("failing", node)]),
                    Fault::DiskFull { node, free_bytes: None } => {
                        open.retain(|&fault| fault != ("full", node));
                    }
                    Fault::DiskFull { node, .. } => open.extend([("full", node)]),
                    Fault::Heal => open.retain(|fault| fault.0 != "cut"),
                    Fault::Delay { up_to: Duration::ZERO } => open.retain(|f| f.0 != "slow"),
                    Fault::Delay { .. } => open.extend([("slow", 0)]),
                    Fault::ClockOffset { node, offset_ms: 0 } => {
                        open.retain(|&fault| fault != ("skewed", node));
                    }
                    Fault::ClockOffset { node, .. } => open.extend([("skewed", node)]),
                }
                assert!(open.iter().all(|fault| fault.1 < node_count), "{plan}");
            }
            assert!(open.is_empty(), "{plan}");
        }
    }

    #[test]
    fn seeds_use_every_fault_and_a_few_are_calm() {
        let plans: Vec<_> = (0..400).map(|seed| FaultPlan::new(seed, 3, DURATION)).collect();
        let steps = plans.iter().flat_map(|plan| &plan.steps);
        assert_eq!(steps.map(|step| discriminant(&step.fault)).collect::<HashSet<_>>().len(), 17);
        assert!((5..40).contains(&plans.iter().filter(|plan| plan.steps.is_empty()).count()));
    }
}
