//! Errors as Java exceptions.
//!
//! The class alone decides whether and where HBase's clients retry, and must be one that client
//! 2.1 has. Basalt's own client reads the exact error from an extension field instead.

use basaltdb_model::{Address, Error, ServerName, codec};
use bytes::Bytes;

use crate::message::{ActionException, CallException};

const PACKAGE: &str = "org.apache.hadoop.hbase.";
const RETRIED_CLASS: &str = "java.io.IOException";

/// The class below [`PACKAGE`], if any fits, and whether clients take it as final.
fn class_of(error: &Error) -> Option<(&'static str, bool)> {
    Some(match error {
        Error::InvalidArgument(_) | Error::Unsupported(_) | Error::NonceForgotten => {
            ("DoNotRetryIOException", true)
        }
        Error::NoSuchFamily { .. } => ("regionserver.NoSuchColumnFamilyException", true),
        Error::TableNotFound(_) => ("TableNotFoundException", true),
        Error::TableExists(_) => ("TableExistsException", true),
        Error::TableNotEnabled(_) => ("TableNotEnabledException", true),
        Error::TableNotDisabled(_) => ("TableNotDisabledException", true),
        Error::NamespaceNotFound(_) => ("NamespaceNotFoundException", true),
        Error::NamespaceExists(_) => ("NamespaceExistException", true),
        Error::InvalidFamilyOperation(_) => ("InvalidFamilyOperationException", true),
        Error::UnknownRegion(_) => ("UnknownRegionException", true),
        Error::UnknownScanner(_) => ("UnknownScannerException", true),
        Error::ScannerOutOfOrder { .. } => ("exceptions.OutOfOrderScannerNextException", true),
        Error::NotServing(_) => ("NotServingRegionException", false),
        Error::Moved { .. } => ("exceptions.RegionMovedException", false),
        Error::Busy(_) => ("RegionTooBusyException", false),
        Error::ReplyFull => ("MultiActionResultTooLarge", false),
        Error::MasterUnavailable(_) => ("ipc.ServerNotRunningYetException", false),
        Error::Storage(_) | Error::OutcomeUnknown(_) => return None,
    })
}

fn text_of(error: &Error) -> String {
    match error {
        // Java parses this, down to the spaces and periods.
        Error::Moved {
            server: ServerName { address: Address { host, port }, start_code },
            term,
        } => {
            format!(
                "Region moved to: hostname={host} port={port} startCode={start_code}. \
                 As of locationSeqNum={term}."
            )
        }
        // HBase's shell builds its own sentence around the name.
        Error::TableNotFound(name)
        | Error::TableExists(name)
        | Error::TableNotEnabled(name)
        | Error::TableNotDisabled(name)
        | Error::NamespaceNotFound(name) => name.clone(),
        _ => error.to_string(),
    }
}

impl From<&Error> for ActionException {
    fn from(error: &Error) -> Self {
        Self {
            class: class_of(error)
                .map_or(RETRIED_CLASS.into(), |(name, _)| [PACKAGE, name].concat()),
            text: text_of(error).into(),
            exact: Some(codec::encode(error).into()),
        }
    }
}

impl From<&Error> for CallException {
    fn from(error: &Error) -> Self {
        let ActionException { class, text, exact } = error.into();
        // A Java stack trace begins with its class, and HBase's shell looks for it there.
        let text = [class.as_bytes(), b": ", &text].concat().into();
        let is_final = Some(class_of(error).is_some_and(|(_, is_final)| is_final));
        Self { class, text, is_final, exact }
    }
}

impl From<ActionException> for Error {
    fn from(ActionException { class, text, exact }: ActionException) -> Self {
        CallException { class, text, is_final: None, exact }.into()
    }
}

impl From<CallException> for Error {
    fn from(exception: CallException) -> Self {
        let known = match &exception.exact {
            // An error from a later Basalt may mean anything.
            Some(exact) => codec::decode(exact).ok(),
            None => exception.interpret(),
        };
        known.unwrap_or_else(|| Self::OutcomeUnknown(exception.summary()))
    }
}

