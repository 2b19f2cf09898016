//! The plant as an estimator sees it: nominal parameters, scaled slopes, and what each sensor reads.

use std::f64::consts::TAU;

use costate_autodiff::{Number, Tape, random};
use costate_plants::{Interval, Local, Problem, StateKind, share_of_sample};
use nalgebra::DMatrix;

use crate::Port;
use crate::design::Design;

pub(super) type Matrix = DMatrix<f64>;

/// Random points of the start range at which the sensors are surveyed.
const SAMPLES: usize = 64;

/// What an estimator knows of a sensor.
#[derive(Clone, Debug)]
pub(super) struct Sensor {
    /// The values that it usually reads.
    pub range: Interval,
    /// The standard deviation of its noise, rounding included.
    pub noise: f64,
    /// If it wraps or reads an angle, the change in its reading over a whole turn.
    pub period: Option<f64>,
}

/// The problem's tapes as functions of states, controls and references. A change to the plant may follow those.
#[derive(Clone, Debug)]
pub(super) struct AugmentedModel<'a> {
    pub design: &'a Design,
    /// The next states.
    pub step: Tape,
    /// The readings of the sensors.
    pub sense: Tape,
    pub sensors: Vec<Sensor>,
    /// Per state, whether it is an angle whose whole turns no sensor counts.
    pub wraps: Vec<bool>,
}

/// The slopes at a rest point, with states in scales, controls in reaches, and readings in half their ranges.
#[derive(Clone, Debug)]
pub(super) struct Slopes {
    /// The states, controls and references there.
    pub point: Vec<f64>,
    pub a: Matrix,
    pub b: Matrix,
    pub c: Matrix,
}

/// The first `outputs` results of one of a problem's tapes, from its states, controls and references alone.
pub(super) fn nominal(problem: &Problem, tape: &Tape, outputs: usize) -> Tape {
    let shape = problem.shape();
    Tape::trace(shape.states + shape.controls + shape.references, |graph, inputs| {
        let (state, rest) = inputs.split_at(shape.states);
        let (control, reference) = rest.split_at(shape.controls);
        graph.call(tape, &[&problem.point(state, control, reference)])[..outputs].to_vec()
    })
}

/// Whether the slope of the equations in one of their inputs depends on that input.
fn is_curved(problem: &Problem, input: usize) -> bool {
    let equations = &problem.dynamics.equations;
    let slopes = Tape::trace(equations.inputs(), |graph, inputs| {
        graph.jacobian(&graph.call(equations, &[inputs]), &inputs[input..=input]).concat()
    });
    slopes.depends_on(0..slopes.outputs().len(), input)
}

impl<'a> AugmentedModel<'a> {
    pub fn new(design: &'a Design) -> Self {
        let (problem, count) = (design.problem(), design.problem().measurements.len());
        let step = nominal(problem, &design.sampled().step, problem.states.len());
        Self::of_tapes(design, step, nominal(problem, &problem.sensors(), count))
    }

    pub fn of_tapes(design: &'a Design, step: Tape, sense: Tape) -> Self {
        let mut model = Self { design, step, sense, sensors: Vec::new(), wraps: Vec::new() };
        if !design.problem().measurements.is_empty() {
            model.survey_sensors();
        }
        if design.problem().offset_free {
            model.continue_past_limits();
        }
        model
    }

    /// A load may shift a command past its limits, where a curve such as a valve's has a pole or no value. There the
    /// model goes on in a straight line, with the slope at rest.
    fn continue_past_limits(&mut self) {
        let (problem, states) = (self.problem(), self.problem().states.len());
        let curved: Vec<usize> = (0..problem.controls.len()).filter(|&it| is_curved(problem, states + it)).collect();
        if curved.is_empty() {
            return;
        }
        let (b, units) = (self.slopes(0.0).b, self.units());
        self.step = Tape::trace(self.step.inputs(), |graph, inputs| {
            let mut within = inputs.to_vec();
            for &control in &curved {
                within[states + control] = problem.controls[control].limits.clip(inputs[states + control]);
            }
            let beyond = |state: usize, control: usize| {
                let slope = b[(state, control)] * units[state] / units[states + control];
                (inputs[states + control] - within[states + control]) * slope.finite_or(0.0)
            };
            let next = graph.call(&self.step, &[&within]).into_iter().enumerate();
            next.map(|(state, next)| next + graph.sum(curved.iter().map(|&control| beyond(state, control)))).collect()
        });
    }

