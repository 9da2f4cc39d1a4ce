//! What a command asks for, once its arguments have been understood and checked.

use std::num::NonZeroU64;

use basaltdb_client::{Scan, ServerName, Switch};
use basaltdb_model::{Attributes, FamilySchema, Get, Mutation, Namespace, TableName, TableSchema};
use bytes::Bytes;
use regex::Regex;

use super::cells::CellFormat;

/// What the shell does for a command.
pub enum Action {
    Send(Box<Request>),
    Print(String),
    Exit(u8),
}

/// A command that needs the cluster.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Request {
    Status,
    /// The tables whose whole name matches.
    List(Regex),
    Create(TableSchema, Vec<Bytes>),
    /// A table or region by name, at a key or where the server chooses.
    Split(Bytes, Option<Bytes>),
    Table(TableName, TableRequest),
    Namespace(NamespaceRequest),
    Rows(TableName, RowRequest),
    Placement(PlacementRequest),
}

#[derive(Debug)]
pub enum PlacementRequest {
    /// A region by name, to this server or to any other.
    Move(Bytes, Option<ServerName>),
    Balance,
    IsOn(Switch),
    Set(Switch, bool),
}

#[derive(Debug)]
pub enum TableRequest {
    Exists,
    IsEnabled,
    IsDisabled,
    Enable,
    Disable,
    Drop,
    Describe,
    Alter(Vec<Alteration>),
    Truncate { keeps_splits: bool },
    Flush,
    Compact,
    MajorCompact,
    CompactionState,
    ListRegions { server_prefix: String, columns: Vec<RegionColumn> },
}

/// An edit of a table's schema. Settings that it does not name stay.
#[derive(Debug)]
pub enum Alteration {
    /// Adds the family, or sets these of its settings.
    Family(FamilySchema),
    DeleteFamily(Bytes),
    Table(Attributes),
    UnsetAttribute(Bytes),
    UnsetConfiguration(String),
}

#[derive(Debug)]
pub enum NamespaceRequest {
    Create(Namespace),
    /// Sets each key to its value, or unsets it.
    Alter(String, Vec<(String, Option<String>)>),
    Describe(String),
    Drop(String),
    List(Regex),
    ListTables(String),
}

#[derive(Debug)]
pub enum RowRequest {
    Get(Get, CellFormat),
    GetCounter(Get),
    Scan(Scan, CellFormat),
    Count {
        scan: Scan,
        interval: NonZeroU64,
    },
    Mutate(Mutation),
    /// Applies the delete to each row that the scan finds.
    DeleteEach(Scan, Mutation),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RegionColumn {
    Server,
    Name,
    StartKey,
    EndKey,
}

impl RegionColumn {
    pub const ALL: [Self; 4] = [Self::Server, Self::Name, Self::StartKey, Self::EndKey];

    /// Its name and least width.
    pub fn heading(self) -> (&'static str, usize) {
        match self {
            Self::Server => ("SERVER_NAME", 12),
            Self::Name => ("REGION_NAME", 12),
            Self::StartKey => ("START_KEY", 10),
            Self::EndKey => ("END_KEY", 10),
        }
    }
}

impl From<Request> for Action {
    fn from(request: Request) -> Self {
        Self::Send(request.into())
    }
}

impl From<PlacementRequest> for Action {
    fn from(request: PlacementRequest) -> Self {
        Request::Placement(request).into()
    }
}

impl From<NamespaceRequest> for Action {
    fn from(request: NamespaceRequest) -> Self {
        Request::Namespace(request).into()
    }
}
