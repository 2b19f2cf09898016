//! One network's units and signals over a window.

use std::ops::Range;

use costate_autodiff::Network;

use super::Batch;

/// In a window, frame 0 is the anchor, at rest, and the steps or samples follow it.
#[derive(Clone, Debug)]
pub(super) struct Frames {
    pub units: Vec<Batch>,
    pub signals: Vec<Batch>,
    pub gradient: Vec<f32>,
    size: usize,
    inputs: Range<usize>,
    outputs: Range<usize>,
}

impl Frames {
    pub fn new(network: &Network<f32>, count: usize) -> Self {
        let (architecture, frames) = (&network.architecture, network.frames(count));
        let (size, inputs, outputs) = (architecture.units(), architecture.inputs(), architecture.outputs());
        Self {
            units: frames.clone(),
            signals: frames,
            gradient: vec![0.0; network.weights.len()],
            size,
            inputs,
            outputs,
        }
    }

    /// The units of some frames.
    #[inline(always)]
    pub fn span(&self, frames: Range<usize>) -> Range<usize> {
        frames.start * self.size..frames.end * self.size
    }

    #[inline(always)]
    pub fn inputs(&self, frame: usize) -> Range<usize> {
        frame * self.size + self.inputs.start..frame * self.size + self.inputs.end
    }

    #[inline(always)]
    pub fn outputs(&self, frame: usize) -> Range<usize> {
        frame * self.size + self.outputs.start..frame * self.size + self.outputs.end
    }

    /// Copies as many of the features as the network takes into a frame.
    #[inline(always)]
    pub fn feed(&mut self, frame: usize, features: &[Batch]) {
        let inputs = self.inputs(frame);
        self.units[inputs.clone()].copy_from_slice(&features[..inputs.len()]);
    }

    #[inline(always)]
    pub fn forward(&mut self, network: &Network<f32>, frames: Range<usize>) {
        let span = self.span(frames);
        network.forward(&mut self.units[span]);
    }

    #[inline(always)]
    pub fn dual(&mut self, network: &Network<f32>, frames: Range<usize>) {
        let span = self.span(frames);
        network.dual(&self.units[span.clone()], &mut self.signals[span]);
    }
}
