//! Tuning law and estimator together.
//!
//! The separation principle says nothing of a noisy estimate behind a saturating actuator, and margins at rest nothing
//! of a large step or of the first moments of a filter. So the detuning is moved, a knob at a time, to where the whole
//! loop does best in hard runs: with the noise, the limits and the errors in the actuators.

use costate_autodiff::{LANES, Number};
use costate_controllers::closed_loop::{ClosedLoop, discounted_steps};
use costate_controllers::design::{Design, Detuning};
use costate_controllers::observer;
use costate_judge::{Case, Outcome, Ranges, Trial};
use rayon::prelude::*;

use super::margins;

const MOST_ROUNDS: usize = 8;
/// The most corners that are run. Behind a filter, which is far dearer, they fill one block.
const MOST_CORNERS: usize = 256;
/// A run that fails counts as one that costs this factor more.
const FAILURE: f64 = 100.0;
/// A move must save this share of the cost.
const WORTHWHILE: f64 = 0.03;
/// The factor on the margins that the LQR keeps at rest, so that a law which is trained from it has them too.
const SPARE: f64 = 1.1;

/// The best design that is reached from `start`, which is `base` or a detuning of it.
pub(super) fn cotuned(base: &Design, start: Design, seed: u64) -> Design {
    let (ranges, margins) = (Ranges::new(base, seed ^ 1, false), base.problem().margins.widened(SPARE));
    let corners = ranges.corners();
    let most = if base.problem().measurements.is_empty() { MOST_CORNERS } else { LANES };
    let corners = corners.iter().step_by(corners.len().div_ceil(most) | 1).cloned();
    let count = corners.len().next_multiple_of(LANES);
    let mut cases: Vec<Case> = corners.chain(ranges.fresh(LANES, 2 * LANES)).take(count).collect();
    cases.extend(ranges.changing(LANES));

    let (mut best, mut chosen) = (score(&start, &cases, seed), start);
    for _ in 0..MOST_ROUNDS {
        let scored = |detuning| base.detuned(detuning).map(|design| (score(&design, &cases, seed), design));
        let mut tried: Vec<_> = neighbours(&chosen).into_par_iter().filter_map(scored).collect();
        tried.retain(|(score, _)| *score < best - WORTHWHILE);
        tried.sort_by(|a, b| a.0.total_cmp(&b.0));
        let bound = !tried.is_empty() && margins::has(&chosen, base.problem().margins) == Some(true);
        let Some(better) = tried.into_iter().find(|(_, design)| !bound || margins::suffices(design, margins)) else {
            break;
        };
        (best, chosen) = better;
    }
    chosen
}

/// The detunings that differ in one knob.
fn neighbours(design: &Design) -> Vec<Detuning> {
    let (problem, at) = (design.problem(), design.detuning());
    let mut neighbours = Vec::new();
    for factor in [4.0, 0.25] {
        let price = |price: f64, least: f64| if price == 0.0 && factor > 1.0 { least } else { price * factor };
        neighbours.push(Detuning { on_effects: price(at.on_effects, 0.3), ..at });
        neighbours.push(Detuning { on_commands: price(at.on_commands, 0.1), ..at });
        if !problem.measurements.is_empty() {
            neighbours.push(Detuning { recovery: (at.recovery * factor).max(1.0), ..at });
            neighbours.push(Detuning { filter_pace: at.filter_pace * factor, ..at });
        }
        // Any slower, and an offset would outlast the verdict's patience.
        let load_pace = (at.load_pace * f64::sqrt(factor)).clamp(0.25, 1.0);
        neighbours.extend(problem.offset_free.then_some(Detuning { load_pace, ..at }));
    }
    // Runs without process noise would favour a filter that stops listening, and a real plant would not.
    let may_slow = problem.noise.is_some() || problem.has_stated_margins();
    let slower =
        |it: &Detuning| it.filter_pace < at.filter_pace || it.recovery < at.recovery || it.load_pace < at.load_pace;
    neighbours.retain(|other| *other != at && (may_slow || !slower(other)));
    neighbours
}

/// The mean logarithm of what the design's LQR costs above rest, behind its estimator.
fn score(design: &Design, cases: &[Case], seed: u64) -> f64 {
    let (problem, controller) = (design.problem(), observer::complete(design, &design.linear_law()).ok());
    let Some(system) = controller.and_then(|it| ClosedLoop::new(problem, design.sampled(), &it).ok()) else {
        return f64::INFINITY;
    };
    let (ranges, steps) = (Ranges::new(design, seed, false), discounted_steps(problem));
    let typical = design.cost_scale() * steps;
    let blame = |(outcome, case): (Outcome, &Case)| {
        let above_rest = (outcome.cost - case.rest_cost * steps).abs() / typical;
        above_rest.finite_or(FAILURE).clamp(1e-6, FAILURE).ln()
            + if outcome.fault().is_some() { FAILURE.ln() } else { 0.0 }
    };
    Trial::new(&ranges, &system).run(cases).into_iter().zip(cases).map(blame).sum::<f64>() / cases.len() as f64
}
