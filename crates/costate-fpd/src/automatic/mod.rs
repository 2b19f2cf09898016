//! The trainer that needs no tuning, for problems with `[noise]` and `[ideal]`.
//!
//! It starts from the closed form of the plant linearised at rest, and stops there if the plant is linear. Otherwise
//! two networks learn corrections to that law and its costate, along noisy runs of the closed loop in SIMD lanes.

mod agent;
mod anchor;
mod learner;
mod plan;
mod pose;
mod program;
mod refuse;
mod runs;
mod setup;
mod trial;
mod window;

use agent::Agent;
use costate_autodiff::{Lanes, Tape, random};
use costate_controllers::Controller;
use costate_controllers::design::Design;
use costate_strategies::automatic::{self, Options, Progress, Trained};
use plan::Plan;
use runs::{Dice, Runs};
use setup::Setup;
use trial::Trial;
use window::Window;

use crate::error::require;
use crate::{Error, Task};

/// One variable of sixteen runs.
type Batch = Lanes<f32>;

/// Points on the learning curve of one attempt.
const CURVE_POINTS: usize = 50;
/// For this share of the updates a mixture's weights stand still, while its components find their modes.
const SETTLING: f64 = 0.1;
/// Training starts a little beyond the start ranges, so that their edges are learnt as well as their middles.
const WIDENING: f64 = 1.2;
/// Losing this share of the trial runs calls for another attempt.
const RETRY_ABOVE: f64 = 0.05;
/// Each unit of effort buys one more attempt after the first two, up to this many in all.
const MOST_ATTEMPTS: u64 = 8;
/// The share of the effort for a deterministic law to start from, unless it has to swing an angle round.
const BRIEF: f64 = 0.2;
/// Losing this share in the end is divergence. Less is left to the verdict.
const DIVERGED_ABOVE: f64 = 0.5;

/// Trains a randomised controller, calling `observe` now and then with the mean divergence of a step in recent runs.
///
/// The controller's density describes a *demand*, which is clipped to the control limits. Its means lie within them.
pub fn train(design: &Design, options: &Options, observe: &mut dyn FnMut(Progress)) -> Result<Trained, Error> {
    train_task(design, &Task::new(design)?, options, observe)
}

/// [`train`] with other densities than the problem's: a learned model, correlated noise, or a mixture for the noise.
/// Make `task` with [`Task::new`] and [`Task::with_plant`]. The design still gives the rest point and the ranges.
pub fn train_task(
    design: &Design,
    task: &Task,
    options: &Options,
    observe: &mut dyn FnMut(Progress),
) -> Result<Trained, Error> {
    let (&Options { seed, effort }, problem) = (options, design.problem());
    require(effort > 0.0 && effort.is_finite(), "the effort", effort, "positive")?;
    let (components, mut setup) = (refuse::ideal(problem)?.components, Setup::new(design, task)?);
    let (linear, mut curve, mut notes) = (setup.linear_mean(), Vec::new(), Vec::new());
    if setup.anchor.exact && components == 1 {
        notes.push("The plant is linear with constant noise, so the closed form is the optimum.".to_owned());
        return Ok(Trained { controller: program::controller(&setup, &setup.plain_law(&linear)), curve, notes });
    }

    let closed_form = Trial::new(&setup, setup.plain_law(&linear), seed);
    let start = gentler(&mut setup, &closed_form, seed).unwrap_or(linear);
    let plan = Plan::new(task, &setup.anchor, (components, problem.horizon), effort);
    let mut attempt = |base: &Tape, number: u64| {
        let mut record = |Progress { done, cost }| {
            curve.push(Progress { done: done + number as f64, cost });
            observe(curve[curve.len() - 1]);
        };
        Trial::new(&setup, learn(&setup, base, &plan, (seed, number), &mut record), seed)
    };
    let mut best = attempt(&start, 0);
    if setup.swings() || best.lost > RETRY_ABOVE {
        // A critic of the costate alone stays in the basin that it starts in. The trainer for costs can leave it.
        let brief = Options { seed, effort: if setup.swings() { effort } else { BRIEF * effort } };
        let step = automatic::train(design, &brief, &mut |_| {}).controller.step;
        let base = setup.trace(|point| step.replay(point[0], &point[..step.inputs()]));
        best = best.or_better(attempt(&base, 1));
        if components == 1 {
            best = best.or_better(Trial::new(&setup, setup.plain_law(&base), seed));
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
    Ok(Trained { controller: program::controller(&setup, &best.law), curve, notes })
}

/// A better start than a closed form that loses its runs by asking too much, as it may where a control's effect grows
/// faster than the control: the same law, held to a few of the ideal's standard deviations. It sets the reach too.
fn gentler(setup: &mut Setup<'_>, closed_form: &Trial, seed: u64) -> Option<Tape> {
    let (rest, holding) = pose::nominal(setup.design);
    let spreads = setup.task.densities(&rest, &holding).ideal_control.covariance_matrix().map_diagonal(f64::sqrt);
    let reaches = [4.0, 2.0, 1.0, 0.5].into_iter().map(|deviations| &spreads * deviations);
    let (mean, reach) = reaches.filter(|_| closed_form.lost > DIVERGED_ABOVE).find_map(|reach| {
        let mean = setup.softened_mean(reach.as_slice());
        (Trial::new(setup, setup.plain_law(&mean), seed).lost <= RETRY_ABOVE).then_some((mean, reach))
    })?;
    setup.anchor.reach.iter_mut().zip(&reach).for_each(|(usual, &reach)| *usual = usual.min(reach));
    Some(mean)
}

/// One attempt, from the mean `base`. Returns the law, as a tape from a point to a flat mixture.
fn learn(
    setup: &Setup<'_>,
    base: &Tape,
    plan: &Plan,
    (seed, number): (u64, u64),
    record: &mut dyn FnMut(Progress),
) -> Tape {
    let mut dice = Dice::new(random::stream(seed, 1 + number));
    let (mut agent, mut window) = (Agent::new(setup, base, plan, &mut dice.rng), Window::new(setup.task, plan));
    let mut runs = Runs::new(setup, plan.lifetime, WIDENING, &mut dice);
    let (interval, mut recent) = (plan.updates.div_ceil(CURVE_POINTS), 0.0);
    for update in 0..plan.updates {
        let done = (update + 1) as f64 / plan.updates as f64;
        recent += window.roll(&mut agent, &mut runs, &mut dice) / interval as f64;
        window.teach(&mut agent, &mut dice, done > SETTLING);
        agent.critic.descend(plan.rate(update));
        agent.law.descend(plan.rate(update));
        if (update + 1) % interval == 0 {
            record(Progress { done, cost: std::mem::take(&mut recent) });
        }
    }
    agent.law.tape()
}

/// The closed form for the plant linearised at rest, clipped to the limits: where [`train`] starts.
pub fn linearised(design: &Design) -> Result<Controller, Error> {
    let task = Task::new(design)?;
    let setup = Setup::new(design, &task)?;
    Ok(program::controller(&setup, &setup.plain_law(&setup.linear_mean())))
}
