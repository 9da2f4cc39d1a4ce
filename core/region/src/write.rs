//! The leader's side of a write: admit it, evaluate it, propose it, wait for it.
//!
//! The rules that make evaluating ahead of the log safe:
//! - Evaluate only after applying an entry of the current term, and propose only in that term. The
//!   log then holds a prefix of what was evaluated, so no write outlives one that it was built on.
//! - Answer only when all that the answer saw has committed. A logged write is behind all of that
//!   in the log; an answer with nothing to log waits at a barrier instead.
//! - Nothing is evaluated between proposing a split or a change to the table and applying it.

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;

use basaltdb_model::limits::{COMPUTED_BYTES_MAX, REQUEST_BYTES_MAX};
use basaltdb_model::{
    Error, MutationKind, Nonce, Result, RowWrite, TableSchema, Timestamp, WriteOutcome,
};
use basaltdb_replication::{Admission, ProposalError, Room};
use basaltdb_runtime::time::{self, Duration};
use basaltdb_runtime::{buggify, probe};
use basaltdb_store::{Store, View, WriteEncoder, sequence_after_purge};
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::sync::{MappedMutexGuard, MutexGuard};
use xxhash_rust::xxh3::xxh3_64;

use crate::command::Command;
use crate::evaluate::{self, Evaluated, Evaluation};
use crate::nonces::{Receipt, Sessions, Ticket, Verdict};
use crate::pending::{Pending, RowViews};
use crate::region::Current;
use crate::{Descriptor, Region, Target};

/// A batch is cut into commands of about this size.
const COMMAND_BYTES: usize = 1 << 20;
/// What encoding adds to a cell, and what a write in flight costs beyond its cells, at most.
const CELL_OVERHEAD_BYTES: usize = 32;
const WRITE_OVERHEAD_BYTES: usize = 128;
const BACKLOG_POLL: Duration = Duration::from_millis(2);

/// A leader's picture of the region as it will be once all that it has proposed is applied.
pub(crate) struct Reign {
    pub term: u64,
    pub sequence: u64,
    time: Timestamp,
    sessions: Sessions,
    /// Proposed, and perhaps not yet applied.
    pending: Pending<Bytes>,
}

impl Reign {
    /// Moves the region's time up to `clock`, and returns a command that logs it.
    pub fn advance_time(&mut self, clock: Timestamp) -> Bytes {
        Command::Write { receipts: Vec::new() }.encode_after(self.empty_write(clock))
    }

    /// A write that takes the next sequence number and moves the time up to `clock`.
    pub fn empty_write(&mut self, clock: Timestamp) -> Vec<u8> {
        self.empty_write_at(self.sequence + 1, clock)
    }

    /// As [`Self::empty_write`], but a purge point.
    pub fn purge(&mut self, clock: Timestamp) -> Vec<u8> {
        self.empty_write_at(sequence_after_purge(self.sequence), clock)
    }

    fn empty_write_at(&mut self, sequence: u64, clock: Timestamp) -> Vec<u8> {
        (self.sequence, self.time) = (sequence, self.time.max(clock));
        let mut write = Vec::new();
        WriteEncoder::new(&mut write, &[], self.sequence, self.time).finish();
        write
    }
}

impl Region {
    /// Waits for the right to evaluate.
    pub(crate) async fn lock_reign(&self) -> Result<MappedMutexGuard<'_, Reign>> {
        let term = self.serving().await?.term;
        let mut reign = self.reign.lock().await;
        if reign.as_ref().is_none_or(|reign| reign.term < term) {
            let (store, sessions) = (self.store(), self.sessions.lock().clone());
            let (sequence, time) = (store.sequence(), store.time());
            *reign = Some(Reign { term, sequence, time, sessions, pending: Pending::default() });
        }
        Ok(MutexGuard::map(reign, |reign| reign.as_mut().expect("it was just set")))
    }

    /// Frees what the reign no longer needs. Whoever is evaluating now will call this later.
    pub(crate) fn tidy_reign(&self) {
        if let Ok(mut reign) = self.reign.try_lock() {
            let current = self.current.read();
            reign.take_if(|reign| reign.term < current.leadership.term);
            reign
                .iter_mut()
                .for_each(|reign| reign.pending.forget_through(current.store.sequence()));
        }
    }

    pub(crate) fn is_backlogged(&self) -> bool {
        let memstore_bytes_max = self.context.replicator.options().memstore_bytes_max;
        self.context.engine.memstore_bytes() > memstore_bytes_max
            || self.current.read().store.is_backlogged()
    }

    /// Deletes are taken for longer than other writes, since they are a way to make room.
    fn require_room(&self, writes: &[RowWrite]) -> Result<()> {
        let mut mutations = writes.iter().flat_map(|write| &write.mutations);
        match self.context.replicator.room() {
            Room::Ample => Ok(()),
            Room::Low if mutations.all(|it| it.kind == MutationKind::Delete) => Ok(()),
            Room::Low | Room::Exhausted => {
                probe::reached!("write refused for lack of room");
                Err(Error::Busy("the server's disk is nearly full; free some of it".into()))
            }
        }
    }

    async fn admit(&self, bytes: usize, patience: Duration) -> Result<Admission> {
        let admission = async {
            if self.is_backlogged() {
                let _first = self.backlog_line.lock().await;
                while self.is_backlogged() {
                    probe::reached!("write waited for a flush");
                    time::sleep(BACKLOG_POLL).await;
                }
            }
            self.context.replicator.admit(bytes).await
        };
        let busy = |_| {
            Error::Busy("the server is taking writes faster than its disk can store them".into())
        };
        time::timeout(self.context.options.backlog_wait.min(patience), admission)
            .await
            .map_err(busy)
    }

    pub(crate) fn proposal_error(&self, error: ProposalError) -> Error {
        match error {
            ProposalError::NotLeader => self.redirect(),
            ProposalError::Unknown => Error::OutcomeUnknown("the region's leader changed".into()),
        }
    }
}

