//! Reads the rows of a range from a view, a batch at a time.

use std::sync::Arc;

use basaltdb_filter::{Leap, RowOrder, Sieve};
use basaltdb_model::{KeyRange, Row, RowBatch, Scan, Selection};
use bytes::Bytes;

use super::View;
use super::raw::RawSelector;
use super::selector::{Qualifiers, Selector};
use super::sink::{Budget, RowSink};
use super::view::versions_to_offer;
use crate::file::Caching;
use crate::layers::Layers;
use crate::memstore::MemstoreCursor;
use crate::merge::{Inputs, RowMerge};
use crate::rewrite::Rewrite;
use crate::rules::Surroundings;
use crate::{Result, StoreError};

/// A seek among rows takes about as long as examining this many cells.
const LEAP_CELL_COUNT: usize = 16;

/// For one call of [`Scanner::next_cells`]. It ends at the first row boundary where any is met, or
/// within a row once it has gone twice as far.
#[derive(Debug, Clone, Copy)]
pub struct ScanLimits {
    pub rows: usize,
    pub bytes: usize,
    /// Bounds the time spent on cells that are not returned. Every row counts at least one.
    pub cells_examined: usize,
}

/// Where a call left a scanner.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    BetweenRows,
    /// The output's open row goes on. The next call needs it back, with at least its last cell.
    WithinRow,
    RegionDone,
    /// The filter can pass no row of a later region either.
    ScanDone,
}

pub struct Scanner {
    view: View,
    selection: Selection,
    is_reversed: bool,
    is_raw: bool,
    /// `None` if the scan covers no row.
    range: Option<KeyRange>,
    /// The last row begun, or nothing.
    row: Vec<u8>,
    row_count: u64,
    /// `None` between rows.
    place: Option<Place>,
    /// In the order of reading. The first read opens them.
    families: Option<Vec<FamilyScan>>,
    sieve: Option<Box<Sieve>>,
    /// If `row` had to be begun again, the last cell that was output before.
    last_output: Row,
    /// A call failed or was dropped, and rows may have gone with its output.
    is_broken: bool,
}

/// A place in a row.
#[derive(Default)]
struct Place {
    family: usize,
    has_begun_family: bool,
}

struct FamilyScan {
    name: Bytes,
    is_essential: bool,
    merge: RowMerge,
    selector: Selector,
    /// Takes the place of `selector` in a raw scan.
    raw: Option<Box<RawSelector>>,
}

impl Scanner {
    pub(super) fn new(view: View, scan: &Scan) -> Self {
        Self {
            selection: scan.selection.clone(),
            is_reversed: scan.reversed,
            is_raw: scan.raw,
            range: scan.range().and_then(|range| range.intersection(&view.layers.range)),
            row: Vec::new(),
            row_count: 0,
            place: None,
            families: None,
            sieve: None,
            last_output: Row::default(),
            is_broken: false,
            view,
        }
    }

    /// The key of the last row begun, or nothing.
    pub fn row(&self) -> &[u8] {
        &self.row
    }

    /// The rows read to their end, whether or not they gave any cells.
    pub fn row_count(&self) -> u64 {
        self.row_count
    }

    /// The sieve, if the scan needs one. It is made on first use.
    pub fn sieve(&mut self) -> Result<Option<&mut Sieve>> {
        if self.sieve.is_none() {
            let order = RowOrder { is_reversed: self.is_reversed, is_bytewise: true };
            self.sieve = Sieve::new(&self.selection, order).map_err(StoreError::Filter)?;
        }
        Ok(self.sieve.as_deref_mut())
    }

    /// Adds whole rows to `output`, perhaps none. Returns true once the scan has no more.
    pub async fn next(&mut self, output: &mut RowBatch, mut limits: ScanLimits) -> Result<bool> {
        loop {
            match self.next_cells(output, limits).await? {
                Progress::WithinRow => limits.rows = 0,
                progress => return Ok(progress != Progress::BetweenRows),
            }
        }
    }

