//! The trainer that needs no tuning, for problems with `[noise]` and `[ideal]`.
//!
//! It starts from the closed form of the plant linearised at rest, and stops there if the plant is linear. Otherwise
//! two networks learn corrections to that law and its costate, along noisy runs of the closed loop in SIMD lanes.

mod agent;
mod anchor;
mod evaluation;
mod head;
mod margins;
mod pose;
mod program;
mod refuse;
mod runs;
mod settings;
mod setup;
mod update;

use agent::MixtureAgent;
use costate_autodiff::{Tape, random};
use costate_controllers::design::Design;
use costate_strategies::automatic::{self, Options, Progress, Trained};
use costate_strategies::trainer::{Phase, Settings, Trainer};
use evaluation::Evaluation;
pub use program::linearised;
use runs::Draws;
use setup::Setup;
use update::ExpectedUpdate;

use crate::error::require;
use crate::{Error, Task};

/// Points on the learning curve of one attempt.
const CURVE_POINTS: usize = 50;
/// Losing this share of the trial runs calls for another attempt.
const RETRY_ABOVE: f64 = 0.05;
/// Each unit of effort buys one more attempt after the first two, up to this many in all.
const MOST_ATTEMPTS: u64 = 8;
/// The share of the effort for a deterministic law to start from, unless it has to swing an angle round.
const BRIEF: f64 = 0.2;
/// Losing this share in the end is divergence. Less is left to the verdict.
const DIVERGED_ABOVE: f64 = 0.5;
/// Trainings on tighter ideals, for a controller that lacks its margins.
const MOST_TIGHTENINGS: usize = 3;

/// Trains a randomised controller, calling `observe` now and then with the mean divergence of a step in recent runs.
///
/// The controller's density describes a *demand*, which is clipped to the control limits. Its means lie within them.
pub fn train(design: &Design, options: &Options, observe: &mut dyn FnMut(Progress)) -> Result<Trained, Error> {
    let task = Task::new(design)?;
    let (setup, law, optimal) = search(design, &task, options, observe)?;
    if !margins::is_fragile(design, &optimal.controller) {
        return Ok(optimal);
    }
    let softened = margins::softened(&setup, &law).map(|controller| Trained { controller, ..optimal.clone() });
    let tightened = || {
        let train = |tighter: Design| train_task(&tighter, &Task::new(&tighter).ok()?, options, observe).ok();
        let mut trained = margins::tightened(design).step_by(2).take(MOST_TIGHTENINGS).filter_map(train);
        trained.find(|it| !margins::is_fragile(design, &it.controller))
    };
    let Some(mut robust) = softened.or_else(tightened) else { return Ok(optimal) };
    robust.notes.push(automatic::ON_MARGINS.to_owned());
    Ok(robust)
}

/// [`train`] with other densities than the problem's: a learned model, correlated noise, or a mixture for the noise.
/// Make `task` with [`Task::new`] and [`Task::with_plant`]. The design still gives the rest point and the ranges.
pub fn train_task(
    design: &Design,
    task: &Task,
    options: &Options,
    observe: &mut dyn FnMut(Progress),
) -> Result<Trained, Error> {
    Ok(search(design, task, options, observe)?.2)
}

