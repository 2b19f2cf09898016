//! Coordinates in which the loop, linearised at rest, shrinks every ball: `z = L (y − rest)`.
//!
//! A poor frame makes a proof slow or impossible, and never wrong.

use costate_autodiff::Tape;
use nalgebra::{DMatrix, DVector};

use crate::Refusal;
use crate::program::{Affine, Arithmetic, Builder, flatten};

pub struct Frame {
    /// From the held coordinates to where the moving variables are meant to rest.
    pub(super) goal: Tape,
    /// Per moving variable, how far from there it does: the coefficient for each of the [`monomials`].
    pub(super) offset: DMatrix<f64>,
    /// `L`, and its inverse as computed.
    pub matrix: DMatrix<f64>,
    pub inverse: DMatrix<f64>,
    /// Per moving variable and unit of `z`, how far `inverse` may be from the true one.
    pub(super) slack: Vec<f64>,
    /// The steps in which the linearised loop halves every ball.
    pub half_life: usize,
}

/// The products of up to two held coordinates, each as its factors.
pub(super) fn monomials(held: usize) -> impl Iterator<Item = Vec<usize>> {
    let pairs = (0..held).flat_map(|i| (0..=i).map(move |j| vec![i, j]));
    [Vec::new()].into_iter().chain((0..held).map(|i| vec![i])).chain(pairs)
}

pub(super) fn monomials_at(held: &[f64]) -> Vec<f64> {
    monomials(held.len()).map(|factors| factors.iter().map(|&i| held[i]).product()).collect()
}

impl Frame {
    /// Nothing, unless the matrix is well enough conditioned to bound its inverse.
    pub(super) fn new(goal: Tape, offset: DMatrix<f64>, matrix: DMatrix<f64>) -> Option<Self> {
        let (inverse, size) = (matrix.clone().try_inverse()?, matrix.nrows());
        // With `L S = I + E`, the true inverse is `S (I + E)⁻¹`, and `(I + E)⁻¹` is within `2 |E|` of `I`.
        let residual = (&matrix * &inverse - DMatrix::identity(size, size)).abs().sum();
        let error = residual + (matrix.abs() * inverse.abs()).sum() * 16.0 * f64::EPSILON;
        let slack = inverse.row_iter().map(|row| 2.0 * error * row.abs().sum()).collect();
        (error < 1e-6).then_some(Self { goal, offset, matrix, inverse, slack, half_life: 0 })
    }

    /// About the goal itself, with each variable over its scale.
    pub(super) fn plain(goal: Tape, scales: &DVector<f64>) -> Option<Self> {
        let offset = DMatrix::zeros(scales.len(), monomials(goal.inputs()).count());
        Self::new(goal, offset, DMatrix::from_diagonal(&scales.map(f64::recip)))
    }

    /// The moving variables at rest.
    pub fn rest_at(&self, held: &[f64]) -> DVector<f64> {
        DVector::from_vec(self.goal.evaluate(held)) + &self.offset * DVector::from_vec(monomials_at(held))
    }

    /// The same in a program.
    pub fn rest_of(&self, builder: &mut Builder) -> Result<Vec<Affine>, Refusal> {
        let held: Vec<Affine> = (0..self.goal.inputs()).map(Affine::source).collect();
        let goal = flatten(builder, (&self.goal, None), &held, Arithmetic::Exact)?;
        let term = |factors: Vec<usize>| match factors[..] {
            [i] => held[i].clone(),
            [i, j] => builder.product(&held[i], &held[j]),
            _ => Affine::constant(1.0),
        };
        let terms: Vec<Affine> = monomials(held.len()).map(term).collect();
        let offsets = self.offset.row_iter().map(|row| Affine::sum(row.iter().copied().zip(&terms), 0.0));
        Ok(offsets.zip(goal).map(|(offset, goal)| goal.plus(1.0, &offset)).collect())
    }

    /// The moving variables, if the coordinates are the sources from `first` on.
    pub fn variables(&self, first: usize, rest: &[Affine]) -> Vec<Affine> {
        let sources: Vec<Affine> = (first..first + rest.len()).map(Affine::source).collect();
        let variable = |(index, rest): (usize, &Affine)| {
            let mut offset = Affine::sum(self.inverse.row(index).iter().copied().zip(&sources), 0.0);
            offset.terms.iter_mut().for_each(|term| term.slack += self.slack[index]);
            offset.plus(1.0, rest)
        };
        rest.iter().enumerate().map(variable).collect()
    }

    /// The coordinates of the moving variables.
    pub fn coordinates(&self, variables: &[Affine], rest: &[Affine]) -> Vec<Affine> {
        let offsets: Vec<Affine> = variables.iter().zip(rest).map(|(value, rest)| value.plus(-1.0, rest)).collect();
        self.matrix.row_iter().map(|row| Affine::sum(row.iter().copied().zip(&offsets), 0.0)).collect()
    }

    /// How far from rest a moving variable can be in the ball of this radius.
    pub fn reach(&self, variable: usize, radius: f64) -> f64 {
        (self.inverse.row(variable).norm() + self.slack[variable] * self.slack.len() as f64) * radius * (1.0 + 1e-9)
    }
}
