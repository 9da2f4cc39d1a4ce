//! A disk in memory that loses what a real one may lose, for tests and simulation.
//!
//! At a [`MemoryDisk::power_loss`] each unsynced write is kept, lost or torn at sector boundaries,
//! and each unsynced change to a folder is kept or lost, all independently. A sync that fails
//! loses writes in the same way, but as on Linux they stay readable and no later sync stores them.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use rand::seq::IteratorRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::sync::oneshot;

use super::{Disk, File};
use crate::{probe, time};

const SECTOR_BYTES: usize = 512;
const STALL_POLL: Duration = Duration::from_millis(50);

/// Clones share one disk.
#[derive(Clone)]
pub struct MemoryDisk(Arc<Mutex<State>>);

struct State {
    random: ChaCha8Rng,
    latency_max: Duration,
    /// The chance that a read, write or sync fails.
    error_chance: f64,
    /// What all files together may hold.
    capacity: Option<u64>,
    /// No call ends before this.
    stalled_until: Option<Instant>,
    /// Some syncs take up to this much longer, while other calls overtake them.
    slow_sync_max: Duration,
    /// Calls left until someone is told.
    countdown: Option<(u32, oneshot::Sender<()>)>,
    folders: BTreeSet<String>,
    names: BTreeMap<String, Inode>,
    synced_names: BTreeMap<String, Inode>,
    unsynced_changes: Vec<NameChange>,
}

type Inode = Arc<Mutex<Contents>>;

#[derive(Default)]
struct Contents {
    current: Vec<u8>,
    synced: Vec<u8>,
    unsynced_writes: Vec<(usize, Bytes)>,
    last_write_offset: usize,
    is_rotten: bool,
}

/// A creation, a removal or, with both parts, an atomic rename.
struct NameChange {
    folder: String,
    unlink: Option<String>,
    link: Option<(String, Inode)>,
}

impl NameChange {
    fn apply(&self, names: &mut BTreeMap<String, Inode>) {
        if let Some(path) = &self.unlink {
            names.remove(path);
        }
        names.extend(self.link.clone());
    }
}

fn parent_and_name(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}

fn overwrite(target: &mut Vec<u8>, offset: usize, data: &[u8]) {
    if target.len() < offset + data.len() {
        target.resize(offset + data.len(), 0);
    }
    target[offset..offset + data.len()].copy_from_slice(data);
}

impl Contents {
    fn lose_unsynced_writes(&mut self, random: &mut ChaCha8Rng) {
        let mut has_lost = false;
        for (offset, data) in std::mem::take(&mut self.unsynced_writes) {
            let chance_kept = [0.0, 0.5, 1.0][random.random_range(0..3)];
            let mut start = 0;
            while start < data.len() {
                let end = data.len().min(start + SECTOR_BYTES - (offset + start) % SECTOR_BYTES);
                if random.random_bool(chance_kept) {
                    overwrite(&mut self.synced, offset + start, &data[start..end]);
                    if has_lost {
                        probe::reached!("fault: unsynced sectors torn or reordered");
                    }
                } else {
                    probe::reached!("fault: unsynced sector lost");
                    has_lost = true;
                }
                start = end;
            }
        }
    }
}

impl State {
    fn draw_latency(&mut self, is_sync: bool) -> Duration {
        if let Some((_, reached)) = self.countdown.take_if(|(left, _)| *left == 0) {
            // The caller may have stopped waiting.
            let _ = reached.send(());
            return STALL_POLL;
        }
        self.countdown.iter_mut().for_each(|(left, _)| *left -= 1);
        let mut latency_max = self.latency_max;
        if is_sync && !self.slow_sync_max.is_zero() && self.random.random_bool(0.25) {
            probe::reached!("fault: slow sync");
            latency_max += self.slow_sync_max;
        }
        if latency_max.is_zero() || !(is_sync || self.random.random_bool(0.25)) {
            return Duration::ZERO;
        }
        latency_max.mul_f64(self.random.random())
    }

    fn find(&self, path: &str) -> io::Result<Inode> {
        self.names.get(path).cloned().ok_or_else(|| io::ErrorKind::NotFound.into())
    }

    fn used_bytes(&self) -> u64 {
        self.names.values().map(|inode| inode.lock().current.len() as u64).sum()
    }

    fn free_bytes(&self) -> u64 {
        self.capacity.map_or(u64::MAX, |capacity| capacity.saturating_sub(self.used_bytes()))
    }

    fn require_folder(&self, folder: &str) -> io::Result<()> {
        if self.folders.contains(folder) { Ok(()) } else { Err(io::ErrorKind::NotFound.into()) }
    }

