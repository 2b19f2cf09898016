//! The slopes of a window's simulated outputs, by the parameters and by its start.

use std::ops::Range;

use costate_autodiff::{LANES, Lanes, Machine, Number, Pack, Simd, vectorised};
use nalgebra::DMatrix;
use rayon::prelude::*;

use super::gram::{Gram, entry};
use super::windows::{OUTLIER, set_lane, with_parameters};
use super::{Guess, Windows};

/// Carries the slopes of the state along a window.
pub(super) struct Sweep<'a> {
    windows: &'a Windows<'a>,
    slopes: Machine<Lanes<f64>>,
    pub gram: Gram,
    /// A padded row for each output and each state, at this step and the next.
    now: Vec<Lanes<f64>>,
    next: Vec<Lanes<f64>>,
}

impl<'a> Sweep<'a> {
    pub fn new(windows: &'a Windows<'a>, guess: &Guess) -> Self {
        let system = windows.system;
        let gram = Gram::new(system.parameters + 1 + system.states);
        let now = vec![Lanes::default(); (system.outputs() + system.states) * gram.packs()];
        Self { windows, slopes: with_parameters(&system.slopes, guess), gram, next: now.clone(), now }
    }

    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, rows: Range<usize>, path: &[f64]) {
        let Windows { system, record, noise, .. } = *self.windows;
        let (states, outputs, packs) = (system.states, system.outputs(), self.gram.packs());
        self.now.fill(Lanes::default());
        for state in 0..states {
            *entry(&mut self.now[(outputs + state) * packs..], system.parameters + 1 + state) = 1.0;
        }
        for (first, points) in rows.step_by(LANES).zip(path.chunks(LANES * (states + outputs))) {
            let points = points.chunks_exact(states + outputs).enumerate();
            for (lane, point) in points.clone() {
                set_lane(self.slopes.inputs_mut(), lane, &point[..states]);
                set_lane(&mut self.slopes.inputs_mut()[states..], lane, record.inputs.row(first + lane));
            }
            self.slopes.rerun();
            for (lane, point) in points {
                self.advance(simd, lane);
                for (output, &measured) in record.outputs.row(first + lane).iter().enumerate() {
                    if measured.is_nan() {
                        continue;
                    }
                    let error = system.error(output, measured, point[states + output]);
                    let weight = (OUTLIER * noise[output] / error.abs()).min(1.0).sqrt() / noise[output];
                    self.gram.add(
                        &self.now[output * packs..][..packs],
                        #[inline(always)]
                        |row| {
                            *entry(row, system.parameters) = error;
                            for pack in row {
                                *pack = *pack * weight;
                            }
                        },
                    );
                }
            }
        }
    }

    /// The chain rule for one step, whose own slopes are in this lane.
    #[inline(always)]
    fn advance<S: Simd>(&mut self, simd: S, lane: usize) {
        let (system, packs) = (self.windows.system, self.gram.packs());
        let (by_state, by_parameter) = self.slopes.outputs().split_at(system.by_state.len());
        self.next.fill(Lanes::default());
        for (&(result, state), slope) in system.by_state.iter().zip(by_state) {
            let from = &self.now[(system.outputs() + state) * packs..][..packs];
            for (to, from) in self.next[result * packs..][..packs].iter_mut().zip(from) {
                for part in 0..Lanes::<f64>::parts::<S>() {
                    let from = from.load(simd, part);
                    to.store(part, from.mul_add(from.constant(slope.0[lane]), to.load(simd, part)));
                }
            }
        }
        for (&(result, parameter), slope) in system.by_parameter.iter().zip(by_parameter) {
            *entry(&mut self.next, result * packs * LANES + parameter) += slope.0[lane];
        }
        std::mem::swap(&mut self.now, &mut self.next);
    }
}

/// Gauss and Newton's equations, as `Σ r rᵀ` over rows `r` of slopes by the parameters, the error, and slopes by a start.
pub(super) struct Normal {
    /// The lower triangle for the parameters and the error.
    pub shared: DMatrix<f64>,
    /// Per window, the rows for its start, up to the diagonal.
    pub own: Vec<DMatrix<f64>>,
}

impl Windows<'_> {
    pub(super) fn linearise(&self, guess: &Guess) -> Normal {
        let (states, shared) = (self.system.states, self.system.parameters + 1);
        let part = |windows: Range<usize>| {
            let (mut sweep, mut own) = (Sweep::new(self, guess), Vec::new());
            self.run(guess, windows, |window, path| {
                vectorised!(simd => sweep.add(simd, self.rows[window].clone(), path));
                own.push(sweep.gram.take_rows(shared..shared + states));
            });
            Normal { shared: sweep.gram.take_rows(0..shared), own }
        };
        let mut whole = Normal { shared: DMatrix::zeros(shared, shared), own: Vec::new() };
        for part in self.parts().map(part).collect::<Vec<_>>() {
            whole.shared += part.shared;
            whole.own.extend(part.own);
        }
        whole
    }
}
