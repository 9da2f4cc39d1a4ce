//! What HBase still stores of a row, given when it flushed and compacted.
//!
//! HBase judges cells as it reads them, where the model judges them as they arrive. A read is
//! marked if the two ways offer it different versions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use basaltdb_model::{CellKind, KeepDeletedCells, Selection, TimeRange, Timestamp};
use basaltdb_reference::{Rules, Table, Written, sift};
use bytes::Bytes;

use super::{Mark, Marks, filters, stand_in};

pub type Families = BTreeMap<Bytes, Rules>;

#[derive(Default)]
pub struct Remains {
    /// In the order of a read.
    cells: Vec<Stored>,
    last_arrival: u64,
    /// The row has seen an alter, a cell TTL, or two versions in one write. Until it does, HBase
    /// keeps count of pushed-out versions under NEW_VERSION_BEHAVIOR.
    is_irregular: bool,
    /// A compaction may have kept puts whose marker it skipped.
    may_have_revived: bool,
}

#[derive(Clone)]
struct Stored {
    cell: Written,

    is_flushed: bool,
    /// A marker that a major compaction may or may not have kept.
    is_doubtful: bool,
    /// A put that came after such a marker.
    follows_doubtful: bool,
    /// A put that an alter left behind VERSIONS newer ones, if those that were deleted count.
    is_outnumbered: bool,
}

impl Stored {
    fn hides(&self, put: &Self, rules: &Rules) -> bool {
        let (marker, put) = (&self.cell, &put.cell);
        let goes_by_arrival = rules.new_version_behavior || stand_in::parts(marker, put);
        marker.covers(put) && !(goes_by_arrival && marker.arrival < put.arrival)
    }
}

pub fn selects(selection: &Selection, family: &Bytes, qualifier: Option<&Bytes>) -> bool {
    match selection.columns.get(family) {
        Some(named) => named.is_empty() || qualifier.is_none_or(|it| named.contains(it)),
        None => selection.columns.is_empty(),
    }
}

impl Remains {
    pub fn take_in(&mut self, journal: &[Written]) {
        let seen = self.last_arrival;
        for cell in journal.iter().filter(|cell| cell.arrival > seen).cloned() {
            self.last_arrival = cell.arrival;
            let mut same_write =
                self.cells.iter().filter(|it| it.cell.arrival > seen).map(|it| &it.cell);
            let has_twin =
                same_write.any(|it| it.family == cell.family && it.qualifier == cell.qualifier);
            self.is_irregular |= has_twin || cell.ttl_ms.is_some();
            let follows_doubtful =
                self.cells.iter().any(|it| it.is_doubtful && it.cell.covers(&cell));
            self.cells.push(Stored {
                cell,
                is_flushed: false,
                is_doubtful: false,
                follows_doubtful,
                is_outnumbered: false,
            });
        }
        self.cells.sort_by_key(|Stored { cell, .. }| {
            let newest_first = Reverse((cell.timestamp, cell.kind, cell.arrival));
            (cell.family.clone(), cell.qualifier.clone(), newest_first)
        });
    }

    pub fn cells(&self) -> impl Iterator<Item = &Written> {
        self.cells.iter().map(|stored| &stored.cell)
    }

    /// The markers at the empty qualifier from which a seek would hang: HBase aims it at the next
    /// lower kind of cell, and spins if a file has just that key.
    pub fn traps(&self) -> impl Iterator<Item = &Written> {
        use CellKind::*;
        const KINDS: [CellKind; 5] =
            [DeleteFamily, DeleteColumn, DeleteFamilyVersion, DeleteVersion, Put];
        let pairs = self.cells().zip(self.cells().skip(1));
        let traps = pairs.filter(|(marker, next)| {
            next.qualifier.is_empty()
                && (&marker.family, &marker.qualifier, marker.timestamp)
                    == (&next.family, &next.qualifier, next.timestamp)
                && KINDS.windows(2).any(|kinds| kinds == [marker.kind, next.kind])
        });
        traps.map(|(marker, _)| marker)
    }

