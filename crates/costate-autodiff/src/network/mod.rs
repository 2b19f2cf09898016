//! Perceptrons with their dual networks.

mod architecture;
mod frames;
mod kernels;
mod layer;

use std::sync::Arc;

pub use architecture::{Architecture, LayerSpan};
pub use frames::Frames;
pub(crate) use kernels::{Matrix, product};
pub use layer::{Activation, Layer};
use rand::Rng;

use crate::{Lanes, Number, Real, random, vectorised};

/// A perceptron whose weights all lanes share. Its passes are those of [`Architecture`], on any number of frames.
#[derive(Clone, Debug, PartialEq)]
pub struct Network<R> {
    /// Its shape.
    pub architecture: Architecture,
    /// Its weights, laid out as [`Architecture::layers`] says.
    pub weights: Vec<R>,
}

impl<R: Real> Network<R> {
    /// Normal weights: per layer, `spreads` gives the standard deviation of a unit's weighted sum for inputs of size
    /// one, and that of its bias. A linear path starts at zero.
    pub fn random(architecture: Architecture, spreads: &[(f64, f64)], rng: &mut impl Rng) -> Self {
        assert_eq!(spreads.len(), architecture.layers().len(), "each layer needs its spreads");
        let (inputs, mut weights) = (architecture.inputs(), Vec::with_capacity(architecture.weights()));
        for (depth, (layer, &(sum, bias))) in architecture.layers().iter().zip(spreads).enumerate() {
            let drawn = |unit: &usize| depth == 0 || !inputs.contains(unit);
            let spread = sum / (layer.from.clone().filter(drawn).count() as f64).sqrt();
            for _ in layer.to.clone() {
                let row = layer.from.clone().map(|unit| if drawn(&unit) { spread } else { 0.0 });
                let row = row.chain(architecture.is_biased().then_some(bias));
                weights.extend(row.map(|spread| R::narrow(spread * random::normal(rng))));
            }
        }
        Self { architecture, weights }
    }

    /// Room for `count` frames.
    pub fn frames(&self, count: usize) -> Vec<Lanes<R>> {
        vec![Lanes::default(); count * self.architecture.units()]
    }

    /// See [`Architecture::forward`].
    #[inline(never)]
    pub fn forward(&self, units: &mut [Lanes<R>]) {
        let Self { architecture, weights } = self;
        vectorised!(simd => for frame in units.chunks_exact_mut(architecture.units()) {
            architecture.forward(simd, weights, frame);
        });
    }

    /// See [`Architecture::dual`].
    #[inline(never)]
    pub fn dual(&self, units: &[Lanes<R>], signals: &mut [Lanes<R>]) {
        let (Self { architecture, weights }, size) = (self, self.architecture.units());
        vectorised!(simd => for (units, signals) in units.chunks_exact(size).zip(signals.chunks_exact_mut(size)) {
            architecture.dual(simd, weights, units, signals);
        });
    }

    /// See [`Architecture::add_gradient`].
    #[inline(never)]
    pub fn add_gradient(&self, units: &[Lanes<R>], signals: &[Lanes<R>], gradient: &mut [R]) {
        vectorised!(simd => self.architecture.add_gradient(simd, units, signals, gradient));
    }

    /// Adds the weight gradient of `aᵀ y + eᵀ (∂y/∂x) v`: a loss on values and slopes. The outputs `y` must be linear.
    ///
    /// `signals` come from [`Network::dual`] with `e`. Put the direction `v` at the inputs of `tangents`, and the signal
    /// `a` at the outputs of `second`. `bends` is one frame of scratch.
    #[inline(never)]
    pub fn add_slope_gradient(
        &self,
        [units, signals]: [&[Lanes<R>]; 2],
        [tangents, second, bends]: [&mut [Lanes<R>]; 3],
        gradient: &mut [R],
    ) {
        let (Self { architecture, weights }, size) = (self, self.architecture.units());
        vectorised!(simd => {
            for at in (0..units.len()).step_by(size) {
                let given = [&units[at..at + size], &signals[at..at + size]];
                let found = [&mut tangents[at..at + size], &mut second[at..at + size], &mut *bends];
                architecture.dual_of_dual(simd, weights, given, found);
            }
            architecture.add_tangent_gradient(simd, tangents, signals, gradient);
        });
        self.add_gradient(units, second, gradient);
    }

    /// The outputs in any kind of number. On [`Var`](crate::Var)s this puts the network on a tape, weights fixed.
    pub fn evaluate<N: Number>(&self, inputs: &[N]) -> Vec<N> {
        let (architecture, biased) = (&self.architecture, self.architecture.is_biased());
        let mut units = vec![inputs[0]; architecture.units()];
        units[architecture.inputs()].copy_from_slice(inputs);
        for span in architecture.layers() {
            let (weights, columns) = (&self.weights[span.weights.clone()], span.from.len());
            let weight = |row: usize, column: usize| weights[row * (columns + usize::from(biased)) + column].widen();
            let bias = |row| if biased { weight(row, columns) } else { 0.0 };
            let layer = Arc::new(Layer::from_fn((span.to.len(), columns), span.activation, weight, bias));
            let outputs = N::dense(&layer, &units[span.from.clone()]);
            units[span.to.clone()].copy_from_slice(&outputs);
        }
        units.split_off(architecture.outputs().start)
    }
}
