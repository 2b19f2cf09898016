//! Limits on states and expressions: how far to keep from them, and the filter that enforces those it can.

use costate_autodiff::{Number, Tape, Var, random};
use costate_plants::{Interval, Limit, Parameter, Problem, Sampled, Signals};

/// The margins kept, as shares of a limit's size: by the filter, by laws behind it, and by laws with no filter.
const FILTER_MARGIN: f64 = 5e-4;
const GUARDED_MARGIN: f64 = 2e-3;
const BARE_MARGIN: f64 = 2e-2;
/// Each step of delay that the filter looks past costs a step of the model.
const LONGEST_FORESIGHT: usize = 4;
/// Points at which a limited value is surveyed.
const SAMPLES: usize = 32;
/// The share of a law's margin that a trainer's check holds it to.
const CHECKED: f64 = 0.3;
/// The most of the room at rest that a margin may take.
const OF_ROOM_AT_REST: f64 = 0.7;

/// A limit, ready for design.
#[derive(Clone, Debug)]
pub(super) struct Guard {
    pub limit: Limit,
    /// How much the limited value varies.
    pub size: f64,
    /// If a command acts on the value at once or by the next sample: from the signals to that value, followed by its
    /// slopes in the controls.
    pub response: Option<Tape>,
    /// The least room that a start leaves, in sizes.
    clearance: f64,
    /// Newton steps that the filter takes.
    steps: usize,
}

impl Guard {
    pub fn all(problem: &Problem, sampled: &Sampled) -> Vec<Self> {
        problem.all_limits().into_iter().map(|limit| Self::new(problem, sampled, limit)).collect()
    }

    fn new(problem: &Problem, sampled: &Sampled, limit: Limit) -> Self {
        let (shape, (size, clearance)) = (problem.shape(), size_and_clearance(problem, &limit));

        let prompt: Vec<usize> =
            (0..shape.controls).filter(|&control| problem.controls[control].delay == foresight(problem)).collect();
        let direct = prompt.iter().any(|control| limit.value.depends_on([0], shape.states + control));
        let read = (0..shape.states).filter(|&state| limit.value.depends_on([0], state));
        let driven =
            prompt.iter().any(|control| problem.dynamics.equations.depends_on(read.clone(), shape.states + control));
        let response = (direct || driven).then(|| {
            shape.trace(|graph, at| {
                let next = graph.call(&sampled.step, &at.groups());
                let (state, reference) = next.split_at(shape.states);
                let value =
                    graph.call(&limit.value, &if direct { at } else { Signals { state, reference, ..at } }.groups());
                [value.clone(), graph.gradient(value[0], at.control), graph.gradient(value[0], at.parameter)].concat()
            })
        });
        let response = response.map(|nominal| at_worst(problem, &nominal, limit.bounds));
        let curved =
            |tape: &Tape| prompt.iter().any(|control| tape.depends_on(1..=shape.controls, shape.states + control));
        // A value that is linear in the controls needs a second step only if one of them reaches its end.
        let steps = match response.as_ref().is_some_and(curved) {
            true if direct => 6,
            true => 2,
            false => prompt.len().min(2),
        };
        Self { limit, size, response, clearance, steps }
    }

    /// The limit that rest points keep.
    pub fn narrowed(&self, problem: &Problem) -> Limit {
        Limit {
            bounds: self.inset(if is_uncertain(problem) { BARE_MARGIN } else { GUARDED_MARGIN }),
            ..self.limit.clone()
        }
    }

    /// How far a value is inside the margin that laws aim to keep, and inside the thinner one that a trainer's check
    /// holds them to, so that fresh starts pass too. Both are in sizes, but the second is one beyond the limit itself.
    ///
    /// The first margin grows with `strictness`, but never takes in the value at rest.
    pub fn judge<'g>(
        &self,
        problem: &Problem,
        value: Var<'g>,
        at_rest: Var<'g>,
        strictness: Var<'g>,
    ) -> (Var<'g>, Var<'g>) {
        let (graph, Interval { low, high }) = (value.graph(), self.limit.bounds);
        let slow = problem.controls.iter().any(|control| control.rate.is_some());
        let guarded = self.response.is_some() && !slow && !is_uncertain(problem);
        let (margin, tested) = if guarded { (GUARDED_MARGIN, 0.0) } else { (BARE_MARGIN, CHECKED * BARE_MARGIN) };
        let (zero, growth) = (graph.constant(0.0), strictness.max(graph.constant(1.0)).sqrt());
        let sides = [(low, 1.0), (high, -1.0)].into_iter().filter(|(end, _)| end.is_finite());
        sides.fold((zero, zero), |(over, breach), (end, inward)| {
            let [room, resting] = [value, at_rest].map(|value| (value - end) * (inward / self.size));
            let kept = (growth * margin).min(resting.max(zero) * OF_ROOM_AT_REST);
            let checked = graph.constant(f64::min(tested, 0.5 * self.clearance)).min(kept * CHECKED);
            (over + zero.max(kept - room), breach + room.if_less(zero, graph.constant(1.0), zero.max(checked - room)))
        })
    }

    fn inset(&self, margin: f64) -> Interval {
        Interval::new(self.limit.bounds.low + margin * self.size, self.limit.bounds.high - margin * self.size)
    }
}

