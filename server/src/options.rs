//! The options of `basalt start`. Each is a flag, a `BASALT_*` variable and a TOML key.

use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use basaltdb_node::{Address, NodeOptions};
use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use clap::builder::{PathBufValueParser, TypedValueParser};
use jiff::SignedDuration;
use sysinfo::{MemoryRefreshKind, RefreshKind, System};

const MEMORY_MIN: ByteSize = ByteSize::mib(32);
const REGION_SIZE_MIN: ByteSize = ByteSize::kib(16);
const TRANSFER_RATE_MIN: ByteSize = ByteSize::mib(1);
const REBUILD_AFTER_MIN: SignedDuration = SignedDuration::from_secs(1);
const RACK_BYTES_MAX: usize = 64;

fn parse_duration(text: &str) -> Result<SignedDuration, &'static str> {
    text.parse().map_err(|_| "give a time with its unit, such as 90s, 10m or 2h")
}

fn parse_rack(text: &str) -> Result<String, String> {
    let is_name = text.chars().all(|c| c.is_ascii_alphanumeric() || "-._/".contains(c));
    (is_name && (1..=RACK_BYTES_MAX).contains(&text.len()))
        .then(|| text.to_ascii_lowercase())
        .ok_or_else(|| format!("give 1 to {RACK_BYTES_MAX} letters, digits and signs of -._/"))
}

/// No shell has done this for a path from a configuration file.
fn expand_home(path: PathBuf) -> PathBuf {
    let below_home = path.strip_prefix("~").ok().zip(std::env::home_dir());
    below_home.map(|(rest, home)| home.join(rest)).unwrap_or(path)
}

#[derive(Clone, clap::Args)]
pub struct StartOptions {
    /// The folder that holds this node's data
    #[arg(long, env = "BASALT_DATA", value_name = "DIR", default_value = "basalt-data", value_parser = PathBufValueParser::new().map(expand_home))]
    pub data: PathBuf,
    /// The only address that the node binds
    #[arg(long, env = "BASALT_LISTEN", value_name = "IP", default_value = "127.0.0.1")]
    pub listen: IpAddr,
    /// The host that clients and peers are told to use [default: the --listen address]
    #[arg(long, env = "BASALT_ADVERTISE", value_name = "HOST")]
    pub advertise: Option<String>,
    /// The nodes that begin the cluster; give every node the same list
    #[arg(long, env = "BASALT_MASTERS", value_name = "HOST:PORT,...", value_delimiter = ',')]
    pub masters: Vec<Address>,
    /// The port for clients and peers; 0 picks a free one
    #[arg(long, env = "BASALT_PORT", default_value_t = 16000)]
    pub port: u16,
    /// The port on which HBase clients look for ZooKeeper; 0 picks a free one, "off" opens none
    #[arg(long, env = "BASALT_ZOOKEEPER_PORT", value_name = "PORT", default_value = "2181")]
    pub zookeeper_port: Door,
    /// The node's memory budget, such as 512MiB [default: a quarter of the machine's]
    #[arg(long, env = "BASALT_MEMORY", value_name = "SIZE")]
    pub memory: Option<ByteSize>,
    /// The size at which a region splits, unless its table sets MAX_FILESIZE
    #[arg(long, env = "BASALT_REGION_SIZE", value_name = "SIZE", default_value = "2GiB")]
    pub region_size: ByteSize,
    /// The rack or zone of this node; a region's replicas avoid sharing one
    #[arg(long, env = "BASALT_RACK", value_name = "NAME", value_parser = parse_rack)]
    pub rack: Option<String>,
    /// How long a node may be dead before its replicas are rebuilt on others
    #[arg(long, env = "BASALT_REBUILD_AFTER", value_name = "DURATION", default_value = "10m", value_parser = parse_duration)]
    pub rebuild_after: SignedDuration,
    /// How much this node may send in a second to move and rebuild replicas
    #[arg(long, env = "BASALT_TRANSFER_RATE", value_name = "SIZE", default_value = "128MiB")]
    pub transfer_rate: ByteSize,
    /// Listen beyond loopback, where anyone who can connect can read and change everything
    #[arg(long, env = "BASALT_INSECURE", value_parser = BoolishValueParser::new())]
    pub insecure: bool,
    /// Run this many nodes as processes on this machine, on consecutive loopback addresses
    #[arg(long, env = "BASALT_NODES", value_name = "COUNT", value_parser = clap::value_parser!(u8).range(1..=32))]
    pub nodes: Option<u8>,
    /// A TOML file with any of these options as keys
    #[arg(long, env = "BASALT_CONFIG", value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Stop when standard input closes. It is how the nodes of --nodes outlive no parent.
    #[arg(long, hide = true)]
    pub stop_with_stdin: bool,
}

