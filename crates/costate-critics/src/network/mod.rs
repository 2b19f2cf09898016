//! The network inside a critic or an actor: scaled inputs and outputs, and weights of its own in each lane.

mod passes;
mod settings;
mod source;

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{Activation, Architecture, Network, Number, Pack, Simd, vectorised};

use self::passes::{Layer, Plain, WithMomentum, scale, through_unit};
pub use self::settings::{Input, NetworkSettings};
pub use self::source::Source;
use crate::SetupError;
use crate::model::Sizes;

/// The two ends of a step. A network remembers its last pass at each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum When {
    /// Where the step starts.
    Now,
    /// Where it ends.
    Next,
}

/// A perceptron that reads its inputs from a *point*: the states, then the controls, then the references.
///
/// All that it takes and gives is in the plant's units.
#[derive(Clone, Debug)]
pub struct OnlineNetwork<P> {
    architecture: Architecture,
    /// For each input, its place in a point and the reciprocal of its range.
    taps: Vec<(usize, f64)>,
    /// For each further input that is a product, its place in a frame and those of its factors.
    products: Vec<[usize; 3]>,
    /// For each output, its place in a frame and its gain.
    exits: Vec<(usize, f64)>,
    squashed: bool,
    weights: Vec<P>,
    /// The last change of each weight, if there is momentum.
    velocity: Vec<P>,
    frames: [Vec<P>; 2],
    signals: Vec<P>,
    outputs: Vec<P>,
    slopes: Vec<P>,
    /// The learning rate, which may be changed at any time.
    pub rate: f64,
    momentum: f64,
    slope_offset: f64,
}

impl<P: Pack> OnlineNetwork<P> {
    /// A network with one output for each gain, whose weights in each lane come from that lane's stream.
    pub fn new(
        settings: &NetworkSettings,
        sizes: Sizes,
        (output, gains): (Activation, &[f64]),
        streams: &mut [Stream],
    ) -> Result<Self, SetupError> {
        settings.validate()?;
        let NetworkSettings { ref inputs, products, ref hidden, biased, initial, rate, momentum, slope_offset } =
            *settings;
        let taps = inputs.iter().map(|input| Ok((input.place(sizes)?, input.range.recip())));
        let taps = taps.collect::<Result<_, SetupError>>()?;
        let architecture =
            Architecture::new(&[&[settings.width()], &hidden[..], &[gains.len()]].concat(), biased, output);
        let pairs = (0..inputs.len()).flat_map(|first| (0..=first).map(move |second| (first, second)));
        let products = pairs.filter(|_| products).zip(inputs.len()..).map(|((a, b), place)| [place, a, b]).collect();
        let draw = |_| P::from_fn(|lane| random::uniform(&mut streams[lane], -initial, initial));
        let zeros = |count| vec![P::default(); count];
        Ok(Self {
            taps,
            products,
            exits: architecture.outputs().zip(gains.iter().copied()).collect(),
            squashed: output == Activation::Squash,
            weights: (0..architecture.weights()).map(draw).collect(),
            velocity: zeros(architecture.weights()),
            frames: [zeros(architecture.units()), zeros(architecture.units())],
            signals: zeros(architecture.units()),
            outputs: zeros(gains.len()),
            slopes: zeros(sizes.point()),
            architecture,
            rate,
            momentum,
            slope_offset,
        })
    }

    /// The weights, laid out as [`Architecture::layers`] says.
    pub fn weights(&self) -> &[P] {
        &self.weights
    }

    /// The weights, to set.
    pub fn weights_mut(&mut self) -> &mut [P] {
        &mut self.weights
    }

    /// Takes the weights of a network of the same shape, with their momentum.
    pub fn copy_weights(&mut self, from: &Self) {
        self.weights.copy_from_slice(&from.weights);
        self.velocity.copy_from_slice(&from.velocity);
    }

    /// One lane's outputs at a point, in any kind of number.
    pub fn evaluate<N: Number>(&self, lane: usize, point: &[N]) -> Vec<N> {
        let weights = self.weights.iter().map(|weight| weight.lane(lane)).collect();
        let mut inputs: Vec<N> = self.taps.iter().map(|&(place, factor)| point[place] * factor).collect();
        self.products.iter().for_each(|&[_, first, second]| inputs.push(inputs[first] * inputs[second]));
        let outputs = Network::<f64> { architecture: self.architecture.clone(), weights }.evaluate(&inputs);
        outputs.into_iter().zip(&self.exits).map(|(output, &(_, gain))| output * gain).collect()
    }

