//! Trajectory optimisation: iterative LQR within the control limits (Tassa, Mansard and Todorov, 2014), in lanes.

mod descent;
mod feasibility;
mod stage;
mod sweep;
mod terminal;

use costate_autodiff::{Number, Pack};
use costate_plants::Local;
use descent::{Descent, Path};
pub use feasibility::{Feasible, feasible_run};
use stage::{Doubles, Stage};
use terminal::Terminal;

use super::{ClosedLoop, Conditions, Noise, Start, discounted_steps, packed};
use crate::design::{Design, RestPoint};

/// Factors on the penalties, in turn. Coming from beyond a limit, it is plain where that limit binds.
const STRICTNESS: [f64; 4] = [1e-4, 3e-3, 1e-1, 1.0];
/// It stops once it neither gains nor expects more than this share of the cost above rest.
const TOLERANCE: f64 = 5e-5;
/// The same for the search with a free end, which looks only for large gains.
const COARSE_TOLERANCE: f64 = 1e-2;
/// In typical costs of a step, per step of the horizon: the price of ending a scale away from a pinned end.
const END_PRICE: f64 = 1e3;
/// The cost is level at rest if it changes by less than this share of a typical one over a scale.
const LEVEL: f64 = 1e-3;
/// A guess that costs this many times what the controller does, above the floor, is not worth improving.
const HOPELESS: f64 = 10.0;
/// Bounds on the packs stored, on the operations traced, and on the operations on packs in all iterations.
const MOST_PACKS: usize = 300_000;
const MOST_TRACED: usize = 1_000_000;
const BUDGET: usize = 100_000_000;

/// A problem whose trajectories would take too much memory or time to optimise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the problem is too large for trajectory optimisation")]
pub struct TooLarge;

/// A run, and the best one found near it.
#[derive(Clone, Debug, PartialEq)]
pub struct Optimised {
    /// The cost of the controller's run, with the price of its end.
    pub before: f64,
    /// The same for the best run that gains nothing by neglecting what follows the horizon. It is never more.
    pub after: f64,
    /// Roughly how far `after` may still be above the optimum: small if the search converged.
    pub unconverged: f64,
    /// The same for the best run with a free end. It is never more than `after`.
    pub reachable: f64,
    /// What the run would cost if every step were as cheap as the cheapest one seen, or as rest.
    pub floor: f64,
    /// Per state, its values in the run with a free end, from the start to the end of the horizon.
    pub states: Vec<Vec<f64>>,
}

/// Improves on a controller's runs, on the nominal plant without noise.
///
/// Delays, rates, and the limits of controls without a rate are kept exactly. Other limits are kept by a stiff
/// penalty. A run may end anywhere, and pays what the LQR would pay from there on.
///
/// That price is right only for a plant that comes to rest where the cost is level. For any other, it lets a run
/// gain a little by neglecting the future, so the search first pins each end to that of the controller's run.
#[derive(Debug)]
pub struct Optimiser<'a> {
    design: &'a Design,
    stage: Stage,
    iterations: usize,
}

impl<'a> Optimiser<'a> {
    /// Traces the problem's derivatives.
    pub fn new(design: &'a Design) -> Result<Self, TooLarge> {
        Self::on(design, || Stage::of_problem(design))
    }

    fn on(design: &'a Design, stage: impl FnOnce() -> Stage) -> Result<Self, TooLarge> {
        let (problem, shape) = (design.problem(), design.problem().shape());
        let size = shape.states + 2 * shape.controls + shape.references;
        if problem.horizon * size * (shape.controls + 2) > MOST_PACKS
            || shape.states * design.sampled().step.nodes().len() > MOST_TRACED
        {
            return Err(TooLarge);
        }
        let stage = stage();
        let work = problem.horizon
            * (stage.expansion.nodes().len() + 2 * size * stage.slopes.len() + shape.controls * size * size + 1_000);
        Ok(Self { design, stage, iterations: (BUDGET / work).clamp(4, 160) })
    }

