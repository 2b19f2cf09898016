//! Chooses among retunings by running them on the changed plant, since a gain at rest says nothing about far starts.

use costate_autodiff::{Graph, Number};
use costate_controllers::Controller;
use costate_controllers::closed_loop::ClosedLoop;
use costate_controllers::design::{Design, Source};
use costate_controllers::observer::{Actuators, Memory};
use costate_judge::{Case, Depth, Outcome, Ranges, Trial};

use super::law::{Retuning, ScheduledLaw};

/// The runs from anywhere in the start range. As many again, at most, start at its corners.
const RUNS: usize = 48;
/// Scalings within this logarithm are taken without being tried.
const SLIGHT: f64 = 0.02;
/// A candidate must save this share of the cost, beyond its standard error, to displace an earlier one.
const WORTHWHILE: f64 = 0.002;

/// The best of the retuning that matches the gain at rest, with more or less reserve, and of doing less than that.
pub(super) fn best_retuning(
    law: &ScheduledLaw<'_>,
    changed: &Design,
    matching: Retuning<f64>,
    seed: u64,
) -> Retuning<f64> {
    let with_reserve = |reserve| Retuning { reserve, ..matching.clone() };
    let mut candidates: Vec<_> = reserves(law, &matching.scalings).into_iter().map(with_reserve).collect();
    if matching.entries().iter().all(|entry| entry.abs() < SLIGHT) {
        return candidates.swap_remove(0);
    }
    let halved: Vec<f64> = candidates[0].entries().iter().map(|entry| entry / 2.0).collect();
    candidates.extend([Retuning::from_entries(&halved, matching.scalings.len()), law.neutral()]);

    let ranges = Ranges::new(changed, seed, true);
    let corners = ranges.corners();
    let mut cases = ranges.fresh(RUNS, 2 * RUNS);
    cases.extend(
        (0..RUNS.min(corners.len())).map(|index| corners[index * corners.len() / RUNS.min(corners.len())].clone()),
    );
    let run = |retuning| costs(&ranges, &retuned(law, changed, retuning), &cases);
    let costs: Vec<_> = candidates.iter().map(run).collect();
    let better = |chosen: usize, other: usize| if displaces(&costs[other], &costs[chosen]) { other } else { chosen };
    candidates.swap_remove((1..costs.len()).fold(0, better))
}

/// The reserves worth trying, the safest guess first.
fn reserves(law: &ScheduledLaw<'_>, scalings: &[f64]) -> Vec<f64> {
    if !law.allows_reserve() {
        return vec![0.0];
    }
    let least = scalings.iter().fold(0.0, |least, &scaling| scaling.min(least));
    let most = scalings.iter().fold(0.0, |most, &scaling| scaling.max(most));
    let swung = law.design.swung_angles();
    let is_swung = |source| matches!(source, Source::State(state) if swung.contains(&state));
    match law.design.coordinates().iter().position(|coordinate| is_swung(coordinate.source)) {
        // A law that swings an angle round must see that angle as it is.
        Some(angle) => vec![-scalings[angle]],
        // The first shows the law no error as smaller than it is.
        None => vec![-least, 0.5 * most - least, 0.0],
    }
}

/// Whether the first costs lose fewer runs than the second, or as many and are clearly lower.
fn displaces(first: &[f64], second: &[f64]) -> bool {
    let mut sizes: Vec<f64> = first.iter().zip(second).map(|(a, b)| a.abs().min(b.abs())).collect();
    let typical = *sizes.select_nth_unstable_by(first.len() / 2, f64::total_cmp).1;
    let (mut rescued, mut savings) = (0, Vec::new());
    for (&first, &second) in first.iter().zip(second) {
        match (first.is_infinite(), second.is_infinite()) {
            (false, false) => savings.push(((second - first) / second.abs().max(typical)).finite_or(0.0)),
            (first, second) => rescued += i32::from(second) - i32::from(first),
        }
    }
    let mean = savings.iter().sum::<f64>() / savings.len() as f64;
    let standard_error =
        savings.iter().map(|saving| (saving - mean).powi(2)).sum::<f64>().sqrt() / savings.len() as f64;
    rescued > 0 || rescued == 0 && mean > WORTHWHILE + standard_error
}

/// The controller that knows the changed plant's rest point, and has this retuning.
fn retuned(law: &ScheduledLaw<'_>, changed: &Design, retuning: &Retuning<f64>) -> Controller {
    let (problem, graph) = (changed.problem(), Graph::new());
    let (state, reference) = (graph.inputs(problem.states.len()), graph.inputs(problem.references.len()));
    let mut memory = Memory::new(&graph);
    let actuators = Actuators::recall(&mut memory, problem, &changed.mapped_rest(state[0], &reference).1);
    let [moved, nominal] = [changed, law.design].map(|design| graph.call(design.rest_map(), &[&reference]));
    let shift: Vec<_> = moved.into_iter().zip(nominal).map(|(moved, nominal)| moved - nominal).collect();
    let retuning = Retuning::from_entries(&graph.constants(&retuning.entries()), retuning.scalings.len());
    let (commands, _) = law.commands(&actuators, &retuning, [&state, &reference, &shift]);
    let (no_drift, earlier) =
        (graph.constants(&vec![0.0; state.len()]), |control, age| actuators.earlier(control, age));
    let commands = changed.kept(&commands, [&state, &reference, &no_drift], earlier);
    actuators.send(&mut memory, &commands);
    let (memory, next) = memory.finish();
    Controller { memory, step: graph.finish(&[commands, next].concat()), ..law.ordinary() }
}

/// The cost of each run, which is infinite if it does not settle or breaks a limit.
fn costs(ranges: &Ranges<'_>, controller: &Controller, cases: &[Case]) -> Vec<f64> {
    let (problem, sampled) = (ranges.design.problem(), ranges.design.sampled());
    let system = ClosedLoop::new(problem, sampled, controller).expect("it has the problem's own ports");
    let cost = |outcome: &Outcome| if outcome.fault().is_some() { f64::INFINITY } else { outcome.cost };
    Trial { depth: Depth::Brief, ..Trial::new(ranges, &system) }.run(cases).iter().map(cost).collect()
}
