//! The cells that a read returns, held in the layout in which they travel.
//!
//! That layout is HBase's KeyValue, so a result is written once by the store and never copied
//! apart by the server or the client. Integers are big-endian:
//!
//! ```text
//! u32 length of the rest | u32 key length | u32 value length
//! key: u16 row length | row | u8 family length | family | qualifier | i64 timestamp | u8 kind
//! value
//! ```

use std::fmt;

use bytes::{BufMut, Bytes};

use crate::{Cell, CellKind, Error, Result};

const LENGTHS_BYTES: usize = 12;
const KEY_FIXED_BYTES: usize = 2 + 1 + 8 + 1;

impl<'a> Cell<'a> {
    pub fn encoded_length(&self) -> usize {
        LENGTHS_BYTES + self.key_length() + self.value.len()
    }

    fn key_length(&self) -> usize {
        KEY_FIXED_BYTES + self.row.len() + self.family.len() + self.qualifier.len()
    }

    /// Appends the cell as a KeyValue. Its row and family must be within [`crate::limits`].
    #[inline]
    pub fn encode(&self, output: &mut impl BufMut) {
        let key_length = self.key_length();
        output.put_u32((8 + key_length + self.value.len()) as u32);
        output.put_u32(key_length as u32);
        output.put_u32(self.value.len() as u32);
        output.put_u16(self.row.len() as u16);
        output.put_slice(self.row);
        output.put_u8(self.family.len() as u8);
        output.put_slice(self.family);
        output.put_slice(self.qualifier);
        output.put_i64(self.timestamp);
        output.put_u8(self.kind as u8);
        output.put_slice(self.value);
    }

    /// Reads one KeyValue, and returns it with the bytes after it. Tags after the value are skipped.
    #[inline]
    pub fn decode(input: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (length, input) = input.split_first_chunk()?;
        let (body, rest) = input.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        let (key_length, body) = body.split_first_chunk()?;
        let (value_length, body) = body.split_first_chunk()?;
        let (key, body) = body.split_at_checked(u32::from_be_bytes(*key_length) as usize)?;
        let value = body.get(..u32::from_be_bytes(*value_length) as usize)?;
        let (row_length, key) = key.split_first_chunk()?;
        let (row, key) = key.split_at_checked(usize::from(u16::from_be_bytes(*row_length)))?;
        let (family_length, key) = key.split_first()?;
        let (family, key) = key.split_at_checked(usize::from(*family_length))?;
        let (kind, key) = key.split_last()?;
        let (qualifier, timestamp) = key.split_last_chunk()?;
        let (timestamp, kind) = (i64::from_be_bytes(*timestamp), CellKind::from_code(*kind)?);
        Some((Self { row, family, qualifier, timestamp, kind, value }, rest))
    }
}

/// The cells of one row, by family, then qualifier, then newest first. It may have none.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Row {
    /// Always exactly `cell_count` well-formed KeyValues.
    encoded: Bytes,
    cell_count: usize,
}

impl Row {
    /// Takes `cell_count` KeyValues off the front of `block`, which may come from anywhere.
    pub fn take(block: &mut Bytes, cell_count: usize) -> Result<Self> {
        let mut rest = &block[..];
        for _ in 0..cell_count {
            let malformed = || Error::InvalidArgument("the cell block is malformed".into());
            rest = Cell::decode(rest).ok_or_else(malformed)?.1;
        }
        let length = block.len() - rest.len();
        Ok(Self { encoded: block.split_to(length), cell_count })
    }

    /// Takes off the first `cell_count` cells, which the row must have.
    pub fn split_to(&mut self, cell_count: usize) -> Self {
        self.cell_count -= cell_count;
        Self::take(&mut self.encoded, cell_count).expect("the row has so many cells")
    }

    /// The row key, or nothing if there are no cells.
    pub fn key(&self) -> &[u8] {
        self.cells().next().map_or(&[], |cell| cell.row)
    }

    pub fn cells(&self) -> Cells<'_> {
        Cells(&self.encoded)
    }

    /// The newest version of a column.
    pub fn cell(&self, family: impl AsRef<[u8]>, qualifier: impl AsRef<[u8]>) -> Option<Cell<'_>> {
        self.cells()
            .find(|cell| cell.qualifier == qualifier.as_ref() && cell.family == family.as_ref())
    }

    /// The newest value of a column.
    pub fn value(&self, family: impl AsRef<[u8]>, qualifier: impl AsRef<[u8]>) -> Option<&[u8]> {
        self.cell(family, qualifier).map(|cell| cell.value)
    }

    /// The number of cells.
    pub fn len(&self) -> usize {
        self.cell_count
    }

    pub fn is_empty(&self) -> bool {
        self.cell_count == 0
    }

    pub fn encoded(&self) -> &Bytes {
        &self.encoded
    }
}

