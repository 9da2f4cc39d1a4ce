//! Picks a read's cells out of one row of one family, and steers the merge past the others.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Bound;

use basaltdb_model::limits::ROW_BYTES_MAX;
use basaltdb_model::{Cell, RowBatch, TimeRange};
use bytes::Bytes;
use smallvec::SmallVec;

use crate::cell::{Column, Edge, Header, StoredCell};
use crate::families::Family;
use crate::merge::CellMerge;
use crate::rules::{Fate, History, Moment};
use crate::{Result, StoreError};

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

/// Where the selected cells go.
pub(super) trait Sink: Send {
    fn push(&mut self, cell: &StoredCell<'_>) -> Result<()>;
}

pub(super) struct RowSink<'a> {
    pub output: &'a mut RowBatch,
    /// The bytes in `output` before this row.
    pub row_start: usize,
    pub row: &'a [u8],
    pub family: &'a [u8],
}

impl Sink for RowSink<'_> {
    #[inline]
    fn push(&mut self, cell: &StoredCell<'_>) -> Result<()> {
        let (Self { row, family, .. }, Header { timestamp, kind, .. }) = (&*self, *cell.header);
        let cell =
            Cell { row, family, qualifier: cell.qualifier, timestamp, kind, value: cell.value };
        if self.output.byte_count() - self.row_start + cell.encoded_length() > ROW_BYTES_MAX {
            return Err(StoreError::RowTooLarge { row: Bytes::copy_from_slice(row) });
        }
        self.output.push(&cell);
        Ok(())
    }
}

enum Step {
    NextCell,
    SkipFamilyMarkers,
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
    qualifier: SmallVec<[u8; 32]>,
    /// The versions taken from the column `qualifier`, once the selector is in it.
    taken: Option<u32>,
}

impl Selector {
    pub fn new(family: &Family, now: Moment, time_range: TimeRange, versions: u32) -> Self {
        let history = History::new(family.rules, &family.eras, now, Some(time_range.end));
        Self { time_range, versions, history, qualifier: SmallVec::new(), taken: None }
    }

    /// Returns the number of cells examined.
    pub async fn read(
        &mut self,
        cells: &mut CellMerge,
        row: &[u8],
        qualifiers: Qualifiers<'_>,
        sink: &mut impl Sink,
    ) -> Result<usize> {
        self.history.start_row();
        self.taken = None;
        let mut examined = 0;
        while let Some(cell) = cells.peek() {
            examined += 1;
            let edge = match self.consider(&cell, qualifiers, sink)? {
                Step::NextCell => {
                    if !cells.try_next() {
                        cells.next().await?;
                    }
                    continue;
                }
                Step::SkipFamilyMarkers => Edge::after(Column::FAMILY_MARKERS),
                Step::Seek { is_included } => {
                    self.taken = None;
                    let Some(edge) = qualifiers.next(&self.qualifier, is_included) else { break };
                    edge
                }
            };
            if !cells.try_seek(edge) {
                cells.seek(row, edge).await?;
            }
        }
        Ok(examined)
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
        } else if self.history.judge(header) == Fate::Visible
            && header.timestamp < self.time_range.end
        {
            sink.push(cell)?;
            if self.take() >= self.versions {
                return Ok(NEXT_COLUMN);
            }
        }
        Ok(Step::NextCell)
    }

    /// Like [`Self::read`], but gives whatever is stored. Markers do not count as versions.
    pub async fn read_raw(&mut self, cells: &mut CellMerge, sink: &mut impl Sink) -> Result<usize> {
        // HBase sorts family markers among the cells of the empty qualifier.
        let mut family_markers = VecDeque::new();
        let (mut previous, mut examined) = (None, 0);
        self.taken = None;
        while let Some(cell) = cells.peek() {
            examined += 1;
            let header = *cell.header;
            let key = Some((header.timestamp, header.kind));
            let is_new_column = self.enter(cell.qualifier);
            let is_repeat = std::mem::replace(&mut previous, key) == key && !is_new_column;
            let is_wanted = !is_repeat && self.time_range.contains(header.timestamp);
            if is_wanted && header.kind.covers_family() {
                family_markers.push_back(header);
            } else if is_wanted && (header.is_marker() || self.take() <= self.versions) {
                let is_due = |marker: &mut Header| {
                    !cell.qualifier.is_empty() || marker.rank() > header.rank()
                };
                while let Some(marker) = family_markers.pop_front_if(is_due) {
                    sink.push(&family_marker(&marker))?;
                }
                sink.push(&cell)?;
            }
            if !cells.try_next() {
                cells.next().await?;
            }
        }
        family_markers.iter().try_for_each(|marker| sink.push(&family_marker(marker)))?;
        Ok(examined)
    }
}

fn family_marker(header: &Header) -> StoredCell<'_> {
    StoredCell { header, qualifier: &[], value: &[] }
}
