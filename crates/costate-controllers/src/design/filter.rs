//! The limit filter: it moves a command as little as it can, so that every limit within its reach holds.

use costate_autodiff::{Number, Tape, Var};
use costate_plants::{Excursion, Interval, Parameter, Problem, Sampled, Signals};

use super::limits::{COMMAND_MARGIN, Guard, Influence, foresight};

use super::shield::Shield;

/// The most operations in a shield's value and slopes for which Newton's method is used, and its rounds.
const CHEAP: usize = 2_000;
const SHIELD_ROUNDS: usize = 3;

/// The filter for all of a problem's limits.
#[derive(Clone, Debug)]
pub(super) struct LimitFilter {
    projections: Vec<Projection>,
    /// Each with the tape of its value and its slopes, if Newton's method on it is cheap.
    shields: Vec<(Shield, Option<Tape>)>,
    /// The unit of each control.
    reach: Vec<f64>,
}

/// Newton's method on one limit.
#[derive(Clone, Debug)]
struct Projection {
    guard: Guard,
    /// From the signals and a drift per state to the limited value, and its slopes in those signals.
    tangent: Tape,
    /// Per control, whether it may be moved.
    movable: Vec<bool>,
    /// How often the value is worked out anew.
    rounds: usize,
}

impl LimitFilter {
    pub fn new(problem: &Problem, sampled: &Sampled, (guards, shields): (&[Guard], &[Shield]), reach: &[f64]) -> Self {
        let within_reach = guards.iter().filter(|guard| guard.influence != Influence::Late && !guard.shielded);
        let projections = within_reach.map(|guard| Projection::new(problem, sampled, guard)).collect();
        let with_slopes = |shield: &Shield| {
            let tangent = Tape::trace(shield.nearest.inputs(), |graph, inputs| {
                let value = graph.call(&shield.nearest, &[inputs])[0];
                [value]
                    .into_iter()
                    .chain(graph.gradient(value, &inputs[problem.states.len()..][..reach.len()]))
                    .collect()
            });
            (shield.clone(), Some(tangent).filter(|tangent| tangent.nodes().len() <= CHEAP))
        };
        Self { projections, shields: shields.iter().map(with_slopes).collect(), reach: reach.to_vec() }
    }

    /// The part that laws may rely on, and so are trained through. The rest only backs up a margin that they keep.
    pub fn enforcing(&self) -> Self {
        let projections = self.projections.iter().filter(|it| it.guard.enforced).cloned().collect();
        let shields = self.shields.iter().filter(|(_, tangent)| tangent.is_some()).cloned().collect();
        Self { projections, shields, reach: self.reach.clone() }
    }

    pub fn is_empty(&self) -> bool {
        self.projections.is_empty() && self.shields.is_empty()
    }

