//! The closed form for the plant linearised at rest. Training starts from it, and takes its scales from it.

use costate_autodiff::{Tape, random};
use costate_controllers::design::Design;
use costate_critics::riccati::{LinearQuadratic, lyapunov, spectral_radius};
use nalgebra::{DMatrix, DVector};

use super::pose::{from_rest, nominal};
use crate::{Densities, Error, Normal, Task};

type Matrix = DMatrix<f64>;

/// Starts from which the scales are found.
const STARTS: usize = 64;
/// The closed loop is looked at after 0, 1, 2, 4... steps, this many times.
const DOUBLINGS: usize = 40;

#[derive(Clone, Debug)]
pub(super) struct Anchor {
    /// `C`, on the errors from rest.
    pub gain: Matrix,
    /// The law at rest, as a departure from the rest command.
    pub density: Normal<f64>,
    /// `M` and `p`, on the errors from rest.
    pub curvature: Matrix,
    pub slope: DVector<f64>,
    /// How much of an error the slowest mode keeps in one step.
    pub persistence: f64,
    /// The typical largest error of each state, and departure of each control.
    pub sizes: Vec<f64>,
    pub reach: Vec<f64>,
    /// The mean square of the errors in the long run, in sizes.
    pub scatter: f64,
    /// The largest ratio of a state's noise to its size.
    pub coarseness: f64,
    /// Whether the problem is its own linearisation, which makes this the optimum.
    pub exact: bool,
}

impl Anchor {
    pub fn new(design: &Design, task: &Task) -> Result<Self, Error> {
        let (states, controls, (rest, holding)) = (task.states, task.controls, nominal(design));
        let (varying, around) = (states + controls, [&rest[..states], &holding].concat());
        let local = local(task, &rest[states..]);
        let jacobian =
            Tape::trace(varying, |graph, z| graph.jacobian(&graph.call(&local, &[z])[..varying + states], z).concat());
        let jacobian = Matrix::from_row_slice(varying + states, varying, &jacobian.evaluate(&around));
        let (errors, plant) = (jacobian.rows(0, varying), jacobian.rows(varying, states));
        let at_rest = local.evaluate(&around);

        // The divergence of a step is half the squared whitened errors, plus terms in the covariances.
        let (square, pull) = (errors.tr_mul(&errors), errors.tr_mul(&DVector::from_column_slice(&at_rest[..varying])));
        let block = |corner, shape| square.view(corner, shape).into_owned();
        let problem = LinearQuadratic {
            a: plant.columns(0, states).into_owned(),
            b: plant.columns(states, controls).into_owned(),
            q: block((0, 0), (states, states)),
            r: block((states, states), (controls, controls)),
            n: block((0, states), (states, controls)),
        };
        let regulator = problem.solve()?;
        let (LinearQuadratic { a, b, r, .. }, gain, curvature) = (problem, -regulator.gain, regulator.value);
        let closed = a + &b * &gain;
        let echo = (Matrix::identity(states, states) - closed.transpose()).try_inverse().ok_or(Error::Unstable)?;
        let slope = echo * (pull.rows(0, states) + gain.tr_mul(&pull.rows(states, controls)));
        let covariance = (r + b.tr_mul(&curvature) * &b).try_inverse().ok_or(Error::Unstable)?;
        let offset = -&covariance * (pull.rows(states, controls) + b.tr_mul(&slope));
        let density = Normal::new(&offset, &covariance, "the controller's covariance at rest")?;

        let noise = task.densities(&rest, &holding).plant.likeliest().covariance_matrix();
        let steady = lyapunov(&closed.transpose(), &noise + &b * &covariance * b.transpose()).ok_or(Error::Unstable)?;
        let (sizes, reach) = extents(&closed, (&gain, &covariance), [&start_moments(design, task), &steady]);
        let reach: Vec<f64> =
            reach.iter().zip(&task.limits).map(|(reach, limits)| reach.min(limits.radius())).collect();

        let unbounded = task.limits.iter().all(|limits| !(limits.low.is_finite() || limits.high.is_finite()));
        let plain = unbounded && rest.len() == states && task.noise_weights.len() == 1 && !task.angles.contains(&true);
        Ok(Self {
            exact: plain && is_affine(&local, &jacobian, &around, &[&sizes[..], &reach].concat()),
            coarseness: (0..states).map(|state| noise[(state, state)].sqrt() / sizes[state]).fold(0.0, f64::max),
            scatter: (0..states).map(|state| steady[(state, state)] / sizes[state].powi(2)).sum::<f64>()
                / states as f64,
            persistence: spectral_radius(&closed),
            gain,
            density,
            curvature,
            slope,
            sizes,
            reach,
        })
    }
}

