//! What it means for a run to settle.
//!
//! A run is watched in windows of a quarter horizon for four horizons, and then for one longer window, in which it
//! must *stay*. On a steady plant its distance from rest counts. If it can never rest, its distance from
//! a *twin* counts, which starts at rest and meets the same noise and references.

use std::f64::consts::FRAC_PI_4;

use costate_autodiff::Number;
use costate_controllers::design::Design;

use crate::cases::Case;
use crate::motion::{never_rests, roams};
use crate::statistics::mean_and_error;
use crate::verdict::Fault;
use crate::window::Window;

/// In scales: how near a settled run stays, how near it must be to end early, and how little it moves at a standstill.
pub const SETTLED: f64 = 1e-2;
const CALM: f64 = 1e-3;
pub const STILL: f64 = 1e-4;
/// A run this many scales away is given up.
const LOST: f64 = 1e6;

/// Twins that never meet without noise are on a limit cycle, if a step costs more than this share of a typical one.
const CYCLE_COST: f64 = 1e-2;
/// A run that is half a scale off costs about this share.
const ASTRAY_COST: f64 = 0.25;
/// A run that has not settled is closing in, or running away, if its second half changes its distance by these factors.
const CLOSING: f64 = 0.8;
const LEAVING: f64 = 1.5;

/// One run in one window. Distances are in scales, and the largest over the states.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch {
    distance: f64,
    /// How far the run moved.
    motion: f64,
    /// The distance as a share of what is allowed.
    excess: f64,
    /// The states with the largest excess and the largest motion.
    farthest: usize,
    liveliest: usize,
    /// The mean cost of a step above that at rest, of the run and of its twin.
    costs: [f64; 2],
    poisoned: bool,
}

impl Stretch {
    pub fn is_lost(&self) -> bool {
        self.poisoned || self.distance > LOST
    }
}

/// Decides whether runs settle.
#[derive(Clone)]
pub struct Rule<'a> {
    pub design: &'a Design,
    /// Whether runs are compared with twins.
    pub paired: bool,
    /// Whether noise is on.
    pub noisy: bool,
    /// Whether a run must meet its twin whatever it costs, and the two must not be far astray.
    pub exacting: bool,
    pub scales: Vec<f64>,
    /// Per state, in scales, how far from rest it may come to a standstill on a plant that is not the nominal one.
    pub leeway: Vec<f64>,
}

impl<'a> Rule<'a> {
    pub fn new(design: &'a Design, noisy: bool) -> Self {
        let problem = design.problem();
        let rest = design.rest(&problem.middle_references());
        // No controller can hold a state closer than single precision lets it see.
        let resolved = |(scale, rest): (&f64, &f64)| scale.max(4.0 * f64::from(f32::EPSILON) * rest.abs() / SETTLED);
        let scales: Vec<f64> = design.scales().iter().zip(&rest.state).map(resolved).collect();
        let leeway = problem.states.iter().zip(&scales);
        let leeway =
            leeway.map(|(state, scale)| if state.angle { (FRAC_PI_4 / scale).min(1.0) } else { 1.0 }).collect();
        Self { design, paired: noisy || never_rests(design), noisy, exacting: false, scales, leeway }
    }

    /// The same rule for runs without noise.
    pub fn quiet(&self) -> Self {
        Self { paired: never_rests(self.design), noisy: false, ..self.clone() }
    }

    /// Steps in a window.
    pub fn window(&self) -> usize {
        let problem = self.design.problem();
        problem.controls.iter().map(|control| control.delay + 8).fold(problem.horizon.div_ceil(4), usize::max)
    }

    /// The steps at which windows end.
    pub fn checkpoints(&self) -> impl Iterator<Item = usize> {
        let (window, deadline) = (self.window(), 4 * self.design.problem().horizon);
        // Telling growth from chance takes its sixteen windows, however short the horizon.
        let deadline = if self.paired { deadline.max(16 * window) } else { deadline };
        let whole = (deadline / window).max(1);
        (1..whole).map(move |count| count * window).chain([deadline, deadline + 2 * window])
    }

    /// The case at rest, but for its free states.
    pub fn twin(&self, case: &Case) -> Case {
        let states = self.design.problem().states.iter().zip(&case.start.state).zip(&case.rest);
        case.moved_to(states.map(|((state, &own), &rest)| if state.free { own } else { rest }).collect())
    }

