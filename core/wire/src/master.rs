//! Calls to the master, and their replies.

use basaltdb_model::{Namespace, Nonce, Procedure, Result, TableName, TableSchema};
use bytes::{BufMut, Bytes};

use crate::call::RequestWriter;
use crate::catalog::decode_all;
use crate::{Malformed, Payload, PlacementCall, RegionName, message, procedure};

/// The code by which a client asks for the part of the cluster's status that has regions' loads.
const LIVE_SERVERS: i32 = 2;
const SPLIT_SWITCH: u64 = 0;

/// Each variant names the [`Reply`](crate::Reply) that answers it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum MasterCall {
    /// `Flag`.
    IsRunning,
    /// `ProcedureStarted`. Calls with the same nonce, which is always [`Nonce::Random`], must get
    /// the same procedure. The procedure has not been validated.
    Start {
        procedure: Procedure,
        nonce: Option<Nonce>,
    },
    /// As `Start`, from a client that takes the answer to mean that the procedure has ended.
    Run {
        procedure: Procedure,
        nonce: Option<Nonce>,
    },
    /// `Procedure`.
    ProcedureResult(u64),
    /// How clients before 2.6 flush a table. `Milliseconds`: how long they are to poll.
    StartFlush {
        table: TableName,
        families: Vec<Bytes>,
    },
    /// `Flag`.
    IsFlushDone(TableName),
    /// `AlterStatus`.
    AlterStatus(TableName),

    /// `TableNames`.
    TableNames(TableQuery),
    /// `TableSchemas`, without unknown tables.
    TableSchemas(TableQuery),
    /// `TableState`.
    TableState(TableName),
    /// `Namespace`.
    Namespace(String),
    /// `Namespaces`.
    Namespaces,
    /// `NamespaceNames`.
    NamespaceNames,

    /// `ClusterStatus`. Unless loads are wanted, regions may come without their figures.
    ClusterStatus {
        wants_loads: bool,
    },
    /// `Milliseconds`: the oldest of the regions' last major compactions, or zero.
    TableCompactionTime(TableName),
    /// `Milliseconds`.
    RegionCompactionTime(RegionName),
    /// `Flag`.
    IsOn(Switch),
    /// `Flags`: what each was before. They are the balancer, the normalizer, or splits and merges.
    SetSwitches {
        switches: Vec<Switch>,
        is_on: bool,
    },
    /// `SimpleAuthenticationOnly`.
    SecurityCapabilities,
    Placement(PlacementCall),
}

/// What an operator can turn on and off in HBase.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Switch {
    Splits,
    Merges,
    Balancer,
    Normalizer,
    Maintenance,
}

impl Switch {
    fn of_code(code: u64) -> Self {
        if code == SPLIT_SWITCH { Self::Splits } else { Self::Merges }
    }

    /// For splits and merges.
    fn code(self) -> u64 {
        SPLIT_SWITCH + u64::from(self != Self::Splits)
    }
}

fn put_switches(switches: &[Switch], is_on: bool, request: RequestWriter<'_, impl BufMut>) {
    match switches {
        [Switch::Balancer] => request.put("SetBalancerRunning", &message::Flag { value: is_on }),
        [Switch::Normalizer] => {
            request.put("SetNormalizerRunning", &message::Flag { value: is_on })
        }
        _ => {
            let switches = switches.iter().map(|switch| switch.code()).collect();
            request
                .put("SetSplitOrMergeEnabled", &message::SplitOrMergeRequest { is_on, switches });
        }
    }
}

/// The tables to list. A request can carry `is_enabled` or the other fields, but not both.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TableQuery {
    /// None means all. Only [`MasterCall::TableSchemas`] can carry any.
    pub names: Vec<TableName>,
    /// A Java regular expression that must match the whole name, with or without `default:`.
    pub pattern: Option<String>,
    pub namespace: Option<String>,
    pub includes_system: bool,
    pub is_enabled: Option<bool>,
}

