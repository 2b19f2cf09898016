//! Parameters that set the delays of controls.
//!
//! A fit shifts each control by whole rows, and finds what is left of the delay from the control's slope. The shift
//! then moves there, and the fit is repeated.

use costate_autodiff::Tape;
use costate_plants::Problem;

use super::ParameterEstimate;
use crate::FitError;
use crate::black_box::{Data, dead_time, scales};

/// The most fits from one first guess.
const FITS: usize = 8;

/// The estimates from a problem's values, and their misfit.
pub(super) type Rough<'a> = &'a dyn Fn(&Problem) -> Result<(Vec<f64>, f64), FitError>;

#[derive(Clone)]
pub(super) struct DeadTimes {
    /// From all parameters to each control's delay in steps.
    pub tape: Tape,
    /// The places among all of the estimated parameters.
    estimated: Vec<usize>,
    /// Each control whose delay is estimated, and the place of the parameter that is moved to set it.
    setters: Vec<(usize, usize)>,
}

impl DeadTimes {
    /// Nothing, if no delay depends on an estimated parameter. `delays` takes the problem's signals.
    pub fn new(problem: &Problem, delays: &Tape, names: &[String]) -> Option<Self> {
        let shape = problem.shape();
        let estimated: Vec<usize> = names.iter().filter_map(|name| problem.parameter_index(name).ok()).collect();
        let tape = Tape::trace(shape.parameters, |graph, parameters| {
            let [before, after] = [shape.states + shape.controls + shape.references, shape.controls];
            graph.call(delays, &[&graph.constants(&vec![0.0; before]), parameters, &graph.constants(&vec![0.0; after])])
        });
        let setter =
            |control: usize| Some((control, *estimated.iter().find(|&&place| tape.depends_on([control], place))?));
        let setters: Vec<_> = (0..shape.controls).filter_map(setter).collect();
        (!setters.is_empty()).then_some(Self { tape, estimated, setters })
    }

    /// The same delays, counted in steps that are this many times as long.
    pub fn in_steps_of(&self, factor: f64) -> Self {
        let tape = Tape::trace(self.tape.inputs(), |graph, at| {
            graph.call(&self.tape, &[at]).into_iter().map(|it| it / factor).collect()
        });
        Self { tape, ..self.clone() }
    }

    /// Each control's delay in steps, at the problem's values.
    pub fn steps(&self, problem: &Problem) -> Vec<f64> {
        self.tape.evaluate(&problem.parameter_values(0.0, &[]))
    }

    /// Moves the parameters until each estimated delay is as `wanted(control, steps)` says, by Newton's method.
    fn set(&self, problem: &mut Problem, wanted: impl Fn(usize, f64) -> f64) {
        for &(control, place) in &self.setters {
            let goal = wanted(control, self.steps(problem)[control]).max(0.0);
            for _ in 0..20 {
                let (value, steps) = (problem.parameters[place].value, self.steps(problem)[control]);
                let nudge = 1e-6 * if value == 0.0 { problem.dt } else { value.abs() };
                problem.parameters[place].value += nudge;
                let next = value + (goal - steps) * nudge / (self.steps(problem)[control] - steps);
                problem.parameters[place].value = if next.is_finite() { next } else { value };
            }
        }
    }

    /// The problem with values at which the whole rows of delay no longer move. The search begins at the given
    /// delays, and again at those that a regression suggests.
    pub fn settled(&self, given: &Problem, data: Data<'_>, rough: Rough<'_>) -> Result<Problem, FitError> {
        let (record, row) = (data.record, data.record.dt / given.dt);
        let rows =
            |problem: &Problem| self.steps(problem).iter().map(|steps| (steps / row).round()).collect::<Vec<_>>();
        let mut suggested = given.clone();
        if let Ok(scaling) = scales(record, data.summary) {
            let found = dead_time::scan(data, &scaling).delays;
            let logged =
                |control: usize| record.input_names.iter().position(|name| *name == given.controls[control].name);
            self.set(&mut suggested, |control, steps| logged(control).map_or(steps, |input| found[input] as f64 * row));
        }
        let (mut tried, mut best) = (Vec::new(), Err(FitError::NotComputable));
        for mut problem in [suggested, given.clone()] {
            for _ in 0..FITS {
                if tried.contains(&rows(&problem)) {
                    break;
                }
                tried.push(rows(&problem));
                let Ok((values, misfit)) = rough(&problem) else { break };
                let shifted = self.steps(&problem);
                self.estimated.iter().zip(values).for_each(|(&place, value)| problem.parameters[place].value = value);
                self.set(&mut problem, |control, steps| {
                    let reach = row * (2 * data.summary.pace[1]) as f64;
                    steps.clamp(shifted[control] - reach, shifted[control] + reach)
                });
                if misfit < best.as_ref().map_or(f64::INFINITY, |(least, _)| *least) {
                    best = Ok((misfit, problem.clone()));
                }
            }
        }
        best.map(|(_, problem)| problem)
    }

    /// Moves the estimates to the nearest whole steps of delay, which are all that a problem may have.
    pub fn round(&self, given: &Problem, estimates: &mut [ParameterEstimate]) {
        let mut problem = given.clone();
        self.estimated.iter().zip(&*estimates).for_each(|(&place, it)| problem.parameters[place].value = it.value);
        self.set(&mut problem, |_, steps| steps.round());
        self.estimated.iter().zip(estimates).for_each(|(&place, it)| it.value = problem.parameters[place].value);
    }
}
