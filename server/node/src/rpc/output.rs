//! The writing end of a connection: replies that its client has yet to read.

use std::io;

use basaltdb_model::Result;
use basaltdb_runtime::net::WriteHalf;
use basaltdb_runtime::{buggify, probe};
use basaltdb_wire::{Outcome, Reply, Responder};
use tokio::io::AsyncWriteExt;

use super::budget::{Charge, Rank, busy};
use super::door::Door;

const UNSENT_BYTES_MAX: usize = 1 << 20;
/// Up to this size, a buffer is kept when it is empty.
const KEPT_BUFFER_BYTES: usize = 16 << 10;

pub struct Output {
    pub writer: WriteHalf,
    pub buffer: Vec<u8>,
    /// The start of `buffer` that has been sent.
    sent: usize,
    sent_total: u64,
    charge: Charge,
}

impl Output {
    pub fn new(writer: WriteHalf, door: &Door) -> Self {
        let charge = Charge::new(&door.replies, door.options.own_bytes);
        Self { writer, buffer: Vec::new(), sent: 0, sent_total: 0, charge }
    }

    pub fn unsent_bytes(&self) -> usize {
        self.buffer.len() - self.sent
    }

    /// Whether the connection may begin more calls.
    pub fn has_room(&mut self) -> bool {
        let unsent = self.unsent_bytes();
        let bytes_max = buggify::limit!("no room for unsent replies", UNSENT_BYTES_MAX, 1);
        unsent == 0
            || unsent < bytes_max
                && !self.charge.has_lane()
                && self.charge.try_cover(self.buffer.len() + 1, Rank::Urgent)
    }

    /// `charge` is what the reply was read under. A get of a small row has none, so it is here that
    /// those of a client which does not read are refused.
    pub fn push(
        &mut self,
        responder: Responder,
        mut reply: Result<Reply>,
        charge: Option<Charge>,
        rank: Rank,
    ) {
        if let Some(charge) = charge {
            self.charge.succeed(charge);
        } else if let Ok(Reply::Single(Outcome::Row(row))) = &reply
            && !self.charge.try_cover(self.buffer.len() + row.encoded().len(), rank)
            // The pool may never have room for it: a read is metered only now and then.
            && !self.charge.try_lane()
        {
            probe::reached!("row dropped for lack of memory");
            reply = Err(busy());
        }
        responder.encode(reply, &mut self.buffer);
        self.charge.cover(self.buffer.len());
    }

    /// Cancel-safe.
    pub async fn send_some(&mut self) -> io::Result<()> {
        let count = match self.writer.write(&self.buffer[self.sent..]).await? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => count,
        };
        self.sent += count;
        self.sent_total += count as u64;
        if self.sent >= self.unsent_bytes() {
            self.buffer.drain(..std::mem::take(&mut self.sent));
            if self.buffer.capacity() > KEPT_BUFFER_BYTES.max(4 * self.buffer.len()) {
                self.buffer = self.buffer.clone();
            }
            self.charge.cover(self.buffer.len());
        }
        self.writer.flush().await
    }

    /// While shared memory waits for the client to read: how much it has read, and has yet to.
    pub fn progress(&self) -> Option<(u64, usize)> {
        self.charge.is_shared().then(|| (self.sent_total, self.unsent_bytes()))
    }
}
