//! An extended Kalman filter that needs no rest point. It estimates the first few uncertain parameters too.

use std::f64::consts::TAU;

use costate_autodiff::{Number, Tape, Var};
use costate_plants::symbolic::{dot, without_slope};
use costate_plants::{Measurement, Problem, Sampled, StateKind};

use super::TaskRefusal;
use super::scales::{Scales, present_references};
use crate::observer::{Covariance, all_finite, below, select};

const MOST_OPERATIONS: usize = 200_000;
const MOST_PARAMETERS: usize = 4;
/// The scales by which a state wanders in a horizon: without `[noise]`, and at least.
const WANDER: f64 = 0.03;
const LEAST_WANDER: f64 = 1e-3;
/// No sensor is trusted to less than this share of what its states' scales make of it.
const LEAST_NOISE: f64 = 1e-4;
/// Training takes the gains as given. So many binary places of them lose nothing in single precision.
pub(super) const PLACES: u32 = 60;

/// Its cells are a flag that it has begun, the estimates, the last references, and the covariance in `units`.
#[derive(Clone, Debug)]
pub(super) struct Estimator {
    /// From the estimates, the controls and the references: to the next estimates, their scaled slopes by rows, and the
    /// noise in each; and to the readings and their slopes.
    motion: Tape,
    sensors: Tape,
    /// Per estimate: its unit, its mean at the start, and its variance then.
    units: Vec<f64>,
    prior: Vec<(f64, f64)>,
    /// Per sensor: its variance, and the period of its readings if they wrap.
    noises: Vec<(f64, Option<f64>)>,
    /// For each of the problem's references, the place of its present value among those that are kept.
    kept: Vec<usize>,
    present: Vec<usize>,
}

impl Estimator {
    pub fn new(problem: &Problem, sampled: &Sampled, scales: &Scales) -> Result<Self, TaskRefusal> {
        let (shape, uncertain) = (problem.shape(), problem.parameters.iter().filter_map(|it| it.range));
        let uncertain: Vec<_> = uncertain.take(MOST_PARAMETERS).collect();
        let starts: Vec<_> = problem.states.iter().map(|state| state.start).chain(uncertain.iter().copied()).collect();
        let units: Vec<f64> =
            scales.ranges[..shape.states].iter().chain(&uncertain).map(|range| range.scale()).collect();
        let size = units.len();
        if 2 * size * sampled.step.nodes().len() + 4 * size.pow(3) > MOST_OPERATIONS {
            return Err(TaskRefusal::TooLargeToEstimate);
        }
        let trace = |moves: bool| {
            Tape::trace(size + shape.controls + shape.references, |graph, inputs| {
                let (estimates, held) = inputs.split_at(size);
                let ((state, parameters), (control, reference)) =
                    (estimates.split_at(shape.states), held.split_at(shape.controls));
                let point = problem.point_with(state, control, reference, parameters);
                let slopes = |values: &[_]| {
                    let slopes = graph.jacobian(values, estimates).into_iter().flatten();
                    slopes.zip(units.iter().cycle()).map(|(slope, &unit)| slope * unit).collect::<Vec<_>>()
                };
                if !moves {
                    let readings = graph.call(&problem.sensors(), &[&point]);
                    return [readings.clone(), slopes(&readings)].concat();
                }
                let next = [&graph.call(&sampled.step, &[&point])[..shape.states], parameters].concat();
                let scaled: Vec<_> = next.iter().zip(&units).map(|(&next, &unit)| next / unit).collect();
                let given = problem.noise.as_ref().map(|noise| graph.call(noise, &[&point])).unwrap_or_default();
                let noise = |index: usize| {
                    let is_own = problem
                        .states
                        .get(index)
                        .is_some_and(|it| matches!(it.kind, StateKind::Named | StateKind::Internal));
                    let wander = if is_own && given.is_empty() { WANDER } else { LEAST_WANDER };
                    let least = graph.constant(wander / (problem.horizon as f64).sqrt());
                    given.get(index).map_or(least, |&noise| (noise.abs() / units[index]).max(least))
                };
                next.into_iter().chain(slopes(&scaled)).chain((0..size).map(noise)).collect()
            })
        };
        let (motion, sensors) = (trace(true), trace(false));
        let slopes = [0.37, -0.81].map(|share| {
            let held = problem.ranges().into_iter().skip(shape.states).take(shape.controls + shape.references);
            let point: Vec<f64> =
                starts.iter().copied().chain(held).map(|it| it.middle() + share * it.bounded().scale()).collect();
            sensors.evaluate(&point).split_off(problem.measurements.len())
        });
        let noise = |(index, sensor): (usize, &Measurement)| {
            let [slope, other] = slopes.each_ref().map(|all| &all[index * size..][..size]);
            let reach =
                slope.iter().map(|it| it.abs()).filter(|it| it.is_finite()).fold(f64::from(1e-10_f32), f64::max);
            // A reading in proportion to an angle may or may not be wrapped by the sensor: allow for both.
            let turning =
                (0..shape.states).find(|&it| problem.states[it].angle && slope[it] != 0.0 && slope[it] == other[it]);
            let alone = (0..shape.states)
                .all(|it| slope[it] == 0.0 || problem.states[it].angle || problem.states[it].kind == StateKind::Bias);
            let period = turning.filter(|_| alone).map(|state| TAU * slope[state].abs() / units[state]);
            (sensor.spread().max(LEAST_NOISE * reach).powi(2), sensor.wraps.or(period))
        };
        let prior = starts
            .iter()
            .zip(&units)
            .map(|(it, unit)| (it.middle(), (it.radius() / unit).powi(2) / 3.0 + 1e-8))
            .collect();
        let (noises, present) =
            (problem.measurements.iter().enumerate().map(noise).collect(), present_references(problem));
        let kept = (0..shape.references).map(|place| present.partition_point(|&it| it <= place) - 1).collect();
        Ok(Self { motion, sensors, units, prior, noises, kept, present })
    }

