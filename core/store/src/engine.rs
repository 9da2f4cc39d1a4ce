//! What a node's stores share: the folder of sorted files, the block cache and the memory count.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use basaltdb_runtime::disk::Disk;
use basaltdb_runtime::probe;
use parking_lot::Mutex;

use crate::file::{BlockCache, FOLDER, Handle, new_block_cache};
use crate::{FileId, IncomingFile, Result, SortedFile, StoreError};

#[derive(Debug, Clone)]
pub struct StoreOptions {
    /// For data, index and filter blocks together.
    pub block_cache_bytes: usize,
    /// The size at which a block ends, before compression.
    pub block_bytes: usize,
    /// How many files of like size are merged at once. At least 2 are.
    pub compaction_files_min: usize,
    /// How long after a split, in the region's time, a daughter rewrites its part of shared files.
    pub trim_delay_ms: i64,
}

impl Default for StoreOptions {
    fn default() -> Self {
        Self {
            block_cache_bytes: 256 << 20,
            block_bytes: 8 << 10,
            compaction_files_min: 4,
            trim_delay_ms: 10 * 60 * 1000,
        }
    }
}

#[derive(Clone)]
pub struct Engine(Arc<Shared>);

struct Shared {
    disk: Arc<dyn Disk>,
    options: StoreOptions,
    cache: Arc<BlockCache>,
    folder: Mutex<Folder>,
    /// Of the memstores that a store has yet to flush.
    unflushed_bytes: Arc<AtomicUsize>,
    /// Of all memstores.
    allocated_bytes: Arc<AtomicUsize>,
}

struct Folder {
    next_id: u64,
    /// Every file that may exist.
    entries: BTreeMap<FileId, Entry>,
}

#[derive(Default)]
struct Entry {
    claim: Weak<Claim>,
    open: Weak<SortedFile>,
    /// A sweep chose it. The entry stays until the removal succeeds, so a later sweep tries again.
    is_condemned: bool,
}

/// Keeps a file from being swept.
pub(crate) struct Claim;

impl Entry {
    fn claim(&mut self) -> Arc<Claim> {
        let claim = self.claim.upgrade().unwrap_or_else(|| Arc::new(Claim));
        self.claim = Arc::downgrade(&claim);
        claim
    }
}

impl Engine {
    pub async fn open(disk: Arc<dyn Disk>, options: StoreOptions) -> Result<Self> {
        let list = async {
            disk.create_folder(FOLDER).await?;
            // After this no removed file can come back, so ids above those listed are free.
            disk.sync_folder(FOLDER).await?;
            disk.list(FOLDER).await
        };
        let names = list.await.map_err(|error| StoreError::io(FOLDER, error))?;
        let ids = names.iter().filter_map(|name| FileId::from_name(name));
        let entries: BTreeMap<_, _> = ids.map(|id| (id, Entry::default())).collect();
        let next_id = entries.last_key_value().map_or(1, |(id, _)| id.0 + 1);
        Ok(Self(Arc::new(Shared {
            disk,
            cache: Arc::new(new_block_cache(options.block_cache_bytes, options.block_bytes)),
            options,
            folder: Mutex::new(Folder { next_id, entries }),
            unflushed_bytes: Arc::default(),
            allocated_bytes: Arc::default(),
        })))
    }

    pub fn options(&self) -> &StoreOptions {
        &self.0.options
    }

    /// The memory of all memstores that some store has yet to flush, each counted once.
    pub fn memstore_bytes(&self) -> usize {
        self.0.unflushed_bytes.load(Relaxed)
    }

    /// The memory of the memstores that only views and scanners still hold. No flush frees it;
    /// [`crate::Scanner::unpin`] does.
    pub fn pinned_bytes(&self) -> usize {
        self.0.allocated_bytes.load(Relaxed).saturating_sub(self.memstore_bytes())
    }

    pub fn block_cache_bytes(&self) -> usize {
        self.0.cache.weight() as usize
    }

    pub(crate) fn unflushed_total(&self) -> &Arc<AtomicUsize> {
        &self.0.unflushed_bytes
    }

    pub(crate) fn allocated_total(&self) -> &Arc<AtomicUsize> {
        &self.0.allocated_bytes
    }

    pub async fn open_file(&self, id: FileId) -> Result<Arc<SortedFile>> {
        let claim = {
            let mut folder = self.0.folder.lock();
            let entry = folder.entries.get_mut(&id).filter(|entry| !entry.is_condemned);
            let missing = || io::Error::new(io::ErrorKind::NotFound, "it is missing; restore it");
            let entry = entry.ok_or_else(|| StoreError::io(id, missing()))?;
            if let Some(file) = entry.open.upgrade() {
                return Ok(file);
            }
            entry.claim()
        };
        let opened = self.0.disk.open(&id.to_string()).await;
        let file = opened.map_err(|error| StoreError::io(id, error))?;
        self.adopt(Handle::new(id, file, claim)).await
    }

    /// Reads a complete file's summary, and enters it among the open files.
    pub(crate) async fn adopt(&self, handle: Handle) -> Result<Arc<SortedFile>> {
        let file = Arc::new(SortedFile::open(handle, self.0.cache.clone()).await?);
        let mut folder = self.0.folder.lock();
        let entry = folder.entries.get_mut(&file.id()).expect("a claimed file is not swept");
        let file = entry.open.upgrade().unwrap_or(file);
        entry.open = Arc::downgrade(&file);
        Ok(file)
    }

    pub async fn free_disk_bytes(&self) -> io::Result<u64> {
        self.0.disk.free_bytes().await
    }

    /// The files that are open now. Holding the list keeps none of them.
    pub fn open_files(&self) -> Vec<Weak<SortedFile>> {
        self.0.folder.lock().entries.values().map(|entry| entry.open.clone()).collect()
    }

    /// Starts a new file, to be filled from another node's [`SortedFile::read_raw`].
    pub async fn receive_file(&self) -> Result<IncomingFile> {
        let (id, claim) = {
            let mut folder = self.0.folder.lock();
            let id = FileId(folder.next_id);
            folder.next_id += 1;
            (id, folder.entries.entry(id).or_default().claim())
        };
        let created = self.0.disk.create(&id.to_string()).await;
        let file = created.map_err(|error| StoreError::io(id, error))?;
        Ok(IncomingFile::new(self.clone(), Handle::new(id, file, claim)))
    }

    pub(crate) async fn sync_folder(&self) -> Result<()> {
        self.0.disk.sync_folder(FOLDER).await.map_err(|error| StoreError::io(FOLDER, error))
    }

    /// Removes the files that nothing holds at the time of the call, those found at start-up too.
    /// So open every file that a durable image names first, and hold it while the image counts.
    pub fn sweep(&self) -> impl Future<Output = Result<()>> + Send + 'static + use<> {
        let mut victims = Vec::new();
        for (id, entry) in &mut self.0.folder.lock().entries {
            if entry.claim.strong_count() == 0 {
                entry.is_condemned = true;
                victims.push(*id);
            }
        }
        let shared = self.0.clone();
        async move {
            let mut outcome = Ok(());
            for id in victims {
                match shared.disk.remove(&id.to_string()).await {
                    Err(error) if error.kind() != io::ErrorKind::NotFound => {
                        outcome = Err(StoreError::io(id, error));
                    }
                    _ => {
                        probe::reached!("file removed");
                        shared.folder.lock().entries.remove(&id);
                    }
                }
            }
            outcome
        }
    }
}
