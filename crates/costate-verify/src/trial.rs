//! Runs cases, and says of each whether it settles and keeps its limits.

use costate_autodiff::{LANES, Lanes, Number, Pack, Simd, vectorised};
use costate_controllers::closed_loop::{Block, ClosedLoop, Conditions, Noise, packed};
use costate_controllers::design::Design;
use costate_plants::Interval;
use rayon::prelude::*;

use crate::cases::{Case, Ranges, starts_of};
use crate::settling::{Rule, Stretch};
use crate::verdict::{Approach, Fault};
use crate::window::{Extremes, Window};

type Doubles = Lanes<f64>;

/// How much is asked of a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// That it settles and keeps its limits. Its cost over the horizon is recorded.
    Full,
    /// Only that it settles. Once one run of a block is lost, the others count as failed too.
    Quick,
}

/// What became of one case.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// Why it did not settle.
    pub unsettled: Option<Fault>,
    /// The first limit that it broke.
    pub breach: Option<Fault>,
    /// Over the horizon.
    pub cost: f64,
    /// Each state's distance from rest at the end.
    pub offsets: Vec<f64>,
    /// What each of [`Trial::limits`] ranged over.
    pub reached: Vec<Interval>,
    /// The share of the horizon spent outside a fitted model's data, and the farthest outside.
    pub novelty: (f64, f64),
}

impl Outcome {
    pub fn fault(&self) -> Option<&Fault> {
        self.unsettled.as_ref().or(self.breach.as_ref())
    }
}

/// A closed loop, and the way in which its runs are judged.
#[derive(Clone)]
pub struct Trial<'a> {
    pub design: &'a Design,
    pub system: &'a ClosedLoop,
    pub conditions: Conditions,
    pub rule: Rule<'a>,
    pub depth: Depth,
    /// Whether the controller knows this plant's rest command, against which its first change is measured.
    pub knows_rest: bool,
}

impl<'a> Trial<'a> {
    /// A full trial of the problem as stated.
    pub fn new(&Ranges { design, seed, plant_changed, .. }: &Ranges<'a>, system: &'a ClosedLoop) -> Self {
        let rule = Rule::new(design, system.is_noisy());
        let conditions = Conditions { seed, ..Conditions::default() };
        Self { design, system, conditions, rule, depth: Depth::Full, knows_rest: !plant_changed }
    }

    /// The same trial without noise.
    pub fn quiet(&self) -> Self {
        Self { conditions: Conditions { noise: Noise::Off, ..self.conditions }, rule: self.rule.quiet(), ..*self }
    }

    /// The limits on states and expressions, then on the commands, then on their rates.
    pub fn limits(&self) -> Vec<Approach> {
        let problem = self.design.problem();
        let limit = |name: String, limits| Approach { name, limits, reached: Interval::ALL };
        let rate = |rate: Option<f64>| rate.map_or(Interval::ALL, |rate| Interval::new(-rate, rate));
        (problem.all_limits().into_iter().map(|it| limit(format!("`{}`", it.name), it.bounds)))
            .chain(problem.controls.iter().map(|it| limit(format!("`{}`", it.name), it.limits)))
            .chain(problem.controls.iter().map(|it| limit(format!("the rate of `{}`", it.name), rate(it.rate))))
            .collect()
    }

    /// How many cases one block takes.
    pub fn width(&self) -> usize {
        LANES / if self.rule.paired { 2 } else { 1 }
    }

    pub fn run(&self, cases: &[Case]) -> Vec<Outcome> {
        let limits = self.limits();
        cases.par_chunks(self.width()).flat_map_iter(|cases| self.run_block(cases, &limits)).collect()
    }

    pub fn all_pass(&self, cases: &[Case]) -> bool {
        let limits = self.limits();
        cases.par_chunks(self.width()).all(|cases| self.run_block(cases, &limits).iter().all(|it| it.fault().is_none()))
    }

