//! How a node is set up.

use std::net::{IpAddr, Ipv4Addr};

use basaltdb_model::Address;
use basaltdb_region::RegionOptions;
use basaltdb_replication::ReplicationOptions;
use basaltdb_store::StoreOptions;

#[derive(Debug, Clone)]
pub struct NodeOptions {
    pub listen: IpAddr,
    /// The host that clients and peers are told. By default, `listen`.
    pub advertise: Option<String>,
    /// For clients and peers. 0 picks a free one.
    pub port: u16,
    pub zookeeper_port: Option<u16>,
    /// The same on every node. With none, a new node founds a cluster of its own.
    pub masters: Vec<Address>,
    pub store: StoreOptions,
    pub replication: ReplicationOptions,
    pub region: RegionOptions,
}

impl NodeOptions {
    /// One node on loopback, with its memory budget shared out. What is left over is for
    /// flushes, compactions, requests, replies, the log's index and the allocator.
    pub fn new(memory_bytes: usize) -> Self {
        let percent = |share: usize| memory_bytes / 100 * share;
        Self {
            listen: Ipv4Addr::LOCALHOST.into(),
            advertise: None,
            port: 16000,
            zookeeper_port: Some(2181),
            masters: Vec::new(),
            store: StoreOptions { block_cache_bytes: percent(35), ..StoreOptions::default() },
            replication: ReplicationOptions::new(percent(35)),
            region: RegionOptions::default(),
        }
    }
}
