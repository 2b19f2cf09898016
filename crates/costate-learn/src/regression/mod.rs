//! Sparse regression. A physical law has few terms, and a formula that has found them holds far beyond its data.

mod basis;
mod selection;

pub use basis::{Axis, Factor, Formula};
use nalgebra::DVector;
use selection::Table;

use crate::statistics::{median, quantile, root_mean_square};

/// An error is an outlier, as from a collision, beyond this many times the size that nine in ten stay within.
const OUTLYING: f64 = 5.0;
/// A target is huge this many times as far from the median as four in five lie.
const HUGE: f64 = 3.0;
const REWEIGHTINGS: usize = 2;

/// One row of data.
pub struct Sample {
    pub arguments: Vec<f64>,
    pub target: f64,
    pub weight: f64,
}

/// When a fit is finished.
#[derive(Clone, Copy)]
pub struct Aim {
    /// See [`Formula::error`].
    pub error: f64,
    pub terms: usize,
    /// Whether rare high targets are what matters most, and so are never taken for outliers.
    pub heeds_peaks: bool,
}

/// A short formula of these factors for the targets.
pub fn fit(factors: &[Factor], samples: &[Sample], aim: Aim) -> Formula {
    let mut formula = Formula { factors: factors.to_vec(), ..Formula::default() };
    if samples.is_empty() {
        return formula;
    }
    let column = |value: &dyn Fn(&Sample) -> f64| DVector::from_iterator(samples.len(), samples.iter().map(value));
    let values: Vec<_> = factors.iter().map(|factor| column(&|it| factor.at(&it.arguments))).collect();
    let targets = column(&|it| it.target);
    // A few huge targets, as where a plant runs away, count by their relative errors.
    let middle = median(targets.iter().copied());
    let usual = HUGE * quantile(targets.iter().map(|it| (it - middle).abs()), 0.8);
    let is_peak = |target: f64| aim.heeds_peaks && target > middle;
    let hugeness = |target: f64| if usual > 0.0 && !is_peak(target) { (target - middle) / usual } else { 0.0 };
    let given = column(&|it| (it.weight / (1.0 + hugeness(it.target).powi(2))).sqrt());
    let spread = targets.add_scalar(-middle).component_mul(&given).norm() / given.norm();
    // Differences within rounding are none.
    let size = spread.max(1e-9 * middle.abs()).max(f64::MIN_POSITIVE);
    formula.size = size;
    let mut roots = given.clone();
    for _ in 0..=REWEIGHTINGS {
        let enough = (aim.error * size).powi(2) * roots.norm_squared();
        let table = Table { factors, values: &values, target: targets.component_mul(&roots), roots: roots.clone() };
        formula.terms = table.select(enough, aim.terms);
        let errors = column(&|it| formula.at(&it.arguments) - it.target);
        formula.error = root_mean_square(errors.component_mul(&roots).iter().copied())
            / root_mean_square(roots.iter().copied())
            / size;
        let errors = errors.component_mul(&given).abs();
        let bound = OUTLYING * quantile(errors.iter().copied(), 0.9).max(aim.error * size);
        // Cauchy's weights.
        let robust = given.zip_zip_map(&errors, &targets, |root, error, target| {
            if is_peak(target) { root } else { root / (1.0 + (error / bound).powi(2)).sqrt() }
        });
        if robust.iter().zip(&roots).all(|(new, old)| (0.5..2.0).contains(&(new / old))) {
            break;
        }
        roots = robust;
    }
    formula
}
