//! The adaptive controller's step, recorded once for the library and every export.

use costate_autodiff::{Graph, Number, Var};
use costate_controllers::observer::{Actuators, Memory, below, select};
use costate_controllers::{Actuation, Cell, Controller};
use costate_plants::Control;

use super::error::minus;
use super::estimator::Estimator;
use super::law::ScheduledLaw;
use super::model::ParametricModel;
use super::monitor::Monitor;
use super::prediction::Predictor;
use super::rest::RestTracker;
use super::schedule::GainSchedule;
use super::validation::Validation;

const STATUS: &str = "status: 0 nothing to learn, 1 learning, 2 frozen by the caller, 3 paused by the monitor, \
                      4 the model does not fit, so its nominal parameters are used";
const FREEZE: &str = "freeze: set to 1 to stop learning and keep the estimates, and to 0 to go on";

/// All that runs on the device.
pub(super) struct Program<'a> {
    pub model: &'a ParametricModel,
    pub predictor: Predictor<'a>,
    pub estimator: Estimator,
    pub tracker: Option<RestTracker>,
    pub law: &'a ScheduledLaw<'a>,
    pub schedule: GainSchedule,
}

impl Program<'_> {
    pub fn controller(&self) -> Controller {
        let (design, problem, graph) = (self.law.design, self.law.design.problem(), Graph::new());
        let mut ports = self.law.ordinary();
        if let Predictor::Sensors(filter) = &self.predictor {
            ports.measurements = filter.ports();
        }
        let readings = graph.inputs(ports.measurements.len());
        let reference = problem.finite_references(&graph.inputs(problem.references.len()));
        let (mut memory, zero, one) = (Memory::new(&graph), graph.constant(0.0), graph.constant(1.0));
        let [status, freeze] = [public(STATUS, false), public(FREEZE, true)].map(|cell| memory.recall(cell));
        let changes = |name| memory.recall_many(&Cell { learnt: true, ..Cell::new(name) }, self.model.estimated.len());
        let [last_candidate, last_change] = ["candidate", "change"].map(changes);
        // A run begins from the rest command of the plant as it is believed to be.
        let holding = design.mapped_rest(zero, &reference).1;
        let trim = memory.recall_many(&Cell { learnt: true, ..Cell::new("trim") }, holding.len());
        let trimmed = |((&rest, &trim), control): ((&_, &_), &Control)| control.limits.clip(rest + trim);
        let holding: Vec<Var<'_>> = holding.iter().zip(&trim).zip(&problem.controls).map(trimmed).collect();
        let actuators = Actuators::recall(&mut memory, problem, &holding);
        let acted = actuators.acted();

        // Estimate, and decide which estimate to use.
        let inputs = [&readings[..], &acted, &reference, &last_candidate, &last_change];
        let (sample, pending) = self.predictor.read(&mut memory, design, inputs);
        let (monitor, active) = (Monitor::recall(&mut memory, problem.horizon), below(freeze, 0.5));
        let allowed = active * (one - monitor.paused());
        let update = self.estimator.learn(&mut memory, &sample, &last_candidate, allowed);
        let flags = [allowed, monitor.is_far()];
        let Validation { change, rejected, misfit } =
            Validation::review(&mut memory, &update, [&last_candidate, &last_change], flags, design);
        let (change, returned) = monitor.review(&mut memory, &change, [update.misfit, active, rejected]);
        let candidate: Vec<_> =
            change.iter().zip(&update.change).map(|(&to, &own)| select(returned, to, own)).collect();
        let learning = select(monitor.paused(), zero + 3.0, select(misfit, zero + 4.0, update.learning));
        memory.store(status, select(active, learning, zero + 2.0));

        // Control the plant as it is believed to be, and keep its limits.
        let held = [&reference[..], &change].concat();
        let observed = pending.follow(
            &mut memory,
            [[&last_candidate, &candidate], [&last_change, &change]],
            [&sample.state, &acted, &held],
        );
        let (state, mut shift) = (&observed.state[..], observed.loads.shift.clone());
        if let Some(tracker) = &self.tracker {
            tracker.add_shift(&mut memory, &reference, &change, &mut shift);
            memory.store_if_finite(&trim, &minus(&shift, &observed.loads.shift)[state.len()..]);
        }
        let retuning = self.schedule.retuning(&change);
        let (wanted, distance) = self.law.commands(&actuators, &retuning, [state, &reference, &shift]);
        monitor.observe(&mut memory, distance);
        let nominal = graph.call(&design.sampled().step, &[&problem.point(state, &acted, &reference)]);
        let drift: Vec<_> = minus(&observed.loads.next, &nominal).iter().map(|it| it.finite_or(zero)).collect();
        let commands =
            design.kept(&wanted, [state, &reference, &drift], |control, age| actuators.earlier(control, age));

        let mut tracking = actuators.tracking(&memory);
        let acting = actuators.send(&mut memory, &commands);
        observed.predict(&mut memory, [&acting, &held], &mut tracking);
        self.publish(&mut memory, &change);
        memory.store_many(&last_candidate, candidate);
        memory.store_many(&last_change, change);
        let (memory, next) = memory.finish();
        let actuation = Actuation { tracking: Some(tracking), ..ports.actuation };
        Controller { memory, step: graph.finish(&[commands, next].concat()), actuation, ..ports }
    }

    /// Writes the parameters that are in use where the caller can read them.
    fn publish<'g>(&self, memory: &mut Memory<'g>, change: &[Var<'g>]) {
        let values = self.model.parameters(change);
        for estimated in &self.model.estimated {
            let name = &self.model.problem.parameters[estimated.index].name;
            let estimate = memory.recall(public(&format!("estimate_{name}: set at every step, to be read"), true));
            memory.store(estimate, values[estimated.index]);
        }
    }
}

fn public(name: &str, learnt: bool) -> Cell {
    Cell { name: name.into(), learnt, public: true }
}
