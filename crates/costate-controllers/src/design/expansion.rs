//! The enlarged plant near rest as a linear-quadratic problem, and the least change that gives that a stable optimum.

use costate_critics::riccati::{LinearQuadratic, Regulator, RiccatiError, spectral_radius};
use costate_plants::Local;
use nalgebra::{DMatrix, DVector};

use super::enlarged::Enlarged;
use super::{Refusal, modes};

type Matrix = DMatrix<f64>;
/// Weights added to the squares of the errors, and of the commands.
pub(super) type Pull = (DVector<f64>, f64);

/// Steps, in coordinates, of the differences that give the curvature at rest, test it, and stand in for it.
const NARROW: f64 = 1e-5;
const PROBE: f64 = 1e-3;
const WIDE: f64 = 0.3;
/// The cost is smooth if the first two curvatures agree within this share.
const AGREEMENT: f64 = 0.2;
/// The optimum is taken as it is if its slowest mode keeps less than this share over a horizon.
const DIES_AWAY: f64 = 0.9;
/// A stronger pull must make the slowest mode die this many times faster.
const WORTH_PULLING: f64 = 1.3;
/// A pull is strong enough once that mode keeps less than this share over one and a half horizons.
const ENDED: f64 = 1e-3;

/// The expansion of the step to second order, in the coordinates that rest, the commands and the references.
#[derive(Clone, Debug)]
pub(super) struct Expansion {
    pub resting: Vec<usize>,
    pub model: LinearQuadratic,
    pub rest_costate: DVector<f64>,
    /// How moving references bear on the next errors, on themselves and on the slopes of the cost.
    pub drive: Option<[Matrix; 3]>,
    pub exact: bool,
}

impl Expansion {
    pub fn new(plant: &Enlarged, step: &mut Local) -> Result<Self, Refusal> {
        let (layout, problem) = (plant.layout(), &plant.problem);
        let resting: Vec<usize> = (0..layout.errors).filter(|&index| !plant.frame.coordinates[index].free).collect();
        let (n, m) = (resting.len(), layout.controls);
        let mut point = vec![0.0; layout.noise().end];
        let middles = problem.middle_references().into_iter();
        let nominal = problem.parameters.iter().filter(|parameter| parameter.range.is_some()).map(|it| it.value);
        point[layout.context()].iter_mut().zip(middles.chain(nominal)).for_each(|(entry, value)| *entry = value);

        let mut inputs: Vec<(usize, f64)> = resting.iter().copied().chain(layout.nudge()).map(|at| (at, 1.0)).collect();
        if problem.has_moving_references() {
            inputs.extend(layout.context().zip(problem.references.iter().map(|reference| reference.range.scale())));
        }
        let jacobian = step.jacobian(&point);
        let slopes =
            Matrix::from_fn(jacobian.nrows(), inputs.len(), |row, at| jacobian[(row, inputs[at].0)] * inputs[at].1);
        if let Some(column) = (0..n + m).find(|&at| !slopes.view((0, at), (layout.cost() + 1, 1)).norm().is_finite()) {
            return Err(modes::not_smooth(plant, &resting, column));
        }
        let motion = slopes.select_rows(&resting);
        let (a, b) = (motion.columns(0, n).into_owned(), motion.columns(n, m).into_owned());
        let cost_slope = slopes.view((layout.cost(), 0), (1, n + m)).transpose().column(0).into_owned();
        let (rest_costate, unbalanced) = balance(motion.columns(0, n + m).into_owned(), &cost_slope);

        let mut weights = vec![0.0; layout.outputs()];
        weights[layout.cost()] = 1.0;
        resting.iter().zip(&rest_costate).for_each(|(&index, &costate)| weights[index] = costate);
        let mut curvature = |width: f64| {
            let steps: Vec<_> = inputs.iter().map(|&(input, unit)| (input, unit * width)).collect();
            step.hessian(&point, &weights, &steps)
                .map_with_location(|i, j, entry| 0.5 * entry * inputs[i].1 * inputs[j].1)
        };
        let (mut halved, probed) = (curvature(NARROW), curvature(PROBE));
        let agrees =
            |at: usize| (halved[(at, at)] - probed[(at, at)]).abs() <= AGREEMENT * probed[(at, at)].abs() + 1e-9;
        let smooth = (0..n + m).all(agrees) && halved.norm().is_finite();
        if !smooth {
            halved = curvature(WIDE).map(|entry| if entry.is_finite() { entry } else { 0.0 });
        }
        // Where a limit holds the cost up, its slope prices a move as curvature would.
        unbalanced.iter().enumerate().for_each(|(at, slope)| halved[(at, at)] += slope.abs());

        let part = |row, column, shape| halved.view((row, column), shape).into_owned();
        let model = LinearQuadratic { a, b, q: part(0, 0, (n, n)), r: part(n, n, (m, m)), n: part(0, n, (n, m)) };
        let k = inputs.len() - n - m;
        let drive = (k > 0).then(|| {
            let own = Matrix::from_fn(k, k, |i, j| {
                slopes[(layout.next_references().start + i, n + m + j)] / inputs[n + m + i].1
            });
            [motion.columns(n + m, k).into_owned(), own, part(0, n + m, (n + m, k))]
        });
        Ok(Self { resting, model, rest_costate, drive, exact: smooth && unbalanced.amax() == 0.0 })
    }

