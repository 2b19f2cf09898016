//! The way from a problem to files: read, train, check, export.

use std::path::Path;

use costate_controllers::design::Design;
use costate_controllers::observer;
use costate_equations::ProblemFile;
use costate_plants::{Objective, Problem};
use costate_strategies::adaptive;
use costate_strategies::automatic::{self, Learnt, Progress};
use costate_verify::{Case, Settings, Verdict};

use crate::{Checked, Error, Options, Stage, Trained, fit, margins, small};

const ATTEMPTS: u64 = 3;
/// The largest share of failing starts that counts as a narrow failure.
pub(crate) const NARROW: f64 = 0.02;
/// Whoever asks for less effort than this wants a quick answer.
pub(crate) const LEAST_EFFORT_TO_RETRY: f64 = 0.25;
/// Of the 5 % chance that a passed verdict's bound is wrong, what the first verdict takes. The six that may follow
/// it, on three more attempts, two rivals and a governor, share the rest.
pub(crate) const FIRST_RISK: f64 = 0.04;
const LATER_RISK: f64 = 0.01 / 6.0;
/// Keeps the seeds of later attempts far from those that people choose.
pub(crate) const SEED_STRIDE: u64 = 0x9E37_79B9_7F4A_7C15;
const ON_SUSPECT: &str =
    "A proof turned up a start that the first controller failed from, so training began again and heeded it.";

/// Reads a problem file, with its tables and its fitted model, and with some parameters overridden.
pub fn read(path: impl AsRef<Path>, overrides: &[(String, f64)]) -> Result<Problem, Error> {
    fit::problem_of(&ProblemFile::open(path)?.set_all(overrides))
}

/// Trains a controller and gives its verdict, or refuses a problem that has none. This is what `costate train` does.
///
/// A controller that fails narrowly, from a few starts, is trained again from another seed, twice at most. One that
/// fails still, or costs no less than the clipped LQR or a constant command, gives way to those if they pass. The last
/// resort is a reference governor. Each must pass the cases that the earlier ones failed.
///
/// One that passes is proved, if that takes about a tenth of a second. A failing start that this turns up is trained on.
pub fn solve(problem: &Problem, options: &Options) -> Result<Checked, Error> {
    solve_observed(problem, options, &mut |_| {})
}

/// Like [`solve`], and tells `observe` what it is doing.
pub fn solve_observed(problem: &Problem, options: &Options, observe: &mut dyn FnMut(Stage)) -> Result<Checked, Error> {
    small::admit(problem, options)?;
    let mut solver = Solver { design: prepared(problem, options)?, options: *options, observe, suspects: Vec::new() };
    let best = solver.best_attempt()?.or_rival(&solver.suspects)?;
    let best = solver.governed(best)?;
    let Attempt { mut checked, learnt } = solver.proved(best)?;
    if let Some(learnt) = learnt.filter(|_| solver.is_small() && checked.verdict.passed()) {
        let full = Checked { proof: None, ..checked.clone() };
        let mut small = small::smallest(full, &learnt, &solver.suspects, solver.observe)?;
        if small.prove()?.is_none() {
            checked = small;
        }
    }
    if problem.has_stated_margins() {
        weigh_margins(problem, &mut checked);
    }
    Ok(checked)
}

struct Solver<'a> {
    design: Design,
    options: Options,
    observe: &'a mut dyn FnMut(Stage),
    /// Cases that some controller has failed. Every later one is trained and judged on them too.
    suspects: Vec<Case>,
}

/// A controller with its verdict and, unless it is randomised, the law in it.
struct Attempt {
    checked: Checked,
    learnt: Option<Learnt>,
}

