//! A cell as memstores and sorted files hold it, without its row and family:
//!
//! ```text
//! u8 flags | slice qualifier | i64 timestamp | u64 sequence | [i64 time] | [i64 TTL] | slice value
//! flags: bits 0-3 the kind's code, 4 server-stamped, 5 has a time, 6 has a TTL, 7 zero
//! ```
//!
//! The time of the write is left out when it equals the timestamp. Within a row, cells sort by
//! [`Column`], then by falling [`Header::rank`].

use std::cmp::Ordering;
use std::ops::Range;

use basaltdb_model::{CellKind, Timestamp};

use crate::encoding::{Input, prefix_of, put_slice};
use crate::rules::Moment;

pub(crate) const KIND_BITS: u8 = 0x0F;
pub(crate) const SERVER_STAMPED: u8 = 0x10;
/// The timestamp differs from the time of the write.
pub(crate) const TIMES_DIFFER: u8 = 0x20;
pub(crate) const HAS_TTL: u8 = 0x40;

/// A qualifier, or the place of a row's family markers, which come before all that they cover.
#[derive(Clone, Copy)]
pub(crate) struct Column<'a> {
    key: ColumnKey,
    qualifier: &'a [u8],
}

/// A number that orders columns, except long ones that begin alike: a qualifier's first seven
/// bytes, then one more than its length, which stops at eight. Merging is mostly comparing these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ColumnKey(u64);

impl ColumnKey {
    /// Whether no other column has this key.
    #[inline]
    pub fn is_exact(self) -> bool {
        self.0 & 0xFF <= 8
    }
}

impl<'a> Column<'a> {
    pub const FAMILY_MARKERS: Self = Self { key: ColumnKey(0), qualifier: &[] };

    #[inline]
    pub fn named(qualifier: &'a [u8]) -> Self {
        let key = prefix_of(qualifier) & !0xFF | (qualifier.len().min(8) as u64 + 1);
        Self { key: ColumnKey(key), qualifier }
    }

    #[inline]
    fn of(kind: CellKind, qualifier: &'a [u8]) -> Self {
        if kind.covers_family() { Self::FAMILY_MARKERS } else { Self::named(qualifier) }
    }

    #[inline]
    pub fn order(self, other: Column<'_>) -> Ordering {
        match self.key.cmp(&other.key) {
            Ordering::Equal if !self.key.is_exact() => self.qualifier.cmp(other.qualifier),
            ordering => ordering,
        }
    }
}

/// A place between two columns of a row.
#[derive(Clone, Copy)]
pub(crate) struct Edge<'a> {
    column: Column<'a>,
    is_after: bool,
}

impl<'a> Edge<'a> {
    pub const ROW_START: Self = Self::before(Column::FAMILY_MARKERS);

    #[inline]
    pub const fn before(column: Column<'a>) -> Self {
        Self { column, is_after: false }
    }

    #[inline]
    pub fn after(column: Column<'a>) -> Self {
        Self { column, is_after: true }
    }

    #[inline]
    pub fn is_row_start(self) -> bool {
        self.column.key == Column::FAMILY_MARKERS.key && !self.is_after
    }

    #[inline]
    pub fn is_past(self, column: Column<'_>) -> bool {
        let ordering = column.order(self.column);
        if self.is_after { ordering.is_le() } else { ordering.is_lt() }
    }

    /// [`Self::is_past`], if the column's key is enough to tell.
    #[inline]
    pub fn is_past_key(self, key: ColumnKey) -> Option<bool> {
        let is_same = key == self.column.key;
        (!is_same || key.is_exact()).then_some(key < self.column.key || (is_same && self.is_after))
    }
}

/// All that decides a cell's fate.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Header {
    pub timestamp: Timestamp,
    pub arrival: Moment,
    pub ttl_ms: Option<i64>,
    pub kind: CellKind,
    pub server_stamped: bool,
}

impl Header {
    #[inline]
    pub fn rank(&self) -> (Timestamp, CellKind, u64) {
        (self.timestamp, self.kind, self.arrival.sequence)
    }

    #[inline]
    pub fn is_marker(&self) -> bool {
        self.kind != CellKind::Put
    }

