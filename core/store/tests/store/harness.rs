//! Plays the part of a node: it drives a table's stores as replication does, beside the model.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use basaltdb_model::{KeyRange, Row, RowBatch, Scan, Selection, TableSchema};
use basaltdb_store::{
    Engine, Image, Latest, NewCell, Result, ScanLimits, Scanner, Store, StoreError, StoreOptions,
    View, sequence_after_purge,
};
use bytes::Bytes;

use crate::model::Model;
use crate::support::{TestDisk, encode};

type Job<T> = Option<Pin<Box<dyn Future<Output = Result<T>> + Send>>>;

struct Region {
    store: Store,
    /// What a restart begins from. It is the parent's until a daughter has flushed.
    durable: Image,
    has_own_image: bool,
    flush: Job<Image>,
    compaction: Job<bool>,
}

#[derive(Clone)]
struct Entry {
    row: Vec<u8>,
    sequence: u64,
    time: i64,
    encoded: Bytes,
    alter: Option<Alter>,
}

#[derive(Clone)]
pub struct Alter {
    pub schema: Arc<TableSchema>,
    /// It starts empty, even if the schema before had one of its name.
    pub new_family: Option<&'static [u8]>,
}

impl Entry {
    /// Regions share one sequence and time, so a write elsewhere is an empty write here.
    fn within(&self, range: &KeyRange) -> Bytes {
        match range.contains(&self.row) {
            true => self.encoded.clone(),
            false => encode(b"", self.sequence, self.time, &[]).into(),
        }
    }
}

struct OpenScan {
    scanner: Scanner,
    expected: VecDeque<Row>,
}

pub struct Node {
    disk: TestDisk,
    engine: Engine,
    regions: Vec<Region>,
    log: Vec<Entry>,
    /// The entries from here on are pending.
    applied_count: usize,
    /// It has the pending entries too.
    pub model: Model,
    scans: Vec<OpenScan>,
}

/// Polls a job so many times, and gives its output if it ended well.
async fn advance<T>(job: &mut Job<T>, polls: usize) -> Option<T> {
    for _ in 0..polls {
        if let Some(output) = futures::future::poll_immediate(job.as_mut()?).await {
            *job = None;
            assert!(matches!(output, Ok(_) | Err(StoreError::Io { .. })), "{:?}", output.err());
            return output.ok();
        }
    }
    None
}

impl Region {
    fn new(store: Store, durable: Image) -> Self {
        Self { store, durable, has_own_image: false, flush: None, compaction: None }
    }

    async fn work(&mut self, polls: usize) {
        if let Some(image) = advance(&mut self.flush, polls).await {
            (self.durable, self.has_own_image) = (image, true);
        }
        let is_compacted = advance(&mut self.compaction, polls).await == Some(true);
        if is_compacted && self.has_own_image && self.flush.is_none() {
            self.durable = self.store.image();
        }
    }
}

impl Node {
    pub async fn start(seed: u64, options: StoreOptions, schema: Arc<TableSchema>) -> Self {
        let disk = TestDisk::new(seed);
        let engine = disk.engine(options).await;
        let image = Store::empty_image(KeyRange::ALL, &schema);
        let regions = vec![Region::new(Store::open(&engine, image.clone()).unwrap(), image)];
        let model = Model::new(&schema);
        Self { disk, engine, regions, log: Vec::new(), applied_count: 0, model, scans: Vec::new() }
    }