    /// The outputs at a point.
    #[inline(never)]
    pub fn forward(&mut self, when: When, point: &[P]) -> &[P] {
        vectorised!(simd => self.run_forward(simd, when, point));
        &self.outputs
    }

    /// The dual network: the slopes of `signal · outputs` by each entry of the point last seen at `when`.
    #[inline(never)]
    pub fn pull_back(&mut self, when: When, signal: &[P]) -> &[P] {
        vectorised!(simd => self.run_dual(simd, when, signal));
        &self.slopes
    }

    /// Changes the weights by `direction` times the rate times the gradient of `signal · outputs`, at the point last
    /// seen at [`When::Now`].
    #[inline(never)]
    pub fn learn(&mut self, signal: &[P], direction: f64) {
        vectorised!(simd => self.run_learning(simd, signal, direction));
    }

    #[inline(always)]
    fn run_forward<S: Simd>(&mut self, simd: S, when: When, point: &[P]) {
        let (units, weights) = (&mut self.frames[when as usize][..], &self.weights[..]);
        for (unit, &(place, factor)) in units.iter_mut().zip(&self.taps) {
            scale(simd, &point[place], factor, unit);
        }
        for &[place, first, second] in &self.products {
            units[place] = units[first] * units[second];
        }
        for span in self.architecture.layers() {
            Layer { span, biased: self.architecture.is_biased() }.forward(simd, weights, units);
        }
        for (output, &(place, gain)) in self.outputs.iter_mut().zip(&self.exits) {
            scale(simd, &units[place], gain, output);
        }
    }

    /// Puts `factor * signal` at the sums of the output units.
    #[inline(always)]
    fn feed<S: Simd>(&mut self, simd: S, when: When, signal: &[P], factor: f64) {
        let (units, signals) = (&self.frames[when as usize][..], &mut self.signals[..]);
        for (signal, &(place, gain)) in signal.iter().zip(&self.exits) {
            let mut fed = P::default();
            scale(simd, signal, factor * gain, &mut fed);
            if self.squashed {
                through_unit(simd, &mut fed, &units[place], 1.0);
            }
            signals[place] = fed;
        }
    }

    #[inline(always)]
    fn run_dual<S: Simd>(&mut self, simd: S, when: When, signal: &[P]) {
        self.feed(simd, when, signal, 1.0);
        let (units, signals, weights) = (&self.frames[when as usize][..], &mut self.signals[..], &self.weights[..]);
        for span in self.architecture.layers().iter().rev() {
            Layer { span, biased: self.architecture.is_biased() }.dual(simd, weights, units, signals, 1.0);
        }
        for &[place, first, second] in &self.products {
            signals[first] = signals[first] + signals[place] * units[second];
            signals[second] = signals[second] + signals[place] * units[first];
        }
        let slopes = &mut self.slopes[..];
        for (signal, &(place, factor)) in signals.iter().zip(&self.taps) {
            scale(simd, signal, factor, &mut slopes[place]);
        }
    }

    #[inline(always)]
    fn run_learning<S: Simd>(&mut self, simd: S, signal: &[P], direction: f64) {
        self.feed(simd, When::Now, signal, direction * self.rate);
        let (units, signals) = (&self.frames[When::Now as usize][..], &mut self.signals[..]);
        let (weights, velocity, momentum) = (&mut self.weights[..], &mut self.velocity[..], self.momentum);
        for span in self.architecture.layers().iter().rev() {
            let layer = Layer { span, biased: self.architecture.is_biased() };
            if span.from.start > 0 {
                layer.dual(simd, weights, units, signals, 1.0 + self.slope_offset);
            }
            if momentum == 0.0 {
                layer.learn(simd, &mut Plain(weights), units, signals);
            } else {
                layer.learn(simd, &mut WithMomentum { weights, velocity, momentum }, units, signals);
            }
        }
    }
}
