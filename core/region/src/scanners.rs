//! Open scanners. Each reads its region as of its opening, and lives as long as it is used.
//!
//! A scanner that has ended is unknown at once. An empty success would lose rows for a client that
//! asks again because the last page was lost; told "unknown", it reopens after its last row.

use std::collections::HashMap;
use std::sync::Arc;

use basaltdb_model::{Error, Result, Row, Scan};
use basaltdb_runtime::time::{self, Duration, Instant};
use basaltdb_runtime::{buggify, probe, random, task};
use basaltdb_store::Allow;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::pages::{Listing, Page, PageLimits, Pager, Paging, Sequel, Source};
use crate::region::storage_error;
use crate::server::Context;
use crate::{RegionServer, Snapshot};

const SCANNERS_MAX: usize = 10_000;
/// Any scanner may hold a filter of this size, so large filters never keep out ordinary ones.
const OWN_FILTER_BYTES: usize = 4 << 10;
/// For what all the scanners' filters take beyond that.
const SHARED_FILTER_BYTES: usize = 32 << 20;
const TENDING_INTERVAL: Duration = Duration::from_millis(250);

struct OpenScanner {
    /// Locked to read it, or to free the memory that it pins.
    pager: Arc<tokio::sync::Mutex<Pager>>,
    next_call: u64,
    expires_at: Instant,
    _filter_share: Option<OwnedSemaphorePermit>,
}

struct FilterBudget(Arc<Semaphore>);

impl FilterBudget {
    fn new() -> Self {
        Self(Arc::new(Semaphore::new(SHARED_FILTER_BYTES)))
    }

    /// A filter that is larger than the budget takes all of it.
    fn reserve(&self, filter_bytes: usize) -> Result<OwnedSemaphorePermit> {
        let share = filter_bytes.saturating_sub(OWN_FILTER_BYTES).min(SHARED_FILTER_BYTES);
        self.0.clone().try_acquire_many_owned(share as u32).map_err(|_| {
            Error::Busy(format!(
                "a filter of {filter_bytes} bytes does not fit in the {SHARED_FILTER_BYTES} bytes \
                 that the filters of open scanners share"
            ))
        })
    }
}

pub struct Scanners {
    context: Arc<Context>,
    /// A scanner is taken out while it is read, so a cancelled call closes it.
    open: Mutex<HashMap<u64, OpenScanner>>,
    filter_budget: FilterBudget,
}

impl Scanners {
    pub fn new(server: &RegionServer) -> Self {
        Self {
            context: server.context().clone(),
            open: Mutex::default(),
            filter_budget: FilterBudget::new(),
        }
    }

    pub fn lease(&self) -> Duration {
        self.context.options.scanner_lease
    }

    pub async fn open(
        &self,
        snapshot: &Snapshot,
        scan: &Scan,
        paging: Paging,
        limits: PageLimits,
        allow: Allow<'_>,
    ) -> Result<Page> {
        let (scanner, region) = snapshot.scan(scan)?;
        let source = Source::Region(Box::new(scanner), region);
        self.begin(Pager::new(source, scan, paging), limits, allow).await
    }

    /// Opens a scanner over rows that belong to no region. They are the scan's range and columns
    /// already, in its order; its filter is applied here.
    pub async fn open_rows(
        &self,
        rows: impl Iterator<Item = Row> + Send + 'static,
        scan: &Scan,
        paging: Paging,
        limits: PageLimits,
    ) -> Result<Page> {
        let source = Source::Rows(Box::new(Listing::new(rows, scan)?));
        self.begin(Pager::new(source, scan, paging), limits, &mut |_| Ok(())).await
    }

    async fn begin(&self, mut pager: Pager, limits: PageLimits, allow: Allow<'_>) -> Result<Page> {
        if self.open.lock().len() >= SCANNERS_MAX {
            return Err(Error::Busy(format!("the server has {SCANNERS_MAX} scanners open")));
        }
        let filter_bytes = pager.source.sieve()?.map(|sieve| sieve.filter_bytes()).transpose()?;
        let share = filter_bytes.map(|bytes| self.filter_budget.reserve(bytes)).transpose()?;
        // Clients resend an id to whichever server they reach next, so ids are unique everywhere.
        let id = (random::u64() >> 1).max(1);
        let pager = Arc::new(pager.into());
        let scanner =
            OpenScanner { pager, next_call: 0, expires_at: time::now(), _filter_share: share };
        self.read_page(id, scanner, limits, allow).await
    }

