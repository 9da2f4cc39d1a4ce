//! One client's connection: reads calls, runs them side by side, and writes replies as they come.
//!
//! A single-row call runs within the connection's own task, so a cached get never changes thread.
//! Calls go on running while a reply is being written: one of them may hold up a region's writes.

use std::io;
use std::sync::Arc;

use basaltdb_runtime::net::{self, ReadHalf, Stream, WriteHalf};
use basaltdb_runtime::time::{self, Duration};
use basaltdb_runtime::{buggify, task};
use basaltdb_wire::{
    Call, ConnectionError, FrameReader, Preamble, Session, encode_registry_greeting,
};
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::io::AsyncWriteExt;

use super::Service;
use crate::listen::OPENING_TIMEOUT;

/// At any of these limits the connection is not read, which pushes back on its client alone.
const CALLS_MAX: usize = 256;
const CALL_BYTES_MAX: usize = 4 << 20;
const UNSENT_BYTES_MAX: usize = 1 << 20;
/// A reply buffer that has grown past this is freed once it is empty.
const KEPT_BUFFER_BYTES: usize = 64 << 10;
const FAREWELL_TIMEOUT: Duration = Duration::from_secs(1);

pub async fn serve(
    stream: Stream,
    preamble: &[u8; Preamble::BYTES],
    service: Arc<Service>,
) -> io::Result<()> {
    let (mut reader, writer) = net::split(stream);
    let mut output = Output { writer, buffer: Vec::new(), sent: 0 };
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
        Err(ConnectionError::Io(error)) => return Err(error.kind().into()),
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
    let mut frames = FrameReader::for_requests(reader);
    let session = time::timeout(OPENING_TIMEOUT, Session::read(&mut frames))
        .await
        .map_err(io::Error::from)??;
    let (mut calls, mut call_bytes) = (FuturesUnordered::new(), 0);
    loop {
        let mut has_room = output.unsent_bytes()
            < buggify::limit!("no room for unsent replies", UNSENT_BYTES_MAX, 1);
        while has_room {
            has_room = calls.len() < CALLS_MAX && call_bytes < CALL_BYTES_MAX;
            let Some(frame) = (if has_room { frames.buffered()? } else { None }) else { break };
            let bytes = frame.len();
            call_bytes += bytes;
            let (responder, call) = session.decode_call(frame)?;
            let timeout = responder.timeout();
            calls.push(async move {
                let reply = match call {
                    // Other cores can take these, so one connection is not held to one core.
                    Ok(call @ (Call::Multi(_) | Call::Scan(_))) => {
                        let service = service.clone();
                        task::spawn(async move { service.answer(call, timeout).await }).await
                    }
                    Ok(call) => service.answer(call, timeout).await,
                    Err(error) => Err(error),
                };
                buggify::dawdle!("reply is sent late");
                (responder, reply, bytes)
            });
        }
        tokio::select! {
            biased;
            Some((responder, reply, bytes)) = calls.next() => {
                call_bytes -= bytes;
                responder.encode(reply, &mut output.buffer);
            }
            sent = output.send_some(), if output.unsent_bytes() > 0 => sent?,
            is_open = frames.fill(), if has_room => {
                if !is_open? {
                    return Ok(());
                }
            }
        }
    }
}

struct Output {
    writer: WriteHalf,
    buffer: Vec<u8>,
    sent: usize,
}

impl Output {
    fn unsent_bytes(&self) -> usize {
        self.buffer.len() - self.sent
    }

    /// Cancel-safe.
    async fn send_some(&mut self) -> io::Result<()> {
        match self.writer.write(&self.buffer[self.sent..]).await? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => self.sent += count,
        }
        if self.sent >= self.unsent_bytes() {
            self.buffer.drain(..std::mem::take(&mut self.sent));
        }
        if self.buffer.is_empty() && self.buffer.capacity() > KEPT_BUFFER_BYTES {
            self.buffer = Vec::new();
        }
        self.writer.flush().await
    }
}
