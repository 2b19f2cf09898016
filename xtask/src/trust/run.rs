//! One run of the separate simulation, and what counts as failing it. None of it uses costate's plant or verdict.

use std::collections::VecDeque;
use std::fmt;

use super::draw::Draw;
use super::equations::rounded;
use super::plant::Plant;
use super::problem_file::command_name;
use super::scenario::{HORIZONS, Scenario};

/// Steps of the integrator in a sample. Limits are looked at after each.
const SUBSTEPS: usize = 8;
/// The horizons after which a test of stability takes the loop to be at rest.
const RESTED: usize = 3;

// Shares of the plant's size.
/// How far a state may pass its limit, without noise and with it: no controller can bound a normal number.
const OVERSTEP: [f64; 2] = [0.002, 0.05];
/// How far an output may end from its goal. The verdict allows 1 %.
const ARRIVED: f64 = 0.02;
/// The same without the process noise that the problem has, against which the best law may keep clear of a limit.
const ARRIVED_WARILY: f64 = 0.05;
/// The same under noise, as a root mean square.
const ARRIVED_IN_NOISE: f64 = 0.15;
/// The push that a test of stability gives each state. Growth to ten times as much is instability.
const PUSH: f64 = 0.001;
const RUNAWAY: f64 = 1e3;

// Per unit of a command, whose range is two.
/// What single precision may add to a command.
const ROUNDING: f64 = 1e-4;
/// The swing of a command that has not come to rest.
const HUNTING: f64 = 0.2;
/// A swing that keeps this share of itself over half a horizon is not dying away.
const SUSTAINED: f64 = 0.9;

/// How a run failed. Values are in the units of the problem file.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// A command is not a number, is out of its limits or changes faster than its rate.
    BadCommand { name: String, value: f64, step: usize },
    /// A state leaves its limits; this is where it is farthest out.
    LeavesLimits { name: &'static str, value: f64, limit: f64, step: usize },
    /// A state grows without bound.
    RunsAway { name: &'static str },
    /// An output ends so far from its goal.
    MissesGoal { name: &'static str, error: f64, goal: f64 },
    /// A state or a command does not come to rest.
    KeepsMoving { name: String, swing: f64 },
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = |value: &f64| rounded(*value, 5);
        match self {
            Self::BadCommand { name, value, step } => {
                write!(f, "`{name}` is {} at step {step}, against its limits or its rate", short(value))
            }
            Self::LeavesLimits { name, value, limit, step } => {
                write!(f, "`{name}` reaches {} in step {step}, past its limit of {}", short(value), short(limit))
            }
            Self::RunsAway { name } => write!(f, "`{name}` runs away"),
            Self::MissesGoal { name, error, goal } => {
                write!(f, "`{name}` ends {} from its goal of {}", short(error), short(goal))
            }
            Self::KeepsMoving { name, swing } => write!(f, "`{name}` keeps swinging over {}", short(swing)),
        }
    }
}

/// A plant in the middle of a scenario.
pub struct Run<'a> {
    plant: &'a Plant,
    scenario: &'a Scenario,
    step: usize,
    state: Vec<f64>,
    reference: Vec<f64>,
    /// Per actuator, the command that acted last and then those in flight.
    pipeline: Vec<VecDeque<f64>>,
    /// In a test of stability, the commands with which the loop came to rest.
    rest: Option<Vec<f64>>,
    /// The states and then the commands, at each step of the last horizon.
    ending: Vec<Vec<f64>>,
    /// The worst breach of a limit, with its size.
    breach: Option<(f64, Failure)>,
    /// What ended the run early.
    fatal: Option<Failure>,
}

impl<'a> Run<'a> {
    /// At the start, with the rest command in flight.
    pub fn new(plant: &'a Plant, scenario: &'a Scenario) -> Self {
        let (state, reference) = (scenario.start.clone(), scenario.targets[0].1.clone());
        let in_flight = plant.commands.iter().zip(plant.rest(&reference).1);
        let pipeline = in_flight.map(|(command, rest)| vec![rest; command.delay + 1].into()).collect();
        let (rest, ending, breach, fatal) = (None, Vec::new(), None, None);
        Self { plant, scenario, step: 0, state, reference, pipeline, rest, ending, breach, fatal }
    }

    /// Moves the references, and appends what the controller is given in this step.
    pub fn sense(&mut self, draw: &mut Draw, inputs: &mut Vec<f32>) {
        let (plant, scenario) = (self.plant, self.scenario);
        let noise = if scenario.noisy { plant.sensor_noise.unwrap_or(0.0) } else { 0.0 };
        let readings = plant.seen().iter().zip(&self.state);
        inputs.extend(readings.map(|(state, value)| state.unit.outward(value + draw.normal(noise)) as f32));
        let (_, targets) = scenario.targets.iter().rfind(|(from, _)| *from <= self.step).expect("one is from step 0");
        for ((own, value), target) in plant.references.iter().zip(&mut self.reference).zip(targets) {
            let rate = own.rate.unwrap_or(f64::INFINITY);
            *value = target.clamp(*value - rate, *value + rate);
            inputs.extend(own.varies().then(|| own.unit.outward(*value) as f32));
        }
    }