impl<'a> FromIterator<Cell<'a>> for Row {
    fn from_iter<I: IntoIterator<Item = Cell<'a>>>(cells: I) -> Self {
        let mut batch = RowBatch::default();
        cells.into_iter().for_each(|cell| batch.push(&cell));
        batch.into_row()
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.cells()).finish()
    }
}

/// The cells of a [`Row`].
#[derive(Clone)]
pub struct Cells<'a>(&'a [u8]);

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    #[inline]
    fn next(&mut self) -> Option<Cell<'a>> {
        let (cell, rest) = Cell::decode(self.0)?;
        self.0 = rest;
        Some(cell)
    }
}

/// Rows being written into one buffer.
#[derive(Debug, Default)]
pub struct RowBatch {
    encoded: Vec<u8>,
    /// Where each finished row ends, and how many cells it has.
    rows: Vec<(usize, usize)>,
    open_cell_count: usize,
}

impl RowBatch {
    pub fn with_capacity(bytes: usize) -> Self {
        Self { encoded: Vec::with_capacity(bytes), ..Self::default() }
    }

    /// Adds a cell to the open row.
    #[inline]
    pub fn push(&mut self, cell: &Cell<'_>) {
        self.encoded.reserve(cell.encoded_length());
        cell.encode(&mut self.encoded);
        self.open_cell_count += 1;
    }

    /// Finishes the open row, if it has any cells.
    pub fn end_row(&mut self) {
        if self.open_cell_count > 0 {
            self.rows.push((self.encoded.len(), std::mem::take(&mut self.open_cell_count)));
        }
    }

    pub fn row_count(&self) -> usize {
        self.rows.len()
    }

    pub fn open_cell_count(&self) -> usize {
        self.open_cell_count
    }

    pub fn byte_count(&self) -> usize {
        self.encoded.len()
    }

    #[inline]
    fn open_start(&self) -> usize {
        self.rows.last().map_or(0, |&(end, _)| end)
    }

    #[inline]
    pub fn open_byte_count(&self) -> usize {
        self.encoded.len() - self.open_start()
    }

    pub fn open_cells(&self) -> Cells<'_> {
        Cells(&self.encoded[self.open_start()..])
    }

    /// Empties the batch, and keeps its buffer.
    pub fn clear(&mut self) {
        self.encoded.clear();
        self.rows.clear();
        self.open_cell_count = 0;
    }

    /// Takes out the finished rows, and leaves the open one.
    pub fn take_rows(&mut self) -> Vec<Row> {
        if self.rows.is_empty() {
            return Vec::new();
        }
        let encoded = self.encoded.split_off(self.open_start());
        let open_cell_count = std::mem::take(&mut self.open_cell_count);
        std::mem::replace(self, Self { encoded, rows: Vec::new(), open_cell_count }).into_rows()
    }

    /// Takes out the first `cell_count` cells of the open row, which must be the only row.
    pub fn take_cells(&mut self, cell_count: usize) -> Row {
        assert!(self.rows.is_empty());
        let mut rest = std::mem::take(self).into_row();
        let taken = rest.split_to(cell_count);
        (self.encoded, self.open_cell_count) = (rest.encoded.to_vec(), rest.cell_count);
        taken
    }

    /// All the cells as one row.
    pub fn into_row(self) -> Row {
        let finished: usize = self.rows.iter().map(|(_, cell_count)| cell_count).sum();
        Row { encoded: self.encoded.into(), cell_count: finished + self.open_cell_count }
    }

    /// The rows, which go on sharing the buffer.
    pub fn into_rows(mut self) -> Vec<Row> {
        self.end_row();
        let (encoded, mut start) = (Bytes::from(self.encoded), 0);
        let row = |(end, cell_count)| Row {
            encoded: encoded.slice(std::mem::replace(&mut start, end)..end),
            cell_count,
        };
        self.rows.into_iter().map(row).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_survives_encoding_and_no_prefix_of_it_parses() {
        let kind = CellKind::Put;
        let cell =
            Cell { row: b"r", family: b"f", qualifier: b"", timestamp: 7, kind, value: b"v" };
        let row: Row = [cell, Cell { qualifier: b"q", value: b"", ..cell }].into_iter().collect();
        assert_eq!(Row::take(&mut row.encoded().clone(), 2).unwrap(), row);
        assert_eq!(row.cell("f", ""), Some(cell));
        for length in 0..row.encoded().len() {
            assert!(Row::take(&mut row.encoded().slice(..length), 2).is_err());
        }
    }
}
