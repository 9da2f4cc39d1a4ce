//! One replica's share of the node's log, as raft-rs sees it.
//!
//! Entries stay in memory until they are applied. After that only their locations do, and a
//! follower that needs them has them read back from the log, off the driver.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, VecDeque};

use basaltdb_runtime::buggify;
use basaltdb_store::Image;
use bytes::Bytes;
use raft::eraftpb::{Entry, HardState, Snapshot};
use raft::{GetEntriesContext, RaftState, StorageError};

use super::convert;
use crate::wal::{
    Ballot, EntryKind, Location, LogEntry, Position, Record, RecoveredGroup, StoredCheckpoint, Wal,
};
use crate::{Fault, GroupId, ReplicaId};

/// Every group starts at this index and term. From zero, a blank replica could catch up from the
/// log alone, and would never get the state that the group was born with.
pub const GENESIS: u64 = 5;

/// Entries read back at once, at most.
const FETCH_ENTRIES_MAX: usize = 4096;

#[derive(Clone)]
pub struct Checkpoint {
    pub position: Position,
    pub image: Image,
}

#[derive(Clone, Copy)]
pub struct Slot {
    pub term: u64,
    pub kind: EntryKind,
    pub location: Location,
}

pub struct GroupLog {
    group: GroupId,
    /// Each record is kept with the segment that holds it.
    ballot: (Ballot, u64),
    /// A blank replica has none, nor has a fork until its first flush.
    checkpoint: Option<(Checkpoint, u64)>,
    /// The position before the first slot. Its members are read only when Raft starts.
    base: Position,
    slots: VecDeque<Slot>,
    /// The data of the last slots: every entry that has not been applied.
    unapplied: VecDeque<Bytes>,
    /// Entries read back, for the length of one call into Raft.
    fetched: Vec<LogEntry>,
    /// Reads that Raft is waiting for, by first index; the flag says that one has been started.
    fetches: RefCell<BTreeMap<u64, (bool, Vec<GetEntriesContext>)>>,
    /// A member needs a snapshot, and the checkpoint is too old for it.
    needs_checkpoint: Cell<bool>,
}

impl GroupLog {
    /// The log of a replica that knows nothing but its name.
    pub fn blank(group: GroupId, replica: ReplicaId, wal: &mut Wal) -> Self {
        let ballot = Ballot { replica, term: 0, vote: 0, commit: 0 };
        Self::with_ballot(group, (ballot, wal.append(&Record::Ballot { group, ballot })))
    }

    fn with_ballot(group: GroupId, ballot: (Ballot, u64)) -> Self {
        Self {
            group,
            ballot,
            checkpoint: None,
            base: Position::default(),
            slots: VecDeque::new(),
            unapplied: VecDeque::new(),
            fetched: Vec::new(),
            fetches: RefCell::default(),
            needs_checkpoint: Cell::new(false),
        }
    }

    pub fn recovered(
        group: GroupId,
        recovered: RecoveredGroup,
        checkpoint: Option<(Checkpoint, u64)>,
    ) -> Result<Self, Fault> {
        let ballot =
            recovered.ballot.ok_or_else(|| Fault::unreadable(group, "its vote is missing"))?;
        let mut log = Self::with_ballot(group, ballot);
        if let Some((checkpoint, _)) = &checkpoint {
            log.base = checkpoint.position.clone();
        } else if log.ballot.0.commit > 0 {
            // A fork that was never flushed. Replaying its parent will bring it back.
            (log.base.index, log.base.term) = (GENESIS, GENESIS);
        }
        log.checkpoint = checkpoint;
        for (entry, location) in recovered.entries {
            if entry.index != log.last() + 1 {
                return Err(Fault::unreadable(
                    group,
                    format_args!("entry {} is missing", log.last() + 1),
                ));
            }
            log.push(entry, location);
        }
        if log.ballot.0.commit > log.last() {
            return Err(Fault::unreadable(group, "committed entries are missing"));
        }
        Ok(log)
    }

    /// Starts the log of a new group. Whatever the replica has promised or stored so far stands.
    pub fn begin(&mut self, position: Position, wal: &mut Wal) {
        assert!(self.checkpoint.is_none() && self.base.index <= GENESIS);
        self.base = position;
        let mut ballot = self.ballot();
        if ballot.term < GENESIS {
            (ballot.term, ballot.vote) = (GENESIS, 0);
        }
        self.save_ballot(Ballot { commit: ballot.commit.max(GENESIS), ..ballot }, wal);
    }

