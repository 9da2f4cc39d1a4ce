//! The kinds of episode that a plan is made of, and the steps of each.

use std::time::Duration;

use super::{Crash, Damage, Fault, Outcast};
use crate::dice::Dice;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    Process(ProcessKind),
    Network(NetworkKind),
    Hardware(HardwareKind),
    Damage(Damage),
    Move,
    Decommission,
}

#[derive(Clone, Copy)]
pub(super) enum ProcessKind {
    Crash,
    CrashInRecovery,
    /// Several in a row, each in the middle of some work on the disk.
    PowerCuts,
    CrashMaster,
    Terminate,
    Blackout,
    Pause,
    HandOver,
}

#[derive(Clone, Copy)]
pub(super) enum NetworkKind {
    Delay,
    Resets,
    LostReplies,
    SlowReader,
    Isolate,
    OneWay,
    Bridge,
    StaggeredClogs,
}

#[derive(Clone, Copy)]
pub(super) enum HardwareKind {
    ClockStep,
    ClockDrift,
    Stall,
    SlowSyncs,
    Errors,
    Full,
}

/// Each kind with its usual weight and the fewest nodes that it takes.
const KINDS: [(Kind, usize, usize); 27] = [
    (Kind::Process(ProcessKind::Terminate), 2, 1),
    (Kind::Move, 4, 2),
    (Kind::Decommission, 5, 4),
    (Kind::Process(ProcessKind::PowerCuts), 5, 1),
    (Kind::Process(ProcessKind::Crash), 6, 1),
    (Kind::Process(ProcessKind::CrashInRecovery), 2, 1),
    (Kind::Process(ProcessKind::CrashMaster), 2, 1),
    (Kind::Process(ProcessKind::Blackout), 3, 1),
    (Kind::Process(ProcessKind::Pause), 3, 1),
    (Kind::Process(ProcessKind::HandOver), 6, 2),
    (Kind::Network(NetworkKind::Delay), 2, 1),
    (Kind::Network(NetworkKind::Resets), 1, 1),
    (Kind::Network(NetworkKind::LostReplies), 1, 1),
    (Kind::Network(NetworkKind::SlowReader), 2, 1),
    (Kind::Network(NetworkKind::Isolate), 7, 2),
    (Kind::Network(NetworkKind::OneWay), 2, 2),
    (Kind::Network(NetworkKind::Bridge), 1, 3),
    (Kind::Network(NetworkKind::StaggeredClogs), 3, 2),
    (Kind::Hardware(HardwareKind::ClockStep), 1, 1),
    (Kind::Hardware(HardwareKind::ClockDrift), 1, 1),
    (Kind::Hardware(HardwareKind::Stall), 1, 1),
    (Kind::Hardware(HardwareKind::SlowSyncs), 3, 1),
    (Kind::Hardware(HardwareKind::Errors), 3, 1),
    (Kind::Hardware(HardwareKind::Full), 2, 1),
    (Kind::Damage(Damage::Wipe), 2, 3),
    (Kind::Damage(Damage::RotSortedFiles), 2, 3),
    (Kind::Damage(Damage::RotLog), 2, 3),
];

/// Longer than any run.
const FOR_EVER: Duration = Duration::from_hours(24);

pub(super) fn kinds(node_count: usize) -> Vec<(Kind, usize)> {
    let possible = KINDS.iter().filter(|(.., nodes_min)| *nodes_min <= node_count);
    possible.map(|&(kind, weight, _)| (kind, weight)).collect()
}

/// Steps, each with how far through the episode it comes, in percent.
type Episode = Vec<(u32, Fault)>;

/// Faults at the start, and their remedy at the end.
fn spell(faults: impl IntoIterator<Item = Fault>, remedy: Fault) -> Episode {
    faults.into_iter().map(|fault| (0, fault)).chain([(100, remedy)]).collect()
}

fn draw_crash(dice: &mut Dice) -> Crash {
    Crash { power_loss: dice.chance(0.7), silent: dice.chance(0.4) }
}

fn draw_percent(dice: &mut Dice) -> u32 {
    dice.below(100) as u32
}

