//! A regulator's candidates: a steady filter, the laws that need no training, and students of the full law.

use costate_controllers::design::Design;
use costate_controllers::{Controller, observer};
use costate_device::Precision;
use costate_strategies::automatic::{self, Learnt, Student, Teacher};
use costate_verify::{Case, Settings, short};

use super::experience;
use super::meter::{Excess, Meter};
use super::request::{NONE_SMALLER, RISK, allowed};
use crate::{Checked, Error, Options, Stage, Trained};

/// Two untrained laws, the students and the full law, each in two precisions.
const MOST_VERDICTS: usize = 2 * (2 + MOST_STUDENTS + 1);
/// The students that may go on to the trainer's check.
const MOST_STUDENTS: usize = 4;

/// What the options ask for in place of the `full` controller, which has passed and has this law.
pub(crate) fn smallest(
    full: Checked,
    learnt: &Learnt,
    suspects: &[Case],
    observe: &mut dyn FnMut(Stage),
) -> Result<Checked, Error> {
    let Trained { design, controller, frozen, options, notes, .. } = &full.trained;
    let meter = Meter::new(design, frozen.as_ref().unwrap_or(controller), options.seed)?;
    let allowed = allowed(options);
    let mut search = Search { meter, options, allowed, suspects: suspects.to_vec(), observe };
    let base = search.with_cheapest_filter(learnt)?;
    let mut found = if options.within.is_some() { search.smaller(&base)? } else { None };
    if found.is_none() && (options.fixed || base.design.detuning().steady_gain) {
        found = search.judged(&base, "the full law", true)?;
    }
    let Some(Found { mut checked, law, excess }) = found.filter(|it| options.fixed || it.checked.verdict.passed())
    else {
        let mut kept = full.clone();
        kept.trained.notes.push(NONE_SMALLER.to_owned());
        return Ok(kept);
    };
    if options.within.is_some() && checked.verdict.passed() && excess.mean > allowed {
        return Err(Error::Dearer(short(100.0 * excess.mean)));
    }
    let steady = checked.trained.design.detuning().steady_gain;
    let parts = [(steady, ", with a steady gain in the filter"), (options.fixed, ", in integers")];
    let form: String = parts.into_iter().filter_map(|(present, words)| present.then_some(words)).collect();
    checked.trained.notes = notes.clone();
    checked.trained.notes.push(excess.note(&format!("{law}{form}"), controller));
    Ok(checked)
}

struct Search<'a> {
    meter: Meter<'a>,
    options: &'a Options,
    /// The share of the full controller's cost that may be added.
    allowed: f64,
    /// Cases that some controller has failed.
    suspects: Vec<Case>,
    observe: &'a mut dyn FnMut(Stage),
}

/// A candidate with its verdict.
struct Found {
    checked: Checked,
    /// What its law is, in words.
    law: String,
    excess: Excess,
}

