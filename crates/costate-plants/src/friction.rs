//! Dry friction: a `sign` in the equations that opposes its own argument, and so can hold it at zero.
//!
//! At zero *slip*, such a term takes whichever value in [−1, 1] keeps the slip there. That is Coulomb's law, and
//! Filippov's solution of the equation as written.

use costate_autodiff::{Literal, Node, NodeId, Number, Tape, Var, random};
use nalgebra::DVector;

use crate::symbolic::{Factored, dot, without_slope};
use crate::{Local, Problem, Shape, Time};

/// Points of zero slip at which a `sign` is tried, and the Newton steps that lead to each.
const PROBES: usize = 8;
const PROJECTIONS: usize = 3;
/// A term that keeps less than this share of its size as the slip vanishes, like `sign(v)*v^2`, does not jump.
const VANISHED: f64 = 1e-6;
/// Gauss-Seidel sweeps that tell which of several coupled terms stick.
const SWEEPS: usize = 4;
/// Added to the diagonal, in shares of it, since two terms may hold the same joint.
const REDUNDANCY: f64 = 1e-6;
/// The binary places that a share keeps: as many as double precision rounds exactly.
const PLACES: u32 = 50;

/// The terms of dry friction in a problem's equations. Each has a *share*, the value that stands for its `sign`.
#[derive(Clone, Debug)]
pub struct Friction {
    shape: Shape,
    /// Where each term's `sign` lies on the tape of the equations, and its argument.
    signs: Vec<(usize, NodeId)>,
    /// From the signals and the shares to the equations.
    pub equations: Tape,
    /// From the signals to the slips.
    pub slips: Tape,
    /// From the signals to each slip's rate without friction, followed by the slopes of each rate in the shares.
    pub rates: Tape,
}

impl Friction {
    /// Finds the terms, if there are any.
    pub fn of(problem: &Problem) -> Option<Self> {
        let equations = &problem.dynamics.equations;
        let signs = (0..equations.nodes().len()).filter_map(|at| Some((at, sign_argument(equations, at)?)));
        Self::new(problem, signs.filter(|&sign| opposes_its_slip(problem, sign)).collect())
    }

    /// Only the terms that `keep` accepts, by their numbers. The others remain plain signs.
    pub fn retained(&self, problem: &Problem, keep: impl Fn(usize) -> bool) -> Option<Self> {
        Self::new(problem, (0..self.terms()).filter(|&term| keep(term)).map(|term| self.signs[term]).collect())
    }

    fn new(problem: &Problem, signs: Vec<(usize, NodeId)>) -> Option<Self> {
        if signs.is_empty() {
            return None;
        }
        let (shape, given) = (problem.shape(), &problem.dynamics.equations);
        let equations = given.with_inputs_for(signs.iter().map(|&(position, _)| position));
        let slips = given.with_outputs(signs.iter().map(|&(_, slip)| slip));
        let slips = shape.trace(|graph, at| graph.call(&slips, &at.groups()));
        let by_shares = Tape::trace(equations.inputs(), |graph, inputs| {
            let (at, shares) = inputs.split_at(shape.inputs());
            let mut motion = graph.call(&equations, &[inputs])[..shape.states].to_vec();
            if problem.dynamics.time == Time::Discrete {
                motion.iter_mut().zip(at).for_each(|(next, &now)| *next = (*next - now) / problem.dt);
            }
            let normals = graph.jacobian(&graph.call(&slips, &[at]), &at[..shape.states]);
            let rates: Vec<_> = normals.iter().map(|normal| dot(normal, &motion)).collect();
            [rates.clone(), graph.jacobian(&rates, shares).concat()].concat()
        });
        let rates = without_shares(&by_shares, shape);
        Some(Self { shape, signs, equations, slips, rates })
    }

    /// How many terms there are.
    pub fn terms(&self) -> usize {
        self.signs.len()
    }

    /// The problem without these terms.
    pub fn removed_from(&self, problem: &Problem) -> Problem {
        let mut frictionless = problem.clone();
        frictionless.dynamics.equations = without_shares(&self.equations, self.shape);
        frictionless
    }

