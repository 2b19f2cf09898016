//! Room for a network's passes in training.

use std::ops::Range;

use crate::{Lanes, Network};

/// A network's units and signals in several frames of sixteen samples each, and the gradient that they give.
#[derive(Clone, Debug)]
pub struct Frames {
    /// Frame after frame: the inputs, and what a forward pass makes of them.
    pub units: Vec<Lanes<f32>>,
    /// In the same places: the signals at the outputs, and what a dual pass makes of them.
    pub signals: Vec<Lanes<f32>>,
    /// One slope per weight.
    pub gradient: Vec<f32>,
    size: usize,
    inputs: Range<usize>,
    outputs: Range<usize>,
}

impl Frames {
    /// `count` frames of zeros, for networks of this shape.
    pub fn new(network: &Network<f32>, count: usize) -> Self {
        let (architecture, units) = (&network.architecture, network.frames(count));
        let (size, inputs, outputs) = (architecture.units(), architecture.inputs(), architecture.outputs());
        Self { signals: units.clone(), units, gradient: vec![0.0; network.weights.len()], size, inputs, outputs }
    }

    /// Where some frames lie among the units or the signals.
    #[inline(always)]
    pub fn span(&self, frames: Range<usize>) -> Range<usize> {
        frames.start * self.size..frames.end * self.size
    }

    /// Where a frame's inputs lie.
    #[inline(always)]
    pub fn inputs(&self, frame: usize) -> Range<usize> {
        frame * self.size + self.inputs.start..frame * self.size + self.inputs.end
    }

    /// Where a frame's outputs lie.
    #[inline(always)]
    pub fn outputs(&self, frame: usize) -> Range<usize> {
        frame * self.size + self.outputs.start..frame * self.size + self.outputs.end
    }

    /// Copies as many of the features as the network takes into a frame.
    #[inline(always)]
    pub fn feed(&mut self, frame: usize, features: &[Lanes<f32>]) {
        let inputs = self.inputs(frame);
        self.units[inputs.clone()].copy_from_slice(&features[..inputs.len()]);
    }

    /// [`Network::forward`] on some frames.
    #[inline(always)]
    pub fn forward(&mut self, network: &Network<f32>, frames: Range<usize>) {
        let span = self.span(frames);
        network.forward(&mut self.units[span]);
    }

    /// [`Network::dual`] on some frames.
    #[inline(always)]
    pub fn dual(&mut self, network: &Network<f32>, frames: Range<usize>) {
        let span = self.span(frames);
        network.dual(&self.units[span.clone()], &mut self.signals[span]);
    }

    /// Passes back the signals at the outputs of some frames, and leaves the gradient that they give.
    pub fn backpropagate(&mut self, network: &Network<f32>, frames: Range<usize>) {
        self.dual(network, frames.clone());
        let span = self.span(frames);
        self.gradient.fill(0.0);
        network.add_gradient(&self.units[span.clone()], &self.signals[span], &mut self.gradient);
    }
}
