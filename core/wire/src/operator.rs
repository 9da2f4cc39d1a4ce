//! Basalt's own service, which HBase lacks. It has one method, whose request and reply are each one
//! value in [`basaltdb_model::codec`].

use basaltdb_model::health::OperatorCall;
use basaltdb_model::{Result, codec};
use bytes::{BufMut, Bytes};
use serde::de::DeserializeOwned;

use crate::call::RequestWriter;
use crate::{Malformed, Payload, message};

pub(crate) const METHOD: &str = "Operate";

pub(crate) fn encode(call: &OperatorCall, request: RequestWriter<'_, impl BufMut>) {
    request.put(METHOD, &message::Encoded { value: codec::encode(call).into() });
}

pub(crate) fn decode<T: DeserializeOwned>(body: Bytes) -> Result<T, Malformed> {
    let message::Encoded { value } = message::decode(body)?;
    codec::decode(&value).map_err(|error| Malformed(error.to_string()))
}

impl Payload {
    /// The reply to [`Call::Operator`](crate::Call::Operator).
    pub fn into_value<T: DeserializeOwned>(self) -> Result<T, Malformed> {
        decode(self.body)
    }
}
