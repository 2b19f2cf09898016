//! A model from a log alone: linear plus a network, with states that are not measured.

mod arx;
mod behaviour;
mod candidate;
mod choice;
mod covariance;
pub(crate) mod dead_time;
mod decay;
mod disturbance;
mod feedback;
mod filters;
mod finish;
mod guesses;
mod history;
mod likelihood;
mod modes;
mod options;
mod refinement;
mod regression;
mod retiming;
mod rivals;
mod search;
mod structure;
mod subspace;
mod weights;

use std::ops::Range;

pub use behaviour::{Behaviour, Figure, Pole};
use choice::Chooser;
use costate_plants::learned::{LearnError, Scaling, Transitions};
use finish::Finisher;
pub use options::FitOptions;
use options::SEARCH_ROWS;
use search::Search;
pub use structure::{Structure, Trial};

pub(crate) use crate::data::Data;
use crate::error::{enough_rows, sized};
use crate::statistics::moments;
use crate::summary::{COMPUTABLE, Summary};
use crate::{FitError, Model, Observer, Progress, Record, Validation, step_test};

/// The most inputs of a model without equations, and the most outputs.
pub const MAX_SIGNALS: usize = 12;

/// A fitted model, and the evidence for it.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The model, refined on all rows.
    pub model: Model,
    /// Its kind and size.
    pub structure: Structure,
    /// Its gains, poles, dead times and step responses.
    pub behaviour: Behaviour,
    /// Its free runs on rows held back, before it was refined on those too.
    pub validation: Validation,
    /// Per output, the root mean square error of [`Model::predict`] on the logs that were fitted, after a warm-up of
    /// [`WARMUP`](crate::WARMUP) rows. Not finite if that diverges.
    pub predicted: Vec<f64>,
    /// Whether the log was taken for a step test, which begins at rest unless it visibly does not.
    pub step_test: bool,
    /// Every model that was tried.
    pub trials: Vec<Trial>,
}

/// Fits a model, choosing its dead times, order and size.
pub fn fit(record: &Record) -> Result<Fit, FitError> {
    fit_observed(record, &FitOptions::default(), &|_| {})
}

/// Like [`fit`], within these options, and tells `observe` what it is doing.
pub fn fit_observed(logged: &Record, options: &FitOptions, observe: Observer<'_>) -> Result<Fit, FitError> {
    let (inputs, outputs) = (logged.inputs.width(), logged.outputs.width());
    sized("inputs", inputs, MAX_SIGNALS)?;
    sized("outputs", outputs, MAX_SIGNALS)?;
    options.check(inputs, outputs)?;
    enough_rows(logged, 20 + 10 * (inputs + outputs))?;
    let rested = step_test::from_rest(logged);
    let (record, step_test) = (rested.as_ref().unwrap_or(logged), rested.is_some());
    let summary = &Summary::new(record)?;
    let scaling = &scales(record, summary)?;

    let factor = (record.rows() / SEARCH_ROWS).min(summary.pace[0] / 10).max(1);
    let coarse = (factor > 1).then(|| record.coarser(factor));
    let thinned = |delays: &Vec<isize>| delays.iter().map(|delay| delay.div_euclid(factor.cast_signed())).collect();
    let rough = &FitOptions { delays: options.delays.as_ref().map(thinned), ..*options };
    let choice =
        Chooser { record: coarse.as_ref().unwrap_or(record), scaling, options: rough, step_test, observe }.choose()?;
    observe(Progress::Refining(logged.rows()));
    let (model, behaviour) = Finisher { record, summary, scaling, options }.finish(&choice, factor)?;
    let (predicted, choice::Choice { structure, validation, trials, .. }) = (model.errors_on(logged), choice);
    Ok(Fit { model, structure, behaviour, validation, predicted, step_test, trials })
}

/// The scales of the outputs and the inputs, unless one of them tells nothing of its own.
pub(crate) fn scales(record: &Record, summary: &Summary) -> Result<Scaling, FitError> {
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

/// The structure of the best linear model of `spans`, and its free runs of this length over the rows `held` back.
pub(crate) fn linear_baseline(
    record: &Record,
    summary: &Summary,
    [spans, held]: &[Vec<Range<usize>>; 2],
    length: usize,
    observe: Observer<'_>,
) -> Option<(Structure, Vec<f64>)> {
    let small = |width: usize| (1..=MAX_SIGNALS).contains(&width);
    let usable = small(record.inputs.width()) && small(record.outputs.width());
    let scaling = &usable.then(|| scales(record, summary).ok())??;
    let mut search = Search { length, ..Search::new(Data { record, summary, spans }, held, scaling, observe) };
    let (best, _) = search.best_linear()?;
    Some((best.trial.structure, search.free_run(&best.candidate)))
}
