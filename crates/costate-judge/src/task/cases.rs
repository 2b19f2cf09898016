//! Where a task's runs begin, and what their references do.

use std::f64::consts::TAU;

use costate_autodiff::random::{self, Stream};
use costate_controllers::closed_loop::Start;
use costate_controllers::task::TaskDesign;
use costate_plants::{Ending, Interval, Reference, StateKind};
use rand::RngExt;

use crate::Named;

/// The most corners that are tried.
const MOST_CORNERS: usize = 256;

/// One run to be tried.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// Its place in [`Problem::start_ranges`](costate_plants::Problem::start_ranges).
    pub point: Vec<f64>,
    /// The same, as a closed loop takes it.
    pub start: Start,
    /// The seed of its references' paths, unless they are held.
    pub paths: Option<u64>,
}

/// Draws cases.
#[derive(Clone, Debug)]
pub struct Cases<'a> {
    design: &'a TaskDesign,
    ranges: Vec<Interval>,
    /// The entries of a point that are drawn, and the references that may change.
    drawn: Vec<usize>,
    changing: Vec<usize>,
    rng: Stream,
}

impl<'a> Cases<'a> {
    /// The same seed gives the same cases.
    pub fn new(design: &'a TaskDesign, seed: u64) -> Self {
        let (problem, present) = (design.problem(), design.present_references());
        let (ranges, states) = (problem.start_ranges(), problem.states.len());
        let follows = |entry: usize| match problem.states.get(entry) {
            Some(state) => state.kind == StateKind::Delayed,
            None => entry - states < problem.references.len() && !present.contains(&(entry - states)),
        };
        let drawn = (0..ranges.len()).filter(|&entry| ranges[entry].radius() > 0.0 && !follows(entry)).collect();
        Self { design, ranges, drawn, changing: design.changing_references(), rng: random::stream(seed, 1 << 40) }
    }

    /// The case at a point, or at another if `[starts]` leaves that out.
    pub fn at(&mut self, mut point: Vec<f64>, paths: Option<u64>) -> Case {
        let (problem, before) = (self.design.problem(), self.design.commands_before());
        let (state, rest) = point.split_at_mut(problem.states.len());
        let (reference, uncertain) = rest.split_at_mut(problem.references.len());
        for place in self.design.present_references() {
            let now = reference[place];
            reference[place..=place + problem.references[place].preview].fill(now);
        }
        problem.admit(state, reference, &self.ranges[..state.len()], self.rng.random());
        let mut start = Start::new(problem, &problem.with_history(state, &before, reference), reference, &before);
        start.parameter = problem.parameter_values(0.0, uncertain);
        Case { point, start, paths }
    }

    fn maybe_paths(&mut self) -> Option<u64> {
        (!self.changing.is_empty() && self.rng.random_bool(0.7)).then(|| self.rng.random())
    }

    /// Uniform draws, but that each entry lies at an end of its range with the chance `at_ends`.
    pub fn draw(&mut self, count: usize, at_ends: f64) -> Vec<Case> {
        let case = |_| {
            let point = self.ranges.iter().map(|range| range.draw_toward_ends(at_ends, &mut self.rng)).collect();
            let paths = self.maybe_paths();
            self.at(point, paths)
        };
        (0..count).map(case).collect()
    }

    /// Uniform draws on the nominal plant, with the references held.
    pub fn nominal(&mut self, count: usize) -> Vec<Case> {
        let problem = self.design.problem();
        let (moving, nominal) = (
            problem.states.len() + problem.references.len(),
            problem.parameters.iter().filter(|it| it.range.is_some()),
        );
        let drawn = self.draw(count, 0.0);
        let case = |Case { point, .. }| {
            self.at(point[..moving].iter().copied().chain(nominal.clone().map(|it| it.value)).collect(), None)
        };
        drawn.into_iter().map(case).collect()
    }

