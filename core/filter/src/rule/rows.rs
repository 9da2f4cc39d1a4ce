//! Rules that take or leave whole rows, without looking at their cells.

use basaltdb_model::{Cell, Result, Span};
use basaltdb_runtime::random;
use bytes::Bytes;

use super::{Hint, Rule, Step, Verdict};
use crate::compare::Test;
use crate::plan::{Ranges, fuzzy_mismatch};
use crate::work::Work;
use crate::{Leap, RowOrder};

enum Choice {
    Key(Test),
    Chance(f32),
}

pub(super) struct Chosen {
    choice: Choice,
    is_refused: bool,
}

impl Chosen {
    pub fn by_key(test: Test) -> Self {
        Self { choice: Choice::Key(test), is_refused: false }
    }

    pub fn by_chance(chance: f32) -> Self {
        Self { choice: Choice::Chance(chance), is_refused: false }
    }
}

impl Rule for Chosen {
    fn reset(&mut self) {
        self.is_refused = false;
    }

    fn refuses_key(&mut self, row: &[u8], work: &mut Work) -> Result<bool> {
        const DRAWS: u64 = 1 << f32::MANTISSA_DIGITS;
        let passes = match &mut self.choice {
            Choice::Key(test) => test.passes(row, work)?,
            Choice::Chance(chance) => (random::below(DRAWS) as f32 / DRAWS as f32) < *chance,
        };
        self.is_refused = !passes;
        Ok(self.is_refused)
    }

    fn judge(&mut self, _: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        Ok(Verdict::include_if(!self.is_refused, Step::Family))
    }

    fn refuses_row(&mut self) -> bool {
        self.is_refused
    }
}

pub(super) struct Prefix {
    prefix: Bytes,
    order: RowOrder,
    fits: bool,
    is_ahead: bool,
    is_passed: bool,
}

impl Prefix {
    pub fn new(prefix: Bytes, order: RowOrder) -> Self {
        Self { prefix, order, fits: false, is_ahead: false, is_passed: false }
    }
}

impl Rule for Prefix {
    fn reset(&mut self) {
        self.fits = false;
    }

    fn refuses_key(&mut self, row: &[u8], _: &mut Work) -> Result<bool> {
        self.fits = row.starts_with(&self.prefix);
        let is_before = (row < &self.prefix[..]) != self.order.is_reversed;
        self.is_ahead = !self.fits && (is_before || !self.order.is_bytewise);
        self.is_passed = !self.fits && !self.is_ahead;
        Ok(self.is_passed)
    }

    fn judge(&mut self, _: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        let otherwise = if self.is_ahead { Step::Seek(Hint::LaterRow) } else { Step::Family };
        Ok(Verdict::include_if(self.fits, otherwise))
    }

    fn refuses_row(&mut self) -> bool {
        !self.fits
    }

    fn is_done(&self) -> bool {
        self.is_passed
    }
}

pub(super) struct InclusiveStop {
    last_row: Bytes,
    is_reversed: bool,
    is_passed: bool,
}

impl InclusiveStop {
    pub fn new(last_row: Bytes, order: RowOrder) -> Self {
        Self { last_row, is_reversed: order.is_reversed, is_passed: false }
    }
}

impl Rule for InclusiveStop {
    fn refuses_key(&mut self, row: &[u8], _: &mut Work) -> Result<bool> {
        let ordering = row.cmp(&self.last_row);
        self.is_passed = if self.is_reversed { ordering.is_lt() } else { ordering.is_gt() };
        Ok(self.is_passed)
    }

    fn judge(&mut self, _: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        Ok(Verdict::include_if(!self.is_passed, Step::Family))
    }

    fn is_done(&self) -> bool {
        self.is_passed
    }
}

pub(super) struct InRanges {
    ranges: Ranges,
    order: RowOrder,
    /// From the current row, once that is known.
    leap: Option<Leap>,
    is_passed: bool,
}

impl InRanges {
    pub fn new(spans: &[Span], order: RowOrder) -> Self {
        Self { ranges: Ranges::new(spans), order, leap: None, is_passed: false }
    }

    fn leap(&mut self, row: &[u8]) -> &Leap {
        self.leap.get_or_insert_with(|| self.ranges.leap(row, self.order.is_reversed))
    }
}

impl Rule for InRanges {
    fn reset(&mut self) {
        self.leap = None;
    }

    fn refuses_key(&mut self, row: &[u8], _: &mut Work) -> Result<bool> {
        self.is_passed = *self.leap(row) == Leap::End && self.order.is_bytewise;
        Ok(false)
    }

    fn judge(&mut self, cell: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        Ok(match self.leap(cell.row) {
            Leap::Stay => Verdict::INCLUDE,
            Leap::To(_) => Verdict::seek(Hint::LaterRow),
            Leap::End => Verdict::refuse(Step::Family),
        })
    }

    fn is_done(&self) -> bool {
        self.is_passed
    }
}

pub(super) struct Fuzzy {
    patterns: Vec<Vec<Option<u8>>>,
    /// Known once a cell of the row has been shown.
    fits: Option<bool>,
}

impl Fuzzy {
    pub fn new(patterns: Vec<Vec<Option<u8>>>) -> Self {
        Self { patterns, fits: None }
    }
}

impl Rule for Fuzzy {
    fn reset(&mut self) {
        self.fits = None;
    }

    fn judge(&mut self, cell: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        let fits = |pattern: &Vec<_>| fuzzy_mismatch(pattern, cell.row).is_none();
        let fits = *self.fits.get_or_insert_with(|| self.patterns.iter().any(fits));
        Ok(Verdict::include_if(fits, Step::Seek(Hint::LaterRow)))
    }

    fn refuses_row(&mut self) -> bool {
        self.fits == Some(false)
    }
}

pub(super) struct Page {
    size: u64,
    row_count: u64,
}

impl Page {
    pub fn new(size: u64) -> Self {
        Self { size, row_count: 0 }
    }
}

impl Rule for Page {
    fn judge(&mut self, _: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        Ok(Verdict::INCLUDE)
    }

    fn refuses_row(&mut self) -> bool {
        self.row_count += 1;
        self.row_count > self.size
    }

    fn is_done(&self) -> bool {
        self.row_count >= self.size
    }
}
