//! Writes a sorted file as a stream, holding one block for each level of its tree.

use std::sync::Arc;

use bytes::Bytes;

use super::block::BlockBuilder;
use super::bloom::{column_hash, row_hash};
use super::frame::{self, Extent};
use super::layout::{Bloom, Layout};
use super::summary::Summary;
use super::{IncomingFile, SortedFile};
use crate::cell::{Header, StoredCell};
use crate::families::Family;
use crate::rules::Rules;
use crate::{Engine, Result};

const WRITE_BYTES: usize = 256 << 10;
/// After a block that did not compress, so many are stored without trying.
const COMPRESSION_PAUSE_BLOCKS: u32 = 7;
const LANDMARK_COUNT_MAX: usize = 64;
const LANDMARK_BYTES_MAX: usize = 4 << 10;

pub(crate) struct FileWriter {
    engine: Engine,
    rules: Rules,
    layout: Layout,
    block_bytes: usize,
    /// Created with the first write, since a rewrite may leave no cells.
    file: Option<IncomingFile>,
    /// Frames that are not yet in `file`, and the offset at which they end.
    unwritten: Vec<u8>,
    length: u64,
    /// The open data block, then the open index block of each level above.
    levels: Vec<BlockBuilder>,
    row_hash: u64,
    data_block_count: u64,
    /// Data blocks from one landmark to the next.
    landmark_stride: u64,
    compression_pause: u32,
    summary: Summary,
}

impl FileWriter {
    pub fn new(engine: &Engine, &Family { rules, layout, .. }: &Family) -> Self {
        let filters_columns = layout.bloom == Bloom::RowsAndColumns;
        Self {
            engine: engine.clone(),
            rules,
            layout,
            block_bytes: layout.block_bytes.unwrap_or(engine.options().block_bytes),
            file: None,
            unwritten: Vec::new(),
            length: 0,
            levels: vec![BlockBuilder::default(), BlockBuilder::default()],
            row_hash: 0,
            data_block_count: 0,
            landmark_stride: 1,
            compression_pause: 0,
            summary: Summary { filters_columns, ..Summary::default() },
        }
    }

    /// Adds the next cell in stored order.
    #[inline]
    pub fn push(&mut self, row: &[u8], cell: &StoredCell<'_>) {
        let data = &self.levels[0];
        let is_new_row = data.last_row() != row;
        if is_new_row {
            assert!(data.last_row() < row, "rows are written in order");
            self.row_hash = row_hash(row);
        }
        // A block runs over by up to half to keep a row whole, and a get to one read.
        let length_max = self.block_bytes + if is_new_row { 0 } else { self.block_bytes / 2 };
        if data.cell_count() == 0 {
            self.summary.first_row = Bytes::copy_from_slice(row);
        } else if data.length() >= length_max {
            self.end_data_block(!is_new_row);
        }
        if is_new_row || self.levels[0].cell_count() == 0 {
            self.levels[0].start_row(row);
            if self.layout.bloom != Bloom::None {
                self.levels[1].hashes.push(self.row_hash);
            }
        }
        if self.summary.filters_columns {
            let (hash, hashes) =
                (column_hash(self.row_hash, cell.qualifier), &mut self.levels[1].hashes);
            if hashes.last() != Some(&hash) {
                hashes.push(hash);
            }
        }
        self.levels[0].push(cell);
        self.count(cell.header);
    }

    #[inline]
    fn count(&mut self, cell: &Header) {
        let summary = &mut self.summary;
        summary.cell_count += 1;
        summary.timestamp_max = summary.timestamp_max.max(cell.timestamp);
        if cell.is_marker() {
            summary.marker_count += 1;
            summary.has_family_markers |= cell.kind.covers_family();
            summary.marker_timestamp = summary.marker_timestamp.max(Some(cell.timestamp));
        }
        if let Some(expiry) = self.rules.first_expiry(cell) {
            let (first, last) = summary.expiries.unwrap_or((expiry, expiry));
            summary.expiries = Some((first.min(expiry), last.max(expiry)));
            summary.expiring_count += 1;
        }
    }

    fn end_data_block(&mut self, row_continues: bool) {
        self.data_block_count += 1;
        if self.data_block_count.is_multiple_of(self.landmark_stride) {
            self.add_landmark();
        }
        self.end_block(0, row_continues);
        let mut level = 1;
        // With two children or more to a block the tree narrows, however long the keys are.
        while self.levels[level].length() >= self.block_bytes && self.levels[level].cell_count() > 1
        {
            self.end_block(level, false);
            level += 1;
        }
    }

    fn add_landmark(&mut self) {
        let landmarks = &mut self.summary.landmarks;
        landmarks.push(Bytes::copy_from_slice(self.levels[0].last_row()));
        let bytes: usize = landmarks.iter().map(Bytes::len).sum();
        if landmarks.len() > LANDMARK_COUNT_MAX || bytes > LANDMARK_BYTES_MAX {
            *landmarks = landmarks.drain(..).skip(1).step_by(2).collect();
            self.landmark_stride = self.landmark_stride.saturating_mul(2);
        }
    }

    fn end_block(&mut self, level: usize, row_continues: bool) {
        let extent = self.append_frame(level, row_continues);
        if self.levels.len() == level + 1 {
            self.levels.push(BlockBuilder::default());
        }
        let (below, above) = self.levels.split_at_mut(level + 1);
        above[0].push_child(&below[level], extent);
        below[level].clear();
    }

    fn append_frame(&mut self, level: usize, row_continues: bool) -> Extent {
        let (offset, start) = (self.length, self.unwritten.len());
        let may_compress = level == 0 && self.layout.compresses && self.compression_pause == 0;
        let block = self.levels[level].finish(row_continues);
        let is_compressed = frame::append(block, offset, may_compress, &mut self.unwritten);
        self.compression_pause = match may_compress && !is_compressed {
            true => COMPRESSION_PAUSE_BLOCKS,
            false => self.compression_pause.saturating_sub(1),
        };
        let length =
            u32::try_from(self.unwritten.len() - start).expect("a cell is far below 4 GiB");
        self.length += u64::from(length);
        Extent { offset, length }
    }

    #[inline]
    pub fn should_write(&self) -> bool {
        self.unwritten.len() >= WRITE_BYTES
    }

    pub async fn write(&mut self) -> Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(self.engine.receive_file().await?),
        };
        let capacity = if self.unwritten.len() < WRITE_BYTES { 0 } else { WRITE_BYTES / 4 * 5 };
        file.append(std::mem::replace(&mut self.unwritten, Vec::with_capacity(capacity)).into())
            .await
    }

    /// Makes the file's bytes durable, but not its name. Without cells there is no file.
    pub async fn finish(mut self) -> Result<Option<Arc<SortedFile>>> {
        if self.summary.cell_count == 0 {
            return Ok(None);
        }
        self.summary.last_row = Bytes::copy_from_slice(self.levels[0].last_row());
        self.end_data_block(false);
        let top = self.levels.len() - 1;
        for level in 1..top {
            if self.levels[level].cell_count() > 0 {
                self.end_block(level, false);
            }
        }
        self.summary.height = top as u8;
        self.summary.root = self.append_frame(top, false);
        self.summary.append_with_footer(&mut self.unwritten);
        self.write().await?;
        self.file.expect("it was just written").seal().await.map(Some)
    }
}