    /// NEW_VERSION_BEHAVIOR throws at a version's marker in the empty qualifier, and at the put
    /// that follows a marker for all of that column, unless the family begins with such a marker.
    pub fn breaks_compaction(&self, families: &Families) -> bool {
        let is_such = |Stored { cell, .. }: &Stored| {
            cell.qualifier.is_empty()
                && matches!(cell.kind, CellKind::DeleteVersion | CellKind::DeleteColumn)
        };
        self.cells.chunk_by(|a, b| a.cell.family == b.cell.family).any(|cells| {
            let has_put = cells.iter().any(|it| it.cell.kind == CellKind::Put);
            let throws =
                |it: &Stored| is_such(it) && (has_put || it.cell.kind == CellKind::DeleteVersion);
            families[&cells[0].cell.family].new_version_behavior
                && !is_such(&cells[0])
                && cells.iter().any(throws)
        })
    }

    /// A plain read seeks from a marker only if that has expired.
    fn mark_traps(
        &self,
        model: &Table,
        selection: &Selection,
        is_raw: bool,
        now: Timestamp,
    ) -> Option<Mark> {
        let hangs = self.traps().any(|Written { family, timestamp, .. }| {
            selects(selection, family, None)
                && (is_raw || model.families()[family].is_expired(*timestamp, now))
        });
        (hangs && self.cells.iter().any(|stored| stored.is_flushed))
            .then_some(Mark::EmptyQualifierHang)
    }

    /// In a file, a step from the empty qualifier to the next column can skip the family's markers.
    /// It depends on the file's blocks, and no golden shows it.
    fn may_skip_marker(&self) -> bool {
        let puts = || self.cells.iter().filter(|stored| stored.cell.kind == CellKind::Put);
        self.cells().filter(|marker| marker.kind.covers_family()).any(|marker| {
            let is_above = |Stored { cell, is_flushed, .. }: &Stored| {
                *is_flushed
                    && cell.family == marker.family
                    && cell.qualifier.is_empty()
                    && cell.timestamp > marker.timestamp
            };
            puts().any(is_above) && puts().any(|put| marker.covers(&put.cell))
        })
    }

    pub fn flush(&mut self, families: &Families, now: Timestamp) {
        self.sweep(families, now, false);
        self.cells.iter_mut().for_each(|stored| stored.is_flushed = true);
    }

    pub fn alter(&mut self, old: &Families, new: &Families, now: Timestamp) {
        self.is_irregular |= !self.cells.is_empty();
        self.flush(old, now);
        self.cells.retain(|stored| new.contains_key(&stored.cell.family));
        for column in self.cells.chunk_by_mut(is_same_column) {
            let family = &column[0].cell.family;
            let (old, new) = (&old[family], &new[family]);
            if new.new_version_behavior
                && (!old.new_version_behavior || new.versions < old.versions)
            {
                let mut timestamps = BTreeSet::new();
                for put in column.iter_mut().filter(|it| it.cell.kind == CellKind::Put) {
                    timestamps.insert(put.cell.timestamp);
                    put.is_outnumbered |= timestamps.len() > new.versions;
                }
            }
        }
    }

    pub fn compact(&mut self, families: &Families, now: Timestamp) {
        self.flush(families, now);
        self.may_have_revived |= self.may_skip_marker();
        self.sweep(families, now, true);
        self.cells.retain_mut(|stored| {
            stored.is_doubtful = stored.cell.kind != CellKind::Put;
            !stored.is_doubtful || keeps_deleted(&families[&stored.cell.family], stored, now)
        });
    }

    /// Drops the cells that a flush drops, or a major compaction, by what it sees among its input.
    fn sweep(&mut self, families: &Families, now: Timestamp, is_major: bool) {
        let input: Vec<_> = self.cells.iter().filter(|it| it.is_flushed == is_major).collect();
        let mut dropped = BTreeSet::new();
        for column in input.chunk_by(|a, b| is_same_column(a, b)) {
            let rules = &families[&column[0].cell.family];
            let acts = |marker: &Stored| !keeps_deleted(rules, marker, now);
            if rules.new_version_behavior && !is_major {
                continue;
            }
            let kept = versions(column, &input, acts, rules, TimeRange::ALL, now);
            let endless = Rules { versions: usize::MAX, ttl_ms: None, ..*rules };
            let surplus = versions(column, &input, acts, &endless, TimeRange::ALL, now)
                .get(kept.len())
                .copied();
            // The rest of the column is skipped at the first surplus put, with its markers.
            let mut is_skipped = false;
            for Stored { cell, .. } in column {
                is_skipped |= Some(cell) == surplus && !cell.qualifier.is_empty();
                if is_skipped || (cell.kind == CellKind::Put && !kept.contains(&cell)) {
                    dropped.insert(cell.arrival);
                }
            }
        }
        self.cells.retain(|stored| !dropped.contains(&stored.cell.arrival));
    }

