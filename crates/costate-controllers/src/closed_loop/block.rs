//! Sixteen runs, step by step, without allocating.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{Executable, Lanes, Machine, Number, Pack, vectorised};
use costate_plants::Signals;

use super::hardware::{Drives, reading};
use super::{ClosedLoop, Conditions, FAINT, Noise, Start, packed};
use crate::stepper::Stepper;

/// Up to sixteen runs of a [`ClosedLoop`], one in each lane. Spare lanes repeat the last start.
#[derive(Clone, Debug)]
pub struct Block<'a> {
    /// The states from which the next step sets out. Change them to push the plant.
    pub state: Vec<Lanes<f64>>,
    /// The references for the next step. Overwrite them to play a recording.
    pub reference: Vec<Lanes<f64>>,
    /// The controller's memory.
    pub memory: Vec<Lanes<f32>>,
    system: &'a ClosedLoop,
    conditions: Conditions,
    dice: Dice,
    plant: Machine<Lanes<f64>>,
    sensors: Option<Machine<Lanes<f64>>>,
    law: Stepper,
    command: Vec<Lanes<f64>>,
    /// Per control, a ring of the commands that have yet to act.
    in_flight: Vec<Vec<Lanes<f64>>>,
    drives: Option<Drives>,
    steps: usize,
    /// Whether the step under way has the references and parameters of the one before.
    steady: bool,
    /// What the discount leaves of the next step's cost.
    weight: f64,
    total_cost: Lanes<f64>,
}

impl ClosedLoop {
    /// From one to sixteen runs with the controller as shipped. `stream` tells their noise from other blocks'.
    pub fn block(&self, starts: &[Start], conditions: &Conditions, stream: u64) -> Block<'_> {
        let sampler = self.sampler.as_ref().filter(|_| conditions.noise != Noise::Off);
        let size = if conditions.noise == Noise::Faint { FAINT } else { 1.0 };
        let mut block = Block {
            state: Vec::new(),
            reference: Vec::new(),
            memory: vec![Lanes::default(); self.learnt.len()],
            system: self,
            conditions: *conditions,
            dice: Dice { rng: random::stream(conditions.seed, stream), size },
            plant: self.plant.clone(),
            sensors: self.sensors.clone(),
            law: sampler.unwrap_or(&self.law).clone(),
            command: Vec::new(),
            in_flight: Vec::new(),
            drives: self.drives.clone(),
            steps: 0,
            steady: false,
            weight: 1.0,
            total_cost: Lanes::default(),
        };
        block.restart(starts);
        block
    }
}