/// Cuts what `node` sends to its `peers`, or what it receives from them.
fn one_way(node: usize, peers: &[usize], dice: &mut Dice) -> Vec<Fault> {
    let is_outward = dice.chance(0.5);
    let cut = |&peer| match is_outward {
        true => Fault::Cut { from: node, to: peer },
        false => Fault::Cut { from: peer, to: node },
    };
    peers.iter().map(cut).collect()
}

fn bridge(node: usize, peer: usize) -> [Fault; 2] {
    [(node, peer), (peer, node)].map(|(from, to)| Fault::Cut { from, to })
}

pub(super) struct Stage {
    pub node_count: usize,
    /// The one node whose data may be destroyed.
    pub victim: usize,
    /// The one that may be decommissioned. Two more could take the last of the masters along.
    pub leaver: usize,
}

impl Stage {
    fn shuffled_nodes(&self, dice: &mut Dice) -> Vec<usize> {
        let mut nodes: Vec<usize> = (0..self.node_count).collect();
        dice.shuffle(&mut nodes);
        nodes
    }

    pub fn episode(&self, kind: Kind, dice: &mut Dice) -> Episode {
        let (nodes, victim) = (self.shuffled_nodes(dice), self.victim);
        match kind {
            Kind::Process(kind) => process_episode(kind, &nodes, dice),
            Kind::Network(kind) => network_episode(kind, nodes, dice),
            Kind::Hardware(kind) => hardware_episode(kind, nodes[0], dice),
            Kind::Move => nodes
                .iter()
                .map(|&node| (draw_percent(dice), Fault::MoveRegions { node }))
                .collect(),
            Kind::Decommission => vec![(0, Fault::Decommission { node: self.leaver })],
            Kind::Damage(damage) => {
                spell([Fault::Damage { node: victim, damage }], Fault::Restart { node: victim })
            }
        }
    }

    /// A node that half works is harder to do without than a dead one.
    pub fn lasting_faults(&self, dice: &mut Dice) -> Outcast {
        let (node, mut peers) = (self.victim, self.shuffled_nodes(dice));
        peers.retain(|peer| *peer != node);
        let faults = match dice.below(8) {
            0 => vec![Fault::Crash { node, crash: draw_crash(dice) }],
            1 => vec![Fault::Pause { node }],
            2 => vec![Fault::Isolate { nodes: vec![node], from_clients: false }],
            3 => one_way(node, &peers[..dice.within(1..=peers.len())], dice),
            4 => bridge(node, peers[0]).into(),
            5 => vec![Fault::DiskStall { node, duration: FOR_EVER }],
            6 => vec![Fault::DiskErrors { node, per_thousand: dice.magnitude(8..=500) as u32 }],
            _ => vec![Fault::DiskFull { node, free_bytes: Some(0) }],
        };
        Outcast { node, faults }
    }
}

fn process_episode(kind: ProcessKind, nodes: &[usize], dice: &mut Dice) -> Episode {
    let (node, crash) = (nodes[0], draw_crash(dice));
    match kind {
        ProcessKind::Crash => spell([Fault::Crash { node, crash }], Fault::Restart { node }),
        ProcessKind::CrashInRecovery => {
            let mut episode = spell([Fault::Crash { node, crash }], Fault::Restart { node });
            for _ in 0..dice.within(1..=3) {
                let (crash, after_disk_calls) = (draw_crash(dice), dice.magnitude(4..=255) as u32);
                let fault = Fault::CrashInRecovery { node, crash, after_disk_calls };
                episode.insert(1, (draw_percent(dice), fault));
            }
            episode
        }
        ProcessKind::PowerCuts => {
            let crash = Crash { power_loss: true, ..crash };
            let cut = |at| [(at, Fault::Crash { node, crash }), (at, Fault::Restart { node })];
            (0..100).step_by(20).flat_map(cut).collect()
        }
        ProcessKind::CrashMaster => spell([Fault::CrashMaster { crash }], Fault::RestartAll),
        ProcessKind::Terminate => spell([Fault::Terminate { node }], Fault::Restart { node }),
        ProcessKind::Blackout => spell([Fault::Blackout], Fault::RestartAll),
        ProcessKind::Pause => spell([Fault::Pause { node }], Fault::Resume { node }),
        ProcessKind::HandOver if dice.chance(0.3) => vec![(0, Fault::HandOver { node })],
        // It never hears how that went.
        ProcessKind::HandOver => {
            let deafness = nodes[1..].iter().map(|&from| Fault::Cut { from, to: node });
            spell([Fault::HandOver { node }].into_iter().chain(deafness), Fault::Heal)
        }
    }
}

