//! Merges one family's memstores and files into one stream: rows, and in each row its cells.
//!
//! There are few sources, so each step compares them all and keeps no heap. As in
//! [`FileCursor`], a `try_` move that returns false is completed by awaiting its namesake.

use std::cmp::Ordering;
use std::sync::Arc;

use basaltdb_model::{KeyRange, Timestamp};

use crate::Result;
use crate::cell::{Column, Edge, Record, StoredCell};
use crate::file::{Caching, FileCursor};
use crate::layers::Reference;
use crate::memstore::{Memstore, MemstoreCursor};

pub(crate) enum Cursor {
    Memstore(MemstoreCursor),
    File(FileCursor),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// At the start of a row that the merge has not reached.
    Waiting,
    InRow,
    /// It was in the merge's row, and a seek took it beyond.
    PastRow,
    Exhausted,
}

struct Source {
    cursor: Cursor,
    standing: Standing,
}

impl Source {
    #[inline]
    fn row(&self) -> Option<&[u8]> {
        match &self.cursor {
            Cursor::Memstore(cursor) => cursor.row(),
            Cursor::File(cursor) => cursor.row(),
        }
    }

    #[inline(always)]
    fn record(&self) -> Option<&Record> {
        match &self.cursor {
            _ if self.standing != Standing::InRow => None,
            Cursor::Memstore(cursor) => cursor.record(),
            Cursor::File(cursor) => cursor.record(),
        }
    }

    /// Only for a source that has a record.
    #[inline(always)]
    fn cell(&self) -> StoredCell<'_> {
        let cell = match &self.cursor {
            Cursor::Memstore(cursor) => cursor.cell(),
            Cursor::File(cursor) => cursor.cell(),
        };
        cell.expect("the source is on a cell")
    }

    #[inline(always)]
    fn is_behind(&self, edge: Edge<'_>) -> bool {
        self.record().is_some_and(|record| {
            let is_past = edge.is_past_key(record.column_key);
            is_past.unwrap_or_else(|| edge.is_past(self.cell().column()))
        })
    }

    async fn seek_row(&mut self, key: &[u8], is_reversed: bool) -> Result<()> {
        match (&mut self.cursor, is_reversed) {
            (Cursor::Memstore(cursor), false) => cursor.seek_row(key),
            (Cursor::Memstore(cursor), true) => cursor.seek_row_before(key),
            (Cursor::File(cursor), false) => cursor.seek_row(key).await?,
            (Cursor::File(cursor), true) => cursor.seek_row_before(key).await?,
        }
        Ok(())
    }

    #[inline]
    fn wait_within(&mut self, bounds: &KeyRange) {
        let has_row = self.row().is_some_and(|row| bounds.contains(row));
        self.standing = if has_row { Standing::Waiting } else { Standing::Exhausted };
    }
}

/// The cells of one row, in stored order.
#[derive(Default)]
pub(crate) struct CellMerge {
    sources: Vec<Source>,
    /// The source with the first cell.
    leader: Option<usize>,
}

impl CellMerge {
    #[inline]
    pub fn with_capacity(source_count: usize) -> Self {
        Self { sources: Vec::with_capacity(source_count), leader: None }
    }

    /// Adds a cursor that is in the row. [`Self::elect`] follows the last.
    #[inline]
    pub fn add(&mut self, cursor: Cursor) {
        self.sources.push(Source { cursor, standing: Standing::InRow });
    }

    #[inline]
    pub fn elect(&mut self) {
        let (mut leader, mut first): (_, Option<&Record>) = (None, None);
        for (index, source) in self.sources.iter().enumerate() {
            let Some(record) = source.record() else { continue };
            let comes_first = leader.zip(first).is_none_or(|(leader, first): (usize, _)| {
                let by_column = match record.column_key.cmp(&first.column_key) {
                    Ordering::Equal if !record.column_key.is_exact() => {
                        source.cell().qualifier.cmp(self.sources[leader].cell().qualifier)
                    }
                    ordering => ordering,
                };
                by_column.then_with(|| first.header.rank().cmp(&record.header.rank())).is_lt()
            });
            if comes_first {
                (leader, first) = (Some(index), Some(record));
            }
        }
        self.leader = leader;
    }

