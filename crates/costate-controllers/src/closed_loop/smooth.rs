//! The loop without noise as one tape, for its derivatives.

use std::ops::Range;

use costate_autodiff::Tape;
use costate_plants::{Problem, Sampled, Signals};

use super::{Mismatch, Start, check_fit, folded};
use crate::Controller;

/// One step of a closed loop, without noise and in one precision throughout.
///
/// Its *variables* are the states; per control, the commands back to the one that acted last, newest first; the
/// controller's memory, and the step's number if a sensor has gaps; the references; and the parameters, of which only those with a range are read.
#[derive(Clone, Debug)]
pub struct Smooth {
    /// From the variables to the next variables, followed by the cost and by each of [`Problem::all_limits`].
    pub step: Tape,
    /// Where the controller's memory lies among the variables. What follows it does not respond to the loop.
    pub memory: Range<usize>,
    has_clock: bool,
    delays: Vec<usize>,
}

impl Smooth {
    /// Records the loop. What the controller has learnt stays as it is.
    pub fn new(problem: &Problem, sampled: &Sampled, controller: &Controller) -> Result<Self, Mismatch> {
        check_fit(problem, controller)?;
        let (shape, delays) = (problem.shape(), problem.controls.iter().map(|u| u.delay).collect::<Vec<_>>());
        let first_cell = shape.states + shape.controls + delays.iter().sum::<usize>();
        let has_clock = problem.measurements.iter().any(|sensor| sensor.has_gaps());
        let memory = first_cell..first_cell + controller.memory.len() + usize::from(has_clock);
        let step = Tape::trace(memory.end + shape.references + shape.parameters, |graph, all| {
            let (state, mut past) = all.split_at(shape.states);
            let (cells, (reference, given)) = (&all[memory.clone()], all[memory.end..].split_at(shape.references));
            let (cells, clock) = cells.split_at(controller.memory.len());
            let past: Vec<_> = delays.iter().filter_map(|delay| past.split_off(..=*delay)).collect();
            let parameter = folded(problem, given, |parameter| parameter.range.is_some());

            let acted: Vec<_> = past.iter().map(|past| past[past.len() - 1]).collect();
            let unchanged = vec![graph.constant(0.0); shape.controls];
            let before = Signals { state, control: &acted, reference, parameter: &parameter, change: &unchanged };
            let sensors = problem.measurements.iter().map(|sensor| {
                let value = graph.call(&sensor.value, &before.groups())[0];
                if sensor.has_gaps() { sensor.if_due(clock[0], value) } else { value }
            });
            let seen = if problem.measurements.is_empty() { state.to_vec() } else { sensors.collect() };
            let decided = graph.call(&controller.step, &[&seen, reference, cells]);
            let (commands, written) = decided.split_at(shape.controls);

            let lines = || commands.iter().zip(&past);
            let shifted: Vec<_> = lines().map(|(&new, past)| [&[new], &past[..past.len() - 1]].concat()).collect();
            let control: Vec<_> = shifted.iter().map(|line| line[line.len() - 1]).collect();
            let change: Vec<_> = lines().map(|(&new, past)| new - past[0]).collect();
            let now = Signals { control: &control, change: &change, ..before }.groups();
            let moved = graph.call(&sampled.step, &now);
            let kept = |index: usize| if controller.memory[index].learnt { cells[index] } else { written[index] };
            let kept: Vec<_> = (0..cells.len()).map(kept).chain(clock.iter().map(|&step| step + 1.0)).collect();
            let limited: Vec<_> = problem.all_limits().iter().map(|limit| graph.call(&limit.value, &now)[0]).collect();
            let (state, reference) = moved.split_at(shape.states);
            [state, &shifted.concat(), &kept, reference, given, &graph.call(&problem.cost(), &now), &limited].concat()
        });
        Ok(Self { step, memory, has_clock, delays })
    }

    /// Where the controller's own cells lie, without the step's number.
    pub fn cells(&self) -> Range<usize> {
        self.memory.start..self.memory.end - usize::from(self.has_clock)
    }

    /// Per control, where the command that acted last lies among the variables.
    pub fn acted(&self) -> Vec<usize> {
        let mut end = self.memory.start - self.delays.iter().map(|delay| delay + 1).sum::<usize>();
        let line_end = |delay: &usize| {
            end += delay + 1;
            end - 1
        };
        self.delays.iter().map(line_end).collect()
    }

    /// The variables at a start, with the controller as shipped.
    pub fn variables(&self, start: &Start) -> Vec<f64> {
        let past = self.delays.iter().zip(&start.rest_control).flat_map(|(delay, &rest)| vec![rest; delay + 1]);
        let memory = vec![0.0; self.memory.len()];
        [&start.state[..], &past.collect::<Vec<_>>(), &memory, &start.reference, &start.parameter].concat()
    }
}
