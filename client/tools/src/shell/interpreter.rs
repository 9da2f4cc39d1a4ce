//! Evaluates expressions. It holds the variables, and hands commands to a [`Host`].

use std::collections::BTreeMap;

use super::arguments::{Argument, Arguments};
use super::commands::{self, Command};
use super::failure::{Failure, Result, suggestion};
use super::syntax::{Call, Expression, Form, NESTING_MAX, Span};
use super::value::Value;
use super::vocabulary;

/// Keeps a value that is built from variables, over and over, from growing without bound.
const VALUE_PARTS_MAX: usize = 1 << 20;

/// Whatever carries out commands.
pub trait Host {
    fn run(&mut self, command: &'static Command, arguments: Arguments) -> Result<Value>;
}

#[derive(Default)]
pub struct Interpreter {
    variables: BTreeMap<String, Value>,
}

impl Interpreter {
    pub fn evaluate(&mut self, expression: &Expression, host: &mut impl Host) -> Result<Value> {
        let span = expression.span;
        match &expression.form {
            Form::Literal(value) => Ok(value.clone()),
            Form::Array(items) => {
                let items = items.iter().map(|item| self.evaluate(item, host));
                bounded(Value::Array(items.collect::<Result<_>>()?), span)
            }
            Form::Hash(pairs) => {
                let pairs = pairs.iter().map(|(key, value)| {
                    Ok((self.evaluate(key, host)?, self.evaluate(value, host)?))
                });
                bounded(Value::Hash(pairs.collect::<Result<_>>()?), span)
            }
            Form::Name(name) => self.look_up(name, span, host),
            Form::Assignment(name, _) if is_constant(name) => Err(Failure::at(
                span,
                format!("{name} is a constant. For an option, write {name} => value."),
            )),
            Form::Assignment(name, value) => {
                let value = self.evaluate(value, host)?;
                self.variables.insert(name.clone(), value.clone());
                Ok(value)
            }
            Form::Call(call) => self.call(call, host),
        }
    }

    fn look_up(&self, name: &str, span: Span, host: &mut impl Host) -> Result<Value> {
        if let Some(value) = self.variables.get(name) {
            return Ok(value.clone());
        }
        if is_constant(name) {
            return Ok(Value::text(name.to_owned()));
        }
        if let Some(command) = commands::find(name) {
            return host.run(command, Arguments::new(span, Vec::new()));
        }
        let others = self.variables.keys().map(String::as_str);
        Err(unknown("name", name, span, others.chain(vocabulary::constants())))
    }

    fn call(&mut self, call: &Call, host: &mut impl Host) -> Result<Value> {
        let Call { receiver, name, name_span, arguments } = call;
        if let Some(receiver) = receiver {
            let message = "Methods, Java classes and table references are not supported.";
            return Err(Failure::at(receiver.span.to(*name_span), message));
        }
        let command =
            commands::find(name).ok_or_else(|| unknown("command", name, *name_span, []))?;
        let arguments = arguments.iter().map(|argument| {
            let pair_spans = match &argument.form {
                Form::Hash(pairs) => {
                    pairs.iter().map(|(key, value)| (key.span, value.span)).collect()
                }
                _ => Vec::new(),
            };
            Ok(Argument::new(self.evaluate(argument, host)?, argument.span, pair_spans))
        });
        let arguments = Arguments::new(*name_span, arguments.collect::<Result<_>>()?);
        host.run(command, arguments)
    }
}

fn is_constant(name: &str) -> bool {
    vocabulary::constants().any(|constant| constant == name)
}

fn bounded(value: Value, span: Span) -> Result<Value> {
    let mut parts = VALUE_PARTS_MAX;
    if value.fits(NESTING_MAX, &mut parts) {
        Ok(value)
    } else {
        Err(Failure::at(span, "This value is too large or nests too deep."))
    }
}

/// The failure for a name that means nothing here. It may be a slip for a command or for `others`.
pub fn unknown<'a>(
    what: &str,
    name: &str,
    span: Span,
    others: impl IntoIterator<Item = &'a str>,
) -> Failure {
    if vocabulary::missing_commands().any(|missing| missing == name) {
        let message =
            format!("This shell does not support HBase's {name}. `help` lists what it has.");
        return Failure::at(span, message);
    }
    let mut candidates: Vec<_> = others.into_iter().collect();
    candidates.extend(commands::ALL.iter().map(|command| command.name));
    candidates.extend(vocabulary::missing_commands());
    Failure::at(span, format!("Unknown {what} {name}.{}", suggestion(name, candidates)))
}
