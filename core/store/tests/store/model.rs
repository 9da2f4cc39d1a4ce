//! What the store's answers mean: the writes, carried out one by one on plain collections.

use std::collections::BTreeMap;

use basaltdb_model::{Cell, CellKind, FamilySchema, KeepDeletedCells, Row, Selection, TableSchema};
use basaltdb_store::NewCell;

#[derive(Clone)]
pub struct Model {
    pub schema: TableSchema,
    pub time: i64,
    /// By row and family.
    families: BTreeMap<(Vec<u8>, Vec<u8>), Family>,
}

#[derive(Clone)]
struct Family {
    versions: usize,
    min_versions: usize,
    ttl_ms: Option<i64>,
    keep_deleted: KeepDeletedCells,
    new_version_behavior: bool,
    /// Those written since the last purge.
    markers: Vec<Marker>,
    /// Each newest first.
    columns: BTreeMap<Vec<u8>, Vec<Version>>,
}

#[derive(Clone)]
struct Marker {
    kind: CellKind,
    qualifier: Vec<u8>,
    timestamp: i64,
    server_stamped: bool,
}

#[derive(Clone)]
struct Version {
    timestamp: i64,
    ttl_ms: Option<i64>,
    value: Vec<u8>,
    /// The lowest timestamp of the markers that deleted it.
    deleted: Option<i64>,
}

impl Marker {
    fn covers(&self, qualifier: &[u8], timestamp: i64) -> bool {
        let is_exact = matches!(self.kind, CellKind::DeleteVersion | CellKind::DeleteFamilyVersion);
        (self.kind.covers_family() || self.qualifier == qualifier)
            && if is_exact { timestamp == self.timestamp } else { timestamp <= self.timestamp }
    }
}

/// The first time at which something has expired.
fn expiry(timestamp: i64, ttl_ms: Option<i64>) -> i64 {
    ttl_ms.map_or(i64::MAX, |ttl_ms| timestamp + ttl_ms + 1)
}

impl Family {
    fn new(schema: &FamilySchema) -> Self {
        Self {
            versions: schema.versions().unwrap() as usize,
            min_versions: schema.min_versions().unwrap() as usize,
            ttl_ms: schema.ttl_ms().unwrap(),
            keep_deleted: schema.keep_deleted_cells().unwrap(),
            new_version_behavior: schema.new_version_behavior().unwrap(),
            markers: Vec::new(),
            columns: BTreeMap::new(),
        }
    }

    fn alter(&mut self, schema: &FamilySchema, time: i64) {
        let old = std::mem::replace(self, Self::new(schema));
        self.columns = old.columns;
        if self.new_version_behavior == old.new_version_behavior {
            let lasts = |marker: &Marker| {
                old.min_versions > 0 || expiry(marker.timestamp, old.ttl_ms) > time
            };
            self.markers = old.markers.into_iter().filter(lasts).collect();
        } else {
            for versions in self.columns.values_mut() {
                versions.retain(|version| version.deleted.is_none());
            }
        }
        self.settle(time);
    }

    fn delete(&mut self, cell: &NewCell<'_>) {
        let NewCell { kind, timestamp, server_stamped, .. } = *cell;
        let marker = Marker { kind, qualifier: cell.qualifier.to_vec(), timestamp, server_stamped };
        for (qualifier, versions) in &mut self.columns {
            for version in
                versions.iter_mut().filter(|version| marker.covers(qualifier, version.timestamp))
            {
                version.deleted = Some(version.deleted.unwrap_or(i64::MAX).min(timestamp));
            }
        }
        if !self.new_version_behavior {
            self.markers.push(marker);
        }
    }

    fn put(&mut self, cell: &NewCell<'_>) {
        let NewCell { timestamp, ttl_ms, .. } = *cell;
        let hides = |marker: &&Marker| {
            marker.covers(cell.qualifier, timestamp)
                && !(marker.server_stamped && cell.server_stamped && marker.timestamp == timestamp)
        };
        let deleted = self.markers.iter().filter(hides).map(|marker| marker.timestamp).min();
        let versions = self.columns.entry(cell.qualifier.to_vec()).or_default();
        versions.retain(|version| version.timestamp != timestamp);
        versions.push(Version { timestamp, ttl_ms, value: cell.value.to_vec(), deleted });
        versions.sort_by_key(|version| -version.timestamp);
    }

