//! The values of the shell's language, printed as Ruby prints them.

use std::fmt::{self, Write};
use std::rc::Rc;

use basaltdb_model::TableName;
use bytes::Bytes;

/// Values never change, so copies share their parts.
#[derive(Debug, Clone, PartialEq)]
pub enum Value {
    Nil,
    Boolean(bool),
    Integer(i128),
    Float(f64),
    /// Any bytes, as in Ruby.
    Text(Bytes),
    Symbol(Rc<str>),
    Array(Rc<[Value]>),
    /// In the order written.
    Hash(Rc<[(Value, Value)]>),
    Table(TableName),
}

impl Value {
    pub fn text(bytes: impl Into<Bytes>) -> Self {
        Self::Text(bytes.into())
    }

    /// Ruby's `to_s`.
    pub fn to_bytes(&self) -> Bytes {
        match self {
            Self::Nil => Bytes::new(),
            Self::Text(bytes) => bytes.clone(),
            Self::Symbol(name) => name.to_string().into(),
            other => other.to_string().into(),
        }
    }

    /// What a message calls this kind of value.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Nil => "nil",
            Self::Boolean(_) => "a boolean",
            Self::Integer(_) => "a number",
            Self::Float(_) => "a fraction",
            Self::Text(_) => "a string",
            Self::Symbol(_) => "a symbol",
            Self::Array(_) => "an array",
            Self::Hash(_) => "a hash",
            Self::Table(_) => "a table",
        }
    }

    /// Whether it nests at most `depth` deep and has at most `parts` parts, which it counts down.
    pub fn fits(&self, depth: usize, parts: &mut usize) -> bool {
        if depth == 0 || *parts == 0 {
            return false;
        }
        *parts -= 1;
        let mut fits = |part: &Self| part.fits(depth - 1, parts);
        match self {
            Self::Array(items) => items.iter().all(fits),
            Self::Hash(pairs) => pairs.iter().all(|(key, value)| fits(key) && fits(value)),
            _ => true,
        }
    }
}

/// Ruby's `inspect`.
impl fmt::Display for Value {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nil => formatter.write_str("nil"),
            Self::Boolean(boolean) => write!(formatter, "{boolean}"),
            Self::Integer(integer) => write!(formatter, "{integer}"),
            Self::Float(float) => formatter.write_str(&inspect_float(*float)),
            Self::Text(bytes) => inspect_text(bytes, formatter),
            Self::Symbol(name) => write!(formatter, ":{name}"),
            Self::Array(items) => {
                let items: Vec<_> = items.iter().map(Self::to_string).collect();
                write!(formatter, "[{}]", items.join(", "))
            }
            Self::Hash(pairs) => {
                let pairs: Vec<_> =
                    pairs.iter().map(|(key, value)| format!("{key}=>{value}")).collect();
                write!(formatter, "{{{}}}", pairs.join(", "))
            }
            Self::Table(name) => write!(formatter, "Hbase::Table - {name}"),
        }
    }
}

/// Rust's debug form turns to an exponent at the same sizes as Ruby, but spells it differently.
fn inspect_float(float: f64) -> String {
    let text = format!("{float:?}").replace("inf", "Infinity");
    let Some((mantissa, exponent)) = text.split_once('e') else { return text };
    let fraction = if mantissa.contains('.') { "" } else { ".0" };
    let sign = if exponent.starts_with('-') { '-' } else { '+' };
    format!("{mantissa}{fraction}e{sign}{:0>2}", exponent.trim_start_matches('-'))
}

fn inspect_text(bytes: &[u8], formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
    formatter.write_char('"')?;
    for chunk in bytes.utf8_chunks() {
        let mut characters = chunk.valid().chars().peekable();
        while let Some(character) = characters.next() {
            match character {
                '"' | '\\' => write!(formatter, "\\{character}"),
                '#' if matches!(characters.peek(), Some('{' | '$' | '@')) => {
                    formatter.write_str("\\#")
                }
                '\x07'..='\r' => {
                    let letter = b"abtnvfr"[character as usize - 7];
                    write!(formatter, "\\{}", char::from(letter))
                }
                '\x1b' => formatter.write_str("\\e"),
                _ if character.is_control() => write!(formatter, "\\u{:04X}", character as u32),
                _ => formatter.write_char(character),
            }?;
        }
        chunk.invalid().iter().try_for_each(|byte| write!(formatter, "\\x{byte:02X}"))?;
    }
    formatter.write_char('"')
}
