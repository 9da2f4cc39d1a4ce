//! Getting ready to stop, so that clients hardly notice. No step is needed for safety, and the node
//! may be dropped at any of them.

use basaltdb_master::Catalog;
use basaltdb_replication::{GroupId, ReplicaId};
use basaltdb_runtime::time::{self, Duration};
use futures::future::join_all;

use crate::rpc::Service;

const HAND_OVER_WAIT: Duration = Duration::from_secs(5);
/// For a group none of whose other voters is fit to lead. They may be down, or stopping too.
const SUCCESSOR_WAIT: Duration = Duration::from_secs(1);
const POLL_INTERVAL: Duration = Duration::from_millis(10);
/// For the catalog to name the new leaders, and again for writes under way to end.
const STEP_WAIT: Duration = Duration::from_secs(1);
/// How long the node stays to tell busy clients where their regions have gone.
const REDIRECTING_TIME: Duration = Duration::from_millis(250);
/// For the last replies to reach their sockets.
const REPLYING_TIME: Duration = Duration::from_millis(20);

impl Service {
    pub async fn leave(&self) {
        self.door.note_leaving();
        self.replicator.leave();
        let had_peers = self.coordinator.catalog().nodes().len() > 1;
        let _ = time::timeout(HAND_OVER_WAIT, self.await_successors()).await;
        if had_peers {
            let kept = self.led_groups().await.len();
            tracing::info!(kept, "handed over leadership");
            let _ = time::timeout(STEP_WAIT, self.await_catalog()).await;
            time::sleep(REDIRECTING_TIME).await;
        }
        self.door.close();
        let led = self.led_groups().await.into_iter();
        let writes = led.map(|(group, term)| self.replicator.write_barrier(group, term));
        let _ = time::timeout(STEP_WAIT, join_all(writes)).await;
        time::sleep(REPLYING_TIME).await;
    }

    /// Each with its term.
    async fn led_groups(&self) -> Vec<(GroupId, u64)> {
        let regions = self.regions.regions().into_iter().map(|it| (it.group(), it.leadership()));
        let own = self.replicator.status(GroupId::COORDINATION).await;
        let all = regions.chain(own.map(|status| (GroupId::COORDINATION, status.leadership)));
        let led = all.filter(|(_, it)| it.leader == Some(self.replicator.local().id));
        led.map(|(group, leadership)| (group, leadership.term)).collect()
    }

    async fn await_successors(&self) {
        let (local, start) = (self.replicator.local().id, time::now());
        loop {
            let led = self.led_groups().await.into_iter();
            let statuses = join_all(led.map(|(group, _)| self.replicator.status(group))).await;
            let has_hope = statuses.into_iter().flatten().any(|status| {
                let may_succeed = |voter: &ReplicaId| {
                    status.following.contains(voter) || time::now() < start + SUCCESSOR_WAIT
                };
                status.members.voters.iter().filter(|it| it.node() != local).any(may_succeed)
            });
            if !has_hope {
                return;
            }
            time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Until then, `hbase:meta` on a node with no replica of a region sends clients here for it.
    async fn await_catalog(&self) {
        let local = self.replicator.local().id;
        let is_elsewhere = |group| {
            self.regions.region(group).is_some_and(|it| it.leadership().leader != Some(local))
        };
        let is_current = |catalog: &Catalog| {
            let mut records = catalog.tables().flat_map(|table| table.regions.values());
            !records.any(|record| record.leader == local && is_elsewhere(record.group))
        };
        while !is_current(&self.coordinator.catalog()) {
            time::sleep(POLL_INTERVAL).await;
        }
    }
}
