//! Grows linked lists in a table of their own, walks them under faults, and audits them at the end.

use basaltdb_client::{Client, Error, Get, Put, Scan, Table};
use basaltdb_model::{FamilySchema, Row, TableName, TableSchema};
use basaltdb_runtime::probe;

use super::actor::{Actor, Checked, excuse, stalled};
use super::keys::key_near;
use crate::check::chain::{Link, Presence, link_key};
use crate::{Property, Violation};

const FAMILY: &str = "link";
/// A batch adds a row to each of several lists, since it may point only at acknowledged rows.
const LIST_COUNT: usize = 8;
const WALK_STEPS_MAX: usize = 7;
const WALK_SHARE: f64 = 0.3;
/// On average: a turn that is no walk adds one row, or a batch of 2 to 8.
pub(super) const ROWS_PER_TURN: f64 = (1.0 - WALK_SHARE) * 3.0;
/// The table is split on command at about this many rows, and each time that they have quadrupled.
const FIRST_SPLIT_ROWS: usize = 48;

pub(super) fn name() -> TableName {
    "chain".parse().expect("the name is legal")
}

pub(super) fn schema() -> TableSchema {
    TableSchema::new(name(), [FamilySchema::new(FAMILY)])
}

impl Actor {
    pub async fn grow_chain(&mut self) -> Checked {
        let run = self.run.clone();
        let length = || run.state.lock().chain.links.len();
        let mut heads = [None; LIST_COUNT];
        let mut split_at = FIRST_SPLIT_ROWS.max(4 * length());
        while let Some(client) = self.next_turn().await {
            let table = client.table(name());
            if length() >= split_at {
                split_at *= if self.split_chain(&client, length()).await { 4 } else { 2 };
            } else if length() > 0 && self.dice.chance(WALK_SHARE) {
                // Recent rows are the likeliest to be lost.
                let start = length() - self.dice.magnitude(1..=length());
                self.walk(&table, start as u32).await?;
            } else {
                let count =
                    if self.dice.chance(0.5) { 1 } else { self.dice.within(2..=LIST_COUNT) };
                self.dice.shuffle(&mut heads);
                self.extend(&table, &mut heads[..count]).await?;
            }
        }
        Ok(())
    }

    async fn split_chain(&mut self, client: &Client, length: usize) -> bool {
        let key = key_near(&link_key(self.dice.below(length) as u32), &mut self.dice);
        let is_split = client.admin().split_table(&name(), Some(key)).await.is_ok();
        if is_split {
            probe::reached!("chain split");
        }
        is_split
    }

    /// Writes a row that points at each head. Those that are acknowledged become the heads.
    async fn extend(&self, table: &Table, heads: &mut [Option<u32>]) -> Checked {
        let (serials, mut puts): (Vec<_>, Vec<_>) =
            heads.iter().map(|&head| self.new_link(head)).unzip();
        let answers = match heads.len() {
            1 => vec![table.put(puts.remove(0)).await],
            _ => table.batch(puts).await.into_iter().map(|answer| answer.map(drop)).collect(),
        };
        assert_eq!(answers.len(), heads.len());
        let state = &mut *self.run.state.lock();
        for ((head, serial), answer) in heads.iter_mut().zip(serials).zip(answers) {
            let link = &mut state.chain.links[serial as usize];
            link.returned = Some(self.elapsed());
            let is_unknown = answer.as_ref().is_err_and(Error::is_outcome_unknown);
            if excuse("a put to the chain", answer)?.is_some() {
                (link.presence, *head) = (Presence::Certain, Some(serial));
                self.run.acknowledgements.notify_waiters();
            } else if !is_unknown {
                link.presence = Presence::Impossible;
                continue;
            }
            state.chain_operations += 1;
        }
        Ok(())
    }

    fn new_link(&self, previous: Option<u32>) -> (u32, Put) {
        let chain = &mut self.run.state.lock().chain;
        let (serial, presence) = (chain.links.len() as u32, Presence::Possible);
        let (client, invoked) = (self.index, self.elapsed());
        chain.links.push(Link { previous, presence, client, invoked, returned: None });
        (serial, Put::new(link_key(serial)).column(FAMILY, "", chain.value(serial)))
    }

    async fn walk(&mut self, table: &Table, start: u32) -> Checked {
        let mut next = Some(start);
        for _ in 0..self.dice.within(1..=WALK_STEPS_MAX) {
            let Some(serial) = next else { break };
            self.begin_turn();
            let answer = table.get(Get::new(link_key(serial))).await;
            let Some(row) = excuse("a get from the chain", answer)? else { break };
            let state = &mut *self.run.state.lock();
            next = state.chain.observe(serial, only_value(&row)?)?;
            state.chain_operations += 1;
        }
        Ok(())
    }

    /// Scans the whole table, once its writer has stopped.
    pub async fn audit_chain(&mut self) -> Checked {
        let table = self.connect_surely().await?.table(name());
        let mut scanner = table.scan(Scan::from(basaltdb_model::Scan::default()));
        let mut audit = self.run.state.lock().chain.audit();
        let fail = |error| stalled("a scan of the chain", error);
        while let Some(row) = scanner.next().await.map_err(fail)? {
            let value = only_value(&row)?.unwrap_or_default();
            audit.add(&mut self.run.state.lock().chain, row.key(), value)?;
        }
        let state = &mut *self.run.state.lock();
        state.chain_operations += 1;
        audit.finish(&mut state.chain)
    }
}

/// `None` if the row does not exist.
fn only_value(row: &Row) -> Checked<Option<&[u8]>> {
    let value = row.value(FAMILY, "");
    if row.cells().count() > usize::from(value.is_some()) {
        let summary = format!("the chain has cells that nobody wrote: {row:?}");
        return Err(Violation::new(Property::Integrity, summary));
    }
    Ok(value)
}
