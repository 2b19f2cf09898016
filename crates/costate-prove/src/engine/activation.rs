//! A certified bound on the third derivative of the networks' activation, by interval arithmetic.

use std::sync::{Arc, LazyLock};

use costate_autodiff::{SQUASH_DENOMINATOR, SQUASH_LIMIT, SQUASH_NUMERATOR};

/// Entries of the table per unit of the argument, and intervals in each.
pub const PER_UNIT: f64 = 32.0;
const PIECES: usize = 64;
/// The recurrence has some hundred operations on numbers below ten, so it rounds by far less than this.
const ROUNDING: f64 = 1e-9;

/// Entry `k` bounds the magnitude of the third derivative from `k / PER_UNIT` up to the activation's limit.
pub static THIRD_DERIVATIVE: LazyLock<Arc<[f64]>> = LazyLock::new(|| {
    let width = 1.0 / (PER_UNIT * PIECES as f64);
    let mut table = vec![0.0; (SQUASH_LIMIT * PER_UNIT) as usize + 1];
    let mut most = 0.0_f64;
    for piece in (0..table.len() * PIECES).rev() {
        most = most.max(third_derivative([piece, piece + 1].map(|end| end as f64 * width)));
        table[piece / PIECES] = most + ROUNDING;
    }
    table.into()
});

/// The first four Taylor coefficients at `x` of a polynomial in `x²`, multiplied by `x` if it is `odd`.
fn taylor(coefficients: [f64; 4], odd: bool, x: f64) -> [f64; 4] {
    let times_x = |[a, b, c, d]: [f64; 4]| [a * x, b * x + a, c * x + b, d * x + c];
    let even = coefficients.into_iter().fold([0.0; 4], |sum, coefficient| {
        let [a, b, c, d] = times_x(times_x(sum));
        [a + coefficient, b, c, d]
    });
    if odd { times_x(even) } else { even }
}

/// A bound over an interval of numbers that are not negative, on which both polynomials' coefficients rise.
fn third_derivative(ends: [f64; 2]) -> f64 {
    let above = ends.map(|x| taylor(SQUASH_NUMERATOR, true, x));
    let below = ends.map(|x| taylor(SQUASH_DENOMINATOR, false, x));
    let mut quotient = [[0.0; 2]; 4];
    for order in 0..4 {
        let [mut low, mut high] = [above[0][order], above[1][order]];
        for (earlier, [least, most]) in quotient[..order].iter().enumerate() {
            let [small, large] = [below[0][order - earlier], below[1][order - earlier]];
            low -= f64::max(most * small, most * large);
            high -= f64::min(least * small, least * large);
        }
        let [small, large] = [below[0][0], below[1][0]];
        quotient[order] = [f64::min(low / small, low / large), f64::max(high / small, high / large)];
    }
    6.0 * f64::max(-quotient[3][0], quotient[3][1])
}
