//! Normal densities, in any kind of number.

use costate_autodiff::Number;
use costate_plants::symbolic::dot;
use nalgebra::{DMatrix, DVector};

use crate::Error;

/// The density of `mean + factor ε` for standard normal `ε`.
#[derive(Clone, Debug, PartialEq)]
pub struct Normal<N> {
    /// Its mean.
    pub mean: Vec<N>,
    /// The lower Cholesky factor of its covariance, by rows, each ending on the diagonal.
    pub factor: Vec<Vec<N>>,
}

impl<N: Number> Normal<N> {
    /// Independent variables with these standard deviations.
    pub fn independent(mean: &[N], std: &[N]) -> Self {
        let row = |(index, &std): (usize, &N)| [vec![std.constant(0.0); index], vec![std]].concat();
        Self { mean: mean.to_vec(), factor: std.iter().enumerate().map(row).collect() }
    }

    /// The same density in another kind of number.
    pub fn map<M>(&self, convert: impl Fn(N) -> M) -> Normal<M> {
        let all = |numbers: &Vec<N>| numbers.iter().map(|&number| convert(number)).collect();
        Normal { mean: all(&self.mean), factor: self.factor.iter().map(all).collect() }
    }

    /// The point that the standard normal numbers `unit` stand for.
    pub fn draw(&self, unit: &[N]) -> Vec<N> {
        self.mean.iter().zip(&self.factor).map(|(&mean, row)| mean + dot(row, unit)).collect()
    }

    /// The covariance, by rows.
    pub fn covariance(&self) -> Vec<N> {
        self.factor.iter().flat_map(|row| self.factor.iter().map(|other| dot(row, other))).collect()
    }

    /// The logarithm of the density at `point`.
    pub fn ln_density(&self, point: &[N]) -> N {
        let unit = self.whiten(self.deviation(point));
        -(dot(&unit, &unit) + unit.len() as f64 * std::f64::consts::TAU.ln()) * 0.5 - self.ln_volume()
    }

    /// The Kullback-Leibler divergence of this density from `ideal`:
    /// `½ [δᵀ Σᵢ⁻¹ δ + tr(Σᵢ⁻¹ Σ) − n − ln det(Σᵢ⁻¹ Σ)]`, with `δ` the difference of the means.
    ///
    /// ```
    /// # use costate_fpd::Normal;
    /// let (actual, ideal) = (Normal::independent(&[3.0], &[2.0]), Normal::independent(&[1.0], &[2.0]));
    /// assert!((actual.divergence(&ideal) - 0.5_f64).abs() < 1e-12);
    /// ```
    pub fn divergence(&self, ideal: &Self) -> N {
        let (size, zero) = (self.mean.len(), self.mean[0].constant(0.0));
        let column = |column: usize| self.factor.iter().map(|row| *row.get(column).unwrap_or(&zero)).collect();
        let vectors = std::iter::once(ideal.deviation(&self.mean)).chain((0..size).map(column));
        let squares = vectors.map(|vector| ideal.whiten(vector)).fold(zero, |sum, unit| sum + dot(&unit, &unit));
        (squares - size as f64) * 0.5 + ideal.ln_volume() - self.ln_volume()
    }

    pub(crate) fn deviation(&self, point: &[N]) -> Vec<N> {
        point.iter().zip(&self.mean).map(|(&value, &mean)| value - mean).collect()
    }

    /// `factor⁻¹ vector`.
    pub(crate) fn whiten(&self, mut vector: Vec<N>) -> Vec<N> {
        for (index, row) in self.factor.iter().enumerate() {
            let rest = (0..index).fold(vector[index], |rest, column| rest - row[column] * vector[column]);
            vector[index] = rest / row[index];
        }
        vector
    }

    fn ln_volume(&self) -> N {
        let diagonal = self.factor.iter().enumerate().map(|(index, row)| row[index].abs().ln());
        diagonal.fold(self.mean[0].constant(0.0), |sum, term| sum + term)
    }

    /// The mean, then the rows of the factor.
    pub(crate) fn flat(&self) -> Vec<N> {
        [self.mean.clone(), self.factor.concat()].concat()
    }

    /// Reads what [`Normal::flat`] wrote.
    pub(crate) fn from_flat(size: usize, flat: &[N]) -> Self {
        let row = |index: usize| flat[size + triangle(index)..][..=index].to_vec();
        Self { mean: flat[..size].to_vec(), factor: (0..size).map(row).collect() }
    }
}

impl Normal<f64> {
    /// The density with this mean and covariance. `name` tells an error which covariance is meant.
    pub fn new(mean: &DVector<f64>, covariance: &DMatrix<f64>, name: &str) -> Result<Self, Error> {
        if covariance.shape() != (mean.len(), mean.len()) || mean.is_empty() {
            return Err(Error::WrongSize(name.to_owned()));
        }
        let symmetric = (covariance - covariance.transpose()).norm() <= 1e-9 * covariance.norm();
        let factor = covariance.clone().cholesky().filter(|_| symmetric);
        let factor = factor.ok_or_else(|| Error::NotPositiveDefinite(name.to_owned()))?.unpack();
        let row = |row: usize| (0..=row).map(|column| factor[(row, column)]).collect();
        Ok(Self { mean: mean.as_slice().to_vec(), factor: (0..mean.len()).map(row).collect() })
    }

    /// The covariance as a matrix.
    pub fn covariance_matrix(&self) -> DMatrix<f64> {
        DMatrix::from_vec(self.mean.len(), self.mean.len(), self.covariance())
    }

    /// `factor⁻¹`.
    pub(crate) fn inverse_factor(&self) -> DMatrix<f64> {
        let size = self.mean.len();
        let column = |column| self.whiten((0..size).map(|row| f64::from(row == column)).collect());
        DMatrix::from_iterator(size, size, (0..size).flat_map(column))
    }

    /// The inverse of the covariance.
    pub(crate) fn precision(&self) -> DMatrix<f64> {
        let inverse = self.inverse_factor();
        inverse.transpose() * inverse
    }
}

/// Entries in the lower triangle of a square matrix.
pub(crate) fn triangle(size: usize) -> usize {
    size * (size + 1) / 2
}
