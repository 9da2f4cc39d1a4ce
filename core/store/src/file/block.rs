//! A block: some sorted cells, grouped by row. Data and index blocks have the same layout.
//!
//! ```text
//! for each row: its key, then its cells
//! bloom filter, perhaps empty
//! for each cell: u32 offset
//! for each row: u32 offset of its key | u32 index of its first cell
//! u32 filter length | u32 cell count | u32 row count | u32 flags
//! flags: bit 0 the last row goes on in the next data block
//! ```
//!
//! An index block holds the last cell of each child, with the child's [`Extent`] as its value.

use std::ops::Range;

use basaltdb_model::Timestamp;
use bytes::Bytes;
use smallvec::SmallVec;

use super::bloom;
use super::frame::Extent;
use crate::cell::{Column, Edge, Record, StoredCell, column_of};
use crate::encoding::prefix_of;

const TRAILER_BYTES: usize = 16;

#[derive(Default)]
pub(super) struct BlockBuilder {
    encoded: Vec<u8>,
    cell_offsets: Vec<u32>,
    rows: Vec<[u32; 2]>,
    last_row: Range<usize>,
    /// For the filter.
    pub hashes: Vec<u64>,
}

impl BlockBuilder {
    pub fn cell_count(&self) -> usize {
        self.cell_offsets.len()
    }

    pub fn length(&self) -> usize {
        let tables = 4 * self.cell_offsets.len() + 8 * self.rows.len();
        self.encoded.len() + bloom::filter_length(self.hashes.len()) + tables
    }

    pub fn last_row(&self) -> &[u8] {
        &self.encoded[self.last_row.clone()]
    }

    pub fn start_row(&mut self, row: &[u8]) {
        self.rows.push([self.encoded.len() as u32, self.cell_offsets.len() as u32]);
        self.last_row = self.encoded.len()..self.encoded.len() + row.len();
        self.encoded.extend_from_slice(row);
    }

    #[inline]
    pub fn push(&mut self, cell: &StoredCell<'_>) {
        self.cell_offsets.push(self.encoded.len() as u32);
        cell.encode(&mut self.encoded);
    }

    /// Completes the block. Only [`Self::push_child`] and [`Self::clear`] may follow.
    pub fn finish(&mut self, row_continues: bool) -> &[u8] {
        bloom::append_filter(&self.hashes, &mut self.encoded);
        let filter_length = bloom::filter_length(self.hashes.len());
        let trailer = [filter_length, self.cell_count(), self.rows.len(), row_continues.into()];
        let trailer = trailer.map(|number| number as u32);
        for numbers in [&self.cell_offsets, self.rows.as_flattened(), &trailer] {
            self.encoded.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        }
        &self.encoded
    }

    pub fn push_child(&mut self, child: &Self, extent: Extent) {
        if self.rows.is_empty() || self.last_row() != child.last_row() {
            self.start_row(child.last_row());
        }
        let last =
            Record::trusted(&child.encoded, child.cell_offsets[child.cell_count() - 1] as usize);
        self.push(&StoredCell { value: &extent.encode(), ..last.cell(&child.encoded) });
    }

    pub fn clear(&mut self) {
        self.encoded.clear();
        self.cell_offsets.clear();
        self.rows.clear();
        self.hashes.clear();
        self.last_row = 0..0;
    }
}

/// A block whose structure has been checked: it has cells, and every offset in it is good.
pub(crate) struct Block {
    encoded: Bytes,
    filter_start: usize,
    cells_start: usize,
    rows_start: usize,
    pub(super) cell_count: usize,
    pub(super) row_count: usize,
    pub(super) row_continues: bool,
    /// What all the keys begin with, and each one's next bytes. A search in these touches a few
    /// cache lines, where one in the keys themselves would touch a dozen.
    shared_prefix: SmallVec<[u8; 16]>,
    row_hints: Vec<u64>,
}

/// The first index in `range` that is not `is_before`.
#[inline]
fn partition(
    Range { mut start, mut end }: Range<usize>,
    is_before: impl Fn(usize) -> bool,
) -> usize {
    while start < end {
        let middle = start + (end - start) / 2;
        if is_before(middle) {
            start = middle + 1;
        } else {
            end = middle;
        }
    }
    start
}

#[inline]
fn number_at(encoded: &[u8], offset: usize) -> usize {
    u32::from_le_bytes(encoded[offset..offset + 4].try_into().expect("four bytes")) as usize
}

