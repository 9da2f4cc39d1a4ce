//! Java's syntax.

use std::collections::BTreeMap;

use basaltdb_model::{Regex, Result};

use super::class::{self, VERTICAL_SPACE};
use super::cursor::{Cursor, invalid, unsupported};
use super::{Anchor, Enclosure, Tree};
use crate::work::Allowance;

const INLINE_FLAGS: [(&str, u32); 7] = [
    ("d", Regex::UNIX_LINES),
    ("i", Regex::CASE_INSENSITIVE),
    ("x", Regex::COMMENTS),
    ("m", Regex::MULTILINE),
    ("s", Regex::DOTALL),
    ("u", Regex::UNICODE_CASE),
    ("U", Regex::UNICODE_CHARACTER_CLASS | Regex::UNICODE_CASE),
];
const ENCLOSURES: [(&str, Enclosure); 5] = [
    ("?>", Enclosure::Atomic),
    ("?=", Enclosure::Ahead { is_negated: false }),
    ("?!", Enclosure::Ahead { is_negated: true }),
    ("?<=", Enclosure::Behind { is_negated: false }),
    ("?<!", Enclosure::Behind { is_negated: true }),
];

struct Parser<'a> {
    cursor: Cursor<'a>,
    /// Of the groups opened so far.
    group_count: usize,
    group_numbers: BTreeMap<String, usize>,
}

pub(super) fn parse(regex: &Regex, allowance: &mut Allowance) -> Result<Tree> {
    let known = INLINE_FLAGS.iter().fold(Regex::LITERAL, |known, (_, flag)| known | flag);
    if regex.flags & !known != 0 {
        return unsupported(format_args!("the flag {:#x}", regex.flags & !known));
    }
    allowance.take(regex.pattern.len())?;
    let mut parser = Parser {
        cursor: Cursor::new(regex, allowance),
        group_count: 0,
        group_numbers: BTreeMap::new(),
    };
    let tree = parser.choice()?;
    if parser.cursor.peek().is_some() { invalid("a ) that closes nothing") } else { Ok(tree) }
}

fn sole_or(join: fn(Vec<Tree>) -> Tree, parts: Vec<Tree>) -> Tree {
    <[Tree; 1]>::try_from(parts).map_or_else(join, |[sole]| sole)
}

