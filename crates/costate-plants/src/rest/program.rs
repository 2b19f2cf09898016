//! A small nonlinear program, solved by the proximal method of multipliers with Newton steps.

use costate_autodiff::{LANES, Lanes, Pack, random};
use nalgebra::{DMatrix, DVector};

use crate::{Interval, Local};

const ROUNDS: usize = 24;
const NEWTON_STEPS: usize = 30;
/// A constraint may be broken by this share of its spread.
const FEASIBLE: f64 = 1e-7;
/// An unknown this many scales from the centre is on its way to infinity.
const RUNAWAY: f64 = 1e7;
/// A move of this many scales is none, and a breach of this share of a spread leaves nothing to polish.
const STILL: f64 = 1e-9;
const EXACT: f64 = 1e-10;
/// The weight on the constraints, which grows tenfold in a round that does not mend them, up to the second value.
const STIFFNESS: (f64, f64) = (100.0, 1e10);
/// The pull that breaks ties, which falls tenfold in each round, down to the second value.
const PULL: (f64, f64) = (1e-5, 1e-12);

/// Minimises a tape's first output, with each of the others within bounds. It works in units of `scales` and `spreads`.
#[derive(Clone, Debug)]
pub(super) struct Program {
    terms: Local,
    pub bounds: Vec<Interval>,
    pub centre: DVector<f64>,
    pub scales: DVector<f64>,
    /// How much each output varies over the ranges.
    pub spreads: Vec<f64>,
}

#[derive(Clone, Debug)]
pub(super) struct Solution {
    pub point: DVector<f64>,
    pub cost: f64,
    /// The largest breach of a constraint, in its spread, and which constraint that is.
    pub violation: f64,
    pub violated: usize,
    /// Whether no constraint holds the cost up.
    pub unconstrained: bool,
    /// An unknown that grew without bound.
    pub runaway: Option<usize>,
}

impl Solution {
    pub fn is_feasible(&self) -> bool {
        self.violation < FEASIBLE && self.cost.is_finite() && self.runaway.is_none()
    }
}

/// The state of the outer iteration.
struct Round<'a> {
    held: &'a [f64],
    multipliers: Vec<f64>,
    stiffness: f64,
    /// A weak pull toward `anchor`, which breaks ties.
    pull: f64,
    anchor: DVector<f64>,
}

impl Program {
    pub fn new(mut terms: Local, unknowns: &[Interval], held: &[Interval], bounds: Vec<Interval>) -> Self {
        let centre = DVector::from_iterator(unknowns.len(), unknowns.iter().map(|range| range.middle()));
        let mut scales = DVector::from_iterator(unknowns.len(), unknowns.iter().map(|range| range.scale()));
        let mut rng = random::stream(0, 0);
        let widened = |range: &Interval| match range.radius() {
            0.0 => Interval::new(range.low - 0.1 * range.scale(), range.high + 0.1 * range.scale()),
            _ => *range,
        };
        let mut samples: Vec<Lanes<f64>> = unknowns
            .iter()
            .map(widened)
            .chain(held.iter().copied())
            .map(|range| Lanes::from_fn(|_| range.draw(&mut rng)))
            .collect();
        let mut spreads: Vec<f64> =
            terms.values_at(|lane, index| samples[index].lane(lane)).iter().map(spread).collect();

        if unknowns.iter().any(|range| !range.is_finite()) {
            // An unbounded unknown has no natural size: give it the one at which it moves some constraint by its spread.
            let jacobian = terms.jacobian(&samples.iter().map(|sample| sample.lane(0)).collect::<Vec<_>>());
            for column in (0..unknowns.len()).filter(|&column| !unknowns[column].is_finite()) {
                let equalities = (1..spreads.len()).filter(|row| bounds[row - 1].radius() == 0.0);
                let effect = equalities.map(|row| (jacobian[(row, column)] / spreads[row]).abs()).fold(0.0, f64::max);
                scales[column] = if effect.is_normal() { effect.recip() } else { scales[column] };
                samples[column] =
                    Lanes::from_fn(|_| centre[column] + scales[column] * random::uniform(&mut rng, -1.0, 1.0));
            }
            spreads = terms.values_at(|lane, index| samples[index].lane(lane)).iter().map(spread).collect();
        }
        Self { terms, bounds, centre, scales, spreads }
    }

