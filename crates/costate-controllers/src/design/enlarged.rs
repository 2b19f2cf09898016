//! The plant as a trainer sees it: in coordinates, with delays, rates and limits inside, and a cost of order one.

use std::ops::Range;

use costate_autodiff::{Number, Tape, Var};
use costate_plants::{ActuatorError, Control, Interval, Problem, Sampled, Signals};
use nalgebra::DMatrix;

use super::coordinates::{Frame, Situation};
use super::filter::LimitFilter;
use super::limits::{self, Guard, Influence};
use super::predictor::Predictor;
use super::shield::Shield;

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

    /// How many outputs there are.
    pub fn outputs(&self) -> usize {
        self.next_references().end
    }
}

/// Terms that the design adds to the cost; see [`Linearised`](super::Linearised).
#[derive(Clone, Debug, Default)]
pub(super) struct Extras {
    /// The weight on the square of each error, if any, and on those of the commands.
    pub on_errors: Vec<f64>,
    pub on_commands: f64,
    /// A quadratic form in the commands, or an empty one.
    pub on_effects: DMatrix<f64>,
    /// A slope per coordinate, or none.
    pub tilt: Vec<f64>,
}

/// Everything that the enlarged plant and its controllers are traced from.
#[derive(Clone, Debug)]
pub(super) struct Enlarged {
    /// The problem, less the delay that the predictor covers.
    pub problem: Problem,
    pub predictor: Predictor,
    pub filter: LimitFilter,
    pub sampled: Sampled,
    pub frame: Frame,
    pub guards: Vec<Guard>,
    pub shields: Vec<Shield>,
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
        let control = now.acting(&self.problem, command, parameter);
        Signals { state: &now.state, control: &control, reference, parameter, change: &change }.groups().concat()
    }

    /// The command nearest to `wanted` that the actuators can give, and the ranges that they can.
    pub fn actuated<'g>(&self, wanted: &[Var<'g>], now: &Situation<'g>) -> (Vec<Var<'g>>, Vec<[Var<'g>; 2]>) {
        let (graph, problem) = (wanted[0].graph(), &self.problem);
        let range = |(control, past): (&Control, &Vec<Var<'g>>)| {
            let Interval { low, high } = control.limits.in_single_precision();
            let [low, high] = [low, high].map(|end| graph.constant(end));
            let reachable = |rate: f64| [-rate, rate].map(|rate| (past[0] + rate * problem.dt).clamp(low, high));
            control.rate.map_or([low, high], reachable)
        };
        let ranges: Vec<_> = problem.controls.iter().zip(&now.past).map(range).collect();
        (wanted.iter().zip(&ranges).map(|(wanted, &[low, high])| wanted.clamp(low, high)).collect(), ranges)
    }

    /// The command nearest to `wanted` that keeps to the control limits, the rates and the limits within the filter's
    /// reach, if the plant adds `drift` to the model's next states.
    pub fn limited<'g>(
        &self,
        filter: &LimitFilter,
        wanted: &[Var<'g>],
        now: &Situation<'g>,
        held: [&[Var<'g>]; 2],
    ) -> Vec<Var<'g>> {
        let (problem, [reference, drift]) = (&self.problem, held);
        let (command, ranges) = self.actuated(wanted, now);
        if filter.is_empty() {
            return command;
        }
        // Only the last command is sure to be within the rates.
        let mut fallback = self.frame.mapped_rest(wanted[0], reference).1;
        if problem.controls.iter().any(|control| control.rate.is_some()) {
            fallback.iter_mut().zip(&now.past).for_each(|(it, past)| *it = past.first().copied().unwrap_or(*it));
        }
        let (fallback, nominal) = (self.actuated(&fallback, now).0, problem.parameter_values(wanted[0], &[]));
        let signals = |command: &[Var<'g>], parameter: &[Var<'g>]| {
            let ((mut ahead, then), foresight) =
                (self.landed(now, wanted, held, parameter), limits::foresight(problem));
            ahead.past.iter_mut().zip(command).for_each(|(past, &command)| past[..foresight].fill(command));
            self.signals(&ahead, command, &then, parameter)
        };
        // What a wrong parameter would do at rest is left out, or the filter would push a resting plant off its goal.
        let sway = |weights: &[Var<'g>]| {
            let (rest, holding) = self.frame.at_rest(wanted[0], reference);
            let [moving, resting] = [(now, wanted), (&rest, &holding[..])]
                .map(|(from, command)| self.sway(from, command, [reference, drift], [&nominal, weights]));
            moving.into_iter().zip(resting).map(|(moving, resting)| moving - resting).collect()
        };
        filter.apply(problem, command, &ranges, (signals, sway), [drift, &fallback])
    }

    /// The situation and the references when `command` begins to act, which the commands in flight decide.
    fn landed<'g>(
        &self,
        now: &Situation<'g>,
        command: &[Var<'g>],
        [reference, drift]: [&[Var<'g>]; 2],
        parameter: &[Var<'g>],
    ) -> (Situation<'g>, Vec<Var<'g>>) {
        (0..limits::foresight(&self.problem)).fold((now.clone(), reference.to_vec()), |(now, reference), _| {
            let at = self.signals(&now, command, &reference, parameter);
            let mut state = at[0].graph().call(&self.sampled.step, &[&at]);
            let reference = state.split_off(drift.len());
            state.iter_mut().zip(drift).for_each(|(state, &drift)| *state = *state + drift);
            (Situation { state, past: now.shifted(command) }, reference)
        })
    }

    /// The slopes, in the parameters, of a sum of the states of [`Enlarged::landed`] with these `weights`.
    fn sway<'g>(
        &self,
        now: &Situation<'g>,
        command: &[Var<'g>],
        [reference, drift]: [&[Var<'g>]; 2],
        [parameter, weights]: [&[Var<'g>]; 2],
    ) -> Vec<Var<'g>> {
        let mut given = vec![&now.state[..], command, reference, drift, parameter, weights];
        given.extend(now.past.iter().map(Vec::as_slice));
        // The parameters are constants in the caller's graph, so the slopes are taken in one of their own.
        let slopes = Tape::trace(given.concat().len(), |graph, mut inputs| {
            let mut groups = given.iter().map(|group| inputs.split_off(..group.len()).unwrap_or_default());
            let [state, command, reference, drift, parameter, weights] =
                std::array::from_fn(|_| groups.next().unwrap_or_default());
            let now = Situation { state: state.to_vec(), past: groups.map(<[_]>::to_vec).collect() };
            let (ahead, _) = self.landed(&now, command, [reference, drift], parameter);
            graph.gradient(graph.sum(ahead.state.iter().zip(weights).map(|(&it, &weight)| it * weight)), parameter)
        });
        command[0].graph().call(&slopes, &given)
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
            let no_drift = graph.constants(&vec![0.0; problem.states.len()]);
            let asked = frame.compensated(errors, &inputs[layout.asked()], reference);
            let limited = self.limited(&self.filter.enforcing(), &plus(&holding, &asked), &now, [reference, &no_drift]);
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
            // Were late commands charged as they mix, commands that alternate would cost nothing.
            let mut prompt = parameter.clone();
            if let Some(lateness) = problem.error_parameter(ActuatorError::Lateness) {
                prompt[lateness] = graph.constant(0.0);
            }
            let charged = self.signals(&now, &command, reference, &prompt);
            let [cost, resting] =
                [&charged, &at_rest].map(|at| graph.call(&problem.cost(), &[at])[0] / self.cost_scale);
            let square = graph
                .sum(errors.iter().zip(&frame.coordinates).filter(|(_, it)| !it.free).map(|(error, _)| error.square()));
            let price = self.price_limits([&at, &at_rest, &no_drift], [strictness, square / (square + 1.0)]);
            let pull = graph.sum(errors.iter().zip(&extras.on_errors).map(|(error, &weight)| error.square() * weight))
                + graph.sum(given.iter().map(|command| command.square())) * extras.on_commands
                + graph.sum(
                    extras
                        .on_effects
                        .iter()
                        .enumerate()
                        .map(|(at, &weight)| given[at % given.len()] * given[at / given.len()] * weight),
                );
            let tilt = graph.sum(errors.iter().zip(&extras.tilt).map(|(&error, &slope)| error * slope));
            let novelty = problem.novelty.iter().map(|novelty| {
                let beyond = graph.call(novelty, &[&at])[0] - graph.call(novelty, &[&at_rest])[0];
                beyond.max(graph.constant(0.0)).square() * NOVELTY_PRICE
            });
            let total = graph.sum([cost - resting, price * strictness, pull, tilt].into_iter().chain(novelty));
            [&next_errors[..], &[total], &given, &next_reference].concat()
        })
    }

    /// The price of coming near the limits. Those on commands alone have none, like the controls' own.
    fn price_limits<'g>(&self, [at, at_rest, drift]: [&[Var<'g>]; 3], firmness: [Var<'g>; 2]) -> Var<'g> {
        let (graph, at) = (firmness[0].graph(), self.problem.shape().split(at));
        graph.sum(self.guards.iter().filter(|guard| guard.influence != Influence::Whole).map(|guard| {
            let at_rest = graph.call(&guard.limit.value, &[at_rest])[0];
            let over = guard.intrusion(guard.reached(&self.sampled, at, drift).extremes, at_rest, firmness);
            // A run that blows up must not drown out the others.
            let over = over / (over + 1.0);
            let curved = over.min(graph.constant(LIMIT_KNEE));
            curved * (over * 2.0 - curved) * LIMIT_PRICE
        }))
    }
}

/// `base + offsets`, with the offsets in `units`.
pub(super) fn offset<'g>(base: &[Var<'g>], offsets: &[Var<'g>], units: &[f64]) -> Vec<Var<'g>> {
    (0..base.len()).map(|index| base[index] + offsets[index] * units[index]).collect()
}
