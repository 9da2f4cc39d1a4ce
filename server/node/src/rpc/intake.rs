//! The reading end of a connection. A request that does not fit in the connection's own buffer is
//! read only once there is memory for it. If none comes free, it is refused and its bytes skipped.
//!
//! Requests that queue in the socket age unseen. So those behind one that waited inherit its wait:
//! were each given its own, the node would in the end read only what its client had given up on.

use std::io;

use basaltdb_model::Error;
use basaltdb_runtime::net::ReadHalf;
use basaltdb_runtime::probe;
use basaltdb_runtime::time::{self, Duration, Instant};
use basaltdb_wire::{ConnectionError, FrameReader, Responder, Service, Session};
use bytes::Bytes;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::budget::{Charge, Rank, WAIT_MAX, busy};
use super::door::Door;

/// A request is held as its frame and as what is decoded from it.
pub const REQUEST_WEIGHT: usize = 2;

pub enum Arrival {
    /// A small one has no charge yet.
    Request(Bytes, Option<Charge>),
    Refused(Responder, Error),
}

/// Where the next frame stands.
enum Stage<'a> {
    Unjudged,
    Waiting(BoxFuture<'a, Option<Charge>>, Instant),
    Admitted(Charge),
    Refused(Error),
}

pub struct Intake<'a> {
    frames: FrameReader<&'a mut ReadHalf>,
    door: &'a Door,
    session: Session,
    stage: Stage<'a>,
    /// For memory, since all that the client had sent was last read.
    waited: Duration,
}

impl<'a> Intake<'a> {
    pub fn new(frames: FrameReader<&'a mut ReadHalf>, door: &'a Door, session: Session) -> Self {
        Self { frames, door, session, stage: Stage::Unjudged, waited: Duration::ZERO }
    }

    /// What has arrived already.
    pub fn buffered(&mut self) -> Result<Option<Arrival>, ConnectionError> {
        if self.frames.is_between_frames() {
            self.waited = Duration::ZERO;
        }
        let Some(length) = self.frames.next_length()? else { return Ok(None) };
        if matches!(self.stage, Stage::Unjudged) && length > self.door.options.own_bytes {
            self.stage = self.judge(length);
        }
        Ok(match &self.stage {
            Stage::Waiting(..) => None,
            Stage::Refused(error) => {
                let Some(responder) = self.frames.skip_request(self.session)? else {
                    return Ok(None);
                };
                let refused = Arrival::Refused(responder, error.clone());
                self.stage = Stage::Unjudged;
                Some(refused)
            }
            Stage::Unjudged | Stage::Admitted(_) => self.frames.buffered()?.map(|frame| {
                match std::mem::replace(&mut self.stage, Stage::Unjudged) {
                    Stage::Admitted(charge) => Arrival::Request(frame, Some(charge)),
                    _ => Arrival::Request(frame, None),
                }
            }),
        })
    }

    fn judge(&self, length: usize) -> Stage<'a> {
        let Door { options, requests, .. } = self.door;
        if length > options.single_bytes_max {
            return Stage::Refused(Error::InvalidArgument(format!(
                "a request of {length} bytes exceeds the limit of {} bytes that the server's \
                 --memory sets",
                options.single_bytes_max
            )));
        }
        let rank = if self.session.service == Service::Client { Rank::Bulk } else { Rank::Urgent };
        let patience = WAIT_MAX.saturating_sub(self.waited);
        Stage::Waiting(
            requests.reserve(REQUEST_WEIGHT * length, rank, patience).boxed(),
            time::now(),
        )
    }

    /// A place in the line for memory must not be left unattended.
    pub fn is_waiting(&self) -> bool {
        matches!(self.stage, Stage::Waiting(..))
    }

    /// Waits for memory or for more bytes. False means that the stream has ended. Cancel-safe.
    pub async fn advance(&mut self) -> Result<bool, ConnectionError> {
        let Stage::Waiting(reserving, since) = &mut self.stage else {
            return self.frames.fill().await;
        };
        let charge = reserving.await;
        self.waited += time::now() - *since;
        self.stage = charge.map(Stage::Admitted).unwrap_or_else(|| {
            probe::reached!("request refused unread");
            Stage::Refused(busy())
        });
        Ok(true)
    }

    /// While shared memory waits for the client to send: how much it has sent, and has yet to.
    pub fn progress(&self) -> Option<(u64, usize)> {
        matches!(self.stage, Stage::Admitted(_))
            .then(|| (self.frames.read_bytes(), self.frames.missing_bytes()))
    }
}

/// Ends a connection without a word: any reason that could be given would stop its client retrying.
pub fn hang_up(reason: &str) -> ConnectionError {
    io::Error::other(reason).into()
}
