//! Sweeps back and rolls forward, until the cost stops falling.

use costate_autodiff::{Machine, Number, Pack, vectorised};

use super::Doubles;
use super::stage::Stage;
use super::sweep::Sweep;
use super::terminal::Terminal;
use crate::design::Design;

/// The shares of a step that are tried, until one lowers the cost.
const STEP_SIZES: [f64; 4] = [1.0, 0.4, 0.12, 0.03];
const LEAST_DAMPING: f64 = 1e-6;

#[derive(Clone)]
pub(super) struct Path {
    /// Per step, the inputs of the [`Stage`]. Of the last row, only the states count.
    pub rows: Vec<Doubles>,
    pub cost: Doubles,
}

impl Path {
    /// Takes over the lanes of `other` that cost less than `bound`.
    #[inline(always)]
    pub fn adopt(&mut self, other: &Self, bound: Doubles) {
        for (own, &theirs) in self.rows.iter_mut().zip(&other.rows) {
            *own = other.cost.if_less(bound, theirs, *own);
        }
        self.cost = other.cost.if_less(bound, other.cost, self.cost);
    }
}

pub(super) struct Descent<'a> {
    stage: &'a Stage,
    step: Machine<Doubles>,
    sweep: Sweep<'a>,
    pub terminal: Terminal,
    pub best: Path,
    trial: Path,
    /// How many have been done.
    pub iterations: usize,
}

impl<'a> Descent<'a> {
    pub fn new(design: &'a Design, stage: &'a Stage, path: Path, terminal: Terminal) -> Self {
        let (step, sweep) = (Machine::new(&stage.step), Sweep::new(design, stage));
        Self { stage, step, sweep, terminal, best: path.clone(), trial: path, iterations: 0 }
    }

    /// Lengthens the best path to `steps`, by feedback toward the rows that `guide` gives for each time.
    pub fn extend(&mut self, steps: usize, guide: impl Fn(usize) -> Vec<Doubles>) {
        let width = self.stage.width();
        let kept = self.best.rows.len() / width - 1;
        self.trial.rows.clone_from(&self.best.rows);
        self.trial.rows.extend((kept + 1..=steps).flat_map(&guide));
        self.best.rows.truncate(kept * width);
        self.best.rows.extend((kept..=steps).flat_map(&guide));
        self.sweep.run(&self.best.rows, &self.terminal, Doubles::splat(LEAST_DAMPING));
        vectorised!(_ => self.roll_out(Doubles::default()));
        self.best.clone_from(&self.trial);
    }

    /// Replaces the best path by the one from the same start on which the controls go straight to `commands`.
    pub fn coast(&mut self, commands: &[Doubles]) {
        let (stage, width) = (self.stage, self.stage.width());
        for time in 0..self.best.rows.len() / width - 1 {
            let (row, next) = self.best.rows[time * width..].split_at_mut(width);
            for (control, &command) in commands.iter().enumerate() {
                let [low, high] = stage.bounds(time, control, row[control]);
                row[control] = stage.toward(control, command, row).clamp(low, high);
            }
            next[stage.controls..][..stage.states].copy_from_slice(&self.step.run(&[row])[..stage.states]);
        }
    }

    /// The cost of the cheapest step of a path.
    pub fn cheapest_step(&self, path: &Path) -> Doubles {
        let (mut step, rows) = (self.step.clone(), path.rows.chunks(self.stage.width()).rev().skip(1));
        rows.fold(Doubles::splat(f64::INFINITY), |least, row| least.min(step.run(&[row])[self.stage.states]))
    }

    /// Sets the factor on the penalties, and returns what the best path then costs.
    pub fn reprice(&mut self, strictness: f64) -> Doubles {
        let (stage, width) = (self.stage, self.stage.width());
        let rows = self.best.rows.chunks_mut(width).chain(self.trial.rows.chunks_mut(width));
        rows.for_each(|row| row[width - 1] = Doubles::splat(strictness));
        self.best.cost = self.end_cost(&self.best);
        for row in self.best.rows.chunks(width).rev().skip(1) {
            self.best.cost = self.best.cost * stage.discount + self.step.run(&[row])[stage.states];
        }
        self.best.cost
    }

    /// Iterates until all lanes together neither gain nor expect more than is `negligible`. Returns what each lane
    /// last expected and did not gain.
    pub fn descend(&mut self, iterations: usize, negligible: f64) -> Doubles {
        let (zero, mut damping, mut missed) = (Doubles::default(), Doubles::splat(LEAST_DAMPING), Doubles::default());
        for _ in 0..iterations {
            self.iterations += 1;
            let (expected, old) = (self.sweep.run(&self.best.rows, &self.terminal, damping), self.best.cost);
            for size in STEP_SIZES {
                vectorised!(_ => {
                    self.roll_out(self.best.cost.if_less(old, zero, Doubles::splat(size)));
                    self.best.adopt(&self.trial, self.best.cost);
                });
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
        let (stage, steps) = (self.stage, self.best.rows.len() / self.stage.width() - 1);
        let (&Stage { controls, states, .. }, width) = (stage, stage.width());
        let (mut errors, mut cost, mut weight) = (vec![sizes; states + 1], Doubles::default(), 1.0);
        for (time, old) in self.best.rows.chunks(width).take(steps).enumerate() {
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
            (cost, weight) = (cost + outputs[states] * weight, weight * stage.discount);
        }
        self.trial.cost = cost + self.end_cost(&self.trial) * weight;
    }

    fn end_cost(&self, path: &Path) -> Doubles {
        self.terminal.cost(self.stage, &path.rows[path.rows.len() - self.stage.width()..])
    }
}