impl Solver<'_> {
    fn is_small(&self) -> bool {
        self.options.within.is_some() || self.options.fixed
    }

    fn retries(&self) -> bool {
        self.options.effort >= LEAST_EFFORT_TO_RETRY
    }

    /// Trains and checks. Each `number` has a seed of its own.
    fn attempt(&mut self, number: u64) -> Result<Attempt, Error> {
        // The verdict shares the seed, so each attempt meets fresh starts.
        let options =
            Options { seed: self.options.seed.wrapping_add(number.wrapping_mul(SEED_STRIDE)), ..self.options };
        let observe = &mut |progress| (self.observe)(Stage::Training(progress));
        let (trained, learnt) = train_on(&self.design, &options, &self.suspects, observe)?;
        (self.observe)(Stage::Checking);
        let first_risk = if self.is_small() { FIRST_RISK - small::RISK } else { FIRST_RISK };
        let risk = if number == 0 { first_risk } else { LATER_RISK };
        learnt.iter().for_each(|learnt| self.suspect(&learnt.suspects));
        let checked = trained.check_at(risk, &self.suspects)?;
        self.suspect(&checked.verdict.suspects());
        Ok(Attempt { checked, learnt })
    }

    fn suspect(&mut self, cases: &[Case]) {
        self.suspects.retain(|known| !cases.contains(known));
        self.suspects.extend_from_slice(cases);
    }

    /// The first attempt; or, while they fail narrowly, the best of a few.
    fn best_attempt(&mut self) -> Result<Attempt, Error> {
        let failing = |attempt: &Attempt| failing_share(&attempt.checked.verdict, &[]);
        let (mut best, mut made) = (self.attempt(0)?, 1);
        // The runs that training knew to fail say nothing of how common a failure is.
        let known = best.learnt.as_ref().map_or(&[][..], |learnt| &learnt.suspects);
        let narrow = failing_share(&best.checked.verdict, known) <= NARROW;
        while made < ATTEMPTS && self.retries() && narrow && !best.checked.verdict.passed() {
            let next = self.attempt(made)?;
            if failing(&next) < failing(&best) {
                best = next;
            }
            made += 1;
        }
        if made > 1 {
            best.checked.trained.notes.push(format!(
                "This is the best of {made} attempts: training began again from another seed, because a few starts \
                 failed the verdict. Each verdict was given on fresh starts, and on those that had failed before."
            ));
        }
        Ok(best)
    }

    /// The attempt; or, if it has failed away from rest, one with a reference governor that passes.
    fn governed(&mut self, attempt: Attempt) -> Result<Attempt, Error> {
        let Checked { trained: Trained { options, .. }, verdict, .. } = &attempt.checked;
        let hopeful = !verdict.passed() && failing_share(verdict, &[]) < 1.0 && self.retries();
        let budget = automatic::Options { seed: options.seed, effort: options.effort };
        let governed = attempt.learnt.as_ref().filter(|_| hopeful).and_then(|it| it.governed(&budget, &self.suspects));
        let Some(learnt) = governed else { return Ok(attempt) };
        (self.observe)(Stage::Checking);
        self.suspect(&learnt.suspects);
        let checked = Trained::around(&learnt, options)?.check_at(LATER_RISK, &self.suspects)?;
        Ok(if checked.verdict.passed() { Attempt { checked, learnt: Some(learnt) } } else { attempt })
    }

    /// The attempt with its proof; or another that heeds a failing start which the proof turns up.
    fn proved(&mut self, mut attempt: Attempt) -> Result<Attempt, Error> {
        attempt.checked.trained.options = self.options;
        let Some(suspect) = attempt.checked.prove()?.filter(|_| self.retries()) else { return Ok(attempt) };
        self.suspects.push(suspect);
        let mut next = self.attempt(ATTEMPTS)?;
        next.checked.trained.options = self.options;
        next.checked.trained.notes.push(ON_SUSPECT.into());
        Ok(if next.checked.prove()?.is_none() && next.checked.verdict.passed() { next } else { attempt })
    }
}

