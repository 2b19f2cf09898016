//! A generated problem. All in it is per unit, so of the order of one; only its file and its controller see [`Unit`]s.

use costate::Interval;

use super::equations::{Term, evaluate};

/// No limit at either end.
pub const UNLIMITED: Interval = Interval::new(f64::NEG_INFINITY, f64::INFINITY);

/// How the problem file measures a quantity.
#[derive(Clone, Copy, Debug)]
pub struct Unit {
    /// What the file calls zero per unit.
    pub origin: f64,
    /// What it calls a change of one.
    pub scale: f64,
}

impl Unit {
    /// The file is per unit too.
    pub const SAME: Self = Self { origin: 0.0, scale: 1.0 };

    /// A value as the file and the controller have it.
    pub fn outward(self, value: f64) -> f64 {
        self.origin + self.scale * value
    }

    /// The inverse of [`Unit::outward`].
    pub fn inward(self, value: f64) -> f64 {
        (value - self.origin) / self.scale
    }
}

/// A state, with its equation.
#[derive(Clone, Debug)]
pub struct State {
    /// Its name in the file.
    pub name: &'static str,
    /// Its unit in the file.
    pub unit: Unit,
    /// Where runs begin.
    pub start: Interval,
    /// Never to be left.
    pub limits: Interval,
    /// Its derivative in time.
    pub slope: Vec<Term>,
    /// Its value at rest, from the references.
    pub rest: Vec<Term>,
    /// The standard deviation of the noise that each step adds.
    pub noise: f64,
}

impl State {
    /// One without noise, that starts within `±start` and is limited to `±limit`.
    pub fn new(name: &'static str, start: f64, limit: f64, slope: Vec<Term>, rest: Vec<Term>) -> Self {
        let (start, limits) = (Interval::new(-start, start), Interval::new(-limit, limit));
        Self { name, unit: Unit::SAME, start, limits, slope, rest, noise: 0.0 }
    }
}

/// A command, which is limited to ±1.
#[derive(Clone, Debug)]
pub struct Command {
    /// Its unit in the file.
    pub unit: Unit,
    /// The steps until it acts.
    pub delay: usize,
    /// Its largest change in a step.
    pub rate: Option<f64>,
    /// Its value at rest, from the references.
    pub rest: Vec<Term>,
}

impl Command {
    /// One that may change at any rate.
    pub fn new(delay: usize, rest: Vec<Term>) -> Self {
        Self { unit: Unit::SAME, delay, rate: None, rest }
    }
}

/// A set-point or a measured load.
#[derive(Clone, Debug)]
pub struct Reference {
    /// Its name in the file.
    pub name: &'static str,
    /// Its unit in the file.
    pub unit: Unit,
    /// The values that it takes.
    pub range: Interval,
    /// Its largest change in a step.
    pub rate: Option<f64>,
}

impl Reference {
    /// One that may jump anywhere in its range.
    pub fn new(name: &'static str, low: f64, high: f64) -> Self {
        Self { name, unit: Unit::SAME, range: Interval::new(low, high), rate: None }
    }

    /// Whether the controller is given it. If not, it is a constant of the file.
    pub fn varies(&self) -> bool {
        self.range.low < self.range.high
    }
}

/// A plant and its job. With `n` commands, the first `n` states are outputs, and the first `n` references their goals.
#[derive(Clone, Debug)]
pub struct Plant {
    /// The sample time.
    pub dt: f64,
    /// The file's seconds in a unit of time.
    pub seconds: f64,
    /// Steps that are ample for a move, dead time included.
    pub horizon: usize,
    /// A large error, of which tolerances and noise are shares.
    pub size: f64,
    /// The states, outputs first.
    pub states: Vec<State>,
    /// One for each output.
    pub commands: Vec<Command>,
    /// The goals, and then any load.
    pub references: Vec<Reference>,
    /// If the controller sees only the outputs, the standard deviation of their noise.
    pub sensor_noise: Option<f64>,
    /// The cost of a command one unit from rest, where an error of [`Plant::size`] costs one.
    pub command_weight: f64,
    /// The cost of changing a command by one unit.
    pub change_weight: f64,
}

impl Plant {
    /// One whose states are all seen. `settling` is the time that a move takes, without dead time.
    pub fn new(dt: f64, settling: f64, states: Vec<State>, commands: Vec<Command>, goals: Vec<Reference>) -> Self {
        let mut plant = Self {
            dt,
            seconds: 1.0,
            horizon: (settling / dt).ceil().max(40.0) as usize,
            size: goals[0].range.high.max(states[0].start.high) - (goals[0].range.low + goals[0].range.high) / 2.0,
            states,
            commands,
            references: goals,
            sensor_noise: None,
            command_weight: 0.1,
            change_weight: 0.0,
        };
        plant.horizon += 2 * plant.longest_delay();
        plant
    }

    /// In steps.
    pub fn longest_delay(&self) -> usize {
        self.commands.iter().map(|command| command.delay).max().unwrap_or(0)
    }

    /// The states that should come to their goals.
    pub fn outputs(&self) -> &[State] {
        &self.states[..self.commands.len()]
    }

    /// The states that the controller is given.
    pub fn seen(&self) -> &[State] {
        if self.sensor_noise.is_some() { self.outputs() } else { &self.states }
    }

    /// Whether noise drives any state.
    pub fn has_process_noise(&self) -> bool {
        self.states.iter().any(|state| state.noise > 0.0)
    }

    /// The states and the commands at rest.
    pub fn rest(&self, reference: &[f64]) -> (Vec<f64>, Vec<f64>) {
        (
            self.states.iter().map(|state| evaluate(&state.rest, &[], &[], reference)).collect(),
            self.commands.iter().map(|command| evaluate(&command.rest, &[], &[], reference)).collect(),
        )
    }

    /// Moves `state` on by `time`, in one classical Runge-Kutta step.
    pub fn integrate(&self, state: &mut [f64], command: &[f64], reference: &[f64], time: f64) {
        const MOST_STATES: usize = 4;
        let (mut slope, mut change) = ([0.0; MOST_STATES], [0.0; MOST_STATES]);
        for (ahead, weight) in [(0.0, 1.0), (0.5, 2.0), (0.5, 2.0), (1.0, 1.0)] {
            let mut probe = [0.0; MOST_STATES];
            for (index, value) in state.iter().enumerate() {
                probe[index] = value + ahead * time * slope[index];
            }
            for (index, own) in self.states.iter().enumerate() {
                slope[index] = evaluate(&own.slope, &probe, command, reference);
                change[index] += weight / 6.0 * time * slope[index];
            }
        }
        state.iter_mut().zip(change).for_each(|(value, change)| *value += change);
    }
}
