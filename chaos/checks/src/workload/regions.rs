//! Splitting and otherwise disturbing the main tables on command, and holding `hbase:meta` to account.

use basaltdb_client::{Client, Error, Scan};
use basaltdb_model::{KeyRange, Row, TableName};
use basaltdb_runtime::probe;
use basaltdb_wire::meta;

use super::actor::{Actor, Checked, excuse, stalled};
use super::keys::key_near;
use super::rows::Intent;
use crate::check::check_tiling;
use crate::history::RowKey;
use crate::history::row::ColumnSet;
use crate::{Property, Violation};

/// A table with this many splits only by size, so that a long run does not drown in regions.
const COMMANDED_REGIONS_MAX: usize = 24;

impl Actor {
    pub async fn split_regions(&mut self) -> Checked {
        while let Some(client) = self.next_turn().await {
            let row = self.run.state.lock().keys.any(&mut self.dice);
            let name = &self.run.shape.tables[row.table].schema.name;
            if self.dice.chance(0.3) {
                self.disturb(&client, row.table).await?;
            } else if self.dice.chance(0.1) {
                inspect(&client, name, &row.key).await?;
            } else if tiles(&client, name).await?.is_ok_and(|it| it.len() < COMMANDED_REGIONS_MAX) {
                let key = self.dice.chance(0.8).then(|| key_near(&row.key, &mut self.dice));
                // It may be refused: the key may be a bound already, or the region gone or tiny.
                if client.admin().split_table(name, key).await.is_ok() {
                    probe::reached!("split on command");
                }
            }
        }
        Ok(())
    }

    /// Alters, flushes and compacts at once, under the other clients. None of it changes an answer.
    async fn disturb(&mut self, client: &Client, table: usize) -> Checked {
        let (admin, schema) = (client.admin(), &self.run.shape.tables[table].schema);
        let family =
            self.dice.pick(&schema.families).clone().with("VERSIONS", self.dice.within(1..=3));
        let compacts = self.dice.chance(0.3);
        let other = async {
            match compacts {
                true => admin.major_compact_table(&schema.name).await,
                false => admin.flush_table(&schema.name).await,
            }
        };
        let (altered, other) = tokio::join!(admin.modify_family(&schema.name, family), other);
        excuse(format_args!("altering {}", schema.name), altered)?;
        excuse(format_args!("flushing or compacting {}", schema.name), other).map(drop)
    }

    /// Requires that each region of the main tables takes a write and answers a read. Returns how
    /// many there are.
    pub async fn use_every_region(&mut self) -> Checked<usize> {
        let (run, mut region_count) = (self.run.clone(), 0);
        for (table, shape) in run.shape.tables.iter().enumerate() {
            let (client, name) = (self.connect_surely().await?, &shape.schema.name);
            let ranges = tiles(&client, name).await?;
            for range in ranges.map_err(|error| stalled("reading meta", error))? {
                let key = if range.start.is_empty() { vec![0].into() } else { range.start.clone() };
                let row = RowKey { table, key };
                // An increment hides nothing that the final reads should find.
                let calls =
                    [("write to", Intent::count()), ("read of", Intent::Get(ColumnSet::ALL))];
                for (verb, intent) in calls {
                    self.begin_turn();
                    if let Some(error) = self.call(&client, &[(row.clone(), intent)]).await? {
                        return Err(stalled(format_args!("a {verb} {range:?} of {name}"), error));
                    }
                }
                region_count += 1;
            }
        }
        Ok(region_count)
    }
}

/// A scan that was resumed has rows from two moments, which need not fit together.
async fn read_meta_at_once(client: &Client, name: &TableName) -> Result<Vec<Row>, Error> {
    loop {
        let scan = Scan::from(meta::regions_scan(Some(name))).rows_per_call(u32::MAX);
        let (mut scanner, mut rows) = (client.table(meta::table()).scan(scan), Vec::new());
        while let Some(row) = scanner.next().await? {
            rows.push(row);
        }
        if scanner.resume_count() == 0 {
            return Ok(rows);
        }
    }
}

/// Does what `basalt status` and `basalt check` do. Faults may keep replicas from being compared.
async fn inspect(client: &Client, name: &TableName, key: &[u8]) -> Checked {
    let admin = client.admin();
    excuse("asking for the cluster's health", admin.health().await)?;
    let check = admin.check_region(name, key, 1 << 20).await;
    let Some(check) = excuse(format_args!("checking {name}"), check)? else { return Ok(()) };
    if check.has_difference() {
        return Err(Violation::new(Property::EqualReplicas, format!("replicas differ: {check:?}")));
    }
    if check.is_complete() {
        probe::reached!("replicas compared at a mark");
    }
    Ok(())
}

/// A table's regions as one answer of `hbase:meta` shows them, which must tile the key space.
pub(super) async fn tiles(
    client: &Client,
    name: &TableName,
) -> Checked<Result<Vec<KeyRange>, Error>> {
    let rows = match read_meta_at_once(client, name).await {
        Ok(rows) => rows,
        Err(error) => {
            return excuse::<()>("a scan of meta", Err(error.clone())).map(|_| Err(error));
        }
    };
    let entries = rows.iter().filter_map(|row| meta::parse_region_row(row).transpose());
    let ranges: Result<Vec<_>, _> = entries.map(|entry| entry.map(|it| it.region.range)).collect();
    let ranges = ranges.map_err(|problem| Violation::new(Property::Tiling, problem.to_string()))?;
    check_tiling(&name.to_string(), &ranges).map(|()| Ok(ranges))
}
