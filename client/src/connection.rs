//! One connection, shared by any number of calls.
//!
//! A caller encodes its request straight into the outbox. If no other call is under way it also
//! writes it, which saves a task hop; otherwise the connection's task writes all that has piled up
//! in one go. That task also connects, hands out replies, and keeps one timer for all deadlines.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use basaltdb_model::Address;
use basaltdb_runtime::net::{self, WriteHalf};
use basaltdb_runtime::task::{self, Task};
use basaltdb_runtime::time::{self, Instant};
use basaltdb_wire::{
    Call, Codec, ConnectionError, FrameReader, Operation, Payload, Response, Session,
};
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use tokio::sync::oneshot;

use crate::error::Failure;
use crate::{ClientOptions, Refusal};

const CALLS_MAX: usize = 16 << 10;
/// Once the outbox holds this much, it takes no further request.
const OUTBOX_BYTES_MAX: usize = 64 << 20;
const OUTBOX_BYTES_KEPT: usize = 4 << 20;
/// Java reads call ids as signed numbers.
const CALL_ID_MASK: u32 = i32::MAX as u32;

pub type Request<'a> = Call<&'a Operation>;

/// What all the connections to one server share.
pub struct Endpoint {
    pub address: Address,
    pub options: Arc<ClientOptions>,
    /// When one of them last broke.
    pub failed_at: Mutex<Option<Instant>>,
}

/// The reply to a request that is on its way. Dropping it ignores the reply.
pub struct InFlight(oneshot::Receiver<Result<Payload, Failure>>);

impl Future for InFlight {
    type Output = Result<Payload, Failure>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let dropped = |_| Err(Failure::Lost("the connection was dropped".into()));
        Pin::new(&mut self.0).poll(context).map(|reply| reply.unwrap_or_else(dropped))
    }
}

pub struct Connection {
    state: Arc<Mutex<State>>,
    _task: Task,
}

impl Connection {
    /// Starts to connect, for the service of a first request. Others may follow at once.
    pub fn open(
        endpoint: Arc<Endpoint>,
        request: &Request<'_>,
        deadline: Instant,
    ) -> (Self, InFlight) {
        let mut outbox = Vec::new();
        let session = Session::new(request.service(), Codec::KeyValue);
        session.encode_opening(&endpoint.options.user, &mut outbox);
        let mut state = State {
            endpoint,
            link: Link::Connecting,
            outbox,
            written_bytes: 0,
            calls: BTreeMap::new(),
            next_call_id: 0,
            alarm: None,
            silent_since: None,
            task: Waker::noop().clone(),
        };
        let reply = state.enqueue(request, deadline).expect("the connection is not closed");
        let state = Arc::new(Mutex::new(state));
        (Self { _task: task::spawn(run(state.clone())), state }, reply)
    }

    /// Sends a request, unless the connection has closed.
    pub fn send(&self, request: &Request<'_>, deadline: Instant) -> Option<InFlight> {
        let mut state = self.state.lock();
        let is_alone = state.calls.is_empty() && state.outbox.is_empty();
        let reply = state.enqueue(request, deadline)?;
        if is_alone {
            match state.poll_write(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(Ok(())) => return Some(reply),
                Poll::Ready(Err(error)) => state.close(&error.into()),
                Poll::Pending => {}
            }
        }
        state.task.wake_by_ref();
        Some(reply)
    }

    /// Sends a request that may as well be lost. It does no I/O itself, so it suits a destructor.
    pub fn post(&self, request: &Request<'_>) {
        let mut state = self.state.lock();
        let deadline = time::now() + state.endpoint.options.attempt_timeout;
        state.enqueue(request, deadline);
        state.task.wake_by_ref();
    }

    pub fn is_closed(&self) -> bool {
        matches!(self.state.lock().link, Link::Closed)
    }
}

enum Link {
    /// Not one byte has left.
    Connecting,
    Open(WriteHalf),
    Closed,
}

struct PendingCall {
    deadline: Instant,
    reply: oneshot::Sender<Result<Payload, Failure>>,
}

struct State {
    endpoint: Arc<Endpoint>,
    link: Link,
    /// Emptied once all of it is written and flushed.
    outbox: Vec<u8>,
    written_bytes: usize,
    calls: BTreeMap<u32, PendingCall>,
    next_call_id: u32,
    /// No later than any call's deadline. Replies leave it be, so calls rarely touch the timer.
    alarm: Option<Instant>,
    /// Since when the server has owed a reply and sent nothing.
    silent_since: Option<Instant>,
    task: Waker,
}

