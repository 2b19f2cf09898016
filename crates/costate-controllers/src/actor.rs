//! The action network of the adaptive-critic literature: a law that follows a critic's advice step by step.

use costate_autodiff::random::Stream;
use costate_autodiff::{Activation, Pack, Tape};
use costate_critics::model::Sizes;
use costate_critics::{Law, NetworkSettings, OnlineNetwork, SetupError, When};
use costate_plants::Problem;

use crate::Controller;

/// Whether the utility is to be made small or large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sense {
    /// Small.
    Cost,
    /// Large.
    Reward,
}

/// Everything that defines an [`Actor`].
#[derive(Clone, Debug, PartialEq)]
pub struct ActorSettings {
    /// Its network, which sees any states and references.
    pub network: NetworkSettings,
    /// What the output units do. If they squash, each control stays within its gain.
    pub output: Activation,
    /// For each control, the factor on its output unit.
    pub gains: Vec<f64>,
    /// What the utility is.
    pub sense: Sense,
}

impl ActorSettings {
    /// An actor that lowers a cost, with each control between minus and plus its limit.
    pub fn bounded(network: NetworkSettings, limits: &[f64]) -> Self {
        Self { network, output: Activation::Squash, gains: limits.to_vec(), sense: Sense::Cost }
    }

    /// An actor that lowers a cost, with linear outputs of gain one.
    pub fn unbounded(network: NetworkSettings, controls: usize) -> Self {
        Self { output: Activation::Linear, ..Self::bounded(network, &vec![1.0; controls]) }
    }
}

/// A neural law, with weights of its own in each lane.
#[derive(Clone, Debug)]
pub struct Actor<P> {
    /// From a point to the controls.
    pub network: OnlineNetwork<P>,
    sizes: Sizes,
    sense: Sense,
}

impl<P: Pack> Actor<P> {
    /// An actor whose weights in each lane come from that lane's stream.
    pub fn new(settings: &ActorSettings, sizes: Sizes, streams: &mut [Stream]) -> Result<Self, SetupError> {
        let ActorSettings { ref network, output, ref gains, sense } = *settings;
        SetupError::unless(sizes.controls > 0, "the number of controls", 0.0, "at least 1")?;
        SetupError::count("gains", gains.len(), sizes.controls)?;
        gains
            .iter()
            .try_for_each(|&gain| SetupError::unless(gain.is_normal(), "a gain", gain, "finite and not zero"))?;
        if network.controls() > 0 {
            return Err(SetupError::WrongInputs("the actor cannot see the controls that it sets; take them out"));
        }
        Ok(Self { network: OnlineNetwork::new(network, sizes, (output, gains), streams)?, sizes, sense })
    }

    /// Improves the law where it last acted at [`When::Now`], given the slope of the future by each control.
    pub fn improve(&mut self, control_slope: &[P]) {
        self.network.learn(control_slope, if self.sense == Sense::Cost { -1.0 } else { 1.0 });
    }

    /// One lane's law as it stands, held within the limits of a problem with the same variables, to check or export.
    pub fn controller(&self, lane: usize, problem: &Problem) -> Result<Controller, SetupError> {
        let (Sizes { states, controls, references }, shape) = (self.sizes, problem.shape());
        SetupError::count("states in the actor", states, shape.states)?;
        SetupError::count("controls in the actor", controls, shape.controls)?;
        SetupError::count("references in the actor", references, shape.references)?;
        let step = Tape::trace(states + references, |graph, seen| {
            let point = [&seen[..states], &vec![graph.constant(0.0); controls], &seen[states..]].concat();
            let commands = self.network.evaluate(lane, &point).into_iter().zip(&problem.controls);
            commands.map(|(u, own)| own.limits.in_single_precision().clip(u)).collect()
        });
        Ok(Controller::on_states(problem, Vec::new(), step))
    }
}

impl<P: Pack> Law<P> for Actor<P> {
    fn act(&mut self, when: When, point: &[P]) -> &[P] {
        self.network.forward(when, point)
    }

    fn pull_back(&mut self, when: When, signal: &[P]) -> &[P] {
        self.network.pull_back(when, signal)
    }
}
