//! The enlarged plant near rest, and its exact solution there.

use costate_critics::riccati::{LinearQuadratic, Regulator, RiccatiError, spectral_radius};
use costate_plants::Local;
use nalgebra::{DMatrix, DVector};

use super::enlarged::{Enlarged, Extras};
use super::modes;
use super::{Refusal, Source};

type Matrix = DMatrix<f64>;
/// Weights added to the squares of the errors, and of the commands.
type Pull = (DVector<f64>, f64);

/// Steps, in coordinates, of the differences that give the curvature at rest, test it, and stand in for it.
const NARROW: f64 = 1e-5;
const PROBE: f64 = 1e-3;
const WIDE: f64 = 0.3;

/// The linear-quadratic regulator at the rest point of the middle references, in coordinates.
///
/// Its matrices have a column for each coordinate, and then one for each reference's offset from the middle of its
/// range, in scales of that range. Only references that move have anything in theirs.
#[derive(Clone, Debug)]
pub struct Linearised {
    /// The commands asked for are this times the errors and offsets.
    pub law: Matrix,
    /// The costate is [`Linearised::rest_costate`] plus this times the errors and offsets.
    pub costate: Matrix,
    /// Not zero if the cost at rest is held up by the plant.
    pub rest_costate: DVector<f64>,
    /// Per control, what a slope `Qᵤ` of one leaves to be gained: a slope `g` leaves this times `g²`.
    pub leeway: Vec<f64>,
    /// From errors to next errors under the law.
    pub closed_loop: Matrix,
    /// Whether the optimal law has exactly this slope at rest: the cost is smooth there, and no limit binds.
    pub exact: bool,
    pub(super) extras: Extras,
    expansion: Expansion,
}

/// The expansion of the step to second order, in the coordinates that rest, the commands and the references.
#[derive(Clone, Debug)]
struct Expansion {
    resting: Vec<usize>,
    model: LinearQuadratic,
    rest_costate: DVector<f64>,
    /// How moving references bear on the next errors, on themselves and on the slopes of the cost.
    drive: Option<[Matrix; 3]>,
    exact: bool,
}

impl Linearised {
    pub(super) fn new(plant: &Enlarged, step: &mut Local) -> Result<Self, Refusal> {
        let mut expansion = Expansion::new(plant, step)?;
        let (regulator, pull) = expansion.solve(plant)?;
        let mut on_errors = vec![0.0; plant.layout().errors];
        expansion.resting.iter().zip(&pull.0).for_each(|(&index, &weight)| on_errors[index] = weight);
        let mut linearised = Self::assemble(plant, expansion, &regulator);
        // A discounted optimum would drift from the steady state of least cost; this slope holds it there.
        let tilt = (&linearised.rest_costate * (1.0 - plant.problem.discount)).data.into();
        linearised.extras = Extras { on_errors, on_commands: pull.1, tilt };
        Ok(linearised)
    }

    /// See [`Design::retuned`](super::Design::retuned).
    pub(super) fn retuned(&self, plant: &Enlarged, on_errors: f64, price: f64) -> Option<Self> {
        let mut expansion = Expansion { exact: false, ..self.expansion.clone() };
        let Expansion { model, resting, .. } = &mut expansion;
        *model = pulled(model, &(DVector::repeat(resting.len(), on_errors), price));
        for (last, &coordinate) in resting.iter().enumerate() {
            if let Source::Command { control, age: 1 } = plant.frame.coordinates[coordinate].source
                && let Some(rate) = plant.problem.controls[control].rate
            {
                let weight = price * (plant.frame.reach[control] / (rate * plant.problem.dt)).powi(2);
                model.q[(last, last)] += weight;
                model.r[(control, control)] += weight;
                model.n[(last, control)] -= weight;
            }
        }
        let regulator = model.discounted(plant.problem.discount).solve().ok()?;
        Some(Self::assemble(plant, expansion, &regulator))
    }

    fn assemble(plant: &Enlarged, expansion: Expansion, regulator: &Regulator) -> Self {
        let (layout, discount) = (plant.layout(), plant.problem.discount);
        let Expansion { resting, model, rest_costate, drive, exact } = &expansion;
        let closed = &model.a - &model.b * &regulator.gain;

        let columns = layout.errors + layout.references;
        let (mut law, mut costate) = (Matrix::zeros(layout.controls, columns), Matrix::zeros(layout.errors, columns));
        let (mut closed_loop, mut at_rest) =
            (Matrix::zeros(layout.errors, layout.errors), DVector::zeros(layout.errors));
        let preview = drive.clone().and_then(|drive| preview(model, regulator, &closed, discount, drive));
        for (from, &to) in resting.iter().enumerate() {
            law.set_column(to, &-regulator.gain.column(from));
            at_rest[to] = rest_costate[from];
            for (other, &column) in resting.iter().enumerate() {
                costate[(to, column)] = 2.0 * regulator.value[(from, other)];
                closed_loop[(to, column)] = closed[(from, other)];
            }
            if let Some((_, cross)) = &preview {
                costate.view_mut((to, layout.errors), (1, layout.references)).copy_from(&(cross.row(from) * 2.0));
            }
        }
        if let Some((feedforward, _)) = preview {
            law.columns_mut(layout.errors, layout.references).copy_from(&-feedforward);
        }
        let bowl = &model.r + model.b.transpose() * &regulator.value * &model.b * discount;
        let leeway = bowl
            .try_inverse()
            .map_or(vec![f64::INFINITY; layout.controls], |inverse| (inverse.diagonal() / 4.0).data.into());
        let (rest_costate, exact) = (at_rest / discount, *exact);
        Self { law, costate, rest_costate, leeway, closed_loop, exact, extras: Extras::default(), expansion }
    }
}

