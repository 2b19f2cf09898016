//! Changes of reference in training, each of which leaves a run somewhere else from its new rest point.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{Machine, Pack};
use costate_controllers::design::Design;
use costate_plants::{Interval, Reference};
use rand::RngExt;

use crate::trainer::{Batch, Runs};

/// A ramp counts as a jump of the way that it covers in this share of a horizon.
const RAMP: f64 = 0.125;

/// Changes the references that may change.
#[derive(Clone, Debug)]
pub(super) struct Moves {
    rebasing: Machine<Batch>,
    /// Per reference, its range and its longest jump.
    references: Vec<(Interval, f64)>,
    new: Vec<Batch>,
}

impl Moves {
    /// Nothing, if no reference may change.
    pub fn new(design: &Design) -> Option<Self> {
        let problem = design.problem();
        let longest = |it: &Reference| match it.rate {
            _ if !it.may_change() => 0.0,
            Some(rate) => rate * problem.dt * problem.horizon as f64 * RAMP,
            None => f64::INFINITY,
        };
        problem.has_changing_references().then(|| Self {
            rebasing: Machine::new(&design.rebasing()),
            references: problem.references.iter().map(|it| (it.range, longest(it))).collect(),
            new: vec![Batch::default(); problem.references.len()],
        })
    }

    /// Gives the runs in `lanes` new references. A third of them are at the ends of the ranges.
    pub fn jump(&mut self, runs: &mut Runs, lanes: &[usize], rng: &mut Stream) {
        if lanes.is_empty() {
            return;
        }
        let count = self.new.len();
        self.new.copy_from_slice(&runs.context[..count]);
        for &lane in lanes {
            let stretch = if rng.random_bool(1.0 / 3.0) { 1e3 } else { 1.0 };
            for (entry, &(range, longest)) in self.new.iter_mut().zip(&self.references) {
                let wanted = range.nearest(range.middle() + range.radius() * random::uniform(rng, -stretch, stretch));
                entry.set_lane(lane, wanted.clamp(entry.lane(lane) - longest, entry.lane(lane) + longest));
            }
        }
        let errors = self.rebasing.run(&[&runs.errors, &runs.context[..count], &self.new]);
        for &lane in lanes {
            runs.set(lane, errors.iter().chain(&self.new).map(|entry| entry.0[lane]));
        }
    }
}
