//! A table's regions must cover every key exactly once.

use basaltdb_model::{KeyRange, Printable};

use crate::{Property, Violation};

/// `ranges` are in the order in which `hbase:meta` lists them.
pub(crate) fn check_tiling(table: &str, ranges: &[KeyRange]) -> Result<(), Violation> {
    let fail = |problem: String| {
        let violation = Violation::new(Property::Tiling, format!("table {table} {problem}"));
        Err(violation.showing(ranges.iter().map(|range| format!("{range:?}"))))
    };
    // `None` once a region has run to the end of the key space.
    let mut uncovered = Some(&[][..]);
    for range in ranges {
        match uncovered {
            Some(key) if key < range.start => break,
            Some(key) if key == range.start && range.ends_after(key) => {}
            _ => return fail(format!("has the overlapping or empty region {range:?}")),
        }
        uncovered = (!range.end.is_empty()).then_some(&range.end);
    }
    uncovered
        .map_or(Ok(()), |key| fail(format!("has no region that starts at {:?}", Printable(key))))
}
