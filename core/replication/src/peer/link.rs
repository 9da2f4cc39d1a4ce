//! The stream of messages from one node to another: its sending end and its receiving end.

use std::convert::Infallible;
use std::io;
use std::sync::Arc;

use basaltdb_runtime::net::{self, ReadHalf, Stream, WriteHalf};
use basaltdb_runtime::task::{self, Task};
use basaltdb_runtime::time::{self, Duration};
use basaltdb_runtime::{buggify, probe};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Notify;

use super::framing::{self, KEEP_ALIVE, MESSAGE_BYTES_MAX, Receiver};
use super::{INBOUND_BYTES_MAX, KEEP_ALIVE_INTERVAL, PeerMessage, Peers, Purpose, SILENCE_MAX};
use crate::NodeId;
use crate::driver::Event;

/// Past this, messages for a slow peer are dropped.
const QUEUE_BYTES_MAX: usize = 16 << 20;
const WRITE_BYTES: usize = 1 << 20;
const REDIAL_PAUSE: Duration = Duration::from_millis(50);
/// Another node is at the address, and logs each attempt.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(1);

pub struct Link {
    queue: Arc<Queue>,
    _task: Task,
}

#[derive(Default)]
struct Queue {
    messages: Mutex<(Vec<PeerMessage>, usize)>,
    is_due: Notify,
}

impl Queue {
    fn take(&self) -> Vec<PeerMessage> {
        std::mem::take(&mut *self.messages.lock()).0
    }
}

impl Link {
    pub fn start(peers: Arc<Peers>, to: NodeId) -> Self {
        let queue = Arc::new(Queue::default());
        Self { queue: queue.clone(), _task: task::spawn(keep_connected(peers, to, queue)) }
    }

    /// Queues a message until [`Self::flush`]. Returns false if it was dropped.
    pub fn push(&self, message: PeerMessage) -> bool {
        let (messages, bytes) = &mut *self.queue.messages.lock();
        // Small messages have room of their own: votes and heartbeats must get past bulk data.
        let is_small = message.byte_count() < 1024;
        let bytes_max = buggify::limit!("short peer queue", QUEUE_BYTES_MAX, 32 << 10);
        if *bytes > bytes_max << u32::from(is_small) {
            probe::reached!("message to a slow peer dropped");
            return false;
        }
        *bytes += message.byte_count();
        messages.push(message);
        true
    }

    pub fn flush(&self) {
        self.queue.is_due.notify_one();
    }
}

async fn keep_connected(peers: Arc<Peers>, to: NodeId, queue: Arc<Queue>) {
    let mut last_problem = String::new();
    loop {
        queue.is_due.notified().await;
        let Err(error) = async {
            let (stream, _) = peers.dial(to, Purpose::Messages).await?;
            tracing::info!(peer = %to, "connected to a peer");
            last_problem.clear();
            let (reader, writer) = net::split(stream);
            tokio::select! {
                biased;
                ended = send_messages(&queue, writer) => ended,
                ended = expect_keep_alives(reader) => ended,
            }
        }
        .await;
        if last_problem != error.to_string() {
            last_problem = error.to_string();
            tracing::warn!(peer = %to, %error, "cannot reach a peer");
        }
        queue.take();
        peers.report(Event::Unreachable(to));
        let was_refused =
            matches!(error.kind(), io::ErrorKind::PermissionDenied | io::ErrorKind::Unsupported);
        time::sleep(if was_refused { PAUSE_AFTER_REFUSAL } else { REDIAL_PAUSE }).await;
    }
}

async fn send_messages(queue: &Queue, mut writer: WriteHalf) -> io::Result<Infallible> {
    let mut output = Vec::new();
    loop {
        for message in queue.take() {
            framing::encode_into(&message, &mut output);
            if output.len() >= WRITE_BYTES {
                writer.write_all(&std::mem::take(&mut output)).await?;
            }
        }
        writer.write_all(&output).await?;
        writer.flush().await?;
        output.clear();
        if time::timeout(KEEP_ALIVE_INTERVAL, queue.is_due.notified()).await.is_err() {
            output.extend(KEEP_ALIVE);
        }
    }
}

async fn expect_keep_alives(mut reader: ReadHalf) -> io::Result<Infallible> {
    while time::timeout(SILENCE_MAX, reader.read(&mut [0; 64])).await?? > 0 {}
    Err(io::ErrorKind::ConnectionReset.into())
}

async fn send_keep_alives(mut writer: WriteHalf) -> io::Result<Infallible> {
    loop {
        time::sleep(KEEP_ALIVE_INTERVAL).await;
        writer.write_all(&KEEP_ALIVE).await?;
        writer.flush().await?;
    }
}

impl Peers {
    pub(super) async fn receive_messages(
        &self,
        from: NodeId,
        stream: Stream,
        receiver: Receiver,
    ) -> io::Result<()> {
        let (reader, writer) = net::split(stream);
        let Err(error) = tokio::select! {
            biased;
            ended = self.deliver_messages(from, reader, receiver) => ended,
            ended = send_keep_alives(writer) => ended,
        };
        match error.kind() {
            io::ErrorKind::InvalidData => return Err(error),
            // Elections have timed out long before, and another connection may have taken over.
            io::ErrorKind::TimedOut => {}
            _ => self.report(Event::Disconnected(from)),
        }
        Ok(())
    }

    async fn deliver_messages(
        &self,
        from: NodeId,
        mut reader: ReadHalf,
        mut receiver: Receiver,
    ) -> io::Result<Infallible> {
        loop {
            time::timeout(SILENCE_MAX, receiver.fill(&mut reader)).await??;
            self.note_heard(from);
            let bytes = receiver.buffered_bytes().min(INBOUND_BYTES_MAX) as u32;
            let mut messages = Vec::new();
            while let Some(message) = receiver.take_buffered(MESSAGE_BYTES_MAX)? {
                messages.push(message);
            }
            if !messages.is_empty() {
                let budget = self.inbound_bytes.clone().acquire_many_owned(bytes).await;
                self.report(Event::Messages(
                    messages,
                    budget.expect("the semaphore is never closed"),
                ));
            }
        }
    }
}
