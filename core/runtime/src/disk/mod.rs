//! A node's data folder.
//!
//! Paths are relative to the folder and use `/`; the folder itself is `""`. Nothing is durable
//! until synced: a file's bytes by [`File::sync`], and its name (created, renamed or removed) by
//! [`Disk::sync_folder`] on its parent.

mod memory;
mod real;
mod subfolder;

use std::io;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
pub use memory::MemoryDisk;
pub use real::RealDisk;
pub use subfolder::Subfolder;

#[async_trait]
pub trait Disk: Send + Sync + 'static {
    /// Creates an empty file, in place of any of that name.
    async fn create(&self, path: &str) -> io::Result<Arc<dyn File>>;
    /// Opens a file for reading and writing.
    async fn open(&self, path: &str) -> io::Result<Arc<dyn File>>;
    /// Atomically renames a file within one folder, in place of any named `to`.
    async fn rename(&self, from: &str, to: &str) -> io::Result<()>;
    /// Removes a file's name. Open handles stay usable.
    async fn remove(&self, path: &str) -> io::Result<()>;
    /// Durably creates a folder, unless it exists.
    async fn create_folder(&self, path: &str) -> io::Result<()>;
    /// The names in a folder, sorted.
    async fn list(&self, folder: &str) -> io::Result<Vec<String>>;
    async fn sync_folder(&self, folder: &str) -> io::Result<()>;
    /// How much more can be written before calls fail with [`io::ErrorKind::StorageFull`].
    async fn free_bytes(&self) -> io::Result<u64>;
}

#[async_trait]
pub trait File: Send + Sync + 'static {
    /// Reads exactly `length` bytes. It completes without waiting if the kernel has them cached.
    async fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes>;
    async fn write_at(&self, offset: u64, data: Bytes) -> io::Result<()>;
    /// Makes the file's bytes and length durable. After a failure, nothing about them is known.
    async fn sync(&self) -> io::Result<()>;
    async fn length(&self) -> io::Result<u64>;
}
