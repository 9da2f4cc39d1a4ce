//! Chooses the row that an operation touches.

use rand::{Rng, RngExt};
use rand_distr::Zipf;

use super::dataset::scramble;

/// As in YCSB, ranks are drawn from this many and hashed onto the rows. So the hottest row takes
/// about 4% of the operations, whatever the size of the table.
const RANKS: f64 = 1e10;
const SKEW: f64 = 0.99;

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Distribution {
    Uniform,
    Zipfian,
}

pub struct RowChooser {
    rows: u64,
    zipf: Option<Zipf<f64>>,
}

impl RowChooser {
    pub fn new(distribution: Distribution, rows: u64) -> Self {
        let zipf = || Zipf::new(RANKS, SKEW).expect("both constants are positive");
        Self { rows, zipf: (distribution == Distribution::Zipfian).then(zipf) }
    }

    pub fn choose(&self, random: &mut impl Rng) -> u64 {
        match self.zipf {
            Some(zipf) => scramble(random.sample(zipf) as u64) % self.rows,
            None => random.random_range(0..self.rows),
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::SeedableRng;
    use rand::rngs::SmallRng;

    use super::*;

    fn sorted_counts(distribution: Distribution) -> [u32; 1000] {
        let (chooser, mut counts) = (RowChooser::new(distribution, 1000), [0; 1000]);
        let mut random = SmallRng::seed_from_u64(1);
        (0..100_000).for_each(|_| counts[chooser.choose(&mut random) as usize] += 1);
        counts.sort();
        counts
    }

    #[test]
    fn uniform_keys_are_even_and_zipfian_keys_are_as_hot_as_ycsbs() {
        let (uniform, zipfian) =
            (sorted_counts(Distribution::Uniform), sorted_counts(Distribution::Zipfian));
        assert!(uniform[0] > 50 && uniform[999] < 150);
        assert!(zipfian[0] > 0 && (3600..4100).contains(&zipfian[999]), "{}", zipfian[999]);
        assert!((1750..2200).contains(&zipfian[998]), "{}", zipfian[998]);
    }
}
