//! A best-first search for an order of the steps, which remembers the positions it has tried.
//!
//! These rules keep it nearly linear, and none of them loses a solution:
//! - A step that changes nothing is taken as soon as it fits.
//! - An id never returns once overwritten, so it stays while a step still expects it.
//! - A position is no better than the same one reached with fewer spare writes used.
//! - Spare increments happen only just before a step that needs them.
//! - A spare put of unseen values happens only when a condition might notice it.
//! - Of open steps with one effect, the most urgent goes first.
//!
//! A first, hasty pass also takes each put of unseen values at the first place where it leaves no
//! trace. That can lose an order, if a condition noticed the put, but never invents one.

use std::collections::{BTreeMap, HashMap};

use super::problem::{Effect, Problem, Step, UNSEEN};
use crate::history::row::{ABSENT, COLUMNS, COUNTER, LANE_COUNT};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Legal {
        steps: u64,
    },
    Illegal,
    /// The budget ran out.
    Unknown,
}

type State = [u64; COLUMNS.len()];

#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Position {
    state: State,
    /// The steps that may come next, most urgent first.
    open: Vec<usize>,
    /// Steps from here on must wait for an open one. All earlier ones are open or taken.
    waiting_from: usize,
}

#[derive(Clone)]
struct Path {
    position: Position,
    /// How many spares it has used: of each lane, then of each of [`Problem::spares`].
    used: Vec<u32>,
    /// How many times it has branched to a step.
    progress: i64,
}

/// A spare that papers over a wrong turn may be missed much later, and going back that far is
/// costly. So a path that uses one waits while the others from this far back are tried.
const SPARE_PENALTY: i64 = 8;

/// The paths still to follow, by promise. Among equals the newest comes first.
#[derive(Default)]
struct Frontier {
    paths: BTreeMap<(i64, u64), Path>,
    pushed: u64,
}

impl Frontier {
    fn push(&mut self, path: Path) {
        let promise = path.progress - SPARE_PENALTY * i64::from(path.used.iter().sum::<u32>());
        self.pushed += 1;
        self.paths.insert((promise, self.pushed), path);
    }
}

struct Search<'a> {
    problem: &'a Problem,
    /// For a column and an id in it, the last step that expects it there.
    last_expected: HashMap<(usize, u64), usize>,
    is_hasty: bool,
    steps: u64,
}

pub(super) fn search(problem: &Problem, budget: u64) -> Verdict {
    match pass(Search::new(problem, true), budget / 4) {
        legal @ Verdict::Legal { .. } => legal,
        _ => pass(Search::new(problem, false), budget),
    }
}

fn pass(mut search: Search, budget: u64) -> Verdict {
    let problem = search.problem;
    let mut tried: HashMap<Position, Vec<Vec<u32>>> = HashMap::new();
    let used = vec![0; LANE_COUNT + problem.spares.len()];
    let mut frontier = Frontier::default();
    frontier.push(Path { position: Position::default(), used, progress: 0 });
    while let Some((_, mut path)) = frontier.paths.pop_last() {
        search.take_reads(&mut path.position);
        if path.position.open.is_empty() {
            return Verdict::Legal { steps: search.steps };
        }
        if search.steps > budget {
            return Verdict::Unknown;
        }
        let earlier = tried.entry(path.position.clone()).or_default();
        if !earlier.iter().any(|used| used.iter().zip(&path.used).all(|(then, now)| then <= now)) {
            search.branch(&path, &mut frontier);
            earlier.push(path.used);
        }
    }
    Verdict::Illegal
}

impl Effect {
    fn fits(&self, state: &State) -> bool {
        self.expects.iter().zip(state).all(|(expected, held)| expected.is_none_or(|id| id == *held))
            && self.rejects.is_none_or(|(column, value)| state[column] != value)
    }

    fn is_read(&self) -> bool {
        self.sets.iter().all(Option::is_none)
    }

    fn tests(&self, column: usize) -> bool {
        self.expects[column].is_some() || self.rejects.is_some_and(|(tested, _)| tested == column)
    }

    /// Whether this only puts unseen values, and taking it just before `next` changes nothing.
    fn hides_before(&self, next: &Self, state: &State) -> bool {
        let is_hidden = |column: usize| {
            state[column] == UNSEEN || (next.sets[column].is_some() && !next.tests(column))
        };
        (0..COLUMNS.len()).all(|column| match self.sets[column] {
            _ if self.tests(column) => false,
            Some(value) => value == UNSEEN && is_hidden(column),
            None => true,
        })
    }
}

impl<'a> Search<'a> {
    fn new(problem: &'a Problem, is_hasty: bool) -> Self {
        let mut last_expected = HashMap::new();
        for (index, step) in problem.steps.iter().enumerate() {
            for (column, expected) in step.effect.expects.into_iter().enumerate() {
                if let Some(id) = expected.filter(|&id| id != ABSENT && column != COUNTER) {
                    last_expected.insert((column, id), index);
                }
            }
        }
        Self { problem, last_expected, is_hasty, steps: 0 }
    }