    /// Takes the controller's commands, and moves the plant to the next sample.
    pub fn advance(&mut self, commands: &[f32], draw: &mut Draw) {
        if self.fatal.is_some() {
            return;
        }
        let (plant, scenario) = (self.plant, self.scenario);
        self.issue(commands);
        if scenario.error.is_some() && self.step == RESTED * plant.horizon {
            self.rest = Some(self.pipeline.iter().map(|pipeline| pipeline[0]).collect());
            self.state.iter_mut().for_each(|value| *value += PUSH * plant.size);
        }
        let (before, now) = (self.acting(0), self.acting(1));
        let late = self.is_perturbed() && scenario.error.as_ref().is_some_and(|error| error.late);
        for substep in 0..SUBSTEPS {
            let command = if late && substep < SUBSTEPS / 2 { &before } else { &now };
            plant.integrate(&mut self.state, command, &self.reference, plant.dt / SUBSTEPS as f64);
            self.watch_states();
        }
        if scenario.noisy {
            self.state.iter_mut().zip(&plant.states).for_each(|(value, state)| *value += draw.normal(state.noise));
        }
        self.pipeline.iter_mut().for_each(|pipeline| _ = pipeline.pop_front());
        if self.step >= (HORIZONS - 1) * plant.horizon {
            self.ending.push([&self.state[..], &now].concat());
        }
        self.step += 1;
    }

    fn issue(&mut self, commands: &[f32]) {
        for (index, (own, pipeline)) in self.plant.commands.iter().zip(&mut self.pipeline).enumerate() {
            let value = f64::from(commands[index]);
            let command = own.unit.inward(value);
            // The controller cannot know where the actuator stood before its first command.
            let change = if self.step == 0 { 0.0 } else { command - pipeline[own.delay] };
            if !(command.abs() <= 1.0 + ROUNDING && own.rate.is_none_or(|rate| change.abs() <= rate + ROUNDING)) {
                self.fatal = Some(Failure::BadCommand { name: command_name(index), value, step: self.step });
            }
            pipeline.push_back(command);
        }
    }

    /// What the actuators make of the commands at this place in their pipelines.
    fn acting(&self, place: usize) -> Vec<f64> {
        let mut commands: Vec<_> = self.pipeline.iter().map(|pipeline| pipeline[place]).collect();
        if let (Some(rest), Some(error)) = (&self.rest, &self.scenario.error) {
            for ((command, rest), gain) in commands.iter_mut().zip(rest).zip(&error.gains) {
                *command = rest + gain * (*command - rest);
            }
        }
        commands
    }

    fn watch_states(&mut self) {
        let slack = OVERSTEP[usize::from(self.scenario.noisy)] * self.plant.size;
        for (state, &value) in self.plant.states.iter().zip(&self.state) {
            let (name, limit) = (state.name, value.clamp(state.limits.low, state.limits.high));
            let beyond = (value - limit).abs();
            if !value.is_finite() || value.abs() > RUNAWAY {
                self.fatal.get_or_insert(Failure::RunsAway { name });
            } else if self.scenario.error.is_none() && beyond > self.breach.as_ref().map_or(slack, |worst| worst.0) {
                let (value, limit) = (state.unit.outward(value), state.unit.outward(limit));
                self.breach = Some((beyond, Failure::LeavesLimits { name, value, limit, step: self.step }));
            }
        }
    }

    /// Whether the actuators' error has come into force.
    fn is_perturbed(&self) -> bool {
        self.rest.is_some()
    }

    /// How the run has failed so far, if it has.
    pub fn mishap(&self) -> Option<Failure> {
        self.fatal.clone().or_else(|| self.breach.clone().map(|(_, failure)| failure))
    }

    /// How the finished run failed, if it did.
    pub fn failure(&self) -> Option<Failure> {
        self.mishap().or_else(|| self.unrest()).or_else(|| self.miss())
    }

    fn unrest(&self) -> Option<Failure> {
        if self.scenario.noisy {
            return None;
        }
        let plant = self.plant;
        let still = plant.size * if self.is_perturbed() { 10.0 * PUSH } else { 2.0 * ARRIVED };
        let states = plant.states.iter().map(|state| (state.name.to_owned(), state.unit, still));
        let commands = plant.commands.iter().enumerate().map(|(index, own)| (command_name(index), own.unit, HUNTING));
        let (earlier, later) = self.ending.split_at(self.ending.len() / 2);
        states.chain(commands).enumerate().find_map(|(column, (name, unit, allowed))| {
            let last = swing(later, column);
            let restless = last > allowed && last > SUSTAINED * swing(earlier, column);
            restless.then_some(Failure::KeepsMoving { name, swing: last * unit.scale })
        })
    }

    fn miss(&self) -> Option<Failure> {
        let (plant, later) = (self.plant, &self.ending[self.ending.len() / 2..]);
        // The margins promise stability, and nothing of how soon a push dies away.
        let outputs = if self.is_perturbed() { &[] } else { plant.outputs() };
        outputs.iter().zip(&self.reference).enumerate().find_map(|(index, (output, &goal))| {
            let errors = later.iter().map(|row| (row[index] - goal).abs());
            let (error, allowed) = if self.scenario.noisy {
                ((errors.map(|error| error * error).sum::<f64>() / later.len() as f64).sqrt(), ARRIVED_IN_NOISE)
            } else {
                (errors.fold(0.0, f64::max), if plant.has_process_noise() { ARRIVED_WARILY } else { ARRIVED })
            };
            let (name, unit) = (output.name, output.unit);
            let failure = Failure::MissesGoal { name, error: error * unit.scale, goal: unit.outward(goal) };
            (error > allowed * plant.size).then_some(failure)
        })
    }
}

/// From the least to the greatest value of a column.
fn swing(rows: &[Vec<f64>], column: usize) -> f64 {
    let values = || rows.iter().map(|row| row[column]);
    values().fold(f64::NEG_INFINITY, f64::max) - values().fold(f64::INFINITY, f64::min)
}
