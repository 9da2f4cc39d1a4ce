//! Flushes and compactions that go through the log, on command or on the leader's own initiative.
//!
//! A major compaction changes what later puts mean, and expiry goes by the logged time, so no
//! replica may decide on either alone. None of these entries is a barrier.

use basaltdb_model::{Result, Timestamp};
use basaltdb_runtime::time::{self, Duration};
use basaltdb_runtime::{buggify, probe};
use bytes::Bytes;

use crate::command::Command;
use crate::{CompactionKind, Region, RegionServer, Target};

const FLUSH_POLL: Duration = Duration::from_millis(5);
const SURVEYS_PER_PAUSE: u32 = 8;
/// Each entry has every replica flush, so regions that fall due together take turns.
const STARTS_PER_SURVEY_MAX: usize = 8;

enum Upkeep {
    Flush,
    MergeFiles(Option<Bytes>),
    Purge,
}

impl Target {
    /// Has every replica flush, and waits for this one. Returns whether it had anything to flush.
    pub async fn flush(&self) -> Result<bool> {
        let region = &self.region;
        let had_cells = region.store().memstore_bytes() > 0;
        let sequence = region.log_upkeep(self.epoch, Upkeep::Flush).await?;
        while region.store().status().flushed_sequence < sequence {
            if !region.leadership().is_serving {
                return Err(region.redirect());
            }
            time::sleep(FLUSH_POLL).await;
        }
        Ok(had_cells)
    }

    /// Has every replica compact, and ends once that is logged. A major compaction is of the whole
    /// region, whichever family is named.
    pub async fn compact(&self, kind: CompactionKind, family: Option<&[u8]>) -> Result<()> {
        self.region.serving().await?;
        if let Some(family) = family {
            self.region.schema().family(family)?;
        }
        let upkeep = match kind {
            CompactionKind::Minor => Upkeep::MergeFiles(family.map(Bytes::copy_from_slice)),
            CompactionKind::Major => Upkeep::Purge,
        };
        self.region.log_upkeep(self.epoch, upkeep).await.map(drop)
    }
}

impl Region {
    /// Gives the entry's sequence number, once it is applied.
    async fn log_upkeep(&self, epoch: u64, upkeep: Upkeep) -> Result<u64> {
        let mut reign = self.lock_reign().await?;
        self.current.read().admit(epoch)?;
        let clock = self.context.clock.now_ms();
        let command = match upkeep {
            Upkeep::Flush => Command::Flush.encode_after(reign.empty_write(clock)),
            Upkeep::MergeFiles(family) => Command::MergeFiles { family }.encode_after(Vec::new()),
            Upkeep::Purge => {
                probe::reached!("purge point proposed");
                Command::Flush.encode_after(reign.purge(clock))
            }
        };
        let (sequence, applied) = (reign.sequence, self.propose(&reign, command));
        drop(reign);
        // A client that cannot know whether the entry was logged should just ask again.
        applied.await.map(|()| sequence).map_err(|_| self.redirect())
    }

    /// What this replica should log of its own accord.
    fn due_upkeep(&self) -> Option<Upkeep> {
        let (descriptor, store, options) = (self.descriptor(), self.store(), &self.context.options);
        if !self.leadership().is_serving || !descriptor.is_enabled {
            return None;
        }
        let (status, clock) = (store.status(), self.context.clock.now_ms());
        let since =
            |time: Timestamp| Duration::from_millis(clock.saturating_sub(time).max(0) as u64);
        let since_purge = since(status.purge_time.unwrap_or(descriptor.info.id as Timestamp));
        if since_purge >= options.upkeep_pause
            && !status.is_purging
            && self.schema().is_compaction_enabled() == Ok(true)
        {
            if store.is_dominated_by_markers(options.purge_markers_min) {
                probe::reached!("markers dominated a region");
                return Some(Upkeep::Purge);
            }
            if self.purge_period().is_some_and(|period| since_purge >= period)
                && !store.is_fully_compacted()
            {
                probe::reached!("major compaction fell due");
                return Some(Upkeep::Purge);
            }
        }
        if since(status.flushed_time) >= options.upkeep_pause && store.awaits_time(clock) {
            probe::reached!("time logged to free space");
            return Some(Upkeep::Flush);
        }
        None
    }

    /// Within a quarter of the table's period either way, so that its regions fall due apart.
    fn purge_period(&self) -> Option<Duration> {
        let period = self.schema().major_compaction_period().ok().flatten();
        let period = period.unwrap_or(self.context.options.major_compaction_period);
        // Their entries would get an idle region out of states that nothing else does.
        let period = buggify::limit!("no scheduled major compactions", period, Duration::ZERO);
        let draw = xxhash_rust::xxh3::xxh3_64(&self.group.serial.to_le_bytes()) % 512;
        (!period.is_zero()).then(|| period / 1024 * (768 + draw as u32))
    }
}

impl RegionServer {
    pub(crate) async fn start_upkeep_for_ever(&self) {
        let interval = self.context().options.upkeep_pause / SURVEYS_PER_PAUSE;
        loop {
            time::sleep(interval).await;
            let due = self.regions().into_iter().filter_map(|region| {
                let (epoch, upkeep) = (region.descriptor().epoch, region.due_upkeep()?);
                Some(async move { region.log_upkeep(epoch, upkeep).await })
            });
            // Whatever fails is still due at the next survey, on whichever node then leads.
            let starts: Vec<_> = due.take(STARTS_PER_SURVEY_MAX).collect();
            drop(time::timeout(interval, futures::future::join_all(starts)).await);
        }
    }
}
