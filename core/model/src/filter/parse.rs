//! The filter language of HBase's shell and gateways:
//!
//! ```text
//! filter   = all { "OR" all }
//! all      = unary { "AND" unary }
//! unary    = "SKIP" unary | "WHILE" unary | "(" filter ")" | name "(" [ argument { "," argument } ] ")"
//! argument = 'text, with each quote doubled' | integer | true | false | < | <= | = | != | >= | >
//! ```

use std::ops::Bound;
use std::str::FromStr;

use bytes::Bytes;

use super::{ColumnOffset, ColumnTest, Comparator, Comparison, Filter, Predicate, Regex};
use crate::mutation::invalid;
use crate::{Error, Printable, Result};

impl Filter {
    /// Reads a filter string, whose quoted parts may hold any bytes.
    pub fn parse(text: &[u8]) -> Result<Self> {
        Self::validate_size(text.len())?;
        let mut parser = Parser { rest: text };
        let filter = parser.any(1)?;
        if !parser.rest.trim_ascii().is_empty() {
            return parser.expected("AND, OR or the end");
        }
        filter.validate().map(|_| filter)
    }
}

impl FromStr for Filter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text.as_bytes())
    }
}

fn incorrect<T>(reason: impl std::fmt::Display) -> Result<T> {
    invalid(format!("Incorrect filter string: {reason}"))
}

fn excerpt(text: &[u8]) -> Printable<'_> {
    Printable(&text[..text.len().min(40)])
}

struct Parser<'a> {
    rest: &'a [u8],
}

impl<'a> Parser<'a> {
    fn expected<T>(&self, what: &str) -> Result<T> {
        match self.rest.trim_ascii_start() {
            [] => incorrect(format_args!("expected {what} at the end")),
            rest => incorrect(format_args!("expected {what} at {:?}", excerpt(rest))),
        }
    }

    fn eat(&mut self, symbol: u8) -> bool {
        let rest = self.rest.trim_ascii_start().strip_prefix(&[symbol]);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    /// The next run of anything but blanks and punctuation, and what follows it.
    fn peek_word(&self) -> (&'a [u8], &'a [u8]) {
        let rest = self.rest.trim_ascii_start();
        let ends = |byte: &u8| byte.is_ascii_whitespace() || b"(),'".contains(byte);
        rest.split_at(rest.iter().position(ends).unwrap_or(rest.len()))
    }

    fn eat_word(&mut self, wanted: &str) -> bool {
        let (word, rest) = self.peek_word();
        (word == wanted.as_bytes()).then(|| self.rest = rest).is_some()
    }

    fn list(
        &mut self,
        separator: &str,
        join: fn(Vec<Filter>) -> Filter,
        member: impl Fn(&mut Self) -> Result<Filter>,
    ) -> Result<Filter> {
        let mut members = vec![member(self)?];
        while self.eat_word(separator) {
            members.push(member(self)?);
        }
        Ok(<[_; 1]>::try_from(members).map_or_else(join, |[only]| only))
    }

    fn any(&mut self, depth: usize) -> Result<Filter> {
        self.list("OR", Filter::Any, |it| it.list("AND", Filter::All, |it| it.unary(depth)))
    }

    fn unary(&mut self, depth: usize) -> Result<Filter> {
        Filter::validate_depth(depth)?;
        if self.eat_word("SKIP") {
            Ok(Filter::Skip(self.unary(depth + 1)?.into()))
        } else if self.eat_word("WHILE") {
            Ok(Filter::WhileMatch(self.unary(depth + 1)?.into()))
        } else if self.eat(b'(') {
            let filter = self.any(depth + 1)?;
            if self.eat(b')') { Ok(filter) } else { self.expected("AND, OR or )") }
        } else {
            self.call()
        }
    }

    fn call(&mut self) -> Result<Filter> {
        let name;
        (name, self.rest) = self.peek_word();
        if name.is_empty() || !self.eat(b'(') {
            return self.expected(if name.is_empty() { "a filter" } else { "(" });
        }
        let mut arguments = Vec::new();
        while !self.eat(b')') {
            if !arguments.is_empty() && !self.eat(b',') {
                return self.expected(", or )");
            }
            arguments.push(self.argument()?);
        }
        let mut arguments = Arguments { name, rest: arguments.into_iter() };
        let filter = arguments.filter()?;
        if arguments.has_more() { arguments.expected("fewer arguments") } else { Ok(filter) }
    }

    fn argument(&mut self) -> Result<Argument<'a>> {
        if !self.eat(b'\'') {
            let word;
            (word, self.rest) = self.peek_word();
            return if word.is_empty() {
                self.expected("an argument")
            } else {
                Ok(Argument::Bare(word))
            };
        }
        let mut text = Vec::new();
        loop {
            let byte;
            (byte, self.rest) = match *self.rest {
                [b'\'', b'\'', ref rest @ ..] => (b'\'', rest),
                [b'\'', ref rest @ ..] => {
                    self.rest = rest;
                    return Ok(Argument::Quoted(text.into()));
                }
                [byte, ref rest @ ..] => (byte, rest),
                [] => return self.expected("a closing quote"),
            };
            text.push(byte);
        }
    }
}

