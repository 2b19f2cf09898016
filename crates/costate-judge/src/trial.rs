//! Runs cases, and says of each whether it settles and keeps its limits.

use costate_autodiff::{LANES, Number, Pack, vectorised};
use costate_controllers::closed_loop::{Block, ClosedLoop, Conditions, Noise, packed, unpacked};
use costate_controllers::design::Design;
use costate_plants::Interval;
use rayon::prelude::*;

use crate::cases::{Case, Ranges, starts_of};
use crate::goal::Goal;
use crate::schedule::Schedule;
use crate::settling::{Rule, Stretch};
use crate::tally::Tally;
use crate::window::Window;
use crate::{Approach, Fault};

/// A run that ends this share of a span from its goal, with a command at its limit, cannot reach it.
const OUT_OF_REACH: f64 = 0.1;

/// How long a run is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// For a horizon at least, over which its cost is recorded.
    Full,
    /// Likewise, but a run that stands still is not followed further: its last steps give the cost of the others.
    Brief,
    /// Until it has settled. Once one run of a block is lost, the others count as failed too.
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
    /// What each state ranged over.
    pub visited: Vec<Interval>,
    /// The share of the horizon spent outside a fitted model's data, and the farthest outside.
    pub novelty: (f64, f64),
}

impl Outcome {
    /// Why it failed, if it did.
    pub fn fault(&self) -> Option<&Fault> {
        self.unsettled.as_ref().or(self.breach.as_ref())
    }
}

/// A closed loop, and the way in which its runs are judged.
#[derive(Clone, Debug)]
pub struct Trial<'a> {
    /// The problem and its rest points.
    pub design: &'a Design,
    /// The loop.
    pub system: &'a ClosedLoop,
    /// The circumstances of its runs.
    pub conditions: Conditions,
    /// Whether they settle.
    pub rule: Rule<'a>,
    /// How long they are followed.
    pub depth: Depth,
    /// Whether the controller knows this plant's rest command, against which its first change is measured.
    pub knows_rest: bool,
    /// The limits on states and expressions, then on the commands, then on their rates.
    pub limits: Vec<Approach>,
}

impl<'a> Trial<'a> {
    /// A full trial of the problem as stated.
    pub fn new(ranges: &Ranges<'a>, system: &'a ClosedLoop) -> Self {
        let (design, conditions) = (ranges.design, Conditions { seed: ranges.seed, ..Conditions::default() });
        let rule = Rule { design, goal: Goal::new(ranges, system), noisy: system.is_noisy(), exacting: false };
        let (knows_rest, limits) = (!ranges.plant_changed, limits(design));
        Self { design, system, conditions, rule, depth: Depth::Full, knows_rest, limits }
    }

    /// The same trial without noise.
    pub fn quiet(&self) -> Self {
        let (conditions, mut quiet) = (Conditions { noise: Noise::Off, ..self.conditions }, self.clone());
        (quiet.conditions, quiet.rule.noisy) = (conditions, false);
        quiet
    }

    /// How many cases one block takes.
    pub fn width(&self) -> usize {
        LANES / if self.rule.paired() { 2 } else { 1 }
    }

    /// What becomes of each case.
    pub fn run(&self, cases: &[Case]) -> Vec<Outcome> {
        let quiet = self.quiet();
        self.blocks(&quiet, cases).into_par_iter().flat_map_iter(|(trial, cases)| trial.run_block(cases)).collect()
    }

    /// Whether every case settles and keeps its limits.
    pub fn all_pass(&self, cases: &[Case]) -> bool {
        let (quiet, passes) = (self.quiet(), |outcome: &Outcome| outcome.fault().is_none());
        self.blocks(&quiet, cases).into_par_iter().all(|(trial, cases)| trial.run_block(cases).iter().all(passes))
    }

    /// What each case costs over one horizon. Nothing is judged.
    pub fn costs(&self, cases: &[Case]) -> Vec<f64> {
        let block_costs = |cases: &[Case]| {
            let mut block = self.system.block(&starts_of(cases), &self.conditions, stream(cases));
            let mut schedule = Schedule::new(self.design.problem(), cases, &block);
            for _ in 0..self.design.problem().horizon {
                schedule.play(&mut block);
                block.step();
            }
            block.total_cost().0.into_iter().take(cases.len()).map(|cost| cost.finite_or(f64::INFINITY))
        };
        cases.par_chunks(LANES).flat_map_iter(block_costs).collect()
    }