    #[inline]
    pub fn peek(&self) -> Option<StoredCell<'_>> {
        self.leader.map(|leader| self.sources[leader].cell())
    }

    #[inline]
    fn leader(&mut self) -> &mut Cursor {
        &mut self.sources[self.leader.expect("the merge is on a cell")].cursor
    }

    #[inline]
    pub fn try_next(&mut self) -> bool {
        match self.leader() {
            Cursor::Memstore(cursor) => cursor.next_cell(),
            Cursor::File(cursor) => {
                if !cursor.try_next_cell() {
                    return false;
                }
            }
        }
        self.elect();
        true
    }

    pub async fn next(&mut self) -> Result<()> {
        if let Cursor::File(cursor) = self.leader() {
            cursor.next_cell().await?;
        }
        self.elect();
        Ok(())
    }

    /// Moves past the current cell, which is above `timestamp` in `column`, and past as many more
    /// puts above it as is cheap. It passes over no marker.
    pub async fn skip_puts(
        &mut self,
        row: &[u8],
        column: Column<'_>,
        timestamp: Timestamp,
    ) -> Result<()> {
        let source = &mut self.sources[self.leader.expect("the merge is on a cell")];
        if let Cursor::File(cursor) = &mut source.cursor
            && !cursor.has_markers_above(timestamp)
        {
            cursor.seek_version(row, column, timestamp).await?;
            if cursor.row() != Some(row) {
                source.standing = Standing::PastRow;
            }
            self.elect();
        } else if !self.try_next() {
            self.next().await?;
        }
        Ok(())
    }

    #[inline]
    pub fn try_seek(&mut self, edge: Edge<'_>) -> bool {
        let mut is_done = true;
        for source in &mut self.sources {
            if source.is_behind(edge) {
                match &mut source.cursor {
                    Cursor::Memstore(cursor) => cursor.seek_column(edge),
                    Cursor::File(cursor) => is_done &= cursor.try_seek_column(edge),
                }
            }
        }
        self.elect();
        is_done
    }

    pub async fn seek(&mut self, row: &[u8], edge: Edge<'_>) -> Result<()> {
        for source in &mut self.sources {
            if source.is_behind(edge)
                && let Cursor::File(cursor) = &mut source.cursor
            {
                cursor.seek_column(row, edge).await?;
                if cursor.row() != Some(row) {
                    source.standing = Standing::PastRow;
                }
            }
        }
        self.elect();
        Ok(())
    }
}

/// The layers of one family that a merge reads.
pub(crate) struct Inputs<'a> {
    pub family: usize,
    pub files: &'a [Reference],
    pub memstores: &'a [Arc<Memstore>],
    /// Cells in the memstores above this are passed over.
    pub sequence: u64,
}

/// The rows of a range, forward or in reverse.
pub(crate) struct RowMerge {
    pub cells: CellMerge,
    /// For each source.
    bounds: Vec<KeyRange>,
    is_reversed: bool,
}

impl RowMerge {
    pub fn new(inputs: &Inputs<'_>, range: &KeyRange, is_reversed: bool, caching: Caching) -> Self {
        let mut merge = Self { cells: CellMerge::default(), bounds: Vec::new(), is_reversed };
        for Reference { file, bounds, .. } in inputs.files {
            if let Some(bounds) = bounds.intersection(range)
                && file.summary.overlaps(&bounds)
            {
                merge.cells.add(Cursor::File(FileCursor::new(file, caching)));
                merge.bounds.push(bounds);
            }
        }
        for memstore in inputs.memstores {
            merge
                .add_memstore(MemstoreCursor::new(memstore, inputs.family, inputs.sequence), range);
        }
        merge
    }

    pub fn add_memstore(&mut self, cursor: MemstoreCursor, range: &KeyRange) {
        self.cells.add(Cursor::Memstore(cursor));
        self.bounds.push(range.clone());
    }

    /// Comes before any other move.
    pub async fn start(&mut self) -> Result<()> {
        for (source, bounds) in self.cells.sources.iter_mut().zip(&self.bounds) {
            let key = if self.is_reversed { &bounds.end } else { &bounds.start };
            source.seek_row(key, self.is_reversed).await?;
            source.wait_within(bounds);
        }
        Ok(())
    }

    /// Between rows, moves on to the first row at or above `key` or, in reverse, below it.
    pub async fn leap(&mut self, key: &[u8]) -> Result<()> {
        for (source, bounds) in self.cells.sources.iter_mut().zip(&self.bounds) {
            if source.standing == Standing::Waiting
                && source.row().is_some_and(|row| (row < key) != self.is_reversed)
            {
                source.seek_row(key, self.is_reversed).await?;
                source.wait_within(bounds);
            }
        }
        Ok(())
    }

    /// The next row in the merge's direction. It may turn out to have no cells.
    #[inline]
    pub fn next_row(&self) -> Option<&[u8]> {
        let waiting =
            self.cells.sources.iter().filter(|source| source.standing == Standing::Waiting);
        let rows = waiting.filter_map(Source::row);
        if self.is_reversed { rows.max() } else { rows.min() }
    }

    /// Puts `cells` on `row`, which must not be beyond [`Self::next_row`].
    #[inline]
    pub fn enter_row(&mut self, row: &[u8]) {
        for source in &mut self.cells.sources {
            if source.standing == Standing::Waiting && source.row() == Some(row) {
                source.standing = Standing::InRow;
            }
        }
        self.cells.elect();
    }

    pub async fn leave_row(&mut self, row: &[u8]) -> Result<()> {
        for (source, bounds) in self.cells.sources.iter_mut().zip(&self.bounds) {
            match (&mut source.cursor, source.standing) {
                (_, Standing::Waiting | Standing::Exhausted) => continue,
                (Cursor::Memstore(cursor), _) if self.is_reversed => cursor.seek_row_before(row),
                (Cursor::File(cursor), _) if self.is_reversed => {
                    cursor.seek_row_before(row).await?
                }
                (_, Standing::PastRow) => {}
                (Cursor::Memstore(cursor), _) => cursor.next_row(),
                (Cursor::File(cursor), _) => {
                    if !cursor.try_next_row() {
                        cursor.next_row().await?;
                    }
                }
            }
            source.wait_within(bounds);
        }
        Ok(())
    }
}
