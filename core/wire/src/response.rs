//! A server's answer, as a client reads it.

use basaltdb_model::Result;
use bytes::Bytes;

use crate::frame::{CONNECTION_CALL_ID, check_block, take_delimited};
use crate::{ConnectionError, Malformed, Operation, Outcome, message, multi, rows};

#[derive(Debug)]
pub struct Response {
    pub call_id: u32,
    /// An exception that does not prove that the call changed nothing is
    /// [`Error::OutcomeUnknown`](basaltdb_model::Error::OutcomeUnknown).
    pub result: Result<Payload>,
}

impl Response {
    pub fn decode(mut frame: Bytes) -> Result<Self, ConnectionError> {
        let header: message::ResponseHeader = message::decode(take_delimited(&mut frame)?)?;
        let result = match header.exception {
            Some(exception) if header.call_id == CONNECTION_CALL_ID => {
                return Err(ConnectionError::Rejected(exception.summary()));
            }
            Some(exception) => Err(exception.into()),
            None => {
                let body = take_delimited(&mut frame)?;
                check_block(&frame, header.block)?;
                Ok(Payload { body, block: frame })
            }
        };
        Ok(Self { call_id: header.call_id, result })
    }
}

/// A reply that is still encoded, since only the caller knows what it asked.
#[derive(Debug)]
pub struct Payload {
    pub(crate) body: Bytes,
    pub(crate) block: Bytes,
}

impl Payload {
    /// The reply to [`Call::Single`](crate::Call::Single).
    pub fn into_outcome(mut self, operation: &Operation) -> Result<Result<Outcome>, Malformed> {
        if operation.as_write().is_some_and(|write| write.mutations.len() != 1) {
            let mut outcomes = multi::decode_response(self, [&[operation][..]].into_iter())?;
            return Ok(outcomes.pop().expect("each operation has an outcome"));
        }
        let message::RowResponse { row, applied } = message::decode(self.body)?;
        let exists = row.as_ref().and_then(|row| row.exists);
        let row = row.map(|row| rows::decode_row(row, &mut self.block)).transpose()?;
        rows::decode_outcome(operation, row, exists, applied).map(Ok)
    }
}
