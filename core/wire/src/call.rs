//! What a client asks for.

use std::borrow::Borrow;
use std::time::Duration;

use basaltdb_model::health::OperatorCall;
use basaltdb_model::{Get, Result, Row, RowWrite, WriteOutcome};
use bytes::{BufMut, Bytes};
use prost::Message;

use crate::frame::{block_length, check_block, put_head, take_delimited};
use crate::reply::Form;
use crate::{
    AdminCall, Codec, Malformed, MasterCall, RegionBatch, RegionName, RegistryCall, Responder,
    ScanCall, Service, Session, cell_codec, message, multi, operator, read, refusal, scan, write,
};

/// A read or write of one row.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Operation {
    Get(Get),
    /// Asks only whether the get would return any cell.
    Exists(Get),
    Write(RowWrite),
}

impl Operation {
    pub fn row(&self) -> &[u8] {
        match self {
            Self::Get(get) | Self::Exists(get) => &get.row,
            Self::Write(write) => write.row(),
        }
    }

    pub fn as_write(&self) -> Option<&RowWrite> {
        match self {
            Self::Get(_) | Self::Exists(_) => None,
            Self::Write(write) => Some(write),
        }
    }
}

/// The answer to an [`Operation`]: to a get, to a test of existence, to a write.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Outcome {
    Row(Row),
    Exists(bool),
    Written(WriteOutcome),
}

impl Outcome {
    /// The cells that were read, or that increments and appends wrote.
    pub fn into_row(self) -> Row {
        match self {
            Self::Row(cells) | Self::Written(WriteOutcome { cells, .. }) => cells,
            Self::Exists(_) => Row::default(),
        }
    }

    /// Whether the row was found, or the write was applied.
    pub fn is_positive(&self) -> bool {
        match self {
            Self::Row(row) => !row.is_empty(),
            Self::Exists(exists) => *exists,
            Self::Written(written) => written.applied,
        }
    }
}

/// A request. A client that may have to send it again lends its operations: `O = &Operation`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Call<O = Operation> {
    /// Get or Mutate. Answered by [`Reply::Single`](crate::Reply::Single).
    Single {
        region: RegionName,
        operation: O,
    },
    /// Answered by [`Reply::Multi`](crate::Reply::Multi). The nonces of one call may differ only in
    /// their numbers.
    Multi(Vec<RegionBatch<O>>),
    /// Answered by [`Reply::Scan`](crate::Reply::Scan).
    Scan(ScanCall),
    Master(MasterCall),
    Admin(AdminCall),
    Registry(RegistryCall),
    /// Answered by [`Reply::Value`](crate::Reply::Value).
    Operator(OperatorCall),
}

impl<O: Borrow<Operation>> Call<O> {
    pub fn service(&self) -> Service {
        match self {
            Self::Single { .. } | Self::Multi(_) | Self::Scan(_) => Service::Client,
            Self::Master(_) => Service::Master,
            Self::Admin(_) => Service::Admin,
            Self::Registry(_) => Service::Registry,
            Self::Operator(_) => Service::Operator,
        }
    }

    /// Appends the request's frame, for a session with [`Codec::KeyValue`](crate::Codec). Its rows
    /// and families must be within the model's limits. `timeout` is how long the client will wait.
    pub fn encode(&self, call_id: u32, timeout: Duration, output: &mut impl BufMut) {
        // Java reads the timeout as a signed number, and zero as none.
        let timeout_ms = timeout.as_millis().clamp(1, i32::MAX as u128) as u32;
        let request = RequestWriter { call_id, timeout_ms, output };
        match self {
            Self::Single { region, operation } => match operation.borrow() {
                Operation::Get(get) => read::encode_get(region, get, false, request),
                Operation::Exists(get) => read::encode_get(region, get, true, request),
                Operation::Write(write) if write.mutations.len() == 1 => {
                    write::encode_mutate(region, write, request);
                }
                atomic => {
                    let batch = RegionBatch { region: region.clone(), operations: vec![atomic] };
                    multi::encode_request(&[batch], request);
                }
            },
            Self::Multi(batches) => multi::encode_request(batches, request),
            Self::Scan(call) => request.put("Scan", &call.to_message()),
            Self::Master(call) => call.encode(request),
            Self::Admin(call) => call.encode(request),
            Self::Registry(call) => request.put(call.method(), &()),
            Self::Operator(call) => operator::encode(call, request),
        }
    }
}

