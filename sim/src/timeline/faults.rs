//! Pairs each fault with the step that ends it.

use std::mem::discriminant;

use basaltdb_checks::Fault;

use super::Shape;
use super::recorder::Event;

pub const INJECTED: &str = "a fault, as data";

pub struct FaultShape {
    /// `None` for a fault of the whole cluster.
    pub node: Option<usize>,
    pub shape: Shape,
}

pub fn shapes(events: &[Event], node_count: usize, end: f64) -> Vec<FaultShape> {
    let logged = events.iter().filter(|event| event.message == INJECTED);
    let steps: Vec<(f64, Fault)> = logged
        .filter_map(|event| Some((event.at, serde_json::from_str(event.field("json")).ok()?)))
        .collect();
    let remedies: Vec<_> = Fault::remedies(node_count).collect();
    let mut shapes = Vec::new();
    for (index, (at, fault)) in steps.iter().enumerate() {
        // The node's own row shows a restart or a pause, and the end of a cut shows its mending.
        let is_shown =
            matches!(fault, Fault::Restart { .. } | Fault::Pause { .. } | Fault::Mend { .. });
        if is_shown || remedies.contains(fault) {
            continue;
        }
        let until = match fault {
            Fault::DiskStall { duration, .. } => Some(end.min(at + duration.as_secs_f64())),
            _ if remedies.iter().any(|remedy| ends(remedy, fault)) => {
                let ending = steps[index + 1..].iter().find(|(_, later)| ends(later, fault));
                Some(ending.map_or(end, |(at, _)| *at))
            }
            _ => None,
        };
        let shape = Shape::new(*at, until, "fault", &label(fault), &format!("{fault:?}"));
        let nodes = match fault {
            Fault::Isolate { nodes, .. } => nodes.clone(),
            _ => Vec::from_iter(fault.node()),
        };
        if nodes.is_empty() {
            shapes.push(FaultShape { node: None, shape: shape.clone() });
        }
        shapes.extend(nodes.iter().map(|&it| FaultShape { node: Some(it), shape: shape.clone() }));
    }
    shapes
}

fn ends(later: &Fault, fault: &Fault) -> bool {
    match *fault {
        Fault::Cut { from, to } => [Fault::Heal, Fault::Mend { from, to }].contains(later),
        Fault::Isolate { .. } => *later == Fault::Heal,
        // A setting holds until it is set again.
        _ => discriminant(later) == discriminant(fault) && later.node() == fault.node(),
    }
}

fn label(fault: &Fault) -> String {
    match fault {
        Fault::Cut { to, .. } => format!("Cut to {to}"),
        Fault::Crash { crash, .. } if crash.power_loss => "Power loss".into(),
        Fault::Damage { damage, .. } => format!("{damage:?}"),
        _ => format!("{fault:?}").chars().take_while(char::is_ascii_alphanumeric).collect(),
    }
}
