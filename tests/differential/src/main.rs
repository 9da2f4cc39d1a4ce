//! Sends seeded operations to Basalt and to real HBase, and compares both with the reference model.
//! See `docs/differential.md`.

#![allow(clippy::disallowed_methods)]

mod case;
mod goldens;
mod hbase;
mod run;
mod server;
mod shrink;
mod stamps;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use basaltdb_client::{Address, Client, ClientOptions};
use clap::Parser;
use futures::StreamExt;

use crate::case::Case;
use crate::run::{Difference, Marked, Tally};
use crate::server::Server;

/// The share of operations that may meet a rule of guarantee 4, whatever other rules they meet.
const GUARANTEE_4_SHARE_MAX: f64 = 0.05;
/// In fewer operations, the share says little.
const SHARE_OPERATIONS_MIN: u64 = 100_000;

/// Compares servers with the reference model. They must run on this machine, to share its clock.
#[derive(Parser)]
struct Arguments {
    /// The RPC address of each Basalt node or HBase master to test, as HOST:PORT
    #[arg(required = true)]
    servers: Vec<Address>,
    /// One table for each of these seeds: N, or A..B without B
    #[arg(long, value_parser = parse_seeds, default_value = "0..20")]
    seeds: Range<u64>,
    /// Operations on each table
    #[arg(long, default_value_t = 2000)]
    operations: usize,
    /// Tables at work at a time
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u16).range(1..))]
    tables: u16,
    /// Failures to shrink, on each server. The rest only get their seeds printed
    #[arg(long, default_value_t = 3)]
    shrink: usize,
    /// Prints with each failure the earlier steps that touched its rows
    #[arg(long)]
    history: bool,
    /// Runs the golden cases, and no seeds
    #[arg(long)]
    goldens: bool,
}

fn parse_seeds(text: &str) -> Result<Range<u64>> {
    let seeds = match text.split_once("..") {
        Some((start, end)) => start.parse()?..end.parse()?,
        None => text.parse().map(|seed: u64| seed..seed.saturating_add(1))?,
    };
    Some(seeds).filter(|seeds| !seeds.is_empty()).context("the range holds no seed")
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<ExitCode> {
    let arguments = Arguments::parse();
    let mut is_ok = true;
    for address in &arguments.servers {
        // A busy machine must not look like a lost reply, whose retry HBase would apply again.
        let patience = Duration::from_secs(180);
        let (operation_timeout, attempt_timeout) = (patience, patience);
        let options = ClientOptions { operation_timeout, attempt_timeout, ..Default::default() };
        let client = Client::connect([address.clone()], options).await;
        let server = Server::new(client.with_context(|| format!("cannot reach {address}"))?);
        is_ok &= match arguments.goldens {
            true => check_goldens(&server).await,
            false => test(&server, &arguments).await?,
        };
    }
    Ok(if is_ok { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn check_goldens(server: &Server) -> bool {
    let (name, goldens) = (server.name(), goldens::all());
    let results = futures::future::join_all(goldens.iter().map(|it| it.check(server))).await;
    let (mut passed_count, mut withheld_count) = (0, 0);
    for (golden, result) in goldens.iter().zip(results) {
        match golden.check_model().and(result) {
            Ok(true) => passed_count += 1,
            Ok(false) => withheld_count += 1,
            Err(error) => println!("{name}: {}: FAILED, {error:#}", golden.name),
        }
    }
    println!(
        "{name}: of {} goldens, {passed_count} passed and {withheld_count} were not sent",
        goldens.len()
    );
    passed_count + withheld_count == goldens.len()
}

async fn test(server: &Server, arguments: &Arguments) -> Result<bool> {
    let Arguments { seeds, operations, tables, .. } = arguments;
    let runs = futures::stream::iter(seeds.clone()).map(|seed| async move {
        (seed, run::run(server, &Case::from_seed(seed, *operations)).await)
    });
    let mut runs = runs.buffer_unordered(usize::from(*tables));
    let (mut total, mut failures) = (Tally::default(), Vec::<(u64, Difference)>::new());
    while let Some((seed, result)) = runs.next().await {
        let (tally, difference) = result.with_context(|| format!("seed {seed}"))?;
        total.add(&tally);
        if let Some(difference) = difference {
            let operation = &Case::from_seed(seed, difference.step).operations[difference.step - 1];
            let (name, step) = (server.name(), difference.step);
            println!("{name}: seed {seed} FAILED at step {step}\n  {operation}\n{difference}");
            if arguments.history {
                println!("{}", shrink::history(&Case::from_seed(seed, step)));
            }
            failures.push((seed, difference));
        }
    }
    let is_ok = report(server, seeds, &total, failures.len());
    for (seed, difference) in failures.into_iter().take(arguments.shrink) {
        let case = Case::from_seed(seed, difference.step);
        let (case, difference) = shrink::shrink(server, case, difference).await?;
        println!("{}: seed {seed}, shrunk\n{case}{difference}", server.name());
    }
    Ok(is_ok)
}

fn report(server: &Server, seeds: &Range<u64>, total: &Tally, failure_count: usize) -> bool {
    let Tally { operation_count, refused_split_count, marks, guarantee_4, defects, all } = total;
    let name = server.name();
    println!("{name}: seeds {seeds:?}, {operation_count} operations, {failure_count} seeds failed");
    if !server.is_hbase() {
        return failure_count == 0;
    }
    let share = |count: u64| count as f64 / (*operation_count).max(1) as f64;
    let line = |title: &str, Marked { count, sent_count, differed_count }| {
        let percent = 100.0 * share(count);
        println!("  {title:<26}{count:>8}{percent:>7.2}%{sent_count:>8}{differed_count:>10}");
    };
    println!("  {:<26}{:>8}{:>8}{:>8}{:>10}", "rule", "marked", "share", "sent", "differed");
    for (mark, marked) in marks {
        line(&format!("{mark:?}"), *marked);
    }
    line("guarantee 4", *guarantee_4);
    line("HBase's defects", *defects);
    line("all rules", *all);
    println!("  {refused_split_count} splits were refused");
    let is_excessive = *operation_count >= SHARE_OPERATIONS_MIN
        && share(guarantee_4.count) >= GUARANTEE_4_SHARE_MAX;
    if is_excessive {
        println!("{name}: FAILED, too many operations are cases of guarantee 4");
    }
    failure_count == 0 && !is_excessive
}
