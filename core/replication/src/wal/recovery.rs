//! Reads the log back after a restart.
//!
//! A bad frame is a torn write, and is dropped, only if it is the last thing in the log. If a later
//! frame or segment exists, it had been synced: that is damage, and the log is never used again.

use std::collections::{BTreeMap, VecDeque};
use std::io;
use std::ops::Range;
use std::sync::Arc;

use basaltdb_model::codec::{self, DecodeError};
use basaltdb_runtime::disk::{Disk, File};
use basaltdb_runtime::probe;
use bytes::Bytes;

use super::format::{self, FOLDER, FRAME_HEADER_BYTES, SEGMENT_HEADER_BYTES, SegmentHeader};
use super::{Ballot, Location, LogEntry, Record, StoredCheckpoint};
use crate::{Fault, GroupId};

/// What the log holds. Each record comes with the segment that holds it.
#[derive(Default)]
pub struct Recovered {
    pub groups: BTreeMap<GroupId, RecoveredGroup>,
    /// A group that has a replica here has none: that replica's id bars the earlier ones.
    pub destroyed: BTreeMap<GroupId, Tombstone>,
}

#[derive(Clone, Copy)]
pub struct Tombstone {
    pub generation: u32,
    pub segment: u64,
}

#[derive(Default)]
pub struct RecoveredGroup {
    pub ballot: Option<(Ballot, u64)>,
    pub checkpoint: Option<(StoredCheckpoint, u64)>,
    /// The entries after the checkpoint, with consecutive indexes.
    pub entries: VecDeque<(LogEntry, Location)>,
}

/// Where the writer carries on.
pub struct Tail {
    pub files: BTreeMap<u64, Arc<dyn File>>,
    pub spares: Vec<String>,
    pub oldest: u64,
    pub next_segment: u64,
    /// Where the frames of the last segment end.
    pub end: u64,
}

/// Whether a log has ever been opened on `disk`.
pub async fn log_exists(disk: &dyn Disk) -> io::Result<bool> {
    match disk.list(FOLDER).await {
        Ok(names) => Ok(names.iter().any(|name| format::segment_number(name).is_some())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) => Err(error),
    }
}

fn unreadable(segment: u64, problem: impl std::fmt::Display) -> Fault {
    Fault::LogUnreadable(format!("{}: {problem}", format::segment_path(segment)))
}

fn damaged(segment: u64, problem: impl std::fmt::Display) -> Fault {
    Fault::LogDamaged(format!("{}: {problem}", format::segment_path(segment)))
}

pub async fn recover(disk: &dyn Disk) -> Result<(Tail, Recovered), Fault> {
    disk.create_folder(FOLDER).await?;
    // After a crash of the process alone, what we are about to trust may be only in the page cache.
    disk.sync_folder(FOLDER).await?;
    let mut tail =
        Tail { files: BTreeMap::new(), spares: Vec::new(), oldest: 1, next_segment: 1, end: 0 };
    for name in disk.list(FOLDER).await? {
        let path = format!("{FOLDER}/{name}");
        if let Some(number) = format::segment_number(&name) {
            tail.files.insert(number, disk.open(&path).await?);
        } else if name.ends_with(".spare") {
            tail.spares.push(path);
        }
    }
    let mut recovered = Recovered::default();
    let Some(&last) = tail.files.keys().last() else { return Ok((tail, recovered)) };

    // Released segments go in any order, so those before a gap are not part of the log.
    let first = (1..=last)
        .rev()
        .take_while(|number| tail.files.contains_key(number))
        .last()
        .unwrap_or(last);
    for number in first..=last {
        let known_end = match tail.files.get(&(number + 1)) {
            Some(next) => {
                let length = next.length().await?.min(SEGMENT_HEADER_BYTES) as usize;
                Some(read_header(number + 1, &next.read_at(0, length).await?)?.previous_end)
            }
            None => None,
        };
        let file = &tail.files[&number];
        let segment = file.read_at(0, file.length().await? as usize).await?;
        let (last_frame, oldest) = recovered.replay_segment(number, &segment, known_end)?;
        (tail.end, tail.oldest) = (last_frame.end as u64, oldest);
        if number == last {
            // It too may be only in the page cache, and after a failed fsync the kernel takes its
            // pages for clean. So syncing it is not enough.
            file.write_at(last_frame.start as u64, segment.slice(last_frame)).await?;
            file.sync().await?;
        }
    }
    if tail.oldest < first {
        return Err(damaged(first - 1, "it is missing"));
    }
    tail.next_segment = last + 1;
    recovered.destroyed.retain(|group, _| !recovered.groups.contains_key(group));
    Ok((tail, recovered))
}

