//! Finding the master and the server of `hbase:meta`, by asking any node.
//!
//! A Basalt node names itself for both. So when either fails, asking the next node finds a
//! replacement. HBase's nodes all give the same answer, and the rotation does no harm.

use std::sync::Arc;

use basaltdb_model::Address;
use basaltdb_runtime::time::{self, Duration, Instant};
use basaltdb_wire::{Call, ClusterIdentity, Payload, RegistryCall};
use parking_lot::Mutex;

use crate::ClientOptions;
use crate::connection::Request;
use crate::error::Failure;
use crate::servers::{Server, Servers};

/// How long an answer is kept. Asking again also renews the list of nodes.
const ANSWER_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Copy)]
pub enum Role {
    Meta,
    Master,
}

pub struct Directory {
    pub servers: Servers,
    seeds: Vec<Address>,
    state: Mutex<State>,
}

struct State {
    /// The seeds, then the other nodes that the cluster last named.
    nodes: Vec<Address>,
    /// The node to ask next, modulo their number.
    turn: usize,
    /// By role, with the time at which each answer expires.
    holders: [Option<(Arc<Server>, Instant)>; 2],
}

impl Directory {
    /// There must be at least one seed.
    pub fn new(seeds: Vec<Address>, options: Arc<ClientOptions>) -> Self {
        let state = State { nodes: seeds.clone(), turn: 0, holders: Default::default() };
        Self { servers: Servers::new(options), seeds, state: Mutex::new(state) }
    }

    pub async fn identify(&self, deadline: Instant) -> Result<ClusterIdentity, Failure> {
        self.ask(RegistryCall::ClusterId, deadline, |reply| Ok(reply.into_cluster_identity()?))
            .await
    }

    /// The server that holds a role. A failure leaves no doubt about any write.
    pub async fn find(&self, role: Role, deadline: Instant) -> Result<Arc<Server>, Failure> {
        let known = self.state.lock().holders[role as usize].clone();
        if let Some((server, expiry)) = known
            && time::now() < expiry
            && !server.is_suspect()
        {
            return Ok(server);
        }
        let call = match role {
            Role::Meta => RegistryCall::MetaServer,
            Role::Master => RegistryCall::ActiveMaster,
        };
        let name = self.ask(call, deadline, |reply| {
            match role {
                Role::Meta => reply.into_meta_server()?.ok_or("hbase:meta is on no server"),
                Role::Master => reply.into_servers()?.pop().ok_or("the cluster has no master"),
            }
            .map_err(|reason| Failure::Unsent(reason.into()))
        });
        let server = self.servers.get(&name.await.map_err(Failure::before_sending)?.address);
        self.state.lock().holders[role as usize] =
            Some((server.clone(), time::now() + ANSWER_LIFETIME));
        Ok(server)
    }

    /// One attempt at a call to the holder of a role.
    pub async fn call(
        &self,
        role: Role,
        request: &Request<'_>,
        deadline: Instant,
    ) -> Result<Payload, Failure> {
        let server = self.find(role, deadline).await?;
        let reply = server.send(request, deadline).await;
        if reply.as_ref().is_err_and(Failure::blames_server) {
            self.distrust(role, Some(&server));
        }
        reply
    }

    /// Turns to the next node, unless the role has passed from `culprit` already.
    pub fn distrust(&self, role: Role, culprit: Option<&Arc<Server>>) {
        let mut state = self.state.lock();
        let is_culprit = |(holder, _): &mut _| culprit.is_none_or(|it| Arc::ptr_eq(it, holder));
        if state.holders[role as usize].take_if(is_culprit).is_some() {
            state.turn += 1;
        }
    }

    async fn ask<T>(
        &self,
        call: RegistryCall,
        deadline: Instant,
        decode: impl FnOnce(Payload) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let (turn, node) = self.choose_node();
        let nodes = node.send(&Call::Registry(RegistryCall::BootstrapNodes), deadline);
        let answer = node.send(&Call::Registry(call), deadline).await.and_then(decode);
        let nodes = nodes.await.ok().and_then(|reply| reply.into_servers().ok());
        let mut state = self.state.lock();
        if let Some(nodes) = nodes.filter(|nodes| !nodes.is_empty()) {
            let others = nodes.into_iter().map(|node| node.address);
            let mut others: Vec<_> = others.filter(|node| !self.seeds.contains(node)).collect();
            // Keeps the rotation in one order, whichever node answers.
            others.sort();
            state.nodes = [&self.seeds[..], &others].concat();
        }
        if answer.is_err() && state.turn == turn {
            state.turn += 1;
        }
        answer
    }

    /// Passes over the nodes that have just failed, unless all have.
    fn choose_node(&self) -> (usize, Arc<Server>) {
        let mut state = self.state.lock();
        let node = |turn| (turn, self.servers.get(&state.nodes[turn % state.nodes.len()]));
        let mut candidates = (state.turn..state.turn + state.nodes.len()).map(node);
        let chosen =
            candidates.find(|(_, node)| !node.is_suspect()).unwrap_or_else(|| node(state.turn));
        state.turn = chosen.0;
        chosen
    }
}
