//! Weighs the regions that this node leads, for the balancer, and finds where hot ones should split.

use std::collections::BTreeMap;

use basaltdb_region::{Region, RowSample};
use basaltdb_replication::GroupId;
use basaltdb_runtime::time::{self, Instant};
use bytes::Bytes;

use crate::{Catalog, MasterOptions, Table, Weight};

/// A split must leave each side at least this share of the calls.
const SIDE_SHARE_MIN: f64 = 0.25;

struct Window {
    term: u64,
    opened: Instant,
    request_count: u64,
    /// As of the last window, if the region was hot in it.
    heat: Option<Heat>,
}

struct Heat {
    rows_per_second: f64,
    /// It divided the calls of the last window.
    key: Bytes,
    /// And those of the one before. Not so where keys only grow, and a split would gain nothing.
    is_steady: bool,
}

impl Heat {
    fn of(sample: &RowSample, rows_per_second: f64, earlier: Option<Self>) -> Option<Self> {
        let divides = |key: &Bytes| {
            let below = sample.rows.partition_point(|row| row < key) as f64;
            (SIDE_SHARE_MIN..=1.0 - SIDE_SHARE_MIN).contains(&(below / sample.rows.len() as f64))
        };
        let steady = earlier.map(|it| it.key).filter(divides);
        let is_steady = steady.is_some();
        // Where one row takes much of the load, only the row after it may do.
        let upper_half = &sample.rows[sample.rows.len() / 2..];
        let key = steady.or_else(|| upper_half.iter().find(|key| divides(key)).cloned())?;
        Some(Self { rows_per_second, key, is_steady })
    }
}

#[derive(Default)]
pub struct Scales(BTreeMap<GroupId, Window>);

impl Scales {
    /// Gives a new weight if a window has ended and `recorded` no longer fits.
    pub fn weigh(
        &mut self,
        region: &Region,
        recorded: Weight,
        options: &MasterOptions,
    ) -> Option<Weight> {
        let (term, now) = (region.leadership().term, time::now());
        let next =
            || Window { term, opened: now, request_count: region.request_count(), heat: None };
        let window = self.0.entry(region.group()).or_insert_with(next);
        if window.term == term && now - window.opened < options.load_window {
            return None;
        }
        let ended = std::mem::replace(window, next());
        let per_second = |count: u64| count as f64 / (now - ended.opened).as_secs_f64();
        let is_hot = |rate: f64| rate >= options.hot_rows_per_second as f64;
        let rate = per_second(window.request_count.saturating_sub(ended.request_count));
        let sample = region.take_sample(is_hot(rate));
        // A follower is sent no requests, so only a window within one term counts.
        if ended.term != term {
            return None;
        }
        // A scan is sampled once, so that reading a table through splits nothing.
        if is_hot(per_second(sample.population)) {
            window.heat = Heat::of(&sample, rate, ended.heat);
        }
        let weight = Weight {
            size: step(region.byte_count() as f64 / options.light_bytes as f64, recorded.size),
            load: step(rate / options.light_rows_per_second as f64, recorded.load),
        };
        (weight != recorded).then_some(weight)
    }

    /// Where to split a region that has more than one node's share of its table's load.
    pub fn hot_key(
        &self,
        group: GroupId,
        table: &Table,
        catalog: &Catalog,
        options: &MasterOptions,
    ) -> Option<&Bytes> {
        let heat = self.0.get(&group)?.heat.as_ref().filter(|heat| heat.is_steady)?;
        let others = table.regions.values().filter(|it| it.group != group && it.weight.load > 0);
        let middle_of = |step: u8| 4_f64.powi(step.into()) / 2.0;
        let other_load: f64 = others.map(|it| middle_of(it.weight.load)).sum();
        let total = heat.rows_per_second + other_load * options.light_rows_per_second as f64;
        let share = total / catalog.serving_members().count() as f64;
        (heat.rows_per_second > share).then_some(&heat.key)
    }

    pub fn forget_old_windows(&mut self, options: &MasterOptions) {
        let now = time::now();
        self.0.retain(|_, window| now - window.opened < 4 * options.load_window);
    }
}

/// Step 0 is for up to 1, step 1 for up to 4, and so on. A figure must be well past the edge of its
/// present step to leave it, so that one which hovers there does not keep the balancer busy.
fn step(figure: f64, present: u8) -> u8 {
    let exact = |figure: f64| figure.log(4.0).ceil().max(0.0) as u8;
    if (exact(figure / 1.5)..=exact(figure * 1.5)).contains(&present) {
        present
    } else {
        exact(figure)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The key to split at after windows with these calls.
    fn verdict(windows: &[&str]) -> Option<Bytes> {
        let heat = windows.iter().fold(None, |earlier, calls| {
            let rows = calls.bytes().map(|row| vec![row].into()).collect();
            Heat::of(&RowSample { rows, population: 1 }, 1.0, earlier)
        });
        heat.filter(|heat| heat.is_steady).map(|heat| heat.key)
    }

    #[test]
    fn only_a_key_that_divides_two_windows_in_a_row_is_split_at() {
        assert_eq!(verdict(&["abcdefgh", "aacdefgg"]), Some("e".into()));
        assert_eq!(verdict(&["aaaaaabc", "aaaaabbc"]), Some("b".into()));
        assert_eq!(verdict(&["abcdefgh"]), None);
        assert_eq!(verdict(&["abcd", "efgh", "ijkl"]), None, "keys that only grow");
        assert_eq!(verdict(&["abbbbbbbbc", "abbbbbbbbc"]), None, "one hot row");
        assert_eq!(verdict(&["abcd", "", "abcd"]), None);
    }

    #[test]
    fn a_figure_near_an_edge_keeps_its_step() {
        assert_eq!([0.0, 0.9, 1.4, 1.6, 20.0].map(|figure| step(figure, 0)), [0, 0, 0, 1, 3]);
        assert_eq!([0.0, 0.6, 0.7, 5.9, 6.1].map(|figure| step(figure, 1)), [0, 0, 1, 1, 2]);
    }
}
