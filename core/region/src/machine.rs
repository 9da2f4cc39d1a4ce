//! A region's state machine: what every replica does with the log.

use std::sync::Arc;

use basaltdb_model::{FamilyBirths, KeyRange, Printable, RegionInfo, TableSchema, codec};
use basaltdb_replication::{Effect, Fault, Fork, GroupId, Leadership, Machine};
use basaltdb_runtime::{probe, time};
use basaltdb_store::{Image, Store};
use bytes::Bytes;
use futures::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use serde::{Deserialize, Serialize};

use crate::RegionServer;
use crate::command::Command;
use crate::nonces::{Sessions, nonce_family};
use crate::region::{Current, Descriptor, Region};

/// A region's manifest is this, followed by its store's.
#[derive(Serialize, Deserialize)]
struct State {
    schema: Arc<TableSchema>,
    descriptor: Arc<Descriptor>,
    sessions: Sessions,
}

fn with_state(state: &[u8], image: Image) -> Image {
    Image { manifest: [state, &image.manifest].concat().into(), files: image.files }
}

/// A store has one family more than its table.
fn stored_schema(schema: &TableSchema) -> TableSchema {
    let mut stored = schema.clone();
    stored.families.insert(0, nonce_family());
    stored
}

/// The image of a region of a new table.
pub fn first_image(info: RegionInfo, schema: Arc<TableSchema>) -> Image {
    let image = Store::empty_image(info.range.clone(), &stored_schema(&schema));
    let descriptor =
        Descriptor { info, epoch: 0, last_daughter: None, table_version: 0, is_enabled: true };
    let state = State { schema, descriptor: Arc::new(descriptor), sessions: Sessions::default() };
    with_state(&codec::encode(&state), image)
}

/// The keys of the region that has this manifest.
pub fn range_in_manifest(manifest: &[u8]) -> Option<KeyRange> {
    let (state, _) = codec::decode_prefix::<State>(manifest).ok()?;
    Some(state.descriptor.info.range.clone())
}

pub struct RegionMachine {
    server: RegionServer,
    region: Arc<Region>,
    /// The encoded [`State`] as of the last flush.
    flushed_state: Bytes,
}

impl RegionMachine {
    pub fn open(server: RegionServer, group: GroupId, image: Image) -> Result<Self, Fault> {
        let (state, rest) = codec::decode_prefix(&image.manifest)
            .map_err(|error| Fault::unreadable(group, error))?;
        let mut flushed_state = image.manifest.clone();
        let manifest = flushed_state.split_off(image.manifest.len() - rest.len());
        let store = Store::open(&server.context().engine, Image { manifest, files: image.files })?;
        Ok(Self::new(server, group, state, store, flushed_state))
    }

    fn new(
        server: RegionServer,
        group: GroupId,
        state: State,
        store: Store,
        flushed_state: Bytes,
    ) -> Self {
        let State { schema, descriptor, sessions } = state;
        let RegionInfo { table, range, .. } = &descriptor.info;
        tracing::debug!(%group, %table, start = %Printable(&range.start), "opened a region");
        let (leadership, leaderless_since) = (Leadership::default(), time::now());
        let region = Arc::new(Region {
            group,
            context: server.context().clone(),
            current: RwLock::new(Current {
                descriptor,
                is_read_only: schema.is_read_only() == Ok(true),
                schema,
                store: Arc::new(store),
                leadership,
                leaderless_since,
            }),
            sessions: Mutex::new(sessions),
            leadership_changed: Default::default(),
            counts: Default::default(),
            backlog_line: Default::default(),
            reign: Default::default(),
        });
        Self { server, region, flushed_state }
    }

    fn state(&self) -> State {
        let sessions = self.region.sessions.lock().clone();
        State { schema: self.region.schema(), descriptor: self.region.descriptor(), sessions }
    }

    fn split(&mut self, epoch: u64, key: &Bytes, right_group: GroupId, id: u64) -> Option<Fork> {
        let parent = self.region.descriptor();
        let ranges = parent
            .info
            .range
            .split_at(key)
            .filter(|_| parent.epoch == epoch && parent.is_enabled)?;
        let [left, right] = [ranges.0, ranges.1].map(|range| RegionInfo {
            table: parent.info.table.clone(),
            range,
            id,
        });
        probe::reached!("region split");
        tracing::info!(group = %self.region.group, daughter = %right_group, range = ?right.range, "split a region");
        let last_daughter = Some((right_group, right.clone()));
        let left = Descriptor { info: left, epoch: epoch + 1, last_daughter, ..*parent };
        let right = Descriptor { info: right, epoch: 0, last_daughter: None, ..*parent };
        let (left_store, right_store) = self.region.store().split(key);

        self.server.unregister(&self.region);
        {
            let mut current = self.region.current.write();
            (current.descriptor, current.store) = (Arc::new(left), Arc::new(left_store));
        }
        self.server.register(&self.region);

        let state = State { descriptor: Arc::new(right), ..self.state() };
        let machine = Self::new(self.server.clone(), right_group, state, right_store, Bytes::new());
        Some(Fork { group: right_group, machine: Box::new(machine) })
    }

