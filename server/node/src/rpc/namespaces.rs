//! The table `hbase:namespace`, as a view of this node's catalog.

use std::ops::RangeBounds;

use basaltdb_model::{RegionLocation, Result, Row, Scan, TableState};
use basaltdb_wire::meta;

use super::Service;
use super::meta::TIMESTAMP;

impl Service {
    /// The rows within the scan's bounds, in its order.
    pub(super) async fn namespace_rows(&self, scan: &Scan) -> Result<Vec<Row>> {
        let catalog = self.coordinator.current_catalog().await?;
        let [start, stop] = [&scan.start, &scan.stop].map(|end| end.as_ref().map(|key| &key[..]));
        let bounds = if scan.reversed { (stop, start) } else { (start, stop) };
        let covered = catalog
            .namespaces()
            .filter(|it| RangeBounds::<[u8]>::contains(&bounds, it.name.as_bytes()));
        Ok(in_order(covered.map(|it| meta::namespace_row(it, TIMESTAMP)).collect(), scan))
    }

    /// What `hbase:meta` says of this table, in the scan's order.
    pub(super) fn namespace_listing(&self, scan: &Scan) -> Vec<Row> {
        let location =
            RegionLocation { region: meta::namespace_region(), server: self.name.clone(), term: 1 };
        let state = meta::table_row(&location.region.table, TableState::Enabled, TIMESTAMP);
        let rows = [state, meta::region_row(&location, TIMESTAMP)].into_iter();
        in_order(rows.filter(|row| meta::scan_covers(scan, row.key())).collect(), scan)
    }
}

fn in_order(mut ascending: Vec<Row>, scan: &Scan) -> Vec<Row> {
    if scan.reversed {
        ascending.reverse();
    }
    ascending
}
