//! The data folder on a real file system.

use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use async_trait::async_trait;
use bytes::Bytes;

use super::{Disk, File};

pub struct RealDisk {
    root: PathBuf,
    /// The folder itself carries the lock, so a refused folder is left without a trace.
    _lock: fs::File,
}

impl RealDisk {
    /// Opens and locks `root`, creating it, readable by its owner alone, if it is missing.
    /// Fails with [`io::ErrorKind::WouldBlock`] if another process holds it.
    pub fn open(root: &Path) -> io::Result<Self> {
        fs::DirBuilder::new().recursive(true).mode(0o700).create(root)?;
        let root = fs::canonicalize(root)?;
        let lock = fs::File::open(&root)?;
        lock.try_lock()?;
        // Any ancestor may be new. One that we may not read, or cannot sync, is not of our making.
        for ancestor in root.ancestors().skip(1) {
            if fs::File::open(ancestor).and_then(|folder| folder.sync_all()).is_err() {
                break;
            }
        }
        Ok(Self { root, _lock: lock })
    }

    async fn open_with(&self, path: &str, create: bool) -> io::Result<Arc<dyn File>> {
        let path = self.root.join(path);
        let mut options = fs::OpenOptions::new();
        options.read(true).write(true).create(create).truncate(create);
        let file = blocking(move || options.open(path)).await?;
        Ok(Arc::new(RealFile(Arc::new(file))))
    }
}

/// Runs a system call where it cannot hold up the network.
async fn blocking<T: Send + 'static>(
    call: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    if crate::task::may_block() { call() } else { tokio::task::spawn_blocking(call).await? }
}

#[async_trait]
impl Disk for RealDisk {
    async fn create(&self, path: &str) -> io::Result<Arc<dyn File>> {
        self.open_with(path, true).await
    }

    async fn open(&self, path: &str) -> io::Result<Arc<dyn File>> {
        self.open_with(path, false).await
    }

    async fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let (from, to) = (self.root.join(from), self.root.join(to));
        blocking(move || fs::rename(from, to)).await
    }

    async fn remove(&self, path: &str) -> io::Result<()> {
        let path = self.root.join(path);
        blocking(move || fs::remove_file(path)).await
    }

    async fn create_folder(&self, path: &str) -> io::Result<()> {
        let full_path = self.root.join(path);
        blocking(move || fs::create_dir_all(full_path)).await?;
        self.sync_folder(path.rsplit_once('/').map_or("", |(parent, _)| parent)).await
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let folder = self.root.join(folder);
        blocking(move || {
            let mut names = fs::read_dir(folder)?
                .map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()))
                .collect::<io::Result<Vec<_>>>()?;
            names.sort();
            Ok(names)
        })
        .await
    }

    async fn sync_folder(&self, folder: &str) -> io::Result<()> {
        let folder = self.root.join(folder);
        blocking(move || fs::File::open(folder)?.sync_all()).await
    }

    async fn free_bytes(&self) -> io::Result<u64> {
        let root = self.root.clone();
        let sizes = blocking(move || Ok(rustix::fs::statvfs(root)?)).await?;
        // Some file systems report no size at all.
        Ok(if sizes.f_blocks == 0 {
            u64::MAX
        } else {
            sizes.f_bavail.saturating_mul(sizes.f_frsize)
        })
    }
}

struct RealFile(Arc<fs::File>);

impl RealFile {
    /// Fills the start of `buffer` from the page cache, without waiting. Returns how much.
    #[cfg(target_os = "linux")]
    fn read_cached(&self, buffer: &mut [u8], offset: u64) -> usize {
        let flags = rustix::io::ReadWriteFlags::NOWAIT;
        rustix::io::preadv2(&self.0, &mut [io::IoSliceMut::new(buffer)], offset, flags).unwrap_or(0)
    }

    #[cfg(not(target_os = "linux"))]
    fn read_cached(&self, _buffer: &mut [u8], _offset: u64) -> usize {
        0
    }
}

#[async_trait]
impl File for RealFile {
    async fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let mut buffer = vec![0; length];
        let cached =
            if crate::task::may_block() { 0 } else { self.read_cached(&mut buffer, offset) };
        if cached == length {
            return Ok(buffer.into());
        }
        let file = self.0.clone();
        blocking(move || {
            file.read_exact_at(&mut buffer[cached..], offset + cached as u64)?;
            Ok(buffer.into())
        })
        .await
    }

    async fn write_at(&self, offset: u64, data: Bytes) -> io::Result<()> {
        let file = self.0.clone();
        blocking(move || file.write_all_at(&data, offset)).await
    }

    async fn sync(&self) -> io::Result<()> {
        let file = self.0.clone();
        blocking(move || file.sync_data()).await
    }

    async fn length(&self) -> io::Result<u64> {
        let file = self.0.clone();
        blocking(move || Ok(file.metadata()?.len())).await
    }
}
