//! Turns a failing seed into a short fault plan that fails in the same way.
//!
//! Any edit of a plan makes another run from that point on, in which the bug may hide by mere
//! chance. So a shorter plan gets several tries: as it is, with its faults a few milliseconds
//! later, which keeps the seed's thresholds and clients, and under other seeds.

use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, io};

use basaltdb_checks::FaultPlan;

use super::meter::{Meter, roughly};
use super::options::{Options, replay_command};
use super::seed::{Job, verdict};
use super::{about, children};
use crate::failure::Failure;
use crate::scenario::Scenario;

const TRIES_PER_PLAN: u64 = 12;
/// How many fresh seeds the result is tried under, to tell how good a regression test it is.
const TRIAL_SEED_COUNT: u64 = 20;
/// Far above any nudge, so that every accepted plan is smaller and the search ends.
const CUT_MIN: Duration = Duration::from_millis(500);

struct Search<'a> {
    best: Job,
    failure: Failure,
    width: usize,
    path: &'a Path,
    deadline: Instant,
    run_count: u64,
    meter: Meter,
}

/// Returns whether the seed passed, in which case there is nothing to shrink.
pub fn run(job: Job, path: &Path, options: &Options) -> io::Result<bool> {
    let deadline = Instant::now() + Duration::from_secs(options.shrink_seconds.into());
    let (seed, outcome) = (job.seed, children::run(&job)?);
    let verdict = verdict(seed, &outcome);
    let Err(failure) = outcome else {
        println!("there is nothing to shrink\n{verdict}");
        return Ok(true);
    };
    let (before, width, meter) = (size(&job.scenario.plan), options.jobs(), Meter::new());
    let mut search = Search { best: job, failure, width, path, deadline, run_count: 0, meter };
    search.save()?;
    while search.improve()? {
        search.save()?;
    }
    let ending = if Instant::now() < deadline { "" } else { ", when time ran out" };
    let (provoked, tried) = search.try_fresh_seeds()?;
    search.meter.hide();

    let Search { best: Job { seed, scenario }, failure, run_count, .. } = &search;
    println!("shrunk from {before} to {} in {run_count} runs{ending}:", size(&scenario.plan));
    println!("{}{}", scenario.plan, failure.headline());
    if tried > 0 {
        println!("the plan fails in this way under {provoked} of the seeds 0..{tried}");
    }
    println!("replay with: {}\n{verdict}", replay_command(*seed, Some(path)));
    Ok(false)
}

fn size(plan: &FaultPlan) -> String {
    let steps = if plan.steps.len() == 1 { "step" } else { "steps" };
    format!("{} {steps} in {:.1} s", plan.steps.len(), plan.duration.as_secs_f64())
}

impl Search<'_> {
    /// After each gain, so that an interrupted search leaves its best.
    fn save(&self) -> io::Result<()> {
        let bug = format!("Under seed {}: {}", self.best.seed, self.failure.headline());
        let scenario = Scenario { bug, ..self.best.scenario.clone() };
        fs::write(self.path, scenario.to_text()).map_err(about(self.path))
    }

    /// Returns whether it found a smaller plan that fails.
    fn improve(&mut self) -> io::Result<bool> {
        let (base, deadline) = (self.best.clone(), self.deadline);
        let (plans, base) = (smaller_plans(&base.scenario.plan), &base);
        let tries = (0..TRIES_PER_PLAN)
            .flat_map(|attempt| plans.iter().map(move |plan| vary(base, plan, attempt)))
            .take_while(|_| Instant::now() < deadline);
        // The earliest try wins, so the result does not depend on which process ends first.
        let mut found: Option<(usize, Job, Failure)> = None;
        let work = |(_, job): &(usize, Job)| children::run(job);
        children::side_by_side(self.width, tries.enumerate(), work, |(index, job), outcome| {
            self.run_count += 1;
            let left = roughly(deadline.saturating_duration_since(Instant::now()).as_secs_f64());
            let (size, runs) = (size(&base.scenario.plan), self.run_count);
            self.meter.show(&format!("down to {size} after {runs} runs, at most {left} left"));
            if let Err(failure) = outcome
                && failure.kind == self.failure.kind
                && found.as_ref().is_none_or(|(earliest, ..)| index < *earliest)
            {
                found = Some((index, job, failure));
            }
            Ok(if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        let Some((_, job, failure)) = found else { return Ok(false) };
        (self.best, self.failure) = (job, failure);
        Ok(true)
    }

    /// Returns how many seeds provoked the failure, and how many there was time to try.
    fn try_fresh_seeds(&self) -> io::Result<(u64, u64)> {
        let (mut provoked, mut tried, deadline) = (0, 0, self.deadline);
        let seeds = (0..TRIAL_SEED_COUNT).take_while(|_| Instant::now() < deadline);
        let work = |&seed: &u64| children::run(&Job { seed, ..self.best.clone() });
        children::side_by_side(self.width, seeds, work, |_, outcome| {
            tried += 1;
            provoked += u64::from(outcome.is_err_and(|it| it.kind == self.failure.kind));
            Ok(ControlFlow::Continue(()))
        })?;
        Ok((provoked, tried))
    }
}

fn vary(base: &Job, plan: &FaultPlan, attempt: u64) -> Job {
    let mut job = base.clone();
    job.scenario.plan = plan.clone();
    if attempt % 3 == 2 {
        job.seed = job.seed.wrapping_add(attempt);
    } else {
        let (plan, nudge) = (&mut job.scenario.plan, Duration::from_millis(attempt));
        plan.steps.iter_mut().for_each(|step| step.at += nudge);
        plan.duration += nudge;
    }
    job
}

/// The whole of a list, then its halves, its quarters and so on.
fn parts(count: usize) -> impl Iterator<Item = Range<usize>> {
    let halves = |&length: &usize| (length > 1).then(|| length.div_ceil(2));
    std::iter::successors((count > 0).then_some(count), halves).flat_map(move |length| {
        (0..count).step_by(length).rev().map(move |start| start..count.min(start + length))
    })
}

/// Boldest first. Among equals late edits come first, since they leave most of the run as it was.
fn smaller_plans(plan: &FaultPlan) -> Vec<FaultPlan> {
    let edited = |edit: &dyn Fn(&mut FaultPlan)| {
        let mut plan = plan.clone();
        edit(&mut plan);
        plan
    };
    let mut plans = Vec::from_iter(plan.outcast.as_ref().map(|_| edited(&|it| it.outcast = None)));
    for end in [1, 2, 3].map(|quarters| plan.duration * quarters / 4) {
        if end >= 2 * CUT_MIN && plan.duration - end >= CUT_MIN {
            plans.push(edited(&|plan| {
                plan.steps.retain(|step| step.at <= end);
                plan.duration = end;
            }));
        }
    }
    let step_count = plan.steps.len();
    for dropped in parts(step_count) {
        plans.push(edited(&|plan| drop(plan.steps.drain(dropped.clone()))));
    }
    for dropped in parts(plan.buggify.len()) {
        plans.push(edited(&|plan| drop(plan.buggify.drain(dropped.clone()))));
    }
    // Halve the wait before a step, or before the end.
    for index in (0..=step_count).rev() {
        let from = plan.steps[..index].last().map_or(Duration::ZERO, |step| step.at);
        let to = plan.steps.get(index).map_or(plan.duration, |step| step.at);
        let cut = to.saturating_sub(from) / 2;
        if cut >= CUT_MIN {
            plans.push(edited(&|plan| {
                plan.steps[index..].iter_mut().for_each(|step| step.at -= cut);
                plan.duration -= cut;
            }));
        }
    }
    plans
}
