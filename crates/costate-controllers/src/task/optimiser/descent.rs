//! Sixteen runs being improved: by iterative LQR on penalties, and by moving switches at random.
//!
//! Every run that is tried is also priced exactly, and only one that does the task can become the best.

use costate_autodiff::random::Stream;
use costate_autodiff::{LANES, Lanes, Machine, Number, Pack, Tape};
use costate_plants::{Control, Ending, Interval};
use rand::RngExt;

use super::stage::Stage;
use crate::task::TaskDesign;

type Doubles = Lanes<f64>;
type Rows = Vec<Vec<Doubles>>;

/// The iterations at each price of limits and bounds, and that price while switches are moved.
const ITERATIONS: usize = 12;
const SWITCHING_PRICE: f64 = 0.4;
/// The steps that moving switches may take in all, and the longest stretch that one move overwrites.
const SWITCHING_STEPS: usize = 150_000;
const LONGEST_MOVE: usize = 8;

pub(super) struct Descent<'a> {
    design: &'a TaskDesign,
    stage: &'a Stage,
    ranges: &'a [Option<Interval>],
    forward: Machine<Doubles>,
    backward: Machine<Doubles>,
    rows: Rows,
    /// Per step, the commands' changes and their gains.
    laws: Rows,
    /// The length of each run, and the price of limits and bounds.
    steps: Doubles,
    price: f64,
    /// The best run that does the task: its rows, its length, its whole cost, and its cost within the horizon.
    best: Rows,
    best_steps: Doubles,
    pub least: Doubles,
    pub reported: Doubles,
}

fn adopt(rows: &mut Rows, other: &Rows, [new, old]: [Doubles; 2]) {
    if (0..LANES).any(|lane| new.lane(lane) < old.lane(lane)) {
        let pairs = rows.iter_mut().flatten().zip(other.iter().flatten());
        pairs.for_each(|(own, &other)| *own = new.if_less(old, other, *own));
    }
}

