//! Seeded clients that record all they do, for the checkers.
//!
//! A run is [`Workload::prepare`], then every [`Workload::run_client`] side by side under faults
//! until [`Workload::stop`], then [`Workload::finish`] on a healed cluster, and [`Workload::check`].
//!
//! A long run is a series of such rounds, joined by [`Workload::next_round`]. So its history, its
//! tables and the time to check them are no larger than a short one's. Only the chain lives on.

mod actor;
mod cells;
mod chain;
mod choices;
mod encoding;
mod expiry;
mod keys;
mod regions;
mod rows;
mod shape;
mod tables;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use basaltdb_model::Address;
use basaltdb_runtime::time::{self, Instant};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::check::chain::Chain;
use crate::check::check_calls;
use crate::dice::Dice;
use crate::history::History;
use crate::samples::recorded_samples;
use crate::{Counts, Sample, Violation};
use actor::Actor;
use keys::Keys;
pub use shape::Scale;
use shape::{Profile, Role, Shape};

/// Clones share one run.
#[derive(Clone)]
pub struct Workload(Arc<Run>);

struct Run {
    seed: u64,
    round: usize,
    scale: Scale,
    shape: Shape,
    started: Instant,
    state: Mutex<State>,
    acknowledgements: Notify,
    is_stopped: watch::Sender<bool>,
}

struct State {
    history: History,
    keys: Keys,
    chain: Chain,
    chain_operations: usize,
    last_write_id: u64,
    acknowledged_writes: usize,
    modelled_answers: usize,
    side_answers: usize,
    regions_at_end: usize,
    /// The first that a client could tell by itself.
    violation: Option<Violation>,
}

/// What a run that passed has done.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Report {
    /// Of the whole history.
    pub digest: u64,
    /// Of the clients' calls on the main tables.
    pub counts: Counts,
    /// Of the operator's: the tests of service, and the final reads.
    pub operator_counts: Counts,
    /// Further answers, each of which was the reference model's.
    pub modelled_answers: usize,
    /// Further answers that were right about expiry, or about a table's life cycle.
    pub side_answers: usize,
    /// Further puts to the linked lists and reads of them.
    pub chain_operations: usize,
    /// In the lists, of this round and all before.
    pub chain_rows: usize,
    pub regions_at_start: usize,
    pub regions_at_end: usize,
}

impl Workload {
    pub fn new(seed: u64, scale: Scale) -> Self {
        Self::for_round(seed, 0, scale, time::now(), Chain::default())
    }

    fn for_round(seed: u64, round: usize, scale: Scale, started: Instant, chain: Chain) -> Self {
        let shape = Shape::new(seed, round, &scale);
        let keys = Keys::new(shape.tables.len(), shape.hot_row_count, &mut Dice::new(seed, "keys"));
        let (history, violation) = Default::default();
        let state = Mutex::new(State {
            history,
            keys,
            chain,
            chain_operations: 0,
            last_write_id: 0,
            acknowledged_writes: 0,
            modelled_answers: 0,
            side_answers: 0,
            regions_at_end: 0,
            violation,
        });
        let (acknowledgements, is_stopped) = Default::default();
        Self(Arc::new(Run {
            seed,
            round,
            scale,
            shape,
            started,
            state,
            acknowledgements,
            is_stopped,
        }))
    }

    /// Once this round has been checked, drops its tables and gives a new workload, yet to be
    /// prepared, that goes on with the same chain and counts time from the same start.
    pub async fn next_round(self, addresses: &[Address]) -> Result<Self, Violation> {
        let mut operator = self.operator(addresses);
        operator.drop_tables().await.map_err(|violation| operator.blame(violation))?;
        let Run { seed, round, scale, started, state, .. } = &*self.0;
        let seed = Dice::new(*seed, "next round").below(usize::MAX) as u64;
        let chain = std::mem::take(&mut state.lock().chain);
        Ok(Self::for_round(seed, round + 1, scale.clone(), *started, chain))
    }

    /// Creates the tables.
    pub async fn prepare(&self, addresses: &[Address]) -> Result<(), Violation> {
        let mut operator = self.operator(addresses);
        operator.create_tables().await.map_err(|violation| operator.blame(violation))
    }

    /// The clock of a [`Violation`]'s calls.
    pub fn elapsed(&self) -> Duration {
        time::now() - self.0.started
    }

    pub fn client_count(&self) -> usize {
        self.0.shape.clients.len()
    }

