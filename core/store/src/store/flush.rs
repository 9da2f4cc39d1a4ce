//! Writing a store's memstores to files.

use std::sync::Arc;

use basaltdb_runtime::buggify;

use super::{Image, Store};
use crate::layers::{Layers, Progress, Reference};
use crate::merge::Inputs;
use crate::rewrite::Rewrite;
use crate::rules::Surroundings;
use crate::{Result, StoreError};

/// A store at the start of a flush.
struct Frozen {
    layers: Arc<Layers>,
    memstore_count: usize,
    progress: Progress,
    flush_count: u64,
}

impl Store {
    /// Freezes the memstore now. The future makes it durable, and gives the image of the state at
    /// this call. If it fails or is dropped, the next flush takes over its work.
    pub fn flush(&self) -> impl Future<Output = Result<Image>> + Send + 'static + use<> {
        let _writing = self.0.writing.lock();
        let mut state = self.0.state.lock();
        let frozen = Frozen {
            memstore_count: state.freeze(&self.0.engine),
            layers: state.layers.clone(),
            progress: state.applied,
            flush_count: state.flush_count,
        };
        let store = self.clone();
        async move {
            let files = store.write_frozen(&frozen).await?;
            buggify::dawdle!("flushed files are installed late");
            store.install_flushed(&frozen, files)
        }
    }

    /// Gives each family's new file, if it has one.
    async fn write_frozen(&self, frozen: &Frozen) -> Result<Vec<Option<Reference>>> {
        let (engine, layers, moment) = (&self.0.engine, &frozen.layers, frozen.progress.moment);
        let memstores = &layers.memstores[..frozen.memstore_count];
        let mut files = Vec::new();
        for (family, older) in layers.files.iter().enumerate() {
            let inputs = Inputs { family, files: &[], memstores, sequence: moment.sequence };
            let family = &layers.families.list[family];
            let surroundings = Surroundings::above(older, moment, moment.time);
            let rewrite =
                Rewrite::start(engine, family, &inputs, &layers.range, surroundings).await?;
            files.push(rewrite.finish().await?);
        }
        if files.iter().any(Option::is_some) {
            engine.sync_folder().await?;
        }
        Ok(files)
    }

    fn install_flushed(&self, frozen: &Frozen, files: Vec<Option<Reference>>) -> Result<Image> {
        let mut state = self.0.state.lock();
        if state.flush_count != frozen.flush_count {
            return Err(StoreError::Refused("another flush ran at the same time".into()));
        }
        // `frozen` still holds the memstores, so they are not freed under the lock.
        let layers = Arc::make_mut(&mut state.layers);
        layers.memstores.drain(..frozen.memstore_count);
        layers.files.iter_mut().zip(files).for_each(|(family, file)| family.extend(file));
        state.charges.drain(..frozen.memstore_count);
        state.flushed = frozen.progress;
        state.flush_count += 1;
        state.forget_eras();
        Ok(state.image())
    }
}
