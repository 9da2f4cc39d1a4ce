//! Turns a pattern's tree into a program, with counted repetitions written out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use basaltdb_model::Result;
use regex_syntax::hir::{ClassUnicode, ClassUnicodeRange};

use super::cursor::unsupported;
use super::{Anchor, Case, Enclosure, Tree};
use crate::work::Allowance;

pub(super) struct CharSet {
    ascii: u128,
    ranges: Vec<ClassUnicodeRange>,
}

impl CharSet {
    fn new(class: &ClassUnicode) -> Self {
        let members = class.iter().flat_map(|range| range.start()..=range.end());
        let ascii = members.take_while(char::is_ascii).map(|member| 1 << member as u32).sum();
        Self { ascii, ranges: class.ranges().to_vec() }
    }

    #[inline]
    pub fn contains(&self, character: char) -> bool {
        if character.is_ascii() {
            return self.ascii >> character as u32 & 1 != 0;
        }
        let index = self.ranges.partition_point(|range| range.end() < character);
        self.ranges.get(index).is_some_and(|range| range.start() <= character)
    }
}

/// Slots hold places in the text. Each instruction goes on to the next unless it says otherwise.
pub(super) enum Instruction {
    Take(Arc<CharSet>),
    Assert(Anchor),
    /// Tries `first`, then `second`. With a `memo` it is tried only once at each place.
    Fork {
        first: usize,
        second: usize,
        memo: Option<usize>,
    },
    Jump(usize),
    Mark {
        slot: usize,
    },
    /// Leaves a loop whose round began at the place in `slot`, if it has not moved since.
    LeaveIfStill {
        slot: usize,
        exit: usize,
    },
    /// A group has three slots: where it was last entered, and the ends of what it last matched.
    Capture {
        slots: usize,
    },
    Refer {
        slots: usize,
        case: Case,
    },
    /// Runs what follows up to its own `Accept`. A match of that has one of `lengths`.
    Enclose {
        enclosure: Enclosure,
        lengths: (usize, usize),
        exit: usize,
    },
    Accept,
}

#[derive(Default)]
pub(super) struct Program {
    pub instructions: Vec<Instruction>,
    pub slot_count: usize,
    pub memo_count: usize,
}

struct Compiler<'a> {
    program: Program,
    /// The first slot of each group that is referred to.
    group_slots: BTreeMap<usize, usize>,
    /// By the address of their class, so that the copies of a repeated class share one.
    sets: BTreeMap<*const ClassUnicode, Arc<CharSet>>,
    enclosure_depth: usize,
    allowance: &'a mut Allowance,
}

pub(super) fn compile(tree: &Tree, allowance: &mut Allowance) -> Result<Program> {
    let mut referred = BTreeSet::new();
    tree.find_references(&mut referred);
    let group_slots: BTreeMap<_, _> = referred.into_iter().zip((0..).step_by(3)).collect();
    let program = Program { slot_count: 3 * group_slots.len(), ..Program::default() };
    let mut compiler =
        Compiler { program, group_slots, sets: BTreeMap::new(), enclosure_depth: 0, allowance };
    compiler.add_tree(tree)?;
    compiler.add(Instruction::Accept);
    Ok(compiler.program)
}

impl Tree {
    fn find_references(&self, found: &mut BTreeSet<usize>) {
        match self {
            Self::Reference(group, _) => drop(found.insert(*group)),
            Self::Sequence(parts) | Self::Choice(parts) => {
                parts.iter().for_each(|part| part.find_references(found))
            }
            Self::Group(_, body) | Self::Repeat { body, .. } | Self::Enclosed(_, body) => {
                body.find_references(found)
            }
            Self::Class(_) | Self::Anchor(_) => {}
        }
    }

    /// The fewest and the most characters that it matches. `usize::MAX` is no bound.
    fn lengths(&self) -> (usize, usize) {
        match self {
            Self::Class(_) => (1, 1),
            Self::Reference(..) => (0, usize::MAX),
            Self::Group(_, body) | Self::Enclosed(Enclosure::Atomic, body) => body.lengths(),
            Self::Anchor(_) | Self::Enclosed(..) => (0, 0),
            Self::Sequence(parts) => (parts.iter().map(Self::lengths))
                .fold((0, 0), |a, b| (a.0.saturating_add(b.0), a.1.saturating_add(b.1))),
            Self::Choice(parts) => (parts.iter().map(Self::lengths))
                .fold((usize::MAX, 0), |a, b| (a.0.min(b.0), a.1.max(b.1))),
            Self::Repeat { body, min, max, .. } => {
                let (fewest, most) = body.lengths();
                (fewest.saturating_mul(*min), most.saturating_mul(max.unwrap_or(usize::MAX)))
            }
        }
    }
}

