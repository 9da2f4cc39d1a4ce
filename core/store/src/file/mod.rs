//! Sorted files: immutable, checksummed, and each holding cells of one family.
//!
//! A file is a tree of blocks, each written after its children, and then a summary. The lowest
//! index blocks carry the bloom filter of the rows beneath them. An open file keeps only its root
//! and summary in memory. It names no table or family, so any store may refer to it.

mod block;
mod bloom;
mod cache;
mod cursor;
mod frame;
mod incoming;
mod layout;
mod summary;
mod writer;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use basaltdb_model::{KeyRange, codec};
use basaltdb_runtime::disk::File;
use basaltdb_runtime::task::yield_now;
use block::Block;
pub(crate) use bloom::row_hash;
use bytes::Bytes;
pub(crate) use cache::{BlockCache, new_block_cache};
pub(crate) use cursor::{Caching, FileCursor};
use frame::Extent;
pub use incoming::IncomingFile;
pub(crate) use layout::Layout;
use serde::{Deserialize, Serialize};
use summary::{FOOTER_BYTES, Summary};
pub(crate) use writer::FileWriter;

use crate::cell::Edge;
use crate::engine::Claim;
use crate::{Result, StoreError};

pub(crate) const FOLDER: &str = "files";
const SUFFIX: &str = ".sorted";

/// Names a file on one node. It displays as the file's path in the data folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileId(pub(crate) u64);

impl FileId {
    pub(crate) fn from_name(name: &str) -> Option<Self> {
        let id = Self(name.strip_suffix(SUFFIX)?.parse().ok()?);
        (id.to_string() == format!("{FOLDER}/{name}")).then_some(id)
    }
}

impl fmt::Display for FileId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{FOLDER}/{:010}{SUFFIX}", self.0)
    }
}

/// An open file of any content, which no sweep removes.
pub(crate) struct Handle {
    pub id: FileId,
    pub file: Arc<dyn File>,
    _claim: Arc<Claim>,
    /// A read has failed since the file was last verified.
    is_damaged: AtomicBool,
}

impl Handle {
    pub fn new(id: FileId, file: Arc<dyn File>, claim: Arc<Claim>) -> Self {
        Self { id, file, _claim: claim, is_damaged: AtomicBool::new(false) }
    }

    fn damaged(&self, error: StoreError) -> StoreError {
        self.is_damaged.store(true, Relaxed);
        error
    }

    async fn read(&self, offset: u64, length: usize) -> Result<Bytes> {
        let read = self.file.read_at(offset, length).await;
        read.map_err(|error| self.damaged(StoreError::io(self.id, error)))
    }

    async fn read_block(&self, extent: Extent) -> Result<Arc<Block>> {
        let frame = self.read(extent.offset, extent.length as usize).await?;
        frame::decode(frame, extent.offset).map(Arc::new).map_err(|fault| {
            let reason = format!("the block at offset {} {fault}", extent.offset);
            self.damaged(StoreError::corrupt(self.id, reason))
        })
    }

    async fn read_end(&self, length: u64) -> Result<(Summary, Arc<Block>)> {
        let cut_short = || StoreError::corrupt(self.id, "it is cut short");
        let footer_start = length.checked_sub(FOOTER_BYTES as u64).ok_or_else(cut_short)?;
        let footer = self.read(footer_start, FOOTER_BYTES).await?;
        let summary_length = summary::decode_footer(self.id, &footer)?;
        let summary_start =
            footer_start.checked_sub(summary_length.into()).ok_or_else(cut_short)?;
        let sealed = self.read(summary_start, summary_length as usize).await?;
        let summary: Summary =
            codec::unseal(&sealed).map_err(|error| StoreError::undecodable(self.id, error))?;
        if summary.root.end() != summary_start || summary.height == 0 {
            return Err(StoreError::corrupt(self.id, "its summary does not follow its index"));
        }
        let root = self.read_block(summary.root).await?;
        Ok((summary, root))
    }
}

pub struct SortedFile {
    handle: Handle,
    length: u64,
    pub(crate) summary: Summary,
    root: Result<Arc<Block>>,
    cache: Arc<BlockCache>,
}

