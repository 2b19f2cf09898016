//! A model from a log alone: linear plus a network, with states that are not measured.

mod arx;
mod candidate;
mod decay;
mod regression;
mod search;
mod structure;
mod subspace;
mod weights;

use std::ops::Range;

use arx::Arx;
pub(crate) use candidate::system;
use candidate::{Candidate, Data};
use costate_plants::learned::{LearnError, Scaling, Transitions};
use nalgebra::DMatrix;
use regression::Scaled;
use search::Search;
pub use structure::{Structure, Trial};
use weights::Weights;

use crate::error::{enough_rows, sized};
use crate::shooting::Stage;
use crate::spans::{excerpt, hold_back};
use crate::statistics::moments;
use crate::summary::{COMPUTABLE, Summary};
use crate::{FitError, Model, Record, Validation};

/// The most inputs of a model without equations, and the most outputs.
pub const MAX_SIGNALS: usize = 12;
/// The rows on which order and size are chosen. The model is then refined on all rows.
const SEARCH_ROWS: usize = 6_000;
/// Refining has done harm if the error on the held-back rows, which it has seen, grew by more than this factor.
const SPOILT: f64 = 1.25;

/// A fitted model, and the evidence for it.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The model, refined on all rows.
    pub model: Model,
    /// Its kind and size.
    pub structure: Structure,
    /// Its free runs on rows held back, before it was refined on those too.
    pub validation: Validation,
    /// Every model that was tried.
    pub trials: Vec<Trial>,
}

/// Fits a model, choosing its order and size by the free-run error on the last quarter of each run.
pub fn fit(record: &Record) -> Result<Fit, FitError> {
    let (inputs, outputs) = (record.inputs.width(), record.outputs.width());
    sized("inputs", inputs, MAX_SIGNALS)?;
    sized("outputs", outputs, MAX_SIGNALS)?;
    enough_rows(record, 20 + 10 * (inputs + outputs))?;
    let summary = Summary::new(record)?;
    let scaling = scales(record, &summary)?;

    let factor = (record.rows() / SEARCH_ROWS).min(summary.pace[0] / 10).max(1);
    let coarse = (factor > 1).then(|| record.coarser(factor));
    let (chosen, validation, trials) = choose(coarse.as_ref().unwrap_or(record), &scaling)?;
    let (structure, data) = (chosen.trial.structure, Data { record, summary: &summary, spans: &record.runs });
    let before = chosen.candidate.finer(factor as f64);
    let after = match structure.lags.filter(|_| factor == 1) {
        Some(lags) => arx_again(lags, &scaling, data),
        None => Some(refined_again(&before, data)),
    };
    // Refining is judged by windows with free starts, and can spoil the free run from a warm-up.
    let held = hold_back(record, &excerpt(&record.runs, 4 * summary.horizon(), 10 * SEARCH_ROWS));
    let judge = Search { data, held: &held[1], length: summary.horizon(), scaling: &scaling, trials: Vec::new() };
    let score = |candidate: &Candidate| judge.score(candidate.clone(), None).score;
    let candidate = after.filter(|after| score(after) <= SPOILT * score(&before)).unwrap_or(before);
    let system = system(&candidate.plant, outputs);
    let mut stage = Stage::new(&system, (record, &summary), (&record.runs, summary.horizon()), candidate.estimate);
    let model = Model::new(record, candidate.plant, &mut stage);
    if stage.misfit().is_finite() { Ok(Fit { model, structure, validation, trials }) } else { Err(FitError::NoModel) }
}

/// The ARX model with these lags, fitted to all the data.
fn arx_again(lags: [usize; 2], scaling: &Scaling, data: Data<'_>) -> Option<Candidate> {
    let rows = excerpt(data.spans, SEARCH_ROWS, 20 * SEARCH_ROWS);
    let arx = Scaled::new(data.record, &rows, scaling).arx().into_iter().find(|arx| arx.lags == lags)?;
    Some(from_arx(&arx, scaling, data))
}

/// The model refined on all the data. Steps are cheap on a part of the rows, and leave few to take on the whole.
fn refined_again(candidate: &Candidate, data: Data<'_>) -> Candidate {
    let (horizon, budget) = (data.summary.horizon(), 10 * SEARCH_ROWS);
    let part = Data { spans: &excerpt(data.spans, 2 * horizon, budget), ..data };
    let refined = candidate.refined(part, horizon / 4, 8).refined(part, horizon, 40);
    if data.record.rows() <= budget { refined } else { refined.refined(data, horizon, 8) }
}