    fn step(&self, index: usize) -> &'a Step {
        &self.problem.steps[index]
    }

    /// Only what was invoked before this moment may come next.
    fn horizon(&self, position: &Position) -> u64 {
        position.open.first().map_or(u64::MAX, |&index| self.step(index).deadline)
    }

    /// Opens the steps that need not wait, and takes those that fit and change nothing.
    fn take_reads(&mut self, position: &mut Position) {
        loop {
            while let Some(step) = self.problem.steps.get(position.waiting_from)
                && step.invoked < self.horizon(position)
            {
                let open = &mut position.open;
                let place = open.partition_point(|&open| self.step(open).deadline <= step.deadline);
                open.insert(place, position.waiting_from);
                position.waiting_from += 1;
            }
            self.steps += 1;
            let open_count = position.open.len();
            position.open.retain(|&index| {
                let effect = &self.step(index).effect;
                !(effect.is_read() && effect.fits(&position.state))
            });
            if position.open.len() == open_count {
                return;
            }
        }
    }

    /// Pushes every way on from `path`, the likeliest last.
    fn branch(&self, path: &Path, frontier: &mut Frontier) {
        let horizon = self.horizon(&path.position);
        for (kind, spares) in self.problem.spares.iter().enumerate() {
            let next = spares.invoked.get(path.used[LANE_COUNT + kind] as usize);
            if next.is_some_and(|&invoked| invoked < horizon)
                && spares.effect.fits(&path.position.state)
                && self.may_matter(&spares.effect, &path.position)
                && let Some(mut path) = self.apply(&spares.effect, path.clone())
            {
                path.used[LANE_COUNT + kind] += 1;
                frontier.push(path);
            }
        }
        let effect = |place: usize| &self.step(path.position.open[place]).effect;
        let is_first_of_its_kind =
            |&place: &usize| (0..place).all(|it| effect(it) != effect(place));
        let places = (0..path.position.open.len()).rev().filter(is_first_of_its_kind);
        places.filter_map(|place| self.take(path, place)).for_each(|path| frontier.push(path));
    }

    /// Takes an open step, after whatever spare increments bring the counter to what it expects.
    fn take(&self, path: &Path, place: usize) -> Option<Path> {
        let effect = &self.step(path.position.open[place]).effect;
        let mut state = path.position.state;
        state[COUNTER] = effect.expects[COUNTER].unwrap_or(state[COUNTER]);
        if !effect.fits(&state) {
            return None;
        }
        let shortfall = state[COUNTER].wrapping_sub(path.position.state[COUNTER]).to_le_bytes();
        let (horizon, mut path) = (self.horizon(&path.position), path.clone());
        for (lane, count) in shortfall.into_iter().enumerate().filter(|&(_, count)| count > 0) {
            path.used[lane] += u32::from(count);
            let last = self.problem.spare_increments[lane].get(path.used[lane] as usize - 1);
            last.filter(|&&invoked| invoked < horizon)?;
        }
        path.position.state = state;
        path.position.open.remove(place);
        let open_count = path.position.open.len();
        if self.is_hasty {
            path.position
                .open
                .retain(|&other| !self.step(other).effect.hides_before(effect, &state));
        }
        path.progress += 1 + (open_count - path.position.open.len()) as i64;
        self.apply(effect, path)
    }

    /// Sets the columns, unless that would overwrite an id that a step still expects.
    fn apply(&self, effect: &Effect, mut path: Path) -> Option<Path> {
        let Position { state, open, waiting_from } = &mut path.position;
        for (column, value) in effect.sets.into_iter().enumerate() {
            let Some(value) = value else { continue };
            let old = std::mem::replace(&mut state[column], value);
            let expects_old = |&index: &usize| self.step(index).effect.expects[column] == Some(old);
            if let Some(last) = self.last_expected.get(&(column, old))
                && (last >= waiting_from || open.iter().any(expects_old))
            {
                return None;
            }
        }
        Some(path)
    }

    /// Unseen values are gone by the next read of the whole row. So a put of nothing else matters
    /// only if, before that read, a condition needs one of its columns to have changed.
    fn may_matter(&self, spare: &Effect, position: &Position) -> bool {
        let notices = |effect: &Effect| {
            effect.rejects.is_some_and(|(column, _)| spare.sets[column].is_some())
        };
        if spare.sets.iter().flatten().any(|&value| value != UNSEEN)
            || self.problem.spares.iter().any(|other| notices(&other.effect))
        {
            return true;
        }
        let mut read_by = u64::MAX;
        let waiting = position.waiting_from..self.problem.steps.len();
        for step in position.open.iter().copied().chain(waiting).map(|index| self.step(index)) {
            if step.invoked > read_by {
                break;
            } else if notices(&step.effect) {
                return true;
            } else if step.effect.expects.iter().all(Option::is_some) {
                read_by = read_by.min(step.deadline);
            }
        }
        false
    }
}