    /// Moves `command` within `ranges`. `signals` makes the problem's signals for when a command acts, given the
    /// parameters, and `sway` turns slopes in the states of that time into slopes in the parameters. `drift` is what the
    /// plant is believed to add to the model's next states. `fallback` keeps the limits on commands alone.
    pub fn apply<'g>(
        &self,
        problem: &Problem,
        mut command: Vec<Var<'g>>,
        ranges: &[[Var<'g>; 2]],
        (signals, sway): (impl Fn(&[Var<'g>], &[Var<'g>]) -> Vec<Var<'g>>, impl Fn(&[Var<'g>]) -> Vec<Var<'g>>),
        [drift, fallback]: [&[Var<'g>]; 2],
    ) -> Vec<Var<'g>> {
        let (graph, first) = (command[0].graph(), drift.len());
        let nominal = problem.parameter_values(command[0], &[]);
        let signals_for = |projection: &Projection, command: &[Var<'g>]| {
            let mut signals = signals(command, &nominal);
            if projection.guard.influence == Influence::Whole {
                signals[first..][..command.len()].copy_from_slice(command);
            }
            signals
        };
        // Several limits may undo one another's work, so all take part in the last round.
        for left in (0..self.projections.iter().map(|projection| projection.rounds).max().unwrap_or(0)).rev() {
            // All are linearised at one point, and so share one step of the model.
            let (origin, taking_part) = (command.clone(), self.projections.iter().filter(|it| left < it.rounds));
            let at_worst = |it: &Projection| {
                let found = graph.call(&it.tangent, &[&signals_for(it, &origin), drift]);
                let (value, slopes) = (found[0], problem.shape().split(&found[1..]));
                let in_all: Vec<_> = slopes.parameter.iter().zip(sway(slopes.state)).map(|(&a, b)| a + b).collect();
                [&[value + worst_shift(problem, it.guard.limit.bounds, value, &in_all)], slopes.control].concat()
            };
            let tangents: Vec<_> = taking_part.map(|it| (it, at_worst(it))).collect();
            // A second sweep makes up for a control that has reached its end.
            for (projection, tangent) in tangents.iter().cycle().take(tangents.len() * command.len().min(2)) {
                let (guard, slopes) = (&projection.guard, &tangent[1..]);
                let moved = (0..command.len()).map(|control| slopes[control] * (command[control] - origin[control]));
                let excess = guard.aim().excess(tangent[0] + graph.sum(moved));
                let found: Vec<_> = [excess].iter().chain(slopes).map(|&it| it / guard.size).collect();
                self.step(&mut command, ranges, &found, &projection.movable);
            }
        }
        for (Shield { guard, backup, nearest, weakest }, tangent) in &self.shields {
            let weakest = graph.constants(weakest);
            for tangent in tangent.iter().cycle().take(SHIELD_ROUNDS) {
                let mut found = graph.call(tangent, &[&signals(&command, &weakest), drift]);
                found[0] = guard.aim().excess(found[0]);
                let found: Vec<_> = found.into_iter().map(|it| it / guard.size).collect();
                self.step(&mut command, ranges, &found, &vec![true; backup.len()]);
            }
            let value = graph.call(nearest, &[&signals(&command, &weakest), drift])[0];
            let (over, zero) = (guard.last_resort().excess(value).abs(), graph.constant(0.0));
            for ((command, &backup), &[low, high]) in command.iter_mut().zip(backup).zip(ranges) {
                *command = zero.if_less(over, (zero + backup).clamp(low, high), *command);
            }
        }
        for projection in self.projections.iter().filter(|it| it.guard.influence == Influence::Whole) {
            let value = |command: &[Var<'g>]| {
                graph.call(&projection.guard.limit.value, &[&signals_for(projection, command)])[0]
            };
            command = retreat(&projection.guard, &command, fallback, value);
        }
        command
    }

    /// One Newton step, given the excess and its slopes.
    fn step<'g>(&self, command: &mut [Var<'g>], ranges: &[[Var<'g>; 2]], found: &[Var<'g>], movable: &[bool]) {
        let (graph, over, zero) = (found[0].graph(), found[0], found[0].constant(0.0));
        let usable = |control: usize| {
            let (slope, [low, high]) = (found[1 + control] * self.reach[control], ranges[control]);
            // A control that is already at the end that would help has nothing more to give.
            let room = (over * slope).if_less(zero, high - command[control], command[control] - low);
            match movable[control] {
                true if command.len() > 1 => zero.if_less(room, slope, zero),
                true => slope,
                false => zero,
            }
        };
        let slopes: Vec<_> = (0..command.len()).map(usable).collect();
        let pace = over / (graph.sum(slopes.iter().map(|slope| slope.square())) + 1e-12);
        for (control, [low, high]) in ranges.iter().enumerate() {
            let moved = command[control] - pace * slopes[control] * self.reach[control];
            command[control] = moved.finite_or(command[control]).clamp(*low, *high);
        }
    }
}

