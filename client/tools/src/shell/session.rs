//! Reads statements, runs them, and reports what became of each.

use std::io::{self, Write};
use std::time::Instant;

use anyhow::ensure;

use super::arguments::Arguments;
use super::commands::Command;
use super::console::Console;
use super::failure::{Failure, Result};
use super::input::{Input, Line, STATEMENT_BYTES_MAX};
use super::interpreter::{Host, Interpreter};
use super::request::{Action, Request};
use super::syntax::Source;
use super::value::Value;

/// Whatever answers requests: a cluster, outside tests.
pub trait Backend {
    fn serve(&mut self, request: Request, console: &mut Console) -> Result<Value>;
}

/// What a failed statement does to the session.
#[derive(Clone, Copy, PartialEq)]
pub enum OnError {
    /// Nothing. The person at the prompt has seen it.
    Forget,
    /// The session goes on, and ends with a failure status.
    Remember,
    /// The session ends, with the message on standard error.
    Stop,
}

pub struct Session<'a, B> {
    interpreter: Interpreter,
    runner: Runner<'a, B>,
    on_error: OnError,
    has_failed: bool,
}

struct Runner<'a, B> {
    backend: B,
    console: Console<'a>,
    /// When the command began whose `Took` line is still owed.
    started: Option<Instant>,
}

impl<'a, B: Backend> Session<'a, B> {
    pub fn new(backend: B, output: &'a mut dyn Write, on_error: OnError) -> Self {
        let runner = Runner { backend, console: Console::new(output), started: None };
        Self { interpreter: Interpreter::default(), runner, on_error, has_failed: false }
    }

    /// Runs all of the input, and returns the exit status. `width` gives the terminal's, if any.
    pub fn run(
        mut self,
        input: &mut dyn Input,
        width: fn() -> Option<usize>,
    ) -> anyhow::Result<u8> {
        let mut first_line = 1;
        while let Some(source) = read_statement(input)? {
            self.runner.console.set_width(width());
            let status = self.run_source(&source, first_line)?;
            self.runner.console.flush()?;
            match status {
                Some(0) => break,
                Some(status) => return Ok(status),
                None if self.on_error == OnError::Forget => {}
                None => first_line += source.text().lines().count(),
            }
        }
        Ok(self.has_failed.into())
    }

    /// Returns a status if the session is over.
    fn run_source(&mut self, source: &Source, first_line: usize) -> anyhow::Result<Option<u8>> {
        let mut running = None;
        let outcome = source.parse().and_then(|statements| {
            statements.iter().try_fold(Value::Nil, |_, statement| {
                running = Some(statement.span);
                self.interpreter.evaluate(statement, &mut self.runner)
            })
        });
        let mut report = match outcome {
            Ok(Value::Nil) => return Ok(None),
            Ok(value) => {
                self.runner.console.line(format_args!("=> {value}"))?;
                return Ok(None);
            }
            Err(Failure::Exit(status)) => return Ok(Some(status)),
            Err(Failure::Output(error)) => return Err(error.into()),
            Err(Failure::Unreachable(error)) => return Err(error),
            Err(Failure::Error(report)) => report,
        };
        self.has_failed = self.on_error != OnError::Forget;
        let stops = self.on_error == OnError::Stop;
        report.place = report.place.or(running.filter(|_| stops));
        let pointer = report.place.map(|place| format!("\n{}", source.pointer(first_line, place)));
        let text = format!("ERROR: {}{}", report.message, pointer.unwrap_or_default());
        if stops {
            self.runner.print_time()?;
            self.runner.console.flush()?;
            writeln!(io::stderr(), "{text}")?;
            return Ok(Some(1));
        }
        self.runner.console.line(format_args!("\n{text}\n"))?;
        if let Some(name) = report.command {
            self.runner.console.line(format_args!("For usage try 'help \"{name}\"'\n"))?;
        }
        self.runner.print_time()?;
        Ok(None)
    }
}

/// Reads lines until they hold whole statements, or the input ends.
fn read_statement(input: &mut dyn Input) -> anyhow::Result<Option<Source>> {
    let mut source = Source::default();
    loop {
        match input.read_line(!source.text().is_empty())? {
            Line::Text(line) => source.push_line(&line),
            Line::Cancelled => return Ok(Some(Source::default())),
            Line::End => return Ok((!source.text().is_empty()).then_some(source)),
        }
        ensure!(
            source.text().len() <= STATEMENT_BYTES_MAX,
            "a statement is longer than {STATEMENT_BYTES_MAX} bytes; is a quote or bracket left open?"
        );
        if source.is_complete() {
            input.remember(source.text().trim_end());
            return Ok(Some(source));
        }
    }
}

impl<B> Runner<'_, B> {
    fn print_time(&mut self) -> io::Result<()> {
        let Some(started) = self.started.take() else { return Ok(()) };
        self.console.line(format_args!("Took {:.4} seconds", started.elapsed().as_secs_f64()))
    }
}

impl<B: Backend> Host for Runner<'_, B> {
    fn run(&mut self, command: &'static Command, arguments: Arguments) -> Result<Value> {
        self.started = Some(Instant::now());
        let outcome = command.plan(arguments).and_then(|action| match action {
            Action::Send(request) => self.backend.serve(*request, &mut self.console),
            Action::Print(text) => {
                self.started = None;
                self.console.line(text)?;
                Ok(Value::Nil)
            }
            Action::Exit(status) => Err(Failure::Exit(status)),
        });
        let value = outcome.map_err(|failure| failure.in_command(command.name))?;
        self.print_time()?;
        Ok(value)
    }
}
