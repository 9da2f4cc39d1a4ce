//! Runs a program over a text, by backtracking.

use basaltdb_model::{Error, Result};

use super::compile::{CharSet, Instruction, Program};
use super::{Anchor, Case, Enclosure, Lines};
use crate::work::Work;

/// 64 MiB of them.
const FRAMES_MAX: usize = 4 << 20;
/// 16 MiB of them. A search that would need more goes without, and has only its steps.
const MEMO_BITS_MAX: usize = 128 << 20;
/// Testing this many characters in a run takes about as long as one instruction.
const CHARACTERS_PER_STEP: usize = 4;
const UNSET: u32 = u32::MAX;

/// What to do on the way back from a failure.
#[derive(Clone, Copy)]
enum Frame {
    Retry {
        counter: u32,
        place: u32,
    },
    /// A retry at each place from `last` back to `first`.
    Retreat {
        counter: u32,
        first: u32,
        last: u32,
    },
    Restore {
        slot: u32,
        place: u32,
    },
}

#[derive(Default)]
pub(super) struct Memory {
    frames: Vec<Frame>,
    slots: Vec<u32>,
    /// A bit for each fork at each place.
    tried: Vec<u64>,
}

impl Memory {
    pub fn item_count(&self) -> usize {
        self.frames.capacity() + self.tried.capacity()
    }
}

struct Search<'a> {
    program: &'a Program,
    text: &'a [char],
    memory: &'a mut Memory,
    work: &'a mut Work,
}

pub(super) fn finds(
    program: &Program,
    text: &[char],
    memory: &mut Memory,
    work: &mut Work,
) -> Result<bool> {
    let memo_bits = program.memo_count * (text.len() + 1);
    memory.frames.clear();
    memory.slots.clear();
    memory.slots.resize(program.slot_count, UNSET);
    memory.tried.clear();
    memory.tried.resize(if memo_bits <= MEMO_BITS_MAX { memo_bits.div_ceil(64) } else { 0 }, 0);
    work.spend((memory.slots.len() + memory.tried.len()) / 8)?;
    let mut search = Search { program, text, memory, work };
    for start in 0..=text.len() {
        match &program.instructions[0] {
            Instruction::Assert(Anchor::Start) if start > 0 => break,
            Instruction::Take(set) if !text.get(start).is_some_and(|&it| set.contains(it)) => {}
            _ if search.run(0, start, None)?.is_some() => return Ok(true),
            _ => {}
        }
    }
    Ok(false)
}

