//! A problem's equations wired to the columns of a record.

use costate_autodiff::Tape;
use costate_plants::{Control, Interval, Problem, Sampled, Shape, Signals};

use super::dead_time::DeadTimes;
use super::equations::Equations;
use crate::shooting::{Belief, System};
use crate::{Actuator, FitError, Record, Series};

/// How far from zero a hidden state may be if the problem gives it no start range.
const UNKNOWN_SPREAD: f64 = 100.0;

pub(super) struct Rig {
    /// The plant at the record's sample time, ranging as the record does.
    problem: Problem,
    /// The record, whose inputs are now the controls as they act, the references, the controls of the step before,
    /// and the slopes of the controls by their delays.
    pub record: Record,
    /// The places of the estimated parameters among all.
    pub estimated: Vec<usize>,
    /// Per control, its delay in rows.
    delays: Vec<usize>,
    /// The delays that estimated parameters give, if they give any.
    dead_times: Option<DeadTimes>,
    sensors: Vec<Tape>,
    /// For each state, the output that measures it directly.
    measured_by: Vec<Option<usize>>,
    start_ranges: Vec<Interval>,
}

fn range_of(values: impl Iterator<Item = f64>) -> Option<Interval> {
    let points = values.filter(|value| !value.is_nan()).map(|value| Interval::new(value, value));
    points.reduce(|a, b| Interval::new(a.low.min(b.low), a.high.max(b.high)))
}

impl Rig {
    pub fn new(
        equations: Equations<'_>,
        record: &Record,
        estimated: &[String],
        dead_times: Option<&DeadTimes>,
    ) -> Result<Self, FitError> {
        let mut problem = equations.0.clone();
        let mut places = Vec::new();
        for name in estimated {
            let place = problem.parameter_index(name)?;
            if places.contains(&place) {
                return Err(FitError::ListedTwice(name.clone()));
            }
            places.push(place);
        }
        let known = equations.sensors();
        let sensor = |name: &String| known.iter().find(|(own, _)| own == name).map(|(_, tape)| tape.clone());
        let sensors: Vec<Tape> = record.output_names.iter().filter_map(sensor).collect();
        let direct = |state: usize| problem.shape().trace(|_, at| vec![at.state[state]]);
        let measured_by: Vec<_> =
            (0..problem.states.len()).map(|state| sensors.iter().position(|tape| *tape == direct(state))).collect();
        let start_ranges = problem.states.iter().map(|state| state.start).collect();

        let rows = |steps: f64| (steps * problem.dt / record.dt).round().clamp(0.0, record.rows() as f64) as usize;
        let stated = problem.controls.iter().map(|control| control.delay as f64);
        let steps = dead_times.map_or_else(|| stated.collect(), |it| it.steps(&problem));
        let delays: Vec<usize> = steps.into_iter().map(rows).collect();
        let controls = problem.controls.iter().map(|control| &control.name).zip(delays.iter().copied());
        let references = problem.references.iter().map(|reference| (&reference.name, 0));
        let earlier = controls.clone().map(|(name, delay)| (name, delay.saturating_add(1)));
        let slope = |(name, delay): (&String, usize)| match record.input_names.iter().position(|own| own == name) {
            Some(input) => Actuator::late(delay.cast_signed()).delay_slope(record, input, 1.0).values,
            None => vec![0.0; record.rows()],
        };
        let slopes = controls.clone().filter(|_| dead_times.is_some()).map(slope);
        let columns: Vec<Vec<f64>> =
            controls.chain(references).chain(earlier).map(|input| delayed(record, input)).chain(slopes).collect();
        let (inputs, dead_times) =
            (Series::of_columns(&columns), dead_times.map(|it| it.in_steps_of(record.dt / problem.dt)));

        // The integrator is chosen on these ranges.
        for (state, output) in problem.states.iter_mut().zip(&measured_by) {
            let logged = output.and_then(|output| range_of(record.outputs.column(output)));
            (state.start, state.limits) = (logged.unwrap_or(state.start.bounded()), Interval::ALL);
        }
        let mut ranges = columns.iter().filter_map(|column| range_of(column.iter().copied()));
        for (control, range) in problem.controls.iter_mut().zip(&mut ranges) {
            *control = Control::new(&control.name, range.low, range.high + 1e-6 * range.scale());
        }
        for (reference, range) in problem.references.iter_mut().zip(ranges) {
            (reference.range, reference.moves) = (range, false);
        }
        problem.parameters.iter_mut().for_each(|parameter| parameter.range = None);
        problem.dynamics.substeps = problem.dynamics.substeps.filter(|_| record.dt < 1.01 * problem.dt);
        problem.dt = record.dt;
        let record = Record { inputs, ..record.clone() };
        Ok(Self { problem, record, estimated: places, delays, dead_times, sensors, measured_by, start_ranges })
    }

