//! A throw-away Basalt inside a test: real nodes in this process, on free loopback ports, with
//! their data in a temporary folder. Dropping it stops them and deletes the folder.
//!
//! ```
//! use basaltdb_testkit::Basalt;
//! use basaltdb_testkit::client::{Get, Put};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let basalt = Basalt::start()?;
//! let users = basalt.create_table("users", ["info"]).await?;
//! users.put(Put::new("u1").column("info", "city", "Oslo")).await?;
//!
//! let row = users.get(Get::new("u1")).await?;
//! assert_eq!(row.value("info", "city"), Some(&b"Oslo"[..]));
//! # Ok(())
//! # }
//! ```
//!
//! The nodes run on threads of their own, so starting and stopping them are plain blocking calls
//! that work with or without an async runtime. Tests can run side by side, each with its own.

#![warn(missing_docs)]
#![allow(clippy::disallowed_methods, clippy::disallowed_types)]

mod running;

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use basaltdb_client as client;
use basaltdb_client::{Address, Client, ClientOptions, FamilySchema, Table, TableSchema};
pub use basaltdb_node::NodeOptions;
use running::Running;
use tempfile::TempDir;

const MEMORY_BYTES: usize = 256 << 20;
const FORMING_TIMEOUT: Duration = Duration::from_secs(60);
const MASTERS: usize = 3;

/// A cluster that lasts as long as this value. Nodes are numbered from 0.
pub struct Basalt {
    /// Dropped before the folder.
    members: Vec<Member>,
    folder: TempDir,
}

struct Member {
    /// With the ports that it was given at its first start.
    options: NodeOptions,
    address: Address,
    running: Option<Running>,
}

impl Basalt {
    /// Starts one node.
    pub fn start() -> io::Result<Self> {
        Self::start_cluster(1)
    }

    /// Starts several nodes. With three or more, any one can be stopped once this returns.
    pub fn start_cluster(node_count: usize) -> io::Result<Self> {
        Self::start_with(node_count, |_| {})
    }

    /// Starts nodes whose options `configure` has changed, for example to make regions small.
    pub fn start_with(node_count: usize, configure: impl Fn(&mut NodeOptions)) -> io::Result<Self> {
        if node_count == 0 {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a cluster needs a node"));
        }
        let mut basalt = Self { members: Vec::new(), folder: TempDir::with_prefix("basalt-")? };
        for node in 0..node_count {
            let mut options = NodeOptions::new(MEMORY_BYTES);
            (options.port, options.zookeeper_port) = (0, Some(0));
            options.masters.extend(basalt.members.first().map(|first| first.address.clone()));
            configure(&mut options);
            let (running, (address, zookeeper)) =
                Running::start(options.clone(), basalt.data_folder(node))?;
            (options.port, options.zookeeper_port) = (address.port, zookeeper.map(|it| it.port()));
            basalt.members.push(Member { options, address, running: Some(running) });
        }
        if node_count >= MASTERS {
            std::thread::scope(|scope| scope.spawn(|| basalt.wait_for_masters()).join())
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(basalt)
    }

    /// The first node begins as the only master, and promotes others as they catch up.
    fn wait_for_masters(&self) -> io::Result<()> {
        let deadline = Instant::now() + FORMING_TIMEOUT;
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
            let admin = self.client().await.map_err(io::Error::other)?.admin();
            while Instant::now() < deadline {
                let status = admin.cluster_status().await.map_err(io::Error::other)?;
                if status.backup_masters.len() + 1 >= MASTERS {
                    return Ok(());
                }
                tokio::time::sleep(Duration::from_millis(20)).await;
            }
            Err(io::Error::new(io::ErrorKind::TimedOut, "the cluster did not get three masters"))
        })
    }

    /// A new client of the cluster, with the default options.
    pub async fn client(&self) -> client::Result<Client> {
        Client::connect(self.addresses(), ClientOptions::default()).await
    }

    /// Creates a table whose families have the default settings, and returns a handle to it.
    pub async fn create_table(
        &self,
        name: &str,
        families: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> client::Result<Table> {
        let schema = TableSchema::new(name.parse()?, families.into_iter().map(FamilySchema::new));
        let client = self.client().await?;
        let table = client.table(schema.name.clone());
        client.admin().create_table(schema).await.map(|()| table)
    }

    /// Each node's address for HBase RPC.
    pub fn addresses(&self) -> Vec<Address> {
        self.members.iter().map(|member| member.address.clone()).collect()
    }

    /// Each node's ZooKeeper port. Joined by commas, they are a `hbase.zookeeper.quorum`.
    pub fn zookeeper_addresses(&self) -> Vec<SocketAddr> {
        let options = self.members.iter().map(|member| &member.options);
        options.filter_map(|it| Some(SocketAddr::new(it.listen, it.zookeeper_port?))).collect()
    }

    /// The temporary folder, which holds one data folder for each node.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Stops a node as a crash would, and keeps its data. Panics if there is no such node.
    pub fn stop_node(&mut self, node: usize) {
        self.members[node].running = None;
    }

    /// Starts a node again on its data and ports, stopping it first if need be. Panics if there is
    /// no such node.
    pub fn restart_node(&mut self, node: usize) -> io::Result<()> {
        self.stop_node(node);
        let options = self.members[node].options.clone();
        self.members[node].running = Some(Running::start(options, self.data_folder(node))?.0);
        Ok(())
    }

    fn data_folder(&self, node: usize) -> PathBuf {
        self.folder().join(format!("node-{node}"))
    }
}

/// Compiles the examples in the manual of the client and of this crate.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/client.md")]
struct Manual;
