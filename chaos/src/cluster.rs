//! A cluster of real processes on this machine, in a temporary folder.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::Path;
use std::process::ExitStatus;

use anyhow::{Context, Result, anyhow, ensure};
use basaltdb_checks::Address;
use rustix::process::Signal;

use crate::janitor::Janitor;
use crate::network::Network;
use crate::node::{Node, poll};

const MASTERS_MAX: usize = 3;

/// Nodes are numbered from zero, and the first three are the masters. Each has a random loopback
/// address of its own, so clusters run side by side. Dropping the cluster kills them all
/// and removes their data, and so does the end of this process.
///
/// An error from any method carries the end of every node's log, and so does a panic.
pub struct Cluster {
    /// Before `_janitor`, so that the processes die before their files go.
    nodes: Vec<Node>,
    addresses: Vec<Address>,
    zookeeper_port: u16,
    network: Option<Network>,
    _janitor: Janitor,
}

#[derive(Default)]
pub(crate) struct Setup<'a> {
    /// Whether clients and peers reach each node through [`Cluster::network`].
    pub has_proxies: bool,
    /// A folder for the nodes' output, if that is to outlive the cluster.
    pub logs: Option<&'a Path>,
    /// Whether the first node founds the cluster alone, and the others have yet to be started.
    pub begins_alone: bool,
}

impl Cluster {
    /// Runs `binary start`, with `arguments` added, for each node, and waits until all are ready.
    pub async fn start(
        binary: impl AsRef<Path>,
        node_count: usize,
        arguments: &[&str],
    ) -> Result<Self> {
        Self::form(binary.as_ref(), node_count, arguments, Setup::default()).await
    }

    pub(crate) async fn form(
        binary: &Path,
        node_count: usize,
        arguments: &[&str],
        Setup { has_proxies, logs, begins_alone }: Setup<'_>,
    ) -> Result<Self> {
        ensure!(node_count > 0, "a cluster needs at least one node");
        let folder = tempfile::Builder::new().prefix("basalt-cluster-").tempdir()?;
        let (janitor, folder) = (Janitor::start(folder.path())?, folder.keep());
        let (mut sockets, zookeeper_port) = free_addresses(2 * node_count)?;
        let (mut fronts, mut network) = (sockets.split_off(node_count), None);
        if has_proxies {
            network = Some(Network::start(&fronts, &sockets).await?);
        } else {
            fronts.clone_from(&sockets);
        }
        let address =
            |front: &SocketAddr| Address { host: front.ip().to_string(), port: front.port() };
        let addresses: Vec<_> = fronts.iter().map(address).collect();
        let masters: Vec<_> = addresses.iter().take(MASTERS_MAX).map(Address::to_string).collect();
        let node = |(index, address): (usize, &Address)| {
            let masters = if begins_alone && index == 0 { &masters[..1] } else { &masters };
            let options = [
                ["--listen", &sockets[index].ip().to_string()],
                ["--advertise", &address.host],
                ["--port", &address.port.to_string()],
                ["--zookeeper-port", &zookeeper_port.to_string()],
                ["--masters", &masters.join(",")],
            ];
            let arguments = [options.as_flattened(), arguments].concat();
            Node::new(binary, &folder, logs.unwrap_or(&folder), janitor.group(), index, &arguments)
        };
        let nodes = addresses.iter().enumerate().map(node).collect();
        let mut cluster = Self { nodes, addresses, zookeeper_port, network, _janitor: janitor };
        cluster.launch(&Vec::from_iter(0..if begins_alone { 1 } else { node_count })).await?;
        Ok(cluster)
    }

    /// Where each node serves clients and peers.
    pub fn addresses(&self) -> &[Address] {
        &self.addresses
    }

    /// The same on every node.
    pub fn zookeeper_port(&self) -> u16 {
        self.zookeeper_port
    }

    pub fn data_folder(&self, node: usize) -> &Path {
        &self.nodes[node].data
    }

    pub(crate) fn network(&self) -> &Network {
        self.network.as_ref().expect("the cluster was started behind proxies")
    }

    pub(crate) fn is_up(&self, node: usize) -> bool {
        self.nodes[node].is_up()
    }

    pub(crate) fn process_id(&self, node: usize) -> Result<i32> {
        Ok(self.nodes[node].process_id()?.as_raw_pid())
    }

    pub(crate) fn signal(&mut self, node: usize, signal: Signal) -> Result<()> {
        self.nodes[node].signal(signal).map_err(|error| self.with_logs(error))
    }

    /// Sends SIGKILL, and waits until the process is gone.
    pub async fn kill(&mut self, node: usize) -> Result<()> {
        self.stop(&[node], Signal::KILL).await.map(drop)
    }