    fn run_block(&self, cases: &[Case], limits: &[Approach]) -> Vec<Outcome> {
        let (problem, rule, stride) = (self.design.problem(), &self.rule, LANES / self.width());
        let lanes: Vec<Case> =
            cases.iter().flat_map(|case| [case.clone(), rule.twin(case)].into_iter().take(stride)).collect();
        let conditions =
            if rule.noisy { Conditions { noise: Noise::Paired, ..self.conditions } } else { self.conditions };
        // Not the stream that drew the start.
        let mut block = self.system.block(&starts_of(&lanes), &conditions, cases[0].number ^ 1 << 62);

        let (rest, mut tally) = (packed(&lanes, |case| &case.rest), Tally::new(limits.len()));
        let least_steps = match self.depth {
            Depth::Full if cases[0].thorough => usize::MAX,
            Depth::Full => problem.horizon,
            Depth::Quick => 4 * conditions.extra_delay,
        };
        let mut histories = vec![Vec::<Stretch>::new(); cases.len()];
        let mut window = Window::new(problem);
        for end in rule.checkpoints() {
            window.clear();
            vectorised!(simd => while block.steps() < end {
                block.step();
                window.observe(simd, &block, &rest, rule.paired);
                if self.depth == Depth::Full {
                    tally.observe(simd, &mut block, problem.horizon, self.knows_rest);
                }
            });
            for (index, (history, case)) in histories.iter_mut().zip(cases).enumerate() {
                if !history.last().is_some_and(Stretch::is_lost) {
                    history.push(rule.summarise(&window, index * stride, case));
                }
            }
            let lost = |history: &Vec<Stretch>| history.last().is_some_and(Stretch::is_lost);
            let decided = |history: &Vec<Stretch>| lost(history) || (end >= least_steps && rule.is_calm(history));
            if histories.iter().all(decided) || (self.depth == Depth::Quick && histories.iter().any(lost)) {
                break;
            }
        }

        let outcome = |(index, (history, case)): (usize, (&Vec<Stretch>, &Case))| {
            let lane = index * stride;
            let reached = tally.reached(lane, problem.controls.len(), problem.dt);
            let finished = block.steps() >= problem.horizon;
            Outcome {
                unsettled: rule.fault(history, case),
                breach: self.breach(limits, &reached),
                cost: if finished { tally.cost.lane(lane).finite_or(f64::INFINITY) } else { f64::INFINITY },
                offsets: window.offsets(&block, &rest, lane),
                reached,
                novelty: (tally.novel_steps.lane(lane) / problem.horizon as f64, tally.novelty.lane(lane)),
            }
        };
        histories.iter().zip(cases).enumerate().map(outcome).collect()
    }

    /// The first limit passed by more than the rounding of single precision.
    fn breach(&self, limits: &[Approach], reached: &[Interval]) -> Option<Fault> {
        let problem = self.design.problem();
        let size = |range: Interval| range.low.finite_or(0.0).abs().max(range.high.finite_or(0.0).abs());
        let broken = |(index, (limit, range)): (usize, (&Approach, &Interval))| {
            let mut give = 1e-6 * size(limit.limits).max(size(*range));
            if index + problem.controls.len() >= limits.len() {
                give += 2.0 * f64::from(f32::EPSILON) * size(reached[index - problem.controls.len()]) / problem.dt;
            }
            let kept = [range.low >= limit.limits.low - give, range.high <= limit.limits.high + give];
            let value = if kept[0] { range.high } else { range.low };
            (kept != [true; 2]).then(|| Fault::Limit { name: limit.name.clone(), value, limits: limit.limits })
        };
        limits.iter().zip(reached).enumerate().filter(|_| self.depth == Depth::Full).find_map(broken)
    }
}

/// What is kept over the whole of a block's runs.
struct Tally {
    /// The least and the greatest of each limited value, each command, and each command's change.
    extremes: Vec<Extremes>,
    cost: Doubles,
    novel_steps: Doubles,
    novelty: Doubles,
}

impl Tally {
    fn new(limits: usize) -> Self {
        let zero = Lanes::default();
        Self { extremes: vec![Extremes::EMPTY; limits], cost: zero, novel_steps: zero, novelty: zero }
    }

    #[inline(always)]
    fn observe<S: Simd>(&mut self, simd: S, block: &mut Block<'_>, horizon: usize, knows_rest: bool) {
        let (limited, rest) = self.extremes.split_at_mut(block.limited().len());
        let (commands, changes) = rest.split_at_mut(block.command().len());
        widen(simd, limited, block.limited());
        widen(simd, commands, block.command());
        if knows_rest || block.steps() > 1 {
            widen(simd, changes, block.signals().change);
        }
        if block.steps() <= horizon {
            let (zero, novelty) = (Lanes::default(), block.novelty());
            self.novel_steps = self.novel_steps + zero.if_less(novelty, Lanes::splat(1.0), zero);
            for part in 0..Doubles::parts::<S>() {
                self.novelty.store(part, self.novelty.load(simd, part).max(novelty.load(simd, part)));
            }
            self.cost = block.total_cost();
        }
    }

    fn reached(&self, lane: usize, controls: usize, dt: f64) -> Vec<Interval> {
        let range = |(index, extremes): (usize, &Extremes)| {
            let unit = if index + controls < self.extremes.len() { 1.0 } else { dt };
            let [low, high] = extremes.ends(lane);
            Interval::new(low / unit, high / unit)
        };
        self.extremes.iter().enumerate().map(range).collect()
    }
}

/// A value that is not a number counts as infinite.
#[inline(always)]
fn widen<S: Simd>(simd: S, extremes: &mut [Extremes], values: &[Doubles]) {
    for (extremes, value) in extremes.iter_mut().zip(values) {
        for part in 0..Doubles::parts::<S>() {
            let value = value.load(simd, part);
            let infinity = value.constant(f64::INFINITY);
            extremes.widen(simd, part, [value.finite_or(-infinity), value.finite_or(infinity)]);
        }
    }
}
