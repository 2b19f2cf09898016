//! `costate train`.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Instant;

use costate::export::{File, write_all};
use costate::verify::short;
use costate::{Format, Options, Progress, Stage};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::outcome::{Outcome, REPORTS};
use super::{ProblemArgs, Stop, Threads, number};

/// Train a controller, check it, and write it as C with its reports
#[derive(Debug, clap::Args)]
pub struct Train {
    #[command(flatten)]
    problem: ProblemArgs,
    /// The folder for the results; a controller that fails its verdict goes to DIR/failed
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
}

impl Train {
    pub fn run(self) -> Result<(), Stop> {
        self.threads.start()?;
        let bar = std::io::stderr().is_terminal().then(progress_bar);
        let options = Options { seed: self.seed, effort: self.effort, adaptive: self.adaptive };
        let (began, mut seconds) = (Instant::now(), 0.0);
        let solved = costate::solve_observed(&self.problem.read()?, &options, &mut |stage| {
            if stage == Stage::Checking {
                seconds = began.elapsed().as_secs_f64();
            }
            bar.iter().for_each(|bar| show(bar, stage));
        });
        drop(bar);
        let checked = solved.map_err(|error| self.problem.located(error))?;
        let outcome = Outcome { source: &self.problem, checked: &checked, train_seconds: Some(seconds) };
        let (saved, failed) = (checked.saved().to_file(), self.out.join("failed"));
        let mut files: Vec<File> = [saved.clone()].into_iter().chain(outcome.reports()).collect();
        if checked.verdict.passed() {
            files.extend(checked.export(Format::C, "controller")?);
            write_all(&self.out, &files)?;
            clear(&failed, &saved.name);
            outcome.conclude(Some((&self.out, &files)))
        } else {
            write_all(&failed, &files)?;
            outcome.conclude(Some((&failed, &files)))
        }
    }
}

const BAR_STEPS: u64 = 1000;

fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("training {bar:40} {percent:>3}%  {msg}").expect("the template is valid");
    ProgressBar::new(BAR_STEPS).with_style(style).with_finish(ProgressFinish::AndClear)
}

fn show(bar: &ProgressBar, stage: Stage) {
    match stage {
        Stage::Training(Progress { done, cost }) => {
            bar.set_position((done * BAR_STEPS as f64) as u64);
            bar.set_message(format!("cost {}", short(cost)));
        }
        Stage::Checking => bar.set_message("checking"),
    }
}

/// Removes what an earlier failure wrote, and its folder unless the user has put something else there.
fn clear(failed: &Path, saved: &str) {
    for name in REPORTS.into_iter().chain([saved]) {
        std::fs::remove_file(failed.join(name)).ok();
    }
    std::fs::remove_dir(failed).ok();
}
