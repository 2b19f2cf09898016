//! Plants as an on-line learner meets them: a [`Simulator`] to act on, and a [`Model`] that gives derivatives.
//!
//! | Type | Made from | Simulates | Gives derivatives |
//! |---|---|---|---|
//! | a closure | anything | yes | no |
//! | [`NoModel`] | the sizes | no | no |
//! | [`Taped`] | any problem, perhaps with lags or a penalty | yes | yes |
//! | [`Compiled`] | a discrete plant in Rust | yes | yes, and fastest |
//! | [`Learned`] | observed steps | no | yes |

mod compiled;
mod learned;
mod taped;
mod utility;

pub use compiled::Compiled;
pub use learned::Learned;
pub use taped::{Equations, Taped};
pub use utility::Utility;

/// How many variables of each kind there are. A *point* holds them all, in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    /// How many states.
    pub states: usize,
    /// How many controls.
    pub controls: usize,
    /// How many references.
    pub references: usize,
}

impl Sizes {
    /// The states and controls together.
    #[inline]
    pub fn varying(self) -> usize {
        self.states + self.controls
    }

    /// The length of a point.
    #[inline]
    pub fn point(self) -> usize {
        self.varying() + self.references
    }
}

/// One step of a plant.
#[derive(Clone, Debug, PartialEq)]
pub struct Step<N> {
    /// How its points are laid out. They may hold more references than the plant reads.
    pub sizes: Sizes,
    /// Where it started, with the controls that were applied.
    pub point: Vec<N>,
    /// Where it ended. The controls in this point mean nothing.
    pub next: Vec<N>,
    /// What it cost or earned.
    pub utility: N,
}

impl<N> Step<N> {
    /// The states before.
    pub fn state(&self) -> &[N] {
        &self.point[..self.sizes.states]
    }

    /// The controls.
    pub fn control(&self) -> &[N] {
        &self.point[self.sizes.states..self.sizes.varying()]
    }

    /// The references.
    pub fn reference(&self) -> &[N] {
        &self.point[self.sizes.varying()..]
    }

    /// The states after.
    pub fn next_state(&self) -> &[N] {
        &self.next[..self.sizes.states]
    }
}

/// A plant that can be run, and need not be understood.
pub trait Simulator<P> {
    /// Writes the states that follow a point, and returns the step's utility.
    fn step(&mut self, point: &[P], next: &mut [P]) -> P;
}

impl<P, F: FnMut(&[P], &mut [P]) -> P> Simulator<P> for F {
    fn step(&mut self, point: &[P], next: &mut [P]) -> P {
        self(point, next)
    }
}

/// What a learner believes about the plant `x′ = f(x, u)` and the utility `U`. It may be rough.
pub trait Model<P> {
    /// How many variables it has.
    fn sizes(&self) -> Sizes;

    /// Writes the slopes of `U + costate · f` by the states and then by the controls.
    fn pull_back(&mut self, step: &Step<P>, costate: &[P], slopes: &mut [P]);

    /// Whether [`Model::pull_back`] may be called.
    fn has_derivatives(&self) -> bool {
        true
    }

    /// Is shown each step before the critic is, and may learn from it.
    fn observe(&mut self, _step: &Step<P>) {}
}

/// Nothing but the plant's sizes, which is all that ADHDP needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoModel(pub Sizes);

impl<P> Model<P> for NoModel {
    fn sizes(&self) -> Sizes {
        self.0
    }

    fn pull_back(&mut self, _: &Step<P>, _: &[P], _: &mut [P]) {
        panic!("a plant without a model has no derivatives");
    }

    fn has_derivatives(&self) -> bool {
        false
    }
}