    fn propose(&mut self, row: &[u8], next: fn(u64) -> u64, cells: &[NewCell<'_>]) {
        let sequence = next(self.log.last().map_or(0, |entry| entry.sequence));
        let time = self.model.time;
        let encoded = encode(row, sequence, time, cells).into();
        self.log.push(Entry { row: row.to_vec(), sequence, time, encoded, alter: None });
    }

    pub fn write(&mut self, row: &[u8], cells: &[NewCell<'_>]) {
        self.model.write(row, cells);
        self.propose(row, |sequence| sequence + 1, cells);
    }

    pub fn purge(&mut self) {
        self.model.purge();
        self.propose(b"", sequence_after_purge, &[]);
    }

    /// An alter is a barrier, so it is never pending. Jobs under way end on the retired stores.
    pub async fn alter(&mut self, alter: &Alter) {
        self.model.alter(&alter.schema, alter.new_family);
        self.propose(b"", |sequence| sequence + 1, &[]);
        self.log.last_mut().unwrap().alter = Some(alter.clone());
        self.apply();
        for region in &mut self.regions {
            region.work(usize::MAX).await;
            region.has_own_image = false;
        }
    }

    pub fn request_merge(&self) {
        self.regions.iter().for_each(|region| region.store.request_merge(None));
    }

    fn replay(mut store: Store, entries: &[Entry]) -> Store {
        let new = &entries[entries.partition_point(|entry| entry.sequence <= store.sequence())..];
        for run in new.split_inclusive(|entry| entry.alter.is_some()) {
            let writes: Vec<u8> =
                run.iter().flat_map(|entry| entry.within(store.range())).collect();
            store.apply(&writes).unwrap();
            if let Some(Alter { schema, new_family }) = &run[run.len() - 1].alter {
                store = store.alter(schema.clone(), |name| *new_family == Some(name)).unwrap();
            }
        }
        store
    }

    pub fn apply(&mut self) {
        for region in &mut self.regions {
            region.store = Self::replay(region.store.clone(), &self.log[self.applied_count..]);
        }
        self.applied_count = self.log.len();
    }

    pub async fn flush(&mut self, polls: usize) {
        for region in &mut self.regions {
            region.flush.get_or_insert_with(|| Box::pin(region.store.flush()));
            region.work(polls).await;
        }
    }

    pub async fn compact(&mut self, polls: usize) {
        for region in &mut self.regions {
            region.compaction.get_or_insert_with(|| Box::pin(region.store.compact()));
            region.work(polls).await;
        }
        self.engine.sweep().await.unwrap();
    }

    /// Does all the housekeeping that is due. It must come to an end, and leave nothing owed.
    pub async fn settle(&mut self) {
        self.apply();
        for region in &mut self.regions {
            region.work(usize::MAX).await;
            region.store.flush().await.unwrap();
            for _ in 0..200 {
                region.store.compact().await.unwrap();
            }
            let store = &region.store;
            assert_eq!((store.compaction_urgency(), store.era_count()), (0, 0));
            assert!(!store.status().is_purging);
        }
    }

    /// Lets the jobs under way run into a full disk, then drops those that are left.
    pub async fn break_jobs(&mut self, polls: usize) {
        self.disk.controls.fails_writes.store(true, Relaxed);
        for region in &mut self.regions {
            region.work(polls).await;
            (region.flush, region.compaction) = (None, None);
        }
        self.disk.controls.fails_writes.store(false, Relaxed);
    }

    pub async fn split(&mut self, key: &Bytes) {
        let has_key = |region: &Region| region.store.range().split_at(key).is_some();
        let Some(index) = self.regions.iter().position(has_key) else { return };
        let mut parent = self.regions.remove(index);
        let (left, right) = parent.store.split(key);
        parent.work(usize::MAX).await;
        self.regions.splice(
            index..index,
            [left, right].map(|store| Region::new(store, parent.durable.clone())),
        );
    }

    pub async fn lose_power(&mut self) {
        self.scans.clear();
        let regions: Vec<_> = self
            .regions
            .drain(..)
            .map(|region| (region.store.range().clone(), region.durable))
            .collect();
        self.disk.memory.power_loss();
        self.engine = self.disk.engine(self.engine.options().clone()).await;
        for (range, mut image) in regions {
            for file in &mut image.files {
                *file = self.engine.open_file(file.id()).await.unwrap();
            }
            let store = Store::open(&self.engine, image.clone()).unwrap();
            let mut store = Self::replay(store, &self.log[..self.applied_count]);
            if store.range().start != range.start {
                store = store.split(&range.start).1;
            }
            if store.range().end != range.end {
                store = store.split(&range.end).0;
            }
            self.regions.push(Region::new(store, image));
        }
        self.engine.sweep().await.unwrap();
    }

    fn view(&self, store: &Store) -> View {
        // One write that is already applied is among them, as it may be on a leader.
        let pending = self.log[self.applied_count.saturating_sub(1)..].iter();
        store.view().with_pending(
            pending.map(|entry| entry.within(store.range())).collect(),
            self.model.time,
        )
    }

    /// Gives the answer that it checked.
    pub async fn check_row(&self, row: &[u8], selection: &Selection) -> Row {
        let region = self.regions.iter().find(|region| region.store.range().contains(row));
        let view = self.view(&region.unwrap().store);
        let answer = view.get(row, selection).await.unwrap();
        assert_eq!(answer, self.model.get(row, selection));
        let columns = selection.columns.iter();
        for (family, qualifiers) in columns.filter(|(it, _)| self.model.schema.family(it).is_ok()) {
            let Some(qualifier) = qualifiers.last() else { continue };
            let columns = [(family.clone(), [qualifier.clone()].into())].into();
            let cells = self.model.cells(row, &Selection { columns, ..selection.clone() });
            let expected = cells.first().map(|&(cell, ttl_ms)| Latest {
                timestamp: cell.timestamp,
                ttl_ms,
                value: Bytes::copy_from_slice(cell.value),
            });
            assert_eq!(
                view.latest(row, family, qualifier, selection.time_range).await.unwrap(),
                expected
            );
        }
        answer
    }

    /// Opens the scan in every region. [`Self::read_scans`] checks it.
    pub fn open_scan(&mut self, scan: &Scan) {
        for Region { store, .. } in &self.regions {
            let range = scan.range().and_then(|range| range.intersection(store.range()));
            let mut rows = self.model.rows();
            rows.retain(|row| range.as_ref().is_some_and(|range| range.contains(row)));
            if scan.reversed {
                rows.reverse();
            }
            let rows = rows.into_iter().map(|row| self.model.get(row, &scan.selection));
            let expected = rows.filter(|row| !row.is_empty()).collect();
            self.scans.push(OpenScan { scanner: self.view(store).scan(scan), expected });
        }
    }

    pub async fn read_scans(&mut self, limits: ScanLimits, unpins: bool) {
        for mut scan in std::mem::take(&mut self.scans) {
            if unpins {
                scan.scanner.unpin().await.unwrap();
            }
            let mut batch = RowBatch::default();
            let is_exhausted = scan.scanner.next(&mut batch, limits).await.unwrap();
            assert!(batch.row_count() <= limits.rows);
            for row in batch.into_rows() {
                assert_eq!(Some(row), scan.expected.pop_front());
            }
            if is_exhausted {
                assert_eq!(scan.expected, []);
            } else {
                self.scans.push(scan);
            }
        }
    }
}
