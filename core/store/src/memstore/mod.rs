//! The writes that are not yet in a file.
//!
//! Cells are only ever added, so a reader gets a snapshot by ignoring those above a sequence.

mod arena;
mod cursor;
mod sorted_list;
mod table;

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use basaltdb_model::KeyRange;
use bytes::Bytes;
pub(crate) use cursor::MemstoreCursor;
use parking_lot::RwLock;
use table::Table;

use crate::cell::StoredCell;
use crate::families::Families;
use crate::write::Write;
use crate::{Engine, Result};

/// Adds its bytes to one of the engine's totals for as long as it lives.
pub(crate) struct Charge {
    total: Option<Arc<AtomicUsize>>,
    bytes: AtomicUsize,
}

impl Charge {
    fn new(total: &Arc<AtomicUsize>) -> Self {
        Self { total: Some(total.clone()), bytes: AtomicUsize::new(0) }
    }

    fn add(&self, bytes: usize) {
        self.bytes.fetch_add(bytes, Relaxed);
        if let Some(total) = &self.total {
            total.fetch_add(bytes, Relaxed);
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes.load(Relaxed)
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        if let Some(total) = &self.total {
            total.fetch_sub(self.bytes(), Relaxed);
        }
    }
}

pub(crate) struct Memstore {
    /// By the family's index when they were written. Families beyond the end have no cells.
    tables: Arc<RwLock<Vec<Table>>>,
    /// Each family's table, if the schema has changed since then.
    renumbering: Option<Vec<Option<usize>>>,
    /// The memory in use.
    pub allocated: Arc<Charge>,
    /// The same again, held by the stores that have yet to flush it.
    unflushed: Weak<Charge>,
}

impl Memstore {
    /// The memstore counts as unflushed until the charge is dropped.
    pub fn new(engine: &Engine) -> (Arc<Self>, Arc<Charge>) {
        let charge = Arc::new(Charge::new(engine.unflushed_total()));
        let (allocated, unflushed) =
            (Arc::new(Charge::new(engine.allocated_total())), Arc::downgrade(&charge));
        (Arc::new(Self { tables: Arc::default(), renumbering: None, allocated, unflushed }), charge)
    }

    /// A memstore for pending writes, which no total counts.
    pub fn transient() -> Self {
        let allocated = Arc::new(Charge { total: None, bytes: AtomicUsize::new(0) });
        Self { tables: Arc::default(), renumbering: None, allocated, unflushed: Weak::new() }
    }

    /// The same frozen cells under a new schema. `origins` gives each family's index in the old.
    pub fn renumber(&self, origins: &[Option<usize>]) -> Arc<Self> {
        Arc::new(Self {
            tables: self.tables.clone(),
            renumbering: Some(origins.iter().map(|origin| self.table_of((*origin)?)).collect()),
            allocated: self.allocated.clone(),
            unflushed: self.unflushed.clone(),
        })
    }

    #[inline]
    fn table_of(&self, family: usize) -> Option<usize> {
        self.renumbering.as_ref().map_or(Some(family), |tables| tables[family])
    }

    pub fn is_flushed(&self) -> bool {
        self.unflushed.strong_count() == 0
    }

    pub fn insert(&self, families: &Families, mut write: Write<'_>) -> Result<()> {
        let mut tables = self.tables.write();
        let mut allocated = 0;
        // The last cell's family: its name, its index and the row's index in it.
        let mut place: Option<(&[u8], usize, u32)> = None;
        while let Some(cell) = write.next_cell()? {
            let known = place.filter(|(name, ..)| *name == cell.family);
            let family = match known {
                Some((_, family, _)) => family,
                None => families.index_of(cell.family)?,
            };
            if let Some(missing @ 1..) = (family + 1).checked_sub(tables.len()) {
                tables.reserve_exact(missing);
                tables.resize_with(family + 1, Table::default);
                allocated += missing * size_of::<Table>();
            }
            let table = &mut tables[family];
            let bytes_before = table.bytes;
            let row = known.map_or_else(|| table.find_or_add(write.row), |(.., row)| row);
            let (qualifier, value) = (cell.qualifier, cell.value);
            table.insert(row, &StoredCell { header: &cell.header, qualifier, value });
            allocated += table.bytes - bytes_before;
            place = Some((cell.family, family, row));
        }
        if allocated > 0 {
            self.allocated.add(allocated);
            self.unflushed.upgrade().inspect(|charge| charge.add(allocated));
        }
        Ok(())
    }

    /// The part of the memory in use that the rows in `range` account for.
    pub fn bytes_in(&self, range: &KeyRange) -> usize {
        let share = |table: &Table| {
            let (part, whole) = (table.ranks_in(range).len(), table.rows.len().max(1));
            (table.bytes as u64 * part as u64 / whole as u64) as usize
        };
        self.tables.read().iter().map(share).sum()
    }

    /// Adds about `count` evenly spaced rows of each family to `samples`, each with an estimate of
    /// the bytes that it stands for. The first row in `range` is among them.
    pub fn sample(&self, range: &KeyRange, count: usize, samples: &mut Vec<(Bytes, u64)>) {
        for table in self.tables.read().iter() {
            let ranks = table.ranks_in(range);
            let stride = (ranks.len() / count).max(1);
            for entry in table.by_key.iter().take(ranks.end).skip(ranks.start).step_by(stride) {
                let key = table.key(entry.row);
                let bytes = key.len() + table.rows[entry.row as usize].cell_bytes;
                samples.push((Bytes::copy_from_slice(key), (bytes * stride) as u64));
            }
        }
    }
}