fn read_header(number: u64, segment: &[u8]) -> Result<SegmentHeader, Fault> {
    let header = SegmentHeader::decode(segment).map_err(|error| match error {
        DecodeError::NewerVersion(_) => unreadable(number, error),
        _ => damaged(number, error),
    })?;
    if header.number != number {
        return Err(damaged(number, format_args!("it holds segment {}", header.number)));
    }
    Ok(header)
}

impl Recovered {
    /// Returns the place of the segment's last frame, and the oldest segment needed as of then.
    fn replay_segment(
        &mut self,
        number: u64,
        segment: &[u8],
        known_end: Option<u64>,
    ) -> Result<(Range<usize>, u64), Fault> {
        let SegmentHeader { salt, mut oldest, .. } = read_header(number, segment)?;
        let mut offset = SEGMENT_HEADER_BYTES as usize;
        let mut last_start = offset;
        while known_end != Some(offset as u64) {
            let Some(frame) = format::read_frame(segment, salt, offset) else {
                if known_end.is_some() || format::has_frame_after(segment, salt, offset) {
                    return Err(damaged(number, format_args!("it is damaged at byte {offset}")));
                }
                if segment.get(offset..).is_some_and(|rest| rest.starts_with(&salt.to_le_bytes())) {
                    probe::reached!("torn log frame dropped");
                }
                break;
            };
            last_start = offset;
            offset += FRAME_HEADER_BYTES + frame.payload.len();
            self.replay_frame(frame.payload, number, offset as u64)?;
            oldest = frame.oldest;
        }
        Ok((last_start..offset, oldest))
    }

    fn replay_frame(&mut self, mut payload: &[u8], segment: u64, end: u64) -> Result<(), Fault> {
        while !payload.is_empty() {
            let record;
            (record, payload) =
                codec::decode_prefix(payload).map_err(|error| unreadable(segment, error))?;
            match record {
                Record::Entry { group, index, term, kind, length } => {
                    let (offset, data) =
                        (end - payload.len() as u64, payload.split_off(..length as usize));
                    let data =
                        data.ok_or_else(|| unreadable(segment, "an entry overruns its frame"))?;
                    // Copied, so that one entry does not keep a whole segment in memory.
                    let entry = LogEntry { index, term, kind, data: Bytes::copy_from_slice(data) };
                    self.groups
                        .entry(group)
                        .or_default()
                        .append(entry, Location::of(data, segment, offset));
                }
                Record::Ballot { group, ballot } => {
                    self.groups.entry(group).or_default().ballot = Some((ballot, segment));
                }
                Record::Checkpoint { group, checkpoint, clears_log } => {
                    let group = self.groups.entry(group).or_default();
                    group.entries.retain(|(entry, _)| {
                        !clears_log && entry.index > checkpoint.position.index
                    });
                    group.checkpoint = Some((checkpoint, segment));
                }
                Record::Destroyed { group, generation } => {
                    self.groups.remove(&group);
                    self.destroyed.insert(group, Tombstone { generation, segment });
                }
            }
        }
        Ok(())
    }
}

impl RecoveredGroup {
    fn append(&mut self, entry: LogEntry, location: Location) {
        while self.entries.back().is_some_and(|(last, _)| last.index + 1 != entry.index) {
            self.entries.pop_back();
        }
        self.entries.push_back((entry, location));
    }
}
