//! A reader's place in a sorted file.
//!
//! Moves within a block are plain calls named `try_`. Where one returns false, the caller awaits
//! the move of the same name, which may read the disk.

use std::sync::Arc;

use basaltdb_model::Timestamp;
use smallvec::SmallVec;

use super::SortedFile;
use super::block::Block;
use super::bloom::column_hash;
use crate::Result;
use crate::cell::{Column, Edge, Record, StoredCell};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Caching {
    Fill,
    /// For a rewrite, which reads each block once and should not evict what clients use.
    Bypass,
}

struct Level {
    block: Arc<Block>,
    offset: u64,
    cell: usize,
}

pub(crate) struct FileCursor {
    file: Arc<SortedFile>,
    caching: Caching,
    /// From the root down. It ends in a data block whenever `row` is set.
    path: SmallVec<[Level; 4]>,
    /// The index of the current row in the data block, and of the cell that ends it there.
    row: Option<usize>,
    row_end: usize,
    /// `None` once the row's cells are used up.
    record: Option<Record>,
}

impl FileCursor {
    #[inline]
    pub fn new(file: &Arc<SortedFile>, caching: Caching) -> Self {
        let mut path = SmallVec::new();
        if let Ok(root) = &file.root {
            path.push(Level { block: root.clone(), offset: file.summary.root.offset, cell: 0 });
        }
        Self { file: file.clone(), caching, path, row: None, row_end: 0, record: None }
    }

    #[inline]
    fn data(&self) -> &Level {
        &self.path[self.path.len() - 1]
    }

    #[inline]
    pub fn row(&self) -> Option<&[u8]> {
        self.row.map(|row| self.data().block.key(row))
    }

    #[inline]
    pub fn record(&self) -> Option<&Record> {
        self.record.as_ref()
    }

