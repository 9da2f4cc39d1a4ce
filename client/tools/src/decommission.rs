//! `basalt decommission`: takes a node out of its cluster for good.
//!
//! The cluster does the work. This only gives the order and watches, so it may stop at any time.

use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use basaltdb_client::{Address, Admin};
use basaltdb_model::health::{Duty, Health, NodeCondition, NodeHealth};

use crate::cluster::Cluster;

const POLL_INTERVAL: Duration = Duration::from_millis(500);

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    cluster: Cluster,
    /// The node, as `basalt status` lists it. It may be dead
    #[arg(value_name = "HOST:PORT")]
    node: Address,
    /// Have a node that has yet to leave serve again
    #[arg(long)]
    cancel: bool,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(decommission(options)).map(|()| ExitCode::SUCCESS)
}

/// Success means that the node has gone, so a closed pipe does not end the wait.
fn say(line: &str) {
    drop(writeln!(io::stdout(), "{line}"));
}

fn is_member(node: &NodeHealth) -> bool {
    use NodeCondition::{Gone, Replaced, Retired};
    !matches!(node.condition, Replaced | Retired | Gone)
}

async fn decommission(Options { cluster, node: address, cancel }: Options) -> Result<()> {
    let admin = cluster.connect().await?.admin();
    if cancel {
        let restored = admin.set_duty(&address, Duty::Serving).await;
        restored.with_context(|| format!("cannot keep {address}"))?;
        say(&format!("{address} serves again"));
        return Ok(());
    }
    // Several nodes may have held the address, one after the other.
    let holders = admin.health().await?.nodes.into_iter().filter(|node| node.address == address);
    let Some(node) = holders.max_by_key(is_member) else {
        bail!("no node of the cluster is at {address}; `basalt status` lists them");
    };
    if is_member(&node) && node.duty != Duty::Leaving {
        let ordered = admin.set_duty(&address, Duty::Leaving).await;
        ordered.with_context(|| format!("cannot decommission {address}"))?;
    }
    if node.condition != NodeCondition::Gone {
        say(&format!("{address} is leaving; that goes on if you interrupt this, until --cancel"));
        watch(&admin, &node.id).await?;
    }
    say(&format!("{address} has left; delete its data folder, and take it off any --masters"));
    Ok(())
}

async fn watch(admin: &Admin, id: &str) -> Result<()> {
    let mut last_line = String::new();
    loop {
        let health = admin.health().await.context("lost sight of the cluster; run this again")?;
        let node = health.nodes.iter().find(|node| node.id == id).context("the node is unknown")?;
        if node.condition == NodeCondition::Gone {
            return Ok(());
        }
        // A report without a master may be from before the order.
        if is_member(node) && node.duty != Duty::Leaving && health.has_master() {
            bail!("the decommissioning of {} has been cancelled", node.address);
        }
        let line = progress(&health, node);
        if line != last_line {
            say(&line);
            last_line = line;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn progress(health: &Health, node: &NodeHealth) -> String {
    let vote = if node.role.is_some() { ", and its vote for the master" } else { "" };
    let problem = health.findings.iter().find(|finding| finding.kind.is_problem());
    let problem = problem.map(|it| format!(" (meanwhile: {})", it.summary)).unwrap_or_default();
    format!("  replicas left: {}{vote}{problem}", node.assigned_count)
}
