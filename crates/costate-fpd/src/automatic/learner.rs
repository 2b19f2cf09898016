//! A network in training, between two tapes: one makes its inputs, and one turns its outputs into a law or a costate.

use costate_autodiff::random::Stream;
use costate_autodiff::{Architecture, LANES, Lanes, Machine, Network, Soap, Tape};

use super::Batch;
use super::plan::NetworkPlan;
use crate::backup::add;

/// One sample's signal is cut to this many mean lengths.
const LONGEST_SIGNAL: f32 = 10.0;

#[derive(Clone, Debug)]
pub(super) struct Learner {
    /// From a point to the network's inputs.
    features: Stage,
    /// From the network's outputs and the point to the results.
    head: Stage,
    network: Network<f32>,
    optimiser: Soap,
    /// A frame for each step of a window, and a last one for evaluations that teach nothing.
    units: Vec<Batch>,
    signals: Vec<Batch>,
    gradient: Vec<f32>,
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
            units: network.frames(window + 1),
            signals: network.frames(window + 1),
            gradient: vec![0.0; network.weights.len()],
            slopes: vec![Lanes::default(); states],
            usual: None,
            network,
        }
    }

    fn frame(&self, step: usize) -> std::ops::Range<usize> {
        let size = self.network.architecture.units();
        step * size..(step + 1) * size
    }

    /// The results at a step of the window, which is remembered for [`Learner::pull_back`] and [`Learner::teach`].
    pub fn forward(&mut self, step: usize, point: &[Batch]) -> &[Batch] {
        let (frame, architecture) = (self.frame(step), &self.network.architecture);
        let units = &mut self.units[frame];
        units[architecture.inputs()].copy_from_slice(self.features.forward.run(&[point]));
        self.network.forward(units);
        self.head.forward.run(&[&units[architecture.outputs()], point])
    }

    /// The results, without remembering them.
    pub fn estimate(&mut self, point: &[Batch]) -> &[Batch] {
        self.forward(self.units.len() / self.network.architecture.units() - 1, point)
    }

    /// Puts the slopes of `weightsᵀ results` by the network's outputs into a step's frame.
    fn feed_back(&mut self, step: usize, point: &[Batch], weights: &[Batch]) {
        let (frame, outputs) = (self.frame(step), self.network.architecture.outputs());
        let slopes = self.head.backward.run(&[&self.units[frame.clone()][outputs.clone()], point, weights]);
        self.signals[frame][outputs.clone()].copy_from_slice(&slopes[..outputs.len()]);
        self.slopes.copy_from_slice(&slopes[outputs.len()..]);
    }

    /// The slopes of `weightsᵀ results` by the states.
    pub fn pull_back(&mut self, step: usize, point: &[Batch], weights: &[Batch]) -> &[Batch] {
        self.feed_back(step, point, weights);
        let frame = self.frame(step);
        self.network.dual(&self.units[frame.clone()], &mut self.signals[frame.clone()]);
        let signals = &self.signals[frame][self.network.architecture.inputs()];
        add(&mut self.slopes, Lanes([1.0; LANES]), self.features.backward.run(&[point, signals]));
        &self.slopes
    }

    /// Notes that `weightsᵀ results` should fall at a step. Unusually long signals are cut, and broken ones dropped.
    pub fn teach(&mut self, step: usize, point: &[Batch], weights: &[Batch]) {
        self.feed_back(step, point, weights);
        let frame = self.frame(step);
        let signals = &mut self.signals[frame][self.network.architecture.outputs()];
        let lengths = signals.iter().fold(Batch::default(), |sum, &signal| sum + signal * signal).0.map(f32::sqrt);
        let longest = self.usual.map_or(f32::MAX, |usual| LONGEST_SIGNAL * usual);
        let kept = lengths.map(|length| if length.is_finite() { length.min(longest) } else { 0.0 });
        for signal in signals {
            let cut = |lane: usize| if kept[lane] > 0.0 { signal.0[lane] * (kept[lane] / lengths[lane]) } else { 0.0 };
            *signal = Lanes(std::array::from_fn(cut));
        }
        let mean = kept.iter().sum::<f32>() / LANES as f32;
        self.usual = Some(self.usual.map_or(mean, |usual| 0.98 * usual + 0.02 * mean)).filter(|usual| *usual > 0.0);
    }

    /// Moves the weights as the window's steps taught.
    pub fn descend(&mut self, rate: f64) {
        let window = ..self.units.len() - self.network.architecture.units();
        self.network.dual(&self.units[window], &mut self.signals[window]);
        self.gradient.fill(0.0);
        self.network.add_gradient(&self.units[window], &self.signals[window], &mut self.gradient);
        self.optimiser.step(&mut self.network.weights, &self.gradient, rate as f32);
    }

    /// From a point to the results, with the weights as they stand.
    pub fn tape(&self) -> Tape {
        Tape::trace(self.features.tape.inputs(), |graph, point| {
            let outputs = self.network.evaluate(&graph.call(&self.features.tape, &[point]));
            graph.call(&self.head.tape, &[&outputs, point])
        })
    }
}
