//! A folder within a disk, as a disk.

use std::io;
use std::sync::Arc;

use async_trait::async_trait;

use super::{Disk, File};

pub struct Subfolder {
    disk: Arc<dyn Disk>,
    name: String,
}

impl Subfolder {
    /// Durably creates the folder, unless it exists.
    pub async fn create(disk: Arc<dyn Disk>, name: String) -> io::Result<Self> {
        disk.create_folder(&name).await?;
        Ok(Self { disk, name })
    }

    fn path(&self, path: &str) -> String {
        if path.is_empty() { self.name.clone() } else { format!("{}/{path}", self.name) }
    }
}

#[async_trait]
impl Disk for Subfolder {
    async fn create(&self, path: &str) -> io::Result<Arc<dyn File>> {
        self.disk.create(&self.path(path)).await
    }

    async fn open(&self, path: &str) -> io::Result<Arc<dyn File>> {
        self.disk.open(&self.path(path)).await
    }

    async fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.disk.rename(&self.path(from), &self.path(to)).await
    }

    async fn remove(&self, path: &str) -> io::Result<()> {
        self.disk.remove(&self.path(path)).await
    }

    async fn create_folder(&self, path: &str) -> io::Result<()> {
        self.disk.create_folder(&self.path(path)).await
    }

    async fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.disk.list(&self.path(folder)).await
    }

    async fn sync_folder(&self, folder: &str) -> io::Result<()> {
        self.disk.sync_folder(&self.path(folder)).await
    }

    async fn free_bytes(&self) -> io::Result<u64> {
        self.disk.free_bytes().await
    }
}
