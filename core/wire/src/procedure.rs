//! The calls that start procedures, and the states that procedures are in.

use basaltdb_model::{Namespace, Nonce, Procedure, Result, SchemaChange, TableName};
use bytes::{BufMut, Bytes};
use prost::Message;

use crate::call::RequestWriter;
use crate::catalog::detach;
use crate::error::{excerpt, malformed, unsupported};
use crate::{Malformed, Payload, message};

/// The name under which clients before 2.6 ask for a table to be flushed.
const FLUSH_SIGNATURE: &str = "flush-table-proc";
const FLUSH_FAMILIES_KEY: &str = "family";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ProcedureState {
    /// Java's asynchronous clients take this for success.
    NotFound,
    Running,
    Finished(Result<()>),
}

pub(crate) fn encode(
    procedure: Procedure,
    nonce: Option<Nonce>,
    request: RequestWriter<'_, impl BufMut>,
) {
    let (nonce_group, nonce) = match nonce {
        Some(Nonce::Random { group, nonce }) => (group, nonce),
        Some(Nonce::Sequenced { client, number, .. }) => (client, number),
        None => (0, 0),
    };
    let change =
        |table: &TableName| message::ChangeTable { table: table.into(), nonce_group, nonce };
    let define = |namespace: &Namespace| message::DefineNamespace {
        namespace: namespace.into(),
        nonce_group,
        nonce,
    };
    match procedure {
        Procedure::CreateTable { schema, split_keys } => {
            let body =
                message::CreateTable { schema: (&schema).into(), split_keys, nonce_group, nonce };
            request.put("CreateTable", &body);
        }
        Procedure::DeleteTable(table) => request.put("DeleteTable", &change(&table)),
        Procedure::DisableTable(table) => request.put("DisableTable", &change(&table)),
        Procedure::EnableTable(table) => request.put("EnableTable", &change(&table)),
        Procedure::TruncateTable { table, keeps_splits } => {
            let body =
                message::TruncateTable { table: (&table).into(), keeps_splits, nonce_group, nonce };
            request.put("truncateTable", &body);
        }
        Procedure::AlterTable { table, change } => {
            let (method, subject) = match change {
                SchemaChange::Replace(schema) => {
                    ("ModifyTable", message::TableSchema::from(&schema).encode_to_vec())
                }
                SchemaChange::AddFamily(family) => {
                    ("AddColumn", message::FamilySchema::from(&family).encode_to_vec())
                }
                SchemaChange::ModifyFamily(family) => {
                    ("ModifyColumn", message::FamilySchema::from(&family).encode_to_vec())
                }
                SchemaChange::DeleteFamily(name) => ("DeleteColumn", name.into()),
            };
            let body = message::AlterTable {
                table: (&table).into(),
                subject: subject.into(),
                nonce_group,
                nonce,
            };
            request.put(method, &body);
        }
        Procedure::FlushTable { table, families } => {
            let body = message::FlushTable { table: (&table).into(), families, nonce_group, nonce };
            request.put("FlushTable", &body);
        }
        Procedure::SplitRegion { region, key } => {
            let body = message::SplitRegion { region: (&region).into(), key, nonce_group, nonce };
            request.put("SplitRegion", &body);
        }
        Procedure::CreateNamespace(namespace) => {
            request.put("CreateNamespace", &define(&namespace))
        }
        Procedure::ModifyNamespace(namespace) => {
            request.put("ModifyNamespace", &define(&namespace))
        }
        Procedure::DeleteNamespace(name) => {
            request.put("DeleteNamespace", &message::DeleteNamespace { name, nonce_group, nonce });
        }
    }
}

