//! Works out what a replay of the log would leave of a column, from its cells in stored order.
//!
//! A put's fate depends only on cells with the same or a higher timestamp, and those come first.
//! So one pass gives each put its *life*, from its arrival until it is deleted, replaced, expired
//! or pushed out, and a reader can stop as soon as it has the versions that it wants. A put is
//! pushed out at the first moment of its life that VERSIONS higher lives overlap.

use basaltdb_model::{CellKind, KeepDeletedCells, Timestamp};
use smallvec::SmallVec;

use super::{Moment, Rules};
use crate::cell::Header;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    Visible,
    /// Deleted, but kept for reads of earlier times.
    Hidden,
    Gone,
}

/// [`super::History`] under one set of rules.
pub(super) struct Replay {
    rules: Rules,
    now: Moment,
    /// Markers from this timestamp up hide nothing: the read looks at a time before them.
    markers_end: Option<Timestamp>,
    family_markers: Vec<Header>,
    /// How many of `family_markers` the column has reached.
    family_markers_reached: usize,
    /// The timestamp that the column has reached.
    timestamp: Option<Timestamp>,
    /// The markers at `timestamp`, last written first.
    markers_here: Vec<Header>,
    /// The last written of the markers that cover `timestamp` from above. It speaks for them all:
    /// whatever one of their victims pushed out is its victim too.
    cover_sequence: Option<u64>,
    /// All of those markers, but only if their own expiry matters.
    expiring_covers: Vec<Header>,
    /// The arrival of the last put seen at `timestamp`, which replaced the next.
    replaced_at: Moment,
    /// The starts (true) and ends of the lives seen, latest first.
    changes: SmallVec<[(Moment, bool); 2]>,
    /// Timestamps with a put, which bounds how many lives can overlap.
    timestamp_count: u32,
    /// Lives that last until `now`.
    alive_count: u32,
}

impl Replay {
    pub fn new(rules: Rules, now: Moment, read_end: Option<Timestamp>) -> Self {
        Self {
            rules,
            now,
            markers_end: read_end.filter(|_| rules.keeps_deleted()),
            family_markers: Vec::new(),
            family_markers_reached: 0,
            timestamp: None,
            markers_here: Vec::new(),
            cover_sequence: None,
            expiring_covers: Vec::new(),
            replaced_at: Moment::NEVER,
            changes: SmallVec::new(),
            timestamp_count: 0,
            alive_count: 0,
        }
    }

    #[inline]
    pub fn start_row(&mut self) {
        self.family_markers.clear();
    }

    pub fn add_family_marker(&mut self, marker: &Header) -> bool {
        let is_moot = self.family_markers.last().is_some_and(|above| {
            above.kind == CellKind::DeleteFamily
                && above.timestamp > marker.timestamp
                && self.is_final(above.arrival.sequence)
        });
        if !is_moot {
            self.family_markers.push(*marker);
        }
        !is_moot
    }

    #[inline]
    pub fn start_column(&mut self) {
        self.family_markers_reached = 0;
        self.timestamp = None;
        self.markers_here.clear();
        self.cover_sequence = None;
        self.expiring_covers.clear();
        self.changes.clear();
        self.timestamp_count = 0;
        self.alive_count = 0;
    }

    #[inline]
    pub fn descend_to(&mut self, timestamp: Timestamp) -> bool {
        if self.timestamp != Some(timestamp) {
            self.timestamp = Some(timestamp);
            self.replaced_at = Moment::NEVER;
            if !self.markers_here.is_empty() || !self.family_markers.is_empty() {
                self.pass_markers(timestamp);
            }
        }
        let is_expired = self.rules.expiry(timestamp) <= self.now;
        self.alive_count < if is_expired { self.rules.min_versions } else { self.rules.versions }
            && !self.cover_sequence.is_some_and(|sequence| self.is_final(sequence))
    }

    fn pass_markers(&mut self, timestamp: Timestamp) {
        while let Some(marker) = self.markers_here.pop() {
            self.pass_marker(&marker);
        }
        while let Some(&marker) = self.family_markers.get(self.family_markers_reached)
            && marker.timestamp >= timestamp
        {
            self.family_markers_reached += 1;
            if marker.timestamp == timestamp {
                self.add_marker(&marker);
            } else {
                self.pass_marker(&marker);
            }
        }
    }

