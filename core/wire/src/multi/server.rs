//! The server's side of Multi.

use basaltdb_model::{Error, Result, Row};
use bytes::Bytes;

use crate::error::{invalid, unsupported};
use crate::read::get_from_message;
use crate::reply::Form;
use crate::rows::encode_outcome;
use crate::write::{NonceScope, Received, decode_write};
use crate::{BatchResult, Call, Codec, Operation, Outcome, RegionBatch, message};

/// The shape of a request, which its reply must mirror.
#[derive(Debug)]
pub(crate) struct Layout {
    groups: Vec<Group>,
}

#[derive(Debug)]
enum Group {
    Independent(Vec<Slot>),
    Atomic { slot: Slot, action_count: u32, condition: ConditionHome },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ConditionHome {
    Nowhere,
    Request,
    Group,
}

/// The place of one operation in the reply.
#[derive(Debug)]
struct Slot {
    index: u32,
    wants_cells: bool,
    /// Why the operation is not in its batch.
    refusal: Option<Box<Error>>,
}

impl Slot {
    fn new(
        index: u32,
        wants_cells: bool,
        decoded: Result<Operation>,
        to: &mut RegionBatch,
    ) -> Self {
        let refusal = decoded.map(|operation| to.operations.push(operation)).err().map(Box::new);
        Self { index, wants_cells, refusal }
    }

    fn fill(&mut self, results: &mut impl Iterator<Item = Result<Outcome>>) -> Result<Outcome> {
        match self.refusal.take() {
            Some(refusal) => Err(*refusal),
            None => results.next().expect("each operation has a result"),
        }
    }
}

pub(crate) fn decode_request(
    request: message::MultiRequest,
    mut block: Bytes,
) -> Result<(Call, Form)> {
    let message::MultiRequest { nonce_group: group, lowest_unanswered, issued_ms, .. } = request;
    let scope = NonceScope { group, lowest_unanswered, issued_ms };
    let mut request_condition = request.condition;
    if request_condition.is_some() && request.regions.len() != 1 {
        return invalid("a conditional Multi must be for one region");
    }
    let (mut batches, mut groups) = (Vec::new(), Vec::new());
    for message::RegionActions { region, is_atomic, actions, condition } in request.regions {
        let mut batch = RegionBatch { region: region.into(), operations: Vec::new() };
        let (condition, home) = match (request_condition.take(), condition) {
            (None, None) => (None, ConditionHome::Nowhere),
            (Some(condition), None) => (Some(*condition), ConditionHome::Request),
            (None, Some(condition)) => (Some(*condition), ConditionHome::Group),
            (Some(_), Some(_)) => return invalid("a write cannot have two conditions"),
        };
        groups.push(if condition.is_some() || (is_atomic == Some(true) && !actions.is_empty()) {
            let action_count = actions.len() as u32;
            let (wants_cells, write) = decode_atomic(actions, condition, scope, &mut block)?;
            let slot = Slot::new(0, wants_cells, write, &mut batch);
            Group::Atomic { slot, action_count, condition: home }
        } else {
            Group::Independent(decode_independent(actions, scope, &mut block, &mut batch)?)
        });
        batches.push(batch);
    }
    Ok((Call::Multi(batches), Form::Multi(Layout { groups })))
}

fn decode_atomic(
    actions: Vec<message::Action>,
    condition: Option<message::Condition>,
    scope: NonceScope,
    block: &mut Bytes,
) -> Result<(bool, Result<Operation>)> {
    let action_count = actions.len();
    let mutations = actions.into_iter().filter_map(|action| action.mutation);
    let mutations: Vec<_> =
        mutations.map(|mutation| Received::take(*mutation, block)).collect::<Result<_, _>>()?;
    if mutations.len() != action_count {
        return Ok((false, invalid("an atomic write can hold only mutations")));
    }
    let wants_cells = mutations.iter().any(Received::wants_cells);
    Ok((wants_cells, decode_write(mutations, condition, scope).map(Operation::Write)))
}

fn decode_independent(
    actions: Vec<message::Action>,
    scope: NonceScope,
    block: &mut Bytes,
    batch: &mut RegionBatch,
) -> Result<Vec<Slot>> {
    let mut slots = Vec::new();
    for (position, action) in (0..).zip(actions) {
        let (wants_cells, decoded) = match (action.mutation, action.get, action.coprocessor_call) {
            (Some(mutation), None, None) => {
                let mutation = Received::take(*mutation, block)?;
                (
                    mutation.wants_cells(),
                    decode_write([mutation], None, scope).map(Operation::Write),
                )
            }
            (None, Some(get), None) => (true, get_from_message(*get)),
            (None, None, Some(_)) => (false, unsupported("coprocessor calls")),
            _ => return invalid("an action must be either a get or a mutation"),
        };
        slots.push(Slot::new(action.index.unwrap_or(position), wants_cells, decoded, batch));
    }
    Ok(slots)
}

impl Layout {
    /// The reply's body, and the rows of its cell block.
    pub fn encode_response(
        self,
        results: Vec<BatchResult>,
        codec: Codec,
    ) -> (message::MultiResponse, Vec<Row>) {
        assert_eq!(results.len(), self.groups.len(), "each batch has a result");
        let mut block = Block { codec, rows: Vec::new() };
        let replies = self.groups.into_iter().zip(results).map(|(group, results)| {
            let reply = results.and_then(|results| group.encode(results, &mut block));
            reply.unwrap_or_else(|error| message::RegionResults {
                exception: Some((&error).into()),
                ..Default::default()
            })
        });
        let regions: Vec<_> = replies.collect();
        let applied = regions.iter().filter_map(|region| region.applied).max();
        (message::MultiResponse { regions, applied }, block.rows)
    }
}

struct Block {
    codec: Codec,
    rows: Vec<Row>,
}

impl Block {
    fn add(&mut self, outcome: Outcome, slot: &Slot) -> message::Row {
        let (row, cells) = encode_outcome(outcome, slot.wants_cells, self.codec);
        self.rows.extend(cells);
        row
    }
}

impl Group {
    fn encode(
        self,
        results: Vec<Result<Outcome>>,
        block: &mut Block,
    ) -> Result<message::RegionResults> {
        let results = &mut results.into_iter();
        match self {
            // `applied` stays unset: it would make Java ignore the exceptions of single actions.
            Self::Independent(slots) => {
                let entries = slots.into_iter().map(|mut slot| {
                    let (row, exception) = match slot.fill(results) {
                        Ok(outcome) => (Some(block.add(outcome, &slot)), None),
                        Err(error) => (None, Some((&error).into())),
                    };
                    message::ActionResult { index: slot.index, row, exception }
                });
                Ok(message::RegionResults { results: entries.collect(), ..Default::default() })
            }
            Self::Atomic { mut slot, action_count, condition } => {
                let outcome = slot.fill(results)?;
                let applied = matches!(&outcome, Outcome::Written(written) if written.applied);
                // Clients that put the condition on the request fail on any row in an entry.
                let has_rows = condition != ConditionHome::Request;
                let mut first = has_rows.then(|| block.add(outcome, &slot));
                let entries = (0..action_count).map(|index| message::ActionResult {
                    index,
                    row: has_rows.then(|| first.take().unwrap_or_default()),
                    exception: None,
                });
                let (results, applied) = (entries.collect(), Some(applied));
                Ok(message::RegionResults { results, exception: None, applied })
            }
        }
    }
}