    /// Adds rows to `output`, perhaps none. After a call that failed or was dropped, all fail.
    pub async fn next_cells(
        &mut self,
        output: &mut RowBatch,
        limits: ScanLimits,
    ) -> Result<Progress> {
        if std::mem::replace(&mut self.is_broken, true) {
            return Err(StoreError::Refused("an earlier read broke off this scan".into()));
        }
        let mut families = match self.families.take() {
            Some(families) => families,
            None => self.open(output).await?,
        };
        let progress = self.read(&mut families, output, limits).await?;
        (self.families, self.is_broken) = (Some(families), false);
        Ok(progress)
    }

    fn sieve_work(&self) -> usize {
        self.sieve.as_ref().map_or(0, |sieve| sieve.work())
    }

    async fn read(
        &mut self,
        families: &mut [FamilyScan],
        output: &mut RowBatch,
        limits: ScanLimits,
    ) -> Result<Progress> {
        let (work, bytes) = (limits.cells_examined.max(1), limits.bytes.max(1));
        let rows_end = output.row_count().saturating_add(limits.rows);
        let work_end = self.sieve_work().saturating_add(work);
        let bytes_end = output.byte_count().saturating_add(bytes);
        let mut budget = Budget {
            examined: 0,
            work_end: work_end.saturating_add(work),
            bytes_end: bytes_end.saturating_add(bytes),
        };
        loop {
            if self.place.is_some() && !self.read_row(families, output, &mut budget).await? {
                return Ok(Progress::WithinRow);
            }
            if let Some(sieve) = self.sieve.as_ref().filter(|sieve| sieve.is_done()) {
                return Ok(if sieve.ends_scan() {
                    Progress::ScanDone
                } else {
                    Progress::RegionDone
                });
            }
            let rows = families.iter().filter_map(|family| family.merge.next_row());
            let Some(row) = (if self.is_reversed { rows.max() } else { rows.min() }) else {
                return Ok(Progress::RegionDone);
            };
            if output.row_count() >= rows_end
                || output.byte_count() >= bytes_end
                || budget.examined + self.sieve_work() >= work_end
            {
                return Ok(Progress::BetweenRows);
            }
            row.clone_into(&mut self.row);
            match self.sieve.as_mut().map_or(Leap::Stay, |sieve| sieve.leap(row)) {
                Leap::Stay => self.place = Some(Place::default()),
                Leap::To(key) => {
                    budget.examined += LEAP_CELL_COUNT;
                    for family in &mut *families {
                        family.merge.leap(&key).await?;
                    }
                }
                Leap::End => return Ok(Progress::ScanDone),
            }
        }
    }

    /// Goes on from `place`. Returns false if it paused within the row.
    async fn read_row(
        &mut self,
        families: &mut [FamilyScan],
        output: &mut RowBatch,
        budget: &mut Budget,
    ) -> Result<bool> {
        let (row, place) = (&self.row[..], self.place.get_or_insert_default());
        let examined_before = budget.examined;
        while let Some(FamilyScan { name, is_essential, merge, selector, raw }) =
            families.get_mut(place.family)
        {
            let mut sieve = self.sieve.as_deref_mut();
            let mut is_wanted = true;
            if !std::mem::replace(&mut place.has_begun_family, true) {
                merge.enter_row(row);
                raw.as_mut().map_or_else(|| selector.start_row(), |raw| raw.start_row());
                is_wanted = sieve.as_mut().is_none_or(|sieve| sieve.start_family(*is_essential));
            }
            let last_output = self.last_output.cells().next();
            let mut sink = RowSink { output, row, family: name, sieve, budget, last_output };
            let is_finished = match raw {
                _ if !is_wanted => true,
                Some(raw) => raw.read(&mut merge.cells, &mut sink).await?,
                None => {
                    let qualifiers = Qualifiers::of(self.selection.columns.get(name));
                    selector.read(&mut merge.cells, row, qualifiers, &mut sink).await?
                }
            };
            // A sieve that is done could not begin the row again, so the row is finished now.
            if !is_finished && self.sieve.as_ref().is_none_or(|sieve| !sieve.is_done()) {
                return Ok(false);
            }
            merge.leave_row(row).await?;
            *place = Place { family: place.family + 1, has_begun_family: false };
        }
        if let Some(sieve) = &mut self.sieve {
            sieve.end_row(|cell| output.push(cell));
        }
        output.end_row();
        if !self.last_output.is_empty() {
            self.last_output = Row::default();
        }
        (self.place, self.row_count) = (None, self.row_count + 1);
        budget.examined = budget.examined.max(examined_before + 1);
        Ok(true)
    }

