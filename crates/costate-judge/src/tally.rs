//! What is kept over the whole of a block's runs.

use costate_autodiff::{Lanes, Number, Pack, Simd};
use costate_controllers::closed_loop::Block;
use costate_plants::{Interval, Problem, State};

use crate::window::Extremes;

type Doubles = Lanes<f64>;

pub struct Tally {
    /// The least and the greatest of each limited value, each command, and each command's change.
    extremes: Vec<Extremes>,
    states: Vec<Extremes>,
    /// Over the horizon.
    pub cost: Doubles,
    pub novel_steps: Doubles,
    pub novelty: Doubles,
    horizon: usize,
    /// Whether the first command's change counts.
    knows_rest: bool,
    regained: Vec<Regained>,
}

/// A limit of a state that runs may start beyond. Each end binds a run from the first sample that is within it.
struct Regained {
    limit: usize,
    state: usize,
    bounds: Interval,
    /// Per end, one where it binds.
    binds: [Doubles; 2],
}

impl Regained {
    fn all(problem: &Problem) -> Vec<Self> {
        let limited = problem.states.iter().enumerate().filter(|(_, state)| state.limits != Interval::ALL);
        let regained = |(limit, (state, own)): (usize, (usize, &State))| {
            let within = own.limits.contains(own.start.low) && own.limits.contains(own.start.high);
            (!within).then_some(Self { limit, state, bounds: own.limits, binds: [Lanes::default(); 2] })
        };
        limited.enumerate().filter_map(regained).collect()
    }

    /// The extremes of a step that set out from `state`, with an end that does not bind yet taken to be kept.
    fn excused(&mut self, state: Doubles, [least, most]: [Doubles; 2]) -> [Doubles; 2] {
        let [low, high, half, one] = [self.bounds.low, self.bounds.high, 0.5, 1.0].map(Lanes::splat);
        self.binds = [state.if_less(low, self.binds[0], one), high.if_less(state, self.binds[1], one)];
        let middle = Lanes::splat(self.bounds.middle());
        [half.if_less(self.binds[0], least, least.max(middle)), half.if_less(self.binds[1], most, most.min(middle))]
    }
}

impl Tally {
    pub fn new(block: &Block<'_>, problem: &Problem, knows_rest: bool) -> Self {
        let (zero, limits) = (Lanes::default(), block.limited().len() + 2 * block.command().len());
        let (extremes, states) = (vec![Extremes::EMPTY; limits], vec![Extremes::EMPTY; block.state.len()]);
        let (horizon, regained) = (problem.horizon, Regained::all(problem));
        Self { extremes, states, cost: zero, novel_steps: zero, novelty: zero, horizon, knows_rest, regained }
    }

    #[inline(always)]
    pub fn observe<S: Simd>(&mut self, simd: S, block: &mut Block<'_>) {
        let (limited, rest) = self.extremes.split_at_mut(block.limited().len());
        let (commands, changes) = rest.split_at_mut(block.command().len());
        for (limit, extremes) in limited.iter_mut().enumerate() {
            let mut ends = block.limited()[limit];
            if let Some(regained) = self.regained.iter_mut().find(|it| it.limit == limit) {
                ends = regained.excused(block.signals().state[regained.state], ends);
            }
            widen(simd, extremes, ends.each_ref());
        }
        widen_each(simd, commands, block.command());
        widen_each(simd, &mut self.states, block.signals().state);
        if self.knows_rest || block.steps() > 1 {
            widen_each(simd, changes, block.signals().change);
        }
        if block.steps() <= self.horizon {
            let (zero, novelty) = (Lanes::default(), block.novelty());
            self.novel_steps = self.novel_steps + zero.if_less(novelty, Lanes::splat(1.0), zero);
            for part in 0..Doubles::parts::<S>() {
                self.novelty.store(part, self.novelty.load(simd, part).max(novelty.load(simd, part)));
            }
            self.cost = block.total_cost();
        }
    }

    /// What each limited value, each command, and each command's rate ranged over.
    pub fn reached(&self, lane: usize, problem: &Problem) -> Vec<Interval> {
        let range = |(index, extremes): (usize, &Extremes)| {
            let unit = if index + problem.controls.len() < self.extremes.len() { 1.0 } else { problem.dt };
            let [low, high] = extremes.ends(lane);
            Interval::new(low / unit, high / unit)
        };
        self.extremes.iter().enumerate().map(range).collect()
    }

    /// What each state ranged over.
    pub fn visited(&self, lane: usize) -> Vec<Interval> {
        self.states.iter().map(|extremes| extremes.ends(lane)).map(|[low, high]| Interval::new(low, high)).collect()
    }
}

#[inline(always)]
fn widen_each<S: Simd>(simd: S, extremes: &mut [Extremes], values: &[Doubles]) {
    for (extremes, value) in extremes.iter_mut().zip(values) {
        widen(simd, extremes, [value; 2]);
    }
}

/// A value that is not a number counts as infinite.
#[inline(always)]
fn widen<S: Simd>(simd: S, extremes: &mut Extremes, [low, high]: [&Doubles; 2]) {
    for part in 0..Doubles::parts::<S>() {
        let (low, high) = (low.load(simd, part), high.load(simd, part));
        let infinity = low.constant(f64::INFINITY);
        extremes.widen(simd, part, [low.finite_or(-infinity), high.finite_or(infinity)]);
    }
}
