//! A command's arguments and options. Each is taken as it is understood, and one that is left over
//! is a mistake, so nothing that a user typed is passed over in silence.

use std::collections::VecDeque;

use basaltdb_model::TableName;
use bytes::Bytes;

use super::failure::{Failure, Result, suggestion};
use super::syntax::Span;
use super::value::Value;
use super::vocabulary;

/// A value, and where it was written.
#[derive(Clone)]
pub struct Argument {
    pub value: Value,
    pub span: Span,
    /// The place of each key and value, if this is a hash that was written out in the call.
    pair_spans: Vec<(Span, Span)>,
}

impl Argument {
    pub fn new(value: Value, span: Span, pair_spans: Vec<(Span, Span)>) -> Self {
        Self { value, span, pair_spans }
    }

    pub fn mistake(&self, message: impl Into<String>) -> Failure {
        Failure::at(self.span, message)
    }

    fn expected(&self, what: &str) -> Failure {
        self.mistake(format!("Expected {what}, not {}.", self.value.kind()))
    }

    pub fn is_hash(&self) -> bool {
        matches!(self.value, Value::Hash(_))
    }

    /// A string, or the text of a number, symbol or boolean.
    pub fn bytes(&self) -> Result<Bytes> {
        match self.value {
            Value::Nil | Value::Array(_) | Value::Hash(_) | Value::Table(_) => {
                Err(self.expected("a string"))
            }
            _ => Ok(self.value.to_bytes()),
        }
    }

    pub fn string(&self) -> Result<String> {
        String::from_utf8(self.bytes()?.into()).map_err(|_| self.mistake("This is not UTF-8."))
    }

    pub fn table(&self) -> Result<TableName> {
        self.string()?.parse().map_err(|error| self.mistake(format!("{error}")))
    }

    /// A whole number from `least` up.
    pub fn integer<T: TryFrom<i128>>(&self, least: i64) -> Result<T> {
        match self.value {
            Value::Integer(integer) if integer < least.into() => {
                Err(self.mistake(format!("This must be at least {least}.")))
            }
            Value::Integer(integer) => {
                integer.try_into().map_err(|_| self.mistake("This number is too large."))
            }
            _ => Err(self.expected("a whole number")),
        }
    }

    pub fn boolean(&self) -> Result<bool> {
        match self.value {
            Value::Boolean(boolean) => Ok(boolean),
            _ => Err(self.expected("true or false")),
        }
    }

    /// The meaning of the one of `choices` that this names, in any letter case.
    pub fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Result<T> {
        let typed = self.string()?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&typed));
        found.map(|&(_, meaning)| meaning).ok_or_else(|| {
            let names: Vec<_> = choices.iter().map(|&(name, _)| name).collect();
            self.mistake(format!("{} is not supported. Use {}.", self.value, names.join(", ")))
        })
    }

    /// The items of an array, however it nests, or else this one value.
    pub fn flatten(self) -> Vec<Self> {
        let Value::Array(items) = &self.value else { return vec![self] };
        let item = |item: &Value| Self::new(item.clone(), self.span, Vec::new()).flatten();
        items.iter().flat_map(item).collect()
    }

    /// The keys and values of a hash.
    pub fn pairs(&self) -> Result<Vec<(Self, Self)>> {
        let Value::Hash(pairs) = &self.value else {
            return Err(self.expected("options such as {KEY => value}"));
        };
        let spans =
            self.pair_spans.iter().copied().chain(std::iter::repeat((self.span, self.span)));
        let part = |value: &Value, span| Self::new(value.clone(), span, Vec::new());
        let pairs = pairs.iter().zip(spans);
        Ok(pairs.map(|((key, value), spans)| (part(key, spans.0), part(value, spans.1))).collect())
    }

    pub fn options(&self) -> Result<Options> {
        let named = |(key, value): (Self, Self)| Ok((key.string()?, key.span, value));
        let given = self.pairs()?.into_iter().map(named).collect::<Result<_>>()?;
        Ok(Options { given, understood: Vec::new() })
    }
}

