//! A file that is being written, by this node's own writer or from another node's bytes.

use std::sync::Arc;

use bytes::Bytes;

use super::{Handle, SortedFile};
use crate::{Engine, Result, StoreError};

/// Syncing as we go keeps dirty pages from piling up in front of the log's next sync.
const UNSYNCED_BYTES_MAX: u64 = 8 << 20;

/// If it is dropped unfinished, the next sweep removes it.
pub struct IncomingFile {
    engine: Engine,
    handle: Handle,
    length: u64,
    synced_length: u64,
}

impl IncomingFile {
    pub(crate) fn new(engine: Engine, handle: Handle) -> Self {
        Self { engine, handle, length: 0, synced_length: 0 }
    }

    pub async fn append(&mut self, data: Bytes) -> Result<()> {
        let end = self.length + data.len() as u64;
        let written = self.handle.file.write_at(self.length, data).await;
        written.map_err(|error| StoreError::io(self.handle.id, error))?;
        self.length = end;
        if self.length - self.synced_length >= UNSYNCED_BYTES_MAX {
            self.sync().await?;
        }
        Ok(())
    }

    async fn sync(&mut self) -> Result<()> {
        self.handle.file.sync().await.map_err(|error| StoreError::io(self.handle.id, error))?;
        self.synced_length = self.length;
        Ok(())
    }

    /// Makes the file and its name durable, and checks every byte of it.
    pub async fn finish(self) -> Result<Arc<SortedFile>> {
        let engine = self.engine.clone();
        let file = self.seal().await?;
        file.verify().await?;
        engine.sync_folder().await?;
        Ok(file)
    }

    /// Makes the file's bytes durable, but not its name.
    pub(super) async fn seal(mut self) -> Result<Arc<SortedFile>> {
        self.sync().await?;
        let file = self.engine.adopt(self.handle).await?;
        file.require_readable().map(|()| file)
    }
}
