//! The closed form for a linear plant with normal noise.

use costate_autodiff::{Number, Tape};
use costate_critics::riccati::{LinearQuadratic, lyapunov};
use nalgebra::{DMatrix, DVector};

use crate::{Densities, Error, Mixture, Normal, Task};

type Matrix = DMatrix<f64>;
type Vector = DVector<f64>;

/// The plant `x′ ~ N(A x + B u, Σ)` with a constant ideal. Where the paper takes the ideal covariances to equal the
/// actual ones, all four are separate here.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearGaussian {
    a: Matrix,
    b: Matrix,
    /// Its mean is the plant's constant term.
    noise: Normal<f64>,
    ideal_state: Normal<f64>,
    ideal_control: Normal<f64>,
}

/// The controller `u ~ N(C x + c₀, S)`.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearLaw {
    /// `C`.
    pub gain: Matrix,
    /// `N(c₀, S)`: the density at `x = 0`.
    pub density: Normal<f64>,
}

/// A law, with the divergence `½ xᵀ M x + pᵀ x + constant` that it goes on to gather from `x`.
#[derive(Clone, Debug, PartialEq)]
pub struct Solution {
    /// The controller.
    pub law: LinearLaw,
    /// `M`: the costate is `M x + p`.
    pub curvature: Matrix,
    /// `p`.
    pub slope: Vector,
    /// Over a finite horizon, the total divergence from `x = 0`. Over an endless one, the KL rate: its growth per step.
    pub constant: f64,
}

impl LinearGaussian {
    /// The noise's mean is the plant's constant term, and the ideal means are set-points.
    pub fn new(a: Matrix, b: Matrix, [noise, ideal_state, ideal_control]: [Normal<f64>; 3]) -> Result<Self, Error> {
        let (states, controls) = (noise.mean.len(), ideal_control.mean.len());
        let fits = [
            ("A", a.shape() == (states, states)),
            ("B", b.shape() == (states, controls)),
            ("the ideal state", ideal_state.mean.len() == states),
        ];
        if let Some((name, _)) = fits.iter().find(|(_, fits)| !fits) {
            return Err(Error::WrongSize((*name).to_owned()));
        }
        for (name, normal) in [("noise", &noise), ("ideal state", &ideal_state), ("ideal control", &ideal_control)] {
            Normal::new(&mean(normal), &normal.covariance_matrix(), &format!("the covariance of the {name}"))?;
        }
        Ok(Self { a, b, noise, ideal_state, ideal_control })
    }

    /// The same problem for the adaptive critic.
    pub fn task(&self) -> Result<Task, Error> {
        Task::trace(self.a.ncols(), self.b.ncols(), |x, u| {
            let [mut plant, ideal_state, ideal_control] =
                [&self.noise, &self.ideal_state, &self.ideal_control].map(|normal| normal.map(|n| x[0].constant(n)));
            plant.mean = affine(&self.b, u, &affine(&self.a, x, &plant.mean));
            Densities { plant: plant.into(), ideal_state, ideal_control }
        })
    }

    /// The best controller over an endless future. With `W = Σᵢ⁻¹ + M`, it has `S = (Γ⁻¹ + Bᵀ W B)⁻¹` and
    /// `C = −S Bᵀ W A` (Equation 30), where `W` solves the Riccati equation for the weights `Σᵢ⁻¹` and `Γ⁻¹`.
    pub fn solve(&self) -> Result<Solution, Error> {
        let (q, r) = (self.ideal_state.precision(), self.ideal_control.precision());
        let curvature = LinearQuadratic::new(self.a.clone(), self.b.clone(), q.clone(), r).solve()?.value - q;
        // The gain does not depend on p, and under the best gain p does not depend on the offset.
        let first = self.evaluate(self.best(&curvature, &Vector::zeros(self.a.nrows()))?)?;
        self.evaluate(self.best(&curvature, &first.slope)?)
    }

    /// The costate and KL rate of any stabilising law.
    pub fn evaluate(&self, law: LinearLaw) -> Result<Solution, Error> {
        if law.gain.shape() != (self.b.ncols(), self.b.nrows()) || law.density.mean.len() != self.b.ncols() {
            return Err(Error::WrongSize("the law".to_owned()));
        }
        let (states, closed) = (self.a.nrows(), &self.a + &self.b * &law.gain);
        let (flat, level) = (Matrix::zeros(states, states), Vector::zeros(states));
        let curvature = lyapunov(&closed, self.step_back(&law, &flat, &level).curvature).ok_or(Error::Unstable)?;
        let echo = (Matrix::identity(states, states) - closed.transpose()).try_inverse().ok_or(Error::Unstable)?;
        let slope = echo * self.step_back(&law, &curvature, &level).slope;
        Ok(self.step_back(&law, &curvature, &slope))
    }

