//! An error in predicting a reading, as a function of the change.

use costate_autodiff::{Number, Var};
use costate_controllers::Cell;
use costate_controllers::observer::Memory;
use costate_plants::symbolic::dot;

/// Keeps a division finite when the candidate is the nominal model.
const TINY: f64 = 1e-12;

/// A reading less its prediction, in the scale of what was predicted. Filters treat all its entries alike.
#[derive(Clone, Debug)]
pub(super) struct PredictionError<'g> {
    /// Under the candidate, which is the estimate of least squares.
    pub candidate: Var<'g>,
    /// Under the nominal parameters.
    pub nominal: Var<'g>,
    /// The slope of the candidate's prediction by the change.
    pub slope: Vec<Var<'g>>,
}

impl<'g> PredictionError<'g> {
    pub fn entries(&self) -> Vec<Var<'g>> {
        [&[self.candidate, self.nominal], &self.slope[..]].concat()
    }

    fn from_entries(entries: &[Var<'g>]) -> Self {
        Self { candidate: entries[0], nominal: entries[1], slope: entries[2..].to_vec() }
    }

    /// New cells for another of this size, and what they hold.
    pub fn recall_like(&self, memory: &mut Memory<'g>, cell: &Cell) -> (Vec<Var<'g>>, Self) {
        let cells = memory.recall_many(cell, self.entries().len());
        (cells.clone(), Self::from_entries(&cells))
    }

    /// Combines each entry with the other's.
    pub fn zip(&self, other: &Self, combine: impl Fn(Var<'g>, Var<'g>) -> Var<'g>) -> Self {
        let pairs = self.entries().into_iter().zip(other.entries());
        Self::from_entries(&pairs.map(|(own, other)| combine(own, other)).collect::<Vec<_>>())
    }

    /// The same, had the candidate already `moved`.
    pub fn after(&self, moved: &[Var<'g>]) -> Self {
        Self { candidate: self.candidate - dot(&self.slope, moved), ..self.clone() }
    }

    /// The error under another `change`: a parabola that is exact for the `candidate` and for no change.
    pub fn under(&self, change: &[Var<'g>], candidate: &[Var<'g>]) -> Var<'g> {
        let (way, one) = (minus(candidate, change), self.nominal.constant(1.0));
        let bend = self.nominal - self.candidate - dot(&self.slope, candidate);
        let share = ((dot(&way, &way) + TINY) / (dot(candidate, candidate) + TINY)).min(one);
        self.candidate + dot(&self.slope, &way) + bend * share
    }
}

/// The first values less the second.
pub(super) fn minus<'g>(first: &[Var<'g>], second: &[Var<'g>]) -> Vec<Var<'g>> {
    first.iter().zip(second).map(|(&first, &second)| first - second).collect()
}
