//! The spectral radius of a loop, which a long delay makes large and almost empty.

use costate_autodiff::random;
use costate_critics::riccati::spectral_radius_unless_below;
use nalgebra::{DMatrix, DVectorView};

/// The rows from which the power method may be the quicker way.
const FEWEST_ROWS: usize = 48;
/// It runs in spells that double from one step per row, so many at most, until one shows this much growth or decay.
const MOST_SPELLS: u32 = 8;
const TELLING: f64 = 8.0;
/// By the last spell, nothing is left of the start to mistake for the slowest mode.
const LEAST_TELLING: f64 = 0.5;

/// By the power method, where that is quicker and tells stable from unstable; or else by squaring.
/// A radius below `harmless` may be overstated, up to that.
pub fn radius(matrix: &DMatrix<f64>, harmless: f64) -> f64 {
    let size = matrix.nrows();
    let entries = matrix.iter().enumerate().filter(|(_, entry)| **entry != 0.0);
    let entries: Vec<_> = entries.map(|(at, &entry)| (at % size, at / size, entry)).collect();
    if size < FEWEST_ROWS || 10 * entries.len() > size * size {
        return spectral_radius_unless_below(matrix, harmless);
    }
    let mut rng = random::stream(0, 9);
    let (mut vector, mut next): (Vec<f64>, _) =
        ((0..size).map(|_| random::normal(&mut rng)).collect(), vec![0.0; size]);
    for spell in 0..MOST_SPELLS {
        let (steps, mut logarithm) = (size << spell, 0.0);
        for _ in 0..steps {
            next.fill(0.0);
            entries.iter().for_each(|&(row, column, entry)| next[row] += vector[column] * entry);
            let length = DVectorView::from(&next[..]).norm();
            if !length.is_normal() {
                return if length < 1.0 { 0.0 } else { f64::INFINITY };
            }
            // Entries too small to matter would become subnormal, and slow.
            vector
                .iter_mut()
                .zip(&next)
                .for_each(|(entry, next)| *entry = if next.abs() < 1e-100 { 0.0 } else { next * length.recip() });
            logarithm += length.ln();
        }
        // The first spell lets the slowest mode take over.
        if spell > 0 && logarithm.abs() > if spell + 1 < MOST_SPELLS { TELLING } else { LEAST_TELLING } {
            return (logarithm / steps as f64).exp();
        }
    }
    spectral_radius_unless_below(matrix, harmless)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ring_of_delays_has_the_root_of_its_gain() {
        for gain in [0.2, 0.999, 1.001, 3.0_f64] {
            let ring = DMatrix::from_fn(100, 100, |row, column| match (row, column) {
                (0, 99) => -gain,
                _ => f64::from(row == column + 1),
            });
            assert!((radius(&ring, 0.0) / gain.powf(0.01) - 1.0).abs() < 1e-6, "{gain}");
        }
    }
}
