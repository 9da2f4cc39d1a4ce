//! Watches cells expire while clocks are skewed, leaders change and the family's TTL is altered.
//!
//! Each cell is written by an append, whose answer shows the region's time. That bounds expiry from
//! both sides without a clock: a cell is gone once a stamp is past its lifetime, and if it is gone
//! then the next stamp is past its lifetime. Above all, a cell that was gone never returns.

use std::time::Duration;

use basaltdb_client::{Append, Check, Client, Get, Put, Table};
use basaltdb_model::{FamilySchema, TableName, TableSchema, Timestamp};
use basaltdb_runtime::probe;

use super::actor::{Actor, Checked, excuse};
use super::shape::name_in_round;
use crate::{Property, Violation};

/// A single row, so that the table never splits and has one time.
const ROW: &str = "row";
const MORTAL: &str = "mortal";
const OTHER: &str = "other";
const TTL_SECONDS: [i32; 4] = [1, 1, 3, i32::MAX];

struct Mortal {
    qualifier: String,
    timestamp: Timestamp,
    /// The last time at which it lives by its own TTL.
    own_end: Timestamp,
    /// The same, by the shortest TTL that it has ever been under.
    earliest_end: Timestamp,
    is_gone: bool,
}

#[derive(Default)]
struct Ledger {
    ttl_ms: i64,
    cells: Vec<Mortal>,
    /// The last stamp.
    time: Timestamp,
    /// What the next stamp must reach, to justify the cells that have gone.
    time_owed: Timestamp,
}

fn broken(summary: String) -> Violation {
    Violation::new(Property::Expiry, summary)
}

impl Ledger {
    fn set_ttl(&mut self, seconds: i32) {
        self.ttl_ms = i64::from(seconds) * 1000;
        self.settle();
    }

    fn settle(&mut self) {
        for cell in &mut self.cells {
            let end = cell.own_end.min(cell.timestamp + self.ttl_ms);
            cell.earliest_end = cell.earliest_end.min(end);
            cell.is_gone |= end < self.time;
        }
    }

    fn add(&mut self, qualifier: String, timestamp: Timestamp, ttl_ms: Option<i64>) -> Checked {
        let least = self.time.max(self.time_owed);
        if timestamp < least {
            return Err(broken(format!(
                "a write got the time {timestamp}, after signs of {least}"
            )));
        }
        let own_end = ttl_ms.map_or(Timestamp::MAX, |ttl_ms| timestamp + ttl_ms);
        let earliest_end = own_end;
        self.cells.push(Mortal { qualifier, timestamp, own_end, earliest_end, is_gone: false });
        self.time = timestamp;
        self.settle();
        Ok(())
    }

    fn observe(&mut self, index: usize, is_present: bool) -> Checked {
        let Mortal { qualifier, earliest_end, is_gone, .. } = &mut self.cells[index];
        if is_present && *is_gone {
            return Err(broken(format!("column {qualifier} was seen after it had expired")));
        }
        if !is_present && !std::mem::replace(is_gone, true) {
            probe::reached!("cell seen to expire");
            self.time_owed = self.time_owed.max(*earliest_end + 1);
        }
        Ok(())
    }
}

fn schema(name: &TableName, ttl_seconds: i32) -> TableSchema {
    let mortal = FamilySchema::new(MORTAL).with("TTL", ttl_seconds);
    TableSchema::new(name.clone(), [mortal, FamilySchema::new(OTHER)])
}

impl Actor {
    pub async fn watch_expiry(&mut self) -> Checked {
        for number in 0.. {
            let Some(client) = self.next_turn().await else { break };
            let name = name_in_round(format_args!("expiry{number}"), self.run.round);
            let (mut ledger, seconds) = (Ledger::default(), *self.dice.pick(&TTL_SECONDS));
            ledger.set_ttl(seconds);
            let created = client.admin().create_table(schema(&name, seconds)).await;
            // A change of unknown outcome may land at any time, so its table is left alone.
            let mut is_known = excuse(format_args!("creating {name}"), created)?.is_some();
            while is_known && let Some(client) = self.next_turn().await {
                is_known =
                    self.step_expiry(&client, &client.table(name.clone()), &mut ledger).await?;
            }
        }
        Ok(())
    }

    /// Returns whether the ledger still holds.
    async fn step_expiry(
        &mut self,
        client: &Client,
        table: &Table,
        ledger: &mut Ledger,
    ) -> Checked<bool> {
        let (admin, name) = (client.admin(), table.name());
        let oldest_alive = ledger.cells.iter().position(|cell| !cell.is_gone);
        match (self.dice.below(40), oldest_alive) {
            (0..2, _) => {
                let seconds = *self.dice.pick(&TTL_SECONDS);
                let altered = admin.modify_table(schema(name, seconds)).await;
                ledger.set_ttl(seconds);
                return Ok(excuse(format_args!("altering {name}"), altered)?.is_some());
            }
            (2, _) => drop(excuse("a flush", admin.flush_table(name).await)?),
            (3..12, _) => self.add_mortal(table, ledger).await?,
            (12..24, Some(index)) => {
                let check = Check::present(MORTAL, ledger.cells[index].qualifier.clone());
                let outcome = table.check_and_mutate(check, Put::new(ROW).column(OTHER, "", ""));
                if let Some(outcome) = excuse("a conditional put", outcome.await)? {
                    ledger.observe(index, outcome.applied)?;
                    self.count_side_answer();
                }
                return self.read_mortals(table, ledger).await.map(|()| true);
            }
            _ => self.read_mortals(table, ledger).await?,
        }
        Ok(true)
    }

    /// A write that fails may leave a column that the ledger lacks, and that nobody asks about.
    async fn add_mortal(&mut self, table: &Table, ledger: &mut Ledger) -> Checked {
        let qualifier = self.elapsed().as_nanos().to_string();
        let ttl = self.dice.chance(0.5).then(|| self.dice.millis(16..=4000));
        let append = Append::new(ROW).column(MORTAL, qualifier.clone(), "alive");
        let appended = table.append(ttl.into_iter().fold(append, Append::ttl)).await;
        let Some(row) = excuse("an append", appended)? else { return Ok(()) };
        let cell = row.cells().next().ok_or_else(|| broken("an append gave no cell".into()))?;
        self.count_side_answer();
        ledger.add(qualifier, cell.timestamp, ttl.map(|ttl: Duration| ttl.as_millis() as i64))
    }

    async fn read_mortals(&self, table: &Table, ledger: &mut Ledger) -> Checked {
        let Some(row) = excuse("a get", table.get(Get::new(ROW)).await)? else { return Ok(()) };
        self.count_side_answer();
        (0..ledger.cells.len()).try_for_each(|index| {
            ledger.observe(index, row.value(MORTAL, &ledger.cells[index].qualifier).is_some())
        })
    }
}