    /// From one to sixteen starts with nominal parameters, over the horizon.
    pub fn improve(&self, system: &ClosedLoop, starts: &[Start]) -> Vec<Optimised> {
        let (design, stage, width) = (self.design, &self.stage, self.stage.width());
        let (own, steps) = (self.follow(system, starts), discounted_steps(design.problem()));
        let rests: Vec<RestPoint> = starts.iter().map(|start| design.rest(&start.reference)).collect();
        let used = |lane: usize| lane.min(starts.len() - 1);
        let (end, rest_cost) = (&own.rows[own.rows.len() - width..], Doubles::from_fn(|lane| rests[used(lane)].cost));
        let (level, idle) = self.survey_rests(starts, &rests);
        let regulated = design.rests() && level;
        let at_rest = |at: usize| [&rests[at].state[..], &rests[at].control, &starts[at].reference];
        let resting = stage.row(|lane| at_rest(used(lane)));
        let terminal = if regulated {
            Terminal::regulated(design, stage, &resting)
        } else {
            Terminal::pinned(design, end, END_PRICE)
        };

        let mut descent = Descent::new(self.design, &self.stage, own.clone(), terminal);
        let before = descent.reprice(1.0);
        let above_rest = (before - rest_cost * steps).abs().finite_or(Doubles::default()).sum();
        let negligible = TOLERANCE * above_rest;
        let stages = if self.stage.has_penalties() { &STRICTNESS[..] } else { &[1.0] };
        let mut expected = Doubles::default();
        for (done, &strictness) in stages.iter().enumerate() {
            descent.reprice(strictness);
            // A stage may use half of what is left, and the last one all of it.
            let left = self.iterations.saturating_sub(descent.iterations);
            expected = descent.descend(if done + 1 < stages.len() { left / 2 } else { left }.max(3), negligible);
        }

        let found = descent.best.cost;
        let mut floor = rest_cost.min(descent.cheapest_step(&own)) * steps;
        if !regulated {
            let (iterations, negligible) = ((self.iterations / 4).max(3), COARSE_TOLERANCE * above_rest);
            descent.terminal = Terminal::indifferent(design, stage, &resting, end);
            descent.reprice(1.0);
            descent.descend(iterations, negligible);
            // A rest that costs effort to hold may be a local optimum only, which no small change of a run leaves.
            if let Some(idle) = idle {
                let held = descent.best.clone();
                descent.coast(&idle);
                descent.reprice(1.0);
                let coasting = std::mem::replace(&mut descent.best, held.clone());
                descent.best.adopt(&coasting, floor + (before - floor) * HOPELESS);
                descent.descend(iterations, negligible);
                descent.best.adopt(&held, descent.best.cost);
            }
        }
        floor = floor.min(descent.cheapest_step(&descent.best) * steps);
        let result = |lane: usize| {
            let (before, found, freed) = (before.lane(lane), found.lane(lane), descent.best.cost.lane(lane));
            let (after, path) = (before.min(found), if freed < before { &descent.best } else { &own });
            let own_states = stage.controls..stage.controls + design.problem().states.len();
            let states = own_states.map(|at| path.rows.chunks(width).map(|row| row[at].lane(lane)).collect()).collect();
            let unconverged = expected.lane(lane).max(found - before);
            Optimised { before, after, unconverged, reachable: after.min(freed), floor: floor.lane(lane), states }
        };
        (0..starts.len()).map(result).collect()
    }

    /// Whether the cost has no slope at any of the rest points, so that neither has the cost to go; and if it charges
    /// for the commands that hold them, those that it would rather have.
    fn survey_rests(&self, starts: &[Start], rests: &[RestPoint]) -> (bool, Option<Vec<Doubles>>) {
        let (design, problem) = (self.design, self.design.problem());
        let (units, states) = ([design.scales(), design.reach()].concat(), problem.states.len());
        let steps: Vec<_> = (states..units.len()).map(|input| (input, LEVEL * units[input])).collect();
        let (mut cost, mut level, mut charged) = (Local::new(&problem.cost(), units.len()), true, false);
        let idle = starts.iter().zip(rests).map(|(start, rest)| {
            let point = problem.point(&rest.state, &rest.control, &start.reference);
            let (slopes, curvature) = (cost.jacobian(&point), cost.hessian(&point, &[1.0], &steps));
            let is_level = |input: usize| (slopes[input] * units[input]).abs() < LEVEL * design.cost_scale();
            level &= (0..units.len()).all(is_level);
            charged |= !(states..units.len()).all(is_level);
            let least = |j: usize| {
                rest.control[j] - if is_level(states + j) { 0.0 } else { slopes[states + j] / curvature[(j, j)].abs() }
            };
            problem.controls.iter().enumerate().map(|(j, control)| control.limits.nearest(least(j))).collect()
        });
        let idle: Vec<Vec<f64>> = idle.collect();
        (level, charged.then(|| packed(&idle, |commands| commands)))
    }

    /// The controller's own runs.
    fn follow(&self, system: &ClosedLoop, starts: &[Start]) -> Path {
        let mut block = system.block(starts, &Conditions { noise: Noise::Off, ..Conditions::default() }, 0);
        let (mut rows, mut last) = (Vec::new(), block.command().to_vec());
        for _ in 0..=self.design.problem().horizon {
            block.step();
            let (at, strictness) = (block.signals(), Doubles::splat(1.0));
            let slow = |control: usize| self.design.problem().controls[control].rate.is_some();
            rows.extend((0..last.len()).map(|j| if slow(j) { at.control[j] - last[j] } else { at.control[j] }));
            let remembered = self.stage.remembered.iter().map(|&control| &last[control]);
            rows.extend(at.state.iter().chain(remembered).chain(at.reference).chain([&strictness]));
            last.copy_from_slice(at.control);
        }
        Path { rows, cost: Doubles::default() }
    }
}
