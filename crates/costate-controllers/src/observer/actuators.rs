//! The way from a law's commands to the plant: shifts, limits, rates and delays.

use costate_autodiff::{Number, Var};
use costate_plants::{Control, Problem, share_of_sample};

use super::{Memory, select};
use crate::{Cell, Tracking};

/// The commands given lately, which an estimator needs and a rate limit refers to.
#[derive(Debug)]
pub struct Actuators<'g> {
    controls: Vec<Control>,
    dt: f64,
    /// By how many samples the commands are expected to be later than their delays say.
    lateness: f64,
    started: Var<'g>,
    /// Per control, its cells from the newest command to the one that acted last, or may still act.
    cells: Vec<Vec<Var<'g>>>,
    /// The same commands, with the rest command for those before the start.
    past: Vec<Vec<Var<'g>>>,
}

impl<'g> Actuators<'g> {
    /// Reads them from memory. Commands before the start of a run equal `rest`.
    pub fn recall(memory: &mut Memory<'g>, problem: &Problem, rest: &[Var<'g>]) -> Self {
        let started = memory.recall(Cell::new("commands given"));
        let more = problem.trained_late_steps().max(1);
        let line =
            |control: &Control| memory.recall_many(&Cell::new(format!("past {}", control.name)), control.delay + more);
        let cells: Vec<_> = problem.controls.iter().map(line).collect();
        let filled = |(line, &rest): (&Vec<Var<'g>>, _)| line.iter().map(|&cell| select(started, cell, rest)).collect();
        let past = cells.iter().zip(rest).map(filled).collect();
        let lateness = problem.expected_lateness();
        Self { controls: problem.controls.clone(), dt: problem.dt, lateness, started, cells, past }
    }

    /// The controls that acted during the step just ended.
    pub fn acted(&self) -> Vec<Var<'g>> {
        self.past.iter().zip(&self.controls).map(|(line, control)| line[control.delay]).collect()
    }

    /// Where the commands lie in the memory. No prediction follows them yet.
    pub fn tracking(&self, memory: &Memory<'g>) -> Tracking {
        let line = |cells: &Vec<Var<'g>>| memory.position(cells[0])..memory.position(cells[0]) + cells.len();
        let (lines, slopes) = (self.cells.iter().map(line).collect(), vec![Vec::new(); self.cells.len()]);
        Tracking { started: memory.position(self.started), lines, slopes }
    }

    /// A control's command of `age` steps ago, from one to its delay plus one.
    pub fn earlier(&self, control: usize, age: usize) -> Var<'g> {
        self.past[control][age - 1]
    }

    /// Moves the commands of a law that rests at `rest` so that it rests `shift` away, multiplies their distance from
    /// rest by `gain`, and holds them to their limits and rates. A law at its limit stays there, so none of the
    /// actuator's range is lost.
    pub fn shifted(&self, commands: &[Var<'g>], rest: &[Var<'g>], shift: &[Var<'g>], gain: Var<'g>) -> Vec<Var<'g>> {
        let (zero, one) = (gain.constant(0.0), gain.constant(1.0));
        let moved = |(index, control): (usize, &Control)| {
            let (effort, last) = (commands[index] - rest[index], self.earlier(index, 1));
            let mut command = commands[index] + shift[index] + effort * (gain - 1.0);
            for (limit, side) in [(control.limits.low, -1.0), (control.limits.high, 1.0)] {
                if limit.is_finite() {
                    let room = ((zero + limit - rest[index]) * side).max(zero + 1e-20);
                    let shortfall = (room * (one - gain) - shift[index] * side).max(zero);
                    command = command + (effort * side / room).clamp(zero, one).square() * shortfall * side;
                }
            }
            command = command.finite_or(last);
            if let Some(rate) = control.rate {
                command = command.clamp(last - rate * self.dt, last + rate * self.dt);
            }
            control.limits.in_single_precision().clip(command)
        };
        self.controls.iter().enumerate().map(moved).collect()
    }

    /// Remembers this step's commands, and returns the controls that act during it.
    pub fn send(self, memory: &mut Memory<'g>, commands: &[Var<'g>]) -> Vec<Var<'g>> {
        memory.store(self.started, self.started.constant(1.0));
        let advance = |((cells, mut line), (&command, control)): ((&Vec<_>, Vec<_>), (&Var<'g>, &Control))| {
            line.insert(0, command);
            memory.store_many(cells, line.iter().copied());
            let acting = line[control.delay..].iter().enumerate();
            command.graph().sum(acting.map(|(age, &command)| command * share_of_sample(self.lateness, age)))
        };
        self.cells.iter().zip(self.past).zip(commands.iter().zip(&self.controls)).map(advance).collect()
    }
}