/// Where a request goes, with the parts of its header that do not depend on its method.
pub(crate) struct RequestWriter<'a, B> {
    call_id: u32,
    timeout_ms: u32,
    output: &'a mut B,
}

impl<B: BufMut> RequestWriter<'_, B> {
    pub fn put(self, method: &'static str, body: &impl Message) {
        self.put_with_cells(method, body, std::iter::empty());
    }

    /// Also appends the cells of `writes` as the cell block.
    pub fn put_with_cells<'w>(
        self,
        method: &'static str,
        body: &impl Message,
        writes: impl Iterator<Item = &'w RowWrite> + Clone,
    ) {
        let cells = writes.flat_map(|write| &write.mutations).flat_map(write::cells);
        let block_bytes = cells.clone().map(|cell| cell.encoded_length()).sum();
        let header = message::RequestHeader {
            call_id: self.call_id,
            method: method.into(),
            has_body: true,
            block: block_length(block_bytes),
            timeout_ms: Some(self.timeout_ms),
        };
        put_head(&header, Some(body), block_bytes, self.output);
        cells.for_each(|cell| cell.encode(self.output));
    }
}

impl Session {
    /// Decodes a request. If only the inner result fails, answer with that error and carry on.
    pub fn decode_call(self, mut frame: Bytes) -> Result<(Responder, Result<Call>), Malformed> {
        let header: message::RequestHeader = message::decode(take_delimited(&mut frame)?)?;
        let body = if header.has_body { take_delimited(&mut frame)? } else { Bytes::new() };
        check_block(&frame, header.block)?;
        if self.codec == Codec::Cell {
            frame = cell_codec::to_key_values(&frame)?;
        }
        let (call, form) = match self.dispatch(&header.method, body, frame) {
            Ok((call, form)) => (Ok(call), form),
            Err(error) => (Err(error), Form::Plain),
        };
        let timeout_ms = header.timeout_ms.filter(|&timeout_ms| timeout_ms > 0);
        let Self { codec, predates_1_4, .. } = self;
        let codec = if predates_1_4 && header.method == "Get" { Codec::Inline } else { codec };
        Ok((Responder { call_id: header.call_id, codec, predates_1_4, timeout_ms, form }, call))
    }

    fn dispatch(self, method: &[u8], body: Bytes, block: Bytes) -> Result<(Call, Form)> {
        let call = match (self.service, method) {
            (Service::Client, b"Get") => return read::decode_get(message::decode(body)?),
            (Service::Client, b"Mutate") => {
                return write::decode_mutate(message::decode(body)?, block);
            }
            (Service::Client, b"Multi") => {
                return multi::decode_request(message::decode(body)?, block);
            }
            (Service::Client, b"Scan") => return scan::decode_request(message::decode(body)?),
            (Service::Client, _) => None,
            (Service::Master, _) => {
                MasterCall::decode(method, body.clone(), self.is_legacy)?.map(Call::Master)
            }
            (Service::Admin, _) => AdminCall::decode(method, body.clone())?.map(Call::Admin),
            (Service::Registry, _) => RegistryCall::from_method(method).map(Call::Registry),
            (Service::Operator, _) if method == operator::METHOD.as_bytes() => {
                Some(Call::Operator(operator::decode(body.clone())?))
            }
            (Service::Operator, _) => None,
        };
        Ok((call.ok_or_else(|| refusal::of(self.service, method, body))?, Form::Plain))
    }
}