impl MasterCall {
    pub(crate) fn encode(&self, request: RequestWriter<'_, impl BufMut>) {
        let about = |table: TableName| message::AboutTable { table: (&table).into() };
        let number = |value| message::Figure { value: Some(value) };
        match self.clone() {
            Self::IsRunning => request.put("IsMasterRunning", &()),
            Self::Start { procedure, nonce } | Self::Run { procedure, nonce } => {
                procedure::encode(procedure, nonce, request)
            }
            Self::ProcedureResult(id) => request.put("getProcedureResult", &number(id)),
            Self::StartFlush { table, families } => {
                request.put("ExecProcedure", &procedure::encode_named_flush(&table, &families));
            }
            Self::IsFlushDone(table) => {
                request.put("IsProcedureDone", &procedure::encode_named_flush(&table, &[]));
            }
            Self::AlterStatus(table) => request.put("GetSchemaAlterStatus", &about(table)),
            Self::TableNames(TableQuery { is_enabled: Some(value), .. }) => {
                request.put("ListTableNamesByState", &message::Flag { value });
            }
            Self::TableNames(TableQuery { pattern, namespace, includes_system, .. }) => {
                let body = message::TableNamesRequest { pattern, includes_system, namespace };
                request.put("GetTableNames", &body);
            }
            Self::TableSchemas(TableQuery { is_enabled: Some(value), .. }) => {
                request.put("ListTableDescriptorsByState", &message::Flag { value });
            }
            Self::TableSchemas(TableQuery {
                names, pattern, namespace, includes_system, ..
            }) => {
                let tables = names.iter().map(Into::into).collect();
                let body =
                    message::TableSchemasRequest { tables, pattern, includes_system, namespace };
                request.put("GetTableDescriptors", &body);
            }
            Self::TableState(table) => request.put("GetTableState", &about(table)),
            Self::Namespace(name) => {
                request.put("GetNamespaceDescriptor", &message::AboutNamespace { name })
            }
            Self::Namespaces => request.put("ListNamespaceDescriptors", &()),
            Self::NamespaceNames => request.put("ListNamespaces", &()),
            Self::ClusterStatus { wants_loads } => {
                let others = (0..=10).filter(|part| !wants_loads && *part != LIVE_SERVERS);
                request.put(
                    "GetClusterStatus",
                    &message::ClusterStatusRequest { parts: others.collect() },
                );
            }
            Self::TableCompactionTime(table) => {
                request.put("getLastMajorCompactionTimestamp", &about(table))
            }
            Self::RegionCompactionTime(region) => {
                let body = message::AboutRegion { region: (&region).into() };
                request.put("getLastMajorCompactionTimestampForRegion", &body);
            }
            Self::SetSwitches { switches, is_on } => put_switches(&switches, is_on, request),
            Self::IsOn(switch @ (Switch::Splits | Switch::Merges)) => {
                request.put("IsSplitOrMergeEnabled", &number(switch.code()))
            }
            Self::IsOn(Switch::Balancer) => request.put("IsBalancerEnabled", &()),
            Self::IsOn(Switch::Normalizer) => request.put("IsNormalizerEnabled", &()),
            Self::IsOn(Switch::Maintenance) => request.put("IsMasterInMaintenanceMode", &()),
            Self::SecurityCapabilities => request.put("getSecurityCapabilities", &()),
            Self::Placement(call) => call.encode(request),
        }
    }

