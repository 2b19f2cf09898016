//! The exact solution of the enlarged plant near rest.

use costate_critics::riccati::{LinearQuadratic, Regulator};
use costate_plants::Local;
use nalgebra::{DMatrix, DVector};

use super::enlarged::{Enlarged, Extras};
use super::expansion::{Expansion, pulled};
use super::{Detuning, Refusal, Source};

type Matrix = DMatrix<f64>;

/// Each doubles the steps that a preview looks ahead.
const DOUBLINGS: usize = 48;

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

impl Linearised {
    pub(super) fn new(plant: &Enlarged, step: &mut Local) -> Result<Self, Refusal> {
        let mut expansion = Expansion::new(plant, step)?;
        let (regulator, pull) = expansion.solve(plant)?;
        let mut on_errors = vec![0.0; plant.layout().errors];
        expansion.resting.iter().zip(&pull.0).for_each(|(&index, &weight)| on_errors[index] = weight);
        let mut linearised = Self::assemble(plant, expansion, &regulator);
        // A discounted optimum would drift from the steady state of least cost; this slope holds it there.
        let tilt = (&linearised.rest_costate * (1.0 - plant.problem.discount)).data.into();
        linearised.extras = Extras { on_errors, on_commands: pull.1, tilt, ..Extras::default() };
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

    /// The exact solution once the cost itself has the weights of a detuning added.
    pub(super) fn penalised(&self, plant: &Enlarged, detuning: Detuning) -> Option<Self> {
        let Detuning { on_errors, on_commands, on_effects, .. } = detuning;
        let (mut expansion, mut extras) = (self.expansion.clone(), self.extras.clone());
        let (resting, b) = (&expansion.resting, &expansion.model.b);
        extras.on_effects =
            b.transpose() * self.costate.select_rows(resting).select_columns(resting) * b * (0.5 * on_effects);
        expansion.model = pulled(&expansion.model, &(DVector::repeat(resting.len(), on_errors), on_commands));
        expansion.model.r += &extras.on_effects;
        expansion.resting.iter().for_each(|&index| extras.on_errors[index] += on_errors);
        extras.on_commands += on_commands;
        let regulator = expansion.model.discounted(plant.problem.discount).solve().ok()?;
        Some(Self { extras, ..Self::assemble(plant, expansion, &regulator) })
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
        let q_uu = &model.r + model.b.transpose() * &regulator.value * &model.b * discount;
        let leeway = q_uu
            .try_inverse()
            .map_or(vec![f64::INFINITY; layout.controls], |inverse| (inverse.diagonal() / 4.0).data.into());
        let (rest_costate, exact) = (at_rest / discount, *exact);
        Self { law, costate, rest_costate, leeway, closed_loop, exact, extras: Extras::default(), expansion }
    }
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
    for _ in 0..DOUBLINGS {
        if left.norm() * right.norm() < 1e-12 {
            let wanted = model.b.transpose() * (&value * push + &sum * own * discount) + by_command;
            return Some(((&model.r + model.b.transpose() * value * &model.b).cholesky()?.solve(&wanted), sum));
        }
        (sum, left, right) = (&sum + &left * &sum * &right, &left * &left, &right * &right);
    }
    None
}
