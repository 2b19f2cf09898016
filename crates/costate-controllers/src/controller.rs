//! A finished controller: a program that the verdict, the saved file and every export share.

use costate_autodiff::{Machine, Tape};
use costate_fixed::{Fixed, FixedMachine};
use costate_plants::{Interval, Problem};
use serde::{Deserialize, Serialize};

use crate::Actuation;
use crate::stepper::Stepper;

/// A named input or output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Port {
    /// The user's name for it.
    pub name: String,
    /// For a control, its limits, which may be infinite. For an input, its usual values.
    pub range: Interval,
}

/// One number of a controller's memory. All are zero as shipped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    /// What it holds.
    pub name: String,
    /// Whether it holds something learnt, and so survives a restart. Other cells go back to zero.
    pub learnt: bool,
    /// Whether the caller is meant to read or write it, under its name.
    pub public: bool,
}

impl Cell {
    /// A private cell for the recent past.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), learnt: false, public: false }
    }
}

/// The density of a randomised controller: a mixture of normal densities, perhaps of one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Randomised {
    /// Normal densities in the mixture.
    pub components: usize,
    /// From the step's inputs to, for each component in turn, its weight, its mean, and its covariance by rows.
    pub density: Tape,
    /// Like the step, but it draws the commands. After the step's inputs it takes one standard normal number per
    /// control, and then one number uniform in [0, 1), which picks the component.
    pub sample: Tape,
}

/// A controller, complete with scaling, limits and estimators. It is meant to run in single precision.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Controller {
    /// The sample time that it was designed for.
    pub dt: f64,
    /// What it sees: the states, or the problem's measurements.
    pub measurements: Vec<Port>,
    /// The references that it is told.
    pub references: Vec<Port>,
    /// What it commands.
    pub controls: Vec<Port>,
    /// What it remembers from step to step.
    pub memory: Vec<Cell>,
    /// From measurements, references and memory to commands and the next memory.
    pub step: Tape,
    /// If it is randomised, its density. The step then gives the likeliest component's mean.
    pub randomised: Option<Randomised>,
    /// From the measurements to the references that the [guard](crate::guard) holds if a run begins with bad ones.
    pub standby: Option<Tape>,
    /// Its dead bands, which the guard adds to the step's commands, and its way to track.
    pub actuation: Actuation,
    /// Its integer form, if it has one. That is then what runs and what is exported, and `step` only gives derivatives.
    pub fixed: Option<Fixed>,
}

impl Controller {
    /// The controller that sees a problem's states, and is not randomised.
    pub(crate) fn on_states(problem: &Problem, memory: Vec<Cell>, step: Tape) -> Self {
        let port = |name: &String, range| Port { name: name.clone(), range };
        Self {
            dt: problem.dt,
            measurements: problem.states.iter().map(|state| port(&state.name, state.start)).collect(),
            references: problem.references.iter().map(|reference| port(&reference.name, reference.range)).collect(),
            controls: problem.controls.iter().map(|control| port(&control.name, control.limits)).collect(),
            memory,
            step,
            randomised: None,
            standby: None,
            fixed: None,
            actuation: Actuation {
                dead_bands: problem.controls.iter().map(|control| control.dead_band).collect(),
                tracking: None,
            },
        }
    }

    /// The step, and the sampler if there is one, for a caller that keeps the memory itself. They have no guard.
    pub fn steppers(&self) -> (Stepper, Option<Stepper>) {
        let references = self.measurements.len()..self.measurements.len() + self.references.len();
        let single = |tape| Stepper::Single(Machine::holding(tape, references.clone()));
        let fixed = self.fixed.as_ref().map(|fixed| Stepper::Fixed(FixedMachine::new(fixed, self.memory.len())));
        (fixed.unwrap_or_else(|| single(&self.step)), self.randomised.as_ref().map(|it| single(&it.sample)))
    }
}
