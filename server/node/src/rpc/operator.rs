//! Basalt's own calls: the cluster's health, and the steps of comparing replicas.

use std::collections::{BTreeMap, BTreeSet};
use std::io;

use basaltdb_master::CatalogView;
use basaltdb_model::health::{Health, OperatorCall, RegionReplicas};
use basaltdb_model::{Address, Error, Result, TableName};
use basaltdb_replication::{GroupId, GroupStatus, NodeId, Room};
use basaltdb_runtime::net;
use basaltdb_runtime::time::{self, Duration};
use basaltdb_wire::{Call, Codec, ConnectionError, FrameReader, Payload, Reply, Response, Session};
use futures::future::join_all;
use tokio::io::AsyncWriteExt;

use super::Service;
use crate::health::{NodeReport, ReplicaReport, Survey};

/// How long another node gets to report.
const REPORT_TIMEOUT: Duration = Duration::from_secs(2);
/// Outlasts the handing over of a region.
const SECOND_LOOK_PAUSE: Duration = Duration::from_millis(300);

impl Service {
    pub(super) async fn operate(&self, call: OperatorCall) -> Result<Reply> {
        Ok(match call {
            OperatorCall::Health => Reply::value(&self.health().await),
            OperatorCall::Report => Reply::value(&self.report().await),
            OperatorCall::Replicas { table, key } => {
                Reply::value(&self.replicas(&table, &key).await?)
            }
            OperatorCall::Mark { region } => {
                Reply::value(&self.regions.target(region.as_bytes())?.mark().await?)
            }
            OperatorCall::Digest { mark, bytes } => {
                Reply::value(&self.regions.digest_step(mark, bytes).await?)
            }
            OperatorCall::SetDuty { node, duty } => Reply::value(&self.set_duty(node, duty).await?),
        })
    }

    async fn report(&self) -> NodeReport {
        let regions = self.regions.regions().into_iter().map(|region| region.group());
        let ask = async |group| Some((group, self.replicator.status(group).await?));
        let statuses = join_all(regions.chain([GroupId::COORDINATION]).map(ask)).await;
        let statuses: Vec<_> = statuses.into_iter().flatten().collect();
        let is_stalled = statuses.iter().any(|(_, status)| status.is_stalled);
        let replica = |(group, GroupStatus { leadership, members, following, is_damaged, .. })| {
            let led_term = leadership.is_serving.then_some(leadership.term);
            (group, ReplicaReport { led_term, members, following, is_damaged })
        };
        NodeReport {
            node: self.replicator.local().id,
            release: env!("CARGO_PKG_VERSION").into(),
            rebuild_after: self.coordinator.options().rebuild_after,
            lacks_room: self.replicator.room() != Room::Ample,
            is_stalled,
            is_stopping: self.door.is_leaving(),
            is_overloaded: self.door.is_overloaded(),
            replicas: statuses.into_iter().map(replica).collect(),
        }
    }

    /// A region has no leader for a moment whenever that moves, so such a one gets a second look.
    async fn health(&self) -> Health {
        let mut survey = self.survey().await;
        if survey.finds_elections() {
            time::sleep(SECOND_LOOK_PAUSE).await;
            survey = Survey { lately_led: survey.led_groups(), ..self.survey().await };
        }
        survey.conclude(self.cluster_id(), self.name.address.clone())
    }

    /// It needs no master: this node's copy of the catalog says whom to ask.
    async fn survey(&self) -> Survey {
        let CatalogView { catalog, is_current } = self.coordinator.view().await;
        let ask = async |node: NodeId, address: &Address| {
            if node == self.replicator.local().id {
                return Ok(self.report().await);
            }
            let call = Call::Operator(OperatorCall::Report);
            let report: NodeReport =
                self.ask_peer(address, call, REPORT_TIMEOUT).await?.into_value()?;
            if report.node != node {
                return Err(io::Error::other(format!("node {} is there now", report.node)).into());
            }
            Ok::<_, ConnectionError>(report)
        };
        let nodes: Vec<_> =
            catalog.nodes().iter().filter(|(node, _)| !catalog.is_gone(**node)).collect();
        let answers = join_all(nodes.iter().map(|(node, it)| ask(**node, &it.name.address))).await;
        let answers = answers.into_iter().map(|answer| answer.map_err(|error| error.to_string()));
        let reports: BTreeMap<_, _> = nodes.iter().map(|(node, _)| **node).zip(answers).collect();
        Survey { catalog, is_current, reports, lately_led: BTreeSet::new() }
    }

    async fn replicas(&self, name: &TableName, key: &[u8]) -> Result<RegionReplicas> {
        let catalog = self.coordinator.current_catalog().await?;
        let table = catalog.table(name).ok_or_else(|| Error::TableNotFound(name.to_string()))?;
        let record = table.region_holding(key);
        let mut nodes = record.replicas();
        nodes.sort_by_key(|node| *node != record.leader);
        let nodes = nodes.iter().map(|node| catalog.nodes()[node].name.address.clone()).collect();
        Ok(RegionReplicas { region: record.info.clone(), nodes })
    }

    /// Asks another node as a client would.
    pub(super) async fn ask_peer(
        &self,
        address: &Address,
        call: Call,
        timeout: Duration,
    ) -> Result<Payload, ConnectionError> {
        let mut request = Vec::new();
        Session::new(call.service(), Codec::KeyValue).encode_opening("basalt", &mut request);
        call.encode(0, timeout, &mut request);
        let exchange = async {
            let source = Some(self.replicator.local().source);
            let mut stream = net::connect(&address.host, address.port, source).await?;
            stream.write_all(&request).await?;
            stream.flush().await?;
            FrameReader::for_responses(stream).next().await?.ok_or(ConnectionError::Truncated)
        };
        let frame = time::timeout(timeout, exchange).await.map_err(io::Error::from)??;
        Ok(Response::decode(frame)?.result.map_err(io::Error::other)?)
    }
}
