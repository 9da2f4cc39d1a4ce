//! A picture of one seed, as a web page that needs no other file.
//!
//! It is drawn from the run's log alone, so asking for it cannot change the run. [`recorder`]
//! keeps the log; [`nodes`], [`faults`] and [`groups`] turn it into rows; [`page`] writes those.

mod faults;
mod groups;
mod nodes;
mod page;
mod recorder;

use basaltdb_checks::{Exhibit, Fault};

pub use self::recorder::Recorder;
use crate::failure::Failure;

/// What the page says above its chart.
pub struct Heading<'a> {
    pub verdict: &'a str,
    pub replay_command: &'a str,
    /// What a seed that passed has done.
    pub outcome: Result<&'a str, &'a Failure>,
}

/// A span of simulated seconds, or an instant if it has no end.
#[derive(Clone, Default)]
struct Shape {
    start: f64,
    end: Option<f64>,
    /// Classes of `page.css`.
    class: String,
    label: String,
    /// Shown on hover.
    detail: String,
}

impl Shape {
    fn new(start: f64, end: Option<f64>, class: &str, label: &str, detail: &str) -> Self {
        Self { start, end, class: class.into(), label: label.into(), detail: detail.into() }
    }
}

struct Row {
    class: &'static str,
    label: String,
    shapes: Vec<Shape>,
}

struct Section {
    title: String,
    rows: Vec<Row>,
}

/// Logs a fault in a form that can be read back.
pub fn note_fault(fault: &Fault) {
    tracing::trace!(json = serde_json::to_string(fault).ok(), "{}", faults::INJECTED);
}

pub fn draw(recorder: &Recorder, node_count: usize, heading: &Heading) -> String {
    let log = recorder.take();
    let calls = heading.outcome.err().map_or(&[][..], |failure| &failure.calls);
    let last_call = calls.iter().map(|call| call.returned.unwrap_or(call.invoked)).max();
    let end = log.end.max(last_call.unwrap_or_default().as_secs_f64()).max(1e-3) * 1.01;

    let rows = calls.iter().map(|call| call_row(call, end)).collect();
    let mut sections = vec![Section { title: "Offending calls".into(), rows }];
    sections.push(nodes::section(&log.events, node_count, end));
    sections.extend(groups::sections(&log.events, end));
    sections.retain(|section| !section.rows.is_empty());
    page::write(heading, &sections, node_count, end, log.dropped_count)
}

fn call_row(call: &Exhibit, end: f64) -> Row {
    let (class, end) = match call.returned {
        Some(returned) if call.is_culprit => ("call culprit", returned.as_secs_f64()),
        None if call.is_culprit => ("call culprit", end),
        Some(returned) => ("call", returned.as_secs_f64()),
        None => ("call unanswered", end),
    };
    let label = format!("client {}: {}", call.client, call.text);
    let shape = Shape::new(call.invoked.as_secs_f64(), Some(end), class, &call.text, &label);
    Row {
        class: if call.is_culprit { "calls guilty" } else { "calls" },
        label,
        shapes: vec![shape],
    }
}
