//! The exact critic of a linear plant with a quadratic cost.

use nalgebra::DMatrix;

type Matrix = DMatrix<f64>;

/// Each doubling covers twice the horizon, so this many reach modes within 10⁻¹³ of the unit circle.
const DOUBLINGS: usize = 48;
const NEWTON_STEPS: usize = 40;

/// The plant `x′ = A x + B u` with the cost `xᵀ Q x + 2 xᵀ N u + uᵀ R u` per step.
#[derive(Clone, Debug, PartialEq)]
pub struct LinearQuadratic {
    /// States by states.
    pub a: Matrix,
    /// States by controls.
    pub b: Matrix,
    /// Symmetric, states by states.
    pub q: Matrix,
    /// Symmetric, controls by controls. It may be singular, as long as `R + Bᵀ X B` is not.
    pub r: Matrix,
    /// States by controls.
    pub n: Matrix,
}

/// The best law that stabilises the plant.
#[derive(Clone, Debug, PartialEq)]
pub struct Regulator {
    /// `X`: the cost from `x` on is `xᵀ X x`.
    pub value: Matrix,
    /// `K`: the law is `u = −K x`.
    pub gain: Matrix,
}

/// Why there is no [`Regulator`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RiccatiError {
    /// The matrices do not fit together, or hold a number that is not finite.
    #[error("the matrices must be finite, with A and Q n by n, B and N n by m, and R m by m")]
    Malformed,
    /// No law stabilises the plant.
    #[error("the plant has an unstable mode that no control reaches")]
    NotStabilisable,
    /// The cost has no minimum among stabilising laws.
    #[error("the cost has no minimum among the laws that stabilise the plant")]
    NoMinimum,
}

impl LinearQuadratic {
    /// A problem without a cross term.
    pub fn new(a: Matrix, b: Matrix, q: Matrix, r: Matrix) -> Self {
        Self { n: Matrix::zeros(b.nrows(), b.ncols()), a, b, q, r }
    }

    /// The problem whose plain sum is this one's discounted sum.
    pub fn discounted(&self, discount: f64) -> Self {
        Self { a: &self.a * discount.sqrt(), b: &self.b * discount.sqrt(), ..self.clone() }
    }

    /// The stabilising solution of `X = AᵀXA − (AᵀXB + N)(R + BᵀXB)⁻¹(BᵀXA + Nᵀ) + Q`.
    ///
    /// Structured doubling finds a stabilising gain, on an easier cost if need be, and Newton's method polishes it.
    ///
    /// ```
    /// use costate_critics::riccati::LinearQuadratic;
    /// // x′ = x + u with the cost x² + u²: X is the golden ratio.
    /// let one = || nalgebra::DMatrix::identity(1, 1);
    /// let regulator = LinearQuadratic::new(one(), one(), one(), one()).solve()?;
    /// assert!((regulator.value[0] - 1.618_033_988_75).abs() < 1e-10);
    /// # Ok::<(), costate_critics::riccati::RiccatiError>(())
    /// ```
    pub fn solve(&self) -> Result<Regulator, RiccatiError> {
        let (states, controls) = self.b.shape();
        let shapes = [(&self.a, states, states), (&self.q, states, states), (&self.r, controls, controls)];
        let sound = |(matrix, rows, columns): (&Matrix, usize, usize)| {
            matrix.shape() == (rows, columns) && rows * columns > 0 && matrix.iter().all(|entry| entry.is_finite())
        };
        if !shapes.into_iter().chain([&self.b, &self.n].map(|matrix| (matrix, states, controls))).all(sound) {
            return Err(RiccatiError::Malformed);
        }
        if let Some(regulator) = self.doubled().and_then(|value| self.polished(self.gain(&value)?)) {
            return Ok(regulator);
        }
        let (unit_q, unit_r) = (Matrix::identity(states, states), Matrix::identity(controls, controls));
        let easier = Self::new(self.a.clone(), self.b.clone(), unit_q, unit_r * self.b.amax().max(1e-100).powi(2));
        let start = easier.doubled().and_then(|value| easier.gain(&value));
        let start = start.filter(|gain| is_stable(&(&self.a - &self.b * gain))).ok_or(RiccatiError::NotStabilisable)?;
        self.polished(start).ok_or(RiccatiError::NoMinimum)
    }

