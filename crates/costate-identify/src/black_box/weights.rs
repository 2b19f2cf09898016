//! A model's weights as matrices in the plant's own units, where its shape and coordinates are easy to change.

use costate_autodiff::random::{self, Stream};
use costate_plants::learned::{LearnedModel, Scaling, Training};
use nalgebra::{DMatrix, DVector};

/// `x′ = x + direct z + mix squash(sense z)`, where `z` is the state, the input and a one.
#[derive(Clone, Debug)]
pub(super) struct Weights {
    pub direct: DMatrix<f64>,
    pub sense: DMatrix<f64>,
    pub mix: DMatrix<f64>,
}

/// The matrix that takes scaled values and a one to plain values and a one.
fn unscaling(Scaling { centres, spreads }: &Scaling) -> DMatrix<f64> {
    let mut matrix = DMatrix::from_diagonal(&DVector::from_column_slice(spreads).push(1.0));
    matrix.set_column(centres.len(), &DVector::from_column_slice(centres).push(1.0));
    matrix
}

fn scaling(Scaling { centres, spreads }: &Scaling) -> DMatrix<f64> {
    let centres = centres.iter().zip(spreads).map(|(centre, spread)| -centre / spread).collect();
    unscaling(&Scaling { centres, spreads: spreads.iter().map(|spread| spread.recip()).collect() })
}

impl Weights {
    /// A model without a network.
    pub fn linear(direct: DMatrix<f64>) -> Self {
        Self { sense: DMatrix::zeros(0, direct.ncols()), mix: DMatrix::zeros(direct.nrows(), 0), direct }
    }

    /// The weights of a model with at most one hidden layer.
    pub fn of(model: &LearnedModel) -> Self {
        let (states, read, units) = (model.states(), model.inputs.centres.len(), model.hidden().iter().sum::<usize>());
        let (sense, last) = model.network.weights.split_at(units * (read + 1));
        let mut last = DMatrix::from_row_slice(states, read + units + 1, last);
        last.row_iter_mut().zip(&model.changes.spreads).for_each(|(mut row, &spread)| row *= spread);
        last.column_mut(read + units).axpy(1.0, &DVector::from_column_slice(&model.changes.centres), 1.0);
        let (mix, scaling) = (last.columns(read, units).into_owned(), scaling(&model.inputs));
        let sense = DMatrix::from_row_slice(units, read + 1, sense) * &scaling;
        Self { direct: last.remove_columns(read, units) * scaling, sense, mix }
    }

    /// The same map as a model with these scales.
    pub fn model(&self, inputs: Scaling, change_sizes: Vec<f64>) -> LearnedModel {
        let (read, units, unscaling) = (inputs.centres.len(), self.sense.nrows(), unscaling(&inputs));
        let mut last = (&self.direct * &unscaling).insert_columns(read, units, 0.0);
        last.columns_mut(read, units).copy_from(&self.mix);
        last.row_iter_mut().zip(&change_sizes).for_each(|(mut row, &size)| row /= size);
        let changes = Scaling { centres: vec![0.0; change_sizes.len()], spreads: change_sizes };
        let shape = Training { hidden: if units > 0 { vec![units] } else { Vec::new() }, ..Training::default() };
        let mut model = LearnedModel::untrained(inputs, changes, &shape);
        model.network.weights =
            [(&self.sense * unscaling).transpose().as_slice(), last.transpose().as_slice()].concat();
        model
    }

    /// The same plant in coordinates whose old state is `basis` times the new state and a one.
    pub fn in_basis(&self, basis: &DMatrix<f64>) -> Option<Self> {
        let (states, last) = (self.direct.nrows(), self.direct.ncols() - 1);
        let inverse = basis.columns(0, states).into_owned().try_inverse()?;
        let mut old = DMatrix::identity(last + 1, last + 1);
        old.view_mut((0, 0), (states, states)).copy_from(&basis.columns(0, states));
        old.view_mut((0, last), (states, 1)).copy_from(&basis.column(states));
        Some(Self { direct: &inverse * &self.direct * &old, sense: &self.sense * old, mix: inverse * &self.mix })
    }

    /// The same plant as if these states were always at their centres.
    pub fn blind_to(mut self, states: &[usize], inputs: &Scaling) -> Self {
        for matrix in [&mut self.direct, &mut self.sense] {
            for &state in states {
                let (last, share) = (matrix.ncols() - 1, matrix.column(state) * inputs.centres[state]);
                matrix.column_mut(last).axpy(1.0, &share, 1.0);
                matrix.column_mut(state).fill(0.0);
            }
        }
        self
    }

    /// The same plant with a constant added to each input.
    pub fn under(mut self, loads: &[f64]) -> Self {
        for matrix in [&mut self.direct, &mut self.sense] {
            let last = matrix.ncols() - 1;
            let share = matrix.columns(last - loads.len(), loads.len()) * DVector::from_column_slice(loads);
            matrix.column_mut(last).axpy(1.0, &share, 1.0);
        }
        self
    }

    /// With more units, spread at random over the data and so far without effect.
    pub fn with_units(&self, added: usize, inputs: &Scaling, rng: &mut Stream) -> Self {
        let (units, read) = (self.sense.nrows(), inputs.centres.len());
        let spread = |column: usize| if column < read { 0.7 / (read as f64).sqrt() } else { 0.7 };
        let drawn = DMatrix::from_fn(added, read + 1, |_, column| spread(column) * random::normal(rng));
        let mut sense = self.sense.clone().insert_rows(units, added, 0.0);
        sense.rows_mut(units, added).copy_from(&(drawn * scaling(inputs)));
        Self { direct: self.direct.clone(), sense, mix: self.mix.clone().insert_columns(units, added, 0.0) }
    }

    /// With one more state, so far without effect, which follows a random blend of the signals at this rate per step.
    pub fn with_state(&self, rate: f64, inputs: &Scaling, rng: &mut Stream) -> Self {
        let (states, read) = (self.direct.nrows(), inputs.centres.len());
        let mut blend = DMatrix::from_fn(1, read, |_, _| random::normal(rng)).normalize().insert_column(read, 0.0);
        blend *= rate * scaling(inputs);
        let mut direct = self.direct.clone().insert_row(states, 0.0);
        direct.row_mut(states).copy_from(&blend);
        let mut direct = direct.insert_column(states, 0.0);
        direct[(states, states)] = -rate;
        Self {
            direct,
            sense: self.sense.clone().insert_column(states, 0.0),
            mix: self.mix.clone().insert_row(states, 0.0),
        }
    }

    /// Roughly the same plant in steps that are shorter by this factor. Its rest points stay as they are.
    pub fn finer(&self, factor: f64) -> Self {
        Self { direct: &self.direct / factor, sense: self.sense.clone(), mix: &self.mix / factor }
    }
}
