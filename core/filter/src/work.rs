//! Counts the work that filtering takes, so that it is bounded and readers know when to yield.

use basaltdb_model::{Error, Result};

use crate::regex::Buffers;

/// For all of a filter's comparators on one cell: a few tenths of a second.
const STEPS_MAX: usize = 50_000_000;
/// Some tens of megabytes, and of milliseconds to compile.
const PARTS_MAX: usize = 250_000;
/// Steps that take about as long as reading one cell.
const STEPS_PER_CELL: usize = 16;

/// What a filter's regular expressions may still take, and what they have taken.
pub(crate) struct Allowance {
    /// Instructions and ranges of characters.
    parts: usize,
    pub program_bytes: usize,
}

impl Default for Allowance {
    fn default() -> Self {
        Self { parts: PARTS_MAX, program_bytes: 0 }
    }
}

impl Allowance {
    pub fn take(&mut self, parts: usize) -> Result<()> {
        self.parts = self.parts.checked_sub(parts).ok_or_else(|| {
            Error::InvalidArgument(format!(
                "the regular expressions have over {PARTS_MAX} parts, with repetitions written out"
            ))
        })?;
        Ok(())
    }
}

#[derive(Default)]
pub(crate) struct Work {
    steps: usize,
    cell_start: usize,
    pub buffers: Option<Box<Buffers>>,
}

impl Work {
    pub fn start_cell(&mut self) {
        self.cell_start = self.steps;
    }

    pub fn add(&mut self, steps: usize) {
        self.steps += steps;
    }

    /// Adds steps that the size of the filter does not bound.
    #[inline]
    pub fn spend(&mut self, steps: usize) -> Result<()> {
        self.steps += steps;
        if self.steps - self.cell_start > STEPS_MAX { Err(exhausted()) } else { Ok(()) }
    }

    pub fn in_cells(&self) -> usize {
        self.steps / STEPS_PER_CELL
    }
}

#[cold]
fn exhausted() -> Error {
    Error::InvalidArgument(format!("the filter took over {STEPS_MAX} steps on one cell"))
}
