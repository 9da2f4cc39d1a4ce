//! A cluster's size and its faults, apart from the seed that picks the rest; and shrinking them.

use basaltdb_checks::FaultPlan;
use serde::{Deserialize, Serialize};

use crate::shape::{CALM_LENGTHS, Shape};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scenario {
    /// What went wrong.
    pub bug: String,
    pub node_count: usize,
    pub plan: FaultPlan,
}

impl Scenario {
    pub fn of(seed: u64) -> Self {
        let Shape { node_count, fault_duration, is_calm, .. } = Shape::new(seed, None);
        let plan = match is_calm {
            true => FaultPlan::calm(CALM_LENGTHS * fault_duration),
            false => FaultPlan::new(seed, node_count, fault_duration),
        };
        Self { bug: String::new(), node_count, plan }
    }

    /// Drops ever shorter runs of steps, for as long as what is left `still_fails`.
    pub fn shrink(mut self, still_fails: impl Fn(&Self) -> bool) -> Self {
        let mut length = self.plan.steps.len();
        while length > 0 {
            let mut start = 0;
            while start < self.plan.steps.len() {
                let mut shorter = self.clone();
                shorter.plan.steps.drain(start..self.plan.steps.len().min(start + length));
                if still_fails(&shorter) {
                    self = shorter;
                } else {
                    start += length;
                }
            }
            length /= 2;
        }
        self
    }

    /// JSON, with a line for each step.
    pub fn to_text(&self) -> String {
        fn json(value: &impl Serialize) -> String {
            serde_json::to_string(value).expect("plain data serialises")
        }
        let steps: Vec<_> =
            self.plan.steps.iter().map(|step| format!("  {}", json(step))).collect();
        let (bug, duration, steps) =
            (json(&self.bug), json(&self.plan.duration), steps.join(",\n"));
        let head = format!("\"bug\": {bug},\n\"node_count\": {}", self.node_count);
        format!(
            "{{\n{head},\n\"plan\": {{\"duration\": {duration}, \"steps\": [\n{steps}\n]}}\n}}\n"
        )
    }
}
