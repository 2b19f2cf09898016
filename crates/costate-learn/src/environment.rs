//! What is learnt from.

use costate_plants::Interval;

/// The most numbers in an observation.
pub const MAX_OBSERVATIONS: usize = 64;
/// The most numbers in an action.
pub const MAX_ACTIONS: usize = 32;

/// A simulator, as Gymnasium has it. It draws its own starts and its own noise.
pub trait Environment {
    /// The bounds of what it shows and takes.
    fn spaces(&self) -> Spaces;
    /// Begins an episode, and returns its first observation. It may be called in the middle of one.
    fn reset(&mut self) -> Vec<f64>;
    /// Takes one action, which is within its bounds.
    fn step(&mut self, action: &[f64]) -> Step;
}

/// The bounds of each number of an observation and of an action.
#[derive(Clone, Debug, PartialEq)]
pub struct Spaces {
    /// These may be infinite.
    pub observations: Vec<Interval>,
    /// These must be finite.
    pub actions: Vec<Interval>,
}

/// What an action led to.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    /// The next observation.
    pub observation: Vec<f64>,
    /// The sum of these is to be as large as it can.
    pub reward: f64,
    /// Whether the episode has ended by where it has come to: in a failure, or at a goal.
    pub terminated: bool,
    /// Whether its time is up.
    pub truncated: bool,
}

/// Why learning was refused. Not to have learnt is no error: see [`Verdict`](crate::Verdict).
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "the messages are the documentation")]
pub enum Error {
    #[error("an observation has {0} numbers, but must have from 1 to {MAX_OBSERVATIONS}")]
    Observations(usize),
    #[error("an action has {0} numbers, but must have from 1 to {MAX_ACTIONS}")]
    Actions(usize),
    #[error("action {index} has the bounds {bounds}, but they must be finite and apart")]
    ActionBounds { index: usize, bounds: Interval },
    #[error("the environment gave an observation of {found} numbers, but its space has {wanted}")]
    Shape { found: usize, wanted: usize },
    #[error("the first observation of an episode is not finite")]
    Start,
    #[error("`steps` is {given}, but this environment needs at least {least}")]
    Steps { given: usize, least: usize },
    #[error("the effort is {0}, but must be a positive number")]
    Effort(f64),
}

impl Spaces {
    pub(crate) fn validate(&self) -> Result<(), Error> {
        let unfit = |(_, bounds): &(usize, &Interval)| !(bounds.is_finite() && bounds.low < bounds.high);
        if !(1..=MAX_OBSERVATIONS).contains(&self.observations.len()) {
            Err(Error::Observations(self.observations.len()))
        } else if !(1..=MAX_ACTIONS).contains(&self.actions.len()) {
            Err(Error::Actions(self.actions.len()))
        } else if let Some((index, &bounds)) = self.actions.iter().enumerate().find(unfit) {
            Err(Error::ActionBounds { index, bounds })
        } else {
            Ok(())
        }
    }
}
