//! Gets, writes, batches and scans, each recorded in the history.

use basaltdb_client::{self as client, Client, Error, Scan, Table};
use basaltdb_model::{Get, Row};
use bytes::Bytes;

use super::actor::{Actor, Checked, excuse, stalled};
use super::choices;
use super::encoding::{self, Encoder};
use super::shape::{ReadKind, Role};
use crate::history::row::{Change, ColumnSet, REGISTER_COUNT, RowValue};
use crate::history::{Operation, Outcome, RowKey, ScanRequest, Write};
use crate::{Property, Violation};

/// A batch's calls all overlap, and finding an order is exponential in the overlap on one row.
const BATCH_CALLS_PER_ROW_MAX: usize = 2;

/// A call on one row.
#[derive(Clone, Copy)]
pub(super) enum Intent {
    Get(ColumnSet),
    Write(Change),
}

impl Intent {
    /// Sets every register.
    pub fn fill() -> Self {
        Self::Write(Change::put((0..REGISTER_COUNT).collect()))
    }

    pub fn count() -> Self {
        Self::Write(Change::Increment { lane: 0 })
    }
}

type Answer = client::Result<client::Outcome>;

impl Actor {
    pub async fn use_rows(&mut self) -> Checked {
        while let Some(client) = self.next_turn().await {
            let run = self.run.clone();
            let is_batch = self.dice.chance(run.shape.batch_share);
            let call_count = if is_batch { self.dice.magnitude(2..=15) } else { 1 };
            match run.shape.reads.draw(&mut self.dice) {
                kind @ (ReadKind::Scan | ReadKind::ReversedScan) if self.reads_next() => {
                    let reversed = matches!(kind, ReadKind::ReversedScan);
                    let (request, fetch_rows) =
                        choices::scan(reversed, &mut run.state.lock().keys, &mut self.dice);
                    self.scan(&client, request, fetch_rows).await?;
                }
                kind => {
                    let calls = self.draw_batch(kind, call_count);
                    self.call(&client, &calls).await?;
                }
            }
        }
        Ok(())
    }

    pub async fn hunt_stale_reads(&mut self) -> Checked {
        let Some(reader) = self.next_turn().await else { return Ok(()) };
        self.disconnect();
        while let Some(writer) = self.next_turn().await {
            let row = self.run.state.lock().keys.fresh(&mut self.dice);
            if self.call(&writer, &[(row.clone(), Intent::fill())]).await?.is_none() {
                self.call(&reader, &[(row, Intent::Get(ColumnSet::ALL))]).await?;
            }
        }
        Ok(())
    }

    fn reads_next(&mut self) -> bool {
        match self.profile.role {
            Role::Worker => !self.dice.chance(self.run.shape.write_share),
            role => role == Role::Watcher,
        }
    }

    /// Up to `call_count` calls on one table.
    fn draw_batch(&mut self, read: ReadKind, call_count: usize) -> Vec<(RowKey, Intent)> {
        let mut calls = vec![self.draw_call(read)];
        for _ in 1..call_count {
            let (row, intent) = self.draw_call(read);
            let repeats = calls.iter().filter(|call| call.0 == row).count();
            if row.table == calls[0].0.table && repeats < BATCH_CALLS_PER_ROW_MAX {
                calls.push((row, intent));
            }
        }
        calls
    }

    fn draw_call(&mut self, read: ReadKind) -> (RowKey, Intent) {
        let is_read = self.reads_next();
        let (keys, dice) = (&mut self.run.state.lock().keys, &mut self.dice);
        if self.profile.role == Role::Filler {
            return (keys.fresh(dice), Intent::fill());
        }
        if is_read {
            let is_partial = matches!(read, ReadKind::PartialGet);
            let columns = if is_partial { choices::part_of_row(dice) } else { ColumnSet::ALL };
            return (keys.any(dice), Intent::Get(columns));
        }
        let (kind, hot) = (self.run.shape.writes.draw(dice), keys.hot(dice));
        (hot.row.clone(), Intent::Write(choices::change(kind, hot, dice)))
    }

    /// Makes one call, or several on one table as a batch. Gives the first error that faults excuse.
    pub async fn call(
        &self,
        client: &Client,
        calls: &[(RowKey, Intent)],
    ) -> Checked<Option<Error>> {
        let table = self.table(client, calls[0].0.table);
        let (indexes, mut operations): (Vec<_>, Vec<_>) =
            calls.iter().map(|(row, intent)| self.invoke(row, *intent)).unzip();
        let answers = match calls.len() {
            1 => vec![table.execute(operations.remove(0)).await],
            _ => table.batch(operations).await,
        };
        assert_eq!(answers.len(), calls.len());
        let first_error = answers.iter().find_map(|answer| answer.as_ref().err().cloned());
        for (index, answer) in indexes.into_iter().zip(answers) {
            self.complete(index, answer)?;
        }
        Ok(first_error)
    }