impl CallException {
    fn simple_class(&self) -> &str {
        self.class.rsplit('.').next().unwrap_or_default()
    }

    pub(crate) fn summary(&self) -> String {
        format!("{}: {}", self.simple_class(), first_line(&self.class, &self.text))
    }

    /// What an exception from HBase means, if it shows that the call changed nothing.
    fn interpret(&self) -> Option<Error> {
        let text = first_line(&self.class, &self.text);
        // HBase gives a table's name alone, or first, or after "tableName=".
        let name = || {
            let named = text.split_once("tableName=").map_or(&text[..], |(_, rest)| rest);
            named.split([' ', ',', ';']).next().unwrap_or_default().to_owned()
        };
        Some(match self.simple_class() {
            "TableNotFoundException" => Error::TableNotFound(name()),
            "TableExistsException" => Error::TableExists(name()),
            "TableNotEnabledException" => Error::TableNotEnabled(name()),
            "TableNotDisabledException" => Error::TableNotDisabled(name()),
            "NamespaceNotFoundException" => Error::NamespaceNotFound(name()),
            "NamespaceExistException" => {
                let name = between(&text, "Namespace ", " already").map(str::to_owned);
                Error::NamespaceExists(name.unwrap_or(text))
            }
            "InvalidFamilyOperationException" => Error::InvalidFamilyOperation(text),
            "UnknownRegionException" => Error::UnknownRegion(text),
            "NoSuchColumnFamilyException" => {
                parse_missing_family(&text).unwrap_or(Error::InvalidArgument(text))
            }
            "RegionMovedException" => parse_move(&text).unwrap_or(Error::NotServing(text)),
            "NotServingRegionException"
            | "RegionOpeningException"
            | "RegionServerStoppedException"
            | "WrongRegionException" => Error::NotServing(self.summary()),
            "RegionTooBusyException"
            | "CallQueueTooBigException"
            | "CallDroppedException"
            | "RpcThrottlingException" => Error::Busy(self.summary()),
            "MultiActionResultTooLarge" => Error::ReplyFull,
            "ServerNotRunningYetException"
            | "PleaseHoldException"
            | "MasterNotRunningException" => Error::MasterUnavailable(self.summary()),
            // HBase states no numbers that could be relied on. The remedy is the same for all.
            "UnknownScannerException"
            | "ScannerResetException"
            | "LeaseException"
            | "OutOfOrderScannerNextException" => Error::UnknownScanner(0),
            "DoNotRetryIOException" | "FailedSanityCheckException" | "ConstraintException" => {
                Error::InvalidArgument(text)
            }
            // Inside a Multi, nothing but the class says that these are final.
            "AccessDeniedException" | "RowTooBigException" | "DoNotRetryRegionException" => {
                Error::InvalidArgument(self.summary())
            }
            _ if self.is_final() => Error::InvalidArgument(self.summary()),
            _ => return None,
        })
    }
}

/// The message at the top of a Java stack trace.
fn first_line(class: &str, trace: &Bytes) -> String {
    let line = String::from_utf8_lossy(trace.split(|&byte| byte == b'\n').next().unwrap_or(&[]));
    line.trim_start_matches(&format!("{class}: ")).trim().to_owned()
}

fn between<'a>(text: &'a str, before: &str, after: &str) -> Option<&'a str> {
    Some(text.split_once(before)?.1.split_once(after)?.0)
}

fn parse_move(text: &str) -> Option<Error> {
    let host = between(text, "hostname=", " ")?.to_ascii_lowercase();
    let address = Address { host, port: between(text, "port=", " ")?.parse().ok()? };
    let server =
        ServerName { address, start_code: between(text, "startCode=", ".")?.parse().ok()? };
    Some(Error::Moved { server, term: between(text, "locationSeqNum=", ".")?.parse().ok()? })
}

fn parse_missing_family(text: &str) -> Option<Error> {
    let family = between(text, "Column family ", " does not exist")?.to_owned();
    Some(Error::NoSuchFamily { family, table: between(text, " in region ", ",")?.to_owned() })
}