/// The best model, how it does beside the best linear one, and all that were tried.
fn choose(record: &Record, scaling: &Scaling) -> Result<(search::Scored, Validation, Vec<Trial>), FitError> {
    let summary = &Summary::new(record)?;
    let [spans, held] = &hold_back(record, &excerpt(&record.runs, 4 * summary.horizon(), SEARCH_ROWS));
    let mut search =
        Search { data: Data { record, summary, spans }, held, length: summary.horizon(), scaling, trials: Vec::new() };
    let [best, linear] = search.run().ok_or(FitError::NoModel)?;
    let mut validation = Validation::new(record, &search.windows(), search.free_run(&best.candidate), &[]);
    validation.compare(linear.trial.structure, search.free_run(&linear.candidate));
    Ok((best, validation, search.trials))
}

/// The scales of the outputs and the inputs, unless one of them tells nothing of its own.
fn scales(record: &Record, summary: &Summary) -> Result<Scaling, FitError> {
    let (centres, spreads) = moments(&record.inputs);
    for (name, &spread) in record.input_names.iter().zip(&spreads) {
        if spread == 0.0 {
            return Err(FitError::ConstantInput(name.clone()));
        } else if !COMPUTABLE.contains(&spread) {
            return Err(FitError::ExtremeValues(name.clone()));
        }
    }
    let mut steps = Transitions::new(record.outputs.width(), record.inputs.width());
    for row in (0..record.rows()).filter(|&row| record.outputs.row(row).iter().all(|value| !value.is_nan())) {
        steps.push(record.outputs.row(row), record.inputs.row(row), record.outputs.row(row));
    }
    match steps.check() {
        Err(LearnError::ControlNotExcited(input)) => Err(FitError::InputNotExcited(record.input_names[input].clone())),
        Err(LearnError::StateNotExcited(output)) => Err(FitError::OutputRepeats(record.output_names[output].clone())),
        _ => Ok(Scaling {
            centres: [&summary.means[..], &centres].concat(),
            spreads: [&summary.spreads[..], &spreads].concat(),
        }),
    }
}

/// A stable model that needs no regression: each output fades to its mean.
fn first_order(scaling: &Scaling, summary: &Summary) -> Candidate {
    let (outputs, one, rate) = (summary.means.len(), scaling.centres.len(), 1.0 / (1.0 + summary.pace[1] as f64));
    let mut direct = DMatrix::identity(outputs, one + 1) * -rate;
    (0..outputs).for_each(|output| direct[(output, one)] = rate * summary.means[output]);
    let changes = summary.spreads.iter().map(|spread| spread * rate).collect();
    Candidate::new(Weights::linear(direct).model(scaling.clone(), changes), summary)
}

/// An ARX model as it stands, with the spread of its states on the data.
fn from_arx(arx: &Arx, scaling: &Scaling, data: Data<'_>) -> Candidate {
    let (weights, outputs, mut inputs) = (arx.weights(scaling), data.summary.means.len(), scaling.clone());
    let states = weights.direct.nrows();
    inputs.centres.splice(outputs..outputs, vec![0.0; states - outputs]);
    inputs.spreads.splice(outputs..outputs, vec![1.0; states - outputs]);
    let changes = inputs.spreads[..states].to_vec();
    Candidate::new(weights.model(inputs, changes), data.summary).refined(data, data.summary.horizon(), 0)
}

/// The structure of the best linear model of `spans`, and its free runs of this length over the rows `held` back.
pub(crate) fn linear_baseline(
    record: &Record,
    summary: &Summary,
    [spans, held]: &[Vec<Range<usize>>; 2],
    length: usize,
) -> Option<(Structure, Vec<f64>)> {
    let small = |width: usize| (1..=MAX_SIGNALS).contains(&width);
    let usable = small(record.inputs.width()) && small(record.outputs.width());
    let scaling = &usable.then(|| scales(record, summary).ok())??;
    let mut search = Search { data: Data { record, summary, spans }, held, length, scaling, trials: Vec::new() };
    let (best, _) = search.best_linear()?;
    Some((best.trial.structure, search.free_run(&best.candidate)))
}
