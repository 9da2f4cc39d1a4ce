//! Sets of characters: in brackets, by a letter such as `\d`, or by a property's name.

use basaltdb_model::{Regex, Result};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

use super::Case;
use super::cursor::{Cursor, invalid, unsupported};

/// Each of Java's POSIX classes in Rust's syntax: as it is, and under `UNICODE_CHARACTER_CLASS`.
const POSIX: [(&str, &str, Option<&str>); 13] = [
    ("ASCII", "[[:ascii:]]", Some("[[:ascii:]]")),
    ("Alnum", "[[:alnum:]]", Some(r"[\p{Alphabetic}\d]")),
    ("Alpha", "[[:alpha:]]", Some(r"\p{Alphabetic}")),
    ("Blank", "[[:blank:]]", Some(r"[\p{Zs}\t]")),
    ("Cntrl", "[[:cntrl:]]", Some(r"\p{Cc}")),
    ("Digit", "[[:digit:]]", Some(r"\d")),
    ("Graph", "[[:graph:]]", None),
    ("Lower", "[[:lower:]]", Some(r"\p{Lowercase}")),
    ("Print", "[[:print:]]", None),
    ("Punct", "[[:punct:]]", Some(r"\p{P}")),
    ("Space", "[[:space:]]", Some(r"\s")),
    ("Upper", "[[:upper:]]", Some(r"\p{Uppercase}")),
    ("XDigit", "[[:xdigit:]]", Some(r"[\d\p{Hex_Digit}]")),
];
/// What may follow `Is`, besides a category or a script.
const PROPERTIES: [&str; 9] = [
    "Alphabetic",
    "Assigned",
    "Control",
    "Digit",
    "Ideographic",
    "Letter",
    "Lowercase",
    "Punctuation",
    "Uppercase",
];
pub(super) const VERTICAL_SPACE: &str = r"[\n-\r\x85\u2028\u2029]";
const HORIZONTAL_SPACE: &str = r"[ \t\xA0\u1680\u180E\u2000-\u200A\u202F\u205F\u3000]";

/// Looks up a class, given in Rust's syntax, in Unicode's tables.
pub(super) fn look_up(syntax: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(syntax).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(one) => Some(of(str::from_utf8(&one.0).ok()?.chars())),
        _ => None,
    }
}

pub(super) fn of(members: impl IntoIterator<Item = char>) -> ClassUnicode {
    ClassUnicode::new(members.into_iter().map(|member| ClassUnicodeRange::new(member, member)))
}

pub(super) fn negated_if(is_negated: bool, mut class: ClassUnicode) -> ClassUnicode {
    if is_negated {
        class.negate();
    }
    class
}

/// The characters from `first` to `last`, in each case that counts as the same.
pub(super) fn range(first: char, last: char, case: Case) -> ClassUnicode {
    let mut class = ClassUnicode::new([ClassUnicodeRange::new(first, last)]);
    match case {
        Case::Exact => {}
        Case::AsciiBlind => {
            let letters = (first..=last.min('z')).filter(char::is_ascii_alphabetic);
            class.union(&of(letters.map(|letter| char::from(letter as u8 ^ 0x20))));
        }
        Case::UnicodeBlind => class.case_fold_simple(),
    }
    class
}

