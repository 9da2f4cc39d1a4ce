//! The handle to a cluster.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use basaltdb_model::{Address, TableName};
use basaltdb_runtime::time;
use basaltdb_wire::ClusterIdentity;
use parking_lot::Mutex;

use crate::directory::Directory;
use crate::error::invalid;
use crate::nonces::Nonces;
use crate::retry::{Effect, Retry};
use crate::routing::Routes;
use crate::{Admin, ClientOptions, Result, Table};

/// A connection to a cluster. Clones share its sockets and caches, which live until the last clone,
/// [`Table`], [`Admin`] and [`Scanner`](crate::Scanner) is dropped.
#[derive(Clone)]
pub struct Client {
    pub(crate) cluster: Arc<Cluster>,
}

pub(crate) struct Cluster {
    pub options: Arc<ClientOptions>,
    pub directory: Directory,
    pub nonces: Nonces,
    identity: ClusterIdentity,
    tables: Mutex<BTreeMap<TableName, Arc<Routes>>>,
}

impl Cluster {
    pub fn is_basalt(&self) -> bool {
        self.identity.now_ms.is_some()
    }

    /// Drops what is known of a table that is gone or new.
    pub fn forget_table(&self, name: &TableName) {
        let mut tables = self.tables.lock();
        if let Some(routes) = tables.get(name) {
            routes.clear();
            if Arc::strong_count(routes) == 1 {
                tables.remove(name);
            }
        }
    }
}

impl Client {
    /// Connects through whichever of `addresses` answers: nodes of Basalt, or masters or region
    /// servers of HBase. It keeps trying for one [`ClientOptions::connect_timeout`] an address.
    pub async fn connect(
        addresses: impl IntoIterator<Item = Address>,
        options: ClientOptions,
    ) -> Result<Self> {
        let seeds: Vec<_> = addresses.into_iter().collect();
        if seeds.is_empty() {
            return invalid("no address to connect to was given");
        }
        let options = Arc::new(options.clamped());
        let patience = options.connect_timeout.saturating_mul(seeds.len() as u32);
        let directory = Directory::new(seeds, options.clone());
        let mut retry = Retry::new(&options, Effect::None);
        retry.backoff.deadline = time::now() + patience.min(options.operation_timeout);
        let identity = loop {
            let deadline = retry.backoff.deadline.min(time::now() + options.connect_timeout);
            match directory.identify(deadline).await {
                Ok(identity) => break identity,
                Err(failure) => retry.after(failure).await?,
            }
        };
        let (nonces, tables) = (Nonces::new(identity.now_ms), Mutex::default());
        Ok(Self { cluster: Arc::new(Cluster { options, directory, nonces, identity, tables }) })
    }

    /// A handle to a table. Whether it exists shows at the first call.
    pub fn table(&self, name: TableName) -> Table {
        let mut tables = self.cluster.tables.lock();
        let routes = tables.entry(name).or_insert_with_key(|name| Routes::new(name.clone()).into());
        Table { cluster: self.cluster.clone(), routes: routes.clone() }
    }

    /// A handle for managing tables and regions.
    pub fn admin(&self) -> Admin {
        Admin { client: self.clone() }
    }

    /// The id that the cluster chose when it was formed.
    pub fn cluster_id(&self) -> &str {
        &self.cluster.identity.id
    }

    /// False if the cluster is HBase, where writes have weaker guarantees.
    pub fn is_basalt(&self) -> bool {
        self.cluster.is_basalt()
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Client").field(&self.cluster_id()).finish()
    }
}