    pub fn mark_raw_read(
        &self,
        model: &Table,
        row: &[u8],
        selection: &Selection,
        now: i64,
    ) -> Marks {
        let mut selected = self.cells().filter(|it| selects(selection, &it.family, None));
        let expired = selected.any(|cell| cell.is_expired(now)).then_some(Mark::RawScanExpires);
        let is_flushed = self.cells.iter().any(|stored| stored.is_flushed);
        let mut marks =
            if is_flushed { self.mark_read(model, row, selection, now) } else { Marks::new() };
        let journal = model.journal(row);
        let is_parted =
            journal.iter().any(|marker| journal.iter().any(|put| stand_in::parts(marker, put)));
        marks.extend(is_parted.then_some(Mark::CommitOrder));
        marks.extend(expired);
        marks.extend(self.mark_traps(model, selection, true, now));
        marks
    }

    pub fn mark_read(&self, model: &Table, row: &[u8], selection: &Selection, now: i64) -> Marks {
        let journal = model.journal(row);
        let columns: BTreeSet<_> = journal.iter().map(|it| (&it.family, &it.qualifier)).collect();
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        // A cause counts only if the read shows the difference.
        let (mut causes, mut marks) = (Marks::new(), Marks::new());
        for (family, qualifier) in columns {
            if !selects(selection, family, Some(qualifier)) {
                continue;
            }
            let (rules, range) = (&model.families()[family], selection.time_range_of(family));
            let held = model.versions(row, family, qualifier).iter();
            let held = held.filter(|it| it.is_visible(range) && !it.put.is_expired(now));
            let held: Vec<_> = held.map(|version| &version.put).collect();
            let column = self
                .cells
                .iter()
                .filter(|it| it.cell.family == family && it.cell.qualifier == qualifier);
            let column: Vec<_> = column.collect();
            let is_named = selection.columns.get(family).is_some_and(|named| !named.is_empty());
            let mut stored = self.offer(&column, rules, range, now);
            if is_named && rules.min_versions > 0 && !rules.new_version_behavior {
                // A named column ends with its first expired version, though MIN_VERSIONS came before.
                let fresh_count =
                    stored.iter().filter(|it| !rules.is_expired(it.timestamp, now)).count();
                let rules =
                    Rules { min_versions: rules.min_versions.max(fresh_count + 1), ..*rules };
                stored = self.offer(&column, &rules, range, now);
            }
            if rules.new_version_behavior && rules.ttl_ms.is_none() && !self.is_irregular {
                stored.clone_from(&held);
            }
            let odd =
                stored.iter().chain(&held).find(|it| stored.contains(it) != held.contains(it));
            causes.extend(odd.map(|put| explain(put, journal)));
            for lost in column.iter().filter(|it| it.is_outnumbered && rules.new_version_behavior) {
                if held.contains(&&lost.cell) {
                    stored.retain(|put| **put != lost.cell);
                    causes.insert(Mark::DeletedVersionCounts);
                }
            }
            marks.extend(self.mark_kept_markers(family, &column, rules));
            let has_surplus = is_named && gives_surplus(&stored, rules, selection, now);
            marks.extend(has_surplus.then_some(Mark::NewVersionSurplus));
            if rules.new_version_behavior
                && stored.len() > selection.versions as usize
                && selection.filter.is_some()
            {
                stored.truncate(selection.versions as usize);
                causes.insert(Mark::NewVersionFilter);
            }
            ours.extend(held.into_iter().cloned());
            theirs.extend(stored.into_iter().cloned());
        }
        let shows = || {
            selection.filter.as_deref().is_some_and(filters::spans_rows)
                || sift(selection, row, &ours) != sift(selection, row, &theirs)
        };
        if !causes.is_empty() && shows() {
            marks.extend(causes);
        }
        let is_revived = self.may_have_revived || self.may_skip_marker();
        marks.extend(is_revived.then_some(Mark::SeekSkipsMarker));
        marks.extend(mark_empty_qualifier(model, row, selection));
        marks.extend(self.mark_traps(model, selection, false, now));
        marks
    }

