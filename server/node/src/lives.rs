//! A folder whose log is damaged has lost votes and acknowledgements, so it joins the cluster again
//! as a new node. Each such life keeps its log and files in a subfolder of its own. Those of the
//! life before stay untouched until the cluster has rebuilt every replica that they held, or
//! the rebuilding needs their room while a live majority holds each of those replicas.

use std::io;
use std::sync::Arc;

use basaltdb_master::{Catalog, NodeState};
use basaltdb_replication::{NodeId, Room};
use basaltdb_runtime::disk::{Disk, Subfolder};
use basaltdb_runtime::probe;
use basaltdb_runtime::time::{self, Duration};

use crate::rpc::Service;

const DATA_FOLDERS: [&str; 2] = ["wal", "files"];
const POLL_INTERVAL: Duration = Duration::from_secs(1);

/// The first life, number 0, uses the data folder itself.
pub async fn folder_of(disk: &Arc<dyn Disk>, life: usize) -> io::Result<Arc<dyn Disk>> {
    if life == 0 {
        return Ok(disk.clone());
    }
    Ok(Arc::new(Subfolder::create(disk.clone(), format!("rejoined-{life}")).await?))
}

pub async fn clear_past_lives(disk: Arc<dyn Disk>, nodes: Vec<NodeId>, service: Arc<Service>) {
    let Service { coordinator, replicator, .. } = &*service;
    while let Some(&node) = nodes.iter().find(|node| !coordinator.catalog().is_retired(**node)) {
        coordinator.disown(node);
        time::sleep(POLL_INTERVAL).await;
    }
    for (life, node) in nodes.into_iter().enumerate() {
        let can_go = |catalog: &Catalog| {
            let is_in_the_way = replicator.room() != Room::Ample;
            catalog.is_gone(node) || (is_in_the_way && catalog.can_spare(node, NodeState::Live))
        };
        while !can_go(&coordinator.catalog()) {
            time::sleep(POLL_INTERVAL).await;
        }
        while let Err(error) = clear(&disk, life).await {
            tracing::warn!(%node, %error, "cannot remove the files of a replaced node");
            time::sleep(POLL_INTERVAL).await;
        }
    }
}

async fn clear(disk: &Arc<dyn Disk>, life: usize) -> io::Result<()> {
    let disk = folder_of(disk, life).await?;
    for folder in disk.list("").await?.iter().filter(|name| DATA_FOLDERS.contains(&&name[..])) {
        for name in disk.list(folder).await? {
            probe::reached!("past life cleared");
            disk.remove(&format!("{folder}/{name}")).await?;
        }
    }
    Ok(())
}
