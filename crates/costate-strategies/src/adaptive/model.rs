//! What may change in a plant, and by how much.
//!
//! A *change* is one number per estimated parameter, zero at its nominal value and one at a typical departure from it.

use costate_autodiff::{Number, Tape, Var, random};
use costate_controllers::design::Design;
use costate_plants::{Interval, Local, Parameter, Problem, ProblemError, Sampled, Shape, Signals};
use nalgebra::DMatrix;

/// The logarithm of the factor by which a parameter typically changes.
const TYPICAL: f64 = 0.3;
/// A parameter that acts on the equations more than this many times in proportion is expected to change less.
const STRONGEST: f64 = 2.0;
/// Estimates stay within this many times [`TYPICAL`].
const FARTHEST: f64 = 4.0;
/// Of more parameters than this, only those with the most effect are followed.
const MOST_PARAMETERS: usize = 24;
const SAMPLES: usize = 48;

/// One parameter that is followed.
#[derive(Clone, Debug)]
pub(super) struct Estimated {
    /// Its place among the problem's parameters.
    pub index: usize,
    /// Whether it changes by a factor, and so keeps its sign, or by an amount.
    by_factor: bool,
    /// The logarithm of the factor, or the amount, for a change of one.
    unit: f64,
    /// The largest change.
    pub bound: f64,
}

/// A plant as a function of its change.
#[derive(Clone, Debug)]
pub(super) struct ParametricModel {
    /// The problem, with parameters for its actuators if its equations have none of their own.
    pub problem: Problem,
    pub sampled: Sampled,
    pub estimated: Vec<Estimated>,
}

impl ParametricModel {
    pub fn new(design: &Design) -> Result<Self, ProblemError> {
        let own = Self::survey(design, design.problem().clone(), design.sampled().clone());
        if !own.estimated.is_empty() {
            return Ok(own);
        }
        let problem = with_actuator_parameters(design);
        Ok(Self::survey(design, problem.clone(), Sampled::new(&problem)?))
    }

    fn survey(design: &Design, problem: Problem, sampled: Sampled) -> Self {
        let effects = relative_effects(design, &problem, &sampled);
        let strength = |index: usize| {
            let sizes = effects.iter().map(|on_state| on_state.column(index).norm() / (SAMPLES as f64).sqrt());
            sizes.fold(0.0, f64::max)
        };
        let mut estimated: Vec<Estimated> = (problem.parameters.iter().enumerate())
            // What a log left uncertain is no guide to how its plant will change.
            .filter(|(index, it)| strength(*index) > 0.0 && (problem.novelty.is_none() || it.range.is_none()))
            .map(|(index, parameter)| Estimated::new(index, parameter, strength(index)))
            .collect();
        let slope = |it: &Estimated| it.unit * if it.by_factor { problem.parameters[it.index].value } else { 1.0 };
        let effect = |it: &Estimated| slope(it).abs() * strength(it.index);
        estimated.sort_by(|a, b| effect(b).total_cmp(&effect(a)));
        estimated.truncate(MOST_PARAMETERS);
        estimated.sort_by_key(|it| it.index);
        Self { problem, sampled, estimated }
    }

    /// Every parameter of the problem after a change.
    pub fn parameters<N: Number>(&self, change: &[N]) -> Vec<N> {
        let mut values = self.problem.parameter_values(change[0], &[]);
        for (&Estimated { index, by_factor, unit, .. }, &change) in self.estimated.iter().zip(change) {
            values[index] =
                if by_factor { values[index] * (change * unit).exp() } else { values[index] + change * unit };
        }
        values
    }

    /// The first `outputs` results of one of the problem's tapes, from states, controls, references and the change.
    pub fn changing(&self, tape: &Tape, outputs: usize) -> Tape {
        let Shape { states, controls, references, .. } = self.problem.shape();
        Tape::trace(states + controls + references + self.estimated.len(), |_, inputs| {
            let (state, (control, held)) = (&inputs[..states], inputs[states..].split_at(controls));
            self.call(tape, [state, control, &held[..references], &held[references..]])[..outputs].to_vec()
        })
    }

