//! Counts the work that filtering takes, so that it is bounded and readers know when to yield.

use basaltdb_model::{Error, Result};

/// For all of a filter's regular expressions on one cell: a few tenths of a second.
const STEPS_MAX: usize = 50_000_000;
/// Steps that take about as long as reading one cell.
const STEPS_PER_CELL: usize = 16;

#[derive(Default)]
pub(crate) struct Work {
    steps: usize,
    cell_start: usize,
}

impl Work {
    pub fn start_cell(&mut self) {
        self.cell_start = self.steps;
    }

    pub fn add(&mut self, steps: usize) {
        self.steps += steps;
    }

    /// Adds steps of a search whose length the size of its input does not bound.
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
    Error::InvalidArgument(format!("a regular expression took over {STEPS_MAX} steps on one cell"))
}
