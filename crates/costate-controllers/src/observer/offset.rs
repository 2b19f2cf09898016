//! Control without offset.
//!
//! The law runs on shifted variables, `u = π(x − δx) + δu`, and the plant is modelled as `x′ = δx + f(x − δx, u − δu)`.
//! Once that model predicts without error, the shifted variables obey the nominal closed loop, so `x` rests at its
//! set-point plus `δx`. The shifts are confined to those that leave the set-points alone. The model is fed the
//! commands that really acted, so a limit winds nothing up.

use costate_autodiff::{Number, Var};
use costate_plants::{Local, State, StateKind};

use super::model::{AugmentedModel, Matrix, Slopes, nominal};
use super::{Memory, select};
use crate::Cell;

/// No shift may pass this many scales of its state, or reaches of its control.
const LARGEST_SHIFT: f64 = 4.0;

/// How constant loads shift the states and controls.
#[derive(Clone, Debug)]
pub(super) struct Loads {
    /// From loads to the shifts of the states and then the controls, in their units.
    pub shift: Matrix,
}

/// What the estimated loads mean to a law.
#[derive(Clone, Debug)]
pub struct LoadEffect<'g> {
    /// How far they move the rest of each state and then each control, in the user's units.
    pub shift: Vec<Var<'g>>,
    /// The next states under them, if the controls stay as they are.
    pub next: Vec<Var<'g>>,
}

/// The share of a load that is learnt in each step: all but a thousandth within a horizon.
pub(super) fn learning_rate(model: &AugmentedModel<'_>) -> f64 {
    (7.0 / model.problem().horizon as f64).min(0.2) * model.design.detuning().load_pace
}

impl Loads {
    /// No loads.
    pub fn none(model: &AugmentedModel<'_>) -> Self {
        Self { shift: Matrix::zeros(model.units().len(), 0) }
    }

    /// One load per state, which adds a scale to it at each step. Of the shifts that balance a load, each is that
    /// whose states cost least. Loads on free states shift nothing.
    pub fn on_states(model: &AugmentedModel<'_>, slopes: &Slopes) -> Self {
        let (problem, units, states) = (model.problem(), model.units(), slopes.a.nrows());
        let resting: Vec<usize> = (0..states).filter(|&state| !problem.states[state].free).collect();
        let shifted: Vec<usize> = resting.iter().copied().chain(states..units.len()).collect();
        let balance = Self::balance(slopes).select_rows(&resting).select_columns(&shifted);

        let steps: Vec<_> = resting.iter().map(|&state| (state, 1e-2 * units[state])).collect();
        let curvature =
            Local::new(&nominal(problem, &problem.cost(), 1), states).hessian(&slopes.point, &[1.0], &steps);
        let weights = Matrix::from_fn(shifted.len(), shifted.len(), |row, column| match curvature.get((row, column)) {
            Some(entry) if entry.is_finite() => entry * units[resting[row]] * units[resting[column]],
            _ => 0.0,
        });
        let least = pseudo_inverse(&balance, 1e-10 * balance.amax());
        let steady = Matrix::identity(shifted.len(), shifted.len()) - &least * &balance;
        let best = pseudo_inverse(&(&steady * &weights * &steady), 1e-9 * weights.amax());
        let chosen = &least - best * &steady * &weights * &least;

        let mut shift = Matrix::zeros(units.len(), states);
        for (column, &load) in resting.iter().enumerate() {
            let noise = 1e-9 * chosen.column(column).amax();
            for (row, &variable) in shifted.iter().enumerate().filter(|(row, _)| chosen[(*row, column)].abs() > noise) {
                shift[(variable, load)] = chosen[(row, column)];
            }
        }
        // A reading on its way is shifted as what it reads is.
        for state in (0..states).filter(|&it| problem.states[it].free && problem.states[it].kind == StateKind::Delayed)
        {
            let follows = slopes.a.row(state) * shift.rows(0, states)
                + slopes.b.row(state) * shift.rows(states, slopes.b.ncols());
            shift.set_row(state, &follows);
        }
        Self { shift }
    }

    /// From shifts to what they add to the next states.
    pub fn balance(slopes: &Slopes) -> Matrix {
        let (states, controls) = slopes.b.shape();
        let mut balance = Matrix::identity(states, states + controls);
        balance.columns_mut(0, states).copy_from(&(Matrix::identity(states, states) - &slopes.a));
        balance.columns_mut(states, controls).copy_from(&-&slopes.b);
        balance
    }

    /// The shifts of the states and of the controls, in the user's units.
    pub fn shifts<'g>(
        &self,
        model: &AugmentedModel<'_>,
        kind: Var<'g>,
        loads: &[Var<'g>],
    ) -> (Vec<Var<'g>>, Vec<Var<'g>>) {
        let scaled = product(&self.shift, kind, loads);
        let mut states: Vec<_> = scaled.into_iter().zip(model.units()).map(|(shift, unit)| shift * unit).collect();
        let controls = states.split_off(model.problem().states.len());
        (states, controls)
    }