impl Block<'_> {
    /// Begins new runs. The controller forgets the recent past, and keeps what it has learnt.
    pub fn restart(&mut self, starts: &[Start]) {
        let ClosedLoop { shape, delays, learnt, .. } = self.system;
        self.state = packed(starts, |start| &start.state);
        self.reference = packed(starts, |start| &start.reference);
        self.command = packed(starts, |start| &start.rest_control);
        let ring = |(delay, &rest): (&usize, _)| vec![rest; delay + self.conditions.extra_delay];
        self.in_flight = delays.iter().zip(&self.command).map(ring).collect();
        self.drives.iter_mut().for_each(|drives| drives.restart(starts, &self.command));
        let signals = Signals {
            state: &self.state,
            control: &self.command,
            reference: &self.reference,
            parameter: &packed(starts, |start| &start.parameter),
            change: &vec![Lanes::default(); shape.controls],
        };
        self.plant.inputs_mut()[..shape.inputs()].copy_from_slice(&signals.groups().concat());
        let recent = self.memory.iter_mut().zip(learnt).filter(|(_, learnt)| !**learnt);
        recent.for_each(|(cell, _)| *cell = Lanes::default());
        (self.steps, self.weight, self.total_cost) = (0, 1.0, Lanes::default());
    }

    /// Measures, commands, and moves the plant on by one sample.
    pub fn step(&mut self) {
        vectorised!(_ => {
            self.sense();
            self.decide();
            self.act();
        });
    }

    /// Takes `steps` steps, or fewer if every run is lost.
    pub fn advance(&mut self, steps: usize) {
        for step in 1..=steps {
            self.step();
            if step % 16 == 0 && self.total_cost.0.iter().all(|cost| !cost.is_finite()) {
                break;
            }
        }
    }

    #[inline(always)]
    fn sense(&mut self) {
        let shape = self.system.shape;
        // The controls stay those of the step just ended, which is what sensors read.
        let signals = &mut self.plant.inputs_mut()[..shape.inputs()];
        signals[..shape.states].copy_from_slice(&self.state);
        let reference = &mut signals[shape.states + shape.controls..][..shape.references];
        self.steady = self.steps > 0 && *reference == self.reference;
        if !self.steady {
            reference.copy_from_slice(&self.reference);
        }
        let exact = match &mut self.sensors {
            Some(sensors) => sensors.run(&[signals]),
            None => &self.state,
        };
        for (index, (seen, &exact)) in
            self.law.inputs_mut()[..self.system.inputs.len()].iter_mut().zip(exact).enumerate()
        {
            let (sensor, noise) = (self.system.measurements.get(index), self.conditions.noise);
            let own = match (sensor, noise) {
                (Some(sensor), Noise::Independent) => sensor.noise,
                (Some(sensor), Noise::Faint) => sensor.spread(),
                _ => 0.0,
            };
            let variance = own.square() + (self.conditions.sensor_noise * self.system.inputs[index]).square();
            let noisy = if variance > 0.0 { exact + self.dice.normal() * variance.sqrt() } else { exact };
            *seen = sensor.map_or(noisy, |sensor| reading(sensor, noisy, self.steps, noise)).cast();
        }
    }

    #[inline(always)]
    fn decide(&mut self) {
        let (told, rest) = self.law.inputs_mut()[self.system.inputs.len()..].split_at_mut(self.reference.len());
        for (told, reference) in told.iter_mut().zip(&self.reference) {
            *told = reference.cast();
        }
        let (memory, draws) = rest.split_at_mut(self.memory.len());
        memory.copy_from_slice(&self.memory);
        if let Some((component, normals)) = draws.split_last_mut() {
            normals.iter_mut().for_each(|normal| *normal = self.dice.normal().cast());
            // Rounding to single precision must not reach one.
            *component = self.dice.draw(|rng| random::uniform(rng, 0.0, 1.0 - f64::from(f32::EPSILON))).cast();
        }
        self.memory.copy_from_slice(&self.law.run(self.steady)[self.command.len()..]);
    }

    #[inline(always)]
    fn act(&mut self) {
        let (shape, inputs) = (self.system.shape, self.plant.inputs_mut());
        for (index, ring) in self.in_flight.iter_mut().enumerate() {
            let command = self.law.outputs()[index].cast();
            inputs[shape.inputs() - shape.controls + index] = command - self.command[index];
            self.command[index] = command;
            let due = match self.steps.checked_rem(ring.len()) {
                Some(oldest) => std::mem::replace(&mut ring[oldest], command),
                None => command,
            };
            let felt = self.drives.as_mut().map_or(due, |drives| drives.felt(index, due));
            inputs[shape.states + index] = felt * self.conditions.gain;
        }
        if self.conditions.noise != Noise::Off {
            inputs[shape.inputs()..].iter_mut().for_each(|normal| *normal = self.dice.normal());
        }
        let (state, rest) = run(&mut self.plant, self.steady).split_at(shape.states);
        self.state.copy_from_slice(state);
        self.reference.copy_from_slice(&rest[..shape.references]);
        self.total_cost = self.total_cost + rest[shape.references] * self.weight;
        self.weight *= self.system.discount;
        self.steps += 1;
    }

    /// Steps taken since the start.
    #[inline]
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The signals of the last step: the states that it set out from, and the controls that acted.
    #[inline]
    pub fn signals(&mut self) -> Signals<'_, Lanes<f64>> {
        self.system.shape.split(&self.plant.inputs_mut()[..self.system.shape.inputs()])
    }

    /// What the controller was given in the last step: measurements, references and memory.
    pub fn seen(&mut self) -> &[Lanes<f32>] {
        &self.law.inputs_mut()[..self.system.inputs.len() + self.reference.len() + self.memory.len()]
    }

    /// The commands issued in the last step.
    #[inline]
    pub fn command(&self) -> &[Lanes<f64>] {
        &self.command
    }

    /// A control's command of `age` steps ago. Beyond its delay, the oldest that is kept stands in.
    pub fn earlier(&self, control: usize, age: usize) -> Lanes<f64> {
        let ring = &self.in_flight[control];
        let age = age.min(ring.len());
        if age <= 1 { self.command[control] } else { ring[(self.steps + ring.len() - age) % ring.len()] }
    }

    /// The cost of the last step.
    #[inline]
    pub fn cost(&self) -> Lanes<f64> {
        self.plant.outputs()[self.state.len() + self.reference.len()]
    }

    /// The discounted cost of all steps so far.
    pub fn total_cost(&self) -> Lanes<f64> {
        self.total_cost
    }

    /// The least and the greatest value of each of [`Problem::all_limits`](costate_plants::Problem::all_limits)
    /// throughout the last step.
    #[inline]
    pub fn limited(&self) -> &[[Lanes<f64>; 2]] {
        let outputs = self.plant.outputs();
        outputs[self.state.len() + self.reference.len() + 1..outputs.len() - 1].as_chunks().0
    }

    /// How far the last step lay outside a fitted model's data.
    #[inline]
    pub fn novelty(&self) -> Lanes<f64> {
        self.plant.outputs()[self.plant.outputs().len() - 1]
    }
}

#[inline(always)]
fn run<P: Executable>(machine: &mut Machine<P>, steady: bool) -> &[P] {
    if steady { machine.resume() } else { machine.rerun() }
}

/// A block's random numbers.
#[derive(Clone, Debug)]
struct Dice {
    rng: Stream,
    /// The factor on normal draws.
    size: f64,
}

impl Dice {
    fn normal(&mut self) -> Lanes<f64> {
        self.draw(random::normal) * self.size
    }

    fn draw(&mut self, mut number: impl FnMut(&mut Stream) -> f64) -> Lanes<f64> {
        Lanes::from_fn(|_| number(&mut self.rng))
    }
}
