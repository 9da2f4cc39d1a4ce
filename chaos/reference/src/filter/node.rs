//! A filter at work, and how lists and wrappers combine their members.

use basaltdb_model::Filter;
use bytes::Bytes;

use super::leaf::Leaf;
use super::{Next, Place, Verdict};
use crate::Written;

pub struct Node<'a> {
    pub filter: &'a Filter,
    members: Vec<Node<'a>>,
    leaf: Leaf<'a>,
    /// In a `Skip`, for this row, and in a `WhileMatch`, for good: the member refused something.
    saw_refusal: bool,
    /// In a member of `Any`: its verdict on the last cell that it was shown in this row.
    last: Option<(Verdict, Written)>,
    /// In a member of `Any`: it did not keep the current cell, so it does not transform it.
    is_passed_over: bool,
}

impl<'a> Node<'a> {
    pub fn new(filter: &'a Filter, is_reversed: bool) -> Self {
        let members = filter.members().iter().map(|it| Self::new(it, is_reversed)).collect();
        let leaf = Leaf::new(filter, is_reversed);
        Self { filter, members, leaf, saw_refusal: false, last: None, is_passed_over: false }
    }

    pub fn is_done(&self) -> bool {
        match self.filter {
            Filter::All(_) => self.members.iter().any(Self::is_done),
            Filter::Any(_) => !self.members.is_empty() && self.members.iter().all(Self::is_done),
            Filter::Skip(_) => false,
            Filter::WhileMatch(_) => self.saw_refusal || self.members[0].is_done(),
            _ => self.leaf.is_done(),
        }
    }

    pub fn has_failed(&self) -> bool {
        self.leaf.has_failed || self.members.iter().any(Self::has_failed)
    }

    /// Shows the filter a row's key.
    pub fn rejects_key(&mut self, row: &[u8]) -> bool {
        if self.is_done() {
            return true;
        }
        match self.filter {
            Filter::All(_) => {
                let (mut rejects, mut may_seek) = (false, false);
                for member in &mut self.members {
                    let is_rejected = member.rejects_key(row);
                    rejects |= is_rejected;
                    may_seek |= !is_rejected && seeks(member.filter);
                }
                rejects && !may_seek
            }
            Filter::Any(_) => {
                let verdicts: Vec<_> =
                    self.members.iter_mut().map(|it| it.rejects_key(row)).collect();
                !verdicts.is_empty() && !verdicts.contains(&false)
            }
            Filter::Skip(_) => false,
            Filter::WhileMatch(_) => {
                self.saw_refusal = self.members[0].rejects_key(row);
                self.saw_refusal
            }
            _ => self.leaf.rejects_key(row),
        }
    }

    pub(super) fn judge(&mut self, row: &[u8], cell: &Written) -> Verdict {
        match self.filter {
            Filter::All(_) => self.judge_all(row, cell),
            Filter::Any(members) if members.is_empty() => Verdict::KEEP,
            Filter::Any(_) => self.judge_any(row, cell),
            Filter::Skip(_) | Filter::WhileMatch(_) => {
                let verdict = self.members[0].judge(row, cell);
                self.saw_refusal |= verdict != Verdict::KEEP;
                match verdict.next {
                    Next::Seek(_) => Verdict::drop(Next::Seek(Place::Here)),
                    _ => verdict,
                }
            }
            _ => self.leaf.judge(row, cell),
        }
    }

    /// Asks members until one drops the cell, and after that those that may seek. The one that
    /// goes furthest has its way.
    fn judge_all(&mut self, row: &[u8], cell: &Written) -> Verdict {
        let mut all = Verdict::KEEP;
        for member in &mut self.members {
            if all.keeps {
                let Verdict { keeps, next } = match member.is_done() {
                    true => Verdict::drop(Next::Family),
                    false => member.judge(row, cell),
                };
                all = Verdict { keeps, next: all.next.max(next) };
            } else if seeks(member.filter)
                && let seek @ Next::Seek(_) = member.judge(row, cell).next
            {
                all.next = all.next.max(seek);
            }
        }
        all
    }

    /// Asks every member that has not asked to skip the cell. The most cautious has its way.
    fn judge_any(&mut self, row: &[u8], cell: &Written) -> Verdict {
        let mut verdicts = Vec::new();
        for member in &mut self.members {
            member.is_passed_over = true;
            if member.is_done() {
                continue;
            }
            let verdict = match &member.last {
                Some((Verdict { next, .. }, earlier)) if next.skips(earlier, cell) => {
                    Verdict::drop(next.clone())
                }
                _ => member.judge(row, cell),
            };
            member.is_passed_over = !verdict.keeps;
            member.last = Some((verdict.clone(), cell.clone()));
            verdicts.push(verdict);
        }
        let is_seek = |verdict: &Verdict| matches!(verdict.next, Next::Seek(_));
        let is_mixed = verdicts.iter().any(is_seek) && !verdicts.iter().all(is_seek);
        let nearest = verdicts.iter().map(|verdict| verdict.next.clone()).min();
        Verdict {
            keeps: verdicts.iter().any(|verdict| verdict.keeps),
            next: nearest.filter(|_| !is_mixed).unwrap_or(Next::Cell),
        }
    }

    /// The value to return for the cell that was last judged.
    pub fn transform(&self, value: Bytes) -> Bytes {
        match self.filter {
            _ if self.is_passed_over => value,
            Filter::KeyOnly { length_as_value: false } => Bytes::new(),
            Filter::KeyOnly { .. } => (value.len() as u32).to_be_bytes().to_vec().into(),
            _ => self.members.iter().fold(value, |value, member| member.transform(value)),
        }
    }

    /// Takes cells out of the finished row. A wrapper does not let its member do that.
    pub fn edit_row(&self, cells: &mut Vec<Written>) {
        match self.filter {
            Filter::All(_) | Filter::Any(_) => {
                self.members.iter().for_each(|member| member.edit_row(cells));
            }
            _ => cells.retain(|cell| self.leaf.leaves_in_row(cell)),
        }
    }

    /// Asked of a row that still has cells. A list stops at the first member that settles it.
    pub fn rejects_row(&mut self) -> bool {
        match self.filter {
            Filter::All(_) => self.members.iter_mut().any(Self::rejects_row),
            Filter::Any(members) if members.is_empty() => false,
            Filter::Any(_) => self.members.iter_mut().all(Self::rejects_row),
            Filter::Skip(_) => self.saw_refusal,
            Filter::WhileMatch(_) => {
                let rejects = self.members[0].rejects_row();
                self.saw_refusal |= rejects;
                rejects
            }
            _ => self.leaf.rejects_row(),
        }
    }

    pub fn end_row(&mut self) {
        self.saw_refusal &= matches!(self.filter, Filter::WhileMatch(_));
        self.last = None;
        self.leaf.end_row();
        self.members.iter_mut().for_each(Self::end_row);
    }
}

/// The filters whose seeks an `All` list goes out of its way to hear.
fn seeks(filter: &Filter) -> bool {
    use Filter::*;
    matches!(filter, Prefix(_) | MultiRowRange(_) | FuzzyRow(_) | Timestamps { .. })
        || matches!(filter, ColumnPrefix(_) | MultipleColumnPrefix(_) | ColumnRange(_))
}
