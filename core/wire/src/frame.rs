//! Frames. Requests and responses have the same layout:
//!
//! ```text
//! u32 length of the rest | varint length, header | varint length, body | cell block
//! ```
//!
//! The header gives the length of the cell block. A response with an exception has no body.

use basaltdb_model::Row;
use basaltdb_model::limits::{REQUEST_BYTES_MAX, ROW_BYTES_MAX};
use bytes::{Buf, BufMut, Bytes, BytesMut};
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt};

use crate::error::malformed;
use crate::message::{self, BlockLength, CallException, RequestHeader, ResponseHeader};
use crate::{Codec, ConnectionError, Malformed, Responder, Session, cell_codec};

/// The call id of a response that concerns the whole connection.
pub(crate) const CONNECTION_CALL_ID: u32 = u32::MAX;

const LENGTH_BYTES: usize = 4;
/// A server has many connections, so their buffers are smaller.
const REQUEST_BUFFER_BYTES: usize = 16 << 10;
const RESPONSE_BUFFER_BYTES: usize = 32 << 10;
/// Of a request that is skipped.
const HEADER_BYTES_MAX: usize = 64 << 10;
const READ_BYTES_MIN: usize = 4 << 10;

/// Cuts a stream into frames. Frames share its buffer, which is reused once they are dropped.
pub struct FrameReader<R> {
    input: R,
    buffer: BytesMut,
    buffer_bytes: usize,
    frame_bytes_max: usize,
    read_bytes: u64,
    /// What has yet to arrive of a frame that is being skipped. The buffer is empty until it has.
    unwanted_bytes: usize,
}

impl<R: AsyncRead + Unpin> FrameReader<R> {
    /// For a server, which has already taken the [`Preamble`](crate::Preamble) from `input`.
    pub fn for_requests(input: R) -> Self {
        Self {
            input,
            buffer: BytesMut::new(),
            buffer_bytes: REQUEST_BUFFER_BYTES,
            frame_bytes_max: REQUEST_BYTES_MAX,
            read_bytes: 0,
            unwanted_bytes: 0,
        }
    }

    /// For a client. A response may hold the largest row, and others before it.
    pub fn for_responses(input: R) -> Self {
        Self {
            buffer_bytes: RESPONSE_BUFFER_BYTES,
            frame_bytes_max: ROW_BYTES_MAX + REQUEST_BYTES_MAX,
            ..Self::for_requests(input)
        }
    }

    /// The next frame without its length, or `None` at the end of the stream. Cancel-safe.
    pub async fn next(&mut self) -> Result<Option<Bytes>, ConnectionError> {
        self.next_within(self.frame_bytes_max).await
    }

    pub(crate) async fn next_within(
        &mut self,
        limit: usize,
    ) -> Result<Option<Bytes>, ConnectionError> {
        loop {
            if let Some(frame) = self.buffered_within(limit)? {
                return Ok(Some(frame));
            }
            if !self.fill().await? {
                return Ok(None);
            }
        }
    }

    /// The next frame, if all of it has been read already.
    pub fn buffered(&mut self) -> Result<Option<Bytes>, ConnectionError> {
        self.buffered_within(self.frame_bytes_max)
    }

    fn buffered_within(&mut self, limit: usize) -> Result<Option<Bytes>, ConnectionError> {
        let Some(length) = self.length_within(limit)? else { return Ok(None) };
        if self.buffer.len() < LENGTH_BYTES + length {
            return Ok(None);
        }
        self.buffer.advance(LENGTH_BYTES);
        let frame = self.buffer.split_to(length).freeze();
        if length > self.buffer_bytes {
            // Leaves the grown buffer to the frame, so that the two are freed together.
            self.buffer = BytesMut::from(&self.buffer[..]);
        }
        Ok(Some(frame))
    }

    /// The length that the next frame claims, once that has been read.
    pub fn next_length(&self) -> Result<Option<usize>, ConnectionError> {
        self.length_within(self.frame_bytes_max)
    }

    fn length_within(&self, limit: usize) -> Result<Option<usize>, ConnectionError> {
        match self.announced_length() {
            Some(length) if length > limit => Err(ConnectionError::TooLarge { length, limit }),
            length => Ok(length),
        }
    }

    /// Whether nothing of a further frame has been read.
    pub fn is_between_frames(&self) -> bool {
        self.buffer.is_empty() && self.unwanted_bytes == 0
    }

    /// All that has ever been read.
    pub fn read_bytes(&self) -> u64 {
        self.read_bytes
    }

    /// How much of the next frame has yet to be read.
    pub fn missing_bytes(&self) -> usize {
        self.announced_length()
            .map_or(0, |it| (LENGTH_BYTES + it).saturating_sub(self.buffer.len()))
    }

