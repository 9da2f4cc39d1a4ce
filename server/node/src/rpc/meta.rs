//! `hbase:meta`, as a view of this node's catalog.
//!
//! Clients take an empty answer to mean that a table does not exist, and "disabled" to be final.
//! So without the master's confirmation only an enabled table is shown, and no answer is empty.

use std::ops::Bound;
use std::sync::Arc;

use basaltdb_filter::{RowOrder, Sieve};
use basaltdb_master::{CatalogView, Coordinator, Table};
use basaltdb_model::{Error, Get, Result, Row, Scan, Selection, TableState, Timestamp};
use basaltdb_wire::{RegionName, meta};
use bytes::Bytes;

use super::Service;

/// Of every cell. Java reads these tables as of its own clock, which may be behind ours.
pub const TIMESTAMP: Timestamp = 1;

impl Service {
    pub(super) async fn meta_get(&self, region: &RegionName, get: &Get) -> Result<Row> {
        let (bound, selection) = (Bound::Included(get.row.clone()), get.selection.clone());
        let scan = Scan { start: bound.clone(), stop: bound, selection, ..Scan::default() };
        let row = self.meta_rows(region, scan).await?.next().unwrap_or_default();
        match Sieve::new(&get.selection, RowOrder::FORWARD)? {
            Some(mut sieve) => sieve.sift(&row),
            None => Ok(row),
        }
    }

    /// Rows are made as they are read, so a look-up costs the same in a table of any size.
    pub(super) async fn meta_rows(
        &self,
        region: &RegionName,
        scan: Scan,
    ) -> Result<Box<dyn Iterator<Item = Row> + Send>> {
        let schema = &meta::system_schemas()[usize::from(!region.is_meta())];
        scan.selection.columns.keys().try_for_each(|family| schema.family(family).map(drop))?;
        let selection = scan.selection.clone();
        let rows = match region.is_meta() {
            true => self.listing(scan).await?,
            false => Box::new(self.namespace_rows(&scan).await?.into_iter()),
        };
        Ok(Box::new(rows.filter_map(move |row| select(&row, &selection))))
    }

    /// The whole rows of `hbase:meta` that are within the scan's bounds, in its order.
    async fn listing(&self, scan: Scan) -> Result<Box<dyn Iterator<Item = Row> + Send>> {
        let view = self.coordinator.view().await;
        let is_current = view.is_current;
        let shown = view
            .catalog
            .tables()
            .filter(|table| is_current || table.state() == TableState::Enabled);
        let mut tables: Vec<_> =
            shown.map(|table| (table.schema.name.to_string(), table.clone())).collect();
        tables.sort_by(|a, b| if scan.reversed { b.0.cmp(&a.0) } else { a.0.cmp(&b.0) });
        let own_name = meta::namespace_region().table.to_string();
        let later =
            tables.split_off(tables.partition_point(|it| (it.0 < own_name) != scan.reversed));
        let own_rows = self.namespace_listing(&scan);
        let source = Arc::new(Source { coordinator: self.coordinator.clone(), view, scan });
        let rows_of = move |(name, table): (String, _)| source.clone().table_rows(&name, table);
        let earlier = tables.into_iter().flat_map(rows_of.clone());
        let mut rows =
            earlier.chain(own_rows).chain(later.into_iter().flat_map(rows_of)).peekable();
        if !is_current && rows.peek().is_none() {
            return Err(Error::NotServing(
                "hbase:meta cannot be confirmed here: no master is in reach".into(),
            ));
        }
        Ok(Box::new(rows))
    }
}

struct Source {
    coordinator: Coordinator,
    view: CatalogView,
    scan: Scan,
}

impl Source {
    /// A table's state row and its regions' rows, as far as the scan wants them, in its order.
    fn table_rows(
        self: Arc<Self>,
        name: &str,
        table: Arc<Table>,
    ) -> impl Iterator<Item = Row> + use<> {
        let (source, reversed) = (self.clone(), self.scan.reversed);
        let state = meta::table_row(&table.schema.name, table.state(), TIMESTAMP);
        let mut starts = self.start_keys(name.as_bytes());
        let regions = std::iter::from_fn(move || {
            let (low, high) = starts.take()?;
            let mut remaining = table.regions.range((low.clone(), high.clone()));
            let (start, record) = if reversed { remaining.next_back() } else { remaining.next() }?;
            let (past, far_end) =
                (Bound::Excluded(start.clone()), if reversed { &low } else { &high });
            if *far_end != Bound::Included(start.clone()) {
                starts = Some(if reversed { (low, past) } else { (past, high) });
            }
            Some(meta::region_row(&source.coordinator.locate(&source.view, record), TIMESTAMP))
        });
        let (before, after) = if reversed { (None, Some(state)) } else { (Some(state), None) };
        let rows = before.into_iter().chain(regions).chain(after);
        rows.filter(move |row| meta::scan_covers(&self.scan, row.key()))
    }

    /// Inclusive bounds on the start keys of the table's regions that the scan can cover, if any.
    fn start_keys(&self, table: &[u8]) -> Option<(Bound<Bytes>, Bound<Bytes>)> {
        let Scan { start, stop, reversed, .. } = &self.scan;
        let [low, high] =
            if *reversed { [stop, start] } else { [start, stop] }.map(|bound| match bound {
                Bound::Included(key) | Bound::Excluded(key) => Some(meta::sort_key(key)),
                Bound::Unbounded => None,
            });
        let is_outside =
            low.is_some_and(|low| low.0 > table) || high.is_some_and(|high| high <= (table, None));
        if is_outside || low.zip(high).is_some_and(|(low, high)| low > high) {
            return None;
        }
        let within_table = |key: Option<meta::SortKey<'_>>| match key {
            Some((name, Some((start, _)))) if name == table => {
                Bound::Included(Bytes::copy_from_slice(start))
            }
            _ => Bound::Unbounded,
        };
        Some((within_table(low), within_table(high)))
    }
}

fn select(row: &Row, selection: &Selection) -> Option<Row> {
    let columns = &selection.columns;
    let selected = row.cells().filter(|cell| {
        let is_named =
            columns.get(cell.family).is_some_and(|it| it.is_empty() || it.contains(cell.qualifier));
        (columns.is_empty() || is_named)
            && selection.time_range_of(cell.family).contains(cell.timestamp)
    });
    Some(selected.collect::<Row>()).filter(|row| !row.is_empty())
}
