//! A controller behind its guard: checked against its ports, and at work.

use crate::Actuation;
use crate::Controller;
use crate::Randomised;
use crate::guard::{BadInputs, Guard};
use crate::stepper::Stepper;
use costate_autodiff::{Lanes, Machine, Pack, Tape};
use costate_fixed::Fixed;

/// A controller at work, in the arithmetic of its exports, with a memory for each of sixteen lanes.
#[derive(Clone, Debug)]
pub struct Running {
    machine: Stepper,
    sampler: Option<Stepper>,
    guard: Machine<Lanes<f32>>,
    /// The guard's own cells.
    guarded: Vec<Lanes<f32>>,
    /// The memory, cell by cell. It may be read, stored and put back.
    pub memory: Vec<Lanes<f32>>,
    learnt: Vec<bool>,
    actuation: Actuation,
    sent: Vec<Lanes<f32>>,
}

impl Running {
    /// The commands for one sample. All lanes take the same step.
    pub fn step(&mut self, measurement: &[f64], reference: &[f64]) -> Vec<f64> {
        self.step_lanes(&spread(measurement), &spread(reference)).iter().map(|command| command.lane(0)).collect()
    }

    /// Like [`Running::step`], but a randomised controller draws its commands: see [`Randomised::sample`].
    pub fn sample(&mut self, measurement: &[f64], reference: &[f64], normal: &[f64], uniform: f64) -> Vec<f64> {
        let draws = spread(&[normal, &[uniform]].concat());
        self.run(&spread(measurement), &spread(reference), Some(&draws)).iter().map(|command| command.lane(0)).collect()
    }

    /// The commands for one sample in each lane.
    pub fn step_lanes(&mut self, measurement: &[Lanes<f32>], reference: &[Lanes<f32>]) -> &[Lanes<f32>] {
        self.run(measurement, reference, None)
    }

    fn run(&mut self, seen: &[Lanes<f32>], told: &[Lanes<f32>], draws: Option<&[Lanes<f32>]>) -> &[Lanes<f32>] {
        let (reference, guarded) = self.guard.run(&[seen, told, &self.guarded]).split_at(told.len());
        self.guarded.copy_from_slice(guarded);
        let (machine, draws) = self.sampler.as_mut().zip(draws).unwrap_or((&mut self.machine, &[]));
        let given = [seen, reference, &self.memory, draws];
        machine.inputs_mut().iter_mut().zip(given.into_iter().flatten()).for_each(|(input, given)| *input = *given);
        let outputs = machine.run(false);
        let (commands, memory) = outputs.split_at(outputs.len() - self.memory.len());
        self.memory.copy_from_slice(memory);
        for (control, (sent, &command)) in self.sent.iter_mut().zip(commands).enumerate() {
            *sent = self.actuation.sent(control, command);
        }
        &self.sent
    }

    /// Tells it what drove the plant in place of the last step's commands, so that it can take over without a bump.
    pub fn track(&mut self, applied: &[f64]) {
        self.actuation.track(&mut self.memory, &spread(applied));
    }

    /// How many inputs of the last step were NaN or infinite in a lane. After [`Running::step`], all lanes agree.
    pub fn bad_inputs(&self, lane: usize) -> BadInputs {
        BadInputs { readings: self.guarded[0].lane(lane) as usize, references: self.guarded[1].lane(lane) as usize }
    }

    /// Begins a new run: forgets the recent past, and keeps what was learnt.
    pub fn restart(&mut self) {
        let recent = self.memory.iter_mut().zip(&self.learnt).filter(|(_, learnt)| !**learnt);
        recent.for_each(|(cell, _)| *cell = Lanes::default());
        self.guarded.fill(Lanes::default());
    }
}

fn spread(values: &[f64]) -> Vec<Lanes<f32>> {
    values.iter().map(|&value| Lanes::splat(value)).collect()
}

/// A controller whose tapes do not fit its ports.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the controller's program does not fit its inputs and outputs")]
pub struct MalformedController;

impl Controller {
    /// Sixteen copies of it as shipped, one in each lane, behind its [guard](crate::guard).
    pub fn start(&self) -> Running {
        let (guard, (machine, sampler)) = (Guard::new(self), self.steppers());
        Running {
            guard: Machine::new(&guard.tape),
            guarded: vec![Lanes::default(); guard.cells.len()],
            sampler,
            machine,
            memory: vec![Lanes::default(); self.memory.len()],
            learnt: self.memory.iter().map(|cell| cell.learnt).collect(),
            actuation: self.actuation.clone(),
            sent: vec![Lanes::default(); self.controls.len()],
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
            && self.randomised.as_ref().is_none_or(density_fits)
            && self.actuation.fits(controls, memory)
            && self.standby.iter().all(|tape| fits(tape, self.measurements.len(), Some(self.references.len())));
        let integers_fit = |fixed: &Fixed| {
            let sizes = [fixed.signals.len(), fixed.controls.len(), fixed.cells.len()];
            sizes == [inputs - memory, controls, memory + Guard::new(self).cells.len()]
                && self.randomised.is_none()
                && fixed.bounds().is_some()
        };
        if sound && self.fixed.as_ref().is_none_or(integers_fit) { Ok(()) } else { Err(MalformedController) }
    }
}