    /// Whether the cost rises all along sixteen random rays from `point`, which go up to `reaches` in the first unknowns.
    pub fn rises_from(&mut self, point: &DVector<f64>, reaches: &[f64], held: &[f64]) -> bool {
        let (fixed, mut rng) = ([point.as_slice(), held].concat(), random::stream(0, 1));
        let rays: Vec<Lanes<f64>> =
            reaches.iter().map(|&far| Lanes::from_fn(|_| random::uniform(&mut rng, -far, far))).collect();
        let mut last = Lanes::splat(f64::NEG_INFINITY);
        (0..=6).all(|sixths| {
            let along =
                |lane, index: usize| rays.get(index).map_or(0.0, |ray| ray.lane(lane) * f64::from(sixths) / 6.0);
            let costs = self.terms.values_at(|lane, index| fixed[index] + along(lane, index))[0];
            !(std::mem::replace(&mut last, costs) - costs).0.iter().any(|&fall| fall > 1e-9 * self.spreads[0])
        })
    }

    /// The local minimum that descent from `point` reaches.
    pub fn minimise(&mut self, mut point: DVector<f64>, held: &[f64]) -> Solution {
        let multipliers = vec![0.0; self.bounds.len()];
        let mut round = Round { held, multipliers, stiffness: STIFFNESS.0, pull: PULL.0, anchor: point.clone() };
        let mut solution = self.judge(&point, &mut round, false);
        for count in 0..ROUNDS {
            let last_violation = solution.violation;
            for _ in 0..NEWTON_STEPS {
                if self.newton_step(&mut point, &round) < STILL {
                    break;
                }
            }
            solution = self.judge(&point, &mut round, true);
            let moved = (&point - &round.anchor).component_div(&self.scales).amax();
            if solution.runaway.is_some() || !solution.cost.is_finite() || (moved < STILL && solution.violation < EXACT)
            {
                break;
            }
            if solution.violation > 1e-11 && solution.violation > 0.01 * last_violation {
                round.stiffness = (10.0 * round.stiffness).min(STIFFNESS.1);
            }
            if count > 0 {
                (round.anchor, round.pull) = (point.clone(), (0.1 * round.pull).max(PULL.1));
            }
        }
        solution
    }

    /// Measures a point, and if `update`, moves the multipliers on.
    fn judge(&mut self, point: &DVector<f64>, round: &mut Round<'_>, update: bool) -> Solution {
        let values = self.terms.values(&[point.as_slice(), round.held].concat());
        let (mut violation, mut violated) = (0.0, 0);
        for (row, &value) in values[1..].iter().enumerate() {
            let breach = (value - self.bounds[row].nearest(value)).abs() / self.spreads[row + 1];
            if breach.is_nan() || breach > violation {
                (violation, violated) = (if breach.is_nan() { f64::INFINITY } else { breach }, row);
            }
            if update {
                round.multipliers[row] = round.stiffness * self.excess(round, row, value);
            }
        }
        let distances = (point - &self.centre).component_div(&self.scales);
        let runaway = (distances.amax() > RUNAWAY && values[0] < -1e3 * self.spreads[0]).then(|| distances.iamax());
        let unconstrained = round.multipliers.iter().all(|multiplier| multiplier.abs() < 1e-3);
        Solution { point: point.clone(), cost: values[0], violation, violated, unconstrained, runaway }
    }

    /// How far a constraint, shifted by its multiplier, lies beyond its bounds, in spreads.
    fn excess(&self, round: &Round<'_>, row: usize, value: f64) -> f64 {
        let shifted = value + self.spreads[row + 1] * round.multipliers[row] / round.stiffness;
        (shifted - self.bounds[row].nearest(shifted)) / self.spreads[row + 1]
    }