/// The best law of several attempts, with what it was trained on and its controller.
fn search<'a>(
    design: &'a Design,
    task: &'a Task,
    options: &Options,
    observe: &mut dyn FnMut(Progress),
) -> Result<(Setup<'a>, Tape, Trained), Error> {
    let finished = |setup: Setup<'a>, law: Tape, curve, notes| {
        let controller = program::controller(&setup, &law);
        Ok((setup, law, Trained { controller, curve, notes }))
    };
    let (&Options { seed, effort }, problem) = (options, design.problem());
    require(effort > 0.0 && effort.is_finite(), "the effort", effort, "positive")?;
    let mut setup = Setup::new(design, task)?;
    let components = setup.components;
    let (linear, mut curve, mut notes) = (setup.linear_mean(), Vec::new(), Vec::new());
    if setup.anchor.exact && components == 1 {
        notes.push("The plant is linear with constant noise, so the closed form is the optimum.".to_owned());
        let law = setup.plain_law(&linear);
        return finished(setup, law, curve, notes);
    }

    let closed_form = Evaluation::new(&setup, setup.plain_law(&linear), seed);
    let start = gentler(&mut setup, &closed_form, seed).unwrap_or(linear);
    let settings = settings::settings(&setup, effort);
    let mut attempt = |base: &Tape, number: u64| {
        let mut record = |Progress { done, cost }| {
            curve.push(Progress { done: done + number as f64, cost });
            observe(curve[curve.len() - 1]);
        };
        Evaluation::new(&setup, learn(&setup, base, &settings, (seed, number), &mut record), seed)
    };
    let mut best = attempt(&start, 0);
    if design.swings_up() || best.lost > RETRY_ABOVE {
        // A critic of the costate alone stays in the basin that it starts in. The trainer for costs can leave it.
        let brief = Options { seed, effort: if design.swings_up() { effort } else { BRIEF * effort } };
        let step = automatic::train(design, &brief, &mut |_| {}).controller.step;
        let base = setup.trace(|point| step.replay(point[0], &point[..step.inputs()]));
        best = best.or_better(attempt(&base, 1));
        if components == 1 {
            best = best.or_better(Evaluation::new(&setup, setup.plain_law(&base), seed));
        }
        notes.push("A second attempt started from the deterministic controller for the same ideal.".to_owned());
    }
    for number in (2..MOST_ATTEMPTS).take(effort as usize) {
        if best.lost > RETRY_ABOVE {
            best = best.or_better(attempt(&start, number));
        }
    }
    if components == 1 {
        best = best.or_better(closed_form);
    }
    if best.lost > DIVERGED_ABOVE {
        return Err(Error::RanAway { state: problem.states[best.culprit].name.clone(), percent: 100.0 * best.lost });
    }
    finished(setup, best.law, curve, notes)
}

/// A better start than a closed form that loses its runs by asking too much, as it may where a control's effect grows
/// faster than the control: the same law, held to a few of the ideal's standard deviations. It sets the reach too.
fn gentler(setup: &mut Setup<'_>, closed_form: &Evaluation, seed: u64) -> Option<Tape> {
    let (rest, holding) = pose::nominal(setup.design);
    let spreads = setup.task.densities(&rest, &holding).ideal_control.covariance_matrix().map_diagonal(f64::sqrt);
    let reaches = [4.0, 2.0, 1.0, 0.5].into_iter().map(|deviations| &spreads * deviations);
    let (mean, reach) = reaches.filter(|_| closed_form.lost > DIVERGED_ABOVE).find_map(|reach| {
        let mean = setup.softened_mean(reach.as_slice());
        (Evaluation::new(setup, setup.plain_law(&mean), seed).lost <= RETRY_ABOVE).then_some((mean, reach))
    })?;
    setup.anchor.reach.iter_mut().zip(&reach).for_each(|(usual, &reach)| *usual = usual.min(reach));
    Some(mean)
}

/// One attempt, from the mean `base`. Returns the law, as a tape from a point to a flat mixture.
fn learn(
    setup: &Setup<'_>,
    base: &Tape,
    settings: &Settings,
    (seed, number): (u64, u64),
    record: &mut dyn FnMut(Progress),
) -> Tape {
    let mut draws = Draws::new(random::stream(seed, 1 + number));
    let agent = MixtureAgent::new(setup, base, settings, &mut draws.rng);
    let block = Box::new(ExpectedUpdate::new(setup, &agent, settings, draws));
    let mut trainer = Trainer::with_blocks(agent, vec![block], settings.clone(), 1.0);
    let (interval, mut count, mut recent) = (settings.updates.div_ceil(CURVE_POINTS), 0, 0.0);
    trainer.train(Phase::first(settings.updates), None, |divergence| {
        (count, recent) = (count + 1, recent + divergence / interval as f64);
        if count % interval == 0 {
            record(Progress { done: count as f64 / settings.updates as f64, cost: std::mem::take(&mut recent) });
        }
    });
    trainer.agent().law.tape()
}
