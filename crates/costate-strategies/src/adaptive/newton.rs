//! One Newton step toward the rest point, recorded for the device.

use costate_autodiff::{Number, Tape, Var};
use costate_controllers::design::Design;
use costate_controllers::observer::below;
use costate_plants::symbolic::{Factored, dot};
use costate_plants::{Interval, Local};
use nalgebra::DMatrix;

use super::model::ParametricModel;
use super::steady_state::Unknowns;

/// The weight of the constraints, beside a cost whose largest curvature is one.
const STIFFNESS: f64 = 50.0;
/// A pull toward the nominal rest point that breaks ties, and a damping that keeps the step well posed.
const PULL: f64 = 1e-6;
const DAMPING: f64 = 3e-4;
/// The share of a Newton step that is taken, and the longest step in units.
const SHARE: f64 = 0.7;
const LONGEST: f64 = 0.5;
/// No state's rest moves farther than this many scales, or by more than this share of the way to a change of sign.
const FARTHEST: f64 = 3.0;
const TOWARD_ZERO: f64 = 0.75;
/// A single step may pass those bounds by this factor.
const OVERSHOOT: f64 = 1.2;
/// The rest point keeps this share of a limit's spread away from it.
const MARGIN: f64 = 0.03;
/// Where no steady state is within the limits, this bounds the multipliers.
const LARGEST_MULTIPLIER: f64 = 0.2;

impl Unknowns {
    /// From the offsets, the multipliers, the references and the change, to the next offsets and multipliers.
    pub fn newton(&self, design: &Design, model: &ParametricModel, terms: &Tape, local: &mut Local) -> Tape {
        let (problem, size, resting) = (&model.problem, self.list.len(), self.resting);
        let origin = [vec![0.0; size], problem.middle_references(), vec![0.0; model.estimated.len()]].concat();
        let slopes = local.jacobian(&origin);
        let (curvature, cost_unit) = convex_curvature(local, &origin, size, terms.outputs().len());
        // Makes the constraints' slopes orthonormal, so that slow modes count as much as fast ones.
        let motion = slopes.rows(1, resting);
        let whitening = map_eigenvalues(motion * motion.transpose(), |value, most| value.max(1e-12 * most).powf(-0.5));

        Tape::trace(terms.inputs() + resting, |graph, inputs| {
            let ((offsets, multipliers), held) = (inputs[..size + resting].split_at(size), &inputs[size + resting..]);
            let values = graph.call(terms, &[offsets, held]);
            let rows = graph.jacobian(&values, offsets);
            let mut penalties = balances(&whitening, &values[1..], &rows[1..], multipliers);
            let bounds = self.bounds(design, offsets[0], &held[..problem.references.len()]);
            for (&offset, &[low, high]) in offsets.iter().zip(&bounds) {
                penalties.push(beyond(offset - offset.clamp(low, high), &graph.gradient(offset, offsets)));
            }
            for (row, limit) in (1 + resting..).zip(problem.all_limits()) {
                let spread = Interval::new(0.0, 2.0 * slopes.row(row).norm()).scale();
                let kept = Interval::new(limit.bounds.low + MARGIN * spread, limit.bounds.high - MARGIN * spread);
                let excess = kept.excess(values[row]) / spread;
                penalties.push(beyond(excess, &rows[row].iter().map(|&slope| slope / spread).collect::<Vec<_>>()));
            }

            let entry = |i: usize, j: usize| {
                let fixed = curvature[(i, j)] + if i == j { DAMPING } else { 0.0 };
                graph.sum(penalties.iter().map(|(_, slope)| slope[i] * slope[j])) * STIFFNESS + fixed
            };
            let descent = |i: usize| {
                let held_up = graph.sum(penalties.iter().map(|(residual, slope)| *residual * slope[i])) * STIFFNESS;
                -(held_up + rows[0][i] / cost_unit + offsets[i] * PULL)
            };
            let matrix = Factored::new((0..size).map(|i| (0..size).map(|j| entry(i, j)).collect()).collect());
            let step = matrix.solve((0..size).map(descent).collect());
            let length = step.iter().fold(graph.constant(LONGEST / SHARE), |longest, entry| longest.max(entry.abs()));
            let share = graph.constant(LONGEST) / length;
            // The penalties do the fine work; this only keeps a step from leaving the equations' domain.
            let moved = (0..size).map(|i| match i < resting {
                true => (offsets[i] + step[i] * share).clamp(bounds[i][0] * OVERSHOOT, bounds[i][1] * OVERSHOOT),
                false => offsets[i] + step[i] * share,
            });
            let largest = graph.constant(LARGEST_MULTIPLIER);
            let raised = penalties.iter().zip(multipliers).map(|((residual, slope), &multiplier)| {
                (multiplier + (*residual + dot(slope, &step) - multiplier) * share).clamp(-largest, largest)
            });
            moved.chain(raised).collect()
        })
    }

