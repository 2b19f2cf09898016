//! Normal densities and their mixtures, in any kind of number.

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

/// Numbers that describe one component of a flat [`Mixture`].
pub(crate) fn component_length(size: usize) -> usize {
    1 + size + triangle(size)
}

/// A weighted sum of normal densities: a randomised controller at one state, or a plant's next state.
#[derive(Clone, Debug, PartialEq)]
pub struct Mixture<N> {
    /// The logarithms of the weights, which sum to one.
    pub ln_weights: Vec<N>,
    /// The components.
    pub components: Vec<Normal<N>>,
}

impl<N: Number> Mixture<N> {
    /// Components with weights in proportion to the exponentials of `scores`.
    pub fn new(scores: &[N], components: Vec<Normal<N>>) -> Self {
        let ln_weights = match scores {
            [only] => vec![only.constant(0.0)],
            _ => scores.iter().map(|&score| score - ln_sum_exp(scores)).collect(),
        };
        Self { ln_weights, components }
    }

    /// The logarithm of the density at `point`.
    pub fn ln_density(&self, point: &[N]) -> N {
        let terms = self.ln_weights.iter().zip(&self.components);
        ln_sum_exp(&terms.map(|(&ln_weight, normal)| ln_weight + normal.ln_density(point)).collect::<Vec<_>>())
    }

    /// The component that a number uniform in [0, 1) picks.
    pub fn pick(&self, uniform: N) -> Normal<N> {
        self.assemble(|entry| self.select(uniform, entry))
    }

    /// `value` of the index of the component that `uniform` picks.
    pub(crate) fn select(&self, uniform: N, value: impl Fn(usize) -> N) -> N {
        let (mut picked, mut passed) = (value(0), self.ln_weights[0].exp());
        for (index, ln_weight) in self.ln_weights.iter().enumerate().skip(1) {
            (picked, passed) = (uniform.if_less(passed, picked, value(index)), passed + ln_weight.exp());
        }
        picked
    }

    /// The component with the largest weight.
    pub fn likeliest(&self) -> Normal<N> {
        self.assemble(|entry| {
            let better = |(top, best): (N, N), (index, &ln_weight): (usize, &N)| {
                (top.max(ln_weight), top.if_less(ln_weight, entry(index), best))
            };
            self.ln_weights.iter().enumerate().skip(1).fold((self.ln_weights[0], entry(0)), better).1
        })
    }

    /// The normal density each of whose numbers `choose` makes from the same number of every component.
    fn assemble(&self, choose: impl Fn(&dyn Fn(usize) -> N) -> N) -> Normal<N> {
        let flats: Vec<_> = self.components.iter().map(Normal::flat).collect();
        let chosen: Vec<N> = (0..flats[0].len()).map(|at| choose(&|index| flats[index][at])).collect();
        Normal::from_flat(self.components[0].mean.len(), &chosen)
    }

    /// The same density in another kind of number.
    pub fn map<M>(&self, convert: impl Fn(N) -> M) -> Mixture<M> {
        let components = self.components.iter().map(|normal| normal.map(&convert)).collect();
        Mixture { ln_weights: self.ln_weights.iter().map(|&ln_weight| convert(ln_weight)).collect(), components }
    }

    /// The outputs of a law's tape: per component, the logarithm of its weight, its mean, and the rows of its factor.
    pub fn flat(&self) -> Vec<N> {
        let terms = self.ln_weights.iter().zip(&self.components);
        terms.flat_map(|(&ln_weight, normal)| std::iter::once(ln_weight).chain(normal.flat())).collect()
    }

    /// Reads what [`Mixture::flat`] wrote for `size` variables.
    pub fn from_flat(size: usize, flat: &[N]) -> Self {
        let parts = flat.chunks_exact(component_length(size));
        let (ln_weights, components) = parts.map(|part| (part[0], Normal::from_flat(size, &part[1..]))).unzip();
        Self { ln_weights, components }
    }
}

impl<N: Number> From<Normal<N>> for Mixture<N> {
    fn from(only: Normal<N>) -> Self {
        Self::new(&[only.mean[0]], vec![only])
    }
}

fn ln_sum_exp<N: Number>(terms: &[N]) -> N {
    if let [only] = terms {
        return *only;
    }
    let top = terms.iter().fold(terms[0], |top, &term| top.max(term));
    terms.iter().fold(top.constant(0.0), |sum, &term| sum + (term - top).exp()).ln() + top
}

/// Where component `index` of `count` starts, in standard deviations of the ideal: spread evenly from 1 to −1,
/// because equal components never separate.
pub(crate) fn starting_offset(index: usize, count: usize) -> f64 {
    if count == 1 { 0.0 } else { 1.0 - 2.0 * index as f64 / (count - 1) as f64 }
}
