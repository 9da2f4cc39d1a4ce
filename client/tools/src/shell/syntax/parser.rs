//! A recursive-descent parser for this grammar:
//!
//! ```text
//! statement  = expression, in which a call may leave out its parentheses
//! expression = NAME "=" expression | primary { ("." | "::") call }
//! primary    = LITERAL | STRING { STRING } | "[" items "]" | "{" pairs "}" | "(" statement ")" | call
//! call       = NAME [ "(" items ")" | items ]
//! items      = expressions, then pairs that form one hash, all separated by commas
//! pair       = expression "=>" expression | LABEL expression
//! ```

use super::lexer::{Kind, Token};
use super::{Call, Expression, Form, NESTING_MAX, Span};
use crate::shell::failure::{Failure, Result};
use crate::shell::value::Value;

type Pair = (Expression, Expression);

pub fn parse(tokens: &[Token]) -> Result<Vec<Expression>> {
    let mut parser = Parser { tokens, last: Span { start: 0, end: 0 }, depth: 0 };
    let mut statements = Vec::new();
    while !parser.tokens.is_empty() {
        if parser.at_statement_end() {
            parser.advance();
            continue;
        }
        statements.push(parser.expression(Parentheses::Optional)?);
        if !parser.at_statement_end() {
            return Err(parser.unexpected("a comma or the end of the line"));
        }
    }
    Ok(statements)
}

/// Whether a call in this position needs parentheses around its arguments.
#[derive(Clone, Copy, PartialEq)]
enum Parentheses {
    Optional,
    Required,
}