    pub fn problem(&self) -> &'a Problem {
        self.design.problem()
    }

    /// How many entries the change has.
    pub fn changes(&self) -> usize {
        self.step.inputs() - self.units().len() - self.problem().references.len()
    }

    pub fn ports(&self) -> Vec<Port> {
        let sensors = self.problem().measurements.iter().zip(&self.sensors);
        sensors.map(|(named, sensor)| Port { name: named.name.clone(), range: sensor.range }).collect()
    }

    /// The rest point of the references that lie `place` half-ranges from their middles.
    pub fn slopes(&self, place: f64) -> Slopes {
        let ranges = self.problem().references.iter().map(|reference| reference.range);
        let reference: Vec<f64> = ranges.map(|range| range.middle() + place * range.radius()).collect();
        let point = [self.design.rest_map().evaluate(&reference), reference, vec![0.0; self.changes()]].concat();
        let (units, states) = (self.units(), self.problem().states.len());
        let scaled = |tape: &Tape, unit: &dyn Fn(usize) -> f64| {
            let jacobian = Local::new(tape, units.len()).jacobian(&point);
            jacobian.map_with_location(|row, column, slope| slope * units[column] / unit(row))
        };
        let motion = scaled(&self.step, &|row| units[row]);
        let c = scaled(&self.sense, &|row| self.sensors[row].range.scale()).columns(0, states).into_owned();
        let (a, b) =
            (motion.columns(0, states).into_owned(), motion.columns(states, units.len() - states).into_owned());
        Slopes { point, a, b, c }
    }

    /// Per control, the slopes at rest of the next states by its newest command. `cells` hold those states.
    pub fn command_slopes(&self, cells: &[usize]) -> Vec<Vec<(usize, f64)>> {
        let (b, units) = (self.slopes(0.0).b, self.units());
        let share = share_of_sample(self.problem().expected_lateness(), 0);
        let of_control = |control: usize| {
            let slope = |state: usize| share * b[(state, control)] * units[state] / units[cells.len() + control];
            let prompt = self.problem().controls[control].delay == 0;
            (0..cells.len()).filter(|&it| prompt && slope(it).is_normal()).map(|it| (cells[it], slope(it))).collect()
        };
        (0..b.ncols()).map(of_control).collect()
    }

    /// The scales of the states, then the reaches of the controls.
    pub fn units(&self) -> Vec<f64> {
        [self.design.scales(), self.design.reach()].concat()
    }

    /// Finds each sensor's range, and which angles may be wrapped.
    fn survey_sensors(&mut self) {
        let (problem, mut rng) = (self.problem(), random::stream(0, 3));
        let (states, mut ranges) = (problem.states.len(), problem.ranges());
        for (range, &unit) in ranges.iter_mut().zip(&self.units()) {
            *range = Interval::new(range.middle() - unit, range.middle() + unit);
        }
        ranges.truncate(self.sense.inputs() - self.changes());
        ranges.resize(self.sense.inputs(), Interval::new(0.0, 0.0));
        let draw = |_| ranges.iter().map(|range| range.draw(&mut rng)).collect();
        let points: Vec<Vec<f64>> = (0..SAMPLES).map(draw).collect();
        let readings: Vec<Vec<f64>> = points.iter().map(|point| self.sense.evaluate(point)).collect();
        // How a reading changes as one state moves, at each point.
        let changes = |sensor: usize, state: usize, by: f64| -> Vec<f64> {
            let change = |(point, before): (&Vec<f64>, &Vec<f64>)| {
                let mut moved = point.clone();
                moved[state] += by;
                self.sense.evaluate(&moved)[sensor] - before[sensor]
            };
            points.iter().zip(&readings).map(change).collect()
        };

        // A delay line would pass on the jump of an angle that is wrapped.
        let lines = || (0..states).filter(|&state| problem.states[state].kind == StateKind::Delayed);
        self.wraps = (0..states).map(|it| problem.states[it].angle && !self.step.depends_on(lines(), it)).collect();
        for (index, measurement) in problem.measurements.iter().enumerate() {
            let values = readings.iter().map(|reading| reading[index]).filter(|value| value.is_finite());
            let range = Interval::new(values.clone().fold(f64::MAX, f64::min), values.fold(f64::MIN, f64::max));
            let read: Vec<usize> = (0..states).filter(|&state| self.sense.depends_on([index], state)).collect();
            let mut period = measurement.wraps;
            if period.is_none() && !read.is_empty() && read.iter().all(|&state| problem.states[state].angle) {
                // A reading in proportion to an angle may or may not be wrapped by the sensor: allow for both.
                let slopes = changes(index, read[0], 1e-6);
                let even = slopes.iter().all(|slope| (slope - slopes[0]).abs() < 1e-4 * slopes[0].abs());
                period = even.then_some(TAU * (slopes[0].abs() * 1e12).round() * 1e-6);
            }
            for &state in read.iter().filter(|&&state| problem.states[state].angle) {
                let left = |change: &f64| period.map_or(*change, |period| change - (change / period).round() * period);
                self.wraps[state] &= changes(index, state, TAU).iter().all(|it| left(it).abs() < 1e-4 * range.scale());
            }
            self.sensors.push(Sensor { range, noise: measurement.spread(), period });
        }
    }
}
