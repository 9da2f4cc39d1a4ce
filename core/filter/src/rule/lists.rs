//! Rules made of other rules.

use basaltdb_model::{Cell, Filter, Result};

use super::{Hint, Rule, Setting, Shape, Step, Verdict, build};
use crate::work::{Allowance, Work};

pub(super) struct All {
    /// With each, whether its hint is asked for even after an earlier member has refused a cell.
    members: Vec<(Box<dyn Rule>, bool)>,
}

impl All {
    pub fn new(members: &[Filter], setting: Setting, allowance: &mut Allowance) -> Result<Self> {
        let member = |filter: &Filter| {
            let gives_hints = matches!(
                filter,
                Filter::Prefix(_)
                    | Filter::MultiRowRange(_)
                    | Filter::FuzzyRow(_)
                    | Filter::ColumnPrefix(_)
                    | Filter::MultipleColumnPrefix(_)
                    | Filter::ColumnRange(_)
                    | Filter::Timestamps { .. }
            );
            Ok((build(filter, setting, allowance)?, gives_hints))
        };
        Ok(Self { members: members.iter().map(member).collect::<Result<_>>()? })
    }
}

impl Rule for All {
    fn reset(&mut self) {
        self.members.iter_mut().for_each(|(rule, _)| rule.reset());
    }

    fn refuses_key(&mut self, row: &[u8], work: &mut Work) -> Result<bool> {
        let (mut is_refused, mut awaits_hint) = (false, false);
        for (rule, gives_hints) in &mut self.members {
            if rule.is_done() {
                return Ok(true);
            } else if rule.refuses_key(row, work)? {
                is_refused = true;
            } else {
                awaits_hint |= *gives_hints;
            }
        }
        Ok(is_refused && !awaits_hint)
    }

    fn judge(&mut self, cell: &Cell<'_>, work: &mut Work) -> Result<Verdict> {
        let mut merged = Verdict::INCLUDE;
        for (rule, gives_hints) in &mut self.members {
            let verdict = match merged.includes {
                true if rule.is_done() => Verdict::refuse(Step::Family),
                false if !*gives_hints => continue,
                _ => rule.judge(cell, work)?,
            };
            if merged.includes || matches!(verdict.step, Step::Seek(_)) {
                merged =
                    Verdict { includes: verdict.includes, step: merged.step.max(verdict.step) };
            }
        }
        Ok(merged)
    }

    fn reshape(&self, shape: Shape) -> Shape {
        self.members.iter().fold(shape, |shape, (rule, _)| rule.reshape(shape))
    }

    fn keeps(&self, cell: &Cell<'_>) -> bool {
        self.members.iter().all(|(rule, _)| rule.keeps(cell))
    }

    fn refuses_row(&mut self) -> bool {
        self.members.iter_mut().any(|(rule, _)| rule.refuses_row())
    }

    fn is_done(&self) -> bool {
        self.members.iter().any(|(rule, _)| rule.is_done())
    }
}

/// It has at least one member. None is shown a cell that its own last verdict passed over.
pub(super) struct Any {
    /// Each with its verdict on the last cell.
    members: Vec<(Box<dyn Rule>, Verdict)>,
    setting: Setting,
    /// Of the last cell.
    family: Vec<u8>,
    qualifier: Vec<u8>,
}

const NO_VERDICT: Verdict = Verdict { includes: false, step: Step::Cell };

impl Any {
    pub fn new(members: &[Filter], setting: Setting, allowance: &mut Allowance) -> Result<Self> {
        let member = |filter| Ok((build(filter, setting, allowance)?, NO_VERDICT));
        let members = members.iter().map(member).collect::<Result<_>>()?;
        Ok(Self { members, setting, family: Vec::new(), qualifier: Vec::new() })
    }
}

/// A step that passes over only what both do.
fn nearer(a: Step, b: Step, setting: Setting) -> Step {
    match (a, b) {
        (Step::Seek(a), Step::Seek(b)) => Step::Seek(a.min(b)),
        // HBase goes cell by cell here, which only a rule with state can tell.
        (Step::Seek(hint), Step::Family) | (Step::Family, Step::Seek(hint))
            if setting.is_stateless =>
        {
            if hint == Hint::LaterRow {
                Step::Family
            } else {
                Step::Seek(hint)
            }
        }
        (Step::Seek(_), _) | (_, Step::Seek(_)) => Step::Cell,
        (a, b) => a.min(b),
    }
}

