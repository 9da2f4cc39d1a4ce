//! Requests about tables, regions and the cluster.

use basaltdb_client::{
    Admin, CompactionState, Error, Printable, Refusal, RegionLocation, Switch, TableName,
    TableState,
};
use bytes::Bytes;
use regex::Regex;

use super::schemas;
use crate::shell::console::Console;
use crate::shell::failure::{Failure, Result};
use crate::shell::request::{PlacementRequest, RegionColumn, TableRequest};
use crate::shell::value::Value;

pub async fn status(admin: &Admin, console: &mut Console<'_>) -> Result<Value> {
    let status = admin.cluster_status().await?;
    let servers = status.live_servers.len();
    let regions: usize = status.live_servers.iter().map(|server| server.regions.len()).sum();
    console.line(format_args!(
        "{} active master, {} backup masters, {servers} servers, {} dead, {:.4} average load",
        status.master.iter().count(),
        status.backup_masters.len(),
        status.dead_servers.len(),
        regions as f64 / servers.max(1) as f64,
    ))?;
    Ok(Value::Nil)
}

pub async fn list(admin: &Admin, pattern: &Regex, console: &mut Console<'_>) -> Result<Value> {
    let mut names = admin.list_tables().await?;
    names.retain(|name| {
        let in_full = format!("{}:{}", name.namespace(), name.qualifier());
        pattern.is_match(&name.to_string()) || pattern.is_match(&in_full)
    });
    console.list("TABLE", &names)?;
    Ok(Value::Array(names.iter().map(|name| Value::text(name.to_string())).collect()))
}

/// An encoded region name is also a legal table name, so the table is looked for first.
pub async fn split(admin: &Admin, name: Bytes, key: Option<Bytes>) -> Result<Value> {
    let table = str::from_utf8(&name).ok().and_then(|name| name.parse::<TableName>().ok());
    if let Some(table) = &table
        && admin.table_exists(table).await?
    {
        admin.split_table(table, key).await?;
        return Ok(Value::Nil);
    }
    let region = admin.find_region(name).await.map_err(|error| match (error, table) {
        (Error::Refused(_), Some(table)) => Refusal::TableNotFound(table.to_string()).into(),
        (error, _) => error,
    })?;
    admin.split_region(&region, key).await?;
    Ok(Value::Nil)
}

pub async fn place(
    admin: &Admin,
    request: PlacementRequest,
    console: &mut Console<'_>,
) -> Result<Value> {
    match request {
        PlacementRequest::Move(name, to) => {
            admin.move_region(&admin.find_region(name).await?, to.as_ref()).await?;
            Ok(Value::Nil)
        }
        PlacementRequest::Balance => {
            let count = admin.balance().await?;
            console.line(match count {
                Some(it) => format!("Balancer ran\nMoves calculated: {it}, moves executed: {it}"),
                None => "Balancer did not run. It may be switched off.".into(),
            })?;
            Ok(Value::Boolean(count.is_some()))
        }
        PlacementRequest::IsOn(switch) => verdict(admin.is_switched_on(switch).await?, console),
        PlacementRequest::Set(switch, is_on) => {
            let was_on = admin.set_switch(switch, is_on).await?;
            let label = if switch == Switch::Balancer { "Previous balancer state : " } else { "" };
            console.line(format_args!("{label}{was_on}"))?;
            Ok(Value::Boolean(was_on))
        }
    }
}

pub async fn on_table(
    admin: &Admin,
    name: &TableName,
    request: TableRequest,
    console: &mut Console<'_>,
) -> Result<Value> {
    let state = match admin.table_state(name).await {
        Err(Error::Refused(Refusal::TableNotFound(_))) => None,
        state => Some(state?),
    };
    let (is_enabled, is_disabled) =
        (state == Some(TableState::Enabled), state == Some(TableState::Disabled));
    match request {
        TableRequest::Exists => {
            let verb = if state.is_some() { "does" } else { "does not" };
            console.line(format_args!("Table {name} {verb} exist"))?;
            return Ok(Value::Boolean(state.is_some()));
        }
        TableRequest::Enable | TableRequest::Disable | TableRequest::Drop if state.is_none() => {
            return Err(Failure::new(format!("Table {name} does not exist.")));
        }
        _ if state.is_none() => return Err(Refusal::TableNotFound(name.to_string()).into()),
        TableRequest::IsEnabled => return verdict(is_enabled, console),
        TableRequest::IsDisabled => return verdict(is_disabled, console),
        TableRequest::Enable if !is_enabled => admin.enable_table(name).await?,
        TableRequest::Disable if !is_disabled => admin.disable_table(name).await?,
        TableRequest::Enable | TableRequest::Disable => {}
        TableRequest::Drop => admin.drop_table(name).await?,
        TableRequest::Describe => schemas::describe(admin, name, is_enabled, console).await?,
        TableRequest::Alter(alterations) => {
            schemas::alter(admin, name, alterations, console).await?
        }
        TableRequest::Truncate { keeps_splits } => {
            console.line(format_args!("Truncating '{name}' table (it may take a while):"))?;
            if is_enabled {
                console.line("Disabling table...")?;
                admin.disable_table(name).await?;
            }
            console.line("Truncating table...")?;
            match keeps_splits {
                true => admin.truncate_table_keeping_splits(name).await?,
                false => admin.truncate_table(name).await?,
            }
        }
        TableRequest::Flush => admin.flush_table(name).await?,
        TableRequest::Compact => admin.compact_table(name).await?,
        TableRequest::MajorCompact => admin.major_compact_table(name).await?,
        TableRequest::CompactionState => return compaction_state(admin, name, console).await,
        TableRequest::ListRegions { .. } if !is_enabled => {
            return Err(Failure::new(format!("Table {name} must be enabled.")));
        }
        TableRequest::ListRegions { server_prefix, columns } => {
            let mut regions = admin.regions(name).await?;
            regions.retain(|location| location.server.to_string().starts_with(&server_prefix));
            let row = |location| columns.iter().map(|&column| field(location, column)).collect();
            let headings: Vec<_> = columns.iter().map(|column| column.heading()).collect();
            console.grid(&headings, &regions.iter().map(row).collect::<Vec<_>>())?;
        }
    }
    Ok(Value::Nil)
}

async fn compaction_state(
    admin: &Admin,
    name: &TableName,
    console: &mut Console<'_>,
) -> Result<Value> {
    let state = match admin.compaction_state(name).await? {
        CompactionState::None => "NONE",
        CompactionState::Minor => "MINOR",
        CompactionState::Major => "MAJOR",
        CompactionState::MajorAndMinor => "MAJOR_AND_MINOR",
    };
    console.line(state)?;
    Ok(Value::text(state))
}

fn verdict(holds: bool, console: &mut Console) -> Result<Value> {
    console.line(holds)?;
    Ok(Value::Boolean(holds))
}

fn field(RegionLocation { region, server, .. }: &RegionLocation, column: RegionColumn) -> String {
    match column {
        RegionColumn::Server => server.to_string(),
        RegionColumn::Name => Printable(&region.name()).to_string(),
        RegionColumn::StartKey => Printable(&region.range.start).to_string(),
        RegionColumn::EndKey => Printable(&region.range.end).to_string(),
    }
}
