//! The shape of a perceptron, and its passes in any precision.

use std::ops::Range;

use super::kernels::{self, Matrix, Strided};
use crate::{Activation, Number, Pack, Simd, Weight};

/// Where one layer finds its units and its weights.
#[derive(Clone, Debug, PartialEq)]
pub struct LayerSpan {
    /// The units of a frame that it reads.
    pub from: Range<usize>,
    /// The units of a frame that it writes.
    pub to: Range<usize>,
    /// Its weights: by rows, each followed by its bias if the network has biases.
    pub weights: Range<usize>,
    /// What it does to each sum.
    pub activation: Activation,
}

/// A multilayer perceptron without its weights.
///
/// The passes work on *frames*, which hold one pack per unit: inputs, hidden units and outputs. They are always
/// inlined, to be called inside [`vectorised!`](crate::vectorised); [`Network`](crate::Network) does that for you.
#[derive(Clone, Debug, PartialEq)]
pub struct Architecture {
    layers: Vec<LayerSpan>,
    biased: bool,
    bypassed: bool,
}

impl Architecture {
    /// Layers of the given sizes, inputs first. Hidden units squash; the outputs do as `output` says.
    pub fn new(sizes: &[usize], biased: bool, output: Activation) -> Self {
        Self::lay_out(sizes, biased, output, false)
    }

    /// With biases and linear outputs, and a last layer that reads the inputs and then the last hidden layer.
    pub fn with_linear_path(sizes: &[usize]) -> Self {
        Self::lay_out(sizes, true, Activation::Linear, sizes.len() > 2)
    }

    fn lay_out(sizes: &[usize], biased: bool, output: Activation, bypassed: bool) -> Self {
        assert!(sizes.len() > 1 && !sizes.contains(&0), "a network needs inputs, outputs and no empty layer");
        let last = sizes.len() - 1;
        // The inputs sit just before the last hidden layer, so that the linear path reads one stretch.
        let mut order: Vec<usize> = (0..=last).collect();
        if bypassed {
            order[..last - 1].rotate_left(1);
        }
        let (mut units, mut next) = (vec![0..0; sizes.len()], 0);
        for level in order {
            units[level] = next..next + sizes[level];
            next += sizes[level];
        }
        let mut next = 0;
        let layer = |level: usize| {
            let start = units[if bypassed && level == last { 0 } else { level - 1 }].start;
            let (from, to) = (start..units[level - 1].end, units[level].clone());
            let weights = next..next + to.len() * (from.len() + usize::from(biased));
            next = weights.end;
            LayerSpan { from, to, weights, activation: if level == last { output } else { Activation::Squash } }
        };
        Self { layers: (1..=last).map(layer).collect(), biased, bypassed }
    }

    /// The layers, from the inputs on.
    #[inline]
    pub fn layers(&self) -> &[LayerSpan] {
        &self.layers
    }

    /// Whether each row of weights ends with a bias.
    #[inline]
    pub fn is_biased(&self) -> bool {
        self.biased
    }

    /// Where a frame holds the inputs.
    #[inline]
    pub fn inputs(&self) -> Range<usize> {
        self.layers[0].from.clone()
    }

    /// Where a frame holds the outputs.
    #[inline]
    pub fn outputs(&self) -> Range<usize> {
        self.layers[self.layers.len() - 1].to.clone()
    }

    /// The length of a frame.
    #[inline]
    pub fn units(&self) -> usize {
        self.outputs().end
    }

    /// How many weights it takes.
    #[inline]
    pub fn weights(&self) -> usize {
        self.layers[self.layers.len() - 1].weights.end
    }

    /// Fills a frame from its inputs.
    #[inline(always)]
    pub fn forward<S: Simd, P: Pack, W: Weight<P>>(&self, simd: S, weights: &[W], units: &mut [P]) {
        for layer in &self.layers {
            let [input, output] = both_ends(layer, units);
            kernels::forward(simd, self.matrix(layer, weights), true, layer.activation, input, output);
        }
    }

    /// The dual network: given a signal `e` at the outputs of `signals`, leaves `eᵀ ∂y/∂x` at its inputs, and at every
    /// other unit the derivative of `eᵀ y` by that unit's sum.
    #[inline(always)]
    pub fn dual<S: Simd, P: Pack, W: Weight<P>>(&self, simd: S, weights: &[W], units: &[P], signals: &mut [P]) {
        self.sweep_back(simd, weights, units, signals, None);
    }

