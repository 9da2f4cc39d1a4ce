//! Batches.
//!
//! A batch is cut into windows, which run one after another and bound what is in flight and what
//! servers must remember. A window runs in rounds. Each round sends, to all servers at once, every
//! unfinished operation that is not behind another on its row, so no retry can reorder a row.

use std::collections::{BTreeSet, HashMap};
use std::ops::Bound;
use std::sync::Arc;

use basaltdb_wire::{Call, RegionBatch};

use crate::error::Failure;
use crate::locations::Location;
use crate::retry::{Backoff, Fate};
use crate::table::measure;
use crate::{Error, Operation, Outcome, Result, Table};

const REQUEST: Limit = Limit { operations: 1024, bytes: 2 << 20 };
const REQUEST_OPERATIONS_MIN: usize = 8;
const WINDOW: Limit = Limit { operations: 8 * REQUEST.operations, bytes: 8 * REQUEST.bytes };

struct Limit {
    operations: usize,
    bytes: usize,
}

impl Limit {
    /// How many operations of these sizes fit. The first always does.
    fn fit(&self, sizes: impl Iterator<Item = usize>) -> usize {
        let mut total = 0;
        let fitting = sizes.take(self.operations).take_while(|bytes| {
            total += bytes;
            total <= self.bytes
        });
        fitting.count().max(1)
    }
}

struct Item {
    operation: Operation,
    bytes: usize,
    fate: Fate,
    result: Option<Result<Outcome>>,
}

/// An item, by its index in the window, and where it goes.
type Routed = (Arc<Location>, usize);

pub async fn run(table: &Table, operations: Vec<Operation>) -> Vec<Result<Outcome>> {
    let new_item = |operation| {
        let (bytes, result) = match measure(&operation) {
            Ok(bytes) => (bytes, None),
            Err(error) => (0, Some(Err(error))),
        };
        Item {
            fate: Fate::new(table.cluster.nonces.effect_of(&operation)),
            operation,
            bytes,
            result,
        }
    };
    let mut items: Vec<_> = operations.into_iter().map(new_item).collect();
    let backoff = Backoff::new(&table.cluster.options);
    let mut batch = Batch { table, backoff, request: REQUEST, rows_in_doubt: BTreeSet::new() };
    let mut rest = &mut items[..];
    while !rest.is_empty() {
        let length = WINDOW.fit(rest.iter().map(|item| item.bytes));
        let window;
        (window, rest) = rest.split_at_mut(length);
        batch.run_window(window).await;
    }
    items.into_iter().map(|item| item.result.expect("its window has run")).collect()
}

struct Batch<'a> {
    table: &'a Table,
    backoff: Backoff<'a>,
    /// Shrinks after a request that got no reply, which may have been too slow for one attempt.
    request: Limit,
    /// Rows with a write that was given up on and may yet land. No later write may race with it.
    rows_in_doubt: BTreeSet<Vec<u8>>,
}

