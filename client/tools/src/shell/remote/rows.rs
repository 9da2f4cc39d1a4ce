//! Requests that read and change rows.

use std::num::NonZeroU64;
use std::pin::pin;

use basaltdb_client::{Mutation, Operation, Printable, Row, Scanner, Table};
use basaltdb_model::MutationKind;
use bytes::Bytes;
use futures::future::poll_immediate;
use jiff::tz::TimeZone;

use crate::shell::console::Console;
use crate::shell::failure::{Failure, Result};
use crate::shell::request::RowRequest;
use crate::shell::value::Value;

const DELETES_PER_BATCH: usize = 1000;

pub async fn serve(table: &Table, request: RowRequest, console: &mut Console<'_>) -> Result<Value> {
    match request {
        RowRequest::Get(get, format) => {
            console.heading("COLUMN", "CELL")?;
            let row = table.get(get).await?;
            format.print_got(&row, &TimeZone::system(), console)?;
            console.row_count(u8::from(!row.is_empty()))?;
        }
        RowRequest::GetCounter(get) => print_counter(&table.get(get).await?, console)?,
        RowRequest::Scan(scan, format) => {
            console.heading("ROW", "COLUMN+CELL")?;
            let (mut scanner, zone, mut count) = (table.scan(scan), TimeZone::system(), 0_u64);
            let mut last = Row::default();
            while let Some(piece) = next_row(&mut scanner, console).await? {
                format.print_scanned(&piece, &zone, console)?;
                count += u64::from(piece.key() != last.key());
                last = piece;
            }
            console.row_count(count)?;
        }
        RowRequest::Count { scan, interval } => {
            return count(table.scan(scan), interval, console).await;
        }
        RowRequest::Mutate(mutation) => {
            let kind = mutation.kind;
            let cells = table.mutate_row(mutation).await?.cells;
            match (kind, cells.cells().next()) {
                (MutationKind::Increment, _) => print_counter(&cells, console)?,
                (MutationKind::Append, Some(cell)) => {
                    console.line(format_args!("CURRENT VALUE = {}", Printable(cell.value)))?;
                }
                _ => {}
            }
        }
        RowRequest::DeleteEach(scan, delete) => {
            delete_each(table, table.scan(scan), delete).await?
        }
    }
    Ok(Value::Nil)
}

/// Shows what has been printed before it waits for the server, so that results stream.
async fn next_row(scanner: &mut Scanner, console: &mut Console<'_>) -> Result<Option<Row>> {
    // Lets Ctrl-C be noticed among rows that have already arrived.
    tokio::task::consume_budget().await;
    let mut next = pin!(scanner.next());
    if let Some(row) = poll_immediate(&mut next).await {
        return Ok(row?);
    }
    console.flush()?;
    Ok(next.await?)
}

async fn count(
    mut scanner: Scanner,
    interval: NonZeroU64,
    console: &mut Console<'_>,
) -> Result<Value> {
    let mut count = 0_u64;
    while let Some(row) = next_row(&mut scanner, console).await? {
        count += 1;
        if count % interval == 0 {
            console.line(format_args!("Current count: {count}, row: {}", Printable(row.key())))?;
        }
    }
    console.row_count(count)?;
    Ok(Value::Integer(count.into()))
}

fn print_counter(row: &Row, console: &mut Console) -> Result<()> {
    Ok(console.line(match row.cells().next() {
        Some(cell) => format!("COUNTER VALUE = {}", counter(cell.value)?),
        None => "No counter found at specified coordinates".into(),
    })?)
}

fn counter(value: &[u8]) -> Result<i64> {
    let not_a_counter = |_| Failure::new(format!("Wrong length: {}, expected 8", value.len()));
    value.try_into().map(i64::from_be_bytes).map_err(not_a_counter)
}

async fn delete_each(table: &Table, mut scanner: Scanner, delete: Mutation) -> Result<()> {
    loop {
        let mut batch = Vec::new();
        while batch.len() < DELETES_PER_BATCH
            && let Some(row) = scanner.next().await?
        {
            let row = Bytes::copy_from_slice(row.key());
            batch.push(Operation::Write(Mutation { row, ..delete.clone() }.into()));
        }
        if batch.is_empty() {
            return Ok(());
        }
        table.batch(batch).await.into_iter().try_for_each(|outcome| outcome.map(drop))?;
    }
}
