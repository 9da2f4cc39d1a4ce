//! Open scanners. Each reads its region as of its opening, and lives as long as it is used.
//!
//! A scanner that has ended is unknown at once. An empty success would lose rows for a client that
//! asks again because the last page was lost; told "unknown", it reopens after its last row.

use std::collections::HashMap;
use std::sync::Arc;

use basaltdb_model::{Error, Result, Row, RowBatch, Scan};
use basaltdb_runtime::time::{self, Duration, Instant};
use basaltdb_runtime::{probe, random, task};
use basaltdb_store::{ScanLimits, Scanner};
use parking_lot::Mutex;

use crate::region::storage_error;
use crate::server::Context;
use crate::{Region, RegionServer, Snapshot};

const SCANNERS_MAX: usize = 10_000;
const TENDING_INTERVAL: Duration = Duration::from_millis(250);
const PAGE_BYTES_MAX: usize = 16 << 20;
/// The work done before other tasks get a turn.
pub(crate) const SLICE: ScanLimits =
    ScanLimits { rows: usize::MAX, bytes: 256 << 10, cells_examined: 8192 };
/// A page is sent after this long even if it is empty, so that the client knows we are at work.
const PAGE_TIME_MAX: Duration = Duration::from_secs(1);

/// A page ends with the row that reaches either limit.
#[derive(Debug, Clone, Copy)]
pub struct PageLimits {
    pub rows: usize,
    pub bytes: usize,
}

#[derive(Debug)]
pub struct Page {
    pub scanner_id: u64,
    pub rows: Vec<Row>,
    /// If not, the scanner is closed.
    pub has_more: bool,
}

enum Source {
    Region(Box<Scanner>, Arc<Region>),
    Rows(Box<dyn Iterator<Item = Row> + Send>),
}

struct OpenScanner {
    /// Locked to read it, or to free the memory that it pins.
    source: Arc<tokio::sync::Mutex<Source>>,
    page_bytes: usize,
    next_call: u64,
    expires_at: Instant,
}

pub struct Scanners {
    context: Arc<Context>,
    /// A scanner is taken out while it is read, so a cancelled call closes it.
    open: Mutex<HashMap<u64, OpenScanner>>,
}

impl Scanners {
    pub fn new(server: &RegionServer) -> Self {
        Self { context: server.context().clone(), open: Mutex::default() }
    }

    pub fn lease(&self) -> Duration {
        self.context.options.scanner_lease
    }

    pub async fn open(&self, snapshot: &Snapshot, scan: &Scan, limits: PageLimits) -> Result<Page> {
        let (scanner, region) = snapshot.scan(scan)?;
        self.begin(Source::Region(Box::new(scanner), region), limits).await
    }

    /// Opens a scanner over rows that belong to no region.
    pub async fn open_rows(
        &self,
        rows: impl Iterator<Item = Row> + Send + 'static,
        limits: PageLimits,
    ) -> Result<Page> {
        self.begin(Source::Rows(Box::new(rows)), limits).await
    }

    async fn begin(&self, source: Source, limits: PageLimits) -> Result<Page> {
        if self.open.lock().len() >= SCANNERS_MAX {
            return Err(Error::Busy(format!("the server has {SCANNERS_MAX} scanners open")));
        }
        // Clients resend an id to whichever server they reach next, so ids are unique everywhere.
        let id = (random::u64() >> 1).max(1);
        let (source, page_bytes) = (Arc::new(source.into()), limits.bytes.clamp(1, PAGE_BYTES_MAX));
        let scanner = OpenScanner { source, page_bytes, next_call: 0, expires_at: time::now() };
        self.read_page(id, scanner, limits.rows).await
    }

    /// The next page. `call` counts from 0, and shows whether a page has been lost.
    /// Asking for no rows only renews the lease.
    pub async fn next(&self, id: u64, call: Option<u64>, rows: usize) -> Result<Page> {
        let mut scanner = self.open.lock().remove(&id).ok_or(Error::UnknownScanner(id))?;
        if let Some(received) = call.filter(|call| *call != scanner.next_call) {
            return Err(Error::ScannerOutOfOrder { expected: scanner.next_call, received });
        }
        scanner.next_call += 1;
        self.read_page(id, scanner, rows).await
    }

