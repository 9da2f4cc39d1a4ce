//! Calls about where regions are served.

use prost::Message;

use super::{Region, ServerName};

#[derive(Clone, PartialEq, Message)]
pub struct MoveRegion {
    #[prost(message, required, tag = "1")]
    pub region: Region,
    #[prost(message, optional, tag = "2")]
    pub to: Option<ServerName>,
}

#[derive(Clone, PartialEq, Message)]
pub struct BalanceRequest {
    #[prost(bool, required, tag = "2")]
    pub is_dry_run: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct BalanceResponse {
    #[prost(bool, required, tag = "1")]
    pub has_run: bool,
    #[prost(uint32, required, tag = "2")]
    pub planned_count: u32,
    #[prost(uint32, required, tag = "3")]
    pub started_count: u32,
}

#[derive(Clone, PartialEq, Message)]
pub struct DrainServers {
    #[prost(message, repeated, tag = "1")]
    pub servers: Vec<ServerName>,
    #[prost(bool, required, tag = "2")]
    pub offloads: bool,
}

#[derive(Clone, PartialEq, Message)]
pub struct RestoreServer {
    #[prost(message, required, tag = "1")]
    pub server: ServerName,
    #[prost(message, repeated, tag = "2")]
    pub regions: Vec<Region>,
}