    /// The middle of the ranges, and their corners: all of them, or else some at random.
    pub fn corners(&mut self) -> Vec<Case> {
        let middle: Vec<f64> = self.ranges.iter().map(|range| range.middle()).collect();
        let mut cases = vec![self.at(middle.clone(), None)];
        if self.drawn.len() > MOST_CORNERS.ilog2() as usize {
            return [cases, self.draw(MOST_CORNERS, 1.0)].concat();
        }
        for bits in 0..1_usize << self.drawn.len() {
            let mut point = middle.clone();
            for (bit, &entry) in self.drawn.iter().enumerate() {
                point[entry] = [self.ranges[entry].low, self.ranges[entry].high][bits >> bit & 1];
            }
            cases.push(self.at(point, None));
        }
        cases
    }

    /// A case about so many half-ranges from another.
    pub fn near(&mut self, case: &Case, distance: f64) -> Case {
        let mut point = case.point.clone();
        for &entry in &self.drawn {
            let range = self.ranges[entry];
            point[entry] = range.nearest(point[entry] + distance * range.radius() * random::normal(&mut self.rng));
        }
        let paths = if self.rng.random_bool(0.3) { self.maybe_paths() } else { case.paths };
        self.at(point, paths)
    }

    /// What was drawn, under the user's names.
    pub fn described(&self, case: &Case) -> Vec<Named<f64>> {
        let problem = self.design.problem();
        let names = (problem.states.iter().map(|it| &it.name))
            .chain(problem.references.iter().map(|it| &it.name))
            .chain(problem.parameters.iter().filter(|it| it.range.is_some()).map(|it| &it.name));
        let shown = |entry: &usize| {
            self.drawn.contains(entry) || problem.states.get(*entry).is_some_and(|it| it.kind == StateKind::Named)
        };
        names
            .enumerate()
            .filter(|(entry, _)| shown(entry))
            .map(|(entry, name)| Named::new(name, case.point[entry]))
            .collect()
    }
}

impl Case {
    /// Per changing reference, its place and its values over so many steps and its preview. None, if they are held.
    pub(super) fn reference_paths(
        &self,
        design: &TaskDesign,
        changing: &[usize],
        steps: usize,
    ) -> Vec<(usize, Vec<f64>)> {
        let (problem, Some(seed)) = (design.problem(), self.paths) else { return Vec::new() };
        // A plant that must come to rest is given the time to.
        let until = if design.task().ending == Ending::AtRest { problem.horizon } else { usize::MAX };
        let path = |&place: &usize| {
            let (reference, mut rng) = (&problem.references[place], random::stream(seed, place as u64));
            let mut aims = aims(reference, problem.horizon, self.start.reference[place], &mut rng);
            let (pace, mut value) =
                (reference.rate.map_or(f64::INFINITY, |rate| rate * problem.dt), self.start.reference[place]);
            let next = |step: usize| {
                value += if (1..until).contains(&step) { (aims(step) - value).clamp(-pace, pace) } else { 0.0 };
                value
            };
            (place, (0..=steps + reference.preview).map(next).collect())
        };
        changing.iter().map(path).collect()
    }
}

/// Where a reference would be at each step in turn, but for its rate: on a wave, on a staircase, or on a broken line.
fn aims(reference: &Reference, horizon: usize, first: f64, rng: &mut Stream) -> impl FnMut(usize) -> f64 {
    let (range, kind, horizon) = (reference.range, rng.random_range(0..4), horizon as f64);
    let (period, size) =
        (horizon * 0.1_f64.powf(random::uniform(rng, 0.0, 1.0)), random::uniform(rng, -1.0, 1.0) * range.radius());
    let (mut from, mut to) = ((0.0, first), (0.0, first));
    move |step| {
        let now = step as f64;
        if now > to.0 {
            let gap = (0.5 * horizon * random::uniform(rng, 0.0, 1.0).powi(2)).ceil();
            (from, to) = (to, (to.0 + gap.max(1.0), range.draw_toward_ends(0.5, rng)));
        }
        match kind {
            0 => range.nearest(first + size * (TAU * now / period).sin()),
            1 => from.1 + (to.1 - from.1) * (now - from.0) / (to.0 - from.0),
            _ => from.1,
        }
    }
}
