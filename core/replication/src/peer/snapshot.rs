//! Streams a checkpoint to a replica that the log can no longer bring up to date.
//!
//! Files go over as they are, a chunk at a time. Raft hears of the snapshot only when all of them
//! are verified and durable on the receiver, so installing it is one log record.

use std::io;

use basaltdb_runtime::net::Stream;
use basaltdb_runtime::time::{self, Duration};
use basaltdb_runtime::{buggify, probe, task};
use basaltdb_store::Image;
use bytes::Bytes;
use tokio::sync::oneshot;

use super::framing::{self, GREETING_BYTES_MAX, MESSAGE_BYTES_MAX, Receiver};
use super::message::SnapshotHeader;
use super::{Peers, Purpose, RaftMessage, SILENCE_MAX, Verdict};
use crate::driver::Event;
use crate::group::Checkpoint;
use crate::scrub;

const CHUNK_BYTES: u64 = 1 << 20;
/// The slowest disk that we wait for, while the receiver verifies and syncs a file.
const RECEIVER_BYTES_PER_SECOND_MIN: u64 = 4 << 20;

fn chunk_bytes() -> u64 {
    buggify::limit!("small snapshot chunks", CHUNK_BYTES, 2 << 10)
}

impl Peers {
    pub async fn send_snapshot(
        &self,
        message: RaftMessage,
        checkpoint: Checkpoint,
        bytes_per_second: u64,
    ) -> io::Result<()> {
        let Checkpoint { position, image: Image { manifest, files } } = checkpoint;
        if files.iter().any(|file| file.is_damaged()) {
            return Err(io::Error::other("this replica is damaged"));
        }
        let (mut stream, mut receiver) = self.dial(message.to.node(), Purpose::Snapshot).await?;
        let file_lengths: Vec<u64> = files.iter().map(|file| file.length()).collect();
        let largest = file_lengths.iter().max().copied().unwrap_or(0);
        let patience = SILENCE_MAX + Duration::from_secs(largest / RECEIVER_BYTES_PER_SECOND_MIN);
        let header = SnapshotHeader { message, position, manifest, file_lengths };
        time::timeout(patience, framing::send(&mut stream, &header)).await??;
        await_verdict(&mut stream, &mut receiver, SILENCE_MAX).await?;
        let sent = async {
            for file in &files {
                for offset in (0..file.length()).step_by(chunk_bytes() as usize) {
                    let length = chunk_bytes().min(file.length() - offset) as usize;
                    self.pace(Duration::from_secs_f64(length as f64 / bytes_per_second as f64))
                        .await;
                    let chunk = file.read_raw(offset, length).await.map_err(io::Error::other)?;
                    time::timeout(patience, framing::send(&mut stream, &chunk)).await??;
                }
            }
            await_verdict(&mut stream, &mut receiver, patience).await
        }
        .await;
        // The receiver hangs up on a file that fails its checks, and the fault may be ours.
        if sent.as_ref().is_err_and(|error| error.kind() != io::ErrorKind::TimedOut) {
            for file in &files {
                scrub::check(file).await;
            }
        }
        sent
    }

    /// Waits for the chunks before this one, of any snapshot, to have had their time.
    async fn pace(&self, share: Duration) {
        let (now, turn) = (time::now(), {
            let mut next_turn = self.next_transfer_turn.lock();
            let turn = next_turn.map_or_else(time::now, |turn| turn.max(time::now()));
            *next_turn = Some(turn + share);
            turn
        });
        // Timers are too coarse for less, and the debt is kept.
        if turn > now + Duration::from_millis(5) {
            probe::reached!("snapshot throttled");
            time::sleep_until(turn).await;
        }
    }

    pub(super) async fn receive_snapshot(
        &self,
        mut stream: Stream,
        mut receiver: Receiver,
    ) -> io::Result<()> {
        // The leader tries again at a later heartbeat.
        let Ok(_slot) = self.inbound_snapshots.try_acquire() else { return Ok(()) };
        let header = receiver.receive(&mut stream, MESSAGE_BYTES_MAX);
        let SnapshotHeader { message, position, manifest, file_lengths } =
            time::timeout(SILENCE_MAX, header).await??;
        let (accepted, was_accepted) = oneshot::channel();
        let proposed =
            Event::SnapshotProposed { group: message.group, manifest: manifest.clone(), accepted };
        let bytes = file_lengths.iter().fold(0, |sum: u64, length| sum.saturating_add(*length));
        match self.engine.free_disk_bytes().await {
            Ok(free_bytes) if free_bytes < bytes => drop(proposed),
            _ => self.report(proposed),
        }
        if !send_verdict(&mut stream, was_accepted).await? {
            return Ok(());
        }
        let mut files = Vec::new();
        for length in file_lengths {
            let mut file = self.engine.receive_file().await.map_err(io::Error::other)?;
            for _ in 0..length.div_ceil(chunk_bytes()) {
                let chunk = receiver.receive::<Bytes>(&mut stream, 2 * CHUNK_BYTES as usize);
                let chunk = time::timeout(SILENCE_MAX, chunk).await??;
                file.append(chunk).await.map_err(io::Error::other)?;
            }
            files.push(task::offload(file.finish()).await.map_err(io::Error::other)?);
        }
        probe::reached!("snapshot received");
        buggify::dawdle!("snapshot is installed late");
        if buggify::sometimes!("snapshot is abandoned") {
            return Ok(());
        }
        let (taken, was_taken) = oneshot::channel();
        let checkpoint = Checkpoint { position, image: Image { manifest, files } };
        self.report(Event::Snapshot { message: Box::new(message), checkpoint, taken });
        send_verdict(&mut stream, was_taken).await.map(drop)
    }
}

/// Passes on the driver's answer, and returns whether it was yes.
async fn send_verdict(stream: &mut Stream, answer: oneshot::Receiver<()>) -> io::Result<bool> {
    let verdict: Verdict =
        answer.await.map_err(|_| "the replica cannot take a snapshot now".into());
    framing::send(stream, &verdict).await?;
    Ok(verdict.is_ok())
}

async fn await_verdict(
    stream: &mut Stream,
    receiver: &mut Receiver,
    patience: Duration,
) -> io::Result<()> {
    let verdict = receiver.receive::<Verdict>(stream, GREETING_BYTES_MAX);
    time::timeout(patience, verdict).await??.map_err(io::Error::other)
}
