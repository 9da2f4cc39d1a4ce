//! Looks inside a node, for checkers and fault injection.

use std::collections::BTreeMap;
use std::sync::Arc;

use basaltdb_master::{Catalog, Order};
use basaltdb_model::Address;
use basaltdb_model::health::ReplicaDigest;
use basaltdb_replication::{GroupId, Members, NodeId};

use crate::rpc::Service;

#[derive(Clone)]
pub struct Inspector(pub(crate) Arc<Service>);

impl Inspector {
    pub fn node(&self) -> NodeId {
        self.0.replicator.local().id
    }

    pub fn is_master(&self) -> bool {
        self.0.coordinator.master() == Some(self.node())
    }

    /// The regions in this node's catalog by encoded name, each with the nodes of its replicas.
    pub fn catalog_regions(&self) -> BTreeMap<String, Vec<NodeId>> {
        let catalog = self.0.coordinator.catalog();
        let records = catalog.tables().flat_map(|table| table.regions.values());
        records.map(|record| (record.info.encoded_name(), record.replicas())).collect()
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.0.coordinator.catalog()
    }

    pub async fn order(&self, order: Order) -> basaltdb_model::Result<()> {
        self.0.coordinator.order(order).await
    }

    /// The addresses of the members in this node's catalog.
    pub fn member_addresses(&self) -> Vec<Address> {
        let catalog = self.0.coordinator.catalog();
        let members = catalog.nodes().values().filter(|node| node.state.is_member());
        members.map(|node| node.name.address.clone()).collect()
    }

    fn groups(&self) -> impl Iterator<Item = GroupId> + use<> {
        let regions = self.0.regions.regions().into_iter().map(|region| region.group());
        regions.chain([GroupId::COORDINATION])
    }

    /// The members of each group here, as this node has applied them.
    pub async fn members(&self) -> BTreeMap<GroupId, Members> {
        let mut members = BTreeMap::new();
        for group in self.groups() {
            members.extend(self.0.replicator.status(group).await.map(|it| (group, it.members)));
        }
        members
    }

    /// Asks every replica here that leads to pass that on.
    pub fn hand_over(&self) {
        self.groups().for_each(|group| self.0.replicator.hand_over(group));
    }

    /// As [`Node::leave`](crate::Node::leave).
    pub async fn leave(&self) {
        self.0.leave().await;
    }

    /// Reads the whole of each replica here whose group `is_chosen`.
    pub async fn digests(
        &self,
        is_chosen: impl Fn(GroupId) -> bool,
    ) -> basaltdb_model::Result<Vec<ReplicaDigest>> {
        let mut digests = Vec::new();
        for replica in self.0.regions.regions().into_iter().filter(|it| is_chosen(it.group())) {
            digests.push(replica.digest().await?);
        }
        Ok(digests)
    }
}
