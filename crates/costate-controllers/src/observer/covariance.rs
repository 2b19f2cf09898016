//! A covariance kept as `U D Uᵀ`, which single precision cannot make indefinite.

use costate_autodiff::{Number, Var};
use costate_plants::symbolic::dot;

use super::Memory;
use crate::Cell;

/// Keeps a division by a variance finite.
const TINY: f64 = 1e-30;

/// The covariance of an estimate, factored with `U` unit upper triangular and `D` diagonal.
///
/// The updates are Bierman's and Thornton's. The last rows alone hold the covariance of the last variables.
#[derive(Clone, Debug)]
pub struct Covariance<N> {
    /// Row `i` holds `Dᵢ`, and then the entries of `U` right of the diagonal.
    rows: Vec<Vec<N>>,
}

impl<N: Number> Covariance<N> {
    /// That of independent variables.
    pub fn independent(variances: &[N]) -> Self {
        let row = |(index, &variance): (usize, &N)| {
            let mut row = vec![variance.constant(0.0); variances.len() - index];
            row[0] = variance;
            row
        };
        Self { rows: variances.iter().enumerate().map(row).collect() }
    }

    /// That of so many variables, from its [entries](Covariance::entries).
    pub fn from_entries(size: usize, entries: &[N]) -> Self {
        let mut entries = entries.iter().copied();
        Self { rows: (0..size).map(|row| entries.by_ref().take(size - row).collect()).collect() }
    }

    /// Where `flag` is one, makes variable `index` independent of those after it, with this variance.
    pub fn reset(&mut self, index: usize, flag: N, variance: N) {
        for (column, entry) in self.rows[index].iter_mut().enumerate() {
            *entry = flag.if_less(flag.constant(0.5), *entry, if column == 0 { variance } else { flag.constant(0.0) });
        }
    }

    /// Changes each variable's variance given those after it, which is its entry of `D`.
    pub(super) fn map_variances(&mut self, change: impl Fn(usize, N) -> N) {
        self.rows.iter_mut().enumerate().for_each(|(index, row)| row[0] = change(index, row[0]));
    }

    /// Every stored number.
    pub fn entries(&self) -> impl Iterator<Item = N> {
        self.rows.iter().flatten().copied()
    }

    /// `Uᵀ slope`.
    fn whitened(&self, slope: &[N]) -> Vec<N> {
        let entry = |column: usize| (0..column).fold(slope[column], |sum, i| sum + self.rows[i][column - i] * slope[i]);
        (0..slope.len()).map(entry).collect()
    }

    /// The variance of `slope · z`.
    pub fn variance(&self, slope: &[N]) -> N {
        let whitened = self.whitened(slope);
        dot(&whitened, &whitened.iter().zip(&self.rows).map(|(&entry, row)| entry * row[0]).collect::<Vec<_>>())
    }

    /// Takes in a reading of `slope · z` with a positive `noise` variance, and returns the Kalman gain. A slope of
    /// zero changes nothing.
    pub fn observe(&mut self, slope: &[N], noise: N) -> Vec<N> {
        let (mut gain, mut total) = (Vec::<N>::new(), noise);
        let mut inverse = noise.constant(1.0) / noise;
        for (column, whitened) in self.whitened(slope).into_iter().enumerate() {
            let (weighted, pull, before) = (whitened * self.rows[column][0], whitened * inverse, total);
            total = total + whitened * weighted;
            inverse = noise.constant(1.0) / total;
            self.rows[column][0] = self.rows[column][0] * (before / total);
            for (index, gain) in gain.iter_mut().enumerate() {
                let entry = self.rows[index][column - index];
                (self.rows[index][column - index], *gain) = (entry - *gain * pull, *gain + entry * weighted);
            }
            gain.push(weighted);
        }
        gain.into_iter().map(|entry| entry * inverse).collect()
    }

    /// Becomes the covariance of `transition z + noise w`, where `w` has unit covariance. Both are given by rows.
    pub fn propagate(&mut self, transition: &[Vec<N>], noise: &[Vec<N>]) {
        let variances: Vec<N> = self.rows.iter().map(|row| row[0]).collect();
        let widened = |(slope, noise): (&Vec<N>, &Vec<N>)| [self.whitened(slope), noise.clone()].concat();
        let mut rows: Vec<Vec<N>> = transition.iter().zip(noise).map(widened).collect();
        while let Some(last) = rows.pop() {
            let mut weighted = last.clone();
            weighted.iter_mut().zip(&variances).for_each(|(entry, &variance)| *entry = *entry * variance);
            let (column, variance) = (rows.len(), dot(&last, &weighted));
            let inverse = variance.constant(1.0) / (variance + TINY);
            self.rows[column][0] = variance;
            for (index, row) in rows.iter_mut().enumerate() {
                let share = dot(row, &weighted) * inverse;
                self.rows[index][column - index] = share;
                row.iter_mut().zip(&last).for_each(|(entry, &along)| *entry = *entry - share * along);
            }
        }
    }
}

impl<'g> Covariance<Var<'g>> {
    /// The covariance in memory of `recent` variables that a restart forgets, followed by `learnt` ones that it keeps.
    pub fn recall(memory: &mut Memory<'g>, recent: usize, learnt: usize) -> Self {
        let row = |index: usize| {
            let cell = Cell { learnt: index >= recent, ..Cell::new(format!("covariance {index}")) };
            memory.recall_many(&cell, recent + learnt - index)
        };
        Self { rows: (0..recent + learnt).map(row).collect() }
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;

    #[test]
    fn the_factors_follow_the_textbook_filter() {
        let a = DMatrix::<f64>::from_row_slice(3, 3, &[0.9, 0.3, 0.0, -0.2, 1.1, 0.5, 0.1, 0.0, 0.7]);
        let (g, h) = (
            DMatrix::<f64>::from_row_slice(3, 2, &[0.1, 0.0, 0.3, 0.2, 0.0, 0.4]),
            DMatrix::<f64>::from_row_slice(1, 3, &[1.0, -2.0, 0.5]),
        );
        let rows = |m: &DMatrix<f64>| m.row_iter().map(|row| row.iter().copied().collect()).collect::<Vec<Vec<_>>>();
        let mut plain = DMatrix::<f64>::from_row_slice(3, 3, &[1.0, 0.0, 0.0, 0.0, 2.0, 0.0, 0.0, 0.0, 3.0]);
        let mut factored = Covariance::independent(&[1.0, 2.0, 3.0]);
        for _ in 0..5 {
            let variance = (&h * &plain * h.transpose())[0];
            assert!((factored.variance(h.as_slice()) - variance).abs() < 1e-12);
            let gain = &plain * h.transpose() / (variance + 0.3);
            assert!(factored.observe(h.as_slice(), 0.3).iter().zip(&gain).all(|(a, b)| (a - b).abs() < 1e-12));
            plain = &a * (&plain - gain * &h * &plain) * a.transpose() + &g * g.transpose();
            factored.propagate(&rows(&a), &rows(&g));
        }
    }
}