fn network_episode(kind: NetworkKind, mut nodes: Vec<usize>, dice: &mut Dice) -> Episode {
    let (node, peers) = (nodes[0], &nodes[1..]);
    match kind {
        NetworkKind::Delay => {
            let delay = |up_to| Fault::Delay { up_to };
            spell([delay(dice.millis(10..=500))], delay(Duration::ZERO))
        }
        NetworkKind::Resets => {
            let reset = |_| {
                let peer = peers.get(dice.below(nodes.len())).copied();
                (draw_percent(dice), Fault::Reset { node, peer })
            };
            (0..4).map(reset).collect()
        }
        NetworkKind::LostReplies => {
            let lose = |per_thousand| Fault::LoseReplies { node, per_thousand };
            spell([lose(dice.magnitude(16..=500) as u32)], lose(0))
        }
        NetworkKind::SlowReader => {
            let node = dice.chance(0.7).then_some(node);
            let throttle = |bytes_per_second| Fault::Throttle { node, bytes_per_second };
            spell([throttle(Some(dice.magnitude(512..=1 << 16) as u32))], throttle(None))
        }
        NetworkKind::Isolate => {
            nodes.truncate(dice.within(1..=nodes.len() / 2));
            // A deposed leader can give a stale answer only to clients that still reach it.
            spell([Fault::Isolate { nodes, from_clients: dice.chance(0.3) }], Fault::Heal)
        }
        NetworkKind::OneWay => {
            spell(one_way(node, &peers[..dice.within(1..=peers.len())], dice), Fault::Heal)
        }
        NetworkKind::Bridge => spell(bridge(node, peers[0]), Fault::Heal),
        NetworkKind::StaggeredClogs => {
            let pairs = nodes.iter().flat_map(|&from| nodes.iter().map(move |&to| (from, to)));
            let mut links: Vec<_> = pairs.filter(|(from, to)| from != to).collect();
            dice.shuffle(&mut links);
            links.truncate(dice.within(2..=8));
            let clog = |(from, to)| {
                let (cut, mended) = (draw_percent(dice) / 2, 50 + draw_percent(dice) / 2);
                [(cut, Fault::Cut { from, to }), (mended, Fault::Mend { from, to })]
            };
            links.into_iter().flat_map(clog).collect()
        }
    }
}

fn hardware_episode(kind: HardwareKind, node: usize, dice: &mut Dice) -> Episode {
    let offset = |offset_ms| Fault::ClockOffset { node, offset_ms };
    let sign = *dice.pick(&[-1, 1]);
    match kind {
        HardwareKind::ClockStep => {
            spell([offset(sign * dice.magnitude(8..=60_000) as i64)], offset(0))
        }
        HardwareKind::ClockDrift => {
            let drift = |per_thousand| Fault::ClockDrift { node, per_thousand };
            let per_thousand = sign * dice.magnitude(8..=900) as i64;
            vec![(0, drift(per_thousand)), (100, drift(0)), (100, offset(0))]
        }
        HardwareKind::Stall => {
            vec![(0, Fault::DiskStall { node, duration: dice.millis(100..=5000) })]
        }
        HardwareKind::SlowSyncs => {
            let slow = |up_to| Fault::SlowSyncs { node, up_to };
            spell([slow(dice.millis(64..=2047))], slow(Duration::ZERO))
        }
        HardwareKind::Errors => {
            let errors = |per_thousand| Fault::DiskErrors { node, per_thousand };
            let mut steps = spell([errors(dice.magnitude(2..=100) as u32)], errors(0));
            // What a failed sync has left only in the page cache shows when that is lost.
            if dice.chance(0.7) {
                let crash = Crash { power_loss: true, silent: false };
                steps.extend([(100, Fault::Crash { node, crash }), (100, Fault::Restart { node })]);
            }
            steps
        }
        HardwareKind::Full => {
            let full = |free_bytes| Fault::DiskFull { node, free_bytes };
            spell([full(Some(dice.magnitude(1..=1 << 18) as u64))], full(None))
        }
    }
}