    /// One of the problem's tapes at some states, controls and references, after a change.
    pub fn call<'g>(&self, tape: &Tape, [state, control, reference, change]: [&[Var<'g>]; 4]) -> Vec<Var<'g>> {
        let (graph, parameter) = (change[0].graph(), &self.parameters(change));
        let steady = &vec![graph.constant(0.0); control.len()];
        graph.call(tape, &Signals { state, control, reference, parameter, change: steady }.groups())
    }
}

impl Estimated {
    /// `strength` is the parameter's largest relative effect on the motion of a state, per unit of its own.
    fn new(index: usize, parameter: &Parameter, strength: f64) -> Self {
        let Interval { low, high } = parameter.range.unwrap_or(Interval::new(parameter.value, parameter.value));
        if low * high > 0.0 {
            let stated = (high / low).ln().abs() / 4.0;
            let unit = (TYPICAL * (STRONGEST / (strength * parameter.value.abs())).min(1.0)).max(stated);
            Self { index, by_factor: true, unit, bound: FARTHEST * (TYPICAL / unit).max(1.0) }
        } else {
            Self { index, by_factor: false, unit: (TYPICAL / strength).max((high - low) / 4.0), bound: FARTHEST }
        }
    }
}

/// Per state, random points by parameters: the slope of the state's motion, over the usual size of that motion.
fn relative_effects(design: &Design, problem: &Problem, sampled: &Sampled) -> Vec<DMatrix<f64>> {
    let (shape, mut rng, mut ranges) = (problem.shape(), random::stream(0, 6), problem.ranges());
    let rest = design.rest(&problem.middle_references());
    for (range, &scale) in ranges.iter_mut().zip(design.scales()) {
        *range = Interval::new(range.middle() - scale, range.middle() + scale);
    }
    for ((range, holding), reach) in ranges[shape.states..].iter_mut().zip(rest.control).zip(design.reach()) {
        *range = Interval::new(range.nearest(holding - reach), range.nearest(holding + reach));
    }
    let first = shape.states + shape.controls + shape.references;
    let mut step = Local::new(&sampled.step, first + shape.parameters);
    let mut effects = vec![DMatrix::zeros(SAMPLES, shape.parameters); shape.states];
    let mut squares = vec![f64::MIN_POSITIVE; shape.states];
    for sample in 0..SAMPLES {
        let drawn: Vec<f64> = ranges.iter().map(|range| range.draw(&mut rng)).collect();
        let Signals { state, control, reference, .. } = shape.split(&drawn);
        let point = problem.point(state, control, reference);
        let (next, slopes) = (step.values(&point), step.jacobian(&point));
        for index in (0..shape.states).filter(|&index| (next[index] + slopes.row(index).sum()).is_finite()) {
            squares[index] += (next[index] - state[index]).powi(2) / SAMPLES as f64;
            effects[index].set_row(sample, &slopes.row(index).columns(first, shape.parameters));
        }
    }
    let resting = effects.into_iter().zip(squares).zip(&problem.states).filter(|(_, state)| !state.free);
    resting.map(|((effects, square), _)| effects / square.sqrt()).collect()
}

/// The problem with a gain and an offset between each control and the equations.
fn with_actuator_parameters(design: &Design) -> Problem {
    let (given, old) = (design.problem(), design.problem().shape());
    let shape = Shape { parameters: old.parameters + 2 * old.controls, ..old };
    let mut problem =
        given.rewritten(shape, |_, at| Signals { parameter: &at.parameter[..old.parameters], ..at }.groups().concat());
    problem.dynamics.equations = shape.trace(|graph, at| {
        let (parameter, actuators) = at.parameter.split_at(old.parameters);
        let control: Vec<_> = at.control.iter().zip(actuators.chunks(2)).map(|(&u, own)| u * own[0] + own[1]).collect();
        graph.call(&given.dynamics.equations, &Signals { control: &control, parameter, ..at }.groups())
    });
    for control in &given.controls {
        let named = |role: &str, value| Parameter::new(format!("{}_{role}", control.name), value);
        problem.parameters.extend([named("gain", 1.0), named("offset", 0.0)]);
    }
    problem
}
