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

pub(super) fn plan(files: &[Reference], flushed: Moment, options: &StoreOptions) -> Option<Plan> {
    let floor = SMALL_FILE_BLOCKS * options.block_bytes as u64;
    let sizes: Vec<u64> = files.iter().map(|file| file.bytes.max(floor)).collect();
    let crowded = || {
        (files.len() >= crowded_file_count(options)).then(|| cheapest(&sizes, merge_count(options)))
    };
    if let Some(window) = like_sized(&sizes, merge_count(options)).or_else(crowded) {
        return Some(Plan { window, urgency: files.len() as u32 });
    }
    let is_due = |time: i64| flushed.time.saturating_sub(time) >= options.trim_delay_ms;
    let window = if has_purged_markers(files, flushed) || is_half_expired(files, flushed) {
        0..files.len()
    } else {
        files
            .iter()
            .position(|file| file.narrowed.is_some_and(is_due))
            .map(|index| index..index + 1)?
    };
    Some(Plan { window, urgency: 1 })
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

fn has_purged_markers(files: &[Reference], flushed: Moment) -> bool {
    let is_purged = |sequence| epoch(sequence) < epoch(flushed.sequence);
    files.first().is_some_and(|oldest| is_purged(oldest.cleaned.sequence))
        && files.iter().any(|file| file.file.summary.marker_sequence.is_some_and(is_purged))
}

/// What had expired when a file was cleaned and is still in it is there to stay.
fn is_half_expired(files: &[Reference], flushed: Moment) -> bool {
    let expired_bytes = |file: &Reference| {
        let share = |moment: Moment| file.file.summary.expired_share(moment.time);
        file.bytes as f64 * (share(flushed) - share(file.cleaned))
    };
    let total: u64 = files.iter().map(|file| file.bytes).sum();
    total > 0 && 2.0 * files.iter().map(expired_bytes).sum::<f64>() >= total as f64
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