/// What writes are checked against and evaluated on. It holds until the next barrier.
struct Setting {
    descriptor: Arc<Descriptor>,
    schema: Arc<TableSchema>,
    is_read_only: bool,
    store: Arc<Store>,
}

impl Setting {
    fn of(current: &Current) -> Self {
        Self {
            descriptor: current.descriptor.clone(),
            schema: current.schema.clone(),
            is_read_only: current.is_read_only,
            store: current.store.clone(),
        }
    }

    fn measure_all(&self, writes: &[RowWrite]) -> Vec<Result<usize>> {
        writes.iter().map(|write| self.measure(write)).collect()
    }

    /// Checks a write against the schema, and returns about how much it will put in the log.
    fn measure(&self, write: &RowWrite) -> Result<usize> {
        write.validate()?;
        if self.is_read_only {
            return Err(Error::InvalidArgument(format!("table {} is read-only", self.schema.name)));
        }
        if let Some(basaltdb_model::Condition::Value { family, .. }) = &write.condition {
            self.schema.family(family)?;
        }
        let mut bytes = 0;
        for mutation in &write.mutations {
            bytes += WRITE_OVERHEAD_BYTES + mutation.row.len();
            if mutation.edits.is_empty() {
                bytes += self
                    .schema
                    .families
                    .iter()
                    .map(|it| CELL_OVERHEAD_BYTES + it.name.len())
                    .sum::<usize>();
            }
            for edit in &mutation.edits {
                self.schema.family(&edit.family)?;
                bytes += CELL_OVERHEAD_BYTES + edit.byte_count();
            }
        }
        require_loggable(bytes).map(|()| bytes)
    }
}

fn require_loggable(bytes: usize) -> Result<()> {
    if bytes > REQUEST_BYTES_MAX {
        return Err(Error::InvalidArgument(format!(
            "the write exceeds the limit of {REQUEST_BYTES_MAX} bytes"
        )));
    }
    Ok(())
}

impl Target {
    /// Applies writes in order. Each is atomic and has its own result; the batch is not atomic.
    /// They wait for room for no longer than `patience`.
    pub async fn write(
        &self,
        writes: &[RowWrite],
        patience: Duration,
    ) -> Result<Vec<Result<WriteOutcome>>> {
        let region = &*self.region;
        region.serving().await?;
        region.require_room(writes)?;
        let mut setting = Setting::of(&region.current.read());
        let mut sizes = setting.measure_all(writes);
        let admission = region.admit(sizes.iter().flatten().sum(), patience).await?;
        setting.prefetch(writes, &sizes).await;

        buggify::dawdle!("write waits before its evaluation");
        let mut reign = region.lock_reign().await?;
        let is_outdated = {
            let current = region.current.read();
            current.admit(self.epoch)?;
            !Arc::ptr_eq(&current.descriptor, &setting.descriptor)
        };
        if is_outdated {
            probe::reached!("write overtaken by a change to its table");
            setting = Setting::of(&region.current.read());
            sizes = setting.measure_all(writes);
        }
        region.counts.add_writes(writes.len());
        region.counts.sampler.offer(writes.iter().map(RowWrite::row));
        reign.time = reign.time.max(region.context.clock.now_ms());
        let mut batch = Batch::new(region, &mut reign, setting, admission, writes.len());
        for (write, size) in writes.iter().zip(sizes) {
            batch.add(write, size).await;
        }
        let (mut results, commands, unlogged) = batch.finish();
        let term = reign.term;
        drop(reign);

        for (indexes, applied) in commands {
            if let Err(error) = applied.await {
                indexes
                    .into_iter()
                    .for_each(|index| results[index] = Err(region.proposal_error(error)));
            }
        }
        if !unlogged.is_empty()
            && region.context.replicator.write_barrier(region.group, term).await.is_err()
        {
            unlogged.into_iter().for_each(|index| results[index] = Err(region.redirect()));
        }
        region.tidy_reign();
        Ok(results)
    }
}

