//! Reads the rows of a range from a view, a batch at a time.

use std::sync::Arc;

use basaltdb_model::{KeyRange, RowBatch, Scan, Selection};
use bytes::Bytes;

use super::View;
use super::selector::{Qualifiers, RowSink, Selector};
use crate::file::Caching;
use crate::layers::Layers;
use crate::memstore::MemstoreCursor;
use crate::merge::{Inputs, RowMerge};
use crate::rewrite::Rewrite;
use crate::rules::Surroundings;
use crate::{Result, StoreError};

/// For one call of [`Scanner::next`], which ends at the first row boundary where any is met.
#[derive(Debug, Clone, Copy)]
pub struct ScanLimits {
    pub rows: usize,
    pub bytes: usize,
    /// Bounds the time spent on cells that are not returned. Every row counts at least one.
    pub cells_examined: usize,
}

pub struct Scanner {
    view: View,
    selection: Selection,
    is_reversed: bool,
    is_raw: bool,
    /// `None` if the scan covers no row.
    range: Option<KeyRange>,
    /// The last row read, or nothing.
    row: Vec<u8>,
    /// Opened by the first read.
    families: Option<Vec<FamilyScan>>,
    /// A call failed or was dropped, and rows may have gone with its output.
    is_broken: bool,
}

struct FamilyScan {
    name: Bytes,
    merge: RowMerge,
    selector: Selector,
}

impl Scanner {
    pub(super) fn new(view: View, scan: &Scan) -> Self {
        Self {
            selection: scan.selection.clone(),
            is_reversed: scan.reversed,
            is_raw: scan.raw,
            range: scan.range().and_then(|range| range.intersection(&view.layers.range)),
            row: Vec::new(),
            families: None,
            is_broken: false,
            view,
        }
    }

    /// Adds whole rows to `output`, perhaps none. Returns true once the scan has no more.
    /// After a call that failed or was dropped, every call fails.
    pub async fn next(&mut self, output: &mut RowBatch, limits: ScanLimits) -> Result<bool> {
        if std::mem::replace(&mut self.is_broken, true) {
            return Err(StoreError::Refused("an earlier read broke off this scan".into()));
        }
        let mut families = match self.families.take() {
            Some(families) => families,
            None => self.open().await?,
        };
        let rows_end = output.row_count().saturating_add(limits.rows);
        let bytes_end = output.byte_count().saturating_add(limits.bytes.max(1));
        let mut examined = 0;
        let is_exhausted = loop {
            let rows = families.iter().filter_map(|family| family.merge.next_row());
            let Some(row) = (if self.is_reversed { rows.max() } else { rows.min() }) else {
                break true;
            };
            if output.row_count() >= rows_end
                || output.byte_count() >= bytes_end
                || examined >= limits.cells_examined.max(1)
            {
                break false;
            }
            row.clone_into(&mut self.row);
            examined += self.read_row(&mut families, output).await?.max(1);
        };
        (self.families, self.is_broken) = (Some(families), false);
        Ok(is_exhausted)
    }

    async fn read_row(&self, families: &mut [FamilyScan], output: &mut RowBatch) -> Result<usize> {
        let (row, row_start, mut examined) = (&self.row[..], output.byte_count(), 0);
        for FamilyScan { name, merge, selector } in families {
            merge.enter_row(row);
            let mut sink = RowSink { output, row_start, row, family: name };
            examined += if self.is_raw {
                selector.read_raw(&mut merge.cells, &mut sink).await?
            } else {
                let qualifiers = Qualifiers::of(self.selection.columns.get(name));
                selector.read(&mut merge.cells, row, qualifiers, &mut sink).await?
            };
            merge.leave_row(row).await?;
        }
        output.end_row();
        Ok(examined)
    }

    fn unread_range(&self) -> Option<KeyRange> {
        let mut range = self.range.clone()?;
        match &self.row[..] {
            [] => {}
            row if self.is_reversed => range.end = Bytes::copy_from_slice(row),
            row => range.start = [row, &[0]].concat().into(),
        }
        range.ends_after(&range.start).then_some(range)
    }

    fn selected_families(&self) -> Vec<usize> {
        let families = &self.view.layers.families.list;
        let is_selected =
            |&index: &usize| self.view.selects(&self.selection, &families[index].name);
        (0..families.len()).filter(is_selected).collect()
    }

    async fn open(&self) -> Result<Vec<FamilyScan>> {
        let Some(range) = self.unread_range() else { return Ok(Vec::new()) };
        let View { layers, applied, .. } = &self.view;
        let Selection { time_range, versions, .. } = self.selection;
        let mut families = Vec::new();
        for family in self.selected_families() {
            let files = layers.files[family].iter().filter(|file| file.bears_on(time_range));
            let (files, memstores) = (&files.cloned().collect::<Vec<_>>(), &layers.memstores);
            let inputs = Inputs { family, files, memstores, sequence: applied.sequence };
            let mut merge = RowMerge::new(&inputs, &range, self.is_reversed, Caching::Fill);
            if let Some(overlay) = self.view.pending()? {
                merge.add_memstore(MemstoreCursor::new(overlay, family, u64::MAX), &range);
            }
            merge.start().await?;
            let name = layers.families.list[family].name.clone();
            let selector = self.view.selector(family, time_range, versions);
            families.push(FamilyScan { name, merge, selector });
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
            for family in self.selected_families() {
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
