//! Cuts a failing case down to what it takes to fail.

use std::sync::Arc;

use anyhow::Result;
use basaltdb_model::{Condition, Filter, RowWrite, Scan, Selection, TimeRange};
use basaltdb_reference::{Operation, covers};
use futures::StreamExt;

use crate::case::Case;
use crate::run::{Difference, run};
use crate::server::Server;

/// Every attempt needs a new table, which takes HBase about a second.
const ATTEMPTS_MAX: usize = 400;
const CONCURRENT_ATTEMPTS: usize = 6;

pub async fn shrink(
    server: &Server,
    mut case: Case,
    mut difference: Difference,
) -> Result<(Case, Difference)> {
    let (mut attempt_count, mut position) = (0, 0);
    case.operations.truncate(difference.step);
    // Each round goes on where the last one succeeded, and wraps around.
    while attempt_count < ATTEMPTS_MAX {
        let mut candidates: Vec<_> = smaller(&case).into_iter().enumerate().collect();
        let skipped = if position < candidates.len() { position } else { 0 };
        candidates.rotate_left(skipped);
        let mut found = None;
        for some in candidates.chunks(CONCURRENT_ATTEMPTS) {
            let runs = futures::stream::iter(some).map(|(_, case)| run(server, case));
            let results: Vec<_> = runs.buffered(CONCURRENT_ATTEMPTS).collect().await;
            attempt_count += some.len();
            for (candidate, result) in some.iter().zip(results).rev() {
                found = result?.1.map(|difference| (candidate.clone(), difference)).or(found);
            }
            if found.is_some() || attempt_count >= ATTEMPTS_MAX {
                break;
            }
        }
        let Some(found) = found else { break };
        ((position, case), difference) = found;
        case.operations.truncate(difference.step);
    }
    Ok((case, difference))
}

/// Cases that are each less than `case` in one way, the boldest first.
fn smaller(case: &Case) -> Vec<Case> {
    let Some((last, before)) = case.operations.split_last() else { return Vec::new() };
    let with = |before: Vec<Operation>, last: &Operation| Case {
        operations: before.into_iter().chain([last.clone()]).collect(),
        ..case.clone()
    };
    let mut cases = vec![history(case)];
    cases.retain(|history| history.operations != case.operations);
    let mut length = before.len().next_power_of_two();
    while length > 0 {
        for start in (0..before.len()).step_by(length) {
            let rest = before.iter().take(start).chain(before.iter().skip(start + length));
            cases.push(with(rest.cloned().collect(), last));
        }
        length /= 2;
    }
    if !case.splits.is_empty() {
        cases.push(Case { splits: Vec::new(), ..case.clone() });
    }
    for (index, operation) in case.operations.iter().enumerate().rev() {
        for simple in simpler(operation) {
            let mut case = case.clone();
            case.operations[index] = simple;
            cases.push(case);
        }
    }
    cases
}

/// The last step of a case, after those that can change its answer.
pub fn history(case: &Case) -> Case {
    let mut case = case.clone();
    if let Some(last) = case.operations.pop() {
        let parts = case.operations.iter().flat_map(Operation::parts);
        case.operations = parts.filter(|it| bears_on(it, &last)).chain([&last]).cloned().collect();
    }
    case
}

/// Whether `operation` can change the answer to `last`.
fn bears_on(operation: &Operation, last: &Operation) -> bool {
    let reads = |part: &Operation, row: &[u8]| match part {
        Operation::Get(get) | Operation::Exists(get) => get.row == row,
        Operation::Write(write) => write.row() == row,
        Operation::Scan { scan, .. } => covers(scan, row),
        _ => true,
    };
    match operation {
        Operation::Get(_) | Operation::Exists(_) | Operation::Scan { .. } => false,
        Operation::Write(write) => last.parts().iter().any(|part| reads(part, write.row())),
        _ => true,
    }
}

/// Copies of `value` after each of the changes that does change it.
fn changed<T: Clone + PartialEq>(value: &T, changes: &[fn(&mut T)]) -> Vec<T> {
    let copy = |change: &fn(&mut T)| {
        let mut copy = value.clone();
        change(&mut copy);
        (copy != *value).then_some(copy)
    };
    changes.iter().filter_map(copy).collect()
}

