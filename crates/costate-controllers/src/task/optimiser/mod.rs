//! Trajectory optimisation for a task. It may end wherever, and whenever, the task allows.

mod descent;
mod stage;

use costate_autodiff::{LANES, Lanes, Machine, Pack, Tape, random};
use costate_plants::{Control, Ending, Interval};
use descent::Descent;
use stage::Stage;

use super::TaskDesign;
use crate::closed_loop::Start;

/// The most states and remembered commands, and the most operations in a pass through a run.
const MOST_VARYING: usize = 30;
const MOST_OPERATIONS: usize = 10_000_000;
/// The durations that are tried on the way to a goal, and the share by which the first is shorter than the given one.
const DURATIONS: usize = 5;
const FIRST_CUT: f64 = 0.03;

/// The prices of limits and bounds, in their order: where the cost comes first, and where they do.
const RISING: [f64; 4] = [1e-3, 2e-2, 0.4, 8.0];
const STRICT: [f64; 4] = [3.0, 30.0, 1e3, 1e4];

/// Commands to begin from.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Where the run begins. Its references are held, and it meets no noise.
    pub start: Start,
    /// Step by step, until the run ends. A task that never ends is optimised over all, and priced over one horizon.
    pub commands: Vec<Vec<f64>>,
}

/// Improves sequences of commands, sixteen at a time.
pub struct OpenLoop<'a> {
    design: &'a TaskDesign,
    stage: Stage,
    backward: Tape,
    /// Per control, what may be asked for; nothing for a switch.
    ranges: Vec<Option<Interval>>,
}

impl<'a> OpenLoop<'a> {
    /// Nothing, if the plant is too large.
    pub fn new(design: &'a TaskDesign) -> Option<Self> {
        let stage = Some(Stage::new(design)).filter(|stage| stage.varying.len() <= MOST_VARYING)?;
        let range = |(index, control): (usize, &Control)| {
            let ((origin, unit), Interval { low, high }) = (design.command_units(index, f64::NAN), control.limits);
            let own = Interval::new((low - origin) / unit, (high - origin) / unit);
            (!control.is_switched()).then_some(if origin.is_nan() { Interval::new(-1.0, 1.0) } else { own })
        };
        let ranges: Vec<_> = design.problem.controls.iter().enumerate().map(range).collect();
        let backward = stage.backward(&ranges);
        (backward.nodes().len() * design.problem.horizon <= MOST_OPERATIONS).then_some(Self {
            design,
            stage,
            backward,
            ranges,
        })
    }

    /// For each of up to sixteen plans, the least cost found of a run that does the task; infinite if none was.
    pub fn least_costs(&self, plans: &[Plan]) -> Vec<f64> {
        let rounds = if self.design.task.ending == Ending::Goal { DURATIONS } else { 1 };
        // A long run that has left its limits is hard to bring back.
        self.optimised(plans, if self.design.task.ends() { &RISING } else { &STRICT[..3] }, rounds)
    }

    /// Whether a run that does the task is found from any of up to sixteen plans, whatever it costs.
    pub fn finds_a_way(&self, plans: &[Plan]) -> bool {
        self.optimised(plans, &STRICT, 1).iter().any(|cost| cost.is_finite())
    }

    fn optimised(&self, plans: &[Plan], prices: &[f64], rounds: usize) -> Vec<f64> {
        let plan = |lane: usize| &plans[lane.min(plans.len() - 1)];
        let steps = Lanes::from_fn(|lane| plan(lane).commands.len() as f64);
        let mut descent =
            Descent::new(self.design, (&self.stage, &self.backward), &self.ranges, self.first_rows(plans), steps);
        let mut cuts = [FIRST_CUT; LANES];
        for round in 0..rounds {
            let before = descent.least;
            if round > 0 {
                descent.shorten(&cuts);
            }
            if self.design.has_switches() {
                descent.try_switches(&mut random::stream(0, round as u64));
            }
            if self.ranges.iter().any(Option::is_some) {
                descent.descend(prices);
            }
            for (lane, cut) in cuts.iter_mut().enumerate().filter(|_| round > 0) {
                *cut = (*cut * if descent.least.lane(lane) < before.lane(lane) { 2.0 } else { 0.4 }).min(0.3);
            }
        }
        descent.reported.0[..plans.len()].to_vec()
    }

    /// The rows of every step, of which only the first has its belief.
    fn first_rows(&self, plans: &[Plan]) -> Vec<Vec<Lanes<f64>>> {
        let (problem, plan) = (&self.design.problem, |lane: usize| &plans[lane.min(plans.len() - 1)]);
        let known = |lane: usize| [&plan(lane).start.state[..], &plan(lane).start.reference].concat();
        let start: Vec<_> = (0..self.stage.entry.inputs()).map(|it| Lanes::from_fn(|lane| known(lane)[it])).collect();
        let belief = Machine::new(&self.stage.entry).run(&[&start]).to_vec();
        let uncertain = (0..problem.parameters.len()).filter(|&it| problem.parameters[it].range.is_some());
        let held: Vec<_> = uncertain.map(|it| Lanes::from_fn(|lane| plan(lane).start.parameter[it])).collect();
        let asked = |step: usize, control: usize, lane: usize| {
            let (commands, before) = (&plan(lane).commands, problem.controls[control].before_task());
            let command = |step: usize| commands.get(step).or(commands.last()).map_or(before, |row| row[control]);
            let (origin, unit) = self.design.command_units(control, step.checked_sub(1).map_or(before, command));
            let asked = (command(step) - origin) / unit;
            self.ranges[control].map_or(asked, |range| range.nearest(asked))
        };
        let row = |step: usize| {
            let asked = (0..self.ranges.len()).map(|control| Lanes::from_fn(|lane| asked(step, control, lane)));
            belief.iter().copied().chain(asked).chain(held.iter().copied()).chain([Lanes::default(); 2]).collect()
        };
        (0..plans.iter().map(|plan| plan.commands.len()).max().unwrap_or(0).max(1)).map(row).collect()
    }
}
