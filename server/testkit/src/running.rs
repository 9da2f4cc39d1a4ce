//! One node on a runtime of its own.

use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use basaltdb_node::{Address, Node, NodeOptions};
use basaltdb_runtime::disk::RealDisk;
use basaltdb_runtime::time::SystemClock;
use tokio::sync::oneshot;

const WORKER_THREADS: usize = 2;
const START_TIMEOUT: Duration = Duration::from_secs(60);

/// Where a node listens: for HBase RPC, and as ZooKeeper.
pub type Addresses = (Address, Option<SocketAddr>);

/// Dropping it returns once the node's threads have ended and its ports and folder are free.
pub struct Running(Option<(oneshot::Sender<()>, JoinHandle<()>)>);

impl Running {
    pub fn start(options: NodeOptions, folder: PathBuf) -> io::Result<(Self, Addresses)> {
        let ((stop, stopped), (report, started)) = (oneshot::channel(), mpsc::channel());
        let thread = thread::Builder::new().name("basalt".into()).spawn(move || {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            let served =
                builder.worker_threads(WORKER_THREADS).enable_all().build().and_then(|runtime| {
                    runtime.block_on(async {
                        tokio::select! {
                            failure = serve(options, &folder, &report) => Err(failure?),
                            _ = stopped => Ok(()),
                        }
                    })
                });
            // Once the node has started nobody listens, and the test sees only its calls fail.
            if let Err(mpsc::SendError(Err(error))) =
                served.or_else(|error| report.send(Err(error)))
            {
                eprintln!("the Basalt node in {} has stopped: {error}", folder.display());
            }
        })?;
        let running = Self(Some((stop, thread)));
        match started.recv_timeout(START_TIMEOUT) {
            Ok(addresses) => Ok((running, addresses?)),
            Err(error) => Err(io::Error::other(format!("the node did not start: {error}"))),
        }
    }
}

/// Fails if the node cannot start. Otherwise it ends only with the fault that stopped the node.
async fn serve(
    options: NodeOptions,
    folder: &Path,
    report: &mpsc::Sender<io::Result<Addresses>>,
) -> io::Result<io::Error> {
    let started = Node::start(options, Arc::new(RealDisk::open(folder)?), Arc::new(SystemClock));
    let mut node = started.await.map_err(io::Error::other)?;
    drop(report.send(Ok((node.address().clone(), node.zookeeper_address()))));
    Ok(io::Error::other(node.fault().await))
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            // A panic there has been printed already.
            drop(thread.join());
        }
    }
}
