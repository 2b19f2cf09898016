//! The adaptive controller's step, recorded once for the library and every export.

use costate_autodiff::Graph;
use costate_controllers::observer::{Actuators, Memory, below, select};
use costate_controllers::{Cell, Controller};

use super::drift::Drift;
use super::estimator::Estimator;
use super::lens::Lens;
use super::monitor::Monitor;
use super::rest::RestTracker;
use super::schedule::Schedule;
use super::senses::Senses;

const STATUS: &str = "status: 0 nothing to learn, 1 learning, 2 frozen by the caller, 3 paused by the monitor";
const FREEZE: &str = "freeze: set to 1 to stop learning and keep the estimates, and to 0 to go on";

/// All that runs on the device.
pub(super) struct Learner<'a> {
    pub drift: &'a Drift,
    pub senses: Senses<'a>,
    pub estimator: Estimator,
    pub tracker: Option<RestTracker>,
    pub lens: &'a Lens<'a>,
    pub schedule: Schedule,
}

impl Learner<'_> {
    pub fn controller(&self) -> Controller {
        let (design, problem, graph) = (self.lens.design, self.lens.design.problem(), Graph::new());
        let measurements = self.senses.ports(self.lens.law);
        let readings = graph.inputs(measurements.len());
        let reference = problem.finite_references(&graph.inputs(problem.references.len()));
        let (mut memory, zero, one) = (Memory::new(&graph), graph.constant(0.0), graph.constant(1.0));
        let public = |name: &str, learnt| Cell { name: name.into(), learnt, public: true };
        let [status, freeze] = [public(STATUS, false), public(FREEZE, true)].map(|cell| memory.recall(cell));
        let cells = memory.recall_many(&Cell { learnt: true, ..Cell::new("change") }, self.drift.drifting.len());
        let (resting, holding) = design.mapped_rest(zero, &reference);
        let actuators = Actuators::recall(&mut memory, problem, &holding);

        let (sample, corrected) =
            self.senses.read(&mut memory, design, [&readings, &actuators.acted(), &reference, &cells]);
        let (monitor, active) = (Monitor::recall(&mut memory, problem.horizon), below(freeze, 0.5));
        let lesson = self.estimator.learn(&mut memory, &sample, &cells, active * (one - monitor.paused()));
        memory.store(status, select(active, select(monitor.paused(), zero + 3.0, lesson.learning), zero + 2.0));
        let change = lesson.change;

        let mut shift = vec![zero; resting.len() + holding.len()];
        if let Some(tracker) = &self.tracker {
            tracker.shift(&mut memory, &reference, &change, &mut shift);
        }
        let setting = self.schedule.setting(&change);
        let (commands, distance) = self.lens.commands(&actuators, &setting, [&sample.state, &reference, &shift]);
        let acting = actuators.send(&mut memory, &commands);

        let change = monitor.review(&mut memory, &change, [distance, lesson.misfit, active]);
        if let (Senses::Sensors(filter), Some(corrected)) = (&self.senses, corrected) {
            let moved: Vec<_> = change.iter().zip(&cells).map(|(&new, &old)| new - old).collect();
            filter.predict(&mut memory, corrected, [&moved, &acting, &[&reference[..], &change].concat()]);
        }
        let values = self.drift.parameters(&change);
        for drifting in &self.drift.drifting {
            let name = &self.drift.problem.parameters[drifting.index].name;
            let estimate = memory.recall(public(&format!("estimate_{name}: set at every step, to be read"), true));
            memory.store(estimate, values[drifting.index]);
        }
        memory.store_many(&cells, change);
        let (memory, next) = memory.finish();
        Controller { measurements, memory, step: graph.finish(&[commands, next].concat()), ..self.lens.law.clone() }
    }
}