/// A port that can be turned off.
#[derive(Clone, Copy)]
pub struct Door(pub Option<u16>);

impl FromStr for Door {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.eq_ignore_ascii_case("off") {
            return Ok(Self(None));
        }
        text.parse().map(|port| Self(Some(port))).map_err(|_| "give a port number, or \"off\"")
    }
}

impl StartOptions {
    /// The budget of one node.
    pub fn memory_bytes(&self) -> u64 {
        self.memory.map(|memory| memory.as_u64()).unwrap_or_else(|| {
            let system = System::new_with_specifics(
                RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram()),
            );
            let total =
                system.cgroup_limits().map_or(system.total_memory(), |limits| limits.total_memory);
            (total / 4 / u64::from(self.nodes.unwrap_or(1))).max(MEMORY_MIN.as_u64())
        })
    }

    pub fn node_options(&self) -> Result<NodeOptions> {
        let (listen, memory) = (self.listen, ByteSize::b(self.memory_bytes()));
        ensure!(
            listen.is_loopback() || self.insecure,
            "--listen {listen} would let anyone who can connect read and change all data, since Basalt has no \
             authentication or encryption; add --insecure if that network is trusted"
        );
        ensure!(
            !listen.is_unspecified() || self.advertise.is_some(),
            "--listen {listen} is not an address that others can use; name this machine with --advertise"
        );
        ensure!(memory >= MEMORY_MIN, "--memory is {memory}; give at least {MEMORY_MIN}");
        ensure!(
            self.region_size >= REGION_SIZE_MIN,
            "--region-size is {}; give at least {REGION_SIZE_MIN}",
            self.region_size
        );
        ensure!(
            self.transfer_rate >= TRANSFER_RATE_MIN,
            "--transfer-rate is {}; give at least {TRANSFER_RATE_MIN}",
            self.transfer_rate
        );
        ensure!(
            self.rebuild_after >= REBUILD_AFTER_MIN,
            "--rebuild-after is {:#}; give at least {REBUILD_AFTER_MIN:#}",
            self.rebuild_after
        );
        if let Some(host) = &self.advertise {
            let is_name = !host.is_empty()
                && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
            ensure!(
                is_name || host.parse::<IpAddr>().is_ok(),
                "--advertise takes a host name or an IP address, not {host:?}"
            );
        }
        let mut options = NodeOptions::new(memory.as_u64() as usize);
        (options.listen, options.advertise) =
            (listen, self.advertise.as_ref().map(|host| host.to_ascii_lowercase()));
        (options.port, options.zookeeper_port) = (self.port, self.zookeeper_port.0);
        options.masters.clone_from(&self.masters);
        options.region.region_bytes_max = self.region_size.as_u64();
        options.master.rack.clone_from(&self.rack);
        options.master.rebuild_after = self.rebuild_after.unsigned_abs();
        options.replication.transfer_bytes_per_second = self.transfer_rate.as_u64();
        Ok(options)
    }
}

/// Makes the keys of a TOML file the defaults of `command`'s options.
pub fn with_defaults_from(path: &Path, mut command: clap::Command) -> Result<clap::Command> {
    let read = || anyhow::Ok(std::fs::read_to_string(path)?.parse::<toml::Table>()?);
    for (key, value) in
        read().with_context(|| format!("cannot read the configuration file {}", path.display()))?
    {
        let id = key.to_ascii_lowercase().replace('-', "_");
        let keys =
            command.get_arguments().filter(|it| !it.is_hide_set() && it.get_id() != "config");
        let keys: Vec<String> = keys.map(|argument| argument.get_id().to_string()).collect();
        if !keys.contains(&id) {
            bail!(
                "{} has the unknown key {key:?}; the keys are {}",
                path.display(),
                keys.join(", ")
            );
        }
        let text =
            |value: &toml::Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let values: Vec<String> = value
            .as_array()
            .map_or_else(|| vec![text(&value)], |list| list.iter().map(text).collect());
        ensure!(
            values.len() == 1 || id == "masters",
            "{key} in {} takes one value",
            path.display()
        );
        command = command.mut_arg(id, |argument| argument.default_values(values));
    }
    Ok(command)
}