    #[inline]
    pub fn cell(&self) -> Option<StoredCell<'_>> {
        self.record.as_ref().map(|record| record.cell(self.data().block.bytes()))
    }

    /// Moves to a cell of the data block, or to the end of the file if there is no such row.
    #[inline]
    fn enter_row(&mut self, row: usize, cell: usize) {
        let block = &self.data().block;
        let (exists, row_end) = (row < block.row_count, block.first_cell(row + 1));
        (self.row, self.row_end) = (exists.then_some(row), row_end);
        self.enter_cell(cell);
    }

    #[inline]
    fn enter_cell(&mut self, cell: usize) {
        let data = self.path.last_mut().expect("the path has a root");
        data.cell = cell;
        self.record = (cell < self.row_end).then(|| data.block.record(cell));
    }

    #[inline]
    fn try_enter_cell(&mut self, cell: usize) -> bool {
        let block = &self.data().block;
        let is_elsewhere = cell == block.cell_count && block.row_continues;
        if !is_elsewhere {
            self.enter_cell(cell);
        }
        !is_elsewhere
    }

    /// Extends the path below `depth` to the child that the level is on.
    async fn load_child(&mut self, depth: usize) -> Result<()> {
        let extent = self.file.child(&self.path[depth].block, self.path[depth].cell)?;
        if self.path.get(depth + 1).is_none_or(|level| level.offset != extent.offset) {
            self.path.truncate(depth + 1);
            let block = match self.file.cached_block(extent) {
                Some(block) => block,
                None => Box::pin(self.file.load_block(extent, self.caching)).await?,
            };
            self.path.push(Level { block, offset: extent.offset, cell: 0 });
        }
        Ok(())
    }

    /// Follows `search` from the root, to the last block if it points past them all. Returns
    /// false, with no row, if a filter on the way rules out `hash`.
    async fn descend(
        &mut self,
        search: impl Fn(&Block) -> (usize, usize),
        hash: Option<u64>,
    ) -> Result<bool> {
        (self.row, self.record) = (None, None);
        self.file.require_readable()?;
        for depth in 0..self.file.summary.height.into() {
            let level = &mut self.path[depth];
            if hash.is_some_and(|hash| !level.block.may_contain(hash)) {
                return Ok(false);
            }
            level.cell = search(&level.block).1.min(level.block.cell_count - 1);
            self.load_child(depth).await?;
        }
        let (row, cell) = search(&self.data().block);
        self.enter_row(row, cell);
        Ok(true)
    }

    /// Moves to the first row of the next data block, or to the last row of the one before.
    async fn step_block(&mut self, is_forward: bool) -> Result<()> {
        (self.row, self.record) = (None, None);
        let height = usize::from(self.file.summary.height);
        let can_step = |level: &Level| match is_forward {
            true => level.cell + 1 < level.block.cell_count,
            false => level.cell > 0,
        };
        let Some(top) = self.path[..height].iter().rposition(can_step) else { return Ok(()) };
        let level = &mut self.path[top];
        level.cell = if is_forward { level.cell + 1 } else { level.cell - 1 };
        for depth in top..height {
            self.load_child(depth).await?;
            let child = &mut self.path[depth + 1];
            child.cell = if is_forward { 0 } else { child.block.cell_count - 1 };
        }
        let row = if is_forward { 0 } else { self.data().block.row_count - 1 };
        self.enter_row(row, self.data().block.first_cell(row));
        Ok(())
    }

    /// Moves into the row `key` for a read of it alone, and of `only_qualifier` alone if that is
    /// given. Returns false if the file has nothing for that read.
    pub async fn find_row(
        &mut self,
        (key, row_hash): (&[u8], u64),
        only_qualifier: Option<&[u8]>,
    ) -> Result<bool> {
        let summary = &self.file.summary;
        let column = only_qualifier.filter(|_| !summary.has_family_markers);
        let hash = match column {
            Some(qualifier) if summary.filters_columns => column_hash(row_hash, qualifier),
            _ => row_hash,
        };
        let edge =
            column.map_or(Edge::ROW_START, |qualifier| Edge::before(Column::named(qualifier)));
        self.descend(|block| block.search(key, edge), Some(hash)).await?;
        Ok(self.row() == Some(key))
    }

    pub async fn seek_row(&mut self, key: &[u8]) -> Result<()> {
        self.descend(|block| block.search(key, Edge::ROW_START), None).await.map(drop)
    }

    /// Moves to the start of the last row before `end`, where an empty `end` is open.
    pub async fn seek_row_before(&mut self, end: &[u8]) -> Result<()> {
        if self.row.is_none_or(|row| row == 0) || self.row() != Some(end) {
            let search = |block: &Block| match end {
                [] => (block.row_count, block.cell_count),
                _ => block.search(end, Edge::ROW_START),
            };
            self.descend(search, None).await?;
        }
        match self.row.unwrap_or(self.data().block.row_count).checked_sub(1) {
            Some(row) => self.enter_row(row, self.data().block.first_cell(row)),
            None => self.step_block(false).await?,
        }
        // A block's first row may have begun in an earlier one.
        if self.row == Some(0) {
            let block = self.data().block.clone();
            self.seek_row(block.key(0)).await?;
        }
        Ok(())
    }

    #[inline]
    pub fn try_next_row(&mut self) -> bool {
        let is_here = self.row_end < self.data().block.cell_count;
        if is_here && let Some(row) = self.row {
            self.enter_row(row + 1, self.row_end);
        }
        is_here
    }

    pub async fn next_row(&mut self) -> Result<()> {
        let block = &self.data().block;
        if !block.row_continues {
            return self.step_block(true).await;
        }
        let successor = [block.key(block.row_count - 1), &[0]].concat();
        self.seek_row(&successor).await
    }

    #[inline]
    pub fn try_next_cell(&mut self) -> bool {
        self.try_enter_cell(self.data().cell + 1)
    }

    pub async fn next_cell(&mut self) -> Result<()> {
        self.step_block(true).await
    }

    /// Moves forward to `edge`, which must be past the current cell.
    #[inline]
    pub fn try_seek_column(&mut self, edge: Edge<'_>) -> bool {
        let Level { block, cell, .. } = self.data();
        let mut cell = cell + 1;
        if cell < self.row_end && edge.is_past(block.column(cell)) {
            cell = block.search_cells(cell + 1..self.row_end, edge);
        }
        self.try_enter_cell(cell)
    }

    pub fn has_markers_above(&self, timestamp: Timestamp) -> bool {
        self.file.summary.marker_timestamp > Some(timestamp)
    }

    /// Moves past the versions of the current `column` above `timestamp`. It may end on the next row.
    pub async fn seek_version(
        &mut self,
        key: &[u8],
        column: Column<'_>,
        timestamp: Timestamp,
    ) -> Result<()> {
        let Level { block, cell, .. } = self.data();
        if !self.try_enter_cell(block.search_versions(*cell..self.row_end, column, timestamp)) {
            let search = |block: &Block| {
                block.search_in_row(key, |cells| block.search_versions(cells, column, timestamp))
            };
            self.descend(search, None).await?;
        }
        Ok(())
    }

    /// If `key` has no more cells this ends on the next row, where [`Self::row`] shows it.
    pub async fn seek_column(&mut self, key: &[u8], edge: Edge<'_>) -> Result<()> {
        self.descend(|block| block.search(key, edge), None).await.map(drop)
    }
}