impl Block {
    pub(super) fn decode(encoded: Bytes) -> Option<Self> {
        let trailer_start = encoded.len().checked_sub(TRAILER_BYTES)?;
        let [filter_length, cell_count, row_count, flags] =
            [0, 4, 8, 12].map(|offset| number_at(&encoded, trailer_start + offset));
        let rows_start = trailer_start.checked_sub(row_count.checked_mul(8)?)?;
        let cells_start = rows_start.checked_sub(cell_count.checked_mul(4)?)?;
        let filter_start = cells_start.checked_sub(filter_length)?;
        let row_continues = flags & 1 != 0;
        let mut block = Self {
            encoded,
            filter_start,
            cells_start,
            rows_start,
            cell_count,
            row_count,
            row_continues,
            shared_prefix: SmallVec::new(),
            row_hints: Vec::new(),
        };
        if !block.is_well_formed() {
            return None;
        }
        let (first, last) = (block.key(0), block.key(row_count - 1));
        let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        let hint = |row| prefix_of(block.key(row).get(shared..).unwrap_or_default());
        (block.shared_prefix, block.row_hints) =
            (first[..shared].into(), (0..row_count).map(hint).collect());
        Some(block)
    }

    pub(super) fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.encoded.len() + self.shared_prefix.len() + 8 * self.row_count
    }

    fn is_well_formed(&self) -> bool {
        let is_good_row = |row| {
            let cells = self.cells_of(row);
            cells.start < cells.end
                && cells.end <= self.cell_count
                && self.key_offset(row) < self.cell_offset(cells.start)
        };
        let is_good_cell = |cell| Record::decode(&self.encoded, self.cell_offset(cell)).is_some();
        self.row_count > 0
            && self.first_cell(0) == 0
            && (0..self.row_count).all(is_good_row)
            && (0..self.cell_count).all(is_good_cell)
    }

    #[inline]
    pub(super) fn bytes(&self) -> &[u8] {
        &self.encoded
    }

    #[inline]
    fn cell_offset(&self, cell: usize) -> usize {
        number_at(&self.encoded, self.cells_start + 4 * cell)
    }

    #[inline]
    fn key_offset(&self, row: usize) -> usize {
        number_at(&self.encoded, self.rows_start + 8 * row)
    }

    #[inline]
    pub(super) fn first_cell(&self, row: usize) -> usize {
        if row < self.row_count {
            number_at(&self.encoded, self.rows_start + 8 * row + 4)
        } else {
            self.cell_count
        }
    }

    #[inline]
    pub(super) fn cells_of(&self, row: usize) -> Range<usize> {
        self.first_cell(row)..self.first_cell(row + 1)
    }

    #[inline]
    pub(super) fn key(&self, row: usize) -> &[u8] {
        &self.encoded[self.key_offset(row)..self.cell_offset(self.first_cell(row))]
    }

    #[inline]
    pub(super) fn column(&self, cell: usize) -> Column<'_> {
        column_of(&self.encoded[self.cell_offset(cell)..])
    }

    #[inline]
    pub(super) fn record(&self, cell: usize) -> Record {
        Record::trusted(&self.encoded, self.cell_offset(cell))
    }

    #[inline]
    pub(super) fn child(&self, cell: usize) -> Option<Extent> {
        Extent::decode(self.record(cell).cell(&self.encoded).value)
    }

    #[inline]
    pub(super) fn may_contain(&self, hash: u64) -> bool {
        bloom::may_contain(&self.encoded[self.filter_start..self.cells_start], hash)
    }

    /// The first of `cells`, all in one row, that lies beyond `edge`.
    #[inline]
    pub(super) fn search_cells(&self, cells: Range<usize>, edge: Edge<'_>) -> usize {
        partition(cells, |cell| edge.is_past(self.column(cell)))
    }

    /// The first of `cells`, all in one row, past the versions of `column` above `timestamp`.
    pub(super) fn search_versions(
        &self,
        cells: Range<usize>,
        column: Column<'_>,
        timestamp: Timestamp,
    ) -> usize {
        partition(cells, |cell| {
            let by_time = || timestamp.cmp(&self.record(cell).header.timestamp);
            self.column(cell).order(column).then_with(by_time).is_lt()
        })
    }

    #[inline]
    fn search_rows(&self, key: &[u8]) -> usize {
        let Some(rest) = key.strip_prefix(&self.shared_prefix[..]) else {
            return if *key < self.shared_prefix[..] { 0 } else { self.row_count };
        };
        let hint = prefix_of(rest);
        partition(0..self.row_count, |row| {
            self.row_hints[row].cmp(&hint).then_with(|| self.key(row).cmp(key)).is_lt()
        })
    }

    /// The row and index of the first cell beyond `edge` in the row `key`, or in a later row.
    #[inline]
    pub(super) fn search(&self, key: &[u8], edge: Edge<'_>) -> (usize, usize) {
        if edge.is_row_start() {
            let row = self.search_rows(key);
            return (row, self.first_cell(row));
        }
        self.search_in_row(key, |cells| self.search_cells(cells, edge))
    }

    /// The row and index of the cell that `pick` finds among those of `key`, or in a later row.
    #[inline]
    pub(super) fn search_in_row(
        &self,
        key: &[u8],
        pick: impl Fn(Range<usize>) -> usize,
    ) -> (usize, usize) {
        let row = self.search_rows(key);
        if row == self.row_count || self.key(row) != key {
            return (row, self.first_cell(row));
        }
        let cells = self.cells_of(row);
        let cell = pick(cells.clone());
        (row + usize::from(cell == cells.end), cell)
    }
}