impl Search<'_> {
    fn is_affordable(&self, learnt: &Learnt) -> Result<bool, Error> {
        let controller = observer::complete(&learnt.design, &learnt.law)?;
        Ok(self.meter.excess(&controller, self.allowed)?.is_within(self.allowed))
    }

    /// Whether a law costs little enough, and shows no sign of failing. That is quicker to find out than a verdict.
    fn is_promising(&self, learnt: &Learnt) -> Result<bool, Error> {
        let settings = Settings { seed: self.options.seed, ..Settings::default() };
        let controller = observer::complete(&learnt.design, &learnt.law)?;
        Ok(self.is_affordable(learnt)? && costate_verify::passes(&learnt.design, &controller, &settings)?)
    }

    /// The same law behind a filter with a steady gain, if integers need that or it will do.
    fn with_cheapest_filter(&self, learnt: &Learnt) -> Result<Learnt, Error> {
        let steady = Learnt { design: learnt.design.with_steady_gain(), ..learnt.clone() };
        let has_choice = !learnt.design.problem().measurements.is_empty() && !self.options.adaptive;
        let exists = |design: &Design| observer::check(design).is_ok();
        let will_do = has_choice && (self.options.fixed || (exists(&steady.design) && self.is_promising(&steady)?));
        Ok(if will_do { steady } else { learnt.clone() })
    }

    /// The first to pass of: no law, the LQR, and ever larger students.
    fn smaller(&mut self, base: &Learnt) -> Result<Option<Found>, Error> {
        let [linear, constant] = base.rivals();
        for (rival, law) in [(constant, "the command at rest"), (linear, "the clipped LQR")] {
            if self.is_promising(&rival)?
                && let Some(found) = self.judged(&rival, law, false)?
            {
                return Ok(Some(found));
            }
        }
        let Some(agent) = &base.agent else { return Ok(None) };
        let teacher = Teacher::new(
            &base.design,
            agent,
            automatic::Options { seed: self.options.seed, effort: self.options.effort },
        );
        let ladder = teacher.ladder();
        let mut students: Vec<Option<Option<Student>>> = ladder.iter().map(|_| None).collect();
        // Cost falls with size, by and large, so bisection finds the first rung that is cheap enough.
        let (mut rung, mut above) = (0, ladder.len());
        while rung < above {
            let middle = (rung + above) / 2;
            let student = self.taught(&teacher, ladder[middle], base)?;
            (rung, above) = if student.is_some() { (rung, middle) } else { (middle + 1, above) };
            students[middle] = Some(student);
        }
        for stride in (0..MOST_STUDENTS).map(|failures| failures.max(1)) {
            let Some(&hidden) = ladder.get(rung) else { break };
            let student = students[rung].take().map_or_else(|| self.taught(&teacher, hidden, base), Ok)?;
            if let Some(mended) = student.and_then(|student| teacher.mended(student))
                && let Some(found) = self.judged(&base.with_agent(mended), &in_words(hidden), false)?
            {
                return Ok(Some(found));
            }
            rung += stride;
        }
        Ok(None)
    }

    /// A student, if it costs little enough.
    fn taught(&mut self, teacher: &Teacher<'_>, hidden: &[usize], base: &Learnt) -> Result<Option<Student>, Error> {
        (self.observe)(Stage::Shrinking);
        let student = teacher.teach(hidden);
        Ok(self.is_affordable(&base.with_agent(student.agent().clone()))?.then_some(student))
    }

    /// The law as it will be exported, if it costs little enough and passes. The `last` resort is given regardless.
    fn judged(&mut self, learnt: &Learnt, law: &str, last: bool) -> Result<Option<Found>, Error> {
        let plain = Trained::around(learnt, self.options)?;
        let mut forms = vec![None];
        if self.options.fixed {
            let experience = experience::of_regulator(&plain.design, &plain.controller, self.options.seed)?;
            let in_integers = |precision| costate_device::fixed(&plain.controller, &experience, precision).map(Some);
            forms = vec![in_integers(Precision::Coarse)?, in_integers(Precision::Fine)?];
        }
        let finest = forms.len() - 1;
        for (at, fixed) in forms.into_iter().enumerate() {
            let trained = Trained { controller: Controller { fixed, ..plain.controller.clone() }, ..plain.clone() };
            let excess = self.meter.excess(trained.frozen.as_ref().unwrap_or(&trained.controller), self.allowed)?;
            let regardless = last && at == finest;
            if regardless || excess.is_within(self.allowed) {
                (self.observe)(Stage::Checking);
                let checked = trained.check_at(RISK / MOST_VERDICTS as f64, &self.suspects)?;
                self.suspects.extend(checked.verdict.suspects());
                if regardless || checked.verdict.passed() {
                    return Ok(Some(Found { checked, law: law.to_owned(), excess }));
                }
            }
        }
        Ok(None)
    }
}

fn in_words(hidden: &[usize]) -> String {
    match hidden {
        [] => "a trained law with no hidden units".to_owned(),
        [1] => "a network of one hidden unit".to_owned(),
        _ => format!(
            "a network of {} hidden units",
            hidden.iter().map(usize::to_string).collect::<Vec<_>>().join(" and ")
        ),
    }
}
