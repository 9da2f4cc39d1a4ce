//! The rules for filters.

use std::ops::Bound;

use basaltdb_model::{
    CellKind, ColumnOffset, ColumnTest, Comparator, Filter, Predicate, Scan, Selection,
};
use basaltdb_reference::{Table, Written, compare, is_essential};
use bytes::Bytes;

use super::remains::selects;
use super::{Mark, Marks, Remains};

/// A filtered read, and the rows that HBase stores in its range.
struct Read<'a> {
    model: &'a Table,
    selection: &'a Selection,
    /// `None` in a get.
    scan: Option<&'a Scan>,
    rows: &'a [(&'a Bytes, &'a Remains)],
    /// Whether the client limits the rows in a reply.
    is_paged: bool,
    filter: &'a Filter,
}

pub fn mark(
    model: &Table,
    selection: &Selection,
    scan: Option<(&Scan, Option<u32>)>,
    rows: &[(&Bytes, &Remains)],
) -> Marks {
    let Some(filter) = selection.filter.as_deref() else { return Marks::new() };
    let is_paged = scan.is_some_and(|(_, rows_per_call)| rows_per_call.is_some());
    let read = Read { model, selection, scan: scan.map(|(scan, _)| scan), rows, is_paged, filter };
    nodes(filter).into_iter().flat_map(|node| read.mark(node)).collect()
}

/// A filter and all those inside it.
fn nodes(filter: &Filter) -> Vec<&Filter> {
    [filter].into_iter().chain(filter.members().iter().flat_map(nodes)).collect()
}

/// Whether the filter's verdict on a row depends on other rows, or on the direction of the scan.
pub fn spans_rows(filter: &Filter) -> bool {
    let remembers = |it: &&Filter| {
        matches!(
            it,
            Filter::Page(_)
                | Filter::WhileMatch(_)
                | Filter::ColumnCountGet(_)
                | Filter::InclusiveStop(_)
        )
    };
    nodes(filter).iter().any(remembers)
}

fn seeks_columns(filter: &Filter) -> bool {
    use Filter::*;
    matches!(
        filter,
        ColumnPrefix(_)
            | MultipleColumnPrefix(_)
            | ColumnRange(_)
            | Timestamps { can_hint: true, .. }
            | ColumnPagination { offset: ColumnOffset::Qualifier(_), .. }
    )
}

/// A wrapper tells no place, nor does a fuzzy filter that is past its last row.
fn may_lack_seek(filter: &Filter) -> bool {
    use Filter::*;
    let seeks = |it: &&Filter| {
        nodes(it)
            .into_iter()
            .any(|it| seeks_columns(it) || matches!(it, Prefix(_) | MultiRowRange(_) | FuzzyRow(_)))
    };
    let lacks_place =
        |it: &&Filter| matches!(it, FuzzyRow(_) | Skip(_) | WhileMatch(_)) && seeks(it);
    let mut later = filter.members().iter().filter(seeks).skip(1);
    matches!(filter, All(_)) && later.any(|member| nodes(member).iter().any(lacks_place))
}

fn overflows(filter: &Filter) -> bool {
    let Filter::Prefix(prefix) = filter else { return false };
    !prefix.is_empty()
        && prefix.iter().rfind(|&&byte| byte != 0x7F).is_none_or(|&byte| byte == 0xFF)
}

fn key(bound: &Bound<Bytes>) -> &[u8] {
    match bound {
        Bound::Included(key) | Bound::Excluded(key) => key,
        Bound::Unbounded => &[],
    }
}

