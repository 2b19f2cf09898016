//! Where a controller takes the plant to be, what it may command there, and what the model says will follow.

use costate_autodiff::{Number, Var};
use costate_plants::Signals;

use super::TaskDesign;

/// Keeps a change that is rounded to single precision within its rate.
const WITHIN_RATE: f64 = 1.0 - 1e-5;

/// The plant, with all of its past that bears on its future.
#[derive(Clone, Debug)]
pub(super) struct Belief<'g> {
    pub state: Vec<Var<'g>>,
    pub reference: Vec<Var<'g>>,
    /// Per control, its commands from the newest to the one that acted in the step just ended.
    pub past: Vec<Vec<Var<'g>>>,
    /// Per control, the steps until its dwell time is over.
    pub wait: Vec<Var<'g>>,
    /// The steps since the run began.
    pub elapsed: Var<'g>,
}

/// One step of the plant.
pub(super) struct Transition<'g> {
    pub next: Belief<'g>,
    pub cost: Var<'g>,
    /// Per limit: the least and the greatest value in the step, and the value at its end.
    pub limited: Vec<[Var<'g>; 3]>,
}

impl<'g> Belief<'g> {
    pub fn flattened(&self) -> Vec<Var<'g>> {
        [&self.state[..], &self.reference, &self.past.concat(), &self.wait, &[self.elapsed]].concat()
    }

    /// The commands that acted in the step just ended.
    pub fn acted(&self) -> Vec<Var<'g>> {
        self.past.iter().map(|line| line[line.len() - 1]).collect()
    }

    /// Those that act in the coming step, if these are given now.
    pub fn due(&self, commands: &[Var<'g>]) -> Vec<Var<'g>> {
        let due = |(line, &command): (&Vec<Var<'g>>, _)| line.len().checked_sub(2).map_or(command, |age| line[age]);
        self.past.iter().zip(commands).map(due).collect()
    }
}

impl TaskDesign {
    /// The inverse of [`Belief::flattened`]. `take` gives so many more numbers.
    pub(super) fn belief_from<'g>(&self, take: &mut impl FnMut(usize) -> Vec<Var<'g>>) -> Belief<'g> {
        let shape = self.problem.shape();
        let (state, reference) = (take(shape.states), take(shape.references));
        let past = self.problem.controls.iter().map(|control| take(control.delay + 1)).collect();
        Belief { state, reference, past, wait: take(shape.controls), elapsed: take(1)[0] }
    }

    /// The plant before any command has been given.
    pub(super) fn belief_at_start<'g>(&self, state: &[Var<'g>], reference: &[Var<'g>], elapsed: Var<'g>) -> Belief<'g> {
        let (graph, controls) = (elapsed.graph(), &self.problem.controls);
        let past = controls.iter().map(|it| vec![graph.constant(it.before_task()); it.delay + 1]).collect();
        let wait = vec![graph.constant(0.0); controls.len()];
        self.clocked(Belief { state: state.to_vec(), reference: reference.to_vec(), past, wait, elapsed })
    }

    /// With the time that its steps add up to, which no rounding has built up in.
    pub(super) fn clocked<'g>(&self, mut belief: Belief<'g>) -> Belief<'g> {
        self.problem.clock().into_iter().for_each(|clock| belief.state[clock] = belief.elapsed * self.problem.dt);
        belief
    }

    /// The command that a law gets by asking for zero, and how much more by asking for one. Under a tight rate, a law
    /// asks for a change. A switch is asked for by its value.
    pub(super) fn command_units<N: Number>(&self, control: usize, last: N) -> (N, f64) {
        let (own, reach) = (&self.problem.controls[control], self.scales.reach[control]);
        match own.rate.map(|rate| rate * self.problem.dt) {
            _ if own.is_switched() => (last.constant(0.0), 1.0),
            Some(change) if change < reach => (last, change),
            _ => (last.constant(own.limits.middle()), reach),
        }
    }

    /// The commands that are given when a law asks for these.
    pub(super) fn commands<'g>(&self, belief: &Belief<'g>, asked: &[Var<'g>]) -> Vec<Var<'g>> {
        let command = |(control, &asked): (usize, &Var<'g>)| {
            let (zero, unit) = self.command_units(control, belief.past[control][0]);
            self.allowed(belief, control, zero + asked * unit)
        };
        asked.iter().enumerate().map(command).collect()
    }

    /// The command nearest to `wanted` that keeps a control's limits, its rate and its dwell time.
    pub(super) fn allowed<'g>(&self, belief: &Belief<'g>, control: usize, wanted: Var<'g>) -> Var<'g> {
        let (own, last) = (&self.problem.controls[control], belief.past[control][0]);
        if own.is_switched() {
            return if own.dwell > 1 { belief.wait[control].if_less(last.constant(0.5), wanted, last) } else { wanted };
        }
        let change = own.rate.map(|rate| rate * self.problem.dt * WITHIN_RATE);
        own.limits
            .in_single_precision()
            .clip(change.map_or(wanted, |change| wanted.clamp(last - change, last + change)))
    }

    /// The same states and references one step later, with these commands in the past.
    pub(super) fn remembering<'g>(&self, belief: &Belief<'g>, commands: &[Var<'g>]) -> Belief<'g> {
        let (mut next, zero) = (belief.clone(), belief.elapsed.constant(0.0));
        for (index, (control, &command)) in self.problem.controls.iter().zip(commands).enumerate() {
            let (change, left) = ((command - belief.past[index][0]).abs(), (belief.wait[index] - 1.0).max(zero));
            next.wait[index] =
                if control.dwell > 1 { zero.if_less(change, zero + (control.dwell - 1) as f64, left) } else { zero };
            next.past[index].rotate_right(1);
            next.past[index][0] = command;
        }
        Belief { elapsed: belief.elapsed + 1.0, ..next }
    }

    /// The step in which `commands` are given and `felt` act. `uncertain` is as for [`Problem::point_with`].
    ///
    /// [`Problem::point_with`]: costate_plants::Problem::point_with
    pub(super) fn transition<'g>(
        &self,
        now: &Belief<'g>,
        [commands, felt, uncertain]: [&[Var<'g>]; 3],
    ) -> Transition<'g> {
        let (graph, states) = (now.elapsed.graph(), now.state.len());
        let parameter = &self.problem.parameter_values(now.elapsed, uncertain);
        let change: Vec<_> = commands.iter().zip(&now.past).map(|(&command, line)| command - line[0]).collect();
        let at = Signals { state: &now.state, control: felt, reference: &now.reference, parameter, change: &change };
        let mut next = self.remembering(now, commands);
        next.state = graph.call(&self.sampled.step, &at.groups());
        next.reference = next.state.split_off(states);
        for place in self.present_references() {
            let preview = self.problem.references[place].preview;
            next.reference.copy_within(place + 1..place + 1 + preview, place);
        }
        let no_drift = vec![graph.constant(0.0); states];
        let excursions = self.limits.iter().map(|limit| self.sampled.excursion(limit, at, &no_drift));
        let limited = excursions.map(|it| [it.extremes[0], it.extremes[1], it.last]).collect();
        Transition { next: self.clocked(next), cost: graph.call(&self.cost, &at.groups())[0], limited }
    }

    /// Where the nominal plant will be when the next command begins to act, with that much less delay (Kleinman, 1969).
    pub(super) fn ahead<'g>(&self, now: &Belief<'g>) -> Belief<'g> {
        let held: Vec<_> = now.past.iter().map(|line| line[0]).collect();
        let step = |then: Belief<'g>, _| self.transition(&then, [&held, &then.due(&held), &[]]).next;
        let past = now.past.iter().map(|line| line[..line.len() - self.lead].to_vec()).collect();
        Belief { past, wait: now.wait.clone(), ..(0..self.lead).fold(now.clone(), step) }
    }

    /// Per bound, its [error](super::scales::Bound::error); and the final cost, were the run to end here.
    pub(super) fn at_end<'g>(&self, belief: &Belief<'g>, uncertain: &[Var<'g>]) -> (Vec<Var<'g>>, Var<'g>) {
        let point = self.problem.point_with(&belief.state, &belief.acted(), &belief.reference, uncertain);
        let value = |tape| belief.elapsed.graph().call(tape, &[&point])[0];
        let errors =
            self.task.bounds.iter().zip(&self.scales.bounds).map(|(own, bound)| bound.error(value(&own.value)));
        (errors.collect(), self.task.final_cost.as_ref().map_or(belief.elapsed.constant(0.0), value))
    }
}

/// The largest magnitude; zero, if there are no values.
pub(super) fn largest<'g>(kind: Var<'g>, values: &[Var<'g>]) -> Var<'g> {
    values.iter().map(|value| value.abs()).reduce(Number::max).unwrap_or(kind.constant(0.0))
}
