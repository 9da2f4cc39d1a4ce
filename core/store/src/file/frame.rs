//! How a block lies in a file:
//!
//! ```text
//! payload | u8 compression | u32 checksum
//! compression 0: the payload is the block
//! compression 1: the payload is u32 length of the block | the block in LZ4's block format
//! ```
//!
//! The checksum is CRC-32 of the frame's offset (u64), the payload and the compression byte, so a
//! good frame in the wrong place fails it too.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::block::Block;
use crate::encoding::Input;

const PLAIN: u8 = 0;
const LZ4: u8 = 1;
const LZ4_RATIO_MAX: usize = 255;

/// Where a frame is. In an index block: `u64 offset | u32 length`.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub(super) offset: u64,
    pub(super) length: u32,
}

impl Extent {
    pub(super) fn encode(self) -> [u8; 12] {
        let mut encoded = [0; 12];
        encoded[..8].copy_from_slice(&self.offset.to_le_bytes());
        encoded[8..].copy_from_slice(&self.length.to_le_bytes());
        encoded
    }

    #[inline]
    pub(super) fn decode(encoded: &[u8]) -> Option<Self> {
        let mut input = Input(encoded);
        let offset = u64::from_le_bytes(input.array()?);
        Some(Self { offset, length: u32::from_le_bytes(input.array()?) })
    }

    pub(super) fn end(self) -> u64 {
        self.offset.saturating_add(self.length.into())
    }
}

fn checksum(offset: u64, body: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&offset.to_le_bytes());
    hasher.update(body);
    hasher.finalize().to_le_bytes()
}

/// Appends the frame that will lie at `offset`. Returns whether it is compressed, which is worth
/// every reader's time only if it saves an eighth.
pub(super) fn append(block: &[u8], offset: u64, may_compress: bool, output: &mut Vec<u8>) -> bool {
    let start = output.len();
    let compressed = may_compress.then(|| lz4_flex::block::compress(block));
    let compressed = compressed.filter(|compressed| compressed.len() + 4 <= block.len() / 8 * 7);
    if let Some(compressed) = &compressed {
        output.extend_from_slice(&(block.len() as u32).to_le_bytes());
        output.extend_from_slice(compressed);
        output.push(LZ4);
    } else {
        output.extend_from_slice(block);
        output.push(PLAIN);
    }
    output.extend(checksum(offset, &output[start..]));
    compressed.is_some()
}

/// The error completes "the block ...".
pub(super) fn decode(mut frame: Bytes, offset: u64) -> Result<Block, &'static str> {
    let (body, _) = (frame.split_last_chunk())
        .filter(|(body, stored)| checksum(offset, body) == **stored)
        .ok_or("fails its checksum")?;
    let block = match body.split_last() {
        Some((&PLAIN, payload)) => {
            frame.truncate(payload.len());
            frame
        }
        Some((&LZ4, payload)) => decompress(payload).ok_or("does not decompress")?,
        _ => return Err("has an unknown compression"),
    };
    Block::decode(block).ok_or("is malformed")
}

fn decompress(payload: &[u8]) -> Option<Bytes> {
    let (length, compressed) = payload.split_first_chunk()?;
    let length = u32::from_le_bytes(*length) as usize;
    if length / LZ4_RATIO_MAX > compressed.len() {
        return None;
    }
    let mut block = vec![0; length];
    let written = lz4_flex::block::decompress_into(compressed, &mut block).ok()?;
    (written == length).then(|| block.into())
}
