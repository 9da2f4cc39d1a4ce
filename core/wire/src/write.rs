//! Mutations, with their conditions and nonces.

use basaltdb_model::{
    Cell, CellKind, Condition, Edit, Mutation, MutationKind, Nonce, Result, Row, RowWrite,
    SERVER_TIME,
};
use bytes::{BufMut, Bytes};

use crate::call::RequestWriter;
use crate::error::{invalid, malformed, unsupported};
use crate::filter::{
    decode_comparator, decode_comparison, decode_filter, encode_comparator, encode_comparison,
    encode_filter,
};
use crate::read::{attribute, decode_time_range, encode_time_range, refuse_attributes};
use crate::reply::Form;
use crate::{Call, Malformed, Operation, RegionName, message};

const TTL_ATTRIBUTE: &str = "_ttl";
const WANTS_CELLS_ATTRIBUTE: &str = "_rr_";
/// A cell without tags may still end in their length, zero.
const TAGS_LENGTH_BYTES: usize = 2;

// Each is in the order of its codes on the wire.
const KINDS: [MutationKind; 4] =
    [MutationKind::Append, MutationKind::Increment, MutationKind::Put, MutationKind::Delete];
const MARKERS: [CellKind; 4] = [
    CellKind::DeleteVersion,
    CellKind::DeleteColumn,
    CellKind::DeleteFamily,
    CellKind::DeleteFamilyVersion,
];

pub(crate) fn to_code<T: PartialEq>(table: &[T], value: T) -> i32 {
    table.iter().position(|entry| *entry == value).expect("the table is complete") as i32
}

pub(crate) fn from_code<T: Copy>(table: &[T], code: i32, what: &str) -> Result<T> {
    match usize::try_from(code).ok().and_then(|index| table.get(index)) {
        Some(value) => Ok(*value),
        None => unsupported(format!("{what} number {code}")),
    }
}

/// The part of a nonce that all the writes of a request share.
#[derive(Clone, Copy, Default)]
pub(crate) struct NonceScope {
    pub group: Option<u64>,
    pub lowest_unanswered: Option<u64>,
    pub issued_ms: Option<i64>,
}

impl NonceScope {
    pub fn of(nonce: Option<Nonce>) -> Self {
        match nonce {
            None => Self::default(),
            Some(Nonce::Random { group, .. }) => Self { group: Some(group), ..Self::default() },
            Some(Nonce::Sequenced { client, lowest_unanswered, issued_ms, .. }) => Self {
                group: Some(client),
                lowest_unanswered: Some(lowest_unanswered),
                issued_ms: Some(issued_ms),
            },
        }
    }

    fn nonce(self, number: u64) -> Nonce {
        let group = self.group.unwrap_or(0);
        match self.lowest_unanswered.zip(self.issued_ms) {
            Some((lowest_unanswered, issued_ms)) => {
                Nonce::Sequenced { client: group, number, lowest_unanswered, issued_ms }
            }
            None => Nonce::Random { group, nonce: number },
        }
    }
}

pub(crate) fn encode_mutate(
    region: &RegionName,
    write: &RowWrite,
    request: RequestWriter<'_, impl BufMut>,
) {
    let NonceScope { group, lowest_unanswered, issued_ms } = NonceScope::of(write.nonce);
    let body = message::MutateRequest {
        region: region.into(),
        mutation: encode_mutation(&write.mutations[0], write.nonce),
        condition: encode_condition(write),
        nonce_group: group,
        lowest_unanswered,
        issued_ms,
    };
    request.put_with_cells("Mutate", &body, std::iter::once(write));
}

