//! The HBase RPC door. Every node answers for its regions, for `hbase:meta` and for the master.

mod admin;
mod budget;
mod connection;
mod door;
mod intake;
mod master;
mod meta;
mod namespaces;
mod operator;
mod output;
mod pace;
mod placement;
mod registry;
mod rows;
mod scan;

use std::sync::Arc;

use basaltdb_master::Coordinator;
use basaltdb_model::{Result, ServerName};
use basaltdb_region::{RegionServer, Scanners};
use basaltdb_replication::Replicator;
use basaltdb_runtime::time::Clock;
use basaltdb_wire::{Call, Reply};
pub use connection::serve;
use door::Allowance;
pub use door::Door;

/// The parts of a node that its doors use.
pub struct Service {
    pub name: ServerName,
    pub clock: Arc<dyn Clock>,
    pub replicator: Replicator,
    pub regions: RegionServer,
    pub scanners: Scanners,
    pub coordinator: Coordinator,
    pub door: Door,
}

impl Service {
    pub fn cluster_id(&self) -> String {
        self.replicator.local().cluster.to_string()
    }

    /// Rarer calls are boxed, so that a get or a put does not carry their state around.
    async fn answer(&self, call: Call, allowance: &Allowance<'_>) -> Result<Reply> {
        match call {
            Call::Single { region, operation } => {
                self.single(&region, operation, allowance).await.map(Reply::Single)
            }
            Call::Multi(batches) => {
                Box::pin(self.multi(batches, allowance)).await.map(Reply::Multi)
            }
            Call::Scan(call) => Box::pin(self.scan(call, allowance)).await.map(Reply::Scan),
            Call::Master(call) => Box::pin(self.master(call)).await,
            Call::Admin(call) => Box::pin(self.admin(call)).await,
            Call::Operator(call) => Box::pin(self.operate(call)).await,
            Call::Registry(call) => Ok(self.registry(call)),
        }
    }
}
