//! Cutting a store in two without rewriting anything, and choosing where.

use basaltdb_model::KeyRange;
use bytes::Bytes;

use super::{MemstoreShare, State, Store};
use crate::Result;
use crate::file::Caching;
use crate::layers::{Layers, Reference};
use crate::merge::{Inputs, RowMerge};

/// Rows to sample from each layer. The split is off the middle by a few percent.
const SAMPLE_COUNT: usize = 64;

impl Store {
    /// A stored row near the middle by bytes, with a stored row below it.
    pub async fn split_key(&self) -> Result<Option<Bytes>> {
        let layers = self.0.state.lock().layers.clone();
        // Rows, each with the bytes around it that it stands for.
        let mut samples = Vec::new();
        for memstore in &layers.memstores {
            memstore.sample(&layers.range, SAMPLE_COUNT, &mut samples);
        }
        for reference in layers.files.iter().flatten() {
            let rows = reference.file.sample(&reference.bounds, SAMPLE_COUNT).await?;
            let bytes = reference.bytes / rows.len().max(1) as u64;
            samples.extend(rows.into_iter().map(|row| (row, bytes)));
            for is_reversed in [false, true] {
                samples.extend(outermost_row(reference, is_reversed).await?.map(|row| (row, 0)));
            }
        }
        samples.sort();
        let total: u64 = samples.iter().map(|(_, bytes)| bytes).sum();
        let mut below = 0;
        let candidates = samples.chunk_by(|a, b| a.0 == b.0).map(|row| {
            let imbalance = total.abs_diff(2 * below);
            below += row.iter().map(|(_, bytes)| bytes).sum::<u64>();
            (imbalance, &row[0].0)
        });
        Ok(candidates.skip(1).min().map(|(_, row)| row.clone()))
    }

    /// Makes two stores that share this one's files and memstores: the rows below `key`, and the
    /// rest. This store stays readable and a flush of it goes on, but it is compacted no more.
    ///
    /// # Panics
    /// Unless `key` is strictly inside the range.
    pub fn split(&self, key: &Bytes) -> (Self, Self) {
        let (left, right) = self.0.range.split_at(key).expect("the split key is inside the range");
        let _writing = self.0.writing.lock();
        let mut state = self.0.state.lock();
        state.retire(&self.0.engine);
        (self.daughter(&state, left), self.daughter(&state, right))
    }

    fn daughter(&self, parent: &State, range: KeyRange) -> Self {
        let (mut memstores, mut charges) = (Vec::new(), Vec::new());
        for (memstore, share) in parent.layers.memstores.iter().zip(&parent.charges) {
            if let bytes @ 1.. = memstore.bytes_in(&range) {
                memstores.push(memstore.clone());
                charges.push(MemstoreShare {
                    charge: share.charge.clone(),
                    inherited_bytes: Some(bytes),
                });
            }
        }
        let time = parent.applied.moment.time;
        let narrow = |files: &Vec<Reference>| {
            files.iter().filter_map(|file| file.narrow(&range, time)).collect()
        };
        let files = parent.layers.files.iter().map(narrow).collect();
        let layers = Layers { families: parent.layers.families.clone(), range, files, memstores };
        self.successor(parent, layers, charges)
    }
}

async fn outermost_row(reference: &Reference, is_last: bool) -> Result<Option<Bytes>> {
    let files = std::slice::from_ref(reference);
    let inputs = Inputs { family: 0, files, memstores: &[], sequence: 0 };
    let mut merge = RowMerge::new(&inputs, &reference.bounds, is_last, Caching::Bypass);
    merge.start().await?;
    Ok(merge.next_row().map(Bytes::copy_from_slice))
}