    fn pass_marker(&mut self, marker: &Header) {
        if !matches!(marker.kind, CellKind::DeleteColumn | CellKind::DeleteFamily) {
            return;
        }
        if self.markers_end.is_none_or(|end| marker.timestamp < end) {
            self.cover_sequence = self.cover_sequence.max(Some(marker.arrival.sequence));
        }
        if self.markers_expire() {
            self.expiring_covers.push(*marker);
        }
    }

    /// Whether a marker does away with every lower put, whenever that arrived.
    fn is_final(&self, marker_sequence: u64) -> bool {
        !self.rules.keeps_deleted() && self.rules.lasts_until(marker_sequence, self.now.sequence)
    }

    /// Without MIN_VERSIONS, a put expires no later than a marker that covers it.
    #[inline]
    fn markers_expire(&self) -> bool {
        self.rules.keep_deleted_cells == KeepDeletedCells::Ttl
            && self.rules.min_versions > 0
            && self.rules.ttl_ms.is_some()
    }

    pub fn add_marker(&mut self, marker: &Header) {
        let index = self.markers_here.partition_point(|other| other.arrival > marker.arrival);
        self.markers_here.insert(index, *marker);
    }

    pub fn is_erased(&self, put: &Header) -> bool {
        !self.rules.keeps_deleted() && self.cover_sequence > Some(put.arrival.sequence)
    }

    #[inline]
    pub fn judge(&mut self, put: &Header) -> Fate {
        let deleted_at = self.deleted_at(put);
        let replaced_at = std::mem::replace(&mut self.replaced_at, put.arrival);
        let mut end = replaced_at.min(Moment::expiry(put.timestamp, put.ttl_ms));
        if !self.rules.keeps_deleted() {
            end = end.min(deleted_at);
        } else if self.markers_expire() {
            end = end.min(self.marker_expiry(put));
        }
        // The lives at one timestamp never overlap, so a put competes with higher ones alone.
        self.timestamp_count += u32::from(replaced_at == Moment::NEVER);
        if self.timestamp_count > self.rules.versions {
            end = self.first_overlap(put.arrival, end, self.rules.versions);
        }
        let expiry = self.rules.expiry(put.timestamp);
        if expiry <= self.now {
            end = self.first_overlap(expiry.max(put.arrival), end, self.rules.min_versions);
        }
        if end > self.now {
            self.record(put.arrival, true);
            self.alive_count += 1;
            return if deleted_at == Moment::NEVER { Fate::Visible } else { Fate::Hidden };
        }
        if put.arrival < end {
            self.record(end, false);
            self.record(put.arrival, true);
        }
        Fate::Gone
    }

    #[inline]
    fn deleted_at(&self, put: &Header) -> Moment {
        let sequence = put.arrival.sequence;
        let covers = |cover| cover > sequence || self.rules.lasts_until(cover, sequence);
        if self.cover_sequence.is_some_and(covers) {
            return put.arrival;
        }
        let later_count = self.markers_here.partition_point(|marker| marker.arrival > put.arrival);
        let (later, earlier) = self.markers_here.split_at(later_count);
        let in_force = |marker: &&Header| self.rules.lasts_until(marker.arrival.sequence, sequence);
        if earlier.iter().take_while(in_force).any(|marker| self.rules.hides(marker, put)) {
            return put.arrival;
        }
        later.last().map_or(Moment::NEVER, |marker| marker.arrival)
    }

    /// When the first of the markers that hide `put` outlives the family's TTL.
    fn marker_expiry(&self, put: &Header) -> Moment {
        let markers = self.expiring_covers.iter().chain(&self.markers_here);
        let hiding = markers.filter(|marker| self.rules.hides(marker, put));
        let expiries = hiding.map(|marker| self.rules.expiry(marker.timestamp).max(marker.arrival));
        expiries.min().unwrap_or(Moment::NEVER)
    }

    /// The first moment in `start..end` at which `count` lives overlap, or else `end`.
    fn first_overlap(&self, start: Moment, end: Moment, count: u32) -> Moment {
        let (mut moment, mut overlap) = (start, 0);
        for &(at, is_start) in self.changes.iter().rev() {
            if at > moment {
                if overlap >= count || at >= end {
                    break;
                }
                moment = at;
            }
            overlap = if is_start { overlap + 1 } else { overlap - 1 };
        }
        if overlap >= count { moment.min(end) } else { end }
    }

    /// Lower timestamps mostly arrived earlier, so this mostly appends.
    #[inline]
    fn record(&mut self, at: Moment, is_start: bool) {
        let index = self.changes.partition_point(|(other, _)| *other >= at);
        self.changes.insert(index, (at, is_start));
    }
}