impl Batch<'_> {
    async fn run_window(&mut self, items: &mut [Item]) {
        let ticket = self.table.cluster.nonces.issue(items.len() as u64);
        loop {
            let ready = self.choose(items);
            if ready.is_empty() {
                return;
            }
            ready.iter().for_each(|&index| ticket.stamp(&mut items[index].operation, index as u64));
            let mut failures = Vec::new();
            let routed = self.route(items, ready, &mut failures).await;
            if self.exchange(items, routed, &mut failures).await {
                self.backoff.failure_count = 0;
            }
            if let Err(last) = self.recover(items, failures).await {
                for item in items.iter_mut().filter(|item| item.result.is_none()) {
                    self.fail(item, item.fate.conclude(last.clone()));
                }
            }
        }
    }

    fn fail(&mut self, item: &mut Item, error: Error) {
        if error.is_outcome_unknown() {
            self.rows_in_doubt.insert(item.operation.row().to_vec());
        }
        item.result = Some(Err(error));
    }

    /// The items that may be sent now. Only reads of a row may travel together.
    fn choose(&self, items: &mut [Item]) -> Vec<usize> {
        let mut ready = Vec::new();
        let mut rows_written = HashMap::<_, bool>::with_capacity(items.len());
        for (index, Item { operation, result, .. }) in items.iter_mut().enumerate() {
            let (row, is_write) = (operation.row(), operation.as_write().is_some());
            if result.is_none() && is_write && self.rows_in_doubt.contains(row) {
                *result = Some(Err(Error::Skipped));
            }
            if result.is_none() {
                let earlier = rows_written.get(row).copied();
                if earlier.is_none_or(|was_written| !was_written && !is_write) {
                    ready.push(index);
                }
                rows_written.insert(row, is_write || earlier == Some(true));
            }
        }
        ready
    }

    /// Finds the items' regions, and orders them by server and region.
    async fn route(
        &self,
        items: &[Item],
        ready: Vec<usize>,
        failures: &mut Vec<(usize, Failure)>,
    ) -> Vec<Routed> {
        let mut routed = Vec::with_capacity(ready.len());
        for index in ready {
            let target = Bound::Included(items[index].operation.row());
            let location = match failures.first() {
                None => self.table.locate(target, self.backoff.deadline).await,
                // One failed lookup is enough for a round.
                Some((_, failure)) => {
                    self.table.routes.cached(target).ok_or_else(|| failure.clone())
                }
            };
            match location {
                Ok(location) => routed.push((location, index)),
                Err(failure) => failures.push((index, failure)),
            }
        }
        routed.sort_by(|(a, _), (b, _)| {
            (a.server.address(), &a.name.0).cmp(&(b.server.address(), &b.name.0))
        });
        routed
    }

    /// Sends the items and takes in the replies. True if any item succeeded.
    async fn exchange(
        &mut self,
        items: &mut [Item],
        routed: Vec<Routed>,
        failures: &mut Vec<(usize, Failure)>,
    ) -> bool {
        let mut requests = Vec::new();
        for mut rest in routed.chunk_by(|(a, _), (b, _)| Arc::ptr_eq(&a.server, &b.server)) {
            while let Some((location, _)) = rest.first() {
                let length = self.request.fit(rest.iter().map(|(_, index)| items[*index].bytes));
                let request;
                (request, rest) = rest.split_at(length);
                let call = Call::Multi(by_region(items, request));
                requests.push((request, location.server.send(&call, self.backoff.deadline)));
            }
        }
        let mut any_succeeded = false;
        for (request, reply) in requests {
            let outcomes =
                reply.await.and_then(|reply| Ok(reply.into_outcomes(&by_region(items, request))?));
            let outcomes: Vec<_> = match outcomes {
                Ok(outcomes) => outcomes.into_iter().map(|it| it.map_err(Failure::from)).collect(),
                Err(failure) => {
                    if matches!(failure, Failure::Lost(_)) && request.len() > REQUEST_OPERATIONS_MIN
                    {
                        let half = (request.len() / 2).max(REQUEST_OPERATIONS_MIN);
                        self.request.operations = self.request.operations.min(half);
                    }
                    vec![Err(failure); request.len()]
                }
            };
            for ((location, index), outcome) in request.iter().zip(outcomes) {
                match outcome {
                    Ok(outcome) => {
                        (items[*index].result, any_succeeded) = (Some(Ok(outcome)), true)
                    }
                    Err(failure) => {
                        self.table.reroute(location, &failure);
                        failures.push((*index, failure));
                    }
                }
            }
        }
        any_succeeded
    }

    /// Ends the items that must not be sent again, and pauses if any may be. An error ends all.
    async fn recover(&mut self, items: &mut [Item], failures: Vec<(usize, Failure)>) -> Result<()> {
        let mut passing = None;
        for (index, failure) in failures {
            match items[index].fate.record(&failure) {
                Ok(()) => passing = Some(failure),
                Err(error) => self.fail(&mut items[index], error),
            }
        }
        let Some(failure) = passing else { return Ok(()) };
        let failure = self.table.diagnose(failure, &self.backoff).await;
        match failure.final_refusal() {
            Some(refusal) => Err(refusal.clone().into()),
            None => self.backoff.pause(&failure).await,
        }
    }
}

fn by_region<'a>(items: &'a [Item], request: &[Routed]) -> Vec<RegionBatch<&'a Operation>> {
    let batches = request.chunk_by(|(a, _), (b, _)| a.name == b.name).map(|routed| RegionBatch {
        region: routed[0].0.name.clone(),
        operations: routed.iter().map(|(_, index)| &items[*index].operation).collect(),
    });
    batches.collect()
}
