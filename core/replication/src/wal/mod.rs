//! The node's one write-ahead log: numbered segment files, shared by all groups.
//!
//! [`Wal`] is the driver's side and does no I/O. Records gather in an open frame while the frame
//! before it is being synced; that is the group commit. Frames become durable in order, so a
//! record that is durable proves every record appended before it.

mod format;
mod recovery;
#[cfg(test)]
mod tests;
mod writer;

use std::sync::Arc;

use basaltdb_model::codec;
use basaltdb_runtime::disk::Disk;
use basaltdb_runtime::task::Tasks;
use bytes::Bytes;
pub use format::{Ballot, EntryKind, LogEntry, Position, Record, StoredCheckpoint};
use format::{FRAME_HEADER_BYTES, SEGMENT_HEADER_BYTES};
pub use recovery::{Recovered, RecoveredGroup, Tombstone, log_exists};
use tokio::sync::mpsc;
pub use writer::Synced;
use writer::{Segments, UnsealedFrame, Writer};

use crate::Fault;

/// Counts frames from 1, within one run of the process.
pub type FrameNumber = u64;

/// Where an entry's data lies. The checksum guards reads that do not take in its whole frame.
#[derive(Debug, Clone, Copy)]
pub struct Location {
    pub segment: u64,
    offset: u64,
    pub length: u32,
    checksum: u32,
}

impl Location {
    fn of(data: &[u8], segment: u64, offset: u64) -> Self {
        let length = data.len().try_into().expect("entries are bounded far below 4 GiB");
        Self { segment, offset, length, checksum: crc32fast::hash(data) }
    }
}

pub struct Wal {
    segment_bytes: u64,
    segments: Arc<Segments>,
    writer: mpsc::UnboundedSender<UnsealedFrame>,
    oldest_segment: u64,
    /// The open frame: its number, where it will be written, and its bytes.
    frame: FrameNumber,
    segment: u64,
    offset: u64,
    buffer: Vec<u8>,
    /// Someone waits for the open frame.
    is_awaited: bool,
    durable_frame: FrameNumber,
    /// The segment and offset up to which the log is durable.
    durable_end: (u64, u64),
    rolls_early: bool,
    _tasks: Tasks,
}

impl Wal {
    /// Reads the log, and starts a new segment after it. Each frame that is synced from now on,
    /// and any failure, is passed to `report`.
    pub async fn open(
        disk: Arc<dyn Disk>,
        segment_bytes: u64,
        report: impl Fn(Result<Synced, Fault>) + Clone + Send + 'static,
    ) -> Result<(Self, Recovered), Fault> {
        let (tail, recovered) = recovery::recover(&*disk).await?;
        let (oldest_segment, segment) = (tail.oldest, tail.next_segment);
        let writer = Writer::open(disk, segment_bytes, tail).await?;
        let segments = writer.segments();
        let (writer, tasks) = writer.start(report);
        let wal = Self {
            segment_bytes,
            segments,
            writer,
            oldest_segment,
            frame: 1,
            segment,
            offset: SEGMENT_HEADER_BYTES,
            buffer: vec![0; FRAME_HEADER_BYTES],
            is_awaited: false,
            durable_frame: 0,
            durable_end: (segment, SEGMENT_HEADER_BYTES),
            rolls_early: false,
            _tasks: tasks,
        };
        Ok((wal, recovered))
    }

    /// Appends a record, and returns the segment that will hold it.
    pub fn append(&mut self, record: &Record) -> u64 {
        codec::encode_into(record, &mut self.buffer);
        self.segment
    }

    pub fn append_entry(&mut self, group: crate::GroupId, entry: &LogEntry) -> Location {
        let LogEntry { index, term, kind, ref data } = *entry;
        self.append(&Record::Entry { group, index, term, kind, length: data.len() as u64 });
        let location = Location::of(data, self.segment, self.offset + self.buffer.len() as u64);
        self.buffer.extend_from_slice(data);
        location
    }

    /// Asks for all that has been appended to be synced, and returns the frame to wait for.
    pub fn request_sync(&mut self) -> FrameNumber {
        self.is_awaited = true;
        self.frame
    }

    pub fn unsubmitted_bytes(&self) -> usize {
        self.buffer.len() - FRAME_HEADER_BYTES
    }

    pub fn is_syncing(&self) -> bool {
        self.durable_frame + 1 != self.frame
    }

    /// Hands the open frame to the writer, if it is awaited and the writer is idle.
    pub fn submit(&mut self) {
        if !self.is_awaited || self.is_syncing() {
            return;
        }
        let mut next = Vec::with_capacity(self.buffer.len().clamp(4 << 10, 1 << 20));
        next.resize(FRAME_HEADER_BYTES, 0);
        let bytes = std::mem::replace(&mut self.buffer, next);
        let (segment, offset, oldest) = (self.segment, self.offset, self.oldest_segment);
        self.offset += bytes.len() as u64;
        if self.offset >= self.segment_bytes || self.rolls_early {
            (self.segment, self.offset) = (self.segment + 1, SEGMENT_HEADER_BYTES);
        }
        (self.frame, self.is_awaited, self.rolls_early) = (self.frame + 1, false, false);
        // A writer that has stopped has reported why.
        drop(self.writer.send(UnsealedFrame { segment, offset, oldest, bytes }));
    }

    pub fn on_synced(&mut self, synced: Synced) {
        self.durable_frame += 1;
        assert!(self.durable_frame < self.frame);
        self.durable_end = (synced.segment, synced.end);
        self.rolls_early = synced.has_faster_segment && synced.segment == self.segment;
    }

    pub fn is_durable(&self, frame: FrameNumber) -> bool {
        frame <= self.durable_frame
    }

    pub fn oldest_segment(&self) -> u64 {
        self.oldest_segment
    }

    pub fn segment_count(&self) -> u64 {
        self.segment - self.oldest_segment + 1
    }

    /// Gives up the oldest segment. Its file is recycled once the open frame, which must hold a
    /// copy of whatever in it is still needed, is durable.
    pub fn release_oldest_segment(&mut self) {
        assert!(self.oldest_segment < self.segment);
        self.oldest_segment += 1;
        self.request_sync();
    }

    /// Reads entries' data back. The future gives `None` if some of it is not on disk now.
    pub fn read(
        &self,
        locations: Vec<Location>,
    ) -> impl Future<Output = Result<Option<Vec<Bytes>>, Fault>> + use<> {
        let is_written =
            |at: &Location| (at.segment, at.offset + u64::from(at.length)) <= self.durable_end;
        let are_written = locations.iter().all(is_written);
        let segments = self.segments.clone();
        async move { if are_written { segments.read(&locations).await } else { Ok(None) } }
    }
}
