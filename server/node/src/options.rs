//! How a node is set up.

use std::net::{IpAddr, Ipv4Addr};

use basaltdb_master::MasterOptions;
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
    pub master: MasterOptions,
    pub calls: CallOptions,
}

/// The memory for clients' requests and replies.
#[derive(Debug, Clone, Copy)]
pub struct CallOptions {
    /// What all connections share. Half is for requests and half for replies.
    pub shared_bytes: usize,
    /// What each connection may hold in each direction without a share of that.
    pub own_bytes: usize,
    /// The largest request, and the largest row that is read whole.
    pub single_bytes_max: usize,
    /// Connections that read and write rows.
    pub connections_max: usize,
}

impl CallOptions {
    fn new(memory_bytes: usize) -> Self {
        let (eighth, own_bytes) = (memory_bytes / 8, 16 << 10);
        Self {
            shared_bytes: eighth,
            own_bytes,
            single_bytes_max: eighth.max(32 << 20),
            // The rest of the port's connections are left to operators and peers.
            connections_max: (eighth / (2 * own_bytes)).clamp(256, 16_000),
        }
    }
}

impl NodeOptions {
    /// One node on loopback, with its memory budget shared out. What is left over is for
    /// flushes, compactions, the log's index and the allocator.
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
            master: MasterOptions::default(),
            calls: CallOptions::new(memory_bytes),
        }
    }
}