/// `None` if the method starts no procedure.
pub(crate) fn decode(method: &[u8], body: Bytes) -> Result<Option<(Procedure, Option<Nonce>)>> {
    macro_rules! read {
        ($message:ident, |$request:ident| $procedure:expr) => {{
            let $request: message::$message = message::decode(body)?;
            let (group, nonce) = ($request.nonce_group, $request.nonce);
            ($procedure, (nonce != 0).then_some(Nonce::Random { group, nonce }))
        }};
    }
    let (procedure, nonce) = match method {
        b"CreateTable" => read!(CreateTable, |it| Procedure::CreateTable {
            schema: it.schema.try_into()?,
            split_keys: it.split_keys.iter().map(detach).collect(),
        }),
        b"DeleteTable" => read!(ChangeTable, |it| Procedure::DeleteTable(it.table.try_into()?)),
        b"DisableTable" => read!(ChangeTable, |it| Procedure::DisableTable(it.table.try_into()?)),
        b"EnableTable" => read!(ChangeTable, |it| Procedure::EnableTable(it.table.try_into()?)),
        b"truncateTable" => read!(TruncateTable, |it| Procedure::TruncateTable {
            table: it.table.try_into()?,
            keeps_splits: it.keeps_splits,
        }),
        b"ModifyTable" | b"AddColumn" | b"ModifyColumn" | b"DeleteColumn" => {
            read!(AlterTable, |it| Procedure::AlterTable {
                table: it.table.try_into()?,
                change: decode_change(method, it.subject)?,
            })
        }
        b"FlushTable" => read!(FlushTable, |it| Procedure::FlushTable {
            table: it.table.try_into()?,
            families: it.families.iter().map(detach).collect(),
        }),
        b"SplitRegion" => read!(SplitRegion, |it| Procedure::SplitRegion {
            region: it.region.try_into()?,
            key: it.key.as_ref().filter(|key| !key.is_empty()).map(detach),
        }),
        b"CreateNamespace" => {
            read!(DefineNamespace, |it| Procedure::CreateNamespace(it.namespace.into()))
        }
        b"ModifyNamespace" => {
            read!(DefineNamespace, |it| Procedure::ModifyNamespace(it.namespace.into()))
        }
        b"DeleteNamespace" => read!(DeleteNamespace, |it| Procedure::DeleteNamespace(it.name)),
        _ => return Ok(None),
    };
    Ok(Some((procedure, nonce)))
}

fn decode_change(method: &[u8], subject: Bytes) -> Result<SchemaChange> {
    let family = |subject| message::decode::<message::FamilySchema>(subject).map(Into::into);
    Ok(match method {
        b"ModifyTable" => {
            SchemaChange::Replace(message::decode::<message::TableSchema>(subject)?.try_into()?)
        }
        b"AddColumn" => SchemaChange::AddFamily(family(subject)?),
        b"ModifyColumn" => SchemaChange::ModifyFamily(family(subject)?),
        _ => SchemaChange::DeleteFamily(detach(&subject)),
    })
}

pub(crate) fn encode_named_flush(
    table: &TableName,
    families: &[Bytes],
) -> message::NamedProcedureRequest {
    let (key, value) =
        (FLUSH_FAMILIES_KEY.into(), String::from_utf8_lossy(&families.join(&b',')).into());
    let configuration = vec![message::TextPair { key, value }];
    let (signature, instance) = (FLUSH_SIGNATURE.into(), table.to_string());
    message::NamedProcedureRequest {
        procedure: message::NamedProcedure { signature, instance, configuration },
    }
}

/// The table and families of a flush that is asked for by name.
pub(crate) fn decode_named_flush(body: Bytes) -> Result<(TableName, Vec<Bytes>)> {
    let message::NamedProcedureRequest { procedure } = message::decode(body)?;
    if procedure.signature != FLUSH_SIGNATURE {
        return unsupported(format!("the procedure {:?}", excerpt(procedure.signature.as_bytes())));
    }
    let lists = procedure.configuration.iter().filter(|pair| pair.key == FLUSH_FAMILIES_KEY);
    let names = lists.flat_map(|pair| pair.value.split(',')).filter(|name| !name.is_empty());
    let families = names.take(message::FIELDS_MAX).map(|name| name.to_owned().into()).collect();
    Ok((procedure.instance.parse()?, families))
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

impl Payload {
    pub fn into_procedure_id(self) -> Result<u64, Malformed> {
        let message::Figure { value } = message::decode(self.body)?;
        value.map_or_else(|| malformed("the master named no procedure"), Ok)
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
}
