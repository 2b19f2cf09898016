//! Trajectory optimisation: iterative LQR within the control limits (Tassa, Mansard and Todorov, 2014), in lanes.

mod descent;
mod stage;
mod sweep;

use costate_autodiff::{Lanes, Machine, Number, Pack};
use descent::{Descent, Path};
use stage::Stage;
use sweep::Sweep;

use super::{ClosedLoop, Conditions, Noise, Start, discounted_steps};
use crate::design::Design;

type Doubles = Lanes<f64>;

/// Factors on the penalties, in turn. Coming from beyond a limit, it is plain where that limit binds.
const STRICTNESS: [f64; 4] = [1e-4, 3e-3, 1e-1, 1.0];
/// It stops once it neither gains nor expects more than this share of the cost above rest.
const TOLERANCE: f64 = 5e-5;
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
    /// The cost of the controller's run.
    pub before: f64,
    /// The cost of the best run, which is never more.
    pub after: f64,
    /// Roughly how far `after` may still be above the optimum: small if the search converged.
    pub doubt: f64,
    /// Per state, its values in the best run from the start to the end of the horizon.
    pub states: Vec<Vec<f64>>,
}

/// Improves on a controller's runs, on the nominal plant without noise.
///
/// Delays, rates, and the limits of controls without a rate are kept exactly. Other limits are kept by a stiff
/// penalty, and so is the state in which the controller's run ends: otherwise the optimum would gain by neglecting
/// what follows the horizon.
#[derive(Debug)]
pub struct Optimiser<'a> {
    design: &'a Design,
    stage: Stage,
    iterations: usize,
}

impl<'a> Optimiser<'a> {
    /// Traces the problem's derivatives.
    pub fn new(design: &'a Design) -> Result<Self, TooLarge> {
        let (problem, shape) = (design.problem(), design.problem().shape());
        let size = shape.states + 2 * shape.controls + shape.references;
        if problem.horizon * size * (shape.controls + 2) > MOST_PACKS
            || shape.states * design.sampled().step.nodes().len() > MOST_TRACED
        {
            return Err(TooLarge);
        }
        let stage = Stage::new(design);
        let work = problem.horizon
            * (stage.expansion.nodes().len() + 2 * size * stage.slopes.len() + shape.controls * size * size + 1_000);
        Ok(Self { design, stage, iterations: (BUDGET / work).clamp(4, 160) })
    }

    /// From one to sixteen starts with nominal parameters, over the horizon.
    pub fn improve(&self, system: &ClosedLoop, starts: &[Start]) -> Vec<Optimised> {
        let (horizon, width) = (self.design.problem().horizon, self.stage.width());
        let own = self.follow(system, starts);
        let mut descent = Descent {
            optimiser: self,
            step: Machine::new(&self.stage.step),
            sweep: Sweep::new(self.design, &self.stage),
            end: &own.rows[horizon * width..],
            best: own.clone(),
            trial: own.clone(),
            iterations: 0,
        };
        let before = descent.reprice(1.0);
        let negligible = TOLERANCE * self.cost_above_rest(starts, before);
        let stages = if self.stage.has_penalties() { &STRICTNESS[..] } else { &[1.0] };
        let mut expected = Doubles::default();
        for (done, &strictness) in stages.iter().enumerate() {
            descent.reprice(strictness);
            // A stage may use half of what is left, and the last one all of it.
            let left = self.iterations.saturating_sub(descent.iterations);
            expected = descent.descend(if done + 1 < stages.len() { left / 2 } else { left }.max(3), negligible);
        }

        let result = |lane: usize| {
            let (before, found) = (before.lane(lane), descent.best.cost.lane(lane));
            let (after, path) = if found < before { (found, &descent.best) } else { (before, &own) };
            let own_states = self.stage.controls..self.stage.controls + self.design.problem().states.len();
            let states = own_states.map(|at| path.rows.chunks(width).map(|row| row[at].lane(lane)).collect()).collect();
            Optimised { before, after, doubt: expected.lane(lane).max(found - before), states }
        };
        (0..starts.len()).map(result).collect()
    }

    /// Roughly, and over all lanes.
    fn cost_above_rest(&self, starts: &[Start], costs: Doubles) -> f64 {
        let steps = discounted_steps(self.design.problem());
        let resting = |lane: usize| self.design.rest(&starts[lane.min(starts.len() - 1)].reference).cost * steps;
        (costs - Doubles::from_fn(resting)).abs().finite_or(Doubles::default()).sum()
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
