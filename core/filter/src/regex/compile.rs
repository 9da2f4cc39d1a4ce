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

    fn byte_count(&self) -> usize {
        /// The counts of its `Arc`, and what the allocator adds.
        const OVERHEAD_BYTES: usize = 48;
        OVERHEAD_BYTES + size_of::<Self>() + size_of_val(&self.ranges[..])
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
    /// Takes all the members that come next, and gives them back one by one. With a `memo` it
    /// reaches each place only once.
    TakeRun {
        set: Arc<CharSet>,
        memo: Option<usize>,
    },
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
    /// By address too, so that a tree is measured once however often it is written out.
    lengths: BTreeMap<*const Tree, (usize, usize)>,
    enclosure_depth: usize,
    allowance: &'a mut Allowance,
}

pub(super) fn compile(tree: &Tree, allowance: &mut Allowance) -> Result<Program> {
    let mut referred = BTreeSet::new();
    tree.find_references(&mut referred);
    let group_slots: BTreeMap<_, _> = referred.into_iter().zip((0..).step_by(3)).collect();
    let program = Program { slot_count: 3 * group_slots.len(), ..Program::default() };
    let mut compiler = Compiler {
        program,
        group_slots,
        sets: BTreeMap::new(),
        lengths: BTreeMap::new(),
        enclosure_depth: 0,
        allowance,
    };
    compiler.add_tree(tree)?;
    compiler.add(Instruction::Accept);
    let Compiler { mut program, sets, .. } = compiler;
    program.instructions.shrink_to_fit();
    allowance.program_bytes += size_of_val(&program.instructions[..])
        + sets.values().map(|set| set.byte_count()).sum::<usize>();
    Ok(program)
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
}

impl Compiler<'_> {
    /// The fewest and the most characters that `tree` matches. `usize::MAX` is no bound.
    fn lengths(&mut self, tree: &Tree) -> (usize, usize) {
        if let Some(known) = self.lengths.get(&std::ptr::from_ref(tree)) {
            return *known;
        }
        let lengths = match tree {
            Tree::Class(_) => return (1, 1),
            Tree::Reference(..) => (0, usize::MAX),
            Tree::Group(_, body) | Tree::Enclosed(Enclosure::Atomic, body) => self.lengths(body),
            Tree::Anchor(_) | Tree::Enclosed(..) => (0, 0),
            Tree::Sequence(parts) => (parts.iter().map(|part| self.lengths(part)))
                .fold((0, 0), |a, b| (b.0.saturating_add(a.0), b.1.saturating_add(a.1))),
            Tree::Choice(parts) => (parts.iter().map(|part| self.lengths(part)))
                .fold((usize::MAX, 0), |a, b| (b.0.min(a.0), b.1.max(a.1))),
            Tree::Repeat { body, min, max, .. } => {
                let (fewest, most) = self.lengths(body);
                (fewest.saturating_mul(*min), most.saturating_mul(max.unwrap_or(usize::MAX)))
            }
        };
        self.lengths.insert(tree, lengths);
        lengths
    }

    fn set_of(&mut self, class: &ClassUnicode) -> Arc<CharSet> {
        self.sets.entry(class).or_insert_with(|| CharSet::new(class).into()).clone()
    }

    fn new_memo(&mut self) -> Option<usize> {
        // Elsewhere the outcome depends on more than the place, or is needed more than once.
        let can_remember = self.group_slots.is_empty() && self.enclosure_depth == 0;
        let memo = can_remember.then_some(self.program.memo_count);
        self.program.memo_count += usize::from(can_remember);
        memo
    }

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
        let memo = self.new_memo();
        self.program.instructions[place] = Instruction::Fork { first, second, memo };
    }

    fn add_tree(&mut self, tree: &Tree) -> Result<()> {
        self.allowance.take(1)?;
        match tree {
            Tree::Class(class) => {
                let take = Instruction::Take(self.set_of(class));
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
        if let (Tree::Class(class), false) = (body, is_lazy) {
            let run = Instruction::TakeRun { set: self.set_of(class), memo: self.new_memo() };
            self.add(run);
            return Ok(());
        }
        let fork = self.reserve();
        if self.lengths(body).0 > 0 {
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
        let (place, lengths) = (self.reserve(), self.lengths(body));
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
