//! The block cache, shared by all of a node's files. Index blocks, and so filters, live here too.

use std::hash::{BuildHasherDefault, Hasher};
use std::sync::Arc;

use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{OptionsBuilder, Weighter};

use super::FileId;
use super::block::Block;

/// What a block costs beyond its own memory: the cache's entries and the allocator's.
const ENTRY_OVERHEAD_BYTES: u64 = 192;
/// A block that outweighs a shard is never cached, so only a large cache has several.
const SHARD_BYTES_MIN: usize = 16 << 20;
const SHARD_COUNT_MAX: usize = 64;
/// The part of the cache that blocks read only once, as by a full scan, cannot displace.
const REUSED_SHARE: f64 = 0.9;

/// A file and an offset in it. A process never reuses an id, so stale entries just age out.
type Key = (FileId, u64);

pub(crate) type BlockCache = Cache<Key, Arc<Block>, ByBytes, BuildHasherDefault<KeyHasher>>;

pub(crate) fn new_block_cache(capacity_bytes: usize, block_bytes: usize) -> BlockCache {
    let options = OptionsBuilder::new()
        .weight_capacity(capacity_bytes as u64)
        .estimated_items_capacity(capacity_bytes / (block_bytes + ENTRY_OVERHEAD_BYTES as usize))
        .hot_allocation(REUSED_SHARE)
        .shards((capacity_bytes / SHARD_BYTES_MIN).clamp(1, SHARD_COUNT_MAX))
        .build()
        .expect("both capacities are set");
    Cache::with_options(options, ByBytes, BuildHasherDefault::new(), DefaultLifecycle::default())
}

#[derive(Clone)]
pub(crate) struct ByBytes;

impl Weighter<Key, Arc<Block>> for ByBytes {
    fn weight(&self, _: &Key, block: &Arc<Block>) -> u64 {
        block.memory_bytes() as u64 + ENTRY_OVERHEAD_BYTES
    }
}

/// The cache's own hasher is seeded by addresses, which would make a simulation unrepeatable.
#[derive(Default)]
pub(crate) struct KeyHasher(u64);

impl Hasher for KeyHasher {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxhash_rust::xxh3::xxh3_64_with_seed(bytes, self.0);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
