//! Critics for a window of steps, each of which learns from a target that is swept back through it.
//!
//! A sweep asks the critic for its estimate at the window's end, and carries that back by [`target`](crate::target):
//! `λ° = Qₓ + πₓᵀ Qᵤ` and `J° = ℓ + γ J′`. At each sample on the way it sets the critic's error, and blends in a
//! little of the critic's own estimate, as TD(λ) does.
//!
//! The network sees *features* of the states. Frame 0 holds those at rest, and frame `1 + k` those at sample `k`.

use costate_autodiff::{Frames, Lanes, Network, Number, Pack};

type Batch = Lanes<f32>;

/// The units that a critic works in, and how its inputs depend on the states.
#[derive(Clone, Copy, Debug)]
pub struct Units<'a> {
    /// Each feature and state between which there is a slope.
    pub links: &'a [(usize, usize)],
    /// Per state, the length over which the value bends. Errors in slopes are weighed by it.
    pub lengths: &'a [f64],
    /// The value that an output of one stands for.
    pub value: f64,
    /// Errors count in proportion up to this, and no more beyond (Huber, 1964).
    pub huber: f64,
}

impl Units<'_> {
    /// The chain rule: adds `factor` times a slope by the features, carried over to the states, to `sums`.
    #[inline(always)]
    pub fn chain(&self, by_feature: &[Batch], slopes: &[Batch], factor: Batch, sums: &mut [Batch]) {
        for (&(feature, state), &slope) in self.links.iter().zip(slopes) {
            sums[state] = sums[state] + by_feature[feature] * slope * factor;
        }
    }

    /// An error as Huber's loss passes it on.
    #[inline(always)]
    pub fn clipped(&self, error: Batch) -> Batch {
        error.clamp(Lanes::splat(-self.huber), Lanes::splat(self.huber))
    }

    #[inline(always)]
    fn costate_error(&self, errors: &Errors<'_>, state: usize) -> Batch {
        self.clipped((errors.estimate[state] - errors.target[state]) * (self.lengths[state] / self.value))
    }
}

/// How far a critic is from its targets at one sample.
#[derive(Clone, Copy, Debug)]
pub struct Errors<'a> {
    /// Its own costate.
    pub estimate: &'a [Batch],
    /// `λ°`.
    pub target: &'a [Batch],
    /// The length of `λ°`, in the critic's units.
    pub length: Batch,
    /// `J − J°` in those units, already weighed.
    pub value: Batch,
}

/// What a sweep needs of a critic. `slopes` are those of the [`Units::links`] at the sample.
pub trait WindowCritic: Send {
    /// Room for a window of so many samples. If `anchored`, the value at rest is subtracted from the others.
    fn new(network: &Network<f32>, samples: usize, anchored: bool) -> Self;

    /// The network's frames, to be fed with features. They hold its gradient too.
    fn frames(&self) -> &Frames;

    /// The same, to change.
    fn frames_mut(&mut self) -> &mut Frames;

    /// Runs the network at every sample, and at the window's end.
    fn evaluate(&mut self, network: &Network<f32>);

    /// Puts `λ` at a sample into `costate`. Returns `J` there, or zero if it has none.
    fn estimate(&self, units: Units<'_>, sample: usize, slopes: &[Batch], costate: &mut [Batch]) -> Batch;

    /// Notes the errors at a sample.
    fn correct(&mut self, units: Units<'_>, sample: usize, slopes: &[Batch], errors: Errors<'_>);

    /// Leaves the gradient of all the errors noted in its frames.
    fn gather(&mut self, network: &Network<f32>);
}

/// DHP's critic (Werbos, 1992), whose outputs are the costate. It descends `|λ − λ°|² / (1 + |λ°|)`.
#[derive(Clone, Debug)]
pub struct CostateCritic {
    frames: Frames,
    samples: usize,
}

impl WindowCritic for CostateCritic {
    fn new(network: &Network<f32>, samples: usize, _: bool) -> Self {
        Self { frames: Frames::new(network, samples + 2), samples }
    }

    #[inline(always)]
    fn frames(&self) -> &Frames {
        &self.frames
    }

    #[inline(always)]
    fn frames_mut(&mut self) -> &mut Frames {
        &mut self.frames
    }

    #[inline(always)]
    fn evaluate(&mut self, network: &Network<f32>) {
        self.frames.forward(network, 1..self.samples + 2);
    }

    #[inline(always)]
    fn estimate(&self, units: Units<'_>, sample: usize, _: &[Batch], costate: &mut [Batch]) -> Batch {
        let outputs = &self.frames.units[self.frames.outputs(1 + sample)];
        for ((costate, &output), length) in costate.iter_mut().zip(outputs).zip(units.lengths) {
            *costate = output * (units.value / length);
        }
        Lanes::splat(0.0)
    }