    /// The least and the greatest of each offset.
    fn bounds<'g>(&self, design: &Design, kind: Var<'g>, reference: &[Var<'g>]) -> Vec<[Var<'g>; 2]> {
        let (problem, (state, control)) = (design.problem(), design.mapped_rest(kind, reference));
        let bounds = |&(place, unit): &(usize, f64)| match place.checked_sub(state.len()) {
            Some(index) => {
                let Interval { low, high } = problem.controls[index].limits;
                [low, high].map(|end| if end.is_finite() { (-control[index] + end) / unit } else { kind.constant(end) })
            }
            // A state that starts on one side of zero, such as a level, probably has no meaning on the other.
            None => {
                let (start, farthest) = (problem.states[place].start, kind.constant(FARTHEST));
                let room = |one_sided| {
                    if one_sided { (state[place].abs() * (TOWARD_ZERO / unit)).min(farthest) } else { farthest }
                };
                [-room(start.low > 0.0), room(start.high < 0.0)]
            }
        };
        self.list.iter().map(bounds).collect()
    }
}

/// A residual, and its slope by the offsets.
type Penalty<'g> = (Var<'g>, Vec<Var<'g>>);

/// The penalties on the resting states' motions, which have these slopes: whitened, and shifted by their multipliers.
fn balances<'g>(
    whitening: &DMatrix<f64>,
    motions: &[Var<'g>],
    slopes: &[Vec<Var<'g>>],
    multipliers: &[Var<'g>],
) -> Vec<Penalty<'g>> {
    let balance = |(row, &multiplier): (usize, &Var<'g>)| {
        let whitened = |entry: &dyn Fn(usize) -> Var<'g>| {
            multiplier.graph().sum((0..multipliers.len()).map(|state| entry(state) * whitening[(row, state)]))
        };
        let slope = (0..slopes[0].len()).map(|offset| whitened(&|state| slopes[state][offset])).collect();
        (whitened(&|state| motions[state]) + multiplier, slope)
    };
    multipliers.iter().enumerate().map(balance).collect()
}

/// The penalty on passing a bound by `excess`, which has no slope within it.
fn beyond<'g>(excess: Var<'g>, slope: &[Var<'g>]) -> Penalty<'g> {
    let active = below(-excess.abs(), 0.0);
    (excess, slope.iter().map(|&slope| slope * active).collect())
}

/// The cost's curvature, made convex and scaled to a largest entry of one, and that scale.
fn convex_curvature(terms: &mut Local, origin: &[f64], size: usize, outputs: usize) -> (DMatrix<f64>, f64) {
    let weights: Vec<f64> = (0..outputs).map(|output| f64::from(output == 0)).collect();
    let steps: Vec<_> = (0..size).map(|index| (index, 1e-2)).collect();
    let curvature = map_eigenvalues(terms.hessian(origin, &weights, &steps), |value, _| value.abs());
    let unit = curvature.amax().max(terms.jacobian(origin).row(0).amax()).max(f64::MIN_POSITIVE);
    (curvature / unit, unit)
}

/// A function of a symmetric matrix. `map` is given an eigenvalue and the largest one.
fn map_eigenvalues(matrix: DMatrix<f64>, map: impl Fn(f64, f64) -> f64) -> DMatrix<f64> {
    let mut eigen = matrix.map(|entry| entry.finite_or(0.0)).symmetric_eigen();
    let most = eigen.eigenvalues.amax().max(1e-100);
    eigen.eigenvalues.apply(|value| *value = map(*value, most));
    let mapped = eigen.recompose();
    // Rounding noise would fill in the zeros that keep the tape short.
    mapped.map(|entry| if entry.abs() > 1e-12 * mapped.amax() { entry } else { 0.0 })
}
