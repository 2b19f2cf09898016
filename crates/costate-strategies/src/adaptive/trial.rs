//! Chooses among retunings by running them on the changed plant, since a gain at rest says nothing about far starts.

use costate_autodiff::{Graph, LANES, Number, random};
use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Start};
use costate_controllers::design::Design;
use costate_controllers::observer::{Actuators, Memory, rest_point};
use costate_plants::Interval;

use super::lens::{Lens, Setting};

const RUNS: usize = 96;
/// Half the runs start at the edges of the start range, which are moved out by this factor to leave a margin.
const MARGIN: f64 = 1.05;
/// Stretches within this logarithm are taken without a trial.
const SLIGHT: f64 = 0.02;
/// A run's regret is its cost above the best candidate's, as a share of the mean cost. A lost run has this much.
const LARGEST_REGRET: f64 = 3.0;
/// A candidate must have this much less mean regret to displace an earlier one.
const WORTHWHILE: f64 = 0.002;

/// The best of the setting that matches the gain at rest, with more or less reserve, and of doing less than that.
pub(super) fn best_setting(lens: &Lens<'_>, changed: &Design, matching: Setting<f64>, seed: u64) -> Setting<f64> {
    let least = matching.stretches.iter().fold(0.0, |least, &stretch| stretch.min(least));
    let most = matching.stretches.iter().fold(0.0, |most, &stretch| stretch.max(most));
    // The first shows the law no error as smaller than it is, and so is the safest guess.
    let reserves = if lens.allows_reserve() { vec![-least, 0.5 * most - least, 0.0] } else { vec![0.0] };
    let mut candidates: Vec<_> = reserves.into_iter().map(|reserve| Setting { reserve, ..matching.clone() }).collect();
    if matching.entries().iter().all(|entry| entry.abs() < SLIGHT) {
        return candidates.swap_remove(0);
    }
    let halved: Vec<f64> = candidates[0].entries().iter().map(|entry| entry / 2.0).collect();
    candidates.extend([Setting::from_entries(&halved, matching.stretches.len()), lens.neutral()]);

    let starts = starts(changed, seed);
    let costs: Vec<_> =
        candidates.iter().map(|setting| costs(changed, &retuned(lens, changed, setting), &starts)).collect();
    let best: Vec<f64> =
        (0..RUNS).map(|run| costs.iter().map(|costs| costs[run]).fold(f64::INFINITY, f64::min)).collect();
    let mut sizes: Vec<f64> = best.iter().map(|cost| cost.abs()).collect();
    sizes.sort_by(f64::total_cmp);
    let regret = |candidate: usize| {
        let runs = costs[candidate].iter().zip(&best).filter(|(_, best)| best.is_finite());
        runs.map(|(cost, best)| ((cost - best) / best.abs().max(sizes[RUNS / 2])).min(LARGEST_REGRET)).sum::<f64>()
            / RUNS as f64
    };
    let better = |chosen: usize, other: usize| if regret(other) < regret(chosen) - WORTHWHILE { other } else { chosen };
    let chosen = (1..candidates.len()).fold(0, better);
    candidates.swap_remove(chosen)
}

fn starts(changed: &Design, seed: u64) -> Vec<Start> {
    let (problem, mut rng) = (changed.problem(), random::stream(seed, 8));
    let draw = |run: usize| {
        let (spread, margin) = if run % 2 == 0 { (1.0, 1.0) } else { (4.0, MARGIN) };
        let place = |state: &costate_plants::State| {
            let margin = if state.limits == Interval::ALL { margin } else { 1.0 };
            let offset = random::uniform(&mut rng, -spread, spread).clamp(-margin, margin);
            state.start.middle() + offset * state.start.radius()
        };
        let state: Vec<f64> = problem.states.iter().map(place).collect();
        let reference: Vec<f64> = problem.references.iter().map(|reference| reference.range.draw(&mut rng)).collect();
        Start::new(problem, &state, &reference, &changed.rest_map().evaluate(&reference)[state.len()..])
    };
    (0..RUNS).map(draw).collect()
}

/// The controller that knows the changed plant's rest point, and has this setting.
fn retuned(lens: &Lens<'_>, changed: &Design, setting: &Setting<f64>) -> Controller {
    let (problem, graph) = (changed.problem(), Graph::new());
    let (state, reference) = (graph.inputs(problem.states.len()), graph.inputs(problem.references.len()));
    let mut memory = Memory::new(&graph);
    let actuators = Actuators::recall(&mut memory, problem, &rest_point(changed, state[0], &reference).1);
    let [moved, nominal] = [changed, lens.design].map(|design| graph.call(design.rest_map(), &[&reference]));
    let shift: Vec<_> = moved.into_iter().zip(nominal).map(|(moved, nominal)| moved - nominal).collect();
    let setting = Setting::from_entries(&graph.constants(&setting.entries()), setting.stretches.len());
    let (commands, _) = lens.commands(&actuators, &setting, [&state, &reference, &shift]);
    actuators.send(&mut memory, &commands);
    let (memory, next) = memory.finish();
    Controller { memory, step: graph.finish(&[commands, next].concat()), ..lens.law.clone() }
}

/// The cost of each run, which is infinite if it is lost or breaks a limit.
fn costs(changed: &Design, controller: &Controller, starts: &[Start]) -> Vec<f64> {
    let (problem, limits) = (changed.problem(), changed.problem().all_limits());
    let system = ClosedLoop::new(problem, changed.sampled(), controller).expect("it has the problem's own ports");
    system.each(starts, &Conditions::default(), |mut block| {
        let mut broken = [false; LANES];
        for _ in 0..problem.horizon {
            block.step();
            for (values, limit) in block.limited().iter().zip(&limits) {
                broken.iter_mut().zip(values.0).for_each(|(broken, value)| *broken |= !limit.bounds.contains(value));
            }
        }
        let costs = block.total_cost().0.into_iter().zip(broken);
        costs.map(|(cost, broken)| if broken { f64::INFINITY } else { cost.finite_or(f64::INFINITY) })
    })
}