/// How far each state and each control goes while the errors' second moments pass from `start` to `steady`, under
/// the law with this gain and covariance.
fn extents(
    closed: &Matrix,
    (gain, covariance): (&Matrix, &Matrix),
    [start, steady]: [&Matrix; 2],
) -> (Vec<f64>, Vec<f64>) {
    let (mut states, mut controls) = (DVector::zeros(gain.ncols()), DVector::zeros(gain.nrows()));
    let (fading, mut power) = (start - steady, Matrix::identity(gain.ncols(), gain.ncols()));
    for doubling in 0..DOUBLINGS {
        let moments = steady + &power * &fading * power.transpose();
        states = states.sup(&moments.diagonal());
        controls = controls.sup(&(gain * moments * gain.transpose() + covariance).diagonal());
        power = if doubling == 0 { closed.clone() } else { &power * &power };
    }
    // A uniform density reaches √3 standard deviations.
    [states, controls].map(|variances| variances.iter().map(|variance| (3.0 * variance).sqrt()).collect()).into()
}

/// From the states and the controls to the whitened errors from both ideals, the mean next state, and every factor.
fn local(task: &Task, context: &[f64]) -> Tape {
    Tape::trace(task.states + task.controls, |graph, inputs| {
        let (state, control) = inputs.split_at(task.states);
        let Densities { plant, ideal_state, ideal_control } =
            task.densities(&[state, &graph.constants(context)].concat(), control);
        let shares = || plant.components.iter().zip(&task.noise_weights);
        let mean = |state: usize| graph.sum(shares().map(|(normal, &weight)| normal.mean[state] * weight));
        let next: Vec<_> = (0..task.states).map(mean).collect();
        let state_errors = ideal_state.whiten(task.difference(&next, &ideal_state.mean));
        let factors = [&plant.components[0], &ideal_state, &ideal_control].map(|normal| normal.factor.concat());
        [state_errors, ideal_control.whiten(ideal_control.deviation(control)), next, factors.concat()].concat()
    })
}

/// Whether `local` follows its tangent, with constant factors, from near `around` to far beyond the `sizes`.
fn is_affine(local: &Tape, jacobian: &Matrix, around: &[f64], sizes: &[f64]) -> bool {
    let (at_rest, mut rng) = (local.evaluate(around), random::stream(0, 1));
    (0..STARTS).all(|trial| {
        let width = 0.1 * 1.1_f64.powi(trial as i32);
        let way = DVector::from_fn(sizes.len(), |index, _| width * sizes[index] * random::normal(&mut rng));
        let found = local.evaluate((DVector::from_column_slice(around) + &way).as_slice());
        let (change, size) = (jacobian * &way, jacobian.abs() * way.abs());
        (0..found.len()).all(|row| {
            let (change, size) = (*change.get(row).unwrap_or(&0.0), *size.get(row).unwrap_or(&0.0));
            (found[row] - at_rest[row] - change).abs() <= 1e-9 * (size + at_rest[row].abs())
        })
    })
}

/// The mean outer product of the errors at the start of a run.
fn start_moments(design: &Design, task: &Task) -> Matrix {
    let (ranges, mut rng) = (design.problem().start_ranges(), random::stream(0, 2));
    let start = |_| from_rest(design, task, &ranges.iter().map(|it| it.draw(&mut rng)).collect::<Vec<_>>()).0;
    let errors = Matrix::from_vec(task.states, STARTS, (0..STARTS).flat_map(start).collect());
    &errors * errors.transpose() / STARTS as f64
}