impl<'a> Descent<'a> {
    pub fn new(
        design: &'a TaskDesign,
        (stage, backward): (&'a Stage, &Tape),
        ranges: &'a [Option<Interval>],
        rows: Rows,
        steps: Doubles,
    ) -> Self {
        let (forward, backward, none) =
            (Machine::new(&stage.forward), Machine::new(backward), Lanes::splat(f64::INFINITY));
        let laws = vec![vec![Lanes::default(); ranges.len() * (1 + stage.varying.len())]; rows.len()];
        let (best, price) = (rows.clone(), 0.0);
        Self {
            design,
            stage,
            ranges,
            forward,
            backward,
            rows,
            laws,
            steps,
            price,
            best,
            best_steps: steps,
            least: none,
            reported: none,
        }
    }

    fn longest(&self) -> usize {
        self.steps.0.into_iter().fold(1.0, f64::max) as usize
    }

    /// Runs the commands of `rows`, and fills in the beliefs. With a `pace`, the laws change the commands on the way.
    /// Returns the cost with penalties.
    fn run(&mut self, rows: &mut Rows, pace: Option<Doubles>) -> Doubles {
        let (size, controls, zero, one) = (self.stage.size, self.ranges.len(), Lanes::splat(0.0), Lanes::splat(1.0));
        let (ending, horizon, none) =
            (self.design.task.ending, self.design.problem.horizon, Lanes::splat(f64::INFINITY));
        let (mut belief, mut soft, mut total, mut early) = (rows[0][..size].to_vec(), zero, zero, zero);
        let (mut whole, mut length) = (none, self.steps);
        for (step, (row, law)) in rows.iter_mut().zip(&self.laws).enumerate().take(self.longest()) {
            for (control, range) in self.ranges.iter().enumerate() {
                let Some((range, pace)) = range.zip(pace) else { continue };
                let gains = self.stage.varying.iter().zip(law[controls + control..].iter().step_by(controls));
                let change = gains.fold(law[control] * pace, |sum, (&at, &gain)| sum + gain * (belief[at] - row[at]));
                row[size + control] = range.clip(row[size + control] + change.finite_or(zero));
            }
            row[..size].copy_from_slice(&belief);
            *row.last_chunk_mut().expect("a row ends with these") = [self.steps, Lanes::splat(self.price)];
            let (next, &[priced, cost, final_cost, breach, error]) =
                self.forward.run(&[row]).split_last_chunk().expect("a step ends with these");
            belief.copy_from_slice(next);
            (soft, total) = (soft + priced, breach.if_less(Lanes::splat(1e-3), total + cost, none));
            early = if step < horizon { total } else { early };
            let left = (self.steps - (step + 1) as f64).abs();
            let ended = error.if_less(one, total + final_cost, none);
            let ended = if ending == Ending::Goal { ended } else { left.if_less(Lanes::splat(0.5), ended, none) };
            length = whole.if_less(none, length, Lanes::splat((step + 1) as f64));
            whole = whole.if_less(none, whole, ended);
        }
        adopt(&mut self.best, rows, [whole, self.least]);
        self.best_steps = whole.if_less(self.least, length, self.best_steps);
        self.reported = whole.if_less(self.least, if self.design.task.ends() { whole } else { early }, self.reported);
        self.least = self.least.min(whole);
        soft.finite_or(none)
    }

    /// Runs the present commands at a price.
    fn reprice(&mut self, price: f64) -> Doubles {
        let mut rows = std::mem::take(&mut self.rows);
        self.price = price;
        let cost = self.run(&mut rows, None);
        self.rows = rows;
        cost
    }

    pub fn descend(&mut self, prices: &[f64]) {
        let (states, mut trial) = (self.stage.varying.len(), self.rows.clone());
        let mut damping = Lanes::splat(prices[0].max(1.0));
        for &price in prices {
            let mut cost = self.reprice(price);
            for _ in 0..ITERATIONS {
                let (mut value, longest) = (vec![Lanes::default(); states * (1 + states)], self.longest());
                for (row, law) in self.rows.iter().zip(&mut self.laws).take(longest).rev() {
                    let (own, next) = self.backward.run(&[row, &[damping], &value]).split_at(law.len());
                    law.copy_from_slice(own);
                    value.iter_mut().zip(next).for_each(|(value, next)| *value = next.finite_or(Lanes::splat(0.0)));
                }
                let (mut improved, mut factor) = (self.rows.clone(), Lanes::splat(10.0));
                for (pace, eased) in [(1.0, 0.2), (0.25, 1.5)] {
                    trial.clone_from(&self.rows);
                    let tried = self.run(&mut trial, Some(Lanes::splat(pace)));
                    adopt(&mut improved, &trial, [tried, cost]);
                    (factor, cost) = (tried.if_less(cost, Lanes::splat(eased), factor), cost.min(tried));
                }
                (self.rows, damping) = (improved, Interval::new(1e-7, 1e7).clip(damping * factor));
            }
        }
    }

    /// Overwrites a short stretch of one switch with a value, or delays or hastens all that follows, if that is cheaper.
    pub fn try_switches(&mut self, rng: &mut Stream) {
        let controls = self.design.problem.controls.iter().enumerate();
        let switches: Vec<(usize, &Control)> = controls.filter(|(_, control)| control.is_switched()).collect();
        let (mut cost, mut trial) = (self.reprice(SWITCHING_PRICE), self.rows.clone());
        let budget = if self.design.task.ending == Ending::Goal { SWITCHING_STEPS / 4 } else { SWITCHING_STEPS };
        for _ in 0..budget / self.longest() {
            trial.clone_from(&self.rows);
            for lane in 0..LANES {
                let (index, control) = switches[rng.random_range(0..switches.len())];
                let (at, steps) = (self.stage.size + index, (self.steps.lane(lane) as usize).max(1));
                let (first, length) = (rng.random_range(0..steps), rng.random_range(1..=LONGEST_MOVE));
                let (value, shift) =
                    (control.values[rng.random_range(0..control.values.len())], rng.random_range(-1..=1_i32) as isize);
                let end = if shift == 0 { steps.min(first + length) } else { rng.random_range(first..steps) + 1 };
                for (step, row) in trial.iter_mut().enumerate().take(end).skip(first) {
                    let shifted = self.rows[step.saturating_add_signed(shift).min(steps - 1)][at].lane(lane);
                    row[at].set_lane(lane, if shift == 0 { value } else { shifted });
                }
            }
            let tried = self.run(&mut trial, None);
            adopt(&mut self.rows, &trial, [tried, cost]);
            cost = cost.min(tried);
        }
    }

    /// Goes on from the best commands, squeezed into a run that is shorter by these shares, and by a step at least.
    pub fn shorten(&mut self, cuts: &[f64; LANES]) {
        for (lane, cut) in cuts.iter().enumerate().filter(|&(lane, _)| self.least.lane(lane).is_finite()) {
            let known = self.best_steps.lane(lane);
            let steps = (known - (known * cut).round().max(1.0)).max(1.0);
            self.steps.set_lane(lane, steps);
            for (step, row) in self.rows.iter_mut().enumerate().take(steps as usize) {
                let source = &self.best[((step as f64 + 0.5) * known / steps) as usize];
                (self.stage.size..self.stage.size + self.ranges.len())
                    .for_each(|at| row[at].set_lane(lane, source[at].lane(lane)));
            }
        }
    }
}
