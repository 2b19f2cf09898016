//! What it means for a run to settle.
//!
//! From its last change of reference on, a run is watched in windows of a quarter horizon for four horizons, and then
//! for one longer window, in which it must *stay*. On a steady plant without noise, its distance from rest counts.
//! Where it cannot stand still, its RMS distance from the goal counts; and without noise, it must also forget its
//! start, by meeting a *twin* that starts at rest and is given the same references.

use costate_autodiff::Number;
use costate_controllers::design::Design;

use crate::Fault;
use crate::cases::Case;
use crate::goal::Goal;
use crate::motion::SETTLED;
use crate::motion::{never_rests, roams};
use crate::statistics::mean_and_error;
use crate::window::Window;

/// In tolerances: how near a run must be to end early, and how little it moves at a standstill.
const CALM: f64 = 0.1;
const STILL: f64 = 0.01;
/// A run this many scales away is given up.
const LOST: f64 = 1e6;
/// Under noise, a run that has arrived must stay for this many windows.
const STAY: usize = 4;

/// Twins that never meet are on a limit cycle, if a step costs more than this share of a typical one.
const CYCLE_COST: f64 = 1e-2;
/// A run that is half a scale off costs about this share.
const ASTRAY_COST: f64 = 0.25;
/// A run that has not settled is closing in, or running away, if its second half changes its distance by these factors.
const CLOSING: f64 = 0.8;
const LEAVING: f64 = 1.5;

/// The state that is worst by some measure: its share of what is allowed, and its value in its own units.
#[derive(Clone, Copy, Debug, Default)]
struct Worst {
    state: usize,
    share: f64,
    value: f64,
}

impl Worst {
    fn note(&mut self, state: usize, value: f64, allowed: f64) {
        if value / allowed > self.share {
            *self = Self { state, share: value / allowed, value };
        }
    }
}

/// One run in one window.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch {
    /// The distance from rest or from the twin: against the scales, the tolerances, and what this case allows.
    distance: Worst,
    nearness: Worst,
    excess: Worst,
    /// How far it moved, against the tolerances.
    motion: Worst,
    /// The RMS distance from the goal, against the goal's bands.
    miss: Worst,
    /// The mean cost of a step above that at rest, of the run and of its twin.
    costs: [f64; 2],
    poisoned: bool,
    /// Whether it ends a horizon or more after the last change of reference.
    late: bool,
}

impl Stretch {
    pub fn is_lost(&self) -> bool {
        self.poisoned || self.distance.share > LOST
    }
}

/// Decides whether runs settle.
#[derive(Clone, Debug)]
pub struct Rule<'a> {
    pub(crate) design: &'a Design,
    /// What they must reach.
    pub goal: Goal<'a>,
    /// Whether noise is on.
    pub noisy: bool,
    /// Whether a run must meet its twin whatever it costs, and the two must not be far astray.
    pub exacting: bool,
}

