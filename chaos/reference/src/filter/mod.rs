//! Filters, as HBase defines them: by the order in which they are shown a row's key, its cells
//! and the row as a whole. That order can be seen, because many filters count or remember.
//!
//! Two things are plainer than in HBase. A row that has no cell on offer is never shown, so that
//! no answer depends on compaction. And no row is skipped by seeking.

mod comparator;
mod leaf;
mod node;
mod regex;

use std::cmp::Reverse;

use basaltdb_model::{CellKind, Filter, Selection, Timestamp};
use bytes::Bytes;
pub use comparator::{compare, is_empty_operand, satisfies};
use node::Node;

use crate::Written;

/// What a filter says of a cell.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Verdict {
    keeps: bool,
    next: Next,
}

/// What a filter wants to see next, nearest first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Next {
    Cell,
    Column,
    Family,
    Seek(Place),
}

/// A place in the current row.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    /// No further than the next cell.
    Here,
    /// A family, a qualifier and a timestamp.
    Key(Bytes, Bytes, Reverse<Timestamp>),
    End,
}

impl Verdict {
    const KEEP: Self = Self { keeps: true, next: Next::Cell };

    fn keep_if(keeps: bool, otherwise: Next) -> Self {
        if keeps { Self::KEEP } else { Self::drop(otherwise) }
    }

    fn drop(next: Next) -> Self {
        Self { keeps: false, next }
    }
}

impl Next {
    /// Whether, having been said of `earlier`, it passes over `cell`.
    fn skips(&self, earlier: &Written, cell: &Written) -> bool {
        match self {
            Self::Cell => false,
            Self::Column => is_same_column(earlier, cell),
            Self::Family => earlier.family == cell.family,
            Self::Seek(place) => {
                let Written { family, qualifier, timestamp, .. } = cell.clone();
                Place::Key(family, qualifier, Reverse(timestamp)) < *place
            }
        }
    }
}

fn is_same_column(a: &Written, b: &Written) -> bool {
    a.family == b.family && a.qualifier == b.qualifier
}

/// Whether a filter rules out a scan in batches.
pub fn judges_whole_rows(filter: &Filter) -> bool {
    use Filter::*;
    match filter {
        All(members) | Any(members) => members.iter().any(judges_whole_rows),
        Skip(_) | WhileMatch(_) | Page(_) | RandomRow(_) => true,
        SingleColumnValue(_) | DependentColumn { .. } => true,
        _ => false,
    }
}

/// Whether a filter has a comparator that cannot read all bytes.
pub fn may_fail(filter: &Filter) -> bool {
    let predicate = match filter {
        Filter::Row(it) | Filter::Family(it) | Filter::Qualifier(it) | Filter::Value(it) => it,
        Filter::ColumnValue { predicate, .. }
        | Filter::DependentColumn { predicate: Some(predicate), .. } => predicate,
        Filter::SingleColumnValue(test) => &test.predicate,
        _ => return filter.members().iter().any(may_fail),
    };
    compare(&[], &predicate.comparator).is_none()
}

fn can_give_up(filter: &Filter) -> bool {
    matches!(filter, Filter::WhileMatch(_) | Filter::ColumnCountGet(_))
        || filter.members().iter().any(can_give_up)
}

/// Whether a family is read before its row is judged, in a read that loads families on demand.
pub fn is_essential(filter: &Filter, name: &[u8]) -> bool {
    match filter {
        Filter::All(members) | Filter::Any(members) if !members.is_empty() => {
            members.iter().any(|member| is_essential(member, name))
        }
        Filter::Skip(inner) | Filter::WhileMatch(inner) => is_essential(inner, name),
        Filter::SingleColumnValue(test) => !test.filter_if_missing || test.family == name,
        Filter::ColumnValue { family, .. } => family == name,
        _ => true,
    }
}

/// Takes the rows of one region through a read's filter and its counts.
pub struct Sieve<'a> {
    selection: &'a Selection,
    is_reversed: bool,
    root: Option<Node<'a>>,
    /// The filter gave up in the middle of a row. It may have forgotten that since.
    gave_up: bool,
}

