//! The registry. A node names itself as the master and as the server of `hbase:meta`, since it can
//! answer for both; a client then needs no node but the one it reached.

use basaltdb_master::NodeState;
use basaltdb_wire::{ClusterIdentity, RegistryCall, Reply};

use super::Service;

impl Service {
    pub(super) fn registry(&self, call: RegistryCall) -> Reply {
        let own = self.name.clone();
        let others = || {
            let catalog = self.coordinator.catalog();
            let members = catalog.nodes().values().filter(|node| node.state != NodeState::Replaced);
            members
                .map(|node| node.name.clone())
                .filter(|name| *name != self.name)
                .collect::<Vec<_>>()
        };
        match call {
            RegistryCall::ClusterId => Reply::ClusterId(ClusterIdentity {
                id: self.cluster_id(),
                now_ms: Some(self.clock.now_ms()),
            }),
            RegistryCall::MetaServer => Reply::MetaServer(own),
            RegistryCall::ActiveMaster => Reply::ActiveMaster(own),
            RegistryCall::BootstrapNodes => Reply::BootstrapNodes([vec![own], others()].concat()),
            RegistryCall::Masters => Reply::Masters { active: own, backups: others() },
        }
    }
}
