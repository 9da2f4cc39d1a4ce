//! The cache of where one table's regions are.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

use basaltdb_model::RegionInfo;
use basaltdb_wire::RegionName;
use bytes::Bytes;

use crate::servers::Server;

/// Picks a region: the one that holds the last key up to this bound.
pub type Target<'a> = Bound<&'a [u8]>;

pub struct Location {
    pub region: RegionInfo,
    pub name: RegionName,
    pub server: Arc<Server>,
    pub term: u64,
}

impl Location {
    pub fn new(region: RegionInfo, server: Arc<Server>, term: u64) -> Arc<Self> {
        Arc::new(Self { name: RegionName::of(&region), region, server, term })
    }

    pub fn holds(&self, target: Target<'_>) -> bool {
        let range = &self.region.range;
        match target {
            Bound::Included(key) => range.contains(key),
            Bound::Excluded(key) => range.start < key && (range.end.is_empty() || key <= range.end),
            Bound::Unbounded => range.end.is_empty(),
        }
    }

    /// A region has a higher id than any that it replaced.
    fn is_newer_than(&self, other: &Self) -> bool {
        (self.region.id, self.term) > (other.region.id, other.term)
    }
}

/// Locations that do not overlap, by start key.
#[derive(Default)]
pub struct Locations(BTreeMap<Bytes, Arc<Location>>);

impl Locations {
    fn up_to(&self, end: Target<'_>) -> impl Iterator<Item = &Arc<Location>> {
        self.0.range::<[u8], _>((Bound::Unbounded, end)).rev().map(|(_, location)| location)
    }

    pub fn find(&self, target: Target<'_>) -> Option<Arc<Location>> {
        self.up_to(target).next().filter(|location| location.holds(target)).cloned()
    }

    /// Replaces the locations that overlap this one, unless one of them is newer.
    pub fn learn(&mut self, location: Arc<Location>) {
        let range = &location.region.range;
        let end =
            if range.end.is_empty() { Bound::Unbounded } else { Bound::Excluded(&range.end[..]) };
        let overlaps = |known: &&Arc<Location>| known.region.range.ends_after(&range.start);
        let rivals: Vec<_> = self.up_to(end).take_while(overlaps).cloned().collect();
        if !rivals.iter().any(|rival| rival.is_newer_than(&location)) {
            rivals.iter().for_each(|rival| self.forget(rival));
            self.0.insert(range.start.clone(), location);
        }
    }

    /// Drops a location, unless it has been replaced meanwhile.
    pub fn forget(&mut self, location: &Arc<Location>) {
        let start = &location.region.range.start;
        if self.0.get(start).is_some_and(|known| Arc::ptr_eq(known, location)) {
            self.0.remove(start);
        }
    }
}

#[cfg(test)]
mod tests {
    use basaltdb_model::KeyRange;

    use super::*;
    use crate::servers::Servers;

    fn location(start: &'static str, end: &'static str, id: u64, term: u64) -> Arc<Location> {
        let range = KeyRange { start: start.into(), end: end.into() };
        let server = Servers::new(Arc::default()).get(&"node:1".parse().unwrap());
        Location::new(RegionInfo { table: "t".parse().unwrap(), range, id }, server, term)
    }

    #[test]
    fn newer_locations_replace_older_ones_and_never_the_reverse() {
        let mut cache = Locations::default();
        let found =
            |cache: &Locations, target| cache.find(target).map(|it| (it.region.id, it.term));
        let parent = location("", "", 1, 9);
        cache.learn(parent.clone());
        cache.learn(location("m", "", 2, 5));
        assert_eq!(found(&cache, Bound::Included(b"a")), None);

        cache.learn(location("", "m", 3, 5));
        cache.learn(parent.clone());
        cache.learn(location("m", "", 2, 4));
        cache.forget(&parent);
        assert_eq!(found(&cache, Bound::Included(b"m")), Some((2, 5)));
        assert_eq!(found(&cache, Bound::Excluded(b"m")), Some((3, 5)));

        cache.learn(location("m", "", 2, 6));
        assert_eq!(found(&cache, Bound::Unbounded), Some((2, 6)));
    }
}