    fn set_table(
        &mut self,
        table_version: u64,
        is_enabled: bool,
        schema: Arc<TableSchema>,
        births: &FamilyBirths,
    ) -> Result<Effect, Fault> {
        let (before, mut store) = (self.region.descriptor(), self.region.store());
        if table_version <= before.table_version {
            return Ok(Effect::None);
        }
        let mut effect = Effect::None;
        if schema != self.region.schema() || births.has_any_after(before.table_version) {
            probe::reached!("region altered");
            let is_new = |family: &[u8]| births.is_added_after(family, before.table_version);
            store = Arc::new(store.alter(Arc::new(stored_schema(&schema)), is_new)?);
            effect = Effect::Flush;
        }
        let mut current = self.region.current.write();
        current.descriptor =
            Arc::new(Descriptor { table_version, is_enabled, ..(*before).clone() });
        current.is_read_only = schema.is_read_only() == Ok(true);
        (current.schema, current.store) = (schema, store);
        self.server.context().changed.notify_one();
        Ok(effect)
    }
}

impl Machine for RegionMachine {
    fn activate(&mut self) {
        self.server.register(&self.region);
    }

    fn apply(&mut self, command: &[u8]) -> Result<Effect, Fault> {
        let (command, writes) = Command::decode(command)
            .map_err(|error| Fault::unreadable(self.region.group, error))?;
        let store = self.region.store();
        store.apply(writes)?;
        match command {
            Command::Write { receipts } => {
                let (mut sessions, time) = (self.region.sessions.lock(), store.time());
                receipts.into_iter().for_each(|receipt| sessions.record(receipt, time));
                Ok(Effect::None)
            }
            Command::Split { epoch, key, right, region_id } => {
                Ok(self.split(epoch, &key, right, region_id).map_or(Effect::None, Effect::Fork))
            }
            Command::SetTable { version, is_enabled, schema, births } => {
                self.set_table(version, is_enabled, schema, &births)
            }
            Command::Mark(mark) => {
                self.server.context().marks.add(mark, &self.region);
                Ok(Effect::None)
            }
            Command::Flush => Ok(Effect::Flush),
            Command::MergeFiles { family } => {
                store.request_merge(family.as_deref());
                self.server.context().may_compact.notify_one();
                Ok(Effect::None)
            }
        }
    }

    fn set_leadership(&mut self, leadership: Leadership) {
        {
            let mut current = self.region.current.write();
            if current.leadership.leader.is_some() {
                current.leaderless_since = time::now();
            }
            current.leadership = leadership;
        }
        if leadership.is_serving {
            note_unfinished_merges(&self.region.store());
        }
        self.region.leadership_changed.notify_waiters();
        self.region.tidy_reign();
        self.server.context().changed.notify_one();
    }

    fn flush(&mut self) -> BoxFuture<'static, Result<Image, Fault>> {
        self.flushed_state = codec::encode(&self.state()).into();
        let (state, flush) = (self.flushed_state.clone(), self.region.store().flush());
        let context = self.server.context().clone();
        Box::pin(async move {
            let image = flush.await?;
            context.may_compact.notify_one();
            Ok(with_state(&state, image))
        })
    }

    fn image(&self) -> Image {
        with_state(&self.flushed_state, self.region.store().image())
    }

    fn unflushed_bytes(&self) -> usize {
        self.region.current.read().store.memstore_bytes()
    }

    fn is_backlogged(&self) -> bool {
        self.region.is_backlogged()
    }
}

/// A new leader with merges still to do must give the answers of an old one that had done them.
fn note_unfinished_merges(store: &Store) {
    if store.era_count() > 0 {
        probe::reached!("new leader had not merged since an alter");
    }
    if store.status().is_purging {
        probe::reached!("new leader had not merged since a purge point");
    }
}

impl Drop for RegionMachine {
    fn drop(&mut self) {
        self.server.unregister(&self.region);
        self.region.current.write().leadership = Leadership::default();
    }
}