/// A guard's `size` and `clearance`, from random points of which most lie at the ends of their ranges.
fn size_and_clearance(problem: &Problem, limit: &Limit) -> (f64, f64) {
    let (ranges, mut rng) = (problem.ranges(), random::stream(0, 3));
    let mut toward_ends = |range: &Interval| range.bounded().nearest(3.0 * range.draw(&mut rng) - 2.0 * range.middle());
    let mut sample = || ranges.iter().map(&mut toward_ends).collect::<Vec<_>>();
    let values: Vec<f64> = (0..SAMPLES).map(|_| limit.value.evaluate(&sample())[0]).collect();
    let room = |value: &f64| (value - limit.bounds.low).abs().min((limit.bounds.high - value).abs());
    let farthest = values.iter().map(room).fold(0.0, f64::max).min(limit.bounds.radius());
    let size = if farthest.is_normal() { farthest } else { limit.bounds.scale() };
    let inside = |value: &f64| if limit.bounds.contains(*value) { room(value) / size } else { 0.0 };
    (size, values.iter().map(inside).fold(1.0, f64::min))
}

/// The steps that the filter looks past before its commands act: the shortest delay, if that is short.
pub(super) fn foresight(problem: &Problem) -> usize {
    problem.controls.iter().map(|control| control.delay).min().filter(|&delay| delay <= LONGEST_FORESIGHT).unwrap_or(0)
}

/// A value and its slopes in the controls, with each uncertain parameter at the end that takes it toward its nearer
/// bound. `nominal` gives those, followed by the slopes in the parameters.
fn at_worst(problem: &Problem, nominal: &Tape, bounds: Interval) -> Tape {
    let wanted = 1 + problem.controls.len();
    problem.shape().trace(|graph, at| {
        let found = graph.call(nominal, &at.groups());
        let upward = if bounds.is_finite() {
            found[0] - bounds.middle()
        } else {
            graph.constant(if bounds.high.is_finite() { 1.0 } else { -1.0 })
        };
        let worst = |(index, parameter): (usize, &Parameter)| {
            let ends = parameter.range.map(|range| [range.low, range.high].map(|end| graph.constant(end)));
            ends.map_or(at.parameter[index], |[low, high]| {
                (upward * found[wanted + index]).if_less(graph.constant(0.0), low, high)
            })
        };
        let parameter: Vec<_> = problem.parameters.iter().enumerate().map(worst).collect();
        graph.call(nominal, &Signals { parameter: &parameter, ..at }.groups())[..wanted].to_vec()
    })
}

/// Whether the model and the state that the filter works from may be off.
fn is_uncertain(problem: &Problem) -> bool {
    problem.noise.is_some()
        || problem.offset_free
        || !problem.measurements.is_empty()
        || problem.parameters.iter().any(|parameter| parameter.range.is_some())
}

/// Moves `command` as little as it can, within `ranges`, so that every guarded limit holds.
///
/// `signals` makes the problem's signals for a command.
pub(super) fn filter<'g>(
    (problem, guards, reach): (&Problem, &[Guard], &[f64]),
    mut command: Vec<Var<'g>>,
    ranges: &[[Var<'g>; 2]],
    signals: impl Fn(&[Var<'g>]) -> Vec<Var<'g>>,
) -> Vec<Var<'g>> {
    let graph = command[0].graph();
    let margin = if is_uncertain(problem) { 0.9 * BARE_MARGIN } else { FILTER_MARGIN };
    let rounds = guards.iter().map(|guard| guard.steps).max().unwrap_or(0);
    // Several limits may undo one another's work, so all take part in the last round.
    let turns = (0..rounds).rev().flat_map(|left| guards.iter().filter(move |guard| left < guard.steps));
    for (guard, response) in turns.filter_map(|guard| Some((guard, guard.response.as_ref()?))) {
        let found = graph.call(response, &[&signals(&command)]);
        let over = guard.inset(margin).excess(found[0]) / guard.size;
        let usable = |control: usize| {
            let (slope, zero) = (found[1 + control] * (reach[control] / guard.size), graph.constant(0.0));
            // A control that is already at the end that would help has nothing more to give.
            let room = (over * slope).if_less(
                zero,
                ranges[control][1] - command[control],
                command[control] - ranges[control][0],
            );
            match problem.controls[control].delay - foresight(problem) {
                0 if command.len() > 1 => zero.if_less(room, slope, zero),
                0 => slope,
                _ => zero,
            }
        };
        let slopes: Vec<_> = (0..command.len()).map(usable).collect();
        let pace = over / (graph.sum(slopes.iter().map(|slope| slope.square())) + 1e-12);
        for (control, [low, high]) in ranges.iter().enumerate() {
            let moved = command[control] - pace * slopes[control] * reach[control];
            command[control] = moved.finite_or(command[control]).clamp(*low, *high);
        }
    }
    command
}
