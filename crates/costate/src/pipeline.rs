//! The way from a problem to files: read, train, check, export.

use std::path::Path;

use costate_controllers::design::Design;
use costate_controllers::{Controller, observer};
use costate_equations::ProblemFile;
use costate_export::{File, Format, Saved};
use costate_plants::{Objective, Problem};
use costate_strategies::adaptive::{self, Adaptive};
use costate_strategies::automatic::{self, Progress};
use costate_verify::{Settings, Verdict};

use crate::report::{self, Report};
use crate::{Error, fit};

const ATTEMPTS: u64 = 3;
/// The largest share of failing starts that counts as a narrow failure.
const NARROW: f64 = 0.02;
/// Whoever asks for less effort than this wants a quick answer.
const LEAST_EFFORT_TO_RETRY: f64 = 0.25;
/// Keeps the seeds of later attempts far from those that people choose.
const SEED_STRIDE: u64 = 0x9E37_79B9_7F4A_7C15;

/// Reads a problem file, with its tables and its fitted model, and with some parameters overridden.
pub fn read(path: impl AsRef<Path>, overrides: &[(String, f64)]) -> Result<Problem, Error> {
    fit::problem_of(&ProblemFile::open(path)?.set_all(overrides))
}

/// How to train. The defaults suit every problem.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// The same seed gives the same controller, on any number of threads.
    pub seed: u64,
    /// Scales the training budget, retries included. Any positive number.
    pub effort: f64,
    /// Whether the controller goes on learning while it runs.
    pub adaptive: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: 0, effort: 1.0, adaptive: false }
    }
}

/// What [`solve_observed`] is doing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Training has come this far.
    Training(Progress),
    /// A controller is finished, and its verdict begins.
    Checking,
}

/// A finished controller that has not been checked.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The problem, with its rest points, scales and LQR.
    pub design: Design,
    /// The controller, with its estimator if it needs one.
    pub controller: Controller,
    /// For an adaptive controller, the same one without its learning.
    pub frozen: Option<Controller>,
    /// How the cost fell during training.
    pub curve: Vec<Progress>,
    /// What the user should know about the design and the training.
    pub notes: Vec<String>,
    /// How it was trained.
    pub options: Options,
}

/// A controller and its verdict, whether passed or failed.
#[derive(Clone, Debug)]
pub struct Checked {
    /// The controller and its problem.
    pub trained: Trained,
    /// What the checks found.
    pub verdict: Verdict,
}

/// Trains a controller and gives its verdict, or refuses a problem that has none. This is what `costate train` does.
///
/// A controller that fails narrowly, from a few starts, is trained again from another seed, twice at most.
pub fn solve(problem: &Problem, options: &Options) -> Result<Checked, Error> {
    solve_observed(problem, options, &mut |_| {})
}

/// Like [`solve`], and tells `observe` what it is doing.
pub fn solve_observed(problem: &Problem, options: &Options, observe: &mut dyn FnMut(Stage)) -> Result<Checked, Error> {
    let mut attempt = |number: u64| {
        // The verdict shares the seed, so each attempt meets fresh starts.
        let seed = options.seed.wrapping_add((number - 1).wrapping_mul(SEED_STRIDE));
        let options = Options { seed, ..*options };
        let trained = train_observed(problem, &options, &mut |progress| observe(Stage::Training(progress)))?;
        observe(Stage::Checking);
        trained.check()
    };
    let (mut checked, mut number) = (attempt(1)?, 1);
    while number < ATTEMPTS && options.effort >= LEAST_EFFORT_TO_RETRY && fails_narrowly(&checked.verdict) {
        number += 1;
        checked = attempt(number)?;
    }
    if number > 1 {
        checked.trained.options = *options;
        checked.trained.notes.push(format!(
            "This is attempt {number} of {ATTEMPTS}: training began again from another seed, because a few starts \
             failed the verdict. This verdict was given on fresh starts."
        ));
    }
    Ok(checked)
}

fn fails_narrowly(verdict: &Verdict) -> bool {
    let starts = &verdict.starts;
    let failing = (starts.fresh_failed + starts.searched_failed) as f64 / (starts.fresh + starts.searched) as f64;
    !verdict.passed() && verdict.stability.stable && failing > 0.0 && failing <= NARROW
}

/// Trains a controller once, with no verdict, or refuses a problem that has none.
pub fn train(problem: &Problem, options: &Options) -> Result<Trained, Error> {
    train_observed(problem, options, &mut |_| {})
}

fn train_observed(problem: &Problem, options: &Options, observe: &mut dyn FnMut(Progress)) -> Result<Trained, Error> {
    let Options { seed, effort, adaptive } = *options;
    if !(effort > 0.0 && effort.is_finite()) {
        return Err(Error::Effort(effort));
    }
    let design = Design::new(problem)?;
    let budget = automatic::Options { seed, effort };
    let (automatic::Trained { controller, curve, notes }, frozen) = if adaptive {
        let Adaptive { trained, frozen } = adaptive::train(&design, &budget, observe)?;
        (trained, Some(frozen))
    } else if let Objective::Ideal(_) = problem.objective {
        (costate_fpd::train(&design, &budget, observe)?, None)
    } else {
        observer::check(&design)?;
        let trained = automatic::train(&design, &budget, observe);
        (automatic::Trained { controller: observer::attach(&design, trained.controller)?, ..trained }, None)
    };
    let notes = [design.notes(), &notes].concat();
    Ok(Trained { design, controller, frozen, curve, notes, options: *options })
}

impl Trained {
    /// Gives the verdict on the controller as it will be exported. An adaptive one is tried on changed plants too.
    pub fn check(self) -> Result<Checked, Error> {
        let Self { design, controller, options: Options { seed, effort, .. }, .. } = &self;
        let baseline = controller.randomised.as_ref().and_then(|_| costate_fpd::linearised(design).ok());
        let settings = Settings { seed: *seed, baseline, ..Settings::default() };
        // Half the effort comes close enough for a comparison.
        let budget = automatic::Options { seed: *seed, effort: effort / 2.0 };
        let retrain = |changed: &Design| automatic::train(changed, &budget, &mut |_| {}).controller;
        let adapt = |frozen| costate_verify::adaptation(design, [controller, frozen], &retrain, *seed);
        // Retraining a small plant takes one thread, so it does not wait for the verdict.
        let (adaptation, verdict) =
            rayon::join(|| self.frozen.as_ref().map(adapt), || costate_verify::check(design, controller, &settings));
        let mut verdict = verdict?;
        if let Some(adaptation) = adaptation.filter(|_| verdict.passed()) {
            verdict.adaptation = adaptation?;
        }
        Ok(Checked { trained: self, verdict })
    }
}

impl Checked {
    /// The controller as `controller.costate` holds it.
    pub fn saved(&self) -> Saved {
        Saved { controller: self.trained.controller.clone(), passed: self.verdict.passed() }
    }

    /// The report on it, as a self-contained HTML page.
    pub fn html(&self, title: &str) -> String {
        let Self { trained: Trained { design, controller, curve, notes, .. }, verdict } = self;
        report::html(&Report { title, design, controller, verdict, curve, notes })
    }

    /// The controller as source code or ONNX, with its test vectors. One that failed its verdict is refused.
    pub fn export(&self, format: Format, name: &str) -> Result<Vec<File>, Error> {
        let options = costate_export::Options { name: name.to_owned(), unchecked: false };
        Ok(costate_export::export(&self.saved(), format, &options)?)
    }
}