impl Read<'_> {
    fn mark(&self, node: &Filter) -> Marks {
        let rules = [
            (Mark::HiddenRowShown, self.shows_hidden_row(node)),
            (Mark::ReadsPastEnd, self.reads_past_end(node)),
            (Mark::EndOfScan, self.may_end_otherwise(node)),
            (Mark::NestedPrefixes, self.has_nested_prefixes(node)),
            (Mark::ReversedPrefix, self.is_reversed() && overflows(node)),
            (Mark::RowRanges, self.has_awkward_ranges(node)),
            (Mark::NextColumnIgnored, self.ignores_next_column(node)),
            (Mark::SeekSkipsMarker, self.seeks_past_marker(node)),
            (
                Mark::ReversedColumnSeek,
                self.is_reversed()
                    && matches!(node, Filter::Any(_))
                    && nodes(node).into_iter().any(seeks_columns),
            ),
            (Mark::ShortKeyThrows, self.throws_at_short_key(node)),
            (
                Mark::ExcludedColumn,
                matches!(node, Filter::SingleColumnValue(test) if test.exclude && (!test.latest_version_only || node != self.filter))
                    && self.loads_on_demand(),
            ),
            (Mark::ReversedOnDemand, self.is_reversed() && self.loads_on_demand()),
            (
                Mark::WrongWidth,
                self.tests_any(node, |bytes, comparator| compare(bytes, comparator).is_none()),
            ),
            (Mark::MissingSeek, may_lack_seek(node)),
            (Mark::WrappedFilter, self.wraps_badly(node)),
            (Mark::FuzzyRowHang, self.may_hang(node)),
        ];
        rules.into_iter().filter(|(_, applies)| *applies).map(|(mark, _)| mark).collect()
    }

    fn is_reversed(&self) -> bool {
        self.scan.is_some_and(|scan| scan.reversed)
    }

    fn keys(&self) -> impl Iterator<Item = &Bytes> {
        self.rows.iter().map(|(key, _)| *key)
    }

    fn cells(&self) -> impl Iterator<Item = &Written> {
        self.rows.iter().flat_map(|(_, remains)| remains.cells())
    }

    /// Only a WhileMatch remembers a key that it was shown.
    fn shows_hidden_row(&self, node: &Filter) -> bool {
        let judges_keys = |it: &&Filter| matches!(it, Filter::Row(_) | Filter::RandomRow(_));
        self.scan.is_some()
            && matches!(node, Filter::WhileMatch(_))
            && nodes(node).iter().any(judges_keys)
    }

    fn reads_past_end(&self, node: &Filter) -> bool {
        match node {
            // What follows a key in a cell is the length of the family's name.
            Filter::Prefix(prefix) => self.keys().any(|key| {
                prefix.strip_prefix(&key[..]).and_then(<[u8]>::first).is_some_and(|&next| next <= 2)
            }),
            Filter::FuzzyRow(patterns) => {
                self.scan.is_some()
                    && self.keys().any(|key| patterns.iter().any(|it| key.len() < it.len()))
            }
            _ => self.tests_any(node, |bytes, comparator| {
                matches!(comparator, Comparator::BinaryComponent { value, offset }
                    if bytes.len() < *offset as usize + value.len())
            }),
        }
    }

    /// Whether the node's comparator may meet such bytes.
    fn tests_any(&self, node: &Filter, is_such: fn(&[u8], &Comparator) -> bool) -> bool {
        let is_short = |bytes: &[u8], it: &Predicate| is_such(bytes, &it.comparator);
        match node {
            Filter::Row(predicate) => self.keys().any(|key| is_short(key, predicate)),
            Filter::Family(predicate) => self.cells().any(|it| is_short(&it.family, predicate)),
            Filter::Qualifier(predicate) => {
                self.cells().any(|it| is_short(&it.qualifier, predicate))
            }
            Filter::Value(predicate) => self.cells().any(|it| is_short(&it.value, predicate)),
            Filter::ColumnValue { family, qualifier, predicate }
            | Filter::DependentColumn { family, qualifier, predicate: Some(predicate), .. }
            | Filter::SingleColumnValue(ColumnTest { family, qualifier, predicate, .. }) => {
                let mut cells =
                    self.cells().filter(|it| it.family == family && it.qualifier == qualifier);
                cells.any(|cell| is_short(&cell.value, predicate))
            }
            _ => false,
        }
    }

    fn may_end_otherwise(&self, node: &Filter) -> bool {
        let region = |key: &Bytes| self.model.splits().iter().filter(|&start| start <= key).count();
        let spans_regions = self.keys().next().map(region) != self.keys().last().map(region);
        match node {
            Filter::WhileMatch(_) | Filter::Page(_) => spans_regions && self.is_paged,
            // It closes only the families that it has yet to read in the row.
            Filter::ColumnCountGet(_) => {
                self.rows.len() > 1
                    && self.model.families().len() > 1
                    && self.selection.columns.len() != 1
            }
            _ => false,
        }
    }

    fn has_nested_prefixes(&self, node: &Filter) -> bool {
        let Filter::MultipleColumnPrefix(prefixes) = node else { return false };
        self.cells().any(|Written { qualifier, .. }| {
            let mut fits = prefixes.range(..=qualifier.clone()).map(|it| qualifier.starts_with(it));
            fits.next_back() == Some(false) && fits.any(|fits| fits)
        })
    }

    fn has_awkward_ranges(&self, node: &Filter) -> bool {
        let Filter::MultiRowRange(spans) = node else { return false };
        let is_open = |bound: &Bound<Bytes>| key(bound).is_empty();
        let mut bounds = spans.iter().flat_map(|(low, high)| [low, high]);
        let excludes_row = bounds
            .any(|bound| matches!(bound, Bound::Excluded(end) if self.keys().any(|it| it == end)));
        (spans.len() > 1 && excludes_row)
            || (self.is_reversed() && spans.iter().any(|(_, high)| is_open(high)))
    }

    /// That shows only in a filter that counts or remembers what it is shown.
    fn ignores_next_column(&self, node: &Filter) -> bool {
        let is_raw = self.scan.is_some_and(|scan| scan.raw);
        let is_affected = |Written { family, qualifier, kind, .. }: &&Written| {
            let is_named = self.selection.columns.get(family).is_some_and(|it| !it.is_empty());
            (qualifier.is_empty()
                || (is_named && self.model.families()[family].new_version_behavior))
                && (is_raw || *kind == CellKind::Put)
                && selects(self.selection, family, Some(qualifier))
        };
        let remembers_versions = match node {
            Filter::SingleColumnValue(test) => {
                !test.latest_version_only && test.qualifier.is_empty()
            }
            Filter::DependentColumn { qualifier, .. } => qualifier.is_empty(),
            _ => matches!(node, Filter::ColumnPagination { .. } | Filter::ColumnCountGet(_)),
        };
        remembers_versions
            && self.rows.iter().any(|(_, remains)| {
                let cells: Vec<_> = remains.cells().filter(is_affected).collect();
                cells
                    .windows(2)
                    .any(|it| it[0].family == it[1].family && it[0].qualifier == it[1].qualifier)
            })
    }

    /// A family's markers lie among the versions of the empty qualifier.
    fn seeks_past_marker(&self, node: &Filter) -> bool {
        let seeks_versions = matches!(node, Filter::Timestamps { .. });
        let is_skipped = |marker: &Written, put: &Written| {
            put.kind == CellKind::Put
                && (put.family == marker.family && put.qualifier == marker.qualifier)
                && put.timestamp > marker.timestamp
                && (marker.kind.covers_family() || (seeks_versions && marker.kind != CellKind::Put))
                && selects(self.selection, &put.family, Some(&put.qualifier))
        };
        let has_surplus = |row: &Remains| {
            let cells: Vec<_> = row.cells().collect();
            let mut columns =
                cells.chunk_by(|a, b| a.family == b.family && a.qualifier == b.qualifier);
            columns.any(|column| column.len() > self.model.families()[&column[0].family].versions)
        };
        seeks_columns(node)
            && self.rows.iter().any(|(_, row)| {
                (seeks_versions && has_surplus(row))
                    || row.cells().any(|marker| row.cells().any(|put| is_skipped(marker, put)))
            })
    }

    fn throws_at_short_key(&self, node: &Filter) -> bool {
        let Filter::Prefix(prefix) = node else { return false };
        let start = self.scan.map(|scan| key(&scan.start));
        let mut keys = self.keys().map(|it| &it[..]).chain(start);
        self.selection.columns.values().any(|named| !named.is_empty())
            && keys.any(|it| it.len() < prefix.len() && prefix.starts_with(it))
    }

    fn loads_on_demand(&self) -> bool {
        let Selection { columns, families_on_demand, .. } = self.selection;
        let mut families = self
            .model
            .families()
            .keys()
            .filter(|it| columns.is_empty() || columns.contains_key(*it));
        *families_on_demand && families.any(|family| !is_essential(self.filter, family))
    }

    fn wraps_badly(&self, node: &Filter) -> bool {
        let holds = |is_such: fn(&&Filter) -> bool| nodes(node).iter().any(is_such);
        let has_direction = holds(|it| {
            matches!(it, Filter::Prefix(_) | Filter::InclusiveStop(_) | Filter::MultiRowRange(_))
        });
        match node {
            Filter::Skip(_) => holds(|it| matches!(it, Filter::MultiRowRange(_))),
            Filter::WhileMatch(_) => self.is_reversed() && has_direction,
            _ => false,
        }
    }

    fn may_hang(&self, node: &Filter) -> bool {
        matches!(node, Filter::FuzzyRow(_)) && self.is_reversed() && !self.rows.is_empty()
    }
}