    /// Makes calls until the run is stopped, or some client has met a violation.
    pub fn run_client(
        &self,
        index: usize,
        addresses: &[Address],
    ) -> impl Future<Output = ()> + Send + use<> {
        let (workload, profile) = (self.clone(), self.0.shape.clients[index]);
        let mut actor = Actor::new(self.0.clone(), index, profile, addresses);
        async move {
            let result = match profile.role {
                Role::Worker | Role::Watcher | Role::Filler => actor.use_rows().await,
                Role::Hunter => actor.hunt_stale_reads().await,
                Role::Splitter => actor.split_regions().await,
                Role::TableKeeper => actor.keep_tables().await,
                Role::CellChecker => actor.check_cells().await,
                Role::ExpiryWatcher => actor.watch_expiry().await,
                Role::ChainGrower => actor.grow_chain().await,
            };
            if let Err(violation) = result {
                let violation = actor.blame(violation);
                workload.0.state.lock().violation.get_or_insert(violation);
                workload.stop();
            }
        }
    }

    /// Returns as soon as a client is next told that a write was applied.
    pub async fn next_acknowledgement(&self) {
        self.0.acknowledgements.notified().await;
    }

    pub fn acknowledged_writes(&self) -> usize {
        self.0.state.lock().acknowledged_writes
    }

    pub fn violation(&self) -> Option<Violation> {
        self.0.state.lock().violation.clone()
    }

    /// Each client ends after its present call.
    pub fn stop(&self) {
        self.0.is_stopped.send_replace(true);
    }

    /// Requires that every region of the main tables takes a write and answers a read, for a client
    /// that starts out knowing only `addresses`. The other clients may be running.
    pub async fn require_service(&self, addresses: &[Address]) -> Result<(), Violation> {
        let mut operator = self.operator(addresses);
        operator.use_every_region().await.map(drop).map_err(|violation| operator.blame(violation))
    }

    /// Requires that every table has settled and every region serves, and reads everything back.
    pub async fn finish(&self, addresses: &[Address]) -> Result<(), Violation> {
        self.violation().map_or(Ok(()), Err)?;
        let mut operator = self.operator(addresses);
        let finished = async {
            operator.await_settled_tables().await?;
            let region_count = operator.use_every_region().await?;
            self.0.state.lock().regions_at_end = region_count;
            operator.read_everything().await?;
            operator.audit_chain().await
        };
        finished.await.map_err(|violation| operator.blame(violation))
    }

    /// Requires that enough calls have succeeded so far for a pass to mean something.
    pub fn enough_work(&self) -> Result<Counts, Violation> {
        let history = &self.0.state.lock().history;
        // The final reads always succeed, so they say nothing of how much the run achieved.
        let counts =
            Counts::of(history.calls().iter().filter(|it| it.client < self.client_count()));
        counts.check_enough(self.0.scale.answered_min).map(|()| counts)
    }

    pub fn check(&self) -> Result<Report, Violation> {
        self.violation().map_or(Ok(()), Err)?;
        let (Run { shape, state, .. }, counts) = (&*self.0, self.enough_work());
        let State {
            history,
            regions_at_end,
            modelled_answers,
            side_answers,
            chain,
            chain_operations,
            ..
        } = &*state.lock();
        check_calls(history.calls())?;
        let of_operator = history.calls().iter().filter(|it| it.client == self.client_count());
        Ok(Report {
            digest: history.digest(),
            counts: counts?,
            operator_counts: Counts::of(of_operator),
            modelled_answers: *modelled_answers,
            side_answers: *side_answers,
            chain_operations: *chain_operations,
            chain_rows: chain.links.len(),
            regions_at_start: shape.tables.iter().map(|table| table.split_keys.len() + 1).sum(),
            regions_at_end: *regions_at_end,
        })
    }

    /// The histories of the busy rows, and small changes to them, for another checker to judge.
    pub fn samples(&self) -> Vec<Sample> {
        recorded_samples(self.0.seed, self.0.state.lock().history.calls())
    }

    fn operator(&self, addresses: &[Address]) -> Actor {
        Actor::new(self.0.clone(), self.client_count(), Profile::OPERATOR, addresses)
    }
}

impl Report {
    /// How many operations a checker judged: those that were answered, and writes of unknown
    /// outcome. A scan counts once, and a call that plainly failed does not count.
    pub fn checked_operations(&self) -> usize {
        let judged = |counts: &Counts| counts.answered() + counts.writes_unknown;
        let in_history = judged(&self.counts) + judged(&self.operator_counts);
        in_history + self.modelled_answers + self.side_answers + self.chain_operations
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { counts, modelled_answers, chain_rows, regions_at_start, regions_at_end, .. } =
            self;
        write!(
            formatter,
            "{counts}; {modelled_answers} answers modelled; {chain_rows} rows chained; \
             {regions_at_start} regions became {regions_at_end}"
        )
    }
}