pub struct Arguments {
    /// The command's name in the source.
    pub span: Span,
    rest: VecDeque<Argument>,
    given: usize,
}

impl Arguments {
    pub fn new(span: Span, arguments: Vec<Argument>) -> Self {
        Self { span, given: arguments.len(), rest: arguments.into() }
    }

    pub fn required(&mut self, what: &str) -> Result<Argument> {
        self.rest.pop_front().ok_or_else(|| {
            let hint = if self.given > 0 { " Do commas separate all arguments?" } else { "" };
            Failure::at(self.span, format!("The {what} is missing.{hint}"))
        })
    }

    pub fn table(&mut self) -> Result<TableName> {
        self.required("table name")?.table()
    }

    pub fn next_is_hash(&self) -> bool {
        self.rest.front().is_some_and(Argument::is_hash)
    }

    /// Takes the next argument, unless it is a hash of options. `nil` counts as none.
    pub fn optional(&mut self) -> Option<Argument> {
        let next = self.rest.pop_front_if(|argument| !argument.is_hash());
        next.filter(|argument| argument.value != Value::Nil)
    }

    /// Takes the next argument, if there is one, as a hash of options.
    pub fn options(&mut self) -> Result<Options> {
        let next = self.rest.pop_front().filter(|argument| argument.value != Value::Nil);
        next.map_or_else(|| Ok(Options::default()), |argument| argument.options())
    }

    /// Takes all arguments up to the next hash, with arrays flattened and `nil` dropped.
    pub fn before_options(&mut self) -> impl Iterator<Item = Argument> {
        let count = self.rest.iter().take_while(|argument| !argument.is_hash()).count();
        self.take_flattened(count)
    }

    /// Takes all that remain, with arrays flattened and `nil` dropped.
    pub fn remaining(&mut self) -> impl Iterator<Item = Argument> {
        self.take_flattened(self.rest.len())
    }

    fn take_flattened(&mut self, count: usize) -> impl Iterator<Item = Argument> {
        let all = self.rest.drain(..count).flat_map(Argument::flatten);
        all.filter(|argument| argument.value != Value::Nil)
    }

    pub fn finish(self) -> Result<()> {
        self.rest.front().map_or(Ok(()), |extra| Err(extra.mistake("One argument too many.")))
    }
}

#[derive(Default)]
#[must_use = "`finish` reports the options that were not understood"]
pub struct Options {
    given: Vec<(String, Span, Argument)>,
    understood: Vec<&'static str>,
}

impl Options {
    /// Takes an option. As in Ruby, the last of equal keys counts, and `nil` is like none.
    pub fn take(&mut self, name: &'static str) -> Option<Argument> {
        self.understood.push(name);
        let last = self.given.extract_if(.., |(given, ..)| given == name).last();
        last.map(|(.., value)| value).filter(|argument| argument.value != Value::Nil)
    }

    /// Takes an option that has several names.
    pub fn take_any(&mut self, names: &[&'static str]) -> Result<Option<Argument>> {
        let mut found: Vec<_> = names.iter().filter_map(|name| self.take(name)).collect();
        match found.get(1) {
            Some(second) => Err(second.mistake(format!("Give only one of {}.", names.join(", ")))),
            None => Ok(found.pop()),
        }
    }

    pub fn integer<T: TryFrom<i128>>(
        &mut self,
        name: &'static str,
        least: i64,
    ) -> Result<Option<T>> {
        self.take(name).map(|value| value.integer(least)).transpose()
    }

    pub fn flag(&mut self, name: &'static str) -> Result<bool> {
        self.take(name).map_or(Ok(false), |value| value.boolean())
    }

    /// Fails if an option has not been taken. `owner` is what the options are for.
    pub fn finish(self, owner: &str) -> Result<()> {
        let Some((name, span, _)) = self.given.first() else { return Ok(()) };
        let message = if vocabulary::constants().any(|constant| constant == name) {
            format!("The option {name} is not supported for {owner}.")
        } else {
            format!("Unknown option {name:?} for {owner}.{}", suggestion(name, self.understood))
        };
        Err(Failure::at(*span, message))
    }
}
