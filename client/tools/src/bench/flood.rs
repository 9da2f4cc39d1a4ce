//! An open loop: batches are sent at a set rate, whatever becomes of earlier ones. Other jobs slow
//! down with the server, and so can never overload it.

use std::time::{Duration, Instant};

use anyhow::Result;
use basaltdb_client::{ClientOptions, Error, Operation, Table};
use rand::RngExt;
use rand::rngs::SmallRng;
use serde::Serialize;
use tokio::task::JoinSet;

use super::Options;
use super::dataset::{Dataset, Shape};
use super::report::{Latencies, Tally};

/// Bounds the generator's own memory. A batch that would pass it is not sent, nor counted as offered.
const WAITING_BYTES_MAX: u64 = 1 << 30;

/// In rows. Those that were still waiting at the end are neither served nor failed.
#[derive(Default, Serialize)]
pub struct Demand {
    pub offered: u64,
    /// Refused as busy, or not answered in time.
    pub failed: u64,
}

/// Each batch gets one attempt, so that the rate is the one asked for.
pub fn without_retries() -> ClientOptions {
    let never = Duration::MAX;
    ClientOptions { backoff_min: never, backoff_max: never, ..ClientOptions::default() }
}

pub async fn run(options: &Options, tables: Vec<Table>, shape: Shape) -> Result<Tally> {
    let (dataset, rows) = (Dataset::new(shape), options.batch_rows(shape));
    let waiting_max = (WAITING_BYTES_MAX / (2 * rows * shape.row_bytes())).max(1) as usize;
    let (mut demand, mut served, mut latencies) = (Demand::default(), 0, Latencies::new("batch"));
    let (mut waiting, mut random) = (JoinSet::new(), rand::make_rng::<SmallRng>());
    let (started, mut tables) = (Instant::now(), tables.into_iter().cycle());
    for batch in 0_u64.. {
        let due = Duration::from_secs_f64((batch * rows) as f64 / options.rate as f64);
        if due.min(options.duration) > started.elapsed() {
            tokio::time::sleep_until((started + due.min(options.duration)).into()).await;
        }
        tokio::task::yield_now().await;
        while let Some(answered) = waiting.try_join_next() {
            let (outcomes, latency): (Vec<Result<_, Error>>, _) = answered?;
            if outcomes.iter().all(Result::is_ok) {
                latencies.record(latency);
            }
            for outcome in outcomes {
                match outcome {
                    Ok(_) => served += 1,
                    Err(refusal @ Error::Refused(_)) => return Err(refusal.into()),
                    Err(_) => demand.failed += 1,
                }
            }
        }
        if started.elapsed() >= options.duration {
            break;
        }
        if waiting.len() < waiting_max {
            let put = |_| dataset.put(random.random_range(0..shape.rows), 0..shape.fields);
            let puts: Vec<_> = (0..rows).map(put).map(|it| Operation::Write(it.into())).collect();
            let (table, sent) = (tables.next().expect("there is a client"), Instant::now());
            waiting.spawn(async move { (table.batch(puts).await, sent.elapsed()) });
            demand.offered += rows;
        }
    }
    let (seconds, latencies) =
        (started.elapsed().as_secs_f64(), Latencies::summarize(&[&latencies]));
    Ok(Tally { operations: served, seconds, latencies, demand: Some(demand) })
}
