//! Takes one region's rows through a filter, the count of versions after it, and each family's
//! offset and limit.

use std::sync::Arc;

use basaltdb_model::limits::ROW_BYTES_MAX;
use basaltdb_model::{Cell, Error, Filter, Printable, Result, Row, RowBatch, Selection, Timestamp};
use bytes::Bytes;

use crate::Leap;
use crate::plan::Plan;
use crate::rule::{self, Hint, Rule, Setting, Shape, Step, Verdict};
use crate::work::{Allowance, Work};

/// How the rows come.
#[derive(Debug, Clone, Copy)]
pub struct RowOrder {
    pub is_reversed: bool,
    /// `hbase:meta` has an order of its own, in which no filter can tell that it is past its rows.
    pub is_bytewise: bool,
}

impl RowOrder {
    pub const FORWARD: Self = Self { is_reversed: false, is_bytewise: true };
}

/// The next cell that a sieve needs. It ignores those before, so a reader need not seek.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Next {
    Cell,
    /// In this column the first with no higher timestamp, or else the next column.
    Version(Timestamp),
    Column,
    ColumnFrom(Bytes),
    Family,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    /// A row without visible cells never gets further, so what was compacted does not matter.
    Unseen,
    Open,
    /// Its key was refused, but its cells may yet end the scan.
    Watched,
    Passed,
    Refused,
}

/// For each row: [`Self::start_family`] and [`Self::offer`] for each family, the essential ones
/// first, and then [`Self::end_row`].
pub struct Sieve {
    filter: Arc<Filter>,
    rule: Box<dyn Rule>,
    setting: Setting,
    plan: Option<Plan>,
    versions: u32,
    family_offset: u64,
    family_end: u64,
    families_on_demand: bool,
    watches_refused_rows: bool,
    /// The steps that one pass over the rules takes.
    weight: usize,
    program_bytes: usize,
    work: Work,
    is_done: bool,
    has_returned_cells: bool,

    stage: Stage,
    /// The row's included cells, if none may be returned before the last is seen.
    held: Option<RowBatch>,
    family_cell_count: u64,
    step: Step,
    qualifier: Vec<u8>,
    version_count: u32,
}

fn holds(filter: &Filter, is_sought: fn(&Filter) -> bool) -> bool {
    is_sought(filter) || filter.members().iter().any(|member| holds(member, is_sought))
}

/// Whether a cell that is not returned can end the scan.
fn can_end_anywhere(filter: &Filter) -> bool {
    matches!(filter, Filter::WhileMatch(_) | Filter::ColumnCountGet(_))
}

fn remembers_cells(filter: &Filter) -> bool {
    can_end_anywhere(filter)
        || matches!(
            filter,
            Filter::Skip(_)
                | Filter::ColumnPagination { .. }
                | Filter::FirstKeyOnly
                | Filter::FirstKeyValueMatchingQualifiers(_)
                | Filter::SingleColumnValue(_)
                | Filter::DependentColumn { .. }
        )
}

fn weight(filter: &Filter) -> usize {
    match filter {
        Filter::FuzzyRow(patterns) => patterns.len(),
        _ => 1 + filter.members().iter().map(weight).sum::<usize>(),
    }
}

fn is_essential(filter: &Filter, name: &[u8]) -> bool {
    match filter {
        Filter::SingleColumnValue(test) => !test.filter_if_missing || test.family == name,
        Filter::ColumnValue { family, .. } => family == name,
        _ => match filter.members() {
            [] => true,
            members => members.iter().any(|member| is_essential(member, name)),
        },
    }
}

impl Sieve {
    /// `None` if the selection leaves nothing to sift. With a filter the sieve counts the versions,
    /// and must be offered all that are visible.
    #[inline]
    pub fn new(selection: &Selection, order: RowOrder) -> Result<Option<Box<Self>>> {
        let has_window = selection.family_offset > 0 || selection.family_limit.is_some();
        (has_window || selection.filter.is_some())
            .then(|| Self::build(selection, order))
            .transpose()
    }

