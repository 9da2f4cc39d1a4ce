//! `basalt start --nodes N`: a cluster of real processes on this machine.
//!
//! The nodes take consecutive loopback addresses and the same ports. Once they are ready, one may
//! die and the rest go on, so a user can watch a failover.

use std::ffi::OsString;
use std::net::{IpAddr, Ipv4Addr, TcpListener};
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;
use futures::future::try_join_all;
use futures::stream::FuturesUnordered;
use tokio::io::{AsyncBufReadExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};

use crate::options::StartOptions;
use crate::start::{FAREWELL, announce, lock_folder};

const MASTERS_MAX: usize = 3;

struct Process {
    name: String,
    arguments: Vec<OsString>,
    child: Child,
    /// Closing it stops the node, as does our own death.
    stdin: Option<ChildStdin>,
    stdout: Lines<BufReader<ChildStdout>>,
}

pub async fn run(options: &StartOptions, count: u8, stop: impl Future<Output = ()>) -> Result<()> {
    options.node_options()?;
    ensure!(
        options.masters.is_empty() && options.advertise.is_none(),
        "--nodes chooses --masters and --advertise itself; leave them out"
    );
    let addresses = addresses(options.listen, count)?;
    let names: Vec<String> = (1..=count).map(|number| format!("node-{number}")).collect();
    let _lock = lock_folder(&options.data)?;
    for entry in std::fs::read_dir(&options.data)? {
        let name = entry?.file_name();
        ensure!(
            names.iter().any(|ours| name == **ours),
            "{} holds {name:?}, so it is not the folder of a {count}-node cluster; give --data an empty or new folder",
            options.data.display()
        );
    }
    let port = if options.port == 0 {
        TcpListener::bind((addresses[0], 0))?.local_addr()?.port()
    } else {
        options.port
    };
    let endpoints: Vec<String> =
        addresses.iter().map(|address| format!("{address}:{port}")).collect();
    let masters = endpoints[..endpoints.len().min(MASTERS_MAX)].join(",");
    let spawn = |(name, address)| Process::spawn(options, name, address, port, &masters);
    let mut processes = names.into_iter().zip(addresses).map(spawn).collect::<Result<Vec<_>>>()?;

    let result = tokio::select! {
        biased;
        () = stop => Ok(()),
        failure = supervise(&mut processes, &endpoints) => failure,
    };
    processes.iter_mut().for_each(|process| process.stdin = None);
    try_join_all(processes.iter_mut().map(|process| process.child.wait())).await?;
    result
}

fn addresses(first: IpAddr, count: u8) -> Result<Vec<Ipv4Addr>> {
    let nth = |offset: u8| match first {
        IpAddr::V4(first) => Some(Ipv4Addr::from_bits(first.to_bits().checked_add(offset.into())?))
            .filter(Ipv4Addr::is_loopback),
        IpAddr::V6(_) => None,
    };
    (0..count)
        .map(nth)
        .collect::<Option<_>>()
        .context("--nodes needs --listen to be a 127.x.y.z address")
}

/// Ends only with an error: a node did not start, or all have died.
async fn supervise(processes: &mut [Process], endpoints: &[String]) -> Result<()> {
    try_join_all(processes.iter_mut().map(Process::wait_until_ready))
        .await?
        .iter()
        .flatten()
        .for_each(|line| announce(line));
    announce(&format!("ready: try `basalt shell --connect {}`", endpoints.join(",")));
    let mut exits: FuturesUnordered<_> =
        processes.iter_mut().map(async |process| (process.child.wait().await, process)).collect();
    while let Some((status, Process { name, arguments, stdout, .. })) = exits.next().await {
        if let Some(line) = stdout.next_line().await?.filter(|line| line.starts_with(FAREWELL)) {
            announce(&format!("{name}  {line}"));
            announce(&format!("{name}  delete it before you start this cluster again"));
            continue;
        }
        let words: Vec<_> = arguments.iter().map(|it| it.to_string_lossy()).collect();
        let words = shlex::try_join(words.iter().map(AsRef::as_ref))?;
        tracing::warn!("{name} has stopped ({}); to bring it back, run: basalt {words}", status?);
    }
    bail!("every node has stopped")
}

impl Process {
    fn spawn(
        options: &StartOptions,
        name: String,
        address: Ipv4Addr,
        port: u16,
        masters: &str,
    ) -> Result<Self> {
        let mut arguments =
            vec!["start".into(), "--data".into(), options.data.join(&name).into_os_string()];
        let flags = [
            format!("--listen={address}"),
            format!("--port={port}"),
            format!(
                "--zookeeper-port={}",
                options.zookeeper_port.0.map_or("off".into(), |port| port.to_string())
            ),
            format!("--masters={masters}"),
            format!("--memory={}", options.memory_bytes()),
            format!("--region-size={}", options.region_size.as_u64()),
            format!("--rebuild-after={:#}", options.rebuild_after),
            format!("--transfer-rate={}", options.transfer_rate.as_u64()),
        ];
        let rack = options.rack.as_ref().map(|rack| format!("--rack={rack}"));
        arguments.extend(flags.into_iter().chain(rack).map(OsString::from));
        let mut command = Command::new(std::env::current_exe()?);
        command
            .args(&arguments)
            .arg("--stop-with-stdin")
            .env_remove("BASALT_NODES")
            .env_remove("BASALT_CONFIG");
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .context("cannot start a node")?;
        let stdout = BufReader::new(child.stdout.take().expect("it was piped")).lines();
        Ok(Self { name, arguments, stdin: child.stdin.take(), stdout, child })
    }

    /// Returns what the node printed about itself.
    async fn wait_until_ready(&mut self) -> Result<Vec<String>> {
        let mut printed =
            vec![format!("{}  pid        {}", self.name, self.child.id().unwrap_or_default())];
        while let Some(line) = self.stdout.next_line().await? {
            if line.starts_with("ready") {
                return Ok(printed);
            }
            printed.push(format!("{}  {line}", self.name));
        }
        bail!("{} did not start; its reason is above", self.name)
    }
}