    fn mark_kept_markers(&self, family: &Bytes, column: &[&Stored], rules: &Rules) -> Marks {
        let is_counted = rules.new_version_behavior
            && self.cells.iter().any(|it| it.is_doubtful && it.cell.family == family);
        let reaches = column.iter().any(|stored| stored.follows_doubtful);
        let marks = [
            is_counted.then_some(Mark::NewVersionCompaction),
            reaches.then_some(Mark::MarkerReach),
        ];
        marks.into_iter().flatten().collect()
    }

    /// The versions of a column that HBase offers to a read of these timestamps.
    fn offer<'a>(
        &self,
        column: &[&'a Stored],
        rules: &Rules,
        range: TimeRange,
        now: Timestamp,
    ) -> Vec<&'a Written> {
        let acts = |marker: &Stored| {
            rules.keep_deleted_cells == KeepDeletedCells::False || marker.cell.timestamp < range.end
        };
        versions(column, &Vec::from_iter(&self.cells), acts, rules, range, now)
    }
}

/// NEW_VERSION_BEHAVIOR reads on in a named column, and takes the last version that MIN_VERSIONS
/// spares. With a filter, the versions are counted again.
fn gives_surplus(
    stored: &[&Written],
    rules: &Rules,
    selection: &Selection,
    now: Timestamp,
) -> bool {
    rules.new_version_behavior
        && selection.filter.is_none()
        && rules.min_versions > selection.versions as usize
        && stored.get(rules.min_versions - 1).is_some_and(|it| rules.is_expired(it.timestamp, now))
}

/// Why only one of HBase and the model has this version.
fn explain(put: &Written, journal: &[Written]) -> Mark {
    let mut markers = journal.iter().filter(|it| it.arrival < put.arrival && it.covers(put));
    match markers.next_back() {
        Some(marker) if marker.is_server_stamped && put.is_server_stamped => Mark::CommitOrder,
        Some(_) => Mark::MarkerReach,
        None => Mark::OldVersionReturns,
    }
}

/// The damage may outlast a compaction, so this goes by all that was ever written.
fn mark_empty_qualifier(model: &Table, row: &[u8], selection: &Selection) -> Option<Mark> {
    let mut families = model
        .families()
        .iter()
        .filter(|(family, rules)| rules.new_version_behavior && selects(selection, family, None));
    let is_damaged = families.any(|(family, _)| {
        let count = |is_such: fn(CellKind) -> bool| {
            let cells = model.journal(row).iter();
            cells
                .filter(|it| it.family == family && it.qualifier.is_empty() && is_such(it.kind))
                .count()
        };
        let (put_count, family_marker_count) =
            (count(|it| it == CellKind::Put), count(CellKind::covers_family));
        let column_marker_count = count(|it| it != CellKind::Put) - family_marker_count;
        column_marker_count > 0
            || (put_count > 0
                && put_count + family_marker_count > 1
                && selects(selection, family, Some(&Bytes::new())))
    });
    is_damaged.then_some(Mark::NewVersionEmptyQualifier)
}

fn is_same_column(a: &Stored, b: &Stored) -> bool {
    a.cell.family == b.cell.family && a.cell.qualifier == b.cell.qualifier
}

fn keeps_deleted(rules: &Rules, marker: &Stored, now: Timestamp) -> bool {
    match rules.keep_deleted_cells {
        KeepDeletedCells::False => false,
        KeepDeletedCells::True => true,
        KeepDeletedCells::Ttl => !rules.is_expired(marker.cell.timestamp, now),
    }
}

/// The puts of a column that HBase takes for its versions, when those markers act that `acts`.
fn versions<'a>(
    column: &[&'a Stored],
    row: &[&Stored],
    acts: impl Fn(&Stored) -> bool,
    rules: &Rules,
    range: TimeRange,
    now: Timestamp,
) -> Vec<&'a Written> {
    let is_hidden = |put| row.iter().any(|marker| marker.hides(put, rules) && acts(marker));
    let puts = column.iter().filter(|it| it.cell.kind == CellKind::Put && !is_hidden(it));
    let puts = puts.map(|stored| &stored.cell);
    let mut puts: Vec<_> =
        puts.filter(|put| range.contains(put.timestamp) && !put.is_expired(now)).collect();
    puts.dedup_by_key(|put| put.timestamp);
    let fresh_count = puts.iter().filter(|put| !rules.is_expired(put.timestamp, now)).count();
    puts.truncate(fresh_count.max(rules.min_versions).min(rules.versions));
    puts
}