struct Parser<'a> {
    /// The tokens not yet taken.
    tokens: &'a [Token],
    /// The span of the token taken last.
    last: Span,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Option<&'a Kind> {
        self.tokens.first().map(|token| &token.kind)
    }

    fn advance(&mut self) -> Span {
        self.last = self.tokens.split_off_first().map_or(self.last, |token| token.span);
        self.last
    }

    fn take(&mut self, mark: &'static str) -> bool {
        let found = self.peek() == Some(&Kind::Mark(mark));
        if found {
            self.advance();
        }
        found
    }

    fn at_statement_end(&self) -> bool {
        matches!(self.peek(), None | Some(Kind::LineEnd | Kind::Mark(";")))
    }

    /// Takes the closing bracket if it comes next, on this line or a later one.
    fn closes(&mut self, closer: &'static str) -> bool {
        while self.peek() == Some(&Kind::LineEnd) {
            self.advance();
        }
        self.take(closer)
    }

    fn unexpected(&self, expected: &str) -> Failure {
        let Some(token) = self.tokens.first() else {
            return Failure::at(self.last, format!("Expected {expected} after this."));
        };
        let message = match &token.kind {
            Kind::Mistake(message) => message.clone(),
            Kind::Keyword(keyword) => format!("Ruby's `{keyword}` is not supported."),
            Kind::Operator => "Ruby's operators and ranges are not supported.".into(),
            _ => format!("Expected {expected}."),
        };
        Failure::at(token.span, message)
    }

    fn descend(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > NESTING_MAX {
            return Err(Failure::at(
                self.last,
                format!("This nests more than {NESTING_MAX} deep."),
            ));
        }
        Ok(())
    }

    fn expression(&mut self, parentheses: Parentheses) -> Result<Expression> {
        let outer_depth = self.depth;
        self.descend()?;
        let start = self.tokens.first().map_or(self.last, |token| token.span);
        let form = self.primary(parentheses)?;
        let mut expression = Expression { form, span: start.to(self.last) };
        while self.take(".") || self.take("::") {
            self.descend()?;
            let Some(Kind::Name(name)) = self.peek() else { return Err(self.unexpected("a name")) };
            let form = self.call(Some(expression), name, parentheses)?;
            expression = Expression { form, span: start.to(self.last) };
        }
        self.depth = outer_depth;
        Ok(expression)
    }

    fn primary(&mut self, parentheses: Parentheses) -> Result<Form> {
        match self.peek() {
            Some(Kind::Literal(Value::Text(_))) => return Ok(self.adjacent_strings()),
            Some(Kind::Literal(value)) => {
                self.advance();
                return Ok(Form::Literal(value.clone()));
            }
            Some(Kind::Name(name)) => return self.call(None, name, parentheses),
            _ => {}
        }
        if self.take("[") {
            return self.items(Some("]")).map(Form::Array);
        }
        if self.take("{") {
            return self.braced_pairs().map(Form::Hash);
        }
        if !self.take("(") {
            return Err(self.unexpected("a value"));
        }
        let inner = self.expression(Parentheses::Optional)?;
        if self.closes(")") { Ok(inner.form) } else { Err(self.unexpected("`)`")) }
    }

    fn adjacent_strings(&mut self) -> Form {
        let mut joined = Vec::new();
        while let Some(Kind::Literal(Value::Text(text))) = self.peek() {
            joined.extend_from_slice(text);
            self.advance();
        }
        Form::Literal(Value::text(joined))
    }

    /// Parses what begins with `name`, the next token.
    fn call(
        &mut self,
        receiver: Option<Expression>,
        name: &str,
        parentheses: Parentheses,
    ) -> Result<Form> {
        let (name, name_span) = (name.to_owned(), self.advance());
        if receiver.is_none() && self.take("=") {
            return Ok(Form::Assignment(name, self.expression(parentheses)?.into()));
        }
        let is_adjacent = self.tokens.first().is_some_and(|next| next.span.start == name_span.end);
        let arguments = match self.peek() {
            Some(Kind::Mark("(")) if is_adjacent => {
                self.advance();
                self.items(Some(")"))?
            }
            Some(Kind::Mark("{")) if parentheses == Parentheses::Optional => {
                return Err(Failure::at(self.advance(), "Ruby's blocks are not supported."));
            }
            Some(Kind::Mark("[")) if is_adjacent => {
                return Err(Failure::at(self.advance(), "Indexing is not supported."));
            }
            Some(Kind::Literal(_) | Kind::Name(_) | Kind::Label(_) | Kind::Mark("[" | "("))
                if parentheses == Parentheses::Optional =>
            {
                self.items(None)?
            }
            _ if receiver.is_none() => return Ok(Form::Name(name)),
            _ => Vec::new(),
        };
        Ok(Form::Call(Call { receiver: receiver.map(Box::new), name, name_span, arguments }))
    }

    /// Calls `element` for each part of a list that commas separate. Without a closing bracket,
    /// the list ends at the first element that no comma follows.
    fn list(
        &mut self,
        closer: Option<&'static str>,
        mut element: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        while !closer.is_some_and(|closer| self.closes(closer)) {
            element(self)?;
            match closer {
                _ if self.take(",") => {}
                Some(closer) if !self.closes(closer) => {
                    return Err(self.unexpected(&format!("a comma or `{closer}`")));
                }
                _ => break,
            }
        }
        Ok(())
    }

    fn items(&mut self, closer: Option<&'static str>) -> Result<Vec<Expression>> {
        let (mut items, mut pairs) = (Vec::new(), Vec::<Pair>::new());
        self.list(closer, |parser| {
            match parser.item_or_pair()? {
                (key, Some(value)) => pairs.push((key, value)),
                (item, None) if pairs.is_empty() => items.push(item),
                (item, None) => {
                    let message = "Options without braces must come last. Put them in { }.";
                    return Err(Failure::at(item.span, message));
                }
            }
            Ok(())
        })?;
        if let Some(((first, _), (_, last))) = pairs.first().zip(pairs.last()) {
            items.push(Expression { span: first.span.to(last.span), form: Form::Hash(pairs) });
        }
        Ok(items)
    }

    fn braced_pairs(&mut self) -> Result<Vec<Pair>> {
        let mut pairs = Vec::new();
        self.list(Some("}"), |parser| {
            let (key, value) = parser.item_or_pair()?;
            pairs.push((key, value.ok_or_else(|| parser.unexpected("`=>`"))?));
            Ok(())
        })?;
        Ok(pairs)
    }

    fn item_or_pair(&mut self) -> Result<(Expression, Option<Expression>)> {
        let key = if let Some(Kind::Label(name)) = self.peek() {
            let form = Form::Literal(Value::Symbol(name.as_str().into()));
            Expression { form, span: self.advance() }
        } else {
            let item = self.expression(Parentheses::Required)?;
            if !self.take("=>") {
                return Ok((item, None));
            }
            item
        };
        Ok((key, Some(self.expression(Parentheses::Required)?)))
    }
}
