//! The way from a law's commands to the plant: shifts, limits, rates and delays.

use costate_autodiff::{Number, Var};
use costate_plants::{Control, Problem};

use super::{Memory, select};
use crate::design::{Design, Source};
use crate::{Cell, Controller};

/// The commands given lately, which an estimator needs and a rate limit refers to.
#[derive(Debug)]
pub struct Actuators<'g> {
    controls: Vec<Control>,
    dt: f64,
    started: Var<'g>,
    /// Per control, its cells from the newest command to the one that acted last.
    cells: Vec<Vec<Var<'g>>>,
    /// The same commands, with the rest command for those before the start.
    past: Vec<Vec<Var<'g>>>,
}

impl<'g> Actuators<'g> {
    /// Reads them from memory. Commands before the start of a run equal `rest`.
    pub fn recall(memory: &mut Memory<'g>, problem: &Problem, rest: &[Var<'g>]) -> Self {
        let started = memory.recall(Cell::new("commands given"));
        let line =
            |control: &Control| memory.recall_many(&Cell::new(format!("past {}", control.name)), control.delay + 1);
        let cells: Vec<_> = problem.controls.iter().map(line).collect();
        let filled = |(line, &rest): (&Vec<Var<'g>>, _)| line.iter().map(|&cell| select(started, cell, rest)).collect();
        let past = cells.iter().zip(rest).map(filled).collect();
        Self { controls: problem.controls.clone(), dt: problem.dt, started, cells, past }
    }

    /// The controls that acted during the step just ended.
    pub fn acted(&self) -> Vec<Var<'g>> {
        self.past.iter().map(|line| line[line.len() - 1]).collect()
    }

    /// The commands of a law made by [`Design::controller`], which is told the commands really given, less `shift`,
    /// in place of those that it would remember. Several laws can so take turns, or be mixed.
    pub fn ask(&self, design: &Design, law: &Controller, seen: &[Var<'g>], shift: &[Var<'g>]) -> Vec<Var<'g>> {
        let earlier = design.coordinates().iter().filter_map(|coordinate| match coordinate.source {
            Source::Command { control, age } => Some(self.past[control][age - 1] - shift[control]),
            Source::State(_) => None,
        });
        let cells: Vec<_> = [self.started].into_iter().chain(earlier).take(law.memory.len()).collect();
        self.started.graph().call(&law.step, &[seen, &cells])[..shift.len()].to_vec()
    }

    /// Moves the commands of a law that rests at `rest` so that it rests `shift` away, and holds them to their limits
    /// and rates. A law at its limit stays there: the shift costs none of the actuator's range.
    pub fn shifted(&self, commands: &[Var<'g>], rest: &[Var<'g>], shift: &[Var<'g>]) -> Vec<Var<'g>> {
        let moved = |(index, control): (usize, &Control)| {
            let (asked, shift, last) = (commands[index], shift[index], self.past[index][0]);
            let [zero, one, low, high] = [0.0, 1.0, control.limits.low, control.limits.high].map(|c| asked.constant(c));
            let away_from = shift.if_less(zero, high, low);
            let nearness = ((asked - rest[index]) / (away_from - rest[index])).finite_or(zero).clamp(zero, one);
            let mut command = (asked + shift * (one - nearness.square())).finite_or(last);
            if let Some(rate) = control.rate {
                command = command.clamp(last - rate * self.dt, last + rate * self.dt);
            }
            command.clamp(low, high)
        };
        self.controls.iter().enumerate().map(moved).collect()
    }

    /// Remembers this step's commands, and returns the controls that act during it.
    pub fn send(self, memory: &mut Memory<'g>, commands: &[Var<'g>]) -> Vec<Var<'g>> {
        memory.store(self.started, self.started.constant(1.0));
        let advance = |((cells, mut line), &command): ((&Vec<_>, Vec<_>), _)| {
            line.insert(0, command);
            memory.store_many(cells, line.iter().copied());
            line[cells.len() - 1]
        };
        self.cells.iter().zip(self.past).zip(commands).map(advance).collect()
    }
}
