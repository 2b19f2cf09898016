//! The trainer that needs no tuning.
//!
//! A pilot run of the LQR gives the scales, and shows whether the plant must first move away from rest. Each update
//! then runs a window of steps in SIMD lanes, sweeps the critic's target back through it, and moves both networks.
//! A check on fresh starts decides whether to go on with those that failed, or to begin again in another style.

mod agent;
mod attempt;
mod block;
mod check;
mod features;
mod frames;
mod learner;
mod pilot;
mod plan;
mod starts;
mod trial;

use attempt::{Attempt, Lesson};
use check::Check;
use costate_autodiff::{Lanes, Machine, Tape};
use costate_controllers::Controller;
use costate_controllers::design::Design;
use pilot::Pilot;
use plan::{Plan, Style};
use starts::Starts;

/// One variable of sixteen runs.
type Batch = Lanes<f32>;

/// Points on the learning curve of a first lesson.
const CURVE_POINTS: usize = 50;

/// All that there is to choose.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Options {
    /// The same seed gives the same controller, on any number of threads.
    pub seed: u64,
    /// Scales the training budget, retries included. Any positive number.
    pub effort: f64,
}

impl Default for Options {
    fn default() -> Self {
        Self { seed: 0, effort: 1.0 }
    }
}

/// How far training has come.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Progress {
    /// The share of the planned updates that is done. Retries take it past one.
    pub done: f64,
    /// The mean cost of a step in recent training runs, above that at rest, in the problem's units.
    pub cost: f64,
}

/// The result of training. It has had no verdict yet.
#[derive(Clone, Debug)]
pub struct Trained {
    /// The controller, which sees the states.
    pub controller: Controller,
    /// The learning curve.
    pub curve: Vec<Progress>,
    /// What the trainer found out and did.
    pub notes: Vec<String>,
}

/// Trains a controller, calling `observe` now and then. Threads come from rayon's current pool.
pub fn train(design: &Design, options: &Options, observe: &mut dyn FnMut(Progress)) -> Trained {
    let Options { seed, effort } = *options;
    let (step, mut starts) = (Machine::new(&design.step_halves().0), Starts::new(design));
    let pilot = Pilot::new(design, &step, &mut starts, seed);
    let begin = |style, number: u64| {
        let plan = Plan::new(design, &pilot, style, effort);
        Attempt::new(design, &pilot, plan, (&step, &starts), (seed, (number + 1) << 16))
    };
    let mut attempt = begin(if pilot.lost > 0.5 { Style::Explore } else { Style::Regulate }, 0);

    let (planned, mut curve, mut count, mut recent) = (attempt.plan.updates, Vec::new(), 0, 0.0);
    let mut record = |cost: f64| {
        let interval = planned.div_ceil(CURVE_POINTS);
        (count, recent) = (count + 1, recent + cost / interval as f64);
        if count % interval == 0 {
            curve.push(Progress {
                done: count as f64 / planned as f64,
                cost: std::mem::take(&mut recent) * design.cost_scale(),
            });
            observe(curve[curve.len() - 1]);
        }
    };
    attempt.learn(design, Lesson { updates: planned, number: 0, hard_starts: &[] }, &mut record);

    let retries = (4.0 * effort).min(12.0) as u64;
    let mut law = attempt.agent.law(design);
    let mut style = attempt.plan.style;
    if retries > 0 {
        let check = |law: &Tape| Check::new(design, law, (&step, &starts), (64.0 * effort.min(4.0)) as usize, seed);
        let mut best = check(&law);
        let (mut latest, mut number) = (best.clone(), 0);
        for retry in 1..=retries {
            if best.failures.is_empty() {
                break;
            }
            let updates = if latest.lost > 0.1 {
                let other =
                    if retry == 1 && attempt.plan.style == Style::Explore { Style::Regulate } else { Style::Explore };
                (attempt, number) = (begin(other, retry), 0);
                latest.failures.clear();
                attempt.plan.updates
            } else {
                number += 1;
                attempt.plan.updates.div_ceil(2)
            };
            attempt.learn(design, Lesson { updates, number, hard_starts: &latest.failures }, &mut record);
            let candidate = attempt.agent.law(design);
            latest = check(&candidate);
            if latest.is_better_than(&best) {
                (best, law, style) = (latest.clone(), candidate, attempt.plan.style);
            }
        }
    }

    let controller = design.controller(|errors, references| errors[0].graph().call(&law, &[errors, references]));
    let explored = "The LQR loses most starts, so the controller was learnt from nothing, as for a swing-up.";
    Trained { controller, curve, notes: (style == Style::Explore).then(|| explored.to_owned()).into_iter().collect() }
}
