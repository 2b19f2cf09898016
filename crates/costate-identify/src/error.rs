//! Why no model can be fitted or run.

use costate_plants::ProblemError;

use crate::LogError;
use crate::log::list;

/// Why a fit or a prediction is refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum FitError {
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(transparent)]
    Problem(#[from] ProblemError),
    #[error("a fit takes from 1 to {most} {what}, not {found}")]
    Size { what: &'static str, found: usize, most: usize },
    #[error("too few rows: the log has {found} with `{output}` measured in unbroken runs, and this fit needs {needed}")]
    TooFewRows { output: String, found: usize, needed: usize },
    #[error("the output `{0}` holds no numbers")]
    EmptyOutput(String),
    #[error("the output `{0}` is constant, so there is nothing to fit; check the sensor, or leave it out")]
    ConstantOutput(String),
    #[error(
        "the input `{0}` is constant, so its effect cannot be learnt; vary it while logging, or leave it out. The log \
         of a step test must begin before the step"
    )]
    ConstantInput(String),
    #[error("the values of `{0}` are too large or too small to compute with; look for a false one, or change the unit")]
    ExtremeValues(String),
    #[error(
        "the input `{0}` is a linear function of the outputs and the other inputs, so its own effect cannot be learnt; \
         add a random signal to it while logging, or leave it out"
    )]
    InputNotExcited(String),
    #[error("the output `{0}` is a linear function of the other outputs; leave it out")]
    OutputRepeats(String),
    #[error(
        "the input `{0}` follows from the outputs, as under feedback with no signal added, so the log shows the \
         controller and not the plant; add random steps to the command or the set-point while logging. If there was \
         no feedback and the outputs answer `{0}` within its own row, say so with `--delay -1`"
    )]
    InputOnlyFedBack(String),
    #[error("a dead time of {0} rows leaves none to fit; log longer runs")]
    LongDelay(usize),
    #[error("the order is {found}, but a model of these outputs has from {least} to {most} states")]
    Order { found: usize, least: usize, most: usize },
    #[error("{found} delays are given for {inputs} inputs; give one for all, or one for each, of -1 rows or more")]
    Delays { found: usize, inputs: usize },
    #[error("no model could follow the log; write the plant's equations, and fit those")]
    NoModel,
    #[error("the log has no column for any of {}; choose one with `--column NAME=HEADER`", list(.0))]
    NothingMeasured(Vec<String>),
    #[error("`{0}` is listed twice")]
    ListedTwice(String),
    #[error(
        "the equations give no numbers on this log; start the parameters nearer their true values, and check units"
    )]
    NotComputable,
    #[error("the warm-up of {warmup} rows is longer than the log, which has {rows}")]
    LongWarmup { warmup: usize, rows: usize },
    #[error("`{output}` has no value in the {warmup} rows of the warm-up")]
    NoWarmup { output: String, warmup: usize },
    #[error("{log}: line {line}: the prediction grows beyond all bounds; the model is unstable under these inputs")]
    Diverged { log: String, line: usize },
}

/// Refuses none, or more than `most`.
pub(crate) fn sized(what: &'static str, found: usize, most: usize) -> Result<(), FitError> {
    if (1..=most).contains(&found) { Ok(()) } else { Err(FitError::Size { what, found, most }) }
}

/// Refuses a record in which some output has fewer measured rows, in runs that are long enough to use.
pub(crate) fn enough_rows(record: &crate::Record, needed: usize) -> Result<(), FitError> {
    for (index, output) in record.output_names.iter().enumerate() {
        let rows = record.runs.iter().filter(|run| run.len() >= 8).cloned().flatten();
        let found = rows.filter(|&row| !record.outputs.row(row)[index].is_nan()).count();
        if found == 0 && record.outputs.column(index).all(f64::is_nan) {
            return Err(FitError::EmptyOutput(output.clone()));
        } else if found < needed {
            return Err(FitError::TooFewRows { output: output.clone(), found, needed });
        }
    }
    Ok(())
}
