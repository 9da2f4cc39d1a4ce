//! Runs compactions, the most urgent first. Each replica compacts on its own schedule.

use std::collections::BTreeMap;

use basaltdb_replication::GroupId;
use basaltdb_runtime::time::{self, Duration, Instant};
use basaltdb_runtime::{probe, task};
use futures::StreamExt;
use futures::stream::FuturesUnordered;

use crate::barriers::ERAS_MAX;
use crate::{Region, RegionServer};

/// Two, so that a long compaction does not leave every other region's files to pile up.
const COMPACTIONS_MAX: usize = 2;
const SURVEY_INTERVAL: Duration = Duration::from_secs(1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(10);

/// Whether writes or an alter must wait for a compaction.
fn is_held_up(region: &Region) -> bool {
    let store = region.store();
    store.is_backlogged() || store.era_count() >= ERAS_MAX
}

impl RegionServer {
    pub async fn compact_for_ever(self) {
        futures::future::join(self.run_compactions(), self.start_upkeep_for_ever()).await;
    }

    async fn run_compactions(&self) {
        let mut running = FuturesUnordered::new();
        // Regions that are being compacted (`None`), or are left alone until a time.
        let mut excluded = BTreeMap::<GroupId, Option<Instant>>::new();
        let mut pause_end = time::now();
        loop {
            excluded.retain(|_, until| until.is_none_or(|until| until > time::now()));
            while running.len() < COMPACTIONS_MAX {
                let regions = self
                    .regions()
                    .into_iter()
                    .filter(|region| !excluded.contains_key(&region.group))
                    .filter(|region| pause_end <= time::now() || is_held_up(region));
                let urgent = regions.map(|region| (region.store().compaction_urgency(), region));
                let Some((1.., region)) = urgent.max_by_key(|(urgency, _)| *urgency) else { break };
                let (group, compaction) = (region.group, region.store().compact());
                excluded.insert(group, None);
                pause_end = time::now() + self.context().options.compaction_pause;
                running.push(async move { (group, task::offload(compaction).await) });
            }
            tokio::select! {
                biased;
                Some((group, result)) = running.next() => {
                    let pause = match result {
                        Ok(true) => {
                            probe::reached!("region compacted");
                            self.context().replicator.files_changed(group);
                            Duration::ZERO
                        }
                        Ok(false) => SURVEY_INTERVAL,
                        Err(error) => {
                            tracing::error!(%group, %error, "a compaction failed");
                            PAUSE_AFTER_FAILURE
                        }
                    };
                    excluded.insert(group, Some(time::now() + pause));
                }
                _ = time::timeout(SURVEY_INTERVAL, self.context().may_compact.notified()) => {}
            }
        }
    }
}