impl Projection {
    fn new(problem: &Problem, sampled: &Sampled, guard: &Guard) -> Self {
        let shape = problem.shape();
        let tangent = Tape::trace(shape.inputs() + shape.states, |graph, inputs| {
            let (at, drift) = (shape.split(&inputs[..shape.inputs()]), &inputs[shape.inputs()..]);
            let value = nearest_value(guard, sampled, at, drift);
            [value].into_iter().chain(graph.gradient(value, &inputs[..shape.inputs()])).collect()
        });
        let acts_now = |control: usize| problem.controls[control].delay == foresight(problem);
        let movable: Vec<bool> =
            (0..shape.controls).map(|j| guard.influence == Influence::Whole || acts_now(j)).collect();
        let in_controls = 1 + shape.states..=shape.states + shape.controls;
        let curved = (0..shape.controls)
            .any(|control| movable[control] && tangent.depends_on(in_controls.clone(), shape.states + control));
        let rounds = match guard.influence {
            Influence::Direct if curved => 6,
            Influence::Whole if curved => 3,
            // Its margin is wider than what a second round would mend.
            Influence::Driven if !guard.enforced => 1,
            _ if guard.uncertain => 1,
            _ if guard.peaks => 3,
            _ => 1 + usize::from(curved),
        };
        Self { guard: guard.clone(), tangent, movable, rounds }
    }
}

/// Of the values in a step that its command can change, the one that comes nearest to breaking the limit.
fn nearest_value<'g>(guard: &Guard, sampled: &Sampled, at: Signals<'_, Var<'g>>, drift: &[Var<'g>]) -> Var<'g> {
    let (Excursion { first, last, extremes: [mut low, mut high] }, aim) =
        (guard.reached(sampled, at, drift), guard.aim());
    if guard.influence == Influence::Driven {
        if !guard.peaks {
            return last;
        }
        // A value that sets out beyond the aim can only be kept from going further.
        let (start, zero) = (aim.excess(first), first.constant(0.0));
        (low, high) = (last.min(low - start.min(zero)), last.max(high - start.max(zero)));
    }
    match (aim.low.is_finite(), aim.high.is_finite()) {
        (true, true) => (low + high).if_less(low.constant(2.0 * aim.middle()), low, high),
        (true, false) => low,
        (false, _) => high,
    }
}

/// How far the uncertain parameters can take `value` toward its nearer bound, by its `slopes` in them.
fn worst_shift<'g>(problem: &Problem, bounds: Interval, value: Var<'g>, slopes: &[Var<'g>]) -> Var<'g> {
    let upward = match bounds.is_finite() {
        true => value - bounds.middle(),
        false => value.constant(if bounds.high.is_finite() { 1.0 } else { -1.0 }),
    };
    let worst = |(parameter, &slope): (&Parameter, &Var<'g>)| {
        let [low, high] =
            parameter.range.map(|range| [range.low, range.high])?.map(|end| slope * (end - parameter.value));
        Some(upward.if_less(value.constant(0.0), low.min(high), low.max(high)))
    };
    value.graph().sum(problem.parameters.iter().zip(slopes).filter_map(worst))
}

/// Makes sure of a limit on commands alone, whatever Newton's method left. On the line to a `fallback` that keeps the
/// limit, the chord of a convex limit gives a point that keeps it too; and where that fails, the fallback does.
fn retreat<'g>(
    guard: &Guard,
    command: &[Var<'g>],
    fallback: &[Var<'g>],
    value: impl Fn(&[Var<'g>]) -> Var<'g>,
) -> Vec<Var<'g>> {
    let (own, safe, zero) = (value(command), value(fallback), command[0].constant(0.0));
    let excess = guard.inset(0.5 * COMMAND_MARGIN).excess(own);
    let share = zero.if_less(excess.abs(), (excess / zero.if_less(excess.abs(), own - safe, zero + 1.0)).abs(), zero);
    let toward = |(&command, &fallback): (&Var<'g>, &Var<'g>)| command + (fallback - command) * share.min(zero + 1.0);
    let nearer: Vec<_> = command.iter().zip(fallback).map(toward).collect();
    let left = guard.inset(0.1 * COMMAND_MARGIN).excess(value(&nearer)).abs();
    nearer.iter().zip(fallback).map(|(&nearer, &fallback)| zero.if_less(left, fallback, nearer)).collect()
}