impl Rule<'_> {
    /// Whether runs are compared with twins.
    pub(crate) fn paired(&self) -> bool {
        !self.noisy && never_rests(self.design)
    }

    /// Whether runs can come to a standstill.
    pub(crate) fn steady(&self) -> bool {
        !self.noisy && !never_rests(self.design)
    }

    /// The steps after the last change of reference at which windows end.
    pub(crate) fn checkpoints(&self) -> impl Iterator<Item = usize> {
        let (window, deadline) = (window_steps(self.design), 4 * self.design.problem().horizon);
        // Telling growth from chance takes its sixteen windows, however short the horizon.
        let deadline = if self.steady() { deadline } else { deadline.max(16 * window) };
        let whole = (deadline / window).max(1);
        (1..whole).map(move |count| count * window).chain([deadline, deadline + 2 * window])
    }

    /// The case at rest, but for its free states.
    pub(crate) fn twin(&self, case: &Case) -> Case {
        let rest =
            if case.changes.is_empty() { case.rest.clone() } else { self.design.rest(&case.start.reference).state };
        let states = self.design.problem().states.iter().zip(&case.start.state).zip(rest);
        case.moved_to(states.map(|((state, &own), rest)| if state.free { own } else { rest }).collect())
    }

    /// One lane of a window that ends at the checkpoint `end`.
    pub(crate) fn summarise(&self, window: &Window, lane: usize, case: &Case, end: usize) -> Stretch {
        let (goal, paired, mean) = (&self.goal, self.paired(), |lane| window.mean_cost(lane) - case.rest_cost);
        let (costs, late) = ([mean(lane), mean(lane | usize::from(paired))], end >= self.design.problem().horizon);
        let mut stretch = Stretch { costs, poisoned: window.is_poisoned(lane), late, ..Stretch::default() };
        for (state, [low, high]) in window.errors(lane) {
            let (distance, tolerance) = (high.max(-low), goal.tolerance[state]);
            let allowed = if paired { tolerance } else { goal.allowed(state, case) };
            let excused = || {
                let mut at = case.rest.clone();
                window.errors(lane).for_each(|(state, [low, high])| at[state] += low.midpoint(high));
                goal.is_indifferent(state, case, &at, costs[0])
            };
            // An excuse is dear to work out, and only the worst state's matters.
            let leads = distance / allowed > stretch.excess.share;
            if leads && !(self.steady() && distance > allowed && high - low <= 2.0 * tolerance && excused()) {
                stretch.excess.note(state, distance, allowed);
            }
            stretch.distance.note(state, distance, self.design.scales()[state].max(tolerance / SETTLED));
            stretch.nearness.note(state, distance, tolerance);
            stretch.motion.note(state, high - low, tolerance);
        }
        for &(state, band) in goal.bands.iter().filter(|_| !self.steady()) {
            let band = if self.noisy { goal.noisy_band((state, band)) } else { band };
            stretch.miss.note(state, window.miss(state, lane), band);
        }
        if costs[1] > 4.0 * costs[0].abs() {
            // It is the twin that has gone astray.
            stretch.distance.share = stretch.distance.share.min(LOST);
        }
        stretch
    }

    /// Whether nothing that follows would change what is to be said of a run.
    pub(crate) fn is_decided(&self, history: &[Stretch]) -> bool {
        let last = history[history.len() - 1];
        let rising = history[history.len().saturating_sub(4)..].is_sorted_by_key(|stretch| stretch.costs[0]);
        let bounded = self.steady() || !rising || last.costs[0] <= self.design.cost_scale();
        if self.noisy {
            return departure(history).is_some() || (bounded && since_arrival(history).len() >= STAY);
        }
        let still = last.motion.share <= STILL && last.excess.share <= 1.0;
        bounded && last.miss.share <= 1.0 && (last.nearness.share <= CALM || still)
    }

    /// Why a run has not settled, if it has not.
    pub(crate) fn fault(&self, history: &[Stretch]) -> Option<Fault> {
        let (last, middle) = (history[history.len() - 1], history[history.len() / 2]);
        let name = |worst: Worst| self.design.problem().states[worst.state].name.clone();
        let (state, distance) = (name(last.excess), last.excess.value);
        let moving = Fault::KeepsMoving { state: name(last.motion), swing: last.motion.value };
        let astray =
            |miss: Worst| Fault::Astray { state: name(miss), distance: miss.value, allowed: miss.value / miss.share };
        let cost = last.costs[0] / self.design.cost_scale();
        // Within the band around rest, a run may move by twice its radius.
        let lively = last.motion.share > 2.0;
        // A free state that falls out of step may keep a sound run apart from its twin.
        let should_meet = !roams(self.design);
        if last.distance.share > LOST {
            Some(Fault::RunsAway { state: name(last.distance) })
        } else if last.poisoned {
            Some(Fault::NotANumber)
        } else if !self.steady() && (self.keeps_growing(history) || (self.exacting && cost > ASTRAY_COST)) {
            Some(Fault::CostGrows)
        } else if let Some(departed) = departure(history).filter(|_| self.noisy) {
            Some(astray(departed.miss))
        } else if last.miss.share > 1.0 {
            Some(astray(last.miss))
        } else if self.noisy {
            None
        } else if last.excess.share <= 1.0 {
            lively.then_some(moving)
        } else if self.paired() && ((self.exacting && should_meet) || self.costs_more_than_twin(history)) {
            Some(Fault::Remembers { state, distance })
        } else if self.paired() {
            (lively && should_meet && cost > CYCLE_COST).then_some(moving)
        } else if last.distance.share < CLOSING * middle.distance.share {
            Some(Fault::Slow { state, distance })
        } else if last.distance.share > LEAVING * middle.distance.share.max(2.0) {
            Some(Fault::RunsAway { state })
        } else {
            Some(if lively { moving } else { Fault::Stuck { state, distance } })
        }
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

/// Steps in a window.
pub(crate) fn window_steps(design: &Design) -> usize {
    let problem = design.problem();
    let readings = problem.measurements.iter().map(|sensor| sensor.delay + 2 * sensor.every);
    problem
        .controls
        .iter()
        .map(|control| control.delay + 8)
        .chain(readings)
        .fold(problem.horizon.div_ceil(4), usize::max)
}

/// The windows from the first late one that is within the goal's bands.
fn since_arrival(history: &[Stretch]) -> &[Stretch] {
    &history[history.iter().position(|it| it.late && it.miss.share <= 1.0).unwrap_or(history.len())..]
}

/// The first of those that is outside them again.
fn departure(history: &[Stretch]) -> Option<&Stretch> {
    since_arrival(history).iter().find(|stretch| stretch.miss.share > 1.0)
}