    /// The gain that is best for one step, if `value` prices the next state.
    pub fn gain(&self, value: &Matrix) -> Option<Matrix> {
        let reach = self.b.transpose() * value;
        Some((&self.r + &reach * &self.b).cholesky()?.solve(&(reach * &self.a + self.n.transpose())))
    }

    /// The `X` of the law `u = −gain x`, if that stabilises the plant.
    pub fn value(&self, gain: &Matrix) -> Option<Matrix> {
        let cross = &self.n * gain;
        lyapunov(&(&self.a - &self.b * gain), &self.q + gain.transpose() * &self.r * gain - cross.transpose() - cross)
    }

    fn doubled(&self) -> Option<Matrix> {
        let r = self.r.clone().cholesky()?;
        let shift = r.solve(&self.n.transpose());
        let (mut a, mut value) = (&self.a - &self.b * &shift, &self.q - &self.n * shift);
        let mut reach = &self.b * r.solve(&self.b.transpose());
        for _ in 0..DOUBLINGS {
            let inverse = (Matrix::identity(a.nrows(), a.nrows()) + &reach * &value).try_inverse()?;
            let (damped, transposed) = (&inverse * &a, a.transpose());
            let gained = &transposed * &value * &damped;
            reach = symmetric(&reach + &a * inverse * &reach * transposed);
            (a, value) = (a * damped, symmetric(value + &gained));
            if !value.norm().is_finite() {
                return None;
            } else if gained.amax() <= 1e-13 * value.amax() {
                break;
            }
        }
        Some(value)
    }

    /// Policy iteration from a gain, which must be stabilising.
    fn polished(&self, mut gain: Matrix) -> Option<Regulator> {
        let mut last_change = f64::INFINITY;
        for _ in 0..NEWTON_STEPS {
            let value = self.value(&gain)?;
            let improved = self.gain(&value)?;
            let change = (&improved - &gain).amax() / improved.amax().max(1e-100);
            // The error in the value is of second order in the gain's; rounding may stall the gain before that.
            if change < 1e-10 || (change < 1e-6 && change >= last_change) {
                return Some(Regulator { value, gain: improved });
            }
            (gain, last_change) = (improved, change);
        }
        None
    }
}

/// The solution of `X = AᵀXA + Q`, if `A` is stable.
pub fn lyapunov(a: &Matrix, mut q: Matrix) -> Option<Matrix> {
    let mut power = a.clone();
    for _ in 0..DOUBLINGS {
        match power.norm() {
            size if size < 1e-9 => return Some(symmetric(q)),
            size if size.is_finite() => (q, power) = (&q + power.transpose() * &q * &power, &power * &power),
            _ => break,
        }
    }
    None
}

/// The largest magnitude of an eigenvalue, from the growth of the matrix's powers. NaN gives NaN.
pub fn spectral_radius(a: &Matrix) -> f64 {
    spectral_radius_unless_below(a, 0.0)
}

/// The same; or, much sooner, an upper bound on it that is below `harmless`.
pub fn spectral_radius_unless_below(a: &Matrix, harmless: f64) -> f64 {
    let (mut power, mut logarithm) = (a.clone(), 0.0);
    for doubling in 0..DOUBLINGS as i32 {
        let size = power.norm();
        if size == 0.0 {
            return 0.0;
        }
        logarithm += size.ln() * 0.5_f64.powi(doubling);
        if logarithm.exp() < harmless {
            break;
        }
        power /= size;
        power = &power * &power;
    }
    logarithm.exp()
}

/// Whether `x′ = A x` comes to rest from everywhere.
fn is_stable(a: &Matrix) -> bool {
    const NEUTRAL: f64 = 1.0 - 1e-11;
    spectral_radius_unless_below(a, NEUTRAL) < NEUTRAL
}

fn symmetric(matrix: Matrix) -> Matrix {
    (matrix.transpose() + matrix) * 0.5
}
