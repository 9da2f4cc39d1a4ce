//! Merging a family's files, as [`super::policy`] directs.
//!
//! A compaction goes by the state at the last flush, never by later writes, so the image after it
//! is still an image of that flush.

use std::sync::Arc;

use basaltdb_runtime::buggify;

use super::policy::{self, Plan};
use super::{State, Store};
use crate::Result;
use crate::layers::{Layers, Reference};
use crate::merge::Inputs;
use crate::rewrite::Rewrite;
use crate::rules::Surroundings;

impl Store {
    fn plan(&self, state: &State) -> Option<(usize, Plan)> {
        let (options, flushed) = (self.0.engine.options(), state.flushed.moment);
        let plans = state.layers.files.iter().enumerate().filter_map(|(family, files)| {
            let eras = &state.layers.families.list[family].eras;
            let wants_all = eras.last().is_some_and(|era| era.end <= flushed)
                || policy::awaits_purge(files, flushed)
                || (files.len() > 1 && state.merge_requests.contains(&family));
            Some((family, policy::plan(files, wants_all, flushed, options)?))
        });
        plans.max_by_key(|(_, plan)| plan.urgency).filter(|_| !state.is_retired)
    }

    /// Asks for the files of one family, or of each, to be merged into one.
    pub fn request_merge(&self, family: Option<&[u8]>) {
        let mut state = self.0.state.lock();
        for (index, candidate) in self.0.families.list.iter().enumerate() {
            if state.layers.files[index].len() > 1 && family.is_none_or(|it| candidate.name == it) {
                state.merge_requests.insert(index);
            }
        }
    }

    /// Zero if [`Self::compact`] has nothing to do. The store with the highest should go first.
    pub fn compaction_urgency(&self) -> u32 {
        self.plan(&self.0.state.lock()).map_or(0, |(_, plan)| plan.urgency)
    }

    /// Whether a family has so many files that writes should wait for compaction.
    pub fn is_backlogged(&self) -> bool {
        let limit = policy::backlog_file_count(self.0.engine.options());
        self.0.state.lock().layers.files.iter().any(|files| files.len() >= limit)
    }

    /// Does the most urgent merge. Gives true if the store's files changed.
    pub fn compact(&self) -> impl Future<Output = Result<bool>> + Send + 'static + use<> {
        let store = self.clone();
        async move { store.compact_once().await }
    }

    async fn compact_once(&self) -> Result<bool> {
        // Only the files are taken: the layers would pin memstores for the whole merge.
        let (families, family, window, files, flushed) = {
            let state = self.0.state.lock();
            let Some((family, plan)) = self.plan(&state) else { return Ok(false) };
            let Layers { families, files, .. } = &*state.layers;
            (families.clone(), family, plan.window, files[family].clone(), state.flushed.moment)
        };
        let horizon = if window.end == files.len() { flushed } else { files[window.end - 1].end };
        let surroundings = Surroundings::above(&files[..window.start], horizon, flushed.time);
        let inputs = Inputs { family, files: &files[window.clone()], memstores: &[], sequence: 0 };
        let (engine, range) = (&self.0.engine, &self.0.range);
        let mut rewrite =
            Rewrite::start(engine, &families.list[family], &inputs, range, surroundings).await?;
        while rewrite.step().await? {
            if self.0.state.lock().is_retired {
                return Ok(false);
            }
        }
        let output = rewrite.finish().await?;
        engine.sync_folder().await?;
        buggify::dawdle!("merged file is installed late");

        let mut state = self.0.state.lock();
        let id = |reference: &Reference| reference.file.id();
        let current = state.layers.files[family].get(window.clone()).unwrap_or_default();
        if state.is_retired || !current.iter().map(id).eq(inputs.files.iter().map(id)) {
            return Ok(false);
        }
        if window.len() == files.len() {
            state.merge_requests.remove(&family);
        }
        Arc::make_mut(&mut state.layers).files[family].splice(window, output);
        state.forget_eras();
        Ok(true)
    }
}
