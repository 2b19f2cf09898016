//! The adaptive controller's step, recorded once for the library and every export.

use costate_autodiff::{Graph, Number, Var};
use costate_controllers::design::Design;
use costate_controllers::observer::{Actuators, Memory, below, finite_references, minus, rest_point, select};
use costate_controllers::{Cell, Controller};

use super::drift::Drift;
use super::estimator::Estimator;
use super::history::Sample;
use super::monitor::Monitor;
use super::rest::RestTracker;
use super::schedule::Schedule;

const STATUS: &str = "status: 0 nothing to learn, 1 learning, 2 frozen by the caller, 3 paused by the monitor";
const FREEZE: &str = "freeze: set to 1 to stop learning and keep the estimates, and to 0 to go on";

/// All that runs on the device beside the laws.
#[derive(Clone, Debug)]
pub(super) struct Learner<'a> {
    design: &'a Design,
    pub drift: Drift,
    estimator: Estimator,
    tracker: Option<RestTracker>,
}

impl<'a> Learner<'a> {
    pub fn new(design: &'a Design, drift: Drift) -> Self {
        Self { design, estimator: Estimator::new(design, &drift), tracker: RestTracker::new(design, &drift), drift }
    }

    /// The controller that starts as `frozen`, and hands over to the `scheduled` law as the plant departs from nominal.
    pub fn controller(&self, frozen: &Controller, scheduled: Option<(&Schedule, &Controller)>) -> Controller {
        let (design, problem, graph) = (self.design, self.design.problem(), Graph::new());
        let readings = graph.inputs(problem.states.len());
        let reference = finite_references(problem, &graph.inputs(problem.references.len()));
        let (mut memory, zero, one) = (Memory::new(&graph), graph.constant(0.0), graph.constant(1.0));
        let public = |name: &str, learnt| Cell { name: name.into(), learnt, public: true };
        let [status, freeze] = [public(STATUS, false), public(FREEZE, true)].map(|cell| memory.recall(cell));
        let cells = memory.recall_many(&Cell { learnt: true, ..Cell::new("change") }, self.drift.drifting.len());
        let (resting, holding) = rest_point(design, zero, &reference);
        let actuators = Actuators::recall(&mut memory, problem, &holding);

        let sample = Sample::take(
            &mut memory,
            design,
            &self.estimator.model,
            [&readings, &actuators.acted(), &reference, &cells],
        );
        let (monitor, active) = (Monitor::recall(&mut memory, problem.horizon), below(freeze, 0.5));
        let lesson = self.estimator.learn(&mut memory, &sample, &cells, active * (one - monitor.paused()));
        memory.store(status, select(active, select(monitor.paused(), zero + 3.0, lesson.learning), zero + 2.0));
        let change = lesson.change;

        let mut by_state = vec![zero; resting.len() + holding.len()];
        if let Some(tracker) = &self.tracker {
            tracker.shift(&mut memory, &reference, &change, &mut by_state);
        }
        let by_control = by_state.split_off(resting.len());
        let rest = [plus(&resting, &by_state), plus(&holding, &by_control)];
        let mut commands = ask(&actuators, (design, frozen), &sample.state, &reference, &rest);
        if let Some((schedule, law)) = scheduled {
            let (place, share) = schedule.place(&change);
            let other = ask(&actuators, (&schedule.design, law), &sample.state, &[reference, place].concat(), &rest);
            let mixed: Vec<_> = commands.iter().zip(other).map(|(&own, other)| own + (other - own) * share).collect();
            commands = actuators.shifted(&mixed, &holding, &vec![zero; mixed.len()]);
        }
        actuators.send(&mut memory, &commands);

        let distance = self.distance(&sample.state, &rest[0]);
        let change = monitor.review(&mut memory, &change, [distance, lesson.misfit, active]);
        let values = self.drift.parameters(&change);
        for drifting in &self.drift.drifting {
            let name = &self.drift.problem.parameters[drifting.index].name;
            let estimate = memory.recall(public(&format!("estimate_{name}: set at every step, to be read"), true));
            memory.store(estimate, values[drifting.index]);
        }
        memory.store_many(&cells, change);
        let (memory, next) = memory.finish();
        Controller { memory, step: graph.finish(&[commands, next].concat()), ..frozen.clone() }
    }

    /// The largest error, in scales, of a state that should rest.
    fn distance<'g>(&self, state: &[Var<'g>], rest: &[Var<'g>]) -> Var<'g> {
        let resting = self.design.problem().states.iter().enumerate().filter(|(_, kind)| !kind.free);
        resting.fold(state[0].constant(0.0), |largest, (index, kind)| {
            let error = state[index] - rest[index];
            largest.max(if kind.angle { error.wrap() } else { error }.abs() / self.design.scales()[index])
        })
    }
}

/// The commands of a law, moved from its own rest point to the states and controls of `rest`.
fn ask<'g>(
    actuators: &Actuators<'g>,
    (design, law): (&Design, &Controller),
    state: &[Var<'g>],
    reference: &[Var<'g>],
    rest: &[Vec<Var<'g>>; 2],
) -> Vec<Var<'g>> {
    let (resting, holding) = rest_point(design, state[0], reference);
    let (by_state, by_control) = (minus(&rest[0], &resting), minus(&rest[1], &holding));
    let asked = actuators.ask(design, law, &[&minus(state, &by_state), reference].concat(), &by_control);
    actuators.shifted(&asked, &holding, &by_control)
}

fn plus<'g>(values: &[Var<'g>], shifts: &[Var<'g>]) -> Vec<Var<'g>> {
    values.iter().zip(shifts).map(|(&value, &shift)| value + shift).collect()
}
