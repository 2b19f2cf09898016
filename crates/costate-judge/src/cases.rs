//! The starts that are tried.

use costate_autodiff::LANES;
use costate_autodiff::random::{self, Stream};
use costate_controllers::closed_loop::Start;
use costate_controllers::design::Design;
use costate_plants::{Interval, Problem};
use rand::RngExt;
use rayon::prelude::*;

use crate::Named;
use crate::changes::{self, Change};

/// The most corners of the states' and references' ranges that are tried, and of the parameters'.
const MOST_CORNERS: usize = 256;
const MOST_PARAMETER_CORNERS: usize = 4096;
const MOST_SUSPECTS: usize = 64;

/// A start and what follows it, with where the run should end.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// Where it begins.
    pub start: Start,
    /// The references that are given later, in their order.
    pub changes: Vec<Change>,
    /// The states at rest, for the last references.
    pub rest: Vec<f64>,
    /// The cost of a step there.
    pub rest_cost: f64,
    /// Whether it is run without noise.
    pub quiet: bool,
    /// Whether this is the plant that the controller was made for.
    pub nominal: bool,
    /// Whether to see the run out, even if it seems to have settled.
    pub thorough: bool,
    /// Names its stream of noise.
    pub number: u64,
}

impl Case {
    /// The same plant and references, from other states.
    pub fn moved_to(&self, state: Vec<f64>) -> Self {
        Self { start: Start { state, ..self.start.clone() }, ..self.clone() }
    }

    /// The references that it ends with.
    pub fn last_reference(&self) -> &[f64] {
        self.changes.last().map_or(&self.start.reference, |change| &change.reference)
    }

    /// Its states, references and uncertain parameters.
    pub fn describe(&self, problem: &Problem) -> Vec<Named<f64>> {
        let parameters = problem.parameters.iter().zip(&self.start.parameter);
        (problem.states.iter().map(|state| &state.name).zip(&self.start.state))
            .chain(problem.references.iter().map(|reference| &reference.name).zip(&self.start.reference))
            .chain(parameters.filter(|(it, _)| it.range.is_some()).map(|(it, value)| (&it.name, value)))
            .map(|(name, &value)| Named::new(name, value))
            .collect()
    }
}

/// The start of each case.
pub fn starts_of<'a>(cases: impl IntoIterator<Item = &'a Case>) -> Vec<Start> {
    cases.into_iter().map(|case| case.start.clone()).collect()
}

/// An even sample of the cases that have `failed`, for later trials to repeat. Of a narrow failure, it is all of them.
pub fn suspects<'a, C: Clone + 'a>(failed: impl Iterator<Item = &'a C> + Clone) -> Vec<C> {
    failed.clone().step_by(failed.count().div_ceil(MOST_SUSPECTS).max(1)).cloned().collect()
}

/// Each purpose draws from streams of its own, none of which a trainer with the same seed uses.
#[derive(Clone, Copy, Debug)]
pub enum Purpose {
    /// Uniform starts.
    Fresh = 1,
    /// Corners of the ranges.
    Corner,
    /// Uniform starts on the nominal plant.
    Nominal,
    /// Starts at rest.
    Rest,
    /// Small moves of a start.
    Nudge,
    /// A randomised controller's commands.
    Demand,
    /// Starts after which the references change.
    Changing,
}

impl Purpose {
    /// The number of its stream for one start.
    pub fn stream(self, index: usize) -> u64 {
        1 << 63 | (self as u64) << 40 | index as u64
    }
}

/// The ranges that starts are drawn from.
#[derive(Clone, Debug)]
pub struct Ranges<'a> {
    /// The problem and its rest points.
    pub design: &'a Design,
    /// The start range of each state.
    pub states: Vec<Interval>,
    /// Seeds the starts and the noise.
    pub seed: u64,
    /// Whether the controller was made for other parameter values than the design's.
    pub plant_changed: bool,
}

impl<'a> Ranges<'a> {
    /// The problem's own.
    pub fn new(design: &'a Design, seed: u64, plant_changed: bool) -> Self {
        Self { design, states: design.problem().states.iter().map(|state| state.start).collect(), seed, plant_changed }
    }

