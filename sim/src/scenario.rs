//! A cluster's size and its faults, apart from the seed that picks the rest.

use basaltdb_checks::{Cue, Fault, FaultPlan};
use basaltdb_runtime::{buggify, probe};
use serde::{Deserialize, Serialize};

use crate::shape::{CALM_LENGTHS, CallMemory, Shape};

const NODE_COUNT_MAX: usize = 50;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// What went wrong.
    pub bug: String,
    pub node_count: usize,
    /// Left out, it is up to the seed.
    #[serde(default)]
    pub call_memory: Option<CallMemory>,
    pub plan: FaultPlan,
}

impl Scenario {
    pub fn of(seed: u64) -> Self {
        let Shape { node_count, fault_duration, is_calm, call_memory, .. } = Shape::new(seed, None);
        let plan = match is_calm {
            true => FaultPlan::calm(CALM_LENGTHS * fault_duration),
            false => FaultPlan {
                buggify: buggify::draw(seed),
                ..FaultPlan::new(seed, node_count, fault_duration)
            },
        };
        Self { bug: String::new(), node_count, call_memory: Some(call_memory), plan }
    }

    pub fn from_text(text: &str) -> Result<Self, String> {
        let scenario: Self = serde_json::from_str(text).map_err(|error| error.to_string())?;
        let Self { node_count, plan, .. } = &scenario;
        if !(1..=NODE_COUNT_MAX).contains(node_count) {
            return Err(format!("node_count must be from 1 to {NODE_COUNT_MAX}"));
        }
        if !plan.steps.iter().map(|step| step.at).chain([plan.duration]).is_sorted() {
            return Err("the steps must be in order of time, and none after the duration".into());
        }
        if let Some(point) = plan.buggify.iter().find(|it| buggify::names().all(|name| name != *it))
        {
            return Err(format!("no buggify point is named {point:?}"));
        }
        for cue in plan.steps.iter().map(|step| &step.cue) {
            if let Some(Cue::Probe(name)) = cue
                && !probe::names().contains(name.as_str())
            {
                return Err(format!("no probe is named {name:?}"));
            }
        }
        let is_astray = |fault: &&Fault| nodes_of(fault).iter().any(|node| node >= node_count);
        if plan.outcast.as_ref().is_some_and(|outcast| outcast.node >= *node_count) {
            return Err(format!("the outcast is beyond the {node_count} nodes there are"));
        }
        let outcast_faults = plan.outcast.iter().flat_map(|outcast| &outcast.faults);
        match plan.steps.iter().map(|step| &step.fault).chain(outcast_faults).find(is_astray) {
            Some(fault) => Err(format!("{fault:?} names a node beyond the {node_count} there are")),
            None => Ok(scenario),
        }
    }

    /// JSON, with a line for each step.
    pub fn to_text(&self) -> String {
        fn json(value: &impl Serialize) -> String {
            serde_json::to_string(value).expect("plain data serialises")
        }
        let Self { bug, node_count, call_memory, plan } = self;
        let FaultPlan { steps, duration, outcast, buggify } = plan;
        let steps: Vec<_> = steps.iter().map(|step| format!("  {}", json(step))).collect();
        let head = format!("\"bug\": {},\n\"node_count\": {node_count}", json(bug));
        let head = format!("{head},\n\"call_memory\": {}", json(call_memory));
        let (duration, outcast, buggify) = (json(duration), json(outcast), json(buggify));
        let plan =
            format!("\"duration\": {duration}, \"outcast\": {outcast}, \"buggify\": {buggify}");
        format!("{{\n{head},\n\"plan\": {{{plan}, \"steps\": [\n{}\n]}}\n}}\n", steps.join(",\n"))
    }
}

/// The nodes that a fault names. It goes by the names of the fields, so it holds for every kind.
fn nodes_of(fault: &Fault) -> Vec<usize> {
    let value = serde_json::to_value(fault).expect("plain data serialises");
    let kinds = value.as_object().into_iter().flat_map(|kind| kind.values());
    let fields =
        kinds.flat_map(|fields| ["node", "nodes", "peer", "from", "to"].map(|name| &fields[name]));
    let each = fields.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    each.filter_map(|node| Some(node.as_u64()? as usize)).collect()
}
