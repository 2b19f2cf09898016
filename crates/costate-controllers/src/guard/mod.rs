//! What stands between a controller and its caller: it holds the last good set-point, and counts bad inputs.
//!
//! While every input is finite the guard changes nothing, so training and the verdict do without it.
//! [`Controller::start`] and the exports put it in front.

mod standby;

use costate_autodiff::{Graph, Number, Tape, Var};
pub use standby::standby;

use crate::observer::{Memory, select};
use crate::{Cell, Controller, Randomised};

/// How many inputs of one step were NaN or infinite.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct BadInputs {
    /// Among the states or measurements.
    pub readings: usize,
    /// Among the references.
    pub references: usize,
}

/// The guard of one controller.
pub(crate) struct Guard {
    /// From the measurements, the references and its cells to the references to follow, and its next cells.
    pub tape: Tape,
    /// The two counts of [`BadInputs`] come first.
    pub cells: Vec<Cell>,
}

impl Guard {
    pub fn new(controller: &Controller) -> Self {
        let graph = Graph::new();
        let (readings, told) = (graph.inputs(controller.measurements.len()), graph.inputs(controller.references.len()));
        let (mut memory, zero, one) = (Memory::new(&graph), graph.constant(0.0), graph.constant(1.0));
        for (kind, inputs) in [("readings", &readings), ("references", &told)] {
            let name = format!("bad_{kind}: how many {kind} were NaN or infinite in the last step");
            let count = memory.recall(Cell { name, learnt: false, public: true });
            memory.store(count, graph.sum(inputs.iter().map(|&input| if_finite(input, zero, one))));
        }
        let nearest = controller.standby.as_ref().map_or(told.clone(), |tape| graph.call(tape, &[&readings]));
        let mut followed = Vec::new();
        for ((port, &told), nearest) in controller.references.iter().zip(&told).zip(nearest) {
            let known = memory.recall(Cell::new(format!("{} is known", port.name)));
            let held = memory.recall(Cell::new(format!("last good {}", port.name)));
            let first = if_finite(nearest, port.range.clip(nearest), told);
            let reference = told.finite_or(select(known, held, first));
            memory.store(known, if_finite(reference, one, zero));
            memory.store(held, reference.finite_or(zero));
            followed.push(reference);
        }
        let (cells, next) = memory.finish();
        Self { tape: graph.finish(&[followed, next].concat()), cells }
    }

    /// The controller behind this guard. Unless the guard `remembers`, each step is its first.
    fn before(&self, controller: &Controller, remembers: bool) -> Controller {
        let (sensors, references) = (controller.measurements.len(), controller.references.len());
        let added = if remembers { &self.cells[..] } else { &[] };
        let behind = |tape: &Tape, steps: bool| {
            Tape::trace(tape.inputs() + added.len(), |graph, inputs| {
                let (signals, rest) = inputs.split_at(sensors + references);
                let (own, rest) = rest.split_at(controller.memory.len());
                let (cells, draws) = rest.split_at(added.len());
                let blank = vec![graph.constant(0.0); self.cells.len() - added.len()];
                let guarded = graph.call(&self.tape, &[signals, cells, &blank]);
                let (followed, next) = guarded.split_at(references);
                let mut results = graph.call(tape, &[&signals[..sensors], followed, own, draws]);
                for (control, command) in results[..controller.controls.len()].iter_mut().enumerate().filter(|_| steps)
                {
                    *command = controller.actuation.sent(control, *command);
                }
                results.extend(next.iter().filter(|_| steps && remembers));
                results
            })
        };
        let randomised = controller.randomised.as_ref().map(|Randomised { components, density, sample }| Randomised {
            components: *components,
            density: behind(density, false),
            sample: behind(sample, true),
        });
        let (memory, step) = ([&controller.memory, added].concat(), behind(&controller.step, true));
        let mut controls = controller.controls.clone();
        for (port, band) in controls.iter_mut().zip(&controller.actuation.dead_bands) {
            port.range = band.map_or(port.range, |band| band.commands);
        }
        Controller { controls, memory, step, randomised, standby: None, ..controller.clone() }
    }
}

fn if_finite<'g>(value: Var<'g>, then: Var<'g>, otherwise: Var<'g>) -> Var<'g> {
    value.abs().if_less(value.constant(f64::INFINITY), then, otherwise)
}

impl Controller {
    /// One program that does what [`Running`](crate::Running) does. The guard's cells follow the controller's own.
    ///
    /// It is for printing: its step has added the dead bands, which it keeps only so that it can track.
    pub fn guarded(&self) -> Self {
        Guard::new(self).before(self, true)
    }

    /// Like [`Controller::guarded`], with no cell added: a bad reference always counts as the first of a run does.
    pub fn guarded_without_memory(&self) -> Self {
        Guard::new(self).before(self, false)
    }
}
