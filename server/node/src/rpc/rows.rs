//! Gets and writes, alone and in batches.

use std::collections::HashMap;
use std::slice;
use std::sync::atomic::{AtomicUsize, Ordering};

use basaltdb_model::limits::ROW_BYTES_MAX;
use basaltdb_model::{Error, Get, MutationKind, Result, RowWrite, TableState, WriteOutcome};
use basaltdb_region::Snapshot;
use basaltdb_runtime::buggify;
use basaltdb_runtime::task::yield_now;
use basaltdb_store::Allow;
use basaltdb_wire::{BatchResult, Operation, Outcome, RegionBatch, RegionName};
use futures::future::join_all;

use super::Service;
use super::door::Allowance;

/// Once a batch has read this much, its other gets are refused, and the client resends them.
const BATCH_READ_BYTES_MAX: usize = 64 << 20;
/// The gets without a filter that a batch runs before other tasks get a turn.
const TURN_GET_COUNT: usize = 128;

/// What the gets of one batch have read.
struct Reads<'a> {
    bytes: AtomicUsize,
    allowance: &'a Allowance<'a>,
}

impl Service {
    pub(super) async fn single(
        &self,
        region: &RegionName,
        operation: Operation,
        allowance: &Allowance<'_>,
    ) -> Result<Outcome> {
        match &operation {
            Operation::Write(write) => {
                let mut outcomes = self.write(region, slice::from_ref(write), allowance).await?;
                outcomes.pop().expect("each write has a result").map(Outcome::Written)
            }
            Operation::Get(get) | Operation::Exists(get) => {
                let is_existence_only = matches!(operation, Operation::Exists(_));
                self.reader(region)
                    .await?
                    .read(self, get, is_existence_only, &mut allowance.meter.part())
                    .await
            }
        }
    }

    async fn write(
        &self,
        region: &RegionName,
        writes: &[RowWrite],
        allowance: &Allowance<'_>,
    ) -> Result<Vec<Result<WriteOutcome>>> {
        if region.is_system() {
            return Err(Error::InvalidArgument(
                "hbase:meta and hbase:namespace are read-only views of the catalog".into(),
            ));
        }
        let written =
            self.regions.target(region.encoded())?.write(writes, allowance.patience()).await;
        self.confirm_refusal(written).await
    }

    pub(super) async fn snapshot(&self, region: &RegionName) -> Result<Snapshot> {
        let snapshot = self.regions.target(region.encoded())?.snapshot().await;
        self.confirm_refusal(snapshot).await
    }

    /// "Not enabled" is final for a client, so only the catalog may say it. The replica may be one
    /// that has yet to hear that its table was enabled, or dropped and created anew.
    pub(super) async fn confirm_refusal<T>(&self, result: Result<T>) -> Result<T> {
        let Err(Error::TableNotEnabled(name)) = &result else { return result };
        let view = Box::pin(self.coordinator.view()).await;
        match view.catalog.table(&name.parse()?).map(|table| table.state()) {
            Some(TableState::Disabled | TableState::Disabling) if view.is_current => result,
            _ => Err(Error::NotServing(format!("this region of table {name} is not serving"))),
        }
    }

    async fn reader(&self, region: &RegionName) -> Result<Reader> {
        if region.is_system() {
            Ok(Reader::Meta(region.clone()))
        } else {
            self.snapshot(region).await.map(Reader::Region)
        }
    }

    /// Regions run side by side. Within one, writes keep their order.
    pub(super) async fn multi(
        &self,
        batches: Vec<RegionBatch>,
        allowance: &Allowance<'_>,
    ) -> Result<Vec<BatchResult>> {
        let (mut positions, mut merged, mut shape) =
            (HashMap::new(), Vec::<RegionBatch>::new(), Vec::new());
        for RegionBatch { region, operations } in batches {
            let position = *positions.entry(region.0.clone()).or_insert(merged.len());
            shape.push((position, operations.len()));
            match merged.get_mut(position) {
                Some(earlier) => earlier.operations.extend(operations),
                None => merged.push(RegionBatch { region, operations }),
            }
        }
        let reads = Reads { bytes: AtomicUsize::new(0), allowance };
        let results =
            join_all(merged.into_iter().map(|batch| self.region_batch(batch, &reads))).await;
        let reply_bytes = results.iter().flatten().flatten().map(|outcome| match outcome {
            Outcome::Row(row) | Outcome::Written(WriteOutcome { cells: row, .. }) => {
                row.encoded().len()
            }
            Outcome::Exists(_) => 0,
        });
        if reply_bytes.sum::<usize>() > ROW_BYTES_MAX + BATCH_READ_BYTES_MAX {
            return Err(Error::OutcomeUnknown("the batch's results are too large to send".into()));
        }
        let mut results: Vec<_> = results.into_iter().map(Vec::into_iter).collect();
        let unmerge = |(position, count): (usize, usize)| {
            let results: Vec<_> = results[position].by_ref().take(count).collect();
            // Java follows a redirection only if it is for the whole region.
            match results.first() {
                Some(first @ Err(error @ Error::Moved { .. }))
                    if results.iter().all(|it| it == first) =>
                {
                    Err(error.clone())
                }
                _ => Ok(results),
            }
        };
        Ok(shape.into_iter().map(unmerge).collect())
    }

