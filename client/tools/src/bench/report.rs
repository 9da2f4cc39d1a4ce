//! Latency histograms, and what is printed about a job.

use std::fmt;
use std::time::Duration;

use hdrhistogram::Histogram;
use serde::Serialize;

use super::Job;
use super::flood::Demand;
use super::keys::Distribution;

const LATENCY_US_MAX: u64 = 3600 * 1_000_000;

/// The latencies of one kind of request, in microseconds, to three digits.
pub struct Latencies {
    request: &'static str,
    histogram: Histogram<u64>,
}

impl Latencies {
    pub fn new(request: &'static str) -> Self {
        let histogram = Histogram::new_with_max(LATENCY_US_MAX, 3).expect("the bounds are valid");
        Self { request, histogram }
    }

    pub fn record(&mut self, latency: Duration) {
        self.histogram.saturating_record(latency.as_micros() as u64);
    }

    /// One summary for each kind of request that was made, and one of them all if there are more.
    pub fn summarize(kinds: &[&Self]) -> Vec<Percentiles> {
        let mut used: Vec<_> =
            kinds.iter().copied().filter(|kind| !kind.histogram.is_empty()).collect();
        let mut all = Self::new("all");
        used.iter().for_each(|kind| all.histogram += &kind.histogram);
        if used.len() > 1 {
            used.insert(0, &all);
        }
        let percentiles = |Self { request, histogram }: &Self| Percentiles {
            request,
            count: histogram.len(),
            p50_us: histogram.value_at_quantile(0.5),
            p90_us: histogram.value_at_quantile(0.9),
            p99_us: histogram.value_at_quantile(0.99),
            p999_us: histogram.value_at_quantile(0.999),
            max_us: histogram.max(),
        };
        used.into_iter().map(percentiles).collect()
    }
}

#[derive(Serialize)]
pub struct Percentiles {
    request: &'static str,
    count: u64,
    p50_us: u64,
    p90_us: u64,
    p99_us: u64,
    p999_us: u64,
    max_us: u64,
}

/// What a job did.
#[derive(Serialize)]
pub struct Tally {
    /// Rows for a load, a flood or a verify, otherwise requests.
    pub operations: u64,
    pub seconds: f64,
    /// The first covers all requests.
    pub latencies: Vec<Percentiles>,
    /// Of a flood.
    #[serde(flatten)]
    pub demand: Option<Demand>,
}

#[derive(Serialize)]
pub struct Report {
    job: Job,
    clients: u32,
    distribution: Option<Distribution>,
    per_second: f64,
    #[serde(flatten)]
    tally: Tally,
}

impl Report {
    pub fn new(job: Job, clients: u32, distribution: Option<Distribution>, tally: Tally) -> Self {
        let per_second = tally.operations as f64 / tally.seconds;
        Self { job, clients, distribution, per_second, tally }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { job, clients, per_second, tally: Tally { operations, seconds, .. }, .. } = self;
        let (unit, keys) = match self.distribution {
            Some(distribution) => ("operations", format!(", {distribution:?} keys").to_lowercase()),
            None => ("rows", String::new()),
        };
        let job = format!("{job:?}").to_lowercase();
        write!(formatter, "{job}: {per_second:.0} {unit}/s ")?;
        write!(formatter, "({operations} in {seconds:.2} s, {clients} clients{keys})")?;
        if let Some(Demand { offered, failed }) = self.tally.demand {
            write!(
                formatter,
                "\n  {:.0} rows/s were offered, and {failed} rows failed",
                offered as f64 / seconds
            )?;
        }
        for latency in &self.tally.latencies {
            write!(formatter, "\n  {:<6}", latency.request)?;
            let Percentiles { p50_us, p90_us, p99_us, p999_us, max_us, .. } = *latency;
            let names = ["p50", "p90", "p99", "p99.9", "max"];
            for (name, us) in names.into_iter().zip([p50_us, p90_us, p99_us, p999_us, max_us]) {
                write!(formatter, "  {name} {:.3}", us as f64 / 1000.0)?;
            }
            write!(formatter, " ms")?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mixed_job_reports_all_requests_and_each_kind() {
        let [mut gets, mut puts, unused] = ["get", "put", "scan"].map(Latencies::new);
        (1..=1000).for_each(|us| gets.record(Duration::from_micros(us)));
        (1001..=2000).for_each(|us| puts.record(Duration::from_micros(us)));
        let latencies = Latencies::summarize(&[&gets, &puts, &unused]);
        let tally = Tally { operations: 2000, seconds: 0.5, latencies, demand: None };
        let report = Report::new(Job::A, 4, Some(Distribution::Zipfian), tally);
        assert_eq!(
            report.to_string(),
            "a: 4000 operations/s (2000 in 0.50 s, 4 clients, zipfian keys)
  all     p50 1.000  p90 1.800  p99 1.980  p99.9 1.998  max 2.000 ms
  get     p50 0.500  p90 0.900  p99 0.990  p99.9 0.999  max 1.000 ms
  put     p50 1.500  p90 1.900  p99 1.990  p99.9 1.999  max 2.000 ms"
        );
        let json = serde_json::to_value(&report).unwrap();
        assert_eq!((&json["job"], &json["operations"]), (&"a".into(), &2000.into()));
        assert_eq!(json["latencies"][0]["p99_us"], 1980);
    }
}