    /// The regulator, and the pull that it took to make every mode die away.
    pub fn solve(&mut self, plant: &Enlarged) -> Result<(Regulator, Pull), Refusal> {
        let (discount, horizon) = (plant.problem.discount, plant.problem.horizon as f64);
        let first = attempt(&self.model, discount);
        if let Ok((growth, regulator)) = &first
            && growth.powf(horizon) < DIES_AWAY
        {
            return Ok((regulator.clone(), (DVector::zeros(self.resting.len()), 0.0)));
        }
        modes::refuse_unstabilisable(plant, &self.resting, &self.model)?;
        if let Ok((growth, _)) = first
            && discount < 1.0
            && growth > 1.0 + 1e-9
        {
            return Err(Refusal::UnstableDiscount { discount, growth });
        }

        let slightly_pulled = || pulled(&self.model, &(DVector::repeat(self.resting.len(), 1e-3), 1e-3));
        if self.exact && attempt(&slightly_pulled(), discount).is_err() {
            return Err(modes::no_minimum(plant, &self.resting, &self.model));
        }

        match self.least_pull(discount, horizon) {
            Some(Pulled { growth, .. }) if growth >= 1.0 && discount < 1.0 => {
                Err(Refusal::UnstableDiscount { discount, growth })
            }
            Some(Pulled { regulator, pull, model, .. }) => {
                self.model = model;
                Ok((regulator, pull))
            }
            None => Err(modes::no_minimum(plant, &self.resting, &self.model)),
        }
    }

    /// Where the cost leaves some motion unpriced, the least pull that ends it in time breaks the tie: on the commands
    /// alone if that will do, else on the states that the cost ignores, else on all.
    fn least_pull(&self, discount: f64, horizon: f64) -> Option<Pulled> {
        let mut best: Option<Pulled> = None;
        let curvatures = self.model.q.diagonal();
        let ignored = curvatures.map(|curvature| f64::from(curvature.abs() <= 1e-9 * curvatures.amax()));
        let ladder = |shares: DVector<f64>, top: i32| {
            (-8..=top).map(|power| 10_f64.powi(power)).map(move |size| (&shares * size, size.min(1e-4)))
        };
        let (none, all) = (&ignored * 0.0, ignored.map(|_| 1.0));
        for pull in ladder(none, -4).chain(ladder(ignored, 3)).chain(ladder(all, 0)) {
            let model = pulled(&self.model, &pull);
            if let Ok((growth, regulator)) = attempt(&model, discount)
                && best.as_ref().is_none_or(|best| 1.0 - growth > WORTH_PULLING * (1.0 - best.growth))
            {
                best = Some(Pulled { growth, regulator, pull, model });
            }
            if best.as_ref().is_some_and(|best| best.growth.powf(1.5 * horizon) < ENDED) {
                break;
            }
        }
        best
    }
}

/// A model with a pull added, solved.
struct Pulled {
    growth: f64,
    regulator: Regulator,
    pull: Pull,
    model: LinearQuadratic,
}

/// The growth per step of the slowest mode under the regulator, and that regulator.
fn attempt(model: &LinearQuadratic, discount: f64) -> Result<(f64, Regulator), RiccatiError> {
    let regulator = model.discounted(discount).solve()?;
    Ok((spectral_radius(&(&model.a - &model.b * &regulator.gain)), regulator))
}

pub(super) fn pulled(model: &LinearQuadratic, (on_errors, on_commands): &Pull) -> LinearQuadratic {
    let q = &model.q + Matrix::from_diagonal(on_errors);
    let r = &model.r + Matrix::identity(model.r.nrows(), model.r.nrows()) * *on_commands;
    LinearQuadratic { q, r, ..model.clone() }
}

/// The costate that best balances the cost's slope at rest, and the slope that it leaves.
fn balance(mut motion: Matrix, cost_slope: &DVector<f64>) -> (DVector<f64>, DVector<f64>) {
    let n = motion.nrows();
    if cost_slope.amax() < 1e-7 {
        return (DVector::zeros(n), DVector::zeros(cost_slope.len()));
    }
    (0..n).for_each(|index| motion[(index, index)] -= 1.0);
    let mut normal = &motion * motion.transpose();
    (0..n).for_each(|index| normal[(index, index)] = normal[(index, index)] * (1.0 + 1e-13) + 1e-30);
    let costate = normal.cholesky().map_or(DVector::zeros(n), |factor| -factor.solve(&(&motion * cost_slope)));
    let left = motion.tr_mul(&costate) + cost_slope;
    (costate, left.map(|slope| if slope.abs() > 1e-4 * cost_slope.amax() + 1e-6 { slope } else { 0.0 }))
}
