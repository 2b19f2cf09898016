//! A controller's step made ready to run, in the arithmetic that it is exported in.

use costate_autodiff::{Lanes, Machine};
use costate_fixed::FixedMachine;

/// From measurements, references and memory to commands and the next memory, all in their own units.
#[derive(Clone, Debug)]
pub enum Stepper {
    /// In single precision.
    Single(Machine<Lanes<f32>>),
    /// In integers.
    Fixed(FixedMachine),
}

impl Stepper {
    /// Where the inputs of the next run go.
    #[inline]
    pub fn inputs_mut(&mut self) -> &mut [Lanes<f32>] {
        match self {
            Self::Single(machine) => machine.inputs_mut(),
            Self::Fixed(machine) => &mut machine.inputs,
        }
    }

    /// Runs on the inputs as they stand. If `steady`, the references are those of the last run.
    #[inline]
    pub fn run(&mut self, steady: bool) -> &[Lanes<f32>] {
        match self {
            Self::Single(machine) if steady => _ = machine.resume(),
            Self::Single(machine) => _ = machine.rerun(),
            Self::Fixed(machine) => machine.run(),
        }
        self.outputs()
    }

    /// The results of the last run.
    #[inline]
    pub fn outputs(&self) -> &[Lanes<f32>] {
        match self {
            Self::Single(machine) => machine.outputs(),
            Self::Fixed(machine) => &machine.outputs,
        }
    }
}