impl Compiler<'_> {
    fn here(&self) -> usize {
        self.program.instructions.len()
    }

    fn add(&mut self, instruction: Instruction) -> usize {
        self.program.instructions.push(instruction);
        self.here() - 1
    }

    /// Keeps a place for an instruction whose target is not yet known.
    fn reserve(&mut self) -> usize {
        self.add(Instruction::Accept)
    }

    /// Puts at `place` a choice between what follows it and what will be added next.
    fn set_fork(&mut self, place: usize, is_lazy: bool) {
        let (inside, past) = (place + 1, self.here());
        let (first, second) = if is_lazy { (past, inside) } else { (inside, past) };
        // Elsewhere the outcome depends on more than the place, or is needed more than once.
        let can_remember = self.group_slots.is_empty() && self.enclosure_depth == 0;
        let memo = can_remember.then_some(self.program.memo_count);
        self.program.memo_count += usize::from(can_remember);
        self.program.instructions[place] = Instruction::Fork { first, second, memo };
    }

    fn add_tree(&mut self, tree: &Tree) -> Result<()> {
        self.allowance.take(1)?;
        match tree {
            Tree::Class(class) => {
                let set = self.sets.entry(class).or_insert_with(|| CharSet::new(class).into());
                let take = Instruction::Take(set.clone());
                self.add(take);
            }
            Tree::Anchor(anchor) => drop(self.add(Instruction::Assert(*anchor))),
            Tree::Sequence(parts) => parts.iter().try_for_each(|part| self.add_tree(part))?,
            Tree::Choice(branches) => self.add_choice(branches)?,
            Tree::Group(number, body) => match self.group_slots.get(number).copied() {
                Some(slots) => {
                    self.add(Instruction::Mark { slot: slots });
                    self.add_tree(body)?;
                    self.add(Instruction::Capture { slots });
                }
                None => self.add_tree(body)?,
            },
            Tree::Reference(number, case) => {
                self.add(Instruction::Refer { slots: self.group_slots[number], case: *case });
            }
            Tree::Repeat { body, min, max, is_lazy } => {
                (0..*min).try_for_each(|_| self.add_tree(body))?;
                match max {
                    Some(max) => self.add_options(body, max - min, *is_lazy)?,
                    None => self.add_loop(body, *is_lazy)?,
                }
            }
            Tree::Enclosed(enclosure, body) => self.add_enclosed(*enclosure, body)?,
        }
        Ok(())
    }

    fn add_choice(&mut self, branches: &[Tree]) -> Result<()> {
        let Some((last, others)) = branches.split_last() else { return Ok(()) };
        let mut exits = Vec::new();
        for branch in others {
            let fork = self.reserve();
            self.add_tree(branch)?;
            exits.push(self.reserve());
            self.set_fork(fork, false);
        }
        self.add_tree(last)?;
        for exit in exits {
            self.program.instructions[exit] = Instruction::Jump(self.here());
        }
        Ok(())
    }

    fn add_options(&mut self, body: &Tree, count: usize, is_lazy: bool) -> Result<()> {
        let mut forks = Vec::new();
        for _ in 0..count {
            forks.push(self.reserve());
            self.add_tree(body)?;
        }
        forks.into_iter().for_each(|fork| self.set_fork(fork, is_lazy));
        Ok(())
    }

    fn add_loop(&mut self, body: &Tree, is_lazy: bool) -> Result<()> {
        let fork = self.reserve();
        if body.lengths().0 > 0 {
            self.add_tree(body)?;
        } else {
            let slot = self.program.slot_count;
            self.program.slot_count += 1;
            self.add(Instruction::Mark { slot });
            self.add_tree(body)?;
            self.add(Instruction::LeaveIfStill { slot, exit: self.here() + 2 });
        }
        self.add(Instruction::Jump(fork));
        self.set_fork(fork, is_lazy);
        Ok(())
    }

    fn add_enclosed(&mut self, enclosure: Enclosure, body: &Tree) -> Result<()> {
        let (place, lengths) = (self.reserve(), body.lengths());
        if matches!(enclosure, Enclosure::Behind { .. }) && lengths.1 == usize::MAX {
            return unsupported("a look-behind of unbounded length");
        }
        self.enclosure_depth += 1;
        self.add_tree(body)?;
        self.enclosure_depth -= 1;
        let exit = self.add(Instruction::Accept) + 1;
        self.program.instructions[place] = Instruction::Enclose { enclosure, lengths, exit };
        Ok(())
    }
}
