//! What all attempts at a problem share: the design as a trainer's environment, and its calibration.

use costate_autodiff::{Machine, Tape};
use costate_controllers::design::{Design, Layout};
use costate_judge::Case;

use super::calibration::Calibration;
use super::hold;
use super::rollout::Rollout;
use super::starts::Starts;
use crate::trainer::{Batch, Environment, Sampler};

/// Below this effort there is one attempt, and no check.
pub(super) const CHECKED_EFFORT: f64 = 0.25;

/// Told the mean cost of a step after each update, with the number of updates that make a first attempt.
pub(super) type Observer<'a> = &'a mut dyn FnMut(f64, usize);

/// All that there is to choose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// The same seed gives the same controller, on any number of threads.
    pub seed: u64,
    /// Scales the training budget, retries included. Any positive number.
    pub effort: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: 0, effort: 1.0 }
    }
}

pub(super) struct Setup<'a> {
    pub design: &'a Design,
    pub options: Options,
    pub step: Machine<Batch>,
    pub starts: Starts,
    pub calibration: Calibration,
    /// The plant's steps in one of training, which `step` and the calibration count in.
    pub hold: usize,
    /// Cases that the controllers of earlier searches failed.
    pub suspects: &'a [Case],
    held_halves: Option<(Tape, Tape)>,
}

impl<'a> Setup<'a> {
    pub fn new(design: &'a Design, options: Options) -> Self {
        let (step, mut starts) = (Machine::new(&design.step_halves().0), Starts::new(design));
        let calibration = Calibration::new(design, &step, &mut starts, options.seed);
        Self { design, options, step, starts, calibration, hold: 1, suspects: &[], held_halves: None }
    }

    /// The same, with these [`Setup::suspects`].
    pub fn heeding(self, suspects: &'a [Case]) -> Self {
        Self { suspects, ..self }
    }

    /// The same at a coarser sample time, if the plant is sampled finely enough for that.
    pub fn coarsened(&self) -> Option<Self> {
        let hold = Some(hold::steps(self.design, self.calibration.stride)).filter(|&steps| steps > 1)?;
        let (halves, calibration) = (hold::step_halves(self.design, hold), self.calibration.clone().coarsened(hold));
        let (step, starts) = (Machine::new(&halves.0), self.starts.clone());
        Some(Self { step, starts, calibration, hold, held_halves: Some(halves), ..*self })
    }

    /// Whole runs of a law, in the steps of training.
    pub fn rollout(&self, law: &Tape) -> Rollout {
        Rollout::new(self.design, law, self.step.clone(), self.calibration.held).coarsened(self.hold)
    }
}

impl Environment for Setup<'_> {
    fn layout(&self) -> Layout {
        self.design.layout()
    }

    fn step_halves(&self) -> &(Tape, Tape) {
        self.held_halves.as_ref().unwrap_or(self.design.step_halves())
    }

    fn discount(&self) -> f64 {
        self.design.problem().discount.powi(self.hold as i32)
    }

    fn rests(&self) -> bool {
        self.design.rests()
    }

    fn sampler(&self) -> Box<dyn Sampler> {
        Box::new(self.starts.clone())
    }
}
