//! Changes of reference, as a block of runs meets them.

use crate::Case;
use crate::Change;
use costate_autodiff::{LANES, Lanes, Number, Pack};
use costate_controllers::closed_loop::Block;
use costate_plants::{Problem, Reference};

/// Plays the changes of up to sixteen cases into a block.
#[derive(Clone, Debug)]
pub struct Schedule<'a> {
    /// The changes to come, each with its lane, the last first.
    due: Vec<(&'a Change, usize)>,
    /// Per reference that may change: its place, its largest change in a step, and where it is heading.
    courses: Vec<(usize, f64, Lanes<f64>)>,
}

impl<'a> Schedule<'a> {
    /// For a block that has just been started from these cases.
    pub fn new(problem: &Problem, cases: &'a [Case], block: &Block<'_>) -> Self {
        let of_lane = |lane: usize| cases[lane.min(cases.len() - 1)].changes.iter().map(move |change| (change, lane));
        let mut due: Vec<_> = (0..LANES).flat_map(of_lane).collect();
        due.sort_by_key(|(change, _)| std::cmp::Reverse(change.step));
        let changing = problem.references.iter().enumerate().filter(|(_, it)| it.may_change() && !due.is_empty());
        let course = |(index, it): (usize, &Reference)| {
            (index, it.rate.map_or(f64::INFINITY, |rate| rate * problem.dt), block.reference[index])
        };
        Self { courses: changing.map(course).collect(), due }
    }

    /// Sets the references of the block's next step. Returns whether any change is under way, or still to come.
    pub fn play(&mut self, block: &mut Block<'_>) -> bool {
        while let Some((change, lane)) = self.due.pop_if(|(change, _)| change.step <= block.steps()) {
            self.courses.iter_mut().for_each(|(index, _, goal)| goal.set_lane(lane, change.reference[*index]));
        }
        let mut under_way = !self.due.is_empty();
        for &(index, stride, goal) in &self.courses {
            let now = block.reference[index];
            block.reference[index] = goal.clamp(now - stride, now + stride);
            // A stride below the rounding of the reference would never arrive.
            under_way |= block.reference[index] != goal && block.reference[index] != now;
        }
        under_way
    }
}
