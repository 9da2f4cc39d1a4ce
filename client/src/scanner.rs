//! Scans, from region to region.
//!
//! The scan's own start and limit always describe what is left of it. So whatever goes wrong, the
//! remedy is the same: drop any half-received row and open a new scanner. If pieces of that row have
//! been delivered, their cells are left out when it comes again.

use std::collections::VecDeque;
use std::fmt;
use std::ops::Bound;
use std::sync::Arc;

use basaltdb_model::limits::ROW_BYTES_MAX;
use basaltdb_runtime::buggify;
use basaltdb_runtime::time::{self, Instant};
use basaltdb_wire::{Call, ScanCall, ScanProgress, ScanReply};
use bytes::Bytes;
use futures::Stream;

use crate::connection::InFlight;
use crate::error::Failure;
use crate::locations::{Location, Target};
use crate::retry::{Effect, Retry};
use crate::{KeyRange, Refusal, Result, Row, Scan, Table, model};

const REPLY_BYTES_MAX: u64 = 2 << 20;

/// The rows of a scan: each once, whole and in order, through splits, moves and failures. With
/// [`Scan::batch`] or [`Scan::partial_rows`] a row may come as several pieces with the same key.
///
/// It fetches one reply ahead of its reader. Dropping it closes the scanner on the server.
pub struct Scanner {
    table: Table,
    /// What has not been received yet.
    rest: model::Scan,
    rows_per_call: u32,
    /// If rows are delivered in pieces, the last piece of a row that may go on.
    last_piece: Row,
    is_done: bool,
    ready: VecDeque<Row>,
    remote: Option<Remote>,
    resume_count: u64,
}

/// A scanner on a server, which always has one call in flight.
struct Remote {
    location: Arc<Location>,
    /// Unknown until the first reply.
    id: Option<u64>,
    next_sequence: u64,
    reply: InFlight,
    /// The beginning of a row that the server has cut.
    pieces: Vec<Row>,
}

impl Drop for Remote {
    fn drop(&mut self) {
        if let Some(scanner) = self.id {
            self.location.server.post(&Call::Scan(ScanCall::Close { scanner }));
        }
    }
}

impl Scanner {
    pub(crate) fn new(table: Table, Scan { scan: mut rest, rows_per_call }: Scan) -> Self {
        for bound in [&mut rest.start, &mut rest.stop] {
            if matches!(bound, Bound::Included(key) | Bound::Excluded(key) if key.is_empty()) {
                *bound = Bound::Unbounded;
            }
        }
        let is_done = rest.limit == Some(0);
        let (last_piece, ready) = Default::default();
        Self {
            table,
            rest,
            rows_per_call,
            last_piece,
            is_done,
            ready,
            remote: None,
            resume_count: 0,
        }
    }

    /// The next row, or `None` at the end.
    ///
    /// No row is lost if the call is cancelled. After an error, calling again resumes the scan.
    pub async fn next(&mut self) -> Result<Option<Row>> {
        if self.ready.is_empty() && !self.is_done {
            self.fetch().await?;
        }
        Ok(self.ready.pop_front())
    }

    /// How often it lost its scanner in the middle of a region. It then goes on with a newer view.
    pub fn resume_count(&self) -> u64 {
        self.resume_count
    }

    /// All the remaining rows.
    pub async fn collect(mut self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        while let Some(row) = self.next().await? {
            rows.push(row);
        }
        Ok(rows)
    }

    /// The remaining rows as a stream, which ends after an error.
    pub fn into_stream(self) -> impl Stream<Item = Result<Row>> + Send {
        futures::stream::try_unfold(self, |mut scanner| async {
            Ok(scanner.next().await?.map(|row| (row, scanner)))
        })
    }

    /// Returns once there are rows, or there will be none.
    async fn fetch(&mut self) -> Result<()> {
        self.rest.validate()?;
        let table = self.table.clone();
        let mut retry = Retry::new(&table.cluster.options, Effect::None);
        while self.ready.is_empty() && !self.is_done {
            match self.step(retry.backoff.deadline).await {
                // A heartbeat buys time only while nothing fails, or a scanner that always fails
                // at its second call would be opened for ever.
                Ok(()) if self.remote.is_none() || retry.backoff.failure_count == 0 => {
                    retry = Retry::new(&table.cluster.options, Effect::None);
                }
                Ok(()) => {}
                Err(failure) => {
                    if let Some(remote) = self.remote.take() {
                        self.resume_count += u64::from(remote.id.is_some());
                        table.reroute(&remote.location, &failure);
                    }
                    Box::pin(table.recover(failure, &mut retry)).await?;
                }
            }
        }
        Ok(())
    }

