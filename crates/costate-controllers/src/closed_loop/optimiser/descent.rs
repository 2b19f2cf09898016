//! Sweeps back and rolls forward, until the cost stops falling.

use costate_autodiff::{Machine, Number, Pack, vectorised};

use super::stage::Stage;
use super::sweep::Sweep;
use super::{Doubles, Optimiser};

/// The shares of a step that are tried, until one lowers the cost.
const STEP_SIZES: [f64; 4] = [1.0, 0.4, 0.12, 0.03];

#[derive(Clone)]
pub(super) struct Path {
    /// Per step, the inputs of the [`Stage`]. Of the last row, only the states count.
    pub rows: Vec<Doubles>,
    pub cost: Doubles,
}

pub(super) struct Descent<'a> {
    pub optimiser: &'a Optimiser<'a>,
    pub step: Machine<Doubles>,
    pub sweep: Sweep<'a>,
    /// The last row of the controller's own path.
    pub end: &'a [Doubles],
    pub best: Path,
    pub trial: Path,
    /// How many have been done.
    pub iterations: usize,
}

impl Descent<'_> {
    /// Sets the factor on the penalties, and returns what the best path then costs.
    pub fn reprice(&mut self, strictness: f64) -> Doubles {
        let (stage, width) = (&self.optimiser.stage, self.optimiser.stage.width());
        let rows = self.best.rows.chunks_mut(width).chain(self.trial.rows.chunks_mut(width));
        rows.for_each(|row| row[width - 1] = Doubles::splat(strictness));
        self.best.cost = self.end_cost(&self.best);
        for row in self.best.rows.chunks(width).rev().skip(1) {
            self.best.cost =
                self.best.cost * self.optimiser.design.problem().discount + self.step.run(&[row])[stage.states];
        }
        self.best.cost
    }

    /// Iterates until all lanes together neither gain nor expect more than is `negligible`. Returns what each lane
    /// last expected and did not gain.
    pub fn descend(&mut self, iterations: usize, negligible: f64) -> Doubles {
        let (zero, mut damping, mut missed) = (Doubles::default(), Doubles::splat(1e-6), Doubles::default());
        for _ in 0..iterations {
            self.iterations += 1;
            let (expected, old) = (self.sweep.run(&self.best.rows, self.end, damping), self.best.cost);
            for size in STEP_SIZES {
                vectorised!(_ => {
                    self.roll_out(self.best.cost.if_less(old, zero, Doubles::splat(size)));
                    for (best, &trial) in self.best.rows.iter_mut().zip(&self.trial.rows) {
                        *best = self.trial.cost.if_less(self.best.cost, trial, *best);
                    }
                });
                self.best.cost = self.best.cost.min(self.trial.cost);
                if self.best.cost.if_less(old, zero, expected.abs()).sum() <= negligible {
                    break;
                }
            }
            damping = self.best.cost.if_less(old, damping * 0.3, (damping * 10.0).max(Doubles::splat(1e-3)));
            // More damping promises less, so a lane that is stuck keeps its largest promise.
            missed = (expected - (old - self.best.cost)).max(self.best.cost.if_less(old, zero, missed));
            if (old - self.best.cost).max(expected).sum() <= negligible {
                break;
            }
        }
        missed
    }

    /// Runs the law that the sweep found around the best path, with each lane's feedforward scaled by its size.
    #[inline(always)]
    fn roll_out(&mut self, sizes: Doubles) {
        let (problem, stage) = (self.optimiser.design.problem(), &self.optimiser.stage);
        let (&Stage { controls, states, .. }, width) = (stage, stage.width());
        let (mut errors, mut cost, mut weight) = (vec![sizes; states + 1], Doubles::default(), 1.0);
        for (time, old) in self.best.rows.chunks(width).take(problem.horizon).enumerate() {
            let (row, next) = self.trial.rows[time * width..].split_at_mut(width);
            stage.errors(row, old, &mut errors);
            for (control, gains) in self.sweep.gains(time).enumerate() {
                let mut wanted = old[control];
                for (&gain, &error) in gains.iter().zip(&errors) {
                    wanted = wanted - gain * error;
                }
                let [low, high] = stage.bounds(time, control, old[control]);
                row[control] = wanted.clamp(low, high);
            }
            let outputs = self.step.run(&[row]);
            next[controls..controls + states].copy_from_slice(&outputs[..states]);
            (cost, weight) = (cost + outputs[states] * weight, weight * problem.discount);
        }
        self.trial.cost = cost + self.end_cost(&self.trial) * weight;
    }

    fn end_cost(&self, path: &Path) -> Doubles {
        let stage = &self.optimiser.stage;
        let mut errors = vec![Doubles::default(); stage.states];
        stage.errors(&path.rows[path.rows.len() - stage.width()..], self.end, &mut errors);
        errors
            .iter()
            .zip(&stage.end_prices)
            .fold(Doubles::default(), |sum, (error, &price)| sum + error.square() * price)
    }
}
