//! Creating the run's tables, and taking side tables through their life cycle under faults.

use basaltdb_client::{Client, Error, Get, Put, Refusal, TableState};
use basaltdb_model::TableName;
use basaltdb_runtime::{probe, time};
use bytes::Bytes;

use super::actor::{Actor, Checked, excuse, stalled};
use super::chain;
use super::keys::random_key;
use super::regions::tiles;
use super::shape::{TableShape, name_in_round};
use crate::history::row::FAMILIES;
use crate::{Property, Violation};

/// What the keeper knows for certain of its table.
struct SideTable {
    name: TableName,
    /// `None` while it does not exist.
    state: Option<TableState>,
    key: Bytes,
    value: Option<Bytes>,
}

impl Actor {
    pub async fn create_tables(&mut self) -> Checked {
        let admin = self.connect_surely().await?.admin();
        let chain = TableShape { schema: chain::schema(), split_keys: Vec::new() };
        let shapes = self.run.shape.tables.iter().chain((self.run.round == 0).then_some(&chain));
        for TableShape { schema, split_keys } in shapes {
            let created = admin.create_split_table(schema.clone(), split_keys.clone()).await;
            created.map_err(|error| stalled(format_args!("creating {}", schema.name), error))?;
        }
        Ok(())
    }

    /// Drops every table but the chain. They must have settled.
    pub async fn drop_tables(&mut self) -> Checked {
        let admin = self.connect_surely().await?.admin();
        let dropped = async {
            for name in admin.list_tables().await?.iter().filter(|&it| *it != chain::name()) {
                if admin.table_state(name).await? == TableState::Enabled {
                    admin.disable_table(name).await?;
                }
                admin.drop_table(name).await?;
            }
            Ok(())
        };
        dropped.await.map_err(|error: Error| stalled("dropping the tables", error))
    }

    pub async fn keep_tables(&mut self) -> Checked {
        for number in 0.. {
            let name = name_in_round(format_args!("side{number}"), self.run.round);
            let key = random_key(&mut self.dice);
            let mut table = SideTable { name, state: None, key, value: None };
            // A change of unknown outcome may land at any time, so its table is left alone.
            loop {
                let Some(client) = self.next_turn().await else { return Ok(()) };
                if !self.change(&client, &mut table).await? {
                    break;
                }
                if table.verify(&client).await? {
                    self.count_side_answer();
                }
            }
        }
        Ok(())
    }

    /// Takes one legal step. Returns whether the table's state is still known.
    async fn change(&mut self, client: &Client, table: &mut SideTable) -> Checked<bool> {
        use TableState::{Disabled, Enabled};
        let (admin, name, mut value) = (client.admin(), &table.name, table.value.clone());
        let (verb, state, result) = match (table.state, self.dice.chance(0.5)) {
            (None, _) => {
                let shape = TableShape::new(name.clone(), &mut self.dice);
                let result = admin.create_split_table(shape.schema, shape.split_keys).await;
                ("creating", Some(Enabled), result)
            }
            (Some(Enabled), true) => {
                let written = value.insert(random_key(&mut self.dice)).clone();
                let put = Put::new(table.key.clone()).column(FAMILIES[0], "", written);
                ("writing to", Some(Enabled), client.table(name.clone()).put(put).await)
            }
            (Some(Enabled), false) => {
                ("disabling", Some(Disabled), admin.disable_table(name).await)
            }
            (Some(_), true) => ("enabling", Some(Enabled), admin.enable_table(name).await),
            (Some(_), false) => {
                value = None;
                ("dropping", None, admin.drop_table(name).await)
            }
        };
        let is_known = !result.as_ref().is_err_and(Error::is_outcome_unknown);
        if excuse(format_args!("{verb} table {name}"), result)?.is_some() {
            (table.state, table.value) = (state, value);
            if state.is_none() {
                probe::reached!("table dropped");
            }
        }
        Ok(is_known)
    }

    /// Every change that was begun must end by itself, whoever crashed in the middle of it.
    pub async fn await_settled_tables(&mut self) -> Checked {
        let client = self.connect_surely().await?;
        let deadline = time::now() + self.profile.patience.call;
        loop {
            match check_settled(&client).await {
                Err(_) if time::now() < deadline => time::sleep(self.profile.think_time).await,
                result => return result,
            }
        }
    }
}

async fn check_settled(client: &Client) -> Checked {
    let (admin, fail) = (client.admin(), |error| stalled("looking at the tables", error));
    for name in admin.list_tables().await.map_err(fail)? {
        let state = admin.table_state(&name).await.map_err(fail)?;
        if !matches!(state, TableState::Enabled | TableState::Disabled) {
            return Err(stalled(format_args!("changing {name}"), format_args!("it is {state:?}")));
        }
        tiles(client, &name).await?.map_err(fail)?;
    }
    Ok(())
}

impl SideTable {
    /// A change has taken full effect when its call returns. Gives whether there was an answer.
    async fn verify(&self, client: &Client) -> Checked<bool> {
        let answer = client.table(self.name.clone()).get(Get::new(self.key.clone())).await;
        let is_right = match (&answer, self.state) {
            (Ok(row), Some(TableState::Enabled)) => {
                row.value(FAMILIES[0], "") == self.value.as_deref()
            }
            (Err(Error::Refused(Refusal::TableNotEnabled(_))), Some(TableState::Disabled))
            | (Err(Error::Refused(Refusal::TableNotFound(_))), None) => true,
            (Err(Error::Unavailable { .. }), _) => return Ok(false),
            _ => false,
        };
        let Self { name, state, value, .. } = self;
        let summary = || format!("table {name} is {state:?} with {value:?}, and gave {answer:?}");
        is_right.then_some(true).ok_or_else(|| Violation::new(Property::TableLifecycle, summary()))
    }
}
