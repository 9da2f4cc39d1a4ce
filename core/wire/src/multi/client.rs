//! The client's side of Multi.

use std::borrow::Borrow;

use basaltdb_model::{Error, Result, Row};
use bytes::{BufMut, Bytes};

use crate::call::RequestWriter;
use crate::error::malformed;
use crate::read::get_to_message;
use crate::rows::{decode_outcome, decode_row};
use crate::write::{NonceScope, encode_condition, encode_mutation};
use crate::{Malformed, Operation, Outcome, Payload, RegionBatch, RegionName, message};

fn is_atomic(operation: &impl Borrow<Operation>) -> bool {
    let write = operation.borrow().as_write();
    write.is_some_and(|write| write.condition.is_some() || write.mutations.len() != 1)
}

/// Each atomic write is a group by itself.
fn groups<O: Borrow<Operation>>(operations: &[O]) -> impl Iterator<Item = &[O]> {
    operations.chunk_by(|a, b| !is_atomic(a) && !is_atomic(b))
}

pub(crate) fn encode_request<O: Borrow<Operation>>(
    batches: &[RegionBatch<O>],
    request: RequestWriter<'_, impl BufMut>,
) {
    let operations = batches.iter().flat_map(|batch| &batch.operations);
    let writes = operations.filter_map(|operation| operation.borrow().as_write());
    let NonceScope { group, lowest_unanswered, issued_ms } =
        NonceScope::of(writes.clone().find_map(|write| write.nonce));
    let regions = batches.iter().flat_map(|batch| {
        groups(&batch.operations).map(|group| encode_group(&batch.region, group))
    });
    let body = message::MultiRequest {
        regions: regions.collect(),
        nonce_group: group,
        condition: None,
        lowest_unanswered,
        issued_ms,
    };
    request.put_with_cells("Multi", &body, writes);
}

fn encode_group(region: &RegionName, group: &[impl Borrow<Operation>]) -> message::RegionActions {
    let mut actions = Vec::with_capacity(group.len());
    let mut add = |get: Option<message::Get>, mutation: Option<message::Mutation>| {
        let (get, mutation) = (get.map(Box::new), mutation.map(Box::new));
        let index = Some(actions.len() as u32);
        actions.push(message::Action { index, mutation, get, coprocessor_call: None });
    };
    for operation in group {
        match operation.borrow() {
            Operation::Get(get) => add(Some(get_to_message(get, false)), None),
            Operation::Exists(get) => add(Some(get_to_message(get, true)), None),
            Operation::Write(write) => {
                for mutation in &write.mutations {
                    add(None, Some(encode_mutation(mutation, write.nonce)));
                }
            }
        }
    }
    message::RegionActions {
        region: region.into(),
        is_atomic: is_atomic(&group[0]).then_some(true),
        actions,
        condition: group[0].borrow().as_write().and_then(encode_condition).map(Box::new),
    }
}

impl Payload {
    /// The reply to [`Call::Multi`](crate::Call::Multi): a result for each operation, in order.
    pub fn into_outcomes<O: Borrow<Operation>>(
        self,
        batches: &[RegionBatch<O>],
    ) -> Result<Vec<Result<Outcome>>, Malformed> {
        decode_response(self, batches.iter().map(|batch| &batch.operations[..]))
    }
}

pub(crate) fn decode_response<'a, O: Borrow<Operation> + 'a>(
    Payload { body, mut block }: Payload,
    batches: impl Iterator<Item = &'a [O]>,
) -> Result<Vec<Result<Outcome>>, Malformed> {
    let mut replies = message::decode::<message::MultiResponse>(body)?.regions.into_iter();
    let mut outcomes = Vec::new();
    for group in batches.flat_map(groups) {
        let Some(reply) = replies.next() else { return malformed("a Multi reply lacks a region") };
        if let Some(exception) = reply.exception {
            outcomes.resize(outcomes.len() + group.len(), Err(Error::from(exception)));
        } else if is_atomic(&group[0]) {
            outcomes.push(decode_atomic(group[0].borrow(), reply, &mut block)?);
        } else {
            decode_independent(group, reply.results, &mut block, &mut outcomes)?;
        }
    }
    Ok(outcomes)
}

fn decode_atomic(
    operation: &Operation,
    reply: message::RegionResults,
    block: &mut Bytes,
) -> Result<Result<Outcome>, Malformed> {
    let mut cells = None;
    for result in reply.results {
        if result.exception.is_some() {
            return malformed("a part of an atomic write failed by itself");
        }
        let row = result.row.map(|row| decode_row(row, block)).transpose()?;
        cells = cells.filter(|cells: &Row| !cells.is_empty()).or(row);
    }
    decode_outcome(operation, cells, None, reply.applied).map(Ok)
}

/// Results come in any order, and the cell block follows theirs.
fn decode_independent(
    group: &[impl Borrow<Operation>],
    results: Vec<message::ActionResult>,
    block: &mut Bytes,
    outcomes: &mut Vec<Result<Outcome>>,
) -> Result<(), Malformed> {
    let mut slots = vec![None; group.len()];
    for message::ActionResult { index, row, exception } in results {
        let Some(slot @ None) = slots.get_mut(index as usize) else {
            return malformed("a Multi reply repeats or invents an action");
        };
        let exists = row.as_ref().and_then(|row| row.exists);
        let row = row.map(|row| decode_row(row, block)).transpose()?;
        *slot = Some(match exception {
            Some(exception) => Err(exception.into()),
            None => Ok(decode_outcome(group[index as usize].borrow(), row, exists, None)?),
        });
    }
    for slot in slots {
        let Some(outcome) = slot else { return malformed("a Multi reply lacks an action") };
        outcomes.push(outcome);
    }
    Ok(())
}
