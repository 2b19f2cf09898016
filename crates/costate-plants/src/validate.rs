//! What makes a problem well formed, and how large it may be.

use crate::{Interval, Objective, Problem};

/// The most states, controls, references and commands in flight, together.
pub const MAX_VARIABLES: usize = 1_000;
/// The most normal densities in a controller's mixture.
pub const MAX_COMPONENTS: usize = 16;
/// The longest horizon.
pub const MAX_HORIZON: usize = 1_000_000;
/// The most Runge-Kutta steps per sample.
pub const MAX_SUBSTEPS: usize = 10_000;
/// The most operations in one step of the plant, all substeps included.
pub const MAX_OPERATIONS: usize = 1_000_000;

/// Why a problem is not well formed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum ProblemError {
    #[error("the problem needs at least one {0}")]
    Missing(&'static str),
    #[error("{what} is {value}, but must be {allowed}")]
    OutOfRange { what: String, value: f64, allowed: String },
    #[error("the {role} of `{name}` is {range}; it must run from low to high{}", if *.finite { ", both finite" } else { "" })]
    BadRange { name: String, role: &'static str, range: Interval, finite: bool },
    #[error("`{name}` starts in {start}, outside its limits {limits}")]
    StartOutsideLimits { name: String, start: Interval, limits: Interval },
    #[error("there is no parameter `{name}`; the problem has {}", if .known.is_empty() { "none".into() } else { .known.join(", ") })]
    UnknownParameter { name: String, known: Vec<String> },
    #[error("the tape of {0} does not fit the problem's variables")]
    WrongShape(String),
    #[error("{0} is not a number anywhere in the start range")]
    NotANumber(String),
    #[error("the equation of the reference `{0}` reads a state or a control; make `{0}` a state")]
    ReferenceReadsPlant(String),
    #[error("`{state}` cannot be integrated accurately over one sample; shorten `dt`, or set `substeps`")]
    NotIntegrable { state: String },
}

fn require(holds: bool, what: impl Into<String>, value: f64, allowed: impl Into<String>) -> Result<(), ProblemError> {
    if holds { Ok(()) } else { Err(ProblemError::OutOfRange { what: what.into(), value, allowed: allowed.into() }) }
}

pub(crate) fn count(what: &str, value: usize, most: usize) -> Result<(), ProblemError> {
    require((1..=most).contains(&value), what, value as f64, format!("from 1 to {most}"))
}

fn ordered(name: &str, role: &'static str, range: Interval, finite: bool) -> Result<(), ProblemError> {
    let sound = if finite { range.is_finite() && range.low <= range.high } else { range.low < range.high };
    if sound { Ok(()) } else { Err(ProblemError::BadRange { name: name.to_owned(), role, range, finite }) }
}

impl Problem {
    /// Checks the numbers, the ranges and the shapes of the tapes.
    pub fn validate(&self) -> Result<(), ProblemError> {
        self.validate_numbers()?;
        self.validate_variables()?;
        self.validate_tapes()
    }

    fn validate_numbers(&self) -> Result<(), ProblemError> {
        for (kind, missing) in [("state", self.states.is_empty()), ("control", self.controls.is_empty())] {
            if missing {
                return Err(ProblemError::Missing(kind));
            }
        }
        require(self.dt > 0.0 && self.dt.is_finite(), "`dt`", self.dt, "positive")?;
        require(self.discount > 0.0 && self.discount <= 1.0, "`discount`", self.discount, "above 0 and at most 1")?;
        count("`horizon`", self.horizon, MAX_HORIZON)?;
        count("`substeps`", self.dynamics.substeps.unwrap_or(1), MAX_SUBSTEPS)?;
        let plain = self.states.len() + self.controls.len() + self.references.len();
        let variables = self.controls.iter().fold(plain, |sum, control| sum.saturating_add(control.delay));
        count("the number of states, controls, references and steps of delay", variables, MAX_VARIABLES)
    }

    fn validate_variables(&self) -> Result<(), ProblemError> {
        for state in &self.states {
            let (start, limits) = (state.start, state.limits);
            ordered(&state.name, "start range", start, true)?;
            ordered(&state.name, "range of limits", limits, false)?;
            if !(limits.contains(start.low) && limits.contains(start.high)) {
                return Err(ProblemError::StartOutsideLimits { name: state.name.clone(), start, limits });
            }
        }
        for control in &self.controls {
            ordered(&control.name, "range of limits", control.limits, false)?;
            let rate = control.rate.unwrap_or(1.0);
            require(rate > 0.0, format!("the rate of `{}`", control.name), rate, "positive")?;
        }
        for parameter in &self.parameters {
            let range = parameter.range.unwrap_or(Interval::ALL);
            ordered(&parameter.name, "range", range, parameter.range.is_some())?;
            let what = format!("`{}`", parameter.name);
            require(range.contains(parameter.value), what, parameter.value, format!("in {range}"))?;
        }
        for sensor in &self.measurements {
            let sound = sensor.noise >= 0.0 && sensor.noise.is_finite();
            require(sound, format!("the noise of `{}`", sensor.name), sensor.noise, "zero or positive")?;
        }
        self.references.iter().try_for_each(|reference| ordered(&reference.name, "range", reference.range, true))?;
        self.limits.iter().try_for_each(|limit| ordered(&limit.name, "range of limits", limit.bounds, false))
    }

    fn validate_tapes(&self) -> Result<(), ProblemError> {
        let (shape, equations) = (self.shape(), &self.dynamics.equations);
        let mut tapes = vec![("the dynamics", equations, shape.states + shape.references)];
        match &self.objective {
            Objective::Cost(cost) => tapes.push(("the cost", cost, 1)),
            Objective::Ideal(ideal) => {
                tapes.extend([&ideal.mean, &ideal.std].map(|tape| ("the ideal", tape, shape.states + shape.controls)));
            }
        }
        tapes.extend(self.limits.iter().map(|limit| (&*limit.name, &limit.value, 1)));
        tapes.extend(self.measurements.iter().map(|sensor| (&*sensor.name, &sensor.value, 1)));
        tapes.extend(self.noise.iter().map(|noise| ("the noise", noise, shape.states)));
        tapes.extend(self.novelty.iter().map(|novelty| ("the novelty", novelty, 1)));
        for (what, tape, outputs) in tapes {
            if tape.inputs() != shape.inputs() || tape.outputs().len() != outputs {
                return Err(ProblemError::WrongShape(what.to_owned()));
            }
        }

        let mut rng = costate_autodiff::random::stream(0, 0);
        let points = [(); 3].map(|()| self.ranges().iter().map(|range| range.draw(&mut rng)).collect::<Vec<_>>());
        let results = points.map(|point| equations.evaluate(&point));
        let undefined = |index: usize| results.iter().all(|result| result[index].is_nan());
        let moving = (shape.states..).zip(&self.references).filter(|(_, reference)| reference.moves);
        let named = self.states.iter().map(|state| &state.name).enumerate();
        let mut named = named.chain(moving.clone().map(|(index, reference)| (index, &reference.name)));
        if let Some((_, name)) = named.find(|(index, _)| undefined(*index)) {
            return Err(ProblemError::NotANumber(format!("the equation of `{name}`")));
        }
        for (index, reference) in moving {
            if (0..shape.states + shape.controls).any(|input| equations.depends_on([index], input)) {
                return Err(ProblemError::ReferenceReadsPlant(reference.name.clone()));
            }
        }
        Ok(())
    }
}
