//! The bytes of the log. Integers are little-endian.
//!
//! ```text
//! segment: header, padded to 512 bytes | frame | frame | ... | leftovers of the file's last use
//! header:  "BasaltWL" | u8 length | sealed SegmentHeader
//! frame:   u64 salt | u64 oldest segment | u64 payload length | u32 payload CRC | u32 header CRC | payload
//! payload: Record | Record | ...        an Entry record is followed by its data
//! ```
//!
//! A frame is one write and one fsync, and counts whole or not at all. Its salt is drawn for each
//! use of a segment file and its header CRC covers its offset, so neither the leftovers of a
//! recycled file nor a user's value can pass for a frame.

use basaltdb_model::codec::{self, DecodeError};
use basaltdb_store::FileId;
use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{GroupId, Members, ReplicaId};

pub const FOLDER: &str = "wal";
pub const SEGMENT_HEADER_BYTES: u64 = 512;
pub const FRAME_HEADER_BYTES: usize = 32;
const MAGIC: &[u8; 8] = b"BasaltWL";

pub fn segment_path(number: u64) -> String {
    format!("{FOLDER}/{number:016}.log")
}

pub fn segment_number(name: &str) -> Option<u64> {
    name.strip_suffix(".log")?.parse().ok()
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct SegmentHeader {
    pub number: u64,
    pub salt: u64,
    /// Where the frames of the segment before this one end. All of them were synced.
    pub previous_end: u64,
    /// The first segment that recovery needs.
    pub oldest: u64,
}

impl SegmentHeader {
    pub fn encode(&self) -> Bytes {
        let sealed = codec::seal(self);
        let mut output = [&MAGIC[..], &[sealed.len() as u8], &sealed].concat();
        output.resize(SEGMENT_HEADER_BYTES as usize, 0);
        output.into()
    }

    pub fn decode(segment: &[u8]) -> Result<Self, DecodeError> {
        let sealed = segment.strip_prefix(MAGIC).and_then(|rest| {
            let (length, rest) = rest.split_first()?;
            rest.get(..usize::from(*length))
        });
        codec::unseal(sealed.ok_or_else(|| DecodeError::Malformed("no segment header".into()))?)
    }
}

fn header_checksum(header: &[u8], offset: u64) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&header[..FRAME_HEADER_BYTES - 4]);
    hasher.update(&offset.to_le_bytes());
    hasher.finalize().to_le_bytes()
}

/// Fills in the header at the start of `frame`, which will be written at `offset`.
pub fn seal_frame(frame: &mut [u8], salt: u64, offset: u64, oldest: u64) {
    let (header, payload) = frame.split_at_mut(FRAME_HEADER_BYTES);
    header[..8].copy_from_slice(&salt.to_le_bytes());
    header[8..16].copy_from_slice(&oldest.to_le_bytes());
    header[16..24].copy_from_slice(&(payload.len() as u64).to_le_bytes());
    header[24..28].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    let checksum = header_checksum(header, offset);
    header[28..].copy_from_slice(&checksum);
}

/// The sound frame header at `offset`, if there is one.
fn frame_header(segment: &[u8], salt: u64, offset: usize) -> Option<&[u8; FRAME_HEADER_BYTES]> {
    let header = segment.get(offset..)?.first_chunk::<FRAME_HEADER_BYTES>()?;
    let is_sound =
        header[..8] == salt.to_le_bytes() && header[28..] == header_checksum(header, offset as u64);
    is_sound.then_some(header)
}

pub struct Frame<'a> {
    pub oldest: u64,
    pub payload: &'a [u8],
}

/// The sound frame at `offset`, if there is one.
pub fn read_frame(segment: &[u8], salt: u64, offset: usize) -> Option<Frame<'_>> {
    let header = frame_header(segment, salt, offset)?;
    let oldest = u64::from_le_bytes(*header[8..].first_chunk()?);
    let length = u64::from_le_bytes(*header[16..].first_chunk()?);
    let payload = segment[offset + FRAME_HEADER_BYTES..].get(..length as usize)?;
    (header[24..28] == crc32fast::hash(payload).to_le_bytes()).then_some(Frame { oldest, payload })
}

/// Whether a frame was begun after the one at `offset`, which proves that that one was synced.
pub fn has_frame_after(segment: &[u8], salt: u64, offset: usize) -> bool {
    let (start, needle) = (offset + 1, salt.to_le_bytes());
    memchr::memmem::find_iter(segment.get(start..).unwrap_or_default(), &needle)
        .any(|found| frame_header(segment, salt, start + found).is_some())
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Record {
    /// Replaces the group's entries from `index` on.
    Entry {
        group: GroupId,
        index: u64,
        term: u64,
        kind: EntryKind,
        length: u64,
    },
    Ballot {
        group: GroupId,
        ballot: Ballot,
    },
    /// With `clears_log`, it came from a snapshot and replaces all the group's entries.
    Checkpoint {
        group: GroupId,
        checkpoint: StoredCheckpoint,
        clears_log: bool,
    },
    /// No replica of the group, of this generation or an earlier one, may start here again.
    Destroyed {
        group: GroupId,
        generation: u32,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum EntryKind {
    /// Each is a `u32` length and that many bytes. A leader's first entry has none.
    Commands,
    /// One encoded [`crate::MemberChange`].
    Members,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LogEntry {
    pub index: u64,
    pub term: u64,
    pub kind: EntryKind,
    pub data: Bytes,
}

/// Raft's hard state, and whose it is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ballot {
    pub replica: ReplicaId,
    pub term: u64,
    pub vote: u64,
    pub commit: u64,
}

/// A point in a group's log, and the members as of it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    pub index: u64,
    pub term: u64,
    pub members: Members,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StoredCheckpoint {
    pub position: Position,
    pub manifest: Bytes,
    pub files: Vec<FileId>,
}