    fn change(&mut self, path: &str, unlink: bool, link: Option<(&str, Inode)>) {
        let change = NameChange {
            folder: parent_and_name(path).0.to_owned(),
            unlink: unlink.then(|| path.to_owned()),
            link: link.map(|(path, inode)| (path.to_owned(), inode)),
        };
        change.apply(&mut self.names);
        self.unsynced_changes.push(change);
    }
}

impl MemoryDisk {
    /// An empty disk that answers at once. `seed` decides what it loses.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            random: ChaCha8Rng::seed_from_u64(seed),
            latency_max: Duration::ZERO,
            error_chance: 0.0,
            capacity: None,
            stalled_until: None,
            slow_sync_max: Duration::ZERO,
            countdown: None,
            folders: BTreeSet::from([String::new()]),
            names: BTreeMap::new(),
            synced_names: BTreeMap::new(),
            unsynced_changes: Vec::new(),
        })))
    }

    /// Makes every sync, and one in four other calls, take up to `latency_max`.
    pub fn set_latency(&self, latency_max: Duration) {
        self.0.lock().latency_max = latency_max;
    }

    pub fn set_error_chance(&self, chance: f64) {
        self.0.lock().error_chance = chance;
    }

    /// Leaves this much room, as if another program had taken the rest. `None` lifts the limit.
    pub fn set_free_bytes(&self, free_bytes: Option<u64>) {
        let state = &mut *self.0.lock();
        state.capacity = free_bytes.map(|free_bytes| state.used_bytes() + free_bytes);
    }

    /// Holds every call for `duration`. A later stall replaces this one, so zero ends it.
    pub fn stall(&self, duration: Duration) {
        self.0.lock().stalled_until = Some(time::now() + duration);
    }

    pub fn set_slow_syncs(&self, up_to: Duration) {
        self.0.lock().slow_sync_max = up_to;
    }

    /// Ends when `count` more calls have been made and the next has yet to take effect.
    pub fn after_calls(&self, count: u32) -> impl Future<Output = ()> + use<> {
        let (reached, was_reached) = oneshot::channel();
        self.0.lock().countdown = Some((count, reached));
        async { drop(was_reached.await) }
    }

    /// Flips one stored bit in a sound file that `is_chosen` by its path, and returns the path. In a file
    /// for which `spares_last_write` holds, the bit lies before the last write.
    pub fn rot(
        &self,
        is_chosen: impl Fn(&str) -> bool,
        spares_last_write: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let state = &mut *self.0.lock();
        let candidates =
            state.names.iter().filter(|(path, inode)| is_chosen(path) && !inode.lock().is_rotten);
        let (path, inode) = candidates.choose(&mut state.random)?;
        let contents = &mut *inode.lock();
        let end = if spares_last_write(path) { contents.last_write_offset } else { usize::MAX };
        let end = end.min(contents.synced.len()).min(contents.current.len());
        let (byte, bit) =
            ((0..end).choose(&mut state.random)?, 1 << state.random.random_range(0..8));
        contents.synced[byte] ^= bit;
        contents.current[byte] ^= bit;
        contents.is_rotten = true;
        probe::reached!("fault: bit flip");
        Some(path.clone())
    }

    /// The paths of the files that [`Self::rot`] has touched.
    pub fn rotten_files(&self) -> Vec<String> {
        let state = self.0.lock();
        let rotten = state.names.iter().filter(|(_, inode)| inode.lock().is_rotten);
        rotten.map(|(path, _)| path.clone()).collect()
    }

    /// Cuts the power. Whoever was using the disk must have been stopped.
    pub fn power_loss(&self) {
        let state = &mut *self.0.lock();
        for change in std::mem::take(&mut state.unsynced_changes) {
            if state.random.random_bool(0.5) {
                change.apply(&mut state.synced_names);
            } else {
                probe::reached!("fault: unsynced name lost");
            }
        }
        state.names = state.synced_names.clone();
        for inode in state.names.values() {
            let contents = &mut *inode.lock();
            contents.lose_unsynced_writes(&mut state.random);
            contents.current.clone_from(&contents.synced);
        }
    }

    fn sometimes_fail(&self) -> io::Result<()> {
        let state = &mut *self.0.lock();
        if state.error_chance > 0.0 && state.random.random_bool(state.error_chance) {
            probe::reached!("fault: I/O error");
            return Err(io::Error::other("input/output error"));
        }
        Ok(())
    }

    async fn delay(&self, is_sync: bool) {
        let (latency, is_stalled) = {
            let state = &mut *self.0.lock();
            state.stalled_until.take_if(|end| *end <= time::now());
            (state.draw_latency(is_sync), state.stalled_until.is_some())
        };
        if is_stalled {
            probe::reached!("fault: disk stall");
            while self.0.lock().stalled_until.is_some_and(|end| end > time::now()) {
                time::sleep(STALL_POLL).await;
            }
        }
        if !latency.is_zero() {
            time::sleep(latency).await;
        }
    }

    async fn sometimes_delay(&self) {
        self.delay(false).await;
    }
}

