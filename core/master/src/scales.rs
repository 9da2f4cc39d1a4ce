//! Weighs the regions that this node leads, for the balancer.

use std::collections::BTreeMap;

use basaltdb_region::Region;
use basaltdb_replication::GroupId;
use basaltdb_runtime::time::{self, Instant};

use crate::{MasterOptions, Weight};

struct Window {
    term: u64,
    opened: Instant,
    request_count: u64,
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
        let next = || Window { term, opened: now, request_count: region.request_count() };
        let window = self.0.entry(region.group()).or_insert_with(next);
        if window.term == term && now - window.opened < options.load_window {
            return None;
        }
        // A follower is sent no requests, so only a window within one term counts.
        let ended = Some(std::mem::replace(window, next())).filter(|it| it.term == term)?;
        let request_count = window.request_count.saturating_sub(ended.request_count);
        let rate = request_count as f64 / (now - ended.opened).as_secs_f64();
        let weight = Weight {
            size: step(region.byte_count() as f64 / options.light_bytes as f64, recorded.size),
            load: step(rate / options.light_rows_per_second as f64, recorded.load),
        };
        (weight != recorded).then_some(weight)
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
    use super::step;

    #[test]
    fn a_figure_near_an_edge_keeps_its_step() {
        assert_eq!([0.0, 0.9, 1.4, 1.6, 20.0].map(|figure| step(figure, 0)), [0, 0, 0, 1, 3]);
        assert_eq!([0.0, 0.6, 0.7, 5.9, 6.1].map(|figure| step(figure, 1)), [0, 0, 1, 1, 2]);
    }
}
