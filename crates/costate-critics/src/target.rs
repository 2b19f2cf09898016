//! What critics learn toward. Every trainer uses these, on a single sample, on SIMD lanes or on a tape.
//!
//! With a cost `ℓ(x, u)`, a plant `x′ = f(x, u)`, a law `u = π(x)` and a discount `γ`, write
//! `Q(x, u) = ℓ + γ J(x′)`. Its slopes are `Qₓ = ℓₓ + γ fₓᵀ λ′` and `Qᵤ = ℓᵤ + γ fᵤᵀ λ′`: the pullback of the step
//! with weight `γ λ′` on the next state and one on the cost.

use costate_autodiff::Number;

/// HDP's target, the Bellman equation: `J° = ℓ + γ J′`.
#[inline(always)]
pub fn value<N: Number>(cost: N, discount: N, next_value: N) -> N {
    discount.mul_add(next_value, cost)
}

/// One entry of DHP's target, the Bellman equation differentiated along the law: `λ° = Qₓ + πₓᵀ Qᵤ`.
///
/// `through_law` is that entry of the law's dual network, fed `Qᵤ`.
///
/// ```
/// // x′ = x + u, ℓ = x² + u² and u = −x/2 give J = 5x²/3. At x = 1, λ′ = 5/3 and λ = 10/3.
/// let (q_x, q_u) = (2.0 + 5.0 / 3.0, -1.0 + 5.0 / 3.0);
/// assert!((costate_critics::target::costate::<f64>(q_x, -0.5 * q_u) - 10.0 / 3.0).abs() < 1e-12);
/// ```
#[inline(always)]
pub fn costate<N: Number>(direct: N, through_law: N) -> N {
    direct + through_law
}

/// What stands in for the next step's value or costate within a window: a share `mix` of the target found there,
/// and the rest from the critic. A window of one step has only the critic.
#[inline(always)]
pub fn blended<N: Number>(target: N, estimate: N, mix: f64) -> N {
    (target - estimate).mul_add(target.constant(mix), estimate)
}
