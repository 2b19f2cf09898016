//! Where runs begin.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Lanes, Machine, Pack};
use costate_controllers::design::{Design, Source};
use costate_plants::Interval;
use rand::RngExt;

use super::Batch;

/// Sixteen runs, between two steps.
#[derive(Clone, Debug)]
pub(super) struct Runs {
    pub errors: Vec<Batch>,
    pub context: Vec<Batch>,
}

/// One run's errors, followed by its context.
pub(super) type Start = Vec<f32>;

impl Runs {
    pub fn new(design: &Design) -> Self {
        let layout = design.layout();
        Self {
            errors: vec![Lanes::splat(0.0); layout.errors],
            context: vec![Lanes::splat(1.0); layout.context().len()],
        }
    }

    /// The entries of one run, as in a [`Start`].
    pub fn lane(&self, lane: usize) -> impl Iterator<Item = f32> + Clone {
        self.errors.iter().chain(&self.context).map(move |entry| entry.0[lane])
    }

    pub fn set(&mut self, lane: usize, start: impl IntoIterator<Item = f32>) {
        self.errors.iter_mut().chain(&mut self.context).zip(start).for_each(|(entry, value)| entry.0[lane] = value);
    }
}

/// Draws starts from the problem's ranges.
#[derive(Clone, Debug)]
pub(super) struct Starts {
    entry: Machine<Batch>,
    /// Those of the states, the references and the uncertain parameters.
    ranges: Vec<Interval>,
    states: usize,
    /// One start, from −1 to 1 in each range.
    places: Vec<f64>,
    drawn: Vec<Batch>,
    /// For pairs of states, the LQR's value of both starting at their high ends, beyond that of each alone.
    couplings: Vec<(usize, usize, f64)>,
}

impl Starts {
    pub fn new(design: &Design) -> Self {
        let problem = design.problem();
        let ranges = problem.start_ranges();
        let drawn = ranges.iter().map(|range| Lanes::splat(range.middle())).collect();
        let states =
            design.coordinates().iter().enumerate().filter_map(|(index, coordinate)| match coordinate.source {
                Source::State(state) => Some((index, state, ranges[state].radius() / coordinate.unit)),
                Source::Command { .. } => None,
            });
        let pairs = states
            .clone()
            .flat_map(|one| states.clone().filter(move |other| other.0 != one.0).map(move |other| (one, other)));
        let couplings = pairs
            .map(|(one, other)| (one.1, other.1, design.linearised().costate[(one.0, other.0)] * one.2 * other.2))
            .collect();
        Self {
            entry: Machine::new(&design.entry()),
            couplings,
            places: vec![0.0; ranges.len()],
            ranges,
            states: problem.states.len(),
            drawn,
        }
    }

    /// Puts fresh starts into `lanes`. A share `edges` of them lie at or toward the corners, where runs are lost first.
    pub fn draw(&mut self, runs: &mut Runs, lanes: impl Iterator<Item = usize> + Clone, edges: f64, rng: &mut Stream) {
        for lane in lanes.clone() {
            let kind = if rng.random_bool(edges) { rng.random_range(1..4) } else { 0 };
            let stretch = [1.0, 3.0, 1e3, 3.0][kind];
            self.places.fill_with(|| random::uniform(rng, -stretch, stretch).clamp(-1.0, 1.0));
            if kind == 3 {
                self.align(rng);
            }
            for ((entry, range), place) in self.drawn.iter_mut().zip(&self.ranges).zip(&self.places) {
                entry.set_lane(lane, range.middle() + place * range.radius());
            }
        }
        self.enter(runs, lanes);
    }

    /// Turns most states to the side on which they make the others worse. Among many corners, few are like that.
    fn align(&mut self, rng: &mut Stream) {
        for row in self.couplings.chunk_by(|a, b| a.0 == b.0).filter(|_| rng.random_bool(0.85)) {
            let pull: f64 = row.iter().map(|&(_, other, coupling)| coupling * self.places[other]).sum();
            let own: f64 = row.iter().map(|&(_, _, coupling)| coupling.abs()).sum();
            if pull.abs() > 1e-3 * own {
                self.places[row[0].0] = pull.signum();
            }
        }
    }

    /// The states, references and parameters last put into a lane.
    pub fn origin(&self, lane: usize) -> Vec<f32> {
        self.drawn.iter().map(|entry| entry.0[lane]).collect()
    }

    /// Puts into each lane one of the origins in `parents`, moved in about two of its entries.
    pub fn vary(&mut self, runs: &mut Runs, parents: &[Vec<f32>], rng: &mut Stream) {
        let chance = (2.0 / self.ranges.len() as f64).min(0.7);
        for (lane, parent) in (0..LANES).zip(parents.iter().cycle()) {
            let length = 0.03_f64.powf(random::uniform(rng, -0.3, 1.0));
            for ((entry, range), &value) in self.drawn.iter_mut().zip(&self.ranges).zip(parent) {
                let step = f64::from(rng.random_bool(chance)) * length * random::normal(rng);
                entry.set_lane(lane, range.nearest(f64::from(value) + step * range.radius()));
            }
        }
        self.enter(runs, 0..LANES);
    }

    fn enter(&mut self, runs: &mut Runs, lanes: impl Iterator<Item = usize>) {
        let given = self.entry.inputs_mut().len();
        let errors = self.entry.run(&[&self.drawn[..given]]);
        for lane in lanes {
            runs.set(lane, errors.iter().chain(&self.drawn[self.states..]).map(|entry| entry.0[lane]));
        }
    }
}