    /// Starts number `first` to `end` of an endless uniform sample of states, references and uncertain parameters.
    pub fn fresh(&self, first: usize, end: usize) -> Vec<Case> {
        let case = |index| self.case(Purpose::Fresh, index, |rng, _, range| range.draw(rng));
        (first..end).into_par_iter().map(|index| Case { thorough: index < LANES, ..case(index) }).collect()
    }

    /// Uniform starts on the plant with nominal parameters.
    pub fn nominal(&self, count: usize) -> Vec<Case> {
        let parameters = &self.design.problem().parameters;
        let case = |index| {
            self.case(Purpose::Nominal, index, |rng, axis, range| {
                parameters.get(axis).map_or_else(|| range.draw(rng), |parameter| parameter.value)
            })
        };
        (0..count).into_par_iter().map(case).collect()
    }

    /// The same, but none unless parameters vary. Only those runs then have to end exactly at rest, and no draw is such.
    pub fn nominal_if_uncertain(&self, count: usize) -> Vec<Case> {
        self.nominal(if self.parameter_corners() > 1 { count } else { 0 })
    }

    /// Cases whose references change, if any may. Every other one starts at a corner.
    pub fn changing(&self, count: usize) -> Vec<Case> {
        let case = |index: usize| {
            let case = self.case(Purpose::Changing, index, |rng, _, range| match index % 2 {
                0 => range.draw(rng),
                _ => [range.low, range.high][usize::from(rng.random_bool(0.5))],
            });
            self.with_changes(case, (index / LANES).is_multiple_of(2))
        };
        (0..if self.design.problem().has_changing_references() { count } else { 0 }).into_par_iter().map(case).collect()
    }

    /// The case with random changes of its references, the first of them `from_rest` or else in mid-motion.
    pub fn with_changes(&self, case: Case, from_rest: bool) -> Case {
        let mut rng = random::stream(self.seed, case.number ^ 1 << 61);
        // The runs of a block wait for one another, so they have equally many changes.
        let mut clock = random::stream(self.seed, (case.number / LANES as u64) ^ 1 << 62);
        let changes = changes::draw(self.design.problem(), &case.start.reference, from_rest, [&mut clock, &mut rng]);
        self.followed_by(Case { changes, ..case })
    }

    /// The case with the rest point that its last references have.
    pub(crate) fn followed_by(&self, case: Case) -> Case {
        let rest = self.design.rest(case.last_reference());
        Case { rest: rest.state, rest_cost: rest.cost, ..case }
    }

    /// The case with these states, references and uncertain parameters, in that order. `number` names its noise.
    pub fn given(&self, values: &[f64], number: u64) -> Case {
        let problem = self.design.problem();
        let (state, others) = values.split_at(problem.states.len());
        let (reference, uncertain) = others.split_at(problem.references.len());
        let mut state = state.to_vec();
        problem.admit(&mut state, reference, &self.states, self.seed ^ number);
        self.assemble(state, reference.to_vec(), problem.parameter_values(0.0, uncertain), number)
    }

    /// Starts at rest on the nominal plant: with the middle references, and then at their corners.
    pub fn nominal_rests(&self) -> Vec<Case> {
        let problem = self.design.problem();
        let resting = |reference: Vec<f64>| {
            let (state, parameter) = (self.design.rest(&reference).state, problem.parameter_values(0.0, &[]));
            self.assemble(state, reference, parameter, Purpose::Rest.stream(0))
        };
        problem.outer_references().into_iter().map(resting).collect()
    }

    /// Every corner of the ranges. If those are too many: every corner of the parameters, with the others at random.
    pub fn corners(&self) -> Vec<Case> {
        let most = self.parameter_corners().saturating_mul(4).clamp(MOST_CORNERS, MOST_PARAMETER_CORNERS);
        let count = self.count_corners(self.axes().len()).min(most);
        (0..count).into_par_iter().map(|index| self.corner(Purpose::Corner, index, count)).collect()
    }

