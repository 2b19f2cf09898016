//! The way from a problem with a [`Task`] to files: a goal to reach, a fixed duration, a motion, or switched controls.
//!
//! ```
//! use costate::{Options, ProblemFile, tasks};
//!
//! let text = r#"
//!     dt = 0.1
//!     horizon = 40
//!     cost = "dt"
//!     states.x = { start = [-2, 2] }
//!     controls.u = { limits = [-1, 1] }
//!     derivatives.x = "u"
//!     goal.x = [-0.1, 0.1]
//! "#;
//! let checked = tasks::solve(&ProblemFile::from_text("dash.toml", text).problem()?, &Options::default())?;
//! assert!(checked.verdict.passed());
//! // The quickest way is at full speed.
//! assert_eq!(checked.controller.start().step(&[1.5], &[]), [-1.0]);
//! # Ok::<(), costate::Error>(())
//! ```

use costate_controllers::Controller;
pub use costate_controllers::task::{TaskDesign, TaskRefusal};
use costate_export::{File, Format, Saved};
use costate_judge::task::Case;
use costate_plants::Problem;
pub use costate_plants::{Ending, Task};
use costate_strategies::automatic::task::Training;
use costate_strategies::automatic::{self, Progress, Trained};
use costate_verify::Settings;
pub use costate_verify::task::Verdict;

use crate::pipeline::{FIRST_RISK, LEAST_EFFORT_TO_RETRY, NARROW, SEED_STRIDE};
use crate::{Error, Options, Stage, small};

/// A task's controller and its verdict, whether passed or failed.
#[derive(Clone, Debug)]
pub struct Checked {
    /// The task.
    pub design: TaskDesign,
    /// The controller, with its estimator if it needs one.
    pub controller: Controller,
    /// What the checks found.
    pub verdict: Verdict,
    /// How the cost fell during training.
    pub curve: Vec<Progress>,
    /// What the user should know about the training.
    pub notes: Vec<String>,
    /// How it was trained.
    pub options: Options,
}

/// Trains a task's controller and gives its verdict, or refuses the task. This is what `costate train` does with one.
///
/// If the controller fails narrowly, from starts that are not impossible, it is trained on more strictly, and judged
/// again, on those and on other starts.
pub fn solve(problem: &Problem, options: &Options) -> Result<Checked, Error> {
    solve_observed(problem, options, &mut |_| {})
}

/// Like [`solve`], and tells `observe` what it is doing.
pub fn solve_observed(problem: &Problem, options: &Options, observe: &mut dyn FnMut(Stage)) -> Result<Checked, Error> {
    if !(options.effort > 0.0 && options.effort.is_finite()) {
        return Err(Error::Effort(options.effort));
    } else if options.adaptive {
        return Err(TaskRefusal::Adaptive.into());
    }
    small::admit(problem, options)?;
    let (design, is_small) = (TaskDesign::new(problem)?, options.within.is_some() || options.fixed);
    let design = if options.fixed { design.in_integers() } else { design };
    let mut checked = full(&design, options, if is_small { small::RISK } else { 0.0 }, observe)?;
    if is_small && checked.verdict.passed() {
        let (smaller, note) = small::task::smallest(&design, &checked.controller, options, observe)?;
        if let Some(smaller) = smaller {
            (checked.controller, checked.verdict) = smaller;
        }
        checked.notes.push(note);
    }
    Ok(checked)
}

/// The full controller. Its verdicts leave some of their risk `spare`.
fn full(design: &TaskDesign, options: &Options, spare: f64, observe: &mut dyn FnMut(Stage)) -> Result<Checked, Error> {
    let judged = |training: &Training, seed: u64, risk: f64, failed_before: Vec<Case>| {
        let Trained { controller, curve, notes } = training.trained();
        let controller = small::task::simplified(controller);
        let (settings, suspects) =
            (Settings { seed, risk, ..Settings::default() }, [training.suspects(), failed_before]);
        let verdict = costate_verify::task::check_heeding(design, &controller, &settings, &suspects.concat())?;
        Ok::<_, Error>(Checked { design: design.clone(), controller, verdict, curve, notes, options: *options })
    };
    let budget = automatic::Options { seed: options.seed, effort: options.effort };
    let mut training = Training::new(design, &budget, &mut |it| observe(Stage::Training(it)));
    observe(Stage::Checking);
    let first = judged(&training, options.seed, FIRST_RISK - spare, Vec::new())?;
    let is_narrow = !first.verdict.passed() && first.verdict.findings.failing_share() <= NARROW / 4.0;
    if !is_narrow || first.verdict.possible == Some(false) || options.effort < LEAST_EFFORT_TO_RETRY {
        return Ok(first);
    }
    training.harden(&mut |it| observe(Stage::Training(it)));
    observe(Stage::Checking);
    let (seed, risk) = (options.seed.wrapping_add(SEED_STRIDE), Settings::default().risk - FIRST_RISK);
    let mut second = judged(&training, seed, risk, first.verdict.findings.suspects())?;
    second
        .notes
        .push("Training went on more strictly, because the first controller failed its verdict narrowly.".into());
    Ok(if second.verdict.passed() { second } else { first })
}

impl Checked {
    /// Gives the verdict on any controller that fits a task.
    pub fn new(design: TaskDesign, controller: Controller, seed: u64) -> Result<Self, Error> {
        let verdict = costate_verify::task::check(&design, &controller, &Settings { seed, ..Settings::default() })?;
        let options = Options { seed, ..Options::default() };
        Ok(Self { design, controller, verdict, curve: Vec::new(), notes: Vec::new(), options })
    }

    /// The controller as `controller.costate` holds it.
    pub fn saved(&self) -> Saved {
        Saved { controller: self.controller.clone(), passed: self.verdict.passed() }
    }

    /// The report on it, as a self-contained HTML page.
    #[cfg(feature = "report")]
    pub fn html(&self, title: &str) -> String {
        let Self { design, controller, verdict, curve, notes, options } = self;
        crate::report::task::html(&crate::report::task::Report {
            title,
            design,
            controller,
            verdict,
            curve,
            notes,
            seed: options.seed,
        })
    }

    /// The controller as source code or ONNX, with its test vectors. One that failed its verdict is refused.
    pub fn export(&self, format: Format, name: &str) -> Result<Vec<File>, Error> {
        let options = costate_export::Options { name: name.to_owned(), ..Default::default() };
        Ok(costate_export::export(&self.saved(), format, &options)?)
    }
}
