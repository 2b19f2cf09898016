//! `costate check`.

use std::path::PathBuf;

use costate::verify::Settings;
use costate::{Checked, Options, Trained};

use super::outcome::Outcome;
use super::{ProblemArgs, Stop, Threads};

/// Give the verdict on a controller again, perhaps on another plant
#[derive(Debug, clap::Args)]
pub struct Check {
    #[command(flatten)]
    problem: ProblemArgs,
    /// The saved controller
    controller: PathBuf,
    /// Also write the reports into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Another seed gives other starts and other noise
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    #[command(flatten)]
    threads: Threads,
}

impl Check {
    pub fn run(self) -> Result<(), Stop> {
        self.threads.start()?;
        let (problem, controller) = (self.problem.read()?, costate::export::load(&self.controller)?.controller);
        let design = self.problem.design(&problem)?;
        let settings = Settings { seed: self.seed, plant_changed: !self.problem.set.is_empty(), ..Settings::default() };
        let verdict = costate::verify::check(&design, &controller, &settings)?;
        let (notes, options) = (design.notes().to_vec(), Options { seed: self.seed, ..Options::default() });
        let checked = Checked {
            trained: Trained { design, controller, frozen: None, curve: Vec::new(), notes, options },
            verdict,
        };
        let outcome = Outcome { source: &self.problem, checked: &checked, train_seconds: None };
        let Some(out) = self.out else { return outcome.conclude(None) };
        let (folder, files) = (if checked.verdict.passed() { out } else { out.join("failed") }, outcome.reports());
        costate::export::write_all(&folder, &files)?;
        outcome.conclude(Some((&folder, &files)))
    }
}
