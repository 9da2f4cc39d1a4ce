//! A reader's place in one family of a memstore.
//!
//! The cursor copies out the cell that it is on and holds no lock between calls. If a write came
//! in between, it finds its place again by that copy.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Memstore;
use super::arena::{Address, Arena};
use super::sorted_list::Position;
use super::table::{Row, Table, Versions, search_rest};
use crate::cell::{Edge, Record, StoredCell, column_of};

pub(crate) struct MemstoreCursor {
    memstore: Arc<Memstore>,
    table: Option<usize>,
    place: Place,
}

#[derive(Default)]
struct Place {
    /// Cells above this are passed over.
    sequence: u64,
    row: Option<u32>,
    key: SmallVec<[u8; 32]>,
    /// The row's position, and the number of rows for which it holds.
    row_position: (Position, usize),
    /// The row's `cell_bytes` for which `column` and `version` hold.
    row_bytes: usize,
    column: Position,
    /// `None` is the column's first cell.
    version: Option<Position>,
    record: Option<Record>,
    encoded: Vec<u8>,
}

impl MemstoreCursor {
    pub fn new(memstore: &Arc<Memstore>, family: usize, sequence: u64) -> Self {
        let (table, place) = (memstore.table_of(family), Place { sequence, ..Place::default() });
        Self { memstore: memstore.clone(), table, place }
    }

    /// A cursor at the start of the row `key`, if there is such a row.
    #[inline]
    pub fn at_row(
        memstore: &Arc<Memstore>,
        family: usize,
        sequence: u64,
        (key, hash): (&[u8], u64),
    ) -> Option<Self> {
        let tables = memstore.tables.read();
        let table = tables.get(memstore.table_of(family)?)?;
        let row = table.find(key, hash)?;
        let mut cursor = Self::new(memstore, family, sequence);
        cursor.place.enter_row(table, row);
        Some(cursor)
    }

    #[inline]
    pub fn row(&self) -> Option<&[u8]> {
        self.place.row.map(|_| &self.place.key[..])
    }

    #[inline]
    pub fn record(&self) -> Option<&Record> {
        self.place.record.as_ref()
    }

    #[inline]
    pub fn cell(&self) -> Option<StoredCell<'_>> {
        self.place.record.as_ref().map(|record| record.cell(&self.place.encoded))
    }

    #[inline]
    fn with_table(&mut self, action: impl FnOnce(&mut Place, &Table)) {
        if let Some(index) = self.table
            && let Some(table) = self.memstore.tables.read().get(index)
        {
            action(&mut self.place, table);
        }
    }

    pub fn seek_row(&mut self, key: &[u8]) {
        self.with_table(|place, table| place.move_to_row(table, Some(table.search(key))));
    }

    pub fn seek_row_before(&mut self, end: &[u8]) {
        self.with_table(|place, table| {
            let is_here = place.row.is_some() && place.key[..] == *end;
            let end = if is_here { place.row_position(table) } else { table.search_end(end) };
            place.move_to_row(table, table.by_key.before(end));
        });
    }

    pub fn next_row(&mut self) {
        self.with_table(|place, table| {
            place.move_to_row(table, Some(table.by_key.after(place.row_position(table))));
        });
    }

    /// Moves forward to `edge`, which must be past the current cell.
    #[inline]
    pub fn seek_column(&mut self, edge: Edge<'_>) {
        self.with_table(|place, table| {
            let row = place.current_row(table);
            let is_beyond =
                |versions: &Versions| !edge.is_past(column_of(table.arena.at(versions.first)));
            let next = (place.row_bytes == row.cell_bytes).then(|| row.columns.after(place.column));
            let next = next.filter(|next| row.columns.get(*next).is_none_or(is_beyond));
            place.column = next.unwrap_or_else(|| row.search(&table.arena, edge));
            place.version = None;
            place.settle(&table.arena, row);
        });
    }

    #[inline]
    pub fn next_cell(&mut self) {
        self.with_table(|place, table| {
            let row = place.current_row(table);
            if place.row_bytes != row.cell_bytes {
                place.find_again(&table.arena, row);
            }
            place.step(row);
            place.settle(&table.arena, row);
        });
    }
}

impl Place {
    #[inline]
    fn current_row<'a>(&self, table: &'a Table) -> &'a Row {
        &table.rows[self.row.expect("the cursor is on a row") as usize]
    }

    fn row_position(&self, table: &Table) -> Position {
        let (position, row_count) = self.row_position;
        if row_count == table.rows.len() { position } else { table.search(&self.key) }
    }

    fn move_to_row(&mut self, table: &Table, position: Option<Position>) {
        (self.row, self.record) = (None, None);
        if let Some(position) = position
            && let Some(entry) = table.by_key.get(position)
        {
            self.row_position = (position, table.rows.len());
            self.enter_row(table, entry.row);
        }
    }

    #[inline]
    fn enter_row(&mut self, table: &Table, row: u32) {
        self.row = Some(row);
        self.key.clear();
        self.key.extend_from_slice(table.key(row));
        (self.column, self.version) = (Position::default(), None);
        self.settle(&table.arena, self.current_row(table));
    }

    fn find_again(&mut self, arena: &Arena, row: &Row) {
        let header = self.record.as_ref().expect("the cursor is on a cell").header;
        self.column = row.search(arena, Edge::before(column_of(&self.encoded)));
        let rest = row.columns.get(self.column).and_then(|versions| versions.rest.as_ref());
        // The first cell is not in `rest` and ranks above it all, so it is "found" at the end.
        self.version = rest
            .map(|rest| (rest, search_rest(rest, arena, &header)))
            .and_then(|(rest, position)| (position != rest.end()).then_some(position));
    }

    #[inline]
    fn step(&mut self, row: &Row) {
        let rest = row.columns.get(self.column).and_then(|versions| versions.rest.as_ref());
        self.version = rest.and_then(|rest| rest.before(self.version.unwrap_or(rest.end())));
        if self.version.is_none() {
            self.column = row.columns.after(self.column);
        }
    }

    #[inline]
    fn address(&self, row: &Row) -> Option<Address> {
        let versions = row.columns.get(self.column)?;
        match self.version {
            None => Some(versions.first),
            Some(position) => versions.rest.as_ref()?.get(position).copied(),
        }
    }

    /// Copies out the first cell from here on that the snapshot includes.
    #[inline]
    fn settle(&mut self, arena: &Arena, row: &Row) {
        self.row_bytes = row.cell_bytes;
        while let Some(address) = self.address(row) {
            let encoded = arena.at(address);
            let record = Record::trusted(encoded, 0);
            if record.header.arrival.sequence <= self.sequence {
                self.encoded.clear();
                self.encoded.extend_from_slice(&encoded[..record.end()]);
                self.record = Some(record);
                return;
            }
            self.step(row);
        }
        self.record = None;
    }
}
