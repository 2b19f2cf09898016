//! The trainer that needs no tuning.
//!
//! A pilot run of the LQR gives the scales, and shows whether the plant must first move away from rest. Each update
//! then runs a window of steps in SIMD lanes, sweeps the critic's target back through it, and moves both networks.
//! A check on fresh starts decides whether to go on with those that failed, or to begin again in another style.

mod agent;
mod attempt;
mod basin;
mod block;
mod candidate;
mod check;
mod crew;
mod features;
mod gradients;
mod imitation;
mod learner;
mod pilot;
mod plan;
mod records;
mod scout;
mod search;
mod starts;
mod sweep;
mod trial;
mod waves;

use candidate::{Law, Origin};
use costate_autodiff::Lanes;
use costate_controllers::Controller;
use costate_controllers::design::Design;
use plan::Style;
use search::Search;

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
    let (mut curve, mut count, mut recent) = (Vec::new(), 0, 0.0);
    let Law { tape, origin } = Search::new(design, *options).run(&mut |cost, planned| {
        let interval = planned.div_ceil(CURVE_POINTS);
        (count, recent) = (count + 1, recent + cost / interval as f64);
        if count >= interval {
            let done = curve.last().map_or(0.0, |last: &Progress| last.done) + interval as f64 / planned as f64;
            curve.push(Progress { done, cost: recent * design.cost_scale() });
            observe(curve[curve.len() - 1]);
            (count, recent) = (0, 0.0);
        }
    });
    let controller = design.controller(|errors, references| errors[0].graph().call(&tape, &[errors, references]));
    let note = match origin {
        Origin::Trained(Style::Regulate) => None,
        Origin::Trained(Style::Explore) => {
            Some("The LQR is no guide far from rest, so the law was learnt from nothing there, as for a swing-up.")
        }
        Origin::Optimal => Some("The clipped LQR leaves nothing to gain, so that is the law, with no network."),
        Origin::Unbeaten => Some("Training found nothing better than the clipped LQR, so that is the law."),
    };
    Trained { controller, curve, notes: note.map(str::to_owned).into_iter().collect() }
}
