//! A place in a pattern, with the flags in force there. It reads the escapes that are characters.

use basaltdb_model::{Error, Regex, Result};

use super::{Case, Lines};
use crate::work::Allowance;

const DEPTH_MAX: usize = 64;

pub(super) struct Cursor<'a> {
    /// Each character, and whether it is quoted, as between `\Q` and `\E`.
    pattern: Vec<(char, bool)>,
    position: usize,
    pub flags: u32,
    depth: usize,
    pub allowance: &'a mut Allowance,
}

pub(super) fn invalid<T>(reason: &str) -> Result<T> {
    Err(Error::InvalidArgument(format!("the regular expression has {reason}")))
}

pub(super) fn unsupported<T>(feature: impl std::fmt::Display) -> Result<T> {
    Err(Error::Unsupported(format!("{feature} in a regular expression")))
}

impl<'a> Cursor<'a> {
    pub fn new(regex: &Regex, allowance: &'a mut Allowance) -> Self {
        let is_literal = regex.flags & Regex::LITERAL != 0;
        let (mut pattern, mut is_quoted) = (Vec::new(), is_literal);
        let mut rest = regex.pattern.chars().peekable();
        while let Some(next) = rest.next() {
            if next != '\\' || is_literal {
                pattern.push((next, is_quoted));
            } else if rest.next_if_eq(if is_quoted { &'E' } else { &'Q' }).is_some() {
                is_quoted = !is_quoted;
            } else {
                pattern.push((next, is_quoted));
                pattern.extend(rest.next_if(|_| !is_quoted).map(|escaped| (escaped, false)));
            }
        }
        Self { pattern, position: 0, flags: regex.flags, depth: 0, allowance }
    }

    pub fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    pub fn lines(&self) -> Lines {
        if self.has(Regex::UNIX_LINES) { Lines::Unix } else { Lines::Any }
    }

    pub fn case(&self) -> Case {
        match self.has(Regex::UNICODE_CASE | Regex::UNICODE_CHARACTER_CLASS) {
            _ if !self.has(Regex::CASE_INSENSITIVE) => Case::Exact,
            true => Case::UnicodeBlind,
            false => Case::AsciiBlind,
        }
    }

    pub fn enter(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > DEPTH_MAX {
            return invalid(&format!("brackets nested over {DEPTH_MAX} deep"));
        }
        Ok(())
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    /// The next character that is no blank or comment, and whether it is quoted.
    pub fn peek(&mut self) -> Option<(char, bool)> {
        let mut is_comment = false;
        loop {
            let next = *self.pattern.get(self.position)?;
            match next {
                _ if !self.has(Regex::COMMENTS) => return Some(next),
                (end, _) if is_comment && self.lines().terminators().contains(&end) => {
                    is_comment = false;
                    continue;
                }
                _ if is_comment => {}
                ('#', false) => is_comment = true,
                (' ' | '\t'..='\r', false) => {}
                _ => return Some(next),
            }
            self.position += 1;
        }
    }

    pub fn next(&mut self) -> Option<(char, bool)> {
        self.peek().inspect(|_| self.position += 1)
    }

    /// Whether `syntax` comes next, unquoted.
    pub fn is_at(&mut self, syntax: &str) -> bool {
        self.peek();
        let mut rest = self.pattern[self.position..].iter();
        syntax.chars().all(|wanted| rest.next() == Some(&(wanted, false)))
    }

    /// Passes over `syntax`, which is ASCII, if it comes next.
    pub fn eat(&mut self, syntax: &str) -> bool {
        let is_here = self.is_at(syntax);
        self.position += if is_here { syntax.len() } else { 0 };
        is_here
    }

    /// The very next character, be it a blank.
    pub fn escaped(&mut self) -> Result<char> {
        let Some(&(next, _)) = self.pattern.get(self.position) else {
            return invalid("an unfinished escape");
        };
        self.position += 1;
        Ok(next)
    }

    /// Reads digits onto `number` while there are at most `length_max` and it stays within `max`.
    pub fn digits(
        &mut self,
        radix: u32,
        length_max: usize,
        max: u32,
        mut number: u32,
    ) -> (u32, usize) {
        let mut length = 0;
        while length < length_max
            && let Some((next, false)) = self.peek()
            && let Some(digit) = next.to_digit(radix)
            && let Some(longer) = number.checked_mul(radix).and_then(|it| it.checked_add(digit))
            && longer <= max
        {
            (number, length, self.position) = (longer, length + 1, self.position + 1);
        }
        (number, length)
    }

    pub fn name_until(&mut self, end: char) -> Result<String> {
        let mut name = String::new();
        loop {
            match self.next() {
                Some((next, false)) if next == end && !name.is_empty() => return Ok(name),
                Some((next, false)) if name.len() < 200 => name.push(next),
                _ => return invalid("an unfinished name"),
            }
        }
    }

    fn hexadecimal(&mut self, length: usize) -> Result<u32> {
        match self.digits(16, length, u32::MAX, 0) {
            (number, read) if read == length => Ok(number),
            _ => invalid("an escape with too few hexadecimal digits"),
        }
    }

    /// The character for which a backslash, `letter` and what follows stand.
    pub fn character(&mut self, letter: char) -> Result<char> {
        let code = match letter {
            'a' => 0x07,
            'e' => 0x1B,
            'f' => 0x0C,
            'n' => 0x0A,
            'r' => 0x0D,
            't' => 0x09,
            'c' => u32::from(self.escaped()?) ^ 0x40,
            '0' => match self.digits(8, 3, 0xFF, 0) {
                (_, 0) => return invalid("an octal escape without digits"),
                (code, _) => code,
            },
            'x' if self.eat("{") => match self.digits(16, usize::MAX, char::MAX.into(), 0) {
                (code, 1..) if self.eat("}") => code,
                _ => return invalid("a malformed hexadecimal escape"),
            },
            'x' => self.hexadecimal(2)?,
            'u' => match self.hexadecimal(4)? {
                high @ 0xD800..=0xDBFF if self.eat("\\u") => match self.hexadecimal(4)? {
                    low @ 0xDC00..=0xDFFF => 0x10000 + ((high & 0x3FF) << 10 | low & 0x3FF),
                    _ => high,
                },
                code => code,
            },
            'N' | 'X' => return unsupported(format_args!("\\{letter}")),
            _ if letter.is_ascii_alphanumeric() => {
                return invalid(&format!("the escape \\{letter}, which means nothing there"));
            }
            _ => letter.into(),
        };
        char::from_u32(code).map_or_else(|| unsupported("half of a surrogate pair"), Ok)
    }
}
