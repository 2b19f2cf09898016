//! What a Kalman filter needs and the user does not give: noises, the first guess, loads, and steady gains.

use costate_autodiff::{Number, Tape, Var};
use costate_critics::riccati::LinearQuadratic;
use costate_plants::{State, StateKind};
use nalgebra::DVector;

use super::model::{AugmentedModel, Matrix, Sensor, Slopes, nominal};
use super::offset::{Loads, learning_rate};
use crate::design::Detuning;

/// Without `[noise]`: the scales by which each state, and the state that a control moves most, wander in a horizon.
const WANDER: f64 = 0.05;
const WANDER_BY_CONTROL: f64 = 0.3;
/// With `[noise]`, every state still wanders this much, so that the filter never stops listening.
const LEAST_WANDER: f64 = 1e-3;
/// No sensor is trusted to less than this share of half its range.
const LEAST_NOISE: f64 = 1e-4;
/// A free state, such as a distance travelled, may be this many scales from its start range after a restart.
const FREE_SPREAD: f64 = 300.0;
/// Ceilings are this many times the steady variances, unless one of those is so many times its ceiling.
const HEADROOM: f64 = 4.0;
const UNSEEN: f64 = 1e3;
/// Modes that no sensor shows are damped by this much, to give the Riccati equation a solution.
const LEAK: f64 = 1e-7;

/// The filter's assumptions. It estimates the states, in scales, and then the loads.
#[derive(Clone, Debug)]
pub(super) struct Tuning {
    pub loads: Loads,
    /// The variance of each estimate at the start of a run.
    pub prior: Vec<f64>,
    /// The largest variance that each estimate may come to have.
    pub ceiling: Vec<f64>,
    /// The variance of each sensor's scaled noise.
    pub sensor_noise: Vec<f64>,
    /// From states, controls and references to the standard deviation that each state gains in a step.
    own_noise: Tape,
    /// The noise that enters as the controls do.
    control_noise: Matrix,
    learning_rate: f64,
    slopes: Slopes,
}

/// The linear filter at rest, once it has settled.
pub(super) struct Steady {
    pub gain: Matrix,
    /// The covariance of the errors in predicting the readings.
    pub innovation: Matrix,
}

impl Tuning {
    /// Nothing, if the loads that `offset_free` asks for cannot be worked out.
    pub fn new(model: &AugmentedModel<'_>) -> Option<Self> {
        let (problem, scales, slopes) = (model.problem(), model.design.scales(), model.slopes(0.0));
        let Detuning { recovery, filter_pace, .. } = model.design.detuning();
        let per_step = (problem.horizon as f64).sqrt().recip() * filter_pace;
        let given = problem.noise.as_ref().map(|noise| nominal(problem, noise, scales.len()));
        let own_noise = Tape::trace(model.step.inputs(), |graph, at| match &given {
            None => problem.states.iter().map(|state| graph.constant(wander_of(state) * per_step)).collect(),
            Some(given) => {
                let noises = graph.call(given, &[&at[..given.inputs()]]);
                let scaled = noises.into_iter().zip(scales).map(|(noise, &scale)| noise * (filter_pace / scale));
                scaled.map(|noise| noise.abs().max(graph.constant(LEAST_WANDER * per_step))).collect()
            }
        });
        let wander = WANDER_BY_CONTROL * if given.is_some() { recovery - 1.0 } else { recovery };
        let mut control_noise = slopes.b.columns(0, if wander > 0.0 { slopes.b.ncols() } else { 0 }).into_owned();
        for mut column in control_noise.column_iter_mut() {
            column *= wander * per_step / column.amax().max(f64::MIN_POSITIVE);
        }

        let spread = |(state, scale): (&State, &f64)| match state.free && !state.angle && state.kind == StateKind::Named
        {
            true => FREE_SPREAD,
            false => (state.start.radius() / scale / 3_f64.sqrt()).max(0.01),
        };
        let prior: Vec<f64> = problem.states.iter().zip(scales).map(|pair| spread(pair).powi(2)).collect();
        let noise = |sensor: &Sensor| (sensor.noise / sensor.range.scale()).max(LEAST_NOISE).powi(2);
        let mut tuning = Self {
            loads: Loads::none(model),
            ceiling: prior.iter().map(|variance| variance.max(4.0)).collect(),
            prior,
            sensor_noise: model.sensors.iter().map(noise).collect(),
            own_noise,
            control_noise,
            learning_rate: learning_rate(model),
            slopes,
        };
        if problem.offset_free {
            tuning.add_loads(model)?;
            tuning.make_room_for_loads();
        }
        Some(tuning)
    }

