//! Estimators around a law that wants the states: for `[measurements]`, and for `offset_free`.
//!
//! [`attach`] records them on the controller's own tape, so every export carries them. The other items are the
//! parts that they are made of, for building other estimators.

mod actuators;
mod changing;
mod covariance;
mod filter;
mod flags;
mod memory;
mod model;
mod observability;
mod offset;
mod tuning;

pub use actuators::Actuators;
pub use changing::{ChangingFilter, Corrected, Innovation, with_slopes};
use costate_autodiff::{Graph, Tape};
pub use covariance::Covariance;
use filter::Filter;
pub use flags::{all_finite, below, select};
pub use memory::Memory;
use model::Model;

use offset::{Integrator, Loads, minus};

use crate::design::Design;
use crate::{Cell, Controller, Port, Randomised};

/// Why the states cannot be estimated.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ObserverError {
    /// Errors in these states neither show in a sensor nor die away.
    #[error(
        "`{}` cannot be observed from the measurements near rest; add a measurement that depends on it, \
         or mark a state that need not come to rest `free = true`",
        .states.join("`, `")
    )]
    Unobservable {
        /// The user's names for them.
        states: Vec<String>,
    },
    /// The filter's Riccati equation has no solution.
    #[error("no stable estimator exists for these measurements; add one of a state that runs away")]
    NoEstimator,
    /// A sensor has no usable value or slope.
    #[error("the measurement `{0}` has no finite value or slope at the rest point")]
    NotSmooth(String),
    /// A [`ChangingFilter`] must be an extended one.
    #[error("this plant is too large to adapt through `[measurements]`; measure every state, or use `offset_free`")]
    TooLargeToAdapt,
}

/// Refuses, before any training, a problem that [`attach`] would refuse.
pub fn check(design: &Design) -> Result<(), ObserverError> {
    if design.problem().measurements.is_empty() { Ok(()) } else { filter(Model::new(design)).map(drop) }
}

/// Puts the estimators that the problem asks for around a controller that sees the states. If it asks for none, that
/// controller comes back unchanged.
pub fn attach(design: &Design, law: Controller) -> Result<Controller, ObserverError> {
    let problem = design.problem();
    if problem.measurements.is_empty() && !problem.offset_free {
        return Ok(law);
    }
    let model = Model::new(design);
    let filter = if problem.measurements.is_empty() { None } else { Some(filter(model.clone())?) };
    let measurements = if filter.is_some() { model.ports() } else { law.measurements.clone() };
    Ok(Casing::new(&model, filter.as_ref(), measurements.len()).around(law, measurements))
}

fn filter(model: Model<'_>) -> Result<Filter<'_>, ObserverError> {
    let slopes = model.slopes(0.0);
    let readings = model.sense.evaluate(&slopes.point);
    if let Some(index) = (0..readings.len()).find(|&index| !(readings[index] + slopes.c.row(index).sum()).is_finite()) {
        return Err(ObserverError::NotSmooth(model.problem().measurements[index].name.clone()));
    }
    match observability::lost_states(&model) {
        states if states.is_empty() => Filter::new(model).ok_or(ObserverError::NoEstimator),
        states => Err(ObserverError::Unobservable { states }),
    }
}

/// Everything around the law.
struct Casing {
    /// From the law's commands, the readings, the references and the cells, to the commands given, the states that
    /// the law is shown, and the next cells. What the law is shown does not depend on its commands.
    tape: Tape,
    cells: Vec<Cell>,
}

impl Casing {
    fn new(model: &Model<'_>, filter: Option<&Filter<'_>>, sensors: usize) -> Self {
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

    fn around(self, law: Controller, measurements: Vec<Port>) -> Controller {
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
