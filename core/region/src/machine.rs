//! A region's state machine: what every replica does with the log.

use std::collections::BTreeMap;
use std::sync::Arc;

use basaltdb_model::{RegionInfo, TableSchema, codec};
use basaltdb_replication::{Fault, Fork, GroupId, Leadership, Machine};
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

/// The image of a region of a new table.
pub fn first_image(info: RegionInfo, schema: Arc<TableSchema>) -> Image {
    let mut stored_schema = (*schema).clone();
    stored_schema.families.insert(0, nonce_family());
    let image = Store::empty_image(info.range.clone(), &stored_schema);
    let descriptor =
        Descriptor { info, epoch: 0, last_daughter: None, table_version: 0, is_enabled: true };
    let state = State { schema, descriptor: Arc::new(descriptor), sessions: Sessions::default() };
    with_state(&codec::encode(&state), image)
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
        let (leadership, leaderless_since) = (Leadership::default(), time::now());
        let region = Arc::new(Region {
            group,
            is_read_only: schema.is_read_only() == Ok(true),
            schema,
            context: server.context().clone(),
            current: RwLock::new(Current {
                descriptor,
                store: Arc::new(store),
                leadership,
                leaderless_since,
            }),
            sessions: Mutex::new(sessions),
            leadership_changed: Default::default(),
            reign: Default::default(),
        });
        Self { server, region, flushed_state }
    }

    fn state(&self) -> State {
        let sessions = self.region.sessions.lock().clone();
        State { schema: self.region.schema.clone(), descriptor: self.region.descriptor(), sessions }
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
        probe::reached("region split");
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

    fn set_table_state(&mut self, table_version: u64, is_enabled: bool) {
        let descriptor = &mut self.region.current.write().descriptor;
        if table_version > descriptor.table_version {
            *descriptor =
                Arc::new(Descriptor { table_version, is_enabled, ..(**descriptor).clone() });
            self.server.context().changed.notify_one();
        }
    }
}

impl Machine for RegionMachine {
    fn activate(&mut self) {
        self.server.register(&self.region);
    }

    fn apply(&mut self, command: &[u8]) -> Result<Option<Fork>, Fault> {
        let (command, writes) = Command::decode(command)
            .map_err(|error| Fault::unreadable(self.region.group, error))?;
        match command {
            Command::Write { receipts } => {
                let store = self.region.store();
                store.apply(writes)?;
                let (mut sessions, time) = (self.region.sessions.lock(), store.time());
                receipts.into_iter().for_each(|receipt| sessions.record(receipt, time));
            }
            Command::Split { epoch, key, right, region_id } => {
                return Ok(self.split(epoch, &key, right, region_id));
            }
            Command::SetTableState { version, is_enabled } => {
                self.set_table_state(version, is_enabled)
            }
        }
        Ok(None)
    }

    fn set_leadership(&mut self, leadership: Leadership) {
        {
            let mut current = self.region.current.write();
            if current.leadership.leader.is_some() {
                current.leaderless_since = time::now();
            }
            current.leadership = leadership;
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
            context.flushed.notify_one();
            Ok(with_state(&state, image))
        })
    }

    fn image(&self) -> Image {
        with_state(&self.flushed_state, self.region.store().image())
    }

    fn can_yield_to(&self, manifest: &[u8]) -> bool {
        let Ok((successor, _)) = codec::decode_prefix::<State>(manifest) else { return false };
        let (group, own_end) = (self.region.group, self.region.descriptor().info.range.end.clone());
        let siblings =
            self.server.regions().into_iter().filter(|other| other.group.table == group.table);
        let ranges = siblings.map(|sibling| sibling.descriptor().info.range.clone());
        let ends: BTreeMap<Bytes, Bytes> = ranges.map(|range| (range.start, range.end)).collect();
        // Every key that the snapshot sheds must be held by a descendant.
        let mut covered_to = Some(&successor.descriptor.info.range.end);
        while let Some(key) =
            covered_to.filter(|key| !key.is_empty() && (own_end.is_empty() || **key < own_end))
        {
            covered_to = ends.get(key);
        }
        covered_to.is_some()
    }

    fn unflushed_bytes(&self) -> usize {
        self.region.current.read().store.memstore_bytes()
    }

    fn is_backlogged(&self) -> bool {
        self.region.is_backlogged()
    }
}

impl Drop for RegionMachine {
    fn drop(&mut self) {
        self.server.unregister(&self.region);
        self.region.current.write().leadership = Leadership::default();
    }
}