    fn invoke(&self, row: &RowKey, intent: Intent) -> (usize, client::Operation) {
        let (state, key, row) = (&mut *self.run.state.lock(), &row.key, row.clone());
        let (recorded, sent) = match intent {
            Intent::Get(columns) => {
                let get = Get { row: key.clone(), selection: encoding::selection(columns) };
                (Operation::Get { row, columns, seen: None }, client::Operation::Get(get))
            }
            Intent::Write(change) => {
                state.last_write_id += 1;
                let write = Write { id: state.last_write_id, change, outcome: Outcome::Unknown };
                let encoder = Encoder { padding_bytes_max: self.run.shape.padding_bytes_max };
                let sent = client::Operation::Write(encoder.write(key, write.id, change));
                (Operation::Write { row, write }, sent)
            }
        };
        (state.history.invoke(self.index, self.elapsed(), recorded), sent)
    }

    fn complete(&self, index: usize, answer: Answer) -> Checked {
        let state = &mut *self.run.state.lock();
        match state.history.complete(index, self.elapsed()) {
            Operation::Get { row, columns, seen } => {
                let answer = excuse(format_args!("a get of {row}"), answer)?;
                *seen = answer.map(|it| decode(row, *columns, &it.into_row())).transpose()?;
            }
            Operation::Write { row, write } => {
                let is_unknown = answer.as_ref().is_err_and(Error::is_outcome_unknown);
                write.outcome = match excuse(format_args!("a write to {row}"), answer)? {
                    None if is_unknown => Outcome::Unknown,
                    None => Outcome::NotApplied,
                    Some(answer) if answer.is_positive() => {
                        state.acknowledged_writes += 1;
                        self.run.acknowledgements.notify_waiters();
                        Outcome::Applied(decode(row, write.change.returns(), &answer.into_row())?)
                    }
                    Some(_) if matches!(write.change, Change::Mutate { guard: Some(_), .. }) => {
                        Outcome::GuardFailed
                    }
                    Some(_) => {
                        let summary = format!("a write to {row} failed a condition that it lacks");
                        return Err(Violation::new(Property::ExpectedErrors, summary));
                    }
                };
                state.keys.note_write(row, write);
            }
            Operation::Scan { .. } => unreachable!("a scan completes itself"),
        }
        Ok(())
    }

    /// Gives the error that broke it off, if faults excuse that.
    async fn scan(
        &self,
        client: &Client,
        request: ScanRequest,
        fetch_rows: u32,
    ) -> Checked<Option<Error>> {
        let record = |rows, complete| Operation::Scan { request: request.clone(), rows, complete };
        let pending = record(Vec::new(), false);
        let index = self.run.state.lock().history.invoke(self.index, self.elapsed(), pending);
        let scan = Scan::from(request.to_scan()).rows_per_call(fetch_rows);
        let (mut scanner, mut rows) = (self.table(client, request.table).scan(scan), Vec::new());
        let error = loop {
            match scanner.next().await {
                Ok(Some(cells)) => {
                    let key = Bytes::copy_from_slice(cells.key());
                    let row = RowKey { table: request.table, key };
                    rows.push((row.key.clone(), decode(&row, ColumnSet::ALL, &cells)?));
                }
                Ok(None) => break None,
                Err(error) => break Some(error),
            }
        };
        excuse(format_args!("a {request}"), error.clone().map_or(Ok(()), Err))?;
        *self.run.state.lock().history.complete(index, self.elapsed()) =
            record(rows, error.is_none());
        Ok(error)
    }

    /// Reads every row, by scans in both directions and by gets, which take other paths to it.
    pub async fn read_everything(&mut self) -> Checked {
        let client = self.connect_surely().await?;
        let rows = self.run.state.lock().keys.all().to_vec();
        let fail = |error| Err(stalled("a final read", error));
        for table in 0..self.run.shape.tables.len() {
            for reversed in [false, true] {
                let request = ScanRequest { reversed, ..ScanRequest::whole(table) };
                self.scan(&client, request, 1000).await?.map_or(Ok(()), fail)?;
            }
            let gets = rows.iter().filter(|row| row.table == table);
            let gets: Vec<_> = gets.map(|row| (row.clone(), Intent::Get(ColumnSet::ALL))).collect();
            for batch in gets.chunks(500) {
                self.call(&client, batch).await?.map_or(Ok(()), fail)?;
            }
        }
        Ok(())
    }

    fn table(&self, client: &Client, table: usize) -> Table {
        client.table(self.run.shape.tables[table].schema.name.clone())
    }
}

fn decode(row: &RowKey, columns: ColumnSet, cells: &Row) -> Checked<RowValue> {
    encoding::decode(&row.key, columns, cells)
        .map_err(|problem| Violation::new(Property::Integrity, format!("{row} gave {problem}")))
}
