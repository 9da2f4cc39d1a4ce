//! Multi: many operations in one call.
//!
//! On the wire it is a list of groups, each for one region. A group is either independent actions,
//! which succeed or fail one by one, or the mutations of one atomic write. Older clients put an
//! atomic write's condition on the request, newer ones on the group.

mod client;
mod server;

use basaltdb_model::Result;

pub(crate) use self::client::{decode_response, encode_request};
pub(crate) use self::server::{Layout, decode_request};
use crate::{Operation, Outcome, RegionName};

/// Independent operations for one region. A region may have several batches in one call.
///
/// Operations that cannot be decoded are left out, and the [`Responder`](crate::Responder) reports
/// them by itself. So a batch may be empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RegionBatch<O = Operation> {
    pub region: RegionName,
    pub operations: Vec<O>,
}

/// A failure of the whole region, or one result for each of a batch's operations, in order.
pub type BatchResult = Result<Vec<Result<Outcome>>>;
