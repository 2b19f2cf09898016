//! The estimators and the actuators' bookkeeping on one tape, put around each of a law's tapes.

use costate_autodiff::{Graph, Tape};

use super::filter::Filter;
use super::model::AugmentedModel;
use super::offset::{Integrator, Loads, minus};
use super::{Actuators, Memory};
use crate::{Actuation, Cell, Controller, Port, Randomised, Tracking};

/// Everything around the law.
pub(super) struct OutputFeedback {
    /// From the law's commands, the readings, the references and the cells, to the commands given, the states that
    /// the law is shown, and the next cells. What the law is shown does not depend on its commands.
    tape: Tape,
    cells: Vec<Cell>,
    tracking: Tracking,
}

impl OutputFeedback {
    /// With a `law` on the design's coordinates, that takes the place of the commands among the tape's inputs.
    pub fn new(model: &AugmentedModel<'_>, filter: Option<&Filter<'_>>, sensors: usize, law: Option<&Tape>) -> Self {
        let (design, problem, graph) = (model.design, model.problem(), Graph::new());
        let given = graph.inputs(if law.is_some() { 0 } else { problem.controls.len() });
        let readings = graph.inputs(sensors);
        let reference = problem.finite_references(&graph.inputs(problem.references.len()));
        let (mut memory, zero) = (Memory::new(&graph), graph.constant(0.0));
        let (_, holding) = design.mapped_rest(zero, &reference);
        let actuators = Actuators::recall(&mut memory, problem, &holding);
        let decide = |state: &[_], map: &Loads, loads: &[_]| {
            let (by_state, by_control) = map.shifts(model, zero, loads);
            let (shown, earlier) = (minus(state, &by_state), |control, age| actuators.earlier(control, age));
            let asked = law.map_or(given.clone(), |law| {
                design.wanted(law, [&shown, &reference], |control, age| earlier(control, age) - by_control[control])
            });
            let mut wanted = actuators.shifted(&asked, &holding, &by_control, zero + 1.0);
            // A law that builds on its last command would add the stretch toward a limit up, step after step.
            for control in (0..asked.len()).filter(|&control| law.is_some() && problem.remembers(control)) {
                wanted[control] = asked[control] + by_control[control];
            }
            let drift = map.drift(model, loads, [state, &actuators.acted(), &reference]);
            (design.kept(&wanted, [state, &reference, &drift], earlier), shown)
        };
        let (commands, shown, predicted);
        let mut tracking = actuators.tracking(&memory);
        if let Some(filter) = filter {
            let estimate = filter.correct(&mut memory, [&readings, &actuators.acted(), &reference]);
            (commands, shown) = decide(&estimate.state, &filter.tuning.loads, &estimate.loads);
            let acting = actuators.send(&mut memory, &commands);
            predicted = estimate.state_cells().to_vec();
            filter.predict(&mut memory, estimate, &acting, &reference);
        } else {
            let loads = Loads::on_states(model, &model.slopes(0.0));
            let integrator = Integrator::correct(&mut memory, model, &loads, &readings);
            (commands, shown) = decide(&readings, &loads, &integrator.loads);
            let acting = actuators.send(&mut memory, &commands);
            let next = loads.predict(model, &integrator.loads, [&readings, &acting, &reference]);
            predicted = integrator.predicted.clone();
            integrator.expect(&mut memory, &next);
        }
        tracking.slopes = model.command_slopes(&predicted.iter().map(|&it| memory.position(it)).collect::<Vec<_>>());
        let shown = if law.is_some() { Vec::new() } else { shown };
        let (cells, next) = memory.finish();
        Self { tape: graph.finish(&[commands, shown, next].concat()), cells, tracking }
    }

    /// The controller, if the law is inside. `ports` has its references and controls.
    pub fn closed(self, ports: Controller, measurements: Vec<Port>) -> Controller {
        let actuation = Actuation { tracking: Some(self.tracking), ..ports.actuation };
        Controller { measurements, memory: self.cells, step: self.tape, actuation, ..ports }
    }

    pub fn around(self, law: Controller, measurements: Vec<Port>) -> Controller {
        let (controls, sensors) = (law.controls.len(), measurements.len());
        let outer = sensors + law.references.len() + self.cells.len();
        // Records one of the law's tapes. `means` are where it gives commands; a step's memory follows its commands.
        let encased = |tape: &Tape, means: &[usize], steps: bool| {
            Tape::trace(outer + tape.inputs() - law.measurements.len() - law.references.len(), |graph, inputs| {
                let (outer, inner) = inputs.split_at(outer);
                let reference = &outer[sensors..sensors + law.references.len()];
                let idle = graph.call(&self.tape, &[&vec![graph.constant(0.0); controls], outer]);
                let mut results = graph.call(tape, &[&idle[controls..][..law.measurements.len()], reference, inner]);
                for &first in means {
                    let given = graph.call(&self.tape, &[&results[first..][..controls], outer]);
                    results[first..][..controls].copy_from_slice(&given[..controls]);
                    if steps {
                        results.splice(controls..controls, given[controls + law.measurements.len()..].iter().copied());
                    }
                }
                results
            })
        };
        let randomised = law.randomised.as_ref().map(|Randomised { components, density, sample }| {
            let means: Vec<_> =
                (0..*components).map(|index| 1 + index * (1 + controls + controls * controls)).collect();
            let (density, sample) = (encased(density, &means, false), encased(sample, &[0], true));
            Randomised { components: *components, density, sample }
        });
        let (step, memory) = (encased(&law.step, &[0], true), [&self.cells[..], &law.memory].concat());
        let actuation = Actuation { tracking: Some(self.tracking), ..law.actuation };
        Controller { measurements, memory, step, randomised, actuation, ..law }
    }
}