impl Rule for Any {
    fn reset(&mut self) {
        for (rule, last) in &mut self.members {
            rule.reset();
            *last = NO_VERDICT;
        }
    }

    fn refuses_key(&mut self, row: &[u8], work: &mut Work) -> Result<bool> {
        let mut is_refused = true;
        for (rule, _) in &mut self.members {
            is_refused &= rule.is_done() || rule.refuses_key(row, work)?;
        }
        Ok(is_refused)
    }

    fn judge(&mut self, cell: &Cell<'_>, work: &mut Work) -> Result<Verdict> {
        let is_same_family = self.family == cell.family;
        let is_same_column = is_same_family && self.qualifier == cell.qualifier;
        if !is_same_column {
            cell.family.clone_into(&mut self.family);
            cell.qualifier.clone_into(&mut self.qualifier);
        }
        let (mut includes, mut step) = (false, None);
        for (rule, last) in &mut self.members {
            last.includes = false;
            if rule.is_done() {
                continue;
            }
            let still_holds = (is_same_family || last.step == Step::Seek(Hint::LaterRow))
                && self.setting.follows(&last.step)
                && last.step.passes_over(cell, is_same_column);
            if !still_holds {
                *last = rule.judge(cell, work)?;
            }
            includes |= last.includes;
            step = Some(match step {
                Some(step) => nearer(step, last.step.clone(), self.setting),
                None => last.step.clone(),
            });
        }
        Ok(Verdict { includes, step: step.unwrap_or(Step::Cell) })
    }

    fn reshape(&self, shape: Shape) -> Shape {
        let including = self.members.iter().filter(|(_, last)| last.includes);
        including.fold(shape, |shape, (rule, _)| rule.reshape(shape))
    }

    fn keeps(&self, cell: &Cell<'_>) -> bool {
        self.members.iter().all(|(rule, _)| rule.keeps(cell))
    }

    fn refuses_row(&mut self) -> bool {
        self.members.iter_mut().all(|(rule, _)| rule.refuses_row())
    }

    fn is_done(&self) -> bool {
        self.members.iter().all(|(rule, _)| rule.is_done())
    }
}

/// Its inner rule is shown cells alone.
pub(super) struct Skip {
    inner: Box<dyn Rule>,
    has_failed: bool,
}

impl Skip {
    pub fn new(inner: Box<dyn Rule>) -> Self {
        Self { inner, has_failed: false }
    }
}

impl Rule for Skip {
    fn reset(&mut self) {
        self.inner.reset();
        self.has_failed = false;
    }

    fn judge(&mut self, cell: &Cell<'_>, work: &mut Work) -> Result<Verdict> {
        let verdict = self.inner.judge(cell, work)?;
        self.has_failed |= verdict != Verdict::INCLUDE;
        Ok(verdict)
    }

    fn reshape(&self, shape: Shape) -> Shape {
        self.inner.reshape(shape)
    }

    fn refuses_row(&mut self) -> bool {
        self.has_failed
    }
}

pub(super) struct While {
    inner: Box<dyn Rule>,
    has_failed: bool,
}

impl While {
    pub fn new(inner: Box<dyn Rule>) -> Self {
        Self { inner, has_failed: false }
    }

    fn note(&mut self, is_failure: bool) -> bool {
        self.has_failed |= is_failure;
        is_failure
    }
}

impl Rule for While {
    fn reset(&mut self) {
        self.inner.reset();
    }

    fn refuses_key(&mut self, row: &[u8], work: &mut Work) -> Result<bool> {
        let is_refused = self.inner.refuses_key(row, work)?;
        Ok(self.note(is_refused))
    }

    fn judge(&mut self, cell: &Cell<'_>, work: &mut Work) -> Result<Verdict> {
        let verdict = self.inner.judge(cell, work)?;
        self.note(verdict != Verdict::INCLUDE);
        Ok(verdict)
    }

    fn reshape(&self, shape: Shape) -> Shape {
        self.inner.reshape(shape)
    }

    fn refuses_row(&mut self) -> bool {
        let is_refused = self.inner.refuses_row();
        self.note(is_refused)
    }

    fn is_done(&self) -> bool {
        self.has_failed || self.inner.is_done()
    }
}
