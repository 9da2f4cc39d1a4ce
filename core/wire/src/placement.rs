//! Calls to the master about where regions are served.

use basaltdb_model::{Result, ServerName};
use bytes::{BufMut, Bytes};

use crate::call::RequestWriter;
use crate::catalog::decode_all;
use crate::error::unsupported;
use crate::{Malformed, Payload, RegionName, message};

/// Each variant names the [`Reply`](crate::Reply) that answers it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PlacementCall {
    /// `Done`, once the region is served there, or without a destination by any other server.
    Move { region: RegionName, to: Option<ServerName> },
    /// `Balanced`.
    Balance,
    /// `Done`, once the servers are marked. HBase calls this decommissioning.
    Drain(Vec<ServerName>),
    /// `Servers`.
    Drained,
    /// `Done`, once the mark is off and the regions have set out for the server.
    Restore { server: ServerName, regions: Vec<RegionName> },
}

impl PlacementCall {
    pub(crate) fn encode(&self, request: RequestWriter<'_, impl BufMut>) {
        match self {
            Self::Move { region, to } => {
                let (region, to) = (region.into(), to.as_ref().map(Into::into));
                request.put("MoveRegion", &message::MoveRegion { region, to });
            }
            Self::Balance => request.put("Balance", &()),
            Self::Drain(servers) => {
                let servers = servers.iter().map(Into::into).collect();
                let body = message::DrainServers { servers, offloads: true };
                request.put("DecommissionRegionServers", &body);
            }
            Self::Drained => request.put("ListDecommissionedRegionServers", &()),
            Self::Restore { server, regions } => {
                let (server, regions) = (server.into(), regions.iter().map(Into::into).collect());
                request
                    .put("RecommissionRegionServer", &message::RestoreServer { server, regions });
            }
        }
    }

    /// `None` if the method is unknown.
    pub(crate) fn decode(method: &[u8], body: Bytes) -> Result<Option<Self>> {
        Ok(Some(match method {
            b"MoveRegion" => {
                let message::MoveRegion { region, to } = message::decode(body)?;
                Self::Move { region: region.into(), to: to.map(TryInto::try_into).transpose()? }
            }
            b"Balance" => match message::decode::<message::BalanceRequest>(body)?.is_dry_run {
                true => return unsupported("dry runs of the balancer"),
                false => Self::Balance,
            },
            b"DecommissionRegionServers" => {
                Self::Drain(decode_all(message::decode::<message::DrainServers>(body)?.servers)?)
            }
            b"ListDecommissionedRegionServers" => Self::Drained,
            b"RecommissionRegionServer" => {
                let message::RestoreServer { server, regions } = message::decode(body)?;
                let regions = regions.into_iter().map(Into::into).collect();
                Self::Restore { server: server.try_into()?, regions }
            }
            _ => return Ok(None),
        }))
    }
}

impl Payload {
    /// The reply to [`PlacementCall::Balance`]: the number of moves, if the balancer ran.
    pub fn into_move_count(self) -> Result<Option<u32>, Malformed> {
        let message::BalanceResponse { has_run, started_count, .. } = message::decode(self.body)?;
        Ok(has_run.then_some(started_count))
    }
}
