//! What makes a problem well formed, and how large it may be.

use crate::ProblemError;
use crate::{Interval, Limit, Objective, Problem};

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
        self.validate_task()?;
        self.validate_variables()?;
        self.validate_tapes()?;
        self.validate_starts()
    }

    fn validate_starts(&self) -> Result<(), ProblemError> {
        let (shape, mut rng) = (self.shape(), costate_autodiff::random::stream(0, 0));
        for Limit { name, value, .. } in &self.starts {
            if (0..shape.controls).any(|control| value.depends_on([0], shape.states + control)) {
                return Err(ProblemError::StartReadsControl(name.clone()));
            }
        }
        for reference in self.outer_references().iter().filter(|_| !self.starts.is_empty()) {
            let draw = |_| self.states.iter().map(|state| state.start.draw(&mut rng)).collect::<Vec<_>>();
            if (0..1_000).map(draw).filter(|state| self.admits(state, reference)).count() < 10 {
                return Err(ProblemError::FewStarts);
            }
        }
        Ok(())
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
        let plain = self.references.iter().fold(plain, |sum, reference| sum.saturating_add(reference.preview));
        let variables = self.controls.iter().fold(plain, |sum, control| sum.saturating_add(control.delay));
        count("the number of states, controls, references and steps of delay", variables, MAX_VARIABLES)
    }

    fn validate_variables(&self) -> Result<(), ProblemError> {
        for state in &self.states {
            let (start, limits) = (state.start, state.limits);
            ordered(&state.name, "start range", start, true)?;
            ordered(&state.name, "range of limits", limits, false)?;
            let tolerance = state.tolerance.unwrap_or(1.0);
            require(tolerance > 0.0, format!("the tolerance of `{}`", state.name), tolerance, "positive")?;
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
            count(&format!("`every` of `{}`", sensor.name), sensor.every, MAX_VARIABLES)?;
        }
        for reference in &self.references {
            ordered(&reference.name, "range", reference.range, true)?;
            let rate = reference.rate.unwrap_or(1.0);
            require(rate > 0.0, format!("the rate of `{}`", reference.name), rate, "positive")?;
        }
        let mut bounded = self.limits.iter().chain(self.task.iter().flat_map(|task| &task.bounds));
        bounded.try_for_each(|limit| ordered(&limit.name, "range of limits", limit.bounds, false))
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
        tapes.extend(self.limits.iter().chain(&self.starts).map(|limit| (&*limit.name, &limit.value, 1)));
        if let Some(task) = &self.task {
            tapes.extend(task.bounds.iter().map(|bound| (&*bound.name, &bound.value, 1)));
            tapes.extend(task.final_cost.iter().map(|cost| ("the final cost", cost, 1)));
        }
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
