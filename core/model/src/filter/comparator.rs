//! How a filter or a condition judges a key or a value.

use std::cmp::Ordering;

use bytes::Bytes;

use crate::limits::{DECIMAL_BYTES_MAX, REGEX_BYTES_MAX};
use crate::mutation::invalid;
use crate::{IntoBytes, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    GreaterOrEqual,
    Greater,
    /// HBase's `NO_OP`: nothing passes.
    Never,
}

impl Comparison {
    pub fn accepts(self, ordering: Ordering) -> bool {
        match self {
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Equal => ordering.is_eq(),
            Self::NotEqual => ordering.is_ne(),
            Self::GreaterOrEqual => ordering.is_ge(),
            Self::Greater => ordering.is_gt(),
            Self::Never => false,
        }
    }
}

/// An operand, and the way in which stored bytes are set against it. Text and bytes convert into
/// [`Comparator::Binary`].
///
/// Those that only match or not count stored bytes as equal if they match, and as less if not.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Comparator {
    /// Byte by byte, so `"9"` is greater than `"10"`.
    Binary(Bytes),
    /// Looks at no more stored bytes than the operand has.
    BinaryPrefix(Bytes),
    /// Looks at as many stored bytes as `value` has, from `offset` on.
    BinaryComponent { value: Bytes, offset: u32 },
    /// Reads stored bytes as a big-endian `i64`.
    Long(i64),
    /// Reads both sides as a big-endian `i32` scale and a two's-complement unscaled number.
    BigDecimal(Bytes),
    /// Matches bytes of the mask's length if the operator leaves any bit set.
    Bit { mask: Bytes, operator: BitOperator },
    /// Matches nothing that is stored.
    Null,
    /// Matches text in which the pattern is found.
    Regex(Regex),
    /// Matches UTF-8 text that contains this, in any case.
    Substring(String),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BitOperator {
    And,
    Or,
    Xor,
}

/// A regular expression in Java's syntax.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Regex {
    pub pattern: String,
    /// The bits of `java.util.regex.Pattern`, which are constants here.
    pub flags: u32,
    pub charset: Charset,
}

impl Regex {
    pub const UNIX_LINES: u32 = 1;
    pub const CASE_INSENSITIVE: u32 = 2;
    pub const COMMENTS: u32 = 4;
    pub const MULTILINE: u32 = 8;
    pub const LITERAL: u32 = 16;
    pub const DOTALL: u32 = 32;
    pub const UNICODE_CASE: u32 = 64;
    pub const UNICODE_CHARACTER_CLASS: u32 = 256;

    /// With HBase's defaults: UTF-8, and a dot that also matches the end of a line.
    pub fn new(pattern: impl Into<String>) -> Self {
        Self { pattern: pattern.into(), flags: Self::DOTALL, charset: Charset::Utf8 }
    }
}

/// How stored bytes become text. What is not valid becomes U+FFFD.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Charset {
    Utf8,
    /// Each byte is one character, which suits binary keys.
    Latin1,
    Ascii,
}

impl Comparator {
    /// Matches text in which `pattern` is found, with the defaults of [`Regex::new`].
    pub fn regex(pattern: impl Into<String>) -> Self {
        Self::Regex(Regex::new(pattern))
    }

    pub fn prefix(prefix: impl IntoBytes) -> Self {
        Self::BinaryPrefix(prefix.into_bytes())
    }

    pub fn substring(text: impl Into<String>) -> Self {
        Self::Substring(text.into())
    }

    /// The number `unscaled` × 10<sup>−`scale`</sup>.
    pub fn decimal(unscaled: i128, scale: i32) -> Self {
        Self::BigDecimal([&scale.to_be_bytes()[..], &unscaled.to_be_bytes()].concat().into())
    }

    /// The size of the operand. A condition takes an empty one to mean "missing or empty".
    pub fn byte_count(&self) -> usize {
        match self {
            Self::Binary(value)
            | Self::BinaryPrefix(value)
            | Self::BinaryComponent { value, .. }
            | Self::BigDecimal(value)
            | Self::Bit { mask: value, .. } => value.len(),
            Self::Long(_) => 8,
            Self::Null => 0,
            Self::Regex(Regex { pattern: text, .. }) | Self::Substring(text) => text.len(),
        }
    }

    pub fn validate(&self) -> Result<()> {
        match self {
            Self::BigDecimal(value) if !(5..=DECIMAL_BYTES_MAX).contains(&value.len()) => {
                invalid(format!("a decimal must have 5 to {DECIMAL_BYTES_MAX} bytes"))
            }
            Self::BinaryComponent { offset, .. } if i32::try_from(*offset).is_err() => {
                invalid("the offset of a component must be below 2^31")
            }
            Self::Regex(regex) if regex.pattern.len() > REGEX_BYTES_MAX => invalid(format!(
                "a regular expression exceeds the limit of {REGEX_BYTES_MAX} bytes"
            )),
            _ => Ok(()),
        }
    }
}

impl<T: IntoBytes> From<T> for Comparator {
    fn from(value: T) -> Self {
        Self::Binary(value.into_bytes())
    }
}

impl From<Regex> for Comparator {
    fn from(regex: Regex) -> Self {
        Self::Regex(regex)
    }
}

/// A filter's test. It reads `stored <comparison> operand`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Predicate {
    pub comparison: Comparison,
    pub comparator: Comparator,
}

impl Predicate {
    pub fn new(comparison: Comparison, operand: impl Into<Comparator>) -> Self {
        Self { comparison, comparator: operand.into() }
    }

    /// Passes what equals or matches `operand`.
    pub fn equal(operand: impl Into<Comparator>) -> Self {
        Self::new(Comparison::Equal, operand)
    }

    pub fn not_equal(operand: impl Into<Comparator>) -> Self {
        Self::new(Comparison::NotEqual, operand)
    }

    pub fn less(operand: impl Into<Comparator>) -> Self {
        Self::new(Comparison::Less, operand)
    }

    pub fn at_most(operand: impl Into<Comparator>) -> Self {
        Self::new(Comparison::LessOrEqual, operand)
    }

    pub fn at_least(operand: impl Into<Comparator>) -> Self {
        Self::new(Comparison::GreaterOrEqual, operand)
    }

    pub fn greater(operand: impl Into<Comparator>) -> Self {
        Self::new(Comparison::Greater, operand)
    }
}
