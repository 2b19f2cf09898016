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
mod runs;
mod window;

use agent::Agent;
use anchor::Anchor;
use costate_autodiff::{Lanes, Tape, random};
use costate_controllers::Controller;
use costate_controllers::design::Design;
use costate_strategies::automatic::{Options, Progress, Trained};
use plan::Plan;
use runs::{Dice, Runs};
use window::Window;

use crate::error::require;
use crate::{Error, Mixture, Normal, Task};

/// One variable of sixteen runs.
type Batch = Lanes<f32>;

const CURVE_POINTS: usize = 50;
/// For this share of the updates a mixture's weights stand still, while its components find their modes.
const SETTLING: f64 = 0.1;
/// Training has diverged if it still loses this share of its runs in its last quarter. Less is left to the verdict.
const MOST_LOST: f64 = 0.5;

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
    &Options { seed, effort }: &Options,
    observe: &mut dyn FnMut(Progress),
) -> Result<Trained, Error> {
    require(effort > 0.0 && effort.is_finite(), "the effort", effort, "positive")?;
    let (anchor, components) = (anchor(design, task)?, pose::ideal(design.problem())?.components);
    if anchor.exact && components == 1 {
        let notes = vec!["The plant is linear with constant noise, so the closed form is the optimum.".to_owned()];
        return Ok(Trained { controller: closed_form(design, task, &anchor), curve: Vec::new(), notes });
    }
    let (plan, base) =
        (Plan::new(task, &anchor, components, effort), Tape::trace(task.point(), |_, x| anchor.mean(design, task, x)));
    let mut agent = Agent::new(design, task, (&anchor, &base), &plan, &mut random::stream(seed, 0));
    let (mut dice, mut window) = (Dice::new(random::stream(seed, 1)), Window::new(task, &plan));
    let mut runs =
        Runs::new(design, task, &anchor, plan.lifetime.min(design.problem().horizon as f64).max(2.0), &mut dice);

    let (interval, mut curve, mut recent) = (plan.updates.div_ceil(CURVE_POINTS), Vec::new(), 0.0);
    for update in 0..plan.updates {
        if update == plan.updates * 3 / 4 {
            (runs.ended, runs.lost) = (0, vec![0; task.states]);
        }
        let done = (update + 1) as f64 / plan.updates as f64;
        recent += window.roll(&mut agent, &mut runs, &mut dice) / interval as f64;
        window.teach(&mut agent, &mut dice, done > SETTLING);
        agent.critic.descend(plan.pace(update));
        agent.law.descend(plan.pace(update));
        if (update + 1) % interval == 0 {
            curve.push(Progress { done, cost: std::mem::take(&mut recent) });
            observe(curve[curve.len() - 1]);
        }
    }

    let lost = runs.lost.iter().sum::<usize>() as f64 / runs.ended.max(costate_autodiff::LANES) as f64;
    let worst = runs.lost.iter().zip(&design.problem().states).max_by_key(|(lost, _)| **lost);
    if let Some((_, state)) = worst.filter(|_| lost > MOST_LOST) {
        return Err(Error::RanAway { state: state.name.clone(), percent: 100.0 * lost });
    }
    Ok(Trained { controller: program::controller(design, task, &anchor, &agent.law.tape()), curve, notes: Vec::new() })
}

/// The closed form for the plant linearised at rest, clipped to the limits: where [`train`] starts.
pub fn linearised(design: &Design) -> Result<Controller, Error> {
    let task = Task::new(design)?;
    Ok(closed_form(design, &task, &anchor(design, &task)?))
}

fn anchor(design: &Design, task: &Task) -> Result<Anchor, Error> {
    let problem = design.problem();
    let sizes = [problem.states.len(), problem.controls.len(), pose::ranges(problem).len()];
    if [task.states, task.controls, task.point()] != sizes {
        return Err(Error::WrongSize("the task".to_owned()));
    }
    pose::check_spreads(design, task)?;
    Anchor::new(design, task)
}

fn closed_form(design: &Design, task: &Task, anchor: &Anchor) -> Controller {
    let law = Tape::trace(task.point(), |graph, point| {
        let spread = anchor.density.map(|number| graph.constant(number));
        Mixture::from(Normal { mean: anchor.mean(design, task, point), ..spread }).flat()
    });
    program::controller(design, task, anchor, &law)
}
