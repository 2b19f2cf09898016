//! Whether it has learnt, by real episodes alone.

use std::fmt;

use costate_plants::{Interval, significant};

use crate::episode::{Outcome, Trial};
use crate::model::{Ending, Model};

/// With fewer episodes than this behind it, a verdict says so.
const FEW: usize = 5;

/// One turn of fitting, training and acting.
#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    /// The steps that had been taken when it began.
    pub steps: usize,
    /// The model's error in a step, as a share of how steps vary.
    pub model_error: f64,
    /// Whether its episodes were tests. Else they were practice, with noise on the actions.
    pub tested: bool,
    /// Its episodes, or why there was no controller.
    pub trials: Result<Vec<Trial>, String>,
}

/// What real episodes show of a learnt controller.
#[derive(Clone, Debug, PartialEq)]
pub struct Verdict {
    /// Why it has not learnt. Empty if it has.
    pub causes: Vec<String>,
    /// What is worth knowing all the same.
    pub cautions: Vec<String>,
    /// The tests of the controller that is returned. Its model had seen none of them.
    pub trials: Vec<Trial>,
    /// The calls of `step`.
    pub steps: usize,
    /// The calls of `reset`.
    pub resets: usize,
    /// What was found out about the environment, each under a heading.
    pub findings: Vec<(&'static str, String)>,
    /// How it went.
    pub rounds: Vec<Round>,
}

impl Verdict {
    /// Whether it has learnt.
    pub fn passed(&self) -> bool {
        self.causes.is_empty()
    }

    /// Adds the causes and the cautions that follow from its trials, where an episode is believed to last `horizon`.
    pub(crate) fn judged(mut self, horizon: usize) -> Self {
        let count = |outcome: Outcome| self.trials.iter().filter(|it| it.outcome == outcome).count();
        let (told, failed, unsettled) = (self.told(), count(Outcome::Failed), count(Outcome::Unsettled));
        if failed > 0 {
            self.causes.push(format!("{failed} of {told} real episodes ended in a failure"));
        }
        if unsettled > 0 {
            self.causes
                .push(format!("{unsettled} of {told} real episodes did not come to the rewards that it aims for"));
        }
        if count(Outcome::Short) > 0 {
            self.causes.push("there are better rewards beyond where it comes to rest; give it more steps".into());
        }
        let longest = self.trials.iter().map(|it| it.steps).max().unwrap_or(0);
        let is_brief = longest < horizon && count(Outcome::Arrived) == 0;
        if told == 0 && self.causes.is_empty() {
            self.causes.push("the steps ran out before a real episode could show that it works; give it more".into());
        }
        if self.passed() && told < FEW {
            self.cautions.push("So few episodes say little of other starts. With more steps it runs more.".into());
        }
        if self.passed() && is_brief {
            self.cautions
                .push(format!("No test lasted more than {longest} steps, so a slow drift may not have shown."));
        }
        self
    }

    /// The trials that came to an end.
    fn told(&self) -> usize {
        self.trials.iter().filter(|it| it.outcome != Outcome::Cut).count()
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.passed(), self.told()) {
            (true, 1) => {
                writeln!(out, "Passed: in its one real episode, it came to the best rewards that it knows of.")?
            }
            (true, told) => {
                writeln!(out, "Passed: in all {told} real episodes, it came to the best rewards that it knows of.")?
            }
            (false, _) => writeln!(out, "FAILED: it has not learnt: {}.", self.causes.join("; "))?,
        }
        self.cautions.iter().try_for_each(|caution| writeln!(out, "  Caution: {caution}"))?;
        let experience = format!("{} steps and {} resets, in {} rounds", self.steps, self.resets, self.rounds.len());
        let test = |it: &Trial| format!("{} in {}", significant(it.reward, 4), it.steps);
        let tests = self.trials.iter().map(test).collect::<Vec<_>>().join(", ");
        let lines = [("Experience", experience), ("Returns in steps", tests)].into_iter().chain(self.findings.clone());
        lines.filter(|(_, text)| !text.is_empty()).try_for_each(|(heading, text)| writeln!(out, "  {heading:17}{text}"))
    }
}

/// What a model says of its environment, in words.
pub(crate) fn findings(model: &Model) -> Vec<(&'static str, String)> {
    let Model { layout, reward, starts, .. } = model;
    let list = |items: &mut dyn Iterator<Item = String>| items.collect::<Vec<_>>().join(", ");
    let places = |places: &[usize]| list(&mut places.iter().map(|place| format!("observation[{place}]")));
    let range = |it: Interval| format!("[{}, {}]", significant(it.low, 3), significant(it.high, 3));
    let percent = |share: f64| format!("{:.2} %", 100.0 * share);
    let states = || layout.states.iter().map(|reading| reading.name()).zip(starts);
    let ending = match &model.ending {
        Ending::Never => "none was seen".to_owned(),
        Ending::Goal { .. } => "a goal".to_owned(),
        Ending::Failure(bounds) => {
            let mut bounded =
                states().zip(bounds).filter(|(_, bounds)| **bounds != Interval::ALL).map(|((name, start), it)| {
                    format!(
                        " {name} leaves {}",
                        range(Interval::new(start.middle() + it.low, start.middle() + it.high))
                    )
                });
            format!("a failure:{}", list(&mut bounded)).trim_end_matches(':').to_owned()
        }
    };
    let terms: usize = model.motion.iter().map(|formula| formula.terms.len()).sum();
    let unused: Vec<usize> = layout.idle.iter().map(|it| it.0).chain(layout.dependent.iter().copied()).collect();
    vec![
        ("Starts", list(&mut states().map(|(name, start)| format!("{name} in {}", range(*start))))),
        ("Angles", list(&mut layout.states.iter().filter(|it| it.is_angle()).map(|it| it.name()))),
        ("Goals", places(&layout.goals)),
        ("Not used", places(&unused)),
        ("Motion", format!("{terms} terms, which leave {} of a step", percent(model.error()))),
        ("Reward", format!("{} terms, which leave {}", reward.terms.len(), percent(reward.error))),
        ("Ending", ending),
    ]
}
