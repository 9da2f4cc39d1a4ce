//! Basalt's own calls: the cluster's health, and comparing the replicas of a region.

use basaltdb_model::health::{
    DigestProgress, Duty, Health, OperatorCall, RegionReplicas, ReplicaDigest,
};
use basaltdb_runtime::time::{self, Duration};
use basaltdb_wire::{Call, Payload};
use futures::future::join_all;
use serde::de::DeserializeOwned;

use crate::error::{Failure, invalid};
use crate::retry::Effect;
use crate::{Address, Admin, IntoBytes, Refusal, RegionInfo, Result, TableName};

/// A region that splits or changes leader, or a replica that is catching up, gets another chance.
const CHECK_ATTEMPTS: u32 = 3;
const CHECK_RETRY_PAUSE: Duration = Duration::from_millis(300);
const STEP_BYTES_MAX: u64 = 16 << 20;
/// A replica forgets a view that goes unread for ten seconds.
const STEP_PAUSE_MAX: Duration = Duration::from_secs(5);

/// What comparing the replicas of one region found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RegionCheck {
    /// The region.
    pub region: RegionInfo,
    /// Each replica's node, with its digest or the reason why it has none.
    pub replicas: Vec<(Address, Result<ReplicaDigest, String>)>,
    /// The size of the region's cells, in the largest replica that was read.
    pub bytes: u64,
}

impl RegionCheck {
    /// Whether two replicas held different cells at the same point of their log.
    pub fn has_difference(&self) -> bool {
        let mut digests = self.replicas.iter().filter_map(|(_, digest)| digest.as_ref().ok());
        digests.next().is_some_and(|first| digests.any(|other| other != first))
    }

    /// Whether every replica was read to its end.
    pub fn is_complete(&self) -> bool {
        self.replicas.iter().all(|(_, digest)| digest.is_ok())
    }
}

impl Admin {
    /// What is unhealthy in a Basalt cluster, and what is being done about it. Any node answers,
    /// with or without a master.
    pub async fn health(&self) -> Result<Health> {
        self.ask_any_node(OperatorCall::Health).await
    }

    /// Sets what a Basalt node is to do. [`Duty::Leaving`] decommissions it for good, which goes on
    /// after this returns; [`Self::health`] shows how far it has come.
    pub async fn set_duty(&self, node: &Address, duty: Duty) -> Result<()> {
        self.ask_any_node(OperatorCall::SetDuty { node: node.clone(), duty }).await
    }

    /// Compares the replicas of the Basalt region that holds `key`, at one point of their log, while
    /// it serves. Each reads its cells at about `bytes_per_second`, or slower.
    pub async fn check_region(
        &self,
        table: &TableName,
        key: impl IntoBytes,
        bytes_per_second: u64,
    ) -> Result<RegionCheck> {
        let call = OperatorCall::Replicas { table: table.clone(), key: key.into_bytes() };
        let mut attempts_left = CHECK_ATTEMPTS;
        loop {
            let replicas = self.ask_any_node(call.clone()).await?;
            let (check, may_improve) = self.compare(replicas, bytes_per_second.max(1)).await;
            attempts_left -= 1;
            if !may_improve || check.has_difference() || attempts_left == 0 {
                return Ok(check);
            }
            time::sleep(CHECK_RETRY_PAUSE).await;
        }
    }

    /// Also says whether another attempt could do better. It would not at a node that is down.
    async fn compare(
        &self,
        replicas: RegionReplicas,
        bytes_per_second: u64,
    ) -> (RegionCheck, bool) {
        let RegionReplicas { region, nodes } = replicas;
        let mark = self.mark(&region, &nodes).await;
        let read = async |node| match &mark {
            Ok(mark) => self.digest(node, &region, *mark, bytes_per_second).await,
            Err(failure) => Err(Failure::Lost(format!("the region has no leader: {failure}"))),
        };
        let outcomes = join_all(nodes.iter().map(read)).await;
        let bytes = outcomes.iter().flatten().map(|(_, bytes)| *bytes).max().unwrap_or(0);
        let may_improve = outcomes.iter().any(|outcome| {
            !matches!(
                outcome,
                Ok(_) | Err(Failure::Unsent(_) | Failure::Server(Refusal::Storage(_)))
            )
        });
        let outcomes =
            outcomes.into_iter().map(|it| it.map(|it| it.0).map_err(|it| it.to_string()));
        (
            RegionCheck { region, replicas: nodes.into_iter().zip(outcomes).collect(), bytes },
            may_improve,
        )
    }

    async fn mark(&self, region: &RegionInfo, nodes: &[Address]) -> Result<u64, Failure> {
        let mut outcome = Err(Failure::Unsent("it has no replicas".into()));
        for node in nodes {
            outcome =
                self.ask_node(node, OperatorCall::Mark { region: region.encoded_name() }).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }

    /// Returns the bytes that were read too.
    async fn digest(
        &self,
        node: &Address,
        region: &RegionInfo,
        mark: u64,
        bytes_per_second: u64,
    ) -> Result<(ReplicaDigest, u64), Failure> {
        let (step, mut read) = ((bytes_per_second / 4).min(STEP_BYTES_MAX), 0);
        loop {
            let started = time::now();
            let DigestProgress { bytes, digest } =
                self.ask_node(node, OperatorCall::Digest { mark, bytes: step }).await?;
            let seconds = bytes.saturating_sub(read) as f64 / bytes_per_second as f64;
            let pause = Duration::from_secs_f64(seconds.min(STEP_PAUSE_MAX.as_secs_f64()));
            time::sleep_until(started + pause).await;
            match digest {
                None => read = bytes,
                Some(digest) if digest.region == region.encoded_name() => {
                    return Ok((digest, bytes));
                }
                Some(_) => return Err(Failure::Lost("the region has been replaced".into())),
            }
        }
    }

    async fn ask_any_node<T: DeserializeOwned>(&self, call: OperatorCall) -> Result<T> {
        if !self.client.is_basalt() {
            return invalid("this is a cluster of HBase, and only Basalt has this call");
        }
        let is_order = matches!(call, OperatorCall::SetDuty { .. });
        let effect = if is_order { Effect::Repeatable } else { Effect::None };
        self.call(Call::Operator(call), &mut self.retry(effect), Payload::into_value).await
    }

    async fn ask_node<T: DeserializeOwned>(
        &self,
        node: &Address,
        call: OperatorCall,
    ) -> Result<T, Failure> {
        let cluster = &self.client.cluster;
        let deadline = time::now() + cluster.options.attempt_timeout;
        let server = cluster.directory.servers.get(node);
        Ok(server.send(&Call::Operator(call), deadline).await?.into_value()?)
    }
}
