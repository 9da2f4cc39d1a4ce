//! Messages between nodes: `u32 length | sealed value`, little-endian. Length 0 is a keep-alive.

use std::io;

use basaltdb_model::codec;
use basaltdb_model::limits::REQUEST_BYTES_MAX;
use bytes::{Buf, BytesMut};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// Above the largest entry that a request can become.
pub(crate) const MESSAGE_BYTES_MAX: usize = 2 * REQUEST_BYTES_MAX;
/// For the first message of a connection, when we do not yet know who is speaking.
pub const GREETING_BYTES_MAX: usize = 64 << 10;
pub(crate) const KEEP_ALIVE: [u8; 4] = [0; 4];
const BUFFER_BYTES: usize = 64 << 10;

pub(crate) fn encode_into(message: &impl Serialize, output: &mut Vec<u8>) {
    let start = output.len();
    output.extend([0; 4]);
    codec::seal_into(message, output);
    let length = (output.len() - start - 4) as u32;
    output[start..start + 4].copy_from_slice(&length.to_le_bytes());
}

pub async fn send(
    stream: &mut (impl AsyncWrite + Unpin),
    message: &impl Serialize,
) -> io::Result<()> {
    let mut output = Vec::new();
    encode_into(message, &mut output);
    stream.write_all(&output).await?;
    stream.flush().await
}

/// Reads messages. Its buffer grows only as bytes arrive.
#[derive(Default)]
pub struct Receiver {
    buffer: BytesMut,
}

impl Receiver {
    pub async fn receive<T: DeserializeOwned>(
        &mut self,
        stream: &mut (impl AsyncRead + Unpin),
        bytes_max: usize,
    ) -> io::Result<T> {
        loop {
            if let Some(message) = self.take_buffered(bytes_max)? {
                return Ok(message);
            }
            self.fill(stream).await?;
        }
    }

    pub(crate) async fn fill(&mut self, stream: &mut (impl AsyncRead + Unpin)) -> io::Result<()> {
        if self.buffer.capacity() - self.buffer.len() < BUFFER_BYTES / 4 {
            self.buffer.reserve(BUFFER_BYTES);
        }
        match stream.read_buf(&mut self.buffer).await? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(()),
        }
    }

    pub(crate) fn buffered_bytes(&self) -> usize {
        self.buffer.len()
    }

    pub(crate) fn take_buffered<T: DeserializeOwned>(
        &mut self,
        bytes_max: usize,
    ) -> io::Result<Option<T>> {
        while self.buffer.starts_with(&KEEP_ALIVE) {
            self.buffer.advance(KEEP_ALIVE.len());
        }
        let Some((length, rest)) = self.buffer.split_first_chunk() else { return Ok(None) };
        let length = u32::from_le_bytes(*length) as usize;
        let invalid = |problem| {
            io::Error::new(
                io::ErrorKind::InvalidData,
                format!("a peer's message was refused: {problem}"),
            )
        };
        if length > bytes_max {
            return Err(invalid(format!("{length} bytes exceed the limit of {bytes_max}")));
        }
        let Some(sealed) = rest.get(..length) else { return Ok(None) };
        let message = codec::unseal(sealed).map_err(|error| invalid(error.to_string()))?;
        self.buffer.advance(4 + length);
        if length > 64 * BUFFER_BYTES {
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        Ok(Some(message))
    }
}
