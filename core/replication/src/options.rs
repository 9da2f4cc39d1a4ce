//! Sizes and times. The simulator shrinks them to reach rare states quickly.

use std::time::Duration;

#[derive(Debug, Clone)]
pub struct ReplicationOptions {
    pub tick: Duration,
    pub heartbeat_ticks: usize,
    /// A follower stands for election after one to two times this much silence.
    pub election_ticks: usize,
    /// Commands that arrive together share an entry, and entries a message, up to this size.
    pub message_bytes: usize,
    /// Writes that have been admitted and not yet applied.
    pub pending_write_bytes_max: usize,
    pub segment_bytes: u64,
    /// The log is kept this long even if no replica is known to need it.
    pub segments_min: u64,
    /// Past this, replicas are flushed and laggards left to snapshots, to free the oldest segment.
    pub segments_max: u64,
    /// A replica is flushed once it holds this much.
    pub flush_bytes: usize,
    /// Writes wait while all memstores hold this much. Flushing the largest begins at two thirds.
    pub memstore_bytes_max: usize,
    /// The rest between two passes that read and check every sorted file.
    pub scrub_interval: Duration,
    /// For all the replica snapshots that the node sends.
    pub transfer_bytes_per_second: u64,
}

impl ReplicationOptions {
    /// The options for a node whose memstores may hold `memstore_bytes_max`.
    pub fn new(memstore_bytes_max: usize) -> Self {
        let segment_bytes = 16 << 20;
        // Long enough that memory, not the log, is what usually forces a flush.
        let segments_max = (3 * memstore_bytes_max as u64 / segment_bytes).clamp(8, 256);
        Self {
            tick: Duration::from_millis(100),
            heartbeat_ticks: 2,
            election_ticks: 10,
            message_bytes: 1 << 20,
            pending_write_bytes_max: (memstore_bytes_max / 16).min(64 << 20),
            segment_bytes,
            segments_min: 4,
            segments_max,
            flush_bytes: (memstore_bytes_max / 2).min(256 << 20),
            memstore_bytes_max,
            scrub_interval: Duration::from_secs(24 * 60 * 60),
            transfer_bytes_per_second: 128 << 20,
        }
    }
}
