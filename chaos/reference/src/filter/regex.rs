//! The part of Java's regular expressions that the generator writes: characters, `.`, `^`, `$`,
//! `\d`, `\w`, `\s`, `\xNN`, classes, groups, look-ahead, `|`, `?`, `*` and `+`.
//!
//! The pattern is read once from left to right, carrying the set of places in the text that a
//! match can have reached.

use std::collections::BTreeSet;

use basaltdb_model::{Charset, Regex};

type Places = BTreeSet<usize>;

pub fn is_found(regex: &Regex, bytes: &[u8]) -> bool {
    let ascii = |&byte: &u8| if byte < 0x80 { char::from(byte) } else { '\u{FFFD}' };
    let text: Vec<char> = match regex.charset {
        Charset::Utf8 => String::from_utf8_lossy(bytes).chars().collect(),
        Charset::Latin1 => bytes.iter().map(|&byte| char::from(byte)).collect(),
        Charset::Ascii => bytes.iter().map(ascii).collect(),
    };
    let starts = (0..=text.len()).collect();
    let mut matcher = Matcher { rest: &regex.pattern, text: &text, flags: regex.flags };
    !matcher.alternatives(&starts).is_empty()
}

struct Matcher<'a> {
    rest: &'a str,
    text: &'a [char],
    flags: u32,
}

impl Matcher<'_> {
    fn eat(&mut self, token: &str) -> bool {
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn alternatives(&mut self, starts: &Places) -> Places {
        let mut ends = starts.clone();
        while !self.rest.is_empty() && !self.rest.starts_with(['|', ')']) {
            ends = self.repetition(&ends);
        }
        if self.eat("|") {
            ends.extend(self.alternatives(starts));
        }
        ends
    }

    fn repetition(&mut self, starts: &Places) -> Places {
        let atom = self.rest;
        let mut ends = self.atom(starts);
        if self.rest.starts_with(['*', '+']) {
            for _ in self.text {
                self.rest = atom;
                ends.extend(self.atom(&ends.clone()));
            }
        }
        if !self.eat("+") && (self.eat("*") || self.eat("?")) {
            ends.extend(starts);
        }
        ends
    }

    fn atom(&mut self, starts: &Places) -> Places {
        let text = self.text;
        let only = |keeps: &dyn Fn(usize) -> bool| -> Places {
            starts.iter().copied().filter(|&place| keeps(place)).collect()
        };
        if self.rest.starts_with("(?=") || self.rest.starts_with("(?!") {
            let (inner, flags, wanted) =
                (&self.rest[3..], self.flags, self.rest.starts_with("(?="));
            self.rest = inner;
            self.alternatives(&Places::new());
            self.eat(")");
            let ends = |place| Matcher { rest: inner, text, flags }.alternatives(&[place].into());
            only(&|place| ends(place).is_empty() != wanted)
        } else if self.eat("(") {
            let ends = self.alternatives(starts);
            self.eat(")");
            ends
        } else if self.eat("^") {
            only(&|place| place == 0)
        } else if self.eat("$") {
            only(&|place| text[place..].is_empty() || matches!(text[place..], [c] if ends_line(c)))
        } else {
            let fits = self.class();
            let fitting = only(&|place| text.get(place).is_some_and(|&character| fits(character)));
            fitting.into_iter().map(|place| place + 1).collect()
        }
    }

    /// Reads what stands for one character.
    fn class(&mut self) -> Box<dyn Fn(char) -> bool> {
        let flags = self.flags;
        if self.eat(".") {
            Box::new(move |character| flags & Regex::DOTALL != 0 || !ends_line(character))
        } else if self.eat("\\d") {
            Box::new(|character| character.is_ascii_digit())
        } else if self.eat("\\w") {
            Box::new(|character| character.is_ascii_alphanumeric() || character == '_')
        } else if self.eat("\\s") {
            Box::new(|character| matches!(character, ' ' | '\t'..='\r'))
        } else if self.eat("[") {
            let (is_negated, mut members) = (self.eat("^"), Vec::new());
            while !self.eat("]") {
                members.push(self.class());
            }
            Box::new(move |character| members.iter().any(|fits| fits(character)) != is_negated)
        } else {
            let low = self.character();
            let range = low..=if self.eat("-") { self.character() } else { low };
            Box::new(move |character| {
                let cases = [character.to_ascii_lowercase(), character.to_ascii_uppercase()];
                range.contains(&character)
                    || (flags & Regex::CASE_INSENSITIVE != 0
                        && cases.iter().any(|case| range.contains(case)))
            })
        }
    }

    fn character(&mut self) -> char {
        if self.eat("\\x") {
            let (digits, rest) = self.rest.split_at(2);
            self.rest = rest;
            return char::from(u8::from_str_radix(digits, 16).expect("two hex digits follow"));
        }
        let mut characters = self.rest.chars();
        let character = characters.next().expect("the pattern is complete");
        self.rest = characters.as_str();
        character
    }
}

/// The generator writes no carriage returns.
fn ends_line(character: char) -> bool {
    matches!(character, '\n' | '\u{85}' | '\u{2028}' | '\u{2029}')
}
