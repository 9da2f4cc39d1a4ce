//! Changes to a row.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::limits::{CELL_BYTES_MAX, ROW_KEY_BYTES_MAX};
use crate::{
    CellKind, Comparator, Comparison, Error, Filter, Result, Row, SERVER_TIME, TimeRange, Timestamp,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum MutationKind {
    Put,
    Delete,
    /// Each edit's value is the amount, as a big-endian `i64`.
    Increment,
    Append,
}

/// What a mutation does to one column or family.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Edit {
    pub family: Bytes,
    pub qualifier: Bytes,
    /// With [`CellKind::DeleteVersion`], [`SERVER_TIME`] means the newest version.
    pub timestamp: Timestamp,
    /// A marker in a delete, otherwise [`CellKind::Put`].
    pub kind: CellKind,
    pub value: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mutation {
    pub kind: MutationKind,
    pub row: Bytes,
    /// A delete without edits removes the whole row, up to `timestamp`.
    pub edits: Vec<Edit>,
    pub timestamp: Timestamp,
    /// The lifetime of the cells written.
    pub ttl_ms: Option<i64>,
    /// The versions that an increment or append may start from.
    pub time_range: TimeRange,
}

impl Mutation {
    pub fn new(kind: MutationKind, row: Bytes) -> Self {
        let (timestamp, time_range) = (SERVER_TIME, TimeRange::ALL);
        Self { kind, row, edits: Vec::new(), timestamp, ttl_ms: None, time_range }
    }

    /// Checks all that can be checked without the table's schema.
    pub fn validate(&self) -> Result<()> {
        validate_row_key(&self.row)?;
        let is_delete = self.kind == MutationKind::Delete;
        if self.edits.is_empty() && !is_delete {
            return invalid("the mutation names no columns");
        }
        if self.timestamp < 0 || self.edits.iter().any(|edit| edit.timestamp < 0) {
            return invalid("a timestamp cannot be negative");
        }
        if self.ttl_ms.is_some_and(|ttl_ms| ttl_ms < 0) {
            return invalid("a TTL cannot be negative");
        }
        for edit in &self.edits {
            if (edit.kind == CellKind::Put) == is_delete {
                return invalid(format!("a {:?} cannot hold a {:?} cell", self.kind, edit.kind));
            }
            if edit.kind.covers_family() && !edit.qualifier.is_empty() {
                return invalid("a family delete marker cannot have a qualifier");
            }
            if self.kind == MutationKind::Increment && edit.value.len() != 8 {
                return invalid("the amount of an increment must be 8 bytes wide");
            }
            edit.validate_size(&self.row)?;
        }
        Ok(())
    }
}

impl Edit {
    pub fn byte_count(&self) -> usize {
        self.family.len() + self.qualifier.len() + self.value.len()
    }

    pub fn validate_size(&self, row: &[u8]) -> Result<()> {
        let size = row.len() + self.byte_count();
        if size > CELL_BYTES_MAX {
            return invalid(format!(
                "a cell of {size} bytes exceeds the limit of {CELL_BYTES_MAX} bytes"
            ));
        }
        Ok(())
    }
}

pub(crate) fn validate_row_key(row: &[u8]) -> Result<()> {
    if row.is_empty() || row.len() > ROW_KEY_BYTES_MAX {
        return invalid(format!(
            "a row key must have 1 to {ROW_KEY_BYTES_MAX} bytes, not {}",
            row.len()
        ));
    }
    Ok(())
}

pub(crate) fn validate_time_range(range: &TimeRange) -> Result<()> {
    if range.start < 0 || range.end < range.start {
        return invalid("a time range cannot be negative or end before it starts");
    }
    Ok(())
}

pub(crate) fn invalid<T>(message: impl Into<String>) -> Result<T> {
    Err(Error::InvalidArgument(message.into()))
}

/// What must hold of a row for a write to be applied. Only versions in `time_range` are seen.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Condition {
    /// A test of one column's newest version. As in HBase it reads `operand <comparison> stored`,
    /// which is the reverse of a filter. An empty operand stands for "missing or empty".
    Value {
        family: Bytes,
        qualifier: Bytes,
        comparison: Comparison,
        comparator: Comparator,
        time_range: TimeRange,
    },
    /// Holds if a get of the row with this filter returns any cell.
    Filter { filter: Arc<Filter>, time_range: TimeRange },
}

impl Condition {
    /// Compares bytes, and sees all versions.
    pub fn value(family: Bytes, qualifier: Bytes, comparison: Comparison, value: Bytes) -> Self {
        let (comparator, time_range) = (Comparator::Binary(value), TimeRange::ALL);
        Self::Value { family, qualifier, comparison, comparator, time_range }
    }

    /// Checks the condition, and returns about the bytes that it takes in a request.
    pub fn validate(&self) -> Result<usize> {
        let (Self::Value { time_range, .. } | Self::Filter { time_range, .. }) = self;
        validate_time_range(time_range)?;
        match self {
            Self::Value { comparison: Comparison::Never, comparator, .. }
                if comparator.byte_count() > 0 =>
            {
                invalid("a condition cannot compare with NO_OP")
            }
            Self::Value { family, qualifier, comparator, .. } => {
                comparator.validate()?;
                Ok(family.len() + qualifier.len() + comparator.byte_count())
            }
            Self::Filter { filter, .. } => filter.validate(),
        }
    }
}

/// Makes the attempts at one write count as one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Nonce {
    /// From Basalt's client, which numbers its writes from 1.
    Sequenced {
        client: u64,
        number: u64,
        /// The client will send no write with a lower number again.
        lowest_unanswered: u64,
        /// When the write was first tried, by the cluster's clock. Equal in all its attempts.
        issued_ms: i64,
    },
    /// From any other client.
    Random { group: u64, nonce: u64 },
}

/// The unit of atomicity: mutations of one row, all applied or none.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RowWrite {
    pub mutations: Vec<Mutation>,
    pub condition: Option<Condition>,
    pub nonce: Option<Nonce>,
}

impl RowWrite {
    pub fn row(&self) -> &[u8] {
        self.mutations.first().map_or(&[], |mutation| &mutation.row)
    }

    pub fn validate(&self) -> Result<()> {
        if self.mutations.is_empty() {
            return invalid("the write holds no mutations");
        }
        if self.mutations.iter().any(|mutation| mutation.row != self.row()) {
            return invalid("the mutations of an atomic write must all be for one row");
        }
        self.condition.as_ref().map(Condition::validate).transpose()?;
        self.mutations.iter().try_for_each(Mutation::validate)
    }
}

impl From<Mutation> for RowWrite {
    fn from(mutation: Mutation) -> Self {
        Self { mutations: vec![mutation], condition: None, nonce: None }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct WriteOutcome {
    /// False if the condition did not hold.
    pub applied: bool,
    /// The cells that increments and appends wrote.
    pub cells: Row,
}
