//! Says when this node may let go of a region's data.
//!
//! A replica that lags behind a split still holds its daughter's rows, and the daughter counts this
//! node as one of its copies. If a majority dropped those rows, only one copy would be left.

use std::collections::BTreeMap;

use basaltdb_region::{Region, range_in_manifest};
use basaltdb_replication::{Fault, GroupId, Host, Machine, ReplicaId};
use basaltdb_store::Image;
use bytes::Bytes;

use crate::machine::CatalogMachine;
use crate::{Catalog, Coordinator};

impl Host for Coordinator {
    fn open(&self, group: GroupId, image: Image) -> Result<Box<dyn Machine>, Fault> {
        if group == GroupId::COORDINATION {
            return Ok(Box::new(CatalogMachine::open(self.clone(), image)?));
        }
        self.regions.open_machine(group, image)
    }

    fn can_replace(&self, group: GroupId, replica: ReplicaId, manifest: &[u8]) -> bool {
        let Some(region) = self.regions.region(group) else { return true };
        range_in_manifest(manifest).is_some_and(|kept| {
            kept.end == region.descriptor().info.range.end
                || self.can_shed(&self.catalog(), &region, replica, kept.end)
        })
    }

    fn can_discard(&self, group: GroupId, replica: ReplicaId) -> bool {
        if group == GroupId::COORDINATION {
            return false;
        }
        let catalog = self.catalog();
        let Some(region) = self.regions.region(group) else {
            let tables = catalog.tables().filter(|table| table.id == group.table);
            let mut records = tables.flat_map(|table| table.regions.values());
            return records.any(|it| it.group == group && it.members.have_lost(replica));
        };
        let info = &region.descriptor().info;
        let record = catalog.table(&info.table).and_then(|it| it.record(group, &info.range.start));
        record.is_some_and(|record| record.members.have_lost(replica))
            && self.can_shed(&catalog, &region, replica, info.range.start.clone())
    }
}

impl Coordinator {
    /// Whether each of the region's keys from `key` on is in another replica here, or in a region
    /// that has moved away. A fork's replicas begin with the ids of its parent's.
    fn can_shed(
        &self,
        catalog: &Catalog,
        region: &Region,
        replica: ReplicaId,
        mut key: Bytes,
    ) -> bool {
        let (group, info) = (region.group(), &region.descriptor().info);
        let table = catalog.table(&info.table).filter(|table| table.id == group.table);
        let siblings = self.regions.regions().into_iter();
        let siblings = siblings.filter(|it| it.group().table == group.table && it.group() != group);
        let ranges = siblings.map(|sibling| sibling.descriptor().info.range.clone());
        let ends: BTreeMap<Bytes, Bytes> = ranges.map(|range| (range.start, range.end)).collect();
        loop {
            let record = table.map(|table| table.region_holding(&key));
            let moved = record.filter(|record| record.members.have_lost(replica));
            match ends.get(&key).or(moved.map(|record| &record.info.range.end)) {
                None => return false,
                Some(end) if end.is_empty() || !info.range.ends_after(end) => return true,
                Some(end) => key = end.clone(),
            }
        }
    }
}
