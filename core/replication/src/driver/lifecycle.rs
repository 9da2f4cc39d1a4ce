//! How replicas begin and end: recovered, created, forked, started blank, destroyed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use basaltdb_runtime::disk::Disk;
use basaltdb_runtime::task::Tasks;
use basaltdb_runtime::{buggify, probe};
use basaltdb_store::Image;

use super::{Checkpoints, Driver, Event};
use crate::group::{Checkpoint, GENESIS, Group, GroupLog};
use crate::peer::RaftMessage;
use crate::wal::{Position, Record, RecoveredGroup, Tombstone, Wal};
use crate::{Fault, Fork, GroupId, Host, Inbox, Machine, Members, ReplicaId};

/// Messages for groups that are not here yet, with the tick at which the first came.
///
/// A new group's messages usually outrun, by a moment, the entry that creates it here. Holding them
/// saves a snapshot. If the entry does not come, the group starts blank.
pub type Strays = BTreeMap<GroupId, (u64, Vec<RaftMessage>)>;

const STRAY_TICKS: u64 = 5;
const STRAY_MESSAGES_MAX: usize = 4;
/// Replicas that are examined for their removal at one time.
const EXAMINED_MAX: usize = 1024;

impl Driver {
    /// Reads the log, opens every replica in it and applies what each knows to be committed.
    pub async fn recover(
        inbox: Inbox,
        disk: Arc<dyn Disk>,
        host: Box<dyn Host>,
    ) -> Result<Self, Fault> {
        let Inbox { replicator, events } = inbox;
        let reporter = replicator.clone();
        let report = move |synced: Result<_, _>| {
            reporter.send(synced.map_or_else(Event::Failed, Event::Synced))
        };
        let (wal, recovered) = Wal::open(disk, replicator.options().segment_bytes, report).await?;
        let mut driver = Self {
            replicator,
            events,
            host,
            wal,
            groups: BTreeMap::new(),
            unborn: BTreeMap::new(),
            destroyed: recovered.destroyed,
            next_to_examine: GroupId::COORDINATION,
            strays: Strays::new(),
            touched: BTreeSet::new(),
            awaiting_sync: BTreeSet::new(),
            awake: BTreeSet::new(),
            silences: BTreeMap::new(),
            checkpoints: Checkpoints::default(),
            links: BTreeMap::new(),
            unflushed_links: BTreeSet::new(),
            snapshots: Default::default(),
            tick_count: 0,
            stalled_ticks: 0,
            is_leaving: false,
            late_messages: Vec::new(),
            sweep: None,
            tasks: Tasks::default(),
        };
        for (id, group) in recovered.groups {
            driver.reopen(id, group).await?;
        }
        driver.advance_touched()?;
        // Only now are the members known: a sole voter may have applied a change since its checkpoint.
        for (id, group) in driver.groups.iter_mut().filter(|(_, group)| group.is_sole_voter()) {
            group.campaign();
            driver.touched.insert(*id);
        }
        driver.pass(&mut Vec::new(), false)?;
        Ok(driver)
    }

    async fn reopen(&mut self, id: GroupId, mut recovered: RecoveredGroup) -> Result<(), Fault> {
        let (mut checkpoint, mut machine) = (None, None);
        if let Some((stored, segment)) = recovered.checkpoint.take() {
            let (engine, mut files) = (self.replicator.peers().engine.clone(), Vec::new());
            for file in stored.files {
                files.push(engine.open_file(file).await?);
            }
            let image = Image { manifest: stored.manifest, files };
            machine = Some(self.host.open(id, image.clone())?);
            checkpoint = Some((Checkpoint { position: stored.position, image }, segment));
        }
        let log = GroupLog::recovered(id, recovered, checkpoint)?;
        if machine.is_none() && log.base().index > 0 {
            probe::reached!("unflushed daughter recovered");
            self.unborn.insert(id, log);
            return Ok(());
        }
        self.start(id, log, machine).map(drop)
    }

    fn start(
        &mut self,
        id: GroupId,
        log: GroupLog,
        machine: Option<Box<dyn Machine>>,
    ) -> Result<&mut Group, Fault> {
        let mut group = Group::start(id, log, machine, self.replicator.options())?;
        // It may have been blank a moment ago, with a vote that is not yet durable.
        group.hold_messages(&mut self.wal);
        for message in self.strays.remove(&id).into_iter().flat_map(|(_, messages)| messages) {
            group.step(message);
        }
        self.touched.insert(id);
        self.destroyed.remove(&id);
        Ok(self.groups.entry(id).insert_entry(group).into_mut())
    }

    fn is_destroyed(&self, id: GroupId, replica: ReplicaId) -> bool {
        self.destroyed.get(&id).is_some_and(|it| replica.generation() <= it.generation)
    }

