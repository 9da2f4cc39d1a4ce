//! Calls to the master, and their replies.

use basaltdb_model::{
    ClusterStatus, Error, Nonce, RegionInfo, Result, ServerStatus, TableName, TableSchema,
};
use bytes::{BufMut, Bytes};

use crate::call::RequestWriter;
use crate::catalog::{decode_all, detach};
use crate::error::malformed;
use crate::{HBASE_VERSION, Malformed, Payload, RegionName, message};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MasterCall {
    /// Answered by [`Reply::MasterRunning`](crate::Reply::MasterRunning).
    IsRunning,
    /// Answered by [`Reply::ProcedureStarted`](crate::Reply::ProcedureStarted). Calls with the same
    /// nonce, which is always [`Nonce::Random`], must get the same procedure.
    Start { procedure: Procedure, nonce: Option<Nonce> },
    /// Answered by [`Reply::Procedure`](crate::Reply::Procedure).
    ProcedureResult(u64),
    /// Answered by [`Reply::TableNames`](crate::Reply::TableNames).
    TableNames(TableQuery),
    /// Answered by [`Reply::TableSchemas`](crate::Reply::TableSchemas), without unknown tables.
    TableSchemas(TableQuery),
    /// Answered by [`Reply::ClusterStatus`](crate::Reply::ClusterStatus).
    ClusterStatus,
}

/// A change that the master carries out in the background.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Procedure {
    /// The split keys are as the client sent them: in any order, and unchecked.
    CreateTable {
        schema: TableSchema,
        split_keys: Vec<Bytes>,
    },
    DeleteTable(TableName),
    DisableTable(TableName),
    EnableTable(TableName),
    /// Without a key, the server chooses one.
    SplitRegion {
        region: RegionInfo,
        key: Option<Bytes>,
    },
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProcedureState {
    /// Java's asynchronous clients take this for success.
    NotFound,
    Running,
    Finished(Result<()>),
}

/// The tables to list.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TableQuery {
    /// None means all. Only [`MasterCall::TableSchemas`] can carry any.
    pub names: Vec<TableName>,
    /// A Java regular expression that must match the whole name, with or without `default:`.
    pub pattern: Option<String>,
    pub namespace: Option<String>,
    pub includes_system: bool,
}

impl MasterCall {
    pub(crate) fn encode(&self, request: RequestWriter<'_, impl BufMut>) {
        match self {
            Self::IsRunning => request.put("IsMasterRunning", &()),
            Self::Start { procedure, nonce } => procedure.encode(*nonce, request),
            Self::ProcedureResult(id) => {
                request.put("getProcedureResult", &message::ProcedureId { id: Some(*id) });
            }
            Self::TableNames(query) => {
                let TableQuery { pattern, namespace, includes_system, .. } = query.clone();
                let body = message::TableNamesRequest { pattern, includes_system, namespace };
                request.put("GetTableNames", &body);
            }
            Self::TableSchemas(query) => {
                let TableQuery { names, pattern, namespace, includes_system } = query.clone();
                let tables = names.iter().map(Into::into).collect();
                let body =
                    message::TableSchemasRequest { tables, pattern, includes_system, namespace };
                request.put("GetTableDescriptors", &body);
            }
            Self::ClusterStatus => request.put("GetClusterStatus", &()),
        }
    }

    /// `None` if the method is unknown.
    pub(crate) fn decode(method: &[u8], body: Bytes) -> Result<Option<Self>> {
        let start = |procedure, group, nonce| Self::Start {
            procedure,
            nonce: (nonce != 0).then_some(Nonce::Random { group, nonce }),
        };
        let change = |procedure: fn(TableName) -> Procedure, body| -> Result<Self> {
            let message::ChangeTable { table, nonce_group, nonce } = message::decode(body)?;
            Ok(start(procedure(table.try_into()?), nonce_group, nonce))
        };
        Ok(Some(match method {
            b"IsMasterRunning" => Self::IsRunning,
            b"CreateTable" => {
                let request: message::CreateTable = message::decode(body)?;
                let schema = TableSchema::try_from(request.schema)?;
                schema.validate()?;
                let split_keys = request.split_keys.iter().map(detach).collect();
                let procedure = Procedure::CreateTable { schema, split_keys };
                start(procedure, request.nonce_group, request.nonce)
            }
            b"DeleteTable" => change(Procedure::DeleteTable, body)?,
            b"DisableTable" => change(Procedure::DisableTable, body)?,
            b"EnableTable" => change(Procedure::EnableTable, body)?,
            b"SplitRegion" => {
                let request: message::SplitRegion = message::decode(body)?;
                let key = request.key.as_ref().filter(|key| !key.is_empty()).map(detach);
                let procedure = Procedure::SplitRegion { region: request.region.try_into()?, key };
                start(procedure, request.nonce_group, request.nonce)
            }
            b"getProcedureResult" => {
                Self::ProcedureResult(message::decode::<message::ProcedureId>(body)?.id())
            }
            b"GetTableNames" => {
                let message::TableNamesRequest { pattern, includes_system, namespace } =
                    message::decode(body)?;
                let names = Vec::new();
                Self::TableNames(TableQuery { names, pattern, namespace, includes_system })
            }
            b"GetTableDescriptors" => {
                let message::TableSchemasRequest { tables, pattern, includes_system, namespace } =
                    message::decode(body)?;
                let names = decode_all(tables)?;
                Self::TableSchemas(TableQuery { names, pattern, namespace, includes_system })
            }
            b"GetClusterStatus" => Self::ClusterStatus,
            _ => return Ok(None),
        }))
    }
}

