//! One family's cells in a memstore: rows, each with its columns, each with its versions.
//!
//! A hash index finds a row, and a column points straight at its first cell, so neither the
//! number of rows nor the number of old versions slows a read or a write.

use std::ops::Range;

use basaltdb_model::KeyRange;
use hashbrown::HashTable;

use super::arena::{ALLOCATION_OVERHEAD_BYTES, Address, Arena, reserve_one};
use super::sorted_list::{Position, SortedList};
use crate::cell::{Edge, Header, Record, StoredCell, column_of};
use crate::encoding::{Input, prefix_of, put_slice};
use crate::file::row_hash;

#[derive(Default)]
pub(super) struct Table {
    pub arena: Arena,
    /// In order of arrival. An index into this names a row for good.
    pub rows: Vec<Row>,
    by_hash: HashTable<(u32, u32)>,
    pub by_key: SortedList<RowEntry>,
    /// All the memory that the table has allocated.
    pub bytes: usize,
}

pub(super) struct RowEntry {
    /// The key's first bytes, which settle most comparisons without a visit to the arena.
    prefix: [u64; 2],
    pub row: u32,
}

pub(super) struct Row {
    key: Address,
    pub columns: SortedList<Versions>,
    /// Grows with each insertion, which tells a cursor that its positions are void.
    pub cell_bytes: usize,
}

/// The cells of one column.
pub(super) struct Versions {
    pub first: Address,
    /// The others in reverse, so that the usual write appends.
    pub rest: Option<Box<SortedList<Address>>>,
}

fn long_prefix_of(key: &[u8]) -> [u64; 2] {
    [prefix_of(key), prefix_of(key.get(8..).unwrap_or_default())]
}

/// The index keeps half of each hash, so that growing it does not visit the keys.
fn spread(half_hash: u32) -> u64 {
    u64::from(half_hash) << 32 | u64::from(half_hash)
}

impl Table {
    #[inline]
    pub fn key(&self, row: u32) -> &[u8] {
        Input(self.arena.at(self.rows[row as usize].key)).slice().expect("the key is well formed")
    }

    #[inline]
    pub fn find(&self, key: &[u8], hash: u64) -> Option<u32> {
        let is_match =
            |&(half_hash, row): &(u32, u32)| half_hash == hash as u32 && self.key(row) == key;
        self.by_hash.find(spread(hash as u32), is_match).map(|&(_, row)| row)
    }

    /// The position of the first row from `key` on.
    pub fn search(&self, key: &[u8]) -> Position {
        let prefix = long_prefix_of(key);
        self.by_key.search(|entry| {
            entry.prefix.cmp(&prefix).then_with(|| self.key(entry.row).cmp(key)).is_lt()
        })
    }

    /// The position of the first row from `end` on, where an empty `end` is open.
    pub fn search_end(&self, end: &[u8]) -> Position {
        if end.is_empty() { self.by_key.end() } else { self.search(end) }
    }

    /// Where the rows in `range` stand in `by_key`.
    pub fn ranks_in(&self, range: &KeyRange) -> Range<usize> {
        self.by_key.rank(self.search(&range.start))..self.by_key.rank(self.search_end(&range.end))
    }

    pub fn find_or_add(&mut self, key: &[u8]) -> u32 {
        let hash = row_hash(key);
        if let Some(row) = self.find(key, hash) {
            return row;
        }
        let row = u32::try_from(self.rows.len()).expect("a memstore is flushed long before");
        let entry = RowEntry { prefix: long_prefix_of(key), row };
        self.by_key.insert(self.search(key), entry, &mut self.bytes);
        let key = self.arena.store(key.len() + 5, &mut self.bytes, |page| put_slice(page, key));
        reserve_one(&mut self.rows, &mut self.bytes);
        self.rows.push(Row { key, columns: SortedList::default(), cell_bytes: 0 });
        self.bytes -= self.by_hash.allocation_size();
        self.by_hash
            .insert_unique(spread(hash as u32), (hash as u32, row), |entry| spread(entry.0));
        self.bytes += self.by_hash.allocation_size();
        row
    }

    #[inline]
    pub fn insert(&mut self, row: u32, cell: &StoredCell<'_>) {
        let Self { arena, rows, bytes, .. } = self;
        let address = arena.store(cell.length_max(), bytes, |page| cell.encode(page));
        let row = &mut rows[row as usize];
        row.cell_bytes += cell.length_max();
        let column = cell.column();
        let position = row.search(arena, Edge::before(column));
        match row.columns.get_mut(position) {
            Some(versions) if column_of(arena.at(versions.first)).order(column).is_eq() => {
                versions.insert(arena, address, cell.header, bytes);
            }
            _ => row.columns.insert(position, Versions { first: address, rest: None }, bytes),
        }
    }
}

impl Row {
    /// The position of the first column beyond `edge`.
    #[inline]
    pub fn search(&self, arena: &Arena, edge: Edge<'_>) -> Position {
        self.columns.search(|versions| edge.is_past(column_of(arena.at(versions.first))))
    }
}

#[inline]
fn header_at(arena: &Arena, address: Address) -> Header {
    Record::trusted(arena.at(address), 0).header
}

/// The position in [`Versions::rest`] of the cell with `header`, or where it belongs.
pub(super) fn search_rest(rest: &SortedList<Address>, arena: &Arena, header: &Header) -> Position {
    rest.search(|other| header_at(arena, *other).rank() < header.rank())
}

impl Versions {
    /// A cell of equal rank is from the same write, which no reader sees yet. It is replaced.
    #[inline]
    fn insert(&mut self, arena: &Arena, address: Address, header: &Header, bytes: &mut usize) {
        let order = header.rank().cmp(&header_at(arena, self.first).rank());
        if order.is_eq() {
            self.first = address;
            return;
        }
        let rest = self.rest.get_or_insert_with(|| {
            *bytes += size_of::<SortedList<Address>>() + ALLOCATION_OVERHEAD_BYTES;
            Box::default()
        });
        if order.is_gt() {
            return rest.insert(rest.end(), std::mem::replace(&mut self.first, address), bytes);
        }
        let position = search_rest(rest, arena, header);
        match rest.get_mut(position) {
            Some(other) if header_at(arena, *other).rank() == header.rank() => *other = address,
            _ => rest.insert(position, address, bytes),
        }
    }
}
