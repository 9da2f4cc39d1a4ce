//! Commands about tables, regions and the cluster.

use regex::Regex;

use super::Command;
use crate::shell::arguments::{Argument, Arguments};
use crate::shell::failure::{Failure, Result};
use crate::shell::request::{Action, RegionColumn, Request, TableRequest};

fn on_table(arguments: &mut Arguments, request: TableRequest) -> Result<Action> {
    Ok(Request::Table(arguments.table()?, request).into())
}

pub const EXISTS: Command = Command {
    name: "exists",
    summary: "Says whether a table exists.",
    details: "exists 't'",
    plan: |arguments| on_table(arguments, TableRequest::Exists),
};

pub const IS_ENABLED: Command = Command {
    name: "is_enabled",
    summary: "Says whether a table is enabled.",
    details: "is_enabled 't'",
    plan: |arguments| on_table(arguments, TableRequest::IsEnabled),
};

pub const IS_DISABLED: Command = Command {
    name: "is_disabled",
    summary: "Says whether a table is disabled.",
    details: "is_disabled 't'",
    plan: |arguments| on_table(arguments, TableRequest::IsDisabled),
};

pub const ENABLE: Command = Command {
    name: "enable",
    summary: "Puts a disabled table back in service.",
    details: "enable 't'",
    plan: |arguments| on_table(arguments, TableRequest::Enable),
};

pub const DISABLE: Command = Command {
    name: "disable",
    summary: "Takes a table out of service. Its data stays.",
    details: "disable 't'",
    plan: |arguments| on_table(arguments, TableRequest::Disable),
};

pub const DROP: Command = Command {
    name: "drop",
    summary: "Deletes a disabled table and all its data.",
    details: "drop 't'",
    plan: |arguments| on_table(arguments, TableRequest::Drop),
};

pub const DESCRIBE: Command = Command {
    name: "describe",
    summary: "Shows a table's families and settings.",
    details: "describe 't'",
    plan: |arguments| on_table(arguments, TableRequest::Describe),
};

pub const TRUNCATE: Command = Command {
    name: "truncate",
    summary: "Deletes all of a table's data, and leaves it one region.",
    details: "truncate 't'",
    plan: |arguments| on_table(arguments, TableRequest::Truncate { keeps_splits: false }),
};

pub const TRUNCATE_PRESERVE: Command = Command {
    name: "truncate_preserve",
    summary: "Deletes all of a table's data, and keeps its regions' bounds.",
    details: "truncate_preserve 't'",
    plan: |arguments| on_table(arguments, TableRequest::Truncate { keeps_splits: true }),
};

pub const FLUSH: Command = Command {
    name: "flush",
    summary: "Writes a table's memstores to files.",
    details: "flush 't'",
    plan: |arguments| on_table(arguments, TableRequest::Flush),
};

pub const COMPACT: Command = Command {
    name: "compact",
    summary: "Starts merging some of a table's files.",
    details: "compact 't'",
    plan: |arguments| on_table(arguments, TableRequest::Compact),
};

pub const MAJOR_COMPACT: Command = Command {
    name: "major_compact",
    summary: "Starts rewriting all of a table's files, without delete markers.",
    details: "major_compact 't'",
    plan: |arguments| on_table(arguments, TableRequest::MajorCompact),
};

pub const COMPACTION_STATE: Command = Command {
    name: "compaction_state",
    summary: "Says which compactions of a table are under way.",
    details: "compaction_state 't'",
    plan: |arguments| on_table(arguments, TableRequest::CompactionState),
};

pub const LIST: Command = Command {
    name: "list",
    summary: "Lists the tables, or those whose whole name matches a regular expression.",
    details: "list\nlist 'sales_.*'",
    plan: |arguments| Ok(Request::List(pattern(arguments, true)?).into()),
};

/// Takes a regular expression, if there is one, that must match the whole of a name or any part.
pub fn pattern(arguments: &mut Arguments, is_whole: bool) -> Result<Regex> {
    let pattern = arguments.optional();
    let text = pattern.as_ref().map_or(Ok(".*".into()), Argument::string)?;
    // Checked alone first, as `a)(b` would pass once it is wrapped.
    let regex = Regex::new(&text)
        .and_then(|alone| if is_whole { Regex::new(&format!("^(?:{text})$")) } else { Ok(alone) });
    let place = pattern.map_or(arguments.span, |pattern| pattern.span);
    regex.map_err(|error| {
        let reason = error.to_string();
        let reason = reason.rsplit("error: ").next().unwrap_or_default();
        Failure::at(place, format!("This is not a valid regular expression: {reason}."))
    })
}

pub const SPLIT: Command = Command {
    name: "split",
    summary: "Splits a table's regions, or one region, in the middle or at a key.",
    details: "\
split 't'
split 't', 'm'
split '1f784e893b7c79203d9b11931031518f', 'm'

A region is given by its full or its encoded name.",
    plan: |arguments| {
        let name = arguments.required("table or region name")?.bytes()?;
        let key = arguments.optional().map(|key| key.bytes()).transpose()?;
        Ok(Request::Split(name, key).into())
    },
};

pub const LIST_REGIONS: Command = Command {
    name: "list_regions",
    summary: "Lists a table's regions and their servers.",
    details: "\
list_regions 't'
list_regions 't', 'host1'
list_regions 't', {SERVER_NAME => 'host1'}, ['START_KEY', 'END_KEY']

The columns are SERVER_NAME, REGION_NAME, START_KEY and END_KEY.",
    plan: list_regions,
};

fn list_regions(arguments: &mut Arguments) -> Result<Action> {
    let table = arguments.table()?;
    let mut server = arguments.optional();
    if arguments.next_is_hash() && server.is_none() {
        let mut options = arguments.options()?;
        server = options.take("SERVER_NAME");
        options.finish("list_regions")?;
    }
    let server_prefix = server.map_or(Ok(String::new()), |server| server.string())?;
    let choices = RegionColumn::ALL.map(|column| (column.heading().0, column));
    let mut columns: Vec<_> =
        arguments.remaining().map(|column| column.choice(&choices)).collect::<Result<_>>()?;
    if columns.is_empty() {
        columns = RegionColumn::ALL.into();
    }
    Ok(Request::Table(table, TableRequest::ListRegions { server_prefix, columns }).into())
}

pub const STATUS: Command = Command {
    name: "status",
    summary: "Counts the masters and servers, and the regions that each serves on average.",
    details: "status\nstatus 'summary'",
    plan: |arguments| {
        arguments.optional().map_or(Ok(()), |form| form.choice(&[("summary", ())]))?;
        Ok(Request::Status.into())
    },
};