    /// By rows, how independent normal numbers enter the next estimates.
    pub fn noise<'g>(&self, at: [&[Var<'g>]; 3]) -> Vec<Vec<Var<'g>>> {
        let graph = at[0][0].graph();
        self.noise_rows(&graph.call(&self.own_noise, &at))
    }

    fn noise_rows<N: Number>(&self, own: &[N]) -> Vec<Vec<N>> {
        let (size, constant) = (self.prior.len(), |value: f64| own[0].constant(value));
        let row = |index: usize| {
            let mut row = vec![constant(0.0); size];
            row[index] = own.get(index).copied().unwrap_or(constant(self.learning_rate));
            let shared = |column: usize| constant(self.control_noise.get((index, column)).copied().unwrap_or(0.0));
            row.into_iter().chain((0..self.control_noise.ncols()).map(shared)).collect()
        };
        (0..size).map(row).collect()
    }

    /// The slopes at rest of the next estimates and of the readings, by the estimates.
    fn linear(&self) -> (Matrix, Matrix) {
        let (states, size) = (self.slopes.a.nrows(), self.prior.len());
        let mut a = Matrix::identity(size, size);
        a.view_mut((0, 0), (states, states)).copy_from(&self.slopes.a);
        a.view_mut((0, states), (states, size - states)).copy_from(&(Loads::balance(&self.slopes) * &self.loads.shift));
        (a * (1.0 - LEAK), self.slopes.c.clone().resize_horizontally(size, 0.0))
    }

    /// The filter at rest when the error before a reading has this covariance.
    fn filter(&self, covariance: &Matrix) -> Option<Steady> {
        let c = self.linear().1;
        let innovation = &c * covariance * c.transpose() + diagonal(&self.sensor_noise);
        Some(Steady { gain: innovation.clone().cholesky()?.solve(&(c * covariance)).transpose(), innovation })
    }

    /// The filter for the first reading of a run.
    pub fn first(&self) -> Option<Steady> {
        self.filter(&diagonal(&self.prior))
    }

    pub fn steady(&self) -> Option<Steady> {
        self.filter(&self.steady_covariance()?)
    }

    /// A filter whose variances are held below their steady values is no Kalman filter, and may be unstable. Modes that
    /// no sensor shows have no steady value worth the name, and keep their ceilings.
    fn make_room_for_loads(&mut self) {
        let Some(covariance) = self.steady_covariance() else { return };
        for (ceiling, variance) in self.ceiling.iter_mut().zip(&covariance.diagonal()) {
            if *variance < UNSEEN * *ceiling {
                *ceiling = ceiling.max(HEADROOM * variance);
            }
        }
    }

    /// Of the error before a reading.
    fn steady_covariance(&self) -> Option<Matrix> {
        let ((a, c), rows) = (self.linear(), self.noise_rows(&self.own_noise.evaluate(&self.slopes.point)));
        let noise = Matrix::from_fn(rows.len(), rows[0].len(), |row, column| rows[row][column]);
        let (process, sensors) = (&noise * noise.transpose(), diagonal(&self.sensor_noise));
        Some(LinearQuadratic::new(a.transpose(), c.transpose(), process, sensors).solve().ok()?.value)
    }

    /// Adds as many loads as the sensors can tell apart, those on the controls first. Each is scaled so that one step
    /// reveals it with unit variance; all are then learnt at the same rate.
    fn add_loads(&mut self, model: &AugmentedModel<'_>) -> Option<()> {
        let (Steady { gain, innovation }, (a, c)) = (self.steady()?, self.linear());
        let (identity, on_states) =
            (Matrix::identity(a.nrows(), a.nrows()), Loads::on_states(model, &self.slopes).shift);
        // From a shift to the lasting error that it causes in the predicted readings, in their standard deviations.
        let lasting = (&identity - &a * (&identity - gain * &c)).lu().solve(&Loads::balance(&self.slopes))?;
        let shown = innovation.cholesky()?.l().solve_lower_triangular(&(c * lasting))?;

        let by_controls = &on_states * &self.slopes.b;
        let mut chosen: Vec<DVector<f64>> = Vec::new();
        for (shifts, novelty) in [(&by_controls, 0.3), (&on_states, 0.3), (&by_controls, 1e-3), (&on_states, 1e-3)] {
            // A load that barely shows would take a vast shift to explain a reading, so the plainest comes first.
            while chosen.len() < shown.nrows() {
                let new_part = |candidate: DVector<f64>| {
                    let overlap = |other: &DVector<f64>| other * (&shown * other).dot(&(&shown * &candidate));
                    let new = chosen.iter().fold(candidate.clone(), |rest, other| rest - overlap(other));
                    let size = (&shown * &new).norm();
                    (size > novelty * (&shown * candidate).norm() && size > 1e-2).then_some((size, new))
                };
                let candidates =
                    shifts.column_iter().filter(|shift| shift.amax() > 0.0).map(|shift| shift / shift.amax());
                let Some((size, new)) = candidates.filter_map(new_part).max_by(|a, b| a.0.total_cmp(&b.0)) else {
                    break;
                };
                chosen.push(new / size);
            }
        }
        for shift in &chosen {
            self.prior.push(self.learning_rate);
            self.ceiling.push(shift.amax().powi(-2).max(self.learning_rate));
        }
        self.loads.shift = Matrix::from_fn(on_states.nrows(), chosen.len(), |row, load| chosen[load][row]);
        Some(())
    }
}

/// Without `[noise]`, how far a state wanders. A delay line and a bias do as the model says.
fn wander_of(state: &State) -> f64 {
    match state.kind {
        StateKind::Named | StateKind::Internal => WANDER,
        StateKind::Delayed | StateKind::Bias | StateKind::Clock => LEAST_WANDER,
    }
}

fn diagonal(entries: &[f64]) -> Matrix {
    Matrix::from_diagonal(&DVector::from_column_slice(entries))
}
