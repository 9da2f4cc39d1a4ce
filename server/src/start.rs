//! `basalt start`: runs a node until it is told to stop, or fails.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use basaltdb_node::Node;
use basaltdb_runtime::disk::RealDisk;
use basaltdb_runtime::time::SystemClock;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

use crate::local_cluster;
use crate::options::StartOptions;

/// How long a flush or compaction gets to notice that it was cancelled. Nothing is lost if not.
const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(5);

pub fn run(options: StartOptions) -> Result<()> {
    // Each sorted file and each connection takes a descriptor, and the usual soft limit is 1,024.
    let limit = getrlimit(Resource::Nofile);
    if let Err(error) = setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }) {
        tracing::warn!(%error, "cannot raise the limit on open files");
    }
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build()?;
    let result = runtime.block_on(async {
        let stop = stop_request(options.stop_with_stdin)?;
        match options.nodes {
            Some(count) => local_cluster::run(&options, count, stop).await,
            None => tokio::select! {
                failure = serve(&options) => failure,
                () = stop => Ok(()),
            },
        }
    });
    runtime.shutdown_timeout(SHUTDOWN_TIMEOUT);
    result.inspect(|()| tracing::info!("stopped"))
}

/// Ends at SIGINT or SIGTERM, and perhaps at the end of standard input.
fn stop_request(with_stdin: bool) -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (stdin_ended, stdin_end) = tokio::sync::oneshot::channel::<()>();
    if with_stdin {
        std::thread::spawn(move || {
            drop((io::copy(&mut io::stdin(), &mut io::sink()), stdin_ended))
        });
    }
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = stdin_end, if with_stdin => {}
        }
    })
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

/// Ends only with an error.
async fn serve(options: &StartOptions) -> Result<()> {
    let (node_options, folder) = (options.node_options()?, options.data.display());
    ensure!(
        !options.data.join("node-1").is_dir(),
        "{folder} holds a cluster; start it with --nodes, or give --data another folder"
    );
    let started =
        Node::start(node_options, Arc::new(lock_folder(&options.data)?), Arc::new(SystemClock))
            .await;
    let mut node = started.with_context(|| format!("cannot start the node in {folder}"))?;
    announce(&format!("data       {folder}"));
    announce(&format!("hbase rpc  {}", node.address()));
    if let Some(address) = node.zookeeper_address() {
        announce(&format!("zookeeper  {address}"));
    }
    announce(&format!("ready: try `basalt shell --connect {}`", node.address()));
    Err(node.fault().await).with_context(|| format!("the node in {folder} has stopped"))
}
