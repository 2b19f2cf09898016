//! `costate check`.

use std::path::PathBuf;

use costate::controllers::observer;
use costate::export::{Origin, Saved, Traced};
use costate::plants::Objective;
use costate::verify::Settings;
use costate::{Checked, Options, ProblemFile, Trained, tasks};

use super::bench::{Bench, nominal};
use super::judged::Judged;
use super::outcome::Outcome;
use super::progress::Activity;
use super::results::write_check;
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
        let (traced, activity) = (Traced::load(&self.controller)?, Activity::new("reading the problem"));
        let (problem, origin) = (self.problem.read()?, traced.origin.clone());
        let checked: Box<dyn Judged> = if problem.task.is_some() {
            activity.doing("checking");
            Box::new(tasks::Checked::new(tasks::TaskDesign::new(&problem)?, traced.saved.controller, self.seed)?)
        } else {
            Box::new(self.as_regulator(traced, &activity)?)
        };
        drop(activity);
        let outcome =
            Outcome { source: &self.problem, checked: &*checked, train_seconds: None, origin: origin.as_ref() };
        let Some(out) = self.out else { return outcome.conclude(None) };
        let files = outcome.reports();
        outcome.conclude(Some((&write_check(&out, &files, checked.findings().passed)?, &files)))
    }

    fn as_regulator(&self, traced: Traced, activity: &Activity) -> Result<Checked, Stop> {
        let Bench { design, hopeless } = Bench::new(&self.problem, &traced, activity)?;
        // The LQR beside the controller knows no more of this plant than the controller does.
        let known = nominal(&self.problem, &traced).filter(|it| matches!(it.problem().objective, Objective::Cost(_)));
        let baseline = known.as_ref().and_then(|known| observer::attach(known, known.linear()).ok());
        // A standstill beside a goal that is out of reach is no pass.
        let plant_changed = !self.problem.set.is_empty() && hopeless.is_none();
        let mut notes = design.notes().to_vec();
        notes.extend(hopeless);
        if baseline.is_none() && self.is_another_plant(&traced) {
            notes.push(
                "The controller was trained on another plant, and any LQR beside it is made for this one.".into(),
            );
        }

        activity.doing("checking");
        let Saved { controller, .. } = traced.saved;
        let settings = Settings { seed: self.seed, plant_changed, baseline, ..Settings::default() };
        let verdict = costate::verify::check(&design, &controller, &settings)?;
        let options = Options { seed: self.seed, ..Options::default() };
        Ok(Checked {
            trained: Trained { design, controller, frozen: None, curve: Vec::new(), notes, options },
            verdict,
            proof: None,
        })
    }

    /// Whether the file, or its overrides, are known to differ from those of the training.
    fn is_another_plant(&self, traced: &Traced) -> bool {
        let Some(origin) = &traced.origin else { return !self.problem.set.is_empty() };
        let is_edited = |file: ProblemFile| Origin::checksum_of(file.text()) != origin.checksum;
        origin.set != self.problem.set || ProblemFile::open(&self.problem.problem).is_ok_and(is_edited)
    }
}
