//! The plant as a trainer sees it: in coordinates, with delays, rates and limits inside, and a cost of order one.

use std::ops::Range;

use costate_autodiff::{Number, Tape, Var};
use costate_plants::{Control, Interval, Problem, Sampled, Signals};

use super::coordinates::{Frame, Situation};
use super::limits::{self, Guard};

/// The price, in typical costs of a step, of passing the margin of a limit by its whole size, were the price a parabola.
const LIMIT_PRICE: f64 = 400.0;
/// Past this share of a limit's size, the price grows only linearly.
const LIMIT_KNEE: f64 = 0.1;
const NOVELTY_PRICE: f64 = 1.0;

/// Where the enlarged step has its inputs and outputs.
///
/// Its inputs are the errors, the commands asked for, a nudge, the context and the noise. Commands are errors from
/// rest, in units of the control's reach. The nudge is added after all limiting; leave it zero, and its slope is `Qᵤ`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// How many coordinates.
    pub errors: usize,
    /// How many controls.
    pub controls: usize,
    /// How many references. They open the context, in the user's units.
    pub references: usize,
    /// How many uncertain parameters. They follow the references; then comes a factor on the price of limits.
    pub uncertain: usize,
    /// How many standard normal numbers it takes.
    pub noises: usize,
}

impl Layout {
    /// The inputs that hold the commands asked for.
    pub fn asked(&self) -> Range<usize> {
        self.errors..self.errors + self.controls
    }

    /// The inputs that hold the nudge.
    pub fn nudge(&self) -> Range<usize> {
        self.asked().end..self.asked().end + self.controls
    }

    /// The inputs that hold the context.
    pub fn context(&self) -> Range<usize> {
        self.nudge().end..self.nudge().end + self.references + self.uncertain + 1
    }

    /// The inputs that hold the noise.
    pub fn noise(&self) -> Range<usize> {
        self.context().end..self.context().end + self.noises
    }

    /// The output that holds the cost above that at rest, penalties included. The next errors come before it.
    pub fn cost(&self) -> usize {
        self.errors
    }

    /// The outputs that hold the commands given, after all limiting.
    pub fn given(&self) -> Range<usize> {
        self.errors + 1..self.errors + 1 + self.controls
    }

    /// The outputs that hold the next references.
    pub fn next_references(&self) -> Range<usize> {
        self.given().end..self.given().end + self.references
    }

    /// The last output: one or more if a limit is broken, and small but positive if one is all but broken.
    pub fn breach(&self) -> usize {
        self.next_references().end
    }
}

/// Terms that the design adds to the cost; see [`Linearised`](super::Linearised).
#[derive(Clone, Debug, Default)]
pub(super) struct Extras {
    /// The weight on the square of each error, if any, and on those of the commands.
    pub on_errors: Vec<f64>,
    pub on_commands: f64,
    /// A slope per coordinate, or none.
    pub tilt: Vec<f64>,
}

/// Everything that the enlarged plant and its controllers are traced from.
#[derive(Clone, Debug)]
pub(super) struct Enlarged {
    pub problem: Problem,
    pub sampled: Sampled,
    pub frame: Frame,
    pub guards: Vec<Guard>,
    pub cost_scale: f64,
}

impl Enlarged {
    pub fn layout(&self) -> Layout {
        let problem = &self.problem;
        Layout {
            errors: self.frame.coordinates.len(),
            controls: problem.controls.len(),
            references: problem.references.len(),
            uncertain: problem.parameters.iter().filter(|parameter| parameter.range.is_some()).count(),
            noises: if problem.noise.is_some() { problem.states.len() } else { 0 },
        }
    }

