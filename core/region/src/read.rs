//! Linearizable reads.

use std::ops::Bound;
use std::sync::Arc;

use basaltdb_model::{Get, Result, Row, Scan, Selection, TableSchema};
use basaltdb_runtime::buggify;
use basaltdb_store::{Allow, Scanner, View};

use crate::region::storage_error;
use crate::{Descriptor, Region, Target};

/// Cells expire by the region's logged time. A read moves that on once it is this far behind.
const EXPIRY_LAG_MS_MAX: i64 = 100;

/// A region as of one moment, at which all acknowledged writes had been applied.
pub struct Snapshot {
    region: Arc<Region>,
    descriptor: Arc<Descriptor>,
    schema: Arc<TableSchema>,
    view: View,
}

impl Target {
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let region = &self.region;
        let leadership = region.serving().await?;
        if region.is_expiry_late() {
            Box::pin(region.advance_time()).await?;
        }
        buggify::dawdle!("read waits before its barrier");
        if !leadership.is_sole_voter {
            let confirmed =
                region.context.replicator.read_barrier(region.group, Some(leadership.term));
            confirmed.await.map_err(|_| region.redirect())?;
        }
        buggify::dawdle!("read waits after its barrier");
        // After the barrier, which may have applied a split whose daughter is already taking writes.
        let current = region.current.read();
        current.admit(self.epoch)?;
        Ok(Snapshot {
            region: region.clone(),
            descriptor: current.descriptor.clone(),
            schema: current.schema.clone(),
            view: current.store.view(),
        })
    }
}

impl Snapshot {
    fn require_families(&self, selection: &Selection) -> Result<()> {
        selection.columns.keys().try_for_each(|family| self.schema.family(family).map(drop))
    }

    fn admit(&self, get: &Get) -> Result<()> {
        get.validate()?;
        self.require_families(&get.selection)?;
        self.descriptor.require_row(&get.row)?;
        self.region.counts.add_reads(1);
        self.region.counts.sampler.offer([&get.row[..]]);
        Ok(())
    }

    pub async fn get(&self, get: &Get, allow: Allow<'_>) -> Result<Row> {
        self.admit(get)?;
        self.view.get_within(&get.row, &get.selection, allow).await.map_err(storage_error)
    }

    /// Whether the get would return any cell. It stops at the first.
    pub async fn exists(&self, get: &Get) -> Result<bool> {
        self.admit(get)?;
        let first = self.view.get_first(&get.row, &get.selection).await;
        Ok(!first.map_err(storage_error)?.is_empty())
    }

    pub(crate) fn scan(&self, scan: &Scan) -> Result<(Scanner, Arc<Region>)> {
        scan.validate()?;
        self.require_families(&scan.selection)?;
        if let Bound::Included(row) | Bound::Excluded(row) = &scan.start {
            self.region.counts.sampler.offer([&row[..]]);
        }
        Ok((self.view.scan(scan), self.region.clone()))
    }
}

impl Region {
    fn is_expiry_late(&self) -> bool {
        let store = &self.current.read().store;
        store.view().may_expire() && self.context.clock.now_ms() - store.time() > EXPIRY_LAG_MS_MAX
    }

    async fn advance_time(&self) -> Result<()> {
        let mut reign = self.lock_reign().await?;
        // Holding the reign makes the reads that queue behind this one find the time already moved.
        if self.is_expiry_late() {
            let command = reign.advance_time(self.context.clock.now_ms());
            let applied = self.context.replicator.propose(self.group, reign.term, command, None);
            applied.await.map_err(|_| self.redirect())?;
        }
        Ok(())
    }
}