impl Cursor<'_> {
    /// The class for which a backslash, `letter` and what follows stand, if they stand for one.
    pub(super) fn named_class(&mut self, letter: char) -> Result<Option<ClassUnicode>> {
        let is_unicode = self.has(Regex::UNICODE_CHARACTER_CLASS);
        let class = match letter.to_ascii_lowercase() {
            'd' => look_up(if is_unicode { r"\d" } else { "[[:digit:]]" }),
            's' => look_up(if is_unicode { r"\s" } else { "[[:space:]]" }),
            'w' => look_up(if is_unicode { r"\w" } else { "[[:word:]]" }),
            'h' => look_up(HORIZONTAL_SPACE),
            'v' => look_up(VERTICAL_SPACE),
            'p' => {
                let name =
                    if self.eat("{") { self.name_until('}')? } else { self.escaped()?.into() };
                let Some(class) = self.property(&name) else {
                    return unsupported(format_args!("the property {name}"));
                };
                Some(class)
            }
            _ => None,
        };
        self.allowance.take(class.as_ref().map_or(0, |class| class.ranges().len()))?;
        Ok(class.map(|class| negated_if(letter.is_ascii_uppercase(), class)))
    }

    fn property(&self, name: &str) -> Option<ClassUnicode> {
        let ignores_case = self.case() != Case::Exact;
        let table = |key: &str, value: &str| {
            let is_name = value.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
            is_name.then(|| look_up(&format!(r"\p{{{key}{value}}}")))?
        };
        let category = |name: &str| match name {
            "Lu" | "Ll" | "Lt" if ignores_case => table("gc=", "LC"),
            _ => table("gc=", name).filter(|_| name.len() <= 2),
        };
        let is_unicode = self.has(Regex::UNICODE_CHARACTER_CLASS);
        match (name.split_once('='), name.strip_prefix("Is")) {
            (Some(("sc" | "script", script)), _) => table("sc=", script),
            (Some(("gc" | "general_category", name)), _) => category(name),
            (Some(_), _) => None,
            (_, Some("Lowercase" | "Uppercase")) if ignores_case => table("", "Cased"),
            (_, Some(name)) if PROPERTIES.contains(&name) => table("", name),
            (_, Some(name)) => category(name).or_else(|| table("sc=", name)),
            _ if ignores_case && matches!(name, "Lower" | "Upper") => {
                look_up(if is_unicode { r"\p{Cased}" } else { "[[:alpha:]]" })
            }
            _ => match POSIX.iter().find(|(posix, ..)| *posix == name) {
                Some((_, ascii, unicode)) => look_up(if is_unicode { (*unicode)? } else { ascii }),
                None => category(name),
            },
        }
    }

    /// Reads from just after an opening bracket.
    pub(super) fn bracketed(&mut self) -> Result<ClassUnicode> {
        self.enter()?;
        let is_negated = self.eat("^");
        let mut class = self.members(true)?;
        while self.eat("&&") {
            self.allowance.take(class.ranges().len())?;
            class.intersect(&self.members(false)?);
        }
        self.eat("]");
        self.leave();
        Ok(negated_if(is_negated, class))
    }

    /// Reads up to `&&` or the closing bracket, which is a member if it comes first of all.
    fn members(&mut self, is_first: bool) -> Result<ClassUnicode> {
        if self.is_at("&&") || (!is_first && (self.is_at("&") || self.is_at("]"))) {
            return unsupported("&& without a class on each side");
        }
        let mut ranges = Vec::new();
        loop {
            let member = self.member()?;
            self.allowance.take(member.ranges().len())?;
            ranges.extend(member.iter());
            if self.is_at("]") || self.is_at("&&") {
                return Ok(ClassUnicode::new(ranges));
            }
        }
    }

    fn member(&mut self) -> Result<ClassUnicode> {
        let first = match self.next() {
            None => return invalid("a class that is not closed"),
            Some(('[', false)) => return self.bracketed(),
            Some(('\\', false)) => {
                let letter = self.escaped()?;
                match self.named_class(letter)? {
                    Some(class) => return Ok(class),
                    None => self.character(letter)?,
                }
            }
            Some((first, _)) => first,
        };
        if self.is_at("-]") || self.is_at("-[") || !self.eat("-") {
            return Ok(range(first, first, self.case()));
        }
        let last = match self.next() {
            Some(('\\', false)) => self.escaped().and_then(|letter| self.character(letter))?,
            Some((last, _)) => last,
            None => return invalid("a class that is not closed"),
        };
        if last < first {
            return invalid("a range that ends before it starts");
        }
        if self.case() == Case::UnicodeBlind {
            // Folding visits every character of the range.
            self.allowance.take((last as usize - first as usize) / 64)?;
        }
        Ok(range(first, last, self.case()))
    }
}
