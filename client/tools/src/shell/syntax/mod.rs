//! The shell's language, a part of Ruby: from lines of text to expression trees.
//!
//! A [`Source`] gathers lines until they form whole statements. That is decided from the tokens
//! alone, so a construct that the parser refuses, such as `if ... end`, fails as one piece and the
//! commands inside it never run.

mod lexer;
mod parser;
mod quoted;
mod source;

pub use source::Source;

use super::value::Value;

/// How deep expressions and values may nest. It bounds every recursion over them.
pub const NESTING_MAX: usize = 64;

/// A range of bytes in a [`Source`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, last: Self) -> Self {
        Self { start: self.start, end: last.end }
    }
}

#[derive(Debug)]
pub struct Expression {
    pub form: Form,
    pub span: Span,
}

#[derive(Debug)]
pub enum Form {
    Literal(Value),
    Array(Vec<Expression>),
    Hash(Vec<(Expression, Expression)>),
    /// A variable, a constant, or a call without arguments.
    Name(String),
    Assignment(String, Box<Expression>),
    Call(Call),
}

#[derive(Debug)]
pub struct Call {
    /// What stands before `.` or `::`.
    pub receiver: Option<Box<Expression>>,
    pub name: String,
    pub name_span: Span,
    pub arguments: Vec<Expression>,
}
