//! Where the cells that a read selects go.

use basaltdb_filter::{Next, Sieve};
use basaltdb_model::limits::ROW_BYTES_MAX;
use basaltdb_model::{Cell, RowBatch};
use bytes::Bytes;

use crate::cell::{Header, StoredCell};
use crate::{Result, StoreError};

pub(super) trait Sink: Send {
    fn push(&mut self, cell: &StoredCell<'_>) -> Result<Next>;

    /// Counts a cell that was examined, and returns whether the read should pause.
    fn count(&mut self) -> bool {
        false
    }
}

/// How far a read has come, and where it pauses.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    pub examined: usize,
    /// For the cells examined and the sieve's work together.
    pub work_end: usize,
    /// For the length of the output.
    pub bytes_end: usize,
}

pub(super) struct RowSink<'a> {
    pub output: &'a mut RowBatch,
    pub row: &'a [u8],
    pub family: &'a [u8],
    pub sieve: Option<&'a mut Sieve>,
    pub budget: &'a mut Budget,
    /// In a row that is being read for the second time, the last cell that was output.
    pub last_output: Option<Cell<'a>>,
}

impl Sink for RowSink<'_> {
    #[inline]
    fn push(&mut self, cell: &StoredCell<'_>) -> Result<Next> {
        let (Self { row, family, .. }, Header { timestamp, kind, .. }) = (&*self, *cell.header);
        let cell =
            Cell { row, family, qualifier: cell.qualifier, timestamp, kind, value: cell.value };
        if self.output.open_byte_count() + cell.encoded_length() > ROW_BYTES_MAX {
            return Err(StoreError::RowTooLarge { row: Bytes::copy_from_slice(row) });
        }
        let mut emit = |cell: &Cell<'_>| {
            if self.last_output.as_ref().is_none_or(|last| cell.follows(last)) {
                self.output.push(cell);
            }
        };
        match &mut self.sieve {
            Some(sieve) => sieve.offer(&cell, emit).map_err(StoreError::Filter),
            None => {
                emit(&cell);
                Ok(Next::Cell)
            }
        }
    }

    #[inline]
    fn count(&mut self) -> bool {
        self.budget.examined += 1;
        let work = self.budget.examined + self.sieve.as_ref().map_or(0, |sieve| sieve.work());
        work >= self.budget.work_end || self.output.byte_count() >= self.budget.bytes_end
    }
}
