//! Why a problem is not well formed.

use crate::Interval;

/// Why a problem is not well formed.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum ProblemError {
    #[error("the problem needs at least one {0}")]
    Missing(&'static str),
    #[error("{what} is {value}, but must be {allowed}")]
    OutOfRange { what: String, value: f64, allowed: String },
    #[error("the {role} of `{name}` is {range}; it must run from low to high{}", if *.finite { ", both finite" } else { "" })]
    BadRange { name: String, role: &'static str, range: Interval, finite: bool },
    #[error("`{0}` in `[starts]` reads a control, but a start is made of states and references")]
    StartReadsControl(String),
    #[error("`[starts]` leaves less than a hundredth of the start ranges; narrow those, or widen it")]
    FewStarts,
    #[error("there is no parameter `{name}`; the problem has {}", if .known.is_empty() { "none".into() } else { .known.join(", ") })]
    UnknownParameter { name: String, known: Vec<String> },
    #[error("the tape of {0} does not fit the problem's variables")]
    WrongShape(String),
    #[error("{0} is not a number anywhere in the start range")]
    NotANumber(String),
    #[error("the equation of the reference `{0}` reads a state or a control; make `{0}` a state")]
    ReferenceReadsPlant(String),
    #[error("`{state}` cannot be integrated accurately over one sample; shorten `dt`, or set `substeps`")]
    NotIntegrable { state: String },
    #[error("{0}")]
    Task(String),
}
