//! Picks a read's cells out of one row of one family, and steers the merge past the others.

use std::collections::BTreeSet;
use std::ops::Bound;

use basaltdb_filter::Next;
use basaltdb_model::{TimeRange, Timestamp};
use bytes::Bytes;
use smallvec::SmallVec;

use super::sink::Sink;
use crate::Result;
use crate::cell::{Column, Edge, StoredCell};
use crate::families::Family;
use crate::merge::CellMerge;
use crate::rules::{Fate, History, Moment};

#[derive(Clone, Copy)]
pub(super) enum Qualifiers<'a> {
    All,
    One(&'a [u8]),
    Several(&'a BTreeSet<Bytes>),
}

impl<'a> Qualifiers<'a> {
    pub fn of(selected: Option<&'a BTreeSet<Bytes>>) -> Self {
        match selected.map(|set| (set, set.first())) {
            None | Some((_, None)) => Self::All,
            Some((set, Some(only))) if set.len() == 1 => Self::One(only),
            Some((set, _)) => Self::Several(set),
        }
    }

    /// Where the first wanted column from `qualifier` on may begin.
    #[inline]
    fn next(self, qualifier: &'a [u8], is_included: bool) -> Option<Edge<'a>> {
        let wanted = match self {
            Self::All if is_included => qualifier,
            Self::All => return Some(Edge::after(Column::named(qualifier))),
            Self::One(only) if only > qualifier || (is_included && only == qualifier) => only,
            Self::One(_) => return None,
            Self::Several(set) => {
                let bound = if is_included { Bound::Included } else { Bound::Excluded };
                set.range::<[u8], _>((bound(qualifier), Bound::Unbounded)).next()?
            }
        };
        Some(Edge::before(Column::named(wanted)))
    }
}

enum Step {
    NextCell,
    SkipFamilyMarkers,
    /// No cell of the column above this timestamp is wanted.
    SkipVersions(Timestamp),
    Finish,
    /// To the first wanted column from the selector's qualifier on, with or without that one.
    Seek {
        is_included: bool,
    },
}

const NEXT_COLUMN: Step = Step::Seek { is_included: false };

pub(super) struct Selector {
    time_range: TimeRange,
    versions: u32,
    history: History,
    /// Whether no put bears on the fate of an older one, so that it need not be seen.
    keeps_all_versions: bool,
    qualifier: SmallVec<[u8; 32]>,
    /// The versions taken from the column `qualifier`, once the selector is in it.
    taken: Option<u32>,
}

impl Selector {
    pub fn new(family: &Family, now: Moment, time_range: TimeRange, versions: u32) -> Self {
        let history = History::new(family.rules, &family.eras, now, Some(time_range.end));
        let rules = &family.rules;
        let keeps_all_versions = rules.versions >= i32::MAX as u32
            && (rules.min_versions == 0 || rules.ttl_ms.is_none())
            && family.eras.is_empty();
        Self {
            time_range,
            versions,
            history,
            keeps_all_versions,
            qualifier: SmallVec::new(),
            taken: None,
        }
    }

    #[inline]
    pub fn start_row(&mut self) {
        self.history.start_row();
        self.taken = None;
    }

    /// Returns false if the sink made it pause. The next call then goes on from there.
    pub async fn read(
        &mut self,
        cells: &mut CellMerge,
        row: &[u8],
        qualifiers: Qualifiers<'_>,
        sink: &mut impl Sink,
    ) -> Result<bool> {
        while let Some(cell) = cells.peek() {
            let step = self.consider(&cell, qualifiers, sink)?;
            let should_pause = sink.count();
            let edge = match step {
                Step::SkipVersions(timestamp) if self.keeps_all_versions => {
                    let column = Column::named(&self.qualifier);
                    cells.skip_puts(row, column, timestamp).await?;
                    None
                }
                Step::NextCell | Step::SkipVersions(_) => {
                    if !cells.try_next() {
                        cells.next().await?;
                    }
                    None
                }
                Step::SkipFamilyMarkers => Some(Edge::after(Column::FAMILY_MARKERS)),
                Step::Finish => break,
                Step::Seek { is_included } => {
                    self.taken = None;
                    let Some(edge) = qualifiers.next(&self.qualifier, is_included) else { break };
                    Some(edge)
                }
            };
            if let Some(edge) = edge.filter(|&edge| !cells.try_seek(edge)) {
                cells.seek(row, edge).await?;
            }
            if should_pause {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Returns whether `qualifier` begins a column.
    #[inline]
    fn enter(&mut self, qualifier: &[u8]) -> bool {
        let is_new = self.taken.is_none() || self.qualifier[..] != *qualifier;
        if is_new {
            self.qualifier.clear();
            self.qualifier.extend_from_slice(qualifier);
            self.taken = Some(0);
        }
        is_new
    }

    /// Counts a version, and returns how many the column has then given.
    #[inline]
    fn take(&mut self) -> u32 {
        *self.taken.insert(self.taken.unwrap_or(0).saturating_add(1))
    }

    #[inline]
    fn consider(
        &mut self,
        cell: &StoredCell<'_>,
        qualifiers: Qualifiers<'_>,
        sink: &mut impl Sink,
    ) -> Result<Step> {
        let StoredCell { header, qualifier, .. } = *cell;
        if header.kind.covers_family() {
            let goes_on = self.history.add_family_marker(header);
            return Ok(if goes_on { Step::NextCell } else { Step::SkipFamilyMarkers });
        }
        if self.enter(qualifier) {
            if !matches!(qualifiers, Qualifiers::All)
                && qualifiers.next(qualifier, true).is_none_or(|edge| edge.is_past(cell.column()))
            {
                return Ok(Step::Seek { is_included: true });
            }
            self.history.start_column();
        }
        if header.timestamp < self.time_range.start || !self.history.descend_to(header.timestamp) {
            return Ok(NEXT_COLUMN);
        }
        if header.is_marker() {
            self.history.add_marker(header);
        } else if self.history.judge(header) == Fate::Visible {
            if header.timestamp >= self.time_range.end {
                return Ok(Step::SkipVersions(self.time_range.end - 1));
            }
            return Ok(match sink.push(cell)? {
                Next::Cell if self.take() < self.versions => Step::NextCell,
                Next::Cell | Next::Column => NEXT_COLUMN,
                Next::Version(timestamp) => Step::SkipVersions(timestamp),
                Next::ColumnFrom(qualifier) => {
                    self.qualifier = qualifier[..].into();
                    Step::Seek { is_included: true }
                }
                Next::Family => Step::Finish,
            });
        }
        Ok(Step::NextCell)
    }
}
