//! One stage of a fit, at one length of window.

use std::ops::Range;

use nalgebra::{DMatrix, DVector};

use super::solve::{Objective, Ridge};
use super::{Belief, Estimate, Guess, System, Windows};
use crate::Record;
use crate::spans::split;
use crate::statistics::{Errors, Moments};
use crate::summary::Summary;

/// A fit in progress.
pub(crate) struct Stage<'a> {
    system: &'a System,
    record: &'a Record,
    summary: &'a Summary,
    rows: Vec<Range<usize>>,
    guess: Guess,
    estimate: Estimate,
    damping: f64,
    /// What is expected of each parameter; at first, nothing.
    pub ridge: Vec<Ridge>,
    /// Whether the parameters are all of one size. It starts as false.
    pub alike: bool,
    /// The errors as they stand.
    pub errors: Errors,
}

impl<'a> Stage<'a> {
    /// Cuts the spans into windows of about this length, and finds the starts that suit the estimate as it is.
    pub fn new(
        system: &'a System,
        (record, summary): (&'a Record, &'a Summary),
        (spans, length): (&[Range<usize>], usize),
        estimate: Estimate,
    ) -> Self {
        let (rows, frozen) = (split(spans, length), system.frozen(&estimate.parameters));
        let starts = estimate.starts(&frozen, record, &rows, summary.memory(), true);
        let mut guess = Guess { parameters: Vec::new(), starts };
        let windows = Windows { system: &frozen, record, rows: &rows, noise: &estimate.noise };
        Objective { windows, belief: &estimate.belief, ridge: &[], alike: false }
            .minimise(&mut guess, &mut 1e-4, 3, 1e-2);
        guess.parameters.clone_from(&estimate.parameters);
        let (ridge, errors) = (vec![Ridge::default(); system.parameters], Errors::new(system.outputs()));
        let mut stage =
            Self { system, record, summary, rows, guess, estimate, damping: 1e-3, ridge, alike: false, errors };
        stage.take_stock(false);
        stage
    }

    fn objective(&self) -> Objective<'_> {
        let windows =
            Windows { system: self.system, record: self.record, rows: &self.rows, noise: &self.estimate.noise };
        Objective { windows, belief: &self.estimate.belief, ridge: &self.ridge, alike: self.alike }
    }

    /// Takes at most this many steps, and then weighs each output by its own error again. Returns the share by which
    /// the errors fell.
    pub fn improve(&mut self, steps: usize, tolerance: f64) -> f64 {
        let (mut guess, mut damping, before) = (self.guess.clone(), self.damping, self.misfit());
        self.objective().minimise(&mut guess, &mut damping, steps, tolerance);
        (self.guess, self.damping) = (guess, damping);
        self.take_stock(false);
        1.0 - self.misfit() / before
    }

    /// One figure for the errors of all outputs.
    pub fn misfit(&self) -> f64 {
        self.summary.misfit(&self.errors.sizes())
    }

    pub fn parameters(&self) -> &[f64] {
        &self.guess.parameters
    }

    /// See [`Objective::information`].
    pub fn information(&self) -> Option<DMatrix<f64>> {
        self.objective().information(&self.guess)
    }

    /// Calls `see(row, state, outputs)` along every window.
    pub fn visit(&self, mut see: impl FnMut(usize, &[f64], &[f64])) {
        self.objective().windows.visit(&self.guess, |_, row, state, outputs| see(row, state, outputs));
    }

    fn take_stock(&mut self, of_states: bool) {
        let (mut errors, mut moments) = (Errors::new(self.system.outputs()), Moments::new(self.system.states));
        self.visit(|row, state, outputs| {
            errors.add(self.record.outputs.row(row), outputs, &self.system.angles);
            if of_states {
                moments.add(state);
            }
        });
        let sizes = errors.sizes();
        self.errors = errors;
        if sizes.iter().all(|size| size.is_finite()) {
            let bounded = sizes
                .iter()
                .zip(&self.summary.spreads)
                .map(|(size, spread)| size.max(self.summary.negligible / 30.0 * spread));
            self.estimate.noise = bounded.collect();
            self.estimate.drift = self.misfit().powi(2).min(1.0) / self.summary.memory() as f64;
            if of_states {
                // A state that never moved keeps a trace of its old spread.
                let old = DVector::from_fn(self.system.states, |state, _| 1e-6 * self.estimate.belief.variance(state));
                let covariance = (moments.covariance() + DMatrix::from_diagonal(&old)).as_slice().to_vec();
                self.estimate.belief = Belief { mean: moments.mean().as_slice().to_vec(), covariance };
            }
        }
    }

    /// What has been learnt.
    pub fn finish(&mut self) -> Estimate {
        self.take_stock(true);
        Estimate { parameters: self.guess.parameters.clone(), ..self.estimate.clone() }
    }
}