    /// The next page. `call` counts from 0, and shows whether a page has been lost.
    /// Asking for no pieces only renews the lease.
    pub async fn next(
        &self,
        id: u64,
        call: Option<u64>,
        limits: PageLimits,
        allow: Allow<'_>,
    ) -> Result<Page> {
        let mut scanner = self.open.lock().remove(&id).ok_or(Error::UnknownScanner(id))?;
        if let Some(received) = call.filter(|call| *call != scanner.next_call) {
            return Err(Error::ScannerOutOfOrder { expected: scanner.next_call, received });
        }
        if scanner.next_call < 4 && buggify::sometimes!("scanner is lost") {
            return Err(Error::UnknownScanner(id));
        }
        scanner.next_call += 1;
        self.read_page(id, scanner, limits, allow).await
    }

    pub fn close(&self, id: u64) {
        self.open.lock().remove(&id);
    }

    /// Closes abandoned scanners, and keeps slow ones from holding flushed memstores in memory.
    pub async fn tend_for_ever(&self) {
        let share = self.context.pinned_bytes_max();
        let pinned_bytes_max = buggify::limit!("scanners may pin nothing", share, 0);
        loop {
            time::sleep(TENDING_INTERVAL).await;
            self.context.marks.expire();
            let now = time::now();
            self.open.lock().retain(|_, scanner| scanner.expires_at > now);
            while self.context.engine.pinned_bytes() > pinned_bytes_max
                && self.unpin_largest().await
            {}
        }
    }

    /// Returns whether a scanner let go of anything.
    async fn unpin_largest(&self) -> bool {
        let pinned_bytes = |pager: &Pager| match &pager.source {
            Source::Region(scanner, _) => scanner.pinned_bytes(),
            Source::Rows(_) => 0,
        };
        let largest = {
            let open = self.open.lock();
            let idle =
                open.values().filter_map(|scanner| scanner.pager.clone().try_lock_owned().ok());
            idle.max_by_key(|pager| pinned_bytes(pager)).filter(|pager| pinned_bytes(pager) > 0)
        };
        let Some(mut pager) = largest else { return false };
        probe::reached!("scanner moved from memory to files");
        task::offload(async move {
            let Source::Region(scanner, _) = &mut pager.source else { return false };
            scanner.unpin().await.map_err(storage_error).is_ok()
        })
        .await
    }

    async fn read_page(
        &self,
        scanner_id: u64,
        mut scanner: OpenScanner,
        limits: PageLimits,
        allow: Allow<'_>,
    ) -> Result<Page> {
        let mut pager = scanner.pager.lock().await;
        if matches!(&pager.source, Source::Region(_, region) if !region.descriptor().is_enabled) {
            return Err(Error::UnknownScanner(scanner_id));
        }
        let page = Page { scanner_id, ..pager.next(limits, allow).await? };
        if let Some(sieve) = pager.source.sieve()? {
            sieve.free_buffers();
        }
        drop(pager);
        if page.sequel == Sequel::More {
            scanner.expires_at = time::now() + self.lease();
            self.open.lock().insert(scanner_id, scanner);
        }
        Ok(page)
    }
}

#[cfg(test)]
mod tests {
    use super::{Error, FilterBudget, OWN_FILTER_BYTES};

    #[test]
    fn large_filters_share_a_budget_that_never_keeps_out_ordinary_ones() {
        let budget = FilterBudget::new();
        let shares: Vec<_> = (0..200).map_while(|_| budget.reserve(3 << 20).ok()).collect();
        assert_eq!(shares.len(), 10);
        drop(shares);
        let _all = budget.reserve(usize::MAX).unwrap();
        assert!(matches!(budget.reserve(OWN_FILTER_BYTES + 1), Err(Error::Busy(_))));
        assert!(budget.reserve(OWN_FILTER_BYTES).is_ok());
    }
}