    /// Takes in one reply, opening a scanner first if there is none.
    async fn step(&mut self, deadline: Instant) -> Result<(), Failure> {
        if self.remote.is_none() {
            self.remote = Some(self.open(deadline).await?);
        }
        let remote = self.remote.as_mut().expect("it was just opened");
        let reply = (&mut remote.reply).await?.into_scan()?;
        let (scanner, progress) = (remote.id.unwrap_or(reply.scanner), reply.progress);
        remote.id = (progress == ScanProgress::More).then_some(scanner);
        self.ready = if self.rest.batch.is_some() || self.rest.partial_rows {
            take_pieces(&mut self.rest, &mut self.last_piece, reply)
        } else {
            let mut rows = remote.stitch(reply)?;
            rows.truncate(self.rest.limit.map_or(usize::MAX, |limit| limit as usize));
            if let Some(last) = rows.last() {
                pass_rows(&mut self.rest, rows.len(), last);
            }
            rows.into()
        };
        self.is_done = match progress {
            _ if self.rest.limit == Some(0) => true,
            ScanProgress::ScanDone => true,
            ScanProgress::RegionDone => !pass_region(&mut self.rest, &remote.location.region.range),
            ScanProgress::More => {
                let (sequence, limit) = (Some(remote.next_sequence), self.rest.limit);
                let rows_max = self.rows_per_call;
                let call = ScanCall::Next { scanner, sequence, rows_max, limit, close: false };
                let deadline = time::now() + self.table.cluster.options.operation_timeout;
                remote.reply = remote.location.server.send(&Call::Scan(call), deadline);
                remote.next_sequence += 1;
                return Ok(());
            }
        };
        self.remote = None;
        Ok(())
    }

    async fn open(&self, deadline: Instant) -> Result<Remote, Failure> {
        let location = self.table.locate(first_target(&self.rest), deadline).await?;
        let call = Call::Scan(ScanCall::Open {
            region: location.name.clone(),
            scan: self.rest.clone(),
            rows_max: self.rows_per_call,
            bytes_max: Some(buggify::limit!("rows come in pieces", REPLY_BYTES_MAX, 1 << 10)),
            accepts_cuts: true,
            close: false,
        });
        let reply = location.server.send(&call, deadline);
        Ok(Remote { location, id: None, next_sequence: 0, reply, pieces: Vec::new() })
    }
}

impl fmt::Debug for Scanner {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Scanner").field(&self.table).field(&self.rest).finish()
    }
}

impl Remote {
    /// The rows that a reply completes. It may hold several pieces of one row.
    fn stitch(&mut self, reply: ScanReply) -> Result<Vec<Row>, Failure> {
        let ends_mid_row = may_end_mid_row(&reply);
        let mut rows = Vec::with_capacity(reply.rows.len());
        for piece in reply.rows {
            if self.pieces.first().is_some_and(|first| first.key() != piece.key()) {
                rows.extend(self.join_pieces());
            }
            self.pieces.push(piece);
        }
        if self.pieces.iter().map(|piece| piece.encoded().len()).sum::<usize>() > ROW_BYTES_MAX {
            let reason = format!("a row exceeds the limit of {ROW_BYTES_MAX} bytes");
            return Err(Refusal::InvalidArgument(reason).into());
        }
        if !ends_mid_row {
            rows.extend(self.join_pieces());
        }
        Ok(rows)
    }

    fn join_pieces(&mut self) -> Option<Row> {
        if self.pieces.len() <= 1 {
            return self.pieces.pop();
        }
        Some(std::mem::take(&mut self.pieces).iter().flat_map(Row::cells).collect())
    }
}

/// A heartbeat says nothing about the row before it.
fn may_end_mid_row(reply: &ScanReply) -> bool {
    reply.progress == ScanProgress::More && (reply.ends_mid_row || reply.rows.is_empty())
}

/// Takes `count` whole rows, which end with `last`, off what is left of a scan.
fn pass_rows(scan: &mut model::Scan, count: usize, last: &Row) {
    scan.start = Bound::Excluded(Bytes::copy_from_slice(last.key()));
    scan.limit = scan.limit.map(|limit| limit.saturating_sub(count as u32));
}

/// The pieces of a reply that are within the scan's limit and have not been delivered before.
fn take_pieces(rest: &mut model::Scan, last_piece: &mut Row, reply: ScanReply) -> VecDeque<Row> {
    let (ends_mid_row, mut pieces) = (may_end_mid_row(&reply), VecDeque::new());
    for mut piece in reply.rows {
        match last_piece.cells().last() {
            Some(last) if last.row == piece.key() => {
                piece.split_to(piece.cells().take_while(|cell| !cell.follows(&last)).count());
            }
            Some(_) => pass_rows(rest, 1, &std::mem::take(last_piece)),
            None => {}
        }
        if !piece.is_empty() && rest.limit != Some(0) {
            *last_piece = piece.clone();
            pieces.push_back(piece);
        }
    }
    match last_piece.key() {
        [] => {}
        key if ends_mid_row => rest.start = Bound::Included(Bytes::copy_from_slice(key)),
        _ => pass_rows(rest, 1, &std::mem::take(last_piece)),
    }
    pieces
}

/// Picks the region in which a scan begins.
fn first_target(scan: &model::Scan) -> Target<'_> {
    match &scan.start {
        start if scan.reversed => start.as_ref().map(|key| &key[..]),
        Bound::Included(key) | Bound::Excluded(key) => Bound::Included(key),
        Bound::Unbounded => Bound::Included(&[]),
    }
}

/// Moves a scan's start past a region. False if nothing of the scan lies beyond.
fn pass_region(scan: &mut model::Scan, region: &KeyRange) -> bool {
    let edge = if scan.reversed { &region.start } else { &region.end };
    let bound = if scan.reversed { Bound::Excluded } else { Bound::Included };
    scan.start = bound(edge.clone());
    !edge.is_empty() && scan.range().is_some()
}