#[async_trait]
impl Disk for MemoryDisk {
    async fn create(&self, path: &str) -> io::Result<Arc<dyn File>> {
        self.sometimes_delay().await;
        let mut state = self.0.lock();
        state.require_folder(parent_and_name(path).0)?;
        let inode = Inode::default();
        state.change(path, false, Some((path, inode.clone())));
        Ok(Arc::new(MemoryFile { disk: self.clone(), inode }))
    }

    async fn open(&self, path: &str) -> io::Result<Arc<dyn File>> {
        self.sometimes_delay().await;
        let inode = self.0.lock().find(path)?;
        Ok(Arc::new(MemoryFile { disk: self.clone(), inode }))
    }

    async fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        assert_eq!(parent_and_name(from).0, parent_and_name(to).0, "a rename stays in its folder");
        self.sometimes_delay().await;
        let mut state = self.0.lock();
        let inode = state.find(from)?;
        state.change(from, true, Some((to, inode)));
        Ok(())
    }

    async fn remove(&self, path: &str) -> io::Result<()> {
        self.sometimes_delay().await;
        let mut state = self.0.lock();
        state.find(path)?;
        state.change(path, true, None);
        Ok(())
    }

    async fn create_folder(&self, path: &str) -> io::Result<()> {
        self.0.lock().folders.insert(path.to_owned());
        Ok(())
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.sometimes_delay().await;
        let state = self.0.lock();
        state.require_folder(folder)?;
        let paths = state.names.keys().chain(&state.folders).map(|path| parent_and_name(path));
        let inside = paths.filter(|(parent, name)| *parent == folder && !name.is_empty());
        let mut names: Vec<String> = inside.map(|(_, name)| name.to_owned()).collect();
        names.sort();
        Ok(names)
    }

    async fn sync_folder(&self, folder: &str) -> io::Result<()> {
        self.delay(true).await;
        self.sometimes_fail()?;
        let state = &mut *self.0.lock();
        state.require_folder(folder)?;
        for change in state.unsynced_changes.extract_if(.., |change| change.folder == folder) {
            change.apply(&mut state.synced_names);
        }
        Ok(())
    }

    async fn free_bytes(&self) -> io::Result<u64> {
        Ok(self.0.lock().free_bytes())
    }
}

struct MemoryFile {
    disk: MemoryDisk,
    inode: Inode,
}

#[async_trait]
impl File for MemoryFile {
    async fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        self.disk.sometimes_delay().await;
        self.disk.sometimes_fail()?;
        let contents = self.inode.lock();
        let data = contents.current.get(offset as usize..).and_then(|rest| rest.get(..length));
        data.map(Bytes::copy_from_slice).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    async fn write_at(&self, offset: u64, data: Bytes) -> io::Result<()> {
        self.disk.sometimes_delay().await;
        self.disk.sometimes_fail()?;
        let free_bytes = self.disk.0.lock().free_bytes();
        let mut contents = self.inode.lock();
        if (offset + data.len() as u64).saturating_sub(contents.current.len() as u64) > free_bytes {
            probe::reached!("fault: full disk");
            return Err(io::ErrorKind::StorageFull.into());
        }
        contents.last_write_offset = offset as usize;
        overwrite(&mut contents.current, offset as usize, &data);
        contents.unsynced_writes.push((offset as usize, data));
        Ok(())
    }

    async fn sync(&self) -> io::Result<()> {
        self.disk.delay(true).await;
        if let Err(error) = self.disk.sometimes_fail() {
            probe::reached!("fault: fsync error");
            let random = &mut self.disk.0.lock().random;
            self.inode.lock().lose_unsynced_writes(random);
            return Err(error);
        }
        let contents = &mut *self.inode.lock();
        for (offset, data) in contents.unsynced_writes.drain(..) {
            overwrite(&mut contents.synced, offset, &data);
        }
        Ok(())
    }

    async fn length(&self) -> io::Result<u64> {
        Ok(self.inode.lock().current.len() as u64)
    }
}
