//! A network in training, between two tapes: one makes its inputs, and one turns its outputs into a law or a costate.

use costate_autodiff::random::Stream;
use costate_autodiff::{Architecture, Frames, LANES, Lanes, Machine, Network, Soap, Tape};

use super::Batch;
use super::plan::NetworkPlan;
use crate::backup::add;

/// One sample's signal is cut to this many mean lengths.
const LONGEST_SIGNAL: f32 = 10.0;
/// The shares of the old mean length and of a step's in the new one.
const KEPT: f32 = 0.98;
const RENEWED: f32 = 0.02;

#[derive(Clone, Debug)]
pub(super) struct Learner {
    /// From a point to the network's inputs.
    features: Stage,
    /// From the network's outputs and the point to the results.
    head: Stage,
    network: Network<f32>,
    optimiser: Soap,
    /// A frame for each step of a window, and a last one for evaluations that teach nothing.
    frames: Frames,
    window: usize,
    slopes: Vec<Batch>,
    /// The running mean length of a sample's signal.
    usual: Option<f32>,
}

/// A tape, ready to run both ways.
#[derive(Clone, Debug)]
struct Stage {
    tape: Tape,
    forward: Machine<Batch>,
    backward: Machine<Batch>,
}

impl Stage {
    fn new(tape: Tape, varying: usize) -> Self {
        Self { forward: Machine::new(&tape), backward: Machine::new(&tape.pullback(varying)), tape }
    }
}

impl Learner {
    /// The network's outputs start at zero. Slopes are taken by the first `states` entries of a point.
    pub fn new(
        [features, head]: [Tape; 2],
        states: usize,
        (plan, window): (NetworkPlan, usize),
        rng: &mut Stream,
    ) -> Self {
        let outputs = head.inputs() - features.inputs();
        let architecture = Architecture::with_linear_path(&[features.outputs().len(), plan.width, plan.width, outputs]);
        let spreads = [(plan.sharpness, 0.5 * plan.sharpness), (1.0, 0.1), (0.0, 0.0)];
        let network = Network::random(architecture, &spreads, rng);
        Self {
            features: Stage::new(features, states),
            head: Stage::new(head, outputs + states),
            optimiser: Soap::new(&network.architecture, (0.6, 0.9)),
            frames: Frames::new(&network, window + 1),
            window,
            slopes: vec![Lanes::default(); states],
            usual: None,
            network,
        }
    }

    /// The results at a step of the window, which is remembered for [`Learner::pull_back`] and [`Learner::teach`].
    pub fn forward(&mut self, step: usize, point: &[Batch]) -> &[Batch] {
        self.frames.feed(step, self.features.forward.run(&[point]));
        self.frames.forward(&self.network, step..step + 1);
        self.head.forward.run(&[&self.frames.units[self.frames.outputs(step)], point])
    }

    /// The results, without remembering them.
    pub fn estimate(&mut self, point: &[Batch]) -> &[Batch] {
        self.forward(self.window, point)
    }

    /// Puts the slopes of `weightsᵀ results` by the network's outputs into a step's frame.
    fn feed_back(&mut self, step: usize, point: &[Batch], weights: &[Batch]) {
        let outputs = self.frames.outputs(step);
        let slopes = self.head.backward.run(&[&self.frames.units[outputs.clone()], point, weights]);
        self.frames.signals[outputs.clone()].copy_from_slice(&slopes[..outputs.len()]);
        self.slopes.copy_from_slice(&slopes[outputs.len()..]);
    }

    /// The slopes of `weightsᵀ results` by the states.
    pub fn pull_back(&mut self, step: usize, point: &[Batch], weights: &[Batch]) -> &[Batch] {
        self.feed_back(step, point, weights);
        self.frames.dual(&self.network, step..step + 1);
        let signals = &self.frames.signals[self.frames.inputs(step)];
        add(&mut self.slopes, Lanes([1.0; LANES]), self.features.backward.run(&[point, signals]));
        &self.slopes
    }

    /// Notes that `weightsᵀ results` should fall at a step. Unusually long signals are cut, and broken ones dropped.
    pub fn teach(&mut self, step: usize, point: &[Batch], weights: &[Batch]) {
        self.feed_back(step, point, weights);
        let outputs = self.frames.outputs(step);
        let signals = &mut self.frames.signals[outputs];
        let lengths = signals.iter().fold(Batch::default(), |sum, &signal| sum + signal * signal).0.map(f32::sqrt);
        let longest = self.usual.map_or(f32::MAX, |usual| LONGEST_SIGNAL * usual);
        let kept = lengths.map(|length| if length.is_finite() { length.min(longest) } else { 0.0 });
        for signal in signals {
            let cut = |lane: usize| if kept[lane] > 0.0 { signal.0[lane] * (kept[lane] / lengths[lane]) } else { 0.0 };
            *signal = Lanes(std::array::from_fn(cut));
        }
        let mean = kept.iter().sum::<f32>() / LANES as f32;
        self.usual = Some(self.usual.map_or(mean, |usual| KEPT * usual + RENEWED * mean)).filter(|usual| *usual > 0.0);
    }

    /// Moves the weights as the window's steps taught.
    pub fn descend(&mut self, rate: f64) {
        self.frames.backpropagate(&self.network, 0..self.window);
        self.optimiser.step(&mut self.network.weights, &self.frames.gradient, rate as f32);
    }

    /// From a point to the results, with the weights as they stand.
    pub fn tape(&self) -> Tape {
        Tape::trace(self.features.tape.inputs(), |graph, point| {
            let outputs = self.network.evaluate(&graph.call(&self.features.tape, &[point]));
            graph.call(&self.head.tape, &[&outputs, point])
        })
    }
}
