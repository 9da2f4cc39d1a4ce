//! Choices drawn from a seed.

use std::ops::RangeInclusive;
use std::time::Duration;

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use xxhash_rust::xxh3::xxh3_64_with_seed;

pub struct Dice(ChaCha8Rng);

impl Dice {
    /// Each purpose has its own stream, so a new draw for one leaves the others as they were.
    pub fn new(seed: u64, purpose: &str) -> Self {
        Self(ChaCha8Rng::seed_from_u64(xxh3_64_with_seed(purpose.as_bytes(), seed)))
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.random_bool(probability)
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.random_range(0..bound)
    }

    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        self.0.random_range(range)
    }

    /// A number that is as likely to fall in one doubling of the range as in another.
    pub fn magnitude(&mut self, range: RangeInclusive<usize>) -> usize {
        let (low, high) = range.into_inner();
        let bits = self.0.random_range(low.ilog2()..=high.ilog2());
        self.within(low.max(1 << bits)..=high.min((2 << bits) - 1))
    }

    /// A [`Self::magnitude`] of milliseconds.
    pub fn millis(&mut self, range: RangeInclusive<usize>) -> Duration {
        Duration::from_millis(self.magnitude(range) as u64)
    }

    /// A duration up to twice `mean`.
    pub fn around(&mut self, mean: Duration) -> Duration {
        self.0.random_range(Duration::ZERO..=mean * 2)
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        items.choose(&mut self.0).expect("there is something to pick")
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        items.shuffle(&mut self.0);
    }

    /// Swarm testing: turns a third of the kinds wholly off, but never all, and scales the usual
    /// weights of the rest. Some bugs show only when another kind is not there to mask them.
    pub fn swarm<T: Copy>(&mut self, usual: &[(T, usize)]) -> Mix<T> {
        let kept = self.below(usual.len());
        let mut weights = Vec::new();
        for (index, &(kind, weight)) in usual.iter().enumerate() {
            if index == kept || self.chance(2.0 / 3.0) {
                weights.push((kind, weight * self.magnitude(1..=7)));
            }
        }
        Mix(weights)
    }
}

/// Kinds, with their weights.
#[derive(Debug, Clone)]
pub struct Mix<T>(Vec<(T, usize)>);

impl<T: Copy> Mix<T> {
    pub fn draw(&self, dice: &mut Dice) -> T {
        self.0.choose_weighted(&mut dice.0, |entry| entry.1).expect("a mix is never empty").0
    }
}
