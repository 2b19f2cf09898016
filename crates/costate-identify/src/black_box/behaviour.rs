//! What an engineer looks for in a model: gains, poles, dead times and step responses, with their standard errors.

use nalgebra::{Complex, DMatrix, DVector};

use super::modes::{complex, poles, resolvent};
use super::retiming::Timed;
use crate::model::Deviation;
use crate::summary::Summary;

/// The share of a deviation over which slopes are taken.
const NUDGE: f64 = 1e-4;
/// How far from 1 the response is taken for its limit there.
const NEARLY: f64 = 1e-10;
/// A pole this near zero dies within a row, and has no time constant to speak of.
const INSTANT: f64 = 0.05;
/// The points of a step response.
const POINTS: usize = 80;

/// An estimate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    /// Its value.
    pub value: f64,
    /// Its standard error.
    pub error: f64,
}

/// A pole in continuous time, or a pair of them, in radians per unit of time.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Pole {
    /// Its real part: positive if it is unstable, and exactly zero for an integral.
    pub growth: Figure,
    /// Its imaginary part, which is not negative.
    pub frequency: Figure,
}

/// A model as linearised in the middle of its log.
#[derive(Clone, Debug, PartialEq)]
pub struct Behaviour {
    /// Per output and input, the change at rest for a unit step; for an integral, that of its rate.
    pub gains: Vec<Vec<Figure>>,
    /// Per output, whether it is an integral.
    pub integrating: Vec<bool>,
    /// The poles, slowest first, without those that die within a row.
    pub poles: Vec<Pole>,
    /// Per input, its dead time.
    pub dead_times: Vec<Figure>,
    /// Per output and input, times and the response then to a unit step.
    pub steps: Vec<Vec<Vec<(f64, Figure)>>>,
}

impl Behaviour {
    pub(super) fn new(
        Timed { candidate, actuators }: &Timed,
        summary: &Summary,
        dt: f64,
        deviations: &[Deviation],
    ) -> Self {
        let ((a, b), outputs, integrals) = (candidate.linearised(), candidate.outputs(), &candidate.form.integrating);
        let (states, inputs) = b.shape();
        type Figures<'a> = &'a dyn Fn(&DMatrix<f64>, &DMatrix<f64>, &DVector<f64>) -> Vec<f64>;
        let with_errors = |figures: Figures<'_>| {
            let values = figures(&a, &b, &DVector::zeros(inputs));
            let mut found: Vec<Figure> = values.into_iter().map(|value| Figure { value, error: 0.0 }).collect();
            for Deviation { direct, delays } in deviations {
                let mut moved = direct * NUDGE;
                integrals.iter().for_each(|&output| moved.column_mut(output).fill(0.0));
                let nudged =
                    figures(&(&a + moved.columns(0, states)), &(&b + moved.columns(states, inputs)), &(delays * NUDGE));
                found
                    .iter_mut()
                    .zip(nudged)
                    .for_each(|(it, nudged)| it.error = it.error.hypot((nudged - it.value) / NUDGE));
            }
            found
        };

        let gains = with_errors(&|a, b, _| {
            let response = resolvent(a, Complex::from(1.0 + NEARLY)).map(|resolvent| resolvent * complex(b));
            let factor = |output: usize| if integrals.contains(&output) { (1.0 + NEARLY - 1.0) / dt } else { 1.0 };
            let gain = |at: usize| {
                response.as_ref().map_or(f64::NAN, |it| it[(at / inputs, at % inputs)].re * factor(at / inputs))
            };
            (0..outputs * inputs).map(gain).collect()
        });

        let mut shown = poles(&a);
        shown.retain(|pole| pole.im >= 0.0 && pole.norm_sqr() > INSTANT * INSTANT);
        shown.sort_by(|a, b| b.norm_sqr().total_cmp(&a.norm_sqr()));
        let parts = with_errors(&|a, _, _| {
            let moved = poles(a);
            let nearest = |pole: &Complex<f64>| {
                let near = moved
                    .iter()
                    .min_by(|a, b| (*a - pole).norm_sqr().total_cmp(&(*b - pole).norm_sqr()))
                    .unwrap_or(pole);
                let growth = near.norm_sqr().ln() / 2.0;
                [if growth.abs() < 1e-12 { 0.0 } else { growth / dt }, near.im.abs().atan2(near.re) / dt]
            };
            shown.iter().flat_map(nearest).collect()
        });
        let poles: Vec<Pole> = parts.chunks(2).map(|pair| Pole { growth: pair[0], frequency: pair[1] }).collect();

        let slowest = poles.iter().map(|pole| pole.growth.value * dt).find(|&growth| growth != 0.0);
        let rows = slowest.map_or(1.0, |growth| if growth > 0.0 { 3.0 / growth } else { -6.0 / growth });
        let stride = (rows as usize).min(summary.horizon()).div_ceil(POINTS).max(1);
        let points = ((rows as usize) / stride).clamp(10, POINTS);
        let responses = with_errors(&|a, b, delays| {
            // The inputs stay as states, so that one matrix takes a whole stride.
            let mut step = DMatrix::identity(states + inputs, states + inputs);
            step.view_mut((0, 0), (states, states)).copy_from(a);
            step.view_mut((0, states), (states, inputs)).copy_from(b);
            let (leap, mut now) = (
                step.pow(stride as u32),
                DMatrix::identity(states + inputs, states + inputs).remove_columns(0, states),
            );
            let mut values = Vec::new();
            for _ in 0..points {
                let rate = &step * &now - &now;
                values.extend(
                    (0..outputs * inputs)
                        .map(|at| (at / inputs, at % inputs))
                        .map(|at| now[at] - delays[at.1] * rate[at]),
                );
                now = &leap * now;
            }
            values
        });
        let curve = |output: usize, input: usize| {
            let time = |point: usize| ((point * stride) as f64 + actuators[input].delay as f64) * dt;
            let figures = responses.iter().skip(output * inputs + input).step_by(outputs * inputs);
            figures.enumerate().map(|(point, &figure)| (time(point), figure)).collect()
        };

        Self {
            gains: gains.chunks(inputs).map(<[Figure]>::to_vec).collect(),
            integrating: (0..outputs).map(|output| integrals.contains(&output)).collect(),
            poles,
            dead_times: with_errors(&|_, _, moved| {
                actuators.iter().zip(moved).map(|(it, by)| (it.delay as f64 + by) * dt).collect()
            }),
            steps: (0..outputs).map(|output| (0..inputs).map(|input| curve(output, input)).collect()).collect(),
        }
    }
}
