//! The cell rules, for one family of one row. What a rule removes is forgotten at once.

use std::collections::BTreeMap;

use basaltdb_model::{CellKind, FamilySchema, KeepDeletedCells, TimeRange, Timestamp};
use bytes::Bytes;

/// The settings of a family that bear on answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Rules {
    pub versions: usize,
    pub min_versions: usize,
    pub ttl_ms: Option<i64>,
    pub keep_deleted_cells: KeepDeletedCells,
    pub new_version_behavior: bool,
}

impl Rules {
    pub(crate) fn of(family: &FamilySchema) -> basaltdb_model::Result<Self> {
        Ok(Self {
            versions: family.versions()? as usize,
            min_versions: family.min_versions()? as usize,
            ttl_ms: family.ttl_ms()?,
            keep_deleted_cells: family.keep_deleted_cells()?,
            new_version_behavior: family.new_version_behavior()?,
        })
    }

    /// Whether `timestamp` is past the family's TTL.
    pub fn is_expired(&self, timestamp: Timestamp, now: Timestamp) -> bool {
        expiry(timestamp, self.ttl_ms) <= now
    }
}

/// The first millisecond after a lifetime.
fn expiry(timestamp: Timestamp, ttl_ms: Option<i64>) -> Timestamp {
    ttl_ms.map_or(i64::MAX, |ttl_ms| timestamp.saturating_add(ttl_ms).saturating_add(1))
}

/// A put or a delete marker, as it was written.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Written {
    pub family: Bytes,
    pub qualifier: Bytes,
    pub timestamp: Timestamp,
    pub kind: CellKind,
    pub value: Bytes,
    pub ttl_ms: Option<i64>,
    pub is_server_stamped: bool,
    /// Numbers the table's cells in the order of their arrival.
    pub arrival: u64,
}

impl Written {
    /// Whether this is a marker whose column and timestamps take in `put`.
    pub fn covers(&self, put: &Written) -> bool {
        let same_column = self.qualifier == put.qualifier;
        self.family == put.family
            && match self.kind {
                CellKind::Put => false,
                CellKind::DeleteVersion => same_column && put.timestamp == self.timestamp,
                CellKind::DeleteColumn => same_column && put.timestamp <= self.timestamp,
                CellKind::DeleteFamilyVersion => put.timestamp == self.timestamp,
                CellKind::DeleteFamily => put.timestamp <= self.timestamp,
            }
    }

    /// Whether the cell is past its own TTL.
    pub fn is_expired(&self, now: Timestamp) -> bool {
        expiry(self.timestamp, self.ttl_ms) <= now
    }
}

/// A put that the table still holds.
#[derive(Debug, Clone)]
pub struct Version {
    pub put: Written,
    /// The lowest timestamp among the markers that deleted it, if the family keeps deleted cells.
    pub deleted_at: Option<Timestamp>,
}

impl Version {
    fn delete(&mut self, marker: &Written) {
        self.deleted_at = Some(self.deleted_at.unwrap_or(i64::MAX).min(marker.timestamp));
    }

    pub fn is_visible(&self, range: TimeRange) -> bool {
        (range.start..range.end).contains(&self.put.timestamp)
            && self.deleted_at.is_none_or(|marker| marker >= range.end)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Family {
    /// By qualifier, each newest first.
    pub columns: BTreeMap<Bytes, Vec<Version>>,
    /// The markers that still hide later puts.
    markers: Vec<Written>,
    /// How far time has passed here.
    time: Timestamp,
}

impl Family {
    /// Takes in a cell. [`Self::settle`] must follow the last cell of a mutation.
    pub fn add(&mut self, cell: &Written, rules: &Rules) {
        if cell.kind == CellKind::Put {
            return self.put(cell);
        }
        let versions = self.columns.values_mut().flatten();
        versions.filter(|version| cell.covers(&version.put)).for_each(|it| it.delete(cell));
        if !rules.new_version_behavior {
            self.markers.push(cell.clone());
        }
    }

    fn put(&mut self, put: &Written) {
        let mut version = Version { put: put.clone(), deleted_at: None };
        for marker in self.markers.iter().filter(|marker| marker.covers(put)) {
            let in_commit_order = marker.is_server_stamped
                && put.is_server_stamped
                && marker.timestamp == put.timestamp;
            if !in_commit_order {
                version.delete(marker);
            }
        }
        let versions = self.columns.entry(put.qualifier.clone()).or_default();
        versions.retain(|other| other.put.timestamp != put.timestamp);
        versions.push(version);
        versions.sort_by_key(|version| -version.put.timestamp);
    }

    /// Ends the reach of the markers so far: they hide no put that is yet to come.
    pub fn purge(&mut self) {
        self.markers.clear();
    }

    /// The old rules have held up to now, and the new ones get only what is left.
    pub fn alter(&mut self, old: &Rules, new: &Rules) {
        let now = self.time;
        self.markers.retain(|it| old.min_versions > 0 || !old.is_expired(it.timestamp, now));
        if old.new_version_behavior != new.new_version_behavior {
            self.markers.clear();
            let columns = self.columns.values_mut();
            columns.for_each(|versions| versions.retain(|version| version.deleted_at.is_none()));
        }
        self.settle(new);
    }

    /// Lets time pass, stopping wherever a lifetime ends: a version that expires while a newer one
    /// lives is not spared by `MIN_VERSIONS` when that one goes too.
    pub fn advance(&mut self, now: Timestamp, rules: &Rules) {
        while self.time < now {
            let ends = self.columns.values().flatten().flat_map(|Version { put, deleted_at }| {
                let marker = deleted_at.map_or(i64::MAX, |marker| expiry(marker, rules.ttl_ms));
                [expiry(put.timestamp, put.ttl_ms), expiry(put.timestamp, rules.ttl_ms), marker]
            });
            self.time = ends.filter(|&end| end > self.time).fold(now, i64::min);
            self.settle(rules);
        }
    }

    /// Forgets the versions that are deleted, expired or surplus.
    pub fn settle(&mut self, rules: &Rules) {
        let now = self.time;
        for versions in self.columns.values_mut() {
            versions.retain(|version| !version.put.is_expired(now));
            versions.retain(|version| match (version.deleted_at, rules.keep_deleted_cells) {
                (None, _) | (Some(_), KeepDeletedCells::True) => true,
                (Some(marker), KeepDeletedCells::Ttl) => !rules.is_expired(marker, now),
                (Some(_), KeepDeletedCells::False) => false,
            });
            versions.truncate(rules.versions);
            while versions.len() > rules.min_versions
                && versions.last().is_some_and(|last| rules.is_expired(last.put.timestamp, now))
            {
                versions.pop();
            }
        }
    }
}