impl SortedFile {
    /// A file whose end is damaged opens too, so that its replica can go on applying the log until it
    /// is repaired. It then claims to hold every row, and fails every read.
    pub(crate) async fn open(handle: Handle, cache: Arc<BlockCache>) -> Result<Self> {
        let length =
            handle.file.length().await.map_err(|error| StoreError::io(handle.id, error))?;
        let (summary, root) = match handle.read_end(length).await {
            Ok((summary, root)) => (summary, Ok(root)),
            Err(error @ StoreError::Corrupt { .. }) => {
                (Summary::of_unknown_cells(), Err(handle.damaged(error)))
            }
            Err(error) => return Err(error),
        };
        Ok(Self { handle, length, summary, root, cache })
    }

    /// Fails if the file's end was damaged when it was opened.
    #[inline]
    pub fn require_readable(&self) -> Result<()> {
        self.root.as_ref().map(drop).map_err(StoreError::clone)
    }

    /// Whether a read has failed since [`Self::verify`] last passed.
    pub fn is_damaged(&self) -> bool {
        self.handle.is_damaged.load(Relaxed)
    }

    pub fn id(&self) -> FileId {
        self.handle.id
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Up to `length` bytes as they are on disk, unchecked: [`IncomingFile`] checks them.
    pub async fn read_raw(&self, offset: u64, length: usize) -> Result<Bytes> {
        let offset = offset.min(self.length);
        self.handle.read(offset, (self.length - offset).min(length as u64) as usize).await
    }

    /// Reads every byte from the disk and checks it.
    pub async fn verify(&self) -> Result<()> {
        let verdict = self.verify_tree().await;
        self.handle.is_damaged.store(verdict.is_err(), Relaxed);
        verdict
    }

    async fn verify_tree(&self) -> Result<()> {
        self.require_readable()?;
        let (_, root) = self.handle.read_end(self.length).await?;
        // Children come before their parent, so this walk meets the frames in the file's order.
        let mut path = vec![(root, self.summary.root, 0)];
        let mut verified = 0;
        while let Some((block, extent, next_child)) = path.pop() {
            if path.len() < self.summary.height.into() && next_child < block.cell_count {
                let child = self.child(&block, next_child)?;
                path.push((block, extent, next_child + 1));
                path.push((self.handle.read_block(child).await?, child, 0));
            } else if extent.offset == verified {
                verified = extent.end();
                if extent.offset >> 20 != verified >> 20 {
                    yield_now().await;
                }
            } else {
                let reason = format!("no block starts at offset {verified}");
                return Err(StoreError::corrupt(self.id(), reason));
            }
        }
        Ok(())
    }

    #[inline]
    fn child(&self, index_block: &Block, cell: usize) -> Result<Extent> {
        let extent = index_block.child(cell).filter(|extent| extent.end() <= self.length);
        extent.ok_or_else(|| StoreError::corrupt(self.id(), "its index points outside it"))
    }

    #[inline]
    fn cached_block(&self, extent: Extent) -> Option<Arc<Block>> {
        self.cache.get(&(self.id(), extent.offset))
    }

    async fn load_block(&self, extent: Extent, caching: Caching) -> Result<Arc<Block>> {
        let block = self.handle.read_block(extent).await?;
        if caching == Caching::Fill {
            self.cache.insert((self.id(), extent.offset), block.clone());
        }
        Ok(block)
    }

    /// Rows in `range` at about even distances: the keys of the highest level of the tree that has
    /// `count` of them there, or else of the data blocks. A long row may appear many times.
    pub(crate) async fn sample(&self, range: &KeyRange, count: usize) -> Result<Vec<Bytes>> {
        self.require_readable()?;
        let mut extents = vec![self.summary.root];
        let mut levels_below = self.summary.height;
        loop {
            let mut rows = Vec::new();
            for extent in std::mem::take(&mut extents) {
                let block = self.handle.read_block(extent).await?;
                let (mut row, first_cell) = block.search(&range.start, Edge::ROW_START);
                while row < block.row_count && range.ends_after(block.key(row)) {
                    let key = Bytes::copy_from_slice(block.key(row));
                    rows.extend(std::iter::repeat_n(key, block.cells_of(row).len()));
                    row += 1;
                }
                if levels_below > 0 {
                    // The first child that ends beyond the range may begin within it.
                    for cell in first_cell..block.cell_count.min(block.first_cell(row) + 1) {
                        extents.push(self.child(&block, cell)?);
                    }
                }
            }
            if rows.len() >= count || levels_below == 0 {
                return Ok(rows);
            }
            levels_below -= 1;
        }
    }
}

impl fmt::Debug for SortedFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{} ({} bytes)", self.id(), self.length)
    }
}
