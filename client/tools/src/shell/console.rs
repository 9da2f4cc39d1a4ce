//! Lays out lines and columns as HBase's shell does.

use std::fmt::Display;
use std::io::{self, Write};

/// A narrower terminal has no room for two columns.
const WIDTH_MIN: usize = 8;

pub struct Console<'a> {
    output: &'a mut dyn Write,
    /// The terminal's width. Without one, nothing is padded or wrapped.
    width: Option<usize>,
}

impl<'a> Console<'a> {
    pub fn new(output: &'a mut dyn Write) -> Self {
        Self { output, width: None }
    }

    pub fn set_width(&mut self, width: Option<usize>) {
        self.width = width.filter(|&width| width >= WIDTH_MIN);
    }

    pub fn line(&mut self, text: impl Display) -> io::Result<()> {
        writeln!(self.output, "{text}")
    }

    pub fn heading(&mut self, left: &str, right: &str) -> io::Result<()> {
        self.columns(["", "  "], left, right)
    }

    pub fn row(&mut self, left: &str, right: &str) -> io::Result<()> {
        self.columns([" ", " "], left, right)
    }

    pub fn row_count(&mut self, count: impl Display) -> io::Result<()> {
        self.line(format_args!("{count} row(s)"))
    }

    /// A heading, one name on each line, and their number.
    pub fn list(&mut self, heading: &str, names: &[impl Display]) -> io::Result<()> {
        self.line(heading)?;
        names.iter().try_for_each(|name| self.line(name))?;
        self.row_count(names.len())
    }

    /// On a terminal the left column has a quarter of the width, and both wrap.
    fn columns(
        &mut self,
        [inset, gap]: [&str; 2],
        mut left: &str,
        mut right: &str,
    ) -> io::Result<()> {
        let Some(width) = self.width else {
            return writeln!(self.output, "{inset}{left}{gap}{right}");
        };
        let (left_width, right_width) = (width / 4, width - width / 4 - 2);
        while !left.is_empty() || !right.is_empty() {
            let (left, right) = (cut(&mut left, left_width), cut(&mut right, right_width));
            writeln!(self.output, "{inset}{left:left_width$}{gap}{right}")?;
        }
        Ok(())
    }

    /// A grid with its columns aligned right, each at least as wide as its heading asks.
    pub fn grid(&mut self, headings: &[(&str, usize)], rows: &[Vec<String>]) -> io::Result<()> {
        let width = |(index, &(_, least)): (usize, &(&str, usize))| {
            rows.iter().map(|row| row[index].chars().count()).fold(least, usize::max)
        };
        let widths: Vec<_> = headings.iter().enumerate().map(width).collect();
        let names = headings.iter().map(|&(name, _)| name.to_owned()).collect();
        let rule = widths.iter().map(|&width| "-".repeat(width)).collect();
        for row in [names, rule].iter().chain(rows) {
            for (text, width) in row.iter().zip(&widths) {
                // A key may be longer than the widest padding that `write!` can do.
                write!(self.output, " {}{text} |", " ".repeat(width - text.chars().count()))?;
            }
            writeln!(self.output)?;
        }
        self.line(format_args!(" {} rows", rows.len()))
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

/// Takes up to `count` characters off the front of `text`.
pub fn cut<'a>(text: &mut &'a str, count: usize) -> &'a str {
    let end = text.char_indices().nth(count).map_or(text.len(), |(index, _)| index);
    let front;
    (front, *text) = text.split_at(end);
    front
}
