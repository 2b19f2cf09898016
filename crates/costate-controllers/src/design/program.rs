//! From a law on coordinates to a whole controller.

use costate_autodiff::{Graph, Number, Var};

use super::coordinates::{Situation, remembered};
use super::enlarged::{Enlarged, offset};
use crate::{Cell, Controller};

impl Enlarged {
    /// See [`Design::controller`](super::Design::controller).
    pub fn controller(&self, law: impl for<'g> FnOnce(&[Var<'g>], &[Var<'g>]) -> Vec<Var<'g>>) -> Controller {
        let (problem, frame, graph, memory) = (&self.problem, &self.frame, Graph::new(), self.memory());
        let (measured, told) = (graph.inputs(problem.states.len()), graph.inputs(problem.references.len()));
        let (cells, zero) = (graph.inputs(memory.len()), graph.constant(0.0));

        let reference = problem.finite_references(&told);
        let (rest, holding) = frame.at_rest(zero, &reference);
        let mut now = Situation { state: measured, past: rest.past.clone() };
        // The first cell is zero until a step has run; until then the earlier commands count as those at rest.
        for (past, &cell) in now.past.iter_mut().flatten().zip(cells.iter().skip(1)) {
            *past = zero.if_less(cells[0], cell, *past);
        }
        // If any measurement is not finite, the plant is taken to be at rest.
        let size = graph.sum(frame.errors(&now, &rest).into_iter().map(Var::abs));
        for (state, &resting) in now.state.iter_mut().zip(&rest.state) {
            *state = size.if_less(graph.constant(f64::INFINITY), *state, resting);
        }

        let wanted = offset(&holding, &law(&frame.errors(&now, &rest), &reference), &frame.reach);
        let fallbacks = problem.controls.iter().map(|control| graph.constant(control.limits.middle()));
        let held = holding.iter().zip(fallbacks).map(|(held, fallback)| held.finite_or(fallback));
        let safe = wanted.iter().zip(held).map(|(wanted, held)| wanted.finite_or(held));
        let command = self.limited(&safe.collect::<Vec<_>>(), &now, &reference);
        let past = now.shifted(&command);
        let next_memory = self.remembering(|control, age| past[control][age - 1]);
        Controller::on_states(problem, memory, graph.finish(&[command, next_memory].concat()))
    }

    /// See [`Design::remembering`](super::Design::remembering).
    pub fn remembering<N: Number>(&self, earlier: impl Fn(usize, usize) -> N) -> Vec<N> {
        let commands: Vec<N> = remembered(&self.frame.depths).map(|(control, age)| earlier(control, age)).collect();
        let running = commands.first().map(|command| command.constant(1.0));
        running.into_iter().chain(commands).collect()
    }

    fn memory(&self) -> Vec<Cell> {
        let cell = |(control, age): (usize, usize)| {
            Cell::new(format!("{}, {age} steps ago", self.problem.controls[control].name))
        };
        let mut cells: Vec<Cell> = remembered(&self.frame.depths).map(cell).collect();
        if !cells.is_empty() {
            cells.insert(0, Cell::new("running"));
        }
        cells
    }
}