    /// The loads, scaled down together if they shift anything too far.
    pub fn bounded<'g>(&self, kind: Var<'g>, loads: &[Var<'g>]) -> Vec<Var<'g>> {
        let shifts = product(&self.shift, kind, loads);
        let largest = shifts.into_iter().fold(kind.constant(LARGEST_SHIFT), |largest, shift| largest.max(shift.abs()));
        loads.iter().map(|&load| load * (kind.constant(LARGEST_SHIFT) / largest)).collect()
    }

    /// What the loads add to the nominal model's next states.
    pub fn drift<'g>(&self, model: &AugmentedModel<'_>, loads: &[Var<'g>], at: [&[Var<'g>]; 3]) -> Vec<Var<'g>> {
        let (graph, zero) = (at[0][0].graph(), at[0][0].constant(0.0));
        if loads.is_empty() {
            return vec![zero; at[0].len()];
        }
        let drift = minus(&self.predict(model, loads, at), &graph.call(&model.step, &at));
        drift.into_iter().map(|drift| drift.finite_or(zero)).collect()
    }

    /// The effect of the loads at some states, controls and references.
    pub fn effect<'g>(&self, model: &AugmentedModel<'_>, loads: &[Var<'g>], at: [&[Var<'g>]; 3]) -> LoadEffect<'g> {
        let (by_state, by_control) = self.shifts(model, at[0][0], loads);
        LoadEffect { shift: [by_state, by_control].concat(), next: self.predict(model, loads, at) }
    }

    /// The next states of the shifted model.
    pub fn predict<'g>(&self, model: &AugmentedModel<'_>, loads: &[Var<'g>], at: [&[Var<'g>]; 3]) -> Vec<Var<'g>> {
        let [state, control, reference] = at;
        let (by_state, by_control) = self.shifts(model, state[0], loads);
        let next =
            state[0].graph().call(&model.step, &[&minus(state, &by_state), &minus(control, &by_control), reference]);
        next.into_iter().zip(by_state).map(|(next, shift)| next + shift).collect()
    }
}

/// The loads of a plant whose states are all measured: the sum of the model's errors of prediction.
pub(super) struct Integrator<'g> {
    pub loads: Vec<Var<'g>>,
    /// The cells that hold the loads, and the predicted states.
    pub cells: Vec<Var<'g>>,
    pub predicted: Vec<Var<'g>>,
    valid: Var<'g>,
}

impl<'g> Integrator<'g> {
    pub fn correct(memory: &mut Memory<'g>, model: &AugmentedModel<'_>, map: &Loads, state: &[Var<'g>]) -> Self {
        let valid = memory.recall(Cell::new("prediction made"));
        let predicted = memory.recall_many(&Cell::new("predicted state"), state.len());
        let before = memory.recall_many(&Cell::new("load"), state.len());
        let (zero, one) = (valid.constant(0.0), valid.constant(1.0));
        let summed = |(index, kind): (usize, &State)| {
            let error = kind.wrapped(state[index] - predicted[index]) / model.design.scales()[index];
            let share = select(valid, error.finite_or(zero).clamp(-one, one), zero) * learning_rate(model);
            if kind.free { zero } else { before[index] + share }
        };
        let loads = map.bounded(zero, &model.problem().states.iter().enumerate().map(summed).collect::<Vec<_>>());
        memory.store_many(&before, loads.iter().copied());
        Self { loads, cells: before, predicted, valid }
    }

    pub fn expect(self, memory: &mut Memory<'g>, next: &[Var<'g>]) {
        let valid = memory.store_if_finite(&self.predicted, next);
        memory.store(self.valid, valid);
    }
}

/// A constant matrix times a vector, which may be empty.
pub(super) fn product<'g>(matrix: &Matrix, kind: Var<'g>, vector: &[Var<'g>]) -> Vec<Var<'g>> {
    let row = |row| kind.graph().sum(vector.iter().enumerate().map(|(column, &entry)| entry * matrix[(row, column)]));
    (0..matrix.nrows()).map(row).collect()
}

/// The values less their shifts.
pub(super) fn minus<'g>(values: &[Var<'g>], shifts: &[Var<'g>]) -> Vec<Var<'g>> {
    values.iter().zip(shifts).map(|(&value, &shift)| value - shift).collect()
}

/// Singular values up to `negligible` count as zero.
fn pseudo_inverse(matrix: &Matrix, negligible: f64) -> Matrix {
    let inverse = matrix.clone().try_svd(true, true, f64::EPSILON, 100_000).map(|svd| svd.pseudo_inverse(negligible));
    inverse.and_then(Result::ok).unwrap_or_else(|| Matrix::zeros(matrix.ncols(), matrix.nrows()))
}