impl Parser<'_> {
    fn choice(&mut self) -> Result<Tree> {
        let mut branches = vec![self.sequence()?];
        while self.cursor.eat("|") {
            branches.push(self.sequence()?);
        }
        Ok(sole_or(Tree::Choice, branches))
    }

    fn sequence(&mut self) -> Result<Tree> {
        let mut parts = Vec::new();
        while !self.cursor.is_at("|")
            && !self.cursor.is_at(")")
            && let Some(next) = self.cursor.next()
        {
            if let Some(atom) = self.atom(next)? {
                parts.push(self.repeated(atom)?);
            }
        }
        Ok(sole_or(Tree::Sequence, parts))
    }

    /// `None` if it only sets flags.
    fn atom(&mut self, first: (char, bool)) -> Result<Option<Tree>> {
        let (lines, is_multiline) = (self.cursor.lines(), self.cursor.has(Regex::MULTILINE));
        Ok(Some(match first {
            ('(', false) => return self.group(),
            ('[', false) => Tree::Class(self.cursor.bracketed()?),
            ('\\', false) => self.escape()?,
            ('^', false) if is_multiline => Tree::Anchor(Anchor::LineStart(lines)),
            ('^', false) => Tree::Anchor(Anchor::Start),
            ('$', false) if is_multiline => Tree::Anchor(Anchor::LineEnd(lines)),
            ('$', false) => Tree::Anchor(Anchor::LastLineEnd(lines)),
            ('.', false) => {
                let excluded =
                    if self.cursor.has(Regex::DOTALL) { &[] } else { lines.terminators() };
                Tree::Class(class::negated_if(true, class::of(excluded.iter().copied())))
            }
            ('*' | '+' | '?' | '{', false) => return invalid("a repetition of nothing"),
            (literal, _) => self.literal(literal),
        }))
    }

    fn literal(&self, literal: char) -> Tree {
        Tree::Class(class::range(literal, literal, self.cursor.case()))
    }

    fn repeated(&mut self, atom: Tree) -> Result<Tree> {
        let (min, max) = match self.cursor.peek() {
            _ if self.cursor.eat("*") => (0, None),
            _ if self.cursor.eat("+") => (1, None),
            _ if self.cursor.eat("?") => (0, Some(1)),
            _ if self.cursor.eat("{") => self.counts()?,
            _ => return Ok(atom),
        };
        let is_lazy = self.cursor.eat("?");
        let repeat = Tree::Repeat { body: Box::new(atom), min, max, is_lazy };
        let is_possessive = !is_lazy && self.cursor.eat("+");
        Ok(if is_possessive { Tree::Enclosed(Enclosure::Atomic, Box::new(repeat)) } else { repeat })
    }

    fn counts(&mut self) -> Result<(usize, Option<usize>)> {
        let count = |cursor: &mut Cursor| {
            let (count, length) = cursor.digits(10, usize::MAX, i32::MAX as u32, 0);
            (length > 0).then_some(count as usize)
        };
        let min = count(&mut self.cursor);
        let max = if self.cursor.eat(",") { count(&mut self.cursor) } else { min };
        match min {
            Some(min) if max.is_none_or(|max| min <= max) && self.cursor.eat("}") => Ok((min, max)),
            _ => invalid("a malformed count of repetitions"),
        }
    }

    fn group(&mut self) -> Result<Option<Tree>> {
        let outer_flags = self.cursor.flags;
        let enclosure = ENCLOSURES.iter().find(|(opening, _)| self.cursor.eat(opening));
        let mut number = None;
        if enclosure.is_none() {
            let name = self.cursor.eat("?<").then(|| self.group_name()).transpose()?;
            if name.as_ref().is_some_and(|name| self.group_numbers.contains_key(name)) {
                return invalid("two groups of one name");
            }
            if name.is_some() || !self.cursor.eat("?") {
                self.group_count += 1;
                number = Some(self.group_count);
                self.group_numbers.extend(name.zip(number));
            } else if !self.set_flags()? {
                return Ok(None);
            }
        }
        self.cursor.enter()?;
        let body = self.choice()?;
        if !self.cursor.eat(")") {
            return invalid("a group that is not closed");
        }
        self.cursor.leave();
        self.cursor.flags = outer_flags;
        Ok(Some(match (enclosure, number) {
            (Some(&(_, enclosure)), _) => Tree::Enclosed(enclosure, Box::new(body)),
            (_, Some(number)) => Tree::Group(number, Box::new(body)),
            _ => body,
        }))
    }

    fn group_name(&mut self) -> Result<String> {
        let name = self.cursor.name_until('>')?;
        let is_valid = name.starts_with(|first: char| first.is_ascii_alphabetic())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric());
        if is_valid { Ok(name) } else { invalid("a malformed name for a group") }
    }

    /// Returns whether a group follows the flags.
    fn set_flags(&mut self) -> Result<bool> {
        let mut turns_on = true;
        loop {
            match INLINE_FLAGS.iter().find(|(letter, _)| self.cursor.eat(letter)) {
                Some((_, flag)) if turns_on => self.cursor.flags |= flag,
                Some((_, flag)) => self.cursor.flags &= !flag,
                None if turns_on && self.cursor.eat("-") => turns_on = false,
                None if self.cursor.eat(":") => return Ok(true),
                None if self.cursor.eat(")") => return Ok(false),
                None if self.cursor.eat("c") => return unsupported("canonical equivalence"),
                None => return invalid("an unknown kind of group"),
            }
        }
    }

    fn escape(&mut self) -> Result<Tree> {
        let (letter, case) = (self.cursor.escaped()?, self.cursor.case());
        Ok(match letter {
            'A' | 'G' => Tree::Anchor(Anchor::Start),
            'z' => Tree::Anchor(Anchor::End),
            'Z' => Tree::Anchor(Anchor::LastLineEnd(self.cursor.lines())),
            'b' if self.cursor.is_at("{g}") => return unsupported("\\b{g}"),
            'b' | 'B' => Tree::Anchor(Anchor::WordBoundary { is_negated: letter == 'B' }),
            'R' => {
                let pair = Tree::Sequence(vec![self.literal('\r'), self.literal('\n')]);
                let single = class::look_up(VERTICAL_SPACE).map(Tree::Class);
                let either = Tree::Choice([pair].into_iter().chain(single).collect());
                // Java does not backtrack into a line break that is repeated.
                match self.cursor.peek() {
                    Some(('*' | '+' | '?' | '{', false)) => {
                        Tree::Enclosed(Enclosure::Atomic, Box::new(either))
                    }
                    _ => either,
                }
            }
            // Further digits belong to the number only if there is such a group already.
            '1'..='9' => {
                let (first, group_count) = (letter as u32 - '0' as u32, self.group_count);
                let (number, _) = self.cursor.digits(10, usize::MAX, group_count as u32, first);
                Tree::Reference(number as usize, case)
            }
            'k' if self.cursor.eat("<") => {
                let name = self.group_name()?;
                match self.group_numbers.get(&name) {
                    Some(&number) => Tree::Reference(number, case),
                    None => return invalid("a reference to a name that no earlier group has"),
                }
            }
            _ => match self.cursor.named_class(letter)? {
                Some(class) => Tree::Class(class),
                None => {
                    let character = self.cursor.character(letter)?;
                    self.literal(character)
                }
            },
        })
    }
}
