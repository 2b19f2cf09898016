//! How far a network may depart from the linear model that it grew from.

use std::ops::Range;

use costate_plants::learned::LearnedModel;
use nalgebra::DMatrix;

use super::weights::Weights;
use crate::data::Data;
use crate::shooting::{Ridge, Stage};

/// The ridge on weights of which nothing is expected. It only settles what the data leave open.
const FREE: f64 = 1e-4;
/// On a log of no more than `FEW` transients, the ridge is at least this much per row of one; on longer logs, less.
const LIGHTEST: f64 = 0.3;
const FEW: f64 = 15.0;
/// At this ridge, a group of weights is as good as gone.
const HEAVIEST: f64 = 1e7;

/// A ridge for each group of weights, chosen by MacKay's evidence rule.
///
/// The groups are the network's weights from each signal, its biases, its weights into each state, and the changes to
/// the linear path. A signal that acts linearly thus drops out of the network, and the model stays right where that
/// signal leaves the data.
///
/// Rows are not independent evidence: a log with three steps in it shows three transients, however densely they are
/// sampled. So the rule counts the rows within the plant's own pace as one.
pub(super) struct Decay {
    /// The group of each weight, if any, and the value that it is drawn to.
    weights: Vec<(Option<usize>, f64)>,
    pub ridges: Vec<f64>,
    pace: f64,
    lightest: f64,
    /// Whether the ridges stay as they are. A new network has no weight yet, and the rule would keep it so.
    fixed: bool,
}

impl Decay {
    /// `origin` is the linear model as [`Weights::direct`], and `ridges` an earlier choice, or empty.
    pub fn new(plant: &LearnedModel, origin: &DMatrix<f64>, ridges: &[f64], data: Data<'_>) -> Self {
        let (pace, rows) = (data.summary.pace[1] as f64, data.spans.iter().map(Range::len).sum::<usize>() as f64);
        let (lightest, fixed) = (LIGHTEST * pace * (FEW * pace / rows).min(1.0), ridges.is_empty());
        let (states, read, units) = (plant.states(), plant.inputs.centres.len(), plant.hidden().iter().sum::<usize>());
        let (sense, mix) = (DMatrix::zeros(units, read + 1), DMatrix::zeros(states, units));
        let centres =
            Weights { direct: origin.clone(), sense, mix }.model(plant.inputs.clone(), plant.changes.spreads.clone());
        let last = (0..states).flat_map(|state| {
            let (linear, network) = ((units > 0).then_some(read + 1 + states), Some(read + 1 + state));
            [vec![linear; read], vec![network; units], vec![None]].concat()
        });
        let groups = (0..units).flat_map(|_| (0..=read).map(Some)).chain(last);
        let mut ridges = if units > 0 { ridges.to_vec() } else { Vec::new() };
        ridges.resize(if units > 0 { read + 2 + states } else { 0 }, lightest);
        Self { weights: groups.zip(centres.network.weights).collect(), ridges, pace, lightest, fixed }
    }

    pub fn apply(&self, stage: &mut Stage<'_>) {
        let ridge = |&(group, centre): &(Option<usize>, f64)| Ridge {
            centre,
            weight: group.map_or(FREE, |at| self.ridges[at]),
        };
        stage.ridge = self.weights.iter().map(ridge).collect();
    }

    pub fn choose(&mut self, stage: &Stage<'_>) {
        if self.fixed {
            return;
        }
        let Some(factor) = stage.information().and_then(DMatrix::cholesky) else { return };
        let variances = factor.inverse().diagonal();
        let repeats = stage.errors.repeats().min(self.pace).max(self.pace / 2.0).max(1.0);
        for (group, ridge) in self.ridges.iter_mut().enumerate() {
            let members = || (0..self.weights.len()).filter(|&weight| self.weights[weight].0 == Some(group));
            let determined: f64 = members().map(|weight| 1.0 - *ridge * variances[weight]).sum();
            let squares: f64 = members().map(|at| (stage.parameters()[at] - self.weights[at].1).powi(2)).sum();
            let wanted = repeats * determined.max(1e-3) / squares.max(1e-12);
            *ridge = wanted.clamp(*ridge / 10.0, *ridge * 4.0).clamp(self.lightest, HEAVIEST);
        }
    }
}
