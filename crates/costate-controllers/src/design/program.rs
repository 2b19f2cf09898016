//! From a law on coordinates to a whole controller.

use costate_autodiff::{Graph, Number, Var};
use costate_plants::Control;

use super::coordinates::{Situation, remembered};
use super::enlarged::{Enlarged, offset};
use crate::{Cell, Controller, Tracking};

impl Enlarged {
    /// See [`Design::controller`](super::Design::controller).
    pub fn controller(&self, law: impl for<'g> FnOnce(&[Var<'g>], &[Var<'g>]) -> Vec<Var<'g>>) -> Controller {
        let (problem, graph, memory) = (&self.problem, Graph::new(), self.memory());
        let (measured, told) = (graph.inputs(problem.states.len()), graph.inputs(problem.references.len()));
        let (cells, zero) = (graph.inputs(memory.len()), graph.constant(0.0));

        let reference = problem.finite_references(&told);
        let (_, holding) = self.frame.mapped_rest(zero, &reference);
        let mut now = self.situation(&measured, &reference, |control, _| holding[control]);
        // The first cell is zero until a step has run; until then the earlier commands count as those at rest.
        for (past, &cell) in now.past.iter_mut().flatten().zip(cells.iter().skip(1)) {
            *past = zero.if_less(cells[0], cell, *past);
        }
        let wanted = self.wanted(law, &now, &reference);
        let command = self.kept(&wanted, &now, [&reference, &vec![zero; measured.len()]]);
        let past = now.shifted(&command);
        let next_memory = self.remembering(|control, age| past[control][age - 1]);
        let mut controller = Controller::on_states(problem, memory, graph.finish(&[command, next_memory].concat()));
        let line = |end: &mut usize, depth: usize| Some(std::mem::replace(end, *end + depth)..*end);
        let (lines, slopes) = (self.depths().into_iter().scan(1, line).collect(), vec![Vec::new(); holding.len()]);
        controller.actuation.tracking = (!cells.is_empty()).then_some(Tracking { started: 0, lines, slopes });
        controller
    }

    /// What a controller knows, with every command still in flight. A state that is not finite is taken to be at rest.
    pub fn situation<'g>(
        &self,
        state: &[Var<'g>],
        reference: &[Var<'g>],
        earlier: impl Fn(usize, usize) -> Var<'g>,
    ) -> Situation<'g> {
        let (resting, _) = self.frame.mapped_rest(state[0], reference);
        let line = |(control, &depth): (usize, &usize)| (1..=depth).map(|age| earlier(control, age)).collect();
        Situation {
            state: state.iter().zip(resting).map(|(state, resting)| state.finite_or(resting)).collect(),
            past: self.depths().iter().enumerate().map(line).collect(),
        }
    }

    /// The errors that a law is shown, and the references that go with them.
    pub fn errors<'g>(&self, now: &Situation<'g>, reference: &[Var<'g>]) -> (Vec<Var<'g>>, Vec<Var<'g>>) {
        let zero = now.state[0].constant(0.0);
        let (ahead, reference) =
            self.predictor.ahead(now, [reference, &vec![zero; now.state.len()]], &self.frame.depths);
        (self.frame.errors(&ahead, &self.frame.at_rest(zero, &reference).0), reference)
    }

    /// The commands that `law` asks for, in the user's units. They are finite, and not yet limited.
    pub fn wanted<'g>(
        &self,
        law: impl FnOnce(&[Var<'g>], &[Var<'g>]) -> Vec<Var<'g>>,
        now: &Situation<'g>,
        reference: &[Var<'g>],
    ) -> Vec<Var<'g>> {
        let (kind, (errors, reference)) = (now.state[0], self.errors(now, reference));
        let (_, holding) = self.frame.mapped_rest(kind, &reference);
        let asked = self.frame.compensated(&errors, &law(&errors, &reference), &reference);
        let wanted = offset(&holding, &asked, &self.frame.reach);
        let fallbacks = self.problem.controls.iter().map(|control| kind.constant(control.limits.middle()));
        let held = holding.iter().zip(fallbacks).map(|(held, fallback)| held.finite_or(fallback));
        wanted.iter().zip(held).map(|(wanted, held)| wanted.finite_or(held)).collect()
    }

    /// See [`Design::kept`](super::Design::kept).
    pub fn kept<'g>(&self, wanted: &[Var<'g>], now: &Situation<'g>, held: [&[Var<'g>]; 2]) -> Vec<Var<'g>> {
        let (ahead, reference) = self.predictor.ahead(now, held, &self.frame.depths);
        self.limited(&self.filter, wanted, &ahead, [&reference, held[1]])
    }

    /// The memory in the middle of a run, if `earlier(control, age)` were the commands of one or more steps ago.
    fn remembering<N: Number>(&self, earlier: impl Fn(usize, usize) -> N) -> Vec<N> {
        let commands: Vec<N> = remembered(&self.depths()).map(|(control, age)| earlier(control, age)).collect();
        let running = commands.first().map(|command| command.constant(1.0));
        running.into_iter().chain(commands).collect()
    }

    /// Per control, how many commands a controller remembers.
    fn depths(&self) -> Vec<usize> {
        let depth = |(control, &seen): (&Control, &usize)| seen.max(control.delay + self.predictor.lead);
        self.problem.controls.iter().zip(&self.frame.depths).map(depth).collect()
    }

    fn memory(&self) -> Vec<Cell> {
        let cell = |(control, age): (usize, usize)| {
            Cell::new(format!("{}, {age} steps ago", self.problem.controls[control].name))
        };
        let mut cells: Vec<Cell> = remembered(&self.depths()).map(cell).collect();
        if !cells.is_empty() {
            cells.insert(0, Cell::new("running"));
        }
        cells
    }
}