    pub fn close(&self, id: u64) {
        self.open.lock().remove(&id);
    }

    /// Closes abandoned scanners, and keeps slow ones from holding flushed memstores in memory.
    pub async fn tend_for_ever(&self) {
        let pinned_bytes_max = self.context.replicator.options().memstore_bytes_max / 4;
        loop {
            time::sleep(TENDING_INTERVAL).await;
            let now = time::now();
            self.open.lock().retain(|_, scanner| scanner.expires_at > now);
            while self.context.engine.pinned_bytes() > pinned_bytes_max
                && self.unpin_largest().await
            {}
        }
    }

    /// Returns whether a scanner let go of anything.
    async fn unpin_largest(&self) -> bool {
        let pinned_bytes = |source: &Source| match source {
            Source::Region(scanner, _) => scanner.pinned_bytes(),
            Source::Rows(_) => 0,
        };
        let largest = {
            let open = self.open.lock();
            let idle =
                open.values().filter_map(|scanner| scanner.source.clone().try_lock_owned().ok());
            idle.max_by_key(|source| pinned_bytes(source)).filter(|source| pinned_bytes(source) > 0)
        };
        let Some(mut source) = largest else { return false };
        probe::reached("scanner moved from memory to files");
        task::offload(async move {
            let Source::Region(scanner, _) = &mut *source else { return false };
            scanner.unpin().await.map_err(storage_error).is_ok()
        })
        .await
    }

    async fn read_page(
        &self,
        scanner_id: u64,
        mut scanner: OpenScanner,
        rows: usize,
    ) -> Result<Page> {
        let limits = PageLimits { rows, bytes: scanner.page_bytes };
        let (rows, has_more) = match &mut *scanner.source.lock().await {
            Source::Region(_, region) if !region.descriptor().is_enabled => {
                return Err(Error::UnknownScanner(scanner_id));
            }
            Source::Region(scanner, region) => read_region(scanner, limits)
                .await
                .inspect(|(rows, _)| region.counts.add_reads(rows.len()))?,
            Source::Rows(rows) => read_rows(rows, limits),
        };
        if has_more {
            scanner.expires_at = time::now() + self.lease();
            self.open.lock().insert(scanner_id, scanner);
        }
        Ok(Page { scanner_id, rows, has_more })
    }
}

async fn read_region(scanner: &mut Scanner, limits: PageLimits) -> Result<(Vec<Row>, bool)> {
    let (mut rows, mut bytes, deadline) = (Vec::new(), 0, time::now() + PAGE_TIME_MAX);
    while rows.len() < limits.rows && bytes < limits.bytes && time::now() < deadline {
        if bytes > 0 {
            task::yield_now().await;
        }
        let mut batch = RowBatch::default();
        let slice = ScanLimits {
            rows: limits.rows - rows.len(),
            bytes: SLICE.bytes.min(limits.bytes - bytes),
            ..SLICE
        };
        let is_exhausted = scanner.next(&mut batch, slice).await.map_err(storage_error)?;
        // A slice that finds nothing counts for a byte, so that the next one yields first.
        bytes += batch.byte_count().max(1);
        rows.extend(batch.into_rows());
        if is_exhausted {
            return Ok((rows, false));
        }
    }
    Ok((rows, true))
}

fn read_rows(source: &mut dyn Iterator<Item = Row>, limits: PageLimits) -> (Vec<Row>, bool) {
    let (mut rows, mut bytes) = (Vec::new(), 0);
    while rows.len() < limits.rows && bytes < limits.bytes {
        let Some(row) = source.next() else { return (rows, false) };
        bytes += row.encoded().len();
        rows.push(row);
    }
    (rows, true)
}
