//! Calls about one server's regions, and the metrics of regions and clusters.

use basaltdb_model::{
    ClusterStatus, CompactionState, Error, RegionCounts, RegionLoad, RegionStatus, Result,
    ServerStatus, TableName,
};
use bytes::{BufMut, Bytes};

use crate::call::RequestWriter;
use crate::catalog::decode_all;
use crate::write::{from_code, to_code};
use crate::{HBASE_VERSION, Malformed, Payload, RegionName, message};

const MEGABYTE: u64 = 1 << 20;
/// In the order of their codes.
const COMPACTION_STATES: [CompactionState; 4] = [
    CompactionState::None,
    CompactionState::Minor,
    CompactionState::Major,
    CompactionState::MajorAndMinor,
];

/// Each variant names the [`Reply`](crate::Reply) that answers it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum AdminCall {
    /// `Flushed`.
    Flush { region: RegionName, family: Option<Bytes> },
    /// `Done`, as soon as the compaction is sure to happen.
    Compact { region: RegionName, is_major: bool, family: Option<Bytes> },
    /// `Region`.
    Region(RegionName),
    /// `Regions`: those that the server serves.
    Regions,
    /// `RegionLoads`: of those that the server serves, in one table or in all.
    RegionLoads(Option<TableName>),
    /// `Server`.
    Server,
}

impl AdminCall {
    pub(crate) fn encode(&self, request: RequestWriter<'_, impl BufMut>) {
        match self {
            Self::Flush { region, family } => {
                let body = message::FlushRegion { region: region.into(), family: family.clone() };
                request.put("FlushRegion", &body);
            }
            Self::Compact { region, is_major, family } => {
                let (region, is_major, family) = (region.into(), *is_major, family.clone());
                request.put("CompactRegion", &message::CompactRegion { region, is_major, family });
            }
            Self::Region(region) => {
                let body =
                    message::RegionInfoRequest { region: region.into(), wants_compaction: true };
                request.put("GetRegionInfo", &body);
            }
            Self::Regions => request.put("GetOnlineRegion", &()),
            Self::RegionLoads(table) => {
                let body = message::RegionLoadsRequest { table: table.as_ref().map(Into::into) };
                request.put("GetRegionLoad", &body);
            }
            Self::Server => request.put("GetServerInfo", &()),
        }
    }

    /// `None` if the method is unknown.
    pub(crate) fn decode(method: &[u8], body: Bytes) -> Result<Option<Self>> {
        Ok(Some(match method {
            b"FlushRegion" => {
                let message::FlushRegion { region, family } = message::decode(body)?;
                Self::Flush { region: region.into(), family }
            }
            b"CompactRegion" => {
                let message::CompactRegion { region, is_major, family } = message::decode(body)?;
                Self::Compact { region: region.into(), is_major, family }
            }
            b"GetRegionInfo" => {
                Self::Region(message::decode::<message::RegionInfoRequest>(body)?.region.into())
            }
            b"GetOnlineRegion" => Self::Regions,
            b"GetRegionLoad" => {
                let message::RegionLoadsRequest { table } = message::decode(body)?;
                Self::RegionLoads(table.map(TryInto::try_into).transpose()?)
            }
            b"GetServerInfo" => Self::Server,
            _ => return Ok(None),
        }))
    }
}

pub(crate) fn encode_region(status: &RegionStatus) -> message::RegionInfoResponse {
    let compaction = to_code(&COMPACTION_STATES, status.load.compaction);
    message::RegionInfoResponse { region: (&status.region).into(), compaction }
}

impl From<&RegionStatus> for message::RegionLoad {
    fn from(RegionStatus { region, load }: &RegionStatus) -> Self {
        let megabytes = |bytes: u64| u32::try_from(bytes.div_ceil(MEGABYTE)).unwrap_or(u32::MAX);
        Self {
            region: (&RegionName::of(region)).into(),
            family_count: load.family_count,
            file_count: load.file_count,
            // Spark skips a region of 0 MB without a word, and older clients count only its files.
            file_megabytes: megabytes(load.file_bytes).max(1),
            memstore_megabytes: megabytes(load.memstore_bytes),
            read_count: load.read_count,
            write_count: load.write_count,
            locality: 1.0,
            major_compaction_ms: load.major_compaction_time.unwrap_or(0),
            compaction: to_code(&COMPACTION_STATES, load.compaction),
            end: Some(region.range.end.clone()),
            file_bytes: Some(load.file_bytes),
            memstore_bytes: Some(load.memstore_bytes),
        }
    }
}

