//! A snapshot of a store, and reads of single rows from it.

use std::sync::Arc;

use basaltdb_filter::{Next, RowOrder, Sieve};
use basaltdb_model::{Row, RowBatch, Scan, Selection, TimeRange, Timestamp};
use basaltdb_runtime::buggify;
use basaltdb_runtime::task::yield_now;
use bytes::Bytes;
use smallvec::SmallVec;

use super::Scanner;
use super::selector::{Qualifiers, Selector};
use super::sink::{Budget, RowSink, Sink};
use crate::cell::StoredCell;
use crate::encoding::Input;
use crate::families::{Family, is_internal};
use crate::file::{Caching, FileCursor, row_hash};
use crate::layers::{Layers, Progress};
use crate::memstore::{Memstore, MemstoreCursor};
use crate::merge::{CellMerge, Cursor};
use crate::rules::Moment;
use crate::write::Write;
use crate::{Engine, Result, StoreError};

/// Enough for most rows, so that the buffer seldom grows.
const ROW_BUFFER_BYTES: usize = 2048;
/// The cells that a get examines before other tasks get a turn.
const TURN_CELL_COUNT: usize = 8192;

/// The bytes by which a row grows before its reader is asked again.
const ALLOWED_STEP_BYTES: usize = 64 << 10;

/// Is told how large a result has become, now and then, and ends the read by failing.
pub type Allow<'a> = &'a mut (dyn FnMut(usize) -> basaltdb_model::Result<()> + Send);

/// The store as of one write. Later writes, flushes, compactions and splits do not change it.
#[derive(Clone)]
pub struct View {
    pub(super) engine: Engine,
    pub(super) layers: Arc<Layers>,
    /// The last write that the view sees in `layers`.
    pub(super) applied: Moment,
    /// With the pending writes.
    pub(super) progress: Progress,
    pending: Option<Result<Arc<Memstore>>>,
    pending_bytes: usize,
}

/// The newest visible version of a column.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Latest {
    pub timestamp: Timestamp,
    pub ttl_ms: Option<i64>,
    pub value: Bytes,
}

impl Sink for Option<Latest> {
    fn push(&mut self, cell: &StoredCell<'_>) -> Result<Next> {
        let (timestamp, ttl_ms) = (cell.header.timestamp, cell.header.ttl_ms);
        *self = Some(Latest { timestamp, ttl_ms, value: Bytes::copy_from_slice(cell.value) });
        Ok(Next::Family)
    }
}

/// A filter sees every visible version, and its sieve counts those that pass.
pub(super) fn versions_to_offer(selection: &Selection) -> u32 {
    if selection.filter.is_some() { u32::MAX } else { selection.versions }
}

impl View {
    pub(crate) fn new(engine: Engine, layers: Arc<Layers>, progress: Progress) -> Self {
        Self { engine, layers, applied: progress.moment, progress, pending: None, pending_bytes: 0 }
    }

    /// The last write that the view sees, be it pending.
    pub fn sequence(&self) -> u64 {
        self.progress.moment.sequence
    }

    /// The time against which the view's cells expire.
    pub fn time(&self) -> Timestamp {
        self.progress.moment.time
    }

    /// Whether a later time could change an answer, internal families aside.
    pub fn may_expire(&self) -> bool {
        self.layers.families.has_ttl || self.progress.has_cell_ttl
    }

    /// Lays writes that are not yet applied, in their order, over the view, and moves its time up
    /// to `time`. Those that the view already has are ignored. Reads fail if one is malformed, or
    /// if the view shares earlier pending writes with a clone.
    pub fn add_pending(&mut self, writes: impl IntoIterator<Item: AsRef<[u8]>>, time: Timestamp) {
        let time = self.time().max(time);
        if let Err(error) = writes.into_iter().try_for_each(|it| self.overlay(it.as_ref())) {
            self.pending = Some(Err(error));
        }
        self.progress.moment.time = self.time().max(time);
    }

    /// The view after [`Self::add_pending`].
    pub fn with_pending(mut self, writes: Vec<Bytes>, time: Timestamp) -> Self {
        self.add_pending(writes, time);
        self
    }

    /// How much [`Self::add_pending`] has been given.
    pub fn pending_bytes(&self) -> usize {
        self.pending_bytes
    }

    fn overlay(&mut self, writes: &[u8]) -> Result<()> {
        self.pending_bytes += writes.len();
        let mut input = Input(writes);
        while let Some(write) = Write::take(&mut input)? {
            if write.arrival.sequence > self.sequence() {
                let families = &self.layers.families;
                self.progress.pass(families, write.clone())?;
                let overlay = self.pending.get_or_insert_with(|| Ok(Memstore::transient().into()));
                let shared = || StoreError::Refused("the view shares its pending writes".into());
                Arc::get_mut(overlay.as_mut().map_err(|error| error.clone())?)
                    .ok_or_else(shared)?
                    .insert(families, write)?;
            }
        }
        Ok(())
    }

    pub(super) fn pending(&self) -> Result<Option<&Arc<Memstore>>> {
        self.pending.as_ref().map(Result::as_ref).transpose().map_err(Clone::clone)
    }

    #[inline]
    fn selects(&self, selection: &Selection, family: &[u8]) -> bool {
        match selection.columns.is_empty() {
            true => !is_internal(family),
            false => selection.columns.contains_key(family),
        }
    }

    #[inline]
    pub(super) fn selector(&self, family: usize, time_range: TimeRange, versions: u32) -> Selector {
        Selector::new(
            &self.layers.families.list[family],
            self.progress.moment,
            time_range,
            versions,
        )
    }

