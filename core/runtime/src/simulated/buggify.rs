//! The draws behind [`crate::buggify`].

use std::cell::RefCell;

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{probe, random};

thread_local! {
    /// For each point that is on, the hash of its name and one in how many passes it fires.
    static POINTS: RefCell<Vec<(u64, u64)>> = const { RefCell::new(Vec::new()) };
}

/// Every point in this program.
pub fn names() -> impl Iterator<Item = &'static str> {
    probe::names().into_iter().filter_map(|probe| probe.strip_prefix("buggify: "))
}

/// A quarter of the points. Adding a point leaves the others' draws as they were.
pub fn draw(seed: u64) -> Vec<String> {
    let is_drawn = |name: &&str| xxh3_64_with_seed(name.as_bytes(), seed).is_multiple_of(4);
    names().filter(is_drawn).map(String::from).collect()
}

/// Turns these points on, and the others off.
pub fn start(points: &[String], seed: u64) {
    let point = |name: &String| {
        let draw = xxh3_64_with_seed(name.as_bytes(), seed) >> 32;
        (xxh3_64(name.as_bytes()), [4, 16, 64][draw as usize % 3])
    };
    POINTS.set(points.iter().map(point).collect());
}

pub fn stop() {
    POINTS.take();
}

fn rarity(name: &str) -> Option<u64> {
    let hash = xxh3_64(name.as_bytes());
    POINTS.with_borrow(|points| points.iter().find(|it| it.0 == hash).map(|it| it.1))
}

#[doc(hidden)]
pub fn is_on(name: &'static str) -> bool {
    rarity(name).is_some()
}

#[doc(hidden)]
pub fn roll(name: &'static str) -> bool {
    rarity(name).is_some_and(|rarity| random::below(rarity) == 0)
}
