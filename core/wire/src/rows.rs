//! Rows in replies: passed through in the cell block, or spelled out inline.

use basaltdb_model::limits::{FAMILY_NAME_BYTES_MAX, ROW_KEY_BYTES_MAX};
use basaltdb_model::{Cell, CellKind, Row, WriteOutcome};
use bytes::Bytes;

use crate::error::malformed;
use crate::{Codec, Malformed, Operation, Outcome, message};

/// The message for an outcome, and the cells that must follow in the block.
pub(crate) fn encode_outcome(
    outcome: Outcome,
    wants_cells: bool,
    codec: Codec,
) -> (message::Row, Option<Row>) {
    match outcome {
        Outcome::Exists(exists) => {
            (message::Row { exists: Some(exists), ..Default::default() }, None)
        }
        Outcome::Row(row) | Outcome::Written(WriteOutcome { cells: row, .. }) => match codec {
            _ if row.is_empty() || !wants_cells => (message::Row::default(), None),
            Codec::Inline => (encode_inline(&row), None),
            Codec::KeyValue | Codec::Cell => {
                let block_cell_count = Some(row.len() as i32);
                (message::Row { block_cell_count, ..Default::default() }, Some(row))
            }
        },
    }
}

pub(crate) fn encode_inline(row: &Row) -> message::Row {
    let share = |part| row.encoded().slice_ref(part);
    let cells = row.cells().map(|cell| message::Cell {
        row: share(cell.row),
        family: share(cell.family),
        qualifier: share(cell.qualifier),
        timestamp: cell.timestamp as u64,
        kind: cell.kind as i32,
        value: share(cell.value),
    });
    message::Row { cells: cells.collect(), ..Default::default() }
}

pub(crate) fn decode_row(row: message::Row, block: &mut Bytes) -> Result<Row, Malformed> {
    match usize::try_from(row.block_cell_count()) {
        Ok(0) if row.cells.is_empty() => Ok(Row::default()),
        Ok(0) => row.cells.iter().map(decode_cell).collect(),
        Ok(count) if row.cells.is_empty() => Ok(Row::take(block, count)?),
        _ => malformed("a row has a negative cell count, or cells both inline and in the block"),
    }
}

fn decode_cell(cell: &message::Cell) -> Result<Cell<'_>, Malformed> {
    let message::Cell { row, family, qualifier, value, .. } = cell;
    let fits = row.len() <= ROW_KEY_BYTES_MAX && family.len() <= FAMILY_NAME_BYTES_MAX;
    match u8::try_from(cell.kind).ok().and_then(CellKind::from_code) {
        Some(kind) if fits => {
            Ok(Cell { row, family, qualifier, timestamp: cell.timestamp as i64, kind, value })
        }
        _ => malformed("a cell has an unknown type, or too long a row key or family"),
    }
}

/// Puts together what a reply said about `operation`. Nothing that it needs is assumed.
pub(crate) fn decode_outcome(
    operation: &Operation,
    row: Option<Row>,
    exists: Option<bool>,
    applied: Option<bool>,
) -> Result<Outcome, Malformed> {
    let outcome = match operation {
        Operation::Get(_) => row.map(Outcome::Row),
        Operation::Exists(_) => exists.map(Outcome::Exists),
        Operation::Write(write) => {
            let applied = if write.condition.is_some() { applied } else { Some(true) };
            let cells = row.unwrap_or_default();
            applied.map(|applied| Outcome::Written(WriteOutcome { applied, cells }))
        }
    };
    outcome.map_or_else(|| malformed("a reply lacks the answer to its operation"), Ok)
}
