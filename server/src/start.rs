//! `basalt start`: runs a node until it is told to stop, or fails.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use basaltdb_node::Node;
use basaltdb_runtime::disk::RealDisk;
use basaltdb_runtime::time::SystemClock;
use futures::FutureExt;
use futures::future::OptionFuture;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;

use crate::local_cluster;
use crate::options::StartOptions;

/// How long a flush or compaction gets to notice that it was cancelled. Nothing is lost if not.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);
/// Begins the last line that a node prints, if its cluster has done away with it.
pub const FAREWELL: &str = "decommissioned";

pub fn run(options: StartOptions) -> Result<()> {
    // Each sorted file and each connection takes a descriptor, and the usual soft limit is 1,024.
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let mut stop = StopRequests::new(options.stop_with_stdin)?;
        match options.nodes {
            Some(count) => local_cluster::run(&options, count, stop.next().map(drop)).await,
            None => serve(&options, stop).await,
        }
    });
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    result.inspect(|()| tracing::info!("stopped"))
}

/// SIGINT, SIGTERM, and perhaps the end of standard input.
struct StopRequests {
    interrupt: Signal,
    terminate: Signal,
    stdin_end: Option<oneshot::Receiver<()>>,
}

impl StopRequests {
    fn new(with_stdin: bool) -> io::Result<Self> {
        let stdin_end = with_stdin.then(|| {
            let (ended, end) = oneshot::channel();
            std::thread::spawn(move || drop((io::copy(&mut io::stdin(), &mut io::sink()), ended)));
            end
        });
        let (interrupt, terminate) =
            (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
        Ok(Self { interrupt, terminate, stdin_end })
    }

    /// Whether to hand over first. The end of standard input stops the other nodes too.
    async fn next(&mut self) -> bool {
        tokio::select! {
            _ = self.interrupt.recv() => true,
            _ = self.terminate.recv() => true,
            Some(_) = OptionFuture::from(self.stdin_end.as_mut()) => false,
        }
    }
}

pub fn lock_folder(path: &Path) -> Result<RealDisk> {
    RealDisk::open(path).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => anyhow!(
            "the data folder {} is locked by another running Basalt; stop that one, or give --data another folder",
            path.display()
        ),
        _ => anyhow!("cannot open the data folder {}: {error}; give --data a folder that you can write", path.display()),
    })
}

/// A node goes on serving if nobody reads what it prints.
pub fn announce(line: &str) {
    drop(writeln!(io::stdout(), "{line}"));
}

async fn serve(options: &StartOptions, mut stop: StopRequests) -> Result<()> {
    let mut node = tokio::select! {
        node = start_node(options) => node?,
        _ = stop.next() => return Ok(()),
    };
    let gone = node.gone();
    let hands_over = tokio::select! {
        fault = node.fault() => {
            let context = format!("the node in {} has stopped", options.data.display());
            return Err(fault).context(context);
        }
        hands_over = stop.next() => hands_over,
        () = gone => {
            let folder = options.data.display();
            announce(&format!("{FAREWELL}: this node has left its cluster; {folder} can be deleted"));
            true
        }
    };
    if hands_over {
        tracing::info!("stopping; signal again to stop at once");
        tokio::select! {
            () = node.leave() => {}
            _ = stop.next() => {}
        }
    }
    Ok(())
}

async fn start_node(options: &StartOptions) -> Result<Node> {
    let (node_options, folder) = (options.node_options()?, options.data.display());
    ensure!(
        !options.data.join("node-1").is_dir(),
        "{folder} holds a cluster; start it with --nodes, or give --data another folder"
    );
    let started =
        Node::start(node_options, Arc::new(lock_folder(&options.data)?), Arc::new(SystemClock))
            .await;
    let node = started.with_context(|| format!("cannot start the node in {folder}"))?;
    announce(&format!("data       {folder}"));
    announce(&format!("hbase rpc  {}", node.address()));
    if let Some(address) = node.zookeeper_address() {
        announce(&format!("zookeeper  {address}"));
    }
    announce(&format!("ready: try `basalt shell --connect {}`", node.address()));
    Ok(node)
}
