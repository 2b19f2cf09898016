//! The sizes of things, from runs under random commands.

use costate_autodiff::random::{self, Stream};
use costate_autodiff::{LANES, Lanes, Machine, Number, Pack, Tape};
use costate_plants::{Control, Ending, Interval, Limit, Problem, Sampled, Task};
use rand::RngExt;

use crate::closed_loop::Trajectory;

/// The room that a run should leave inside a bound, in the bound's unit.
pub(super) const AIM: f64 = 0.5;
/// The share of the way to a bound's middle beyond which less doubt is allowed for.
const DEEPEST: f64 = 0.7;
/// A long run has drifted if it lies so many scales from the middle of what a horizon covers.
const DRIFTED: f64 = 1.5;
/// Blocks of sixteen runs, and the times that their commands are drawn.
const BLOCKS: usize = 16;
const DRAWS: usize = 4;
/// The share of the horizon that the runs last, unless the task has a fixed duration.
const SPAN: f64 = 0.2;
/// A range leaves out this share of the samples at each end.
const TAIL: f64 = 0.02;
/// A run is dropped this many scales from its start range.
const FAR: f64 = 30.0;
/// The room left inside a limit, and the widest unit of a bound, as shares of the size of what is bounded.
const MARGIN: f64 = 0.02;
const WIDEST_UNIT: f64 = 0.05;
/// A step that costs less than this share of a typical one is no reason to hurry.
const CHEAP: f64 = 0.1;

#[derive(Clone, Debug)]
pub(super) struct Scales {
    /// Per state, and then per reference.
    pub ranges: Vec<Interval>,
    /// Per control, the unit of its commands.
    pub reach: Vec<f64>,
    /// Per limit, the room to leave.
    pub margins: Vec<f64>,
    pub bounds: Vec<Bound>,
    /// The typical cost of a step.
    pub cost: f64,
    /// What must be added to each step's cost for it to be a reason to hurry, and the least final cost seen.
    pub time_price: f64,
    pub least_final_cost: f64,
    /// With that added, the cost of a typical step over that of the cheapest.
    pub spread: f64,
    /// States that runs without an end reach only after many horizons.
    pub drifted: Vec<Vec<f64>>,
}

/// One of the bounds that end a task.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bound {
    /// The part that lies a `unit` inside it. For a narrow bound, that is its middle.
    pub core: Interval,
    pub unit: f64,
    /// How far away runs typically are, in that unit.
    pub distance: f64,
    pub angle: bool,
}

impl Bound {
    /// The distance from the core, in units. It is within ±1 where the bound holds.
    pub fn error<N: Number>(self, value: N) -> N {
        let middle = self.core.middle();
        self.core.excess(if self.angle { (value - middle).wrap() + middle } else { value }) / self.unit
    }

    /// The size of the error, for the bound narrowed by `doubt` at each end. It is below one where that holds.
    ///
    /// Where so much doubt would leave little of the bound, down to half of it will do.
    pub fn error_in_doubt<N: Number>(self, value: N, doubt: N) -> N {
        let (Interval { low, high }, middle, radius) = (self.core, self.core.middle(), self.core.radius() + self.unit);
        let value = if self.angle { (value - middle).wrap() + middle } else { value };
        let beyond = match (low.is_finite(), high.is_finite()) {
            (true, true) => (value - middle).abs() - self.core.radius(),
            (true, false) => -value + low,
            (false, _) => value - high,
        };
        let (mut inset, mut unit) = (doubt, value.constant(self.unit));
        if radius.is_finite() {
            inset = doubt.min(value.constant(DEEPEST * radius)).max(doubt * 0.5);
            unit = (-inset + radius).clamp(unit * (1.0 - DEEPEST), unit);
        }
        ((beyond + inset - self.unit) / unit + 1.0).max(value.constant(0.0))
    }
}

pub(super) fn present_references(problem: &Problem) -> Vec<usize> {
    let next = |&place: &usize| Some(place + 1 + problem.references.get(place)?.preview);
    std::iter::successors(Some(0), next).take_while(|&place| place < problem.references.len()).collect()
}