    /// As in HBase, a get does not see the batch's plain puts and deletes unless it follows a write
    /// of another kind. Such a get sees all of the writes.
    async fn region_batch(
        &self,
        RegionBatch { region, operations }: RegionBatch,
        reads: &Reads<'_>,
    ) -> Vec<Result<Outcome>> {
        let (mut writes, mut early, mut late) = (Vec::new(), Vec::new(), Vec::new());
        let (mut are_writes, mut is_late) = (Vec::with_capacity(operations.len()), false);
        for operation in operations {
            are_writes.push(matches!(operation, Operation::Write(_)));
            let gets = if is_late { &mut late } else { &mut early };
            match operation {
                Operation::Get(get) => gets.push((get, false)),
                Operation::Exists(get) => gets.push((get, true)),
                Operation::Write(write) => {
                    is_late |= !is_plain(&write);
                    writes.push(write);
                }
            }
        }
        let early = self.read_all(&region, &early, reads).await;
        let written = if writes.is_empty() {
            Ok(Vec::new())
        } else {
            self.write(&region, &writes, reads.allowance).await
        };
        let written = written.unwrap_or_else(|error| vec![Err(error); writes.len()]);
        let mut written = written.into_iter().map(|result| result.map(Outcome::Written));
        let mut read = early.into_iter().chain(self.read_all(&region, &late, reads).await);
        let next = |is_write| if is_write { written.next() } else { read.next() };
        are_writes.into_iter().map(next).map(|it| it.expect("each has a result")).collect()
    }

    /// Each get comes with whether it asks only for existence.
    async fn read_all(
        &self,
        region: &RegionName,
        gets: &[(Get, bool)],
        reads: &Reads<'_>,
    ) -> Vec<Result<Outcome>> {
        if gets.is_empty() {
            return Vec::new();
        }
        let reader = match self.reader(region).await {
            Ok(reader) => reader,
            Err(error) => return vec![Err(error); gets.len()],
        };
        let mut results = Vec::with_capacity(gets.len());
        for (index, (get, is_existence_only)) in gets.iter().enumerate() {
            if index > 0 && (get.selection.filter.is_some() || index % TURN_GET_COUNT == 0) {
                yield_now().await;
            }
            let bytes_max = buggify::limit!("batches read little", BATCH_READ_BYTES_MAX, 4 << 10);
            if reads.bytes.load(Ordering::Relaxed) > bytes_max {
                break;
            }
            let mut charge = reads.allowance.meter.part();
            let mut outcome = reader.read(self, get, *is_existence_only, &mut charge).await;
            if let Ok(Outcome::Row(row)) = &outcome {
                let bytes = row.encoded().len();
                outcome = charge(bytes).and(outcome);
                reads.bytes.fetch_add(if outcome.is_ok() { bytes } else { 0 }, Ordering::Relaxed);
            }
            if let Err(busy @ Error::Busy(_)) = outcome {
                // "Full" has the client come back at once, so it is only for a reply with rows.
                if reads.bytes.load(Ordering::Relaxed) == 0 {
                    results.resize(gets.len(), Err(busy));
                }
                break;
            }
            results.push(outcome);
        }
        results.resize(gets.len(), Err(Error::ReplyFull));
        results
    }
}

/// Whether `write` is one put or delete without a condition.
fn is_plain(write: &RowWrite) -> bool {
    write.condition.is_none()
        && matches!(&write.mutations[..], [only] if matches!(only.kind, MutationKind::Put | MutationKind::Delete))
}

enum Reader {
    Region(Snapshot),
    Meta(RegionName),
}

impl Reader {
    async fn read(
        &self,
        service: &Service,
        get: &Get,
        is_existence_only: bool,
        allow: Allow<'_>,
    ) -> Result<Outcome> {
        let row = match self {
            Self::Region(snapshot) if is_existence_only => {
                return snapshot.exists(get).await.map(Outcome::Exists);
            }
            Self::Region(snapshot) => snapshot.get(get, allow).await?,
            Self::Meta(region) => Box::pin(service.meta_get(region, get)).await?,
        };
        Ok(if is_existence_only { Outcome::Exists(!row.is_empty()) } else { Outcome::Row(row) })
    }
}
