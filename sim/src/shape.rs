//! What a seed makes of the cluster: its size, its hardware, and thresholds small enough that a few
//! thousand calls flush, compact, split, recycle the log and force snapshots many times over.

use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;
use std::time::Duration;

use basaltdb_node::{Address, MasterOptions, NodeOptions};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

const PORT: u16 = 16000;
/// A calm run is as long as this many others.
pub const CALM_LENGTHS: u32 = 3;

/// As in [`basaltdb_node::CallOptions`].
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CallMemory {
    shared_bytes: usize,
    own_bytes: usize,
}

#[derive(Debug)]
pub struct Shape {
    pub node_count: usize,
    /// Whether faults begin while the cluster is still forming.
    pub has_rough_start: bool,
    /// Whether every node loses power between the last fault and the final reads.
    pub ends_in_blackout: bool,
    /// No fault and no buggify point: the run is long instead, so that its tables grow.
    pub is_calm: bool,
    pub fault_duration: Duration,
    /// With none, no node names a rack.
    pub rack_count: usize,
    pub call_memory: CallMemory,
    pub network_latency_max: Duration,
    pub network_window_bytes: usize,
    /// By node.
    pub disk_latency_max: Vec<Duration>,
    /// By node, so that the replicas of a region compact at quite different times.
    compaction_pause: Vec<Duration>,
    /// By node, as if their timers ran at different rates.
    tick: Vec<Duration>,
    options: NodeOptions,
}

pub fn node_ip(index: usize) -> IpAddr {
    Ipv4Addr::new(10, 0, 0, 1 + index as u8).into()
}

impl Shape {
    pub fn new(seed: u64, node_count: Option<usize>) -> Self {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let is_calm = random.random_ratio(1, 64);
        let drawn = *[1, 2, 3, 3, 3, 3, 3, 4, 4, 4, 5, 5].choose(random).expect("it is not empty");
        let node_count = node_count.unwrap_or(drawn);
        let master_count = node_count.min(*[1, 3, 3, 5].choose(random).expect("it is not empty"));
        let disk_latency_max = (0..node_count)
            .map(|_| Duration::from_millis(power_of_two(random, 0..=5) as u64))
            .collect();
        let compaction_pause = (0..node_count)
            .map(|_| {
                Duration::from_millis(*[0, 0, 300, 3000].choose(random).expect("it is not empty"))
            })
            .collect();

        let mut options = NodeOptions::new(1 << 20);
        (options.port, options.zookeeper_port) = (PORT, None);
        // The other nodes join.
        options.masters = (0..master_count).map(Self::address).collect();
        options.store.block_bytes = size(random, 6..=12);
        options.store.block_cache_bytes = size(random, 12..=20);
        options.store.compaction_files_min = random.random_range(2..=4);
        options.store.trim_delay_ms = power_of_two(random, 8..=16) as i64;
        options.region.region_bytes_max = size(random, 14..=20) as u64;
        options.region.scanner_lease = Duration::from_millis(power_of_two(random, 9..=16) as u64);
        options.region.upkeep_pause = Duration::from_millis(power_of_two(random, 10..=14) as u64);
        options.region.purge_markers_min = power_of_two(random, 0..=6) as u64;
        options.region.major_compaction_period =
            Duration::from_secs(power_of_two(random, 3..=8) as u64);
        options.master = master_options(random);
        let replication = &mut options.replication;
        replication.transfer_bytes_per_second = size(random, 17..=24) as u64;
        replication.message_bytes = power_of_two(random, 8..=20);
        replication.pending_write_bytes_max = power_of_two(random, 12..=20);
        replication.segment_bytes = size(random, 12..=17) as u64;
        replication.segments_min = random.random_range(1..=3);
        replication.segments_max = replication.segments_min + power_of_two(random, 0..=4) as u64;
        replication.flush_bytes = size(random, 12..=18);
        replication.memstore_bytes_max = size(random, 17..=23);
        replication.scrub_interval = Duration::from_millis(power_of_two(random, 12..=14) as u64);
        let tick = |_| replication.tick.mul_f64(random.random_range(0.8..1.25));
        let tick = (0..node_count).map(tick).collect();
        options.calls.connections_max = 16_000;
        let call_memory = match random.random_ratio(1, 6) {
            true => CallMemory {
                shared_bytes: power_of_two(random, 11..=16),
                own_bytes: power_of_two(random, 6..=11),
            },
            false => CallMemory { shared_bytes: 64 << 20, own_bytes: options.calls.own_bytes },
        };
        Self {
            node_count,
            is_calm,
            call_memory,
            rack_count: *[0, 0, 2, 3].choose(random).expect("it is not empty"),
            network_window_bytes: power_of_two(random, 13..=18),
            tick,
            has_rough_start: random.random_bool(0.3),
            ends_in_blackout: random.random_bool(0.5),
            fault_duration: Duration::from_secs(random.random_range(8..=28)),
            network_latency_max: Duration::from_micros(power_of_two(random, 7..=13) as u64),
            disk_latency_max,
            compaction_pause,
            options,
        }
    }

    pub fn address(index: usize) -> Address {
        Address { host: node_ip(index).to_string(), port: PORT }
    }

    pub fn addresses(&self) -> Vec<Address> {
        (0..self.node_count).map(Self::address).collect()
    }

    pub fn node_options(&self, index: usize) -> NodeOptions {
        let mut options = NodeOptions { listen: node_ip(index), ..self.options.clone() };
        options.region.compaction_pause = self.compaction_pause[index];
        options.calls.shared_bytes = self.call_memory.shared_bytes;
        options.calls.own_bytes = self.call_memory.own_bytes;
        options.replication.tick = self.tick[index];
        options.master.rack = index.checked_rem(self.rack_count).map(|rack| format!("rack{rack}"));
        options
    }
}

fn master_options(random: &mut ChaCha8Rng) -> MasterOptions {
    let mut millis = |exponents| Duration::from_millis(power_of_two(random, exponents) as u64);
    MasterOptions {
        rack: None,
        rebuild_after: millis(7..=14),
        settling_time: millis(7..=11),
        load_window: millis(10..=12),
        light_bytes: size(random, 12..=20) as u64,
        light_rows_per_second: size(random, 2..=12) as u64,
        hot_rows_per_second: power_of_two(random, 3..=10) as u64,
    }
}

fn power_of_two(random: &mut ChaCha8Rng, exponents: RangeInclusive<u32>) -> usize {
    1 << random.random_range(exponents)
}

/// The larger of two draws. A run costs as much as its smallest size makes it, and among six even
/// draws one would nearly always be tiny.
fn size(random: &mut ChaCha8Rng, exponents: RangeInclusive<u32>) -> usize {
    power_of_two(random, exponents.clone()).max(power_of_two(random, exponents))
}
