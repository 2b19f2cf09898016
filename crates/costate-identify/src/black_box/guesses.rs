//! Models to set out from.

use costate_plants::learned::Scaling;
use nalgebra::DMatrix;

use super::arx::Arx;
use super::candidate::Candidate;
use super::weights::Weights;
use crate::data::Data;
use crate::summary::Summary;

/// A stable model that needs no regression: each output fades to its mean.
pub(super) fn first_order(scaling: &Scaling, summary: &Summary) -> Candidate {
    let (outputs, one, rate) = (summary.means.len(), scaling.centres.len(), 1.0 / (1.0 + summary.pace[1] as f64));
    let mut direct = DMatrix::identity(outputs, one + 1) * -rate;
    (0..outputs).for_each(|output| direct[(output, one)] = rate * summary.means[output]);
    let changes = summary.spreads.iter().map(|spread| spread * rate).collect();
    Candidate::new(Weights::linear(direct).model(scaling.clone(), changes), summary)
}

/// First-order lags of each input, quick and slow, that pass through zero with the input or at its mean.
pub(super) fn signed_lags(scaling: &Scaling, summary: &Summary) -> Vec<Candidate> {
    let (one, size) = (scaling.centres.len(), summary.means[0].hypot(summary.spreads[0]));
    let lag = |input: usize, zero: f64, rate: f64| {
        let (mut direct, mut scaling) = (DMatrix::zeros(1, one + 1), scaling.clone());
        let gain = size / (scaling.centres[input] - zero).hypot(scaling.spreads[input]);
        (direct[0], direct[input], direct[one]) = (-rate, rate * gain, -rate * gain * zero);
        (scaling.centres[0], scaling.spreads[0]) = (gain * (scaling.centres[input] - zero), size);
        Candidate::new(Weights::linear(direct).model(scaling, vec![size * rate]), summary)
    };
    let rates = [1.0, 3.0].map(|paces| 1.0 / (1.0 + paces * summary.pace[0] as f64));
    let zeros = (1..one).flat_map(|input| [(input, 0.0), (input, scaling.centres[input])]);
    zeros.flat_map(|(input, zero)| rates.map(|rate| lag(input, zero, rate))).collect()
}

/// An ARX model as it stands, with the spread of its states on the data.
pub(super) fn from_arx(arx: &Arx, scaling: &Scaling, data: Data<'_>) -> Candidate {
    let (weights, outputs, mut inputs) = (arx.weights(scaling), data.summary.means.len(), scaling.clone());
    let states = weights.direct.nrows();
    inputs.centres.splice(outputs..outputs, vec![0.0; states - outputs]);
    inputs.spreads.splice(outputs..outputs, vec![1.0; states - outputs]);
    let changes = inputs.spreads[..states].to_vec();
    Candidate::new(weights.model(inputs, changes), data.summary).refined(data, data.summary.horizon(), 0)
}
