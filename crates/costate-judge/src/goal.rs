//! How near its goal each state has to be.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4};

use costate_autodiff::{LANES, Lanes, Number, Pack, Tape};
use costate_controllers::closed_loop::{ClosedLoop, Conditions, FAINT, Noise};
use costate_controllers::design::Design;

use crate::cases::{Case, Ranges, starts_of};
use crate::motion::SETTLED;
use crate::motion::never_rests;
use crate::set_points::SetPoints;

/// In spans: the offset that a plant which differs may leave, and that which a law made for noise may leave without it.
const LEEWAY: f64 = 0.5;
const QUIET_OFFSET: f64 = 0.1;
/// How many standard deviations of the loop's linear answer to its noise are added to what is allowed.
const DEVIATIONS: f64 = 6.0;

/// What counts as having arrived. All distances are in the states' own units.
#[derive(Clone, Debug)]
pub struct Goal<'a> {
    design: &'a Design,
    /// Per state, how near rest it must come on the nominal plant without noise.
    pub tolerance: Vec<f64>,
    /// How near, on a plant that the controller was not made for.
    pub leeway: Vec<f64>,
    /// Where the loop cannot stand still: the states that are judged by their RMS error, and the most that it may be.
    pub(crate) bands: Vec<(usize, f64)>,
    /// Per state, the standard deviation that noise gives it, were the loop linear.
    deviations: Vec<f64>,
    pub(crate) set_points: SetPoints<'a>,
    cost: Tape,
    /// Per state, whether a limit bears on it.
    limited: Vec<bool>,
}

impl<'a> Goal<'a> {
    /// The goal of a loop on the plant that `ranges` are drawn for.
    pub fn new(ranges: &Ranges<'a>, system: &ClosedLoop) -> Self {
        let (design, problem) = (ranges.design, ranges.design.problem());
        let (rest, count) = (design.rest(&problem.middle_references()).state, problem.states.len());
        let deviations = if system.is_noisy() { deviations(ranges, system) } else { vec![0.0; count] };
        let (mut tolerance, mut leeway) = (Vec::new(), Vec::new());
        for (index, state) in problem.states.iter().enumerate() {
            // No controller can hold a state closer than single precision lets it see.
            let resolution = 4.0 * f64::from(f32::EPSILON) * rest[index].abs();
            let (mut near, span) = ((SETTLED * design.scales()[index]).max(resolution), design.spans()[index]);
            let far = (LEEWAY * span).min(if state.angle { FRAC_PI_4 } else { f64::INFINITY }).max(near);
            // Where chance moves the plant itself, the best place to be need not be the rest point.
            if system.is_random() {
                near = (QUIET_OFFSET * span).max(near + 2.0 * deviations[index]).min(far);
            }
            tolerance.push(state.tolerance.unwrap_or(near));
            leeway.push(state.tolerance.unwrap_or(far));
        }

        let set_points = SetPoints::new(design);
        let bands = bands(design, &set_points, [&tolerance, &leeway]);
        if problem.offset_free && (ranges.plant_changed || ranges.parameter_corners() > 1) {
            set_points.held().into_iter().for_each(|state| leeway[state] = tolerance[state]);
        }
        let limits = problem.all_limits();
        let limited = (0..count).map(|state| limits.iter().any(|limit| limit.value.depends_on([0], state))).collect();
        Self { design, tolerance, leeway, bands, deviations, set_points, cost: problem.cost(), limited }
    }

    /// How far from rest a state may come to a standstill.
    pub fn allowed(&self, state: usize, case: &Case) -> f64 {
        if case.nominal { self.tolerance[state] } else { self.leeway[state] }
    }

    /// Whether the cost sets a state a goal of its own.
    pub fn weighs(&self, state: usize) -> bool {
        self.set_points.states.contains(&state)
    }

    /// One of the bands, widened by what noise explains. An angle that noise turns over has no goal left to be near.
    pub(crate) fn noisy_band(&self, (state, band): (usize, f64)) -> f64 {
        let widest = if self.design.problem().states[state].angle { FRAC_PI_2.max(band) } else { f64::INFINITY };
        (band + DEVIATIONS * self.deviations[state]).min(widest)
    }

    /// Whether a standstill anywhere will do for one state, if the states have come to `at` and a step costs `extra`
    /// more than at rest: the cost is indifferent to it, there and at rest.
    pub(crate) fn is_indifferent(&self, state: usize, case: &Case, at: &[f64], extra: f64) -> bool {
        let (problem, scale) = (self.design.problem(), self.design.cost_scale());
        if problem.states[state].tolerance.is_some()
            || (case.nominal && (self.limited[state] || extra > SETTLED * scale))
        {
            return false;
        }
        let control = self.design.mapped_rest(0.0, case.last_reference()).1;
        [(at, &case.rest[..]), (&case.rest[..], at)].into_iter().all(|(base, other)| {
            let mut point = problem.point(base, &control, case.last_reference());
            let before = self.cost.evaluate(&point)[0];
            point[state] = other[state];
            (self.cost.evaluate(&point)[0] - before).abs() <= 1e-9 * scale
        })
    }
}

/// See [`Goal::bands`].
fn bands(design: &Design, set_points: &SetPoints<'_>, [tolerance, leeway]: [&[f64]; 2]) -> Vec<(usize, f64)> {
    let states = &design.problem().states;
    let judged: Vec<usize> = if never_rests(design) {
        set_points.followed()
    } else if set_points.states.is_empty() {
        (0..states.len()).filter(|&state| !states[state].free).collect()
    } else {
        set_points.states.clone()
    };
    // Marking a state free does not lift a goal that the cost sets it.
    let fixed = set_points.fixed().into_iter().filter(|&state| states[state].free);
    let stated = set_points.states.iter().copied().filter(|&state| states[state].tolerance.is_some());
    let strict = fixed.chain(stated).map(|state| (state, tolerance[state]));
    judged.into_iter().map(|state| (state, leeway[state])).chain(strict).collect()
}

/// See [`Goal::deviations`]. Runs with faint noise are compared with the same runs without, over their second horizon.
fn deviations(ranges: &Ranges<'_>, system: &ClosedLoop) -> Vec<f64> {
    let (problem, starts) = (ranges.design.problem(), starts_of(&ranges.nominal(LANES)));
    let [mut faint, mut quiet] = [Noise::Faint, Noise::Off].map(|noise| {
        let mut block = system.block(&starts, &Conditions { seed: ranges.seed, noise, ..Conditions::default() }, 0);
        block.advance(problem.horizon);
        block
    });
    let mut squares = vec![Lanes::<f64>::default(); problem.states.len()];
    for _ in 0..problem.horizon {
        faint.step();
        quiet.step();
        for (index, (sum, state)) in squares.iter_mut().zip(&problem.states).enumerate() {
            *sum = *sum + state.wrapped(faint.state[index] - quiet.state[index]).square();
        }
    }
    let median = |sums: Lanes<f64>| {
        let mut sums = sums.finite_or(Lanes::splat(0.0)).0;
        (*sums.select_nth_unstable_by(LANES / 2, f64::total_cmp).1 / problem.horizon as f64).sqrt() / FAINT
    };
    squares.into_iter().map(median).collect()
}
