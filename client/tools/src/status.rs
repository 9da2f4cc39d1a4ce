//! `basalt status`: what is unhealthy, and what is being done about it.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use basaltdb_model::health::{Finding, Health, NodeCondition, NodeHealth};
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::pipe;

/// Apart from 1, which is for not finding out, and 2, which is for a wrong command line.
pub(crate) const UNHEALTHY_STATUS: u8 = 3;
const SHOWN_REGIONS_MAX: usize = 3;

#[derive(Debug, clap::Args)]
pub struct Options {
    #[command(flatten)]
    cluster: Cluster,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub fn run(options: Options) -> Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    pipe::forgive_closed(runtime.block_on(async {
        let health = options.cluster.connect().await?.admin().health().await?;
        let output = &mut io::stdout().lock();
        match options.json {
            true => writeln!(output, "{:#}", to_json(&health))?,
            false => print(&health, output)?,
        }
        Ok(if health.is_healthy() { ExitCode::SUCCESS } else { UNHEALTHY_STATUS.into() })
    }))
}

fn to_json(health: &Health) -> Value {
    let node = |node: &NodeHealth| {
        let mut object = json!(node);
        object["address"] = node.address.to_string().into();
        object
    };
    let finding = |finding: &Finding| {
        let mut object = json!(finding);
        object["is_problem"] = finding.kind.is_problem().into();
        object
    };
    let mut object = json!(health);
    object["is_healthy"] = health.is_healthy().into();
    object["seen_from"] = health.seen_from.to_string().into();
    object["nodes"] = health.nodes.iter().map(node).collect();
    object["findings"] = health.findings.iter().map(finding).collect();
    object
}

fn print(health: &Health, output: &mut impl Write) -> io::Result<()> {
    let Health { cluster_id, seen_from, nodes, table_count, region_count, findings, .. } = health;
    writeln!(output, "{}", if health.is_healthy() { "healthy" } else { "UNHEALTHY" })?;
    writeln!(output, "cluster {cluster_id}, seen from {seen_from}")?;
    write!(output, "tables: {table_count}, regions: {region_count}, ")?;
    let balancer = if health.is_balancer_on { "on" } else { "off" };
    writeln!(output, "moving: {}, balancer: {balancer}\n", health.moving_count)?;

    let header =
        ["NODE", "ADDRESS", "RACK", "STATE", "DUTY", "ROLE", "REPLICAS", "LEADERS", "RELEASE"];
    let nodes = nodes.iter().filter(|node| node.condition != NodeCondition::Gone);
    let rows: Vec<_> = [header.map(String::from)].into_iter().chain(nodes.map(cells)).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0) + 2;
    let widths: Vec<_> = (0..header.len()).map(width).collect();
    for row in &rows {
        let line: String =
            row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        writeln!(output, "{}", line.trim_end())?;
    }

    for Finding { kind, summary, action, regions } in findings {
        let label = if kind.is_problem() { "problem" } else { "note" };
        writeln!(output, "\n{label}: {summary}\n  -> {action}")?;
        if !regions.is_empty() {
            let shown = regions[..regions.len().min(SHOWN_REGIONS_MAX)].join(" ");
            let more = if regions.len() > SHOWN_REGIONS_MAX { " ..." } else { "" };
            writeln!(output, "  regions: {shown}{more}")?;
        }
    }
    Ok(())
}

fn cells(node: &NodeHealth) -> [String; 9] {
    let text = |value: Value| match value {
        Value::Null => "-".into(),
        Value::String(text) => text,
        other => other.to_string(),
    };
    [
        json!(node.id),
        json!(node.address.to_string()),
        json!(node.rack),
        json!(node.condition),
        json!(node.duty),
        json!(node.role),
        json!(node.replica_count),
        json!(node.leader_count),
        json!(node.release),
    ]
    .map(text)
}
