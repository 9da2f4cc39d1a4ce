//! The rules that mark an operation as one that HBase may answer otherwise than the model.
//!
//! A rule looks at the operation and at what was written before, never at HBase's answer.

mod filters;
mod remains;
pub mod stand_in;

use std::collections::{BTreeMap, BTreeSet};

use basaltdb_model::{
    CellKind, Condition, Edit, KeepDeletedCells, Mutation, MutationKind, RowWrite, SERVER_TIME,
    Scan, Selection, TableSchema, TimeRange, Timestamp,
};
use basaltdb_reference::{Answer, Expected, Operation, Table, covers};
use bytes::Bytes;
use remains::{Families, Remains};

/// The rules that an operation meets.
pub type Marks = BTreeSet<Mark>;

/// Why HBase may differ.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// A version that was pushed out, replaced or expired is still stored, and shows.
    OldVersionReturns,
    /// After an alter, NEW_VERSION_BEHAVIOR counts a deleted version if that is still stored.
    DeletedVersionCounts,
    /// A marker's reach ended at another time: at a flush or split, or not at a major compaction or alter.
    MarkerReach,
    /// A delete hides a put that follows it in the same millisecond.
    CommitOrder,
    /// An increment or append is stamped a millisecond after a cell that lies in the future.
    StampRunsAhead,
    /// A filter is shown the key of a row that has nothing to return.
    HiddenRowShown,

    /// The members of a RowMutations do not see each other, though documented to run in order.
    UnorderedMutations,
    /// A conditional write stamps its puts first, so an increment or append before one may win.
    PutStampedEarly,
    /// An increment or append that names a column twice also returns a value that it did not store.
    RepeatedColumn,
    /// Under NEW_VERSION_BEHAVIOR, two markers of one write take each other's place.
    NewVersionMarkers,
    /// With KEEP_DELETED_CELLS too, a major compaction counts markers as versions, and loses cells.
    NewVersionCompaction,
    /// With MIN_VERSIONS too, a named column gives an expired version beyond those asked for.
    NewVersionSurplus,
    /// A write to a family that does not exist is not refused if its condition fails.
    LateValidation,
    /// A raw scan leaves out cells that are past their own TTL.
    RawScanExpires,

    /// Whether a finished filter ends the scan depends on how rows fall into regions and replies.
    EndOfScan,
    /// A MultipleColumnPrefixFilter tries only the nearest of two prefixes that nest.
    NestedPrefixes,
    /// In a reversed scan, a PrefixFilter adds one to a signed byte, and seeks too far.
    ReversedPrefix,
    /// A MultiRowRangeFilter merges ranges wrongly, or cannot reverse one with an open end.
    RowRanges,
    /// A filter that asks for the next column is shown the next version: at the empty qualifier,
    /// and in named columns under NEW_VERSION_BEHAVIOR.
    NextColumnIgnored,
    /// A seek passes over a delete marker or a version, so that cells that are gone show.
    SeekSkipsMarker,
    /// In a reversed scan, an OR list takes a member's seek among columns to point backwards.
    ReversedColumnSeek,
    /// Under NEW_VERSION_BEHAVIOR a filter is shown no more versions than the read wants.
    NewVersionFilter,
    /// A row that fails a SingleColumnValueExcludeFilter still gives the families loaded on demand.
    ExcludedColumn,

    /// A Long or BigDecimal comparator throws, or reads on, at a value of the wrong width.
    WrongWidth,
    /// A reversed scan fails if it loads a family on demand, and leaves its scanner open.
    ReversedOnDemand,
    /// A comparator or row filter reads past the end of a key or value, which may throw.
    ReadsPastEnd,
    /// A PrefixFilter throws at a key that its prefix begins with, if columns are named.
    ShortKeyThrows,
    /// An AND list throws if one member seeks and another has no place to seek to.
    MissingSeek,
    /// A wrapper does not pass on the row key, the direction of the scan or a seek.
    WrappedFilter,
    /// NEW_VERSION_BEHAVIOR loses track of markers at the empty qualifier, and may throw.
    NewVersionEmptyQualifier,
    /// Such a marker also makes a major compaction throw, which leaves all its rows as they were.
    NewVersionCompactionFails,
    /// A read of named columns never ends under NEW_VERSION_BEHAVIOR and a ROWCOL bloom filter.
    NewVersionHang,
    /// A reversed scan with a FuzzyRowFilter can seek to the same row for ever.
    FuzzyRowHang,
    /// A read or a compaction spins on a marker and a cell that share a timestamp and the empty
    /// qualifier.
    EmptyQualifierHang,
}

