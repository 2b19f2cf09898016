//! Whether the verdict tells the truth, on generated problems of many families.
//!
//! A controller that passes has its exported C run in a simulation that shares no equations, integrator or rules with
//! costate. Where one fails, the clipped LQR must fail too.

mod draw;
mod equations;
mod families;
mod firmware;
mod generator;
mod plant;
mod problem_file;
mod run;
mod scenario;
mod simulation;
#[cfg(test)]
mod tests;
mod trial;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, ensure};
use trial::Outcome;

/// Which problems to try.
#[derive(clap::Args)]
pub struct Arguments {
    /// How many problems.
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    count: u32,
    /// The number of the first. A number always gives the same problem.
    #[arg(long, default_value_t = 0)]
    first: u32,
    /// Keeps each problem's file, verdict and C in this folder.
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

/// Prints a line for each fault and refusal as it is found, and then the totals.
pub fn run(arguments: &Arguments) -> Result<()> {
    let first = u64::from(arguments.first);
    let (numbers, tally) = (Mutex::new(first..first + u64::from(arguments.count)), Mutex::new(Tally::default()));
    let next = || numbers.lock().expect("counting does not panic").next();
    let work = || -> Result<()> {
        // Small plants keep few threads busy, so each gets one, and several are tried at once.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build()?;
        while let Some(number) = next() {
            let name = format!("{} {number}", generator::family(number).name);
            let attempt = AssertUnwindSafe(|| pool.install(|| trial::try_plant(number, arguments.keep.as_deref())));
            // A panic is a bug to be reproduced, which takes the problem's number.
            let outcome = catch_unwind(attempt).unwrap_or_else(|_| Err(anyhow!("it panicked")));
            if outcome.is_err() {
                // Leaves the other workers nothing to begin.
                while next().is_some() {}
            }
            tally.lock().expect("counting does not panic").add(&name, &outcome.with_context(|| name.clone())?);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let workers: Vec<_> = (0..rayon::current_num_threads()).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })?;

    let Tally { passed, failed, refused, false_passes, false_fails } = tally.into_inner()?;
    println!(
        "{passed} passed, {failed} failed, {refused} refused; {false_passes} false passes, {false_fails} false fails"
    );
    ensure!(
        false_passes + false_fails == 0,
        "the verdict was wrong; `--first NUMBER --count 1 --keep DIR` gives a problem's files"
    );
    Ok(())
}

/// The false passes are among the passes, and the false fails among the fails.
#[derive(Default)]
struct Tally {
    passed: u32,
    failed: u32,
    refused: u32,
    false_passes: u32,
    false_fails: u32,
}

impl Tally {
    fn add(&mut self, name: &str, outcome: &Outcome) {
        match outcome {
            Outcome::Passed => self.passed += 1,
            Outcome::Failed => self.failed += 1,
            Outcome::Refused(cause) => {
                self.refused += 1;
                println!("refused: {name}: {cause}");
            }
            Outcome::FalsePass(cause) => {
                self.passed += 1;
                self.false_passes += 1;
                println!("false pass: {name}: {cause}");
            }
            Outcome::FalseFail(cause) => {
                self.failed += 1;
                self.false_fails += 1;
                println!("false fail: {name}: {cause}");
            }
        }
    }
}
