//! Keeps a run's log events, each with its simulated time and its machine.
//!
//! This runs on the simulation's thread. It must draw no random number there, so it has no hash map.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use tracing::field::{Field, Visit};
use tracing::span::{Attributes, Id};
use tracing::{Level, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::Context;
use tracing_subscriber::registry::LookupSpan;

/// An ordinary run logs a few thousand. One that spins must not fill the memory.
const EVENTS_MAX: usize = 100_000;

#[derive(Default)]
struct Fields(BTreeMap<&'static str, String>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.0.insert(field.name(), format!("{value:?}"));
    }
}

pub(super) struct Event {
    /// In simulated seconds.
    pub at: f64,
    /// The node that logged it, unless a client or the simulator did.
    pub node: Option<usize>,
    pub level: Level,
    pub message: String,
    fields: Fields,
}

impl Event {
    /// Empty if there is no such field.
    pub fn field(&self, name: &str) -> &str {
        self.fields.0.get(name).map_or("", String::as_str)
    }
}

impl fmt::Display for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)?;
        self.fields.0.iter().try_for_each(|(name, value)| write!(formatter, "\n{name}: {value}"))
    }
}

#[derive(Default)]
pub(super) struct Log {
    pub events: Vec<Event>,
    pub dropped_count: usize,
    /// The time of the last event.
    pub end: f64,
}

#[derive(Clone, Default)]
pub struct Recorder(Arc<Mutex<Log>>);

impl Recorder {
    pub fn layer<S: Subscriber + for<'a> LookupSpan<'a>>(&self) -> impl Layer<S> + use<S> {
        let wanted = Targets::new()
            .with_default(Level::INFO)
            .with_target("basaltdb_replication::group::ready", Level::DEBUG)
            .with_target("basaltdb_region::machine", Level::DEBUG)
            .with_target(module_path!().trim_end_matches("::recorder"), Level::TRACE);
        self.clone().with_filter(wanted)
    }

    pub(super) fn take(&self) -> Log {
        std::mem::take(&mut self.0.lock())
    }
}

/// Marks the span that madsim opens for a machine named `nodeN`.
struct NodeIndex(usize);

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Recorder {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        if attributes.metadata().name() != "node" {
            return;
        }
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        let index = fields.0.get("name").and_then(|name| name.strip_prefix("node")?.parse().ok());
        if let (Some(index), Some(span)) = (index, context.span(id)) {
            span.extensions_mut().insert(NodeIndex(index));
        }
    }

    fn on_event(&self, event: &tracing::Event<'_>, context: Context<'_, S>) {
        let Some(clock) = madsim::time::TimeHandle::try_current() else { return };
        let mut spans = context.event_scope(event).into_iter().flatten();
        let node = spans.find_map(|span| Some(span.extensions().get::<NodeIndex>()?.0));
        let mut fields = Fields::default();
        event.record(&mut fields);
        let message = fields.0.remove("message").unwrap_or_default();
        let (at, level) = (clock.elapsed().as_secs_f64(), *event.metadata().level());
        let mut log = self.0.lock();
        log.end = at;
        if log.events.len() < EVENTS_MAX {
            log.events.push(Event { at, node, level, message, fields });
        } else {
            log.dropped_count += 1;
        }
    }
}