    #[inline(always)]
    fn correct(&mut self, units: Units<'_>, sample: usize, _: &[Batch], errors: Errors<'_>) {
        let (outputs, weight) = (self.frames.outputs(1 + sample), Lanes::splat(1.0) / (errors.length + 1.0));
        for (state, signal) in self.frames.signals[outputs].iter_mut().enumerate() {
            *signal = units.costate_error(&errors, state) * weight;
        }
    }

    fn gather(&mut self, network: &Network<f32>) {
        self.frames.backpropagate(network, 1..self.samples + 1);
    }
}

/// GDHP's critic (Prokhorov and Wunsch, 1997), whose one output is the value, and whose dual network gives the
/// costate. It descends the errors in both, and so can tell which of two basins is the cheaper.
#[derive(Clone, Debug)]
pub struct ValueCritic {
    frames: Frames,
    samples: usize,
    anchored: bool,
    /// Per frame: the directions in which slopes should fall, and the signals at the values. Then some scratch.
    second_order: [Vec<Batch>; 3],
}

impl WindowCritic for ValueCritic {
    fn new(network: &Network<f32>, samples: usize, anchored: bool) -> Self {
        let second_order = [samples + 1, samples + 1, 1].map(|count| network.frames(count));
        Self { frames: Frames::new(network, samples + 2), samples, anchored, second_order }
    }

    #[inline(always)]
    fn frames(&self) -> &Frames {
        &self.frames
    }

    #[inline(always)]
    fn frames_mut(&mut self) -> &mut Frames {
        &mut self.frames
    }

    #[inline(always)]
    fn evaluate(&mut self, network: &Network<f32>) {
        let frames = usize::from(!self.anchored)..self.samples + 2;
        self.frames.forward(network, frames.clone());
        for frame in frames.clone() {
            let output = self.frames.outputs(frame).start;
            self.frames.signals[output] = Lanes::splat(1.0);
        }
        self.frames.dual(network, frames);
    }

    #[inline(always)]
    fn estimate(&self, units: Units<'_>, sample: usize, slopes: &[Batch], costate: &mut [Batch]) -> Batch {
        let frames = &self.frames;
        costate.fill(Lanes::splat(0.0));
        units.chain(&frames.signals[frames.inputs(1 + sample)], slopes, Lanes::splat(units.value), costate);
        (frames.units[frames.outputs(1 + sample).start] - frames.units[frames.outputs(0).start]) * units.value
    }

    #[inline(always)]
    fn correct(&mut self, units: Units<'_>, sample: usize, slopes: &[Batch], errors: Errors<'_>) {
        let [directions, values, _] = &mut self.second_order;
        values[self.frames.outputs(1 + sample).start] = errors.value;
        let directions = &mut directions[self.frames.inputs(1 + sample)];
        directions.fill(Lanes::splat(0.0));
        for (&(feature, state), &slope) in units.links.iter().zip(slopes) {
            let share = units.costate_error(&errors, state) * slope * units.lengths[state];
            directions[feature] = directions[feature] + share.finite_or(Lanes::splat(0.0));
        }
    }

    fn gather(&mut self, network: &Network<f32>) {
        let (span, [directions, values, bends]) =
            (self.frames.span(usize::from(!self.anchored)..self.samples + 1), &mut self.second_order);
        anchor(values, network, self.samples);
        let Frames { units, signals, gradient, .. } = &mut self.frames;
        gradient.fill(0.0);
        let given = [&units[span.clone()], &signals[span.clone()]];
        network.add_slope_gradient(given, [&mut directions[span.clone()], &mut values[span], bends], gradient);
    }
}

/// No critic at all: nothing follows the window. The sweep is then backpropagation through time (Werbos, 1990).
#[derive(Clone, Debug)]
pub struct NoCritic(Frames);

impl WindowCritic for NoCritic {
    fn new(network: &Network<f32>, samples: usize, _: bool) -> Self {
        Self(Frames::new(network, samples + 2))
    }

    #[inline(always)]
    fn frames(&self) -> &Frames {
        &self.0
    }

    #[inline(always)]
    fn frames_mut(&mut self) -> &mut Frames {
        &mut self.0
    }

    fn evaluate(&mut self, _: &Network<f32>) {}

    #[inline(always)]
    fn estimate(&self, _: Units<'_>, _: usize, _: &[Batch], costate: &mut [Batch]) -> Batch {
        costate.fill(Lanes::splat(0.0));
        Lanes::splat(0.0)
    }

    #[inline(always)]
    fn correct(&mut self, _: Units<'_>, _: usize, _: &[Batch], _: Errors<'_>) {}

    fn gather(&mut self, _: &Network<f32>) {}
}

/// Gives frame 0 the signal that subtracting its outputs from those of the next `samples` frames implies.
pub fn anchor(signals: &mut [Batch], network: &Network<f32>, samples: usize) {
    for output in network.architecture.outputs() {
        let sampled = signals[output..].iter().step_by(network.architecture.units()).skip(1).take(samples);
        signals[output] = sampled.fold(Lanes::splat(0.0), |sum, signal| sum - *signal);
    }
}
