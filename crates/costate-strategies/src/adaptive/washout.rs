//! The errors of prediction that are left beside the loads of `offset_free`, when every state is read.
//!
//! Under any model those loads are a running mean of its errors. So each error, and its slopes, have that mean taken off.

use costate_autodiff::Var;
use costate_controllers::Cell;
use costate_controllers::observer::{Memory, select};

use super::error::PredictionError;

/// Per error, the cells for its mean, and that mean after this step.
pub(super) struct Washout<'g>(Vec<(Vec<Var<'g>>, PredictionError<'g>)>);

impl<'g> Washout<'g> {
    /// Takes off the means, which follow the errors at `rate` where the flag `measured` is one.
    pub fn new(memory: &mut Memory<'g>, errors: &mut [PredictionError<'g>], measured: Var<'g>, rate: f64) -> Self {
        let wash = |(index, error): (usize, &mut PredictionError<'g>)| {
            let (cells, mean) = error.recall_like(memory, &Cell::new(format!("mean error {index}")));
            *error = error.zip(&mean, |fresh, mean| fresh - mean);
            (cells, error.zip(&mean, |left, mean| select(measured, mean + left * rate, mean)))
        };
        Self(errors.iter_mut().enumerate().map(wash).collect())
    }

    /// Per error, how much more its load would be under the `new` change than under the `old`.
    pub fn transfer(&self, candidate: &[Var<'g>], [old, new]: [&[Var<'g>]; 2]) -> Vec<Var<'g>> {
        self.0.iter().map(|(_, mean)| mean.under(new, candidate) - mean.under(old, candidate)).collect()
    }

    /// Keeps the means, for a candidate that has `moved`.
    pub fn store(self, memory: &mut Memory<'g>, moved: &[Var<'g>]) {
        for (cells, mean) in self.0 {
            memory.store_if_finite(&cells, &mean.after(moved).entries());
        }
    }
}