    /// One damped Newton step on the augmented Lagrangian. Returns its length.
    fn newton_step(&mut self, point: &mut DVector<f64>, round: &Round<'_>) -> f64 {
        let (inputs, size) = ([point.as_slice(), round.held].concat(), point.len());
        let (values, mut jacobian) = (self.terms.values(&inputs), self.terms.jacobian(&inputs));
        let excesses = values[1..].iter().enumerate().map(|(row, &value)| self.excess(round, row, value));
        let forces: Vec<f64> = [1.0].into_iter().chain(excesses.map(|excess| round.stiffness * excess)).collect();
        for (mut column, scale) in jacobian.column_iter_mut().zip(&self.scales) {
            column.iter_mut().zip(&self.spreads).for_each(|(entry, spread)| *entry *= scale / spread);
        }
        let pulled = (&*point - &round.anchor).component_div(&self.scales) * round.pull;
        let gradient = jacobian.tr_mul(&DVector::from_column_slice(&forces)) + pulled;
        if !gradient.norm().is_finite() || gradient.norm() < 1e-14 {
            return 0.0;
        }

        let weights: Vec<f64> = forces.iter().zip(&self.spreads).map(|(force, spread)| force / spread).collect();
        let steps: Vec<_> = self.scales.iter().map(|scale| 1e-5 * scale).enumerate().collect();
        let curvature = self.terms.hessian(&inputs, &weights, &steps);
        let idle = |row: usize| row == 0 || (forces[row] == 0.0 && self.bounds[row - 1].radius() > 0.0);
        (0..forces.len()).filter(|&row| idle(row)).for_each(|row| jacobian.row_mut(row).fill(0.0));
        let curvature = curvature.map_with_location(|row, column, entry| {
            if entry.is_finite() { entry * self.scales[row] * self.scales[column] } else { 0.0 }
        });
        let hessian = jacobian.transpose() * &jacobian * round.stiffness + curvature;
        let dampings = std::iter::successors(Some(round.pull), |damping| Some(damping * 10.0)).take(40);
        let mut factors =
            dampings.filter_map(|damping| (&hessian + DMatrix::identity(size, size) * damping).cholesky());
        let Some(factor) = factors.next() else { return 0.0 };

        let mut step = -factor.solve(&gradient);
        // Long leaps would land in some other well, or some other turn of an angle.
        let reach = 1.0 + 0.5 * (&*point - &self.centre).component_div(&self.scales).amax();
        step *= (reach / step.amax()).min(1.0);
        let length = self.best_length(point, &step, round);
        *point += step.component_mul(&self.scales) * length;
        step.amax() * length
    }

    /// The best of fifteen shares of a step, or zero.
    fn best_length(&mut self, point: &DVector<f64>, step: &DVector<f64>, round: &Round<'_>) -> f64 {
        let lengths: [f64; LANES] =
            std::array::from_fn(|lane| if lane < LANES - 1 { 0.4_f64.powi(lane as i32) } else { 0.0 });
        let scales = &self.scales;
        let at = |lane: usize, index: usize| point[index] + lengths[lane] * step[index] * scales[index];
        let input =
            |lane, index: usize| if index < point.len() { at(lane, index) } else { round.held[index - point.len()] };
        let values = self.terms.values_at(input).to_vec();
        let merit = |lane: usize| {
            let excesses = values[1..].iter().enumerate().map(|(row, value)| self.excess(round, row, value.lane(lane)));
            let offsets = (0..point.len()).map(|index| (at(lane, index) - round.anchor[index]) / scales[index]);
            values[0].lane(lane) / self.spreads[0]
                + 0.5 * round.stiffness * excesses.map(|excess| excess * excess).sum::<f64>()
                + 0.5 * round.pull * offsets.map(|offset| offset * offset).sum::<f64>()
        };
        let merits: [f64; LANES] = std::array::from_fn(merit);
        let least = merits.into_iter().fold(f64::INFINITY, f64::min);
        // Near the minimum, rounding hides the gain of a full step.
        let tolerated = least + 1e-14 * least.abs();
        merits.iter().position(|&merit| merit <= tolerated).map_or(0.0, |lane| lengths[lane])
    }
}

/// The range between the quartiles of the finite values; failing that, their size; failing that, one.
fn spread(values: &Lanes<f64>) -> f64 {
    let mut finite: Vec<f64> = values.0.into_iter().filter(|value| value.is_finite()).collect();
    finite.sort_by(f64::total_cmp);
    let at = |share: f64| finite.get((share * finite.len() as f64) as usize).copied().unwrap_or(0.0);
    [at(0.75) - at(0.25), at(0.99) - at(0.0), at(0.5).abs()].into_iter().find(|size| size.is_normal()).unwrap_or(1.0)
}
