//! Runs written down.

use costate_autodiff::{LANES, Pack};

use super::{Block, ClosedLoop, Conditions, Start, unpacked};

/// One run, with an entry in each field per step that was kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trajectory {
    /// The numbers of the steps, from zero.
    pub steps: Vec<usize>,
    /// The states at the beginning of each.
    pub states: Vec<Vec<f64>>,
    /// The references.
    pub references: Vec<Vec<f64>>,
    /// The commands as issued, before any delay.
    pub commands: Vec<Vec<f64>>,
    /// The cost of each, without discount.
    pub costs: Vec<f64>,
}

impl Trajectory {
    /// Appends the step that one lane of a block has just taken.
    pub fn push(&mut self, block: &mut Block<'_>, lane: usize) {
        self.steps.push(block.steps() - 1);
        self.states.push(unpacked(block.signals().state, lane));
        self.references.push(unpacked(block.signals().reference, lane));
        self.commands.push(unpacked(block.command(), lane));
        self.costs.push(block.cost().lane(lane));
    }
}

impl ClosedLoop {
    /// Runs `steps` steps from each start, and keeps the first and each `every`-th after it.
    pub fn record(&self, starts: &[Start], steps: usize, every: usize, conditions: &Conditions) -> Vec<Trajectory> {
        self.each(starts, conditions, |mut block| {
            let mut runs = vec![Trajectory::default(); starts.len().min(LANES)];
            for step in 0..steps {
                block.step();
                if step.is_multiple_of(every) {
                    runs.iter_mut().enumerate().for_each(|(lane, run)| run.push(&mut block, lane));
                }
            }
            runs
        })
    }
}
