//! The znodes that HBase's clients read, as a view of this node's catalog.
//!
//! The parent znode is the client's own setting, so every parent serves: a path is judged by how it
//! ends, and one that ends in no known way is taken to be a parent.

use basaltdb_master::NodeState;
use basaltdb_model::{Result, TableState};
use basaltdb_wire::{meta, znode};

use crate::rpc::Service;

const CLUSTER_ID: &str = "hbaseid";
const MASTER: &str = "master";
const META_SERVER: &str = "meta-region-server";
const SERVERS: &str = "rs";
/// Clients before 2.0 read tables' states below this.
const TABLES: &str = "table";

pub enum Znode {
    Value(Vec<u8>),
    Folder(Vec<String>),
    /// It might also be a znode that HBase has and Basalt lacks, so it has no value to read.
    Parent(Vec<String>),
}

impl Service {
    /// Fails if the answer needs a master, and none is in reach.
    pub async fn znode(&self, path: &str) -> Result<Option<Znode>> {
        let Some((above, name)) = path.rsplit_once('/') else { return Ok(None) };
        if above.rsplit_once('/').is_some_and(|(_, folder)| folder == TABLES) {
            return Ok(self.state_of(name).await?.map(znode::table_state).map(Znode::Value));
        }
        Ok(Some(match name {
            CLUSTER_ID => Znode::Value(znode::cluster_id(&self.cluster_id())),
            MASTER => Znode::Value(znode::master(&self.name)),
            META_SERVER => Znode::Value(znode::meta_server(&self.name)),
            // These would be replicas of `hbase:meta`.
            _ if name.starts_with(META_SERVER) => return Ok(None),
            SERVERS => {
                let catalog = self.coordinator.catalog();
                let live = catalog.nodes().values().filter(|node| node.state == NodeState::Live);
                Znode::Folder(live.map(|node| node.name.to_string()).collect())
            }
            TABLES => {
                let catalog = self.coordinator.current_catalog().await?;
                Znode::Folder(catalog.tables().map(|table| table.schema.name.to_string()).collect())
            }
            _ => Znode::Parent(
                [CLUSTER_ID, MASTER, META_SERVER, SERVERS, TABLES].map(String::from).into(),
            ),
        }))
    }

    /// As in `hbase:meta`, only "enabled" is said without the master's confirmation.
    async fn state_of(&self, table: &str) -> Result<Option<TableState>> {
        let Ok(name) = table.parse() else { return Ok(None) };
        if meta::is_system_table(&name) {
            return Ok(Some(TableState::Enabled));
        }
        let view = self.coordinator.view().await;
        let state = view.catalog.table(&name).map(|table| table.state());
        if view.is_current || state == Some(TableState::Enabled) {
            return Ok(state);
        }
        Ok(self.coordinator.current_catalog().await?.table(&name).map(|table| table.state()))
    }
}
