//! A family's settings that shape its files, and change no answer.

use basaltdb_model::{FamilySchema, Result};

/// Many clients send HBase's default without being asked to, so it stands for Basalt's own.
const HBASE_BLOCK_BYTES: usize = 64 << 10;
const BLOCK_BYTES_MIN: usize = 1 << 10;
const BLOCK_BYTES_MAX: usize = 16 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Bloom {
    None,
    Rows,
    RowsAndColumns,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Layout {
    /// Without one, the engine's.
    pub block_bytes: Option<usize>,
    pub compresses: bool,
    pub bloom: Bloom,
}

impl Layout {
    pub fn parse(family: &FamilySchema) -> Result<Self> {
        let block_bytes = family.block_bytes()?.filter(|&bytes| bytes != HBASE_BLOCK_BYTES);
        Ok(Self {
            block_bytes: block_bytes.map(|bytes| bytes.clamp(BLOCK_BYTES_MIN, BLOCK_BYTES_MAX)),
            compresses: family.compression()? != Some("NONE"),
            bloom: match family.bloom_filter()? {
                Some("NONE") => Bloom::None,
                Some("ROWCOL") => Bloom::RowsAndColumns,
                _ => Bloom::Rows,
            },
        })
    }
}
