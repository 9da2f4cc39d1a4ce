//! Starts a node, and keeps its tasks.

use std::net::SocketAddr;
use std::sync::Arc;

use basaltdb_master::{Catalog, Coordinator};
use basaltdb_model::{Address, ServerName};
use basaltdb_region::{RegionServer, Scanners};
use basaltdb_replication::{Driver, Fault, LocalNode, Replicator, log_exists};
use basaltdb_runtime::disk::Disk;
use basaltdb_runtime::net::Listener;
use basaltdb_runtime::probe;
use basaltdb_runtime::task::{self, Task, Tasks};
use basaltdb_runtime::time::Clock;
use basaltdb_store::Engine;
use tokio::sync::watch;

use crate::identity::{Identity, Membership};
use crate::join::Applicant;
use crate::rpc::{Door, Service};
use crate::{Inspector, NodeOptions, StartError, listen, lives, zookeeper};

/// A running node. Dropping it stops it; every acknowledged write is already durable.
pub struct Node {
    service: Arc<Service>,
    zookeeper_address: Option<SocketAddr>,
    driver: Task<Fault>,
    applicant: Arc<Applicant>,
    _tasks: Tasks,
}

/// What a node has before it looks at its folder.
struct Outfit {
    options: NodeOptions,
    disk: Arc<dyn Disk>,
    clock: Arc<dyn Clock>,
    address: Address,
    listener: Arc<Listener>,
    zookeeper: Option<(Arc<Listener>, SocketAddr)>,
}

async fn bind(
    options: &NodeOptions,
    port: u16,
    option: &'static str,
) -> Result<(Arc<Listener>, SocketAddr), StartError> {
    let address = SocketAddr::new(options.listen, port);
    let bound = Listener::bind(address)
        .await
        .and_then(|listener| listener.local_address().map(|at| (Arc::new(listener), at)));
    bound.map_err(|cause| StartError::Listen { address, option, cause })
}

impl Outfit {
    fn applicant(&self, identity: &Identity) -> Applicant {
        let name = ServerName { address: self.address.clone(), start_code: identity.created_ms };
        Applicant::new(identity, name, &self.options.masters, self.options.listen)
    }

    /// Opens the log and the replicas of a folder that has joined its cluster.
    async fn recover(
        &self,
        identity: &mut Identity,
        name: ServerName,
        Membership { cluster, node, founders }: Membership,
    ) -> Result<(Service, Driver), StartError> {
        let (options, clock) = (self.options.clone(), self.clock.clone());
        let disk = lives::folder_of(&self.disk, identity.past_lives.len()).await?;
        if identity.has_log && !log_exists(&*disk).await? {
            return Err(StartError::LogMissing);
        }
        let engine = Engine::open(disk.clone(), options.store).await.map_err(Fault::from)?;
        let local =
            LocalNode { cluster, id: node, address: name.address.clone(), source: options.listen };
        let (replicator, inbox) = Replicator::new(local, engine.clone(), options.replication);
        let regions = RegionServer::new(engine, replicator.clone(), clock.clone(), options.region);
        let coordinator =
            Coordinator::new(replicator.clone(), regions.clone(), clock.clone(), options.master);
        let driver = Driver::recover(inbox, disk, Box::new(coordinator.clone())).await?;
        if !std::mem::replace(&mut identity.has_log, true) {
            identity.save(&*self.disk).await?;
        }
        if !founders.is_empty() {
            coordinator.found_cluster(&founders);
        }
        let (scanners, door) = (Scanners::new(&regions), Door::new(options.calls));
        Ok((Service { name, clock, replicator, regions, scanners, coordinator, door }, driver))
    }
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
        let host = options.advertise.clone().unwrap_or_else(|| options.listen.to_string());
        let address = Address { host, port: bound.port() };
        let mut identity = Identity::open(&*disk, clock.now_ms() as u64).await?;
        let outfit = Outfit { options, disk, clock, address, listener, zookeeper };
        let damage = match Self::start_as(&outfit, &mut identity).await {
            Err(error @ (StartError::LogMissing | StartError::Fault(Fault::LogDamaged(_)))) => {
                error
            }
            started => return started,
        };
        let lost = identity.membership.clone().expect("only a member has a log");
        if !outfit.applicant(&identity).can_be_spared(&lost).await {
            return Err(damage);
        }
        probe::reached!("node rejoined after damage to its log");
        tracing::warn!(%damage, "joining the cluster again as a new node");
        let past_lives = [&identity.past_lives[..], &[lost.node]].concat();
        identity = Identity::new(outfit.clock.now_ms() as u64, past_lives);
        identity.save(&*outfit.disk).await?;
        Self::start_as(&outfit, &mut identity).await
    }

    async fn start_as(outfit: &Outfit, identity: &mut Identity) -> Result<Self, StartError> {
        // Other new nodes need answers while this one is still looking for them.
        let applicant = Arc::new(outfit.applicant(identity));
        let (started, service) = watch::channel(None);
        let mut tasks = Tasks::default();
        tasks.spawn(listen::serve_port(outfit.listener.clone(), applicant.clone(), service));
        let membership = join(&applicant, identity, &*outfit.disk).await?;
        let (cluster, node) = (membership.cluster, membership.node);
        let (service, driver) = outfit.recover(identity, applicant.name(), membership).await?;

        let (service, mut driver) = (Arc::new(service), task::spawn(driver.run()));
        let Service { name, regions, coordinator, .. } = &*service;
        coordinator.start(identity.token, name.clone(), &mut tasks);
        tasks.spawn(regions.clone().compact_for_ever());
        let past_lives = identity.past_lives.clone();
        tasks.spawn(lives::clear_past_lives(outfit.disk.clone(), past_lives, service.clone()));
        let tended = service.clone();
        tasks.spawn(async move { tended.scanners.tend_for_ever().await });
        let zookeeper_address = outfit.zookeeper.clone().map(|(listener, address)| {
            tasks.spawn(zookeeper::serve_port(listener, service.clone()));
            address
        });
        started.send_replace(Some(service.clone()));

        let is_listed =
            |catalog: &Catalog| catalog.nodes().get(&node).is_some_and(|it| it.name == *name);
        tokio::select! {
            biased;
            fault = &mut driver => return Err(fault.into()),
            _ = coordinator.wait_for(is_listed) => {}
            never = applicant.announce_move(&service) => match never {},
        }
        tracing::info!(%cluster, %node, address = %name.address, "the node has started");
        Ok(Self { service, zookeeper_address, driver, applicant, _tasks: tasks })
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

    /// Hands over all leadership and answers the calls under way, within eight seconds. The node
    /// serves no rows after that, and is to be dropped.
    pub async fn leave(&self) {
        self.service.leave().await;
    }

    /// Ends once the cluster has done away with this node, whose data is then of no use.
    pub fn gone(&self) -> impl Future<Output = ()> + use<> {
        let (applicant, service) = (self.applicant.clone(), self.service.clone());
        async move { applicant.await_removal(&service).await }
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
        applicant.check_membership(membership).await?;
        return Ok(membership.clone());
    }
    let membership = applicant.find_cluster().await?;
    identity.membership = Some(membership.clone());
    identity.save(disk).await?;
    applicant.set_cluster(membership.cluster);
    Ok(membership)
}
