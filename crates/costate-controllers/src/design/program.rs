//! From a law on coordinates to a whole controller.

use costate_autodiff::{Graph, Number, Var};
use costate_plants::Interval;

use super::coordinates::Situation;
use super::enlarged::{Enlarged, offset};
use crate::{Cell, Controller, Port};

impl Enlarged {
    /// See [`Design::controller`](super::Design::controller).
    pub fn controller(&self, law: impl for<'g> FnOnce(&[Var<'g>], &[Var<'g>]) -> Vec<Var<'g>>) -> Controller {
        let (problem, frame, graph, memory) = (&self.problem, &self.frame, Graph::new(), self.memory());
        let (measured, told) = (graph.inputs(problem.states.len()), graph.inputs(problem.references.len()));
        let (cells, zero, one) = (graph.inputs(memory.len()), graph.constant(0.0), graph.constant(1.0));

        let usual = problem.references.iter().map(|reference| graph.constant(reference.range.middle()));
        let reference: Vec<_> = told.iter().zip(usual).map(|(told, usual)| told.finite_or(usual)).collect();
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
        let safe = wanted
            .iter()
            .zip(&holding)
            .zip(fallbacks)
            .map(|((wanted, held), last)| wanted.finite_or(held.finite_or(last)));
        let command = self.limited(&safe.collect::<Vec<_>>(), &now, &reference);
        let next_memory = [one].into_iter().chain(now.shifted(&command).into_iter().flatten()).take(memory.len());

        let port = |name: &String, range: Interval| Port { name: name.clone(), range };
        Controller {
            dt: problem.dt,
            measurements: problem.states.iter().map(|state| port(&state.name, state.start)).collect(),
            references: problem.references.iter().map(|reference| port(&reference.name, reference.range)).collect(),
            controls: problem.controls.iter().map(|control| port(&control.name, control.limits)).collect(),
            memory,
            step: graph.finish(&command.iter().copied().chain(next_memory).collect::<Vec<_>>()),
            randomised: None,
        }
    }

    fn memory(&self) -> Vec<Cell> {
        let controls = self.problem.controls.iter().zip(&self.frame.depths);
        let earlier = controls.flat_map(|(control, &depth)| (1..=depth).map(move |age| (&control.name, age)));
        let mut cells: Vec<Cell> = earlier.map(|(name, age)| Cell::new(format!("{name}, {age} steps ago"))).collect();
        if !cells.is_empty() {
            cells.insert(0, Cell::new("running"));
        }
        cells
    }
}
