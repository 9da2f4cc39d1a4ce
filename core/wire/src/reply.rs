//! What a server answers.

use std::slice;
use std::time::Duration;

use basaltdb_model::{
    ClusterStatus, Error, Namespace, RegionInfo, RegionStatus, Result, ServerName, TableName,
    TableSchema, TableState, Timestamp,
};
use bytes::{BufMut, Bytes};

use crate::frame::{put_exception, put_response, put_response_in};
use crate::{
    BatchResult, ClusterIdentity, Codec, Outcome, ProcedureState, ScanProgress, ScanReply, Session,
    admin, message, meta, multi, registry, rows,
};

/// The answer to a [`Call`](crate::Call) that did not fail as a whole. Each call's documentation
/// names its variant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Single(Outcome),
    /// One result for each of the call's batches, in order.
    Multi(Vec<BatchResult>),
    Scan(ScanReply),

    Done,
    Flag(bool),
    /// A list of one is the same on the wire as a `Flag`.
    Flags(Vec<bool>),
    Milliseconds(u64),
    ProcedureStarted(u64),
    Procedure(ProcedureState),
    /// Of a table's regions, how many have yet to take its schema.
    AlterStatus {
        waiting: u32,
        total: u32,
    },
    TableNames(Vec<TableName>),
    TableSchemas(Vec<TableSchema>),
    TableState(TableState),
    Namespace(Namespace),
    Namespaces(Vec<Namespace>),
    NamespaceNames(Vec<String>),
    ClusterStatus(ClusterStatus),
    SimpleAuthenticationOnly,
    /// The number of moves, if the balancer ran.
    Balanced(Option<u32>),
    Servers(Vec<ServerName>),

    Flushed {
        time: Timestamp,
        had_data: bool,
    },
    Region(RegionStatus),
    Regions(Vec<RegionInfo>),
    RegionLoads(Vec<RegionStatus>),
    Server(ServerName),

    ClusterId(ClusterIdentity),
    MetaServer(ServerName),
    ActiveMaster(ServerName),
    BootstrapNodes(Vec<ServerName>),
    Masters {
        active: ServerName,
        backups: Vec<ServerName>,
    },

    /// See [`Reply::value`].
    Value(Bytes),
}

impl Reply {
    /// An answer of Basalt's own service.
    pub fn value(value: &impl serde::Serialize) -> Self {
        Self::Value(basaltdb_model::codec::encode(value).into())
    }
}

/// What a request said about its reply, apart from the [`Call`](crate::Call).
#[derive(Debug)]
pub(crate) enum Form {
    Plain,
    /// A write whose client does not want the cells back.
    WithoutCells,
    /// A scan whose client counts rows.
    WithMetrics,
    /// A get of the closest row before a key, which is run as a scan.
    FirstRow,
    Multi(multi::Layout),
}

/// Answers one call.
#[derive(Debug)]
pub struct Responder {
    pub(crate) call_id: u32,
    pub(crate) codec: Codec,
    pub(crate) predates_1_4: bool,
    pub(crate) timeout_ms: Option<u32>,
    pub(crate) form: Form,
}

impl Responder {
    pub(crate) fn for_refusal(call_id: u32, Session { codec, predates_1_4, .. }: Session) -> Self {
        Self { call_id, codec, predates_1_4, timeout_ms: None, form: Form::Plain }
    }

    /// Refuses a call that was never begun. If the server is busy, HBase's clients are told that its
    /// queue is full: they keep their locations, and pause for as long as they do for overload.
    pub fn turn_away(self, error: &Error, output: &mut impl BufMut) {
        let mut exception = message::CallException::from(error);
        // The oldest clients lack the class.
        if matches!(error, Error::Busy(_)) && !self.predates_1_4 {
            exception.class = "org.apache.hadoop.hbase.CallQueueTooBigException".into();
            exception.text = format!("{}: {error}", exception.class).into();
        }
        put_exception(self.call_id, exception, output);
    }