impl<'a> Sieve<'a> {
    pub fn new(selection: &'a Selection, is_reversed: bool) -> Self {
        let root = selection.filter.as_deref().map(|filter| Node::new(filter, is_reversed));
        Self { selection, is_reversed, root, gave_up: false }
    }

    /// Whether the filter says that nothing more can pass.
    pub fn is_done(&self) -> bool {
        self.root.as_ref().is_some_and(Node::is_done)
    }

    /// Whether a comparator has met bytes that it cannot read. They did not pass.
    pub fn has_failed(&self) -> bool {
        self.root.as_ref().is_some_and(Node::has_failed)
    }

    /// Whether the region's remaining rows go unread.
    pub fn ends_region(&self) -> bool {
        self.gave_up || self.is_done()
    }

    /// The cells that the read returns, of those on offer in a row.
    pub fn sift(&mut self, row: &[u8], offered: &[Written]) -> Vec<Written> {
        let selection = self.selection;
        let Some(root) = &mut self.root else {
            let families = offered.chunk_by(|a, b| a.family == b.family);
            return families.flat_map(|cells| count_family(selection, cells)).collect();
        };
        let (first, later): (Vec<_>, Vec<_>) =
            offered.chunk_by(|a, b| a.family == b.family).partition(|cells| {
                !selection.families_on_demand || is_essential(root.filter, &cells[0].family)
            });
        if first.is_empty() {
            return Vec::new();
        }
        let mut is_dropped = root.rejects_key(row);
        let sift = |root: &mut Node<'_>, families: Vec<&[Written]>| -> Vec<Written> {
            families.into_iter().flat_map(|it| sift_family(root, selection, row, it)).collect()
        };
        // Going forward, even the cells of a rejected row are shown, where that can be seen.
        let is_shown = !is_dropped || (!self.is_reversed && can_give_up(root.filter));
        let mut cells = if is_shown { sift(root, first) } else { Vec::new() };
        is_dropped |= cells.is_empty();
        if !is_dropped {
            root.edit_row(&mut cells);
            is_dropped = (!cells.is_empty() || !later.is_empty()) && root.rejects_row();
        }
        if is_dropped {
            cells.clear();
        } else {
            cells.extend(sift(root, later));
            cells.sort_by(|a, b| a.family.cmp(&b.family));
        }
        self.gave_up = root.is_done();
        root.end_row();
        cells
    }
}

/// Without a filter: the newest versions of each column, and the markers among them.
fn count_family(selection: &Selection, cells: &[Written]) -> Vec<Written> {
    let newest = cells.chunk_by(is_same_column).flat_map(|column| {
        let mut put_count = 0;
        column.iter().take_while(move |cell| {
            put_count += u32::from(cell.kind == CellKind::Put);
            put_count <= selection.versions
        })
    });
    let limit = selection.family_limit.map_or(usize::MAX, |limit| limit as usize);
    newest.skip(selection.family_offset as usize).take(limit).cloned().collect()
}

/// With a filter: it is shown versions until one more has passed than the read wants.
fn sift_family(
    root: &mut Node<'_>,
    selection: &Selection,
    row: &[u8],
    cells: &[Written],
) -> Vec<Written> {
    let offset = selection.family_offset as usize;
    let enough = selection.family_limit.map(|limit| offset + limit as usize);
    let mut kept: Vec<Written> = Vec::new();
    let mut last: Option<(Next, &Written)> = None;
    for cell in cells {
        if root.is_done() || Some(kept.len()) == enough {
            break;
        }
        if last.as_ref().is_some_and(|(next, earlier)| next.skips(earlier, cell)) {
            continue;
        }
        let Verdict { keeps, mut next } = root.judge(row, cell);
        let version_count = kept.iter().filter(|other| is_same_column(other, cell)).count();
        if keeps && version_count == selection.versions as usize {
            next = next.max(Next::Column);
        } else if keeps {
            kept.push(Written { value: root.transform(cell.value.clone()), ..cell.clone() });
        }
        last = Some((next, cell));
    }
    kept.into_iter().skip(offset).collect()
}
