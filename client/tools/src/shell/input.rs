//! Where lines come from: a script, or a person at a prompt.

use std::io::{BufRead, Read};
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use rustyline::error::ReadlineError;
use rustyline::{Config, DefaultEditor};

/// Room for the largest cell with every byte escaped.
pub const STATEMENT_BYTES_MAX: usize = 64 << 20;
const HISTORY_ENTRIES_MAX: usize = 1000;

pub enum Line {
    /// Without its line end.
    Text(String),
    /// The statement begun so far is to be forgotten.
    Cancelled,
    End,
}

pub trait Input {
    /// `continues` says whether a statement has begun.
    fn read_line(&mut self, continues: bool) -> Result<Line>;

    /// Is told of each whole statement.
    fn remember(&mut self, _statement: &str) {}
}

pub struct Script<R> {
    reader: R,
    line_count: usize,
    has_ended: bool,
}

impl<R: BufRead> Script<R> {
    pub fn new(reader: R) -> Self {
        Self { reader, line_count: 0, has_ended: false }
    }
}

impl<R: BufRead> Input for Script<R> {
    fn read_line(&mut self, _continues: bool) -> Result<Line> {
        let (mut bytes, limit) = (Vec::new(), STATEMENT_BYTES_MAX as u64 + 8);
        if !self.has_ended {
            let mut reader = self.reader.by_ref().take(limit);
            reader.read_until(b'\n', &mut bytes).context("cannot read the script")?;
        }
        self.line_count += 1;
        let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(|| {
            anyhow!(
                "line {} is not UTF-8 text; save the script as UTF-8, and write other bytes as \"\\xNN\"",
                self.line_count
            )
        })?;
        // Scripts joined by `cat` can have a byte-order mark on any line.
        let line = text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        self.has_ended = text.is_empty() || line == "__END__";
        Ok(if self.has_ended { Line::End } else { Line::Text(line.into()) })
    }
}

/// A prompt with line editing, and a history that is kept between sessions.
pub struct Prompt {
    editor: DefaultEditor,
    history_file: Option<PathBuf>,
    /// The rest of an entry that has several lines, because it was pasted or recalled.
    pending: std::vec::IntoIter<String>,
    line_count: usize,
}

impl Prompt {
    pub fn new(history_file: Option<PathBuf>) -> Result<Self> {
        let config = Config::builder().max_history_size(HISTORY_ENTRIES_MAX)?.build();
        let mut editor = DefaultEditor::with_config(config)?;
        if let Some(path) = &history_file {
            // There is none on the first run, and the shell works without one.
            editor.load_history(path).ok();
        }
        Ok(Self { editor, history_file, pending: Vec::new().into_iter(), line_count: 0 })
    }
}

impl Input for Prompt {
    fn read_line(&mut self, continues: bool) -> Result<Line> {
        self.line_count += 1;
        if self.pending.len() == 0 {
            let state = if continues { "1*" } else { "0>" };
            let entry =
                match self.editor.readline(&format!("basalt:{:03}:{state} ", self.line_count)) {
                    Ok(entry) => entry,
                    Err(ReadlineError::Interrupted) => return Ok(Line::Cancelled),
                    Err(ReadlineError::Eof) => return Ok(Line::End),
                    Err(error) => return Err(error).context("cannot read from the terminal"),
                };
            self.pending = entry.lines().map(String::from).collect::<Vec<_>>().into_iter();
        }
        Ok(Line::Text(self.pending.next().unwrap_or_default()))
    }

    fn remember(&mut self, statement: &str) {
        if let (Ok(true), Some(path)) =
            (self.editor.add_history_entry(statement), &self.history_file)
        {
            // A home folder that cannot be written must not stop the shell.
            self.editor.append_history(path).ok();
        }
    }
}
