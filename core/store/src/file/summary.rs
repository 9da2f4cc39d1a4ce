//! The end of a sorted file:
//!
//! ```text
//! summary, sealed by the codec | u32 its length | u8 file version | u32 checksum | "BasaltSF"
//! ```
//!
//! The checksum is CRC-32 of the length and the version. Every later version keeps this footer.

use basaltdb_model::limits::ROW_KEY_BYTES_MAX;
use basaltdb_model::{KeyRange, Timestamp, codec};
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::FileId;
use super::frame::Extent;
use crate::{Result, StoreError};

const VERSION: u8 = 1;
const MAGIC: &[u8; 8] = b"BasaltSF";
pub(super) const FOOTER_BYTES: usize = 4 + 1 + 4 + MAGIC.len();

/// What is known of a file without reading a block. Its size does not grow with the file's.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub(super) root: Extent,
    /// The levels of index blocks, at least one.
    pub(super) height: u8,
    pub(super) filters_columns: bool,
    pub first_row: Bytes,
    pub last_row: Bytes,
    /// Rows at even distances through the file.
    pub(super) landmarks: Vec<Bytes>,
    /// No cell bears on a higher timestamp than its own, so a read from above this skips the file.
    pub timestamp_max: Timestamp,
    pub cell_count: u64,
    pub marker_count: u64,
    pub(super) has_family_markers: bool,
    /// The highest timestamp of any marker.
    pub marker_timestamp: Option<Timestamp>,
    /// The cells that a TTL applies to, and when the first and the last of them expire.
    pub(super) expiring_count: u64,
    pub(super) expiries: Option<(Timestamp, Timestamp)>,
}

impl Summary {
    /// Stands for a summary that is damaged. No read and no compaction can rule the file out.
    pub(super) fn of_unknown_cells() -> Self {
        Self {
            last_row: vec![0xFF; ROW_KEY_BYTES_MAX].into(),
            timestamp_max: Timestamp::MAX,
            has_family_markers: true,
            marker_timestamp: Some(Timestamp::MAX),
            ..Self::default()
        }
    }

    #[inline]
    pub fn may_hold(&self, row: &[u8]) -> bool {
        self.first_row <= row && self.last_row >= row
    }

    pub fn overlaps(&self, range: &KeyRange) -> bool {
        self.last_row >= range.start && range.ends_after(&self.first_row)
    }

    pub fn lies_within(&self, range: &KeyRange) -> bool {
        range.contains(&self.first_row) && range.contains(&self.last_row)
    }

    /// An estimate of the part of the rows in `whole` that are also in `part`.
    pub fn share(&self, part: &KeyRange, whole: &KeyRange) -> f64 {
        let count =
            |range: &KeyRange| self.landmarks.iter().filter(|row| range.contains(row)).count();
        (count(part) as f64 + 0.5) / (count(whole) as f64 + 1.0)
    }

    /// An estimate of the part of the cells that have expired by `time`.
    pub fn expired_share(&self, time: Timestamp) -> f64 {
        let Some((first, last)) = self.expiries else { return 0.0 };
        let passed = (time as f64 - first as f64 + 1.0) / (last as f64 - first as f64 + 1.0);
        passed.clamp(0.0, 1.0) * self.expiring_count as f64 / self.cell_count as f64
    }

    pub(super) fn append_with_footer(&self, output: &mut Vec<u8>) {
        let sealed = codec::seal(self);
        output.extend_from_slice(&sealed);
        let footer_start = output.len();
        output.extend((sealed.len() as u32).to_le_bytes());
        output.push(VERSION);
        output.extend(crc32fast::hash(&output[footer_start..]).to_le_bytes());
        output.extend_from_slice(MAGIC);
    }
}

/// The length of the summary before `footer`.
pub(super) fn decode_footer(file: FileId, footer: &[u8]) -> Result<u32> {
    let fields = footer.strip_suffix(MAGIC).and_then(|footer| footer.split_last_chunk());
    let fields =
        fields.filter(|(body, checksum)| crc32fast::hash(body).to_le_bytes() == **checksum);
    match fields {
        Some((&[a, b, c, d, VERSION], _)) => Ok(u32::from_le_bytes([a, b, c, d])),
        Some((&[.., version], _)) if version > VERSION => {
            Err(StoreError::NewerFormat { file: file.to_string(), version })
        }
        _ => Err(StoreError::corrupt(file, "it does not end in a sorted file's footer")),
    }
}
