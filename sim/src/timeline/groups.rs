//! A row for each Raft group: who leads it, and when it splits.

use std::collections::BTreeMap;

use super::nodes::{self, Change};
use super::recorder::Event;
use super::{Row, Section, Shape};

const COORDINATION: &str = "g0.0";

/// The time for which one node took itself for the leader.
struct Reign {
    node: usize,
    term: u64,
    start: f64,
    end: Option<f64>,
}

#[derive(Default)]
struct Group<'a> {
    table: &'a str,
    /// A split leaves the left half in the same group, so this never changes.
    start_key: &'a str,
    born: f64,
    dropped: Option<f64>,
    reigns: Vec<Reign>,
    splits: Vec<Shape>,
}

impl Group<'_> {
    fn end_reign(&mut self, node: usize, at: f64) {
        let reigns = self.reigns.iter_mut().filter(|it| it.node == node && it.end.is_none());
        reigns.for_each(|reign| reign.end = Some(at));
    }

    fn row(&self, id: &str, end: f64) -> Row {
        let life_end = self.dropped.unwrap_or(end);
        let detail = format!("{id} has no leader");
        let mut shapes = vec![Shape::new(self.born, Some(life_end), "leaderless", "", &detail)];
        let mut stale = Vec::new();
        for &Reign { node, term, start, end: until } in &self.reigns {
            let until = until.unwrap_or(life_end).max(start);
            let successors = self.reigns.iter().filter(|other| other.term > term);
            let deposed = successors.map(|other| other.start).fold(until, f64::min).max(start);
            let (class, detail) =
                (format!("n{node}"), format!("node{node} leads {id}, term {term}"));
            shapes.push(Shape::new(start, Some(deposed), &class, &node.to_string(), &detail));
            if deposed < until {
                let detail =
                    format!("node{node} has yet to learn that term {term} of {id} is over");
                stale.push(Shape::new(
                    deposed,
                    Some(until),
                    &format!("stale {class}"),
                    "",
                    &detail,
                ));
            }
        }
        shapes.extend(stale.into_iter().chain(self.splits.iter().cloned()));
        let label = match (id, self.start_key) {
            (COORDINATION, _) => format!("{id} (the master)"),
            (_, "") => format!("{id} from the first row"),
            (_, key) => format!("{id} from {key}"),
        };
        Row { class: "group", label, shapes }
    }
}

fn follow(events: &[Event]) -> BTreeMap<&str, Group<'_>> {
    let mut groups: BTreeMap<&str, Group> = BTreeMap::new();
    for event in events {
        if let Some((node, Change::Crashes | Change::Stops)) = nodes::change(event) {
            groups.values_mut().for_each(|group| group.end_reign(node, event.at));
        }
        let (id, at) = (event.field("group"), event.at);
        let Some(node) = event.node.filter(|_| !id.is_empty()) else { continue };
        let group = groups.entry(id).or_insert_with(|| Group { born: at, ..Group::default() });
        match event.message.as_str() {
            "opened a region" => {
                (group.table, group.start_key) = (event.field("table"), event.field("start"));
            }
            "leadership changed" => {
                group.end_reign(node, at);
                if let ("true", Ok(term)) = (event.field("is_leader"), event.field("term").parse())
                {
                    group.reigns.push(Reign { node, term, start: at, end: None });
                }
            }
            "destroyed a replica of a dropped table" => {
                group.end_reign(node, at);
                group.dropped.get_or_insert(at);
            }
            "split a region" => {
                // Every replica applies a split, and again whenever it replays its log.
                let detail = event.to_string();
                if group.splits.iter().all(|split| split.detail != detail) {
                    group.splits.push(Shape::new(at, None, "split", "", &detail));
                }
            }
            _ => {}
        }
    }
    groups
}

/// Undoes the `\xHH` escapes of a printed key.
fn key_bytes(printed: &str) -> Vec<u8> {
    let mut parts = printed.split("\\x");
    let mut bytes = Vec::from(parts.next().unwrap_or_default());
    for (hex, rest) in parts.filter_map(|part| part.split_at_checked(2)) {
        bytes.extend(u8::from_str_radix(hex, 16).into_iter().chain(rest.bytes()));
    }
    bytes
}

/// One for each table, with its regions in the order of their keys.
pub fn sections(events: &[Event], end: f64) -> Vec<Section> {
    let groups = follow(events);
    let mut groups: Vec<_> = groups.iter().collect();
    groups.sort_by_cached_key(|(id, group)| {
        // A table that is dropped or truncated comes back under another number.
        let table_number = id[1..].split('.').next().and_then(|it| it.parse::<u64>().ok());
        (group.table, table_number, key_bytes(group.start_key))
    });
    let tables = groups.chunk_by(|(_, one), (_, other)| one.table == other.table);
    let section = |groups: &[(&&str, &Group)]| Section {
        title: match groups[0].1.table {
            "" => "Leader of the coordination group".into(),
            table => format!("Leaders of table {table}"),
        },
        rows: groups.iter().map(|(id, group)| group.row(id, end)).collect(),
    };
    tables.map(section).collect()
}
