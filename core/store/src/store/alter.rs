//! Changing a store's schema without rewriting anything.

use std::sync::Arc;

use basaltdb_model::TableSchema;

use super::{State, Store};
use crate::families::Families;
use crate::layers::Layers;
use crate::rules::Era;
use crate::{Result, StoreError};

impl Store {
    /// Makes the store that follows this one when the schema changes just after its last write. A
    /// family for which `is_new` holds starts empty, even if one of its name was there before.
    ///
    /// This store is retired as by [`Self::split`]. The new one has no image until it has flushed.
    pub fn alter(&self, schema: Arc<TableSchema>, is_new: impl Fn(&[u8]) -> bool) -> Result<Self> {
        let mut families =
            Families::parse(schema).map_err(|error| StoreError::Refused(error.to_string()))?;
        let _writing = self.0.writing.lock();
        let mut state = self.0.state.lock();
        let frozen_count = state.retire(&self.0.engine);
        let old = &*state.layers;

        let (mut origins, mut files) = (Vec::new(), Vec::new());
        for family in &mut families.list {
            let origin = old.families.find(&family.name).filter(|_| !is_new(&family.name));
            if let Some(before) = origin.map(|origin| &old.families.list[origin]) {
                let closed = Era::closed_by(before.rules, family.rules, state.applied.moment);
                family.eras = before.eras.iter().copied().chain(closed).collect();
            }
            files.push(origin.map_or_else(Vec::new, |origin| old.files[origin].clone()));
            origins.push(origin);
        }
        let memstores = old.memstores[..frozen_count].iter();
        let layers = Layers {
            families: Arc::new(families),
            range: old.range.clone(),
            files,
            memstores: memstores.map(|memstore| memstore.renumber(&origins)).collect(),
        };
        Ok(self.successor(&state, layers, state.charges[..frozen_count].to_vec()))
    }

    /// The most changes of rules that any family still has to be compacted for. Each slows reads.
    pub fn era_count(&self) -> usize {
        let families = self.0.state.lock().layers.families.clone();
        families.list.iter().map(|family| family.eras.len()).max().unwrap_or(0)
    }
}

impl State {
    /// Forgets the eras that ended no cell that is still stored.
    pub(super) fn forget_eras(&mut self) {
        for index in 0..self.layers.files.len() {
            let oldest = self.layers.files[index].first();
            let cleaned = oldest.map_or(self.flushed.moment, |oldest| oldest.cleaned);
            if self.layers.families.list[index].eras.last().is_some_and(|era| era.end <= cleaned) {
                basaltdb_runtime::probe::reached!("old rules forgotten");
                let families = Arc::make_mut(&mut Arc::make_mut(&mut self.layers).families);
                families.list[index].eras.clear();
            }
        }
    }
}
