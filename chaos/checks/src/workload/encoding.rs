//! Between the numbers in a history and the bytes in a table.
//!
//! A register's value is its write's id, incompressible padding, and a checksum of both. The log
//! is a run of ids. Every number is eight bytes, big-endian.

use basaltdb_model::{
    Cell, CellKind, Comparison, Condition, Edit, Mutation, MutationKind, Row, RowWrite,
    SERVER_TIME, Selection,
};
use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::history::row::{
    ABSENT, COLUMNS, COUNTER, Change, ColumnSet, FAMILIES, Guard, LOG, RowValue, lane_amount,
};

#[derive(Clone, Copy)]
pub(super) struct Encoder {
    pub padding_bytes_max: usize,
}

impl Encoder {
    /// The same bytes each time, so that a condition can ask for them.
    fn register_value(self, id: u64, register: usize) -> Bytes {
        let noise = |index: u64| xxh3_64_with_seed(&id.to_be_bytes(), index << 8 | register as u64);
        let padding_length = (noise(0) % (self.padding_bytes_max as u64 + 1)) as usize;
        let padding = (1..).flat_map(|index| noise(index).to_be_bytes()).take(padding_length);
        let mut value: Vec<u8> = id.to_be_bytes().into_iter().chain(padding).collect();
        value.extend(xxh3_64_with_seed(&value, register as u64).to_be_bytes());
        value.into()
    }

    pub fn write(self, key: &Bytes, id: u64, change: Change) -> RowWrite {
        let mutation = |kind, edits| Mutation { edits, ..Mutation::new(kind, key.clone()) };
        let number = |column, number: u64| {
            vec![edit(COLUMNS[column], CellKind::Put, number.to_be_bytes().to_vec().into())]
        };
        match change {
            Change::Increment { lane } => {
                mutation(MutationKind::Increment, number(COUNTER, lane_amount(lane))).into()
            }
            Change::Append => mutation(MutationKind::Append, number(LOG, id)).into(),
            Change::Mutate { guard, set, delete } => {
                let mut mutations = Vec::new();
                if delete != ColumnSet::NONE {
                    mutations.push(mutation(MutationKind::Delete, markers(delete)));
                }
                if set != ColumnSet::NONE {
                    let put = |r| edit(COLUMNS[r], CellKind::Put, self.register_value(id, r));
                    mutations.push(mutation(MutationKind::Put, set.iter().map(put).collect()));
                }
                RowWrite {
                    mutations,
                    condition: guard.map(|guard| self.condition(guard)),
                    nonce: None,
                }
            }
        }
    }

    fn condition(self, Guard { register, equal, value }: Guard) -> Condition {
        let (family, qualifier) = COLUMNS[register];
        // A missing cell fails even "not equal", which the model's guard would pass.
        assert!(equal || value == ABSENT);
        let comparison = if equal { Comparison::Equal } else { Comparison::NotEqual };
        let value =
            if value == ABSENT { Bytes::new() } else { self.register_value(value, register) };
        Condition::value(family.into(), qualifier.into(), comparison, value)
    }
}

fn edit((family, qualifier): (&'static str, &'static str), kind: CellKind, value: Bytes) -> Edit {
    Edit { family: family.into(), qualifier: qualifier.into(), timestamp: SERVER_TIME, kind, value }
}

/// The family whose columns are exactly these. It is named as a whole, not column by column.
fn as_family(columns: ColumnSet) -> Option<&'static str> {
    (0..FAMILIES.len()).find(|&family| ColumnSet::family(family) == columns).map(|f| FAMILIES[f])
}

fn markers(columns: ColumnSet) -> Vec<Edit> {
    let column_marker = |column| edit(COLUMNS[column], CellKind::DeleteColumn, Bytes::new());
    match as_family(columns) {
        _ if columns == ColumnSet::ALL => Vec::new(),
        Some(family) => vec![edit((family, ""), CellKind::DeleteFamily, Bytes::new())],
        None => columns.iter().map(column_marker).collect(),
    }
}

pub(super) fn selection(columns: ColumnSet) -> Selection {
    let mut selection = Selection::default();
    if let Some(family) = as_family(columns) {
        selection.columns.entry(family.into()).or_default();
    } else if columns != ColumnSet::ALL {
        for (family, qualifier) in columns.iter().map(|column| COLUMNS[column]) {
            selection.columns.entry(family.into()).or_default().insert(qualifier.into());
        }
    }
    selection
}

/// Reads the cells of row `key`, which must be intact, in order and among `columns`.
pub(super) fn decode(key: &[u8], columns: ColumnSet, row: &Row) -> Result<RowValue, String> {
    let mut value = RowValue::default();
    let mut previous = None;
    for cell in row.cells() {
        let name = (cell.family, cell.qualifier);
        let is_named = |&c: &usize| (COLUMNS[c].0.as_bytes(), COLUMNS[c].1.as_bytes()) == name;
        let column =
            columns.iter().find(is_named).filter(|_| cell.row == key && cell.kind == CellKind::Put);
        let column = column.ok_or_else(|| format!("a cell that was not asked for: {cell:?}"))?;
        if previous.replace(name) >= Some(name) {
            return Err(format!("a cell that is repeated or out of order: {cell:?}"));
        }
        decode_cell(&cell, column, &mut value)
            .ok_or_else(|| format!("a damaged cell: {cell:?}"))?;
    }
    Ok(value)
}

fn decode_cell(cell: &Cell, column: usize, value: &mut RowValue) -> Option<()> {
    match (column, cell.value.as_chunks()) {
        (COUNTER, (&[number], [])) => value.counter = u64::from_be_bytes(number),
        (LOG, (ids @ [_, ..], [])) => {
            value.log = ids.iter().copied().map(u64::from_be_bytes).collect()
        }
        (COUNTER | LOG, _) => return None,
        (register, _) => {
            let (body, checksum) = cell.value.split_last_chunk()?;
            (xxh3_64_with_seed(body, register as u64).to_be_bytes() == *checksum).then_some(())?;
            value.registers[register] = u64::from_be_bytes(*body.first_chunk()?);
        }
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_intact_cells_of_the_right_row_and_columns_decode() {
        let encoder = Encoder { padding_bytes_max: 100 };
        let [first, second] = [0, 1].map(|register| encoder.register_value(7, register));
        let (kind, value) = (CellKind::Put, &first[..]);
        let a = Cell { row: b"r", family: b"a", qualifier: b"", timestamp: 1, kind, value };
        let b = Cell { qualifier: b"x", value: &second, ..a };
        let read =
            |columns, cells: &[Cell]| decode(b"r", columns, &cells.iter().copied().collect());
        assert_eq!(read(ColumnSet::ALL, &[a, b]).unwrap().registers, [7, 7, 0, 0]);
        assert!(read(ColumnSet::of(0), &[a, b]).is_err());
        let bad_rows: [&[Cell]; 6] = [
            &[b, a],
            &[a, a],
            &[Cell { row: b"s", ..a }],
            &[Cell { value: &second, ..a }],
            &[Cell { value: &first[1..], ..a }],
            &[Cell { qualifier: b"count", ..a }],
        ];
        for cells in bad_rows {
            assert!(read(ColumnSet::ALL, cells).is_err(), "{cells:?}");
        }
    }
}
