//! What a fit has learnt, and the free runs that follow from it.

use std::ops::Range;

use super::{Belief, Filter, Guess, System, Windows};
use crate::Record;
use crate::summary::Summary;

/// The size that is expected of a load, as a share of its input's spread.
const LOAD: f64 = 0.3;

/// Everything that a fit learns about a system.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Estimate {
    pub parameters: Vec<f64>,
    /// How the states were spread.
    pub belief: Belief,
    /// Per output, the size of the simulation error.
    pub noise: Vec<f64>,
    /// The variance by which a filter lets the state drift in one step, as a share of the belief's.
    pub drift: f64,
}

impl Estimate {
    /// A first estimate, which expects to be wrong by a tenth of the outputs' spread.
    pub fn rough(parameters: Vec<f64>, belief: Belief, summary: &Summary) -> Self {
        Self { parameters, belief, noise: summary.spreads.iter().map(|spread| 0.1 * spread).collect(), drift: 1e-3 }
    }

    /// The estimate for [`System::with_loads`], given the spread of each input.
    pub fn with_loads(&self, spreads: &[f64]) -> Self {
        let spreads: Vec<f64> = spreads.iter().map(|spread| LOAD * spread).collect();
        Self { belief: self.belief.extended(&spreads), ..self.clone() }
    }

    /// A filter for the system with these parameters frozen.
    pub fn filter<'a>(&'a self, frozen: &'a System) -> Filter<'a> {
        Filter::new(frozen, &self.belief, &self.noise, self.drift)
    }

    /// The state at the first row of each window, from at most `memory` rows of its run before it, and from that row
    /// itself if it is `seen`.
    pub(super) fn starts(
        &self,
        frozen: &System,
        record: &Record,
        windows: &[Range<usize>],
        memory: usize,
        seen: bool,
    ) -> Vec<f64> {
        let (mut filter, mut starts, mut reached) = (self.filter(frozen), Vec::new(), 0);
        for &Range { start, .. } in windows {
            let earliest = record.run_of(start).start.max(start.saturating_sub(memory));
            if reached <= earliest || reached > start {
                filter.reset();
                reached = earliest;
            }
            filter.pass(record, reached..start);
            let before = filter.state.clone();
            filter.observe(record, start);
            starts.extend(if seen { &filter.state } else { &before });
            filter.advance(record, start);
            reached = start + 1;
        }
        starts
    }

    /// The outputs of free runs over the windows, each warmed up on the rows before it: row after row, all windows.
    pub fn free_run(&self, system: &System, record: &Record, windows: &[Range<usize>], memory: usize) -> Vec<f64> {
        let system = &system.frozen(&self.parameters);
        let guess = Guess { parameters: Vec::new(), starts: self.starts(system, record, windows, memory, false) };
        let mut outputs = Vec::new();
        Windows { system, record, rows: windows, noise: &self.noise }.visit(&guess, |_, _, _, found| {
            outputs.extend_from_slice(found);
        });
        outputs
    }
}
