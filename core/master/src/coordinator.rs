//! A node's handle on the catalog. Through it any node can act as the master for a client.

use std::sync::Arc;

use basaltdb_model::{
    ClusterStatus, Error, Procedure, RegionLoad, RegionLocation, RegionStatus, Result, ServerName,
    ServerStatus, codec,
};
use basaltdb_region::RegionServer;
use basaltdb_replication::{GroupId, Leadership, Members, NodeId, Replicator};
use basaltdb_runtime::task::Tasks;
use basaltdb_runtime::time::{self, Clock, Duration};
use basaltdb_runtime::{buggify, probe, random};
use tokio::sync::watch;

use crate::agent::Agent;
use crate::catalog::Command;
use crate::machine;
use crate::{
    Catalog, Founder, MasterOptions, NodeState, Order, ProcedureId, ProcedureState, RegionRecord,
};

/// How long a call waits for a master to be elected or to answer.
const MASTER_WAIT: Duration = Duration::from_secs(3);
/// How long a look-up waits for the master before it settles for this node's copy.
const CONFIRMATION_WAIT: Duration = Duration::from_millis(500);
pub(crate) const RESEND_INTERVAL: Duration = Duration::from_millis(300);

/// Cheap to clone.
#[derive(Clone)]
pub struct Coordinator {
    pub(crate) replicator: Replicator,
    pub(crate) regions: RegionServer,
    pub(crate) clock: Arc<dyn Clock>,
    pub(crate) options: Arc<MasterOptions>,
    /// Empty until this node's replica has its first state.
    pub(crate) catalog: watch::Sender<Arc<Catalog>>,
    pub(crate) leadership: watch::Sender<Leadership>,
}

/// The catalog as one request sees it.
#[derive(Clone)]
pub struct CatalogView {
    pub catalog: Arc<Catalog>,
    /// It holds all that was committed before the request. If not, absence from it proves nothing.
    pub is_current: bool,
}

fn unavailable() -> Error {
    Error::MasterUnavailable(
        "no master is active: a majority of the masters must be up and connected".into(),
    )
}

impl Coordinator {
    pub fn new(
        replicator: Replicator,
        regions: RegionServer,
        clock: Arc<dyn Clock>,
        options: MasterOptions,
    ) -> Self {
        Self {
            options: Arc::new(options),
            replicator,
            regions,
            clock,
            catalog: Default::default(),
            leadership: Default::default(),
        }
    }

    /// Creates the coordination group, unless it is here already. Only the first founder does
    /// this. The others vote while blank, and get the catalog as a snapshot.
    pub fn found_cluster(&self, founders: &[Founder]) {
        let catalog = Catalog::founded_by(founders);
        let members = Members::voters_on(catalog.nodes().keys().copied());
        self.replicator.create(GroupId::COORDINATION, members, machine::image_of(&catalog));
    }

    /// Starts this node's agent, and its master for whenever it leads. The driver must have
    /// recovered, so that the catalog is no older than any that this node has acted on.
    pub fn start(&self, token: u128, name: ServerName, tasks: &mut Tasks) {
        tasks.spawn(Agent::new(self.clone(), token, name).run());
        tasks.spawn(crate::master::run(self.clone()));
    }

    pub fn options(&self) -> &MasterOptions {
        &self.options
    }

