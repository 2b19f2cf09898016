//! The time of one training iteration, plant included, beside the same method in plain C.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use costate_autodiff::{Cohort, Pack};
use costate_strategies::online::{Learner, Schedule};

use super::narendra::{self, PLANT, Signal, TRAINING_STEPS};
use super::pole_cart::Setup;
use super::trials::{Sample, TRIALS, unless_diverged};

const ROUNDS: usize = 5;
/// Learners that run one at a time, ours and the C's, take the same time per iteration over fewer trials.
const SINGLE_TRIALS: u64 = 25;

/// Nanoseconds per iteration, for work that says how many it did.
fn per_iteration(work: impl FnOnce() -> Result<u64>) -> Result<f64> {
    let start = Instant::now();
    let iterations = work()?;
    Ok(start.elapsed().as_secs_f64() * 1e9 / iterations as f64)
}

#[derive(Clone, Copy)]
enum Case {
    PoleCart(Setup),
    Narendra,
}

impl Case {
    /// Trains one pack of trials from scratch, and returns the iterations of each.
    fn train<P: Pack>(self, first_trial: u64) -> Result<u64> {
        match self {
            Self::PoleCart(setup) => {
                let mut learner = setup.learner::<P, _>(first_trial, setup.cart(1.0))?;
                unless_diverged(learner.follow(&setup.plan(), &mut setup.cart(1.0)))?;
                Ok(learner.count())
            }
            Self::Narendra => {
                let mut learner = Learner::<P, _>::new(&narendra::settings(first_trial), PLANT, Schedule::Classical)?;
                let (plan, mut references) =
                    (narendra::plan(TRAINING_STEPS, true), Signal::Training.references(first_trial));
                unless_diverged(learner.follow_with(&plan, &mut { PLANT }, &mut references, &mut |_| {}))?;
                Ok(learner.count())
            }
        }
    }

    /// A study in packs of 64 trials, and one of 48 if that holds the rest. Spare lanes cost time, and count for nothing.
    fn time_study(self, trials: u64) -> Result<f64> {
        let pack = |first: u64| match trials - first {
            left @ ..=48 => Ok(left * self.train::<Cohort<3>>(first)?),
            left => Ok(left.min(64) * self.train::<Cohort<4>>(first)?),
        };
        per_iteration(|| (0..trials).step_by(64).map(pack).sum())
    }

    fn time_single(self) -> Result<f64> {
        per_iteration(|| (0..SINGLE_TRIALS).map(|trial| self.train::<f64>(trial)).sum())
    }

    /// The baseline's source file, and its arguments.
    fn baseline(self) -> (&'static str, [String; 2]) {
        match self {
            Self::PoleCart(Setup { inputs, hidden, .. }) => {
                ("baseline_polecart", [format!("inputs={inputs}"), format!("hidden={hidden}")])
            }
            Self::Narendra => ("baseline_narendra", ["generic".into(), "refine=0".into()]),
        }
    }

    fn compile(self, sources: &Path, scratch: &Path) -> Result<PathBuf> {
        let (name, _) = self.baseline();
        let (source, program) = (sources.join(name).with_extension("c"), scratch.join(name));
        if !program.exists() {
            let mut gcc = Command::new("gcc");
            gcc.args(["-O3", "-march=native"]).arg(&source).arg("-o").arg(&program).arg("-lm");
            ensure!(gcc.status().context("cannot run gcc")?.success(), "cannot compile {}", source.display());
        }
        Ok(program)
    }

    /// The baseline's own figure, which covers its training and not its tests.
    fn time_baseline(self, program: &Path) -> Result<f64> {
        let output = Command::new(program).args(self.baseline().1).arg(format!("trials={SINGLE_TRIALS}")).output()?;
        let text = String::from_utf8(output.stdout)?;
        let figure = text.lines().find_map(|line| line.strip_prefix("ns_per_iteration "));
        Ok(figure.context("the baseline printed no `ns_per_iteration`")?.parse()?)
    }
}

/// Times a study of 100 trials and a single learner on each plant, on one thread.
pub fn bench(baselines: Option<&Path>) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let carts = [Setup::new(3, 1), Setup::new(6, 1), Setup::new(6, 3)];
    let carts = carts.map(|setup| (format!("pole-cart {}", setup.name()), Case::PoleCart(setup)));
    println!("On-line DHP, Classical: nanoseconds per iteration of one trial, median of {ROUNDS} rounds");
    for (name, case) in carts.into_iter().chain([("Narendra".into(), Case::Narendra)]) {
        let program = baselines.map(|sources| case.compile(sources, scratch.path())).transpose()?;
        let mut rounds = Vec::new();
        for _ in 0..ROUNDS {
            let baseline = program.as_deref().map_or(Ok(f64::NAN), |program| case.time_baseline(program))?;
            rounds.push([case.time_study(TRIALS as u64)?, case.time_single()?, baseline]);
        }
        let [study, single, c] = [0, 1, 2].map(|column| Sample::of(rounds.iter().map(|round| round[column])).median());
        let large = case.time_study(1000)?;
        print!("{name:16} study of {TRIALS} {study:5.1}   of 1000 (one round) {large:5.1}   single {single:4.0}");
        if program.is_some() {
            print!("   C {c:4.0}   study {:4.1} times as fast   single {:.2} times its time", c / study, single / c);
        }
        println!();
    }
    Ok(())
}
