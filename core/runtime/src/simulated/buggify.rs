//! The draws behind [`crate::buggify`].

use std::cell::Cell;

use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::random;

thread_local! {
    static SEED: Cell<Option<u64>> = const { Cell::new(None) };
}

/// Turns on the points that `seed` picks. Adding a point leaves the others' draws as they were.
pub fn start(seed: u64) {
    SEED.set(Some(seed));
}

pub fn stop() {
    SEED.set(None);
}

/// If the point is on, it fires once in this many passes.
fn rarity(name: &str) -> Option<u64> {
    let draw = xxh3_64_with_seed(name.as_bytes(), SEED.get()?);
    draw.is_multiple_of(4).then(|| [4, 16, 64][(draw >> 32) as usize % 3])
}

#[doc(hidden)]
pub fn is_on(name: &'static str) -> bool {
    rarity(name).is_some()
}

#[doc(hidden)]
pub fn roll(name: &'static str) -> bool {
    rarity(name).is_some_and(|rarity| random::below(rarity) == 0)
}