    /// How many cells it has. All are zero before a run.
    pub fn cells(&self) -> usize {
        let size = self.units.len();
        1 + size + self.present.len() + size * (size + 1) / 2
    }

    /// The states, and then the parameters.
    pub fn estimates<'a, N>(&self, cells: &'a [N]) -> &'a [N] {
        &cells[1..=self.units.len()]
    }

    fn covariance<N: Number>(&self, cells: &[N]) -> Covariance<N> {
        Covariance::from_entries(self.units.len(), &cells[1 + self.units.len() + self.present.len()..])
    }

    /// The standard deviation of a value that has these slopes by the states.
    pub fn deviation<N: Number>(&self, cells: &[N], slopes: &[N]) -> N {
        let scaled = |(index, &unit): (usize, &f64)| slopes.get(index).map_or(cells[0].constant(0.0), |&it| it * unit);
        self.covariance(cells).variance(&self.units.iter().enumerate().map(scaled).collect::<Vec<_>>()).sqrt()
    }

    /// The cells after the step in which `acted` did, and after its readings. Should that fail, it begins afresh.
    pub fn update<'g>(
        &self,
        cells: &[Var<'g>],
        [readings, acted, reference]: [&[Var<'g>]; 3],
        in_training: bool,
    ) -> Vec<Var<'g>> {
        let (graph, size, begun, zero) = (cells[0].graph(), self.units.len(), cells[0], cells[0].constant(0.0));
        let given = |value: Var<'g>| if in_training { without_slope(value, PLACES) } else { value };
        let earlier: Vec<_> = self.kept.iter().map(|&place| cells[1 + size + place]).collect();
        let moved = graph.call(&self.motion, &[self.estimates(cells), acted, &earlier]);
        let (predicted, (slopes, noise)) = (&moved[..size], moved[size..].split_at(size * size));
        let noise_row = |row: usize| (0..size).map(|column| if row == column { noise[row] } else { zero }).collect();
        let mut covariance = self.covariance(cells);
        covariance.propagate(
            &slopes.chunks(size).map(<[_]>::to_vec).collect::<Vec<_>>(),
            &(0..size).map(noise_row).collect::<Vec<_>>(),
        );
        let mut estimates = Vec::new();
        for (index, &(mean, variance)) in self.prior.iter().enumerate() {
            covariance.reset(index, -begun + 1.0, graph.constant(variance));
            estimates.push(select(begun, predicted[index], graph.constant(mean)));
        }

        let (expected, mut change) = (graph.call(&self.sensors, &[&estimates, acted, reference]), vec![zero; size]);
        for (index, (slope, &(variance, period))) in
            expected[readings.len()..].chunks(size).zip(&self.noises).enumerate()
        {
            let usable = below((readings[index] - expected[index]).abs(), 1e15);
            let error = select(usable, readings[index] - expected[index], zero);
            let error = period.map_or(error, |period| (error * (TAU / period)).wrap() * (period / TAU));
            let slope: Vec<_> = slope.iter().map(|&slope| given(select(usable, slope, zero))).collect();
            let (error, gain) = (error - dot(&slope, &change), covariance.observe(&slope, graph.constant(variance)));
            change.iter_mut().zip(gain).for_each(|(change, gain)| *change = *change + given(gain) * error);
        }
        let corrected =
            estimates.into_iter().zip(change).zip(&self.units).map(|((mean, change), &unit)| mean + change * unit);
        let kept = self.present.iter().map(|&place| reference[place]);
        let values: Vec<_> = corrected.chain(kept).chain(covariance.entries().map(given)).collect();
        let sound = all_finite(graph, values.iter().copied());
        let afresh = self.prior.iter().map(|&(mean, _)| graph.constant(mean)).chain(std::iter::repeat(zero));
        [sound]
            .into_iter()
            .chain(values.into_iter().zip(afresh).map(|(value, afresh)| select(sound, value, afresh)))
            .collect()
    }
}
