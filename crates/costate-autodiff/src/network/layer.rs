//! A layer with fixed weights, as tapes hold it.

use serde::{Deserialize, Serialize};

/// What a layer does to each sum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activation {
    /// Nothing.
    Linear,
    /// [`Number::squash`](crate::Number::squash), our tanh.
    Squash,
}

/// `activation(W x + b)`, for [`Number::dense`](crate::Number::dense).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Layer {
    columns: usize,
    /// By rows, each followed by its bias.
    weights: Vec<f64>,
    activation: Activation,
}

impl Layer {
    /// The layer with `W[row][column] = weight(row, column)` and `b[row] = bias(row)`. Neither size may be zero.
    pub fn from_fn(
        (rows, columns): (usize, usize),
        activation: Activation,
        weight: impl Fn(usize, usize) -> f64,
        bias: impl Fn(usize) -> f64,
    ) -> Self {
        assert!(rows > 0 && columns > 0, "a layer needs a row and a column");
        let entry = |row, column| if column < columns { weight(row, column) } else { bias(row) };
        let weights = (0..rows).flat_map(|row| (0..=columns).map(move |column| (row, column)));
        Self { columns, weights: weights.map(|(row, column)| entry(row, column)).collect(), activation }
    }

    /// A plain matrix.
    pub fn linear(shape: (usize, usize), weight: impl Fn(usize, usize) -> f64) -> Self {
        Self::from_fn(shape, Activation::Linear, weight, |_| 0.0)
    }

    /// How many numbers it gives.
    pub fn rows(&self) -> usize {
        self.weights.len() / (self.columns + 1)
    }

    /// How many numbers it takes.
    pub fn columns(&self) -> usize {
        self.columns
    }

    /// One row of `W`.
    pub fn row(&self, row: usize) -> &[f64] {
        &self.weights[row * (self.columns + 1)..][..self.columns]
    }

    /// One entry of `b`.
    pub fn bias(&self, row: usize) -> f64 {
        self.weights[row * (self.columns + 1) + self.columns]
    }

    /// What it does to each sum.
    pub fn activation(&self) -> Activation {
        self.activation
    }

    pub(crate) fn weights(&self) -> &[f64] {
        &self.weights
    }

    pub(crate) fn transposed(&self) -> Self {
        Self::linear((self.columns, self.rows()), |row, column| self.row(column)[row])
    }

    /// Whether a layer read from a file has a valid shape.
    pub(crate) fn is_sound(&self) -> bool {
        (1..self.weights.len()).contains(&self.columns) && self.weights.len().is_multiple_of(self.columns + 1)
    }
}
