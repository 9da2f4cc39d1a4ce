//! Fault plans: what goes wrong and when, as plain data for a simulated or real cluster to act out.
//!
//! A step that does not apply, such as a crash of a node that is down, does nothing. So any subset
//! of a plan is a plan, and a failing one can be shrunk. A whole plan undoes all its faults.

mod episodes;
mod fault;
#[cfg(test)]
mod tests;

use std::fmt;
use std::time::Duration;

use episodes::{Kind, ProcessKind, Stage};
pub use fault::{Crash, Damage, Fault};
use serde::{Deserialize, Serialize};

use crate::dice::Dice;

/// Lets the clients find their regions, so that faults meet warm location caches.
const CALM_START: Duration = Duration::from_secs(1);

/// Probes that mark the middle of a change of several steps: in the cluster, and on one disk.
const CLUSTER_MOMENTS: [&str; 8] = [
    "leader elected",
    "vote cast",
    "leader handed over",
    "region split",
    "region altered",
    "table altered",
    "snapshot received",
    "members changed",
];
const DISK_MOMENTS: [&str; 6] = [
    "flush begun",
    "replica flushed",
    "region compacted",
    "file removed",
    "log segment begun",
    "log segment recycled",
];

/// What a step waits for, briefly, before it strikes. Much is at risk only for an instant, which a
/// blind fault would miss.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cue {
    /// [`crate::Workload::next_acknowledgement`].
    Acknowledgement,
    /// The probe of this name, on the fault's node if it has one.
    Probe(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FaultStep {
    /// Counted from the start of the clients, without the time spent waiting for cues.
    pub at: Duration,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cue: Option<Cue>,
    pub fault: Fault,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FaultPlan {
    /// In order of time, and none after `duration`.
    pub steps: Vec<FaultStep>,
    pub duration: Duration,
    #[serde(default)]
    pub outcast: Option<Outcast>,
    /// The buggify points that are on throughout. Only the simulator knows them, and draws them.
    #[serde(default)]
    pub buggify: Vec<String>,
}

/// A node that is left broken when the steps end, until the others have shown that they serve
/// without it. It is the node that the steps damage, if they damage any.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Outcast {
    pub node: usize,
    pub faults: Vec<Fault>,
}

impl FaultPlan {
    pub fn calm(duration: Duration) -> Self {
        Self { steps: Vec::new(), duration, outcast: None, buggify: Vec::new() }
    }

    pub fn new(seed: u64, node_count: usize, duration: Duration) -> Self {
        assert!(node_count > 0);
        let (mut plan, dice) = (Self::calm(duration), &mut Dice::new(seed, "faults"));
        let mix = dice.swarm(&episodes::kinds(node_count));
        let stage =
            Stage { node_count, victim: dice.below(node_count), leaver: dice.below(node_count) };
        let mean_rest = dice.millis(500..=4000);
        let overlap = *dice.pick(&[0.0, 0.2, 0.5]);
        let hand_over_share = *dice.pick(&[0.0, 0.0, 0.5]);
        let mut start = CALM_START + dice.around(mean_rest / 2);
        while start < duration {
            // Most outlast an election; the rest end while one is brewing or under way.
            let length = if dice.chance(0.6) { 2048..=6000 } else { 8..=2047 };
            let (length, mut cue) = (dice.millis(length), draw_cue(dice));
            let kind = mix.draw(dice);
            let episode = stage.episode(kind, dice);
            // Some faults strike a node in the middle of handing over its groups.
            if let Some(node) = episode[0].1.node().filter(|_| dice.chance(hand_over_share)) {
                plan.steps.push(FaultStep {
                    at: start,
                    cue: cue.take(),
                    fault: Fault::HandOver { node },
                });
                start += dice.millis(1..=31);
            }
            for (percent, fault) in episode {
                let at = duration.min(start + length * percent / 100);
                if matches!(
                    (kind, &fault),
                    (Kind::Process(ProcessKind::PowerCuts), Fault::Crash { .. })
                ) {
                    cue = Some(one_of(&DISK_MOMENTS, dice));
                }
                plan.steps.push(FaultStep { at, cue: cue.take(), fault });
            }
            start += match dice.chance(overlap) {
                // The next fault meets the replicas on their way.
                _ if matches!(kind, Kind::Move | Kind::Decommission) => dice.around(length / 8),
                true => dice.around(length / 2),
                // The next fault meets the recovery from this one.
                false if dice.chance(0.2) => length,
                false => length + dice.around(mean_rest),
            };
        }
        plan.steps.sort_by_key(|step| step.at);
        if node_count > 2 && dice.chance(0.5) {
            plan.outcast = Some(stage.lasting_faults(dice));
        }
        plan
    }
}

fn one_of(moments: &[&str], dice: &mut Dice) -> Cue {
    Cue::Probe((*dice.pick(moments)).to_owned())
}

fn draw_cue(dice: &mut Dice) -> Option<Cue> {
    match dice.below(10) {
        0..2 => None,
        2..6 => Some(Cue::Acknowledgement),
        6 => Some(one_of(&DISK_MOMENTS, dice)),
        _ => Some(one_of(&CLUSTER_MOMENTS, dice)),
    }
}

impl fmt::Display for FaultPlan {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for FaultStep { at, cue, fault } in &self.steps {
            let cue = match cue {
                None => String::new(),
                Some(Cue::Acknowledgement) => ", after an acknowledgement".into(),
                Some(Cue::Probe(name)) => format!(", after {name:?}"),
            };
            writeln!(formatter, "{:7.3}s {fault:?}{cue}", at.as_secs_f64())?;
        }
        let mut lasting = self.outcast.iter().flat_map(|outcast| &outcast.faults);
        lasting.try_for_each(|fault| writeln!(formatter, "lasting: {fault:?}"))?;
        self.buggify.iter().try_for_each(|point| writeln!(formatter, "buggify: {point}"))
    }
}