    /// Sends SIGKILL to every running node at once.
    pub async fn kill_all(&mut self) -> Result<()> {
        self.stop(&self.nodes_where(Node::is_up), Signal::KILL).await.map(drop)
    }

    /// Sends SIGTERM, and waits for the node to shut down.
    pub async fn terminate(&mut self, node: usize) -> Result<ExitStatus> {
        Ok(self.stop(&[node], Signal::TERM).await?[0])
    }

    /// Waits for a node that has a reason to stop by itself.
    pub async fn wait_for_exit(&mut self, node: usize) -> Result<ExitStatus> {
        self.nodes[node].wait_for_exit().await.map_err(|error| self.with_logs(error))
    }

    /// Starts a node that was stopped, on the same data and address, and waits until it is ready.
    pub async fn restart(&mut self, node: usize) -> Result<()> {
        self.launch(&[node]).await
    }

    /// Starts every node that was stopped, and waits until they are ready.
    pub async fn restart_all(&mut self) -> Result<()> {
        self.launch(&self.nodes_where(|node| !node.is_up())).await
    }

    /// Fails if a node has stopped without being told to.
    pub fn check_running(&mut self) -> Result<()> {
        let result = self.nodes.iter_mut().try_for_each(Node::check_running);
        result.map_err(|error| self.with_logs(error))
    }

    /// The end of every node's output.
    pub fn logs(&self) -> String {
        self.nodes.iter().map(Node::log_tail).collect()
    }

    pub(crate) fn with_logs(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        anyhow!("{:#}\n{}", error.into(), self.logs())
    }

    /// Polls `is_done`, but gives up as soon as a node stops by itself.
    pub(crate) async fn wait_until(
        &mut self,
        awaited: &str,
        mut is_done: impl FnMut(&[Node]) -> Result<bool>,
    ) -> Result<()> {
        let attempt = || {
            self.nodes.iter_mut().try_for_each(Node::check_running)?;
            Ok(is_done(&self.nodes)?.then_some(()))
        };
        poll(awaited, attempt).await.map_err(|error| self.with_logs(error))
    }

    fn nodes_where(&self, condition: impl Fn(&Node) -> bool) -> Vec<usize> {
        (0..self.nodes.len()).filter(|&node| condition(&self.nodes[node])).collect()
    }

    /// A node may need the others to become ready, so all are spawned before any is awaited.
    pub(crate) async fn launch(&mut self, chosen: &[usize]) -> Result<()> {
        chosen.iter().try_for_each(|&node| self.spawn(node))?;
        self.wait_for(chosen).await
    }

    pub(crate) fn spawn(&mut self, node: usize) -> Result<()> {
        self.nodes[node].spawn().map_err(|error| self.with_logs(error))
    }

    /// Waits for every node that is running.
    pub(crate) async fn wait_until_ready(&mut self) -> Result<()> {
        self.wait_for(&self.nodes_where(Node::is_up)).await
    }

    async fn wait_for(&mut self, chosen: &[usize]) -> Result<()> {
        for &node in chosen {
            let awaited = format!("node {node} to be ready");
            self.wait_until(&awaited, |nodes| nodes[node].is_ready()).await?;
        }
        Ok(())
    }

    async fn stop(&mut self, chosen: &[usize], signal: Signal) -> Result<Vec<ExitStatus>> {
        for &node in chosen {
            self.signal(node, signal)?;
        }
        let mut statuses = Vec::new();
        for &node in chosen {
            statuses.push(self.wait_for_exit(node).await?);
        }
        Ok(statuses)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprint!("{}", self.logs());
        }
    }
}

/// Addresses in one random 127.x.y.0/24 with one port, and a second port that is free on them too.
pub(crate) fn free_addresses(count: usize) -> Result<(Vec<SocketAddr>, u16)> {
    let count = u8::try_from(count).context("too many nodes")?;
    let attempt = |_| {
        let (x, y) = (rand::random_range(1..=254), rand::random());
        // Below the ports of outgoing connections, so that none takes a node's while it is down.
        let port: u16 = rand::random_range(20_000..32_000);
        let address = |z| {
            let host = Ipv4Addr::new(127, x, y, z);
            let is_free =
                [port, port + 1].iter().all(|&port| TcpListener::bind((host, port)).is_ok());
            is_free.then(|| SocketAddr::from((host, port)))
        };
        Some(((1..=count).map(address).collect::<Option<_>>()?, port + 1))
    };
    (0..20).find_map(attempt).context("cannot listen on random addresses in 127.0.0.0/8")
}
