//! What a node's client connections share, and how a call is ranked and timed.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use basaltdb_model::{Error, Result};
use basaltdb_runtime::probe;
use basaltdb_runtime::time::{self, Duration};
use basaltdb_wire::{self as wire, Call, Operation, Reply, ScanCall};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::Service;
use super::budget::{Charge, Meter, Pool, Rank};
use crate::CallOptions;

pub struct Door {
    pub options: CallOptions,
    pub requests: Arc<Pool>,
    pub replies: Arc<Pool>,
    /// For connections that read and write rows, and for all others, which those cannot keep out.
    seats: [Semaphore; 2],
    is_leaving: AtomicBool,
    is_closed: AtomicBool,
}

impl Door {
    pub fn new(options: CallOptions) -> Self {
        let [requests, replies] = [(); 2].map(|()| Pool::new(options.shared_bytes / 2));
        let other_count = (options.connections_max / 4).clamp(256, 3000);
        let seats = [options.connections_max, other_count].map(Semaphore::new);
        let (is_leaving, is_closed) = Default::default();
        Self { options, requests, replies, seats, is_leaving, is_closed }
    }

    fn seats(&self, service: wire::Service) -> &Semaphore {
        &self.seats[usize::from(service != wire::Service::Client)]
    }

    pub fn take_seat(&self, service: wire::Service) -> Option<SemaphorePermit<'_>> {
        self.seats(service).try_acquire().ok()
    }

    pub fn is_crowded(&self, service: wire::Service) -> bool {
        self.seats(service).available_permits() < 16
    }

    pub fn is_overloaded(&self) -> bool {
        self.requests.is_contended() || self.replies.is_contended()
    }

    pub fn note_leaving(&self) {
        self.is_leaving.store(true, Relaxed);
    }

    pub fn is_leaving(&self) -> bool {
        self.is_leaving.load(Relaxed)
    }

    /// From now on, calls about rows are turned away.
    pub fn close(&self) {
        self.is_closed.store(true, Relaxed);
    }
}

pub fn rank_of(call: &Call) -> Rank {
    match call {
        Call::Single { region, .. } if region.is_system() => Rank::Urgent,
        Call::Single { operation: Operation::Write(_), .. } => Rank::Bulk,
        Call::Multi(batches) => {
            let mut operations = batches.iter().flat_map(|batch| &batch.operations);
            if operations.any(|it| it.as_write().is_some()) { Rank::Bulk } else { Rank::Read }
        }
        Call::Single { .. } => Rank::Read,
        Call::Scan(call) => rank_of_scan(call),
        _ => Rank::Urgent,
    }
}

pub fn rank_of_scan(call: &ScanCall) -> Rank {
    match call {
        ScanCall::Open { region, .. } if region.is_system() => Rank::Urgent,
        ScanCall::Open { .. } | ScanCall::Next { .. } => Rank::Read,
        ScanCall::Close { .. } | ScanCall::Renew { .. } => Rank::Urgent,
    }
}

/// The memory and the time that one call may take.
pub struct Allowance<'a> {
    pub meter: Meter<'a>,
    /// How long its client will wait.
    pub timeout: Option<Duration>,
}

impl Allowance<'_> {
    /// How long a write may wait for room. Under overload each waits nearly that long, and were it
    /// the whole timeout, the disk would be busy with writes whose clients have given up.
    pub fn patience(&self) -> Duration {
        self.timeout.map_or(Duration::MAX, |timeout| timeout / 4)
    }
}

impl Service {
    /// Answers a call, unless its client gives up first. `own` bytes of its reply need no charge.
    pub(super) async fn answer_in_time(
        &self,
        call: Call,
        timeout: Option<Duration>,
        own: usize,
    ) -> (Result<Reply>, Option<Charge>) {
        let Door { options, replies, is_closed, .. } = &self.door;
        let is_about_rows = call.service() == wire::Service::Client;
        if is_about_rows && is_closed.load(Relaxed) {
            return (Err(Error::NotServing("the server is stopping".into())), None);
        }
        let allowance =
            Allowance { meter: Meter::new(replies, own, options.single_bytes_max), timeout };
        let reply = {
            let answer = std::pin::pin!(self.answer(call, &allowance));
            match timeout.filter(|_| is_about_rows) {
                None => answer.await,
                Some(timeout) => time::timeout(timeout, answer).await.unwrap_or_else(|_| {
                    probe::reached!("call dropped after its client gave up");
                    Err(Error::OutcomeUnknown("the call outlasted its timeout".into()))
                }),
            }
        };
        (reply, allowance.meter.into_charge())
    }
}
