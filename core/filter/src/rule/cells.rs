//! Rules that look into cells.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use basaltdb_model::{Cell, ColumnTest, Result, Timestamp};
use bytes::Bytes;

use super::{Hint, Rule, Shape, Step, Verdict};
use crate::compare::Test;
use crate::work::Work;

/// A family and a qualifier.
type Column = (Bytes, Bytes);

fn is_in((family, qualifier): &Column, cell: &Cell<'_>) -> bool {
    qualifier == cell.qualifier && family == cell.family
}

pub(super) enum Part {
    Family(Test),
    Qualifier(Test),
    Value(Test),
}

impl Rule for Part {
    fn judge(&mut self, cell: &Cell<'_>, work: &mut Work) -> Result<Verdict> {
        let (test, part, otherwise) = match self {
            Self::Family(test) => (test, cell.family, Step::Family),
            Self::Qualifier(test) => (test, cell.qualifier, Step::Cell),
            Self::Value(test) => (test, cell.value, Step::Cell),
        };
        Ok(Verdict::include_if(test.passes(part, work)?, otherwise))
    }
}

pub(super) struct KeyOnly {
    pub length_as_value: bool,
}

impl Rule for KeyOnly {
    fn judge(&mut self, _: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        Ok(Verdict::INCLUDE)
    }

    fn reshape(&self, shape: Shape) -> Shape {
        match shape {
            _ if !self.length_as_value => Shape::Empty,
            Shape::Stored(length) => Shape::Length(length),
            Shape::Empty => Shape::Length(0),
            Shape::Length(_) => Shape::Length(size_of::<u32>()),
        }
    }
}

pub(super) struct Timestamps {
    pub wanted: BTreeSet<Timestamp>,
    pub can_hint: bool,
}

impl Rule for Timestamps {
    fn judge(&mut self, cell: &Cell<'_>, _: &mut Work) -> Result<Verdict> {
        Ok(match self.wanted.range(..=cell.timestamp).next_back() {
            None => Verdict::refuse(Step::Column),
            Some(&next) if next == cell.timestamp => Verdict::INCLUDE,
            Some(&next) if self.can_hint => Verdict::seek(Hint::Version(Reverse(next))),
            Some(_) => Verdict::refuse(Step::Cell),
        })
    }
}

pub(super) struct ColumnValue {
    column: Column,
    test: Test,
    is_found: bool,
}

impl ColumnValue {
    pub fn new(column: Column, test: Test) -> Self {
        Self { column, test, is_found: false }
    }
}

impl Rule for ColumnValue {
    fn reset(&mut self) {
        self.is_found = false;
    }

    fn judge(&mut self, cell: &Cell<'_>, work: &mut Work) -> Result<Verdict> {
        if !is_in(&self.column, cell) {
            return Ok(Verdict::refuse(if self.is_found { Step::Family } else { Step::Column }));
        }
        self.is_found = true;
        Ok(Verdict::include_if(self.test.passes(cell.value, work)?, Step::Cell))
    }
}

pub(super) struct SingleColumn {
    column: Column,
    test: Test,
    filter_if_missing: bool,
    latest_version_only: bool,
    exclude: bool,
    /// Known once the column has been found in the row.
    has_passed: Option<bool>,
}

impl SingleColumn {
    pub fn new(column: &ColumnTest, test: Test) -> Self {
        let ColumnTest { filter_if_missing, latest_version_only, exclude, .. } = *column;
        let column = (column.family.clone(), column.qualifier.clone());
        Self { column, test, filter_if_missing, latest_version_only, exclude, has_passed: None }
    }
}

impl Rule for SingleColumn {
    fn reset(&mut self) {
        self.has_passed = None;
    }

    fn judge(&mut self, cell: &Cell<'_>, work: &mut Work) -> Result<Verdict> {
        let is_settled = self.has_passed.is_some_and(|passed| passed || self.latest_version_only);
        if !is_settled && is_in(&self.column, cell) {
            self.has_passed = Some(self.test.passes(cell.value, work)?);
        }
        let has_failed = self.has_passed == Some(false) && self.latest_version_only;
        Ok(Verdict::include_if(!has_failed, Step::Family))
    }

    fn keeps(&self, cell: &Cell<'_>) -> bool {
        !(self.exclude && is_in(&self.column, cell))
    }

    fn refuses_row(&mut self) -> bool {
        self.has_passed.map_or(self.filter_if_missing, |passed| !passed)
    }
}

pub(super) struct Dependent {
    column: Column,
    drops_column: bool,
    test: Option<Test>,
    timestamps: BTreeSet<Timestamp>,
}

impl Dependent {
    pub fn new(column: Column, drops_column: bool, test: Option<Test>) -> Self {
        Self { column, drops_column, test, timestamps: BTreeSet::new() }
    }
}

impl Rule for Dependent {
    fn reset(&mut self) {
        self.timestamps.clear();
    }

    fn judge(&mut self, cell: &Cell<'_>, work: &mut Work) -> Result<Verdict> {
        if !is_in(&self.column, cell) {
            return Ok(Verdict::INCLUDE);
        }
        let passes = self.test.as_mut().map_or(Ok(true), |test| test.passes(cell.value, work))?;
        if passes {
            self.timestamps.insert(cell.timestamp);
        }
        Ok(Verdict::include_if(passes && !self.drops_column, Step::Cell))
    }

    fn keeps(&self, cell: &Cell<'_>) -> bool {
        self.timestamps.contains(&cell.timestamp)
    }
}
