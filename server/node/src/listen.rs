//! Accepts connections. The main port carries clients, peers and joining nodes, and tells them
//! apart by their first six bytes.

use std::io;
use std::sync::Arc;

use basaltdb_replication::PEER_PREAMBLE;
use basaltdb_runtime::net::{Listener, Stream};
use basaltdb_runtime::task::Tasks;
use basaltdb_runtime::time::{self, Duration};
use tokio::io::AsyncReadExt;
use tokio::sync::{Semaphore, watch};

use crate::join::{Applicant, JOIN_PREAMBLE};
use crate::rpc::{self, Service};

/// For each port. Further connections wait in the kernel's queue.
const CONNECTIONS_MAX: usize = 20_000;
/// For a new connection to say what it wants, and for a starting node to be ready for it.
pub const OPENING_TIMEOUT: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(100);

/// Serves each connection in a task of its own, until dropped.
pub async fn accept_for_ever<F>(listener: Arc<Listener>, serve: impl Fn(Stream) -> F)
where
    F: Future<Output = io::Result<()>> + Send + 'static,
{
    let (slots, mut connections) = (Arc::new(Semaphore::new(CONNECTIONS_MAX)), Tasks::default());
    loop {
        let slot = slots.clone().acquire_owned().await.expect("the semaphore is never closed");
        match listener.accept().await {
            Ok((stream, from)) => {
                let serving = serve(stream);
                connections.spawn(async move {
                    match serving.await {
                        Err(error)
                            if matches!(
                                error.kind(),
                                io::ErrorKind::InvalidData
                                    | io::ErrorKind::Unsupported
                                    | io::ErrorKind::Other
                            ) =>
                        {
                            tracing::warn!(%from, %error, "closed a connection");
                        }
                        Err(error) => tracing::debug!(%from, %error, "a connection ended"),
                        Ok(()) => {}
                    }
                    drop(slot);
                });
            }
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                time::sleep(PAUSE_AFTER_FAILURE).await;
            }
        }
    }
}

/// `service` is `None` until the node has recovered.
pub async fn serve_port(
    listener: Arc<Listener>,
    applicant: Arc<Applicant>,
    service: watch::Receiver<Option<Arc<Service>>>,
) {
    accept_for_ever(listener, |stream| dispatch(stream, applicant.clone(), service.clone())).await;
}

async fn dispatch(
    mut stream: Stream,
    applicant: Arc<Applicant>,
    mut service: watch::Receiver<Option<Arc<Service>>>,
) -> io::Result<()> {
    let mut preamble = [0; 6];
    time::timeout(OPENING_TIMEOUT, stream.read_exact(&mut preamble)).await??;
    if &preamble == JOIN_PREAMBLE {
        let service = service.borrow().clone();
        return applicant.answer(stream, service.as_deref()).await;
    }
    let started = async { service.wait_for(Option::is_some).await.ok()?.clone() };
    let Some(service) = time::timeout(OPENING_TIMEOUT, started).await? else { return Ok(()) };
    if &preamble == PEER_PREAMBLE {
        return service.replicator.serve_peer(stream).await;
    }
    rpc::serve(stream, &preamble, service).await
}