impl Setting {
    /// Brings what the writes will read into the cache, so that no disk read holds up the region.
    /// The values are thrown away, and so are errors, which evaluation meets again.
    async fn prefetch(&self, writes: &[RowWrite], sizes: &[Result<usize>]) {
        for (write, _) in writes
            .iter()
            .zip(sizes)
            .filter(|(write, size)| size.is_ok() && evaluate::needs_read(write))
        {
            let store = &self.store;
            if store.range().contains(write.row()) {
                let mut view = store.view();
                let (sequence, now) = (view.sequence(), store.time());
                drop(Evaluation::new(&self.schema, &mut view, sequence, now).run(write).await);
            }
        }
    }
}

/// The results that a command carries, and its fate.
type Proposed = (Vec<usize>, BoxFuture<'static, Result<(), ProposalError>>);

/// Evaluates one request's writes into commands.
///
/// The reign is changed as the open command grows, so nothing may wait while it is open: were the
/// request cancelled then, later writes would build on one that never reached the log.
struct Batch<'a> {
    region: &'a Region,
    reign: &'a mut Reign,
    setting: Setting,
    admission: Admission,
    results: Vec<Result<WriteOutcome>>,
    proposed: Vec<Proposed>,
    /// Results that depend on the region's state and are in no command.
    unlogged: Vec<usize>,
    /// A small request can compute large cells. Past the limit, the rest must be sent again.
    computed_bytes: usize,
    views: RowViews,
    open: OpenCommand,
}

#[derive(Default)]
struct OpenCommand {
    writes: Vec<u8>,
    /// Each write's place in `writes`.
    spans: Pending<Range<usize>>,
    receipts: Vec<Receipt>,
    result_indexes: Vec<usize>,
}

impl<'a> Batch<'a> {
    fn new(
        region: &'a Region,
        reign: &'a mut Reign,
        setting: Setting,
        admission: Admission,
        write_count: usize,
    ) -> Self {
        let (results, (proposed, unlogged, open)) =
            (Vec::with_capacity(write_count), Default::default());
        Self {
            region,
            reign,
            setting,
            admission,
            results,
            proposed,
            unlogged,
            computed_bytes: 0,
            views: RowViews::default(),
            open,
        }
    }

    async fn add(&mut self, write: &RowWrite, size: Result<usize>) {
        let index = self.results.len();
        if self.computed_bytes > buggify::limit!("little room for results", COMPUTED_BYTES_MAX, 0) {
            return self.results.push(Err(Error::ReplyFull));
        }
        if let Err(outside) = self.setting.descriptor.require_row(write.row()) {
            return self.results.push(Err(size.err().unwrap_or(outside)));
        }
        let ticket = match write.nonce {
            Some(Nonce::Sequenced { client, number, lowest_unanswered, issued_ms }) => {
                Some(Ticket { client, number, lowest_unanswered, issued_ms })
            }
            _ => None,
        };
        let sequence_before = self.reign.sequence;
        let verdict = ticket.map_or(Verdict::Fresh, |ticket| self.reign.sessions.judge(ticket));
        let (result, is_fresh) = match (verdict, size) {
            // Its first attempt stands, even if an alter has since ruled the write out.
            (Verdict::Repeat(outcome), _) => {
                probe::reached!("retry answered from its session");
                (outcome.restore(), false)
            }
            (Verdict::Forgotten, _) => (Err(Error::NonceForgotten), false),
            (Verdict::Fresh, Err(error)) => (Err(error), false),
            (Verdict::Fresh, Ok(_)) if evaluate::needs_read(write) => {
                (self.add_evaluated(write).await, true)
            }
            (Verdict::Fresh, Ok(size)) => (Ok(self.add_blind(write, size)), true),
        };
        let receipt = ticket.filter(|_| is_fresh).zip(result.as_ref().ok());
        if receipt.is_some() || self.reign.sequence != sequence_before {
            self.open.result_indexes.push(index);
        } else {
            self.unlogged.push(index);
        }
        if let Some((ticket, outcome)) = receipt {
            let receipt = Receipt { ticket, outcome: outcome.into() };
            self.reign.sessions.record(receipt.clone(), self.reign.time);
            self.open.receipts.push(receipt);
        }
        self.computed_bytes += result.as_ref().map_or(0, |outcome| outcome.cells.encoded().len());
        self.results.push(result);
        if self.open.writes.len() >= buggify::limit!("a command for each write", COMMAND_BYTES, 1) {
            self.propose();
        }
    }

