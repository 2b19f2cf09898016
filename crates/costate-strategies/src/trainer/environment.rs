//! What a trainer needs to know of a plant.

use costate_autodiff::random::Stream;
use costate_autodiff::{Lanes, Pack, Tape};
use costate_controllers::design::Layout;
use costate_controllers::task::Choices;

/// One variable of sixteen runs.
pub type Batch = Lanes<f32>;

/// One run's errors, followed by its context.
pub type Start = Vec<f32>;

/// A plant and its cost, in errors from the goal that are of order one.
pub trait Environment: Sync {
    /// Where its step has its inputs and outputs.
    fn layout(&self) -> Layout;

    /// The step's [`Tape::split_pullback`], by the errors, the commands and the nudge at least.
    fn step_halves(&self) -> &(Tape, Tape);

    /// How much the next step counts beside this one.
    fn discount(&self) -> f64;

    /// Whether a run can stay at errors of zero, under commands of zero.
    fn rests(&self) -> bool;

    /// A source of starts, for one block of runs.
    fn sampler(&self) -> Box<dyn Sampler>;

    /// How many of the errors the networks see. The others are hidden from them.
    fn observed(&self) -> usize {
        self.layout().errors
    }

    /// Where runs end by themselves: the error that is then zero. A window is over when all its runs are.
    fn going(&self) -> Option<usize> {
        None
    }

    /// What a policy may choose among.
    fn choices(&self) -> Option<&Choices> {
        None
    }
}

/// Decides where runs begin, and what befalls them from outside.
pub trait Sampler: Send + Sync {
    /// Begins new runs in `lanes`. A share `edges` of them should lie where runs are lost first.
    fn reset(&mut self, runs: &mut Runs, lanes: &[usize], edges: f64, rng: &mut Stream);

    /// The chance that something befalls a run within a window.
    fn disturbances(&self) -> f64 {
        0.0
    }

    /// Does that to the runs in `lanes`: a new set-point, say.
    fn disturb(&mut self, _runs: &mut Runs, _lanes: &[usize], _rng: &mut Stream) {}
}

/// Sixteen runs, between two steps.
#[derive(Clone, Debug)]
pub struct Runs {
    /// Their errors from the goal.
    pub errors: Vec<Batch>,
    /// Their references and uncertain parameters, and then a factor on the price of limits.
    pub context: Vec<Batch>,
}

impl Runs {
    /// Runs at the goal.
    pub fn new(layout: Layout) -> Self {
        Self {
            errors: vec![Lanes::splat(0.0); layout.errors],
            context: vec![Lanes::splat(1.0); layout.context().len()],
        }
    }

    /// The entries of one run, as in a [`Start`].
    pub fn lane(&self, lane: usize) -> impl Iterator<Item = f32> + Clone {
        self.errors.iter().chain(&self.context).map(move |entry| entry.0[lane])
    }

    /// Overwrites as many of those as are given.
    pub fn set(&mut self, lane: usize, start: impl IntoIterator<Item = f32>) {
        self.errors.iter_mut().chain(&mut self.context).zip(start).for_each(|(entry, value)| entry.0[lane] = value);
    }
}
