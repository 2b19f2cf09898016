//! Where runs begin.

use std::sync::Arc;

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{Lanes, Machine, Pack};
use costate_controllers::closed_loop::unpacked;
use costate_controllers::design::{Design, Source};
use costate_plants::{Interval, Problem};
use rand::RngExt;

use super::moves::Moves;
use crate::trainer::{Batch, Runs, Sampler};

/// The share of starts that follow a change of reference, and of those, the share that had come to rest before it.
const MOVED: f64 = 0.35;
const FROM_REST: f64 = 0.75;
/// The chance that the references of a run change in a window, if they may.
const REDIRECTED: f64 = 0.08;

/// Draws starts from the problem's ranges.
#[derive(Clone, Debug)]
pub struct Starts {
    entry: Machine<Batch>,
    /// Those of the states, the references and the uncertain parameters.
    ranges: Vec<Interval>,
    states: usize,
    /// The problem, if it admits only some of the starts in those ranges.
    restricted: Option<Arc<Problem>>,
    /// One start, from −1 to 1 in each range.
    places: Vec<f64>,
    drawn: Vec<Batch>,
    /// For pairs of states, the LQR's value of both starting at their high ends, beyond that of each alone.
    couplings: Vec<(usize, usize, f64)>,
    moves: Option<Moves>,
    /// The coordinates that come to rest.
    resting: Vec<usize>,
}

impl Starts {
    /// The sampler for a design.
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
            moves: Moves::new(design),
            resting: (0..design.layout().errors).filter(|&index| !design.coordinates()[index].free).collect(),
            places: vec![0.0; ranges.len()],
            ranges,
            states: problem.states.len(),
            restricted: (!problem.starts.is_empty()).then(|| Arc::new(problem.clone())),
            drawn,
        }
    }

    /// Puts fresh starts into `lanes`: some from the start ranges, and some just after a change of reference.
    pub(super) fn draw(
        &mut self,
        runs: &mut Runs,
        lanes: impl Iterator<Item = usize> + Clone,
        edges: f64,
        rng: &mut Stream,
    ) {
        for lane in lanes.clone() {
            self.place(edges, rng);
            for ((entry, range), place) in self.drawn.iter_mut().zip(&self.ranges).zip(&self.places) {
                entry.set_lane(lane, range.middle() + place * range.radius());
            }
            if let Some(problem) = &self.restricted {
                let mut values = unpacked(&self.drawn[..self.states + problem.references.len()], lane);
                let (state, reference) = values.split_at_mut(self.states);
                problem.admit(state, reference, &self.ranges[..self.states], rng.random());
                self.drawn.iter_mut().zip(values).for_each(|(entry, value)| entry.set_lane(lane, value));
            }
        }
        let given = self.entry.inputs_mut().len();
        let errors = self.entry.run(&[&self.drawn[..given]]);
        for lane in lanes.clone() {
            runs.set(lane, errors.iter().chain(&self.drawn[self.states..]).map(|entry| entry.0[lane]));
        }
        let Some(moves) = &mut self.moves else { return };
        let moved: Vec<usize> = lanes.filter(|_| rng.random_bool(MOVED)).collect();
        for &lane in moved.iter().filter(|_| rng.random_bool(FROM_REST)) {
            self.resting.iter().for_each(|&index| runs.errors[index].0[lane] = 0.0);
        }
        moves.jump(runs, &moved, rng);
    }

    /// Random states, references and uncertain parameters. A share `edges` of them lie at or toward the corners.
    pub fn values(&mut self, edges: f64, rng: &mut Stream) -> Vec<f64> {
        self.place(edges, rng);
        self.ranges
            .iter()
            .zip(&self.places)
            .map(|(range, place)| range.nearest(range.middle() + place * range.radius()))
            .collect()
    }

    /// Draws the `places`. A share `edges` of them lie at or toward the corners, where runs are lost first.
    fn place(&mut self, edges: f64, rng: &mut Stream) {
        let kind = if rng.random_bool(edges) { rng.random_range(1..4) } else { 0 };
        let stretch = [1.0, 3.0, 1e3, 3.0][kind];
        self.places.fill_with(|| random::uniform(rng, -stretch, stretch).clamp(-1.0, 1.0));
        if kind == 3 {
            self.align(rng);
        }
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

    /// Such [`Starts::values`], moved in about two of their entries.
    pub(super) fn vary(&self, values: &[f64], rng: &mut Stream) -> Vec<f64> {
        let chance = (2.0 / self.ranges.len() as f64).min(0.7);
        let length = 0.03_f64.powf(random::uniform(rng, -0.3, 1.0));
        let moved = |(range, value): (&Interval, &f64)| {
            range.nearest(value + f64::from(rng.random_bool(chance)) * length * random::normal(rng) * range.radius())
        };
        self.ranges.iter().zip(values).map(moved).collect()
    }
}

impl Sampler for Starts {
    fn reset(&mut self, runs: &mut Runs, lanes: &[usize], edges: f64, rng: &mut Stream) {
        self.draw(runs, lanes.iter().copied(), edges, rng);
    }

    fn disturbances(&self) -> f64 {
        if self.moves.is_some() { REDIRECTED } else { 0.0 }
    }

    fn disturb(&mut self, runs: &mut Runs, lanes: &[usize], rng: &mut Stream) {
        self.moves.iter_mut().for_each(|moves| moves.jump(runs, lanes, rng));
    }
}