    /// Starts at rest: on the nominal plant with the middle references, then at corners of parameters and references.
    pub fn at_rest(&self, most: usize) -> Vec<Case> {
        let problem = self.design.problem();
        let count = self.count_corners(problem.parameters.len() + problem.references.len()).min(most);
        let nominal = |axis: usize| problem.parameters.get(axis).map(|parameter| parameter.value);
        let middle = self.case(Purpose::Rest, count, |_, axis, range| nominal(axis).unwrap_or(range.middle()));
        let corners = (0..count).filter(|_| count > 1).map(|index| self.corner(Purpose::Rest, index, count));
        let resting = |case: Case| Case { thorough: true, ..case.moved_to(case.rest.clone()) };
        [middle].into_iter().chain(corners).map(resting).collect()
    }

    /// The start moved by `share` of each state's range, or of twice its scale if that is more.
    pub fn nudged(&self, case: &Case, share: f64, index: usize) -> Case {
        let mut rng = random::stream(self.seed, Purpose::Nudge.stream(index));
        let nudged = |((&value, range), scale): ((&f64, &Interval), &f64)| {
            let nudge = 2.0 * share * scale * if rng.random() { 1.0 } else { -1.0 };
            if range.contains(value + nudge) { value + nudge } else { value - nudge }
        };
        case.moved_to(case.start.state.iter().zip(&self.states).zip(self.design.scales()).map(nudged).collect())
    }

    /// How many corners the ranges of the parameters have.
    pub fn parameter_corners(&self) -> usize {
        self.count_corners(self.design.problem().parameters.len())
    }

    /// The ranges of the parameters, the references and the states, in that order.
    fn axes(&self) -> Vec<Interval> {
        let (problem, all) = (self.design.problem(), self.design.problem().ranges());
        let ranges = problem.shape().split(&all);
        [ranges.parameter, ranges.reference, &self.states].concat()
    }

    /// How many corners the first `axes` axes have.
    fn count_corners(&self, axes: usize) -> usize {
        1 << self.axes()[..axes].iter().filter(|range| range.radius() > 0.0).count().min(30)
    }

    /// The bits of `index` choose the ends of the first axes. The first and last of `count` are alike in all axes.
    fn corner(&self, purpose: Purpose, index: usize, count: usize) -> Case {
        let mut bit = 1;
        self.case(purpose, index, |rng, _, range| {
            let high = match index {
                _ if bit < count => index & bit != 0,
                0 => false,
                _ => index == count - 1 || rng.random(),
            };
            bit = (bit << usize::from(range.radius() > 0.0)).min(count);
            if high { range.high } else { range.low }
        })
    }

    fn case(&self, purpose: Purpose, index: usize, mut pick: impl FnMut(&mut Stream, usize, Interval) -> f64) -> Case {
        let (problem, number) = (self.design.problem(), purpose.stream(index));
        let mut rng = random::stream(self.seed, number);
        let picked = self.axes().into_iter().enumerate().map(|(axis, range)| pick(&mut rng, axis, range));
        let mut parameter: Vec<f64> = picked.collect();
        let mut reference = parameter.split_off(problem.parameters.len());
        let mut state = reference.split_off(problem.references.len());
        problem.admit(&mut state, &reference, &self.states, self.seed ^ number);
        self.assemble(state, reference, parameter, number)
    }

    fn assemble(&self, state: Vec<f64>, reference: Vec<f64>, parameter: Vec<f64>, number: u64) -> Case {
        let (problem, rest) = (self.design.problem(), self.design.rest(&reference));
        let rest_control = self.design.mapped_rest(0.0, &reference).1;
        let nominal = !self.plant_changed && problem.parameters.iter().zip(&parameter).all(|(p, &at)| p.value == at);
        let state = problem.with_history(&state, &rest_control, &reference);
        let start = Start { state, reference, parameter, rest_control };
        let (changes, rest_cost) = (Vec::new(), rest.cost);
        Case { start, changes, rest: rest.state, rest_cost, quiet: false, nominal, thorough: false, number }
    }
}
