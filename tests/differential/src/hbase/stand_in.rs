//! What HBase is sent in place of a marked write: the cells that the model wrote, one by one.
//!
//! Otherwise its row would differ from then on, and every later read of it would be excused too.

use std::collections::BTreeMap;

use basaltdb_model::{CellKind, Edit, Mutation, MutationKind, Timestamp};
use basaltdb_reference::{CLOCK, Written};
use bytes::Bytes;

/// Whether a marker and a put that follows it in the same write need two milliseconds on HBase.
pub fn parts(marker: &Written, put: &Written) -> bool {
    CLOCK.contains(&put.timestamp)
        && marker.timestamp == put.timestamp
        && marker.arrival < put.arrival
        && put.kind == CellKind::Put
        && marker.covers(put)
}

/// `stamps` has the server's timestamp for each of the model's. The millisecond before the one for
/// these cells must be free too. A marker for a version that HBase has lost is left out.
pub fn mutations(
    row: &Bytes,
    cells: &[Written],
    stamps: &BTreeMap<Timestamp, Timestamp>,
) -> Vec<Mutation> {
    let is_early = |cell: &Written| cells.iter().any(|put| parts(cell, put));
    let mutation = |(index, cell): (usize, &Written)| {
        let Written { family, qualifier, mut timestamp, kind, value, ttl_ms, .. } = cell.clone();
        if CLOCK.contains(&timestamp) {
            let mut later = cells[index..].iter();
            let goes_early = is_early(cell)
                || later.any(|it| is_early(it) && it.timestamp == timestamp && it.covers(cell));
            timestamp = stamps.get(&timestamp)? - i64::from(goes_early);
        }
        let edits = vec![Edit { family, qualifier, timestamp, kind, value }];
        let kind = if kind == CellKind::Put { MutationKind::Put } else { MutationKind::Delete };
        Some(Mutation { edits, ttl_ms, ..Mutation::new(kind, row.clone()) })
    };
    cells.iter().enumerate().filter_map(mutation).collect()
}
