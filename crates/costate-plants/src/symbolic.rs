//! Linear algebra on any kind of number. On a tape, zeros and constants fold away, so sparse systems cost little.

use costate_autodiff::Number;

/// The sum of products of two non-empty vectors.
pub fn dot<N: Number>(left: &[N], right: &[N]) -> N {
    left.iter().zip(right).skip(1).fold(left[0] * right[0], |sum, (&a, &b)| sum + a * b)
}

/// `value`, rounded to so many binary places. Derivatives take the result for a constant.
pub fn without_slope<N: Number>(value: N, places: u32) -> N {
    let unit = 2_f64.powi(places as i32);
    (value * unit + 0.5).floor() / unit
}

/// A square matrix factored without pivoting, which suits positive definite and diagonally dominant ones.
#[derive(Clone, Debug)]
pub struct Factored<N> {
    /// `L` below the diagonal, `U` above it, and the reciprocals of the pivots on it.
    rows: Vec<Vec<N>>,
}

impl<N: Number> Factored<N> {
    /// Factors a matrix given by rows.
    pub fn new(mut rows: Vec<Vec<N>>) -> Self {
        for pivot in 0..rows.len() {
            let (upper, lower) = rows.split_at_mut(pivot + 1);
            let own = &mut upper[pivot];
            own[pivot] = own[pivot].constant(1.0) / own[pivot];
            for row in lower {
                let factor = row[pivot] * own[pivot];
                row[pivot] = factor;
                row.iter_mut().zip(&*own).skip(pivot + 1).for_each(|(entry, &above)| *entry = *entry - factor * above);
            }
        }
        Self { rows }
    }

    /// The `x` that the matrix maps to `right`.
    pub fn solve(&self, mut right: Vec<N>) -> Vec<N> {
        for (index, row) in self.rows.iter().enumerate() {
            right[index] = (0..index).fold(right[index], |rest, column| rest - row[column] * right[column]);
        }
        for (index, row) in self.rows.iter().enumerate().rev() {
            let later = index + 1..row.len();
            right[index] = later.fold(right[index], |rest, column| rest - row[column] * right[column]) * row[index];
        }
        right
    }
}