impl Mark {
    pub fn is_guarantee_4(self) -> bool {
        self <= Self::HiddenRowShown
    }

    /// Such an operation is not sent: HBase would hang, or throw what clients retry for minutes.
    pub fn is_withheld(self) -> bool {
        self >= Self::WrongWidth
    }
}

pub struct Marker {
    rows: BTreeMap<Bytes, Remains>,
    /// The families that may have files with a bloom filter of columns.
    column_blooms: BTreeSet<Bytes>,
    has_flushed: bool,
    families: Families,
}

impl Marker {
    pub fn new(schema: &TableSchema) -> Self {
        let mut marker = Self {
            rows: BTreeMap::new(),
            column_blooms: BTreeSet::new(),
            has_flushed: false,
            families: Table::new(schema, &[]).families().clone(),
        };
        marker.note_schema(schema);
        marker
    }

    fn note_schema(&mut self, schema: &TableSchema) {
        let families = schema.families.iter();
        let blooms = families.filter(|it| {
            it.attributes.get("BLOOMFILTER", String::new()).is_ok_and(|it| it == "rowcol")
        });
        self.column_blooms.extend(blooms.map(|family| family.name.clone()));
    }

    fn may_hang(&self, model: &Table, selection: &Selection) -> Option<Mark> {
        let hangs = selection.columns.iter().any(|(family, qualifiers)| {
            !qualifiers.is_empty()
                && self.column_blooms.contains(family)
                && model.families().get(family).is_some_and(|rules| rules.new_version_behavior)
        });
        (hangs && self.has_flushed).then_some(Mark::NewVersionHang)
    }

    /// Judges an operation that the model has yet to apply.
    pub fn mark(&self, model: &mut Table, operation: &Operation, now: Timestamp) -> Marks {
        let reached = last_row_reached(model, operation, now);
        let mark = |part: &Operation| match part {
            Operation::Get(get) | Operation::Exists(get) => {
                self.mark_get(model, &get.row, &get.selection, now)
            }
            Operation::Write(write) => self.mark_write(model, write, now),
            Operation::Scan { scan, rows_per_call } => {
                self.mark_scan(model, scan, *rows_per_call, reached.as_ref(), now)
            }
            Operation::MajorCompact | Operation::Split(_) => self.mark_compaction(now),
            _ => Marks::new(),
        };
        operation.parts().iter().flat_map(mark).collect()
    }

    fn mark_get(&self, model: &Table, row: &Bytes, selection: &Selection, now: i64) -> Marks {
        let nothing = Remains::default();
        let remains = self.rows.get(row).unwrap_or(&nothing);
        let mut marks = remains.mark_read(model, row, selection, now);
        marks.extend(filters::mark(model, selection, None, &[(row, remains)]));
        marks.extend(self.may_hang(model, selection));
        marks
    }

    fn mark_scan(
        &self,
        model: &Table,
        scan: &Scan,
        rows_per_call: Option<u32>,
        last: Option<&Bytes>,
        now: Timestamp,
    ) -> Marks {
        let mut rows: Vec<_> = self.rows.iter().filter(|(row, _)| covers(scan, row)).collect();
        if scan.reversed {
            rows.reverse();
        }
        if let Some(index) = rows.iter().position(|(row, _)| Some(*row) == last) {
            rows.truncate(index + 1);
        }
        let in_rows = rows.iter().flat_map(|(row, remains)| match scan.raw {
            true => remains.mark_raw_read(model, row, &scan.selection, now),
            false => remains.mark_read(model, row, &scan.selection, now),
        });
        let in_filter = filters::mark(model, &scan.selection, Some((scan, rows_per_call)), &rows);
        in_rows.chain(in_filter).chain(self.may_hang(model, &scan.selection)).collect()
    }