    /// How long the client will wait, if it said.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout_ms.map(|timeout_ms| Duration::from_millis(timeout_ms.into()))
    }

    /// Appends the response's frame. The rows in `reply` must total less than 2 GiB.
    pub fn encode(self, reply: Result<Reply>, output: &mut impl BufMut) {
        let Self { call_id, codec, predates_1_4, form, .. } = self;
        let reply = match reply {
            Ok(Reply::Scan(mut scan)) if matches!(form, Form::FirstRow) => {
                Reply::Single(Outcome::Row(scan.rows.pop().unwrap_or_default()))
            }
            Ok(reply) => reply,
            Err(error) => return put_exception(call_id, (&error).into(), output),
        };
        match reply {
            Reply::Single(outcome) => {
                let applied = match &outcome {
                    Outcome::Written(written) => Some(written.applied),
                    Outcome::Row(_) | Outcome::Exists(_) => None,
                };
                let wants_cells = !matches!(form, Form::WithoutCells);
                let (row, block) = rows::encode_outcome(outcome, wants_cells, codec);
                let body = message::RowResponse { row: Some(row), applied };
                put_response_in(codec, call_id, &body, block.as_slice(), output);
            }
            Reply::Multi(mut results) => {
                // Java before 1.2 lacks the class, and gohbase, which states no version, fails on it.
                for result in results.iter_mut().flatten().flatten() {
                    if predates_1_4 && matches!(result, Err(Error::ReplyFull)) {
                        let text = Error::ReplyFull.to_string();
                        *result = Err(Error::Busy(text));
                    }
                }
                let Form::Multi(layout) = form else { panic!("the call was not a Multi") };
                let (body, block) = layout.encode_response(results, codec);
                put_response_in(codec, call_id, &body, &block, output);
            }
            Reply::Scan(mut reply) => {
                let ends_with_rows =
                    reply.progress == ScanProgress::ScanDone && !reply.rows.is_empty();
                if predates_1_4 && ends_with_rows {
                    reply.progress = ScanProgress::RegionDone;
                }
                let (body, block) = reply.to_message(codec, matches!(form, Form::WithMetrics));
                put_response_in(codec, call_id, &body, block, output);
            }
            other => put_plain(call_id, other, output),
        }
    }
}

/// Appends a reply that has no cells.
fn put_plain(call_id: u32, reply: Reply, output: &mut impl BufMut) {
    macro_rules! put {
        ($body:expr) => {
            put_response(call_id, &$body, &[], output)
        };
    }
    fn all<'a, T, M: From<&'a T>>(items: &'a [T]) -> Vec<M> {
        items.iter().map(M::from).collect()
    }
    match reply {
        Reply::Single(_) | Reply::Multi(_) | Reply::Scan(_) => unreachable!("it has cells"),
        Reply::Done => put!(()),
        Reply::Value(value) => put!(message::Encoded { value }),
        Reply::Flag(value) => put!(message::Flag { value }),
        Reply::Flags(values) => put!(message::Flags { values }),
        Reply::Milliseconds(value) | Reply::ProcedureStarted(value) => {
            put!(message::Figure { value: Some(value) })
        }
        Reply::Procedure(state) => put!(state.to_message()),
        Reply::AlterStatus { waiting, total } => put!(message::AlterStatus { waiting, total }),
        Reply::TableNames(names) => put!(message::TableNames { tables: all(&names) }),
        Reply::TableSchemas(schemas) => put!(message::TableSchemas { schemas: all(&schemas) }),
        Reply::TableState(state) => {
            put!(message::TableStateResponse { state: meta::encode_state(state) })
        }
        Reply::Namespace(one) => put!(message::Namespaces { namespaces: all(&[one]) }),
        Reply::Namespaces(list) => put!(message::Namespaces { namespaces: all(&list) }),
        Reply::NamespaceNames(names) => put!(message::NamespaceNames { names }),
        Reply::ClusterStatus(status) => put!(admin::encode_status(&status)),
        // A list of one code.
        Reply::SimpleAuthenticationOnly => put!(message::Figure { value: Some(0) }),
        Reply::Balanced(count) => {
            let (has_run, count) = (count.is_some(), count.unwrap_or(0));
            put!(message::BalanceResponse { has_run, planned_count: count, started_count: count })
        }
        Reply::Flushed { time, had_data } => {
            put!(message::RegionFlushed { time_ms: time as u64, had_data })
        }
        Reply::Region(status) => put!(admin::encode_region(&status)),
        Reply::Regions(regions) => put!(message::Regions { regions: all(&regions) }),
        Reply::RegionLoads(loads) => put!(message::RegionLoads { regions: all(&loads) }),
        Reply::Server(name) => {
            put!(message::ServerInfoResponse {
                server: message::ServerInfo { name: (&name).into() }
            });
        }
        Reply::ClusterId(ClusterIdentity { id, now_ms }) => put!(message::ClusterId { id, now_ms }),
        Reply::MetaServer(server) => put!(registry::encode_meta_server(&server)),
        Reply::ActiveMaster(server) => put!(registry::encode_servers(slice::from_ref(&server))),
        Reply::BootstrapNodes(servers) | Reply::Servers(servers) => {
            put!(registry::encode_servers(&servers))
        }
        Reply::Masters { active, backups } => put!(registry::encode_masters(&active, &backups)),
    }
}
