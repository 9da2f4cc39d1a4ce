//! The rows of each node: whether it runs, the faults upon it, and what it logs.

use tracing::Level;

use super::recorder::Event;
use super::{Row, Section, Shape, faults};

/// About how many letters of a label fit across the whole run, before any zoom.
const LETTERS_ACROSS: f64 = 150.0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// The simulator starts or resumes the process.
    Runs,
    /// The node has recovered and joined.
    Serves,
    Pauses,
    Crashes,
    /// The node ends by itself, and its service manager starts it again.
    Stops,
}

/// Which node's process the event befalls, and how.
pub fn change(event: &Event) -> Option<(usize, Change)> {
    match event.message.as_str() {
        "the node has started" => Some((event.node?, Change::Serves)),
        "the node has stopped" => Some((event.node?, Change::Stops)),
        "a machine's condition changed" => {
            let change = match event.field("condition") {
                "Up" => Change::Runs,
                "Paused" => Change::Pauses,
                _ => Change::Crashes,
            };
            Some((event.field("node").parse().ok()?, change))
        }
        _ => None,
    }
}

pub fn section(events: &[Event], node_count: usize, end: f64) -> Section {
    let faults = faults::shapes(events, node_count, end);
    let upon = |node| faults.iter().filter(move |it| it.node == node).map(|it| it.shape.clone());
    let mut rows = fault_rows(upon(None), "faults of all", end);
    for node in 0..node_count {
        let shapes = conditions(events, node, end);
        rows.push(Row { class: "node", label: format!("node{node}"), shapes });
        rows.extend(fault_rows(upon(Some(node)), "faults", end));
        let lines = events.iter().filter(|it| it.node == Some(node) && it.level <= Level::INFO);
        rows.push(Row { class: "log", label: "log".into(), shapes: lines.map(log_mark).collect() });
    }
    Section { title: "Nodes".into(), rows }
}

fn conditions(events: &[Event], node: usize, end: f64) -> Vec<Shape> {
    let span = |start, state, detail: &str| {
        let class = if state == "up" { format!("up n{node}") } else { String::from(state) };
        Shape::new(start, Some(end), &class, state, &format!("node{node} is {state}{detail}"))
    };
    let (mut shapes, mut is_serving) = (vec![span(0.0, "starting", "")], false);
    for event in events {
        let Some((_, change)) = change(event).filter(|(whose, _)| *whose == node) else { continue };
        is_serving = match change {
            Change::Serves => true,
            Change::Crashes | Change::Stops => false,
            Change::Runs | Change::Pauses => is_serving,
        };
        let (state, detail) = match change {
            Change::Runs | Change::Serves if is_serving => ("up", String::new()),
            Change::Runs | Change::Serves => ("starting", String::new()),
            Change::Pauses => ("paused", String::new()),
            Change::Crashes => ("down", String::new()),
            Change::Stops => ("stopped", format!(", and tries to start\n{}", event.field("error"))),
        };
        let last = shapes.last_mut().expect("it starts with one");
        if last.label != state {
            last.end = Some(event.at);
            shapes.push(span(event.at, state, &detail));
        }
    }
    shapes
}

/// As many rows as it takes for no two shapes to overlap. The shapes come in order of time.
fn fault_rows(shapes: impl Iterator<Item = Shape>, label: &str, end: f64) -> Vec<Row> {
    let past_label = |mark: &Shape| mark.start + end * mark.label.len() as f64 / LETTERS_ACROSS;
    let mut rows: Vec<Row> = Vec::new();
    for shape in shapes {
        let is_before = |other: &Shape| other.end.unwrap_or(past_label(other)) <= shape.start;
        match rows.iter_mut().find(|row| row.shapes.last().is_none_or(is_before)) {
            Some(row) => row.shapes.push(shape),
            None => rows.push(Row { class: "faults", label: label.into(), shapes: vec![shape] }),
        }
    }
    rows
}

fn log_mark(event: &Event) -> Shape {
    let class = match event.level {
        Level::ERROR if event.message == "panicked" => "line culprit",
        Level::ERROR => "line error",
        Level::WARN => "line warning",
        _ => "line",
    };
    Shape::new(event.at, None, class, "", &event.to_string())
}
