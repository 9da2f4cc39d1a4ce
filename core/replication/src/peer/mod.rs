//! Connections between nodes.
//!
//! Each node dials its own connection to each peer and sends every group's messages down it, so
//! one write carries a whole pass of the driver. Delivery is best effort, as Raft allows. Snapshots
//! take connections of their own and never hold up a heartbeat.

pub mod framing;
mod link;
mod message;
mod snapshot;
mod versions;

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

use basaltdb_model::Address;
use basaltdb_runtime::net::{self, Stream};
use basaltdb_runtime::time::{self, Duration, Instant};
use basaltdb_store::Engine;
use framing::{GREETING_BYTES_MAX, Receiver};
pub use link::Link;
use message::{Greeting, Purpose, Verdict};
pub use message::{MessageKind, PeerMessage, RaftMessage};
use parking_lot::Mutex;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Semaphore, mpsc};
pub use versions::Versions;

use crate::driver::Event;
use crate::{LocalNode, NodeId};

/// Sets a peer's connection apart from an HBase client's, which opens with six bytes too.
pub const PEER_PREAMBLE: &[u8; 6] = b"BsltRf";

const GREETING_TIMEOUT: Duration = Duration::from_secs(2);
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(500);
/// A connection that has been silent for this long is closed.
const SILENCE_MAX: Duration = Duration::from_secs(4);
/// Messages that have been read and wait for the driver.
const INBOUND_BYTES_MAX: usize = 16 << 20;
const INBOUND_SNAPSHOTS_MAX: usize = 8;

pub struct Peers {
    pub local: LocalNode,
    pub engine: Engine,
    events: mpsc::UnboundedSender<Event>,
    known: Mutex<BTreeMap<NodeId, Peer>>,
    inbound_bytes: Arc<Semaphore>,
    inbound_snapshots: Semaphore,
    next_transfer_turn: Mutex<Option<Instant>>,
}

struct Peer {
    address: Address,
    last_heard: Option<Instant>,
}

impl Peers {
    pub fn new(local: LocalNode, engine: Engine, events: mpsc::UnboundedSender<Event>) -> Self {
        Self {
            local,
            engine,
            events,
            known: Mutex::default(),
            inbound_bytes: Arc::new(Semaphore::new(INBOUND_BYTES_MAX)),
            inbound_snapshots: Semaphore::new(INBOUND_SNAPSHOTS_MAX),
            next_transfer_turn: Mutex::default(),
        }
    }

    /// What a peer itself has lately said of its address outranks what the catalog remembers.
    pub fn set_address(&self, node: NodeId, address: Address) {
        if self.silence_of(node).is_none_or(|silence| silence > SILENCE_MAX) {
            let mut known = self.known.lock();
            let last_heard = known.get(&node).and_then(|peer| peer.last_heard);
            known.insert(node, Peer { address, last_heard });
        }
    }

    pub fn hear_from(&self, node: NodeId, address: Address) {
        self.known.lock().insert(node, Peer { address, last_heard: Some(time::now()) });
    }

    pub fn silence_of(&self, node: NodeId) -> Option<Duration> {
        let last_heard = self.known.lock().get(&node)?.last_heard?;
        Some(time::now().saturating_duration_since(last_heard))
    }

    fn note_heard(&self, node: NodeId) {
        if let Some(peer) = self.known.lock().get_mut(&node) {
            peer.last_heard = Some(time::now());
        }
    }

    /// An event for a stopped driver is dropped.
    fn report(&self, event: Event) {
        drop(self.events.send(event));
    }

    async fn dial(&self, to: NodeId, purpose: Purpose) -> io::Result<(Stream, Receiver)> {
        let address = self.known.lock().get(&to).map(|peer| peer.address.clone());
        let Address { host, port } =
            address.ok_or_else(|| io::Error::other("its address is unknown"))?;
        let LocalNode { cluster, id: from, address: from_address, source } = self.local.clone();
        time::timeout(GREETING_TIMEOUT, async {
            let (mut stream, mut receiver) =
                (net::connect(&host, port, Some(source)).await?, Receiver::default());
            stream.write_all(PEER_PREAMBLE).await?;
            Versions::OURS.agree(&mut stream).await?;
            framing::send(&mut stream, &Greeting { cluster, from, from_address, to, purpose })
                .await?;
            let verdict: Verdict = receiver.receive(&mut stream, GREETING_BYTES_MAX).await?;
            verdict.map_err(|reason| io::Error::new(io::ErrorKind::PermissionDenied, reason))?;
            Ok((stream, receiver))
        })
        .await?
    }

    pub async fn serve(&self, mut stream: Stream) -> io::Result<()> {
        let mut receiver = Receiver::default();
        let greeting = async {
            Versions::OURS.agree(&mut stream).await?;
            receiver.receive(&mut stream, GREETING_BYTES_MAX).await
        };
        let Greeting { cluster, from, from_address, to, purpose } =
            time::timeout(GREETING_TIMEOUT, greeting).await??;
        let LocalNode { cluster: our_cluster, id, address, .. } = &self.local;
        let verdict: Verdict = if cluster != *our_cluster {
            Err(format!("{address} belongs to cluster {our_cluster}, not to {cluster}"))
        } else if to != *id {
            Err(format!("{address} is now node {id}, not {to}"))
        } else {
            Ok(())
        };
        framing::send(&mut stream, &verdict).await?;
        // The peer logs the reason, once.
        verdict.map_err(|reason| io::Error::new(io::ErrorKind::PermissionDenied, reason))?;
        self.hear_from(from, from_address);
        match purpose {
            Purpose::Messages => self.receive_messages(from, stream, receiver).await,
            Purpose::Snapshot => self.receive_snapshot(stream, receiver).await,
        }
    }
}
