//! Servers and their regions, as clients see them.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::mutation::invalid;
use crate::{Error, RegionInfo, Result, TableName, Timestamp};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Address {
    /// A name or an IP address, without brackets.
    pub host: String,
    pub port: u16,
}

impl FromStr for Address {
    type Err = Error;

    /// Parses `HOST:PORT`, or `[IPV6]:PORT`.
    fn from_str(text: &str) -> Result<Self> {
        let parts = text.trim().rsplit_once(':');
        match parts.map(|(host, port)| (host.trim_matches(['[', ']']), port.parse())) {
            Some((host, Ok(port))) if !host.is_empty() => {
                Ok(Self { host: host.to_ascii_lowercase(), port })
            }
            _ => invalid(format!("{text:?} is not an address of the form HOST:PORT")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') {
            write!(formatter, "[{host}]:{port}")
        } else {
            write!(formatter, "{host}:{port}")
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ServerName {
    pub address: Address,
    /// Tells apart servers that have held the same address.
    pub start_code: u64,
}

impl fmt::Display for ServerName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{},{},{}", self.address.host, self.address.port, self.start_code)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClusterStatus {
    pub cluster_id: String,
    pub master: Option<ServerName>,
    pub backup_masters: Vec<ServerName>,
    pub is_balancer_on: bool,
    pub live_servers: Vec<ServerStatus>,
    pub dead_servers: Vec<ServerName>,
    pub region_counts: BTreeMap<TableName, RegionCounts>,
}

/// How many of a table's regions are in each state.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RegionCounts {
    pub open: u32,
    pub closed: u32,
    /// They have yet to take the table's last change.
    pub changing: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ServerStatus {
    pub name: ServerName,
    /// The regions that it leads.
    pub regions: Vec<RegionStatus>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RegionStatus {
    pub region: RegionInfo,
    pub load: RegionLoad,
}

/// The figures of one replica of a region. Others flush and compact at other times, so theirs
/// differ. HBase gives sizes in whole megabytes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct RegionLoad {
    pub family_count: u32,
    pub file_count: u32,
    pub file_bytes: u64,
    pub memstore_bytes: u64,
    /// Rows read and written through this replica since it was opened.
    pub read_count: u64,
    pub write_count: u64,
    /// When the last major compaction began, once it has ended.
    pub major_compaction_time: Option<Timestamp>,
    pub compaction: CompactionState,
}

/// The compactions that are under way, or have been asked for and have yet to end.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum CompactionState {
    #[default]
    None,
    Minor,
    Major,
    MajorAndMinor,
}

impl CompactionState {
    /// The state of two sets of regions taken together.
    pub fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::None, state) | (state, Self::None) => state,
            _ if self == other => self,
            _ => Self::MajorAndMinor,
        }
    }
}
