//! Noise whose covariance depends on the state and the control.

use costate_autodiff::{Network, Number, Tape};
use nalgebra::DMatrix;

use super::{LearnError, LearnedModel, Scaling, Training, Transitions};

/// Normal noise `L(x, u) ξ`, with `L` lower triangular and positive on its diagonal.
///
/// `L` is the factor of the constant covariance times a learnt triangle that starts as the identity.
#[derive(Clone, Debug, PartialEq)]
pub struct VaryingNoise {
    inputs: Scaling,
    constant: DMatrix<f64>,
    /// The learnt triangle by rows, with logarithms on its diagonal.
    network: Network<f64>,
}

impl VaryingNoise {
    /// Minimises the mean of `½ ln det Σ + ½ rᵀ Σ⁻¹ r` over the residuals `r` that the model leaves on the steps.
    pub fn fit(model: &LearnedModel, steps: &Transitions, training: &Training) -> Result<Self, LearnError> {
        steps.check()?;
        let constant = model.noise(steps).cholesky().ok_or(LearnError::NoNoise)?.unpack();
        let whitened = constant.solve_lower_triangular(&model.residuals(steps)).ok_or(LearnError::NoNoise)?;
        let (states, inputs) = (model.states(), model.inputs.clone());
        let entries = place(states, 0);
        let surprisal = Tape::trace(entries + states, |graph, both| {
            let (triangle, residual) = both.split_at(entries);
            let mut standard = Vec::new();
            for row in 0..states {
                let explained = graph.sum((0..row).map(|column| triangle[place(row, column)] * standard[column]));
                standard.push((residual[row] - explained) * (-triangle[place(row, row)]).exp());
            }
            vec![graph.sum((0..states).map(|row| triangle[place(row, row)] + standard[row].square() * 0.5))]
        });
        let mut network = training.network(inputs.centres.len(), entries);
        training.descend(&mut network, [&inputs.scale_rows(steps.inputs()), &whitened], &surprisal);
        Ok(Self { inputs, constant, network })
    }

    /// `L` by full rows, in any kind of number. The covariance is `L Lᵀ`.
    pub fn factor<N: Number>(&self, state: &[N], control: &[N]) -> Vec<Vec<N>> {
        let scaled: Vec<N> = self.inputs.scale(state.iter().chain(control).copied()).collect();
        let (mut triangle, states) = (self.network.evaluate(&scaled), 0..state.len());
        states.clone().for_each(|row| triangle[place(row, row)] = triangle[place(row, row)].exp());
        let entry = |row: usize, column: usize| {
            let terms = (column..=row).map(|inner| triangle[place(inner, column)] * self.constant[(row, inner)]);
            terms.fold(state[0].constant(0.0), |sum, term| sum + term)
        };
        states.clone().map(|row| states.clone().map(|column| entry(row, column)).collect()).collect()
    }
}

/// Where a lower triangle, stored by rows, keeps an entry.
fn place(row: usize, column: usize) -> usize {
    row * (row + 1) / 2 + column
}