    /// Moves the log out, for a new Raft instance to start on.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::with_ballot(self.group, self.ballot))
    }

    pub fn ballot(&self) -> Ballot {
        self.ballot.0
    }

    pub fn base(&self) -> &Position {
        &self.base
    }

    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        self.checkpoint.as_ref().map(|(checkpoint, _)| checkpoint)
    }

    /// The index up to which recovery needs no entries.
    pub fn checkpoint_index(&self) -> u64 {
        self.checkpoint().map_or(self.base.index, |checkpoint| checkpoint.position.index)
    }

    pub fn take_needs_checkpoint(&self) -> bool {
        self.needs_checkpoint.take()
    }

    /// Whether Raft is waiting for a checkpoint or for entries to be read back.
    pub fn has_requests(&self) -> bool {
        self.needs_checkpoint.get() || !self.fetches.borrow().is_empty()
    }

    fn last(&self) -> u64 {
        self.base.index + self.slots.len() as u64
    }

    fn first_unapplied(&self) -> u64 {
        self.last() + 1 - self.unapplied.len() as u64
    }

    fn slot(&self, index: u64) -> &Slot {
        &self.slots[(index - self.base.index - 1) as usize]
    }

    fn unapplied_entry(&self, index: u64) -> LogEntry {
        let Slot { term, kind, .. } = *self.slot(index);
        let data = self.unapplied[(index - self.first_unapplied()) as usize].clone();
        LogEntry { index, term, kind, data }
    }

    pub fn save_ballot(&mut self, ballot: Ballot, wal: &mut Wal) {
        self.ballot = (ballot, wal.append(&Record::Ballot { group: self.group, ballot }));
    }

    /// Returns the checkpoint replaced. Its files must outlive the sync of this one.
    #[must_use]
    pub fn save_checkpoint(
        &mut self,
        checkpoint: Checkpoint,
        clears_log: bool,
        wal: &mut Wal,
    ) -> Option<Checkpoint> {
        let stored = StoredCheckpoint {
            position: checkpoint.position.clone(),
            manifest: checkpoint.image.manifest.clone(),
            files: checkpoint.image.files.iter().map(|file| file.id()).collect(),
        };
        let segment =
            wal.append(&Record::Checkpoint { group: self.group, checkpoint: stored, clears_log });
        if clears_log {
            self.base = checkpoint.position.clone();
            self.slots.clear();
            self.unapplied.clear();
        }
        self.checkpoint.replace((checkpoint, segment)).map(|(replaced, _)| replaced)
    }

    /// Appends an entry, in place of any at or after its index.
    pub fn append(&mut self, entry: LogEntry, wal: &mut Wal) {
        assert!(self.first_unapplied() <= entry.index && entry.index <= self.last() + 1);
        self.unapplied.truncate((entry.index - self.first_unapplied()) as usize);
        self.slots.truncate((entry.index - self.base.index - 1) as usize);
        let location = wal.append_entry(self.group, &entry);
        self.push(entry, location);
    }

    fn push(&mut self, entry: LogEntry, location: Location) {
        self.slots.push_back(Slot { term: entry.term, kind: entry.kind, location });
        self.unapplied.push_back(entry.data);
    }

    pub fn on_applied(&mut self, index: u64) {
        self.unapplied.drain(..(index + 1 - self.first_unapplied()) as usize);
    }

    /// Forgets the entries up to `index`, which the checkpoint must cover.
    pub fn forget_through(&mut self, index: u64) {
        assert!(index <= self.checkpoint_index());
        if index > self.base.index {
            self.base.term = self.slot(index).term;
            self.slots.drain(..(index - self.base.index) as usize);
            self.slots.shrink_to(2 * self.slots.len());
            self.base.index = index;
        }
    }

    /// The last entry that lies in `segment` or before it.
    pub fn last_index_in(&self, segment: u64) -> Option<u64> {
        let count = self.slots.partition_point(|slot| slot.location.segment <= segment);
        (count > 0).then_some(self.base.index + count as u64)
    }

    /// Stops depending on `segment`: forgets what the checkpoint covers, and copies the rest
    /// forward. Any entry there that is not covered must be unapplied.
    pub fn vacate(&mut self, segment: u64, wal: &mut Wal) {
        if let Some(last) = self.last_index_in(segment) {
            self.forget_through(last.min(self.checkpoint_index()));
            if last > self.base.index {
                basaltdb_runtime::probe::reached!("uncommitted entries copied forward");
                let indexes = self.base.index + 1..=self.last();
                let entries: Vec<_> = indexes.map(|index| self.unapplied_entry(index)).collect();
                entries.into_iter().for_each(|entry| self.append(entry, wal));
            }
        }
        if self.ballot.1 <= segment {
            self.save_ballot(self.ballot(), wal);
        }
        if let Some((checkpoint, _)) = self.checkpoint.take_if(|(_, held_in)| *held_in <= segment) {
            drop(self.save_checkpoint(checkpoint, false, wal));
        }
    }

    /// The reads that Raft has asked for since the last call: each a first index and its slots.
    pub fn start_fetches(&mut self, bytes_max: usize) -> Vec<(u64, Vec<Slot>)> {
        let mut fetches = self.fetches.borrow_mut();
        let unstarted = fetches.iter_mut().filter(|(_, (is_started, _))| !is_started);
        unstarted
            .map(|(&first, (is_started, _))| {
                *is_started = true;
                let mut bytes = 0;
                let indexes =
                    if first > self.base.index { first..self.first_unapplied() } else { 0..0 };
                let count_max = buggify::limit!("short reads of the log", FETCH_ENTRIES_MAX, 3);
                let slots = indexes.take(count_max).map(|index| *self.slot(index));
                let fits = |slot: &Slot| {
                    let fitted = bytes < bytes_max;
                    bytes += slot.location.length as usize;
                    fitted
                };
                (first, slots.take_while(fits).collect())
            })
            .collect()
    }

    /// Lends Raft the entries read back, and returns who was waiting for them.
    pub fn finish_fetch(&mut self, first: u64, entries: Vec<LogEntry>) -> Vec<GetEntriesContext> {
        let waiting = self.fetches.get_mut().remove(&first).map(|(_, waiting)| waiting);
        self.fetched = entries;
        waiting.filter(|_| !self.fetched.is_empty()).unwrap_or_default()
    }

    pub fn drop_fetched(&mut self) {
        self.fetched = Vec::new();
    }
}