/// The message for a mutation whose [`cells`] go into the block.
pub(crate) fn encode_mutation(mutation: &Mutation, nonce: Option<Nonce>) -> message::Mutation {
    let is_delta = matches!(mutation.kind, MutationKind::Increment | MutationKind::Append);
    let ttl = mutation.ttl_ms.map(|ttl_ms| message::Attribute {
        name: TTL_ATTRIBUTE.into(),
        value: Bytes::copy_from_slice(&ttl_ms.to_be_bytes()),
    });
    message::Mutation {
        row: Some(mutation.row.clone()),
        kind: Some(to_code(&KINDS, mutation.kind)),
        families: Vec::new(),
        timestamp: (mutation.timestamp != SERVER_TIME).then_some(mutation.timestamp as u64),
        attributes: ttl.into_iter().collect(),
        time_range: encode_time_range(mutation.time_range),
        block_cell_count: Some(mutation.edits.len() as i32),
        nonce: match nonce {
            Some(Nonce::Sequenced { number, .. }) => Some(number),
            // HBase expects one only where its own client puts it.
            Some(Nonce::Random { nonce, .. }) if is_delta => Some(nonce),
            _ => None,
        },
    }
}

pub(crate) fn cells(mutation: &Mutation) -> impl Iterator<Item = Cell<'_>> + Clone {
    mutation.edits.iter().map(|Edit { family, qualifier, timestamp, kind, value }| Cell {
        row: &mutation.row,
        family,
        qualifier,
        timestamp: *timestamp,
        kind: *kind,
        value,
    })
}

pub(crate) fn encode_condition(write: &RowWrite) -> Option<message::Condition> {
    let mut message = match write.condition.as_ref()? {
        Condition::Value { family, qualifier, comparison, comparator, time_range } => {
            message::Condition {
                family: family.clone(),
                qualifier: qualifier.clone(),
                comparison: Some(encode_comparison(*comparison)),
                comparator: Some(encode_comparator(comparator)),
                time_range: encode_time_range(*time_range),
                ..Default::default()
            }
        }
        Condition::Filter { filter, time_range } => message::Condition {
            filter: Some(encode_filter(filter)),
            time_range: encode_time_range(*time_range),
            ..Default::default()
        },
    };
    message.row = write.mutations.first()?.row.clone();
    Some(message)
}

pub(crate) fn decode_mutate(
    request: message::MutateRequest,
    mut block: Bytes,
) -> Result<(Call, Form)> {
    let message::MutateRequest { nonce_group: group, lowest_unanswered, issued_ms, .. } = request;
    let scope = NonceScope { group, lowest_unanswered, issued_ms };
    let mutation = Received::take(request.mutation, &mut block)?;
    let form = if mutation.wants_cells() { Form::Plain } else { Form::WithoutCells };
    let operation = Operation::Write(decode_write([mutation], request.condition, scope)?);
    Ok((Call::Single { region: request.region.into(), operation }, form))
}

/// A mutation with its share of the cell block. Taking that share is a step of its own, so that a
/// refused mutation does not leave its cells to the next.
pub(crate) struct Received {
    message: message::Mutation,
    block: Row,
}

impl Received {
    pub fn take(message: message::Mutation, block: &mut Bytes) -> Result<Self, Malformed> {
        match usize::try_from(message.block_cell_count()) {
            Ok(count) => Ok(Self { block: Row::take(block, count)?, message }),
            Err(_) => malformed("a mutation has a negative cell count"),
        }
    }

    pub fn wants_cells(&self) -> bool {
        attribute(&self.message.attributes, WANTS_CELLS_ATTRIBUTE) != Some(&[0])
    }

