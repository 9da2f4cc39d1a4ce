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

use crate::encoding::{Input, put_slice};
use crate::rules::Moment;

pub(crate) const KIND_BITS: u8 = 0x0F;
pub(crate) const SERVER_STAMPED: u8 = 0x10;
/// The timestamp differs from the time of the write.
pub(crate) const TIMES_DIFFER: u8 = 0x20;
pub(crate) const HAS_TTL: u8 = 0x40;

/// A qualifier, or `None` for a row's family markers, which so come before all that they cover.
pub(crate) type Column<'a> = Option<&'a [u8]>;

/// A place between two columns of a row.
#[derive(Clone, Copy)]
pub(crate) enum Edge<'a> {
    Before(Column<'a>),
    After(Column<'a>),
}

impl Edge<'_> {
    pub const ROW_START: Self = Self::Before(None);

    #[inline]
    pub fn is_past(self, column: Column<'_>) -> bool {
        match self {
            Self::Before(edge) => column < edge,
            Self::After(edge) => column <= edge,
        }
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
        (!self.header.kind.covers_family()).then_some(self.qualifier)
    }

    #[inline]
    pub fn order(&self, other: &Self) -> Ordering {
        let by_column = self.column().cmp(&other.column());
        by_column.then_with(|| other.header.rank().cmp(&self.header.rank()))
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
    qualifier: Range<usize>,
    value: Range<usize>,
}

impl Record {
    #[inline]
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
        Some(Self { header, qualifier, value: place(&mut input)? })
    }

    /// Decodes a cell that this process encoded or has already checked.
    #[inline]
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
#[inline]
pub(crate) fn column_of(encoded: &[u8]) -> Column<'_> {
    if kind_in(encoded[0]).is_some_and(CellKind::covers_family) {
        return None;
    }
    Some(Input(&encoded[1..]).slice().expect("the cell is well formed"))
}