    /// The selected families in the order of reading, each with whether it is essential.
    #[inline]
    pub(super) fn selected_families(
        &self,
        selection: &Selection,
        sieve: Option<&Sieve>,
    ) -> SmallVec<[(usize, bool); 4]> {
        let mut selected = SmallVec::new();
        for (index, Family { name, .. }) in self.layers.families.list.iter().enumerate() {
            if self.selects(selection, name) {
                selected.push((index, sieve.is_none_or(|sieve| sieve.is_essential(name))));
            }
        }
        selected.sort_by_key(|&(_, is_essential): &(_, bool)| !is_essential);
        selected
    }

    /// A row outside the store's range has no cells.
    pub async fn get(&self, row: &[u8], selection: &Selection) -> Result<Row> {
        self.read_row(row, selection, usize::MAX, &mut |_| Ok(())).await
    }

    /// As [`Self::get`], for a reader with limited memory.
    pub async fn get_within(
        &self,
        row: &[u8],
        selection: &Selection,
        allow: Allow<'_>,
    ) -> Result<Row> {
        self.read_row(row, selection, usize::MAX, allow).await
    }

    /// The beginning of what [`Self::get`] gives, which is empty only if that is.
    pub async fn get_first(&self, row: &[u8], selection: &Selection) -> Result<Row> {
        self.read_row(row, selection, 1, &mut |_| Ok(())).await
    }

    /// Stops once it has `bytes_end` bytes.
    async fn read_row(
        &self,
        row: &[u8],
        selection: &Selection,
        bytes_end: usize,
        allow: Allow<'_>,
    ) -> Result<Row> {
        let mut sieve = Sieve::new(selection, RowOrder::FORWARD).map_err(StoreError::Filter)?;
        let output = &mut RowBatch::with_capacity(ROW_BUFFER_BYTES);
        let work_end = buggify::limit!("gets yield early", TURN_CELL_COUNT, 2);
        let budget =
            &mut Budget { examined: 0, work_end, bytes_end: bytes_end.min(ALLOWED_STEP_BYTES) };
        for (index, is_essential) in self.selected_families(selection, sieve.as_deref()) {
            if output.byte_count() >= bytes_end
                || sieve.as_mut().is_some_and(|sieve| !sieve.start_family(is_essential))
            {
                break;
            }
            let family = &self.layers.families.list[index].name;
            let qualifiers = Qualifiers::of(selection.columns.get(family));
            let time_range = selection.time_range_of(family);
            let mut cells = self.find(index, row, qualifiers, time_range).await?;
            let mut selector = self.selector(index, time_range, versions_to_offer(selection));
            let sieve = sieve.as_deref_mut();
            let mut sink = RowSink { output, row, family, sieve, budget, last_output: None };
            while !selector.read(&mut cells, row, qualifiers, &mut sink).await?
                && sink.output.byte_count() < bytes_end
            {
                let bytes = sink.output.byte_count();
                if bytes >= sink.budget.bytes_end {
                    allow(bytes).map_err(StoreError::Stopped)?;
                    sink.budget.bytes_end = bytes_end.min(bytes + ALLOWED_STEP_BYTES);
                }
                sink.budget.work_end += TURN_CELL_COUNT;
                yield_now().await;
            }
        }
        if let Some(sieve) = &mut sieve {
            sieve.end_row(|cell| output.push(cell));
        }
        let output = std::mem::take(output);
        Ok(if output.open_cell_count() == 0 { Row::default() } else { output.into_row() })
    }

    pub async fn latest(
        &self,
        row: &[u8],
        family: &[u8],
        qualifier: &[u8],
        time_range: TimeRange,
    ) -> Result<Option<Latest>> {
        let (family, qualifiers) =
            (self.layers.families.index_of(family)?, Qualifiers::One(qualifier));
        let mut cells = self.find(family, row, qualifiers, time_range).await?;
        let mut latest = None;
        self.selector(family, time_range, 1).read(&mut cells, row, qualifiers, &mut latest).await?;
        Ok(latest)
    }

    async fn find(
        &self,
        family: usize,
        row: &[u8],
        qualifiers: Qualifiers<'_>,
        time_range: TimeRange,
    ) -> Result<CellMerge> {
        let layer_count = self.layers.files[family].len() + self.layers.memstores.len();
        let mut cells = CellMerge::with_capacity(layer_count);
        if !self.layers.range.contains(row) {
            return Ok(cells);
        }
        let key = (row, row_hash(row));
        let pending = self.pending()?.map(|overlay| (overlay, u64::MAX));
        let applied =
            self.layers.memstores.iter().map(|memstore| (memstore, self.applied.sequence));
        for (memstore, sequence) in applied.chain(pending) {
            if let Some(cursor) = MemstoreCursor::at_row(memstore, family, sequence, key) {
                cells.add(Cursor::Memstore(cursor));
            }
        }
        let only_qualifier = if let Qualifiers::One(only) = qualifiers { Some(only) } else { None };
        for reference in self.layers.files[family].iter().filter(|file| file.bears_on(time_range)) {
            if reference.file.summary.may_hold(row) && reference.bounds.contains(row) {
                let mut cursor = FileCursor::new(&reference.file, Caching::Fill);
                if cursor.find_row(key, only_qualifier).await? {
                    cells.add(Cursor::File(cursor));
                }
            }
        }
        cells.elect();
        Ok(cells)
    }

    /// Covers the part of `scan` within the store's range. It ignores the limit and the batch size.
    pub fn scan(&self, scan: &Scan) -> Scanner {
        Scanner::new(self.clone(), scan)
    }
}