    /// The log for a new group's replica here, or `None` if it has its state or has been destroyed.
    fn begin_log(&mut self, id: GroupId, members: Members) -> Option<GroupLog> {
        let replica = members.on(self.replicator.local().id)?;
        let is_further_on = |it: &Group| it.machine().is_some() || it.replica() != replica;
        if self.is_destroyed(id, replica) || self.groups.get(&id).is_some_and(is_further_on) {
            return None;
        }
        let blank = self.groups.remove(&id).map(|mut blank| {
            probe::reached!("blank replica given its first state");
            blank.log_mut().take()
        });
        let existing = blank.or_else(|| self.unborn.remove(&id));
        let mut log = existing.unwrap_or_else(|| GroupLog::blank(id, replica, &mut self.wal));
        log.begin(Position { index: GENESIS, term: GENESIS, members }, &mut self.wal);
        Some(log)
    }

    pub(super) fn create(
        &mut self,
        id: GroupId,
        members: Members,
        image: Image,
    ) -> Result<(), Fault> {
        let stands_first =
            members.voters.first().is_some_and(|it| it.node() == self.replicator.local().id);
        let Some(mut log) = self.begin_log(id, members) else { return Ok(()) };
        let machine = self.host.open(id, image.clone())?;
        let checkpoint = Checkpoint { position: log.base().clone(), image };
        assert!(log.save_checkpoint(checkpoint, false, &mut self.wal).is_none());
        let group = self.start(id, log, Some(machine))?;
        if stands_first {
            group.campaign();
        }
        Ok(())
    }

    pub(super) fn fork(
        &mut self,
        parent: GroupId,
        fork: Fork,
        members: Members,
        leads: bool,
    ) -> Result<(), Fault> {
        self.checkpoints.require_flush(parent);
        let Some(log) = self.begin_log(fork.group, members) else {
            probe::reached!("daughter existed before its parent split");
            return Ok(());
        };
        self.checkpoints.await_child(parent, fork.group);
        let group = self.start(fork.group, log, Some(fork.machine))?;
        if leads {
            group.campaign();
        }
        Ok(())
    }

    pub(super) fn hold_stray(&mut self, message: RaftMessage) {
        let id = message.group;
        if self.is_destroyed(id, message.to) || self.unborn.contains_key(&id) {
            return;
        }
        let (_, messages) = self.strays.entry(id).or_insert((self.tick_count, Vec::new()));
        // Appends are not held: they may be large, and the leader repeats them.
        if messages.len() < STRAY_MESSAGES_MAX && message.entries.is_empty() {
            messages.push(message);
        }
    }

    pub(super) fn adopt_strays(&mut self) -> Result<(), Fault> {
        // Nothing but a snapshot will ever start the coordination group on a node that joins.
        let stray_ticks = buggify::limit!("no patience with strays", STRAY_TICKS, 0);
        let is_due = |id: &GroupId, since: u64| {
            *id == GroupId::COORDINATION || since + stray_ticks <= self.tick_count
        };
        let due = self.strays.iter().filter(|(id, (since, _))| is_due(id, *since));
        let due: Vec<(GroupId, Option<ReplicaId>)> = due
            .map(|(id, (_, messages))| (*id, messages.first().map(|message| message.to)))
            .collect();
        for (id, replica) in due {
            match replica.filter(|replica| replica.node() == self.replicator.local().id) {
                Some(replica) => {
                    if self.destroyed.contains_key(&id) {
                        probe::reached!("replica came back to a node");
                    }
                    let log = GroupLog::blank(id, replica, &mut self.wal);
                    self.start(id, log, None)?;
                }
                None => drop(self.strays.remove(&id)),
            }
        }
        Ok(())
    }

    pub(super) fn destroy_tables(&mut self, is_dropped: &dyn Fn(u64) -> bool) {
        let is_doomed = |id: &GroupId| *id != GroupId::COORDINATION && is_dropped(id.table);
        let groups = self.groups.extract_if(.., |id, _| is_doomed(id));
        let mut logs: Vec<_> = groups.map(|(id, mut group)| (id, group.log_mut().take())).collect();
        logs.extend(self.unborn.extract_if(.., |id, _| is_doomed(id)));
        self.strays.retain(|id, _| !is_doomed(id));
        for (group, log) in logs {
            tracing::info!(%group, "destroyed a replica of a dropped table");
            probe::reached!("replica destroyed");
            self.bury(group, &log, u32::MAX);
        }
    }

    /// A removed replica may never hear so from its group, so the host is asked.
    pub(super) fn discard_removed(&mut self) {
        let mut rest =
            self.groups.range(self.next_to_examine..).map(|(id, it)| (*id, it.replica()));
        let examined: Vec<_> = rest.by_ref().take(EXAMINED_MAX).collect();
        self.next_to_examine = rest.next().map_or(GroupId::COORDINATION, |(id, _)| id);
        for (id, replica) in examined {
            if self.host.can_discard(id, replica) && !self.has_unflushed_child(id) {
                tracing::info!(group = %id, "destroyed a replica that has moved away");
                probe::reached!("moved replica destroyed");
                let log = self.groups.remove(&id).expect("it was just seen").log_mut().take();
                self.bury(id, &log, replica.generation());
            }
        }
    }

    fn bury(&mut self, group: GroupId, log: &GroupLog, generation: u32) {
        let segment = self.wal.append(&Record::Destroyed { group, generation });
        self.destroyed.insert(group, Tombstone { generation, segment });
        self.checkpoints.forget(group, log.checkpoint().cloned(), &mut self.wal);
    }
}
