//! The servers that a client talks to.

use std::collections::BTreeMap;
use std::sync::Arc;

use basaltdb_model::Address;
use basaltdb_runtime::time::{self, Instant};
use basaltdb_wire::Service;
use parking_lot::Mutex;

use crate::ClientOptions;
use crate::connection::{Connection, Endpoint, InFlight, Request};

pub struct Server {
    endpoint: Arc<Endpoint>,
    /// By service, since the protocol binds a connection to one.
    connections: [Mutex<Option<Connection>>; Service::ALL.len()],
}

impl Server {
    pub fn address(&self) -> &Address {
        &self.endpoint.address
    }

    /// Sends a request, connecting if need be. The reply fails by `deadline` at the latest.
    pub fn send(&self, request: &Request<'_>, deadline: Instant) -> InFlight {
        let service = request.service();
        let mut connection = self.connections[service as usize].lock();
        match connection.as_ref().and_then(|open| open.send(request, deadline)) {
            Some(reply) => reply,
            None => {
                let (opened, reply) = Connection::open(self.endpoint.clone(), request, deadline);
                *connection = Some(opened);
                reply
            }
        }
    }

    /// Sends a request if a connection is open, and ignores the reply.
    pub fn post(&self, request: &Request<'_>) {
        if let Some(connection) = &*self.connections[request.service() as usize].lock() {
            connection.post(request);
        }
    }

    /// Whether a connection broke so lately that another server is the better bet.
    pub fn is_suspect(&self) -> bool {
        let Endpoint { options, failed_at, .. } = &*self.endpoint;
        failed_at.lock().is_some_and(|failed_at| time::now() < failed_at + options.attempt_timeout)
    }

    fn is_connected(&self) -> bool {
        self.connections.iter().any(|slot| slot.lock().as_ref().is_some_and(|c| !c.is_closed()))
    }
}

pub struct Servers {
    options: Arc<ClientOptions>,
    by_address: Mutex<BTreeMap<Address, Arc<Server>>>,
}

impl Servers {
    pub fn new(options: Arc<ClientOptions>) -> Self {
        Self { options, by_address: Mutex::default() }
    }

    pub fn get(&self, address: &Address) -> Arc<Server> {
        let mut servers = self.by_address.lock();
        if let Some(server) = servers.get(address) {
            return server.clone();
        }
        servers.retain(|_, server| {
            Arc::strong_count(server) > 1 || server.is_connected() || server.is_suspect()
        });
        let (address, options) = (address.clone(), self.options.clone());
        let endpoint = Endpoint { address: address.clone(), options, failed_at: Mutex::default() };
        let server = Server { endpoint: Arc::new(endpoint), connections: Default::default() };
        servers.entry(address).or_insert(Arc::new(server)).clone()
    }
}