    fn mark_compaction(&self, now: Timestamp) -> Marks {
        let hangs = self.rows.values().flat_map(Remains::traps).any(|marker| {
            let rules = &self.families[&marker.family];
            rules.keep_deleted_cells != KeepDeletedCells::False
                || rules.is_expired(marker.timestamp, now)
        });
        let fails = self.rows.values().any(|row| row.breaks_compaction(&self.families));
        let marks = [
            hangs.then_some(Mark::EmptyQualifierHang),
            fails.then_some(Mark::NewVersionCompactionFails),
        ];
        marks.into_iter().flatten().collect()
    }

    /// A write is marked for what it reads, and for how its mutations bear on each other.
    fn mark_write(&self, model: &Table, write: &RowWrite, now: Timestamp) -> Marks {
        let row = &write.mutations[0].row;
        let column = |family: &Bytes, qualifier: &Bytes, time_range, versions| {
            let columns = [(family.clone(), [qualifier.clone()].into())].into();
            let selection = Selection { columns, time_range, versions, ..Selection::default() };
            self.mark_get(model, row, &selection, now)
        };
        let mut marks = match &write.condition {
            None => Marks::new(),
            Some(Condition::Value { family, qualifier, time_range, .. }) => {
                column(family, qualifier, *time_range, 1)
            }
            Some(Condition::Filter { filter, time_range }) => {
                let (filter, time_range) = (Some(filter.clone()), *time_range);
                let selection = Selection {
                    filter,
                    time_range,
                    families_on_demand: false,
                    ..Default::default()
                };
                self.mark_get(model, row, &selection, now)
            }
        };
        let mut edits = write.mutations.iter().flat_map(|mutation| &mutation.edits);
        let is_absent = edits.any(|edit| !model.families().contains_key(&edit.family));
        marks.extend(has_twin_markers(write, model).then_some(Mark::NewVersionMarkers));
        marks.extend((is_absent && write.condition.is_some()).then_some(Mark::LateValidation));
        for (index, mutation) in write.mutations.iter().enumerate() {
            for edit in mutation.edits.iter().filter(|edit| edit.kind == CellKind::Put) {
                let earlier = &write.mutations[..index];
                let is_hidden = earlier.iter().any(|it| may_hide(it, edit, model));
                marks.extend(is_hidden.then_some(Mark::CommitOrder));
                let is_raced = write.condition.is_some()
                    && earlier.iter().any(|it| may_outdate(it, mutation, edit));
                marks.extend(is_raced.then_some(Mark::PutStampedEarly));
            }
            for edit in mutation.edits.iter().filter(|edit| reads(mutation, edit)) {
                let Edit { family, qualifier, .. } = edit;
                let count = mutation.edits.iter().filter(|it| is_same_column(it, edit)).count();
                if mutation.kind == MutationKind::Delete {
                    marks.extend(column(family, qualifier, TimeRange::ALL, count as u32));
                } else {
                    let mut old = model.versions(row, family, qualifier).iter();
                    let old = old.find(|version| version.is_visible(mutation.time_range));
                    marks.extend(
                        old.filter(|it| it.put.timestamp >= now).map(|_| Mark::StampRunsAhead),
                    );
                    marks.extend((count > 1).then_some(Mark::RepeatedColumn));
                    marks.extend(column(family, qualifier, mutation.time_range, 1));
                }
                let follows = write.mutations[..index].iter().any(|it| touches(it, edit));
                marks.extend(follows.then_some(Mark::UnorderedMutations));
            }
        }
        marks
    }

