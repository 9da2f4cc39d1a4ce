//! Finding the server for a row, and learning from the attempts that went to the wrong one.

use std::sync::Arc;

use basaltdb_model::{RegionLocation, TableName, TableState};
use basaltdb_runtime::buggify;
use basaltdb_runtime::time::{self, Instant};
use basaltdb_wire::{Call, Operation, RegionName, ScanCall, ScanProgress, meta};
use parking_lot::Mutex;

use crate::directory::Role;
use crate::error::Failure;
use crate::locations::{Location, Locations, Target};
use crate::retry::Backoff;
use crate::{Refusal, Table};

/// A lookup also learns of the regions before the one that it wants.
const REGIONS_PER_LOOKUP: u32 = 16;

/// What a client knows about one table.
pub struct Routes {
    pub table: TableName,
    locations: Mutex<Locations>,
    /// Calls that miss the cache together make one lookup, not one each.
    lookup_turn: tokio::sync::Mutex<()>,
}

impl Routes {
    pub fn new(table: TableName) -> Self {
        Self { table, locations: Mutex::default(), lookup_turn: Default::default() }
    }

    pub fn cached(&self, target: Target<'_>) -> Option<Arc<Location>> {
        self.locations.lock().find(target)
    }

    pub fn clear(&self) {
        *self.locations.lock() = Locations::default();
    }
}

fn meta_region() -> RegionName {
    RegionName(meta::REGION_NAME.into())
}

impl Table {
    /// One attempt at finding a region. A failure leaves no doubt about any write.
    pub(crate) async fn locate(
        &self,
        target: Target<'_>,
        deadline: Instant,
    ) -> Result<Arc<Location>, Failure> {
        match self.routes.cached(target) {
            Some(location) => Ok(location),
            // Boxed, to keep the future of every call small.
            None => Box::pin(self.look_up(target, deadline)).await.map_err(Failure::before_sending),
        }
    }

    async fn look_up(
        &self,
        target: Target<'_>,
        deadline: Instant,
    ) -> Result<Arc<Location>, Failure> {
        let (directory, table) = (&self.cluster.directory, self.name());
        if meta::is_table(table) {
            return Ok(Location::new(
                meta::region(),
                directory.find(Role::Meta, deadline).await?,
                0,
            ));
        }
        let Ok(_turn) = time::timeout_at(deadline, self.routes.lookup_turn.lock()).await else {
            return Err(Failure::Unsent("hbase:meta gave no reply in time".into()));
        };
        if let Some(location) = self.routes.cached(target) {
            return Ok(location);
        }
        let mut scan = meta::lookup_scan(table, target);
        let rows_max = buggify::limit!("one region a lookup", REGIONS_PER_LOOKUP, 1);
        scan.limit = Some(rows_max);
        let region = meta_region();
        let call = Call::Scan(ScanCall::Open {
            region,
            scan,
            rows_max,
            bytes_max: None,
            accepts_cuts: false,
            close: true,
        });
        let mut reply = directory.call(Role::Meta, &call, deadline).await?.into_scan()?;
        if reply.rows.is_empty() && reply.progress != ScanProgress::More {
            return Err(Refusal::TableNotFound(table.to_string()).into());
        }
        if reply.ends_mid_row {
            reply.rows.pop();
        }
        let mut found = None;
        for row in &reply.rows {
            let entry = meta::parse_region_row(row)?.and_then(meta::RegionEntry::into_location);
            let Some(RegionLocation { region, server, term }) = entry else { continue };
            let location = Location::new(region, directory.servers.get(&server.address), term);
            found = found.or_else(|| location.holds(target).then(|| location.clone()));
            self.routes.locations.lock().learn(location);
        }
        self.routes.cached(target).or(found).ok_or_else(|| {
            directory.distrust(Role::Meta, None);
            Failure::Unsent(format!("a region of table {table} is on no server"))
        })
    }

    /// Corrects the cache after a failed attempt at `location`.
    pub(crate) fn reroute(&self, location: &Arc<Location>, failure: &Failure) {
        let directory = &self.cluster.directory;
        match failure {
            _ if location.name.is_meta() && failure.blames_server() => {
                directory.distrust(Role::Meta, Some(&location.server));
            }
            Failure::Server(Refusal::Moved { server, term }) if *term >= location.term => {
                let server = directory.servers.get(&server.address);
                let moved = Location::new(location.region.clone(), server, *term);
                self.routes.locations.lock().learn(moved);
            }
            // The table may have been made anew.
            Failure::Server(Refusal::TableNotFound(_) | Refusal::TableNotEnabled(_)) => {
                self.routes.clear();
            }
            _ if failure.blames_server() => self.routes.locations.lock().forget(location),
            _ => {}
        }
    }

    /// Looks for the deeper cause when attempts fail in a row, and returns the failure to act on.
    pub(crate) async fn diagnose(&self, failure: Failure, backoff: &Backoff<'_>) -> Failure {
        if backoff.failure_count.is_multiple_of(2) || !failure.blames_server() {
            return failure;
        }
        if self.cluster.is_basalt() {
            // A node that is cut off from the others goes on giving out stale locations.
            self.cluster.directory.distrust(Role::Meta, None);
        } else if matches!(failure, Failure::Server(Refusal::NotServing(_))) {
            // HBase says no more than that of a disabled table's regions.
            if let Ok(true) = Box::pin(self.is_disabled(backoff.deadline)).await {
                return Refusal::TableNotEnabled(self.name().to_string()).into();
            }
        }
        failure
    }

    async fn is_disabled(&self, deadline: Instant) -> Result<bool, Failure> {
        let operation = &Operation::Get(meta::table_get(self.name()));
        let call = Call::Single { region: meta_region(), operation };
        let reply = self.cluster.directory.call(Role::Meta, &call, deadline).await?;
        let row = reply.into_outcome(operation)??.into_row();
        Ok(meta::parse_table_row(&row)? == Some(TableState::Disabled))
    }
}