    /// Adds `eᵀ ∂y/∂w` to `gradient`, for any number of frames and the signals that their dual passes left.
    #[inline(always)]
    pub fn add_gradient<S: Simd, P: Pack, W: Weight<P>>(
        &self,
        simd: S,
        units: &[P],
        signals: &[P],
        gradient: &mut [W],
    ) {
        self.add_products(simd, units, signals, gradient, self.biased);
    }

    /// Differentiates the dual pass, for [`Network::add_slope_gradient`](crate::Network::add_slope_gradient).
    ///
    /// The gradient is then `add_gradient(units, second)` plus `add_tangent_gradient(tangents, signals)`.
    #[inline(always)]
    pub(super) fn dual_of_dual<S: Simd, P: Pack, W: Weight<P>>(
        &self,
        simd: S,
        weights: &[W],
        [units, signals]: [&[P]; 2],
        [tangents, second, bends]: [&mut [P]; 3],
    ) {
        for layer in &self.layers[..self.layers.len() - 1] {
            let [input, output] = both_ends(layer, tangents);
            kernels::forward(simd, self.matrix(layer, weights), false, Activation::Linear, input, output);
            for (unit, tangent) in layer.to.clone().zip(output) {
                for part in 0..P::parts::<S>() {
                    let (level, moved) = (units[unit].load(simd, part), tangent.load(simd, part));
                    bends[unit].store(part, level * -2.0 * signals[unit].load(simd, part) * moved);
                    tangent.store(part, moved * (-level).mul_add(level, level.constant(1.0)));
                }
            }
        }
        self.sweep_back(simd, weights, units, second, Some(bends));
    }

    /// See [`Architecture::dual_of_dual`].
    #[inline(always)]
    pub(super) fn add_tangent_gradient<S: Simd, P: Pack, W: Weight<P>>(
        &self,
        simd: S,
        tangents: &[P],
        signals: &[P],
        gradient: &mut [W],
    ) {
        self.add_products(simd, tangents, signals, gradient, false);
    }

    #[inline(always)]
    fn sweep_back<S: Simd, P: Pack, W: Weight<P>>(
        &self,
        simd: S,
        weights: &[W],
        units: &[P],
        signals: &mut [P],
        bends: Option<&[P]>,
    ) {
        for (depth, layer) in self.layers.iter().enumerate().rev() {
            let [below, above] = both_ends(layer, signals);
            if layer.activation == Activation::Squash {
                for (index, (signal, unit)) in above.iter_mut().zip(&units[layer.to.clone()]).enumerate() {
                    for part in 0..P::parts::<S>() {
                        let level = unit.load(simd, part);
                        let mut passed = signal.load(simd, part) * (-level).mul_add(level, level.constant(1.0));
                        if let Some(bends) = bends {
                            passed = passed + bends[layer.to.start + index].load(simd, part);
                        }
                        signal.store(part, passed);
                    }
                }
            }
            kernels::backward(simd, self.matrix(layer, weights), self.bypassed && depth == 0, above, below);
        }
    }

    #[inline(always)]
    fn add_products<S: Simd, P: Pack, W: Weight<P>>(
        &self,
        simd: S,
        units: &[P],
        signals: &[P],
        gradient: &mut [W],
        with_bias: bool,
    ) {
        for layer in &self.layers {
            let above = Strided { frames: signals, stride: self.units(), first: layer.to.start, count: layer.to.len() };
            let below = Strided { frames: units, first: layer.from.start, count: layer.from.len(), ..above };
            let (gradient, stride) = (&mut gradient[layer.weights.clone()], below.count + usize::from(self.biased));
            kernels::outer(simd, above, below, gradient, stride);
            if with_bias {
                kernels::row_sums(simd, above, &mut gradient[below.count..], stride);
            }
        }
    }

    #[inline(always)]
    fn matrix<'a, W>(&self, layer: &LayerSpan, weights: &'a [W]) -> Matrix<'a, W> {
        Matrix { weights: &weights[layer.weights.clone()], columns: layer.from.len(), biased: self.biased }
    }
}

#[inline(always)]
fn both_ends<'a, P>(layer: &LayerSpan, frame: &'a mut [P]) -> [&'a mut [P]; 2] {
    frame.get_disjoint_mut([layer.from.clone(), layer.to.clone()]).expect("a frame holds every unit")
}
