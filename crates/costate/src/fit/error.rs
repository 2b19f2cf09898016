//! Why `fit` or `predict` refuses its input.

use std::path::PathBuf;

use costate_plants::Interval;

/// Why a fit, a prediction or a model file is refused.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum Error {
    #[error(transparent)]
    Log(#[from] costate_identify::LogError),
    #[error(transparent)]
    Fit(#[from] costate_identify::FitError),
    #[error(transparent)]
    Problem(Box<costate_equations::Error>),
    #[error(transparent)]
    Load(#[from] costate_export::LoadError),
    #[error(transparent)]
    Write(#[from] costate_export::WriteError),
    #[error("cannot print the result: {0}")]
    Print(std::io::Error),
    #[error("a fit needs a log")]
    NoLog,
    #[error("`--column` names `{name}`, which is none of the variables: {}", .known.join(", "))]
    UnknownVariable { name: String, known: Vec<String> },
    #[error("the result would replace {}; choose another `--out`", .0.display())]
    WouldOverwrite(PathBuf),
    #[error("the estimate of `{name}` is {value}, outside its range {range}; widen or remove the range, and fit again")]
    OutsideRange { name: String, value: f64, range: Interval },
}

impl From<costate_equations::Error> for Error {
    fn from(error: costate_equations::Error) -> Self {
        Self::Problem(Box::new(error))
    }
}
