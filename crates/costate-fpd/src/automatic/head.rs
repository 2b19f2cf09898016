//! A network between two tapes: one makes its inputs, and its head turns its outputs into a law or a costate.

use costate_autodiff::random::Stream;
use costate_autodiff::{Architecture, Frames, LANES, Lanes, Machine, Network, Tape};
use costate_strategies::trainer::{Batch, NetworkSettings, Trainable};

use crate::backup::add;

/// The shares of the old mean length and of a step's in the new one.
const KEPT: f32 = 0.98;
const RENEWED: f32 = 0.02;

pub(super) struct HeadedNetwork {
    /// From a point to the network's inputs.
    features: Tape,
    /// From the network's outputs and the point to the results.
    head: Tape,
    pub trainable: Trainable,
}

/// The passes of such a network through one window.
pub(super) struct Passes {
    features: Stage,
    head: Stage,
    /// A frame for each step of a window, and a last one for evaluations that teach nothing.
    pub frames: Frames,
    window: usize,
    slopes: Vec<Batch>,
    /// The running mean length of a sample's signal.
    usual: Option<f32>,
}

/// A tape, ready to run both ways.
struct Stage {
    forward: Machine<Batch>,
    backward: Machine<Batch>,
}

impl Stage {
    fn new(tape: &Tape, varying: usize) -> Self {
        Self { forward: Machine::new(tape), backward: Machine::new(&tape.pullback(varying)) }
    }
}

impl HeadedNetwork {
    /// The network's outputs start at zero.
    pub fn new([features, head]: [Tape; 2], settings: NetworkSettings, betas: (f32, f32), rng: &mut Stream) -> Self {
        let NetworkSettings { width, sharpness, offsets, depth_gain, .. } = settings;
        let sizes = [features.outputs().len(), width, width, head.inputs() - features.inputs()];
        let spreads = [(sharpness, offsets), (depth_gain, 0.1), (0.0, 0.0)];
        let network = Network::random(Architecture::with_linear_path(&sizes), &spreads, rng);
        Self { features, head, trainable: Trainable::free(network, betas) }
    }

    /// From a point to the results, with the weights as they stand.
    pub fn tape(&self) -> Tape {
        Tape::trace(self.features.inputs(), |graph, point| {
            let outputs = self.trainable.network.evaluate(&graph.call(&self.features, &[point]));
            graph.call(&self.head, &[&outputs, point])
        })
    }
}

impl Passes {
    /// Slopes are taken by the first `states` entries of a point.
    pub fn new(HeadedNetwork { features, head, trainable }: &HeadedNetwork, states: usize, window: usize) -> Self {
        Self {
            features: Stage::new(features, states),
            head: Stage::new(head, head.inputs() - features.inputs() + states),
            frames: Frames::new(&trainable.network, window + 1),
            window,
            slopes: vec![Lanes::default(); states],
            usual: None,
        }
    }

    /// The results at a step of the window, which is remembered for [`Self::pull_back`] and [`Self::teach`].
    pub fn forward(&mut self, network: &Network<f32>, step: usize, point: &[Batch]) -> &[Batch] {
        self.frames.feed(step, self.features.forward.run(&[point]));
        self.frames.forward(network, step..step + 1);
        self.head.forward.run(&[&self.frames.units[self.frames.outputs(step)], point])
    }

    /// The results, without remembering them.
    pub fn estimate(&mut self, network: &Network<f32>, point: &[Batch]) -> &[Batch] {
        self.forward(network, self.window, point)
    }

    /// Puts the slopes of `weightsᵀ results` by the network's outputs into a step's frame.
    fn feed_back(&mut self, step: usize, point: &[Batch], weights: &[Batch]) {
        let outputs = self.frames.outputs(step);
        let slopes = self.head.backward.run(&[&self.frames.units[outputs.clone()], point, weights]);
        self.frames.signals[outputs.clone()].copy_from_slice(&slopes[..outputs.len()]);
        self.slopes.copy_from_slice(&slopes[outputs.len()..]);
    }

    /// The slopes of `weightsᵀ results` by the states.
    pub fn pull_back(&mut self, network: &Network<f32>, step: usize, point: &[Batch], weights: &[Batch]) -> &[Batch] {
        self.feed_back(step, point, weights);
        self.frames.dual(network, step..step + 1);
        let signals = &self.frames.signals[self.frames.inputs(step)];
        add(&mut self.slopes, Lanes([1.0; LANES]), self.features.backward.run(&[point, signals]));
        &self.slopes
    }

    /// Notes that `weightsᵀ results` should fall at a step. Signals are cut to `clip` mean lengths, and broken ones dropped.
    pub fn teach(&mut self, step: usize, point: &[Batch], weights: &[Batch], clip: f64) {
        self.feed_back(step, point, weights);
        let outputs = self.frames.outputs(step);
        let signals = &mut self.frames.signals[outputs];
        let lengths = signals.iter().fold(Batch::default(), |sum, &signal| sum + signal * signal).0.map(f32::sqrt);
        let longest = self.usual.map_or(f32::MAX, |usual| clip as f32 * usual);
        let kept = lengths.map(|length| if length.is_finite() { length.min(longest) } else { 0.0 });
        for signal in signals {
            let cut = |lane: usize| if kept[lane] > 0.0 { signal.0[lane] * (kept[lane] / lengths[lane]) } else { 0.0 };
            *signal = Lanes(std::array::from_fn(cut));
        }
        let mean = kept.iter().sum::<f32>() / LANES as f32;
        self.usual = Some(self.usual.map_or(mean, |usual| KEPT * usual + RENEWED * mean)).filter(|usual| *usual > 0.0);
    }

    /// Sums the gradient of what the window's steps taught.
    pub fn gather(&mut self, network: &Network<f32>) {
        self.frames.backpropagate(network, 0..self.window);
    }
}
