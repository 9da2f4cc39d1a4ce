//! What can be wrong with the bytes on a connection.

use std::io;

use basaltdb_model::Error;
use bytes::BufMut;

use crate::frame::{CONNECTION_CALL_ID, put_exception};
use crate::message::CallException;

/// A message that breaks the protocol.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("malformed message: {0}")]
pub struct Malformed(pub String);

pub(crate) fn malformed<T>(reason: impl Into<String>) -> Result<T, Malformed> {
    Err(Malformed(reason.into()))
}

pub(crate) fn invalid<T>(reason: impl Into<String>) -> Result<T, Error> {
    Err(Error::InvalidArgument(reason.into()))
}

pub(crate) fn unsupported<T>(feature: impl Into<String>) -> Result<T, Error> {
    Err(Error::Unsupported(feature.into()))
}

/// A peer's name for something, fit to be quoted in an error.
pub(crate) fn excerpt(name: &[u8]) -> basaltdb_model::Printable<'_> {
    basaltdb_model::Printable(&name[..name.len().min(200)])
}

impl From<Malformed> for Error {
    fn from(malformed: Malformed) -> Self {
        Self::InvalidArgument(malformed.to_string())
    }
}

/// In a reply, a value that the model refuses is no refusal by the server.
impl From<Error> for Malformed {
    fn from(error: Error) -> Self {
        Self(error.to_string())
    }
}

/// Why a connection cannot go on.
#[derive(Debug, thiserror::Error)]
pub enum ConnectionError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the connection was closed in the middle of a message")]
    Truncated,
    #[error("a message of {length} bytes exceeds the limit of {limit} bytes")]
    TooLarge { length: usize, limit: usize },
    #[error(transparent)]
    Malformed(#[from] Malformed),
    #[error("Basalt does not support {0}")]
    Unsupported(String),
    /// The server gave this reason for ending the connection.
    #[error("the server ended the connection: {0}")]
    Rejected(String),
}

impl ConnectionError {
    /// Appends the frame that tells a client why the server is about to close the connection.
    pub fn encode(&self, output: &mut impl BufMut) {
        let exception = CallException {
            class: "org.apache.hadoop.hbase.ipc.FatalConnectionException".into(),
            text: self.to_string().into(),
            is_final: Some(true),
            exact: None,
        };
        put_exception(CONNECTION_CALL_ID, exception, output);
    }
}
