//! What the tests share: a disk that can be watched and broken, and short ways to write and read.

use std::io;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use async_trait::async_trait;
use basaltdb_model::{CellKind, FamilySchema, KeyRange, Row, RowBatch, Scan, TableSchema};
use basaltdb_runtime::disk::{Disk, File, MemoryDisk};
use basaltdb_runtime::task::yield_now;
use basaltdb_store::{
    Engine, NewCell, Result, ScanLimits, Store, StoreOptions, View, WriteEncoder,
};
use bytes::Bytes;
use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

pub const NO_LIMITS: ScanLimits =
    ScanLimits { rows: usize::MAX, bytes: usize::MAX, cells_examined: usize::MAX };

#[derive(Default)]
pub struct Controls {
    pub read_count: AtomicUsize,
    pub fails_writes: AtomicBool,
}

/// Every write and sync waits once, so a test can stop a flush or compaction part way.
#[derive(Clone)]
pub struct TestDisk {
    pub memory: MemoryDisk,
    pub controls: Arc<Controls>,
}

struct TestFile(Arc<dyn File>, Arc<Controls>);

impl Controls {
    async fn write(&self) -> io::Result<()> {
        yield_now().await;
        if self.fails_writes.load(Relaxed) {
            Err(io::ErrorKind::StorageFull.into())
        } else {
            Ok(())
        }
    }
}

impl TestDisk {
    pub fn new(seed: u64) -> Self {
        Self { memory: MemoryDisk::new(seed), controls: Arc::default() }
    }

    pub async fn engine(&self, options: StoreOptions) -> Engine {
        Engine::open(Arc::new(self.clone()), options).await.unwrap()
    }

    pub async fn file_count(&self) -> usize {
        self.list("files").await.unwrap().len()
    }
}

#[async_trait]
impl Disk for TestDisk {
    async fn free_bytes(&self) -> io::Result<u64> {
        Ok(u64::MAX)
    }

    async fn create(&self, path: &str) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(TestFile(self.memory.create(path).await?, self.controls.clone())))
    }

    async fn open(&self, path: &str) -> io::Result<Arc<dyn File>> {
        Ok(Arc::new(TestFile(self.memory.open(path).await?, self.controls.clone())))
    }

    async fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.memory.rename(from, to).await
    }

    async fn remove(&self, path: &str) -> io::Result<()> {
        self.controls.write().await?;
        self.memory.remove(path).await
    }

    async fn create_folder(&self, path: &str) -> io::Result<()> {
        self.memory.create_folder(path).await
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.memory.list(folder).await
    }

    async fn sync_folder(&self, folder: &str) -> io::Result<()> {
        self.controls.write().await?;
        self.memory.sync_folder(folder).await
    }
}

#[async_trait]
impl File for TestFile {
    async fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        self.1.read_count.fetch_add(1, Relaxed);
        self.0.read_at(offset, length).await
    }

    async fn write_at(&self, offset: u64, data: Bytes) -> io::Result<()> {
        self.1.write().await?;
        self.0.write_at(offset, data).await
    }

    async fn sync(&self) -> io::Result<()> {
        self.1.write().await?;
        self.0.sync().await
    }

    async fn length(&self) -> io::Result<u64> {
        self.0.length().await
    }
}

pub fn options(block_bytes: usize, block_cache_bytes: usize) -> StoreOptions {
    StoreOptions { block_bytes, block_cache_bytes, ..StoreOptions::default() }
}

pub fn schema(families: impl IntoIterator<Item = FamilySchema>) -> Arc<TableSchema> {
    Arc::new(TableSchema::new("t".parse().unwrap(), families))
}

pub fn new_store(engine: &Engine, family: FamilySchema) -> Store {
    Store::new(engine, KeyRange::ALL, schema([family]))
}

/// A put into family `f` with an explicit timestamp.
pub fn put<'a>(qualifier: &'a [u8], timestamp: i64, value: &'a [u8]) -> NewCell<'a> {
    let (family, kind) = (b"f", CellKind::Put);
    NewCell { family, qualifier, timestamp, kind, server_stamped: false, ttl_ms: None, value }
}

pub fn marker(kind: CellKind, qualifier: &[u8], timestamp: i64) -> NewCell<'_> {
    NewCell { kind, ..put(qualifier, timestamp, b"") }
}

pub fn encode(row: &[u8], sequence: u64, time: i64, cells: &[NewCell<'_>]) -> Vec<u8> {
    let mut output = Vec::new();
    let mut encoder = WriteEncoder::new(&mut output, row, sequence, time);
    cells.iter().for_each(|cell| encoder.push(*cell));
    encoder.finish();
    output
}

/// Applies one write at the store's present time.
pub fn write(store: &Store, row: impl AsRef<[u8]>, cells: &[NewCell<'_>]) {
    store.apply(&encode(row.as_ref(), store.sequence() + 1, store.time(), cells)).unwrap();
}

pub async fn scan(view: &View, scan: &Scan) -> Result<Vec<Row>> {
    let mut batch = RowBatch::default();
    assert!(view.scan(scan).next(&mut batch, NO_LIMITS).await?);
    Ok(batch.into_rows())
}

pub fn incompressible(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    ChaCha8Rng::seed_from_u64(seed).fill_bytes(&mut bytes);
    bytes
}
