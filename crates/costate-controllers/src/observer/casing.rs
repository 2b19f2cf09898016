//! The estimators and the actuators' bookkeeping on one tape, put around each of a law's tapes.

use costate_autodiff::{Graph, Tape};

use super::filter::Filter;
use super::model::Model;
use super::offset::{Integrator, Loads, minus};
use super::{Actuators, Memory};
use crate::{Cell, Controller, Port, Randomised};

/// Everything around the law.
pub(super) struct Casing {
    /// From the law's commands, the readings, the references and the cells, to the commands given, the states that
    /// the law is shown, and the next cells. What the law is shown does not depend on its commands.
    tape: Tape,
    cells: Vec<Cell>,
}

impl Casing {
    pub fn new(model: &Model<'_>, filter: Option<&Filter<'_>>, sensors: usize) -> Self {
        let (problem, graph) = (model.problem(), Graph::new());
        let (asked, readings) = (graph.inputs(problem.controls.len()), graph.inputs(sensors));
        let reference = problem.finite_references(&graph.inputs(problem.references.len()));
        let (mut memory, (_, holding)) = (Memory::new(&graph), model.design.mapped_rest(asked[0], &reference));
        let actuators = Actuators::recall(&mut memory, problem, &holding);
        let one = graph.constant(1.0);
        let (shown, commands);
        if let Some(filter) = filter {
            let estimate = filter.correct(&mut memory, [&readings, &actuators.acted(), &reference]);
            let (by_state, by_control) = filter.tuning.loads.shifts(model, asked[0], &estimate.loads);
            (shown, commands) =
                (minus(&estimate.state, &by_state), actuators.shifted(&asked, &holding, &by_control, one));
            let acting = actuators.send(&mut memory, &commands);
            filter.predict(&mut memory, estimate, &acting, &reference);
        } else {
            let loads = Loads::on_states(model, &model.slopes(0.0));
            let integrator = Integrator::correct(&mut memory, model, &loads, &readings);
            let (by_state, by_control) = loads.shifts(model, asked[0], &integrator.loads);
            (shown, commands) = (minus(&readings, &by_state), actuators.shifted(&asked, &holding, &by_control, one));
            let acting = actuators.send(&mut memory, &commands);
            let next = loads.predict(model, &integrator.loads, [&readings, &acting, &reference]);
            integrator.expect(&mut memory, &next);
        }
        let (cells, next) = memory.finish();
        Self { tape: graph.finish(&[commands, shown, next].concat()), cells }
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
        Controller { measurements, memory, step, randomised, ..law }
    }
}