impl Expansion {
    fn new(plant: &Enlarged, step: &mut Local) -> Result<Self, Refusal> {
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

        let mut weights = vec![0.0; layout.breach() + 1];
        weights[layout.cost()] = 1.0;
        resting.iter().zip(&rest_costate).for_each(|(&index, &costate)| weights[index] = costate);
        let mut curvature = |width: f64| {
            let steps: Vec<_> = inputs.iter().map(|&(input, unit)| (input, unit * width)).collect();
            step.hessian(&point, &weights, &steps)
                .map_with_location(|i, j, entry| 0.5 * entry * inputs[i].1 * inputs[j].1)
        };
        let (mut halved, probed) = (curvature(NARROW), curvature(PROBE));
        let agrees = |at: usize| (halved[(at, at)] - probed[(at, at)]).abs() <= 0.2 * probed[(at, at)].abs() + 1e-9;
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
    fn solve(&mut self, plant: &Enlarged) -> Result<(Regulator, Pull), Refusal> {
        let (discount, horizon) = (plant.problem.discount, plant.problem.horizon as f64);
        let attempt = |model: &LinearQuadratic| {
            let regulator = model.discounted(discount).solve()?;
            Ok::<_, RiccatiError>((spectral_radius(&(&model.a - &model.b * &regulator.gain)), regulator))
        };
        let first = attempt(&self.model);
        if let Ok((growth, regulator)) = &first
            && growth.powf(horizon) < 0.9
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

        if self.exact && attempt(&pulled(&self.model, &(DVector::repeat(self.resting.len(), 1e-3), 1e-3))).is_err() {
            return Err(modes::no_minimum(plant, &self.resting, &self.model));
        }

        // The cost leaves some motion unpriced. The least pull that ends it in time breaks the tie: on the commands
        // alone if that will do, else on the states that the cost ignores, else on all.
        let mut best: Option<(f64, Regulator, Pull, LinearQuadratic)> = None;
        let curvatures = self.model.q.diagonal();
        let ignored = curvatures.map(|curvature| f64::from(curvature.abs() <= 1e-9 * curvatures.amax()));
        let ladder = |shares: DVector<f64>, top: i32| {
            (-8..=top).map(|power| 10_f64.powi(power)).map(move |size| (&shares * size, size.min(1e-4)))
        };
        let (none, all) = (&ignored * 0.0, ignored.map(|_| 1.0));
        for pull in ladder(none, -4).chain(ladder(ignored, 3)).chain(ladder(all, 0)) {
            let model = pulled(&self.model, &pull);
            match attempt(&model) {
                Ok((growth, regulator)) if best.as_ref().is_none_or(|best| 1.0 - growth > 1.3 * (1.0 - best.0)) => {
                    best = Some((growth, regulator, pull, model));
                }

                _ => {}
            }
            if best.as_ref().is_some_and(|best| best.0.powf(1.5 * horizon) < 1e-3) {
                break;
            }
        }
        match best {
            Some((growth, ..)) if growth >= 1.0 && discount < 1.0 => {
                Err(Refusal::UnstableDiscount { discount, growth })
            }
            Some((_, regulator, pull, model)) => {
                self.model = model;
                Ok((regulator, pull))
            }
            None => Err(modes::no_minimum(plant, &self.resting, &self.model)),
        }
    }
}

fn pulled(model: &LinearQuadratic, (on_errors, on_commands): &Pull) -> LinearQuadratic {
    let (q, r) = (
        &model.q + Matrix::from_diagonal(on_errors),
        &model.r + Matrix::identity(model.r.nrows(), model.r.nrows()) * *on_commands,
    );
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

/// For references with `w′ = S w`: the `F` of the law `−K x − F w`, and the `Y` of the value's term `2 xᵀ Y w`.
fn preview(
    model: &LinearQuadratic,
    regulator: &Regulator,
    closed: &Matrix,
    discount: f64,
    [push, own, cross]: [Matrix; 3],
) -> Option<(Matrix, Matrix)> {
    let ((n, m), value) = (model.b.shape(), &regulator.value * discount);
    let (by_error, by_command, back) = (cross.rows(0, n), cross.rows(n, m), closed.transpose());
    // Y = γ Aᵀ Y S + first, summed by doubling.
    let mut sum = &back * &value * &push + by_error - regulator.gain.transpose() * by_command;
    let (mut left, mut right) = (back * discount, own.clone());
    for _ in 0..48 {
        if left.norm() * right.norm() < 1e-12 {
            let wanted = model.b.transpose() * (&value * push + &sum * own * discount) + by_command;
            return Some(((&model.r + model.b.transpose() * value * &model.b).cholesky()?.solve(&wanted), sum));
        }
        (sum, left, right) = (&sum + &left * &sum * &right, &left * &left, &right * &right);
    }
    None
}
