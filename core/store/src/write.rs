//! Writes as they travel in a region's log. One write is one mutation of one row:
//!
//! ```text
//! u8 version | u32 length of the rest | varint sequence | varint time | slice row | cells
//! cell: u8 flags | [slice family] | slice qualifier | [varint timestamp] | [varint TTL] | slice value
//! flags: bits 0-3 the kind's code, 4 server-stamped, 5 has a timestamp, 6 has a TTL, 7 has a family
//! ```
//!
//! A cell without a family has that of the cell before; one without a timestamp has the write's
//! time. The log checksums these bytes.

use std::ops::Range;

use basaltdb_model::{CellKind, Timestamp};

use crate::cell::{HAS_TTL, Header, SERVER_STAMPED, TIMES_DIFFER, kind_in};
use crate::encoding::{Input, put_slice, put_varint};
use crate::rules::Moment;
use crate::{Result, StoreError};

const VERSION: u8 = 1;
const HAS_FAMILY: u8 = 0x80;
const SUBJECT: &str = "a logged write";

#[derive(Debug, Clone, Copy)]
pub struct NewCell<'a> {
    pub family: &'a [u8],
    /// Empty in a marker that covers a family.
    pub qualifier: &'a [u8],
    pub timestamp: Timestamp,
    pub kind: CellKind,
    /// Whether the server chose the timestamp, if only by looking up the version to delete.
    pub server_stamped: bool,
    pub ttl_ms: Option<i64>,
    pub value: &'a [u8],
}

/// Appends one write to a buffer. Its markers take effect before its puts.
#[must_use = "a write is malformed until it is finished"]
pub struct WriteEncoder<'a> {
    output: &'a mut Vec<u8>,
    body_start: usize,
    arrival: Moment,
    /// Where the last cell's family is in `output`.
    family: Option<Range<usize>>,
}

impl<'a> WriteEncoder<'a> {
    pub fn new(output: &'a mut Vec<u8>, row: &[u8], sequence: u64, time: Timestamp) -> Self {
        output.extend_from_slice(&[VERSION, 0, 0, 0, 0]);
        let body_start = output.len();
        put_varint(output, sequence);
        put_varint(output, time as u64);
        put_slice(output, row);
        Self { output, body_start, arrival: Moment { time, sequence }, family: None }
    }

    pub fn push(&mut self, cell: NewCell<'_>) {
        let NewCell { timestamp, kind, server_stamped, ttl_ms, .. } = cell;
        let flags =
            Header { timestamp, arrival: self.arrival, ttl_ms, kind, server_stamped }.flags();
        if self.family.clone().is_some_and(|family| self.output[family] == *cell.family) {
            self.output.push(flags);
        } else {
            self.output.push(flags | HAS_FAMILY);
            put_slice(self.output, cell.family);
            self.family = Some(self.output.len() - cell.family.len()..self.output.len());
        }
        put_slice(self.output, cell.qualifier);
        if flags & TIMES_DIFFER != 0 {
            put_varint(self.output, timestamp as u64);
        }
        if let Some(ttl_ms) = ttl_ms {
            put_varint(self.output, ttl_ms as u64);
        }
        put_slice(self.output, cell.value);
    }

    pub fn finish(self) {
        let length = u32::try_from(self.output.len() - self.body_start);
        let length = length.expect("a request is far below 4 GiB").to_le_bytes();
        self.output[self.body_start - length.len()..self.body_start].copy_from_slice(&length);
    }
}

/// A decoded write, which yields its cells.
#[derive(Clone)]
pub(crate) struct Write<'a> {
    pub arrival: Moment,
    pub row: &'a [u8],
    cells: Input<'a>,
    family: &'a [u8],
}

pub(crate) struct WrittenCell<'a> {
    pub family: &'a [u8],
    pub header: Header,
    pub qualifier: &'a [u8],
    pub value: &'a [u8],
}

fn malformed() -> StoreError {
    StoreError::corrupt(SUBJECT, "it is malformed")
}

impl<'a> Write<'a> {
    /// Takes the next write off `input`.
    pub fn take(input: &mut Input<'a>) -> Result<Option<Self>> {
        match input.byte() {
            None => Ok(None),
            Some(VERSION) => Self::decode(input).map(Some).ok_or_else(malformed),
            Some(0) => Err(malformed()),
            Some(version) => Err(StoreError::NewerFormat { file: SUBJECT.into(), version }),
        }
    }

    fn decode(input: &mut Input<'a>) -> Option<Self> {
        let length = u32::from_le_bytes(input.array()?);
        let mut body = Input(input.take(length.into())?);
        let arrival = Moment { sequence: body.varint()?, time: body.varint()? as i64 };
        Some(Self { arrival, row: body.slice()?, cells: body, family: &[] })
    }

    #[inline]
    pub fn next_cell(&mut self) -> Result<Option<WrittenCell<'a>>> {
        let Some(flags) = self.cells.byte() else { return Ok(None) };
        self.decode_cell(flags).map(Some).ok_or_else(malformed)
    }

    #[inline]
    fn decode_cell(&mut self, flags: u8) -> Option<WrittenCell<'a>> {
        let input = &mut self.cells;
        if flags & HAS_FAMILY != 0 {
            self.family = input.slice()?;
        }
        let qualifier = input.slice()?;
        let mut optional = |bit: u8| match flags & bit {
            0 => Some(None),
            _ => input.varint().map(|number| Some(number as i64)),
        };
        let header = Header {
            timestamp: optional(TIMES_DIFFER)?.unwrap_or(self.arrival.time),
            arrival: self.arrival,
            ttl_ms: optional(HAS_TTL)?,
            kind: kind_in(flags)?,
            server_stamped: flags & SERVER_STAMPED != 0,
        };
        Some(WrittenCell { family: self.family, header, qualifier, value: input.slice()? })
    }
}