    /// Forgets for good what is deleted, expired or surplus at `time`.
    fn settle(&mut self, time: i64) {
        let is_expired = |timestamp| expiry(timestamp, self.ttl_ms) <= time;
        for versions in self.columns.values_mut() {
            versions.retain(|version| expiry(version.timestamp, version.ttl_ms) > time);
            versions.retain(|version| match (version.deleted, self.keep_deleted) {
                (None, _) | (_, KeepDeletedCells::True) => true,
                (Some(marker), KeepDeletedCells::Ttl) => !is_expired(marker),
                (Some(_), KeepDeletedCells::False) => false,
            });
            let fresh = versions.iter().filter(|version| !is_expired(version.timestamp)).count();
            versions.truncate(fresh.max(self.min_versions).min(self.versions));
        }
    }

    fn expiries(&self) -> Vec<i64> {
        let of = |version: &Version| {
            let Version { timestamp, ttl_ms, deleted, .. } = *version;
            let marker = expiry(deleted.unwrap_or(timestamp), self.ttl_ms);
            [expiry(timestamp, ttl_ms), expiry(timestamp, self.ttl_ms), marker]
        };
        let mut expiries: Vec<i64> = self.columns.values().flatten().flat_map(of).collect();
        expiries.sort();
        expiries
    }
}

impl Model {
    pub fn new(schema: &TableSchema) -> Self {
        Self { schema: schema.clone(), time: 0, families: BTreeMap::new() }
    }

    /// Time passes through every millisecond on the way.
    pub fn advance(&mut self, time: i64) {
        for family in self.families.values_mut() {
            for expiry in family.expiries() {
                if self.time < expiry && expiry <= time {
                    family.settle(expiry);
                }
            }
        }
        self.time = time;
    }

    pub fn purge(&mut self) {
        self.families.values_mut().for_each(|family| family.markers.clear());
    }

    pub fn alter(&mut self, schema: &TableSchema, new_family: Option<&[u8]>) {
        self.families
            .retain(|(_, name), _| schema.family(name).is_ok() && new_family != Some(name));
        for ((_, name), family) in &mut self.families {
            family.alter(schema.family(name).unwrap(), self.time);
        }
        self.schema = schema.clone();
    }

    pub fn write(&mut self, row: &[u8], cells: &[NewCell<'_>]) {
        // Of cells with one key, only the last counts.
        let key = |cell: &NewCell<'_>| {
            (cell.family.to_vec(), cell.qualifier.to_vec(), cell.timestamp, cell.kind)
        };
        let cells: BTreeMap<_, _> = cells.iter().map(|cell| (key(cell), cell)).collect();
        let (puts, markers): (Vec<&NewCell<'_>>, _) =
            cells.into_values().partition(|cell| cell.kind == CellKind::Put);
        for cell in markers.into_iter().chain(puts) {
            let new = || Family::new(self.schema.family(cell.family).unwrap());
            let family =
                self.families.entry((row.to_vec(), cell.family.to_vec())).or_insert_with(new);
            if cell.kind == CellKind::Put {
                family.put(cell);
            } else {
                family.delete(cell);
            }
        }
        self.families.values_mut().for_each(|family| family.settle(self.time));
    }

    pub fn rows(&self) -> Vec<&[u8]> {
        let mut rows: Vec<_> = self.families.keys().map(|(row, _)| &row[..]).collect();
        rows.dedup();
        rows
    }

    /// Each cell with its TTL.
    pub fn cells(&self, row: &[u8], selection: &Selection) -> Vec<(Cell<'_>, Option<i64>)> {
        let mut cells = Vec::new();
        for ((row, family), state) in self.families.iter().filter(|((other, _), _)| other == row) {
            let selected = selection.columns.get(&family[..]);
            if selected.is_none() && (family[0] == 0 || !selection.columns.is_empty()) {
                continue;
            }
            for (qualifier, versions) in &state.columns {
                if selected.is_some_and(|set| !set.is_empty() && !set.contains(&qualifier[..])) {
                    continue;
                }
                let visible = versions.iter().filter(|version| {
                    selection.time_range.contains(version.timestamp)
                        && version.deleted.is_none_or(|marker| marker >= selection.time_range.end)
                });
                cells.extend(visible.take(selection.versions as usize).map(|version| {
                    let (timestamp, kind, value) =
                        (version.timestamp, CellKind::Put, &version.value);
                    (Cell { row, family, qualifier, timestamp, kind, value }, version.ttl_ms)
                }));
            }
        }
        cells
    }

    pub fn get(&self, row: &[u8], selection: &Selection) -> Row {
        self.cells(row, selection).into_iter().map(|(cell, _)| cell).collect()
    }
}
