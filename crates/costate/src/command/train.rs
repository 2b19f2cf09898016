//! `costate train`.

use std::path::PathBuf;
use std::time::Instant;

use costate::export::{File, Origin, Traced};
use costate::verify::short;
use costate::{Options, ProblemFile, Progress, Stage};

use super::judged::Judged;
use super::outcome::Outcome;
use super::progress::Activity;
use super::results::{FAILED, holds_a_controller, write_failed, write_passed};
use super::{ProblemArgs, Stop, Threads, number, tell};

/// Train a controller, check it, and write it as C with its reports
#[derive(Debug, clap::Args)]
pub struct Train {
    #[command(flatten)]
    problem: ProblemArgs,
    /// The folder for the results; a controller that fails its verdict goes to DIR/failed, and the one before to DIR/last-passed
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The same seed gives the same controller
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    threads: Threads,
    /// Scale the training budget, retries included
    #[arg(long, value_name = "F", default_value_t = 1.0, value_parser = number, allow_negative_numbers = true)]
    effort: f64,
    /// Make a controller that goes on learning while it runs
    #[arg(long)]
    adaptive: bool,
    /// Make the cheapest step that passes, and costs at most P per cent more than the full controller
    #[arg(long, value_name = "P", value_parser = number, allow_negative_numbers = true)]
    within: Option<f64>,
    /// Make a controller that computes in 32-bit integers
    #[arg(long)]
    fixed: bool,
}

impl Train {
    pub fn run(self) -> Result<(), Stop> {
        self.threads.start()?;
        let (checked, origin, seconds) = match self.solve() {
            Ok(solved) => solved,
            Err(stop) if stop.status() == 1 => return self.record_failure(&[]).and(Err(stop)),
            Err(stop) => {
                if holds_a_controller(&self.out) {
                    tell(format_args!("note: {} still holds the results of an earlier training", self.out.display()));
                }
                return Err(stop);
            }
        };
        let traced = Traced { saved: checked.saved(), origin: Some(origin) };
        let origin = traced.origin.as_ref();
        let outcome = Outcome { source: &self.problem, checked: &*checked, train_seconds: Some(seconds), origin };
        if traced.saved.passed {
            let files = write_passed(&self.out, &traced, outcome.reports())?;
            outcome.conclude(Some((&self.out, &files)))
        } else {
            let files = [vec![traced.to_file()], outcome.reports()].concat();
            self.record_failure(&files)?;
            outcome.conclude(Some((&self.out.join(FAILED), &files)))
        }
    }

    /// The controller, what it was made from, and the seconds until it was final.
    fn solve(&self) -> Result<(Box<dyn Judged>, Origin, f64), Stop> {
        let Self { problem: ProblemArgs { problem: path, set }, seed, effort, adaptive, within, fixed, .. } = self;
        let (activity, began, mut seconds) = (Activity::new("reading the problem"), Instant::now(), 0.0);
        let file = ProblemFile::open(path)?.set_all(set);
        let problem = costate::fit::problem_of(&file)?;
        activity.forewarn(&problem);
        activity.doing(if problem.task.is_some() {
            "surveying the task"
        } else {
            "finding the rest points and the LQR"
        });
        let options = Options { seed: *seed, effort: *effort, adaptive: *adaptive, within: *within, fixed: *fixed };
        let observe = &mut |stage| match stage {
            Stage::Training(Progress { done, cost }) if done > 1.0 => {
                activity.doing(format!("training further, cost {}", short(cost)))
            }
            Stage::Training(Progress { done, cost }) => {
                activity.partly("training", done, &format!("cost {}", short(cost)))
            }
            Stage::Shrinking => activity.doing("training smaller laws"),
            Stage::Checking => {
                seconds = began.elapsed().as_secs_f64();
                activity.doing("checking");
            }
        };
        let solved = match problem.task {
            Some(_) => {
                costate::tasks::solve_observed(&problem, &options, observe).map(|it| Box::new(it) as Box<dyn Judged>)
            }
            None => costate::solve_observed(&problem, &options, observe).map(|it| Box::new(it) as _),
        };
        let origin = Origin {
            problem: path.file_name().unwrap_or_default().display().to_string(),
            checksum: Origin::checksum_of(file.text()),
            set: set.clone(),
            seed: *seed,
            effort: *effort,
            adaptive: *adaptive,
            within: *within,
        };
        Ok((solved.map_err(|error| self.problem.located(error))?, origin, seconds))
    }

    fn record_failure(&self, files: &[File]) -> Result<(), Stop> {
        if let Some(kept) = write_failed(&self.out, files)? {
            tell(format_args!("note: the last controller that passed is now in {}", kept.display()));
        }
        Ok(())
    }
}
