//! The registry: the calls by which a client that knows one node finds the others.

use basaltdb_model::ServerName;
use bytes::BufMut;

use crate::catalog::decode_all;
use crate::frame::{CONNECTION_CALL_ID, put_response};
use crate::{Malformed, Payload, message, meta};

/// Each is answered by the [`Reply`](crate::Reply) of the same name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RegistryCall {
    ClusterId,
    MetaServer,
    ActiveMaster,
    /// Java replaces its list of nodes with the answer.
    BootstrapNodes,
    Masters,
}

impl RegistryCall {
    pub(crate) fn method(self) -> &'static str {
        match self {
            Self::ClusterId => "GetClusterId",
            Self::MetaServer => "GetMetaRegionLocations",
            Self::ActiveMaster => "GetActiveMaster",
            Self::BootstrapNodes => "GetBootstrapNodes",
            Self::Masters => "GetMasters",
        }
    }

    pub(crate) fn from_method(method: &[u8]) -> Option<Self> {
        [Self::ClusterId, Self::MetaServer, Self::ActiveMaster, Self::BootstrapNodes, Self::Masters]
            .into_iter()
            .find(|call| call.method().as_bytes() == method)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ClusterIdentity {
    pub id: String,
    /// The server's wall clock. Basalt always gives it and HBase never does, which is how Basalt's
    /// client tells them apart.
    pub now_ms: Option<i64>,
}

/// Appends the answer to [`Preamble::Registry`](crate::Preamble::Registry).
pub fn encode_registry_greeting(cluster_id: &str, output: &mut impl BufMut) {
    let body = message::ClusterId { id: cluster_id.into(), now_ms: None };
    put_response(CONNECTION_CALL_ID, &body, &[], output);
}

pub(crate) fn encode_meta_server(server: &ServerName) -> message::MetaLocations {
    let (region, server) = ((&meta::region()).into(), Some(server.into()));
    message::MetaLocations { locations: vec![message::RegionLocation { region, server, term: 0 }] }
}

pub(crate) fn encode_servers(servers: &[ServerName]) -> message::Servers {
    message::Servers { servers: servers.iter().map(Into::into).collect() }
}

pub(crate) fn encode_masters(active: &ServerName, backups: &[ServerName]) -> message::Masters {
    let entry =
        |server: &ServerName, is_active| message::Master { server: server.into(), is_active };
    let backups = backups.iter().map(|backup| entry(backup, false));
    message::Masters { masters: std::iter::once(entry(active, true)).chain(backups).collect() }
}

/// The replies to [`RegistryCall`]s.
impl Payload {
    pub fn into_cluster_identity(self) -> Result<ClusterIdentity, Malformed> {
        let message::ClusterId { id, now_ms } = message::decode(self.body)?;
        Ok(ClusterIdentity { id, now_ms })
    }

    pub fn into_meta_server(self) -> Result<Option<ServerName>, Malformed> {
        let message::MetaLocations { locations } = message::decode(self.body)?;
        let primary = locations.into_iter().find(|location| location.region.replica == 0);
        Ok(primary.and_then(|location| location.server).map(TryInto::try_into).transpose()?)
    }

    /// The bootstrap nodes, or the active master if there is one.
    pub fn into_servers(self) -> Result<Vec<ServerName>, Malformed> {
        Ok(decode_all(message::decode::<message::Servers>(self.body)?.servers)?)
    }
}
