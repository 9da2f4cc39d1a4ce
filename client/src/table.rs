//! Reads and writes of one table.

use std::fmt;
use std::ops::Bound;
use std::sync::Arc;

use basaltdb_model::limits::{FAMILY_NAME_BYTES_MAX, REQUEST_BYTES_MAX};
use basaltdb_runtime::time::Instant;
use basaltdb_wire::Call;

use crate::client::Cluster;
use crate::error::{Failure, invalid};
use crate::retry::Retry;
use crate::routing::Routes;
use crate::{
    Append, Condition, Delete, Increment, Mutation, Operation, Outcome, Put, Result, Row,
    RowMutations, RowWrite, Scan, Scanner, TableName, WriteOutcome, batch, model,
};

/// More than the framing of a cell, a mutation or a selected column takes.
const PART_OVERHEAD_BYTES: usize = 64;
/// Leaves room in a request for its header and the region's name.
const OPERATION_BYTES_MAX: usize = REQUEST_BYTES_MAX - (128 << 10);

/// A handle to a table. It is cheap to clone, and takes any number of concurrent calls.
#[derive(Clone)]
pub struct Table {
    pub(crate) cluster: Arc<Cluster>,
    pub(crate) routes: Arc<Routes>,
}

impl Table {
    /// The table's name.
    pub fn name(&self) -> &TableName {
        &self.routes.table
    }

    /// Reads a row. One that does not exist is empty.
    pub async fn get(&self, get: impl Into<model::Get>) -> Result<Row> {
        self.execute(Operation::Get(get.into())).await.map(Outcome::into_row)
    }

    /// Whether the get would return any cell.
    pub async fn exists(&self, get: impl Into<model::Get>) -> Result<bool> {
        Ok(self.execute(Operation::Exists(get.into())).await?.is_positive())
    }

    /// Writes cells to a row.
    pub async fn put(&self, put: Put) -> Result<()> {
        self.execute(put.into()).await.map(drop)
    }

    /// Deletes a row or parts of it. What does not exist is no error.
    pub async fn delete(&self, delete: Delete) -> Result<()> {
        self.execute(delete.into()).await.map(drop)
    }

    /// Adds to counters, and returns their new cells.
    pub async fn increment(&self, increment: Increment) -> Result<Row> {
        self.execute(increment.into()).await.map(Outcome::into_row)
    }

    /// Appends to values, and returns their new cells.
    pub async fn append(&self, append: Append) -> Result<Row> {
        self.execute(append.into()).await.map(Outcome::into_row)
    }

    /// Applies a mutation if a condition on its row holds, in one atomic step.
    pub async fn check_and_mutate(
        &self,
        condition: impl Into<Condition>,
        mutation: impl Into<Mutation>,
    ) -> Result<WriteOutcome> {
        self.mutate_row(RowMutations::new().when(condition).with(mutation)).await
    }

    /// Applies all of several mutations of one row, or none. See [`RowMutations`].
    pub async fn mutate_row(&self, write: impl Into<RowWrite>) -> Result<WriteOutcome> {
        let outcome = self.execute(Operation::Write(write.into())).await?;
        Ok(WriteOutcome { applied: outcome.is_positive(), cells: outcome.into_row() })
    }

    /// Runs independent operations in parallel, and returns a result for each, in order.
    ///
    /// A batch is not atomic. Operations on the same row take effect in the order given, at the
    /// cost of a round trip for each write among them.
    pub async fn batch(
        &self,
        operations: impl IntoIterator<Item = impl Into<Operation>>,
    ) -> Vec<Result<Outcome>> {
        let operations = operations.into_iter().map(Into::into).collect();
        batch::run(self, operations).await
    }

    /// Starts a scan. Nothing is sent until the first row is asked for.
    pub fn scan(&self, scan: impl Into<Scan>) -> Scanner {
        Scanner::new(self.clone(), scan.into())
    }

    /// Runs any one operation. The client sets a write's nonce itself.
    pub async fn execute(&self, mut operation: Operation) -> Result<Outcome> {
        measure(&operation)?;
        let Cluster { options, nonces, .. } = &*self.cluster;
        let mut retry = Retry::new(options, nonces.effect_of(&operation));
        let ticket = operation.as_write().map(|_| nonces.issue(1));
        loop {
            if let Some(ticket) = &ticket {
                ticket.stamp(&mut operation, 0);
            }
            match self.attempt(&operation, retry.backoff.deadline).await {
                Ok(outcome) => return Ok(outcome),
                // Boxed, to keep the future of every call small.
                Err(failure) => Box::pin(self.recover(failure, &mut retry)).await?,
            }
        }
    }

    async fn attempt(&self, operation: &Operation, deadline: Instant) -> Result<Outcome, Failure> {
        let location = self.locate(Bound::Included(operation.row()), deadline).await?;
        let reply = {
            let region = location.name.clone();
            location.server.send(&Call::Single { region, operation }, deadline)
        };
        let outcome = reply.await.and_then(|reply| Ok(reply.into_outcome(operation)??));
        outcome.inspect_err(|failure| self.reroute(&location, failure))
    }

    /// Returns when the next attempt is due, or with the operation's error.
    pub(crate) async fn recover(&self, failure: Failure, retry: &mut Retry<'_>) -> Result<()> {
        let failure = self.diagnose(failure, &retry.backoff).await;
        retry.after(failure).await
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Table({})", self.name())
    }
}

/// Checks an operation, and returns an upper bound of the bytes that it takes in a request.
pub(crate) fn measure(operation: &Operation) -> Result<usize> {
    let mut bytes = 0;
    let mut add = |part_bytes| bytes += part_bytes + PART_OVERHEAD_BYTES;
    match operation {
        Operation::Get(get) | Operation::Exists(get) => {
            get.validate()?;
            add(get.row.len());
            get.selection.family_time_ranges.keys().for_each(|family| add(family.len()));
            if let Some(filter) = &get.selection.filter {
                add(filter.validate()?);
            }
            for (family, qualifiers) in &get.selection.columns {
                qualifiers.iter().chain([family]).for_each(|name| add(name.len()));
            }
        }
        Operation::Write(write) => {
            write.validate()?;
            let row_bytes = write.row().len();
            if let Some(condition) = &write.condition {
                add(row_bytes + condition.validate()? + PART_OVERHEAD_BYTES);
            }
            for mutation in &write.mutations {
                add(row_bytes);
                for edit in &mutation.edits {
                    if edit.family.len() > FAMILY_NAME_BYTES_MAX {
                        return invalid(format!(
                            "a family name cannot have more than {FAMILY_NAME_BYTES_MAX} bytes"
                        ));
                    }
                    add(row_bytes + edit.byte_count());
                }
            }
        }
    }
    if bytes > OPERATION_BYTES_MAX {
        return invalid(format!(
            "an operation of about {bytes} bytes exceeds the limit of {OPERATION_BYTES_MAX} bytes"
        ));
    }
    Ok(bytes)
}
