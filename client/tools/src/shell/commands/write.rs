//! Commands that change rows.

use basaltdb_client::Scan;
use basaltdb_model::{CellKind, Edit, Mutation, MutationKind, SERVER_TIME, Timestamp};
use bytes::Bytes;

use super::{Command, split_column};
use crate::shell::arguments::{Argument, Arguments};
use crate::shell::failure::Result;
use crate::shell::request::{Action, Request, RowRequest};

pub const PUT: Command = Command {
    name: "put",
    summary: "Writes one cell.",
    details: "\
put 't', 'row', 'f:a', 'value'
put 't', 'row', 'f:a', \"\\x00\\xFF\", 1700000000000
put 't', 'row', 'f:a', 'value', {TTL => 60_000}

The timestamp and TTL are in milliseconds. A number is stored as its decimal text.",
    plan: |arguments| {
        write(arguments, MutationKind::Put, |arguments| {
            Ok((arguments.required("value")?.value.to_bytes(), timestamp(arguments)?))
        })
    },
};

pub const APPEND: Command = Command {
    name: "append",
    summary: "Adds bytes to the end of a cell's value, atomically.",
    details: "append 't', 'row', 'f:a', 'more'\nappend 't', 'row', 'f:a', 'more', {TTL => 60_000}",
    plan: |arguments| {
        write(arguments, MutationKind::Append, |arguments| {
            Ok((arguments.required("value")?.value.to_bytes(), SERVER_TIME))
        })
    },
};

pub const INCR: Command = Command {
    name: "incr",
    summary: "Adds to an 8-byte counter, atomically.",
    details: "\
incr 't', 'row', 'f:counter'
incr 't', 'row', 'f:counter', -10
incr 't', 'row', 'f:counter', 1, {TTL => 60_000}",
    plan: |arguments| {
        write(arguments, MutationKind::Increment, |arguments| {
            let amount: i64 = arguments.optional().map_or(Ok(1), |by| by.integer(i64::MIN))?;
            Ok((Bytes::copy_from_slice(&amount.to_be_bytes()), SERVER_TIME))
        })
    },
};

/// Reads a table, row and column, then whatever `contents` takes, then options.
fn write(
    arguments: &mut Arguments,
    kind: MutationKind,
    contents: fn(&mut Arguments) -> Result<(Bytes, Timestamp)>,
) -> Result<Action> {
    let table = arguments.table()?;
    let mut mutation = Mutation::new(kind, arguments.required("row")?.bytes()?);
    let (family, qualifier) = split_column(&arguments.required("column")?.bytes()?);
    let (qualifier, (value, timestamp)) = (qualifier.unwrap_or_default(), contents(arguments)?);
    mutation.edits.push(Edit { family, qualifier, timestamp, kind: CellKind::Put, value });
    let mut options = arguments.options()?;
    mutation.ttl_ms = options.integer("TTL", 0)?;
    options.finish("a write")?;
    mutation.validate()?;
    Ok(Request::Rows(table, RowRequest::Mutate(mutation)).into())
}

fn timestamp(arguments: &mut Arguments) -> Result<Timestamp> {
    arguments.optional().map_or(Ok(SERVER_TIME), |timestamp| timestamp.integer(0))
}

pub const DELETE: Command = Command {
    name: "delete",
    summary: "Deletes one version of a cell: the newest, or the one at a timestamp.",
    details: "\
delete 't', 'row', 'f:a'
delete 't', 'row', 'f:a', 1700000000000

An older version may then show. To delete all versions, use deleteall.",
    plan: |arguments| {
        let markers = (CellKind::DeleteVersion, CellKind::DeleteFamilyVersion);
        delete(arguments, markers, |arguments| arguments.required("column").map(Some))
    },
};

pub const DELETEALL: Command = Command {
    name: "deleteall",
    summary: "Deletes all versions of a row, family or column, up to a timestamp if one is given.",
    details: "\
deleteall 't', 'row'
deleteall 't', 'row', 'f:a'
deleteall 't', 'row', '', 1700000000000
deleteall 't', {ROWPREFIXFILTER => '2024'}, 'f'",
    plan: |arguments| {
        let markers = (CellKind::DeleteColumn, CellKind::DeleteFamily);
        delete(arguments, markers, |arguments| Ok(arguments.optional()))
    },
};

fn delete(
    arguments: &mut Arguments,
    (column_marker, family_marker): (CellKind, CellKind),
    column: fn(&mut Arguments) -> Result<Option<Argument>>,
) -> Result<Action> {
    let (table, row) = (arguments.table()?, arguments.required("row")?);
    let column = column(arguments)?.map_or(Ok(Bytes::new()), |column| column.bytes())?;
    let mut mutation = Mutation::new(MutationKind::Delete, Bytes::new());
    mutation.timestamp = timestamp(arguments)?;
    arguments.options()?.finish("a delete")?;
    if !column.is_empty() {
        let (family, qualifier) = split_column(&column);
        let kind = if qualifier.is_some() { column_marker } else { family_marker };
        let (qualifier, timestamp) = (qualifier.unwrap_or_default(), mutation.timestamp);
        mutation.edits.push(Edit { family, qualifier, timestamp, kind, value: Bytes::new() });
    }
    if row.is_hash() {
        return Ok(Request::Rows(table, RowRequest::DeleteEach(rows_of(&row)?, mutation)).into());
    }
    mutation.row = row.bytes()?;
    mutation.validate()?;
    Ok(Request::Rows(table, RowRequest::Mutate(mutation)).into())
}

/// The scan for `{ROWPREFIXFILTER => prefix}`.
fn rows_of(hash: &Argument) -> Result<Scan> {
    let mut options = hash.options()?;
    let prefix = options.take("ROWPREFIXFILTER");
    // The size of HBase's batches changes no answer.
    options.take("CACHE");
    options.finish("a delete")?;
    let prefix = prefix.ok_or_else(|| hash.mistake("Expected a row, or ROWPREFIXFILTER."))?;
    Ok(Scan::new().prefix(prefix.bytes()?))
}
