//! Chooses among retunings by running them on the changed plant, since a gain at rest says nothing about far starts.

use std::f64::consts::FRAC_PI_2;

use costate_autodiff::{Graph, LANES, Number, random};
use costate_controllers::Controller;
use costate_controllers::closed_loop::{ClosedLoop, Conditions, Start};
use costate_controllers::design::{Coordinate, Design, Source};
use costate_controllers::observer::{Actuators, Memory};
use costate_plants::{Interval, State};

use super::lens::{Lens, Setting};

const RUNS: usize = 96;
/// Half the runs start at the edges of the start range, which are moved out by this factor to leave a margin.
const MARGIN: f64 = 1.05;
/// Stretches within this logarithm are taken without a trial.
const SLIGHT: f64 = 0.02;
/// A run counts as lost if it costs this many times more than it did with another setting.
const LOST: f64 = 3.0;
/// A candidate must save this share of the cost, beyond doubt, to displace an earlier one.
const WORTHWHILE: f64 = 0.002;

/// The best of the setting that matches the gain at rest, with more or less reserve, and of doing less than that.
pub(super) fn best_setting(lens: &Lens<'_>, changed: &Design, matching: Setting<f64>, seed: u64) -> Setting<f64> {
    let with_reserve = |reserve| Setting { reserve, ..matching.clone() };
    let mut candidates: Vec<_> = reserves(lens, &matching.stretches).into_iter().map(with_reserve).collect();
    if matching.entries().iter().all(|entry| entry.abs() < SLIGHT) {
        return candidates.swap_remove(0);
    }
    let halved: Vec<f64> = candidates[0].entries().iter().map(|entry| entry / 2.0).collect();
    candidates.extend([Setting::from_entries(&halved, matching.stretches.len()), lens.neutral()]);

    let starts = starts(changed, seed);
    let run = |setting| costs(changed, &retuned(lens, changed, setting), &starts);
    let costs: Vec<_> = candidates.iter().map(run).collect();
    let better = |chosen: usize, other: usize| if displaces(&costs[other], &costs[chosen]) { other } else { chosen };
    candidates.swap_remove((1..costs.len()).fold(0, better))
}

/// The reserves worth trying, the safest guess first.
fn reserves(lens: &Lens<'_>, stretches: &[f64]) -> Vec<f64> {
    if !lens.allows_reserve() {
        return vec![0.0];
    }
    let least = stretches.iter().fold(0.0, |least, &stretch| stretch.min(least));
    let most = stretches.iter().fold(0.0, |most, &stretch| stretch.max(most));
    let swings = |(_, coordinate): &(usize, &Coordinate)| match coordinate.source {
        Source::State(state) => coordinate.angle && lens.design.problem().states[state].start.radius() > FRAC_PI_2,
        Source::Command { .. } => false,
    };
    match lens.design.coordinates().iter().enumerate().find(swings) {
        // A law that swings an angle round must see that angle as it is.
        Some((angle, _)) => vec![-stretches[angle]],
        // The first shows the law no error as smaller than it is.
        None => vec![-least, 0.5 * most - least, 0.0],
    }
}

/// Whether the first costs lose fewer runs than the second, or as many and are clearly lower.
fn displaces(first: &[f64], second: &[f64]) -> bool {
    let mut sizes: Vec<f64> = first.iter().zip(second).map(|(a, b)| a.abs().min(b.abs())).collect();
    let typical = *sizes.select_nth_unstable_by(RUNS / 2, f64::total_cmp).1;
    let lost =
        |cost: f64, other: f64| cost - other > LOST * other.abs().max(typical) || cost > other && cost.is_infinite();
    let (mut rescued, mut savings) = (0, Vec::new());
    for (&first, &second) in first.iter().zip(second) {
        match (lost(first, second), lost(second, first)) {
            (false, false) => savings.push(((second - first) / second.abs().max(typical)).finite_or(0.0)),
            (first, second) => rescued += i32::from(second) - i32::from(first),
        }
    }
    let mean = savings.iter().sum::<f64>() / savings.len() as f64;
    let standard_error =
        savings.iter().map(|saving| (saving - mean).powi(2)).sum::<f64>().sqrt() / savings.len() as f64;
    rescued > 0 || rescued == 0 && mean > WORTHWHILE + standard_error
}

fn starts(changed: &Design, seed: u64) -> Vec<Start> {
    let (problem, mut rng) = (changed.problem(), random::stream(seed, 8));
    let draw = |run: usize| {
        let (spread, margin) = if run.is_multiple_of(2) { (1.0, 1.0) } else { (4.0, MARGIN) };
        let place = |state: &State| {
            let margin = if state.limits == Interval::ALL { margin } else { 1.0 };
            let offset = random::uniform(&mut rng, -spread, spread).clamp(-margin, margin);
            state.start.middle() + offset * state.start.radius()
        };
        let state: Vec<f64> = problem.states.iter().map(place).collect();
        let reference: Vec<f64> = problem.references.iter().map(|reference| reference.range.draw(&mut rng)).collect();
        Start::new(problem, &state, &reference, &changed.mapped_rest(0.0, &reference).1)
    };
    (0..RUNS).map(draw).collect()
}

/// The controller that knows the changed plant's rest point, and has this setting.
fn retuned(lens: &Lens<'_>, changed: &Design, setting: &Setting<f64>) -> Controller {
    let (problem, graph) = (changed.problem(), Graph::new());
    let (state, reference) = (graph.inputs(problem.states.len()), graph.inputs(problem.references.len()));
    let mut memory = Memory::new(&graph);
    let actuators = Actuators::recall(&mut memory, problem, &changed.mapped_rest(state[0], &reference).1);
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
