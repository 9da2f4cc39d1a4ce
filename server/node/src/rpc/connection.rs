//! One client's connection: reads calls, runs them side by side, and writes replies as they come.
//!
//! A single-row call runs within the connection's own task, so a cached get never changes thread.
//! Calls go on running while a reply is being written: one of them may hold up a region's writes.

use std::io;
use std::sync::Arc;

use basaltdb_model::Result;
use basaltdb_runtime::net::{self, ReadHalf, Stream};
use basaltdb_runtime::time::{self, Duration};
use basaltdb_runtime::{buggify, task};
use basaltdb_wire::{
    Call, ConnectionError, FrameReader, Preamble, Reply, Responder, Session,
    encode_registry_greeting,
};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::AsyncWriteExt;

use super::Service;
use super::budget::{Charge, Rank, busy};
use super::door::rank_of;
use super::intake::{Arrival, Intake, REQUEST_WEIGHT, hang_up};
use super::output::Output;
use super::pace::Pace;
use crate::listen::OPENING_TIMEOUT;

/// At either of these limits the connection is not read, which pushes back on its client alone.
const CALLS_MAX: usize = 256;
const CALL_BYTES_MAX: usize = 4 << 20;
/// What a call under way takes besides its request.
const CALL_OVERHEAD_BYTES: usize = 2 << 10;
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn serve(
    stream: Stream,
    preamble: &[u8; Preamble::BYTES],
    service: Arc<Service>,
) -> io::Result<()> {
    let (mut reader, writer) = net::split(stream);
    let mut output = Output::new(writer, &service.door);
    let served = match Preamble::parse(preamble) {
        Ok(Preamble::Calls) => serve_calls(&mut reader, &mut output, &service).await,
        Ok(Preamble::Registry) => {
            encode_registry_greeting(&service.cluster_id(), &mut output.buffer);
            Ok(())
        }
        Err(error) => Err(error),
    };
    match &served {
        Ok(()) => {}
        Err(ConnectionError::Io(error)) => {
            return Err(io::Error::new(error.kind(), error.to_string()));
        }
        Err(ConnectionError::Truncated) => return Err(io::ErrorKind::UnexpectedEof.into()),
        Err(error) => error.encode(&mut output.buffer),
    }
    // Closing with input unread would reset the connection, and the client could lose the reason.
    let farewell = async {
        while output.unsent_bytes() > 0 {
            output.send_some().await?;
        }
        output.writer.shutdown().await?;
        tokio::io::copy(&mut reader, &mut tokio::io::sink()).await
    };
    drop(time::timeout(FAREWELL_TIMEOUT, farewell).await);
    served.map_err(io::Error::other)
}

async fn serve_calls(
    reader: &mut ReadHalf,
    output: &mut Output,
    service: &Arc<Service>,
) -> Result<(), ConnectionError> {
    let (door, mut frames) = (&service.door, FrameReader::for_requests(reader));
    let session = time::timeout(OPENING_TIMEOUT, Session::read(&mut frames))
        .await
        .map_err(io::Error::from)??;
    let seat = door.take_seat(session.service);
    let _seat = seat.ok_or_else(|| hang_up("there are as many as --memory allows"))?;
    let (mut intake, mut pace) =
        (Intake::new(frames, door, session), Pace::new(door, session.service));
    let (mut calls, mut load) = (FuturesUnordered::new(), Load::new(service));
    loop {
        let has_room = loop {
            // A request that has been granted memory is taken in any case, so as to give it back.
            let has_room = intake.progress().is_some()
                || output.has_room() && calls.len() < CALLS_MAX && load.has_room();
            let Some(arrival) = (if has_room { intake.buffered()? } else { None }) else {
                break has_room;
            };
            pace.note_call();
            let (frame, charge) = match arrival {
                Arrival::Request(frame, charge) => (frame, charge),
                Arrival::Refused(responder, error) => {
                    responder.turn_away(&error, &mut output.buffer);
                    continue;
                }
            };
            let (bytes, (responder, call)) = (frame.len(), session.decode_call(frame)?);
            let rank = call.as_ref().map_or(Rank::Urgent, rank_of);
            let Some(ticket) = load.admit(bytes, charge, rank) else {
                responder.turn_away(&busy(), &mut output.buffer);
                continue;
            };
            let is_alone = calls.is_empty() && output.unsent_bytes() == 0;
            calls.push(run(service, responder, call, ticket, is_alone));
        };
        pace.watch([intake.progress(), output.progress()]);
        let may_advance = has_room || intake.is_waiting();
        tokio::select! {
            biased;
            Some((responder, (reply, charge), ticket)) = calls.next() => {
                output.push(responder, reply, charge, ticket.rank);
                load.release(ticket);
            }
            sent = output.send_some(), if output.unsent_bytes() > 0 => sent?,
            is_open = intake.advance(), if may_advance => {
                if !is_open? {
                    return Ok(());
                }
            }
            () = pace.due() => pace.judge(calls.is_empty()).map_err(hang_up)?,
        }
    }
}

async fn run(
    service: &Arc<Service>,
    responder: Responder,
    call: Result<Call>,
    ticket: Ticket,
    is_alone: bool,
) -> (Responder, (Result<Reply>, Option<Charge>), Ticket) {
    let (timeout, own) = (responder.timeout(), service.door.options.own_bytes);
    let answer = match call {
        // Other cores can take these, so one connection is not held to one core.
        Ok(call @ (Call::Multi(_) | Call::Scan(_))) => {
            let (service, own) = (service.clone(), if is_alone { own } else { 0 });
            task::spawn(async move { service.answer_in_time(call, timeout, own).await }).await
        }
        Ok(call) => service.answer_in_time(call, timeout, own).await,
        Err(error) => (Err(error), None),
    };
    buggify::dawdle!("reply is sent late");
    (responder, answer, ticket)
}

/// The requests of the calls under way.
struct Load {
    frame_bytes: usize,
    /// The memory of those that came without a charge, and what covers it.
    small_bytes: usize,
    charge: Charge,
}

struct Ticket {
    rank: Rank,
    frame_bytes: usize,
    small_bytes: usize,
    _charge: Option<Charge>,
}

impl Load {
    fn new(Service { door, .. }: &Service) -> Self {
        // A connection can always have a small call under way, whatever the others hold.
        let own = REQUEST_WEIGHT * door.options.own_bytes + 2 * CALL_OVERHEAD_BYTES;
        let charge = Charge::new(&door.requests, own);
        Self { frame_bytes: 0, small_bytes: 0, charge }
    }

    fn has_room(&self) -> bool {
        self.frame_bytes < CALL_BYTES_MAX
    }

    fn admit(&mut self, frame_bytes: usize, charge: Option<Charge>, rank: Rank) -> Option<Ticket> {
        let weight = REQUEST_WEIGHT * frame_bytes + CALL_OVERHEAD_BYTES;
        let small_bytes = if charge.is_some() { 0 } else { weight };
        if rank != Rank::Urgent && buggify::sometimes!("call is turned away")
            || !self.charge.try_cover(self.small_bytes + small_bytes, rank)
        {
            return None;
        }
        self.frame_bytes += frame_bytes;
        self.small_bytes += small_bytes;
        Some(Ticket { rank, frame_bytes, small_bytes, _charge: charge })
    }

    fn release(&mut self, ticket: Ticket) {
        self.frame_bytes -= ticket.frame_bytes;
        self.small_bytes -= ticket.small_bytes;
        self.charge.cover(self.small_bytes);
    }
}
