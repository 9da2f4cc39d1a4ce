//! Starts a node, and keeps its tasks.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use basaltdb_master::Coordinator;
use basaltdb_model::{Address, ServerName};
use basaltdb_region::{RegionServer, ReplicaDigest, Scanners};
use basaltdb_replication::{Driver, Fault, LocalNode, Replicator, log_exists};
use basaltdb_runtime::disk::Disk;
use basaltdb_runtime::net::Listener;
use basaltdb_runtime::task::{self, Task, Tasks};
use basaltdb_runtime::time::Clock;
use basaltdb_store::Engine;
use tokio::sync::watch;

use crate::identity::{Identity, Membership};
use crate::join::Applicant;
use crate::rpc::Service;
use crate::{NodeOptions, StartError, listen, zookeeper};

/// A running node. Dropping it stops it; every acknowledged write is already durable.
pub struct Node {
    service: Arc<Service>,
    zookeeper_address: Option<SocketAddr>,
    driver: Task<Fault>,
    _tasks: Tasks,
}

async fn bind(
    options: &NodeOptions,
    port: u16,
    option: &'static str,
) -> Result<(Listener, SocketAddr), StartError> {
    let address = SocketAddr::new(options.listen, port);
    let bound = Listener::bind(address)
        .await
        .and_then(|listener| listener.local_address().map(|at| (listener, at)));
    bound.map_err(|cause| StartError::Listen { address, option, cause })
}

impl Node {
    /// Ends once the node is a member of its cluster. For a new node that takes the masters.
    pub async fn start(
        options: NodeOptions,
        disk: Arc<dyn Disk>,
        clock: Arc<dyn Clock>,
    ) -> Result<Self, StartError> {
        let (listener, bound) = bind(&options, options.port, "--port").await?;
        let zookeeper = match options.zookeeper_port {
            Some(port) => Some(bind(&options, port, "--zookeeper-port").await?),
            None => None,
        };
        let mut identity = Identity::open(&*disk, clock.now_ms() as u64).await?;
        if identity.has_log && !log_exists(&*disk).await? {
            return Err(StartError::LogMissing);
        }
        let host = options.advertise.clone().unwrap_or_else(|| options.listen.to_string());
        let name = ServerName {
            address: Address { host, port: bound.port() },
            start_code: identity.created_ms,
        };

        // Other new nodes need answers while this one is still looking for them.
        let cluster = identity.membership.as_ref().map(|membership| membership.cluster);
        let applicant = Arc::new(Applicant::new(
            identity.token,
            name.clone(),
            &options.masters,
            options.listen,
            cluster,
        ));
        let (started, service) = watch::channel(None);
        let mut tasks = Tasks::default();
        tasks.spawn(listen::serve_port(listener, applicant.clone(), service));
        let Membership { cluster, node, founders } =
            join(&applicant, &mut identity, &*disk).await?;

        let engine = Engine::open(disk.clone(), options.store).await.map_err(Fault::from)?;
        let local =
            LocalNode { cluster, id: node, address: name.address.clone(), source: options.listen };
        let (replicator, inbox) = Replicator::new(local, engine.clone(), options.replication);
        let regions = RegionServer::new(engine, replicator.clone(), clock.clone(), options.region);
        let coordinator = Coordinator::new(replicator.clone(), regions.clone(), clock.clone());
        let driver = Driver::recover(inbox, disk.clone(), Box::new(coordinator.clone())).await?;
        if !std::mem::replace(&mut identity.has_log, true) {
            identity.save(&*disk).await?;
        }
        if !founders.is_empty() {
            coordinator.found_cluster(&founders);
        }

        let mut driver = task::spawn(driver.run());
        coordinator.start(identity.token, name.clone(), &mut tasks);
        tasks.spawn(regions.clone().compact_for_ever());
        let scanners = Scanners::new(&regions);
        let service = Arc::new(Service { name, clock, replicator, regions, scanners, coordinator });
        let tended = service.clone();
        tasks.spawn(async move { tended.scanners.tend_for_ever().await });
        let zookeeper_address = zookeeper.map(|(listener, address)| {
            tasks.spawn(zookeeper::serve_port(listener, service.clone()));
            address
        });
        started.send_replace(Some(service.clone()));

        let is_listed = |catalog: &basaltdb_master::Catalog| {
            catalog.nodes().get(&node).is_some_and(|it| it.name == service.name)
        };
        tokio::select! {
            biased;
            fault = &mut driver => return Err(fault.into()),
            _ = service.coordinator.wait_for(is_listed) => {}
            never = applicant.announce_move(&service) => match never {},
        }
        tracing::info!(%cluster, %node, address = %service.name.address, "the node has started");
        Ok(Self { service, zookeeper_address, driver, _tasks: tasks })
    }

    /// Where clients and peers reach it.
    pub fn address(&self) -> &Address {
        &self.service.name.address
    }

    pub fn zookeeper_address(&self) -> Option<SocketAddr> {
        self.zookeeper_address
    }

    pub fn inspector(&self) -> Inspector {
        Inspector(self.service.clone())
    }

    /// Ends only if the node has failed. It serves no writes after that, and must be dropped.
    pub async fn fault(&mut self) -> Fault {
        (&mut self.driver).await
    }
}

/// The folder's membership: the one it has, if that fits the masters, or else a new one.
async fn join(
    applicant: &Applicant,
    identity: &mut Identity,
    disk: &dyn Disk,
) -> Result<Membership, StartError> {
    if let Some(membership) = &identity.membership {
        applicant.check_cluster(membership.cluster).await?;
        return Ok(membership.clone());
    }
    let membership = applicant.find_cluster().await?;
    identity.membership = Some(membership.clone());
    identity.save(disk).await?;
    applicant.set_cluster(membership.cluster);
    Ok(membership)
}

/// Looks inside a node, for checkers.
#[derive(Clone)]
pub struct Inspector(Arc<Service>);

impl Inspector {
    pub fn is_master(&self) -> bool {
        self.0.coordinator.master() == Some(self.0.replicator.local().id)
    }

    /// The regions in this node's catalog by encoded name, and whether it should have a replica.
    pub fn catalog_regions(&self) -> BTreeMap<String, bool> {
        let (catalog, local) = (self.0.coordinator.catalog(), self.0.replicator.local().id);
        let records = catalog.tables().flat_map(|table| table.regions.values());
        records
            .map(|record| (record.info.encoded_name(), record.replicas.contains(&local)))
            .collect()
    }

    /// Reads the whole of every replica here.
    pub async fn digests(&self) -> basaltdb_model::Result<Vec<ReplicaDigest>> {
        let mut digests = Vec::new();
        for replica in self.0.regions.regions() {
            digests.push(replica.digest().await?);
        }
        Ok(digests)
    }
}