impl State {
    fn enqueue(&mut self, request: &Request<'_>, deadline: Instant) -> Option<InFlight> {
        if matches!(self.link, Link::Closed) {
            return None;
        }
        let (reply, in_flight) = oneshot::channel();
        let now = time::now();
        let deadline = deadline.min(now + self.endpoint.options.attempt_timeout);
        if deadline <= now {
            _ = reply.send(Err(Failure::Unsent("the deadline has passed".into())));
        } else if self.calls.len() >= CALLS_MAX || self.outbox.len() >= OUTBOX_BYTES_MAX {
            let reason = format!("too many calls are waiting for {}", self.endpoint.address);
            _ = reply.send(Err(Refusal::Busy(reason).into()));
        } else {
            let call_id = self.next_call_id;
            self.next_call_id = (call_id + 1) & CALL_ID_MASK;
            request.encode(call_id, deadline - now, &mut self.outbox);
            self.calls.insert(call_id, PendingCall { deadline, reply });
            self.silent_since.get_or_insert(now);
            if self.alarm.is_none_or(|alarm| deadline < alarm) {
                self.alarm = Some(deadline);
                self.task.wake_by_ref();
            }
        }
        Some(InFlight(in_flight))
    }

    fn poll_write(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let Link::Open(writer) = &mut self.link else { return Poll::Pending };
        while self.written_bytes < self.outbox.len() {
            let unwritten = &self.outbox[self.written_bytes..];
            match ready!(Pin::new(&mut *writer).poll_write(context, unwritten))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.written_bytes += count,
            }
        }
        ready!(Pin::new(writer).poll_flush(context))?;
        self.written_bytes = 0;
        self.outbox.clear();
        self.outbox.shrink_to(OUTBOX_BYTES_KEPT);
        Poll::Ready(Ok(()))
    }

    /// Writes the outbox. Ready when the alarm is no longer `alarm`, or the connection has failed.
    fn poll_upkeep(
        &mut self,
        context: &mut Context<'_>,
        alarm: Option<Instant>,
    ) -> Poll<io::Result<()>> {
        self.task.clone_from(context.waker());
        if matches!(self.link, Link::Closed) {
            return Poll::Ready(Err(io::ErrorKind::NotConnected.into()));
        }
        if !self.outbox.is_empty() {
            _ = self.poll_write(context)?;
        }
        if self.alarm == alarm { Poll::Pending } else { Poll::Ready(Ok(())) }
    }

    /// Fails the calls whose time is up. An error condemns the connection.
    fn expire(&mut self) -> io::Result<()> {
        let now = time::now();
        let Endpoint { address, options, .. } = &*self.endpoint;
        let is_silent =
            self.silent_since.is_some_and(|since| since + options.attempt_timeout <= now);
        // A request in the outbox cannot be taken back, except by never connecting.
        let is_unsent = matches!(self.link, Link::Connecting)
            && self.calls.values().any(|call| call.deadline <= now);
        if is_silent || is_unsent {
            return Err(io::Error::new(io::ErrorKind::TimedOut, "no reply in time"));
        }
        for (_, call) in self.calls.extract_if(.., |_, call| call.deadline <= now) {
            _ = call.reply.send(Err(Failure::Lost(format!("{address}: no reply in time"))));
        }
        self.alarm = self.calls.values().map(|call| call.deadline).min();
        Ok(())
    }

    fn close(&mut self, error: &ConnectionError) {
        let address = &self.endpoint.address;
        let failure = match std::mem::replace(&mut self.link, Link::Closed) {
            Link::Connecting => Failure::Unsent(format!("cannot connect to {address}: {error}")),
            Link::Open(_) => Failure::Lost(format!("{address}: {error}")),
            Link::Closed => return,
        };
        tracing::debug!(%failure, "a connection closed");
        *self.endpoint.failed_at.lock() = Some(time::now());
        self.outbox = Vec::new();
        for call in std::mem::take(&mut self.calls).into_values() {
            _ = call.reply.send(Err(failure.clone()));
        }
    }
}

async fn run(state: Arc<Mutex<State>>) {
    let Err(error) = tokio::select! {
        biased;
        ended = connect_and_read(&state) => ended,
        ended = write_and_expire(&state) => ended,
    };
    state.lock().close(&error);
}

async fn connect_and_read(state: &Mutex<State>) -> Result<Infallible, ConnectionError> {
    let endpoint = state.lock().endpoint.clone();
    let connecting = net::connect(&endpoint.address.host, endpoint.address.port, None);
    let stream = time::timeout(endpoint.options.connect_timeout, connecting).await;
    let (reader, writer) = net::split(stream.map_err(io::Error::from)??);
    state.lock().link = Link::Open(writer);
    let mut frames = FrameReader::for_responses(reader);
    while frames.fill().await? {
        let mut state = state.lock();
        while let Some(frame) = frames.buffered()? {
            let Response { call_id, result } = Response::decode(frame)?;
            if let Some(call) = state.calls.remove(&call_id) {
                _ = call.reply.send(result.map_err(Failure::Server));
            }
        }
        state.silent_since = (!state.calls.is_empty()).then(time::now);
    }
    Err(io::Error::other("the server closed the connection").into())
}

async fn write_and_expire(state: &Mutex<State>) -> Result<Infallible, ConnectionError> {
    loop {
        let alarm = state.lock().alarm;
        let upkeep = poll_fn(|context| state.lock().poll_upkeep(context, alarm));
        let Some(alarm) = alarm else {
            upkeep.await?;
            continue;
        };
        match time::timeout_at(alarm, upkeep).await {
            Ok(result) => result?,
            Err(time::Elapsed) => state.lock().expire()?,
        }
    }
}