/// Copies of `items` that each lack one, unless none would be left.
fn each_without_one<T: Clone>(items: &[T]) -> impl Iterator<Item = Vec<T>> {
    let indexes = (0..items.len()).filter(|_| items.len() > 1);
    indexes.map(|index| [&items[..index], &items[index + 1..]].concat())
}

fn simpler(operation: &Operation) -> Vec<Operation> {
    match operation {
        Operation::Batch(parts) => parts.clone(),
        Operation::Exists(get) => vec![Operation::Get(get.clone())],
        Operation::Get(get) => simpler_selections(&get.selection)
            .map(|selection| Operation::Get(basaltdb_model::Get { selection, ..get.clone() }))
            .collect(),
        Operation::Scan { scan, rows_per_call: Some(_) } => {
            vec![Operation::Scan { scan: scan.clone(), rows_per_call: None }]
        }
        Operation::Scan { scan, rows_per_call: None } => {
            let changes: [fn(&mut Scan); _] = [
                |scan| (scan.start, scan.stop) = (Scan::default().start, Scan::default().stop),
                |scan| (scan.limit, scan.partial_rows) = (None, false),
                |scan| scan.batch = None,
                |scan| scan.reversed = false,
                |scan| scan.raw = false,
            ];
            let selections = simpler_selections(&scan.selection);
            let scans = selections.map(|selection| Scan { selection, ..scan.clone() });
            let scans = scans.chain(changed(scan, &changes));
            scans.map(|scan| Operation::Scan { scan, rows_per_call: None }).collect()
        }
        Operation::Write(write) => {
            simpler_writes(write).into_iter().map(Operation::Write).collect()
        }
        _ => Vec::new(),
    }
}

fn simpler_writes(write: &RowWrite) -> Vec<RowWrite> {
    let mut writes = changed(write, &[|write| write.condition = None]);
    let fewer = each_without_one(&write.mutations);
    writes.extend(fewer.map(|mutations| RowWrite { mutations, ..write.clone() }));
    for (index, mutation) in write.mutations.iter().enumerate() {
        for edits in each_without_one(&mutation.edits) {
            let mut write = write.clone();
            write.mutations[index].edits = edits;
            writes.push(write);
        }
    }
    if let Some(Condition::Filter { filter, time_range }) = &write.condition {
        for filter in simpler_filters(filter) {
            let condition = Condition::Filter { filter: filter.into(), time_range: *time_range };
            writes.push(RowWrite { condition: Some(condition), ..write.clone() });
        }
    }
    writes
}

fn simpler_selections(selection: &Selection) -> impl Iterator<Item = Selection> {
    let changes: [fn(&mut Selection); _] = [
        |it| it.filter = None,
        |it| it.columns.clear(),
        |it| it.time_range = TimeRange::ALL,
        |it| it.family_time_ranges.clear(),
        |it| (it.family_offset, it.family_limit) = (0, None),
        |it| it.versions = 1,
    ];
    let filters = selection.filter.iter().flat_map(|filter| simpler_filters(filter));
    let filtered = filters.map(|it| Selection { filter: Some(Arc::new(it)), ..selection.clone() });
    changed(selection, &changes).into_iter().chain(filtered)
}

fn simpler_filters(filter: &Filter) -> Vec<Filter> {
    let members = filter.members();
    let rebuild = |mut members: Vec<Filter>| match filter {
        Filter::All(_) => Filter::All(members),
        Filter::Any(_) => Filter::Any(members),
        Filter::Skip(_) => Filter::Skip(members.remove(0).into()),
        _ => Filter::WhileMatch(members.remove(0).into()),
    };
    let mut filters = members.to_vec();
    filters.extend(each_without_one(members).map(rebuild));
    for (index, member) in members.iter().enumerate() {
        for simple in simpler_filters(member) {
            let mut members = members.to_vec();
            members[index] = simple;
            filters.push(rebuild(members));
        }
    }
    filters
}
