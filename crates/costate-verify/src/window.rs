//! What is noted at every step of sixteen runs, to judge whether they settle.

use costate_autodiff::{LANES, Lanes, Number, Pack, Simd, Wide};
use costate_controllers::closed_loop::Block;
use costate_plants::Problem;

type Doubles = Lanes<f64>;

/// The least and the greatest value so far, in each of sixteen runs.
#[derive(Clone, Copy)]
pub struct Extremes([Doubles; 2]);

impl Extremes {
    pub const EMPTY: Self = Self([Lanes([f64::INFINITY; LANES]), Lanes([f64::NEG_INFINITY; LANES])]);

    /// In registers, because the plain loops of [`Lanes`] compile to masked stores here, which are slow.
    #[inline(always)]
    pub fn widen<S: Simd>(&mut self, simd: S, part: usize, [down_to, up_to]: [Wide<f64, S>; 2]) {
        let [low, high] = &mut self.0;
        low.store(part, low.load(simd, part).min(down_to));
        high.store(part, high.load(simd, part).max(up_to));
    }

    pub fn ends(&self, lane: usize) -> [f64; 2] {
        self.0.each_ref().map(|end| end.lane(lane))
    }
}

/// Follows sixteen runs through one window.
pub struct Window {
    /// The states that must rest, and whether each is an angle.
    resting: Vec<(usize, bool)>,
    /// The least and the greatest error of each.
    errors: Vec<Extremes>,
    cost: Doubles,
    /// Zero, until a state or the cost is not a number.
    poison: Doubles,
    steps: usize,
}

impl Window {
    pub fn new(problem: &Problem) -> Self {
        let resting = problem.states.iter().enumerate().filter(|(_, state)| !state.free);
        let resting: Vec<_> = resting.map(|(index, state)| (index, state.angle)).collect();
        let zero = Lanes::default();
        Self { errors: vec![Extremes::EMPTY; resting.len()], resting, cost: zero, poison: zero, steps: 0 }
    }

    pub fn clear(&mut self) {
        self.errors.fill(Extremes::EMPTY);
        (self.cost, self.steps) = (Lanes::default(), 0);
    }

    #[inline(always)]
    pub fn observe<S: Simd>(&mut self, simd: S, block: &Block<'_>, rest: &[Doubles], paired: bool) {
        let mut sum = block.cost();
        for (&(index, angle), extremes) in self.resting.iter().zip(&mut self.errors) {
            let state = block.state[index];
            // A twin that is lost leaves its run to be measured from rest.
            let goal =
                if paired { Lanes::from_fn(|lane| state.0[lane ^ 1]).finite_or(rest[index]) } else { rest[index] };
            for part in 0..Doubles::parts::<S>() {
                let error = state.load(simd, part) - goal.load(simd, part);
                extremes.widen(simd, part, [if angle { error.wrap() } else { error }; 2]);
            }
            sum = sum + state;
        }
        (self.cost, self.poison, self.steps) = (self.cost + block.cost(), self.poison + sum * 0.0, self.steps + 1);
    }

    /// The mean cost of a step.
    pub fn mean_cost(&self, lane: usize) -> f64 {
        self.cost.lane(lane) / self.steps as f64
    }

    /// Whether a state or the cost has ever been other than finite.
    pub fn is_poisoned(&self, lane: usize) -> bool {
        self.poison.lane(lane).is_nan()
    }

    /// Each state that must rest, with its least and its greatest error.
    pub fn errors(&self, lane: usize) -> impl Iterator<Item = (usize, [f64; 2])> {
        self.resting.iter().zip(&self.errors).map(move |(&(index, _), errors)| (index, errors.ends(lane)))
    }

    /// Each state's present distance from rest; zero for a free one.
    pub fn offsets(&self, block: &Block<'_>, rest: &[Doubles], lane: usize) -> Vec<f64> {
        let mut offsets = vec![0.0; rest.len()];
        for &(index, angle) in &self.resting {
            let error = block.state[index].lane(lane) - rest[index].lane(lane);
            offsets[index] = if angle { error.wrap() } else { error };
        }
        offsets
    }
}