    /// The signals of the problem when `command` is given.
    fn signals<'g>(
        &self,
        now: &Situation<'g>,
        command: &[Var<'g>],
        reference: &[Var<'g>],
        parameter: &[Var<'g>],
    ) -> Vec<Var<'g>> {
        let change =
            |(&command, past): (&Var<'g>, &Vec<_>)| past.first().map_or(command.constant(0.0), |&last| command - last);
        let change: Vec<_> = command.iter().zip(&now.past).map(change).collect();
        let control = now.acting(&self.problem, command);
        Signals { state: &now.state, control: &control, reference, parameter, change: &change }.groups().concat()
    }

    /// The command nearest to `wanted` that keeps to the control limits, the rates and the guarded limits.
    pub fn limited<'g>(&self, wanted: &[Var<'g>], now: &Situation<'g>, reference: &[Var<'g>]) -> Vec<Var<'g>> {
        let (graph, problem) = (wanted[0].graph(), &self.problem);
        let range = |(control, past): (&Control, &Vec<Var<'g>>)| {
            let Interval { low, high } = control.limits.in_single_precision();
            let [low, high] = [low, high].map(|end| graph.constant(end));
            let reachable = |rate: f64| [-rate, rate].map(|rate| (past[0] + rate * problem.dt).clamp(low, high));
            control.rate.map_or([low, high], reachable)
        };
        let ranges: Vec<_> = problem.controls.iter().zip(&now.past).map(range).collect();
        let command = wanted.iter().zip(&ranges).map(|(wanted, &[low, high])| wanted.clamp(low, high)).collect();
        let nominal = problem.parameter_values(wanted[0], &[]);
        // The commands in flight decide where the plant will be when this one acts.
        let (mut ahead, mut reference) = (now.clone(), reference.to_vec());
        let foresight = if self.guards.is_empty() { 0 } else { limits::foresight(problem) };
        for _ in 0..foresight {
            let mut state = graph.call(&self.sampled.step, &[&self.signals(&ahead, wanted, &reference, &nominal)]);
            reference = state.split_off(problem.states.len());
            ahead = Situation { state, past: ahead.shifted(wanted) };
        }
        let signals = |command: &[Var<'g>]| {
            let mut then = ahead.clone();
            then.past.iter_mut().zip(command).for_each(|(past, &command)| past[..foresight].fill(command));
            self.signals(&then, command, &reference, &nominal)
        };
        limits::filter((problem, &self.guards, &self.frame.reach), command, &ranges, signals)
    }

    /// One step, laid out as [`Layout`] says.
    pub fn step(&self, extras: &Extras) -> Tape {
        let (layout, problem, frame) = (self.layout(), &self.problem, &self.frame);
        Tape::trace(layout.noise().end, |graph, inputs| {
            let (errors, context) = (&inputs[..layout.errors], &inputs[layout.context()]);
            let (reference, others) = context.split_at(layout.references);
            let strictness = others[layout.uncertain];
            let parameter = problem.parameter_values(strictness, others);
            let (rest, holding) = frame.at_rest(strictness, reference);
            let now = frame.situation(errors, &rest);

            let plus = |base: &[_], offsets: &[_]| offset(base, offsets, &frame.reach);
            let limited = self.limited(&plus(&holding, &inputs[layout.asked()]), &now, reference);
            let command = plus(&limited, &inputs[layout.nudge()]);
            let given: Vec<_> = (0..layout.controls).map(|j| (command[j] - holding[j]) / frame.reach[j]).collect();
            let at = self.signals(&now, &command, reference, &parameter);
            let mut change = graph.call(&self.sampled.change, &[&at]);
            let moved = change.split_off(problem.states.len());
            let next_reference: Vec<_> = reference.iter().zip(moved).map(|(&now, moved)| now + moved).collect();
            if let Some(noise) = &problem.noise {
                let spreads = graph.call(noise, &[&at]).into_iter().zip(&inputs[layout.noise()]);
                change.iter_mut().zip(spreads).for_each(|(change, (spread, &draw))| *change = *change + spread * draw);
            }
            let (next_rest, _) = frame.at_rest(strictness, &next_reference);
            let next_errors = frame.advanced(errors, &change, &now.shifted(&command), [&rest, &next_rest]);

            let at_rest = self.signals(&rest, &holding, reference, &parameter);
            let [cost, resting] = [&at, &at_rest].map(|at| graph.call(&problem.cost(), &[at])[0] / self.cost_scale);
            let (price, breach) = self.judge_limits([&at, &at_rest], strictness);
            let pull = graph.sum(errors.iter().zip(&extras.on_errors).map(|(error, &weight)| error.square() * weight))
                + graph.sum(given.iter().map(|command| command.square())) * extras.on_commands;
            let tilt = graph.sum(errors.iter().zip(&extras.tilt).map(|(&error, &slope)| error * slope));
            let novelty = problem.novelty.iter().map(|novelty| {
                let beyond = graph.call(novelty, &[&at])[0] - graph.call(novelty, &[&at_rest])[0];
                beyond.max(graph.constant(0.0)).square() * NOVELTY_PRICE
            });
            let total = graph.sum([cost - resting, price * strictness, pull, tilt].into_iter().chain(novelty));
            [&next_errors[..], &[total], &given, &next_reference, &[breach]].concat()
        })
    }

    /// The price of coming near the limits, and the sum of the breaches that a check counts.
    fn judge_limits<'g>(&self, points: [&[Var<'g>]; 2], strictness: Var<'g>) -> (Var<'g>, Var<'g>) {
        let graph = strictness.graph();
        let judged = self.guards.iter().map(|guard| {
            let [value, at_rest] = points.map(|at| graph.call(&guard.limit.value, &[at])[0]);
            let (over, breach) = guard.judge(&self.problem, value, at_rest, strictness);
            let curved = over.min(graph.constant(LIMIT_KNEE));
            (curved * (over * 2.0 - curved) * LIMIT_PRICE, breach)
        });
        let (prices, breaches): (Vec<_>, Vec<_>) = judged.unzip();
        (graph.sum(prices), graph.sum(breaches))
    }
}

/// `base + offsets`, with the offsets in `units`.
pub(super) fn offset<'g>(base: &[Var<'g>], offsets: &[Var<'g>], units: &[f64]) -> Vec<Var<'g>> {
    (0..base.len()).map(|index| base[index] + offsets[index] * units[index]).collect()
}