impl Scales {
    pub fn survey(problem: &Problem, task: &Task, sampled: &Sampled) -> Self {
        let (shape, limits, cost) = (problem.shape(), problem.all_limits(), problem.cost());
        let watched = shape.trace(|graph, at| {
            let call = |tape: &Tape| graph.call(tape, &at.groups());
            let final_cost = task.final_cost.as_ref().map_or(graph.constant(0.0), |cost| call(cost)[0]);
            let bounded = limits.iter().chain(&task.bounds).map(|limit| call(&limit.value)[0]);
            call(&sampled.step).into_iter().chain([call(&cost)[0], final_cost]).chain(bounded).collect()
        });
        let reach: Vec<f64> = (0..shape.controls).map(|control| reach(problem, sampled, control)).collect();
        let [first, all] = samples(problem, task, &watched, &reach);
        let moving = shape.states + shape.references;

        let given = problem.states.iter().map(|state| (state.start, state.limits, &state.name));
        let given = given.chain(problem.references.iter().map(|it| (it.range, Interval::ALL, &it.name)));
        let range = |((start, limits, name), seen): ((Interval, Interval, &String), &Vec<f64>)| {
            let ends =
                task.bounds.iter().filter(|bound| bound.name == *name).flat_map(|it| [it.bounds.low, it.bounds.high]);
            let seen = [TAIL, 1.0 - TAIL].map(|share| limits.clip(quantile(seen, share)));
            ends.chain(seen)
                .filter(|end| end.is_finite())
                .map(|end| Interval::new(end, end))
                .fold(start, Interval::hull)
        };
        let ranges = given.zip(&all).map(range).collect();
        let size = |index: usize, Limit { bounds, .. }: &Limit| {
            let (first, all) = (&first[moving + 2 + index], &all[moving + 2 + index]);
            let distance = mean(first.iter().map(|value| (value - bounds.low).abs().min((value - bounds.high).abs())));
            let size = distance.max((quantile(all, 1.0 - TAIL) - quantile(all, TAIL)) / 2.0);
            if size.is_normal() { size } else { bounds.scale() }
        };
        let bound = |(index, bound): (usize, &Limit)| {
            let (size, Interval { low, high }) = (size(limits.len() + index, bound), bound.bounds);
            let unit = bound.bounds.radius().min(WIDEST_UNIT * size);
            let angle = problem.states.iter().any(|state| state.angle && state.name == bound.name);
            Bound { core: Interval::new(low + unit, (high - unit).max(low + unit)), unit, distance: size / unit, angle }
        };
        let margin = |(index, limit): (usize, &Limit)| MARGIN * size(index, limit).min(limit.bounds.radius());

        let typical = |index: usize| {
            let sizes: Vec<f64> = all[index].iter().map(|cost| cost.abs()).collect();
            mean(first[index].iter().map(|cost| cost.abs())).max(quantile(&sizes, 0.5))
        };
        let final_costs = &all[moving + 1];
        let least_final_cost = quantile(final_costs, 0.0);
        // A constant that is paid on arrival changes no choice.
        let at_stake = if quantile(final_costs, 1.0) > least_final_cost { typical(moving + 1) } else { 0.0 };
        let cost = Some(typical(moving) + at_stake / problem.horizon as f64).filter(|it| it.is_normal()).unwrap_or(1.0);
        let least = quantile(&all[moving], 0.0);
        let time_price = (CHEAP * cost - least).max(0.0);
        Self {
            ranges,
            reach,
            margins: limits.iter().enumerate().map(margin).collect(),
            bounds: task.bounds.iter().enumerate().map(bound).collect(),
            cost,
            time_price,
            least_final_cost,
            spread: ((mean(all[moving].iter().copied()) + time_price) / (least + time_price)).max(1.0),
            drifted: Vec::new(),
        }
    }

    /// With the ranges of the states, and the typical cost, that some closed-loop runs show; and with room for the
    /// states that they reach much `later`.
    pub fn refined(&self, problem: &Problem, runs: &[Trajectory], later: &[Vec<f64>]) -> Self {
        let mut refined = self.clone();
        for (index, (range, state)) in refined.ranges.iter_mut().zip(&problem.states).enumerate() {
            let seen: Vec<f64> = runs.iter().flat_map(|run| &run.states).map(|states| states[index]).collect();
            let new = state.start.hull(Interval::new(quantile(&seen, TAIL), quantile(&seen, 1.0 - TAIL)));
            let is_sound = new.is_finite() && (1.0 / FAR..FAR).contains(&(new.radius() / range.radius()));
            *range = if is_sound { new } else { *range };
        }
        let bounded = || problem.states.iter().enumerate().filter(|(_, it)| !it.free && !it.angle).map(|(at, _)| at);
        let away = |state: &[f64]| bounded().map(|at| refined.ranges[at].scaled(state[at]).abs()).fold(0.0, f64::max);
        let drifted: Vec<_> = later.iter().filter(|state| away(state) > DRIFTED).cloned().collect();
        for (state, at) in drifted.iter().flat_map(|state| bounded().map(move |at| (state, at))) {
            refined.ranges[at] = refined.ranges[at].hull(Interval::new(state[at], state[at]));
        }
        // A good law's cost may be almost nothing, and says little of what is at stake on the way there.
        let seen = mean(runs.iter().flat_map(|run| &run.costs).map(|cost| cost.abs()).collect::<Vec<_>>().into_iter());
        let factor = Some((seen / self.cost).sqrt()).filter(|it| it.is_normal()).unwrap_or(1.0);
        Self { cost: self.cost * factor.clamp(1.0 / FAR, 3.0), drifted, ..refined }
    }
}