/// Leaves out the regions whose names cannot be parsed.
fn decode_loads(loads: Vec<message::RegionLoad>) -> Vec<RegionStatus> {
    let decode = |it: message::RegionLoad| {
        let bytes =
            |exact: Option<u64>, megabytes| exact.unwrap_or(u64::from(megabytes) * MEGABYTE);
        let load = RegionLoad {
            family_count: it.family_count,
            file_count: it.file_count,
            file_bytes: bytes(it.file_bytes, it.file_megabytes),
            memstore_bytes: bytes(it.memstore_bytes, it.memstore_megabytes),
            read_count: it.read_count,
            write_count: it.write_count,
            major_compaction_time: Some(it.major_compaction_ms).filter(|time| *time > 0),
            compaction: from_code(&COMPACTION_STATES, it.compaction, "compaction state")
                .unwrap_or_default(),
        };
        let region = RegionName::from(it.region).to_region(it.end.unwrap_or_default())?;
        Some(RegionStatus { region, load })
    };
    loads.into_iter().filter_map(decode).collect()
}

pub(crate) fn encode_status(status: &ClusterStatus) -> message::ClusterStatusResponse {
    let live_servers = status.live_servers.iter().map(|ServerStatus { name, regions }| {
        let counts = regions.iter().flat_map(|it| [it.load.read_count, it.load.write_count]);
        let load = message::ServerLoad {
            request_count: counts.fold(0, u64::saturating_add),
            regions: regions.iter().map(Into::into).collect(),
        };
        message::LiveServer { name: name.into(), load }
    });
    let tables =
        status.region_counts.iter().map(|(table, &RegionCounts { open, closed, changing })| {
            let total = open + closed + changing;
            let counts =
                message::RegionCounts { open, split: 0, closed, in_transition: changing, total };
            message::TableRegionCounts { table: table.into(), counts }
        });
    let status = message::ClusterStatus {
        version: Some(message::Release { version: HBASE_VERSION.into() }),
        live_servers: live_servers.collect(),
        dead_servers: status.dead_servers.iter().map(Into::into).collect(),
        cluster_id: Some(message::ClusterId { id: status.cluster_id.clone(), now_ms: None }),
        master: status.master.as_ref().map(Into::into),
        backup_masters: status.backup_masters.iter().map(Into::into).collect(),
        is_balancer_on: status.is_balancer_on,
        web_port: -1,
        live_server_names: status.live_servers.iter().map(|server| (&server.name).into()).collect(),
        tables: tables.collect(),
    };
    message::ClusterStatusResponse { status }
}

impl TryFrom<message::LiveServer> for ServerStatus {
    type Error = Error;

    fn try_from(server: message::LiveServer) -> Result<Self> {
        Ok(Self { name: server.name.try_into()?, regions: decode_loads(server.load.regions) })
    }
}

/// HBase does not say where regions end, so in its loads they all seem open-ended.
impl Payload {
    /// The reply to [`AdminCall::Region`].
    pub fn into_compaction_state(self) -> Result<CompactionState, Malformed> {
        let message::RegionInfoResponse { compaction, .. } = message::decode(self.body)?;
        Ok(from_code(&COMPACTION_STATES, compaction, "compaction state")?)
    }

    pub fn into_region_loads(self) -> Result<Vec<RegionStatus>, Malformed> {
        Ok(decode_loads(message::decode::<message::RegionLoads>(self.body)?.regions))
    }

    pub fn into_cluster_status(self) -> Result<ClusterStatus, Malformed> {
        let message::ClusterStatusResponse { status } = message::decode(self.body)?;
        let count = |message::TableRegionCounts { table, counts }| {
            let message::RegionCounts { open, closed, in_transition, .. } = counts;
            Ok((table.try_into()?, RegionCounts { open, closed, changing: in_transition }))
        };
        Ok(ClusterStatus {
            region_counts: status.tables.into_iter().map(count).collect::<Result<_>>()?,
            cluster_id: status.cluster_id.unwrap_or_default().id,
            master: status.master.map(TryInto::try_into).transpose()?,
            backup_masters: decode_all(status.backup_masters)?,
            is_balancer_on: status.is_balancer_on,
            live_servers: decode_all(status.live_servers)?,
            dead_servers: decode_all(status.dead_servers)?,
        })
    }
}