impl Search<'_> {
    /// Where the first match from `place` ends, which must be at `end` if that is given. A match
    /// leaves its captures, and no way back into it.
    fn run(
        &mut self,
        mut counter: usize,
        mut place: usize,
        end: Option<usize>,
    ) -> Result<Option<usize>> {
        let base = self.memory.frames.len();
        loop {
            self.work.spend(1)?;
            let next = match &self.program.instructions[counter] {
                Instruction::Accept if end.is_none_or(|end| end == place) => {
                    let is_restore = |frame: &Frame| matches!(frame, Frame::Restore { .. });
                    self.memory.frames.extract_if(base.., |it| !is_restore(it)).for_each(drop);
                    return Ok(Some(place));
                }
                instruction => self.step(instruction, counter + 1, place)?,
            };
            match next.or_else(|| self.backtrack(base)) {
                Some(next) => (counter, place) = next,
                None => return Ok(None),
            }
        }
    }

    /// The next instruction and place, or `None` on failure.
    #[inline(always)]
    fn step(
        &mut self,
        instruction: &Instruction,
        next: usize,
        place: usize,
    ) -> Result<Option<(usize, usize)>> {
        Ok(match *instruction {
            Instruction::Take(ref set) => {
                self.text.get(place).filter(|&&it| set.contains(it)).map(|_| (next, place + 1))
            }
            Instruction::TakeRun { ref set, memo } => {
                self.take_run(set, memo, next, place)?.map(|end| (next, end))
            }
            Instruction::Assert(anchor) => {
                anchor.holds(self.text.split_at(place)).then_some((next, place))
            }
            Instruction::Fork { memo: Some(memo), .. } if self.was_tried(memo, place) => None,
            Instruction::Fork { first, second, .. } => {
                self.push(Frame::Retry { counter: second as u32, place: place as u32 })?;
                Some((first, place))
            }
            Instruction::Jump(target) => Some((target, place)),
            Instruction::Mark { slot } => {
                self.set(slot, place as u32)?;
                Some((next, place))
            }
            Instruction::LeaveIfStill { slot, exit } => {
                Some((if self.memory.slots[slot] == place as u32 { exit } else { next }, place))
            }
            Instruction::Capture { slots } => {
                self.set(slots + 1, self.memory.slots[slots])?;
                self.set(slots + 2, place as u32)?;
                Some((next, place))
            }
            Instruction::Refer { slots, case } => {
                self.refer(slots, case, place)?.map(|end| (next, end))
            }
            Instruction::Enclose { enclosure, lengths, exit } => {
                self.enclose(enclosure, lengths, next, place)?.map(|end| (exit, end))
            }
            Instruction::Accept => None,
        })
    }

    /// Where the run from `place` ends. One frame stands for all its shorter forms.
    fn take_run(
        &mut self,
        set: &CharSet,
        memo: Option<usize>,
        next: usize,
        place: usize,
    ) -> Result<Option<usize>> {
        let members = self.text[place..].iter().take_while(|&&it| set.contains(it));
        let length = match memo {
            None => members.count(),
            Some(memo) if self.was_tried(memo, place) => return Ok(None),
            Some(memo) => {
                members.zip(place + 1..).take_while(|&(_, end)| !self.was_tried(memo, end)).count()
            }
        };
        self.work.spend(length / CHARACTERS_PER_STEP)?;
        if length > 0 {
            let (first, last) = (place as u32, (place + length - 1) as u32);
            self.push(Frame::Retreat { counter: next as u32, first, last })?;
        }
        Ok(Some(place + length))
    }

    /// The last of the places at which the instruction may hold. Those before it stay open.
    fn retreat(&mut self, counter: u32, first: u32, last: u32) -> Option<usize> {
        let mut place = last;
        if let Instruction::Take(set) = &self.program.instructions[counter as usize] {
            let given_back = &self.text[first as usize..=last as usize];
            let offset = given_back.iter().rposition(|&it| set.contains(it));
            self.work.add((given_back.len() - offset.unwrap_or(0)) / CHARACTERS_PER_STEP);
            place = first + offset? as u32;
        }
        if place > first {
            self.memory.frames.push(Frame::Retreat { counter, first, last: place - 1 });
        }
        Some(place as usize)
    }

    #[inline]
    fn was_tried(&mut self, memo: usize, place: usize) -> bool {
        let bit = place * self.program.memo_count + memo;
        let Some(word) = self.memory.tried.get_mut(bit / 64) else { return false };
        let mask = 1 << (bit % 64);
        std::mem::replace(word, *word | mask) & mask != 0
    }

    #[inline]
    fn push(&mut self, frame: Frame) -> Result<()> {
        if self.memory.frames.len() >= FRAMES_MAX {
            return Err(Error::InvalidArgument(format!(
                "a regular expression has over {FRAMES_MAX} choices open in one value"
            )));
        }
        self.memory.frames.push(frame);
        Ok(())
    }

    fn set(&mut self, slot: usize, place: u32) -> Result<()> {
        let place = std::mem::replace(&mut self.memory.slots[slot], place);
        self.push(Frame::Restore { slot: slot as u32, place })
    }

    /// Undoes everything since the last open choice above `base`, and takes its other branch.
    #[inline]
    fn backtrack(&mut self, base: usize) -> Option<(usize, usize)> {
        while self.memory.frames.len() > base {
            match self.memory.frames.pop()? {
                Frame::Retry { counter, place } => return Some((counter as usize, place as usize)),
                Frame::Retreat { counter, first, last } => {
                    if let Some(place) = self.retreat(counter, first, last) {
                        return Some((counter as usize, place));
                    }
                }
                Frame::Restore { slot, place } => self.memory.slots[slot as usize] = place,
            }
        }
        None
    }

    fn refer(&mut self, slots: usize, case: Case, place: usize) -> Result<Option<usize>> {
        let [start, end] = [1, 2].map(|slot| self.memory.slots[slots + slot] as usize);
        let Some(captured) = self.text.get(start..end) else { return Ok(None) };
        let is_same = |&(a, b): &(&char, &char)| match case {
            Case::Exact => a == b,
            Case::AsciiBlind => a.eq_ignore_ascii_case(b),
            Case::UnicodeBlind => {
                a.to_lowercase().eq(b.to_lowercase()) || a.to_uppercase().eq(b.to_uppercase())
            }
        };
        let length = captured.iter().zip(&self.text[place..]).take_while(is_same).count();
        self.work.spend(length)?;
        Ok((length == captured.len()).then_some(place + length))
    }

    /// Where to go on in the text, if the enclosure whose body is at `body` holds.
    fn enclose(
        &mut self,
        enclosure: Enclosure,
        (shortest, longest): (usize, usize),
        body: usize,
        place: usize,
    ) -> Result<Option<usize>> {
        let holds = match enclosure {
            Enclosure::Atomic => return self.run(body, place, None),
            Enclosure::Ahead { is_negated } => self.run(body, place, None)?.is_some() != is_negated,
            Enclosure::Behind { is_negated } => {
                let attempts = (shortest..=longest.min(place))
                    .map(|length| self.run(body, place - length, Some(place)));
                attempts.filter_map(Result::transpose).next().transpose()?.is_some() != is_negated
            }
        };
        Ok(holds.then_some(place))
    }
}

impl Anchor {
    fn holds(self, (before, after): (&[char], &[char])) -> bool {
        let (last, next) = (before.last(), after.first());
        let ends_line = |lines: Lines, it: &char| lines.terminators().contains(it);
        let splits_pair = |lines| lines == Lines::Any && last == Some(&'\r') && next == Some(&'\n');
        match self {
            Self::Start => before.is_empty(),
            Self::End => after.is_empty(),
            Self::LineStart(lines) => {
                next.is_some() && last.is_none_or(|it| ends_line(lines, it)) && !splits_pair(lines)
            }
            Self::LineEnd(lines) => {
                next.is_none_or(|it| ends_line(lines, it)) && !splits_pair(lines)
            }
            Self::LastLineEnd(lines) => {
                let is_last = after.len() <= 1 || (lines == Lines::Any && after == ['\r', '\n']);
                is_last && Self::LineEnd(lines).holds((before, after))
            }
            Self::WordBoundary { is_negated } => {
                let is_word =
                    |it: Option<&char>| it.is_some_and(|&it| regex_syntax::is_word_character(it));
                (is_word(last) != is_word(next)) != is_negated
            }
        }
    }
}
