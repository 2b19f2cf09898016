//! The simulation error over a set of windows, and its normal equations.

use std::ops::Range;

use costate_autodiff::{LANES, Lanes, Machine, Pack};
use rayon::prelude::*;

use super::System;
use crate::Record;

/// An error beyond this many standard deviations counts in proportion, not squared, so that spikes do not rule.
pub(super) const OUTLIER: f64 = 3.0;
/// The windows are shared out in at most this many parts, whatever the threads, so that sums keep their order.
const PARTS: usize = 8;

/// The unknowns.
#[derive(Clone, Debug)]
pub(crate) struct Guess {
    pub parameters: Vec<f64>,
    /// The first state of each window, one after another.
    pub starts: Vec<f64>,
}

/// A system, and the stretches of a record on which it is simulated.
pub(crate) struct Windows<'a> {
    pub system: &'a System,
    pub record: &'a Record,
    pub rows: &'a [Range<usize>],
    /// Per output, the size of an ordinary error.
    pub noise: &'a [f64],
}

impl Windows<'_> {
    /// Simulates every window, and calls `see(window, row, state, outputs)` for each row of each in turn.
    pub fn visit(&self, guess: &Guess, mut see: impl FnMut(usize, usize, &[f64], &[f64])) {
        let states = self.system.states;
        self.run(guess, 0..self.rows.len(), |window, path| {
            for (row, point) in self.rows[window].clone().zip(path.chunks_exact(states + self.system.outputs())) {
                see(window, row, &point[..states], &point[states..]);
            }
        });
    }

    /// The sum of the squared errors in standard deviations. Infinite if a simulation fails.
    pub(super) fn cost(&self, guess: &Guess) -> f64 {
        let (system, width) = (self.system, self.system.states + self.system.outputs());
        let part = |windows: Range<usize>| {
            let mut sum = 0.0;
            self.run(guess, windows, |window, path| {
                for (row, point) in self.rows[window].clone().zip(path.chunks_exact(width)) {
                    let measured = self.record.outputs.row(row).iter().enumerate();
                    for (output, &measured) in measured.filter(|(_, value)| !value.is_nan()) {
                        let size =
                            system.error(output, measured, point[system.states + output]).abs() / self.noise[output];
                        sum += if size <= OUTLIER { size * size } else { OUTLIER * (2.0 * size - OUTLIER) };
                    }
                }
            });
            sum
        };
        let sum: f64 = self.parts().map(part).collect::<Vec<f64>>().iter().sum();
        if sum.is_nan() { f64::INFINITY } else { sum }
    }

    pub(super) fn parts(&self) -> impl IndexedParallelIterator<Item = Range<usize>> {
        let (count, size) = (self.rows.len(), self.rows.len().div_ceil(PARTS).next_multiple_of(LANES).max(1));
        (0..count.div_ceil(size)).into_par_iter().map(move |part| part * size..count.min((part + 1) * size))
    }

    /// Simulates windows sixteen at a time, and hands over each one's path: row by row, the state and the outputs.
    pub(super) fn run(&self, guess: &Guess, windows: Range<usize>, mut done: impl FnMut(usize, &[f64])) {
        let (System { states, inputs, .. }, outputs) = (self.system, self.system.outputs());
        let mut machine = with_parameters(&self.system.step, guess);
        let mut paths = vec![Vec::new(); LANES];
        for first in windows.clone().step_by(LANES) {
            let group = &self.rows[first..windows.end.min(first + LANES)];
            for (index, state) in machine.inputs_mut()[..*states].iter_mut().enumerate() {
                *state = Lanes::from_fn(|lane| guess.starts[(first + lane % group.len()) * states + index]);
            }
            for step in 0..group.iter().map(Range::len).max().unwrap_or(0) {
                let running = || group.iter().enumerate().filter(|(_, rows)| step < rows.len());
                let given = &mut machine.inputs_mut()[*states..states + inputs];
                for (lane, rows) in running() {
                    set_lane(given, lane, self.record.inputs.row(rows.start + step));
                }
                machine.rerun();
                let (state, results) = machine.inputs_and_outputs();
                for (lane, _) in running() {
                    paths[lane].extend(state[..*states].iter().chain(&results[..outputs]).map(|pack| pack.0[lane]));
                }
                state[..*states].copy_from_slice(&results[outputs..]);
            }
            for (lane, path) in paths[..group.len()].iter_mut().enumerate() {
                done(first + lane, path);
                path.clear();
            }
        }
    }
}

pub(super) fn with_parameters(machine: &Machine<Lanes<f64>>, guess: &Guess) -> Machine<Lanes<f64>> {
    let mut machine = machine.clone();
    let last = machine.inputs_mut().iter_mut().rev();
    last.zip(guess.parameters.iter().rev()).for_each(|(pack, &value)| *pack = Lanes::splat(value));
    machine
}

#[inline(always)]
pub(super) fn set_lane(packs: &mut [Lanes<f64>], lane: usize, values: &[f64]) {
    packs.iter_mut().zip(values).for_each(|(pack, &value)| pack.0[lane] = value);
}

#[cfg(test)]
mod tests {
    use costate_autodiff::{Number, random};

    use super::*;
    use crate::{Column, Columns, Log, Sampling};

    #[test]
    fn normal_equations_match_differences() {
        // More parameters than a pack holds, windows of unequal lengths, outliers and a missing value.
        let system = System::trace([2, 1, 20], vec![false], |graph, [x, u, p]| {
            let waves = graph.sum((1..20).map(|at| p[at] * (x[0] * (at as f64 / 10.0) + u[0]).sin()));
            vec![x[0] + x[1] * p[0], x[0] * 0.5 + x[1] * 0.3, x[1] * 0.6 + waves * 0.05]
        });
        let mut rng = random::stream(1, 0);
        let mut draw = |count: usize| (0..count).map(|_| random::normal(&mut rng)).collect::<Vec<_>>();
        let text: String = draw(120).chunks(2).map(|pair| format!("{},{}\n", pair[0], pair[1])).collect();
        let columns = Columns { required: vec![Column::named("u"), Column::named("y")], ..Columns::default() };
        let log = Log::parse("log", format!("u,y\n1,\n{text}").as_bytes(), &columns).unwrap();
        let record = Record::new(&[log], &["u".into()], &["y".into()], Sampling::default()).unwrap();
        let windows = Windows { system: &system, record: &record, rows: &[0..40, 40..61], noise: &[0.5] };
        let guess = Guess { parameters: draw(20), starts: draw(4) };
        let normal = windows.linearise(&guess);
        for unknown in 0..24 {
            let cost = |by: f64| {
                let mut nudged = guess.clone();
                *nudged.parameters.iter_mut().chain(&mut nudged.starts).nth(unknown).unwrap() += by;
                windows.cost(&nudged)
            };
            let product = unknown
                .checked_sub(20)
                .map_or_else(|| normal.shared[(20, unknown)], |at| normal.own[at / 2][(at % 2, 20)]);
            assert!((2.0 * product + (cost(1e-6) - cost(-1e-6)) / 2e-6).abs() < 1e-5, "unknown {unknown}");
        }
    }
}
