//! Cuts text into tokens. A mistake becomes a token too, so that the statement's end is still found.

use super::{Span, quoted};
use crate::shell::value::Value;

/// Longer marks come before their prefixes.
const MARKS: [&str; 12] = ["=>", "::", "=", ",", ".", ";", "(", ")", "[", "]", "{", "}"];
const OPERATOR_CHARACTERS: &str = "+-*/%<>=!&|^~?";
const KEYWORDS: [&str; 21] = [
    "and", "begin", "case", "class", "def", "do", "else", "elsif", "end", "ensure", "for", "if",
    "module", "not", "or", "rescue", "then", "unless", "until", "when", "while",
];

#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    Literal(Value),
    Name(String),
    /// `name:`, as a key in a hash.
    Label(String),
    Keyword(&'static str),
    Mark(&'static str),
    Operator,
    LineEnd,
    /// A backslash that joins its line to the next.
    Join,
    Mistake(String),
}

#[derive(Debug, Clone)]
pub struct Token {
    pub kind: Kind,
    pub span: Span,
}

pub enum Lexed {
    Token(Token),
    /// The string that opens at this offset does not close.
    OpenQuote(usize),
    End,
}

/// Reads the first token at or after `offset`.
pub fn next_token(text: &str, offset: usize) -> Lexed {
    let mut rest = text[offset..].trim_start_matches([' ', '\t', '\x0c']);
    if rest.starts_with('#') {
        rest = rest.trim_start_matches(|c| c != '\n' && c != '\r');
    }
    let start = text.len() - rest.len();
    let Some(first) = rest.chars().next() else { return Lexed::End };
    let after = &rest[first.len_utf8()..];
    let (kind, length) = match first {
        '\n' => (Kind::LineEnd, 1),
        '\\' if after.starts_with('\n') => (Kind::Join, 2),
        '\'' | '"' | '`' => match quoted::length(rest) {
            Some(length) => (string(&rest[..length]), length),
            None => return Lexed::OpenQuote(start),
        },
        '0'..='9' => number(rest),
        '-' | '+' if after.starts_with(|c: char| c.is_ascii_digit()) => number(rest),
        ':' if after.starts_with(starts_word) => {
            let name = word(after);
            (Kind::Literal(Value::Symbol(name.into())), 1 + name.len())
        }
        _ if starts_word(first) => name(rest),
        _ => punctuation(rest, first),
    };
    Lexed::Token(Token { kind, span: Span { start, end: start + length } })
}

fn starts_word(character: char) -> bool {
    character.is_alphabetic() || character == '_'
}

fn word(text: &str) -> &str {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or(text)
}

fn name(text: &str) -> (Kind, usize) {
    let name = word(text);
    let after = &text[name.len()..];
    if after.starts_with(':') && !after.starts_with("::") {
        return (Kind::Label(name.into()), name.len() + 1);
    }
    let kind = match (name, KEYWORDS.into_iter().find(|&keyword| keyword == name)) {
        (_, Some(keyword)) => Kind::Keyword(keyword),
        ("nil", _) => Kind::Literal(Value::Nil),
        ("true" | "false", _) => Kind::Literal(Value::Boolean(name == "true")),
        _ => Kind::Name(name.into()),
    };
    (kind, name.len())
}

fn string(literal: &str) -> Kind {
    quoted::decode(literal).map_or_else(Kind::Mistake, |bytes| Kind::Literal(Value::text(bytes)))
}

/// Takes all that could belong to the number, so that `12ab` is one mistake and not two tokens.
fn number(text: &str) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let belongs = |index: usize| match bytes[index] {
        b'.' => bytes.get(index + 1).is_some_and(u8::is_ascii_digit),
        b'+' | b'-' => matches!(bytes[index - 1], b'e' | b'E'),
        byte => byte.is_ascii_alphanumeric() || byte == b'_',
    };
    let length = (1..bytes.len()).find(|&index| !belongs(index)).unwrap_or(bytes.len());
    let mistake = || Kind::Mistake("This is not a valid number. Put text in quotes.".into());
    (number_value(&text[..length]).map_or_else(mistake, Kind::Literal), length)
}

fn number_value(literal: &str) -> Option<Value> {
    if literal.ends_with('_') || literal.contains("__") {
        return None;
    }
    let literal = literal.replace('_', "").to_ascii_lowercase();
    let magnitude = literal.trim_start_matches(['+', '-']);
    let (radix, digits) = match magnitude.as_bytes() {
        [b'0', b'x', ..] => (16, &magnitude[2..]),
        [b'0', b'b', ..] => (2, &magnitude[2..]),
        [b'0', b'o', ..] => (8, &magnitude[2..]),
        [b'0', b'0'..=b'9', ..] => (8, magnitude),
        _ if magnitude.contains(['.', 'e']) => return literal.parse().ok().map(Value::Float),
        _ => (10, magnitude),
    };
    let magnitude = i128::from_str_radix(digits, radix).ok()?;
    Some(Value::Integer(if literal.starts_with('-') { -magnitude } else { magnitude }))
}

fn punctuation(text: &str, first: char) -> (Kind, usize) {
    if text.starts_with("==") || text.starts_with("..") {
        return (Kind::Operator, 2);
    }
    if let Some(mark) = MARKS.into_iter().find(|mark| text.starts_with(mark)) {
        return (Kind::Mark(mark), mark.len());
    }
    if OPERATOR_CHARACTERS.contains(first) {
        return (Kind::Operator, 1);
    }
    let message = match first {
        '‘' | '’' | '“' | '”' => "This is a typographic quote. Use ' or \".".into(),
        '\r' => "A line ends in a lone carriage return. Save with LF or CRLF line ends.".into(),
        _ if first.is_whitespace() => format!("{first:?} is not a plain space. Retype it."),
        _ => format!("Unexpected character {first:?}."),
    };
    (Kind::Mistake(message), first.len_utf8())
}
