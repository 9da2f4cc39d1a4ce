//! The commands: their names, their help, and how arguments become an [`Action`]. No I/O.

mod admin;
mod alter;
mod create;
mod placement;
mod read;
mod write;

use bytes::Bytes;

use super::arguments::Arguments;
use super::failure::Result;
use super::interpreter::unknown;
use super::request::Action;

pub struct Command {
    pub name: &'static str,
    summary: &'static str,
    /// Examples and notes. Each line that begins with the command's name is tested.
    details: &'static str,
    plan: fn(&mut Arguments) -> Result<Action>,
}

pub const ALL: [&Command; 44] = [
    &create::CREATE,
    &admin::LIST,
    &admin::DESCRIBE,
    &Command {
        name: "desc",
        summary: "The same as describe.",
        details: "desc 't'",
        ..admin::DESCRIBE
    },
    &alter::ALTER,
    &admin::EXISTS,
    &admin::IS_ENABLED,
    &admin::IS_DISABLED,
    &admin::DISABLE,
    &admin::ENABLE,
    &admin::DROP,
    &admin::TRUNCATE,
    &admin::TRUNCATE_PRESERVE,
    &alter::CREATE_NAMESPACE,
    &alter::LIST_NAMESPACE,
    &alter::LIST_NAMESPACE_TABLES,
    &alter::DESCRIBE_NAMESPACE,
    &alter::ALTER_NAMESPACE,
    &alter::DROP_NAMESPACE,
    &write::PUT,
    &read::GET,
    &read::SCAN,
    &read::COUNT,
    &write::DELETE,
    &write::DELETEALL,
    &write::INCR,
    &read::GET_COUNTER,
    &write::APPEND,
    &admin::SPLIT,
    &admin::FLUSH,
    &admin::COMPACT,
    &admin::MAJOR_COMPACT,
    &admin::COMPACTION_STATE,
    &admin::LIST_REGIONS,
    &placement::MOVE,
    &placement::BALANCER,
    &placement::BALANCE_SWITCH,
    &placement::BALANCER_ENABLED,
    &placement::SPLITORMERGE_SWITCH,
    &placement::SPLITORMERGE_ENABLED,
    &admin::STATUS,
    &HELP,
    &EXIT,
    &Command { name: "quit", summary: "The same as exit.", details: "quit", ..EXIT },
];

pub fn find(name: &str) -> Option<&'static Command> {
    ALL.into_iter().find(|command| command.name == name)
}

impl Command {
    pub fn plan(&self, mut arguments: Arguments) -> Result<Action> {
        let action = (self.plan)(&mut arguments)?;
        arguments.finish().map(|()| action)
    }

    #[cfg(test)]
    pub fn examples(&self) -> impl Iterator<Item = &str> {
        self.details.lines().filter(|line| line.split(' ').next() == Some(self.name))
    }
}

const HELP: Command = Command {
    name: "help",
    summary: "Lists the commands, or explains one.",
    details: "help\nhelp 'scan'",
    plan: help,
};

fn help(arguments: &mut Arguments) -> Result<Action> {
    let Some(topic) = arguments.optional() else {
        let lines = ALL.map(|command| format!("  {:<23}{}\n", command.name, command.summary));
        return Ok(Action::Print(format!(
            "Commands:\n{}\n\
             Put names in quotes, and commas between arguments. Double quotes know escapes such\n\
             as \"\\x00\". For a command's examples and options, type help 'scan'.",
            lines.concat()
        )));
    };
    let name = topic.string()?;
    let command = find(&name).ok_or_else(|| unknown("command", &name, topic.span, []))?;
    let details =
        command.details.lines().map(|line| format!("\n  {line}").trim_end_matches(' ').to_owned());
    Ok(Action::Print(format!("{}\n{}", command.summary, details.collect::<String>())))
}

const EXIT: Command = Command {
    name: "exit",
    summary: "Leaves the shell, with a status if one is given.",
    details: "exit\nexit 3",
    plan: |arguments| {
        Ok(Action::Exit(arguments.optional().map_or(Ok(0), |status| status.integer(0))?))
    },
};

/// Splits `family:qualifier` at its first colon. `family` alone has no qualifier.
fn split_column(column: &Bytes) -> (Bytes, Option<Bytes>) {
    match column.iter().position(|&byte| byte == b':') {
        Some(colon) => (column.slice(..colon), Some(column.slice(colon + 1..))),
        None => (column.clone(), None),
    }
}