    /// The values that the problem gives the estimated parameters.
    pub fn first_guess(&self) -> Vec<f64> {
        self.estimated.iter().map(|&place| self.problem.parameters[place].value).collect()
    }

    /// Where the states lie, given the mean and spread of each output.
    pub fn belief(&self, output: impl Fn(usize) -> Option<(f64, f64)>) -> Belief {
        let each = self.start_ranges.iter().zip(&self.measured_by).map(|(start, measured)| {
            let stated = (start.middle(), if start.is_finite() { 3.0 * start.scale() } else { UNKNOWN_SPREAD });
            measured.and_then(&output).unwrap_or(stated)
        });
        let (mean, spreads): (Vec<f64>, Vec<f64>) = each.unzip();
        Belief::independent(mean, &spreads)
    }

    /// The equations as a system, with an integrator that suits these values of the estimated parameters.
    pub fn system(&self, values: &[f64]) -> Result<System, FitError> {
        let mut problem = self.problem.clone();
        self.estimated.iter().zip(values).for_each(|(&place, &value)| problem.parameters[place].value = value);
        let shape = problem.shape();
        if shape.controls == 0 {
            // A plant that only decays or swings has no control, but a problem needs one.
            let idle = Shape { controls: 1, ..shape };
            problem = problem.rewritten(idle, |_, at| Signals { control: &[], change: &[], ..at }.groups().concat());
            problem.controls.push(Control::new("none", -1.0, 1.0));
        }
        let step = Sampled::new(&problem)?.step;
        let is_angle =
            |output| problem.states.iter().zip(&self.measured_by).any(|(state, by)| state.angle && *by == Some(output));
        let (sizes, angles) =
            ([shape.states, self.record.inputs.width(), values.len()], (0..self.sensors.len()).map(is_angle));
        Ok(System::trace(sizes, angles.collect(), |graph, [state, inputs, estimated]| {
            let mut parameter = problem.parameter_values(state[0], &[]);
            self.estimated.iter().zip(estimated).for_each(|(&place, &value)| parameter[place] = value);
            let (control, rest) = inputs.split_at(shape.controls);
            let (reference, rest) = rest.split_at(shape.references);
            let ((earlier, slopes), mut control) = (rest.split_at(shape.controls), control.to_vec());
            // Near the whole rows by which a control was shifted, it moves with its delay along its slope.
            let wanted = self.dead_times.iter().flat_map(|it| graph.call(&it.tape, &[&parameter]));
            for (((control, wanted), &slope), &rows) in control.iter_mut().zip(wanted).zip(slopes).zip(&self.delays) {
                *control = *control + slope * (wanted - rows as f64);
            }
            let control = &control[..];
            let zeros = graph.constants(&vec![0.0; problem.controls.len()]);
            let sensed =
                Signals { state, control: earlier, reference, parameter: &parameter, change: &zeros[..shape.controls] };
            let acting =
                Signals { control: if control.is_empty() { &zeros } else { control }, change: &zeros, ..sensed };
            let outputs = self.sensors.iter().flat_map(|sensor| graph.call(sensor, &sensed.groups()));
            outputs.chain(graph.call(&step, &acting.groups()).into_iter().take(shape.states)).collect()
        }))
    }

    /// The longest delay of a control, in rows.
    pub fn longest_delay(&self) -> usize {
        self.delays.iter().copied().max().unwrap_or(0)
    }
}

/// An input so many rows late, its first value standing for those before its run. One that is not logged is zero.
fn delayed(record: &Record, (name, delay): (&String, usize)) -> Vec<f64> {
    let input = record.input_names.iter().position(|own| own == name);
    input.map_or_else(|| vec![0.0; record.rows()], |input| Actuator::late(delay.cast_signed()).felt(record, input))
}