    /// Drops the next request without holding it in memory, and gives the means to refuse it.
    /// `None` means that its header has yet to be read.
    pub fn skip_request(&mut self, session: Session) -> Result<Option<Responder>, ConnectionError> {
        let Some(length) = self.next_length()? else { return Ok(None) };
        let held = (self.buffer.len() - LENGTH_BYTES).min(length);
        let mut start = Bytes::copy_from_slice(&self.buffer[LENGTH_BYTES..][..held]);
        let header: RequestHeader = match take_delimited(&mut start) {
            Err(_) if held < length.min(HEADER_BYTES_MAX) => return Ok(None),
            header => message::decode(header?)?,
        };
        self.unwanted_bytes = LENGTH_BYTES + length;
        self.drop_unwanted();
        Ok(Some(Responder::for_refusal(header.call_id, session)))
    }

    fn drop_unwanted(&mut self) {
        let count = self.unwanted_bytes.min(self.buffer.len());
        self.buffer.advance(count);
        self.unwanted_bytes -= count;
    }

    fn announced_length(&self) -> Option<usize> {
        self.buffer.first_chunk().map(|length| u32::from_be_bytes(*length) as usize)
    }

    /// Reads once, after [`Self::buffered`] has run dry. False means that the stream has ended
    /// between two frames. Cancel-safe.
    pub async fn fill(&mut self) -> Result<bool, ConnectionError> {
        let held = self.buffer.len();
        if self.buffer.capacity() - held < READ_BYTES_MIN {
            // An announced length is only a claim: grow in proportion to what has arrived.
            let missing = self.announced_length().unwrap_or(0).saturating_sub(held);
            let room = (missing + READ_BYTES_MIN).min(3 * held);
            self.buffer
                .reserve(room.max(self.buffer_bytes.saturating_sub(held)).max(READ_BYTES_MIN));
        }
        match self.input.read_buf(&mut self.buffer).await? {
            0 if held == 0 => Ok(false),
            0 => Err(ConnectionError::Truncated),
            count => {
                self.read_bytes += count as u64;
                self.drop_unwanted();
                Ok(true)
            }
        }
    }

    #[cfg(test)]
    pub(crate) fn capacity(&self) -> usize {
        self.buffer.capacity()
    }
}

/// Takes a message with a varint length off the front of `frame`.
pub(crate) fn take_delimited(frame: &mut Bytes) -> Result<Bytes, Malformed> {
    match prost::decode_length_delimiter(&mut *frame) {
        Ok(length) if length <= frame.len() => Ok(frame.split_to(length)),
        _ => malformed("a header or body is longer than its frame"),
    }
}

/// Checks that what is left of a frame is the cell block that its header announced.
pub(crate) fn check_block(rest: &Bytes, announced: Option<BlockLength>) -> Result<(), Malformed> {
    match announced.map_or(0, |block| block.bytes as usize) {
        length if length == rest.len() => Ok(()),
        length => malformed(format!("a cell block of {length} bytes has {}", rest.len())),
    }
}

pub(crate) fn block_length(bytes: usize) -> Option<BlockLength> {
    (bytes > 0).then_some(BlockLength { bytes: bytes as u32 })
}

/// Appends all of a frame but its cell block, which the caller appends next.
pub(crate) fn put_head(
    header: &impl Message,
    body: Option<&impl Message>,
    block_bytes: usize,
    output: &mut impl BufMut,
) {
    let delimited = |length| prost::length_delimiter_len(length) + length;
    let (header_bytes, body_bytes) = (header.encoded_len(), body.map(Message::encoded_len));
    let length = delimited(header_bytes) + body_bytes.map_or(0, delimited) + block_bytes;
    output.put_u32(u32::try_from(length).expect("callers bound the size of a frame"));
    prost::encoding::encode_varint(header_bytes as u64, output);
    header.encode_raw(output);
    if let Some((body, body_bytes)) = body.zip(body_bytes) {
        prost::encoding::encode_varint(body_bytes as u64, output);
        body.encode_raw(output);
    }
}

pub(crate) fn put_response(
    call_id: u32,
    body: &impl Message,
    block: &[Row],
    output: &mut impl BufMut,
) {
    let block_bytes = block.iter().map(|row| row.encoded().len()).sum();
    let header = ResponseHeader { call_id, exception: None, block: block_length(block_bytes) };
    put_head(&header, Some(body), block_bytes, output);
    block.iter().for_each(|row| output.put_slice(row.encoded()));
}

pub(crate) fn put_response_in(
    codec: Codec,
    call_id: u32,
    body: &impl Message,
    block: &[Row],
    output: &mut impl BufMut,
) {
    if codec != Codec::Cell {
        return put_response(call_id, body, block, output);
    }
    let block = cell_codec::encode(block);
    let header = ResponseHeader { call_id, exception: None, block: block_length(block.len()) };
    put_head(&header, Some(body), block.len(), output);
    output.put_slice(&block);
}

pub(crate) fn put_exception(call_id: u32, exception: CallException, output: &mut impl BufMut) {
    let header = ResponseHeader { call_id, exception: Some(exception), block: None };
    put_head(&header, None::<&()>, 0, output);
}