    /// Runs up to sixteen cases to a horizon beyond their last change, and shows `watch` the block before each step.
    pub fn replay(&self, cases: &[Case], mut watch: impl FnMut(&mut Block<'_>)) {
        let noise = if cases[0].quiet { Noise::Off } else { self.conditions.noise };
        let mut block = self.system.block(&starts_of(cases), &Conditions { noise, ..self.conditions }, stream(cases));
        let (mut schedule, mut left) =
            (Schedule::new(self.design.problem(), cases, &block), self.design.problem().horizon);
        while left > 0 {
            left -= usize::from(!schedule.play(&mut block));
            watch(&mut block);
            block.step();
        }
    }

    /// The cases in blocks of one kind, each with the trial that it is for.
    fn blocks<'b>(&'b self, quiet: &'b Self, cases: &'b [Case]) -> Vec<(&'b Self, &'b [Case])> {
        let kind = |case: &Case| (case.quiet, case.changes.is_empty());
        let split = |cases: &'b [Case]| {
            let trial = if cases[0].quiet { quiet } else { self };
            cases.chunks(trial.width()).map(move |cases| (trial, cases))
        };
        cases.chunk_by(|a, b| kind(a) == kind(b)).flat_map(split).collect()
    }

    fn run_block(&self, cases: &[Case]) -> Vec<Outcome> {
        let (problem, rule, stride) = (self.design.problem(), &self.rule, LANES / self.width());
        let with_twin = |case: &Case| [case.clone()].into_iter().chain(rule.paired().then(|| rule.twin(case)));
        let lanes: Vec<Case> = cases.iter().flat_map(with_twin).collect();
        let mut block = self.system.block(&starts_of(&lanes), &self.conditions, stream(cases));
        let (rest, mut tally) = (packed(&lanes, |case| &case.rest), Tally::new(&block, problem, self.knows_rest));

        let mut schedule = Schedule::new(problem, &lanes, &block);
        vectorised!(simd => while schedule.play(&mut block) {
            block.step();
            tally.observe(simd, &mut block);
        });

        let least_steps = match self.depth {
            Depth::Full | Depth::Brief if cases[0].thorough => usize::MAX,
            Depth::Brief if rule.steady() => 0,
            Depth::Full | Depth::Brief => problem.horizon,
            Depth::Quick => 4 * self.conditions.extra_delay,
        };
        let mut histories = vec![Vec::<Stretch>::new(); cases.len()];
        let mut window = Window::new(self.design, &rule.goal.set_points, rule.steady(), rule.paired());
        let begun = block.steps();
        for end in rule.checkpoints() {
            window.clear();
            vectorised!(simd => while block.steps() < begun + end {
                block.step();
                window.observe(simd, &mut block, &rest);
                tally.observe(simd, &mut block);
            });
            for (index, (history, case)) in histories.iter_mut().zip(cases).enumerate() {
                if !history.last().is_some_and(Stretch::is_lost) {
                    history.push(rule.summarise(&window, index * stride, case, end));
                }
            }
            let lost = |history: &Vec<Stretch>| history.last().is_some_and(Stretch::is_lost);
            let decided = |it: &Vec<Stretch>| lost(it) || (begun + end >= least_steps && rule.is_decided(it));
            if histories.iter().all(decided) || (self.depth == Depth::Quick && histories.iter().any(lost)) {
                break;
            }
        }

        // What a cost of one in each step that was left out of the horizon adds up to.
        let left: f64 = (block.steps()..problem.horizon).map(|step| problem.discount.powi(step as i32)).sum();
        let outcome = |(index, (history, case)): (usize, (&Vec<Stretch>, &Case))| {
            let lane = index * stride;
            let (reached, offsets) = (tally.reached(lane, problem), window.offsets(&block, &rest, lane));
            let unsettled = match rule.fault(history) {
                fault @ (None | Some(Fault::Stuck { .. })) => {
                    self.out_of_reach(case, &offsets, &unpacked(block.command(), lane)).or(fault)
                }
                fault => fault,
            };
            Outcome {
                unsettled,
                breach: self.breach(&reached),
                cost: (tally.cost.lane(lane) + if left > 0.0 { left * window.mean_cost(lane) } else { 0.0 })
                    .finite_or(f64::INFINITY),
                offsets,
                reached,
                visited: tally.visited(lane),
                novelty: (tally.novel_steps.lane(lane) / problem.horizon as f64, tally.novelty.lane(lane)),
            }
        };
        histories.iter().zip(cases).enumerate().map(outcome).collect()
    }

    /// An offset that no integral action could take away, because a command that should be free is at its limit.
    fn out_of_reach(&self, case: &Case, offsets: &[f64], command: &[f64]) -> Option<Fault> {
        let (design, problem, goal) = (self.design, self.design.problem(), &self.rule.goal);
        let far =
            |&&state: &&usize| offsets[state].abs() > goal.tolerance[state].max(OUT_OF_REACH * design.spans()[state]);
        let &state = goal.set_points.states.iter().find(far).filter(|_| self.rule.steady() && !case.nominal)?;
        let holding = design.mapped_rest(0.0, case.last_reference()).1;
        let at_limit = |index: usize, value: f64| {
            let limits = problem.controls[index].limits;
            (value - limits.low).min(limits.high - value) <= 1e-5 * design.reach()[index]
        };
        let control = (0..command.len()).find(|&it| at_limit(it, command[it]) && !at_limit(it, holding[it]))?;
        Some(Fault::OutOfReach {
            state: problem.states[state].name.clone(),
            distance: offsets[state].abs(),
            control: problem.controls[control].name.clone(),
        })
    }

    /// The first limit passed by more than the rounding of single precision.
    fn breach(&self, reached: &[Interval]) -> Option<Fault> {
        let (problem, limits) = (self.design.problem(), &self.limits);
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
        limits.iter().zip(reached).enumerate().find_map(broken)
    }
}

/// The stream of a block's noise, which is not the one that drew its first start.
fn stream(cases: &[Case]) -> u64 {
    cases[0].number ^ 1 << 62
}

/// See [`Trial::limits`].
fn limits(design: &Design) -> Vec<Approach> {
    let problem = design.problem();
    let limit = |name: String, limits| Approach { name, limits, reached: Interval::ALL };
    let rate = |rate: Option<f64>| rate.map_or(Interval::ALL, |rate| Interval::new(-rate, rate));
    (problem.all_limits().into_iter().map(|it| limit(format!("`{}`", it.name), it.bounds)))
        .chain(problem.controls.iter().map(|it| limit(format!("`{}`", it.name), it.limits)))
        .chain(problem.controls.iter().map(|it| limit(format!("the rate of `{}`", it.name), rate(it.rate))))
        .collect()
}