    /// The best controllers when only `steps` steps count, from the first step to the last.
    pub fn solve_horizon(&self, steps: usize) -> Result<Vec<Solution>, Error> {
        let states = self.a.nrows();
        let (mut curvature, mut slope, mut total) = (Matrix::zeros(states, states), Vector::zeros(states), 0.0);
        let mut stages = Vec::new();
        for _ in 0..steps {
            let mut stage = self.step_back(&self.best(&curvature, &slope)?, &curvature, &slope);
            stage.constant += total;
            (curvature, slope, total) = (stage.curvature.clone(), stage.slope.clone(), stage.constant);
            stages.push(stage);
        }
        stages.reverse();
        Ok(stages)
    }

    /// The law that is best for one step, if the next state is worth `½ xᵀ M x + pᵀ x`.
    fn best(&self, curvature: &Matrix, slope: &Vector) -> Result<LinearLaw, Error> {
        let (q, r, name) = (self.ideal_state.precision(), self.ideal_control.precision(), "the best covariance");
        let reach = self.b.transpose() * (&q + curvature);
        let precision = (&r + &reach * &self.b).cholesky();
        let covariance = precision.ok_or_else(|| Error::NotPositiveDefinite(name.to_owned()))?.inverse();
        let pull = r * mean(&self.ideal_control) + self.b.transpose() * (q * mean(&self.ideal_state) - slope);
        let offset = &covariance * (pull - &reach * mean(&self.noise));
        Ok(LinearLaw { density: Normal::new(&offset, &covariance, name)?, gain: -covariance * reach * &self.a })
    }

    /// What `law` gathers in one step, if the next state is worth `½ xᵀ M x + pᵀ x`.
    fn step_back(&self, law: &LinearLaw, curvature: &Matrix, slope: &Vector) -> Solution {
        let (q, r) = (self.ideal_state.precision(), self.ideal_control.precision());
        let (closed, weight, offset) = (&self.a + &self.b * &law.gain, &q + curvature, mean(&law.density));
        let next = &self.b * &offset + mean(&self.noise);
        let plant = Normal { mean: next.as_slice().to_vec(), ..self.noise.clone() };
        let scatter = &self.b * law.density.covariance_matrix() * self.b.transpose();
        let noises = (curvature * self.noise.covariance_matrix()).trace() + (&weight * scatter).trace();
        Solution {
            curvature: closed.transpose() * &weight * &closed + law.gain.transpose() * &r * &law.gain,
            slope: closed.transpose() * (&weight * &next - q * mean(&self.ideal_state) + slope)
                + law.gain.transpose() * r * (offset - mean(&self.ideal_control)),
            constant: plant.divergence(&self.ideal_state)
                + law.density.divergence(&self.ideal_control)
                + 0.5 * (noises + next.dot(&(curvature * &next)))
                + slope.dot(&next),
            law: law.clone(),
        }
    }
}

impl Solution {
    /// `½ xᵀ M x + pᵀ x + constant`.
    pub fn value(&self, state: &Vector) -> f64 {
        state.dot(&(&self.curvature * state * 0.5 + &self.slope)) + self.constant
    }
}

impl LinearLaw {
    /// The law as a tape from the states to a [flat mixture](Mixture::flat).
    pub fn tape(&self) -> Tape {
        Tape::trace(self.gain.ncols(), |graph, x| {
            let mut density = self.density.map(|number| graph.constant(number));
            density.mean = affine(&self.gain, x, &density.mean);
            Mixture::from(density).flat()
        })
    }
}

fn mean(normal: &Normal<f64>) -> Vector {
    normal.mean.clone().into()
}

/// `matrix x + offset`.
pub(crate) fn affine<N: Number>(matrix: &Matrix, x: &[N], offset: &[N]) -> Vec<N> {
    let entry =
        |(row, &offset): (usize, &N)| x.iter().zip(&matrix.row(row)).fold(offset, |sum, (&x, &by)| sum + x * by);
    offset.iter().enumerate().map(entry).collect()
}
