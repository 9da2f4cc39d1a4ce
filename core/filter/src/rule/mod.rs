//! Filters at work. Many answers depend on which cells a filter is shown and in what order, so a
//! [`Rule`] is called just as HBase calls a filter.

mod cells;
mod columns;
mod lists;
mod rows;

use std::cmp::Reverse;

use basaltdb_model::{Cell, Filter, Result, Timestamp};
use bytes::Bytes;

use crate::RowOrder;
use crate::compare::Test;
use crate::work::{Allowance, Work};

/// The next cell that a rule needs to see. Of two that both must hold, the greater counts.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Step {
    Cell,
    Column,
    /// What HBase calls the next row: the row's other families are still shown.
    Family,
    Seek(Hint),
}

/// Nearest first.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hint {
    Version(Reverse<Timestamp>),
    Column(Bytes),
    LaterRow,
}

impl Step {
    /// Whether it passes over `cell`, which is in the family of the cell that it was given for.
    pub fn passes_over(&self, cell: &Cell<'_>, is_same_column: bool) -> bool {
        match self {
            Self::Cell => false,
            Self::Column => is_same_column,
            Self::Family | Self::Seek(Hint::LaterRow) => true,
            Self::Seek(Hint::Version(wanted)) => is_same_column && cell.timestamp > wanted.0,
            Self::Seek(Hint::Column(wanted)) => cell.qualifier < &wanted[..],
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Verdict {
    pub includes: bool,
    pub step: Step,
}

impl Verdict {
    const INCLUDE: Self = Self { includes: true, step: Step::Cell };
    const INCLUDE_ONE_VERSION: Self = Self { includes: true, step: Step::Column };

    fn refuse(step: Step) -> Self {
        Self { includes: false, step }
    }

    fn seek(hint: Hint) -> Self {
        Self::refuse(Step::Seek(hint))
    }

    fn include_if(includes: bool, otherwise: Step) -> Self {
        if includes { Self::INCLUDE } else { Self::refuse(otherwise) }
    }
}

/// What is returned in place of a value.
#[derive(Clone, Copy)]
pub(crate) enum Shape {
    Stored(usize),
    Empty,
    Length(usize),
}

pub(crate) trait Rule: Send + Sync {
    /// Forgets the last row.
    fn reset(&mut self) {}

    /// Comes before the row's cells, unless a wrapper holds it back.
    fn refuses_key(&mut self, _row: &[u8], _work: &mut Work) -> Result<bool> {
        Ok(false)
    }

    fn judge(&mut self, cell: &Cell<'_>, work: &mut Work) -> Result<Verdict>;

    /// For the cell that was just included.
    fn reshape(&self, shape: Shape) -> Shape {
        shape
    }

    /// A second look at an included cell, once the row has been seen.
    fn keeps(&self, _cell: &Cell<'_>) -> bool {
        true
    }

    /// Comes last, for a row that has cells left.
    fn refuses_row(&mut self) -> bool {
        false
    }

    /// Whether nothing more can pass.
    fn is_done(&self) -> bool {
        false
    }
}

/// What all the rules of one read share.
#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub order: RowOrder,
    /// No verdict depends on whether cells that cannot be returned were shown.
    pub is_stateless: bool,
}

impl Setting {
    /// In a reversed scan HBase follows no hint within a row.
    pub fn follows(self, step: &Step) -> bool {
        let is_within_row = matches!(step, Step::Seek(Hint::Version(_) | Hint::Column(_)));
        !is_within_row || !self.order.is_reversed || self.is_stateless
    }
}

pub(crate) fn build(
    filter: &Filter,
    setting: Setting,
    allowance: &mut Allowance,
) -> Result<Box<dyn Rule>> {
    let order = setting.order;
    let mut test = |predicate| Test::new(predicate, allowance);
    Ok(match filter {
        Filter::All(members) | Filter::Any(members) if members.is_empty() => {
            Box::new(lists::All::new(&[], setting, allowance)?)
        }
        Filter::All(members) => Box::new(lists::All::new(members, setting, allowance)?),
        Filter::Any(members) => Box::new(lists::Any::new(members, setting, allowance)?),
        Filter::Skip(inner) => Box::new(lists::Skip::new(build(inner, setting, allowance)?)),
        Filter::WhileMatch(inner) => Box::new(lists::While::new(build(inner, setting, allowance)?)),

        Filter::Row(predicate) => Box::new(rows::Chosen::by_key(test(predicate)?)),
        Filter::RandomRow(chance) => Box::new(rows::Chosen::by_chance(chance.0)),
        Filter::Prefix(prefix) => Box::new(rows::Prefix::new(prefix.clone(), order)),
        Filter::InclusiveStop(row) => Box::new(rows::InclusiveStop::new(row.clone(), order)),
        Filter::MultiRowRange(spans) => Box::new(rows::InRanges::new(spans, order)),
        Filter::FuzzyRow(patterns) => Box::new(rows::Fuzzy::new(patterns.clone())),
        Filter::Page(rows) => Box::new(rows::Page::new(*rows)),

        Filter::ColumnPrefix(prefix) => Box::new(columns::Prefixes::new([prefix])),
        Filter::MultipleColumnPrefix(prefixes) => Box::new(columns::Prefixes::new(prefixes)),
        Filter::ColumnRange(span) => Box::new(columns::InRange(span.clone())),
        Filter::ColumnPagination { limit, offset } => {
            Box::new(columns::Pagination::new(*limit, offset.clone()))
        }
        Filter::ColumnCountGet(limit) => Box::new(columns::Count::new(*limit)),
        Filter::FirstKeyOnly => Box::new(columns::UpToFirst::new(None)),
        Filter::FirstKeyValueMatchingQualifiers(qualifiers) => {
            Box::new(columns::UpToFirst::new(Some(qualifiers.clone())))
        }

        Filter::Family(predicate) => Box::new(cells::Part::Family(test(predicate)?)),
        Filter::Qualifier(predicate) => Box::new(cells::Part::Qualifier(test(predicate)?)),
        Filter::Value(predicate) => Box::new(cells::Part::Value(test(predicate)?)),
        &Filter::KeyOnly { length_as_value } => Box::new(cells::KeyOnly { length_as_value }),
        Filter::Timestamps { timestamps, can_hint } => {
            Box::new(cells::Timestamps { wanted: timestamps.clone(), can_hint: *can_hint })
        }
        Filter::ColumnValue { family, qualifier, predicate } => {
            Box::new(cells::ColumnValue::new((family.clone(), qualifier.clone()), test(predicate)?))
        }
        Filter::SingleColumnValue(column) => {
            Box::new(cells::SingleColumn::new(column, test(&column.predicate)?))
        }
        Filter::DependentColumn { family, qualifier, drop, predicate } => {
            let column = (family.clone(), qualifier.clone());
            Box::new(cells::Dependent::new(
                column,
                *drop,
                predicate.as_ref().map(test).transpose()?,
            ))
        }
    })
}