impl Procedure {
    fn encode(&self, nonce: Option<Nonce>, request: RequestWriter<'_, impl BufMut>) {
        let (nonce_group, nonce) = match nonce {
            Some(Nonce::Random { group, nonce }) => (group, nonce),
            Some(Nonce::Sequenced { client, number, .. }) => (client, number),
            None => (0, 0),
        };
        let change =
            |table: &TableName| message::ChangeTable { table: table.into(), nonce_group, nonce };
        match self {
            Self::CreateTable { schema, split_keys } => {
                let (schema, split_keys) = (schema.into(), split_keys.clone());
                let body = message::CreateTable { schema, split_keys, nonce_group, nonce };
                request.put("CreateTable", &body);
            }
            Self::DeleteTable(table) => request.put("DeleteTable", &change(table)),
            Self::DisableTable(table) => request.put("DisableTable", &change(table)),
            Self::EnableTable(table) => request.put("EnableTable", &change(table)),
            Self::SplitRegion { region, key } => {
                let (region, key) = (region.into(), key.clone());
                let body = message::SplitRegion { region, key, nonce_group, nonce };
                request.put("SplitRegion", &body);
            }
        }
    }
}

impl ProcedureState {
    pub(crate) fn to_message(&self) -> message::ProcedureResult {
        let (state, error) = match self {
            Self::NotFound => (0, None),
            Self::Running => (1, None),
            Self::Finished(result) => (2, result.as_ref().err()),
        };
        let failure = error.map(|error| message::ProcedureFailure {
            source: "master".into(),
            exception: error.into(),
        });
        message::ProcedureResult { state, failure }
    }
}

pub(crate) fn encode_status(status: &ClusterStatus) -> message::ClusterStatusResponse {
    let live_servers = status.live_servers.iter().map(|server| {
        let regions = server.regions.iter().map(|region| message::RegionLoad {
            region: (&RegionName::of(region)).into(),
            end: Some(region.range.end.clone()),
        });
        let load = message::ServerLoad { regions: regions.collect() };
        message::LiveServer { name: (&server.name).into(), load }
    });
    let status = message::ClusterStatus {
        version: Some(message::Release { version: HBASE_VERSION.into() }),
        live_servers: live_servers.collect(),
        dead_servers: status.dead_servers.iter().map(Into::into).collect(),
        cluster_id: Some(message::ClusterId { id: status.cluster_id.clone(), now_ms: None }),
        master: status.master.as_ref().map(Into::into),
        backup_masters: status.backup_masters.iter().map(Into::into).collect(),
        live_server_names: status.live_servers.iter().map(|server| (&server.name).into()).collect(),
    };
    message::ClusterStatusResponse { status }
}

impl TryFrom<message::LiveServer> for ServerStatus {
    type Error = Error;

    fn try_from(server: message::LiveServer) -> Result<Self> {
        let regions = server.load.regions.into_iter().filter_map(|load| {
            RegionName::from(load.region).to_region(load.end.unwrap_or_default())
        });
        Ok(Self { name: server.name.try_into()?, regions: regions.collect() })
    }
}

/// The replies to [`MasterCall`]s.
impl Payload {
    pub fn into_procedure_id(self) -> Result<u64, Malformed> {
        let message::ProcedureId { id } = message::decode(self.body)?;
        id.map_or_else(|| malformed("the master named no procedure"), Ok)
    }

    pub fn into_procedure_state(self) -> Result<ProcedureState, Malformed> {
        let message::ProcedureResult { state, failure } = message::decode(self.body)?;
        match (state, failure) {
            (0, _) => Ok(ProcedureState::NotFound),
            (1, _) => Ok(ProcedureState::Running),
            (2, None) => Ok(ProcedureState::Finished(Ok(()))),
            (2, Some(failure)) => Ok(ProcedureState::Finished(Err(failure.exception.into()))),
            _ => malformed(format!("a procedure is in the unknown state {state}")),
        }
    }

    pub fn into_table_names(self) -> Result<Vec<TableName>, Malformed> {
        Ok(decode_all(message::decode::<message::TableNames>(self.body)?.tables)?)
    }

    pub fn into_table_schemas(self) -> Result<Vec<TableSchema>, Malformed> {
        Ok(decode_all(message::decode::<message::TableSchemas>(self.body)?.schemas)?)
    }

    /// HBase does not say where regions end, so in its replies they all seem open-ended.
    pub fn into_cluster_status(self) -> Result<ClusterStatus, Malformed> {
        let message::ClusterStatusResponse { status } = message::decode(self.body)?;
        Ok(ClusterStatus {
            cluster_id: status.cluster_id.unwrap_or_default().id,
            master: status.master.map(TryInto::try_into).transpose()?,
            backup_masters: decode_all(status.backup_masters)?,
            live_servers: decode_all(status.live_servers)?,
            dead_servers: decode_all(status.dead_servers)?,
        })
    }
}