    pub fn summarise(&self, window: &Window, lane: usize, case: &Case) -> Stretch {
        let mean = |lane| window.mean_cost(lane) - case.rest_cost;
        let costs = [mean(lane), mean(lane | usize::from(self.paired))];
        let mut stretch = Stretch { costs, poisoned: window.is_poisoned(lane), ..Stretch::default() };
        for (index, errors) in window.errors(lane) {
            let [low, high] = errors.map(|end| end / self.scales[index]);
            let distance = high.max(-low);
            let excess = distance / if case.nominal || self.paired { SETTLED } else { self.leeway[index] };
            stretch.distance = stretch.distance.max(distance);
            if excess > stretch.excess {
                (stretch.excess, stretch.farthest) = (excess, index);
            }
            if high - low > stretch.motion {
                (stretch.motion, stretch.liveliest) = (high - low, index);
            }
        }
        if costs[1] > 4.0 * costs[0].abs() {
            // It is the twin that has gone astray.
            stretch.distance = stretch.distance.min(LOST);
        }
        stretch
    }

    /// Whether a run has settled so well that it need not be followed further.
    pub fn is_calm(&self, history: &[Stretch]) -> bool {
        let last = history[history.len() - 1];
        let rising = history[history.len().saturating_sub(4)..].is_sorted_by_key(|stretch| stretch.costs[0]);
        let bounded = !self.paired || !rising || last.costs[0] <= self.design.cost_scale();
        bounded && (last.distance <= CALM || (last.motion <= STILL && last.excess <= 1.0))
    }

    /// Why a run has not settled, if it has not.
    pub fn fault(&self, history: &[Stretch], case: &Case) -> Option<Fault> {
        let (last, middle) = (history[history.len() - 1], history[history.len() / 2]);
        let name = |index: usize| self.design.problem().states[index].name.clone();
        let (state, distance) = (name(last.farthest), self.allowed(last.farthest, case) * last.excess);
        let moving =
            Fault::KeepsMoving { state: name(last.liveliest), swing: last.motion * self.scales[last.liveliest] };
        let cost = last.costs[0] / self.design.cost_scale();
        // Within the band around rest, a run may move by twice its radius.
        let lively = last.motion > 2.0 * SETTLED;
        // Noise, or a free state that falls out of step, may keep a sound run apart from its twin.
        let should_meet = !self.noisy && !roams(self.design);
        if last.distance > LOST {
            Some(Fault::RunsAway { state })
        } else if last.poisoned {
            Some(Fault::NotANumber)
        } else if self.paired && (self.keeps_growing(history) || (self.exacting && cost > ASTRAY_COST)) {
            Some(Fault::CostGrows)
        } else if last.excess <= 1.0 {
            lively.then_some(moving)
        } else if self.paired && ((self.exacting && should_meet) || self.costs_more_than_twin(history)) {
            Some(Fault::Remembers { state, distance })
        } else if self.paired {
            (lively && should_meet && cost > CYCLE_COST).then_some(moving)
        } else if last.distance < CLOSING * middle.distance {
            Some(Fault::Slow { state, distance })
        } else if last.distance > LEAVING * middle.distance.max(2.0) {
            Some(Fault::RunsAway { state })
        } else {
            Some(if lively { moving } else { Fault::Stuck { state, distance } })
        }
    }

    /// How far from its goal a state may end, in the user's units.
    fn allowed(&self, state: usize, case: &Case) -> f64 {
        self.scales[state] * if case.nominal || self.paired { SETTLED } else { self.leeway[state] }
    }

    /// Whether the cost has grown large without a pause, or vast after a quiet first half.
    fn keeps_growing(&self, history: &[Stretch]) -> bool {
        let costs: Vec<f64> = history.iter().map(|stretch| stretch.costs[0] / self.design.cost_scale()).collect();
        let (half, last) = (costs.len() / 2, costs[costs.len() - 1]);
        // Under noise, it takes a longer rise to rule out chance.
        let steadily =
            last > 1.0 && last > 2.0 * costs[half] && costs[if self.noisy { half / 2 } else { half }..].is_sorted();
        let suddenly = last > 1e3 && costs[..half].iter().all(|cost| last > 25.0 * cost.abs());
        half >= 8 && (steadily || suddenly)
    }

    /// Whether, in most of the later windows, the run costs more than its twin does, by more than chance explains.
    fn costs_more_than_twin(&self, history: &[Stretch]) -> bool {
        let late: Vec<[f64; 2]> = history[history.len() / 2..].iter().map(|stretch| stretch.costs).collect();
        let (mean, standard_error) = mean_and_error(&late.iter().map(|costs| costs[1]).collect::<Vec<_>>());
        let chance = 8.0 * standard_error.finite_or(0.0) + 0.1 * mean.finite_or(0.0).abs();
        let allowance = chance + SETTLED.square() * self.design.cost_scale();
        2 * late.iter().filter(|[run, twin]| run - twin.finite_or(0.0) > allowance).count() > late.len()
    }
}