    fn build(selection: &Selection, order: RowOrder) -> Result<Box<Self>> {
        let filter = selection.filter.clone().unwrap_or_else(|| Filter::All(Vec::new()).into());
        // A page of columns, on its own, does not count the cells that it asks to pass over.
        let is_stateless =
            matches!(*filter, Filter::ColumnPagination { .. }) || !holds(&filter, remembers_cells);
        let setting = Setting { order, is_stateless };
        let sees_every_row = holds(&filter, can_end_anywhere);
        let mut allowance = Allowance::default();
        let rule = rule::build(&filter, setting, &mut allowance)?;
        let family_offset = selection.family_offset.into();
        Ok(Box::new(Self {
            is_done: rule.is_done(),
            rule,
            setting,
            plan: Plan::new(&filter, order.is_reversed).filter(|_| !sees_every_row),
            versions: if selection.filter.is_some() { selection.versions } else { u32::MAX },
            family_offset,
            family_end: selection.family_limit.map_or(u64::MAX, |it| family_offset + u64::from(it)),
            families_on_demand: selection.families_on_demand,
            watches_refused_rows: sees_every_row && !order.is_reversed,
            weight: weight(&filter),
            program_bytes: allowance.program_bytes,
            work: Work::default(),
            has_returned_cells: false,
            stage: Stage::Unseen,
            held: filter.needs_whole_rows().then(RowBatch::default),
            family_cell_count: 0,
            step: Step::Cell,
            qualifier: Vec::new(),
            version_count: 0,
            filter,
        }))
    }

    /// About how much memory its filter takes: as given, as rules and plan, and as programs.
    pub fn filter_bytes(&self) -> Result<usize> {
        Ok(3 * self.filter.validate()? + self.program_bytes)
    }

    /// For a sieve that may now lie idle.
    pub fn free_buffers(&mut self) {
        self.work.buffers = None;
    }

    /// Whether the family has a say in which rows pass.
    pub fn is_essential(&self, family: &[u8]) -> bool {
        !self.families_on_demand || is_essential(&self.filter, family)
    }

    /// For a reader that can seek among rows in bytewise order, before it starts on `row`.
    pub fn leap(&mut self, row: &[u8]) -> Leap {
        self.work.add(self.weight);
        let is_reversed = self.setting.order.is_reversed;
        self.plan.as_ref().map_or(Leap::Stay, |plan| plan.leap(row, is_reversed))
    }

    /// Whether no further cell of this region can pass.
    pub fn is_done(&self) -> bool {
        self.is_done
    }

    /// Whether, between rows, the later regions are to be left out too. As in HBase, they are only
    /// if the filter was done before this region gave anything.
    pub fn ends_scan(&self) -> bool {
        !self.has_returned_cells && self.rule.is_done()
    }

    /// All the work so far, as the number of cells that take as long to read.
    pub fn work(&self) -> usize {
        self.work.in_cells()
    }

    fn wants_cells(&self) -> bool {
        !self.is_done && self.stage != Stage::Refused
    }

    /// Returns whether the family needs to be read.
    pub fn start_family(&mut self, is_essential: bool) -> bool {
        if !is_essential {
            self.judge_row(true);
        }
        (self.family_cell_count, self.step, self.version_count) = (0, Step::Cell, 0);
        self.wants_cells()
    }

