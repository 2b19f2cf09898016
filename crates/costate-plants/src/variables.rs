//! The named quantities of a problem.

use costate_autodiff::Number;

use crate::Interval;
use serde::{Deserialize, Serialize};

/// A state of the plant.
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// The user's name for it.
    pub name: String,
    /// Where runs start.
    pub start: Interval,
    /// Whether values 2π apart are the same.
    pub angle: bool,
    /// Never to be left.
    pub limits: Interval,
    /// Whether it need not come to rest, like a distance travelled.
    pub free: bool,
    /// How near its goal counts as arrived. If absent, that follows from the start range.
    pub tolerance: Option<f64>,
    /// What it stands for.
    pub kind: StateKind,
}

/// What a [`State`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StateKind {
    /// A quantity that the user has named.
    Named,
    /// A state of a transfer function.
    Internal,
    /// A signal's value one sample ago. In continuous time its equation is `(signal - state)/dt`, which is taken at
    /// the start of each sample, and the other equations see it stay until the end.
    Delayed,
    /// An unknown constant that is added to a reading.
    Bias,
    /// The time since a task began. A controller counts it for itself.
    Clock,
}

impl State {
    /// A state without limits that starts between `low` and `high`.
    pub fn new(name: impl Into<String>, low: f64, high: f64) -> Self {
        let start = Interval::new(low, high);
        let (name, kind) = (name.into(), StateKind::Named);
        Self { name, start, angle: false, limits: Interval::ALL, free: false, tolerance: None, kind }
    }

    /// A difference between two of its values, taken the short way round if it is an angle.
    pub fn wrapped<N: Number>(&self, difference: N) -> N {
        if self.angle { difference.wrap() } else { difference }
    }
}

/// An input that the controller sets.
#[derive(Clone, Debug, PartialEq)]
pub struct Control {
    /// The user's name for it.
    pub name: String,
    /// What the actuator can do.
    pub limits: Interval,
    /// The largest change per unit of time.
    pub rate: Option<f64>,
    /// Steps until a command acts.
    pub delay: usize,
    /// If it has one, `limits` and every expression are about what passes it, and controllers make up for it.
    pub dead_band: Option<DeadBand>,
    /// If there are any, the only commands that it takes.
    pub values: Vec<f64>,
    /// The least steps from one change among those to the next.
    pub dwell: usize,
}

impl Control {
    /// A control between `low` and `high` that acts at once.
    pub fn new(name: impl Into<String>, low: f64, high: f64) -> Self {
        let (name, limits) = (name.into(), Interval::new(low, high));
        Self { name, limits, rate: None, delay: 0, dead_band: None, values: Vec::new(), dwell: 1 }
    }
}

/// A set-point or a measured disturbance, which the controller is told.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    /// The user's name for it.
    pub name: String,
    /// Where it lies, or where it starts if it moves.
    pub range: Interval,
    /// Whether it moves by an equation of its own.
    pub moves: bool,
    /// If it has no equation: the largest change per unit of time. Without one it may jump at any step.
    pub rate: Option<f64>,
    /// How many of its coming values the controller is told, after the present one.
    pub preview: usize,
}

impl Reference {
    /// A reference that may jump about between `low` and `high`.
    pub fn new(name: impl Into<String>, low: f64, high: f64) -> Self {
        Self { name: name.into(), range: Interval::new(low, high), moves: false, rate: None, preview: 0 }
    }

    /// Whether the controller's caller may change it during a run.
    pub fn may_change(&self) -> bool {
        !self.moves && self.range.radius() > 0.0
    }
}

/// A constant of the plant, which the controller is not told.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// The user's name for it.
    pub name: String,
    /// Its nominal value.
    pub value: f64,
    /// The values over which the controller must work, if it is uncertain.
    pub range: Option<Interval>,
    /// The error in the actuators that it stands for, if it comes from stated margins.
    pub error: Option<ActuatorError>,
}

impl Parameter {
    /// A parameter that is known exactly.
    pub fn new(name: impl Into<String>, value: f64) -> Self {
        Self { name: name.into(), value, range: None, error: None }
    }
}

/// The commands around zero that an actuator does not answer.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeadBand {
    /// How far it reaches to either side.
    pub width: f64,
    /// The limits of the commands, before the band takes its part.
    pub commands: Interval,
}

impl DeadBand {
    /// What the plant gets of a command.
    pub fn effect<N: Number>(self, command: N) -> N {
        command - command.clamp(command.constant(-self.width), command.constant(self.width))
    }

    /// The least command that has this effect.
    pub fn command<N: Number>(self, effect: N) -> N {
        self.commands.in_single_precision().clip(effect + effect.sign() * self.width)
    }
}

/// An error in the actuators, for which an uncertain [`Parameter`] may stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ActuatorError {
    /// A factor on one control.
    Gain,
    /// How much later all commands act, in units of time.
    Lateness,
    /// The share of that which is a first-order lag. The rest is dead time.
    LagShare,
}
