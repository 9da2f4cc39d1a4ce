//! Bloom filters. They are part of the file format, which is why no library defines their bits.
//!
//! A filter is a whole number of 64-byte lines. The high half of a key's xxh3 hash picks a line,
//! and the low half seeds the choice of six bits in it, so a probe touches one cache line.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

const LINE_BYTES: usize = 64;
/// About one false positive in a hundred.
const BITS_PER_KEY: usize = 10;
const PROBE_COUNT: usize = 6;

#[inline]
pub(crate) fn row_hash(row: &[u8]) -> u64 {
    xxh3_64(row)
}

#[inline]
pub(super) fn column_hash(row_hash: u64, qualifier: &[u8]) -> u64 {
    xxh3_64_with_seed(qualifier, row_hash)
}

pub(super) fn filter_length(key_count: usize) -> usize {
    (key_count * BITS_PER_KEY).div_ceil(8 * LINE_BYTES) * LINE_BYTES
}

/// The bits of a key, each as a byte's index and a mask.
#[inline]
fn bits(hash: u64, filter_length: usize) -> impl Iterator<Item = (usize, u8)> {
    let line = (((hash >> 32) * (filter_length / LINE_BYTES) as u64) >> 32) as usize;
    let mut state = hash as u32;
    (0..PROBE_COUNT).map(move |_| {
        state = state.wrapping_mul(0x9E37_79B9);
        let bit = (state >> 23) as usize;
        (line * LINE_BYTES + bit / 8, 1 << (bit % 8))
    })
}

pub(super) fn append_filter(hashes: &[u64], output: &mut Vec<u8>) {
    let (start, length) = (output.len(), filter_length(hashes.len()));
    output.resize(start + length, 0);
    for (index, mask) in hashes.iter().flat_map(|&hash| bits(hash, length)) {
        output[start + index] |= mask;
    }
}

/// An empty filter rules nothing out.
#[inline]
pub(super) fn may_contain(filter: &[u8], hash: u64) -> bool {
    filter.len() < LINE_BYTES
        || bits(hash, filter.len()).all(|(index, mask)| filter[index] & mask != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_has_no_false_negatives_and_few_false_positives() {
        let hashes: Vec<u64> = (0..20_000_u32).map(|key| row_hash(&key.to_be_bytes())).collect();
        let (present, absent) = hashes.split_at(10_000);
        let mut filter = Vec::new();
        append_filter(present, &mut filter);
        assert!(present.iter().all(|&hash| may_contain(&filter, hash)));
        assert!(absent.iter().filter(|&&hash| may_contain(&filter, hash)).count() < 150);
    }
}
