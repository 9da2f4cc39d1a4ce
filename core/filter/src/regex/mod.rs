//! Regular expressions with Java's meaning, in a bounded number of steps.
//!
//! Rust's libraries differ from Java in anchors, classes and case, and those that can look around
//! do not count all their work. So a pattern is parsed here, compiled to a small program and run
//! by backtracking. A choice that has failed at a place is not tried there again, which makes the
//! search linear unless the pattern refers back, looks around or is possessive.

mod class;
mod compile;
mod cursor;
mod parse;
mod search;

use basaltdb_model::{Charset, Regex, Result};
use regex_syntax::hir::ClassUnicode;

use crate::work::{Allowance, Work};

/// Buffers that have grown past this many items are not kept for the next value.
const KEPT_ITEMS_MAX: usize = 16 << 10;

enum Tree {
    Class(ClassUnicode),
    Anchor(Anchor),
    Sequence(Vec<Tree>),
    Choice(Vec<Tree>),
    /// Groups count from 1.
    Group(usize, Box<Tree>),
    Reference(usize, Case),
    Repeat {
        body: Box<Tree>,
        min: usize,
        max: Option<usize>,
        is_lazy: bool,
    },
    /// Matched on its own, and never backtracked into.
    Enclosed(Enclosure, Box<Tree>),
}

#[derive(Clone, Copy)]
enum Enclosure {
    Atomic,
    Ahead { is_negated: bool },
    Behind { is_negated: bool },
}

#[derive(Clone, Copy)]
enum Anchor {
    Start,
    End,
    LineStart(Lines),
    LineEnd(Lines),
    LastLineEnd(Lines),
    WordBoundary { is_negated: bool },
}

/// What ends a line.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Lines {
    Unix,
    Any,
}

impl Lines {
    fn terminators(self) -> &'static [char] {
        match self {
            Self::Unix => &['\n'],
            Self::Any => &['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'],
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Case {
    Exact,
    AsciiBlind,
    UnicodeBlind,
}

pub(crate) struct Searcher {
    program: compile::Program,
    charset: Charset,
}

/// Shared by all the searches of a filter.
#[derive(Default)]
pub(crate) struct Buffers {
    text: Vec<char>,
    memory: search::Memory,
}

impl Searcher {
    pub fn new(regex: &Regex, allowance: &mut Allowance) -> Result<Self> {
        Self::of(&parse::parse(regex, allowance)?, regex.charset, allowance)
    }

    fn of(tree: &Tree, charset: Charset, allowance: &mut Allowance) -> Result<Self> {
        let program = compile::compile(tree, allowance)?;
        Ok(Self { program, charset })
    }

    /// Whether the pattern matches anywhere in `stored`.
    pub fn finds(&self, stored: &[u8], work: &mut Work) -> Result<bool> {
        work.spend(stored.len() / 4)?;
        let mut buffers = work.buffers.take().unwrap_or_default();
        let Buffers { text, memory } = &mut *buffers;
        text.clear();
        decode(stored, self.charset, text);
        let is_found = search::finds(&self.program, text, memory, work);
        if text.len().max(memory.item_count()) <= KEPT_ITEMS_MAX {
            work.buffers = Some(buffers);
        }
        is_found
    }
}

/// A pattern that must match the whole of a name. All its tests share one limit on work.
pub struct NamePattern(Searcher, Work);

impl NamePattern {
    pub fn new(pattern: String) -> Result<Self> {
        let regex = Regex { flags: 0, ..Regex::new(pattern) };
        let allowance = &mut Allowance::default();
        let tree = parse::parse(&regex, allowance)?;
        let whole = vec![Tree::Anchor(Anchor::Start), tree, Tree::Anchor(Anchor::End)];
        Ok(Self(Searcher::of(&Tree::Sequence(whole), regex.charset, allowance)?, Work::default()))
    }

    pub fn matches(&mut self, name: &str) -> Result<bool> {
        self.0.finds(name.as_bytes(), &mut self.1)
    }
}

fn decode(mut bytes: &[u8], charset: Charset, text: &mut Vec<char>) {
    if charset != Charset::Utf8 || bytes.is_ascii() {
        let is_valid = |byte: u8| byte.is_ascii() || charset == Charset::Latin1;
        let decode = |&byte| if is_valid(byte) { byte.into() } else { char::REPLACEMENT_CHARACTER };
        return text.extend(bytes.iter().map(decode));
    }
    while let Some(chunk) = bytes.utf8_chunks().next() {
        text.extend(chunk.valid().chars());
        bytes = &bytes[chunk.valid().len()..];
        // Java replaces an encoded surrogate as a whole, and Rust byte by byte.
        let invalid_length = match bytes {
            [] => return,
            [0xED, 0xA0..=0xBF, 0x80..=0xBF, ..] => 3,
            [0xED, 0xA0..=0xBF, ..] => 2,
            _ => chunk.invalid().len(),
        };
        text.push(char::REPLACEMENT_CHARACTER);
        bytes = &bytes[invalid_length..];
    }
}

#[cfg(test)]
mod tests {
    use super::NamePattern;

    #[test]
    fn a_name_pattern_matches_whole_names_only() {
        let mut pattern = NamePattern::new(r"a|(?!tmp)\w+\Q.v1".into()).unwrap();
        for (name, matches) in
            [("a", true), ("ab", false), ("x.v1", true), ("tmp.v1", false), ("x.v12", false)]
        {
            assert_eq!(pattern.matches(name), Ok(matches), "{name}");
        }
    }
}