enum Argument<'a> {
    Quoted(Bytes),
    Bare(&'a [u8]),
}

struct Arguments<'a> {
    /// Of their filter.
    name: &'a [u8],
    rest: std::vec::IntoIter<Argument<'a>>,
}

impl Arguments<'_> {
    fn expected<T>(&self, what: &str) -> Result<T> {
        incorrect(format_args!("{} needs {what}", excerpt(self.name)))
    }

    fn has_more(&self) -> bool {
        self.rest.len() > 0
    }

    fn text(&mut self) -> Result<Bytes> {
        match self.rest.next() {
            Some(Argument::Quoted(text)) => Ok(text),
            _ => self.expected("text in single quotes"),
        }
    }

    fn bare<T>(&mut self, what: &str, parse: impl Fn(&str) -> Option<T>) -> Result<T> {
        let parsed = match self.rest.next() {
            Some(Argument::Bare(word)) => str::from_utf8(word).ok().and_then(parse),
            _ => None,
        };
        parsed.map_or_else(|| self.expected(what), Ok)
    }

    fn number<T: FromStr>(&mut self) -> Result<T> {
        self.bare("a whole number that is not negative", |word| word.parse().ok())
    }

    fn flag(&mut self) -> Result<bool> {
        self.bare("true or false", |word| word.to_ascii_lowercase().parse().ok())
    }

    fn each<T, C: FromIterator<T>>(&mut self, one: fn(&mut Self) -> Result<T>) -> Result<C> {
        std::iter::from_fn(|| self.has_more().then(|| one(self))).collect()
    }

    fn bound(&mut self) -> Result<Bound<Bytes>> {
        Ok(match (self.text()?, self.flag()?) {
            (key, _) if key.is_empty() => Bound::Unbounded,
            (key, true) => Bound::Included(key),
            (key, false) => Bound::Excluded(key),
        })
    }

    fn predicate(&mut self) -> Result<Predicate> {
        let comparison = self.bare("one of < <= = != >= >", |word| match word {
            "<" => Some(Comparison::Less),
            "<=" => Some(Comparison::LessOrEqual),
            "=" => Some(Comparison::Equal),
            "!=" => Some(Comparison::NotEqual),
            ">=" => Some(Comparison::GreaterOrEqual),
            ">" => Some(Comparison::Greater),
            _ => None,
        })?;
        let mut operand = self.text()?;
        let kind =
            operand.split_to(operand.iter().position(|&it| it == b':').map_or(0, |it| it + 1));
        let text = || String::from_utf8_lossy(&operand).into_owned();
        let comparator = match &kind[..] {
            b"binary:" => return Ok(Predicate::new(comparison, operand)),
            b"binaryprefix:" => return Ok(Predicate::new(comparison, Comparator::prefix(operand))),
            b"regexstring:" => Comparator::regex(text()),
            b"regexstringnocase:" => {
                Regex { flags: Regex::CASE_INSENSITIVE | Regex::DOTALL, ..Regex::new(text()) }
                    .into()
            }
            b"substring:" => Comparator::substring(text()),
            _ => {
                return self.expected(
                    "binary:, binaryprefix:, regexstring:, regexstringnocase: or substring: before its operand",
                );
            }
        };
        match comparison {
            Comparison::Equal | Comparison::NotEqual => Ok(Predicate { comparison, comparator }),
            _ => self.expected("= or != for a regular expression or a substring"),
        }
    }

    fn column_test(&mut self, exclude: bool) -> Result<Filter> {
        let mut test = ColumnTest::new(self.text()?, self.text()?, self.predicate()?);
        if self.has_more() {
            (test.filter_if_missing, test.latest_version_only) = (self.flag()?, self.flag()?);
        }
        Ok(ColumnTest { exclude, ..test }.into())
    }

    fn filter(&mut self) -> Result<Filter> {
        Ok(match self.name {
            b"RowFilter" => Filter::Row(self.predicate()?),
            b"FamilyFilter" => Filter::Family(self.predicate()?),
            b"QualifierFilter" => Filter::Qualifier(self.predicate()?),
            b"ValueFilter" => Filter::Value(self.predicate()?),
            b"PrefixFilter" => Filter::Prefix(self.text()?),
            b"InclusiveStopFilter" => Filter::InclusiveStop(self.text()?),
            b"PageFilter" => Filter::Page(self.number()?),
            b"ColumnPrefixFilter" => Filter::ColumnPrefix(self.text()?),
            b"MultipleColumnPrefixFilter" => Filter::MultipleColumnPrefix(self.each(Self::text)?),
            b"ColumnRangeFilter" => Filter::ColumnRange((self.bound()?, self.bound()?)),
            b"ColumnPaginationFilter" => Filter::ColumnPagination {
                limit: self.number()?,
                offset: ColumnOffset::Count(self.number()?),
            },
            b"ColumnCountGetFilter" => Filter::ColumnCountGet(self.number()?),
            b"FirstKeyOnlyFilter" => Filter::FirstKeyOnly,
            b"KeyOnlyFilter" => {
                Filter::KeyOnly { length_as_value: self.has_more() && self.flag()? }
            }
            b"TimestampsFilter" => {
                Filter::Timestamps { timestamps: self.each(Self::number)?, can_hint: false }
            }
            b"ColumnValueFilter" => Filter::ColumnValue {
                family: self.text()?,
                qualifier: self.text()?,
                predicate: self.predicate()?,
            },
            b"SingleColumnValueFilter" => self.column_test(false)?,
            b"SingleColumnValueExcludeFilter" => self.column_test(true)?,
            b"DependentColumnFilter" => Filter::DependentColumn {
                family: self.text()?,
                qualifier: self.text()?,
                drop: self.has_more() && self.flag()?,
                predicate: self.has_more().then(|| self.predicate()).transpose()?,
            },
            name => return invalid(format!("Filter Name {} not supported", excerpt(name))),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_bind_in_order_and_quotes_double() {
        let [a, b, c] = ["it's", "", ") OR"].map(Filter::prefix);
        let text = "PrefixFilter('it''s') OR SKIP PrefixFilter ('') AND(PrefixFilter(') OR'))AND KeyOnlyFilter(TRUE)";
        let keys = Filter::KeyOnly { length_as_value: true };
        assert_eq!(text.parse(), Ok(a.or(Filter::Skip(b.into()).and(c).and(keys))));
    }

    #[test]
    fn mistakes_are_named() {
        for (text, message) in [
            ("", "expected a filter at the end"),
            ("FuzzyRowFilter('a')", "Filter Name FuzzyRowFilter not supported"),
            ("KeyOnlyFilter() and KeyOnlyFilter()", "expected AND, OR or the end at \"and"),
            ("(KeyOnlyFilter()", "expected AND, OR or )"),
            ("PrefixFilter('a)", "a closing quote"),
            ("PrefixFilter(a)", "PrefixFilter needs text in single quotes"),
            ("PrefixFilter('a', 'b')", "fewer arguments"),
            ("PageFilter(-1)", "not negative"),
            ("TimestampsFilter(-1)", "cannot be negative"),
            ("ValueFilter(=, 'a')", "before its operand"),
            ("ValueFilter(>, 'substring:a')", "= or !="),
            ("SingleColumnValueFilter('f', 'q', =, 'binary:a', true)", "true or false"),
            (&"(".repeat(100_000), "nested"),
        ] {
            let error = text.parse::<Filter>().unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
