//! How well a log determines each parameter.

use nalgebra::DMatrix;

/// Others can imitate a parameter if, with them free, its variance is this many times larger.
const IMITATED: f64 = 1e5;
/// They also can at this lower factor, if that leaves it uncertain by half its value.
const NEARLY_IMITATED: f64 = 20.0;
/// Added to the scaled information, so that what is not determined gets a huge variance and not an error.
const FLOOR: f64 = 1e-9;

/// One estimated parameter.
#[derive(Clone, Debug, PartialEq)]
pub struct ParameterEstimate {
    /// Its name.
    pub name: String,
    /// Its value in the problem.
    pub first_guess: f64,
    /// Its estimate.
    pub value: f64,
    /// The standard error of that; infinite if the log does not determine it.
    pub standard_error: f64,
    /// The parameters that the log cannot tell from this one.
    pub confused_with: Vec<String>,
}

/// Fills in errors and confusions, from the information on these parameters followed by any others, and the factor
/// by which correlated residuals overstate that information.
pub(super) fn assess(estimates: &mut [ParameterEstimate], information: &DMatrix<f64>, repeats: f64) {
    let (count, all) = (estimates.len(), information.nrows());
    let scales = information.diagonal().map(|entry| if entry > 0.0 { entry.sqrt().recip() } else { 0.0 });
    let scaled = DMatrix::from_fn(all, all, |i, j| information[(i, j)] * scales[i] * scales[j]);
    let mut floors = std::iter::successors(Some(FLOOR), |floor| Some(floor * 10.0)).take(9);
    let Some(factor) = floors.find_map(|floor| (&scaled + DMatrix::identity(all, all) * floor).cholesky()) else {
        return;
    };
    let covariance = factor.inverse();
    for (index, estimate) in estimates.iter_mut().enumerate() {
        let determined = scales[index] > 0.0 && covariance[(index, index)] < 0.01 / FLOOR;
        let error = (repeats * covariance[(index, index)]).sqrt() * scales[index];
        estimate.standard_error = if determined { error } else { f64::INFINITY };
    }
    let loose = |index: usize| {
        let (ParameterEstimate { value, standard_error, .. }, inflation) =
            (&estimates[index], covariance[(index, index)]);
        inflation > IMITATED || (inflation > NEARLY_IMITATED && *standard_error > 0.5 * value.abs())
    };
    let confused = |i: usize, j: usize| {
        let correlation = covariance[(i, j)].abs() / (covariance[(i, i)] * covariance[(j, j)]).sqrt();
        i != j && if loose(i) && loose(j) { correlation > 0.1 } else { (loose(i) || loose(j)) && correlation > 0.9 }
    };
    let partners = |i: usize| (0..count).filter(|&j| confused(i, j)).map(|j| estimates[j].name.clone()).collect();
    let partners: Vec<Vec<String>> = (0..count).map(partners).collect();
    estimates.iter_mut().zip(partners).for_each(|(estimate, partners)| estimate.confused_with = partners);
}