    fn decode(self) -> Result<Mutation> {
        let Self { message, block } = self;
        refuse_attributes(&message.attributes)?;
        let Some(code) = message.kind else { return invalid("the mutation has no type") };
        let ttl_ms = match attribute(&message.attributes, TTL_ATTRIBUTE).map(<[u8; 8]>::try_from) {
            None => None,
            Some(Ok(ttl_ms)) => Some(i64::from_be_bytes(ttl_ms)).filter(|&ms| ms != i64::MAX),
            Some(Err(_)) => return invalid("a mutation's TTL must be 8 bytes wide"),
        };
        let mut mutation = Mutation {
            kind: from_code(&KINDS, code, "mutation type")?,
            row: message.row.unwrap_or_else(|| block.encoded().slice_ref(block.key())),
            edits: Vec::with_capacity(block.len()),
            timestamp: message.timestamp.map_or(SERVER_TIME, |timestamp| timestamp as i64),
            ttl_ms,
            time_range: decode_time_range(message.time_range),
        };
        add_block_edits(&mut mutation, &block)?;
        for message::FamilyEdits { family, edits } in message.families {
            for edit in edits {
                mutation.edits.push(decode_inline_edit(&mutation, &family, edit)?);
            }
        }
        Ok(mutation)
    }
}

fn add_block_edits(mutation: &mut Mutation, block: &Row) -> Result<()> {
    let share = |part| block.encoded().slice_ref(part);
    let mut rest = &block.encoded()[..];
    while let Some((cell, after)) = Cell::decode(rest) {
        if rest.len() - after.len() > cell.encoded_length() + TAGS_LENGTH_BYTES {
            return unsupported("cell tags");
        }
        if cell.row != mutation.row {
            return invalid("a cell is for another row than its mutation");
        }
        let [family, qualifier, value] = [cell.family, cell.qualifier, cell.value].map(share);
        let Cell { timestamp, kind, .. } = cell;
        mutation.edits.push(Edit { family, qualifier, timestamp, kind, value });
        rest = after;
    }
    Ok(())
}

fn decode_inline_edit(mutation: &Mutation, family: &Bytes, edit: message::Edit) -> Result<Edit> {
    if edit.tags.as_ref().is_some_and(|tags| !tags.is_empty()) {
        return unsupported("cell tags");
    }
    let (kind, value) = match (mutation.kind, edit.value) {
        (MutationKind::Delete, _) => {
            (from_code(&MARKERS, edit.marker.unwrap_or(0), "delete type")?, Bytes::new())
        }
        (_, Some(value)) => (CellKind::Put, value),
        (_, None) => return invalid("a column of the mutation has no value"),
    };
    let timestamp = match edit.timestamp {
        Some(timestamp) => timestamp as i64,
        None if mutation.kind == MutationKind::Put => mutation.timestamp,
        None => SERVER_TIME,
    };
    let qualifier = if kind.covers_family() { Bytes::new() } else { edit.qualifier };
    Ok(Edit { family: family.clone(), qualifier, timestamp, kind, value })
}

/// Makes one validated atomic write. Its nonce is the first that any of its mutations carries.
pub(crate) fn decode_write(
    received: impl IntoIterator<Item = Received>,
    condition: Option<message::Condition>,
    scope: NonceScope,
) -> Result<RowWrite> {
    let received = received.into_iter();
    let mutations = Vec::with_capacity(received.size_hint().0);
    let mut write = RowWrite { mutations, condition: None, nonce: None };
    for mutation in received {
        let number = mutation.message.nonce.filter(|&number| number != 0);
        write.nonce = write.nonce.or(number.map(|number| scope.nonce(number)));
        write.mutations.push(mutation.decode()?);
    }
    write.condition = condition.map(|check| decode_condition(check, write.row())).transpose()?;
    write.validate()?;
    Ok(write)
}

fn decode_condition(condition: message::Condition, row: &[u8]) -> Result<Condition> {
    if condition.row != row {
        return invalid("a condition must be on the row that is written");
    }
    let time_range = decode_time_range(condition.time_range);
    if let Some(filter) = condition.filter {
        return Ok(Condition::Filter { filter: decode_filter(filter)?, time_range });
    }
    let (Some(code), Some(comparator)) = (condition.comparison, condition.comparator) else {
        return invalid("the condition lacks a comparison or a value");
    };
    Ok(Condition::Value {
        family: condition.family,
        qualifier: condition.qualifier,
        comparison: decode_comparison(code)?,
        comparator: decode_comparator(comparator)?,
        time_range,
    })
}