    /// Cells that pass go to `emit`, now or at the end of the row.
    pub fn offer(&mut self, cell: &Cell<'_>, emit: impl FnOnce(&Cell<'_>)) -> Result<Next> {
        self.work.add(self.weight + cell.value.len() / 64);
        self.work.start_cell();
        if self.stage == Stage::Unseen && !self.is_done {
            self.stage = match self.rule.refuses_key(cell.row, &mut self.work)? {
                false => Stage::Open,
                true if self.watches_refused_rows => Stage::Watched,
                true => Stage::Refused,
            };
            self.is_done = self.rule.is_done();
        }
        let is_same_column = self.qualifier == cell.qualifier;
        if self.wants_cells() && !self.step.passes_over(cell, is_same_column) {
            if !is_same_column {
                cell.qualifier.clone_into(&mut self.qualifier);
                self.version_count = 0;
            }
            let Verdict { includes, step } = self.rule.judge(cell, &mut self.work)?;
            self.step = if self.setting.follows(&step) { step } else { Step::Cell };
            self.is_done = self.rule.is_done();
            if includes && self.count() && self.stage != Stage::Watched {
                self.include(cell, emit)?;
            }
        }
        Ok(match &self.step {
            _ if !self.wants_cells() => Next::Family,
            Step::Cell => Next::Cell,
            Step::Seek(Hint::Version(wanted)) => Next::Version(wanted.0),
            Step::Column => Next::Column,
            Step::Seek(Hint::Column(qualifier)) => Next::ColumnFrom(qualifier.clone()),
            Step::Family | Step::Seek(Hint::LaterRow) => Next::Family,
        })
    }

    /// Counts a cell that the filter has included, and returns whether it is within all limits.
    fn count(&mut self) -> bool {
        self.version_count = self.version_count.saturating_add(1);
        let is_surplus = self.version_count > self.versions;
        // In HBase the filter is shown versions until it has included one too many.
        if is_surplus || (self.version_count == self.versions && self.setting.is_stateless) {
            self.step = Step::Column;
        }
        self.family_cell_count += u64::from(!is_surplus);
        if self.family_cell_count >= self.family_end && self.family_cell_count > self.family_offset
        {
            self.step = Step::Family;
        }
        !is_surplus && (self.family_offset + 1..=self.family_end).contains(&self.family_cell_count)
    }

    fn include(&mut self, cell: &Cell<'_>, emit: impl FnOnce(&Cell<'_>)) -> Result<()> {
        let value = match self.rule.reshape(Shape::Stored(cell.value.len())) {
            Shape::Stored(_) => cell.value,
            Shape::Empty => &[],
            Shape::Length(length) => &(length as u32).to_be_bytes(),
        };
        let cell = Cell { value, ..*cell };
        match &mut self.held {
            Some(held) if held.byte_count() + cell.encoded_length() > ROW_BYTES_MAX => {
                return Err(Error::InvalidArgument(format!(
                    "the filter needs all of row {:?}, which exceeds the limit of {ROW_BYTES_MAX} bytes",
                    Printable(cell.row)
                )));
            }
            Some(held) => held.push(&cell),
            None => {
                self.has_returned_cells = true;
                emit(&cell);
            }
        }
        Ok(())
    }

    /// Settles the row, once its essential families have been seen.
    fn judge_row(&mut self, has_more_families: bool) {
        self.stage = match (self.stage, &self.held) {
            (Stage::Passed, _) => return,
            // The filters that do not hold rows include no cell of an inessential family.
            (Stage::Open, Some(held)) if held.open_cell_count() > 0 => {
                // HBase forgets to ask if the tested column was excluded, and returns the others.
                let has_cells =
                    has_more_families || held.open_cells().any(|cell| self.rule.keeps(&cell));
                if has_cells && self.rule.refuses_row() { Stage::Refused } else { Stage::Passed }
            }
            _ => Stage::Refused,
        };
        self.is_done |= self.rule.is_done();
    }

    pub fn end_row(&mut self, mut emit: impl FnMut(&Cell<'_>)) {
        self.judge_row(false);
        if let (Stage::Passed, Some(held)) = (self.stage, &self.held) {
            let mut cells: Vec<_> =
                held.open_cells().filter(|cell| self.rule.keeps(cell)).collect();
            cells.sort_by_key(|cell| cell.family);
            self.has_returned_cells |= !cells.is_empty();
            cells.iter().for_each(&mut emit);
        }
        self.forget_row();
    }

    /// Makes as if the row that is under way had not been started. The sieve must not be done.
    pub fn forget_row(&mut self) {
        self.rule.reset();
        self.stage = Stage::Unseen;
        if let Some(held) = &mut self.held {
            held.clear();
        }
    }

    /// Takes a row that is in memory through all the steps.
    pub fn sift(&mut self, row: &Row) -> Result<Row> {
        let mut output = RowBatch::default();
        for is_essential in [true, false] {
            let mut family = None;
            for cell in row.cells() {
                if self.is_essential(cell.family) != is_essential {
                    continue;
                }
                if family.replace(cell.family) != Some(cell.family) {
                    self.start_family(is_essential);
                }
                self.offer(&cell, |cell| output.push(cell))?;
            }
        }
        self.end_row(|cell| output.push(cell));
        Ok(output.into_row())
    }
}
