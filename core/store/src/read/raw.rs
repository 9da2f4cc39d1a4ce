//! Gives whatever is stored in one row of one family. Markers do not count as versions.

use std::collections::VecDeque;

use basaltdb_filter::Next;
use basaltdb_model::{CellKind, TimeRange, Timestamp};

use super::sink::Sink;
use crate::Result;
use crate::cell::{Header, StoredCell};
use crate::merge::CellMerge;

pub(super) struct RawSelector {
    time_range: TimeRange,
    versions: u32,
    /// Held back, because HBase sorts them among the cells of the empty qualifier.
    family_markers: VecDeque<Header>,
    qualifier: Vec<u8>,
    /// The last cell seen in the column `qualifier`.
    previous: Option<(Timestamp, CellKind)>,
    taken: u32,
}

impl RawSelector {
    pub fn new(time_range: TimeRange, versions: u32) -> Self {
        let (family_markers, qualifier) = Default::default();
        Self { time_range, versions, family_markers, qualifier, previous: None, taken: 0 }
    }

    pub fn start_row(&mut self) {
        self.family_markers.clear();
        (self.previous, self.taken) = (None, 0);
    }

    /// Returns false if the sink made it pause.
    pub async fn read(&mut self, cells: &mut CellMerge, sink: &mut impl Sink) -> Result<bool> {
        while let Some(cell) = cells.peek() {
            if self.consider(&cell, sink)? == Next::Family {
                return Ok(true);
            }
            if !cells.try_next() {
                cells.next().await?;
            }
            if sink.count() {
                return Ok(false);
            }
        }
        for marker in self.family_markers.drain(..) {
            sink.push(&family_marker(&marker))?;
        }
        Ok(true)
    }

    fn consider(&mut self, cell: &StoredCell<'_>, sink: &mut impl Sink) -> Result<Next> {
        let header = cell.header;
        if self.qualifier != cell.qualifier {
            cell.qualifier.clone_into(&mut self.qualifier);
            (self.previous, self.taken) = (None, 0);
        }
        let key = (header.timestamp, header.kind);
        if self.previous.replace(key) == Some(key) || !self.time_range.contains(header.timestamp) {
            return Ok(Next::Cell);
        }
        if header.kind.covers_family() {
            self.family_markers.push_back(*header);
            return Ok(Next::Cell);
        }
        self.taken = self.taken.saturating_add((!header.is_marker()).into());

        let is_due =
            |marker: &mut Header| !cell.qualifier.is_empty() || marker.rank() > header.rank();
        while let Some(marker) = self.family_markers.pop_front_if(is_due) {
            sink.push(&family_marker(&marker))?;
        }
        if self.taken > self.versions {
            // As in HBase, the column ends at the first put too many, and so do its markers.
            self.family_markers.clear();
            return Ok(Next::Cell);
        }
        sink.push(cell)
    }
}

fn family_marker(header: &Header) -> StoredCell<'_> {
    StoredCell { header, qualifier: &[], value: &[] }
}