impl raft::Storage for GroupLog {
    fn initial_state(&self) -> raft::Result<RaftState> {
        let Ballot { term, vote, commit, .. } = self.ballot();
        let hard_state =
            HardState { term, vote, commit: commit.max(self.base.index), ..HardState::default() };
        Ok(RaftState::new(hard_state, convert::conf_state(&self.base.members)))
    }

    fn entries(
        &self,
        low: u64,
        high: u64,
        max_size: impl Into<Option<u64>>,
        context: GetEntriesContext,
    ) -> raft::Result<Vec<Entry>> {
        if low <= self.base.index {
            return Err(StorageError::Compacted.into());
        }
        if low >= self.first_unapplied() {
            let (mut room, mut entries) = (max_size.into().unwrap_or(u64::MAX), Vec::new());
            for entry in (low..high).map(|index| self.unapplied_entry(index)) {
                let length = entry.data.len() as u64;
                if length > room && !entries.is_empty() {
                    break;
                }
                room = room.saturating_sub(length);
                entries.push(convert::raft_entry(entry));
            }
            return Ok(entries);
        }
        assert!(context.can_async(), "only a follower's catching up reads applied entries");
        if self.fetched.first().is_some_and(|entry| entry.index == low) {
            let wanted = self.fetched.iter().take((high - low) as usize);
            return Ok(wanted.cloned().map(convert::raft_entry).collect());
        }
        let mut fetches = self.fetches.borrow_mut();
        let (_, waiting) = fetches.entry(low).or_default();
        // Any that are turned away ask again at the next heartbeat.
        if waiting.len() < 4 {
            waiting.push(context);
        }
        Err(StorageError::LogTemporarilyUnavailable.into())
    }

    fn term(&self, index: u64) -> raft::Result<u64> {
        match index {
            _ if index < self.base.index => Err(StorageError::Compacted.into()),
            _ if index == self.base.index => Ok(self.base.term),
            _ if index > self.last() => Err(StorageError::Unavailable.into()),
            _ => Ok(self.slot(index).term),
        }
    }

    fn first_index(&self) -> raft::Result<u64> {
        Ok(self.base.index + 1)
    }

    fn last_index(&self) -> raft::Result<u64> {
        Ok(self.last())
    }

    /// Only names the checkpoint. The driver streams it when Raft's message comes out.
    fn snapshot(&self, request_index: u64, to: u64) -> raft::Result<Snapshot> {
        let will_do = |Checkpoint { position, .. }: &&Checkpoint| {
            position.index >= request_index && position.members.all().any(|member| member.0 == to)
        };
        let Some(checkpoint) = self.checkpoint().filter(will_do) else {
            self.needs_checkpoint.set(true);
            return Err(StorageError::SnapshotTemporarilyUnavailable.into());
        };
        Ok(convert::snapshot(&checkpoint.position))
    }
}
