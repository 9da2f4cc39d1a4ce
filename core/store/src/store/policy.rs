//! Chooses the files of a family to merge next. `docs/storage.md` gives the reasons.
//!
//! Only neighbours in age are merged, so that every file stays an unbroken stretch of the log.

use std::ops::Range;

use crate::StoreOptions;
use crate::layers::Reference;
use crate::rules::{Moment, epoch};

/// Files of fewer blocks than this count as having this many: merging them costs next to nothing.
const SMALL_FILE_BLOCKS: u64 = 32;

pub(super) struct Plan {
    /// Among the files, oldest first.
    pub window: Range<usize>,
    pub urgency: u32,
}

fn merge_count(options: &StoreOptions) -> usize {
    options.compaction_files_min.max(2)
}

/// From this many files on, some are merged even if their sizes are unlike.
fn crowded_file_count(options: &StoreOptions) -> usize {
    3 * merge_count(options)
}

pub(super) fn backlog_file_count(options: &StoreOptions) -> usize {
    2 * crowded_file_count(options)
}

/// With `wants_all`, the files are merged into one as soon as reads and writes can spare the time.
pub(super) fn plan(
    files: &[Reference],
    wants_all: bool,
    flushed: Moment,
    options: &StoreOptions,
) -> Option<Plan> {
    let (urgency, is_crowded) = (files.len() as u32, files.len() >= crowded_file_count(options));
    if wants_all && !is_crowded && !files.is_empty() {
        return Some(Plan { window: 0..files.len(), urgency });
    }
    let floor = SMALL_FILE_BLOCKS * options.block_bytes as u64;
    let sizes: Vec<u64> = files.iter().map(|file| file.bytes.max(floor)).collect();
    let crowded = || is_crowded.then(|| cheapest(&sizes, merge_count(options)));
    match like_sized(&sizes, merge_count(options)).or_else(crowded) {
        Some(window) => Some(Plan { window, urgency }),
        None => outdated(files, flushed, options).map(|window| Plan { window, urgency: 1 }),
    }
}

/// The files that the passing of time has made worth rewriting.
pub(super) fn outdated(
    files: &[Reference],
    now: Moment,
    options: &StoreOptions,
) -> Option<Range<usize>> {
    let total: u64 = files.iter().map(|file| file.bytes).sum();
    let expired: f64 = files.iter().map(|file| file.expired_bytes(now)).sum();
    if total > 0 && 2.0 * expired >= total as f64 {
        return Some(0..files.len());
    }
    let is_due = |time: i64| now.time.saturating_sub(time) >= options.trim_delay_ms;
    let index = files.iter().position(|file| file.narrowed.is_some_and(is_due))?;
    Some(index..index + 1)
}

/// Whether the files have yet to be merged into one since the last purge point.
pub(super) fn awaits_purge(files: &[Reference], flushed: Moment) -> bool {
    files.first().is_some_and(|oldest| epoch(oldest.cleaned.sequence) < epoch(flushed.sequence))
}

/// The longest run of at least `count` files whose merge multiplies the size of the largest by
/// nearly `count`. That bounds how often a byte is rewritten by the logarithm of the store's size.
fn like_sized(sizes: &[u64], count: usize) -> Option<Range<usize>> {
    let mut best: Option<Range<usize>> = None;
    for start in 0..sizes.len() {
        let (mut total, mut largest) = (0, 0);
        for (end, &size) in (start + 1..).zip(&sizes[start..]) {
            (total, largest) = (total + size, largest.max(size));
            let length_min = best.as_ref().map_or(count, |best| best.len());
            if end - start >= length_min && 4 * total >= 3 * count as u64 * largest {
                best = Some(start..end);
            }
        }
    }
    best
}

fn cheapest(sizes: &[u64], count: usize) -> Range<usize> {
    let totals = sizes.windows(count).map(|window| window.iter().sum::<u64>());
    let start = totals.enumerate().min_by_key(|&(_, total)| total).map_or(0, |(start, _)| start);
    start..start + count
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_large_file_waits_for_its_equals() {
        assert_eq!(like_sized(&[10, 10, 10], 4), None);
        assert_eq!(like_sized(&[40, 10, 10, 10], 4), None);
        assert_eq!(like_sized(&[40, 10, 9, 11, 10], 4), Some(1..5));
        assert_eq!(like_sized(&[40, 40, 40, 10, 10, 10, 10], 4), Some(0..7));
        assert_eq!(cheapest(&[9, 1, 3, 8], 2), 1..3);
    }

    #[test]
    fn a_thousand_flushes_are_each_rewritten_a_few_times() {
        let (mut sizes, mut rewritten, mut file_count_max) = (Vec::new(), 0, 0);
        for _ in 0..1000 {
            sizes.push(1);
            while let Some(window) = like_sized(&sizes, 4) {
                let total = sizes[window.clone()].iter().sum();
                rewritten += total;
                sizes.splice(window, [total]);
            }
            file_count_max = sizes.len().max(file_count_max);
        }
        assert!(rewritten <= 5000 && file_count_max <= 15, "{rewritten}, {file_count_max}");
    }
}