    /// With the row that is under way, if one is.
    fn unread_range(&self) -> Option<KeyRange> {
        let mut range = self.range.clone()?;
        let past_row = if self.place.is_some() == self.is_reversed { &[0][..] } else { &[] };
        match &self.row[..] {
            [] => {}
            row if self.is_reversed => range.end = [row, past_row].concat().into(),
            row => range.start = [row, past_row].concat().into(),
        }
        range.ends_after(&range.start).then_some(range)
    }

    async fn open(&mut self, output: &RowBatch) -> Result<Vec<FamilyScan>> {
        self.sieve()?;
        if let Some(place) = &mut self.place {
            (*place, self.last_output) =
                (Place::default(), output.open_cells().last().into_iter().collect());
            self.sieve.iter_mut().for_each(|sieve| sieve.forget_row());
        }
        let Some(range) = self.unread_range() else { return Ok(Vec::new()) };
        let View { layers, applied, .. } = &self.view;
        let versions = versions_to_offer(&self.selection);
        let mut families = Vec::new();
        for (family, is_essential) in
            self.view.selected_families(&self.selection, self.sieve.as_deref())
        {
            let name = layers.families.list[family].name.clone();
            let time_range = self.selection.time_range_of(&name);
            let files = layers.files[family].iter().filter(|file| file.bears_on(time_range));
            let (files, memstores) = (&files.cloned().collect::<Vec<_>>(), &layers.memstores);
            let inputs = Inputs { family, files, memstores, sequence: applied.sequence };
            let mut merge = RowMerge::new(&inputs, &range, self.is_reversed, Caching::Fill);
            if let Some(overlay) = self.view.pending()? {
                merge.add_memstore(MemstoreCursor::new(overlay, family, u64::MAX), &range);
            }
            merge.start().await?;
            let selector = self.view.selector(family, time_range, versions);
            let raw = self.is_raw.then(|| Box::new(RawSelector::new(time_range, versions)));
            families.push(FamilyScan { name, is_essential, merge, selector, raw });
        }
        Ok(families)
    }

    /// The memory of the flushed memstores that this scanner keeps alive.
    pub fn pinned_bytes(&self) -> usize {
        let flushed = self.view.layers.memstores.iter().filter(|memstore| memstore.is_flushed());
        flushed.map(|memstore| memstore.allocated.bytes()).sum()
    }

    /// Lets go of all memstores, by writing what the scan has yet to read from them to files of
    /// its own. It costs as much as a flush. If it fails or is dropped, nothing has changed.
    pub async fn unpin(&mut self) -> Result<()> {
        let View { engine, layers, applied, progress, .. } = &self.view;
        let mut unpinned = Layers { memstores: Vec::new(), ..Layers::clone(layers) };
        if let Some(range) = self.unread_range() {
            for (family, _) in self.view.selected_families(&self.selection, None) {
                let inputs = Inputs {
                    family,
                    files: &[],
                    memstores: &layers.memstores,
                    sequence: applied.sequence,
                };
                let older = &layers.files[family];
                let surroundings = Surroundings::above(older, *applied, progress.moment.time);
                let rules = &layers.families.list[family];
                let rewrite = Rewrite::start(engine, rules, &inputs, &range, surroundings).await?;
                unpinned.files[family].extend(rewrite.finish().await?);
            }
        }
        (self.view.layers, self.families) = (Arc::new(unpinned), None);
        Ok(())
    }
}
