//! The cell rules: which versions a read sees, and which a rewrite may drop.
//!
//! `docs/storage.md` states them as a replay of the log. Nothing here does I/O.

mod history;
mod replay;
mod retention;

use basaltdb_model::{FamilySchema, KeepDeletedCells, Timestamp};
pub(crate) use history::{Era, History};
pub(crate) use replay::Fate;
pub(crate) use retention::{Retention, Surroundings};
use serde::{Deserialize, Serialize};

use crate::cell::Header;

/// The low bits of a sequence count writes. The high bits, its epoch, count purge points.
const EPOCH_SHIFT: u32 = 40;

/// The sequence of the empty write that marks a purge point after the write `sequence`. No marker
/// from before that point hides a put from after it.
///
/// There is room for 16 million. Past them this is `sequence + 1` and purges nothing.
pub fn sequence_after_purge(sequence: u64) -> u64 {
    (epoch(sequence) + 1).checked_mul(1 << EPOCH_SHIFT).unwrap_or(sequence + 1)
}

pub(crate) fn epoch(sequence: u64) -> u64 {
    sequence >> EPOCH_SHIFT
}

/// A point in a region's life. Time never falls as the sequence rises, so writes order by either.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Moment {
    pub time: Timestamp,
    pub sequence: u64,
}

impl Moment {
    pub const NEVER: Self = Self { time: i64::MAX, sequence: u64::MAX };

    /// When a lifetime ends: before any write of the first millisecond beyond it.
    #[inline]
    fn expiry(timestamp: Timestamp, ttl_ms: Option<i64>) -> Self {
        let time = ttl_ms.and_then(|ttl_ms| timestamp.checked_add(ttl_ms)?.checked_add(1));
        time.map_or(Self::NEVER, |time| Self { time, sequence: 0 })
    }
}

/// A family's settings, parsed.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Rules {
    pub versions: u32,
    pub min_versions: u32,
    pub ttl_ms: Option<i64>,
    pub keep_deleted_cells: KeepDeletedCells,
    pub new_version_behavior: bool,
}

impl Rules {
    pub fn parse(family: &FamilySchema) -> basaltdb_model::Result<Self> {
        Ok(Self {
            versions: family.versions()?,
            min_versions: family.min_versions()?,
            ttl_ms: family.ttl_ms()?,
            keep_deleted_cells: family.keep_deleted_cells()?,
            new_version_behavior: family.new_version_behavior()?,
        })
    }

    /// Whether `other` gives every cell the same fate.
    fn judges_like(&self, other: &Self) -> bool {
        (self.versions, self.min_versions, self.ttl_ms)
            == (other.versions, other.min_versions, other.ttl_ms)
            && self.keep_deleted_cells == other.keep_deleted_cells
            && self.new_version_behavior == other.new_version_behavior
    }

    #[inline]
    pub fn keeps_deleted(&self) -> bool {
        self.keep_deleted_cells != KeepDeletedCells::False
    }

    /// When the family's TTL ends for `timestamp`.
    #[inline]
    fn expiry(&self, timestamp: Timestamp) -> Moment {
        Moment::expiry(timestamp, self.ttl_ms)
    }

    /// Whether by `time` a cell at `timestamp` has expired, and so has all that it can hide or
    /// displace.
    #[inline]
    fn has_outlived(&self, timestamp: Timestamp, time: Timestamp) -> bool {
        let expiry = self.expiry(timestamp);
        self.min_versions == 0 && expiry != Moment::NEVER && expiry.time <= time
    }

    /// When either TTL ends for a cell, if ever.
    pub fn first_expiry(&self, cell: &Header) -> Option<Timestamp> {
        let expiry = self.expiry(cell.timestamp).min(Moment::expiry(cell.timestamp, cell.ttl_ms));
        (expiry != Moment::NEVER).then_some(expiry.time)
    }

    /// Whether a marker is still in force for a put that comes after it.
    #[inline]
    fn lasts_until(&self, marker_sequence: u64, put_sequence: u64) -> bool {
        !self.new_version_behavior && epoch(marker_sequence) == epoch(put_sequence)
    }

    /// Whether `marker` hides a put whose column and timestamp it covers.
    fn hides(&self, marker: &Header, put: &Header) -> bool {
        let in_commit_order =
            marker.server_stamped && put.server_stamped && marker.timestamp == put.timestamp;
        marker.arrival > put.arrival
            || (self.lasts_until(marker.arrival.sequence, put.arrival.sequence) && !in_commit_order)
    }
}
