//! Mixtures of normal densities, in any kind of number.

use costate_autodiff::Number;

use crate::Normal;
use crate::normal::triangle;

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
