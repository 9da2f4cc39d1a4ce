//! What a server answers.

use std::slice;
use std::time::Duration;

use basaltdb_model::{ClusterStatus, Result, ServerName, TableName, TableSchema};
use bytes::BufMut;

use crate::frame::{put_exception, put_response};
use crate::{
    BatchResult, ClusterIdentity, Codec, Outcome, ProcedureState, ScanReply, master, message,
    multi, registry, rows,
};

/// The answer to a [`Call`](crate::Call) that did not fail as a whole. Each call's documentation
/// names its variant.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Single(Outcome),
    /// One result for each of the call's batches, in order.
    Multi(Vec<BatchResult>),
    Scan(ScanReply),

    MasterRunning(bool),
    ProcedureStarted(u64),
    Procedure(ProcedureState),
    TableNames(Vec<TableName>),
    TableSchemas(Vec<TableSchema>),
    ClusterStatus(ClusterStatus),

    ClusterId(ClusterIdentity),
    MetaServer(ServerName),
    ActiveMaster(ServerName),
    BootstrapNodes(Vec<ServerName>),
    Masters {
        active: ServerName,
        backups: Vec<ServerName>,
    },
}

/// What a request said about its reply, apart from the [`Call`](crate::Call).
#[derive(Debug)]
pub(crate) enum Form {
    Plain,
    /// A write whose client does not want the cells back.
    WithoutCells,
    Multi(multi::Layout),
}

/// Answers one call.
#[derive(Debug)]
pub struct Responder {
    pub(crate) call_id: u32,
    pub(crate) codec: Codec,
    pub(crate) timeout_ms: Option<u32>,
    pub(crate) form: Form,
}

impl Responder {
    /// How long the client will wait, if it said.
    pub fn timeout(&self) -> Option<Duration> {
        self.timeout_ms.map(|timeout_ms| Duration::from_millis(timeout_ms.into()))
    }

    /// Appends the response's frame. The rows in `reply` must total less than 2 GiB.
    pub fn encode(self, reply: Result<Reply>, output: &mut impl BufMut) {
        let Self { call_id, codec, form, .. } = self;
        let reply = match reply {
            Ok(reply) => reply,
            Err(error) => return put_exception(call_id, (&error).into(), output),
        };
        macro_rules! put {
            ($body:expr) => {
                put_response(call_id, &$body, &[], output)
            };
        }
        match reply {
            Reply::Single(outcome) => {
                let applied = match &outcome {
                    Outcome::Written(written) => Some(written.applied),
                    Outcome::Row(_) | Outcome::Exists(_) => None,
                };
                let wants_cells = !matches!(form, Form::WithoutCells);
                let (row, block) = rows::encode_outcome(outcome, wants_cells, codec);
                let body = message::RowResponse { row: Some(row), applied };
                put_response(call_id, &body, block.as_slice(), output);
            }
            Reply::Multi(results) => {
                let Form::Multi(layout) = form else { panic!("the call was not a Multi") };
                let (body, block) = layout.encode_response(results, codec);
                put_response(call_id, &body, &block, output);
            }
            Reply::Scan(reply) => {
                let (body, block) = reply.to_message(codec);
                put_response(call_id, &body, block, output);
            }
            Reply::MasterRunning(is_running) => put!(message::MasterRunning { is_running }),
            Reply::ProcedureStarted(id) => put!(message::ProcedureId { id: Some(id) }),
            Reply::Procedure(state) => put!(state.to_message()),
            Reply::TableNames(names) => {
                put!(message::TableNames { tables: names.iter().map(Into::into).collect() });
            }
            Reply::TableSchemas(schemas) => {
                put!(message::TableSchemas { schemas: schemas.iter().map(Into::into).collect() });
            }
            Reply::ClusterStatus(status) => put!(master::encode_status(&status)),
            Reply::ClusterId(ClusterIdentity { id, now_ms }) => {
                put!(message::ClusterId { id, now_ms });
            }
            Reply::MetaServer(server) => put!(registry::encode_meta_server(&server)),
            Reply::ActiveMaster(server) => put!(registry::encode_servers(slice::from_ref(&server))),
            Reply::BootstrapNodes(servers) => put!(registry::encode_servers(&servers)),
            Reply::Masters { active, backups } => put!(registry::encode_masters(&active, &backups)),
        }
    }
}
