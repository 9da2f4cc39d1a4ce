use std::collections::{BTreeSet, HashSet};
use std::mem::discriminant;

use super::*;

const DURATION: Duration = Duration::from_secs(25);

/// What is broken, as a word and the nodes concerned.
type Broken = BTreeSet<(&'static str, Option<usize>, usize)>;

fn act(fault: &Fault, node_count: usize, broken: &mut Broken) {
    let (what, is_on, other) = match *fault {
        Fault::Crash { .. }
        | Fault::Terminate { .. }
        | Fault::CrashInRecovery { .. }
        | Fault::Damage { .. } => ("down", true, 0),
        Fault::Restart { .. } => ("down", false, 0),
        Fault::CrashMaster { .. } | Fault::Blackout => {
            return broken.extend((0..node_count).map(|node| ("down", Some(node), 0)));
        }
        Fault::RestartAll => return broken.retain(|it| it.0 != "down"),
        Fault::Pause { .. } => ("paused", true, 0),
        Fault::Resume { .. } => ("paused", false, 0),
        Fault::Isolate { .. } => ("cut", true, usize::MAX),
        Fault::Cut { to, .. } => ("cut", true, to),
        Fault::Mend { to, .. } => ("cut", false, to),
        Fault::Heal => return broken.retain(|it| it.0 != "cut"),
        Fault::HandOver { .. }
        | Fault::MoveRegions { .. }
        | Fault::Decommission { .. }
        | Fault::DiskStall { .. }
        | Fault::Reset { .. } => return,
        Fault::LoseReplies { per_thousand, .. } => ("lossy", per_thousand > 0, 0),
        Fault::Throttle { bytes_per_second, .. } => ("throttled", bytes_per_second.is_some(), 0),
        Fault::SlowSyncs { up_to, .. } => ("slow to sync", !up_to.is_zero(), 0),
        Fault::DiskErrors { per_thousand, .. } => ("failing", per_thousand > 0, 0),
        Fault::DiskFull { free_bytes, .. } => ("full", free_bytes.is_some(), 0),
        Fault::Delay { up_to } => ("slow", !up_to.is_zero(), 0),
        Fault::ClockOffset { offset_ms, .. } => ("skewed", offset_ms != 0, 0),
        Fault::ClockDrift { per_thousand, .. } => ("drifting", per_thousand != 0, 0),
    };
    let key = (what, fault.node(), other);
    if is_on {
        broken.insert(key)
    } else {
        broken.remove(&key)
    };
}

#[test]
fn every_plan_names_real_nodes_and_undoes_its_faults() {
    for seed in 0..1000 {
        let node_count = 1 + seed as usize % 5;
        let (plan, mut broken) = (FaultPlan::new(seed, node_count, DURATION), Broken::new());
        assert_eq!(plan, FaultPlan::new(seed, node_count, DURATION));
        assert!(plan.steps.is_sorted_by_key(|step| step.at));
        for step in &plan.steps {
            assert!(step.at <= DURATION && step.fault.node() < Some(node_count), "{plan}");
            act(&step.fault, node_count, &mut broken);
        }
        assert!(broken.is_empty(), "{plan}");
    }
}

#[test]
fn the_remedies_undo_any_part_of_a_plan() {
    for seed in 0..200 {
        let (plan, mut broken) = (FaultPlan::new(seed, 3, DURATION), Broken::new());
        let part = plan.steps.iter().step_by(2).map(|step| step.fault.clone());
        let lasting = plan.outcast.iter().flat_map(|outcast| outcast.faults.clone());
        part.chain(lasting).chain(Fault::remedies(3)).for_each(|it| act(&it, 3, &mut broken));
        assert!(broken.is_empty(), "{broken:?} after {plan}");
    }
}

#[test]
fn seeds_use_every_fault() {
    let steps = (0..400).flat_map(|seed| FaultPlan::new(seed, 4, DURATION).steps);
    assert_eq!(steps.map(|step| discriminant(&step.fault)).collect::<HashSet<_>>().len(), 27);
}