    /// Takes note of an operation that the model has applied.
    pub fn follow(&mut self, model: &Table, operation: &Operation, now: Timestamp) {
        for part in operation.parts() {
            match part {
                Operation::Write(write) => {
                    let row = write.mutations[0].row.clone();
                    let journal = model.journal(&row);
                    self.rows.entry(row).or_default().take_in(journal);
                }
                Operation::Alter(schema) => {
                    self.note_schema(schema);
                    self.has_flushed = true;
                    let old = std::mem::replace(&mut self.families, model.families().clone());
                    self.rows.values_mut().for_each(|row| row.alter(&old, &self.families, now));
                }
                Operation::Flush => {
                    self.has_flushed = true;
                    self.rows.values_mut().for_each(|row| row.flush(&self.families, now));
                }
                Operation::MajorCompact | Operation::Split(_) => {
                    self.has_flushed = true;
                    self.rows.values_mut().for_each(|row| row.compact(&self.families, now));
                }
                Operation::Truncate { .. } => self.rows.clear(),
                _ => {}
            }
        }
    }
}

/// The row at which a scan meets its limit. One in batches looks beyond, to see that it has.
fn last_row_reached(model: &mut Table, operation: &Operation, now: Timestamp) -> Option<Bytes> {
    let Operation::Scan { scan: Scan { limit: Some(limit), batch: None, .. }, .. } = operation
    else {
        return None;
    };
    let Expected::Exactly(Answer::Rows(rows)) = model.apply(operation, now) else { return None };
    rows.get(limit.checked_sub(1)? as usize).map(|row| Bytes::copy_from_slice(row.key()))
}

/// Whether what an edit writes depends on what is stored.
fn reads(mutation: &Mutation, edit: &Edit) -> bool {
    matches!(mutation.kind, MutationKind::Increment | MutationKind::Append)
        || (edit.kind == CellKind::DeleteVersion && edit.timestamp == SERVER_TIME)
}

fn is_same_column(a: &Edit, b: &Edit) -> bool {
    a.family == b.family && a.qualifier == b.qualifier
}

/// Whether a mutation may change the column of `edit`.
fn touches(mutation: &Mutation, edit: &Edit) -> bool {
    let takes_in = |it: &Edit| {
        is_same_column(it, edit) || (it.kind.covers_family() && it.family == edit.family)
    };
    mutation.edits.is_empty() || mutation.edits.iter().any(takes_in)
}

/// Whether HBase lets a delete hide a put that follows it in the same write, unlike the model.
fn may_hide(delete: &Mutation, put: &Edit, model: &Table) -> bool {
    let mut timestamps = delete.edits.iter().map(|edit| edit.timestamp);
    let is_server_stamped = timestamps.any(|it| it == SERVER_TIME)
        || (delete.edits.is_empty() && delete.timestamp == SERVER_TIME);
    let goes_by_arrival =
        model.families().get(&put.family).is_some_and(|it| it.new_version_behavior);
    delete.kind == MutationKind::Delete
        && touches(delete, put)
        && (goes_by_arrival || (is_server_stamped && put.timestamp == SERVER_TIME))
}

/// Whether an increment or append gets a later timestamp than a put after it, if the clock ticks.
fn may_outdate(earlier: &Mutation, put: &Mutation, edit: &Edit) -> bool {
    matches!(earlier.kind, MutationKind::Increment | MutationKind::Append)
        && put.kind == MutationKind::Put
        && edit.timestamp == SERVER_TIME
        && touches(earlier, edit)
}

fn has_twin_markers(write: &RowWrite, model: &Table) -> bool {
    let mut families = model.families().iter().filter(|(_, rules)| rules.new_version_behavior);
    families.any(|(family, _)| {
        // The qualifier of each marker, or `None` for the whole family.
        let mut markers = Vec::new();
        for delete in write.mutations.iter().filter(|it| it.kind == MutationKind::Delete) {
            markers.extend(delete.edits.is_empty().then_some(None));
            let edits = delete.edits.iter().filter(|edit| edit.family == family);
            markers
                .extend(edits.map(|it| Some(&it.qualifier).filter(|_| !it.kind.covers_family())));
        }
        markers.sort();
        markers.windows(2).any(|pair| pair[0].is_none() || pair[0] == pair[1])
    })
}
