//! Gathers lines until they hold whole statements, and points at places in them.

use super::lexer::{Kind, Lexed, Token, next_token};
use super::{Expression, Span, parser};
use crate::shell::failure::{Failure, Result};

/// How many characters of a long line are shown on each side of a mistake.
const CONTEXT_CHARACTERS: usize = 60;

/// One or more lines of input. Each is lexed once, as it arrives.
#[derive(Default)]
pub struct Source {
    text: String,
    tokens: Vec<Token>,
    /// Where lexing resumes.
    lexed: usize,
    /// Whether a string opens at `lexed` and has not closed.
    in_string: bool,
    /// Whether the text is between `=begin` and `=end`.
    in_comment: bool,
    /// The brackets and blocks that are open.
    open: Vec<Span>,
    /// Whether a loop has opened on this line, so that a `do` opens nothing more.
    in_loop_head: bool,
    /// Whether the last line ended in a comma, an operator or a backslash.
    continues: bool,
}

impl Source {
    /// Adds a line, given without its line end.
    pub fn push_line(&mut self, line: &str) {
        self.text.extend([line, "\n"]);
        if self.in_string {
            if !line.as_bytes().contains(&self.text.as_bytes()[self.lexed]) {
                return;
            }
        } else if self.in_comment || line.starts_with("=begin") {
            self.in_comment = !line.starts_with("=end");
            self.lexed = self.text.len();
            return;
        }
        self.in_string = false;
        loop {
            match next_token(&self.text, self.lexed) {
                Lexed::Token(token) => self.push_token(token),
                Lexed::OpenQuote(offset) => return (self.lexed, self.in_string) = (offset, true),
                Lexed::End => return,
            }
        }
    }

    fn push_token(&mut self, token: Token) {
        self.lexed = token.span.end;
        let previous = self.tokens.last().map(|token| &token.kind);
        let expects_more = matches!(
            previous,
            Some(Kind::Mark("," | "=>" | "=" | "." | "::") | Kind::Label(_) | Kind::Operator)
                | Some(Kind::Keyword("and" | "or"))
        );
        // Anywhere else, `if` and its kin modify the statement before them and have no `end`.
        let starts_statement = matches!(
            previous,
            None | Some(Kind::LineEnd | Kind::Mark(";" | "=" | "(" | "{") | Kind::Keyword(_))
        );
        match token.kind {
            Kind::Join => return self.continues = true,
            Kind::LineEnd if expects_more => return self.continues = true,
            Kind::Keyword(_) if previous == Some(&Kind::Mark(".")) => {}
            Kind::LineEnd | Kind::Mark(";") => self.in_loop_head = false,
            Kind::Keyword("do") if self.in_loop_head => self.in_loop_head = false,
            Kind::Keyword("for" | "while" | "until") if starts_statement => {
                self.in_loop_head = true;
                self.open.push(token.span);
            }
            Kind::Keyword("if" | "unless") if starts_statement => self.open.push(token.span),
            Kind::Keyword("begin" | "case" | "class" | "def" | "do" | "module")
            | Kind::Mark("(" | "[" | "{") => self.open.push(token.span),
            Kind::Keyword("end") | Kind::Mark(")" | "]" | "}") => drop(self.open.pop()),
            _ => {}
        }
        self.continues = false;
        self.tokens.push(token);
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether the last line ends a statement.
    pub fn is_complete(&self) -> bool {
        !self.in_string && !self.in_comment && !self.continues && self.open.is_empty()
    }

    /// The statements. If the source is not complete, the input is taken to have ended.
    pub fn parse(&self) -> Result<Vec<Expression>> {
        if self.in_string {
            let quote = Span { start: self.lexed, end: self.lexed + 1 };
            return Err(Failure::at(quote, "This quote is never closed."));
        }
        if self.in_comment {
            return Err(Failure::new("A =begin comment has no =end."));
        }
        if let Some(&opener) = self.open.last() {
            return Err(Failure::at(opener, "This is never closed."));
        }
        parser::parse(&self.tokens)
    }

    /// The line that holds `place`, numbered from `first_line`, with marks under the place.
    pub fn pointer(&self, first_line: usize, place: Span) -> String {
        let number = first_line + self.text[..place.start].matches('\n').count();
        let before = self.text[..place.start].rsplit('\n').next().unwrap_or_default();
        let onward = self.text[place.start..].split('\n').next().unwrap_or_default();
        let hidden = before.chars().count().saturating_sub(CONTEXT_CHARACTERS);
        let visible = |c: char| if c.is_control() { ' ' } else { c };
        let before: String = before.chars().skip(hidden).map(visible).collect();
        let shown: String = onward.chars().take(CONTEXT_CHARACTERS).map(visible).collect();
        let marked = onward[..onward.len().min(place.end - place.start)].chars().count();
        let label = format!("  line {number}: {}{before}", if hidden > 0 { "..." } else { "" });
        let (indent, marks) = (label.chars().count(), marked.clamp(1, CONTEXT_CHARACTERS));
        format!("{label}{shown}\n{}{}", " ".repeat(indent), "^".repeat(marks))
    }
}
