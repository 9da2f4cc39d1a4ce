//! A uniform sample of the rows that calls name, from which a hot region learns where to split.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use basaltdb_runtime::random;
use bytes::Bytes;
use parking_lot::Mutex;

use crate::Region;

const SAMPLE_ROWS_MAX: usize = 128;

#[derive(Debug, Default)]
pub struct RowSample {
    /// In order, with repeats.
    pub rows: Vec<Bytes>,
    /// How many they were drawn from.
    pub population: u64,
}

/// While it is off, a call pays for one load.
#[derive(Default)]
pub(crate) struct Sampler {
    is_on: AtomicBool,
    population: AtomicU64,
    rows: Mutex<Vec<Bytes>>,
}

impl Sampler {
    pub fn offer<'a>(&self, rows: impl IntoIterator<Item = &'a [u8]>) {
        if !self.is_on.load(Relaxed) {
            return;
        }
        for row in rows {
            let place = random::below(self.population.fetch_add(1, Relaxed) + 1) as usize;
            if place < SAMPLE_ROWS_MAX {
                // A copy, since the key may be a slice of a large request.
                let (mut kept, row) = (self.rows.lock(), Bytes::copy_from_slice(row));
                if kept.len() < SAMPLE_ROWS_MAX { kept.push(row) } else { kept[place] = row }
            }
        }
    }

    fn take(&self, is_on: bool) -> RowSample {
        self.is_on.store(is_on, Relaxed);
        let mut rows = std::mem::take(&mut *self.rows.lock());
        rows.sort();
        RowSample { rows, population: self.population.swap(0, Relaxed) }
    }
}

impl Region {
    /// Ends the sample under way, and begins another if `go_on`.
    pub fn take_sample(&self, go_on: bool) -> RowSample {
        self.counts.sampler.take(go_on)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sample_is_bounded_and_spans_what_was_offered() {
        let (sampler, keys) = (Sampler::default(), (0..50_000_u32).map(u32::to_be_bytes));
        let keys: Vec<_> = keys.collect();
        let offer_all = || sampler.offer(keys.iter().map(|key| &key[..]));
        offer_all();
        assert_eq!(sampler.take(true).population, 0);
        offer_all();
        let RowSample { rows, population } = sampler.take(false);
        assert_eq!((rows.len(), population), (SAMPLE_ROWS_MAX, 50_000));
        // Seven standard deviations either way.
        let median = u32::from_be_bytes(rows[SAMPLE_ROWS_MAX / 2][..].try_into().unwrap());
        assert!((9_500..40_500).contains(&median), "{median}");
    }
}
