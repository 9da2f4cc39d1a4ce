//! Checks a scan's shape, then turns it into one read of each row in the range that it covered.
//! Linearizability does the rest: a row that is skipped, stale or torn is a read with no place.

use std::ops::{Bound, RangeBounds};

use basaltdb_model::Printable;
use bytes::Bytes;

use super::{Access, RowCall, Rows};
use crate::history::row::{ColumnSet, REGISTER_COUNT, RowValue};
use crate::history::{Call, Caller, Operation, RowKey, ScanRequest};
use crate::{Property, Violation};

static NO_CELLS: RowValue =
    RowValue { registers: [0; REGISTER_COUNT], counter: 0, log: Vec::new() };

/// The first call of each row in `rows` must be its earliest write, or earlier.
pub(super) fn check_and_add_reads<'a>(
    call: &'a Call,
    rows: &mut Rows<'a>,
) -> Result<(), Violation> {
    let Operation::Scan { request, rows: returned, complete } = &call.operation else {
        return Ok(());
    };
    check_shape(request, returned).map_err(|problem| {
        let summary = format!("a {request} {problem}");
        let exhibit = call.exhibit(summary.clone(), true);
        Violation::new(Property::ScanOrder, summary).showing([Caller(call)]).exhibiting([exhibit])
    })?;
    let row = |key: &Bytes| RowKey { table: request.table, key: key.clone() };
    let read = |seen| RowCall { call, access: Access::Read { columns: ColumnSet::ALL, seen } };
    for (key, seen) in returned {
        rows.entry(row(key)).or_default().push(read(seen));
    }

    let reached_limit = request.limit.is_some_and(|limit| returned.len() == limit as usize);
    let reached = match returned.last() {
        _ if *complete && !reached_limit => request.stop.as_ref(),
        Some((key, _)) => Bound::Included(key),
        None => return Ok(()),
    };
    let covered = ascending(request, reached);
    let lowest = match covered.0 {
        Bound::Included(key) | Bound::Excluded(key) => row(key),
        Bound::Unbounded => row(&Bytes::new()),
    };
    let is_within_end = |row: &RowKey| {
        row.table == request.table && contains((Bound::Unbounded, covered.1), &row.key)
    };
    for (row, calls) in rows.range_mut(lowest..).take_while(|(row, _)| is_within_end(row)) {
        let was_returned = calls.last().is_some_and(|last| std::ptr::eq(last.call, call));
        // Before its first write, a row's absence says nothing.
        let may_exist = calls[0].call.invoked.order < call.return_order();
        if !was_returned && may_exist && contains(covered, &row.key) {
            calls.push(read(&NO_CELLS));
        }
    }
    Ok(())
}

fn contains(bounds: impl RangeBounds<Bytes>, key: &Bytes) -> bool {
    bounds.contains(key)
}

/// The keys from the scan's start to `stop`, lowest first.
fn ascending<'a>(
    request: &'a ScanRequest,
    stop: Bound<&'a Bytes>,
) -> (Bound<&'a Bytes>, Bound<&'a Bytes>) {
    if request.reversed { (stop, request.start.as_ref()) } else { (request.start.as_ref(), stop) }
}

fn check_shape(request: &ScanRequest, rows: &[(Bytes, RowValue)]) -> Result<(), String> {
    if request.limit.is_some_and(|limit| rows.len() > limit as usize) {
        return Err(format!("returned {} rows", rows.len()));
    }
    let bounds = ascending(request, request.stop.as_ref());
    if let Some((key, _)) = rows.iter().find(|(key, _)| !contains(bounds, key)) {
        return Err(format!("returned {:?}, which is out of bounds", Printable(key)));
    }
    for [(earlier, _), (later, _)] in rows.array_windows() {
        if earlier == later || (earlier > later) != request.reversed {
            return Err(format!("returned {:?} after {:?}", Printable(later), Printable(earlier)));
        }
    }
    Ok(())
}