    /// `None` if the method is unknown.
    pub(crate) fn decode(method: &[u8], body: Bytes, is_legacy: bool) -> Result<Option<Self>> {
        let table = |body| message::decode::<message::AboutTable>(body)?.table.try_into();
        let number = |body| message::decode::<message::Figure>(body).map(|it| it.value());
        Ok(Some(match method {
            b"IsMasterRunning" => Self::IsRunning,
            b"getProcedureResult" => Self::ProcedureResult(number(body)?),
            b"ExecProcedure" => {
                let (table, families) = procedure::decode_named_flush(body)?;
                Self::StartFlush { table, families }
            }
            b"IsProcedureDone" => Self::IsFlushDone(procedure::decode_named_flush(body)?.0),
            b"GetSchemaAlterStatus" => Self::AlterStatus(table(body)?),
            b"GetTableNames" => {
                let message::TableNamesRequest { pattern, includes_system, namespace } =
                    message::decode(body)?;
                Self::TableNames(TableQuery {
                    pattern,
                    namespace,
                    includes_system,
                    ..Default::default()
                })
            }
            b"GetTableDescriptors" => {
                let message::TableSchemasRequest { tables, pattern, includes_system, namespace } =
                    message::decode(body)?;
                let (names, is_enabled) = (decode_all(tables)?, None);
                Self::TableSchemas(TableQuery {
                    names,
                    pattern,
                    namespace,
                    includes_system,
                    is_enabled,
                })
            }
            b"ListTableNamesByNamespace" => Self::TableNames(TableQuery::by_namespace(body)?),
            b"ListTableDescriptorsByNamespace" => {
                Self::TableSchemas(TableQuery::by_namespace(body)?)
            }
            b"ListTableNamesByState" => Self::TableNames(TableQuery::by_state(body)?),
            b"ListTableDescriptorsByState" => Self::TableSchemas(TableQuery::by_state(body)?),
            b"GetTableState" => Self::TableState(table(body)?),
            b"GetNamespaceDescriptor" => {
                Self::Namespace(message::decode::<message::AboutNamespace>(body)?.name)
            }
            b"ListNamespaceDescriptors" => Self::Namespaces,
            b"ListNamespaces" => Self::NamespaceNames,
            b"GetClusterStatus" => {
                let message::ClusterStatusRequest { parts } = message::decode(body)?;
                Self::ClusterStatus {
                    wants_loads: parts.is_empty() || parts.contains(&LIVE_SERVERS),
                }
            }
            b"getLastMajorCompactionTimestamp" => Self::TableCompactionTime(table(body)?),
            b"getLastMajorCompactionTimestampForRegion" => Self::RegionCompactionTime(
                message::decode::<message::AboutRegion>(body)?.region.into(),
            ),
            b"IsSplitOrMergeEnabled" => Self::IsOn(Switch::of_code(number(body)?)),
            b"SetSplitOrMergeEnabled" => Self::set_splits_or_merges(body)?,
            b"SetBalancerRunning" => Self::set_switch(Switch::Balancer, body)?,
            b"SetNormalizerRunning" => Self::set_switch(Switch::Normalizer, body)?,
            b"IsBalancerEnabled" => Self::IsOn(Switch::Balancer),
            b"IsNormalizerEnabled" => Self::IsOn(Switch::Normalizer),
            b"IsMasterInMaintenanceMode" => Self::IsOn(Switch::Maintenance),
            b"getSecurityCapabilities" => Self::SecurityCapabilities,
            _ => return Self::decode_change(method, body, is_legacy),
        }))
    }

    fn decode_change(method: &[u8], body: Bytes, is_legacy: bool) -> Result<Option<Self>> {
        Ok(match PlacementCall::decode(method, body.clone())? {
            Some(call) => Some(Self::Placement(call)),
            None => procedure::decode(method, body)?.map(|it| Self::start(it, is_legacy)),
        })
    }

    fn set_switch(switch: Switch, body: Bytes) -> Result<Self> {
        let message::Flag { value } = message::decode(body)?;
        Ok(Self::SetSwitches { switches: vec![switch], is_on: value })
    }

    fn set_splits_or_merges(body: Bytes) -> Result<Self> {
        let message::SplitOrMergeRequest { is_on, switches } = message::decode(body)?;
        Ok(Self::SetSwitches {
            switches: switches.into_iter().map(Switch::of_code).collect(),
            is_on,
        })
    }

    /// Clients before 2.0 poll for creating, deleting, enabling and disabling tables alone.
    fn start((procedure, nonce): (Procedure, Option<Nonce>), is_legacy: bool) -> Self {
        match procedure {
            Procedure::TruncateTable { .. } | Procedure::AlterTable { .. } if is_legacy => {
                Self::Run { procedure, nonce }
            }
            _ => Self::Start { procedure, nonce },
        }
    }
}

impl TableQuery {
    fn by_namespace(body: Bytes) -> Result<Self> {
        let message::AboutNamespace { name } = message::decode(body)?;
        Namespace::validate_name(&name)?;
        Ok(Self { namespace: Some(name), includes_system: true, ..Self::default() })
    }

    fn by_state(body: Bytes) -> Result<Self> {
        let message::Flag { value } = message::decode(body)?;
        Ok(Self { is_enabled: Some(value), ..Self::default() })
    }
}

/// The replies to [`MasterCall`]s.
impl Payload {
    /// A `Flag`, or the `Flags` of one switch.
    pub fn into_flag(self) -> Result<bool, Malformed> {
        Ok(message::decode::<message::Flag>(self.body)?.value)
    }

    pub fn into_table_names(self) -> Result<Vec<TableName>, Malformed> {
        Ok(decode_all(message::decode::<message::TableNames>(self.body)?.tables)?)
    }

    pub fn into_table_schemas(self) -> Result<Vec<TableSchema>, Malformed> {
        Ok(decode_all(message::decode::<message::TableSchemas>(self.body)?.schemas)?)
    }

    /// The reply to [`MasterCall::Namespaces`], or to [`MasterCall::Namespace`], which has one.
    pub fn into_namespaces(self) -> Result<Vec<Namespace>, Malformed> {
        let message::Namespaces { namespaces } = message::decode(self.body)?;
        Ok(namespaces.into_iter().map(Into::into).collect())
    }
}
