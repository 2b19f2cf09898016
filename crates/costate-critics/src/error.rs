//! Why the parts of an on-line learner do not fit together.

use costate_plants::ProblemError;

use crate::{Kind, Source};

/// Why parts cannot be put together.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum SetupError {
    #[error("{setting} is {value}, but must be {allowed}")]
    OutOfRange { setting: &'static str, value: f64, allowed: &'static str },
    #[error("a network is to see {input:?}, but there are only {count} of that kind, numbered from 0")]
    NoSuchInput { input: Source, count: usize },
    #[error("a network is to see {0:?} twice; list it once")]
    RepeatedInput(Source),
    #[error("{0}")]
    WrongInputs(&'static str),
    #[error("there are {found} {what}, but the plant needs {needed}")]
    WrongCount { what: &'static str, found: usize, needed: usize },
    #[error("a critic of kind {0} needs the plant's derivatives; give it a model, which may be learnt, or use ADHDP")]
    NeedsModel(Kind),
    #[error("the on-line learners do not model {0}; write that into the plant's own states")]
    Unsupported(&'static str),
    #[error(transparent)]
    Problem(#[from] ProblemError),
}

impl SetupError {
    /// Refuses a setting unless it is `sound`.
    pub fn unless(sound: bool, setting: &'static str, value: f64, allowed: &'static str) -> Result<(), Self> {
        if sound { Ok(()) } else { Err(Self::OutOfRange { setting, value, allowed }) }
    }

    /// Refuses a list that does not have one entry for each of the plant's states or controls.
    pub fn count(what: &'static str, found: usize, needed: usize) -> Result<(), Self> {
        if found == needed { Ok(()) } else { Err(Self::WrongCount { what, found, needed }) }
    }
}