impl Attempt {
    /// The clipped LQR or the constant command in its place, if those do as well.
    fn or_rival(mut self, suspects: &[Case]) -> Result<Self, Error> {
        let Some(own) = &self.learnt else { return Ok(self) };
        let rivals: Vec<_> = own.rivals().into_iter().filter(|rival| rival.law != own.law).collect();
        for rival in rivals {
            if let Some(checked) = self.checked.giving_way_to(&rival, suspects)? {
                self = Self { checked, learnt: Some(rival) };
            }
        }
        Ok(self)
    }
}

/// Adds what the stated margins cost; or, if the controller failed, which margins can be had.
fn weigh_margins(problem: &Problem, Checked { trained, verdict, .. }: &mut Checked) {
    let Trained { design, controller, frozen, options, .. } = trained;
    let budget = automatic::Options { seed: options.seed, effort: options.effort };
    if verdict.passed() {
        verdict.price = margins::price(design, frozen.as_ref().unwrap_or(controller), budget);
    } else if options.effort >= LEAST_EFFORT_TO_RETRY {
        verdict.advise(margins::attainable(problem, budget));
    }
}

/// The share of runs that fail, not counting the `known` ones; or one, if the fault lies elsewhere.
fn failing_share(verdict: &Verdict, known: &[Case]) -> f64 {
    let starts = &verdict.starts;
    let failed = starts.fresh_failed + starts.searched_failed;
    let foreseen = verdict.evidence.cases.iter().filter(|(case, cost)| cost.is_none() && known.contains(case)).count();
    let share = failed.saturating_sub(foreseen) as f64 / (starts.fresh + starts.searched) as f64;
    if verdict.passed() || (verdict.stability.stable && failed > 0) { share } else { 1.0 }
}

/// Trains a controller once, with no verdict, or refuses a problem that has none.
pub fn train(problem: &Problem, options: &Options) -> Result<Trained, Error> {
    if options.within.is_some() || options.fixed {
        return Err(Error::NeedsVerdict);
    }
    Ok(train_on(&prepared(problem, options)?, options, &[], &mut |_| {})?.0)
}

/// The design, unless the problem or the options are refused.
fn prepared(problem: &Problem, &Options { effort, adaptive, .. }: &Options) -> Result<Design, Error> {
    if !(effort > 0.0 && effort.is_finite()) {
        return Err(Error::Effort(effort));
    }
    let design = Design::new(problem).map_err(|refusal| fit::blame(problem, refusal.into()))?;
    if adaptive {
        adaptive::check(&design)?;
    } else if let Objective::Cost(_) = problem.objective {
        observer::check(&design).map_err(|error| fit::blame(problem, error.into()))?;
    }
    Ok(design)
}

/// A controller and, unless it is randomised, the law in it.
fn train_on(
    design: &Design,
    options: &Options,
    suspects: &[Case],
    observe: &mut dyn FnMut(Progress),
) -> Result<(Trained, Option<Learnt>), Error> {
    let budget = automatic::Options { seed: options.seed, effort: options.effort };
    if let Objective::Ideal(_) = design.problem().objective {
        return Ok((Trained::new(design, costate_fpd::train(design, &budget, observe)?, None, options), None));
    }
    let learnt = automatic::learn_heeding(design, &budget, suspects, observe);
    Ok((Trained::around(&learnt, options)?, Some(learnt)))
}

impl Checked {
    /// The `rival`, if it passes, and this controller has failed or is no cheaper.
    fn giving_way_to(&self, rival: &Learnt, suspects: &[Case]) -> Result<Option<Self>, Error> {
        let Trained { design, controller, frozen, options, .. } = &self.trained;
        let (plain, settings) =
            (observer::complete(design, &rival.law)?, Settings { seed: options.seed, ..Settings::default() });
        let own = frozen.as_ref().unwrap_or(controller);
        let wanting = !self.verdict.passed() || costate_verify::loses_to(design, [own, &plain], options.seed)?;
        if !(wanting && costate_verify::passes(design, &plain, &settings)?) {
            return Ok(None);
        }
        let other = Trained::around(rival, options)?.check_at(LATER_RISK, suspects)?;
        Ok(other.verdict.passed().then_some(other))
    }
}
