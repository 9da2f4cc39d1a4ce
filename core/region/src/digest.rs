//! Hashes of whole replicas, for comparing them.
//!
//! Busy replicas are never at the same point for long. So the leader logs a *mark*, each replica
//! takes a view as it applies that, and whoever asked then has each view read, a step at a time.

use std::collections::BTreeMap;

use basaltdb_model::health::{DigestProgress, ReplicaDigest};
use basaltdb_model::{Error, Result, RowBatch, Scan, Selection};
use basaltdb_runtime::time::{self, Duration, Instant};
use basaltdb_runtime::{random, task};
use basaltdb_store::{Progress, Scanner};
use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3;

use crate::command::Command;
use crate::pages::SLICE;
use crate::region::storage_error;
use crate::{Region, RegionServer, Target};

/// A view keeps files and memstores alive, so a node has few, and not for long after their last use.
const MARKS_MAX: usize = 16;
const MARK_LEASE: Duration = Duration::from_secs(10);
/// For a follower to apply a mark that its leader has.
const MARK_WAIT: Duration = Duration::from_secs(2);
const MARK_POLL: Duration = Duration::from_millis(10);
const STEP_TIME_MAX: Duration = Duration::from_millis(500);

struct Digester {
    region: String,
    sequence: u64,
    scanner: Scanner,
    /// The end of a row that goes on.
    batch: RowBatch,
    hasher: Xxh3,
    bytes: u64,
}

impl Digester {
    fn new(region: &Region) -> Self {
        let (region, view) = {
            let current = region.current.read();
            (current.descriptor.info.encoded_name(), current.store.view())
        };
        let selection = Selection { versions: u32::MAX, ..Selection::default() };
        let scanner = view.scan(&Scan { selection, ..Scan::default() });
        let (sequence, batch) = (view.sequence(), RowBatch::default());
        Self { region, sequence, scanner, batch, hasher: Xxh3::new(), bytes: 0 }
    }

    /// Gives the digest after the last slice. Where the slices end has no bearing on it.
    async fn read_slice(&mut self) -> Result<Option<ReplicaDigest>> {
        let progress = self.scanner.next_cells(&mut self.batch, SLICE).await;
        let is_done =
            matches!(progress.map_err(storage_error)?, Progress::RegionDone | Progress::ScanDone);
        let mut pieces = self.batch.take_rows();
        if let count @ 2.. = self.batch.open_cell_count() {
            pieces.push(self.batch.take_cells(count - 1));
        }
        for piece in pieces {
            self.hasher.update(piece.encoded());
            self.bytes += piece.encoded().len() as u64;
        }
        let (sequence, hash) = (self.sequence, self.hasher.digest());
        Ok(is_done.then(|| ReplicaDigest { region: self.region.clone(), sequence, hash }))
    }

    async fn step(&mut self, bytes: u64) -> Result<DigestProgress> {
        let (bytes_end, deadline) = (self.bytes.saturating_add(bytes), time::now() + STEP_TIME_MAX);
        loop {
            let digest = self.read_slice().await?;
            if digest.is_some() || self.bytes >= bytes_end || time::now() >= deadline {
                return Ok(DigestProgress { bytes: self.bytes, digest });
            }
            task::yield_now().await;
        }
    }
}

/// The views that wait to be read, each with its last use. One is taken out while it is read.
#[derive(Default)]
pub(crate) struct Marks(Mutex<BTreeMap<u64, (Box<Digester>, Instant)>>);

impl Marks {
    pub fn add(&self, mark: u64, region: &Region) {
        self.put(mark, Box::new(Digester::new(region)));
    }

    fn put(&self, mark: u64, digester: Box<Digester>) {
        let mut marks = self.0.lock();
        marks.insert(mark, (digester, time::now()));
        let oldest = marks.iter().min_by_key(|(_, (_, used_at))| *used_at).map(|(mark, _)| *mark);
        if let Some(oldest) = oldest.filter(|_| marks.len() > MARKS_MAX) {
            marks.remove(&oldest);
        }
    }

    async fn take(&self, mark: u64) -> Box<Digester> {
        loop {
            if let Some((digester, _)) = self.0.lock().remove(&mark) {
                return digester;
            }
            time::sleep(MARK_POLL).await;
        }
    }

    pub fn expire(&self) {
        self.0.lock().retain(|_, (_, used_at)| time::now() < *used_at + MARK_LEASE);
    }
}

impl Target {
    /// Logs a mark, and returns its number. It is drawn here, so it is in the log only once.
    pub async fn mark(&self) -> Result<u64> {
        let mark = random::u64();
        let reign = self.region.lock_reign().await?;
        let applied = self.region.propose(&reign, Command::Mark(mark).encode_after(Vec::new()));
        drop(reign);
        applied.await.map(|()| mark)
    }
}

impl RegionServer {
    /// Reads about `bytes` more of the view at `mark`, which is forgotten at its end.
    pub async fn digest_step(&self, mark: u64, bytes: u64) -> Result<DigestProgress> {
        let context = self.context().clone();
        let mut digester =
            time::timeout(MARK_WAIT, context.marks.take(mark)).await.map_err(|_| {
                Error::NotServing("the replica has not reached the point to be compared".into())
            })?;
        task::offload(async move {
            let is_pinning = context.engine.pinned_bytes() > context.pinned_bytes_max();
            if is_pinning && digester.scanner.pinned_bytes() > 0 {
                // If it fails, as on a full disk, the scanner is as it was.
                drop(digester.scanner.unpin().await);
            }
            let progress = digester.step(bytes).await?;
            if progress.digest.is_none() {
                context.marks.put(mark, digester);
            }
            Ok(progress)
        })
        .await
    }
}

impl Region {
    /// Reads the whole of this replica.
    pub async fn digest(&self) -> Result<ReplicaDigest> {
        let mut digester = Box::new(Digester::new(self));
        loop {
            if let Some(digest) = digester.read_slice().await? {
                return Ok(digest);
            }
            task::yield_now().await;
        }
    }
}