    fn add_blind(&mut self, write: &RowWrite, size: usize) -> WriteOutcome {
        self.open.writes.reserve(size);
        for mutation in &write.mutations {
            let (start, time) = (self.open.writes.len(), self.reign.time);
            let mut encoder = WriteEncoder::new(
                &mut self.open.writes,
                &mutation.row,
                self.reign.sequence + 1,
                time,
            );
            evaluate::encode_blind(mutation, &self.setting.schema, time, &mut encoder);
            encoder.finish();
            self.note_write(&mutation.row, start);
        }
        WriteOutcome { applied: true, ..WriteOutcome::default() }
    }

    /// The row as it will be once the reign's writes and those of the open command are applied.
    fn future_view(&mut self, row_hash: u64) -> View {
        let applied = self.setting.store.view();
        self.reign.pending.forget_through(applied.sequence());
        let mut view = self.views.take(row_hash, applied.sequence()).unwrap_or(applied);
        let OpenCommand { writes, spans, .. } = &mut self.open;
        let proposed = self.reign.pending.of_row(row_hash, view.sequence()).map(|it| &it[..]);
        let open = spans.of_row(row_hash, view.sequence()).map(|span| &writes[span.clone()]);
        view.add_pending(proposed.chain(open), self.reign.time);
        view
    }

    async fn add_evaluated(&mut self, write: &RowWrite) -> Result<WriteOutcome> {
        let row_hash = xxh3_64(write.row());
        let mut view = self.future_view(row_hash);
        let result = self.add_evaluated_on(&mut view, write).await;
        // Otherwise the view has part of a write that failed.
        if view.sequence() <= self.reign.sequence {
            self.views.offer(row_hash, view);
        }
        result
    }

    async fn add_evaluated_on(
        &mut self,
        view: &mut View,
        write: &RowWrite,
    ) -> Result<WriteOutcome> {
        let has_pending = view.pending_bytes() > 0;
        if has_pending {
            probe::reached!("write evaluated on top of one in flight");
        }
        // The answer may rest on an expiry, which no later read may take back.
        let must_log_time = view.may_expire() || has_pending;
        let (schema, now) = (self.setting.schema.clone(), self.reign.time);
        let mut evaluation =
            pin!(Evaluation::new(&schema, view, self.reign.sequence, now).run(write));
        let Evaluated { writes, outcome, computed_bytes } = match evaluation.as_mut().now_or_never()
        {
            Some(evaluated) => evaluated?,
            None => {
                // It has to wait, so no command may stay open.
                self.propose();
                evaluation.await?
            }
        };
        let result_bytes = outcome.cells.encoded().len();
        require_loggable(writes.iter().map(Bytes::len).sum::<usize>() + result_bytes)?;
        // The caller counts the result.
        self.computed_bytes += computed_bytes.saturating_sub(result_bytes);
        if writes.is_empty() && must_log_time && self.setting.store.time() < now {
            self.open.writes.extend(self.reign.empty_write(now));
        }
        for encoded in writes {
            let start = self.open.writes.len();
            self.open.writes.extend_from_slice(&encoded);
            self.note_write(write.row(), start);
        }
        Ok(outcome)
    }

    /// The open command's bytes from `start` on are a write with the next sequence number.
    fn note_write(&mut self, row: &[u8], start: usize) {
        self.reign.sequence += 1;
        self.open.spans.push(xxh3_64(row), self.reign.sequence, start..self.open.writes.len());
    }

    fn propose(&mut self) {
        if self.open.result_indexes.is_empty() {
            return;
        }
        let OpenCommand { writes, spans, receipts, result_indexes } =
            std::mem::take(&mut self.open);
        let command = Command::Write { receipts }.encode_after(writes);
        self.reign.pending.append(spans, |span| command.slice(span));
        let (group, admission) = (self.region.group, Some(self.admission.clone()));
        let applied =
            self.region.context.replicator.propose(group, self.reign.term, command, admission);
        self.proposed.push((result_indexes, Box::pin(applied)));
    }

    fn finish(mut self) -> (Vec<Result<WriteOutcome>>, Vec<Proposed>, Vec<usize>) {
        self.propose();
        (self.results, self.proposed, self.unlogged)
    }
}
