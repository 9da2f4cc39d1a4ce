//! One replica of one region: applying writes and taking views.

mod alter;
mod compaction;
mod flush;
mod image;
mod policy;
mod split;
mod upkeep;

use std::collections::BTreeSet;
use std::sync::Arc;

use basaltdb_model::limits::ROW_KEY_BYTES_MAX;
use basaltdb_model::{KeyRange, Printable, TableSchema, Timestamp};
pub use image::Image;
use parking_lot::Mutex;
pub use upkeep::StoreStatus;

use crate::encoding::Input;
use crate::families::Families;
use crate::layers::{Layers, Progress};
use crate::memstore::{Charge, Memstore};
use crate::write::Write;
use crate::{Engine, Result, StoreError, View};

/// Clones are the same store. One flush and one compaction may run beside writes and reads.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    engine: Engine,
    /// For their names and indexes. Their eras are up to date only in the layers.
    families: Arc<Families>,
    range: KeyRange,
    /// Held while the active memstore takes writes or is frozen. Taken before `state`.
    writing: Mutex<()>,
    /// Never held for long, since every read takes it.
    state: Mutex<State>,
}

struct State {
    layers: Arc<Layers>,
    /// One for each of the layers' memstores.
    charges: Vec<MemstoreShare>,
    applied: Progress,
    /// What the files amount to.
    flushed: Progress,
    flush_count: u64,
    /// The families whose files are to be merged into one, on command.
    merge_requests: BTreeSet<usize>,
    /// A split or an alter has replaced the store.
    is_retired: bool,
}

#[derive(Clone)]
struct MemstoreShare {
    charge: Arc<Charge>,
    /// The part within the store's range, if the memstore is inherited from a wider store.
    inherited_bytes: Option<usize>,
}

impl State {
    /// Gives `layers` a memstore to write to. `charges` are for those that it has.
    fn new(
        engine: &Engine,
        layers: Layers,
        charges: Vec<MemstoreShare>,
        flushed: Progress,
    ) -> Self {
        let mut state = Self {
            layers: Arc::new(layers),
            charges,
            applied: flushed,
            flushed,
            flush_count: 0,
            merge_requests: BTreeSet::new(),
            is_retired: false,
        };
        state.add_memstore(engine);
        state
    }

    fn add_memstore(&mut self, engine: &Engine) {
        let (memstore, charge) = Memstore::new(engine);
        Arc::make_mut(&mut self.layers).memstores.push(memstore);
        self.charges.push(MemstoreShare { charge, inherited_bytes: None });
    }

    fn active(&self) -> &Arc<Memstore> {
        self.layers.memstores.last().expect("a store always has an active memstore")
    }

    /// Afterwards all but the last memstore are frozen, and that one is empty. Returns how many.
    fn freeze(&mut self, engine: &Engine) -> usize {
        if self.active().allocated.bytes() > 0 {
            self.add_memstore(engine);
        }
        self.charges.len() - 1
    }

    /// Ends compaction for good, and freezes as [`Self::freeze`] does.
    fn retire(&mut self, engine: &Engine) -> usize {
        self.is_retired = true;
        self.freeze(engine)
    }

    fn memstore_bytes(&self) -> usize {
        let bytes = |share: &MemstoreShare| share.inherited_bytes.unwrap_or(share.charge.bytes());
        self.charges.iter().map(bytes).sum()
    }
}

impl Store {
    /// # Panics
    /// If a family's attributes are ones that [`TableSchema::validate`] refuses.
    pub fn new(engine: &Engine, range: KeyRange, schema: Arc<TableSchema>) -> Self {
        let families = Arc::new(Families::parse(schema).expect("the schema was validated"));
        let files = vec![Vec::new(); families.list.len()];
        let layers = Layers { families, range, files, memstores: Vec::new() };
        Self::with_state(engine, State::new(engine, layers, Vec::new(), Progress::default()))
    }

    fn with_state(engine: &Engine, state: State) -> Self {
        Self(Arc::new(Shared {
            engine: engine.clone(),
            families: state.layers.families.clone(),
            range: state.layers.range.clone(),
            writing: Mutex::new(()),
            state: Mutex::new(state),
        }))
    }

    /// A store that goes on from the retired `parent` with `layers`, which have frozen memstores.
    fn successor(&self, parent: &State, layers: Layers, charges: Vec<MemstoreShare>) -> Self {
        let mut state = State::new(&self.0.engine, layers, charges, parent.flushed);
        state.applied = parent.applied;
        state.forget_eras();
        Self::with_state(&self.0.engine, state)
    }

    /// Applies writes from [`crate::WriteEncoder`]. Views see all of them or none, and after an
    /// error none. It never reads a file.
    pub fn apply(&self, writes: &[u8]) -> Result<()> {
        let _writing = self.0.writing.lock();
        let (memstore, applied) = {
            let state = self.0.state.lock();
            (state.active().clone(), state.applied)
        };
        let applied = self.check(writes, applied)?;
        let mut input = Input(writes);
        while let Some(write) = Write::take(&mut input)? {
            memstore.insert(&self.0.families, write)?;
        }
        self.0.state.lock().applied = applied;
        Ok(())
    }

    fn check(&self, writes: &[u8], mut progress: Progress) -> Result<Progress> {
        let mut input = Input(writes);
        while let Some(write) = Write::take(&mut input)? {
            let (last, next, row) = (progress.moment, write.arrival, write.row);
            if next.sequence <= last.sequence || next.time < last.time {
                return Err(StoreError::Refused(format!(
                    "a write at {next:?} follows one at {last:?}"
                )));
            }
            let has_cells = progress.pass(&self.0.families, write)?;
            let is_legal = (1..=ROW_KEY_BYTES_MAX).contains(&row.len());
            if has_cells && !(is_legal && self.0.range.contains(row)) {
                let (row, range) = (Printable(row), &self.0.range);
                return Err(StoreError::Refused(format!("row {row:?} is no key in {range:?}")));
            }
        }
        Ok(progress)
    }

    pub fn view(&self) -> View {
        let state = self.0.state.lock();
        View::new(self.0.engine.clone(), state.layers.clone(), state.applied)
    }

    /// Of the last write applied.
    pub fn sequence(&self) -> u64 {
        self.0.state.lock().applied.moment.sequence
    }

    /// Of the last write applied.
    pub fn time(&self) -> Timestamp {
        self.0.state.lock().applied.moment.time
    }

    pub fn range(&self) -> &KeyRange {
        &self.0.range
    }

    pub fn schema(&self) -> &Arc<TableSchema> {
        &self.0.families.schema
    }

    /// The memory of the writes that no completed flush covers. Of a memstore that it shares with
    /// its sibling, a daughter counts its own part.
    pub fn memstore_bytes(&self) -> usize {
        self.0.state.lock().memstore_bytes()
    }

    /// An estimate of the bytes within the store's range, in files and memstores.
    pub fn stored_bytes(&self) -> u64 {
        let status = self.status();
        status.file_bytes + status.memstore_bytes as u64
    }
}
