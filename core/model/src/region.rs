//! Regions: the key ranges that a table is cut into.

use std::fmt;

use bytes::Bytes;
use md5::{Digest, Md5};
use serde::{Deserialize, Serialize};

use crate::{Printable, ServerName, TableName};

/// The row keys in `start..end`. An empty `end` is open; no row key is empty.
#[derive(Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyRange {
    pub start: Bytes,
    pub end: Bytes,
}

impl KeyRange {
    pub const ALL: Self = Self { start: Bytes::new(), end: Bytes::new() };

    pub fn contains(&self, key: &[u8]) -> bool {
        self.start <= key && self.ends_after(key)
    }

    pub fn ends_after(&self, key: &[u8]) -> bool {
        self.end.is_empty() || key < self.end
    }

    /// The keys in both ranges, if there are any.
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let start = (&self.start).max(&other.start).clone();
        let own_end_is_first = !self.end.is_empty() && other.ends_after(&self.end);
        let range =
            Self { start, end: if own_end_is_first { &self.end } else { &other.end }.clone() };
        range.ends_after(&range.start).then_some(range)
    }

    /// The keys below `key` and the rest, unless one side would have none.
    pub fn split_at(&self, key: &Bytes) -> Option<(Self, Self)> {
        let left = Self { start: self.start.clone(), end: key.clone() };
        let right = Self { start: key.clone(), end: self.end.clone() };
        (self.start < key && self.ends_after(key)).then_some((left, right))
    }
}

impl fmt::Debug for KeyRange {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}..{:?}", Printable(&self.start), Printable(&self.end))
    }
}

/// A region as clients know it. A split retires it and makes two new ones.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct RegionInfo {
    pub table: TableName,
    pub range: KeyRange,
    /// Its creation time in milliseconds, and above the id of any region that it replaces.
    pub id: u64,
}

impl RegionInfo {
    fn name_without_hash(&self) -> Vec<u8> {
        let (table, id) = (self.table.to_string(), self.id.to_string());
        [table.as_bytes(), &self.range.start, id.as_bytes()].join(&b',')
    }

    /// `table,start key,id.encoded name.`, exactly as HBase's clients compute it. It does not
    /// apply to `hbase:meta`, whose one region has a fixed name.
    pub fn name(&self) -> Bytes {
        [&self.name_without_hash()[..], self.encoded_name().as_bytes(), &[]].join(&b'.').into()
    }

    /// 32 hexadecimal digits.
    pub fn encoded_name(&self) -> String {
        format!("{:x}", Md5::digest(self.name_without_hash()))
    }
}

/// Where a region was last known to be led. It is a hint: the server has the last word.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RegionLocation {
    pub region: RegionInfo,
    pub server: ServerName,
    /// Of two locations for one region, the one with the higher term is newer.
    pub term: u64,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn range(start: &'static str, end: &'static str) -> KeyRange {
        KeyRange { start: start.into(), end: end.into() }
    }

    #[test]
    fn open_ends_intersect_and_split() {
        assert_eq!(range("b", "").intersection(&range("", "d")), Some(range("b", "d")));
        assert_eq!(range("", "d").intersection(&range("b", "c")), Some(range("b", "c")));
        assert_eq!(range("a", "b").intersection(&range("b", "")), None);
        assert_eq!(range("a", "").split_at(&"b".into()), Some((range("a", "b"), range("b", ""))));
        assert_eq!(range("a", "b").split_at(&"a".into()), None);
        assert_eq!(range("a", "b").split_at(&"b".into()), None);
    }
}
