//! How a node describes itself, and how patient it is as the master.

use std::time::Duration;

#[derive(Debug, Clone)]
pub struct MasterOptions {
    /// Nodes that name one rack may fail together, so a region's replicas avoid sharing one.
    pub rack: Option<String>,
    /// A node that has been dead for this long has its replicas rebuilt elsewhere.
    pub rebuild_after: Duration,
    /// A node must be sound for this long before the balancer gives it work.
    pub settling_time: Duration,
    /// The time over which a region's load is measured.
    pub load_window: Duration,
    /// The balancer tells regions apart by size and by load only above these.
    pub light_bytes: u64,
    pub light_rows_per_second: u64,
    /// A region that serves more may split, so that other nodes can share its load.
    pub hot_rows_per_second: u64,
}

impl Default for MasterOptions {
    fn default() -> Self {
        Self {
            rack: None,
            rebuild_after: Duration::from_mins(10),
            settling_time: Duration::from_secs(5),
            load_window: Duration::from_secs(30),
            light_bytes: 64 << 20,
            light_rows_per_second: 250,
            hot_rows_per_second: 10_000,
        }
    }
}