    /// This node's copy, which may be behind.
    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.borrow().clone()
    }

    /// Ends once this node's copy passes `test`.
    pub async fn wait_for(&self, test: impl Fn(&Catalog) -> bool) -> Arc<Catalog> {
        let mut catalog = self.catalog.subscribe();
        catalog.wait_for(|catalog| test(catalog)).await.expect("we hold the sender").clone()
    }

    /// The active master, as far as this node knows.
    pub fn master(&self) -> Option<NodeId> {
        self.leadership.borrow().leader
    }

    /// The catalog, confirmed with the master if it can be reached at once.
    pub async fn view(&self) -> CatalogView {
        let confirmed = self.replicator.read_barrier(GroupId::COORDINATION, None);
        let is_current = matches!(time::timeout(CONFIRMATION_WAIT, confirmed).await, Ok(Ok(())));
        if !is_current {
            probe::reached!("catalog read without a master");
        }
        CatalogView { catalog: self.catalog(), is_current }
    }

    /// The catalog, holding all that was committed before this call.
    pub async fn current_catalog(&self) -> Result<Arc<Catalog>> {
        let confirmed = async {
            while self.replicator.read_barrier(GroupId::COORDINATION, None).await.is_err() {
                time::sleep(Duration::from_millis(20)).await;
            }
        };
        time::timeout(MASTER_WAIT, confirmed).await.map_err(|_| unavailable())?;
        Ok(self.catalog())
    }

    pub(crate) fn send(&self, command: &Command) {
        if !buggify::sometimes!("command to the master is lost") {
            self.replicator.forward(GroupId::COORDINATION, codec::encode(command).into());
        }
    }

    /// Sends `command` until its effect shows.
    async fn commit(
        &self,
        command: Command,
        has_effect: impl Fn(&Catalog) -> bool,
    ) -> Result<Arc<Catalog>> {
        let catalog = self.current_catalog().await?;
        if has_effect(&catalog) {
            return Ok(catalog);
        }
        let resend = async {
            loop {
                self.send(&command);
                if let Ok(catalog) =
                    time::timeout(RESEND_INTERVAL, self.wait_for(&has_effect)).await
                {
                    return catalog;
                }
            }
        };
        time::timeout(MASTER_WAIT, resend)
            .await
            .map_err(|_| Error::OutcomeUnknown("the master did not answer".into()))
    }

    /// Makes a data folder a member of the cluster, unless it is one, and returns its id.
    pub async fn admit(&self, token: u128, name: ServerName) -> Result<NodeId> {
        let id_in = |catalog: &Catalog| catalog.node_with_token(token).map(|(id, _)| id);
        let catalog = self
            .commit(Command::Register { token, name, rack: None }, |catalog| {
                id_in(catalog).is_some()
            })
            .await?;
        Ok(id_in(&catalog).expect("it has registered"))
    }

    /// Asks, once, for a node that this folder used to be to be retired.
    pub fn disown(&self, node: NodeId) {
        self.send(&Command::Disown(node));
    }

    /// Starts a procedure, or finds the one already started with `nonce`.
    pub async fn submit(&self, procedure: Procedure, nonce: Option<u128>) -> Result<ProcedureId> {
        procedure.validate()?;
        let nonce = nonce.unwrap_or_else(random::u128);
        let command = Command::Begin { nonce, procedure, now_ms: self.clock.now_ms() as u64 };
        let catalog =
            self.commit(command, |catalog| catalog.procedure_with_nonce(nonce).is_some()).await?;
        Ok(catalog.procedure_with_nonce(nonce).expect("it has begun"))
    }

    /// Carries out an operator's order. Whatever it sets in motion goes on afterwards.
    pub async fn order(&self, order: Order) -> Result<()> {
        let nonce = random::u128();
        let has_run = |catalog: &Catalog| catalog.procedure_with_nonce(nonce).is_some();
        let catalog = self.commit(Command::Order { nonce, order }, has_run).await?;
        match catalog.procedure_with_nonce(nonce).and_then(|id| catalog.procedure(id)) {
            Some(ProcedureState::Finished(result)) => result.clone(),
            _ => unreachable!("an order ends as it begins"),
        }
    }

    /// The result of a procedure that was submitted here, unless it outlasts `patience`.
    pub async fn result_within(&self, id: ProcedureId, patience: Duration) -> Option<Result<()>> {
        let ended =
            self.wait_for(|catalog| catalog.procedure(id) != Some(&ProcedureState::Running));
        match time::timeout(patience, ended).await.ok()?.procedure(id)? {
            ProcedureState::Finished(result) => Some(result.clone()),
            ProcedureState::Running => None,
        }
    }

    /// The best guess at who leads a region. Any replica will redirect a client to its leader, so
    /// when the known leader is in doubt, guessing among the replicas finds the new one.
    pub fn locate(&self, view: &CatalogView, record: &RegionRecord) -> RegionLocation {
        // A replica that has moved away hears no more of who leads.
        let is_member = record.members.on(self.replicator.local().id).is_some();
        let local = self
            .regions
            .region(record.group)
            .filter(|_| is_member)
            .map(|region| region.leadership());
        let is_live = |node: &NodeId| view.catalog.nodes()[node].state == NodeState::Live;
        let (node, term) = match local.filter(|local| local.term >= record.term) {
            // This node's catalog may not have heard of the leader yet.
            Some(Leadership { leader: Some(leader), term, .. })
                if view.catalog.nodes().contains_key(&leader) =>
            {
                (leader, term)
            }
            None if view.is_current && is_live(&record.leader) => (record.leader, record.term),
            _ => {
                let voters = &record.members.voters;
                (voters[random::below(voters.len() as u64) as usize].node(), record.term)
            }
        };
        RegionLocation {
            region: record.info.clone(),
            server: view.catalog.nodes()[&node].name.clone(),
            term,
        }
    }

    /// The catalog has no figures of regions, so their loads are left empty.
    pub async fn cluster_status(&self) -> Result<ClusterStatus> {
        let catalog = self.current_catalog().await?;
        let group = self.replicator.status(GroupId::COORDINATION).await.ok_or_else(unavailable)?;
        let master = group.leadership.leader;
        let mut status = ClusterStatus {
            cluster_id: self.replicator.local().cluster.to_string(),
            master: master.and_then(|master| Some(catalog.nodes().get(&master)?.name.clone())),
            backup_masters: Vec::new(),
            is_balancer_on: catalog.switches().balancer,
            live_servers: Vec::new(),
            dead_servers: Vec::new(),
            region_counts: catalog
                .tables()
                .map(|it| (it.schema.name.clone(), it.region_counts()))
                .collect(),
        };
        for (&id, node) in catalog.nodes() {
            if catalog.is_gone(id) {
                continue;
            }
            if node.state != NodeState::Live {
                status.dead_servers.push(node.name.clone());
                continue;
            }
            if Some(id) != master && group.members.voters.iter().any(|voter| voter.node() == id) {
                status.backup_masters.push(node.name.clone());
            }
            let serving = catalog.tables().filter(|table| table.should_serve());
            let led = serving
                .flat_map(|table| table.regions.values())
                .filter(|region| region.leader == id);
            let regions = led
                .map(|it| RegionStatus { region: it.info.clone(), load: RegionLoad::default() })
                .collect();
            status.live_servers.push(ServerStatus { name: node.name.clone(), regions });
        }
        Ok(status)
    }
}
