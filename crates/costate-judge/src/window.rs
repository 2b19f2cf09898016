//! What is noted at every step of sixteen runs, to judge whether they settle.

use costate_autodiff::{LANES, Lanes, Machine, Number, Pack, Simd, Wide};
use costate_controllers::closed_loop::Block;

use crate::motion::never_rests;
use crate::set_points::SetPoints;
use costate_controllers::design::Design;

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
    /// Unless runs can stand still: per state, the sum of the squares of its distance from its goal.
    squares: Vec<Doubles>,
    /// Where the goal is no rest point: the states that have one, and the program that gives their distances from it.
    set_points: Option<(Vec<usize>, Machine<Doubles>)>,
    paired: bool,
    cost: Doubles,
    /// Zero, until a state or the cost is not a number.
    poison: Doubles,
    steps: usize,
}

impl Window {
    /// `steady` runs can stand still, and `paired` ones have their twins beside them.
    pub fn new(design: &Design, own: &SetPoints<'_>, steady: bool, paired: bool) -> Self {
        let states = &design.problem().states;
        let resting = states.iter().enumerate().filter(|(_, state)| !state.free);
        let resting: Vec<_> = resting.map(|(index, state)| (index, state.angle)).collect();
        let zero = Lanes::default();
        Self {
            errors: vec![Extremes::EMPTY; resting.len()],
            resting,
            squares: vec![zero; if steady { 0 } else { states.len() }],
            set_points: never_rests(design).then(|| (own.states.clone(), Machine::new(&own.errors))),
            paired,
            cost: zero,
            poison: zero,
            steps: 0,
        }
    }

    pub fn clear(&mut self) {
        self.errors.fill(Extremes::EMPTY);
        self.squares.fill(Lanes::default());
        (self.cost, self.steps) = (Lanes::default(), 0);
    }

    #[inline(always)]
    pub fn observe<S: Simd>(&mut self, simd: S, block: &mut Block<'_>, rest: &[Doubles]) {
        let (mut sum, paired) = (block.cost(), self.paired);
        if let Some((states, machine)) = &mut self.set_points {
            for (&state, error) in states.iter().zip(machine.run(&block.signals().groups())) {
                self.squares[state] = self.squares[state] + error.square();
            }
        }
        for (&(index, angle), extremes) in self.resting.iter().zip(&mut self.errors) {
            let state = block.state[index];
            // A twin that is lost leaves its run to be measured from rest.
            let goal =
                if paired { Lanes::from_fn(|lane| state.0[lane ^ 1]).finite_or(rest[index]) } else { rest[index] };
            for part in 0..Doubles::parts::<S>() {
                let error = state.load(simd, part) - goal.load(simd, part);
                let error = if angle { error.wrap() } else { error };
                extremes.widen(simd, part, [error; 2]);
                if let (Some(sum), None) = (self.squares.get_mut(index), &self.set_points) {
                    sum.store(part, sum.load(simd, part) + error.square());
                }
            }
            sum = sum + state;
        }
        (self.cost, self.poison, self.steps) = (self.cost + block.cost(), self.poison + sum * 0.0, self.steps + 1);
    }

    /// The mean cost of a step.
    pub fn mean_cost(&self, lane: usize) -> f64 {
        self.cost.lane(lane) / self.steps as f64
    }

    /// The RMS distance of a state from its goal.
    pub fn miss(&self, state: usize, lane: usize) -> f64 {
        (self.squares[state].lane(lane) / self.steps as f64).sqrt().finite_or(f64::INFINITY)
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