    /// The shares in effect at these signals: the sign of each slip, or what holds it at zero if that is less.
    ///
    /// A slip that would end within `time` dies away with that time constant, which spares an integrator the jump.
    /// The shares have no slope, as a `sign` has none: a plant that sticks still shows which way to push it.
    pub fn shares<'g>(&self, at: &[Var<'g>], time: Var<'g>) -> Vec<Var<'g>> {
        let (graph, count) = (time.graph(), self.terms());
        let (slips, rates) = (graph.call(&self.slips, &[at]), graph.call(&self.rates, &[at]));
        let (zero, one, slopes) =
            (graph.constant(0.0), graph.constant(1.0), |k: usize| &rates[(k + 1) * count..][..count]);
        let coupled = (0..count).any(|k| (0..count).any(|j| j != k && slopes(k)[j] != zero));

        let mut shares: Vec<_> = slips.iter().map(|slip| slip.sign()).collect();
        let mut sticks = vec![zero; count];
        for k in (0..count).cycle().take(count * if coupled { SWEEPS } else { 1 }) {
            let grip = -slopes(k)[k];
            shares[k] = zero;
            let holding = (rates[k] + dot(slopes(k), &shares)) / grip;
            let stopping = holding.clamp(-one, one) + slips[k] / (grip * time);
            shares[k] = zero.if_less(grip, stopping.clamp(-one, one), slips[k].sign());
            sticks[k] = zero.if_less(grip, holding.abs().max(stopping.abs()).if_less(one, one, zero), zero);
        }
        if coupled {
            // The sweeps converge slowly, and what they leave would be a creep: solve for the terms that stick.
            let entry = |k: usize, j: usize| match j == k {
                true => zero.if_less(sticks[k], slopes(k)[k] * -(1.0 + REDUNDANCY), one),
                false => -slopes(k)[j] * sticks[k],
            };
            let matrix = Factored::new((0..count).map(|k| (0..count).map(|j| entry(k, j)).collect()).collect());
            let left = (0..count).map(|k| (rates[k] + dot(slopes(k), &shares) + slips[k] / time) * sticks[k]);
            let corrections = matrix.solve(left.collect());
            shares.iter_mut().zip(corrections).for_each(|(share, more)| *share = (*share + more).clamp(-one, one));
        }
        shares.into_iter().map(|share| without_slope(share, PLACES)).collect()
    }
}

/// A tape of the signals and the shares, with the shares at zero.
fn without_shares(tape: &Tape, shape: Shape) -> Tape {
    Tape::trace(shape.inputs(), |graph, at| {
        graph.call(tape, &[at, &graph.constants(&vec![0.0; tape.inputs() - at.len()])])
    })
}

/// The argument, if the node at `position` is what [`Number::sign`] records.
fn sign_argument(tape: &Tape, position: usize) -> Option<NodeId> {
    let is = |id: NodeId, value: f64| tape.nodes()[id.index()] == Node::Constant(Literal(value));
    let Node::IfLess([argument, zero, below, otherwise]) = tape.nodes()[position] else { return None };
    let Node::IfLess([bound, again, above, level]) = tape.nodes()[otherwise.index()] else { return None };
    (is(zero, 0.0) && is(below, -1.0) && is(above, 1.0) && [bound, again, level] == [zero, argument, zero])
        .then_some(argument)
}

/// Whether a `sign` of the states pushes its argument back to zero, by a force that does not vanish there.
fn opposes_its_slip(problem: &Problem, sign: (usize, NodeId)) -> bool {
    let (shape, ranges, mut rng) = (problem.shape(), problem.ranges(), random::stream(0, 6));
    let Some(Friction { slips, rates, .. }) = Friction::new(problem, vec![sign]) else { return false };
    if (0..shape.controls).any(|control| slips.depends_on([0], shape.states + control)) {
        return false;
    }
    let mut slip = Local::new(&slips, shape.states);
    (0..PROBES).any(|_| {
        let mut point: Vec<f64> = ranges.iter().map(|range| range.draw(&mut rng)).collect();
        let sliding = rates.evaluate(&point)[1];
        for _ in 0..PROJECTIONS {
            let normal = DVector::from_row_slice(slip.jacobian(&point).as_slice());
            let length = slip.values(&point)[0] / normal.norm_squared();
            point.iter_mut().zip(&normal).for_each(|(state, slope)| *state -= length * slope);
        }
        rates.evaluate(&point)[1] < -VANISHED * sliding.abs()
    })
}