    #[inline]
    pub fn flags(&self) -> u8 {
        let flag = |is_set: bool, bit: u8| if is_set { bit } else { 0 };
        self.kind as u8
            | flag(self.server_stamped, SERVER_STAMPED)
            | flag(self.timestamp != self.arrival.time, TIMES_DIFFER)
            | flag(self.ttl_ms.is_some(), HAS_TTL)
    }
}

#[derive(Clone, Copy)]
pub(crate) struct StoredCell<'a> {
    pub header: &'a Header,
    pub qualifier: &'a [u8],
    pub value: &'a [u8],
}

impl<'a> StoredCell<'a> {
    #[inline]
    pub fn column(&self) -> Column<'a> {
        Column::of(self.header.kind, self.qualifier)
    }

    /// No less than the length of the encoded cell.
    pub fn length_max(&self) -> usize {
        1 + 4 * 8 + 2 * 5 + self.qualifier.len() + self.value.len()
    }

    #[inline]
    pub fn encode(&self, output: &mut Vec<u8>) {
        let Header { timestamp, arrival, ttl_ms, .. } = *self.header;
        output.push(self.header.flags());
        put_slice(output, self.qualifier);
        output.extend_from_slice(&timestamp.to_le_bytes());
        output.extend_from_slice(&arrival.sequence.to_le_bytes());
        if arrival.time != timestamp {
            output.extend_from_slice(&arrival.time.to_le_bytes());
        }
        if let Some(ttl_ms) = ttl_ms {
            output.extend_from_slice(&ttl_ms.to_le_bytes());
        }
        put_slice(output, self.value);
    }
}

/// A decoded cell that does not borrow its buffer, so that a cursor can own both.
#[derive(Clone)]
pub(crate) struct Record {
    pub header: Header,
    pub column_key: ColumnKey,
    qualifier: Range<usize>,
    value: Range<usize>,
}

impl Record {
    #[inline(always)]
    pub fn decode(buffer: &[u8], offset: usize) -> Option<Self> {
        let mut input = Input(buffer.get(offset..)?);
        let place = |input: &mut Input<'_>| {
            let length = input.slice()?.len();
            let end = buffer.len() - input.0.len();
            Some(end - length..end)
        };
        let flags = input.byte()?;
        let qualifier = place(&mut input)?;
        let timestamp = i64::from_le_bytes(input.array()?);
        let sequence = u64::from_le_bytes(input.array()?);
        let mut optional = |bit: u8| match flags & bit {
            0 => Some(None),
            _ => input.array().map(|bytes| Some(i64::from_le_bytes(bytes))),
        };
        let arrival = Moment { time: optional(TIMES_DIFFER)?.unwrap_or(timestamp), sequence };
        let ttl_ms = optional(HAS_TTL)?;
        let (kind, server_stamped) = (kind_in(flags)?, flags & SERVER_STAMPED != 0);
        let header = Header { timestamp, arrival, ttl_ms, kind, server_stamped };
        let column_key = Column::of(kind, &buffer[qualifier.clone()]).key;
        Some(Self { header, column_key, qualifier, value: place(&mut input)? })
    }

    /// Decodes a cell that this process encoded or has already checked.
    #[inline(always)]
    pub fn trusted(buffer: &[u8], offset: usize) -> Self {
        Self::decode(buffer, offset).expect("the cell is well formed")
    }

    #[inline]
    pub fn end(&self) -> usize {
        self.value.end
    }

    #[inline]
    pub fn cell<'a>(&'a self, buffer: &'a [u8]) -> StoredCell<'a> {
        let (qualifier, value) = (&buffer[self.qualifier.clone()], &buffer[self.value.clone()]);
        StoredCell { header: &self.header, qualifier, value }
    }
}

#[inline]
pub(crate) fn kind_in(flags: u8) -> Option<CellKind> {
    CellKind::from_code(flags & KIND_BITS)
}

/// The column of the well-formed cell at the start of `encoded`.
#[inline(always)]
pub(crate) fn column_of(encoded: &[u8]) -> Column<'_> {
    let kind = kind_in(encoded[0]).unwrap_or(CellKind::Put);
    Column::of(kind, Input(&encoded[1..]).slice().expect("the cell is well formed"))
}
