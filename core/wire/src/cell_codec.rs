//! HBase's CellCodec, which few clients choose. Its blocks are turned into KeyValues and back.
//!
//! ```text
//! row | family | qualifier | i64 timestamp | u8 kind | value | i64 sequence
//! ```
//!
//! Each string of bytes follows its length, a `u32`. Integers are big-endian.

use basaltdb_model::limits::{FAMILY_NAME_BYTES_MAX, ROW_KEY_BYTES_MAX};
use basaltdb_model::{Cell, CellKind, Row};
use bytes::{BufMut, Bytes};

use crate::Malformed;
use crate::error::malformed;

pub(crate) fn encode(rows: &[Row]) -> Vec<u8> {
    let mut block = Vec::new();
    let put = |block: &mut Vec<u8>, part: &[u8]| {
        block.put_u32(part.len() as u32);
        block.put_slice(part);
    };
    for cell in rows.iter().flat_map(Row::cells) {
        [cell.row, cell.family, cell.qualifier].into_iter().for_each(|part| put(&mut block, part));
        block.put_i64(cell.timestamp);
        block.put_u8(cell.kind as u8);
        put(&mut block, cell.value);
        block.put_i64(0);
    }
    block
}

pub(crate) fn to_key_values(mut block: &[u8]) -> Result<Bytes, Malformed> {
    let mut key_values = Vec::with_capacity(block.len());
    while !block.is_empty() {
        match take_cell(&mut block) {
            Some(cell) => cell.encode(&mut key_values),
            None => return malformed("the cell block is not in the layout of CellCodec"),
        }
    }
    Ok(key_values.into())
}

fn take_cell<'a>(block: &mut &'a [u8]) -> Option<Cell<'a>> {
    fn fixed<const N: usize>(block: &mut &[u8]) -> Option<[u8; N]> {
        block.split_off(..N)?.try_into().ok()
    }
    let part = |block: &mut &'a [u8], length_max: usize| {
        let length = u32::from_be_bytes(fixed(block)?) as usize;
        block.split_off(..length).filter(|_| length <= length_max)
    };
    let cell = Cell {
        row: part(block, ROW_KEY_BYTES_MAX)?,
        family: part(block, FAMILY_NAME_BYTES_MAX)?,
        qualifier: part(block, usize::MAX)?,
        timestamp: i64::from_be_bytes(fixed(block)?),
        kind: CellKind::from_code(u8::from_be_bytes(fixed(block)?))?,
        value: part(block, usize::MAX)?,
    };
    fixed::<8>(block).map(|_| cell)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_has_these_bytes_and_no_prefix_of_them_parses() {
        let kind = CellKind::Put;
        let cell =
            Cell { row: b"r", family: b"f", qualifier: b"", timestamp: 7, kind, value: b"v" };
        let row = Row::from_iter([cell]);
        let block =
            b"\0\0\0\x01r\0\0\0\x01f\0\0\0\0\0\0\0\0\0\0\0\x07\x04\0\0\0\x01v\0\0\0\0\0\0\0\0";
        assert_eq!(to_key_values(block).as_ref(), Ok(row.encoded()));
        assert_eq!(encode(&[row]), block);
        assert!((1..block.len()).all(|length| to_key_values(&block[..length]).is_err()));
    }
}
