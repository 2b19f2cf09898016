//! A finished controller: a program that the verdict, the saved file and every export share.

use costate_autodiff::{Lanes, Machine, Pack, Tape};
use costate_plants::{Interval, Problem};
use serde::{Deserialize, Serialize};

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
}

/// A controller whose tapes do not fit its ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the controller's program does not fit its inputs and outputs")]
pub struct MalformedController;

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
        }
    }

    /// Checks that the tapes fit the ports, as they must after reading a file.
    pub fn validate(&self) -> Result<(), MalformedController> {
        let (controls, memory) = (self.controls.len(), self.memory.len());
        let inputs = self.measurements.len() + self.references.len() + memory;
        let fits = |tape: &Tape, inputs, outputs| tape.inputs() == inputs && Some(tape.outputs().len()) == outputs;
        let density_fits = |Randomised { components, density, sample }: &Randomised| {
            *components > 0
                && fits(density, inputs, components.checked_mul(1 + controls + controls * controls))
                && fits(sample, inputs + controls + 1, Some(controls + memory))
        };
        let sound = controls > 0
            && !self.measurements.is_empty()
            && fits(&self.step, inputs, Some(controls + memory))
            && self.randomised.as_ref().is_none_or(density_fits);
        if sound { Ok(()) } else { Err(MalformedController) }
    }

    /// Sixteen copies of it as shipped, one in each lane.
    pub fn start(&self) -> Running {
        Running {
            machine: Machine::new(&self.step),
            memory: vec![Lanes::default(); self.memory.len()],
            learnt: self.memory.iter().map(|cell| cell.learnt).collect(),
        }
    }
}

/// A controller at work, in single precision like its exports, with a memory for each of sixteen lanes.
#[derive(Clone, Debug)]
pub struct Running {
    machine: Machine<Lanes<f32>>,
    /// The memory, cell by cell. It may be read, stored and put back.
    pub memory: Vec<Lanes<f32>>,
    learnt: Vec<bool>,
}

impl Running {
    /// The commands for one sample. All lanes take the same step.
    pub fn step(&mut self, measurement: &[f64], reference: &[f64]) -> Vec<f64> {
        let spread = |values: &[f64]| values.iter().map(|&value| Lanes::splat(value)).collect::<Vec<_>>();
        self.step_lanes(&spread(measurement), &spread(reference)).iter().map(|command| command.lane(0)).collect()
    }

    /// The commands for one sample in each lane.
    pub fn step_lanes(&mut self, measurement: &[Lanes<f32>], reference: &[Lanes<f32>]) -> &[Lanes<f32>] {
        let outputs = self.machine.run(&[measurement, reference, &self.memory]);
        let (commands, memory) = outputs.split_at(outputs.len() - self.memory.len());
        self.memory.copy_from_slice(memory);
        commands
    }

    /// Begins a new run: forgets the recent past, and keeps what was learnt.
    pub fn restart(&mut self) {
        let recent = self.memory.iter_mut().zip(&self.learnt).filter(|(_, learnt)| !**learnt);
        recent.for_each(|(cell, _)| *cell = Lanes::default());
    }
}