/// Half a control's range. Without one: the constant command that moves a state by its scale in a short run.
fn reach(problem: &Problem, sampled: &Sampled, control: usize) -> f64 {
    let limits = problem.controls[control].limits;
    if limits.is_finite() {
        return limits.radius();
    }
    let (nudge, reference) = (1e-4, problem.middle_references());
    let run = |nudge: f64| {
        let mut commands: Vec<f64> = problem.controls.iter().map(|it| it.limits.middle()).collect();
        commands[control] += if limits.high.is_finite() { -nudge } else { nudge };
        let step = |state: Vec<f64>, _| {
            sampled.step.evaluate(&problem.point(&state[..problem.states.len()], &commands, &reference))
        };
        (0..(SPAN * problem.horizon as f64).ceil() as usize)
            .fold(problem.states.iter().map(|it| it.start.middle()).collect(), step)
    };
    let moves = run(nudge).into_iter().zip(run(0.0)).zip(&problem.states);
    let largest = moves.map(|((moved, plain), state)| (moved - plain).abs() / state.start.scale()).fold(0.0, f64::max);
    Some(nudge / largest).filter(|reach| reach.is_normal()).unwrap_or(limits.scale())
}

/// Per output of `watched`, its finite values: at the first step of each run, and all along.
fn samples(problem: &Problem, task: &Task, watched: &Tape, reach: &[f64]) -> [Vec<Vec<f64>>; 2] {
    let (shape, mut rng, mut machine) = (problem.shape(), random::stream(0, 0), Machine::<Lanes<f64>>::new(watched));
    let span = if task.ending == Ending::Horizon { 1.0 } else { SPAN };
    let steps = (span * problem.horizon as f64).ceil() as usize;
    let (mut first, mut all) = (vec![Vec::new(); watched.outputs().len()], vec![Vec::new(); watched.outputs().len()]);
    for _ in 0..BLOCKS {
        let mut point: Vec<Lanes<f64>> =
            problem.ranges().iter().map(|it| Lanes::from_fn(|_| it.draw(&mut rng))).collect();
        let mut going = [true; LANES];
        for step in 0..steps {
            if step.is_multiple_of(steps.div_ceil(DRAWS)) {
                for (control, command) in point[shape.states..][..shape.controls].iter_mut().enumerate() {
                    *command = Lanes::from_fn(|_| command_for(&problem.controls[control], reach[control], &mut rng));
                }
            }
            let outputs = machine.run(&[&point]);
            for (state, value) in
                problem.states.iter().zip(outputs).filter(|(it, _)| it.start.radius() > 0.0 && !it.free)
            {
                (0..LANES)
                    .for_each(|lane| going[lane] &= step == 0 || state.start.scaled(value.lane(lane)).abs() < FAR);
            }
            for (index, output) in outputs.iter().enumerate().filter(|_| step.is_multiple_of(steps.div_ceil(16))) {
                let values =
                    (0..LANES).filter(|&lane| going[lane]).map(|lane| output.lane(lane)).filter(|it| it.is_finite());
                first[index].extend(values.clone().filter(|_| step == 0));
                all[index].extend(values);
            }
            point[..shape.states].copy_from_slice(&outputs[..shape.states]);
            point[shape.states + shape.controls..][..shape.references]
                .copy_from_slice(&outputs[shape.states..][..shape.references]);
        }
    }
    [first, all]
}

/// Most commands are at an end of their range, and some are idle.
fn command_for(control: &Control, reach: f64, rng: &mut Stream) -> f64 {
    match rng.random_range(0..8) {
        _ if control.is_switched() => control.values[rng.random_range(0..control.values.len())],
        0 => control.limits.nearest(0.0),
        _ => control.limits.nearest(control.limits.middle() + reach * random::uniform(rng, -3.0, 3.0).clamp(-1.0, 1.0)),
    }
}

/// NaN, if there are no values.
fn quantile(values: &[f64], share: f64) -> f64 {
    let Some(last) = values.len().checked_sub(1) else { return f64::NAN };
    *values.to_vec().select_nth_unstable_by((share * last as f64).round() as usize, f64::total_cmp).1
}

fn mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    values.sum::<f64>() / count
}
